//! Why a variable has no location, as two attributes of its entry that debuggers ignore.
//!
//! Causes go by source line and not by address, so they need no relocation and are small. After a
//! byte with the version, each has a byte for its kind and two signed LEB128 numbers: its first line
//! less that of the cause before it, and the line to blame less its first line.
//!
//! ```
//! use varloc_dwarf::causes::{Cause, Kind, decode, encode};
//!
//! let causes = [Cause { from_line: 12, kind: Kind::Overwritten, line: 10 }];
//! assert_eq!(decode(&encode(&causes)).unwrap(), causes);
//! ```

use gimli::leb128::write::Leb128;
use gimli::{DwAt, EndianSlice, LittleEndian, Reader};

/// A block with the [encoded](encode) causes. `cpp/Locations.h` of the plugin has the same number.
pub const DW_AT_VARLOC_CAUSES: DwAt = DwAt(0x3b76);
/// A string with the names of the passes that dropped one of the variable's values.
pub const DW_AT_VARLOC_PASSES: DwAt = DwAt(0x3b77);

/// Changes with the layout, and with the meaning of either attribute.
pub const VERSION: u8 = 1;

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
    /// Whether there is a line to blame. If not, the second number is left out.
    pub fn has_line(self) -> bool {
        !matches!(self, Kind::Unassigned | Kind::Moved)
    }
}

/// The causes must be in the order of their first lines.
pub fn encode(causes: &[Cause]) -> Vec<u8> {
    let (mut bytes, mut last) = (vec![VERSION], 0);
    for &Cause { from_line, kind, line } in causes {
        let from = i64::from(from_line);
        bytes.push(kind as u8);
        bytes.extend(Leb128::signed(from - std::mem::replace(&mut last, from)).bytes());
        if kind.has_line() {
            bytes.extend(Leb128::signed(i64::from(line) - from).bytes());
        }
    }
    bytes
}

/// `None` if they are damaged, or of another version.
pub fn decode(bytes: &[u8]) -> Option<Vec<Cause>> {
    let mut rest = EndianSlice::new(bytes.strip_prefix(&[VERSION])?, LittleEndian);
    let (mut causes, mut from_line) = (Vec::new(), 0);
    while let Ok(kind) = rest.read_u8() {
        let kind = *KINDS.get(usize::from(kind))?;
        let mut after =
            |line: u32| u32::try_from(rest.read_sleb128().ok()?.checked_add(line.into())?).ok();
        from_line = after(from_line)?;
        causes.push(Cause {
            from_line,
            kind,
            line: if kind.has_line() { after(from_line)? } else { 0 },
        });
    }
    Some(causes)
}
