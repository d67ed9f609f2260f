//! Reads a machine function's document: its YAML entries here, its body through [`super::body`].

use super::body::{BlockNumbers, BodyReader};
use super::call_sites::{self, CallOffset};
use super::documents::Entries;
use super::forms::Forms;
use super::nodes::{NewNodes, range_in};
use super::yaml::{self, entry};
use crate::cursor::Cursor;
use crate::error::{ParseError, Result};
use std::borrow::Cow;
use varloc_ir::Span;
use varloc_ir::machine::{
    EntryValue, FrameInfo, InstrRef, JumpTable, MachineFunction, PoolEntry, StackKind, StackObject,
    StackVariable, Substitution,
};

/// A function whose inline metadata is not in the store yet.
pub(super) struct ReadFunction<'a> {
    pub(super) function: MachineFunction<'a>,
    pub(super) nodes: NewNodes<'a>,
    pub(super) layout: Layout,
}

/// What the printer needs to know of a function's text.
#[derive(Debug)]
pub(super) struct Layout {
    /// `$`, or `%` before LLVM 7.
    pub(super) register_sigil: char,
    pub(super) call_offsets: Vec<CallOffset>,
}

pub(super) fn name<'a>(text: &'a str, entries: &Entries) -> Result<Cow<'a, str>> {
    if entries.get("name").is_none() {
        let start = entries.document.start;
        return Err(ParseError::at(text, start, "expected a machine function's `name`"));
    }
    Ok(entry::<yaml::Text>(text, entries, "name")?.0)
}

/// Reads all but the name.
pub(super) fn read<'a>(
    text: &'a str,
    entries: &Entries,
    forms: &mut Forms<'a>,
) -> Result<ReadFunction<'a>> {
    forms.trim();
    let mut nodes = NewNodes::new(text, entries)?;
    let mut function = MachineFunction::default();
    function.span = Span::new(entries.document.clone());
    read_properties(text, entries, &mut function)?;
    read_frame(text, entries, &mut function, &mut nodes)?;

    let body = entries.get("body").unwrap_or_default();
    let register_sigil = register_sigil(&text[body.clone()]);
    let reader = BodyReader::new(&mut function, &mut nodes, forms, register_sigil);
    let blocks = reader.read(text, body)?;
    read_jump_tables(text, entries, &mut function, &blocks)?;
    let call_offsets = call_sites::read(text, entries, &mut function, &blocks)?;
    Ok(ReadFunction { function, nodes, layout: Layout { register_sigil, call_offsets } })
}

/// Distinguishes old syntax from new by the sigil at a place where only a physical register can
/// stand.
fn register_sigil(body: &str) -> char {
    let sigil_after = |mark: &str| {
        body.match_indices(mark).find_map(|(at, _)| match body.as_bytes()[at + mark.len()..] {
            [b'$', ..] => Some('$'),
            [b'%', b'a'..=b'z', ..] => Some('%'),
            _ => None,
        })
    };
    let marks = ["liveins: ", "implicit ", "implicit-def ", "debug-use "];
    let by_noreg = || if body.contains(", _") && !body.contains("$noreg") { '%' } else { '$' };
    marks.into_iter().find_map(sigil_after).unwrap_or_else(by_noreg)
}

pub(super) fn register_name(text: &str) -> &str {
    text.trim_start_matches(['$', '%'])
}

fn read_properties<'a>(
    text: &'a str,
    entries: &Entries,
    function: &mut MachineFunction<'a>,
) -> Result<()> {
    function.alignment = entry(text, entries, "alignment")?;
    function.exposes_returns_twice = entry(text, entries, "exposesReturnsTwice")?;
    function.debug_instr_ref = entry(text, entries, "debugInstrRef")?;

    let live_ins: Vec<yaml::LiveIn> = entry(text, entries, "liveins")?;
    function.live_ins = live_ins.iter().map(|live_in| register_name(live_in.reg)).collect();

    let substitutions: Vec<yaml::Substitution> = entry(text, entries, "debugValueSubstitutions")?;
    function.substitutions.extend(substitutions.iter().map(|it| Substitution {
        from: InstrRef { instruction: it.srcinst, operand: it.srcop },
        to: InstrRef { instruction: it.dstinst, operand: it.dstop },
        subregister: it.subreg,
    }));

    let constants: Vec<yaml::PoolEntry> = entry(text, entries, "constants")?;
    function.constants.extend(constants.into_iter().map(|it| PoolEntry {
        number: it.id,
        value: it.value,
        alignment: it.alignment,
    }));
    Ok(())
}

