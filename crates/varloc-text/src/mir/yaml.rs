//! The YAML entries of a machine function. Only this module knows of serde_yaml.

use super::documents::Entries;
use crate::error::{ParseError, Result};
use serde::Deserialize;
use std::borrow::Cow;

/// Reads the value of one top-level key; an absent, empty or false one gives the default.
pub(super) fn entry<'a, T: Deserialize<'a> + Default>(
    text: &'a str,
    entries: &Entries,
    key: &str,
) -> Result<T> {
    let Some(range) = entries.get(key) else { return Ok(T::default()) };
    let value = &text[range.clone()];
    if matches!(value.trim_ascii(), "[]" | "false") {
        return Ok(T::default());
    }
    if let Some(read) = super::printed::read(value) {
        return Ok(read);
    }
    serde_yaml::from_str::<Option<T>>(value).map(Option::unwrap_or_default).map_err(|error| {
        // The error counts lines from the key, so its own mention of them would mislead.
        let message = error.to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        let offset = range.start + error.location().map_or(0, |location| location.index());
        ParseError::at(text, offset, format!("in `{key}`: {message}"))
    })
}

#[derive(Deserialize)]
pub(super) struct LiveIn<'a> {
    pub(super) reg: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct FrameInfo {
    pub(super) stack_size: u64,
    pub(super) offset_adjustment: i64,
    pub(super) max_alignment: u64,
    pub(super) max_call_frame_size: Option<u64>,
    pub(super) local_frame_size: u64,
    pub(super) adjusts_stack: bool,
    pub(super) has_calls: bool,
    pub(super) has_tail_call: bool,
    #[serde(rename = "hasOpaqueSPAdjustment")]
    pub(super) has_opaque_sp_adjustment: bool,
    #[serde(rename = "hasVAStart")]
    pub(super) has_va_start: bool,
    pub(super) is_frame_address_taken: bool,
}

/// An entry of `stack`, `fixedStack` or `entry_values`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct StackObject<'a> {
    pub(super) id: u32,
    #[serde(rename = "type")]
    pub(super) kind: StackKind,
    pub(super) offset: i64,
    pub(super) size: u64,
    pub(super) alignment: Option<u64>,
    #[serde(rename = "isImmutable")]
    pub(super) is_immutable: bool,
    #[serde(rename = "isAliased")]
    pub(super) is_aliased: bool,
    pub(super) stack_id: &'a str,
    pub(super) callee_saved_register: &'a str,
    pub(super) entry_value_register: &'a str,
    #[serde(alias = "di-variable")]
    pub(super) debug_info_variable: &'a str,
    #[serde(alias = "di-expression")]
    pub(super) debug_info_expression: &'a str,
    #[serde(alias = "di-location")]
    pub(super) debug_info_location: &'a str,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum StackKind {
    #[default]
    Default,
    SpillSlot,
    VariableSized,
}

#[derive(Deserialize)]
pub(super) struct Substitution {
    pub(super) srcinst: u32,
    pub(super) srcop: u32,
    pub(super) dstinst: u32,
    pub(super) dstop: u32,
    #[serde(default)]
    pub(super) subreg: u32,
}

#[derive(Deserialize)]
pub(super) struct PoolEntry<'a> {
    pub(super) id: u32,
    #[serde(borrow, default)]
    pub(super) value: Cow<'a, str>,
    pub(super) alignment: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct JumpTables<'a> {
    pub(super) kind: Option<&'a str>,
    #[serde(borrow)]
    pub(super) entries: Vec<JumpTable<'a>>,
}

#[derive(Deserialize)]
pub(super) struct JumpTable<'a> {
    pub(super) id: u32,
    #[serde(borrow, default)]
    pub(super) blocks: Vec<&'a str>,
}

/// A string that is borrowed unless it has escapes or was folded.
#[derive(Default, Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);
