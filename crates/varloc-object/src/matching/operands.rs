//! An instruction's operands, as a target compares them with its code.

use smallvec::SmallVec;
use varloc_ir::machine::{InstId, JumpTable, MachineFunction, Operand};
use varloc_target::{Field, Referent};

/// Adds them to `fields`. `text` is that of the file.
pub(super) fn of<'a>(
    mir: &'a MachineFunction<'a>,
    inst: InstId,
    text: &'a str,
    fields: &mut SmallVec<[Field<'a>; 10]>,
) {
    let mut notes = Notes { rest: text.get(mir.instructions[inst].span.range()).unwrap_or("") };
    let field = |operand: &Operand<'a>| {
        let (referent, flags) = match *operand {
            Operand::Register(register) if register.is_implicit() => return None,
            Operand::Register(it) => {
                return Some(Field::Register { name: it.name(), is_def: it.is_def() });
            }
            Operand::NoRegister => return Some(Field::NoRegister),
            Operand::Immediate(value) => return Some(Field::Immediate(value)),
            Operand::RegisterMask(_) | Operand::CustomRegisterMask(_) => return None,
            Operand::Block(block) => (Referent::Block(block.index() as u32), ""),
            Operand::Global { name, offset } => {
                (Referent::Symbol { name: name.0, offset }, notes.next("@").0)
            }
            Operand::External(name) => {
                let (flags, offset) = notes.next("&");
                (Referent::Symbol { name: name.0, offset }, flags)
            }
            Operand::ConstantPool(number) => {
                let (flags, offset) = notes.next("%const.");
                let entry = numbered(&mir.constants, number, |it| it.number);
                (
                    Referent::Constant { number, value: entry.map_or("", |it| &it.value), offset },
                    flags,
                )
            }
            Operand::JumpTable(number) => {
                let entries = jump_table(mir, number).map_or(0, |it| it.blocks.len() as u32);
                (Referent::JumpTable { number, entries }, notes.next("%jump-table.").0)
            }
            Operand::Other(text) if is_own_block(mir, text) => {
                (Referent::TakenBlock, notes.next(text).0)
            }
            Operand::Other(text) => (Referent::Unknown, notes.next(text).0),
            _ => (Referent::Unknown, ""),
        };
        Some(Field::Address { referent, flags })
    };
    mir.operands(inst).iter().filter_map(field).for_each(|it| fields.push(it));
}

/// Whether a constant, without its type, is the address of a block of this function.
pub(super) fn is_own_block(mir: &MachineFunction<'_>, text: &str) -> bool {
    let function = text.strip_prefix("blockaddress(@").and_then(|it| it.rsplit_once(','));
    function.is_some_and(|(name, _)| name.trim_matches('"') == mir.name)
}

pub(super) fn jump_table<'a>(mir: &'a MachineFunction<'_>, number: u32) -> Option<&'a JumpTable> {
    numbered(&mir.jump_tables, number, |it| it.number)
}

/// llc numbers a list's entries in order, which spares the search.
fn numbered<T>(list: &[T], number: u32, number_of: impl Fn(&T) -> u32) -> Option<&T> {
    let is_it = |it: &&T| number_of(it) == number;
    list.get(number as usize).filter(is_it).or_else(|| list.iter().find(is_it))
}

/// What an instruction's text says of its addresses, and the reader does not keep.
struct Notes<'a> {
    rest: &'a str,
}

impl<'a> Notes<'a> {
    /// The target flags and the offset of the next operand that starts so.
    fn next(&mut self, start: &str) -> (&'a str, i64) {
        let Some(at) = memchr::memmem::find(self.rest.as_bytes(), start.as_bytes()) else {
            return ("", 0);
        };
        let (before, after) = (&self.rest[..at], &self.rest[at + start.len()..]);
        self.rest = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').map_or("", |it| it.1),
            None => after.trim_start_matches(|it| !matches!(it, ' ' | '\t' | ',')),
        };
        let flagged = before.trim_end().strip_suffix(')').and_then(|it| it.rsplit_once('('));
        let flags = flagged.map_or("", |it| it.1);
        let mut words = self.rest.split([' ', '\t', ',']).filter(|it| !it.is_empty());
        let offset = match self.rest.trim_start().as_bytes().first() {
            Some(b'+') => words.nth(1).and_then(|it| it.parse().ok()),
            Some(b'-') => words.nth(1).and_then(|it| it.parse().ok()).map(i64::wrapping_neg),
            _ => None,
        };
        (flags, offset.unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_gets_its_own_flags_and_offset() {
        let rest = "MOV64mi32 $noreg, 1, $noreg, target-flags(x86-tpoff) @\"a @b\" + 8, $fs, @f, %const.2 - 4";
        let mut notes = Notes { rest };
        assert_eq!(
            ["@", "@", "%const."].map(|it| notes.next(it)),
            [("x86-tpoff", 8), ("", 0), ("", -4)]
        );
    }
}
