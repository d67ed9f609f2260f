//! LLVM's text and element list.

use crate::{expr, random};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use varloc_expr::{Dialect, Expr, Input, InputSource, Integer, Invalid};

proptest! {
    #![proptest_config(random::config())]

    #[test]
    fn both_forms_read_back(expr in random::expr()) {
        let text = expr.to_string();
        prop_assert_eq!(text["!DIExpression(".len()..text.len() - 1].parse(), Ok(expr.clone()));
        prop_assert_eq!(Expr::from_elements(&expr.to_elements()), Ok(expr));
    }

    #[test]
    fn no_list_of_elements_panics(
        elements in prop::collection::vec(prop_oneof![0..0x30u64, 0x90..0xa0u64, 0x1000..0x1008u64, random::number()], 0..6),
    ) {
        if let Ok(expr) = Expr::from_elements(&elements) {
            let input = Input { source: InputSource::FrameBase, bits: 32, addend: 0 };
            let valid = expr.validate().is_ok();
            let repaired = expr.repair(&[Some(8)], 32).is_ok();
            let lowered = expr.simplify().lower(&[input], Some(32), Dialect::new(32, 5, false));
            let evaluated = expr.evaluate(&[Integer::new(1, 32)], 32, crate::memory).is_ok();
            prop_assert!(valid || !repaired && !evaluated, "{} {:?}", expr, lowered);
        }
    }
}

#[test]
fn every_operation_prints_as_it_was_written() {
    let text = "DW_OP_LLVM_entry_value, 1, DW_OP_LLVM_tag_offset, 3, DW_OP_lit0, DW_OP_breg13, 4, \
        DW_OP_bregx, 256, 0, DW_OP_reg2, DW_OP_regx, 40, DW_OP_push_object_address, DW_OP_xderef, \
        DW_OP_LLVM_extract_bits_sext, 1, 5, DW_OP_consts, 18446744073709551615, \
        DW_OP_LLVM_implicit_pointer, DW_OP_LLVM_fragment, 4294967296, 32";
    assert_eq!(text.parse::<Expr>().unwrap().to_string(), format!("!DIExpression({text})"));
}

#[test]
fn old_spellings() {
    assert_eq!(expr("deref plus 8 minus 2"), expr("deref plus_uconst 8 constu 2 minus"));
    assert_eq!(expr("bit_piece 32 8 stack_value"), expr("stack_value fragment 32 8"));
    // 6 is also the code of `DW_OP_deref`.
    assert_eq!(Expr::from_elements(&[0x22, 6]), Ok(expr("plus_uconst 6")));
}

#[test]
fn errors_point_at_the_fault() {
    let fault = |text: &str| text.parse::<Expr>().map_err(|error| (error.offset, error.expected));
    assert_eq!(
        fault("DW_OP_deref,\r\n DW_OP_bra"),
        Err((15, "an operation that a DIExpression may hold"))
    );
    assert_eq!(fault("DW_OP_constu"), Err((12, "a constant")));
    assert_eq!(fault("DW_OP_deref,"), Err((12, "an operation or a 64-bit integer")));
    assert_eq!(expr("swap").validate(), Err(Invalid::Underflow(0)));
    assert_eq!(expr("stack_value deref").validate(), Err(Invalid::Misplaced(0)));
    assert_eq!(expr("convert 0 signed").validate(), Err(Invalid::Width(0)));
}
