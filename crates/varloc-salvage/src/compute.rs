//! Writes several definitions at once as one expression.

use crate::meaning::Builder;
use crate::rewrite::Writer;
use crate::{DebugUse, Definition, Options};
use varloc_expr::{Expr, Formula};

/// A value, and how it follows from others.
#[derive(Clone, Debug)]
pub struct Step<V> {
    /// The value.
    pub value: V,
    /// Its width.
    pub bits: u32,
    /// Its operands may be the values of earlier steps.
    pub definition: Definition<V>,
}

/// The records of a variable that is the last step's value, or with `is_address` that is in memory
/// there. They name only values that no step computes. There are none if that cannot be written.
pub fn compute<V: Clone + PartialEq>(
    steps: &[Step<V>],
    is_address: bool,
    options: &Options,
) -> Vec<DebugUse<V, ()>> {
    let write = || {
        let mut builder =
            Builder::new(Formula::new(options.address_bits, options.big_endian).ok()?);
        for step in steps {
            let node = builder.definition(&step.definition, step.bits)?;
            builder.computed.push((&step.value, node));
        }
        let (last, bits) = (builder.computed.last()?.1, steps.last()?.bits.into());
        let debug_use = &DebugUse::new((), Expr::default(), [], Some(bits));
        let mut writer = Writer { builder, debug_use, options };
        if is_address { writer.address(last) } else { writer.value(last) }
    };
    write().map_or_else(Vec::new, |it| it.into_vec())
}
