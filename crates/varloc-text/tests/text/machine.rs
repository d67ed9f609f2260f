//! Machine functions: frames, blocks, instructions and operands.

use crate::{MODERN, OLD};
use pretty_assertions::assert_eq;
use varloc_ir::machine::{
    BlockId, InstId, InstrRef, InstructionFlags, MemoryBase, Operand, Register, RegisterFlags,
    StackId, StackKind,
};
use varloc_ir::{Constant, Escaped};
use varloc_text::read_mir;

fn register(name: &str, flags: RegisterFlags) -> Operand<'_> {
    Operand::Register(Register::new(name, flags))
}

#[test]
fn frame_and_tables() {
    let file = read_mir(MODERN).unwrap();
    let function = &file.functions[0];
    assert_eq!((function.frame.stack_size, function.frame.max_call_frame_size), (16, None));
    assert_eq!((&function.live_ins[..], function.entry_values[0].register), (&["r0"][..], "r0"));

    let [argument, saved, slot] = function.stack.values() else { panic!("{:?}", function.stack) };
    assert!(argument.fixed && argument.immutable);
    assert_eq!((saved.kind, saved.callee_saved_register), (StackKind::SpillSlot, Some("lr")));
    assert_eq!((slot.number, slot.offset, slot.size, slot.variables.len()), (3, -12, 8, 2));
    let expr = file.module.metadata.expr(slot.variables[1].expression).unwrap();
    assert_eq!(expr.to_string(), "!DIExpression(DW_OP_deref)");

    let site = &function.call_sites[0];
    assert_eq!(
        (function.instructions[site.call].opcode, site.arguments[1].register),
        ("tBL", "r1")
    );
    assert_eq!(function.substitutions[0].subregister, 6);
    assert_eq!(
        function.constants[0].scalar().unwrap().float_encoding(),
        Some(1.5f64.to_bits().into())
    );
    assert_eq!(function.jump_table(0).unwrap().blocks, [2, 1].map(BlockId::new));
}

#[test]
fn blocks_are_in_layout_order() {
    let file = read_mir(MODERN).unwrap();
    let function = &file.functions[0];
    let [entry, call, last] = function.blocks.values() else { panic!("{:?}", function.blocks) };
    assert_eq!(entry.successors, Some([1, 2].map(BlockId::new).into()));
    assert_eq!((entry.alignment, &entry.live_ins[..]), (Some(4), &["r0", "q0"][..]));
    assert!(
        call.number == 2 && call.landing_pad && call.address_taken && call.successors.is_none()
    );
    assert_eq!(last.successors, Some(Vec::new()));

    let flags =
        function.block_instructions(BlockId::new(1)).map(|id| function.instructions[id].flags);
    let (header, member) = (InstructionFlags::BUNDLE_HEADER, InstructionFlags::BUNDLED);
    assert_eq!(flags.collect::<Vec<_>>(), [InstructionFlags::default(), header, member, member]);
}

#[test]
fn an_instruction_has_its_defs_first() {
    let file = read_mir(MODERN).unwrap();
    let (function, load) = (&file.functions[0], InstId::new(2));
    assert_eq!(function.operands(InstId::new(1)), [Operand::Cfi("offset $lr, -4")]);
    assert_eq!(
        function.operands(load),
        [
            register("r2", RegisterFlags::DEF),
            register("r3", RegisterFlags::DEF | RegisterFlags::DEAD),
            register("sp", RegisterFlags::KILLED),
            Operand::Immediate(-8),
            Operand::Immediate(14),
            Operand::NoRegister,
        ]
    );
    assert_eq!(function.instructions[load].debug_instr_number, Some(1));

    let [read, write] = function.memory_operands(load) else { panic!() };
    assert!(read.load && read.volatile && !read.store && write.store);
    assert_eq!(
        (read.base, read.offset, read.size),
        (MemoryBase::Object(StackId::new(2)), 4, Some(4))
    );
    assert!(matches!(write.base, MemoryBase::Value(_)) && write.size == Some(8));
}

#[test]
fn equal_inline_locations_share_an_id() {
    let file = read_mir(MODERN).unwrap();
    let location = |index| file.functions[0].instructions[InstId::new(index)].debug_location;
    let contents = |index| *file.module.metadata.location(location(index).unwrap()).unwrap();
    assert_eq!((contents(0).column, contents(0).atom_group, contents(0).atom_rank), (9, 2, 1));
    assert_eq!((contents(2).inlined_at, contents(4).line), (location(4), 8));
}

#[test]
fn every_kind_of_operand() {
    let file = read_mir(MODERN).unwrap();
    let own_node = file.module.metadata.nodes().find(|node| node.number() == Some(30)).unwrap();
    let operands = file.functions[0].operands(InstId::new(3));
    assert_eq!(
        operands,
        [
            register("0.ssub_1", RegisterFlags::VIRTUAL),
            Operand::Typed(Constant::new("i128 -1", 4)),
            Operand::Typed(Constant::new("float 2.5", 5)),
            Operand::Global { name: Escaped("odd name"), offset: -8 },
            Operand::External(Escaped("mov $0, {r1}")),
            Operand::CustomRegisterMask("$r4,$r5"),
            Operand::Metadata(own_node.id()),
            Operand::Stack(StackId::new(0)),
            Operand::ConstantPool(0),
            Operand::JumpTable(0),
            Operand::McSymbol(Escaped(".Ltmp0")),
            Operand::InstrRef(InstrRef { instruction: 1, operand: 0 }),
            Operand::Other("blockaddress(@shared, %ir-block.2)"),
        ]
    );
    assert_eq!(operands[0].as_register().unwrap().subregister(), Some("ssub_1"));
    assert_eq!(operands[5].preserved_registers().collect::<Vec<_>>(), ["r4", "r5"]);
}

#[test]
fn old_syntax_means_the_same() {
    let file = read_mir(OLD).unwrap();
    let function = &file.functions[0];
    let plain = RegisterFlags::default();
    assert_eq!(
        function.operands(InstId::new(0))[..2],
        [register("r1", plain), Operand::NoRegister]
    );
    assert_eq!(function.memory_operands(InstId::new(1))[0].size, Some(4));
    let callee = Operand::External(Escaped("__aeabi_idiv"));
    assert_eq!(
        function.operands(InstId::new(2))[..2],
        [callee, Operand::RegisterMask("csr_aapcs")]
    );
    assert_eq!(function.stack.values()[0].variables.len(), 1);
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let meaning = |text: &str| {
        let file = read_mir(text).unwrap();
        let it = &file.functions[0];
        let nodes: Vec<_> = file.module.metadata.nodes().collect();
        let machine = (&it.name, &it.operand_arena, &it.memory_arena, &it.stack, &it.call_sites);
        let mut records = super::debug_records(&file, it);
        for record in &mut records {
            // Byte offsets differ; the lines that they are on must not.
            record.offset = text[..record.offset].lines().count();
        }
        format!("{machine:#?} {:#?} {nodes:#?} {records:#?}", file.module.globals)
    };
    for text in [MODERN, OLD] {
        assert_eq!(meaning(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), meaning(text));
        assert_eq!(meaning(text.trim_end()), meaning(text));
    }
}
