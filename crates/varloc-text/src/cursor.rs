//! The lexer that every reader shares.

use crate::error::{ParseError, Result};
use std::ops::Range;
use varloc_ir::{Escaped, Span};

/// A position in part of the text. Offsets count from the start of the whole text.
///
/// Methods that take a token also take the blanks after it, but never a line's end.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    /// The text up to where the part ends.
    text: &'a str,
    position: usize,
}

/// Whether a byte can be part of an unquoted name or keyword.
#[inline]
pub(crate) fn is_word(byte: u8) -> bool {
    const WORD: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$');
            byte += 1;
        }
        table
    };
    WORD[usize::from(byte)]
}

/// The value and the count of one to seven digits, if there are eight bytes. It has no loop, whose end
/// the processor would guess wrong for most numbers.
#[inline(always)]
fn short_number(bytes: &[u8]) -> Option<(u32, usize)> {
    const ONES: u64 = u64::MAX / 0xff;
    let digits = u64::from_le_bytes(*bytes.first_chunk()?) ^ (ONES * u64::from(b'0'));
    // A carry spoils only the bytes after one that is no digit.
    let others = (digits | digits.wrapping_add(ONES * 0x76)) & (ONES << 7);
    let count = Some(others.trailing_zeros() / 8).filter(|count| (1..8).contains(count))?;
    // Each step joins neighbours into numbers of twice as many digits.
    let pairs =
        ((digits << (64 - 8 * count)).wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, count as usize))
}

