//! Reads a function's body.

use super::read::defined_variable;
use super::scan::{Result, Scanner, is_name, number};
use super::{Depot, Function, Instruction, Label, Note, Origin, Point};
use crate::AddressClass;
use rustc_hash::FxHashMap;

/// The registers in which llc keeps the depot's generic and local address.
pub(crate) const FRAME_REGISTERS: [&str; 2] = ["%SP", "%SPL"];

struct Reader<'a> {
    function: Function<'a>,
    /// The braces open inside the body.
    depth: usize,
    starts_block: bool,
}

/// Reads from after the opening brace.
pub(super) fn read<'a>(
    name: &'a str,
    scanner: &mut Scanner<'a>,
    globals: &mut FxHashMap<&'a str, AddressClass>,
) -> Result<Function<'a>> {
    let function = Function { name, ..Function::default() };
    let mut reader = Reader { function, depth: 0, starts_block: true };
    let mut tokens = Vec::new();
    loop {
        let start = scanner.start();
        match scanner.next_or_comment() {
            "" => return Err(scanner.expected("the `}` that ends the function")),
            "}" if reader.depth == 0 => return Ok(reader.finish(start)),
            "}" => reader.depth -= 1,
            "{" => {
                reader.begin_instruction(start, "");
                reader.depth += 1;
            }
            ";" => {}
            ".loc" => reader.origin(scanner)?,
            comment if comment.starts_with("//") => reader.comment(comment[2..].trim()),
            label if is_name(label) && scanner.eat(":") => reader.label(label, scanner.peek()),
            first => {
                tokens.clear();
                tokens.push(first);
                scanner.statement(&mut tokens)?;
                match defined_variable(&tokens).filter(|_| first.starts_with('.')) {
                    Some((name, _)) if name.starts_with("__local_depot") => {
                        reader.depot(name, &tokens);
                    }
                    Some((name, class)) => drop(globals.insert(name, class)),
                    None if first == ".reg" => reader.registers(&tokens[1..]),
                    None if first.starts_with('.') => {}
                    None => reader.instruction(start, &tokens),
                }
            }
        }
    }
}

/// The last one or two numbers of `path:line:column`.
fn point(text: &str) -> Option<Point> {
    let mut numbers = text.trim_end_matches([' ', ']']).rsplit(':').map(|it| it.parse().ok());
    Some(match (numbers.next()??, numbers.next()?) {
        (column, Some(line)) => Point { line, column },
        (line, None) => Point { line, column: 0 },
    })
}

impl<'a> Reader<'a> {
    fn finish(mut self, end: usize) -> Function<'a> {
        if let Some(depot) = &mut self.function.depot {
            depot.reached.sort_unstable();
            depot.reached.dedup();
        }
        self.function.end = end;
        self.function
    }

    fn origin(&mut self, scanner: &mut Scanner<'a>) -> Result {
        scanner.number::<u32>("a file number")?;
        let at = Point { line: scanner.number("a line")?, column: scanner.number("a column")? };
        let comment = scanner.finish_directive();
        let mut points = comment.unwrap_or_default().split(" @[ ").map(point);
        let calls = if points.next() == Some(Some(at)) { points.collect() } else { None };
        self.function.origins.push(Origin { point: at, calls });
        Ok(())
    }

    fn comment(&mut self, text: &'a str) {
        if text.starts_with("%bb.") {
            return self.begin_block();
        }
        let note = text.strip_prefix("DEBUG_VALUE: ").and_then(|it| it.split_once(" <- "));
        let Some((qualified, value)) = note else { return };
        let variable = qualified.rsplit(':').next().unwrap_or(qualified);
        let computed = value.strip_prefix('[').and_then(|it| it.split_once("] "));
        let (expression, operand) = computed.unwrap_or(("", value));
        let at = self.function.instructions.len();
        self.function.notes.push(Note { at, ends_block: false, variable, expression, operand });
    }

    fn label(&mut self, name: &'a str, next: &str) {
        if matches!(next, ".callprototype" | ".calltargets" | ".branchtargets") {
            return;
        }
        // These only mark places for debug information.
        if !["L__tmp", "L__func_", "L__varloc"].iter().any(|marker| name.contains(marker)) {
            self.begin_block();
        }
        let (at, is_nested) = (self.function.instructions.len(), self.depth > 0);
        self.function.labels.push(Label { name, at, is_nested });
    }

    fn begin_block(&mut self) {
        if self.depth == 0 {
            self.starts_block = true;
            let at = self.function.instructions.len();
            let notes = self.function.notes.iter_mut().rev();
            let open = notes.take_while(|note| note.at == at && !note.ends_block);
            open.for_each(|note| note.ends_block = true);
        }
    }

    fn depot(&mut self, name: &'a str, tokens: &[&'a str]) {
        let after = |key| tokens.windows(2).find(|it| it[0] == key).and_then(|it| number(it[1]));
        let (size, alignment) = (after("[").unwrap_or(0), after(".align").unwrap_or(1));
        self.function.depot = Some(Depot { name, size, alignment, reached: Vec::new() });
    }

    fn registers(&mut self, tokens: &[&'a str]) {
        let bits = match tokens {
            _ if self.depth > 0 => None,
            [".pred", ..] => Some(1),
            [ty, ..] => ty.get(2..).and_then(|it| it.parse().ok()),
            [] => None,
        };
        let Some(bits @ (1 | 8 | 16 | 32 | 64 | 128)) = bits else { return };
        let names = tokens.iter().filter(|token| is_name(token));
        self.function.register_bits.extend(names.map(|&name| (name, bits)));
    }

    fn begin_instruction(&mut self, start: usize, opcode: &'a str) {
        if self.depth == 0 {
            let origin = self.function.origins.len().checked_sub(1);
            let starts_block = std::mem::take(&mut self.starts_block);
            let instruction = Instruction { origin, start, opcode, starts_block, writes: vec![] };
            self.function.instructions.push(instruction);
        }
    }

    fn instruction(&mut self, start: usize, tokens: &[&'a str]) {
        let (["@", "!", _, opcode, operands @ ..]
        | ["@", _, opcode, operands @ ..]
        | [opcode, operands @ ..]) = tokens
        else {
            return;
        };
        self.begin_instruction(start, opcode);
        // Only the first operand is ever written, and an address never.
        let closer = match operands.first() {
            Some(&"{") => "}",
            Some(&"(") => ")",
            Some(&"[") => "[",
            _ => ",",
        };
        let written = operands.iter().take_while(|&&token| token != closer);
        if let Some(instruction) = self.function.instructions.last_mut() {
            instruction.writes.extend(written.filter(|token| is_name(token)));
        }
        let Some(depot) = &mut self.function.depot else { return };
        depot.reached.extend((0..operands.len()).filter_map(|index| match operands[index..] {
            [base, ..] if !FRAME_REGISTERS.contains(&base) => None,
            [_, "]", ..] => Some(0),
            [_, "+", offset, ..] => number(offset),
            [_, ",", offset] if opcode.starts_with("add.") => number(offset),
            _ => None,
        }));
    }
}
