//! The embedded module: symbols, metadata and debug records.

use crate::{MODERN, OLD};
use varloc_ir::{Key, Linkage, RecordKind, Value};
use varloc_text::{read_mir, read_module};

#[test]
fn symbols() {
    let module = read_mir(MODERN).unwrap().module;
    assert_eq!(module.source_filename.as_deref(), Some("größe.c"));
    assert_eq!(module.triple, Some("thumbv7-unknown-linux-gnueabihf"));

    let [odd, elsewhere] = &module.globals[..] else { panic!("{:?}", module.globals) };
    assert_eq!((&*odd.name, odd.linkage, odd.thread_local), ("odd name", Linkage::Internal, true));
    assert_eq!((odd.section.as_deref(), odd.debug.len()), (Some(".mine"), 2));
    assert_eq!((elsewhere.linkage, elsewhere.is_definition), (Linkage::External, false));

    let [shared, callee] = &module.functions[..] else { panic!("{:?}", module.functions) };
    assert_eq!(shared.linkage, Linkage::LinkonceOdr);
    assert_eq!(shared.attribute("target-features"), Some("+thumb-mode"));
    assert!(MODERN[shared.body.unwrap().range()].trim().ends_with("zeroinitializer"));
    assert!(callee.has_attribute("noreturn") && callee.body.is_none());
    assert_eq!(module.metadata.node(callee.subprogram.unwrap()).number(), Some(5));
}

#[test]
fn metadata_fields() {
    let module = read_mir(MODERN).unwrap().module;
    let metadata = &module.metadata;
    assert_eq!(metadata.module_flag("Dwarf Version").and_then(Value::as_int), Some(5));

    let unit = metadata.named("llvm.dbg.cu").next().unwrap();
    assert!(unit.is_distinct());
    assert_eq!(unit.word(Key::Language), Some("DW_LANG_C11"));
    assert_eq!(unit.bool(Key::IsOptimized), Some(true));
    assert_eq!(unit.child(Key::File).unwrap().string(Key::Filename).unwrap(), "a\"b.c");
    let values: Vec<_> = unit.children(Key::Enums).map(|it| it.uint(Key::Value)).collect();
    assert_eq!(values, [Some(u64::MAX)]);
    assert!(
        metadata
            .node(module.functions[0].subprogram.unwrap())
            .has_flag(Key::Flags, "DIFlagNoReturn")
    );

    let expr = |index: usize| metadata.node(module.globals[0].debug[index]).reference(Key::Expr);
    assert!(metadata.expr(expr(0).unwrap()).is_some());
    assert!(metadata.expr(expr(1).unwrap()).is_none());
}

#[test]
fn debug_records_give_operand_widths() {
    let records = |text| {
        let file = read_mir(text).unwrap();
        let number = |id| file.module.metadata.node(id).number().unwrap();
        let records = super::debug_records(&file, &file.functions[0]).into_iter();
        records
            .map(|it| (it.kind, number(it.variable), it.location.map(number), it.operand_bits))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        records(MODERN),
        [
            (RecordKind::Value, 7, Some(9), vec![Some(8)]),
            (RecordKind::Value, 7, Some(9), vec![Some(8), Some(64), None]),
            (RecordKind::Declare, 8, Some(9), vec![None]),
        ]
    );
    assert_eq!(records(OLD), [(RecordKind::Value, 1, Some(3), vec![Some(16)])]);
}

#[test]
fn typed_constants_split_into_type_and_value() {
    let text =
        "!all = !{!0}\n!0 = !{void (i32, i8)* @f, <2 x i8> <i8 1, i8 2>, ptr addrspace(1) null}";
    let module = read_module(text).unwrap();
    let parts = module.metadata.named("all").next().unwrap().elements().iter().map(|value| {
        let Value::Constant(constant) = value else { panic!("{value:?}") };
        (constant.ty(), constant.value())
    });
    let expected =
        [("void (i32, i8)*", "@f"), ("<2 x i8>", "<i8 1, i8 2>"), ("ptr addrspace(1)", "null")];
    assert_eq!(parts.collect::<Vec<_>>(), expected);
}
