//! Checks that stop a running program in gdb or lldb, and read its variables.

pub(super) mod cases;
pub(super) mod comparison;
pub(super) mod emit_cases;
pub(super) mod languages;
mod lldb;

use anyhow::{Context, Result};

/// Fails unless each part is in the text, after the one before it.
pub(super) fn expect_in_order(text: &str, parts: &[&str]) -> Result<()> {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).with_context(|| format!("expected `{part}` in:\n{text}"))?.1;
    }
    Ok(())
}
