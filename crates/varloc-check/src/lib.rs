//! Checks an optimizer pass by interpreting each function before and after it, on the same inputs.
//! It compares what the function does, and what a debugger would show of each variable.
//!
//! The crate shares no logic with what it checks: of `varloc-expr` it uses only the data types.
//!
//! ```
//! let before = "define i8 @double(i8 %x) {\n  %y = add i8 %x, %x\n  ret i8 %y\n}\n";
//! let [good, bad] = ["shl i8 %x, 1", "shl nsw i8 %x, 1"].map(|it| before.replace("add i8 %x, %x", it));
//! let [before, good, bad] = [before, &good, &bad].map(|it| varloc_text::read_ll(it).unwrap().program);
//!
//! let options = varloc_check::Options::default();
//! assert!(varloc_check::check(&before, &good, &options)?.passed());
//! assert_eq!(varloc_check::check(&before, &bad, &options)?.totals.changed, 1);
//! # Ok::<(), varloc_check::DifferentTargets>(())
//! ```

mod behaviour;
mod compute;
mod debugger;
mod floats;
mod function;
mod image;
mod integers;
mod judge;
mod machine;
mod memory;
mod report;
mod trace;
mod value;
mod variables;
mod watch;
mod world;

pub use report::{
    ChangedBehaviour, FunctionReport, Input, Obstacle, Report, Skipped, Totals, VariableReport,
    Verdict, WrongValue,
};

use compute::Evaluator;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use varloc_ir::ssa::Program;

/// Which inputs to try.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// With a function's name, this determines all its inputs.
    pub seed: u64,
    /// How many inputs each function gets; 32 by default.
    pub inputs: u32,
}

impl Default for Options {
    fn default() -> Self {
        Options { seed: 0, inputs: 32 }
    }
}

/// The two modules cannot be run on the same input.
#[derive(Debug, thiserror::Error)]
#[error("the two modules differ in byte order or in the width of an address")]
#[non_exhaustive]
pub struct DifferentTargets;

/// Checks each function that `before` defines against the one of that name in `after`.
///
/// Functions run in parallel in the current rayon pool; the report is the same for any pool.
pub fn check(
    before: &Program,
    after: &Program,
    options: &Options,
) -> Result<Report, DifferentTargets> {
    let _span = tracing::info_span!("check", count = before.bodies.len()).entered();
    let [first, second] = &image::load([before, after]);
    if (first.endian, first.address_bits) != (second.endian, second.address_bits) {
        return Err(DifferentTargets);
    }
    let counterparts: FxHashMap<_, _> =
        after.bodies.iter().map(|it| (second.name(it), it)).collect();
    let functions = before.bodies.par_iter().map(|body| {
        let after =
            counterparts.get(first.name(body)).map(|body| Evaluator { image: second, body });
        function::check(Evaluator { image: first, body }, after, options)
    });
    Ok(Report::new(functions.collect()))
}
