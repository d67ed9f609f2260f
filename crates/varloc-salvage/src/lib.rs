//! Keeps variables visible when an optimizer deletes the instructions that computed them, as LLVM's
//! `salvageDebugInfo` does.
//!
//! The host describes the deleted instruction as a [`Definition`] and passes in its debug uses.
//! [`salvage`] rewrites each use in terms of the instruction's operands, with exact width, sign and
//! wrapping, or marks it unavailable. A value is any handle that the host chooses.
//!
//! ```
//! use varloc_expr::Expr;
//! use varloc_salvage::{Binary, DebugUse, Definition, Operand, Options, salvage};
//!
//! // `tenth = a / 10` is dead, and one variable shows it.
//! let definition = Definition::Binary(Binary::SignedDiv, Operand::value("a", 32), Operand::constant(10, 32));
//! let mut uses = vec![DebugUse::new((), Expr::default(), [Operand::value("tenth", 32)], Some(32))];
//! salvage(&"tenth", &definition, &mut uses, &Options::new(64));
//!
//! assert_eq!(uses[0].operands[..], [Operand::value("a", 32)]);
//! let a = varloc_expr::Integer::new(-100i32 as u128, 32);
//! let Ok(varloc_expr::Evaluated::Value(shown)) = uses[0].expr.evaluate(&[a], 64, |_, _| None) else {
//!     unreachable!()
//! };
//! assert_eq!(shown.to_width(32) as i32, -10);
//! ```

mod compute;
mod debug_use;
mod definition;
mod lookahead;
mod meaning;
mod portable;
mod rewrite;

pub use compute::{Step, compute};
pub use debug_use::{DebugUse, Operand, ValueClass};
pub use definition::{Binary, Cast, Compare, Definition, Index, Unary};
pub use lookahead::Lookahead;

/// The most operands that a salvaged use may have. LLVM's register allocator drops one with more.
pub(crate) const MAX_OPERANDS: usize = 63;

/// The target, and the tool that will turn the expressions into DWARF.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The width of an address: 16, 32 or 64.
    pub address_bits: u32,
    /// Whether the machine is yet to be chosen. Pointers are then [`ValueClass::Pointer`] and 64 bits
    /// wide, and each use is right with addresses of 32 bits and of 64, or llc drops it.
    pub any_address_size: bool,
    /// Whether the most significant byte comes first, which decides where fragments go.
    pub big_endian: bool,
    /// The version of DWARF that will be written. Before 5, llc mishandles a signed conversion.
    pub dwarf_version: u16,
    /// Who writes the DWARF.
    pub consumer: Consumer,
}

/// The tool that turns expressions into DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Consumer {
    /// LLVM, which copies operations unchanged. A use that it would get wrong is marked
    /// unavailable, or is written in a form that LLVM drops.
    Llc,
    /// `varloc-dwarf`, or anything else that lowers an expression exactly at every width.
    Exact,
}

impl Options {
    /// A little-endian target whose DWARF 5 is written by llc.
    pub fn new(address_bits: u32) -> Options {
        Options {
            address_bits,
            any_address_size: false,
            big_endian: false,
            dwarf_version: 5,
            consumer: Consumer::Llc,
        }
    }
}

/// Rewrites every use of `dying` in terms of its definition, or marks it unavailable.
///
/// No use is removed, so a variable's earlier location still ends there. One that is wider than an
/// address may become several fragments, each with a clone of its tag, next to each other.
pub fn salvage<V: Clone + PartialEq, T: Clone>(
    dying: &V,
    definition: &Definition<V>,
    uses: &mut Vec<DebugUse<V, T>>,
    options: &Options,
) {
    let rewrite = if options.any_address_size { portable::rewrite } else { rewrite::rewrite };
    for mut debug_use in std::mem::take(uses) {
        if !debug_use.operands.iter().any(|operand| operand.is(dying)) {
            uses.push(debug_use);
        } else if let Some(parts) = rewrite(dying, definition, &debug_use, options) {
            uses.extend(parts);
        } else {
            debug_use.mark_unavailable();
            uses.push(debug_use);
        }
    }
}
