//! Sorts LLVM's opcodes by what they do. Their names are regular enough to be read.

use varloc_target::{Flow, Layout, Pattern};

const ONE: Layout = Layout::One(Pattern { mask: 0, bits: 0 });

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// `to, from, immediate, shift`, with this sign.
    AddImmediate(i32),
    /// `to, first, second`, and perhaps a shift. It is a move if one of them is zero.
    Or,
    /// `to, from, bit pattern`.
    OrImmediate,
    /// The same. It copies the low bits that the pattern has set.
    AndImmediate,
    /// `to, from, rotation, highest bit`. It copies the low bits if there is no rotation.
    BitField,
    /// `to, immediate, shift`, which is then inverted or not.
    Wide {
        inverts: bool,
    },
    /// `to, from`, for the bits that both have.
    Move,
    /// `to`, which becomes zero.
    Zero,
    /// `to, byte mask`.
    ByteMask,
    Transfer(Transfer),
    /// `condition, block`.
    Branch,
    /// `register, block`; true if it is taken on zero.
    BranchOnZero(bool),
    /// Any other branch that may not be taken.
    OtherBranch,
    Leave(Flow),
    /// Turns streaming mode on or off, which clears the vector registers.
    SwitchMode,
    InlineAssembly,
    /// Writes its defs, and nothing else.
    Compute,
    /// May write memory too.
    Store,
}

/// A load or store at a register plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transfer {
    pub(crate) is_load: bool,
    /// One register, or a pair.
    pub(crate) count: usize,
    /// For each.
    pub(crate) bytes: u8,
    /// Whether the offset counts in those, rather than in bytes.
    pub(crate) is_scaled: bool,
    pub(crate) indexing: Indexing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Indexing {
    Fixed,
    /// The base takes the offset before it is used.
    Pre,
    Post,
}

pub(crate) fn form(opcode: &str) -> Form {
    let starts = |families: &[&str]| families.iter().any(|it| opcode.starts_with(it));
    match opcode {
        "ADDWri" | "ADDXri" | "ADDSWri" | "ADDSXri" => Form::AddImmediate(1),
        "SUBWri" | "SUBXri" | "SUBSWri" | "SUBSXri" => Form::AddImmediate(-1),
        "ORRWrs" | "ORRXrs" | "ORRWrr" | "ORRXrr" | "ORRv8i8" | "ORRv16i8" => Form::Or,
        "ORRWri" | "ORRXri" => Form::OrImmediate,
        "ANDWri" | "ANDXri" | "ANDSWri" | "ANDSXri" => Form::AndImmediate,
        "UBFMWri" | "UBFMXri" | "SBFMWri" | "SBFMXri" => Form::BitField,
        "MOVZWi" | "MOVZXi" => Form::Wide { inverts: false },
        "MOVNWi" | "MOVNXi" => Form::Wide { inverts: true },
        "FMOVHr" | "FMOVSr" | "FMOVDr" | "FMOVWSr" | "FMOVSWr" | "FMOVXDr" | "FMOVDXr"
        | "FMOVWHr" | "FMOVHWr" | "FMOVXHr" | "FMOVHXr" => Form::Move,
        "FMOVH0" | "FMOVS0" | "FMOVD0" => Form::Zero,
        "MOVID" | "MOVIv2d_ns" => Form::ByteMask,
        "Bcc" | "BCcc" => Form::Branch,
        "CBZW" | "CBZX" => Form::BranchOnZero(true),
        "CBNZW" | "CBNZX" => Form::BranchOnZero(false),
        "B" | "BR" | "BRA" | "BRAA" | "BRAB" | "BRAAZ" | "BRABZ" | "BR_JumpTable" => {
            Form::Leave(Flow::Jump)
        }
        "BL" => Form::Leave(Flow::Call),
        "PATCHABLE_RET" | "CATCHRET" | "CLEANUPRET" => Form::Leave(Flow::Return),
        "PATCHABLE_TAIL_CALL" => Form::Leave(Flow::TailCall),
        "MSRpstatesvcrImm1" => Form::SwitchMode,
        "INLINEASM" | "INLINEASM_BR" => Form::InlineAssembly,
        _ if starts(&["BLR"]) => Form::Leave(Flow::Call),
        _ if starts(&["TCRETURN", "AUTH_TCRETURN"]) => Form::Leave(Flow::TailCall),
        _ if starts(&["RET", "ERET"]) => Form::Leave(Flow::Return),
        _ if starts(&["CB", "TBZ", "TBNZ"]) => Form::OtherBranch,
        _ => match transfer(opcode) {
            Some(transfer) => Form::Transfer(transfer),
            None if starts(&MAY_STORE) => Form::Store,
            None => Form::Compute,
        },
    }
}

