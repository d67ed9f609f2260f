//! Prints a changed body line by line, copying each line that has not changed.

use super::names::{Names, is_number};
use super::{Context, put};
use crate::ll::{BlockText, BodyText, DebugFormat, HoleKind, ItemText};
use rustc_hash::FxHashMap;
use varloc_ir::Span;
use varloc_ir::ssa::{BlockId, Body, Inst, InstId, Item, TypeId, ValueId};

/// The column at which LLVM lists a block's predecessors.
const PREDECESSORS_COLUMN: usize = 50;

pub(super) struct BodyPrinter<'p> {
    pub(super) context: &'p Context<'p>,
    pub(super) body: &'p Body<'p>,
    pub(super) text: &'p BodyText<'p>,
    pub(super) names: &'p Names<'p>,
    pub(super) out: String,
}

impl<'p> BodyPrinter<'p> {
    pub(super) fn new(
        context: &'p Context<'p>,
        body: &'p Body<'p>,
        text: &'p BodyText<'p>,
        names: &'p Names<'p>,
    ) -> Self {
        let out = String::with_capacity(text.span.range().len() * 9 / 8);
        BodyPrinter { context, body, text, names, out }
    }

    /// The text between the braces.
    pub(super) fn print(mut self) -> String {
        for &block in self.body.blocks() {
            let text = self.text.blocks.get(block.index());
            self.label(block, text);
            // Lines of comment in an edited function may no longer be true, so they go.
            let commented = text.filter(|_| !self.body.is_changed());
            let mut unvisited = commented.map_or(0..0, |text| text.sources.clone());
            for item in self.body.items(block) {
                let source = self.body.source(item).map(|source| source.index());
                if let Some(source) = source.filter(|source| unvisited.contains(source)) {
                    for passed in &self.text.items[unvisited.start..=source] {
                        self.copy(passed.lead, passed.line.start);
                    }
                    unvisited.start = source + 1;
                }
                self.start_line();
                self.item(item, source.map(|source| &self.text.items[source]));
            }
        }
        self.start_line();
        self.copy(self.text.tail.start, self.text.tail.end);
        self.out
    }

