//! The table of known opcodes, with the form of each one's operands and effects. Names and operand
//! orders are LLVM's.

use Form::*;
use Indexing::*;
use Offset::*;
use rustc_hash::FxHashMap;

/// The shape of an opcode's operands, and what it does with them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    /// Gives new values to its defs, and writes no memory.
    Compute,
    /// `register, immediate`, with the immediate times this sign.
    Compare(i32),
    /// `register, block`; taken if the register is zero, or if it is not.
    BranchOnZero(bool),
    /// Writes memory, in a way that is not followed.
    OtherStore,
    /// `from, base, offset`, of this many bytes, with the offset times this factor.
    StoreNarrow(u8, i32),
    /// `to, from`.
    Move,
    /// `to, immediate`, with the immediate at this position.
    Constant(usize),
    /// `to, immediate`, complemented.
    NotConstant,
    /// `to, from, immediate`, with `from` at this position and the immediate times this factor.
    AddImmediate(usize, i32),
    /// `double, low, high`.
    JoinWords,
    /// `low, high, double`.
    SplitWords,
    /// This many registers, then `base` and an offset, with a written-back base among them if indexed.
    Load(usize, Offset, Indexing),
    Store(usize, Offset, Indexing),
    /// A load that is not followed, but moves its base: `to, base, base, offset`.
    LoadAndStep(Offset),
    /// `base, from, base, offset`.
    StoreAndStep(Offset),
    /// `[base,] base, predicate, registers…`.
    LoadMany(Many),
    StoreMany(Many),
    /// `predicate, registers…`.
    Push,
    Pop,
    Jump,
    Call,
    TailCall,
    Return,
    /// A call of this many instructions.
    LongCall(u32),
    /// Gives new values to its defs, in this many instructions.
    Sequence(u32),
    /// The same, in as many as its place needs.
    Expanded,
    /// Code of a length that only the assembler knows.
    Unbounded,
    InlineAssembly,
    /// `label, index, bytes`, aligned to this many bytes.
    Data(u32),
    /// A jump table whose entries were shrunk from four bytes to this many; its size says the old.
    ShortTable(u32),
    /// `label, index, bytes` of wide branches.
    BranchTable,
    /// Has no code and changes nothing, whatever it claims to define.
    Marker,
}

/// How the operands after a base encode a constant offset.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Offset {
    /// A signed immediate, times this factor.
    Scaled(i32),
    /// No register, then 12 bits and a bit that negates them.
    Mode2,
    /// No register, then 8 bits and a bit that negates them.
    Mode3,
    /// 8 bits of words and a bit that negates them.
    Mode5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Indexing {
    Fixed,
    Pre,
    Post,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Many {
    pub(crate) descending: bool,
    /// Whether the word at the base itself is left out.
    pub(crate) skips_base: bool,
    pub(crate) writes_back: bool,
}

const IA: Many = Many { descending: false, skips_base: false, writes_back: false };
const IB: Many = Many { skips_base: true, ..IA };
const DA: Many = Many { descending: true, ..IA };
const DB: Many = Many { skips_base: true, ..DA };
pub(crate) const IA_UPD: Many = Many { writes_back: true, ..IA };
pub(crate) const DB_UPD: Many = Many { writes_back: true, ..DB };

pub(crate) fn table() -> FxHashMap<&'static str, Form> {
    let rows = [A32, THUMB, THUMB2, VFP, PSEUDO].into_iter().flatten();
    rows.flat_map(|&(names, form)| names.split(' ').map(move |name| (name, form))).collect()
}

type Rows = &'static [(&'static str, Form)];

