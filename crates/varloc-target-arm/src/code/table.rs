//! The bits of each machine instruction, from `encodings.txt`.
//!
//! A line has an opcode, its word in hex, and then a rule for each operand. A rule is a letter,
//! which says how the operand becomes a number, and runs: `4+3@16` flips bits 16 to 18 of the word
//! by bits 4 to 6 of the number. `-` changes nothing, `=1:80,2:0` lists what each value flips, and
//! `?ffe` gives bits that are not known. `xtask/probes/arm-encodings.cpp` writes the file.

use rustc_hash::FxHashMap;
use std::sync::{LazyLock, OnceLock};
use varloc_target::Field;

/// Marks the number of a register, to tell `r0` from none.
const PRESENT: u32 = 32;
const PC: u32 = 15;

/// A unit uses a hundred opcodes of thousands, so a line is read when it is first needed.
static LINES: LazyLock<FxHashMap<&str, Line>> = LazyLock::new(|| {
    let mut table = FxHashMap::with_capacity_and_hasher(3500, Default::default());
    let lines = include_str!("encodings.txt").lines().filter_map(|line| line.split_once(' '));
    table.extend(lines.map(|(opcode, text)| (opcode, Line { text, read: OnceLock::new() })));
    table
});

struct Line {
    text: &'static str,
    read: OnceLock<Option<Box<Encoding>>>,
}

pub(super) struct Encoding {
    /// In bytes.
    pub(super) length: u32,
    /// The bits that no rule determines.
    pub(super) unknown: u32,
    word: u32,
    rules: Vec<Rule>,
}

enum Rule {
    Nothing,
    Runs(Reading, Vec<Run>),
    Listed(Vec<(i64, u32)>),
}

struct Run {
    from: u32,
    count: u32,
    to: u32,
}

/// How an operand becomes a number.
#[derive(Clone, Copy)]
enum Reading {
    Register,
    /// All the remaining operands, as a bit for each.
    CoreList,
    /// The same, as the first's number and, from bit 5, their count.
    VectorList,
    Immediate,
    Negated,
    /// With the sign in bit 31.
    Magnitude,
    /// A byte and an even rotation.
    Rotated,
    /// Thumb's rotated or repeated byte.
    Modified,
    /// The lowest and highest bit that a mask clears.
    BitField,
    /// The type of a shift, and from bit 2 its amount.
    Shift,
    /// The amount of an index's shift, its sign in bit 12, and from bit 13 the type.
    IndexShift,
}

impl Encoding {
    pub(super) fn of(opcode: &str) -> Option<&'static Encoding> {
        let Line { text, read } = LINES.get(opcode)?;
        read.get_or_init(|| Encoding::read(text).map(Box::new)).as_deref()
    }

    fn read(text: &str) -> Option<Encoding> {
        let hex = |text| u32::from_str_radix(text, 16).ok();
        let mut words = text.split(' ');
        let digits = words.next()?;
        let length = digits.len() as u32 / 2;
        let mut encoding = Encoding { length, unknown: 0, word: hex(digits)?, rules: Vec::new() };
        for word in words {
            let (letter, rest) = word.split_at_checked(1)?;
            let items = rest.split(',');
            encoding.rules.push(match letter {
                "-" => Rule::Nothing,
                "?" => {
                    encoding.unknown |= hex(rest)?;
                    Rule::Nothing
                }
                "=" => {
                    let pair = |(value, bits): (&str, _)| Some((value.parse().ok()?, hex(bits)?));
                    Rule::Listed(items.map(|it| pair(it.split_once(':')?)).collect::<Option<_>>()?)
                }
                _ => Rule::Runs(Reading::of(letter)?, items.map(Run::read).collect::<Option<_>>()?),
            });
        }
        Some(encoding)
    }

    /// The word for these operands, if they fit. An address leaves its bits to the caller.
    pub(super) fn word(&self, operands: &[Field<'_>]) -> Option<u32> {
        self.rules.iter().enumerate().try_fold(self.word, |word, (at, rule)| match rule {
            Rule::Nothing => Some(word),
            Rule::Listed(pairs) => {
                let value = operands.get(at)?.as_immediate()?;
                Some(word ^ pairs.iter().find(|pair| pair.0 == value)?.1)
            }
            Rule::Runs(reading, runs) => {
                let number = reading.number(operands.get(at..)?)?;
                Some(runs.iter().fold(word, |word, run| word ^ run.bits(number)))
            }
        })
    }
}