    pub(super) fn slice(&self, span: Span) -> &'p str {
        &self.context.file.text[span.range()]
    }

    fn copy(&mut self, start: u32, end: u32) {
        self.out.push_str(self.slice(Span { start, end }));
    }

    fn start_line(&mut self) {
        if !self.out.ends_with('\n') {
            self.out.push_str(self.context.newline);
        }
    }

    fn label(&mut self, block: BlockId, text: Option<&BlockText>) {
        let (name, is_entry) = (self.names.block(block), self.out.is_empty());
        let Some(text) = text else {
            self.start_line();
            self.out.push_str(if is_entry { "" } else { self.context.newline });
            put!(self.out, "{name}:");
            return self.predecessors(block, "");
        };
        if !is_entry {
            self.start_line();
        }
        let start = self.out.len();
        match text.label {
            Some(label) => {
                self.copy(text.lines.start, label.start);
                self.out.push_str(name);
                self.copy(label.end, text.lines.end);
            }
            None => {
                // Before LLVM 9, an unnamed block's label was a comment.
                let old = format!("<label>:{}", text.number.unwrap_or_default());
                let new = format!("<label>:{name}");
                let lines = self.slice(text.lines);
                let kept = match lines.split_inclusive('\n').next() {
                    Some(brace_line) if is_entry && self.body.is_changed() => brace_line,
                    _ => lines,
                };
                self.out.push_str(&kept.replace(&old, &new));
                if !is_number(name) {
                    self.start_line();
                    put!(self.out, "{name}:");
                }
            }
        }
        let last_line = self.out[start..].trim_end().rfind('\n').map_or(start, |at| start + at + 1);
        let Some((before, listed)) = self.out[last_line..].split_once("; preds = ") else { return };
        if before.trim().is_empty() {
            return;
        }
        let (kept, listed) = (last_line + before.trim_end().len(), listed.to_owned());
        self.out.truncate(kept);
        self.predecessors(block, &listed);
    }

    /// Ends a label's line with the predecessors, in the order of the old list.
    fn predecessors(&mut self, block: BlockId, listed: &str) {
        let listed = listed.split(',').map(|name| name.trim().trim_start_matches('%'));
        let ranks: FxHashMap<_, _> = listed.zip(0..).collect();
        let mut predecessors: Vec<_> = self.body.predecessors(block).rev().collect();
        predecessors.sort_by_key(|&from| ranks.get(self.body.block_name(from)));
        let column = self.out.len() - self.out.rfind('\n').map_or(0, |at| at + 1);
        for (index, &from) in predecessors.iter().enumerate() {
            let padding = PREDECESSORS_COLUMN.saturating_sub(column).max(1);
            match index {
                0 => put!(self.out, "{:padding$}; preds = %{}", "", self.names.block(from)),
                _ => put!(self.out, ", %{}", self.names.block(from)),
            }
        }
        self.start_line();
    }

    fn item(&mut self, item: Item, text: Option<&'p ItemText>) {
        match text {
            Some(text) => self.copy(text.line.start, text.code.start),
            None if item.record().is_some() && self.context.format == DebugFormat::Records => {
                self.out.push_str("    ");
            }
            None => self.out.push_str("  "),
        }
        let unchanged = text.filter(|_| !self.body.is_item_changed(item));
        match (item, unchanged) {
            (Item::Inst(id), Some(text)) => {
                let (inst, result) = (self.body.inst(id), self.body.result(id));
                if inst.ty == TypeId::VOID || self.has_its_name(result, text) {
                    self.copy(text.code.start, text.core.start);
                } else {
                    put!(self.out, "%{} = ", self.names.value(result));
                }
                self.splice(text, inst.operands.iter().copied(), &inst.blocks, true);
                self.copy(text.core.end, text.code.end);
            }
            (Item::Inst(id), None) => self.changed_inst(id, text),
            (Item::Record(id), Some(text)) if self.format_of(text) == self.context.format => {
                self.splice(text, self.body.record(id).values(), &[], true);
                self.copy(text.core.end, text.code.end);
            }
            (Item::Record(id), _) => self.record(self.body.record(id), text),
        }
        if let Some(text) = text {
            self.copy(text.code.end, text.line.end);
        }
    }

    /// Whether a line already has the result name that it needs, or needs none and has none.
    fn has_its_name(&self, result: ValueId, text: &ItemText) -> bool {
        let written = self.slice(Span { start: text.code.start, end: text.core.start });
        let name = self.names.value(result);
        match written.strip_prefix('%') {
            Some(written) => written.trim_end().trim_end_matches('=').trim_end() == name,
            None => is_number(name),
        }
    }

    pub(super) fn format_of(&self, record: &ItemText) -> DebugFormat {
        match self.slice(record.core).starts_with('#') {
            true => DebugFormat::Records,
            false => DebugFormat::Intrinsics,
        }
    }

    fn changed_inst(&mut self, id: InstId, text: Option<&ItemText>) {
        let inst = self.body.inst(id);
        if inst.ty != TypeId::VOID {
            put!(self.out, "%{} = ", self.names.value(self.body.result(id)));
        }
        match text.filter(|_| super::inst::needs_source(inst)) {
            Some(text) => {
                let start = self.out.len();
                self.splice(text, inst.operands.iter().copied(), &inst.blocks, false);
                self.rewrite_flags(start, inst, text);
            }
            None => self.inst(inst),
        }
        if let Some(location) = self.body.location(id) {
            put!(self.out, ", !dbg {}", self.context.nodes.name(location));
        }
        self.out.push_str(self.body.attachments(id));
    }

    /// Copies an item's core with these values and blocks in its holes.
    fn splice(
        &mut self,
        text: &ItemText,
        mut values: impl Iterator<Item = ValueId>,
        blocks: &[BlockId],
        keep_constants: bool,
    ) {
        let (mut copied, mut blocks) = (text.core.start, blocks.iter());
        for hole in self.text.holes(text) {
            self.copy(copied, hole.span.start);
            copied = hole.span.start;
            if hole.kind == HoleKind::Value
                && let Some(value) = values.next()
                && !(keep_constants && self.body.as_constant(value).is_some())
            {
                self.value(value);
                copied = hole.span.end;
            } else if hole.kind == HoleKind::Block
                && let Some(&block) = blocks.next()
            {
                self.out.extend(["%", self.names.block(block)]);
                copied = hole.span.end;
            }
        }
        self.copy(copied, text.core.end);
    }

    /// Puts an instruction's flags in the copy of its core at `start`. They precede all operands.
    fn rewrite_flags(&mut self, start: usize, inst: &Inst, text: &ItemText) {
        let offset = |position: u32| start + (position - text.core.start) as usize;
        let hole = self.text.holes(text).first().filter(|hole| hole.kind == HoleKind::Flags);
        let opcode = inst.op.name();
        let after_opcode = start + self.out[start..].find(opcode).unwrap_or(0) + opcode.len();
        let end = hole.map_or(after_opcode, |hole| offset(hole.span.end));
        let flags: String = inst.flags.names().flat_map(|name| [" ", name]).collect();
        self.out.replace_range(after_opcode..end, &flags);
    }
}
