//! Splits a MIR file into its YAML documents, and a document into its top-level entries.
//!
//! Nearly all of a file is block scalars, which are read in place: going through a YAML parser
//! would cost more than everything else together, and would lose their offsets.

use crate::cursor::{Cursor, pairs};
use crate::error::{ParseError, Result};
use std::ops::Range;

/// Where a file's parts are.
#[derive(Default)]
pub(super) struct Documents {
    /// The lines of the IR module.
    pub(super) module: Option<Range<usize>>,
    pub(super) functions: Vec<Document>,
}

/// One machine function's part of the text.
pub(super) struct Document {
    pub(super) lines: Range<usize>,
    /// The starts of those that are not indented.
    unindented: Vec<usize>,
}

pub(super) fn split(text: &str, start: usize) -> Result<Documents> {
    let mut documents = Documents::default();
    // The document in progress: where its lines start, and whether it is the module.
    let mut open: Option<(usize, bool)> = None;
    let (mut any_closed, mut unindented) = (false, Vec::new());
    for line in unindented_lines(text, start..text.len()) {
        let cursor = &mut Cursor::new(text, line..text.len());
        let opens = cursor.eat("---");
        let closes = !opens && cursor.eat("...");
        match open {
            Some((first, false)) if opens || closes => {
                documents
                    .functions
                    .push(Document { lines: first..line, unindented: unindented.clone() });
            }
            Some((_, false)) => unindented.push(line),
            Some((first, true)) => {
                // An unindented comment also ends the module's block scalar.
                documents.module.get_or_insert(first..line);
                if cursor.at("name:") {
                    // llc accepts a first function without its `---`.
                    open = Some((line, false));
                    unindented.push(line);
                } else if !(opens || closes || cursor.at("#")) {
                    return Err(cursor.expected("an indented line of IR, or `...`"));
                }
            }
            None if !(opens || closes || cursor.at("#") || cursor.at("%YAML")) => {
                return Err(not_mir(cursor));
            }
            None => {}
        }
        if opens || closes {
            unindented.clear();
        }
        if closes {
            (open, any_closed) = (None, true);
        } else if opens {
            let is_module = cursor.at("|");
            if is_module && (documents.module.is_some() || !documents.functions.is_empty()) {
                return Err(cursor.error("the IR module must be the first document"));
            }
            cursor.next_line();
            open = Some((cursor.position(), is_module));
        }
    }
    match open {
        Some((first, false)) if !any_closed => {
            documents.functions.push(Document { lines: first..text.len(), unindented })
        }
        Some(_) => {
            let message = "the file is cut short: its last document has no closing `...`";
            return Err(ParseError::at(text, text.trim_end().len(), message));
        }
        None if documents.module.is_none() && documents.functions.is_empty() => {
            let message = "expected MIR, but the file has no `---` document";
            return Err(ParseError::at(text, start, message));
        }
        None => {}
    }
    Ok(documents)
}

fn not_mir(cursor: &Cursor) -> ParseError {
    const IR_OPENINGS: [&str; 7] =
        [";", "source_filename", "target ", "define ", "declare ", "@", "!"];
    if IR_OPENINGS.iter().any(|opening| cursor.at(opening)) {
        cursor.error("expected MIR, found LLVM IR; `llc -stop-after=PASS` turns it into MIR")
    } else {
        cursor.expected("`---`, which starts a document of a MIR file")
    }
}

/// The top-level entries of a function's document.
#[derive(Debug)]
pub(super) struct Entries<'a> {
    pub(super) document: Range<usize>,
    entries: Vec<(&'a str, Range<usize>)>,
}

impl<'a> Entries<'a> {
    pub(super) fn split(text: &'a str, document: Document) -> Result<Self> {
        let Document { lines: document, unindented } = document;
        let mut entries: Vec<(&str, Range<usize>)> = Vec::with_capacity(unindented.len());
        for line in unindented {
            let cursor = &mut Cursor::new(text, line..document.end);
            if cursor.at("#") || cursor.at("-") {
                continue;
            }
            let key = cursor.word();
            let value = cursor.position() + 1;
            if key.is_empty() || !cursor.eat(":") {
                return Err(Cursor::new(text, line..document.end).expected("a key and `:`"));
            }
            if let Some((_, previous)) = entries.last_mut() {
                previous.end = line;
            }
            entries.push((key, value..document.end));
        }
        Ok(Entries { document, entries })
    }

    /// The text after a key's colon.
    pub(super) fn get(&self, key: &str) -> Option<Range<usize>> {
        self.entries.iter().find(|(each, _)| *each == key).map(|(_, value)| value.clone())
    }
}

/// The offsets of the lines that start with something other than white space.
fn unindented_lines(text: &str, part: Range<usize>) -> impl Iterator<Item = usize> {
    let bytes = &text.as_bytes()[..part.end];
    let later = pairs(text, part.clone(), b'\n', |next| next != b' ').map(|end| end + 1);
    let lines = std::iter::once(part.start).chain(later);
    lines.filter(|&line| bytes.get(line).is_some_and(|byte| !byte.is_ascii_whitespace()))
}
