//! The varloc driver: composes the other crates into the commands.

#[allow(dead_code, reason = "not called until `emit` lands")]
mod analysis;
#[allow(dead_code, reason = "not called until `emit` lands")]
mod debug_info;
#[allow(dead_code, unused_imports, reason = "not called until `emit` lands")]
mod object;

pub use crate::object::ObjectError;
