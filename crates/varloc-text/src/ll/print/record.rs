//! Prints a debug record from its data, in either format.

use super::body::BodyPrinter;
use super::put;
use crate::ll::{DebugFormat, HoleKind, ItemText};
use varloc_expr::{Expr, Op};
use varloc_ir::MdId;
use varloc_ir::ssa::{Record, RecordKind, ValueId};

/// The name after `llvm.dbg.`, and how many parameters the intrinsic has.
pub(super) fn intrinsic(kind: &RecordKind) -> (&'static str, usize) {
    match kind {
        RecordKind::Value => ("value", 3),
        RecordKind::Declare => ("declare", 3),
        RecordKind::DeclareValue => ("declare_value", 3),
        RecordKind::Address => ("addr", 3),
        RecordKind::Assign(_) => ("assign", 6),
        RecordKind::Label => ("label", 1),
    }
}

impl BodyPrinter<'_> {
    pub(super) fn record(&mut self, record: &Record, text: Option<&ItemText>) {
        let is_call = self.context.format == DebugFormat::Intrinsics;
        let (name, _) = intrinsic(&record.kind);
        let call = text.filter(|text| self.format_of(text) == DebugFormat::Intrinsics);
        let call = call.map_or("", |text| self.slice(text.core));
        let mut expression = record.expression.clone();
        if text.is_some_and(|text| self.format_of(text) != self.context.format) {
            self.out.truncate(self.out.trim_end_matches([' ', '\t']).len());
            self.out.push_str(if is_call { "  " } else { "    " });
        }
        if is_call {
            let head = call.split_once('@').map_or("call void ", |(head, _)| head);
            put!(self.out, "{head}@llvm.dbg.{name}(metadata ");
        } else if record.kind == RecordKind::Address {
            // No record stands for `llvm.dbg.addr`; this is how LLVM upgrades it.
            self.out.push_str("#dbg_value(");
            expression = expression
                .map(|it| Expr::new(it.ops().iter().copied().chain([Op::Deref]), it.fragment()));
        } else {
            put!(self.out, "#dbg_{name}(");
        }

        let separator = if is_call { ", metadata " } else { ", " };
        let holes = text.map_or(&[][..], |text| self.text.holes(text)).iter();
        let mut written = holes.filter(|hole| hole.kind == HoleKind::Expression).map(|it| it.span);
        let (first, second) = (written.next(), written.next());
        let (first, second) = (first.map(|it| self.slice(it)), second.map(|it| self.slice(it)));
        if record.kind == RecordKind::Label {
            self.node(record.variable);
        } else {
            let was_list = text.is_some_and(|text| self.slice(text.core).contains("!DIArgList"));
            let is_list = expression.as_ref().map_or(was_list, Expr::is_variadic);
            self.record_operands(&record.operands, is_list);
            if is_call && name == "value" && self.context.file.dialect.offset_operand {
                self.out.push_str(", i64 0");
            }
            self.out.push_str(separator);
            self.node(record.variable);
            self.out.push_str(separator);
            self.expression(expression.as_ref(), first);
        }
        if let RecordKind::Assign(assignment) = &record.kind {
            self.out.push_str(separator);
            self.node(assignment.id);
            self.out.push_str(separator);
            self.record_operands(assignment.address.as_slice(), false);
            self.out.push_str(separator);
            self.expression(assignment.expression.as_ref(), second);
        }

        let location = record.location.map(|location| self.context.nodes.name(location));
        if is_call {
            self.out.extend([")", call.rsplit_once(')').map_or("", |(_, attributes)| attributes)]);
            location.iter().for_each(|location| put!(self.out, ", !dbg {location}"));
        } else {
            put!(self.out, ", {})", location.as_deref().unwrap_or("!{}"));
        }
    }

    fn node(&mut self, id: MdId) {
        self.out.push_str(&self.context.nodes.name(id));
    }

    fn record_operands(&mut self, operands: &[ValueId], is_list: bool) {
        if is_list || operands.len() > 1 {
            self.out.push_str("!DIArgList(");
            self.typed_values(operands);
            self.out.push(')');
        } else if operands.is_empty() {
            self.out.push_str("!{}");
        } else {
            self.typed_values(operands);
        }
    }

    fn expression(&mut self, expression: Option<&Expr>, written: Option<&str>) {
        let Some(expression) = expression else {
            return self.out.push_str(written.unwrap_or("!DIExpression()"));
        };
        match self.context.nodes.expression_number(expression) {
            Some(number) => put!(self.out, "!{number}"),
            None => put!(self.out, "{expression}"),
        }
    }
}
