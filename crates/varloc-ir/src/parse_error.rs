//! A fault in a text, with its line and column.

/// What is wrong with a text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// The byte offset in the text.
    pub offset: usize,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// What was expected, or what is wrong.
    pub message: String,
}

impl ParseError {
    /// An error at a byte offset of `text`.
    #[cold]
    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let on_line = before.rsplit('\n').next().unwrap_or_default();
        ParseError {
            offset: before.len(),
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: on_line.trim_start_matches('\u{feff}').chars().count() + 1,
            message: message.into(),
        }
    }
}
