//! Translates LLVM's names of opcodes and registers to the decoder's.
//!
//! An opcode's name starts with its mnemonic, and goes on with widths and kinds of operand, as in
//! `VPADDDZ256rmbk`. So its mnemonic is the longest that it starts with, bar a few spellings.

use iced_x86::{Mnemonic, Register};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// The starts of names that do not spell their mnemonic. Each may also have a `V` before it.
const SPELLINGS: &[(&str, &str)] = &[
    ("CMPXCHG16B", "LCMPXCHG16B"),
    ("CMPXCHG8B", "LCMPXCHG8B"),
    ("CMPXCHG", "LCMPXCHG"),
    ("CVTSI2SD", "CVTSI642SD"),
    ("CVTSI2SH", "CVTSI642SH"),
    ("CVTSI2SS", "CVTSI642SS"),
    ("CVTUSI2SD", "CVTUSI642SD"),
    ("CVTUSI2SH", "CVTUSI642SH"),
    ("CVTUSI2SS", "CVTUSI642SS"),
    ("FLD1", "LD_F1"),
    ("FLDZ", "LD_F0"),
    ("IRETQ", "IRET64"),
    ("JMP", "TAILJMP"),
    ("MOVDQ2Q", "MOVFR642Q"),
    ("MOVQ2DQ", "MOVQ2FR64"),
    ("MOVD", "MOVDI2 MOVPDI2DI MOVSS2DI"),
    ("MOVQ", "MOV64to MOVPQI MOVQI2PQI MOVSDto64 MOVZPQILo2PQI MOVD64to64 MOVD64from64"),
    ("MOVSXD", "MOVSX64rr32 MOVSX64rm32"),
    ("MOVW", "MOVW2SH MOVSH2W MOVSHtoW MOVW64toSH"),
    ("NOP", "NOOP"),
    ("POPFQ", "POPF64"),
    ("PUSHFQ", "PUSHF64"),
    ("RET", "EH_RETURN64"),
    ("UD2", "TRAP"),
    ("XADD", "LXADD"),
];

/// The starts of the names whose operands follow no rule. Most are for the operating system.
const IRREGULAR: &str = "CMPCCXADD ENQCMD ENQCMDS FSAVE FSTENV IN8 IN16 IN32 INVEPT INVPCID INVVPID \
    LAR LFS LGDT LGS LIDT LKGS LLDT LMSW LSL LSS LTR LWPINS LWPVAL MASKMOVDQU MASKMOVQ MOVDIR64B OUT \
    POPFS POPGS PREFETCHRST2 PUSHFS PUSHGS SGDT SIDT SYSEXIT SYSRET VERR VERW VMASKMOVDQU XCRYPTCBC \
    XCRYPTCFB XCRYPTCTR XCRYPTECB XCRYPTOFB XSHA1 XSHA256";

static MNEMONICS: LazyLock<FxHashMap<String, Mnemonic>> = LazyLock::new(|| {
    let all = Mnemonic::values().map(|it| (format!("{it:?}").to_ascii_uppercase(), it));
    let mut mnemonics: FxHashMap<_, _> = all.collect();
    // `MAXCPS` is a `maxps` whose sources may be swapped.
    let types = ["PD", "PH", "PS", "SD", "SH", "SS"];
    let commutative =
        ["MAX", "MIN"].map(|it| types.map(|ty| (format!("{it}{ty}"), format!("{it}C{ty}"))));
    let commutative = commutative.as_flattened().iter().map(|(a, b)| (&**a, &**b));
    for (mnemonic, starts) in SPELLINGS.iter().copied().chain(commutative) {
        for prefix in ["", "V"] {
            if let Some(&known) = mnemonics.get(&[prefix, mnemonic].concat()) {
                mnemonics.extend(starts.split(' ').map(|start| ([prefix, start].concat(), known)));
            }
        }
    }
    mnemonics.extend(IRREGULAR.split(' ').map(|start| (start.into(), Mnemonic::INVALID)));
    mnemonics
});

static REGISTERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let name = |register: Register| {
        let name = format!("{register:?}").to_ascii_lowercase();
        match name.strip_suffix('l').filter(|_| register >= Register::R8L && name.starts_with('r'))
        {
            Some(stem) => format!("{stem}b"),
            None => name,
        }
    };
    Register::values().map(name).collect()
});

/// The name of a register in MIR.
pub(super) fn register(register: Register) -> &'static str {
    &REGISTERS[register as usize]
}

/// An opcode's mnemonic, and the rest of its name. `condition` is its last operand.
pub(super) fn mnemonic(opcode: &str, condition: Option<i64>) -> Option<(Mnemonic, &str)> {
    use Mnemonic::*;
    #[rustfmt::skip]
    const CONDITIONAL: [(&str, [Mnemonic; 16]); 3] = [
        ("JCC", [Jo, Jno, Jb, Jae, Je, Jne, Jbe, Ja, Js, Jns, Jp, Jnp, Jl, Jge, Jle, Jg]),
        ("SETCC", [Seto, Setno, Setb, Setae, Sete, Setne, Setbe, Seta,
                   Sets, Setns, Setp, Setnp, Setl, Setge, Setle, Setg]),
        ("CMOV", [Cmovo, Cmovno, Cmovb, Cmovae, Cmove, Cmovne, Cmovbe, Cmova,
                  Cmovs, Cmovns, Cmovp, Cmovnp, Cmovl, Cmovge, Cmovle, Cmovg]),
    ];
    let name = ["LOCK_", "REP_", "MMX_"]
        .iter()
        .fold(opcode, |name, prefix| name.strip_prefix(prefix).unwrap_or(name));
    if let Some(found) = x87(name) {
        return Some(found);
    }
    let name = if name == "TAILJMPd64_CC" { "JCC" } else { name };
    for (start, mnemonics) in &CONDITIONAL {
        if let Some(rest) = name.strip_prefix(start) {
            return Some((*mnemonics.get(usize::try_from(condition?).ok()?)?, rest));
        }
    }
    let longest = (2..=name.len().min(20)).rev().find_map(|length| {
        let (start, rest) = name.split_at_checked(length)?;
        Some((*MNEMONICS.get(start)?, rest))
    });
    longest.filter(|it| it.0 != Mnemonic::INVALID)
}

/// Whether an opcode's last operand is a condition, which is a part of its mnemonic.
pub(super) fn has_condition(opcode: &str) -> bool {
    ["JCC", "SETCC", "CMOV16", "CMOV32", "CMOV64", "TAILJMPd64_CC"]
        .iter()
        .any(|it| opcode.starts_with(it))
}

/// The x87's names are such as `SUBR_FI32m` for `fisubr` and `UCOM_FIPr` for `fucomip`.
fn x87(name: &str) -> Option<(Mnemonic, &str)> {
    let (operation, tail) = name.split_once('_').filter(|_| !matches!(name, "LD_F0" | "LD_F1"))?;
    let tail = tail.strip_prefix('F')?;
    let rest = tail.trim_start_matches(['I', 'P']);
    let letters = &tail[..tail.len() - rest.len()];
    let operation = match operation {
        "CMOVP" => "CMOVU",
        "CMOVNP" => "CMOVNU",
        other => other,
    };
    let parts = match letters.strip_prefix('I').filter(|_| !operation.ends_with("COM")) {
        Some(letters) => ["FI", operation, letters],
        None => ["F", operation, letters],
    };
    Some((*MNEMONICS.get(&parts.concat())?, rest))
}
