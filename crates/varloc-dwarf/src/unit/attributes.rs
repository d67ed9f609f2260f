//! Sets the attributes of entries, in the forms that the unit's DWARF version allows.

use super::{Result, UnitWriter};
use gimli::write::{AttributeValue, UnitEntryId};
use gimli::{DwAt, constants as dw};
use varloc_core::source::{Constant, ItemId, Position};

/// DWARF's strings end at the first zero byte.
pub(super) fn c_string(text: &str) -> &str {
    text.split_once('\0').map_or(text, |(before, _)| before)
}

impl UnitWriter<'_> {
    pub(super) fn version(&self) -> u16 {
        self.options.version
    }

    pub(super) fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }

    pub(super) fn set_flag(&mut self, entry: UnitEntryId, name: DwAt, value: bool) {
        if value {
            self.set(entry, name, AttributeValue::FlagPresent);
        }
    }

    pub(super) fn set_number(&mut self, entry: UnitEntryId, name: DwAt, value: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Udata(value.into()));
    }

    pub(super) fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        if !text.is_empty() {
            let value = match self.assembler {
                Some(_) => AttributeValue::String(c_string(text).into()),
                None => AttributeValue::StringRef(self.strings.add(c_string(text))),
            };
            self.set(entry, name, value);
        }
    }

    pub(super) fn set_linkage_name(&mut self, entry: UnitEntryId, text: &str) {
        let standard = self.version() >= 4;
        let name = if standard { dw::DW_AT_linkage_name } else { dw::DW_AT_MIPS_linkage_name };
        self.set_text(entry, name, text);
    }

    pub(super) fn set_reference(&mut self, entry: UnitEntryId, name: DwAt, item: Option<ItemId>) {
        if let Some(item) = item {
            let target = self.entry(item);
            self.set(entry, name, AttributeValue::UnitRef(target));
        }
    }

    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: Option<ItemId>) {
        self.set_reference(entry, dw::DW_AT_type, ty);
    }

    pub(super) fn set_constant(
        &mut self,
        entry: UnitEntryId,
        name: DwAt,
        value: Option<&Constant>,
    ) {
        let value = match value {
            None => return,
            Some(Constant::Signed(value)) => AttributeValue::Sdata(*value),
            Some(Constant::Unsigned(value)) => AttributeValue::Udata(*value),
            Some(Constant::Wide(bytes)) if self.options.big_endian => {
                AttributeValue::Block(bytes.iter().rev().copied().collect())
            }
            Some(Constant::Wide(bytes)) => AttributeValue::Block(bytes.to_vec()),
        };
        self.set(entry, name, value);
    }

    /// Sets the attributes for a file, a line and a column, in that order.
    pub(super) fn set_position(
        &mut self,
        entry: UnitEntryId,
        [file_name, line_name, column_name]: [DwAt; 3],
        position: Option<Position>,
    ) -> Result {
        let Some(Position { file, line, column }) = position else { return Ok(()) };
        let file = match self.assembler {
            Some(assembler) => AttributeValue::Udata(assembler.file_number(file).into()),
            None => AttributeValue::FileIndex(Some(self.file(file)?)),
        };
        self.set(entry, file_name, file);
        self.set_number(entry, line_name, line);
        if column != 0 {
            self.set_number(entry, column_name, column);
        }
        Ok(())
    }
}
