//! What each known opcode means and how it is encoded. Names and operand orders are LLVM's.

use crate::encoding::Encoding;
use Form::*;
use Indexing::*;
use Offset::*;
use rustc_hash::FxHashMap;

pub(crate) struct Opcode {
    pub(crate) form: Form,
    /// `None` where the form says what the code is, or it may be any one instruction.
    pub(crate) encoding: Option<Encoding>,
}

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

/// How the operands after a base spell a constant offset.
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

/// Any one instruction: the assembler may widen these, or their bits tell little.
const ANY: &str = "................ ................";
const WIDE: &str = "111............. ................";
const NARROW: &str = "................";
/// The form says what the code is.
const NONE: &str = "";

pub(crate) fn table() -> FxHashMap<&'static str, Opcode> {
    let rows = [A32, THUMB, THUMB2, VFP, PSEUDO].into_iter().flatten();
    let opcodes = rows.flat_map(|&(names, form, picture)| {
        let encoding = (!picture.is_empty()).then(|| Encoding::new(picture));
        names.split(' ').map(move |name| (name, Opcode { form, encoding: encoding.clone() }))
    });
    opcodes.collect()
}

type Rows = &'static [(&'static str, Form, &'static str)];

#[rustfmt::skip]
const A32: Rows = &[
    ("MOVr MOVr_TC",  Move,                    "cccc 0001101. 0000 aaaa 00000000 bbbb"),
    ("MOVi",          Constant(1),             "cccc 0011101. 0000 aaaa ............"),
    ("MOVi16",        Constant(1),             "cccc 00110000 bbbb aaaa bbbbbbbbbbbb"),
    ("MOVTi16",       Compute,                 "dddd 00110100 cccc aaaa cccccccccccc"),
    ("MVNi",          NotConstant,             "cccc 0011111. 0000 aaaa ............"),
    ("MOVsi MOVsr",   Compute,                 ".... 0001101. 0000 aaaa ........ bbbb"),
    ("ADDri",         AddImmediate(1, 1),      "dddd 0010100. bbbb aaaa ............"),
    ("SUBri",         AddImmediate(1, -1),     "dddd 0010010. bbbb aaaa ............"),
    ("RSBri",         Compute,                 "dddd 0010011. bbbb aaaa ............"),
    ("ANDri",         Compute,                 "dddd 0010000. bbbb aaaa ............"),
    ("EORri",         Compute,                 "dddd 0010001. bbbb aaaa ............"),
    ("ORRri",         Compute,                 "dddd 0011100. bbbb aaaa ............"),
    ("BICri",         Compute,                 "dddd 0011110. bbbb aaaa ............"),
    ("ADDrr ADDrsi",  Compute,                 ".... 0000100. bbbb aaaa ........ cccc"),
    ("SUBrr SUBrsi",  Compute,                 ".... 0000010. bbbb aaaa ........ cccc"),
    ("ANDrr ANDrsi",  Compute,                 ".... 0000000. bbbb aaaa ........ cccc"),
    ("EORrr EORrsi",  Compute,                 ".... 0000001. bbbb aaaa ........ cccc"),
    ("ORRrr ORRrsi",  Compute,                 ".... 0001100. bbbb aaaa ........ cccc"),
    ("MUL",           Compute,                 "dddd 0000000. aaaa 0000 cccc 1001 bbbb"),
    ("CMPri",         Compare(1),              "cccc 00110101 aaaa 0000 ............"),
    ("CMNri",         Compare(-1),             "cccc 00110111 aaaa 0000 ............"),
    ("TSTri",         Compute,                 "cccc 00110001 aaaa 0000 ............"),
    ("CMPrr",         Compute,                 "cccc 00010101 aaaa 0000 00000000 bbbb"),
    ("PICADD",        Compute,                 ".... 00001000 1111 aaaa 00000000 bbbb"),
    ("PICLDR LEApcrel LEApcrelJT", Compute,    ".... 0....... 1111 aaaa ............"),
    ("BFC",           Compute,                 "dddd 0111110. .... aaaa .....001 1111"),
    ("LDRi12",        Load(1, Scaled(1), Fixed),  "dddd 0101.001 bbbb aaaa cccccccccccc"),
    ("STRi12",        Store(1, Scaled(1), Fixed), "dddd 0101.000 bbbb aaaa cccccccccccc"),
    ("LDRBi12",       Compute,                 "dddd 0101.101 bbbb aaaa cccccccccccc"),
    ("STRBi12",       OtherStore,              "dddd 0101.100 bbbb aaaa cccccccccccc"),
    ("LDRrs LDRBrs",  Compute,                 "eeee 0111..01 bbbb aaaa ........ cccc"),
    ("STRrs STRBrs",  OtherStore,              "eeee 0111..00 bbbb aaaa ........ cccc"),
    ("LDRD",          Load(2, Mode3, Fixed),   "ffff 0001..00 cccc aaaa ....1101...."),
    ("STRD",          Store(2, Mode3, Fixed),  "ffff 0001..00 cccc aaaa ....1111...."),
    ("LDR_PRE_IMM",   Load(1, Scaled(1), Pre), "eeee 0101.011 cccc aaaa ............"),
    ("STR_PRE_IMM",   Store(1, Scaled(1), Pre),"eeee 0101.010 cccc bbbb ............"),
    ("LDR_POST_IMM",  Load(1, Mode2, Post),    "ffff 0100.001 cccc aaaa ............"),
    ("STR_POST_IMM",  Store(1, Mode2, Post),   "ffff 0100.000 cccc bbbb ............"),
    ("LDRB_PRE_IMM",  LoadAndStep(Scaled(1)),  ANY),
    ("STRB_PRE_IMM",  StoreAndStep(Scaled(1)), ANY),
    ("LDRB_POST_IMM", LoadAndStep(Mode2),      ANY),
    ("STRB_POST_IMM", StoreAndStep(Mode2),     ANY),
    ("LDRH_PRE LDRH_POST LDRSH_PRE LDRSH_POST LDRSB_PRE LDRSB_POST", LoadAndStep(Mode3), ANY),
    ("STRH_PRE STRH_POST", StoreAndStep(Mode3), ANY),
    ("LDMIA",         LoadMany(IA),            "bbbb 10001001 aaaa ................"),
    ("LDMIB",         LoadMany(IB),            "bbbb 10011001 aaaa ................"),
    ("LDMDA",         LoadMany(DA),            "bbbb 10000001 aaaa ................"),
    ("LDMDB",         LoadMany(DB),            "bbbb 10010001 aaaa ................"),
    ("STMIA",         StoreMany(IA),           "bbbb 10001000 aaaa ................"),
    ("STMIB",         StoreMany(IB),           "bbbb 10011000 aaaa ................"),
    ("STMDA",         StoreMany(DA),           "bbbb 10000000 aaaa ................"),
    ("STMDB",         StoreMany(DB),           "bbbb 10010000 aaaa ................"),
    ("LDMIA_UPD LDMIA_RET", LoadMany(IA_UPD),  "cccc 10001011 aaaa ................"),
    ("STMIA_UPD",     StoreMany(IA_UPD),       "cccc 10001010 aaaa ................"),
    ("STMDB_UPD",     StoreMany(DB_UPD),       "cccc 10010010 aaaa ................"),
    ("B",             Jump,                    "1110 1010 ........ ................"),
    ("Bcc",           Jump,                    "bbbb 1010 ........ ................"),
    ("BX",            Jump,                    "1110 00010010 111111111111 0001 aaaa"),
    ("BR_JTr BR_JTadd BR_JTm_i12 BR_JTm_rs MOVPCRX", Jump, ".... 0....... .... 1111 ............"),
    ("BL BL_pred BLXi TPsoft", Call,           ".... 101. ........ ................"),
    ("BLX BLX_pred BLX_noip BLX_pred_noip", Call, ".... 00010010 111111111111 0011 aaaa"),
    ("TAILJMPd",      TailCall,                ".... 1010 ........ ................"),
    ("TAILJMPr TAILJMPr4", TailCall,           ANY),
    ("BX_RET",        Return,                  "aaaa 00010010 111111111111 0001 1110"),
    ("MOVPCLR SUBS_PC_LR", Return,             ANY),
];

