//! Decodes the few forms of location that llc writes for PTX. gimli's decoder cannot, as it takes a
//! register's number to have 16 bits.

use super::assemble::{Assembled, Symbol};
use crate::ptx::FRAME_REGISTERS;
use gimli::{DwOp, EndianSlice, LittleEndian, Reader, constants as dw};
use varloc_expr::Fragment;

pub(super) type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// A variable, or a fragment of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) place: Place,
    pub(super) fragment: Option<Fragment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Register { name: String, addend: i64 },
    Memory { base: Base, offset: i64 },
    Constant(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Depot,
    Register(String),
}

impl Place {
    /// The register that must keep its value.
    pub(super) fn register(&self) -> Option<&str> {
        match self {
            Place::Register { name, .. } | Place::Memory { base: Base::Register(name), .. } => {
                Some(name)
            }
            _ => None,
        }
    }
}

fn register(bytes: &mut Bytes<'_>) -> Option<String> {
    let letters = bytes.read_uleb128().ok()?.to_be_bytes();
    String::from_utf8(letters.into_iter().skip_while(|&letter| letter == 0).collect()).ok()
}

/// The pieces of a location, or `None` if it has any other form.
pub(super) fn decode(
    mut bytes: Bytes<'_>,
    address_size: u8,
    file: &Assembled<'_>,
) -> Option<Vec<Piece>> {
    let (mut pieces, mut place, mut done) = (Vec::new(), None, 0u64);
    while let Ok(code) = bytes.read_u8() {
        place = Some(match (DwOp(code), place.take()) {
            (dw::DW_OP_regx, None) => Place::Register { name: register(&mut bytes)?, addend: 0 },
            (dw::DW_OP_bregx, None) => {
                let name = register(&mut bytes)?;
                let is_frame = FRAME_REGISTERS.contains(&&*name);
                let base = if is_frame { Base::Depot } else { Base::Register(name) };
                Place::Memory { base, offset: bytes.read_sleb128().ok()? }
            }
            (dw::DW_OP_addr, None) => match file.symbol(bytes.read_address(address_size).ok()?)? {
                Symbol::Depot => Place::Memory { base: Base::Depot, offset: 0 },
                Symbol::Code { .. } => return None,
            },
            (dw::DW_OP_plus_uconst, Some(Place::Memory { base, offset })) => {
                let offset = offset.checked_add_unsigned(bytes.read_uleb128().ok()?)?;
                Place::Memory { base, offset }
            }
            // In DWARF 2 llc leaves out the `DW_OP_stack_value` that would make these constants.
            (dw::DW_OP_constu, None) => Place::Constant(bytes.read_uleb128().ok()?),
            (dw::DW_OP_consts, None) => Place::Constant(bytes.read_sleb128().ok()? as u64),
            (op, None) if (dw::DW_OP_lit0..=dw::DW_OP_lit31).contains(&op) => {
                Place::Constant((code - dw::DW_OP_lit0.0).into())
            }
            (dw::DW_OP_not, Some(Place::Constant(value))) => Place::Constant(!value),
            (dw::DW_OP_stack_value, Some(constant @ Place::Constant(_))) => constant,
            (dw::DW_OP_piece, place) => {
                let bits = bytes.read_uleb128().ok()?.checked_mul(8)?;
                let fragment = Some(Fragment { offset: done, bits });
                pieces.extend(place.map(|place| Piece { place, fragment }));
                done = done.checked_add(bits)?;
                continue;
            }
            _ => return None,
        });
    }
    match place {
        Some(place) => (done == 0).then(|| vec![Piece { place, fragment: None }]),
        None => Some(pieces),
    }
}
