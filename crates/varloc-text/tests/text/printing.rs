//! Debug values are inserted in a file's own syntax, and all else is left alone.

use crate::{MODERN, OLD, seeded};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use varloc_ir::machine::{BlockId, InstId};
use varloc_text::{DebugOperand, DebugValue, InsertAt, MirEdits, MirFile, read_mir};

/// A new value for the variable of the file's first instruction.
fn value<'a>(file: &MirFile, operands: &[DebugOperand<'a>], expr: &str) -> DebugValue<'a> {
    let (function, first) = (&file.functions[0], InstId::new(0));
    DebugValue {
        operands: operands.to_vec(),
        list: false,
        indirect: false,
        variable: function.operands(first)[2].as_metadata().unwrap(),
        expr: expr.parse().unwrap(),
        location: function.instructions[first].debug_location.unwrap(),
    }
}

fn added_lines(before: &str, after: &str) -> Vec<String> {
    after.lines().filter(|&line| before.lines().all(|old| old != line)).map(Into::into).collect()
}

#[test]
fn modern_syntax() {
    let file = read_mir(MODERN).unwrap();
    let mut edits = MirEdits::new(&file);
    let (sp, one) = (DebugOperand::Register("sp"), DebugOperand::Immediate(1));
    let spilled = DebugValue { indirect: true, ..value(&file, &[sp], "DW_OP_plus_uconst, 4") };
    let sum = "DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value";
    edits.insert(0, InsertAt::BlockStart(BlockId::new(2)), value(&file, &[DebugOperand::None], ""));
    edits.insert(
        0,
        InsertAt::BlockEnd(BlockId::new(1)),
        value(&file, &[DebugOperand::Register("r0"), one], sum),
    );
    edits.insert(0, InsertAt::Before(InstId::new(7)), spilled);
    assert_eq!(
        added_lines(MODERN, &edits.print()),
        [
            "  - { bb: 2, offset: 4, fwdArgRegs: ",
            "      DBG_VALUE $sp, 0, !7, !DIExpression(DW_OP_plus_uconst, 4), debug-location !9",
            &format!("    DBG_VALUE_LIST !7, !DIExpression({sum}), $r0, 1, debug-location !9"),
            "    DBG_VALUE $noreg, $noreg, !7, !DIExpression(), debug-location !9",
        ]
    );
}

#[test]
fn old_syntax_numbers_its_expressions() {
    let file = read_mir(OLD).unwrap();
    let mut edits = MirEdits::new(&file);
    let at = InsertAt::Before(InstId::new(2));
    edits.insert(0, at, value(&file, &[DebugOperand::Register("r4")], "DW_OP_deref"));
    edits.insert(0, at, value(&file, &[DebugOperand::Immediate(-3)], ""));
    assert_eq!(
        added_lines(OLD, &edits.print()),
        [
            "  !4 = !DIExpression(DW_OP_deref)",
            "    DBG_VALUE debug-use %r4, debug-use _, !1, !4, debug-location !3",
            "    DBG_VALUE -3, 0, !1, !2, debug-location !3",
        ]
    );
}

fn places() -> impl Strategy<Value = InsertAt> {
    prop_oneof![
        (0..3usize).prop_map(|block| InsertAt::BlockStart(BlockId::new(block))),
        (0..3usize).prop_map(|block| InsertAt::BlockEnd(BlockId::new(block))),
        (0..8usize).prop_map(|instruction| InsertAt::Before(InstId::new(instruction))),
    ]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn insertions_land_where_asked(places in prop::collection::vec(places(), 0..8), crlf: bool) {
        let text = if crlf { MODERN.replace('\n', "\r\n") } else { MODERN.to_owned() };
        let file = read_mir(&text).unwrap();
        let mut edits = MirEdits::new(&file);
        for (mark, &at) in (0..).zip(&places) {
            edits.insert(0, at, value(&file, &[DebugOperand::Immediate(mark)], ""));
        }
        let printed = edits.print();
        prop_assert!(!places.is_empty() || printed == text);
        prop_assert!(!crlf || printed.matches('\n').count() == printed.matches("\r\n").count());

        let again = read_mir(&printed).unwrap();
        let (old, new) = (&file.functions[0], &again.functions[0]);
        prop_assert_eq!(new.instructions.len(), old.instructions.len() + places.len());
        prop_assert_eq!(new.instructions[new.call_sites[0].call].opcode, "tBL");
        let mut passed = 0;
        for (block, contents) in old.blocks.iter() {
            let range = contents.instructions.range();
            for id in new.block_instructions(block) {
                let mark = new.operands(id)[0].as_immediate();
                match mark.filter(|_| new.instructions[id].opcode == "DBG_VALUE").map(|it| places[it as usize]) {
                    Some(InsertAt::BlockStart(it)) => prop_assert!(it == block && passed == range.start),
                    Some(InsertAt::BlockEnd(it)) => prop_assert!(it == block && passed == range.end),
                    Some(InsertAt::Before(it)) => prop_assert!(it.index() == passed && passed < range.end),
                    _ => passed += 1,
                }
            }
        }
    }
}
