//! Why a variable has no location, as two attributes of its entry that debuggers ignore.
//!
//! Causes go by source line and not by address, so they need no relocation and are small. They are
//! text, since `dwz` refuses a file with a block that it does not know. After a digit with the version,
//! each cause has three numbers: its kind, its first line less that of the cause before it, and the
//! line to blame less its first line.
//!
//! A number `n` is written as `2n`, or as `-2n - 1` if it is negative, five bits at a time from the
//! lowest. Each character is `?` plus those bits, and plus 32 if more follow.
//!
//! ```
//! use varloc_dwarf::causes::{Cause, Kind, decode, encode};
//!
//! let causes = [Cause { from_line: 12, kind: Kind::Overwritten, line: 10 }];
//! assert_eq!(encode(&causes), "2CWB");
//! assert_eq!(decode(b"2CWB").unwrap(), causes);
//! ```

use gimli::DwAt;

/// A string with the [encoded](encode) causes. `cpp/Locations.h` of the plugin has the same number.
pub const DW_AT_VARLOC_CAUSES: DwAt = DwAt(0x3b76);
/// A string with the names of the passes that dropped one of the variable's values.
pub const DW_AT_VARLOC_PASSES: DwAt = DwAt(0x3b77);

/// Changes with the layout, and with the meaning of either attribute.
pub const VERSION: u8 = 2;

/// Why a variable has no location, where it has none, on the lines from one to the next cause's. Lines are
/// those of the variable's own frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    /// The first such line.
    pub from_line: u32,
    /// What happened.
    pub kind: Kind,
    /// Where it happened, or 0 for a kind that has no such line.
    pub line: u32,
}

/// What happened to a variable's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The source has given it none.
    Unassigned,
    /// The optimized code does not have the value that the variable has from that line on.
    Deleted,
    /// Its last copy was overwritten.
    Overwritten,
    /// No one place has it on all the paths that meet there.
    LostAtJoin,
    /// It is only computed later.
    Later,
    /// The code was moved or merged, and the variable differs between the places that it stands for.
    Moved,
    /// From that line on, its memory lacks a store that was deleted or delayed.
    Stale,
}

const KINDS: [Kind; 7] = [
    Kind::Unassigned,
    Kind::Deleted,
    Kind::Overwritten,
    Kind::LostAtJoin,
    Kind::Later,
    Kind::Moved,
    Kind::Stale,
];

impl Kind {
    /// Whether there is a line to blame. If not, the last number is left out.
    pub fn has_line(self) -> bool {
        !matches!(self, Kind::Unassigned | Kind::Moved)
    }
}

/// The causes must be in the order of their first lines.
pub fn encode(causes: &[Cause]) -> String {
    let (mut text, mut last) = (VERSION.to_string(), 0);
    for &Cause { from_line, kind, line } in causes {
        let from = i64::from(from_line);
        write_number(&mut text, kind as i64);
        write_number(&mut text, from - std::mem::replace(&mut last, from));
        if kind.has_line() {
            write_number(&mut text, i64::from(line) - from);
        }
    }
    text
}

/// `None` if they are damaged, or of another version.
pub fn decode(text: &[u8]) -> Option<Vec<Cause>> {
    let mut rest = text.strip_prefix(&[b'0' + VERSION])?;
    let (mut causes, mut from_line) = (Vec::new(), 0);
    while !rest.is_empty() {
        let kind = *KINDS.get(usize::try_from(read_number(&mut rest)?).ok()?)?;
        let mut after = |line: u32| u32::try_from(read_number(&mut rest)? + i64::from(line)).ok();
        from_line = after(from_line)?;
        causes.push(Cause {
            from_line,
            kind,
            line: if kind.has_line() { after(from_line)? } else { 0 },
        });
    }
    Some(causes)
}

const ZERO: u8 = b'?';
const MORE: u8 = 32;

fn write_number(text: &mut String, number: i64) {
    let mut rest = (number << 1 ^ number >> 63).cast_unsigned();
    while rest >= MORE.into() {
        text.push((ZERO + MORE + rest as u8 % MORE).into());
        rest /= u64::from(MORE);
    }
    text.push((ZERO + rest as u8).into());
}

fn read_number(text: &mut &[u8]) -> Option<i64> {
    let mut folded = 0;
    // Seven characters hold any distance between two lines.
    for shift in (0..35).step_by(5) {
        let digit = text.split_off_first()?.checked_sub(ZERO).filter(|&it| it < 2 * MORE)?;
        folded |= i64::from(digit % MORE) << shift;
        if digit < MORE {
            return Some(folded >> 1 ^ -(folded & 1));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_lines_come_back_from_printable_text() {
        let lines = [0, 1, 15, 16, 17, 511, 512, 70_000, u32::MAX];
        let pairs = lines.into_iter().flat_map(|from| lines.map(|line| (from, line)));
        let causes: Vec<_> =
            pairs.map(|(from_line, line)| Cause { from_line, kind: Kind::Stale, line }).collect();
        let text = encode(&causes);
        assert!(text.bytes().all(|it| it.is_ascii_graphic()));
        assert_eq!(decode(text.as_bytes()).unwrap(), causes);
        assert_eq!(decode(&text.as_bytes()[..text.len() - 2]), None);
    }
}