#[rustfmt::skip]
const A32: Rows = &[
    ("MOVr MOVr_TC",  Move),
    ("MOVi",          Constant(1)),
    ("MOVi16",        Constant(1)),
    ("MOVTi16",       Compute),
    ("MVNi",          NotConstant),
    ("MOVsi MOVsr",   Compute),
    ("ADDri",         AddImmediate(1, 1)),
    ("SUBri",         AddImmediate(1, -1)),
    ("RSBri",         Compute),
    ("ANDri",         Compute),
    ("EORri",         Compute),
    ("ORRri",         Compute),
    ("BICri",         Compute),
    ("ADDrr ADDrsi",  Compute),
    ("SUBrr SUBrsi",  Compute),
    ("ANDrr ANDrsi",  Compute),
    ("EORrr EORrsi",  Compute),
    ("ORRrr ORRrsi",  Compute),
    ("MUL",           Compute),
    ("CMPri",         Compare(1)),
    ("CMNri",         Compare(-1)),
    ("TSTri",         Compute),
    ("CMPrr",         Compute),
    ("PICADD",        Compute),
    ("PICLDR LEApcrel LEApcrelJT", Compute),
    ("BFC",           Compute),
    ("LDRi12",        Load(1, Scaled(1), Fixed)),
    ("STRi12",        Store(1, Scaled(1), Fixed)),
    ("LDRBi12",       Compute),
    ("STRBi12",       StoreNarrow(1, 1)),
    ("LDRrs LDRBrs",  Compute),
    ("STRrs STRBrs",  OtherStore),
    ("LDRD",          Load(2, Mode3, Fixed)),
    ("STRD",          Store(2, Mode3, Fixed)),
    ("LDR_PRE_IMM",   Load(1, Scaled(1), Pre)),
    ("STR_PRE_IMM",   Store(1, Scaled(1), Pre)),
    ("LDR_POST_IMM",  Load(1, Mode2, Post)),
    ("STR_POST_IMM",  Store(1, Mode2, Post)),
    ("LDRB_PRE_IMM",  LoadAndStep(Scaled(1))),
    ("STRB_PRE_IMM",  StoreAndStep(Scaled(1))),
    ("LDRB_POST_IMM", LoadAndStep(Mode2)),
    ("STRB_POST_IMM", StoreAndStep(Mode2)),
    ("LDRH_PRE LDRH_POST LDRSH_PRE LDRSH_POST LDRSB_PRE LDRSB_POST", LoadAndStep(Mode3)),
    ("STRH_PRE STRH_POST", StoreAndStep(Mode3)),
    ("LDMIA",         LoadMany(IA)),
    ("LDMIB",         LoadMany(IB)),
    ("LDMDA",         LoadMany(DA)),
    ("LDMDB",         LoadMany(DB)),
    ("STMIA",         StoreMany(IA)),
    ("STMIB",         StoreMany(IB)),
    ("STMDA",         StoreMany(DA)),
    ("STMDB",         StoreMany(DB)),
    ("LDMIA_UPD LDMIA_RET", LoadMany(IA_UPD)),
    ("STMIA_UPD",     StoreMany(IA_UPD)),
    ("STMDB_UPD",     StoreMany(DB_UPD)),
    ("B",             Jump),
    ("Bcc",           Jump),
    ("BX",            Jump),
    ("BR_JTr BR_JTadd BR_JTm_i12 BR_JTm_rs MOVPCRX", Jump),
    ("BL BL_pred BLXi TPsoft", Call),
    ("BLX BLX_pred BLX_noip BLX_pred_noip", Call),
    ("TAILJMPd",      TailCall),
    ("TAILJMPr TAILJMPr4", TailCall),
    ("BX_RET",        Return),
    ("MOVPCLR SUBS_PC_LR", Return),
];

