//! Turns ranges of made-up addresses into the locations of a reply.

use crate::expression::{Encoder, Expression, Format, FrameBase, Layout};
use crate::points::Addresses;
use crate::reply::{self, Argument, CallSite};
use crate::source::PlacedArgument;
use std::cell::Cell;
use std::ops::Range;
use varloc_core::{Location, LocationRange, RegisterFile, ScopeId, Source};
use varloc_dwarf::location::{self, Entry, Place, Shape};
use varloc_expr::{Dialect, DwarfOp, Program};
use varloc_ir::{Key, MdId, Metadata};
use varloc_machine::facts::{CallFacts, Callee, FunctionFacts};

pub(crate) struct Lists<'a> {
    pub(crate) registers: &'a RegisterFile,
    pub(crate) metadata: &'a Metadata<'a>,
    pub(crate) facts: &'a FunctionFacts,
    pub(crate) addresses: Addresses,
    pub(crate) format: Format,
    pub(crate) dialect: Dialect,
    /// Whether the function's entry must keep LLVM's frame base, so that ours is spelled out.
    pub(crate) keeps_frame_base: bool,
    /// Whether any location so far is relative to the frame base.
    pub(crate) needs_frame_base: Cell<bool>,
}

impl Lists<'_> {
    /// To be asked for last.
    pub(crate) fn frame_base(&self) -> reply::Location {
        let is_ours = self.needs_frame_base.get() && !self.keeps_frame_base;
        let ranges = if is_ours { &self.facts.frame_base[..] } else { &[] };
        let entries = location::frame_base_entries(self.registers, self.dialect, ranges);
        self.location(entries, Layout::default(), std::slice::from_ref(&(0..self.addresses.size())))
    }

    pub(crate) fn variable(
        &self,
        node: MdId,
        scope: ScopeId,
        ranges: &[LocationRange],
    ) -> reply::Variable {
        let (ty, scope) = (self.metadata.sized_type(node), &self.facts.scopes[scope]);
        let (shape, signed) = match ty.and_then(|it| it.word(Key::Encoding)) {
            None | Some("DW_ATE_complex_float") => (Shape::Members, false),
            Some("DW_ATE_float") => (Shape::Float, false),
            Some(encoding) => (Shape::Scalar, encoding.starts_with("DW_ATE_signed")),
        };
        let bits = ty.and_then(|it| it.uint(Key::Size));
        let listed = location::Variable { bits, signed, ranges, scope: &[] };
        let entries = location::entries(self.registers, self.dialect, &listed, shape);
        let padding = ty.and_then(|it| it.int(Key::ExtraData)).unwrap_or(0) as u64;
        let location = self.location(entries, Layout { bits, padding }, &scope.ranges);
        reply::Variable { node, inlined_at: scope.inlined_at, location, causes: Vec::new() }
    }

    /// Always a list, since gdb reads it in whichever frame is selected.
    pub(crate) fn object(&self, bytes: u32, ranges: &[LocationRange]) -> reply::Object {
        let listed = location::Variable {
            bits: Some(u64::from(bytes) * 8),
            signed: false,
            ranges,
            scope: &[],
        };
        let entries = location::entries(self.registers, self.dialect, &listed, Shape::Members);
        reply::Object {
            bytes,
            location: self.list(
                entries,
                Layout { bits: listed.bits, padding: 0 },
                0..self.addresses.size(),
            ),
        }
    }

    /// `computed` are for the registers that value tracking knows nothing of.
    pub(crate) fn call(&self, call: &CallFacts, computed: &[PlacedArgument]) -> Option<CallSite> {
        let mut encoder = None;
        self.cut(call.code.end.checked_sub(1)?..call.code.end, true, |_, it| encoder = Some(it));
        // The size of a type's offset would be needed too early.
        let dialect = Dialect::new(
            self.dialect.address_bits,
            self.dialect.version.min(4),
            self.dialect.big_endian,
        );
        let followed = call.arguments.iter().filter_map(|it| {
            let [part] = self.registers.dwarf_parts(it.register)?[..] else { return None };
            (part.offset == 0)
                .then_some((part.number, location::program(self.registers, dialect, &it.value)?))
        });
        let mut arguments: Vec<_> = followed.collect();
        for PlacedArgument { dwarf_number, bits, value } in computed {
            if arguments.iter().all(|it| it.0 != *dwarf_number) {
                arguments.extend(
                    location::low_bits(self.registers, dialect, value, *bits)
                        .map(|it| (*dwarf_number, it)),
                );
            }
        }
        let argument = |(number, program): (u16, Program)| {
            self.needs_frame_base.update(|it| it || has_frame_base(&program));
            let encoder =
                encoder.or(Some(self.encoder(None)).filter(|_| !has_frame_base(&program)))?;
            Some(Argument {
                register: Expression::of_register(number),
                value: encoder.value(&program)?,
            })
        };
        let site = CallSite {
            inst: self.addresses.instruction(call.code.start)?,
            is_direct: matches!(call.callee, Callee::Named(_)),
            after_jump: self.addresses.end(call.code.end).filter(|_| call.is_tail),
            arguments: arguments.into_iter().filter_map(argument).collect(),
        };
        (call.is_tail || !site.arguments.is_empty()).then_some(site)
    }

    fn location(
        &self,
        entries: Vec<Entry>,
        layout: Layout,
        scope: &[Range<u64>],
    ) -> reply::Location {
        let extent =
            scope.first().zip(scope.last()).map_or(0..0, |(first, last)| first.start..last.end);
        let single = location::throughout(&entries, scope)
            .filter(|it| !self.uses_frame_base(it) || !self.keeps_frame_base);
        if let Some(single) = single
            .and_then(|it| self.encoder(None).location(it, layout))
            .filter(Expression::is_plain)
        {
            return reply::Location::Single(single);
        }
        self.list(entries, layout, extent)
    }

    fn list(&self, entries: Vec<Entry>, layout: Layout, extent: Range<u64>) -> reply::Location {
        let mut list = Vec::with_capacity(entries.len());
        for Entry { code, pieces, .. } in entries {
            let code = code.start.max(extent.start)..code.end.min(extent.end);
            self.cut(code, self.uses_frame_base(&pieces), |code, encoder| {
                let points = self.addresses.start(code.start).zip(self.addresses.end(code.end));
                if let Some((start, end)) = points.filter(|it| it.0 != it.1) {
                    list.extend(encoder.location(&pieces, layout).map(|value| reply::Entry {
                        start,
                        end,
                        value,
                    }));
                }
            });
        }
        reply::Location::List(list)
    }

    fn uses_frame_base(&self, pieces: &[location::Piece]) -> bool {
        let uses = pieces.iter().any(|it| matches!(&it.place, Place::Memory(ops, _) | Place::Value(ops, _) if has_frame_base(ops)));
        self.needs_frame_base.update(|it| it || uses);
        uses
    }

    fn encoder(&self, base: Option<FrameBase>) -> Encoder {
        Encoder { format: self.format, dialect: self.dialect, base }
    }

    /// Cuts a range at each section, and where a frame base that must be spelled out changes.
    fn cut(&self, code: Range<u64>, uses_base: bool, mut each: impl FnMut(Range<u64>, Encoder)) {
        let (sections, bases) = (&self.addresses.sections, &self.facts.frame_base);
        let mut start = code.start;
        while start < code.end {
            let section_end = sections.get(sections.partition_point(|&it| it <= start));
            let mut end = section_end.map_or(code.end, |&it| it.min(code.end));
            if uses_base && self.keeps_frame_base {
                let Some(next) = bases.get(bases.partition_point(|it| it.end <= start)) else {
                    return;
                };
                let has_begun = next.start <= start;
                end = end.min(if has_begun { next.end } else { next.start });
                if let Some(base) = frame_base(&next.location, self.registers).filter(|_| has_begun)
                {
                    each(start..end, self.encoder(Some(base)));
                }
            } else {
                each(start..end, self.encoder(None));
            }
            start = end;
        }
    }
}

fn has_frame_base(program: &[DwarfOp]) -> bool {
    program.iter().any(|op| matches!(op, DwarfOp::FrameBase(_)))
}

fn frame_base(location: &Location, file: &RegisterFile) -> Option<FrameBase> {
    let ([operand], []) = (&location.operands[..], location.expr.ops()) else { return None };
    let Source::Register(reg) = operand.source else { return None };
    Some(FrameBase { register: file.dwarf_number(reg)?, addend: operand.addend })
}
