//! The error type of the readers.

pub use varloc_ir::ParseError;

pub(crate) type Result<T> = std::result::Result<T, ParseError>;