#[rustfmt::skip]
const THUMB: Rows = &[
    ("tMOVr",         Move,                    "01000110 a bbbb aaa"),
    ("tMOVSr",        Move,                    "0000000000 bbb aaa"),
    ("tMOVi8",        Constant(2),             "00100 aaa cccccccc"),
    ("tADDi3",        AddImmediate(2, 1),      "0001110 ddd ccc aaa"),
    ("tSUBi3",        AddImmediate(2, -1),     "0001111 ddd ccc aaa"),
    ("tADDi8",        AddImmediate(2, 1),      "00110 aaa dddddddd"),
    ("tSUBi8",        AddImmediate(2, -1),     "00111 aaa dddddddd"),
    ("tADDrSPi",      AddImmediate(1, 4),      "10101 aaa cccccccc"),
    ("tADDspi",       AddImmediate(1, 4),      "101100000 ccccccc"),
    ("tSUBspi",       AddImmediate(1, -4),     "101100001 ccccccc"),
    ("tADDrr",        Compute,                 "0001100 ddd ccc aaa"),
    ("tSUBrr",        Compute,                 "0001101 ddd ccc aaa"),
    ("tADDhirr tPICADD tADDrSP tADDspr", Compute, "01000100 a .... aaa"),
    ("tLSLri tLSRri tASRri", Compute,          "000.. ..... ccc aaa"),
    ("tAND tEOR tORR tBIC tMVN tMUL tRSB tADC tSBC tLSLrr tLSRrr tASRrr", Compute, "010000 .... ... aaa"),
    ("tCMPi8",        Compare(1),              "00101 aaa bbbbbbbb"),
    ("tCMPr",         Compute,                 "0100001010 bbb aaa"),
    ("tCMPhir tTST tUXTB tUXTH tSXTB tSXTH tREV", Compute, NARROW),
    ("t2IT",          Compute,                 "10111111 aaaa ...."),
    ("tLDRi",         Load(1, Scaled(4), Fixed),  "01101 ccccc bbb aaa"),
    ("tSTRi",         Store(1, Scaled(4), Fixed), "01100 ccccc bbb aaa"),
    ("tLDRspi",       Load(1, Scaled(4), Fixed),  "10011 aaa cccccccc"),
    ("tSTRspi",       Store(1, Scaled(4), Fixed), "10010 aaa cccccccc"),
    ("tLDRBi tLDRHi", Compute,                 "....1 ccccc bbb aaa"),
    ("tSTRBi tSTRHi", OtherStore,              "....0 ccccc bbb aaa"),
    ("tLDRr tLDRBr tLDRHr tLDRSB tLDRSH", Compute, "0101... ccc bbb aaa"),
    ("tSTRr tSTRBr tSTRHr", OtherStore,        "0101... ccc bbb aaa"),
    ("tLDRpci tLEApcrel tLEApcrelJT tADR", Compute, ANY),
    ("tLDMIA",        LoadMany(IA),            "11001 aaa ........"),
    ("tLDMIA_UPD",    LoadMany(IA_UPD),        "11001 aaa ........"),
    ("tSTMIA_UPD",    StoreMany(IA_UPD),       "11000 aaa ........"),
    ("tPUSH",         Push,                    "1011010 ........."),
    ("tPOP tPOP_RET", Pop,                     "1011110 ........."),
    ("tB tBcc tBfar", Jump,                    ANY),
    ("tCBZ",          BranchOnZero(true),      "1011 ............"),
    ("tCBNZ",         BranchOnZero(false),     "1011 ............"),
    ("tBRIND tBR_JTr tBX", Jump,               "0100011 ........."),
    ("tBL tBLXi tTPsoft", Call,                "11110........... 11.............."),
    ("tBLXr tBLXr_noip", Call,                 "010001111 cccc 000"),
    ("tTAILJMPd tTAILJMPdND tTAILJMPr", TailCall, ANY),
    ("tBX_RET",       Return,                  "010001110 1110 000"),
    ("tBX_RET_vararg tBXNS_RET tBXNS", Return, NARROW),
];

