//! Reads the top level of a PTX file: the header, declarations and sections.

use super::scan::{Result, Scanner, is_name, number};
use super::{Datum, Module, Section, SyntaxError, body};
use crate::AddressClass;
use std::ops::Range;

impl<'a> Module<'a> {
    /// Reads a file. Instructions are not checked: that is the assembler's job.
    ///
    /// # Errors
    ///
    /// If the text does not have the structure of PTX.
    pub fn read(text: &'a str) -> std::result::Result<Module<'a>, SyntaxError> {
        let mut module = Module { text, address_bits: 32, ..Module::default() };
        let scanner = &mut Scanner::new(text);
        module.header(scanner)?;
        loop {
            let before = *scanner;
            match scanner.next() {
                "" => return Ok(module),
                ".address_size" => module.address_bits = scanner.number("32 or 64")?,
                ".file" => {
                    let number = scanner.number("a file number")?;
                    module.files.push((number, scanner.take("a quoted path", unquote)?));
                    scanner.finish_directive();
                }
                ".section" => module.section(scanner)?,
                first if first.starts_with('.') => module.declaration(first, scanner)?,
                _ => return Err(before.expected("a PTX directive")),
            }
        }
    }

    fn header(&mut self, scanner: &mut Scanner<'a>) -> Result {
        scanner.expect(".version", "`.version`, with which PTX starts")?;
        scanner.next();
        scanner.expect(".target", "`.target`")?;
        let mut has_debug = scanner.next() == "debug";
        while scanner.eat(",") {
            has_debug |= scanner.next() == "debug";
        }
        self.plain_target = (!has_debug).then_some(scanner.at);
        Ok(())
    }

    fn declaration(&mut self, first: &'a str, scanner: &mut Scanner<'a>) -> Result {
        let mut tokens = vec![first];
        let mut is_function = false;
        loop {
            is_function |= matches!(tokens.last(), Some(&(".func" | ".entry")));
            match scanner.next() {
                ";" => break,
                "" => return Err(scanner.expected("`;` or a function's body")),
                ".pragma" => scanner.statement(&mut tokens)?,
                "{" if is_function => {
                    let name = declared_name(&tokens);
                    let name = name.ok_or_else(|| scanner.expected("a function with a name"))?;
                    let function = body::read(name, scanner, &mut self.globals)?;
                    self.functions.push(function);
                    return Ok(());
                }
                token => tokens.push(token),
            }
        }
        self.globals.extend(defined_variable(&tokens).filter(|_| !is_function));
        Ok(())
    }

    fn section(&mut self, scanner: &mut Scanner<'a>) -> Result {
        let start = scanner.at - ".section".len();
        let name = scanner.next();
        scanner.expect("{", "`{`")?;
        let mut data = Vec::new();
        loop {
            let before = *scanner;
            let size = match scanner.next() {
                "}" => break,
                ".b8" => 1,
                ".b16" => 2,
                ".b32" => 4,
                ".b64" => 8,
                label if is_name(label) && scanner.eat(":") => {
                    data.push(Datum::Label(label));
                    continue;
                }
                _ => return Err(before.expected("`.b8`, `.b16`, `.b32`, `.b64`, a label or `}`")),
            };
            data.push(field(size, scanner)?);
            while scanner.eat(",") {
                data.push(field(size, scanner)?);
            }
        }
        if name.starts_with(".debug_") {
            let span = whole_lines(self.text, start..scanner.at);
            self.debug_sections.push(Section { name, span, data });
        }
        Ok(())
    }
}

fn field<'a>(size: usize, scanner: &mut Scanner<'a>) -> Result<Datum<'a>> {
    const EXPECTED: &str = "a number or a label";
    let is_symbol = |token: &&str| is_name(token) || token.starts_with('.');
    if scanner.eat("-") {
        let addend = scanner.number::<u64>(EXPECTED)?.wrapping_neg();
        return Ok(Datum::Field { size, symbol: None, addend });
    }
    let (symbol, mut addend) = scanner.take(EXPECTED, |token| match number(token) {
        Some(value) => Some((None, value)),
        None => is_symbol(&token).then_some((Some(token), 0)),
    })?;
    if symbol.is_some() && scanner.eat("+") {
        addend = scanner.number("a number")?;
    } else if symbol.is_some() && scanner.eat("-") {
        // Only the lengths of name tables are differences, and nothing here reads those.
        scanner.take("a label", |token| Some(token).filter(is_symbol))?;
    }
    Ok(Datum::Field { size, symbol, addend })
}

/// The first name outside parentheses, which hold a function's results and attributes.
fn declared_name<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    let mut depth = 0;
    tokens.iter().copied().find(|&token| {
        depth += i64::from(token == "(") - i64::from(token == ")");
        depth == 0 && is_name(token)
    })
}

pub(super) fn defined_variable<'a>(tokens: &[&'a str]) -> Option<(&'a str, AddressClass)> {
    let class = tokens.iter().find_map(|token| AddressClass::of_memory(token))?;
    Some((declared_name(tokens).filter(|_| !tokens.contains(&".extern"))?, class))
}

/// A span with the blanks before it and the line break after it.
fn whole_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let after = text[span.end..].trim_start_matches([' ', '\t', '\r']);
    let after = after.strip_prefix('\n').unwrap_or(&text[span.end..]);
    text[..span.start].trim_end_matches([' ', '\t']).len()..text.len() - after.len()
}

fn unquote(token: &str) -> Option<String> {
    let mut rest = token.strip_prefix('"')?.strip_suffix('"')?.as_bytes();
    let mut path = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return Some(String::from_utf8_lossy(&path).into_owned()),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        path.push(byte);
        rest = &rest[length..];
    }
}