#[rustfmt::skip]
const THUMB: Rows = &[
    ("tMOVr",         Move),
    ("tMOVSr",        Move),
    ("tMOVi8",        Constant(2)),
    ("tADDi3",        AddImmediate(2, 1)),
    ("tSUBi3",        AddImmediate(2, -1)),
    ("tADDi8",        AddImmediate(2, 1)),
    ("tSUBi8",        AddImmediate(2, -1)),
    ("tADDrSPi",      AddImmediate(1, 4)),
    ("tADDspi",       AddImmediate(1, 4)),
    ("tSUBspi",       AddImmediate(1, -4)),
    ("tADDrr",        Compute),
    ("tSUBrr",        Compute),
    ("tADDhirr tPICADD tADDrSP tADDspr", Compute),
    ("tLSLri tLSRri tASRri", Compute),
    ("tAND tEOR tORR tBIC tMVN tMUL tRSB tADC tSBC tLSLrr tLSRrr tASRrr", Compute),
    ("tCMPi8",        Compare(1)),
    ("tCMPr",         Compute),
    ("tCMPhir tTST tUXTB tUXTH tSXTB tSXTH tREV", Compute),
    ("t2IT",          Compute),
    ("tLDRi",         Load(1, Scaled(4), Fixed)),
    ("tSTRi",         Store(1, Scaled(4), Fixed)),
    ("tLDRspi",       Load(1, Scaled(4), Fixed)),
    ("tSTRspi",       Store(1, Scaled(4), Fixed)),
    ("tLDRBi tLDRHi", Compute),
    ("tSTRBi",        StoreNarrow(1, 1)),
    ("tSTRHi",        StoreNarrow(2, 2)),
    ("tLDRr tLDRBr tLDRHr tLDRSB tLDRSH", Compute),
    ("tSTRr tSTRBr tSTRHr", OtherStore),
    ("tLDRpci tLEApcrel tLEApcrelJT tADR", Compute),
    ("tLDMIA",        LoadMany(IA)),
    ("tLDMIA_UPD",    LoadMany(IA_UPD)),
    ("tSTMIA_UPD",    StoreMany(IA_UPD)),
    ("tPUSH",         Push),
    ("tPOP tPOP_RET", Pop),
    ("tB tBcc tBfar", Jump),
    ("tCBZ",          BranchOnZero(true)),
    ("tCBNZ",         BranchOnZero(false)),
    ("tBRIND tBR_JTr tBX", Jump),
    ("tBL tBLXi tTPsoft", Call),
    ("tBLXr tBLXr_noip tBX_CALL", Call),
    ("tTAILJMPd tTAILJMPdND tTAILJMPr", TailCall),
    ("tBX_RET",       Return),
    ("tBX_RET_vararg tBXNS_RET tBXNS", Return),
];

#[rustfmt::skip]
const THUMB2: Rows = &[
    ("t2MOVr",        Move),
    ("t2MOVi",        Constant(1)),
    ("t2MOVi16",      Constant(1)),
    ("t2MOVTi16",     Compute),
    ("t2MVNi",        NotConstant),
    ("t2ADDri t2ADDspImm",     AddImmediate(1, 1)),
    ("t2SUBri t2SUBspImm",     AddImmediate(1, -1)),
    ("t2ADDri12 t2ADDspImm12", AddImmediate(1, 1)),
    ("t2SUBri12 t2SUBspImm12", AddImmediate(1, -1)),
    ("t2ANDri t2ORRri t2EORri t2BICri t2RSBri", Compute),
    ("t2ADDrr t2ADDrs t2SUBrr t2SUBrs t2ANDrr t2ANDrs t2ORRrr t2ORRrs t2EORrr t2EORrs",
                      Compute),
    ("t2CMPri",       Compare(1)),
    ("t2CMNri",       Compare(-1)),
    ("t2TSTri",       Compute),
    ("t2BFC t2LDRpci", Compute),
    ("t2LDRi12",      Load(1, Scaled(1), Fixed)),
    ("t2STRi12",      Store(1, Scaled(1), Fixed)),
    ("t2LDRi8",       Load(1, Scaled(1), Fixed)),
    ("t2STRi8",       Store(1, Scaled(1), Fixed)),
    ("t2LDRBi12 t2LDRHi12", Compute),
    ("t2STRBi12 t2STRBi8", StoreNarrow(1, 1)),
    ("t2STRHi12 t2STRHi8", StoreNarrow(2, 1)),
    ("t2LDRDi8",      Load(2, Scaled(1), Fixed)),
    ("t2STRDi8",      Store(2, Scaled(1), Fixed)),
    ("t2LDR_PRE",     Load(1, Scaled(1), Pre)),
    ("t2STR_PRE",     Store(1, Scaled(1), Pre)),
    ("t2LDR_POST",    Load(1, Scaled(1), Post)),
    ("t2STR_POST",    Store(1, Scaled(1), Post)),
    ("t2LDRD_PRE",    Load(2, Scaled(1), Pre)),
    ("t2STRD_PRE",    Store(2, Scaled(1), Pre)),
    ("t2LDRD_POST",   Load(2, Scaled(1), Post)),
    ("t2STRD_POST",   Store(2, Scaled(1), Post)),
    ("t2LDRB_PRE t2LDRB_POST t2LDRH_PRE t2LDRH_POST t2LDRSB_PRE t2LDRSB_POST t2LDRSH_PRE t2LDRSH_POST",
                      LoadAndStep(Scaled(1))),
    ("t2STRB_PRE t2STRB_POST t2STRH_PRE t2STRH_POST", StoreAndStep(Scaled(1))),
    ("t2LDMIA",       LoadMany(IA)),
    ("t2LDMDB",       LoadMany(DB)),
    ("t2STMIA",       StoreMany(IA)),
    ("t2STMDB",       StoreMany(DB)),
    ("t2LDMIA_UPD t2LDMIA_RET", LoadMany(IA_UPD)),
    ("t2STMIA_UPD",   StoreMany(IA_UPD)),
    ("t2STMDB_UPD",   StoreMany(DB_UPD)),
    ("t2B t2Bcc",     Jump),
    ("t2TBB_JT t2TBH_JT", Jump),
    ("t2BR_JT",       Jump),
    ("t2SUBS_PC_LR",  Return),
];