#[rustfmt::skip]
const THUMB2: Rows = &[
    ("t2MOVr",        Move,                    "11101010010. 1111 0000 aaaa 0000 bbbb"),
    ("t2MOVi",        Constant(1),             "11110.00010. 1111 0... aaaa ........"),
    ("t2MOVi16",      Constant(1),             "11110.100100 .... 0bbb aaaa bbbbbbbb"),
    ("t2MOVTi16",     Compute,                 "11110.101100 .... 0ccc aaaa cccccccc"),
    ("t2MVNi",        NotConstant,             "11110.00011. 1111 0... aaaa ........"),
    ("t2ADDri t2ADDspImm",     AddImmediate(1, 1),  "11110.01000. bbbb 0... aaaa ........"),
    ("t2SUBri t2SUBspImm",     AddImmediate(1, -1), "11110.01101. bbbb 0... aaaa ........"),
    ("t2ADDri12 t2ADDspImm12", AddImmediate(1, 1),  "11110c100000 bbbb 0ccc aaaa cccccccc"),
    ("t2SUBri12 t2SUBspImm12", AddImmediate(1, -1), "11110c101010 bbbb 0ccc aaaa cccccccc"),
    ("t2ANDri t2ORRri t2EORri t2BICri t2RSBri", Compute, "11110.0..... bbbb 0... aaaa ........"),
    ("t2ADDrr t2ADDrs t2SUBrr t2SUBrs t2ANDrr t2ANDrs t2ORRrr t2ORRrs t2EORrr t2EORrs",
                      Compute,                 "1110101..... bbbb .... aaaa .... cccc"),
    ("t2CMPri",       Compare(1),              "11110.011011 aaaa 0... 1111 ........"),
    ("t2CMNri",       Compare(-1),             "11110.010001 aaaa 0... 1111 ........"),
    ("t2TSTri",       Compute,                 "11110.000001 aaaa 0... 1111 ........"),
    ("t2BFC t2LDRpci", Compute,                WIDE),
    ("t2LDRi12",      Load(1, Scaled(1), Fixed),  "111110001101 bbbb aaaa cccccccccccc"),
    ("t2STRi12",      Store(1, Scaled(1), Fixed), "111110001100 bbbb aaaa cccccccccccc"),
    ("t2LDRi8",       Load(1, Scaled(1), Fixed),  "111110000101 bbbb aaaa 1..........."),
    ("t2STRi8",       Store(1, Scaled(1), Fixed), "111110000100 bbbb aaaa 1..........."),
    ("t2LDRBi12 t2LDRHi12", Compute,           "111110001..1 bbbb aaaa cccccccccccc"),
    ("t2STRBi12 t2STRHi12", OtherStore,        "111110001..0 bbbb aaaa cccccccccccc"),
    ("t2LDRDi8",      Load(2, Scaled(1), Fixed),  "11101001.101 cccc aaaa bbbb ........"),
    ("t2STRDi8",      Store(2, Scaled(1), Fixed), "11101001.100 cccc aaaa bbbb ........"),
    ("t2LDR_PRE",     Load(1, Scaled(1), Pre),    WIDE),
    ("t2STR_PRE",     Store(1, Scaled(1), Pre),   WIDE),
    ("t2LDR_POST",    Load(1, Scaled(1), Post),   WIDE),
    ("t2STR_POST",    Store(1, Scaled(1), Post),  WIDE),
    ("t2LDRD_PRE",    Load(2, Scaled(1), Pre),    WIDE),
    ("t2STRD_PRE",    Store(2, Scaled(1), Pre),   WIDE),
    ("t2LDRD_POST",   Load(2, Scaled(1), Post),   WIDE),
    ("t2STRD_POST",   Store(2, Scaled(1), Post),  WIDE),
    ("t2LDRB_PRE t2LDRB_POST t2LDRH_PRE t2LDRH_POST t2LDRSB_PRE t2LDRSB_POST t2LDRSH_PRE t2LDRSH_POST",
                      LoadAndStep(Scaled(1)),  WIDE),
    ("t2STRB_PRE t2STRB_POST t2STRH_PRE t2STRH_POST", StoreAndStep(Scaled(1)), WIDE),
    ("t2LDMIA",       LoadMany(IA),            "111010001001 aaaa ................"),
    ("t2LDMDB",       LoadMany(DB),            "111010010001 aaaa ................"),
    ("t2STMIA",       StoreMany(IA),           "111010001000 aaaa ................"),
    ("t2STMDB",       StoreMany(DB),           "111010010000 aaaa ................"),
    ("t2LDMIA_UPD t2LDMIA_RET", LoadMany(IA_UPD), "111010001011 aaaa ................"),
    ("t2STMIA_UPD",   StoreMany(IA_UPD),       "111010001010 aaaa ................"),
    ("t2STMDB_UPD",   StoreMany(DB_UPD),       "111010010010 aaaa ................"),
    ("t2B t2Bcc",     Jump,                    "11110........... 10.............."),
    ("t2TBB_JT t2TBH_JT", Jump,                "111010001101 .... 11110000000. bbbb"),
    ("t2BR_JT",       Jump,                    NARROW),
    ("t2SUBS_PC_LR",  Return,                  WIDE),
];

