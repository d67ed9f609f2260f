//! The varloc driver: composes the other crates into the commands.

mod analysis;
