//! Spans of the source text, and strings that are borrowed from it.

use std::borrow::Cow;
use std::ops::Range;

/// A range of bytes in the source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Span {
    /// The span of a range, whose ends must fit 32 bits.
    pub fn new(range: Range<usize>) -> Span {
        debug_assert!(range.end <= u32::MAX as usize);
        Span { start: range.start as u32, end: range.end as u32 }
    }

    /// The span as an index into the text.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A name or string without its quotes, in which `\\` and `\XX` still stand for bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Escaped<'a>(pub &'a str);

impl<'a> Escaped<'a> {
    /// The bytes that the text stands for.
    pub fn bytes(self) -> Cow<'a, [u8]> {
        let mut rest = self.0.as_bytes();
        if !rest.contains(&b'\\') {
            return Cow::Borrowed(rest);
        }
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, length) = match rest {
                [] => return Cow::Owned(bytes),
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', high, low, ..] => match digit(high).zip(digit(low)) {
                    Some((high, low)) => ((high * 16 + low) as u8, 3),
                    None => (b'\\', 1),
                },
                [byte, ..] => (*byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// The text with its escapes decoded. Bytes that are not UTF-8 become U+FFFD.
    pub fn decode(self) -> Cow<'a, str> {
        match self.bytes() {
            Cow::Borrowed(_) => Cow::Borrowed(self.0),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Escaped;

    #[test]
    fn escapes_decode() {
        assert_eq!(Escaped(r"gr\C3\B6\C3\9Fe\\\22").decode(), "größe\\\"");
        assert_eq!(Escaped(r"a\zz\4").decode(), r"a\zz\4");
    }
}
