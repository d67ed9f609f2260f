//! Warnings: faults in the input that do not stop a command.

use serde::{Serialize, Serializer};
use std::fmt;
use varloc_text::ParseError;

/// Why something is missing from a command's result. It serializes as it displays.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// Debug information at this place in the text makes no sense, and is not believed.
    Ignored(ParseError),
    /// Something sound cannot be described.
    LeftOut(String),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Warning::Ignored(fault) => fault.fmt(f),
            Warning::LeftOut(message) => message.fmt(f),
        }
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
