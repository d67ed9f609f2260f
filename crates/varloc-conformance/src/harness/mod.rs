//! What the checks and benchmarks share. Nothing here judges anything.

pub(crate) mod contents;
pub(crate) mod context;
pub(crate) mod corpus;
pub(crate) mod debugger;
pub(crate) mod machine;
pub(crate) mod plugin;
pub(crate) mod registers;
pub(crate) mod rust_program;
pub(crate) mod tools;
pub mod workspace;
