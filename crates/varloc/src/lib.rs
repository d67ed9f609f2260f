//! The varloc driver: composes the other crates into the commands.

mod analysis;
#[allow(dead_code, unused_imports, reason = "not called until `emit` lands")]
mod object;

pub use crate::object::ObjectError;