/// How the opcodes start that may write memory.
const MAY_STORE: [&str; 26] = [
    "ST", "SST", "Store", "CAS", "SWP", "RCW", "LDADD", "LDCLR", "LDEOR", "LDSET", "LDSM", "LDUM",
    "LDFA", "LDFM", "LDBF", "LDTADD", "LDTCLR", "LDTSET", "CPYF", "CPYP", "CPYM", "CPYE", "SET",
    "MOPS", "SYS", "GCS",
];

fn transfer(opcode: &str) -> Option<Transfer> {
    let (direction, rest) = opcode.split_at_checked(2)?;
    let is_load = direction == "LD";
    let families = [("R", 1), ("UR", 1), ("P", 2), ("NP", 2)].into_iter();
    let (family, count, rest) = families
        .filter(|_| is_load || direction == "ST")
        .find_map(|(family, count)| Some((family, count, rest.strip_prefix(family)?)))?;
    let (size, mode) = rest.split_at(rest.find(|it: char| it.is_ascii_lowercase())?);
    let bytes = match size {
        "B" | "BB" | "SBW" | "SBX" => 1,
        "H" | "HH" | "SHW" | "SHX" => 2,
        "S" | "W" | "SW" => 4,
        "D" | "X" => 8,
        "Q" => 16,
        _ => return None,
    };
    let indexing = match mode {
        "i" | "ui" => Indexing::Fixed,
        "pre" => Indexing::Pre,
        "post" => Indexing::Post,
        _ => return None,
    };
    let is_scaled = count == 2 || family == "R" && indexing == Indexing::Fixed;
    Some(Transfer { is_load, count, bytes, is_scaled, indexing })
}

/// What the assembly printer makes of an opcode.
pub(crate) fn layout(opcode: &str) -> Layout {
    match opcode {
        "EMITBKEY" | "EMITMTETAGGED" | "TLSDESCCALL" | "CompilerBarrier" => Layout::Empty,
        _ if opcode.starts_with("SEH_") => Layout::Empty,
        "MOVMCSym" | "SpeculationBarrierISBDSBEndBB" => Layout::Several(2),
        "JumpTableDest8" | "JumpTableDest16" | "JumpTableDest32" => Layout::Several(3),
        _ if opcode.starts_with("MOPSMemory") && opcode.ends_with("Pseudo") => Layout::Several(3),
        "TLSDESC_CALLSEQ" | "TLSDESC_AUTH_CALLSEQ" => Layout::Several(4),
        "PATCHABLE_FUNCTION_ENTER" | "PATCHABLE_FUNCTION_EXIT" | "PATCHABLE_TAIL_CALL" => {
            Layout::Sequence
        }
        "AUTH_TCRETURN"
        | "AUTH_TCRETURN_BTI"
        | "AUTPAC"
        | "AUTx16x17"
        | "AUTxMxN"
        | "PAC"
        | "BLRA"
        | "BRA"
        | "BR_JumpTable"
        | "KCFI_CHECK"
        | "LOADauthptrstatic"
        | "LOADgotAUTH"
        | "LOADgotPAC"
        | "MOVaddrPAC"
        | "FAULTING_OP"
        | "PATCHABLE_EVENT_CALL"
        | "PATCHABLE_TYPED_EVENT_CALL" => Layout::AtLeast(1),
        "STACKMAP" | "PATCHPOINT" | "STATEPOINT" | "SPACE" => Layout::AtLeast(0),
        _ => ONE,
    }
}