#[rustfmt::skip]
const VFP: Rows = &[
    ("VMOVS VMOVD",   Move),
    ("VMOVRS",        Move),
    ("VMOVSR",        Move),
    ("VMOVDRR",       JoinWords),
    ("VMOVRRD",       SplitWords),
    ("VLDRS VLDRD",   Load(1, Mode5, Fixed)),
    ("VSTRS VSTRD",   Store(1, Mode5, Fixed)),
    ("VLDMSIA VLDMDIA",         LoadMany(IA)),
    ("VSTMSIA VSTMDIA",         StoreMany(IA)),
    ("VLDMSIA_UPD VLDMDIA_UPD", LoadMany(IA_UPD)),
    ("VSTMSIA_UPD VSTMDIA_UPD", StoreMany(IA_UPD)),
    ("VSTMSDB_UPD VSTMDDB_UPD", StoreMany(DB_UPD)),
];

#[rustfmt::skip]
const PSEUDO: Rows = &[
    ("COPY",          Move),
    ("CONSTPOOL_ENTRY", Data(1)),
    ("JUMPTABLE_ADDRS", Data(4)),
    ("JUMPTABLE_TBB", ShortTable(1)),
    ("JUMPTABLE_TBH", ShortTable(2)),
    ("JUMPTABLE_INSTS", BranchTable),
    ("BX_CALL BMOVPCRX_CALL BMOVPCB_CALL", LongCall(2)),
    ("BL_PUSHLR tBL_PUSHLR", LongCall(2)),
    ("SpeculationBarrierISBDSBEndBB t2SpeculationBarrierISBDSBEndBB", Sequence(2)),
    ("tTBB_JT tTBH_JT", Expanded),
    ("SPACE KCFI_CHECK_ARM KCFI_CHECK_Thumb1 KCFI_CHECK_Thumb2", Unbounded),
    ("Int_eh_sjlj_setjmp Int_eh_sjlj_setjmp_nofp Int_eh_sjlj_longjmp", Unbounded),
    ("tInt_eh_sjlj_setjmp tInt_eh_sjlj_longjmp t2Int_eh_sjlj_setjmp t2Int_eh_sjlj_setjmp_nofp", Unbounded),
    ("PATCHABLE_FUNCTION_ENTER PATCHABLE_FUNCTION_EXIT PATCHABLE_TAIL_CALL", Sequence(7)),
    ("INLINEASM INLINEASM_BR", InlineAssembly),
    ("BUNDLE KILL IMPLICIT_DEF CFI_INSTRUCTION EH_LABEL GC_LABEL ANNOTATION_LABEL", Marker),
    ("MEMBARRIER CompilerBarrier FAKE_USE ARITH_FENCE PSEUDO_PROBE JUMP_TABLE_DEBUG_INFO", Marker),
    ("LIFETIME_START LIFETIME_END LOCAL_ESCAPE RELOC_NONE", Marker),
];
