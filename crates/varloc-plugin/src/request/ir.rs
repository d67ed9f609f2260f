//! Reads the blocks, calls and debug records of a function's IR, as `cpp/CopyIR.h` writes them.

use super::Tables;
use crate::wire::{Malformed, Reader, Result};
use smallvec::SmallVec;
use std::borrow::Cow;
use varloc_ir::machine::MachineFunction;
use varloc_ir::outline::{Block, Bodies, Callee, Event, EventKind, Operand, Outline, Record};
use varloc_ir::{DebugRecord, Escaped, MdId, Metadata, RecordKind};

/// The bytes that name one value.
const NAME_BYTES: usize = 8;

/// One function's IR. An offset counts its blocks, instructions and records.
#[derive(Default)]
pub(crate) struct Body<'a> {
    outline: Outline<'a>,
    locations: Vec<(usize, MdId)>,
    /// The operands of all records, each after its record's offset.
    values: Vec<(usize, Value<'a>)>,
    /// How many of the first parameters are plain pointers or integers of up to 32 bits.
    word_parameters: usize,
}

/// An operand of a record.
#[derive(Clone, Copy)]
struct Value<'a> {
    name: &'a [u8],
    bits: Option<u32>,
    /// Its instruction's `DILocation`, if that is the last result before the record.
    location: Option<MdId>,
    class: Class<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class<'a> {
    Other,
    Undefined,
    Integer(i64),
    Argument(usize),
    Result,
    /// A phi, or a step from one.
    Counter,
    ByteOffset {
        pointer: &'a [u8],
        bytes: i64,
    },
    PointerCast(&'a [u8]),
}

pub(super) fn read<'a>(
    from: &mut Reader<'a>,
    tables: Tables<'a>,
    block_names: &'a [String],
    metadata: &Metadata<'_>,
) -> Result<Body<'a>> {
    let is_word: Vec<bool> = from.list(|from| {
        let (is_pointer, bits, is_special) = (from.flag()?, from.word()?, from.flag()?);
        Ok((is_pointer || bits <= 32) && !is_special)
    })?;
    let word_parameters = is_word.iter().take_while(|&&it| it).count();
    let (mut body, mut offsets) = (Body { word_parameters, ..Body::default() }, 0..usize::MAX);
    let mut next_offset = || offsets.next().ok_or(Malformed);
    (from.length()? == block_names.len()).then_some(()).ok_or(Malformed)?;
    for name in block_names {
        let successor = |it: &mut Reader<'_>| {
            Some(it.word()? as usize).filter(|&it| it < block_names.len()).ok_or(Malformed)
        };
        let (offset, successors) = (next_offset()?, from.list(successor)?);
        let (first, mut follows_phi) = (body.outline.events.len(), false);
        for _ in 0..from.length()? {
            for _ in 0..from.length()? {
                body.record(from, tables, metadata, next_offset()?, follows_phi)?;
            }
            let (offset, location, opcode) = (next_offset()?, tables.node(from)?, from.word()?);
            body.locations.extend(location.map(|it| (offset, it)));
            follows_phi = opcode == 1;
            let callee = match opcode {
                0 | 1 => None,
                2 => named(tables.name(from)?),
                3 => Some(Callee::Computed),
                4 => Some(Callee::Assembly),
                _ => return Err(Malformed),
            };
            let call = callee.map(|it| Event { offset, location, kind: EventKind::Call(it) });
            body.outline.events.extend(call);
        }
        let events = first..body.outline.events.len();
        body.outline.blocks.push(Block { name, offset, events, successors });
    }
    Ok(body)
}

fn named(name: &str) -> Option<Callee<'_>> {
    match name.strip_prefix("llvm.") {
        Some(intrinsic) => intrinsic.starts_with("mem").then_some(Callee::Library),
        None => Some(Callee::Named(Escaped(name))),
    }
}

fn value<'a>(from: &mut Reader<'a>, tables: Tables<'a>, name: &'a [u8]) -> Result<Value<'a>> {
    let (bits, location) = (from.optional()?, tables.node(from)?);
    let class = match from.word()? {
        0 => Class::Other,
        1 => Class::Undefined,
        2 => Class::Integer(from.wide()?.cast_signed()),
        3 => Class::Argument(from.word()? as usize),
        4 => Class::Result,
        5 => Class::Counter,
        6 => Class::ByteOffset {
            pointer: from.bytes(NAME_BYTES)?,
            bytes: from.wide()?.cast_signed(),
        },
        7 => Class::PointerCast(from.bytes(NAME_BYTES)?),
        _ => return Err(Malformed),
    };
    Ok(Value { name, bits, location, class })
}

