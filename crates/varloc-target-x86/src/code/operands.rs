//! Compares an instruction's operands in MIR with the decoder's.
//!
//! Both list them in Intel's order. MIR also has each result that is tied to a source, the mask,
//! the condition and the rounding mode, and leaves out the registers that the opcode fixes.

use super::names;
use super::relocations::Place;
use iced_x86::{
    ConstantOffsets, EncodingKind, Instruction, Mnemonic, OpKind, Register, RoundingControl,
};
use smallvec::SmallVec;
use varloc_target::{Field, Reference, Site};

/// An address is a base, a scale, an index, a displacement and a segment.
const ADDRESS_FIELDS: usize = 5;

pub(super) type Fields<'a> = SmallVec<[Field<'a>; 10]>;
pub(super) type References<'a> = SmallVec<[Reference<'a>; 1]>;

/// A decoded instruction, and where it is.
pub(super) struct Code<'s> {
    pub(super) instruction: Instruction,
    pub(super) constants: ConstantOffsets,
    pub(super) site: &'s Site<'s>,
}

impl Code<'_> {
    /// The references of this code, if it is that of an instruction with the same mnemonic.
    /// `rest` is what follows the mnemonic in the opcode.
    pub(super) fn compare<'a>(
        &self,
        opcode: &str,
        rest: &str,
        mut fields: Fields<'a>,
    ) -> Option<References<'a>> {
        let code = &self.instruction;
        if !self.has_prefixes(opcode) || !self.has_width(opcode, rest) {
            return None;
        }
        if code.op_mask() != Register::None {
            let mask = Field::register(names::register(code.op_mask()));
            let is_mask = |it: &Field<'_>| matches!(it, Field::Register { name, is_def: false } if name.starts_with('k'));
            let at = fields.iter().position(is_mask)?;
            (fields.remove(at) == mask).then_some(())?;
        }
        if code.rounding_control() != RoundingControl::None {
            let mode = code.rounding_control() as i64 - RoundingControl::RoundToNearest as i64;
            (fields.pop()?.as_immediate()? & 3 == mode).then_some(())?;
        }

        let mut named: SmallVec<[u32; 5]> =
            (0..code.op_count()).filter(|&at| !self.is_fixed(at, rest)).collect();
        let size = |&at: &u32| if code.op_kind(at) == OpKind::Memory { ADDRESS_FIELDS } else { 1 };
        let (tied, fields) =
            fields.split_at(fields.len().checked_sub(named.iter().map(size).sum())?);
        if !tied.iter().all(|it| matches!(it, Field::Register { is_def: true, .. })) {
            return None;
        }
        self.in_order(&named, fields).or_else(|| {
            let [first, second] = self.swappable(opcode, fields)?;
            (second < named.len()).then(|| named.swap(first, second))?;
            self.in_order(&named, fields)
        })
    }

    fn has_prefixes(&self, opcode: &str) -> bool {
        let code = &self.instruction;
        let is_locked = ["LOCK_", "LCMPXCHG", "LXADD"].iter().any(|it| opcode.starts_with(it))
            || opcode.ends_with("Locked");
        let has_b = code.is_broadcast()
            || code.suppress_all_exceptions()
            || code.rounding_control() != RoundingControl::None;
        let is_evex = code.encoding() == EncodingKind::EVEX;
        code.has_lock_prefix() == is_locked
            && code.has_rep_prefix() == opcode.starts_with("REP_")
            && !code.has_repne_prefix()
            && (!opcode.ends_with("_NT") || code.segment_prefix() == Register::DS)
            && (!is_evex || code.zeroing_masking() == opcode.contains("kz"))
            && (!is_evex || has_b == opcode.contains('b'))
    }

    /// Where no register tells how much memory is accessed, the opcode's name does.
    fn has_width(&self, opcode: &str, rest: &str) -> bool {
        let code = &self.instruction;
        if !code.op_kinds().any(|it| it == OpKind::Memory) {
            return true;
        }
        let number = |text: &str| {
            text[..text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len())].parse().ok()
        };
        let bits: Option<usize> = match rest.split_once('m') {
            _ if opcode.contains("SI642S") => Some(64),
            _ if opcode.contains("SI2S") => Some(32),
            _ if opcode.starts_with(['V', 'K']) || opcode.contains("2SI") => None,
            _ if opcode.starts_with("MMX_") || code.mnemonic() == Mnemonic::Lea => None,
            Some((before, after)) => number(after).or(number(before)),
            None => number(rest),
        };
        let bits = bits.filter(|it| matches!(it, 8 | 16 | 32 | 64 | 80));
        bits.is_none_or(|bits| [0, bits].contains(&(8 * code.memory_size().size())))
    }

    /// Whether the opcode fixes an operand, so that MIR has it as an implicit one at most.
    fn is_fixed(&self, at: u32, rest: &str) -> bool {
        let code = &self.instruction;
        let is_last = at + 1 == code.op_count();
        let is_string = |kind| (OpKind::MemorySegSI..=OpKind::MemoryESRDI).contains(&kind);
        let form = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        match (code.op_kind(at), code.op_register(at)) {
            _ if code.op_kinds().any(is_string) => true,
            (OpKind::Immediate8, _) => matches!(form, "r1" | "m1") && code.immediate8() == 1,
            (OpKind::Register, Register::CL) => is_last && form.ends_with("CL"),
            (OpKind::Register, Register::ST0) => match rest {
                "rST0" => at == 1,
                "rr" => false,
                _ => at == 0 && code.op_count() == 2,
            },
            (OpKind::Register, Register::AL | Register::AX | Register::EAX | Register::RAX) => {
                let has_short_form = form.starts_with('i') && code.op_count() == 2;
                has_short_form && at == 0
                    || form == "ar" && is_last
                    || code.mnemonic() == Mnemonic::Fnstsw
            }
            _ => false,
        }
    }

    /// The two operands that may be encoded the other way round.
    fn swappable(&self, opcode: &str, fields: &[Field<'_>]) -> Option<[usize; 2]> {
        const ORDERED: [&str; 16] = [
            "SUB", "DIV", "ANDN", "UNPCK", "PACK", "CMPGT", "SHUF", "PSLL", "PSR", "MOV", "CVT",
            "SQRT", "VMAXP", "VMAXS", "VMINP", "VMINS",
        ];
        let is_low = |at: usize| matches!(fields.get(at), Some(Field::Register { name, .. }) if name.len() == 4 && name.as_bytes()[3] < b'8');
        // The printer turns commutative sources round where that gives the shorter VEX prefix.
        let is_shortened = self.instruction.encoding() == EncodingKind::VEX
            && is_low(1)
            && !is_low(2)
            && !ORDERED.iter().any(|it| opcode.contains(it));
        match self.instruction.mnemonic() {
            Mnemonic::Xchg => Some([0, 1]),
            Mnemonic::Xadd if opcode.starts_with('L') || opcode.ends_with('m') => Some([0, 1]),
            _ => is_shortened.then_some([1, 2]),
        }
    }

    fn in_order<'a>(&self, named: &[u32], mut fields: &[Field<'a>]) -> Option<References<'a>> {
        let (code, mut references) = (&self.instruction, References::new());
        for &at in named {
            let kind = code.op_kind(at);
            let own =
                fields.split_off(..if kind == OpKind::Memory { ADDRESS_FIELDS } else { 1 })?;
            let immediate = code.ip() + self.constants.immediate_offset() as u64;
            let (field, place) = match kind {
                OpKind::Register => {
                    is_register(own[0], code.op_register(at)).then_some(())?;
                    continue;
                }
                OpKind::Memory => (own[3], self.address(own)?),
                OpKind::NearBranch64 => {
                    let target = code.near_branch64();
                    (own[0], Place::Relative { at: immediate, end: code.next_ip(), target })
                }
                _ => {
                    let bits = match kind {
                        OpKind::Immediate8 | OpKind::Immediate8_2nd => 8,
                        OpKind::Immediate16 | OpKind::Immediate8to16 => 16,
                        OpKind::Immediate64 => 64,
                        _ => 32,
                    };
                    (
                        own[0],
                        Place::Absolute {
                            at: immediate,
                            bits,
                            is_signed: kind == OpKind::Immediate32to64,
                            value: code.try_immediate(at).ok()?,
                        },
                    )
                }
            };
            match field {
                Field::Immediate(value) => place.holds(value).then_some(())?,
                _ => references.push(place.reference(field, self.site)?),
            }
        }
        Some(references)
    }

    /// The place of the displacement, if the rest of the address is the same.
    fn address(&self, fields: &[Field<'_>]) -> Option<Place> {
        let code = &self.instruction;
        let &[base, scale, index, _, segment] = fields else { return None };
        // The other segments mean nothing here, and the assembler pads with their prefixes.
        let prefix =
            Some(code.segment_prefix()).filter(|it| matches!(it, Register::FS | Register::GS));
        let is_same = is_register(base, code.memory_base())
            && is_register(index, code.memory_index())
            && (index == Field::NoRegister
                || scale == Field::Immediate(code.memory_index_scale().into()))
            && (is_register(segment, prefix.unwrap_or_default())
                || is_register(segment, code.segment_prefix()));
        let (at, value) =
            (code.ip() + self.constants.displacement_offset() as u64, code.memory_displacement64());
        is_same.then_some(match code.is_ip_rel_memory_operand() {
            true => Place::Relative { at, end: code.next_ip(), target: value },
            false => Place::Absolute { at, bits: 32, is_signed: true, value },
        })
    }
}

fn is_register(field: Field<'_>, register: Register) -> bool {
    match field {
        // A pair of masks goes by its first.
        Field::Register { name, .. } => name
            .strip_prefix(names::register(register))
            .is_some_and(|it| it.is_empty() || it.starts_with('_')),
        Field::NoRegister => register == Register::None,
        _ => false,
    }
}
