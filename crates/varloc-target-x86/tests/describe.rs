//! What instructions do.

use varloc_core::Reg;
use varloc_target::{Action, Description, Instruction, Operand, Target};
use varloc_target_x86::X86;

/// Describes `OPCODE operand…`, where `=r` is a def, `+r` an implicit one and `_` no register.
fn describe(x86: &X86, text: &str) -> Description {
    let reg = |name| x86.registers().find(name).unwrap();
    let mut words = text.split(' ');
    let opcode = words.next().unwrap();
    let operands = words.map(|word| match word.split_at(1) {
        ("_", _) => Operand::NoRegister,
        ("?", _) => Operand::Other,
        ("=", name) => Operand::Def(reg(name)),
        ("+", name) => Operand::ImplicitDef(reg(name)),
        _ => word.parse().map_or_else(|_| Operand::Use(reg(word)), Operand::Immediate),
    });
    x86.describe(&Instruction::new(opcode, &operands.collect::<Vec<_>>()))
}

fn actions(x86: &X86, text: &str) -> String {
    let name = |reg: Reg| format!("{}:{}", x86.registers().name(reg), x86.registers().bits(reg));
    let at =
        |it: varloc_target::Address| format!("[{}{:+}]", x86.registers().name(it.base), it.offset);
    let actions = describe(x86, text).actions.into_iter().map(|action| match action {
        Action::Def(reg) => format!("{} = ?", name(reg)),
        Action::Add { to, from, addend } => format!("{} = {}{addend:+}", name(to), name(from)),
        Action::Constant { to, value } => format!("{} = {value:#x}", name(to)),
        Action::Load { to, address } => format!("{} = {}", name(to), at(address)),
        Action::Store { from, address } => format!("{} = {}", at(address), name(from)),
        Action::Update { address, bytes, change } => format!("{}:{bytes} {change:?}", at(address)),
        other => format!("{other:?}"),
    });
    actions.collect::<Vec<_>>().join("; ")
}

#[test]
fn instructions_say_what_they_keep() {
    let x86 = X86::new();
    for (instruction, expected) in [
        // The top half changes, even in a move to the same register.
        ("MOV32rr =eax eax", "rax:64 = eax:32+0"),
        ("MOV8rr =al bl", "rax:64 = bl:8+0"),
        ("MOV8rr_NOREX =ah bl", "rax:64 = ?"),
        ("MOVZX32rr8_NOREX =ecx ah", "rcx:64 = ?"),
        ("MOVSX64rr32 =rax ebx", "rax:64 = ebx:32+0"),
        ("XOR32rr =eax eax eax", "rax:64 = 0x0"),
        ("XOR32rr =eax eax ecx", "rax:64 = ?"),
        ("MOV32ri =eax -1", "eax:32 = 0xffffffff"),
        ("MOV32ri =eax -1 +rax", "rax:64 = 0xffffffff"),
        ("MOV64ri32 =rax -1", "rax:64 = 0xffffffffffffffff"),
        ("MOV8ri =al 1", "al:8 = 0x1"),
        ("SUB64ri32 =rax rax 5", "rax:64 = rax:64-5"),
        ("SUB64ri32 =rax rax -2147483648", "rax:64 = ?"),
        ("ADD64ri32 =rax rax ?", "rax:64 = ?"),
        ("LEA64_32r =eax rdi 1 _ 3 _", "rax:64 = edi:32+3"),
        ("LEA64r =rax rdi 1 rcx 3 _", "rax:64 = ?"),
        ("MOV64rm =rax rsp 1 _ 8 ?", "rax:64 = ?"),
        ("MOVZX32rm8 =eax rsp 1 _ 8 _", "al:8 = [rsp+8]"),
        ("DEC32m rsp 1 _ 8 _", "[rsp+8]:4 Add(-1)"),
        ("MOV64mi32 rsp 1 _ 8 _ -3", "[rsp+8]:8 Set(-3)"),
        ("ADD64mr rsp 1 _ 8 _ rax", "StoreElsewhere"),
        ("ADD64rm =rax rax rsp 1 _ 8 _", "rax:64 = ?"),
        ("PUSH64r rbx +rsp", "[rsp-8] = rbx:64; rsp:64 = rsp:64-8"),
        ("POP64r =rbx +rsp", "rbx:64 = [rsp+0]; rsp:64 = rsp:64+8"),
        ("MOVSSmr rsp 1 _ 8 _ xmm1", "[rsp+8] = xmm1:32"),
        ("MOVSDto64rr =rax xmm1", "rax:64 = xmm1:64+0"),
        ("MOVSSrr =xmm0 xmm0 xmm1", "zmm0:512 = ?"),
        ("VMOVAPSrr =xmm0 xmm1", "xmm0:128 = xmm1:128+0; zmm0_from2:384 = ?"),
        ("VZEROUPPER +ymm3", "zmm3_from2:384 = ?"),
        ("VPEXTRDmr rsp 1 _ 8 _ xmm0 1", "StoreElsewhere"),
    ] {
        assert_eq!(actions(&x86, instruction), expected, "{instruction}");
    }
}