impl<'a> Body<'a> {
    fn record(
        &mut self,
        from: &mut Reader<'a>,
        tables: Tables<'a>,
        metadata: &Metadata<'_>,
        offset: usize,
        follows_phi: bool,
    ) -> Result<()> {
        let kind = match (from.flag()?, from.flag()?) {
            (true, _) => RecordKind::Value,
            (_, true) => RecordKind::Assign,
            _ => RecordKind::Declare,
        };
        let (is_list, variable) = (from.flag()?, tables.some_node(from)?);
        let (expression, location) = (tables.some_node(from)?, tables.node(from)?);
        let count = from.length()?;
        let (spelling, first) = (from.bytes(count * NAME_BYTES)?, self.values.len());
        for name in spelling.chunks(NAME_BYTES) {
            self.values.push((offset, value(from, tables, name)?));
        }
        let (operand, sum) = match self.values[first..] {
            ref all if all.iter().any(|it| it.1.class == Class::Undefined) => (Operand::Lost, None),
            [(_, Value { class, location, .. })] if !is_list => match class {
                Class::Other => (Operand::Other, None),
                Class::Integer(value) => (Operand::Integer(value), None),
                Class::ByteOffset { pointer, bytes } => {
                    (Operand::Result(location), u64::try_from(bytes).ok().map(|it| (pointer, it)))
                }
                _ => (Operand::Result(location), None),
            },
            _ => (Operand::Other, None),
        };
        let record = metadata.expr(expression).cloned().map(|expression| Record {
            kind,
            variable,
            expression,
            spelling,
            operand,
            sum,
            follows_phi,
        });
        let event = record.map(|it| Event { offset, location, kind: EventKind::Record(it) });
        self.outline.events.extend(event);
        Ok(())
    }

    fn debug_record(&self, offset: usize) -> Option<DebugRecord> {
        let events = &self.outline.events;
        let event = &events[events.binary_search_by_key(&offset, |it| it.offset).ok()?];
        let EventKind::Record(record) = &event.kind else { return None };
        let values = self.values[self.values.partition_point(|it| it.0 < offset)..].iter();
        let values = values.take_while(|it| it.0 == offset).map(|it| it.1);
        let position = |value: Value<'_>| match value.class {
            Class::Argument(position) => (position < self.word_parameters).then_some(position),
            _ => None,
        };
        let uncast =
            |it: Value<'a>| if let Class::PointerCast(of) = it.class { of } else { it.name };
        let mut distinct: SmallVec<[_; 4]> = values.clone().map(uncast).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let arguments = || values.clone().map(position).collect();
        Some(DebugRecord {
            kind: record.kind,
            variable: record.variable,
            expression: record.expression.clone(),
            location: event.location,
            operand_bits: values.clone().map(|it| it.bits).collect(),
            arguments: record.expression.is_variadic().then(arguments).flatten(),
            distinct_operands: distinct.len(),
            reads_counter: values.clone().any(|it| it.class == Class::Counter),
            offset,
        })
    }
}

/// It is asked only about its own function.
impl Bodies for Body<'_> {
    fn outline(&self, _: &MachineFunction<'_>) -> Cow<'_, Outline<'_>> {
        Cow::Borrowed(&self.outline)
    }

    fn locations(&self, _: &MachineFunction<'_>) -> Vec<(usize, MdId)> {
        self.locations.clone()
    }

    fn mentions(&self, _: &MachineFunction<'_>) -> Vec<(MdId, usize)> {
        let mention = |event: &Event<'_>| match &event.kind {
            EventKind::Record(record) => Some((record.variable, event.offset)),
            EventKind::Call(_) => None,
        };
        self.outline.events.iter().filter_map(mention).collect()
    }

    fn debug_records(
        &self,
        _: &MachineFunction<'_>,
        offsets: &mut dyn Iterator<Item = usize>,
    ) -> Vec<DebugRecord> {
        offsets.filter_map(|offset| self.debug_record(offset)).collect()
    }
}
