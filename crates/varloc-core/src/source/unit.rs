//! The files and compile units of the source model.

use super::{Function, ItemId, Text};
use crate::define_id;

define_id! {
    /// A file of a [`Program`](super::Program).
    pub struct FileId;
}

/// A source file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct File<'a> {
    /// Where a relative name starts from.
    pub directory: Text<'a>,
    /// The path.
    pub name: Text<'a>,
    /// The MD5 digest of the content.
    pub md5: Option<[u8; 16]>,
    /// The content itself, to be embedded.
    pub content: Option<Text<'a>>,
}

impl<'a> File<'a> {
    /// A file known only by its path.
    pub fn new(directory: impl Into<Text<'a>>, name: impl Into<Text<'a>>) -> Self {
        File { directory: directory.into(), name: name.into(), md5: None, content: None }
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// The file.
    pub file: FileId,
    /// The line, from 1; 0 if there is none.
    pub line: u32,
    /// The column, from 1; 0 if there is none.
    pub column: u32,
}

impl Position {
    /// A whole line.
    pub fn new(file: FileId, line: u32) -> Position {
        Position { file, line, column: 0 }
    }
}

/// A source language, by its `DW_LANG` code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language(pub u16);

impl Language {
    /// ISO C11.
    pub const C11: Language = Language(0x1d);
    /// ISO C++14.
    pub const CPP14: Language = Language(0x21);
    /// Rust.
    pub const RUST: Language = Language(0x1c);
}

/// The debug information for one main source file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompileUnit<'a> {
    /// The main file. Its directory is the one that the compiler ran in.
    pub file: FileId,
    /// The source language.
    pub language: Language,
    /// The compiler's name and version.
    pub producer: Text<'a>,
    /// Items to describe even if no function refers to them: globals, imports, types.
    pub items: Vec<ItemId>,
    /// The code.
    pub functions: Vec<Function>,
    /// What the preprocessor did, in order.
    pub macros: Vec<Macro<'a>>,
}

impl CompileUnit<'_> {
    /// An empty unit.
    pub fn new(file: FileId, language: Language) -> Self {
        CompileUnit {
            file,
            language,
            producer: Text::default(),
            items: Vec::new(),
            functions: Vec::new(),
            macros: Vec::new(),
        }
    }
}

/// One step of the preprocessor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Macro<'a> {
    /// `#define`.
    Define {
        /// The directive's line.
        line: u32,
        /// The name, with the parameter list if there is one.
        name: Text<'a>,
        /// The replacement.
        value: Text<'a>,
    },
    /// `#undef`.
    Undefine {
        /// The directive's line.
        line: u32,
        /// The name.
        name: Text<'a>,
    },
    /// The start of a file.
    Enter {
        /// The line of the `#include`.
        line: u32,
        /// The included file.
        file: FileId,
    },
    /// The end of the file entered last.
    Leave,
}
