//! Integers of 1 to 128 bits, held zero-extended.

/// The number whose low `bits` are set.
pub(crate) fn mask(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits).unwrap_or(0)
}
