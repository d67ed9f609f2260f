//! The bits of each machine instruction, from `encodings.txt`.
//!
//! A line has an opcode, its word in hex, and then a rule for each operand. A rule is a letter and
//! runs: `4+3@16` flips bits 16 to 18 of the word by bits 4 to 6 of the operand's number. That is a
//! register's for `r`, an immediate for `i`, and the negated immediate for `n`. `-` changes nothing,
//! and `?ffe` gives bits that are not known. `xtask/probes/aarch64-encodings.cpp` writes the file.

use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use varloc_target::Field;

static LINES: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    include_str!("encodings.txt").lines().filter_map(|it| it.split_once(' ')).collect()
});

#[derive(Clone, Copy)]
pub(super) struct Encoding(&'static str);

/// What an instruction's code must be.
pub(super) struct Expected<'a> {
    pub(super) word: u32,
    /// The bits that may be anything: those of an address, and those that no rule gives.
    pub(super) free: u32,
    pub(super) address: Option<Field<'a>>,
}

impl Encoding {
    pub(super) fn of(opcode: &str) -> Option<Encoding> {
        LINES.get(opcode).copied().map(Encoding)
    }

    /// `None` if the operands do not fit the opcode.
    pub(super) fn word<'a>(self, operands: &[Field<'a>]) -> Option<Expected<'a>> {
        let hex = |text| u32::from_str_radix(text, 16).ok();
        let mut rules = self.0.split(' ');
        let mut expected = Expected { word: hex(rules.next()?)?, free: 0, address: None };
        for (at, rule) in rules.enumerate() {
            match (rule.split_at_checked(1)?, operands.get(at).copied()) {
                (("-", _), _) => {}
                (("?", bits), _) => expected.free |= hex(bits)?,
                ((_, runs), address @ Some(Field::Address { .. })) => {
                    expected.free |= spread(runs, u32::MAX)?;
                    expected.address = address;
                }
                (("r", runs), Some(Field::Register { name, .. })) => {
                    expected.word ^= spread(runs, register_number(name))?;
                }
                (("i", runs), Some(Field::Immediate(value))) => {
                    expected.word ^= spread(runs, value as u32)?
                }
                (("n", runs), Some(Field::Immediate(value))) => {
                    expected.word ^= spread(runs, (value as u32).wrapping_neg())?;
                }
                _ => return None,
            }
        }
        Some(expected)
    }
}

/// The bits of the word that a number flips.
fn spread(runs: &str, number: u32) -> Option<u32> {
    runs.split(',').try_fold(0, |word, run| {
        let mut parts = run.split(['+', '@']).map(|it| it.parse::<u32>().ok());
        let [from, count, to] = [parts.next()??, parts.next()??, parts.next()??];
        Some(word ^ (number >> from & u32::MAX >> (32 - count)) << to)
    })
}

/// A tuple goes by its first register.
fn register_number(name: &str) -> u32 {
    match name.split('_').next().unwrap_or(name) {
        "fp" => 29,
        "lr" => 30,
        "sp" | "wsp" | "xzr" | "wzr" => 31,
        first => first.trim_start_matches(|it: char| it.is_ascii_alphabetic()).parse().unwrap_or(0),
    }
}

#[test]
fn every_line_reads() {
    assert!(LINES.len() > 5000);
    for (opcode, &line) in LINES.iter() {
        let operand = |rule: &str| {
            if rule.starts_with('r') { Field::register("x1") } else { Field::Immediate(1) }
        };
        let operands: Vec<_> = line.split(' ').skip(1).map(operand).collect();
        assert!(Encoding(line).word(&operands).is_some(), "{opcode}");
    }
}
