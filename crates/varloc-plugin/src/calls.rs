//! What each call passes, as the bytes of DWARF expressions. `cpp/CallSites.h` adds them to the unit.

use crate::points::Point;
use crate::programs::{FrameBase, without_base};
use smallvec::SmallVec;
use varloc_core::{InstId, RegisterFile};
use varloc_dwarf::gimli::leb128::write::Leb128;
use varloc_dwarf::gimli::{self as dw, DwOp};
use varloc_dwarf::location;
use varloc_expr::{Dialect, DwarfOp};
use varloc_machine::facts::ArgumentFacts;

type Bytes = SmallVec<[u8; 16]>;

pub(crate) struct CallSite {
    pub(crate) inst: InstId,
    /// The end of a tail call.
    pub(crate) after_jump: Option<Point>,
    pub(crate) arguments: Vec<Argument>,
}

pub(crate) struct Argument {
    pub(crate) register: Bytes,
    pub(crate) value: Bytes,
}

impl Argument {
    /// `None` unless the value can be written without base types.
    pub(crate) fn new(
        facts: &ArgumentFacts,
        file: &RegisterFile,
        dialect: Dialect,
        base: Option<FrameBase>,
    ) -> Option<Argument> {
        let [part] = file.dwarf_parts(facts.register)?[..] else { return None };
        let mut value = Bytes::new();
        for op in location::program(file, dialect, &facts.value)? {
            encode(without_base(op, base)?, &mut value)?;
        }
        (part.offset == 0).then(|| Argument { register: register(part.number), value })
    }
}

fn register(number: u16) -> Bytes {
    numbered(dw::DW_OP_reg0, dw::DW_OP_regx, number.into())
}

/// An operation that has a short form for the numbers below 32.
fn numbered(short: DwOp, long: DwOp, number: u64) -> Bytes {
    match number {
        ..32 => Bytes::from_slice(&[short.0 + number as u8]),
        _ => with(long, Leb128::unsigned(number).bytes()),
    }
}

fn with(op: DwOp, operand: &[u8]) -> Bytes {
    [op.0].iter().chain(operand).copied().collect()
}

fn encode(op: DwarfOp, out: &mut Bytes) -> Option<()> {
    out.extend(match op {
        DwarfOp::Simple(code) => with(DwOp(code), &[]),
        DwarfOp::Constu(value) => numbered(dw::DW_OP_lit0, dw::DW_OP_constu, value),
        DwarfOp::Consts(value) => with(dw::DW_OP_consts, Leb128::signed(value).bytes()),
        DwarfOp::PlusUconst(value) => with(dw::DW_OP_plus_uconst, Leb128::unsigned(value).bytes()),
        DwarfOp::Pick(depth) => with(dw::DW_OP_pick, &[depth]),
        DwarfOp::DerefSize(bytes) => with(dw::DW_OP_deref_size, &[bytes]),
        DwarfOp::BaseRegister(number, offset) => {
            let mut bytes = numbered(dw::DW_OP_breg0, dw::DW_OP_bregx, number.into());
            bytes.extend_from_slice(Leb128::signed(offset).bytes());
            bytes
        }
        // Every debugger takes GNU's form, in any version.
        DwarfOp::EntryValue(number) => {
            let inner = register(number);
            with(dw::DW_OP_GNU_entry_value, &[&[inner.len() as u8], &inner[..]].concat())
        }
        _ => return None,
    });
    Some(())
}
