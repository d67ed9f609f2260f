//! The adapter, on small cases and on seeded random functions.

mod cases;
mod generate;
mod host;
mod random;
mod simulate;