fn read_frame<'a>(
    text: &'a str,
    entries: &Entries,
    function: &mut MachineFunction<'a>,
    nodes: &mut NewNodes<'a>,
) -> Result<()> {
    function.frame = frame_info(&entry(text, entries, "frameInfo")?);
    for (key, fixed) in [("fixedStack", true), ("stack", false)] {
        for read in entry::<Vec<yaml::StackObject>>(text, entries, key)? {
            let mut object = StackObject::default();
            object.number = read.id;
            object.fixed = fixed;
            object.kind = match read.kind {
                _ if read.stack_id.starts_with("scalable") => StackKind::Scalable,
                yaml::StackKind::Default => StackKind::Default,
                yaml::StackKind::SpillSlot => StackKind::SpillSlot,
                yaml::StackKind::VariableSized => StackKind::VariableSized,
            };
            object.offset = read.offset;
            object.size = read.size;
            object.alignment = read.alignment;
            object.immutable = read.is_immutable;
            object.aliased = read.is_aliased;
            object.callee_saved_register =
                Some(register_name(read.callee_saved_register)).filter(|name| !name.is_empty());
            object.variables = variables(text, &read, nodes)?;
            function.stack.push(object);
        }
    }
    for read in entry::<Vec<yaml::StackObject>>(text, entries, "entry_values")? {
        let register = register_name(read.entry_value_register);
        let variables = variables(text, &read, nodes)?.into_iter();
        function.entry_values.extend(variables.map(|variable| EntryValue { register, variable }));
    }
    Ok(())
}

fn frame_info(read: &yaml::FrameInfo) -> FrameInfo {
    let mut frame = FrameInfo::default();
    frame.stack_size = read.stack_size;
    frame.offset_adjustment = read.offset_adjustment;
    frame.max_alignment = read.max_alignment;
    // All ones means that it has not been computed.
    frame.max_call_frame_size = read.max_call_frame_size.filter(|&size| size < u32::MAX.into());
    frame.local_frame_size = read.local_frame_size;
    frame.adjusts_stack = read.adjusts_stack;
    frame.has_calls = read.has_calls;
    frame.has_tail_call = read.has_tail_call;
    frame.has_opaque_sp_adjustment = read.has_opaque_sp_adjustment;
    frame.has_va_start = read.has_va_start;
    frame.frame_address_taken = read.is_frame_address_taken;
    frame
}

/// Where variables share an object, llc runs their nodes together: `'!12!15'`.
fn variables<'a>(
    text: &'a str,
    object: &yaml::StackObject<'a>,
    nodes: &mut NewNodes<'a>,
) -> Result<Vec<StackVariable>> {
    let mut variables = Vec::new();
    if object.debug_info_variable.is_empty() {
        return Ok(variables);
    }
    let cursor = |field| Cursor::new(text, range_in(text, field));
    let mut variable = cursor(object.debug_info_variable);
    if object.debug_info_expression.is_empty() || object.debug_info_location.is_empty() {
        return Err(variable.error("expected an expression and a location with this variable"));
    }
    let mut expression = cursor(object.debug_info_expression);
    let mut location = cursor(object.debug_info_location);
    while variable.peek().is_some() {
        variables.push(StackVariable {
            variable: nodes.reference(&mut variable)?,
            expression: nodes.reference(&mut expression)?,
            location: nodes.reference(&mut location)?,
        });
    }
    Ok(variables)
}

fn read_jump_tables<'a>(
    text: &'a str,
    entries: &Entries,
    function: &mut MachineFunction<'a>,
    blocks: &BlockNumbers,
) -> Result<()> {
    let tables: yaml::JumpTables = entry(text, entries, "jumpTable")?;
    function.jump_table_kind = tables.kind;
    for table in tables.entries {
        let block = |&name: &&str| blocks.reference(&mut Cursor::new(text, range_in(text, name)));
        let blocks = table.blocks.iter().map(block).collect::<Result<_>>()?;
        function.jump_tables.push(JumpTable { number: table.id, blocks });
    }
    Ok(())
}
