//! Descriptions of instructions.

use varloc_core::Reg;
use varloc_target::{Action, Description, Flow, Instruction, Operand, Target};
use varloc_target_arm::Arm;

/// `text` is an opcode and its operands: `=reg` for a def, `+reg` for an implicit one, `_` for none.
fn describe(arm: &Arm, text: &str) -> Description {
    let reg = |name: &str| arm.registers().find(name).expect("the register exists");
    let mut words = text.split(' ');
    let opcode = words.next().expect("there is an opcode");
    let operands: Vec<_> = words
        .map(|word| match (word.parse(), word.split_at(1)) {
            (Ok(value), _) => Operand::Immediate(value),
            (_, ("_", _)) => Operand::NoRegister,
            (_, ("=", name)) => Operand::Def(reg(name)),
            (_, ("+", name)) => Operand::ImplicitDef(reg(name)),
            _ => Operand::Use(reg(word)),
        })
        .collect();
    arm.describe(&Instruction::new(opcode, &operands))
}

fn actions(text: &str) -> String {
    let arm = Arm::little_endian();
    let name = |reg: Reg| arm.registers().name(reg);
    let steps = describe(&arm, text).actions.into_iter().map(|action| match action {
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
fn moves_and_arithmetic() {
    assert_eq!(actions("tSUBspi =sp sp 3 14 _"), "sp=sp-12");
    assert_eq!(actions("tADDi3 =r1 =cpsr r2 1 14 _"), "r1=r2+1");
    assert_eq!(actions("MVNi =r0 0 14 _ _"), "r0=0xffffffff");
    assert_eq!(actions("MOVr =r0 pc 14 _ _"), "r0=?");
    assert_eq!(actions("VMOVDRR =d1 r2 r3 14 _ +q0"), "s2=r2+0 s3=r3+0");
    assert_eq!(actions("VORRq =q4 q0 q0 14 _"), "q4=q0+0");
    assert_eq!(actions("VORRq =q4 q0 q1 14 _"), "q4=? [?]");
}

#[test]
fn memory_is_addressed_in_every_mode() {
    assert_eq!(actions("LDRD =r0 =r1 r0 _ 264 14 _"), "r1=[r0-4] r0=[r0-8]");
    assert_eq!(actions("LDRD =r0 =r1 r4 r5 0 14 _"), "r0=? r1=?");
    assert_eq!(actions("VSTRD d8 sp 3 14 _"), "[sp+12]=d8");
    assert_eq!(actions("LDR_POST_IMM =lr =sp sp _ 4 14 _"), "lr=[sp+0] sp=sp+4");
    assert_eq!(actions("t2STR_PRE =sp lr sp -4 14 _"), "[sp-4]=lr sp=sp-4");
    assert_eq!(actions("STMIB sp 14 _ r9 r6"), "[sp+4]=r6 [sp+8]=r9");
    assert_eq!(actions("tPUSH 14 _ r4 lr +sp"), "[sp-8]=r4 [sp-4]=lr sp=sp-8");
    assert_eq!(actions("STRB_POST_IMM =r2 r3 r2 _ 4097 14 _"), "[?] r2=r2-1");
}

#[test]
fn the_unknown_is_taken_by_its_defs() {
    assert_eq!(actions("FROB =r0 r1 +d3"), "r0=? d3=? [?]");
    assert_eq!(actions("ADDri =r0"), "r0=? [?]");
}

#[test]
fn a_predicated_return_says_so() {
    let description = describe(&Arm::little_endian(), "LDMIA_RET =sp sp 0 cpsr =r4 =pc");
    assert_eq!((description.flow, description.condition.is_some()), (Flow::Return, true));
}

#[test]
fn registers_overlap_and_have_dwarf_names() {
    let arm = Arm::little_endian();
    let file = arm.registers();
    let reg = |name| file.find(name).expect("the register exists");
    assert!(file.overlap(reg("s5"), reg("q1")) && !file.overlap(reg("d1"), reg("d0_d2")));
    let parts = |name| -> Vec<_> {
        file.dwarf_parts(reg(name))
            .unwrap()
            .iter()
            .map(|it| (it.number, it.offset, it.bits))
            .collect()
    };
    assert_eq!(parts("s3"), [(257, 32, 32)]);
    assert_eq!(parts("q8"), [(272, 0, 64), (273, 0, 64)]);
}
