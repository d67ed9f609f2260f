//! The fields of instructions and pool entries that hold an address, and their relocations.

use varloc_target::{DataAddress, InstructionSet, Label, Reference, Referent, Relocation, Site};

const R_ARM_ABS32: u32 = 2;
const R_ARM_REL32: u32 = 3;
const R_ARM_SBREL32: u32 = 9;
const R_ARM_THM_CALL: u32 = 10;
const R_ARM_CALL: u32 = 28;
const R_ARM_JUMP24: u32 = 29;
const R_ARM_THM_JUMP24: u32 = 30;
const R_ARM_MOVW_ABS_NC: u32 = 43;
const R_ARM_MOVW_PREL_NC: u32 = 45;
const R_ARM_THM_MOVW_ABS_NC: u32 = 47;
const R_ARM_THM_MOVW_PREL_NC: u32 = 49;
const R_ARM_THM_JUMP19: u32 = 51;
const R_ARM_MOVW_BREL_NC: u32 = 84;
const R_ARM_THM_MOVW_BREL_NC: u32 = 87;
const R_ARM_GOT_PREL: u32 = 96;
const R_ARM_THM_JUMP11: u32 = 102;
const R_ARM_THM_JUMP8: u32 = 103;
const R_ARM_TLS_GD32: u32 = 104;
const R_ARM_TLS_IE32: u32 = 107;
const R_ARM_TLS_LE32: u32 = 108;
const R_ARM_THM_ALU_ABS_G0_NC: u32 = 132;

const ALWAYS: i32 = 14;

/// Where an instruction keeps an address.
pub(super) struct AddressField {
    /// Its bits in the word.
    pub(super) mask: u32,
    /// The number in them.
    value: i32,
    meaning: Meaning,
}

enum Meaning {
    /// A distance from the program counter, or the addend of this kind of relocation.
    Branch(Option<u32>),
    /// A distance from the program counter rounded down to a word.
    Literal,
    /// Half of an address.
    Half { is_high: bool },
    /// One byte of an address.
    Byte,
}

impl AddressField {
    /// The field in a word of this opcode; `None` if it has none.
    pub(super) fn of(opcode: &str, word: u32) -> Option<AddressField> {
        use Meaning::*;
        let bits = |from: u32, count: u32| (word >> from & ((1 << count) - 1)) as i32;
        let signed = |value: i32, count: u32| value << (32 - count) >> (32 - count);
        let negated_if = |is_negative: bool, value: i32| if is_negative { -value } else { value };
        let offset = |magnitude: i32| negated_if(bits(23, 1) == 0, magnitude);
        let arm_branch = || signed(bits(0, 24) << 2, 26);
        let thumb_branch = || {
            let sign = bits(26, 1);
            let [first, second] = [13, 11].map(|at| 1 ^ bits(at, 1) ^ sign);
            signed(
                sign << 24 | first << 23 | second << 22 | bits(16, 10) << 12 | bits(0, 11) << 1,
                25,
            )
        };
        let thumb_twelve = || bits(26, 1) << 11 | bits(12, 3) << 8 | bits(0, 8);
        let low_overhead = || bits(1, 10) << 2 | bits(11, 1) << 1;
        let (mask, value, meaning) = match opcode {
            "BL_pred" if bits(28, 4) == ALWAYS => return AddressField::of("BL", word),
            "Bcc" | "BL_pred" => (0xff_ffff, arm_branch(), Branch(Some(R_ARM_JUMP24))),
            "BL" => (0xff_ffff, arm_branch(), Branch(Some(R_ARM_CALL))),
            "BLXi" => (0x1ff_ffff, arm_branch() | bits(24, 1) << 1, Branch(Some(R_ARM_CALL))),
            "tB" => (0x7ff, signed(bits(0, 11) << 1, 12), Branch(Some(R_ARM_THM_JUMP11))),
            "tBcc" => (0xff, signed(bits(0, 8) << 1, 9), Branch(Some(R_ARM_THM_JUMP8))),
            "tCBZ" | "tCBNZ" => (0x2f8, bits(9, 1) << 6 | bits(3, 5) << 1, Branch(None)),
            "t2B" => (0x7ff_2fff, thumb_branch(), Branch(Some(R_ARM_THM_JUMP24))),
            "tBL" | "tBLXi" => (0x7ff_2fff, thumb_branch(), Branch(Some(R_ARM_THM_CALL))),
            "t2Bcc" => {
                let high = bits(26, 1) << 20 | bits(11, 1) << 19 | bits(13, 1) << 18;
                let value = signed(high | bits(16, 6) << 12 | bits(0, 11) << 1, 21);
                (0x43f_2fff, value, Branch(Some(R_ARM_THM_JUMP19)))
            }
            "t2WLS" | "MVE_WLSTP_8" | "MVE_WLSTP_16" | "MVE_WLSTP_32" | "MVE_WLSTP_64" => {
                (0xffe, low_overhead(), Branch(None))
            }
            "t2LE" | "t2LEUpdate" | "MVE_LETP" => (0xffe, -low_overhead(), Branch(None)),
            "LDRi12" | "LDRcp" | "t2LDRpci" => (0x80_0fff, offset(bits(0, 12)), Literal),
            "VLDRD" | "VLDRS" => (0x80_00ff, offset(4 * bits(0, 8)), Literal),
            "VLDRH" => (0x80_00ff, offset(2 * bits(0, 8)), Literal),
            "tLDRpci" | "tADR" => (0xff, 4 * bits(0, 8), Literal),
            // These are an addition or a subtraction, which two bits tell apart.
            "ADR" if bits(22, 1) != bits(23, 1) => {
                let magnitude = bits(0, 8).rotate_right(2 * bits(8, 4) as u32);
                (0xc0_0fff, magnitude.wrapping_mul(offset(1)), Literal)
            }
            "t2ADR" if bits(21, 1) == bits(23, 1) => {
                (0x4a0_70ff, negated_if(bits(23, 1) == 1, thumb_twelve()), Literal)
            }
            "MOVi16" | "MOVTi16" => {
                (0xf_0fff, bits(16, 4) << 12 | bits(0, 12), Half { is_high: opcode == "MOVTi16" })
            }
            "t2MOVi16" | "t2MOVTi16" => {
                let is_high = opcode == "t2MOVTi16";
                (0x40f_70ff, bits(16, 4) << 12 | thumb_twelve(), Half { is_high })
            }
            "tMOVi8" | "tADDi8" => (0xff, bits(0, 8), Byte),
            _ => return None,
        };
        Some(AddressField { mask, value, meaning })
    }

