//! The analysis and its checker, on a small machine with overlapping registers.

mod cases;
mod listing;
mod random;
