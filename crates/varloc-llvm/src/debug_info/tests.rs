//! Metadata that today's clang does not write: older forms, several units, and broken graphs.

use super::{Draft, Symbols};
use varloc_core::RegisterFile;
use varloc_core::source::{Address, Constant, ItemKind, Program, Storage, SymbolId, TypeKind};

/// Has one symbol, `g`, which is 8 bytes into its section.
struct OnlyG;

impl Symbols for OnlyG {
    fn defined(&self, name: &str) -> Option<(Address, u64)> {
        (name == "g").then_some((Address { symbol: SymbolId::new(0), offset: 8 }, 4))
    }

    fn address(&self, name: &str) -> Option<Address> {
        (name == "g").then_some(Address::of(SymbolId::new(1)))
    }
}

/// Checks the model of a module, and that it can be written. `!0` is its first unit; `!1` is a file
/// and `!2` is `int`.
fn check(text: &str, judge: impl FnOnce(&Program<'_>)) {
    let units = if text.contains("!llvm.dbg.cu") { "" } else { "!llvm.dbg.cu = !{!0}" };
    let text = format!(
        "{text}\n{units}\n!1 = !DIFile(filename: \"a.c\", directory: \"/\")\n\
         !2 = !DIBasicType(name: \"int\", size: 32, encoding: DW_ATE_signed)\n"
    );
    let module = varloc_text::read_module(&text).unwrap();
    let program = Draft::new(&module, &OnlyG, None).finish(Vec::new()).program;
    judge(&program);
    for version in [2, 5] {
        let registers = RegisterFile::new(32);
        let mut options = varloc_dwarf::Options::new(&registers, 4);
        options.version = version;
        let sections = varloc_dwarf::write_program(&program, &options).unwrap();
        assert!(sections.iter().any(|section| section.name == ".debug_info"));
    }
}

fn kind<'p>(program: &'p Program<'_>, name: &str) -> &'p ItemKind<'p> {
    &program.items.values().iter().find(|item| item.name == name).unwrap().kind
}

fn offset_of(program: &Program<'_>, name: &str) -> Option<u64> {
    let ItemKind::Global(global) = kind(program, name) else { panic!("{name} is no global") };
    match global.pieces.first()?.storage {
        Storage::Static(address) => Some(address.offset),
        storage => panic!("{name} is in {storage:?}"),
    }
}

#[test]
fn reads_the_metadata_of_2016() {
    let text = r#"
@g = global i32 0
!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: 1, globals: !{!3}, retainedTypes: !{!4})
!3 = !DIGlobalVariable(name: "g", scope: !0, type: !"_ZTS1S", isDefinition: true, variable: i32* @g)
!4 = !DICompositeType(tag: DW_TAG_structure_type, name: "S", size: 32, elements: !{!5}, identifier: "_ZTS1S")
!5 = !DIDerivedType(tag: DW_TAG_member, name: "bits", scope: !"_ZTS1S", baseType: !2, size: 3, align: 32)"#;
    check(text, |program| {
        // It counts from its own symbol, which another definition may take the place of.
        assert_eq!(offset_of(program, "g"), Some(0));
        assert!(
            matches!(kind(program, "g"), ItemKind::Global(g) if program.items[g.ty.unwrap()].name == "S")
        );
        assert!(
            matches!(kind(program, "bits"), ItemKind::Field(field) if field.bit_width == Some(3))
        );
    });
}

#[test]
fn finds_merged_globals_by_one_of_their_own_symbols() {
    let text = r#"
@_MergedGlobals = private global <{ i32, i32 }> zeroinitializer, !dbg !3, !dbg !4
@literal = private constant i32 0, !dbg !5
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, globals: !{!3, !4, !5})
!3 = !DIGlobalVariableExpression(var: !6, expr: !DIExpression())
!4 = !DIGlobalVariableExpression(var: !7, expr: !DIExpression(DW_OP_plus_uconst, 4))
!5 = !DIGlobalVariableExpression(var: !8, expr: !DIExpression())
!6 = distinct !DIGlobalVariable(name: "first", type: !2)
!7 = distinct !DIGlobalVariable(name: "g", type: !2)
!8 = distinct !DIGlobalVariable(name: "literal", type: !2)"#;
    check(text, |program| {
        assert_eq!(offset_of(program, "first"), Some(4));
        assert_eq!(offset_of(program, "literal"), None);
    });
}

