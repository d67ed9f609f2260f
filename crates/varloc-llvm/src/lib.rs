//! What LLVM's debug values and metadata mean.
//!
//! | Module | From | To |
//! |---|---|---|
//! | [`mir`] | A machine function and its debug values | The input of `varloc-machine` |
//! | [`debug_info`] | Metadata, and what was found of each function | The source model |
//! | [`frame`] | The allocas of IR, or the stack objects of MIR | A request for a target's frame layout |
//! | [`live`] | Ranges | `DBG_VALUE`s |
//! | [`lint`] | Debug information that makes no sense | Warnings |
//!
//! This crate serves the `varloc` command, and may change in any release.

#[cfg(feature = "text")]
pub mod debug_info;
mod error;
#[cfg(feature = "text")]
pub mod frame;
mod instances;
#[cfg(feature = "text")]
pub mod lint;
#[cfg(feature = "text")]
pub mod live;
pub mod mir;
#[cfg(feature = "text")]
mod read;
#[cfg(feature = "text")]
mod warning;

pub use error::Error;
pub use instances::{Instances, Variable};
#[cfg(feature = "text")]
pub use read::read_verified;
#[cfg(feature = "text")]
pub use warning::Warning;

use varloc_target::Machine;

/// What a function is compiled for.
pub fn machine<'a>(triple: &'a str, function: Option<&varloc_ir::Function<'a>>) -> Machine<'a> {
    let attribute = |name| function.and_then(|it| it.attribute(name)).unwrap_or_default();
    let mut machine = Machine::new(triple);
    machine.cpu = attribute("target-cpu");
    machine.features = attribute("target-features");
    machine
}

fn forces_realignment(function: &varloc_ir::Function<'_>) -> bool {
    let asks = |text: &&str| text.contains("stackrealign") || text.contains("alignstack");
    function.attributes.iter().any(asks)
}
