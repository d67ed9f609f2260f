//! A PTX file, read as far as debug information needs: its symbols, source positions and sections.

mod body;
mod outline;
mod read;
mod scan;
mod splice;

pub(crate) use body::FRAME_REGISTERS;
pub use outline::Outline;
pub use splice::Splice;

use crate::AddressClass;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;

/// A PTX file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Module<'a> {
    /// The width of an address.
    pub address_bits: u32,
    /// The functions that it defines, in order.
    pub functions: Vec<Function<'a>>,
    /// The variables that it defines, those inside functions included.
    pub globals: FxHashMap<&'a str, AddressClass>,
    /// The number and path of each `.file`.
    pub files: Vec<(u32, String)>,
    text: &'a str,
    /// The end of a `.target` directive that lacks the option `debug`.
    plain_target: Option<usize>,
    pub(crate) debug_sections: Vec<Section<'a>>,
}

/// A kernel or device function.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Function<'a> {
    /// Its symbol.
    pub name: &'a str,
    /// Its frame, if it has one.
    pub depot: Option<Depot<'a>>,
    /// Its code. A block in braces, such as a call, counts as one instruction.
    pub instructions: Vec<Instruction<'a>>,
    /// Each `.loc`.
    pub origins: Vec<Origin>,
    /// The byte offset of the closing brace.
    end: usize,
    pub(crate) labels: Vec<Label<'a>>,
    pub(crate) notes: Vec<Note<'a>>,
    /// The width of each register, or of each numbered family by its prefix.
    pub(crate) register_bits: FxHashMap<&'a str, u32>,
}

/// The array of local memory that holds a function's frame.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Depot<'a> {
    /// Its symbol.
    pub name: &'a str,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub alignment: u64,
    /// The constant offsets at which the code accesses it, sorted.
    pub reached: Vec<u64>,
}

/// One instruction.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Instruction<'a> {
    /// The index in [`Function::origins`] of the `.loc` in force.
    pub origin: Option<usize>,
    /// Its byte offset in the text.
    start: usize,
    pub(crate) opcode: &'a str,
    pub(crate) starts_block: bool,
    /// Every register that it may write.
    pub(crate) writes: Vec<&'a str>,
}

/// A line and column of the source; 0 where there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Point {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// Where in the source some code came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The position.
    pub point: Point,
    /// The calls that it was inlined through, innermost first, if llc's comment is there to tell.
    pub calls: Option<Vec<Point>>,
}

/// What was expected at some place in the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
#[non_exhaustive]
pub struct SyntaxError {
    /// The byte offset.
    pub offset: usize,
    /// What should be there.
    pub expected: &'static str,
}

#[derive(Debug)]
pub(crate) struct Label<'a> {
    pub(crate) name: &'a str,
    /// The index of the next instruction.
    pub(crate) at: usize,
    /// Whether it is inside the braces of the instruction before that.
    pub(crate) is_nested: bool,
}

/// One of llc's `DEBUG_VALUE` comments.
#[derive(Debug)]
pub(crate) struct Note<'a> {
    /// The index of the next instruction.
    pub(crate) at: usize,
    /// Whether it belongs to the block that ends there.
    pub(crate) ends_block: bool,
    pub(crate) variable: &'a str,
    /// The text between the brackets, if any.
    pub(crate) expression: &'a str,
    /// As MIR names it, which is not as PTX does.
    pub(crate) operand: &'a str,
}

#[derive(Debug)]
pub(crate) struct Section<'a> {
    pub(crate) name: &'a str,
    /// Its whole lines in the text.
    span: Range<usize>,
    pub(crate) data: Vec<Datum<'a>>,
}

#[derive(Debug)]
pub(crate) enum Datum<'a> {
    Label(&'a str),
    /// `symbol + addend`, in so many bytes.
    Field {
        size: usize,
        symbol: Option<&'a str>,
        addend: u64,
    },
}

/// The symbol that llc makes of a name in the IR.
pub fn symbol_name(name: &str) -> Cow<'_, str> {
    let is_valid = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let name = name.trim_start_matches('\x01');
    if name.bytes().all(is_valid) {
        return name.into();
    }
    let spell = |byte| if is_valid(byte) { char::from(byte).into() } else { "_$_".to_owned() };
    name.bytes().map(spell).collect::<String>().into()
}

impl Function<'_> {
    /// Whether llc adds this function by itself, or makes up its name.
    pub fn is_generated(&self) -> bool {
        self.name.starts_with("nvptx$") || self.name.starts_with("__unnamed_")
    }
}