/// The offsets in a part of the text at which `first` is followed by such a byte, which must be rare.
pub(crate) fn pairs(
    text: &str,
    part: Range<usize>,
    first: u8,
    is_second: impl Fn(u8) -> bool + Copy,
) -> impl Iterator<Item = usize> {
    const CHUNK: usize = 64;
    let bytes = &text.as_bytes()[..part.end];
    // Without a branch, this tests many bytes at once.
    let may_have_one = move |&at: &usize| {
        bytes[at..].first_chunk::<{ CHUNK + 1 }>().is_none_or(|chunk| {
            (0..CHUNK).fold(false, |any, at| any | (chunk[at] == first) & is_second(chunk[at + 1]))
        })
    };
    let firsts = part.step_by(CHUNK).filter(may_have_one).flat_map(move |at| {
        memchr::memchr_iter(first, &bytes[at..bytes.len().min(at + CHUNK)]).map(move |it| at + it)
    });
    firsts.filter(move |&at| bytes.get(at + 1).is_some_and(|&next| is_second(next)))
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str, part: Range<usize>) -> Self {
        Cursor { text: &text[..part.end], position: part.start }
    }

    #[inline]
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// Moves to an offset that is further on, and at the start of a character.
    #[inline]
    pub(crate) fn advance_to(&mut self, position: usize) {
        self.position = position;
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    #[inline]
    pub(crate) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// Always inlined, so that each constant prefix becomes a comparison or two.
    #[inline(always)]
    pub(crate) fn at(&self, prefix: &str) -> bool {
        let end = self.position + prefix.len();
        self.text.as_bytes().get(self.position..end) == Some(prefix.as_bytes())
    }

    /// Whether only a comment, if anything, is left on this line.
    #[inline]
    pub(crate) fn at_line_end(&self) -> bool {
        matches!(self.peek(), None | Some(b'\n' | b';'))
    }

    /// The text from `start` to here, without trailing blanks.
    #[inline]
    pub(crate) fn since(&self, start: usize) -> &'a str {
        self.text[start..self.position].trim_ascii_end()
    }

    /// The span of [`since`](Self::since).
    #[inline]
    pub(crate) fn span_since(&self, start: usize) -> Span {
        Span::new(start..start + self.since(start).len())
    }

    /// Skips spaces and `/* */` comments.
    #[inline(always)]
    pub(crate) fn skip_blanks(&mut self) {
        // Nearly always there is one space or none.
        self.position += usize::from(self.peek() == Some(b' '));
        if matches!(self.peek(), Some(b' ' | b'\t' | b'\r' | b'/')) {
            self.skip_more_blanks();
        }
    }

    #[inline(never)]
    fn skip_more_blanks(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t' | b'\r') => self.position += 1,
                Some(b'/') if self.at("/*") => {
                    let close = self.rest().windows(2).position(|pair| pair == b"*/");
                    self.position += close.map_or(self.rest().len(), |close| close + 2);
                }
                _ => return,
            }
        }
    }

    /// Skips blanks, line ends and `;` comments.
    #[inline]
    pub(crate) fn skip_lines(&mut self) {
        if matches!(self.peek(), Some(..=b' ' | b';' | b'/')) {
            self.skip_more_lines();
        }
    }

    fn skip_more_lines(&mut self) {
        // The indentation of an instruction, and of a line of a module in MIR.
        match self.rest() {
            [b'\n', b' ', b' ', b' ', b' ', b'A'..=b'z' | b'$', ..] => return self.position += 5,
            [b'\n', b' ', b' ', b'!', ..] => return self.position += 3,
            _ => {}
        }
        loop {
            self.position += self.rest().iter().take_while(|it| matches!(it, b' ' | b'\n')).count();
            match self.peek() {
                Some(b';') => self.next_line(),
                Some(b'\t' | b'\r') => self.skip_more_blanks(),
                Some(b'/') if self.at("/*") => self.skip_more_blanks(),
                _ => return,
            }
        }
    }

    /// Moves to the start of the next line.
    #[inline]
    pub(crate) fn next_line(&mut self) {
        let rest = self.rest();
        self.position += match rest.first() {
            Some(b'\n') => 1,
            _ => memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1),
        };
    }

    #[inline(always)]
    pub(crate) fn eat(&mut self, prefix: &str) -> bool {
        let found = self.at(prefix);
        if found {
            self.position += prefix.len();
            self.skip_blanks();
        }
        found
    }

    /// Like [`eat`](Self::eat), but not for the start of a longer word.
    #[inline(always)]
    pub(crate) fn eat_keyword(&mut self, keyword: &str) -> bool {
        !self.rest().get(keyword.len()).is_some_and(|&next| is_word(next)) && self.eat(keyword)
    }

    #[inline(always)]
    pub(crate) fn expect(&mut self, prefix: &str) -> Result<()> {
        if self.eat(prefix) { Ok(()) } else { Err(self.expected(&format!("`{prefix}`"))) }
    }

    /// Takes a run of word characters, which may be empty.
    #[inline(always)]
    pub(crate) fn word(&mut self) -> &'a str {
        let word = self.take_while(is_word);
        self.skip_blanks();
        word
    }

    /// The run of word characters that comes next.
    #[inline]
    pub(crate) fn peek_word(&self) -> &'a str {
        { *self }.take_while(is_word)
    }

    /// Takes an unsigned decimal number.
    #[inline(always)]
    pub(crate) fn number<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T> {
        let start = *self;
        self.digits().and_then(|value| value.try_into().ok()).ok_or_else(|| start.expected(what))
    }

    /// Takes the digits that come next, unless there are none or too many.
    #[inline(always)]
    pub(crate) fn digits(&mut self) -> Option<u64> {
        let Some((value, count)) = short_number(self.rest()) else { return self.many_digits() };
        self.position += count;
        self.skip_blanks();
        Some(value.into())
    }

    #[inline(never)]
    fn many_digits(&mut self) -> Option<u64> {
        let value = self.take_while(|byte| byte.is_ascii_digit()).parse().ok();
        self.skip_blanks();
        value
    }

    /// Takes exactly this text and a short number, with no blanks but those in the text.
    #[inline(always)]
    pub(crate) fn number_after(&mut self, prefix: &str) -> Option<u32> {
        let (value, count) = short_number(self.rest().strip_prefix(prefix.as_bytes())?)?;
        self.position += prefix.len() + count;
        Some(value)
    }

    /// Takes a string in double quotes.
    pub(crate) fn string(&mut self) -> Result<Escaped<'a>> {
        let Some(inside) = self.rest().strip_prefix(b"\"") else {
            return Err(self.expected("a string"));
        };
        let length = memchr::memchr(b'"', inside)
            .ok_or_else(|| self.error("this string has no closing `\"`"))?;
        let string = &self.text[self.position + 1..][..length];
        self.position += length + 2;
        self.skip_blanks();
        Ok(Escaped(string))
    }

    /// Takes the name after a sigil, quoted or not.
    #[inline]
    pub(crate) fn name(&mut self) -> Result<Escaped<'a>> {
        match self.peek() {
            Some(b'"') => self.string(),
            Some(byte) if is_word(byte) => Ok(Escaped(self.word())),
            _ => Err(self.expected("a name")),
        }
    }

    /// The same where there often is none. Making an error counts all the lines before it.
    #[inline]
    pub(crate) fn optional_name(&mut self) -> Option<Escaped<'a>> {
        match self.peek()? {
            b'"' => self.string().ok(),
            byte => is_word(byte).then(|| Escaped(self.word())),
        }
    }

    /// Takes a word, a string, a bracketed group with all that it holds, or one other character.
    pub(crate) fn token(&mut self) -> Result<&'a str> {
        let start = self.position;
        match self.peek() {
            None => return Err(self.expected("more text")),
            Some(b'"') => drop(self.string()?),
            Some(b'(') => self.skip_group(b'(', b')')?,
            Some(b'[') => self.skip_group(b'[', b']')?,
            Some(b'{') => self.skip_group(b'{', b'}')?,
            Some(b'<') => self.skip_group(b'<', b'>')?,
            Some(byte) if is_word(byte) => return Ok(self.word()),
            Some(_) => self.position = self.text.ceil_char_boundary(start + 1),
        }
        let token = self.since(start);
        self.skip_blanks();
        Ok(token)
    }

    /// Takes tokens up to a comma, a closing bracket or the line's end.
    pub(crate) fn item(&mut self) -> Result<&'a str> {
        let start = self.position;
        loop {
            self.position += self
                .rest()
                .iter()
                .take_while(|&&it| is_word(it) || matches!(it, b' ' | b'!'))
                .count();
            self.skip_blanks();
            if matches!(self.peek(), None | Some(b'\n' | b';' | b',' | b')' | b'}')) {
                return Ok(self.since(start));
            }
            self.token()?;
        }
    }

    /// Takes an IR type.
    pub(crate) fn ir_type(&mut self) -> Result<&'a str> {
        let start = self.position;
        self.eat("%");
        self.token()?;
        while matches!(self.peek(), Some(b'*' | b'(')) || self.peek_word() == "addrspace" {
            self.token()?;
        }
        Ok(self.since(start))
    }

    #[cold]
    pub(crate) fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError::at(self.text, self.position, message)
    }

    #[cold]
    pub(crate) fn expected(&self, what: &str) -> ParseError {
        let rest = &self.text[self.position..];
        let found = match rest.chars().next() {
            None => "the end of the text".to_owned(),
            Some('\n') => "the end of the line".to_owned(),
            Some(first) => {
                let word = rest.bytes().take(40).take_while(|&byte| is_word(byte)).count();
                format!("`{}`", &rest[..word.max(first.len_utf8())])
            }
        };
        self.error(format!("expected {what}, found {found}"))
    }

    #[inline(always)]
    pub(crate) fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        let (start, rest) = (self.position, self.rest());
        self.position += rest.iter().position(|&byte| !accept(byte)).unwrap_or(rest.len());
        &self.text[start..self.position]
    }

    /// Skips to the matching bracket. It counts rather than recurses, so any depth will do.
    fn skip_group(&mut self, open: u8, close: u8) -> Result<()> {
        let start = *self;
        let mut depth = 0usize;
        while let Some(distance) = memchr::memchr3(open, close, b'"', self.rest()) {
            // A bracket or quote counts for nothing if a comment has started on its line.
            let skipped = &self.rest()[..distance];
            let line = memchr::memrchr(b'\n', skipped).map_or(skipped, |end| &skipped[end..]);
            self.position += distance;
            if memchr::memchr(b';', line).is_some() {
                self.next_line();
            } else if self.peek() == Some(b'"') {
                self.string()?;
            } else {
                depth = if self.peek() == Some(open) { depth + 1 } else { depth - 1 };
                self.position += 1;
                if depth == 0 {
                    return Ok(());
                }
            }
        }
        Err(start.error(format!("this `{}` has no closing `{}`", open as char, close as char)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_any_length_ends_at_any_other_character() {
        for digits in (1..=20).map(|count| &"18029374650918273645"[..count]) {
            for after in ["", "/", ":", " ", ",9", "é99", "\u{7f}", "a, and more text"] {
                let text = format!("{digits}{after}");
                for text in [text.clone(), text + ")))))))))"] {
                    let mut cursor = Cursor::new(&text, 0..text.len());
                    assert_eq!(cursor.digits(), digits.parse().ok(), "{text}");
                    assert_eq!(cursor.since(0), digits);
                }
            }
        }
    }
}
