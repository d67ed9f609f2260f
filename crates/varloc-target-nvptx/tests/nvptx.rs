//! Layouts of the depot, and reading and splicing PTX.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use varloc_target::{FrameObject, FrameRequest, ObjectKind, Target};
use varloc_target_nvptx::ptx::{Module, Point, Splice};
use varloc_target_nvptx::variables::Variables;
use varloc_target_nvptx::{AddressClass, Nvptx};

/// A file whose DWARF says that `v` is in `%r1` from `$L__tmp0` on, and lists `w`.
fn claiming(body: &str) -> String {
    format!(
        ".version 7.5\n.target sm_70, debug\n.address_size 64\n.func f()\n{{\n.reg .b32 %r<4>;\n\
         $L__func_begin0:\n{body}\n$L__func_end0:\n}}\n\
         .section .debug_abbrev {{ .b8 1,17,1,0,0, 2,46,1,17,1,18,1,0,0, 3,52,0,3,8,2,6,0,0, \
         4,52,0,3,8,0,0, 0 }}\n\
         .section .debug_loc {{ list: .b64 $L__tmp0, $L__func_end0 .b8 5,0,144,177,228,149,1 .b64 0,0 }}\n\
         .section .debug_info {{ .b32 37 .b16 2 .b32 .debug_abbrev .b8 8,1,2\n\
         .b64 $L__func_begin0, $L__func_end0 .b8 3,118,0 .b32 list .b8 4,119,0,0,0 }}\n"
    )
}

/// Each variable's name, and its ranges.
fn listed(text: &str) -> String {
    let variables = Variables::read(&Module::read(text).unwrap()).unwrap();
    let lines = variables.functions[0].iter().flat_map(|variable| {
        variable.ranges.iter().chain(&variable.computed).map(|range| {
            let location = range.location.display(&variables.registers);
            format!("{} {}..{} {location}", variable.identity.name, range.start, range.end)
        })
    });
    lines.collect::<Vec<_>>().join(", ")
}

const START: &str = "mov.b32 %r1, 0;\n$L__tmp0:\n//DEBUG_VALUE: f:v <- %7\n";

#[test]
fn a_write_ends_a_claim_until_the_variable_is_bound_again() {
    let body = "add.s32 %r1, %r1, 1;\nst.b32 [%r1], %r2;\n//DEBUG_VALUE: f:v <- %7\nret;";
    assert_eq!(listed(&claiming(&format!("{START}{body}"))), "v 1..2 %r1, v 3..4 %r1");
}

#[test]
fn what_a_block_restates_is_taken_only_if_no_block_ends_without_it() {
    let with = |rebinding| {
        listed(&claiming(&format!(
            "{START}ld.v2.b32 {{%r2, %r1}}, [%r3];\n{rebinding}$L__BB0_1:\n//DEBUG_VALUE: f:v <- %7\nret;"
        )))
    };
    assert_eq!(with(""), "v 1..2 %r1");
    assert_eq!(with("//DEBUG_VALUE: f:v <- %7\n"), "v 1..3 %r1");
}

#[test]
fn a_comment_gives_a_sum_until_its_register_is_written() {
    let body = "//DEBUG_VALUE: w <- [DW_OP_constu 2, DW_OP_minus, DW_OP_stack_value] %7\n\
                mov.b32 %r2, 0;\n{ .param .b32 p; ld.param.b32 %r1, [p]; }\nret;";
    assert_eq!(listed(&claiming(&format!("{START}{body}"))), "v 1..3 %r1, w 1..3 %r1-2");
}

const PLAIN: &str = "\
.version 6.0
.target sm_70
.extern .shared .b8 outside[];
.const .b8 table[2] = {1, 2};
.entry k(.param .u32 n) .maxntid 1, 1, 1
{
\t.local .align 8 .b8 __local_depot0[24];
\t.shared .u32 inside;
\t.loc 1 3 7 // a:b.cu:3:7 @[ a:b.cu:9 @[ c.cu:1:2 ] ]
\tadd.u32 %r1, %SP, 16;
\t/* } */ st.b32 [%SPL+4], 0;
\tret;
}
.file 4 \"a\\\\\\303\\251.cu\"
.section .debug_macinfo { }
";

#[test]
fn symbols_positions_and_the_depot_are_read() {
    let module = Module::read(PLAIN).unwrap();
    let mut globals: Vec<_> = module.globals.iter().map(|(&name, &class)| (name, class)).collect();
    globals.sort_by_key(|it| it.0);
    assert_eq!(globals, [("inside", AddressClass::Shared), ("table", AddressClass::Constant)]);
    assert_eq!((module.address_bits, &*module.files), (32, &[(4, "a\\é.cu".to_owned())][..]));
    let depot = module.functions[0].depot.as_ref().unwrap();
    assert_eq!((depot.size, depot.alignment, &*depot.reached), (24, 8, &[4, 16][..]));
    let calls = vec![Point { line: 9, column: 0 }, Point { line: 1, column: 2 }];
    assert_eq!(module.functions[0].origins[0].calls, Some(calls));
}

fn spliced(text: &str) -> String {
    let module = Module::read(text).unwrap();
    let mut splice = Splice::new(&module);
    assert_eq!(splice.label(0, 2), "$L__varloc0_2");
    assert_eq!([splice.file("a\\é.cu"), splice.file("é\"\n.exit")], [4, 5]);
    splice.finish("new\n")
}

#[test]
fn a_splice_adds_labels_and_files_and_replaces_sections() {
    let expected = PLAIN
        .replace("sm_70", "sm_70, debug")
        .replace("\tret", "$L__varloc0_2:\n\tret")
        .replace(".section .debug_macinfo { }", "\t.file\t5 \"\\303\\251__.exit\"\nnew");
    assert_eq!(spliced(PLAIN), expected);
    assert_eq!(spliced(&format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"))), expected);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn objects_are_aligned_apart_and_inside(shapes in prop::collection::vec((1..99u64, 0..7u32, 0..5), 0..12)) {
        let mut request = FrameRequest::default();
        for &(size, power, kind) in &shapes {
            let kind = [ObjectKind::Dead, ObjectKind::VariableSized].get(kind as usize).copied();
            request.objects.push(FrameObject::new(kind.unwrap_or(ObjectKind::Local), size, 1 << power));
        }
        let layout = Nvptx::wide().lay_out_frame(&request).unwrap();
        let mut end = 0;
        for (id, object) in request.objects.iter() {
            prop_assert_eq!(layout.places[id].is_some(), object.kind == ObjectKind::Local);
            let Some(place) = layout.places[id] else { continue };
            let offset = place.reference.offset as u64;
            prop_assert!(offset >= end && offset.is_multiple_of(object.alignment));
            prop_assert!(layout.alignment >= object.alignment);
            end = offset + object.size;
        }
        prop_assert!(end <= layout.size && layout.size.is_multiple_of(layout.alignment));
    }

    #[test]
    fn damaged_text_is_refused_at_a_place_in_it_or_stays_readable(
        is_plain: bool,
        at: prop::sample::Index,
        cut in 0..9usize,
        put in "[{};:,\"\\\\0-9é \n]{0,2}",
    ) {
        let mut text = if is_plain { PLAIN.to_owned() } else { claiming(&format!("{START}ret;")) };
        let at = at.index(text.len());
        text.replace_range(at..text.len().min(at + cut), &put);
        match Module::read(&text) {
            Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
            Ok(module) => {
                Variables::read(&module).ok();
                let again = Splice::new(&module).finish("");
                prop_assert_eq!(Module::read(&again).unwrap().functions.len(), module.functions.len());
            }
        }
    }
}