#[test]
fn keeps_every_bit_of_a_wide_enumerator() {
    let text = r#"
!0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: FullDebug, enums: !{!3})
!3 = !DICompositeType(tag: DW_TAG_enumeration_type, size: 128, elements: !{!4})
!4 = !DIEnumerator(name: "Huge", value: 1267650600228229401496703205376, isUnsigned: true)"#;
    let expected = Constant::Wide((1u128 << 100).to_le_bytes().into());
    check(text, |program| {
        assert!(matches!(kind(program, "Huge"), ItemKind::Enumerator(value) if *value == expected));
    });
}

#[test]
fn a_wide_constant_is_short_only_if_its_sign_extension_is_right() {
    let wide = |value: i128| Constant::Wide(value.to_le_bytes().into());
    for (encoding, written, expected) in [
        ("unsigned", "i128 5", Constant::Unsigned(5)),
        ("unsigned", "i128 18446744073709551615", wide(u64::MAX.into())),
        ("unsigned", "i128 -1", wide(-1)),
        ("unsigned", "i100 -1", wide((1 << 100) - 1)),
        ("signed", "i128 9223372036854775808", wide(1 << 63)),
        ("signed", "i128 -2", Constant::Signed(-2)),
        ("signed", "i100 -1180591620717411303424", wide(-1 << 70)),
        ("float", "x86_fp80 0xK3FFFC000000000000000", wide(0x3fffc << 60)),
    ] {
        let text = format!(
            r#"
!0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: FullDebug, retainedTypes: !{{!4}})
!3 = !DIBasicType(size: 128, encoding: DW_ATE_{encoding})
!4 = !DICompositeType(tag: DW_TAG_structure_type, elements: !{{!5, !6}})
!5 = !DIDerivedType(tag: DW_TAG_variable, name: "member", baseType: !3, extraData: {written})
!6 = !DICompositeType(tag: DW_TAG_variant_part, elements: !{{!8}}, discriminator: !7)
!7 = !DIDerivedType(tag: DW_TAG_member, baseType: !3, size: 128)
!8 = !DIDerivedType(tag: DW_TAG_member, baseType: !2, size: 32, extraData: {written})"#
        );
        check(&text, |program| {
            let values = program.items.values().iter().filter_map(|item| match &item.kind {
                ItemKind::StaticMember { value, .. } => value.as_ref(),
                ItemKind::Variant(variant) => variant.value.as_ref(),
                _ => None,
            });
            assert_eq!(values.collect::<Vec<_>>(), [&expected; 2], "{written}");
        });
    }
}

#[test]
fn writes_each_unit_that_asks_for_it() {
    let text = r#"
!llvm.dbg.cu = !{!0, !3, !4}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, retainedTypes: !{!2})
!3 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: NoDebug, retainedTypes: !{!2})
!4 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: FullDebug, retainedTypes: !{!2})"#;
    check(text, |program| {
        let languages: Vec<_> = program.units.iter().map(|unit| unit.language.0).collect();
        assert_eq!(languages, [0x1d, 0x1c]);
    });
}

#[test]
fn the_cycles_that_the_reader_allows_end() {
    let text = r#"
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, retainedTypes: !{!3, !4}, macros: !{!9})
!3 = !DIDerivedType(tag: DW_TAG_typedef, name: "loop", baseType: !4, scope: !4)
!4 = !DICompositeType(tag: DW_TAG_structure_type, name: "ring", elements: !{!4, !5, !8}, templateParams: !{!6})
!5 = !DIDerivedType(tag: DW_TAG_member, baseType: !3, scope: !4, size: 1, flags: DIFlagBitField)
!6 = !DITemplateValueParameter(tag: DW_TAG_GNU_template_parameter_pack, value: !{!6})
!8 = !DICompositeType(tag: DW_TAG_variant_part, elements: !{!8, !5}, discriminator: !5)
!9 = !DIMacroFile(file: !1, nodes: !{!9})"#;
    check(text, |program| {
        let ItemKind::Type(ty) = kind(program, "loop") else { panic!("no type") };
        assert!(
            matches!(ty.kind, TypeKind::Modified(_, Some(id)) if program.items[id].name == "ring")
        );
        assert_eq!(program.units[0].macros.len(), 2);
    });
}
