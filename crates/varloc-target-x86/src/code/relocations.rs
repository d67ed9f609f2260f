//! The fields of an instruction that hold a number or an address, and their relocations.

use varloc_target::{DataAddress, Field, Reference, Referent, Relocation, Site};

const R_X86_64_64: u32 = 1;
const R_X86_64_PC32: u32 = 2;
const R_X86_64_PLT32: u32 = 4;
const R_X86_64_GOTPCREL: u32 = 9;
const R_X86_64_32: u32 = 10;
const R_X86_64_32S: u32 = 11;
const R_X86_64_16: u32 = 12;
const R_X86_64_8: u32 = 14;
const R_X86_64_DTPOFF64: u32 = 17;
const R_X86_64_TPOFF64: u32 = 18;
const R_X86_64_TLSGD: u32 = 19;
const R_X86_64_TLSLD: u32 = 20;
const R_X86_64_DTPOFF32: u32 = 21;
const R_X86_64_GOTTPOFF: u32 = 22;
const R_X86_64_TPOFF32: u32 = 23;
const R_X86_64_PC64: u32 = 24;
const R_X86_64_GOTOFF64: u32 = 25;
const R_X86_64_GOTPC32: u32 = 26;
const R_X86_64_GOT64: u32 = 27;
const R_X86_64_GOTPC32_TLSDESC: u32 = 34;
const R_X86_64_GOTPCRELX: u32 = 41;
const R_X86_64_REX_GOTPCRELX: u32 = 42;

/// The flags of a descriptor's address, for which MIR has none.
pub(super) const TLS_DESCRIPTOR: &str = "descriptor";

/// A displacement or an immediate, which starts at the offset `at` of the section.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Absolute {
        at: u64,
        bits: u32,
        is_signed: bool,
        value: u64,
    },
    /// It counts from the end of the instruction.
    Relative {
        at: u64,
        end: u64,
        target: u64,
    },
}

impl Place {
    pub(super) fn holds(self, number: i64) -> bool {
        match self {
            Place::Absolute { bits, value, .. } => (value ^ number as u64) << (64 - bits) == 0,
            Place::Relative { end, target, .. } => target == end.wrapping_add_signed(number),
        }
    }

    /// The address that the field gives an operand; `None` if its relocation is not one that the
    /// operand asks for.
    pub(super) fn reference<'a>(self, field: Field<'a>, site: &Site<'_>) -> Option<Reference<'a>> {
        let Field::Address { referent, flags } = field else { return None };
        let (Place::Absolute { at, .. } | Place::Relative { at, .. }) = self;
        let relocation = site.relocation(at);
        let kinds = match referent {
            Referent::Symbol { name: "_GLOBAL_OFFSET_TABLE_", .. } if flags.is_empty() => {
                Some(&[R_X86_64_GOTPC32][..])
            }
            _ => self.kinds(flags),
        };
        let Some(kinds) = kinds else {
            return Some(Reference::new(Referent::Unknown, relocation, 0));
        };
        let offset = match (self, relocation) {
            (Place::Relative { target, .. }, None) if matches!(flags, "" | "x86-plt") => {
                target as i64
            }
            (_, Some(it)) if !kinds.contains(&it.kind) || !self.holds(0) => return None,
            (Place::Relative { end, .. }, Some(it)) => it.addend.wrapping_add((end - at) as i64),
            (Place::Absolute { .. }, Some(it)) => it.addend,
            (_, None) => return None,
        };
        Some(Reference::new(referent, relocation, offset))
    }

    /// The relocations that an operand's flags can give; `None` if the flags are not known.
    fn kinds(self, flags: &str) -> Option<&'static [u32]> {
        Some(match flags {
            "" | "x86-plt" => match self {
                Place::Relative { .. } => &[R_X86_64_PC32, R_X86_64_PLT32],
                Place::Absolute { is_signed: true, .. } => &[R_X86_64_32S],
                Place::Absolute { bits: 64, .. } => &[R_X86_64_64],
                Place::Absolute { .. } => &[R_X86_64_32, R_X86_64_16, R_X86_64_8],
            },
            "x86-gotpcrel" | "x86-gotpcrel-norelax" => {
                &[R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX]
            }
            "x86-got" => &[R_X86_64_GOT64],
            "x86-gotoff" => &[R_X86_64_GOTOFF64],
            "x86-tlsgd" => &[R_X86_64_TLSGD],
            TLS_DESCRIPTOR => &[R_X86_64_GOTPC32_TLSDESC],
            "x86-tlsld" => &[R_X86_64_TLSLD],
            "x86-gottpoff" => &[R_X86_64_GOTTPOFF],
            "x86-tpoff" => &[R_X86_64_TPOFF32, R_X86_64_TPOFF64],
            "x86-dtpoff" => &[R_X86_64_DTPOFF32, R_X86_64_DTPOFF64],
            _ => return None,
        })
    }
}

pub(crate) fn in_data(relocation: &Relocation) -> Option<DataAddress> {
    let (length, is_relative) = match relocation.kind {
        R_X86_64_64 => (8, false),
        R_X86_64_PC64 => (8, true),
        R_X86_64_PC32 => (4, true),
        _ => return None,
    };
    Some(DataAddress { length, addend: relocation.addend, is_relative })
}