    /// The address that the field of the instruction at an offset refers to; `None` if its
    /// relocation is not the one that the operand's flags ask for.
    pub(super) fn reference<'a>(
        &self,
        (referent, flags): (Referent<'a>, &str),
        anchor: Option<Label>,
        site: &Site<'_>,
        at: u64,
    ) -> Option<Reference<'a>> {
        let is_thumb = site.set == InstructionSet::Compact;
        let (relocation, value) = (site.relocation(at), i64::from(self.value));
        let (place, ahead) = (at as i64, pc_distance(site.set) as i64);
        let (kind, offset, mask) = match (&self.meaning, relocation) {
            (Meaning::Branch(_), None) => (None, place + ahead + value, u32::MAX),
            (Meaning::Branch(kind), Some(_)) => (*kind, ahead + value, u32::MAX),
            (Meaning::Literal, _) => (None, ((place + ahead) & !3) + value, u32::MAX),
            (&Meaning::Half { is_high }, None) => {
                let shift = if is_high { 16 } else { 0 };
                (None, value << shift, 0xffff << shift)
            }
            (&Meaning::Half { is_high }, Some(_)) => {
                let [arm, thumb] = match anchor {
                    Some(_) => [R_ARM_MOVW_PREL_NC, R_ARM_THM_MOVW_PREL_NC],
                    None if flags.contains("sbrel") => [R_ARM_MOVW_BREL_NC, R_ARM_THM_MOVW_BREL_NC],
                    None => [R_ARM_MOVW_ABS_NC, R_ARM_THM_MOVW_ABS_NC],
                };
                // Each `MOVT` kind follows its `MOVW`.
                let kind = if is_thumb { thumb } else { arm } + u32::from(is_high);
                (Some(kind), if anchor.is_some() { value - place } else { value }, 0xffff)
            }
            (Meaning::Byte, _) => {
                let bytes = ["lo-0-7", "lo-8-15", "hi-0-7", "hi-8-15"];
                let byte = bytes.iter().position(|it| flags.contains(it))? as u32;
                (Some(R_ARM_THM_ALU_ABS_G0_NC + byte), value, 0xff)
            }
        };
        let mut reference = Reference::new(referent, relocation, offset);
        (reference.anchor, reference.mask) = (anchor, mask.into());
        (relocation.map(|it| it.kind) == kind).then_some(reference)
    }
}

/// How far ahead of an instruction it reads the program counter.
pub(super) fn pc_distance(set: InstructionSet) -> u64 {
    if set == InstructionSet::Compact { 4 } else { 8 }
}

pub(crate) fn in_data(relocation: &Relocation, word: u32) -> Option<DataAddress> {
    let is_relative = relocation.kind == R_ARM_REL32;
    let address = DataAddress { length: 4, addend: (word as i32).into(), is_relative };
    (is_relative || relocation.kind == R_ARM_ABS32).then_some(address)
}

/// The address that the word at an offset refers to, as a pool entry such as
/// `name(GOT_PREL)-(LPC4+8-.)`.
pub(super) fn in_pool<'a>(
    value: &'a str,
    word: u32,
    site: &Site<'_>,
    at: u64,
) -> Option<Reference<'a>> {
    const MODIFIERS: [(&str, u32); 5] = [
        ("(GOT_PREL)", R_ARM_GOT_PREL),
        ("(tlsgd)", R_ARM_TLS_GD32),
        ("(gottpoff)", R_ARM_TLS_IE32),
        ("(tpoff)", R_ARM_TLS_LE32),
        ("(SBREL)", R_ARM_SBREL32),
    ];
    let (value, anchor) = match value.rsplit_once("-(LPC") {
        Some((value, rest)) => (value, Some(Label::Pc(rest.split('+').next()?.parse().ok()?))),
        None => (value, None),
    };
    let modified = MODIFIERS.iter().find_map(|&(it, kind)| Some((value.strip_suffix(it)?, kind)));
    let plain = if anchor.is_some() { R_ARM_REL32 } else { R_ARM_ABS32 };
    let (name, kind) = modified.unwrap_or((value, plain));
    // MIR gives no name for a block's address, or for a global that has none.
    let relocation = site.relocation(at);
    let referent = match name {
        "" if relocation.is_none() => Referent::TakenBlock,
        _ if name.starts_with("ptr blockaddress(") => Referent::TakenBlock,
        _ if name.is_empty() || name.starts_with("%bb.") => Referent::Unknown,
        _ => Referent::Symbol { name, offset: 0 },
    };
    let place = if anchor.is_some() && relocation.is_some() { at as i64 } else { 0 };
    let mut reference = Reference::new(referent, relocation, i64::from(word) - place);
    (reference.anchor, reference.mask) = (anchor, u32::MAX.into());
    relocation.map_or(kind == R_ARM_REL32, |it| it.kind == kind).then_some(reference)
}
