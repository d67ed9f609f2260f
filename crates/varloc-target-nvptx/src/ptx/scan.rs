//! The lexer for PTX.

use super::SyntaxError;

pub(super) type Result<T = ()> = std::result::Result<T, SyntaxError>;

/// A token is a word, a string with its quotes, a `//` comment, or one other character.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    /// The end of the last token taken.
    pub(super) at: usize,
}

pub(super) fn number(word: &str) -> Option<u64> {
    let digits = word.strip_suffix('U').unwrap_or(word);
    match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2).ok(),
        [b'0', ..] => u64::from_str_radix(digits, 8).ok(),
        _ => digits.parse().ok(),
    }
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || "_$%".contains(first))
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%.".contains(byte)
}

fn token_length(rest: &str) -> usize {
    let bytes = rest.as_bytes();
    match bytes {
        [b'/', b'/', ..] => rest.find(['\r', '\n']).unwrap_or(rest.len()),
        [b'"', ..] => {
            let mut end = 1;
            while let Some(&byte) = bytes.get(end).filter(|byte| !b"\"\n".contains(byte)) {
                end += if byte == b'\\' { 2 } else { 1 };
            }
            rest.len().min(end + 1)
        }
        [first, ..] if is_word_byte(first) => {
            let word_end =
                |from| from + bytes[from..].iter().copied().take_while(is_word_byte).count();
            let mut end = word_end(0);
            while bytes[end..].starts_with(b"::") {
                end = word_end(end + 2);
            }
            end
        }
        _ => rest.chars().next().map_or(0, char::len_utf8),
    }
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Scanner { text, at: text.len() - text.trim_start_matches('\u{feff}').len() }
    }

    /// Where the next token or comment starts.
    pub(super) fn start(&self) -> usize {
        let mut rest = self.text[self.at..].trim_ascii_start();
        while let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").map_or("", |(_, after)| after).trim_ascii_start();
        }
        self.text.len() - rest.len()
    }

    /// The next token, be it a comment. Empty at the end.
    pub(super) fn next_or_comment(&mut self) -> &'a str {
        let start = self.start();
        self.at = start + token_length(&self.text[start..]);
        &self.text[start..self.at]
    }

    /// The next token that is no comment. Empty at the end.
    pub(super) fn next(&mut self) -> &'a str {
        loop {
            let token = self.next_or_comment();
            if !token.starts_with("//") {
                return token;
            }
        }
    }

    pub(super) fn peek(&self) -> &'a str {
        { *self }.next()
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.next();
        }
        is_next
    }

    /// An error at the next token.
    pub(super) fn expected(&self, expected: &'static str) -> SyntaxError {
        let mut ahead = *self;
        let length = ahead.next().len();
        SyntaxError { offset: ahead.at - length, expected }
    }

    pub(super) fn expect(&mut self, token: &str, expected: &'static str) -> Result {
        self.eat(token).then_some(()).ok_or_else(|| self.expected(expected))
    }

    /// What `parse` makes of the next token.
    pub(super) fn take<T>(
        &mut self,
        expected: &'static str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T> {
        let before = *self;
        parse(self.next()).ok_or_else(|| before.expected(expected))
    }

    pub(super) fn number<T: TryFrom<u64>>(&mut self, expected: &'static str) -> Result<T> {
        self.take(expected, |word| number(word)?.try_into().ok())
    }

    /// Skips the operands that follow a comma, and returns the comment on the same line.
    pub(super) fn finish_directive(&mut self) -> Option<&'a str> {
        loop {
            if self.text[self.at..self.start()].contains('\n') {
                return None;
            }
            let mut ahead = *self;
            let token = ahead.next_or_comment();
            if let Some(comment) = token.strip_prefix("//") {
                *self = ahead;
                return Some(comment);
            }
            if token != "," && token != "+" {
                return None;
            }
            // An operand is a keyword and a name, or numbers.
            *self = ahead;
            if is_name(self.next()) {
                self.next();
            }
            while number(self.peek()).is_some() {
                self.next();
            }
        }
    }

    /// Adds the tokens before the next `;` to `tokens`, and takes that too.
    pub(super) fn statement(&mut self, tokens: &mut Vec<&'a str>) -> Result {
        loop {
            match self.next() {
                ";" => return Ok(()),
                "" => return Err(self.expected("`;`")),
                token => tokens.push(token),
            }
        }
    }
}