/// These are encoded alike in both instruction sets, but for the top four bits.
#[rustfmt::skip]
const VFP: Rows = &[
    ("VMOVS VMOVD",   Move,                    ".... 11101.110000 .... 101. 01.0 ...."),
    ("VMOVRS",        Move,                    ".... 11100001 .... aaaa 1010 .0010000"),
    ("VMOVSR",        Move,                    ".... 11100000 .... bbbb 1010 .0010000"),
    ("VMOVDRR",       JoinWords,               ".... 11000100 cccc bbbb 1011 00.1 ...."),
    ("VMOVRRD",       SplitWords,              ".... 11000101 bbbb aaaa 1011 00.1 ...."),
    ("VLDRS VLDRD",   Load(1, Mode5, Fixed),   ".... 1101..01 bbbb .... 101. ........"),
    ("VSTRS VSTRD",   Store(1, Mode5, Fixed),  ".... 1101..00 bbbb .... 101. ........"),
    ("VLDMSIA VLDMDIA",         LoadMany(IA),      ".... 11001.01 aaaa .... 101. ........"),
    ("VSTMSIA VSTMDIA",         StoreMany(IA),     ".... 11001.00 aaaa .... 101. ........"),
    ("VLDMSIA_UPD VLDMDIA_UPD", LoadMany(IA_UPD),  ".... 11001.11 aaaa .... 101. ........"),
    ("VSTMSIA_UPD VSTMDIA_UPD", StoreMany(IA_UPD), ".... 11001.10 aaaa .... 101. ........"),
    ("VSTMSDB_UPD VSTMDDB_UPD", StoreMany(DB_UPD), ".... 11010.10 aaaa .... 101. ........"),
];

