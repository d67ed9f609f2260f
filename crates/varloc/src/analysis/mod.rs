//! From one MIR function and its code to the facts that its DWARF states.

pub(crate) mod facts;
