//! The functions of the C library that passes fold, and that must therefore give their true result.

use super::Machine;
use crate::report::Obstacle;
use crate::value::Scalar;
use crate::{floats, integers};
use varloc_ir::ssa::Type;

impl Machine<'_> {
    /// The result, `width` bits wide, if `name` is such a function.
    pub(super) fn library_call(
        &mut self,
        name: &str,
        width: u32,
        arguments: &[Scalar],
    ) -> Result<Option<Scalar>, Obstacle> {
        let bits = match (name, arguments) {
            ("strlen", &[text]) => self.find(text, 0, None)?.unwrap_or_default(),
            ("strchr", &[text, byte]) => {
                self.find(text, byte.bits as u8, None)?.map_or(0, |index| text.bits + index)
            }
            ("memchr", &[text, byte, length]) => {
                let found = self.find(text, byte.bits as u8, Some(length.bits))?;
                found.map_or(0, |index| text.bits + index)
            }
            ("strcmp", &[a, b]) => self.order([a, b], u128::MAX, true)?,
            ("strncmp", &[a, b, length]) => self.order([a, b], length.bits, true)?,
            ("memcmp" | "bcmp", &[a, b, length]) => self.order([a, b], length.bits, false)?,
            ("abs" | "labs" | "llabs", &[value]) => {
                return Ok(integers::intrinsic("abs", width, &[value, Scalar::new(1)]));
            }
            ("fabs" | "floor" | "ceil", [_]) => {
                return Ok(floats::intrinsic(name, width, arguments));
            }
            _ => return Ok(None),
        };
        Ok(Some(Scalar::derived(bits, width, arguments)))
    }

    fn character(&mut self, text: Scalar, index: u128) -> Result<u8, Obstacle> {
        self.spend(1)?;
        let address =
            self.memory.reach(Scalar { bits: text.bits.wrapping_add(index), ..text }, 1)?;
        let byte = self.memory.read(address, 8, |world| world.scalar(Type::Int(8), 8));
        Ok(byte.defined().ok_or(Obstacle::undefined("an undefined string"))? as u8)
    }

    /// The index of a byte among the first `length`, or else in a string with its terminator.
    fn find(
        &mut self,
        text: Scalar,
        wanted: u8,
        length: Option<u128>,
    ) -> Result<Option<u128>, Obstacle> {
        for index in 0..length.unwrap_or(u128::MAX) {
            match self.character(text, index)? {
                byte if byte == wanted => return Ok(Some(index)),
                0 if length.is_none() => break,
                _ => {}
            }
        }
        Ok(None)
    }

    /// The difference of the first bytes that differ.
    fn order(
        &mut self,
        [a, b]: [Scalar; 2],
        length: u128,
        ends_at_zero: bool,
    ) -> Result<u128, Obstacle> {
        for index in 0..length {
            let (x, y) = (self.character(a, index)?, self.character(b, index)?);
            if x != y || x == 0 && ends_at_zero {
                return Ok(u128::from(x).wrapping_sub(y.into()));
            }
        }
        Ok(0)
    }
}
