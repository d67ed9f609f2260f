//! Bad input gets a message that points at the fault, and never a panic.

use crate::{MODERN, OLD, seeded};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::sample::Index;
use varloc_text::{MAX_NESTING, MirEdits, decode, read_mir, read_module};

/// The message for the modern file with one change, and the text that it points at.
fn fault(old: &str, new: &str) -> String {
    assert!(MODERN.contains(old));
    let text = MODERN.replacen(old, new, 1);
    let error = read_mir(&text).unwrap_err();
    let line = text.lines().nth(error.line - 1).unwrap();
    format!(
        "{} @ {}",
        error.message,
        line.chars().skip(error.column - 1).take(6).collect::<String>()
    )
}

#[test]
fn faults_are_named_and_located() {
    for (old, new, expected) in [
        ("file: !1,", "file: !77,", "`!77` is never defined @ !77, i"),
        ("$noreg, !7,", "$noreg, !77,", "`!77` is never defined @ !77, !"),
        ("!21 =", "!20 =", "`!20` is defined twice @ !20 = "),
        ("line: 3,", "line: -3,", "the `line` of this location is out of range @ !DILoc"),
        ("arg: 1, scope", "arg: 1, , scope", "expected a field name and `:`, found `,` @ , scop"),
        ("%bb.2(0x4", "%bb.9(0x4", "there is no block `bb.9` @ %bb.9("),
        ("'%bb.1'", "'%bb.9'", "there is no block `bb.9` @ %bb.9'"),
        ("%stack.3.slot", "%stack.4", "the frame has no `%stack.4` @ %stack"),
        (
            "bb: 2, offset: 3",
            "bb: 2, offset: 4",
            "`bb.2` has no instruction at this offset @ 4, fwd",
        ),
        ("killed $sp", "killed 5", "expected a register, found `5` @ 5, -8,"),
        ("    }\n", "", "this bundle has no closing `}` @ {"),
        ("  bb.1:", "  bb.2:", "`bb.2` is defined twice @ bb.2:"),
        (
            "size: 8,",
            "size: big,",
            "in `stack`: .[1].size: invalid type: string \"big\", expected u64 @ big, d",
        ),
    ] {
        assert_eq!(fault(old, new), expected);
    }
}

#[test]
fn other_files_are_recognized() {
    let message = |bytes: &[u8]| decode(bytes).and_then(read_mir).unwrap_err().to_string();
    assert_eq!(message(b" \n"), "1:1: the file is empty");
    assert_eq!(message(b"; a\rb\r"), "1:4: expected lines that end in LF or CRLF, not CR alone");
    assert!(message(b"BC\xc0\xde\x35\x14").contains("`llvm-dis`"));
    assert!(message(b"; ModuleID = 'a.c'\n").contains("found LLVM IR"));
    assert_eq!(message(b"# caf\xe9\n"), "1:6: expected text in UTF-8");
    assert!(message(b"int main() {}\n").starts_with("1:1: expected `---`"));
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for text in [MODERN, OLD] {
        assert_eq!(read_mir(text).unwrap().check_complete(), Ok(()));
        for length in 0..text.trim_end().len() {
            let result = read_mir(&text[..length]).and_then(|file| file.check_complete());
            assert!(result.is_err(), "accepted the first {length} bytes");
        }
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!("!0 = {}{}", "!{".repeat(depth), "}".repeat(depth));
    assert!(read_module(&nested(MAX_NESTING)).is_ok());
    assert!(read_module(&nested(1_000_000)).unwrap_err().message.contains("nested more than"));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn damage_never_panics(
        old: bool,
        damage in prop::collection::vec((any::<Index>(), 0..6usize, "[-\\]\\[(){}<>!%$@\"'`,:;#*/ \n\ré0-9a]{0,2}"), 1..4),
    ) {
        let mut text = if old { OLD } else { MODERN }.to_owned();
        for (at, length, new) in damage {
            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), &new);
        }
        match read_mir(&text) {
            Ok(file) => {
                file.functions.iter().for_each(|function| drop(super::debug_records(&file, function)));
                prop_assert_eq!(&MirEdits::new(&file).print(), &text);
            }
            Err(error) => prop_assert!(text.is_char_boundary(error.offset)),
        }
    }
}
