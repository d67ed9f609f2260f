//! Parses and prints LLVM's `!DIExpression(...)` syntax.

use crate::{Expr, code};
use smallvec::SmallVec;
use std::fmt;
use std::str::FromStr;

/// Why a text is not an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
#[non_exhaustive]
pub struct ParseError {
    /// The byte of the text where the fault starts.
    pub offset: usize,
    /// What should have been there.
    pub expected: &'static str,
}

struct Token {
    offset: usize,
    is_number: bool,
}

/// Parses the text between the parentheses of `!DIExpression(...)`, in any LLVM's spelling.
impl FromStr for Expr {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Expr, ParseError> {
        if text.trim_ascii().is_empty() {
            return Ok(Expr::default());
        }
        let mut elements = SmallVec::<[u64; 16]>::new();
        let mut tokens = SmallVec::<[Token; 16]>::new();
        let mut start = 0;
        for field in text.split(',') {
            let word = field.trim_ascii();
            let offset = start + field.len() - field.trim_ascii_start().len();
            start += field.len() + 1;
            let is_number = !word.starts_with("DW_");
            let element = if is_number { number(word) } else { code::element_named(word) };
            let expected = match word {
                _ if is_number => "an operation or a 64-bit integer",
                _ if word.starts_with("DW_ATE_") => "an integer encoding, such as DW_ATE_signed",
                _ => "an operation that a DIExpression may hold",
            };
            elements.push(element.ok_or(ParseError { offset, expected })?);
            tokens.push(Token { offset, is_number });
        }
        // LLVM prints bare numbers for an expression that it finds invalid. Among names, a number
        // after `DW_OP_plus` can only be the constant that it once took.
        let decoded = if tokens[0].is_number {
            Expr::from_elements(&elements)
        } else {
            Expr::decode(&elements, &|index| tokens[index].is_number)
        };
        decoded.map_err(|error| ParseError {
            offset: tokens.get(error.index).map_or(text.len(), |token| token.offset),
            expected: error.expected,
        })
    }
}

fn number(word: &str) -> Option<u64> {
    word.parse().ok().or_else(|| word.parse().map(i64::cast_unsigned).ok())
}

/// Prints `!DIExpression(...)` as LLVM 22 does.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("!DIExpression(")?;
        for (index, op) in self.encoded_ops().enumerate() {
            let (name, number) = code::name_of(op[0]);
            write!(f, "{}DW_OP_{name}", if index > 0 { ", " } else { "" })?;
            number.map_or(Ok(()), |number| write!(f, "{number}"))?;
            match op[..] {
                [code::CONVERT, bits, code::ATE_SIGNED] => write!(f, ", {bits}, DW_ATE_signed")?,
                [code::CONVERT, bits, _] => write!(f, ", {bits}, DW_ATE_unsigned")?,
                _ => op[1..].iter().try_for_each(|argument| write!(f, ", {argument}"))?,
            }
        }
        f.write_str(")")
    }
}
