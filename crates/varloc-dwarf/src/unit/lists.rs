//! Writes range lists and location lists, which differ only in their codes and their expressions.

use super::Result;
use super::entries::Value;
use super::expressions::ExpressionWriter;
use crate::location::Expression;
use crate::sections::Buffer;
use gimli::write::{Range as Bounds, Writer};
use gimli::{Encoding, SectionId, constants as dw};

/// What the entries of a list are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListKind {
    Ranges,
    Locations,
}

impl ListKind {
    pub(super) fn section(self, version: u16) -> SectionId {
        match (self, version) {
            (ListKind::Ranges, ..5) => SectionId::DebugRanges,
            (ListKind::Ranges, _) => SectionId::DebugRngLists,
            (ListKind::Locations, ..5) => SectionId::DebugLoc,
            (ListKind::Locations, _) => SectionId::DebugLocLists,
        }
    }
}

/// One unit's lists of one kind.
pub(super) struct Lists<'a> {
    kind: ListKind,
    encoding: Encoding,
    pub(super) out: &'a mut Buffer,
    /// Where the unit's part of the section starts.
    start: usize,
    pub(super) expressions: ExpressionWriter,
}

impl<'a> Lists<'a> {
    pub(super) fn new(
        kind: ListKind,
        encoding: Encoding,
        out: &'a mut Buffer,
        expressions: ExpressionWriter,
    ) -> Lists<'a> {
        Lists { kind, encoding, start: out.len(), out, expressions }
    }

    /// Writes a list, in which no range is empty, and returns the attribute that refers to it.
    pub(super) fn add<'e>(
        &mut self,
        entries: impl Iterator<Item = (Bounds, Option<&'e Expression>)>,
    ) -> Result<Value> {
        let Encoding { version, address_size, .. } = self.encoding;
        if version >= 5 && self.out.len() == self.start {
            self.out.write_u32(0)?;
            self.out.write_u16(version)?;
            // No segments, and no table of offsets.
            self.out.write(&[address_size, 0, 0, 0, 0, 0])?;
        }
        let list = Value::offset(self.kind.section(version), self.out.len())?;
        for (bounds, expression) in entries {
            match version {
                ..5 => self.fixed_bounds(bounds)?,
                _ => self.coded_bounds(bounds)?,
            }
            let Some(expression) = expression else { continue };
            let size = self.expressions.size(expression) as u64;
            match version {
                ..5 => self.out.write_udata(size, 2)?,
                _ => self.out.number(size),
            }
            self.expressions.write(self.out, expression)?;
        }
        match version {
            ..5 => self.fixed_bounds(Bounds::OffsetPair { begin: 0, end: 0 })?,
            _ => self.out.write_u8(dw::DW_RLE_end_of_list.0)?,
        }
        Ok(list)
    }

    pub(super) fn finish(&mut self) -> Result {
        if self.encoding.version >= 5 && self.out.len() > self.start {
            self.out.end_length(self.start)?;
        }
        Ok(())
    }

    /// Before version 5, bounds are two words.
    fn fixed_bounds(&mut self, bounds: Bounds) -> Result {
        use gimli::write::Address::Constant;
        let size = self.encoding.address_size;
        let words = match bounds {
            Bounds::BaseAddress { address } => [Constant(u64::MAX >> (64 - 8 * size)), address],
            Bounds::OffsetPair { begin, end } => [Constant(begin), Constant(end)],
            Bounds::StartEnd { begin, end } => [begin, end],
            Bounds::StartLength { begin, length } => {
                [begin, crate::location::list::offset(begin, length)]
            }
        };
        Ok(words.into_iter().try_for_each(|word| self.out.write_address(word, size))?)
    }

    #[inline]
    fn coded_bounds(&mut self, bounds: Bounds) -> Result {
        let (out, size) = (&mut *self.out, self.encoding.address_size);
        let code = |range: gimli::DwRle, location: gimli::DwLle| match self.kind {
            ListKind::Ranges => range.0,
            ListKind::Locations => location.0,
        };
        match bounds {
            Bounds::BaseAddress { address } => {
                out.write_u8(code(dw::DW_RLE_base_address, dw::DW_LLE_base_address))?;
                out.write_address(address, size)?;
            }
            Bounds::OffsetPair { begin, end } => {
                out.write_u8(code(dw::DW_RLE_offset_pair, dw::DW_LLE_offset_pair))?;
                out.number(begin);
                out.number(end);
            }
            Bounds::StartEnd { begin, end } => {
                out.write_u8(code(dw::DW_RLE_start_end, dw::DW_LLE_start_end))?;
                out.write_address(begin, size)?;
                out.write_address(end, size)?;
            }
            Bounds::StartLength { begin, length } => {
                out.write_u8(code(dw::DW_RLE_start_length, dw::DW_LLE_start_length))?;
                out.write_address(begin, size)?;
                out.number(length);
            }
        }
        Ok(())
    }
}
