//! Descriptions of instructions, in both widths.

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

#[test]
fn moves_loads_and_stores() {
    for (triple, text, expected) in [
        ("riscv64", "ADDI =x10 x11 -3", "x10=x11-3"),
        ("riscv64", "ADDI =x10 x0 -1", "x10=0xffffffffffffffff"),
        ("riscv32", "ADDI =x10 x0 -1", "x10=0xffffffff"),
        ("riscv64", "LUI =x10 524288", "x10=0xffffffff80000000"),
        ("riscv64", "LW =x10 x2 8", "x10_w=[x2+8]"),
        ("riscv32", "LW =x10 x2 8", "x10=[x2+8]"),
        ("riscv64", "SD x1 x2 24", "[x2+24]=x1"),
        ("riscv64", "ADDI =x0 x0 0", ""),
    ] {
        let target = varloc_target_riscv::RiscV::for_machine(&Machine::new(triple)).unwrap();
        assert_eq!(actions(&target, text), expected, "{triple}: {text}");
    }
}
