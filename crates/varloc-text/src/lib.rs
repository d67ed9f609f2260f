//! Reads LLVM's `.ll` and `.mir` text, from 2016's syntax to LLVM 22's, and prints it back with changes.
//!
//! The reader knows no target. What it returns borrows from the text.
//!
//! ```
//! use varloc_text::{MirEdits, read_mir};
//!
//! let text = "\
//! ---
//! name: twice
//! body: |
//!   bb.0:
//!     $r0 = ADDrr $r0, $r0, 14, $noreg, $noreg
//!     BX_RET 14, $noreg, implicit $r0
//! ...
//! ";
//! let file = read_mir(text)?;
//! let function = &file.functions[0];
//! let (id, add) = function.instructions.iter().next().unwrap();
//! assert_eq!(add.opcode, "ADDrr");
//! assert!(function.operands(id)[0].as_register().unwrap().is_def());
//! assert_eq!(MirEdits::new(&file).print(), text);
//! # Ok::<(), varloc_text::ParseError>(())
//! ```

mod cursor;
mod error;
mod ll;
mod metadata;
mod mir;
mod module;
mod outline;
mod records;

pub use error::ParseError;
pub use ll::{DebugFormat, LlFile, read_ll};
pub use mir::{
    DebugOperand, DebugValue, InsertAt, MirEdits, MirFile, ReadCache, Unread, open_mir, read_mir,
};

use varloc_ir::Module;

/// How deep metadata nodes, types and constants may be written inside one another.
///
/// References by number or name have no limit.
pub const MAX_NESTING: usize = 256;

/// The most bytes that a text may have.
pub const MAX_LENGTH: usize = u32::MAX as usize;

/// Converts a file's bytes to text. If they are not text, the error says what kind of file it is.
pub fn decode(bytes: &[u8]) -> Result<&str, ParseError> {
    let binary = |message| Err(ParseError::at("", 0, message));
    match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            binary("expected text, found LLVM bitcode; `llvm-dis` turns it into text")
        }
        [0x7f, b'E', b'L', b'F', ..] => binary("expected text, found an ELF file"),
        _ => std::str::from_utf8(bytes).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            ParseError::at(&valid, valid.len(), "expected text in UTF-8")
        }),
    }
}

/// Reads the symbols and metadata of an `.ll` file. Function bodies are not read.
pub fn read_module(text: &str) -> Result<Module<'_>, ParseError> {
    let mut metadata = metadata::MetadataReader::default();
    let mut module = module::read(text, content_start(text)?..text.len(), &mut metadata)?;
    module.metadata = metadata.finish(text)?.0;
    Ok(module)
}

/// Checks a text's length, and returns the offset after any byte-order mark.
fn content_start(text: &str) -> Result<usize, ParseError> {
    if text.len() > MAX_LENGTH {
        return Err(ParseError::at("", 0, "the file is larger than the limit of 4 GiB"));
    }
    let content = text.strip_prefix('\u{feff}').unwrap_or(text);
    if content.trim_ascii().is_empty() {
        return Err(ParseError::at("", 0, "the file is empty"));
    }
    // Otherwise a comment on the first line would hide the whole file.
    if !content.contains('\n')
        && let Some(at) = text.trim_ascii_end().find('\r')
    {
        return Err(ParseError::at(
            text,
            at,
            "expected lines that end in LF or CRLF, not CR alone",
        ));
    }
    Ok(text.len() - content.len())
}
