//! The addresses in code and data, and the relocations of the ELF ABI that stand for them.

use std::ops::RangeInclusive;
use varloc_target::{DataAddress, Reference, Referent, Relocation, Site};

const ABS64: u32 = 257;
const ABS32: u32 = 258;
const PREL64: u32 = 260;
const PREL32: u32 = 261;
/// Those of `movz` and `movk`.
const WIDE_MOVES: RangeInclusive<u32> = 263..=272;
const LITERAL: u32 = 273;
const NEAR_ADDRESS: u32 = 274;
const PAGE: u32 = 275;
const PAGE_UNCHECKED: u32 = 276;
const ADD_LOW: u32 = 277;
/// By the logarithm of the size that is loaded or stored.
const ACCESS_LOW: [u32; 5] = [278, 284, 285, 286, 299];
const TEST_BRANCH: u32 = 279;
const CONDITIONAL_BRANCH: u32 = 280;
const JUMP: u32 = 282;
const CALL: u32 = 283;
const RELATIVE_MOVES: RangeInclusive<u32> = 287..=293;
const GOT: RangeInclusive<u32> = 300..=313;
/// With those of signed offset tables.
const THREAD_LOCAL: RangeInclusive<u32> = 512..=600;

pub(crate) fn in_data(relocation: &Relocation) -> Option<DataAddress> {
    let (length, is_relative) = match relocation.kind {
        ABS64 => (8, false),
        ABS32 => (4, false),
        PREL64 => (8, true),
        PREL32 => (4, true),
        _ => return None,
    };
    Some(DataAddress { length, addend: relocation.addend, is_relative })
}

/// The address that the instruction `word` has at an offset, unless its relocation is of another kind.
pub(super) fn reference<'a>(
    word: u32,
    referent: Referent<'a>,
    flags: &str,
    site: &Site<'_>,
    at: u64,
) -> Option<Reference<'a>> {
    let Some(relocation) = site.relocation(at) else {
        let (_, distance) = relative(word)?;
        return Some(Reference::new(referent, None, (at as i64).wrapping_add(distance)));
    };
    let (kind, has) = (relocation.kind, |flag| {
        flags.split(", ").any(|it| it.strip_prefix("aarch64-") == Some(flag))
    });
    let is_right = if has("tls") {
        THREAD_LOCAL.contains(&kind)
    } else if has("got") {
        GOT.contains(&kind)
    } else if has("page") {
        matches!(kind, PAGE | PAGE_UNCHECKED)
    } else if has("pageoff") {
        Some(kind) == low_bits(word)
    } else {
        relative(word)
            .map_or(WIDE_MOVES.contains(&kind) || RELATIVE_MOVES.contains(&kind), |it| it.0 == kind)
    };
    is_right.then(|| Reference::new(referent, Some(relocation), relocation.addend))
}

/// The relocation of an instruction that counts from its own address, and the distance in it.
fn relative(word: u32) -> Option<(u32, i64)> {
    let signed =
        |low: u32, bits: u32| i64::from((word << (32 - low - bits)).cast_signed() >> (32 - bits));
    Some(match word >> 24 {
        0x14..0x18 => (JUMP, 4 * signed(0, 26)),
        0x94..0x98 => (CALL, 4 * signed(0, 26)),
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => (CONDITIONAL_BRANCH, 4 * signed(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => (TEST_BRANCH, 4 * signed(5, 14)),
        top if top & 0x3b == 0x18 => (LITERAL, 4 * signed(5, 19)),
        top if top & 0x9f == 0x10 => (NEAR_ADDRESS, 4 * signed(5, 19) + i64::from(word >> 29 & 3)),
        _ => return None,
    })
}

/// The relocation of an instruction that takes the low 12 bits of an address.
fn low_bits(word: u32) -> Option<u32> {
    let is_quadword = word & 0xc480_0000 == 0x0480_0000;
    match word >> 24 & 0x3b {
        0x11 => Some(ADD_LOW),
        0x39 => Some(ACCESS_LOW[if is_quadword { 4 } else { word as usize >> 30 }]),
        _ => None,
    }
}
