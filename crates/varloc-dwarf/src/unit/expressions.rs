//! Writes encoded expressions into a section, with their relocations and the offsets of their types.
//!
//! A type's offset is a LEB128 number, on whose size the length of its expression depends. So it has
//! a fixed size, and is filled in once the unit's entries are written.

use super::Result;
use crate::RelocationTarget;
use crate::location::{Expression, Reference};
use crate::sections::Buffer;
use gimli::leb128::write::uleb128_size;
use gimli::write::{self, Writer};
use gimli::{Encoding, constants as dw};
use varloc_expr::BaseType;

/// Writes the expressions of one unit's part of one section.
pub(super) struct ExpressionWriter {
    address_size: u8,
    /// The size of a type's offset.
    type_size: usize,
    /// Where each of those goes.
    gaps: Vec<(usize, BaseType)>,
}

impl ExpressionWriter {
    /// The types come right after the unit's own entry. They are within 128 bytes of its start,
    /// unless its strings are in place.
    pub(super) fn new(encoding: Encoding, has_strings_in_place: bool) -> ExpressionWriter {
        let type_size = if has_strings_in_place { 4 } else { 1 };
        ExpressionWriter { address_size: encoding.address_size, type_size, gaps: Vec::new() }
    }

    #[inline]
    pub(super) fn size(&self, expression: &Expression) -> usize {
        let size = |reference: &Reference| match *reference {
            Reference::Address(_) | Reference::ThreadOffset(_) | Reference::BaseOffset(_) => {
                1 + usize::from(self.address_size)
            }
            Reference::Convert(_) => 1 + self.type_size,
            Reference::TypedRegister(number, _) => self.register_size(number),
            Reference::WideEntryValue(number) => 2 + self.register_size(number),
        };
        expression.bytes().len() + expression.references().map(size).sum::<usize>()
    }

    fn register_size(&self, number: u16) -> usize {
        1 + uleb128_size(number.into()) + self.type_size
    }

    #[inline]
    pub(super) fn write(&mut self, out: &mut Buffer, expression: &Expression) -> Result {
        for (bytes, reference) in expression.parts() {
            out.bytes.extend_from_slice(bytes);
            if let Some(&reference) = reference {
                self.reference(out, reference)?;
            }
        }
        Ok(())
    }

    fn reference(&mut self, out: &mut Buffer, reference: Reference) -> Result {
        match reference {
            Reference::Address(address) => {
                out.write_u8(dw::DW_OP_addr.0)?;
                out.write_address(address, self.address_size)?;
            }
            Reference::ThreadOffset(offset) | Reference::BaseOffset(offset) => {
                let op = if self.address_size == 8 { dw::DW_OP_const8u } else { dw::DW_OP_const4u };
                out.write_u8(op.0)?;
                let first = out.relocations.len();
                out.write_address(offset, self.address_size)?;
                for relocation in &mut out.relocations[first..] {
                    match (reference, relocation.target) {
                        (Reference::ThreadOffset(_), RelocationTarget::Symbol(symbol)) => {
                            relocation.target = RelocationTarget::ThreadSymbol(symbol)
                        }
                        _ => relocation.is_base_relative = true,
                    }
                }
            }
            Reference::Convert(_) => out.write_u8(dw::DW_OP_convert.0)?,
            Reference::TypedRegister(number, _) | Reference::WideEntryValue(number) => {
                if let Reference::WideEntryValue(_) = reference {
                    out.write(&[dw::DW_OP_entry_value.0, self.register_size(number) as u8])?;
                }
                out.write_u8(dw::DW_OP_regval_type.0)?;
                out.number(number.into());
            }
        }
        if let Some(ty) = reference.base_type() {
            self.gaps.push((out.len(), ty));
            out.write(&[0; 4][..self.type_size])?;
        }
        Ok(())
    }

    /// The types that were referred to, with repeats.
    pub(super) fn types(&self) -> impl Iterator<Item = BaseType> {
        self.gaps.iter().map(|&(_, ty)| ty)
    }

    pub(super) fn fill_types(
        &self,
        out: &mut Buffer,
        offset_of: impl Fn(BaseType) -> usize,
    ) -> Result {
        for &(at, ty) in &self.gaps {
            let offset = offset_of(ty);
            if offset >> (7 * self.type_size) != 0 {
                return Err(write::Error::ValueTooLarge.into());
            }
            for (index, byte) in out.bytes[at..][..self.type_size].iter_mut().enumerate() {
                let has_more = index + 1 < self.type_size;
                *byte = (offset >> (7 * index)) as u8 & 0x7f | u8::from(has_more) << 7;
            }
        }
        Ok(())
    }
}
