//! Sets the attributes of entries, in the forms that the unit's DWARF version allows.

use super::entries::{EntryId, Value};
use super::{Result, UnitWriter};
use crate::location::{Encoded, Expression};
use gimli::{DwAt, SectionId, constants as dw};
use varloc_core::source::{Constant, FileId, ItemId, Position};

/// DWARF's strings end at the first zero byte.
pub(super) fn c_string(text: &str) -> &str {
    text.split_once('\0').map_or(text, |(before, _)| before)
}

impl UnitWriter<'_> {
    pub(super) fn version(&self) -> u16 {
        self.options.version
    }

    pub(super) fn set(&mut self, entry: EntryId, name: DwAt, value: Value) {
        self.entries.set(entry, name, value);
    }

    pub(super) fn set_flag(&mut self, entry: EntryId, name: DwAt, value: bool) {
        if value {
            self.set(entry, name, Value::Flag(true));
        }
    }

    pub(super) fn set_number(&mut self, entry: EntryId, name: DwAt, value: impl Into<u64>) {
        self.set(entry, name, Value::Unsigned(value.into()));
    }

    pub(super) fn set_expression(&mut self, entry: EntryId, name: DwAt, expression: Expression) {
        self.set_encoded(entry, name, Encoded::Single(expression));
    }

    pub(super) fn set_encoded(&mut self, entry: EntryId, name: DwAt, encoded: Encoded<Value>) {
        let value = match encoded {
            Encoded::Signed(value) => Value::Signed(value),
            Encoded::Unsigned(value) => Value::Unsigned(value),
            Encoded::Wide(bytes) => Value::Bytes(self.entries.add_block(Expression::of(&bytes))),
            Encoded::Single(expression) => Value::Expression(self.entries.add_block(expression)),
            Encoded::List(list) => list,
        };
        self.set(entry, name, value);
    }

    pub(super) fn set_text(&mut self, entry: EntryId, name: DwAt, text: &str) {
        if text.is_empty() {
            return;
        }
        let value = match self.assembler {
            Some(_) => {
                Value::Text(self.entries.add_block(Expression::of(c_string(text).as_bytes())))
            }
            None => {
                let string = self.strings.add(c_string(text));
                // A table that is too long for this is refused as a whole.
                Value::Offset(SectionId::DebugStr, self.strings.offset(string).0 as u32)
            }
        };
        self.set(entry, name, value);
    }

    pub(super) fn set_linkage_name(&mut self, entry: EntryId, text: &str) {
        let standard = self.version() >= 4;
        let name = if standard { dw::DW_AT_linkage_name } else { dw::DW_AT_MIPS_linkage_name };
        self.set_text(entry, name, text);
    }

    pub(super) fn set_reference(&mut self, entry: EntryId, name: DwAt, item: Option<ItemId>) {
        if let Some(item) = item {
            let target = self.entry(item);
            self.set(entry, name, Value::Entry(target));
        }
    }

    pub(super) fn set_type(&mut self, entry: EntryId, ty: Option<ItemId>) {
        self.set_reference(entry, dw::DW_AT_type, ty);
    }

    pub(super) fn set_constant(&mut self, entry: EntryId, name: DwAt, value: Option<&Constant>) {
        let value = match value {
            None => return,
            Some(Constant::Signed(value)) => Encoded::Signed(*value),
            Some(Constant::Unsigned(value)) => Encoded::Unsigned(*value),
            Some(Constant::Wide(bytes)) if self.options.big_endian => {
                Encoded::Wide(bytes.iter().rev().copied().collect())
            }
            Some(Constant::Wide(bytes)) => Encoded::Wide(bytes.to_vec()),
        };
        self.set_encoded(entry, name, value);
    }

    /// Sets the attributes for a file, a line and a column, in that order. The file's is left
    /// out if it is `inherited`.
    pub(super) fn set_position(
        &mut self,
        entry: EntryId,
        [file_name, line_name, column_name]: [DwAt; 3],
        position: Option<Position>,
        inherited: Option<FileId>,
    ) -> Result {
        let Some(Position { file, line, column }) = position else { return Ok(()) };
        if inherited != Some(file) {
            let number = match self.assembler {
                Some(assembler) => assembler.file_number(file),
                None => self.file(file)?.number,
            };
            self.set_number(entry, file_name, number);
        }
        self.set_number(entry, line_name, line);
        if column != 0 {
            self.set_number(entry, column_name, column);
        }
        Ok(())
    }
}
