//! Descriptions of instructions, and what a call keeps.

use varloc_core::Reg;
use varloc_target::{Action, Instruction, Machine, Operand, Target};

/// `text` is an opcode and its operands, with `=` before a register that is written.
fn actions(target: &dyn Target, text: &str) -> String {
    let name = |reg: Reg| target.registers().name(reg);
    let reg = |name: &str| target.registers().find(name).expect("the register exists");
    let mut words = text.split(' ');
    let opcode = words.next().expect("there is an opcode");
    let operand = |word: &str| match (word.parse(), word.strip_prefix('=')) {
        (Ok(value), _) => Operand::Immediate(value),
        (_, Some(name)) => Operand::Def(reg(name)),
        _ => Operand::Use(reg(word)),
    };
    let operands: Vec<_> = words.map(operand).collect();
    let description = target.describe(&Instruction::new(opcode, &operands));
    let steps = description.actions.into_iter().map(|action| match action {
        Action::Def(to) => format!("{}=?", name(to)),
        Action::Add { to, from, addend } => format!("{}={}{addend:+}", name(to), name(from)),
        Action::Constant { to, value } => format!("{}={value:#x}", name(to)),
        Action::Load { to, address: at } => {
            format!("{}=[{}{:+}]", name(to), name(at.base), at.offset)
        }
        Action::Store { from, address: at } => {
            format!("[{}{:+}]={}", name(at.base), at.offset, name(from))
        }
        _ => "[?]".to_owned(),
    });
    steps.collect::<Vec<_>>().join(" ")
}

fn target() -> varloc_target_aarch64::AArch64 {
    varloc_target_aarch64::AArch64::for_machine(&Machine::new("arm64-apple-macos")).unwrap()
}

#[test]
fn moves_loads_and_stores() {
    for (text, expected) in [
        ("ORRWrs =w1 wzr w2 0", "x1=w2+0"),
        ("ORRXrs =x1 xzr x2 1", "x1=?"),
        ("SUBXri =sp sp 1 12", "sp=sp-4096"),
        ("MOVZXi =x3 5 16", "x3=0x50000"),
        ("STPXpre =sp fp lr sp -2", "[sp-16]=fp [sp-8]=lr sp=sp-16"),
        ("LDPXpost =sp =fp =lr sp 2", "fp=[sp+0] lr=[sp+8] sp=sp+16"),
        ("LDPXi =x0 =x1 x0 0", "x1=[x0+8] x0=[x0+0]"),
    ] {
        assert_eq!(actions(&target(), text), expected, "{text}");
    }
}

#[test]
fn dwarf_numbers_are_those_of_the_abi() {
    let target = target();
    let number = |name| target.registers().dwarf_number(target.registers().find(name).unwrap());
    assert_eq!(["x0", "fp", "lr", "sp"].map(number), [0, 29, 30, 31].map(Some));
}
