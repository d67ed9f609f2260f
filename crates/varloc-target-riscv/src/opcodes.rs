//! Sorts LLVM's opcodes by what they do. MIR has no compressed ones: the printer picks those.

use varloc_target::Flow;

/// A width of 0 stands for that of a general register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// `to, from, immediate`, in this many bits.
    AddImmediate(u32),
    /// `to, first, second`, in this many bits. It is a move if the second is zero.
    Combine(u32),
    /// `to, from, mask`. It copies the low bits that the mask has set.
    AndImmediate,
    /// `to, from`, for this many low bits.
    Move(u32),
    /// `to, magnitude, sign`. It is a move of this many bits if the two are one register.
    CopySign(u32),
    /// `to, upper 20 bits`.
    Upper,
    /// `to, base, offset`, of this many bits.
    Load(u32),
    /// `from, base, offset`.
    Store(u32),
    /// `first, second, block`; true if it is taken when they are equal.
    BranchOnEqual(bool),
    /// Any other branch that may not be taken.
    OtherBranch,
    /// A direct call or jump, which first builds its address in this register.
    Far(Flow, usize),
    /// A call that links through its first operand: of the code that saves registers, or of outlined code.
    CallThrough,
    Leave(Flow),
    /// `register list, extra bytes`.
    Push,
    /// The same, and then the flow.
    Pop(Flow),
    InlineAssembly,
    /// Several instructions that write its defs.
    Sequence,
    /// Writes its defs, and nothing else.
    Compute,
    /// May write memory too.
    OtherStore,
}

/// How the opcodes start that may write memory.
const MAY_STORE: [&str; 23] = [
    "AMO",
    "SC_",
    "SSAMO",
    "SSPUSH",
    "CBO_",
    "FSQ",
    "SB_",
    "SH_",
    "SW_",
    "SD_",
    "HSV",
    "C_S",
    "C_FS",
    "PseudoVS",
    "VS",
    "PseudoS",
    "PseudoRV32ZdinxSD",
    "TH_S",
    "TH_FS",
    "CV_S",
    "QC_",
    "MIPS_S",
    "NDS_S",
];

pub(crate) fn form(opcode: &str) -> Form {
    let starts = |families: &[&str]| families.iter().any(|it| opcode.starts_with(it));
    match opcode {
        "ADDI" => Form::AddImmediate(0),
        "ADDIW" => Form::AddImmediate(32),
        "ADD" | "SUB" | "OR" | "XOR" => Form::Combine(0),
        "ADDW" | "SUBW" | "ADD_UW" => Form::Combine(32),
        "ANDI" => Form::AndImmediate,
        "SEXT_B" => Form::Move(8),
        "SEXT_H" | "ZEXT_H_RV32" | "ZEXT_H_RV64" | "FMV_H_X" | "FMV_X_H" => Form::Move(16),
        "FMV_W_X" | "FMV_X_W" => Form::Move(32),
        "FMV_D_X" | "FMV_X_D" => Form::Move(64),
        "FSGNJ_H" => Form::CopySign(16),
        "FSGNJ_S" => Form::CopySign(32),
        "FSGNJ_D" => Form::CopySign(64),
        "LUI" => Form::Upper,
        "LB" | "LBU" => Form::Load(8),
        "LH" | "LHU" | "FLH" | "LH_INX" => Form::Load(16),
        "LW" | "LWU" | "FLW" | "LW_INX" => Form::Load(32),
        "LD" | "FLD" => Form::Load(64),
        "SB" => Form::Store(8),
        "SH" | "FSH" | "SH_INX" => Form::Store(16),
        "SW" | "FSW" | "SW_INX" => Form::Store(32),
        "SD" | "FSD" => Form::Store(64),
        "BEQ" | "BNE" => Form::BranchOnEqual(opcode == "BEQ"),
        "PseudoCALL" => Form::Far(Flow::Call, 1),
        "PseudoTAIL" => Form::Far(Flow::TailCall, 6),
        "PseudoCALLReg" => Form::CallThrough,
        "PseudoBR" | "PseudoJump" => Form::Leave(Flow::Jump),
        "PseudoRET" | "MRET" | "SRET" | "MNRET" | "PATCHABLE_RET" => Form::Leave(Flow::Return),
        "CM_PUSH" | "QC_CM_PUSH" | "QC_CM_PUSHFP" => Form::Push,
        "CM_POP" | "QC_CM_POP" => Form::Pop(Flow::Next),
        "CM_POPRET" | "CM_POPRETZ" | "QC_CM_POPRET" | "QC_CM_POPRETZ" => Form::Pop(Flow::Return),
        "INLINEASM" | "INLINEASM_BR" => Form::InlineAssembly,
        "KCFI_CHECK"
        | "STACKMAP"
        | "PATCHPOINT"
        | "STATEPOINT"
        | "HWASAN_CHECK_MEMACCESS_SHORTGRANULES" => Form::Sequence,
        _ if starts(&["PATCHABLE_"]) => Form::Sequence,
        _ if starts(&["PseudoBRIND"]) => Form::Leave(Flow::Jump),
        _ if starts(&["PseudoCALLIndirect"]) => Form::Leave(Flow::Call),
        _ if starts(&["PseudoTAILIndirect"]) => Form::Leave(Flow::TailCall),
        _ if starts(&[
            "BLT", "BGE", "BEQI", "BNEI", "CV_BEQ", "CV_BNE", "NDS_BB", "NDS_BEQ", "NDS_BNE",
            "QC_B", "QC_E_B",
        ]) =>
        {
            Form::OtherBranch
        }
        _ if starts(&MAY_STORE) => Form::OtherStore,
        _ => Form::Compute,
    }
}