#[rustfmt::skip]
const PSEUDO: Rows = &[
    ("COPY",          Move,                    NONE),
    ("CONSTPOOL_ENTRY", Data(1),               NONE),
    ("JUMPTABLE_ADDRS", Data(4),               NONE),
    ("JUMPTABLE_TBB", ShortTable(1),           NONE),
    ("JUMPTABLE_TBH", ShortTable(2),           NONE),
    ("JUMPTABLE_INSTS", BranchTable,           NONE),
    ("BX_CALL BMOVPCRX_CALL BMOVPCB_CALL tBX_CALL", LongCall(2), NONE),
    ("BL_PUSHLR tBL_PUSHLR", LongCall(2),      NONE),
    ("SpeculationBarrierISBDSBEndBB t2SpeculationBarrierISBDSBEndBB", Sequence(2), NONE),
    ("tTBB_JT tTBH_JT SPACE KCFI_CHECK_ARM KCFI_CHECK_Thumb1 KCFI_CHECK_Thumb2", Unbounded, NONE),
    ("Int_eh_sjlj_setjmp Int_eh_sjlj_setjmp_nofp Int_eh_sjlj_longjmp", Unbounded, NONE),
    ("tInt_eh_sjlj_setjmp tInt_eh_sjlj_longjmp t2Int_eh_sjlj_setjmp t2Int_eh_sjlj_setjmp_nofp", Unbounded, NONE),
    ("PATCHABLE_FUNCTION_ENTER PATCHABLE_FUNCTION_EXIT PATCHABLE_TAIL_CALL", Unbounded, NONE),
    ("INLINEASM INLINEASM_BR", InlineAssembly, NONE),
    ("BUNDLE KILL IMPLICIT_DEF CFI_INSTRUCTION EH_LABEL GC_LABEL ANNOTATION_LABEL", Marker, NONE),
    ("MEMBARRIER CompilerBarrier FAKE_USE ARITH_FENCE PSEUDO_PROBE JUMP_TABLE_DEBUG_INFO", Marker, NONE),
    ("LIFETIME_START LIFETIME_END LOCAL_ESCAPE RELOC_NONE", Marker, NONE),
];
