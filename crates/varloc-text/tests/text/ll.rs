//! Function bodies: what is read, and what is printed after edits.

use pretty_assertions::assert_eq;
use varloc_ir::ssa::{Body, Effects, Flags, InstId, Position, verify};
use varloc_text::{DebugFormat, LlFile, read_ll};

const MODERN: &str = include_str!("../inputs/modern.ll");

const OLD: &str = "\
define i8* @f(i32* %p) {
  %1 = bitcast i32* %p to i8*
  call void @llvm.dbg.value(metadata i8* %1, i64 0, metadata !0, metadata !1), !dbg !DILocation(line: 1, scope: !0)
  br label %2

; <label>:2:                                      ; preds = %0
  ret i8* null
}
declare void @llvm.dbg.value(metadata, i64, metadata, metadata)
!0 = !{}
!1 = !DIExpression()
";

fn named(body: &Body, name: &str) -> InstId {
    body.all_insts().find(|&id| body.name(body.result(id)) == name).unwrap()
}

fn without_first_instruction(text: &str) -> LlFile<'_> {
    let mut file = read_ll(text).unwrap();
    let body = &mut file.program.bodies[0];
    let first = body.all_insts().next().unwrap();
    body.erase(first);
    file
}

fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
}

#[test]
fn text_written_from_the_data_is_the_text_that_was_read() {
    for text in [MODERN, OLD, &MODERN.replace('\n', "\r\n"), &format!("\u{feff}{OLD}")] {
        let mut file = read_ll(text).unwrap();
        for body in &mut file.program.bodies {
            assert_eq!(verify(body), []);
            for id in body.all_insts().collect::<Vec<_>>() {
                body.replace(id, body.inst(id).clone());
            }
            for id in body.all_records().collect::<Vec<_>>() {
                body.set_record(id, body.record(id).clone());
            }
        }
        let code = text.split_inclusive('\n').filter(|line| !line.starts_with("  ;"));
        assert_eq!(file.print(None), code.collect::<String>());
    }
}

#[test]
fn erasing_renumbers_values_labels_comments_and_block_addresses() {
    let expected = [
        "blockaddress(@jump, %4)",
        "{\n    #dbg_value(i32 poison, !2,",
        "%2 = load ptr, ptr %p, align 4, !dbg !3, !noundef !0",
        "!DIArgList(i32 %0, ptr %2)",
        "4:                                                ; preds = %3, %1\n  %5 = phi i32 [ %0, %1 ], [ 3, %3 ]",
    ];
    assert_has(&without_first_instruction(MODERN).print(None), &expected);
}

#[test]
fn an_old_file_keeps_its_syntax() {
    let mut file = without_first_instruction(OLD);
    let body = &mut file.program.bodies[0];
    let id = body.all_records().next().unwrap();
    let mut record = body.record(id).clone();
    record.expression = "DW_OP_deref".parse().ok();
    body.set_record(id, record);
    let call = "(metadata i8* undef, i64 0, metadata !0, metadata !2)";
    assert_has(&file.print(None), &[call, "; <label>:1:", "!2 = !DIExpression(DW_OP_deref)"]);
}

#[test]
fn records_convert_to_calls_and_back() {
    let calls = read_ll(MODERN).unwrap().print(Some(DebugFormat::Intrinsics));
    let declaration = "\n\ndeclare void @llvm.dbg.value(metadata, metadata, metadata)";
    assert_has(
        &calls,
        &["\n  call void @llvm.dbg.value(metadata i32 %2, metadata !2,", declaration],
    );
    let records = read_ll(&calls).unwrap().print(Some(DebugFormat::Records));
    assert_eq!(records.replace(declaration, ""), MODERN);
}

#[test]
fn a_copied_call_keeps_its_attributes_and_gets_a_free_name() {
    let mut file = read_ll(MODERN).unwrap();
    let body = &mut file.program.bodies[1];
    let call = named(body, "root");
    assert_eq!(body.inst(call).op.effects(), Effects { reads: true, ..Effects::default() });
    let copy = body.insert_copy(call, Position::after(call));
    body.set_name(body.result(copy), "root");
    body.set_flags(copy, Flags::NSZ);
    let line = "%root.1 = tail call nsz noundef float @root(float noundef %lane) #0\n";
    assert_has(&file.print(None), &[line]);
}

#[test]
fn faults_have_their_line_and_column() {
    let deep = format!("  %a = alloca {}", "[1 x ".repeat(100_000));
    for (line, expected) in [
        ("  %a = plus i32 1, 2", "2:8: expected an instruction, found `plus`"),
        ("  %a = add i32 %b, 2", "2:16: `%b` is never defined"),
        ("  %a = add i64 %x, 2", "2:16: `%x` has type `i32`, but is used as `i64`"),
        ("  %a = add i32 %x 2", "2:19: expected `,`, found `2`"),
        ("  %x = add i32 1, 2", "2:3: `%x` is defined twice"),
        ("  %a = load %T, ptr null", "2:13: there is no type `%T`"),
        ("  br label %away", "2:12: `%away` is never defined"),
        ("  call void @g()", "2:13: `@g` is never defined"),
        ("  fence acquire, !dbg !9", "2:23: `!9` is never defined"),
        (&deep, "2:1295: types or constants are nested more than 256 deep"),
    ] {
        let text = format!("define void @f(i32 %x) {{\n{line}\n  ret void\n}}\n");
        assert_eq!(read_ll(&text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn no_missing_character_causes_a_panic() {
    for text in [MODERN, OLD] {
        let mut accepted = 0;
        for cut in (0..text.len()).step_by(text.len() / 300) {
            let text = [&text[..cut], &text[cut + 1..]].concat();
            if let Ok(file) = read_ll(&text) {
                file.program.bodies.iter().for_each(|body| drop(verify(body)));
                assert!(read_ll(&file.print(Some(DebugFormat::Records))).is_ok(), "{text}");
                accepted += 1;
            }
        }
        assert!(accepted > 0 && accepted < 300);
    }
}

#[test]
fn a_triple_alone_gives_its_layout() {
    for (triple, bits, is_big) in
        [("thumbv7em-none-eabi", 32, false), ("armebv7r", 32, true), ("arm64-apple", 64, false)]
    {
        let text = format!("target triple = \"{triple}\"\n");
        let layout = read_ll(&text).unwrap().program.layout;
        assert_eq!((layout.pointer_bits(0), layout.is_big_endian()), (bits, is_big), "{triple}");
    }
}

#[test]
fn the_order_of_a_globals_uses_lasts_until_a_function_changes() {
    let text = format!(
        "{OLD}uselistorder void (metadata, i64, metadata, metadata)* @llvm.dbg.value, {{ 1, 0 }}\n"
    );
    let file = read_ll(&text).unwrap();
    assert_eq!(file.print(None), text);
    assert!(!file.print(Some(DebugFormat::Records)).contains("uselistorder"));
}