impl Run {
    fn read(text: &str) -> Option<Run> {
        let mut numbers = text.split(['+', '@']).map(|it| it.parse().ok());
        Some(Run { from: numbers.next()??, count: numbers.next()??, to: numbers.next()?? })
    }

    fn bits(&self, number: u32) -> u32 {
        (number >> self.from & u32::MAX >> (32 - self.count)) << self.to
    }
}

impl Reading {
    fn of(letter: &str) -> Option<Reading> {
        Some(match letter {
            "r" => Reading::Register,
            "l" => Reading::CoreList,
            "v" => Reading::VectorList,
            "i" => Reading::Immediate,
            "n" => Reading::Negated,
            "m" => Reading::Magnitude,
            "a" => Reading::Rotated,
            "t" => Reading::Modified,
            "b" => Reading::BitField,
            "s" => Reading::Shift,
            "x" => Reading::IndexShift,
            _ => return None,
        })
    }

    /// Reads the first of the operands, or all of them for a list.
    fn number(self, operands: &[Field<'_>]) -> Option<u32> {
        let list = || operands.iter().filter_map(register_number);
        let value = match (self, *operands.first()?) {
            (Reading::Register, Field::NoRegister) => return Some(0),
            // A pool entry stands where a load's base would.
            (Reading::Register, Field::Address { .. }) => return Some(PRESENT | PC),
            (Reading::Register, first) => return Some(PRESENT | register_number(&first)?),
            (Reading::CoreList, _) => return Some(list().fold(0, |all, it| all | 1 << it)),
            (Reading::VectorList, _) => return Some(list().min()? | (list().count() as u32) << 5),
            (_, Field::Address { .. } | Field::NoRegister) => return Some(0),
            (_, first) => first.as_immediate()? as u32,
        };
        // LLVM numbers the shifts none, asr, lsl, lsr, ror and rrx.
        let shift = |code: u32| [0, 2, 0, 1, 3, 3].get(code as usize & 7).copied();
        Some(match self {
            Reading::Negated => value.wrapping_neg(),
            Reading::Magnitude => (value as i32).unsigned_abs() | value & 1 << 31,
            Reading::Rotated => {
                let turns = (0..16).find(|turns| value.rotate_left(2 * turns) < 256)?;
                turns << 8 | value.rotate_left(2 * turns)
            }
            Reading::Modified => modified_immediate(value)?,
            Reading::BitField => value.trailing_ones() | (!value).checked_ilog2()? << 5,
            Reading::Shift => shift(value)? | (value >> 3 & 31) << 2,
            Reading::IndexShift => value & 0x1fff | shift(value >> 13)? << 13,
            _ => value,
        })
    }
}

fn modified_immediate(value: u32) -> Option<u32> {
    let byte = (value | value >> 8) & 0xff;
    let copies = [0x0000_0001, 0x0001_0001, 0x0100_0100, 0x0101_0101];
    if value < 256 {
        return Some(value);
    }
    if let Some((_, code)) = copies.iter().zip(0..).find(|(copies, _)| byte * **copies == value) {
        return Some(code << 8 | byte);
    }
    let turns = value.leading_zeros() + 8;
    let byte = value.rotate_left(turns);
    (byte < 256).then_some(turns << 7 | byte & 0x7f)
}

/// A tuple goes by its first register, and a `q` register by its first `d`.
fn register_number(operand: &Field<'_>) -> Option<u32> {
    let Field::Register { name, .. } = *operand else { return None };
    let first = name.split('_').next()?;
    Some(match (first, first.get(1..).and_then(|digits| digits.parse::<u32>().ok())) {
        ("sp", _) => 13,
        ("lr", _) => 14,
        ("pc" | "zr", _) => PC,
        _ if name == "apsr_nzcv" => PC,
        (_, Some(number @ ..16)) if first.starts_with('q') => 2 * number,
        (_, Some(number @ ..32)) => number,
        _ => 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_reads() {
        assert!(LINES.len() > 3000);
        for opcode in LINES.keys() {
            assert!(Encoding::of(opcode).is_some(), "{opcode}");
        }
    }

    #[test]
    fn each_modified_immediate_gets_its_own_code() {
        for code in (0..0x1000u32).filter(|code| code & 0xff != 0 || *code >= 0x400) {
            let value = match code >> 8 {
                copies @ ..4 => {
                    (code & 0xff) * [1, 0x1_0001, 0x100_0100, 0x101_0101][copies as usize]
                }
                _ => (code & 0x7f | 0x80).rotate_right(code >> 7),
            };
            assert_eq!(modified_immediate(value), Some(code), "{value:#x}");
        }
        assert_eq!(modified_immediate(0x101), None);
    }
}
