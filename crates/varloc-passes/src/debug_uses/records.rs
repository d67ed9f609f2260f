//! Passes debug records to `varloc-salvage`, and writes the results back to the IR.

use super::DebugContext;
use super::definition::operand;
use varloc_expr::{Expr, Kind, Op};
use varloc_ir::ssa::{Body, Position, Record, RecordId, RecordKind, TypeId, ValueId};
use varloc_salvage::{DebugUse, Definition, Operand};

/// Rewrites the uses of `dying` in these records. Returns them, with any that it adds.
pub(super) fn rewrite(
    body: &mut Body<'_>,
    context: &DebugContext<'_>,
    dying: ValueId,
    definition: &Definition<ValueId>,
    ids: &[RecordId],
) -> Vec<RecordId> {
    let mut rewriter = Rewriter { body, context, dying, definition, touched: ids.to_vec() };
    ids.iter().for_each(|&id| rewriter.record(id));
    rewriter.touched
}

/// A record's operands and expression.
type Part = (Vec<ValueId>, Expr);

struct Rewriter<'r, 'a> {
    body: &'r mut Body<'a>,
    context: &'r DebugContext<'r>,
    dying: ValueId,
    definition: &'r Definition<ValueId>,
    touched: Vec<RecordId>,
}

impl Rewriter<'_, '_> {
    fn record(&mut self, id: RecordId) {
        let mut record = self.body.record(id).clone();
        if let RecordKind::Assign(assignment) = &mut record.kind
            && assignment.address == Some(self.dying)
        {
            let (address, expr) = self.address(self.dying, assignment.expression.as_ref());
            (assignment.address, assignment.expression) = (Some(address), Some(expr));
        }
        let mut more = Vec::new();
        if record.operands.contains(&self.dying) {
            let (operands, expr) = match record.kind {
                RecordKind::Declare | RecordKind::Address => {
                    let (address, expr) = self.address(self.dying, record.expression.as_ref());
                    (vec![address], expr)
                }
                _ => {
                    more = self.value(&record);
                    let is_single = matches!(&more[..], [(_, expr)] if !expr.is_variadic());
                    match record.kind {
                        RecordKind::Value if !more.is_empty() => more.remove(0),
                        _ if is_single => more.remove(0),
                        // The other kinds take no lists. An assignment is followed by plain values.
                        _ => (vec![self.poison()], only_fragment(record.expression.as_ref())),
                    }
                }
            };
            (record.operands, record.expression) = (operands.into(), Some(expr));
        }
        let mut last = id;
        for (operands, expr) in more.into_iter().filter(|_| record.kind != RecordKind::DeclareValue)
        {
            let added = Record::new(
                RecordKind::Value,
                operands,
                record.variable,
                Some(expr),
                record.location,
            );
            last = self.body.insert_record(added, Position::after(last));
            self.touched.push(last);
        }
        self.body.set_record(id, record);
    }

    /// The records that give the variable's value; none if it is unavailable.
    fn value(&mut self, record: &Record) -> Vec<Part> {
        let Some(expr) = record.expression.clone() else { return Vec::new() };
        let size = self.context.metadata.variable_bits(record.variable);
        self.salvage(expr, &record.operands, size)
    }

    fn address(&mut self, address: ValueId, expr: Option<&Expr>) -> (ValueId, Expr) {
        let parts = expr.map_or(Vec::new(), |expr| self.salvage(expr.indirect(), &[address], None));
        match &parts[..] {
            [(operands, new)] if !new.is_variadic() && new.kind() == Kind::Memory => {
                let ops = new.ops().strip_suffix(&[Op::Deref]).unwrap_or(new.ops());
                (operands[0], Expr::new(ops.iter().copied(), new.fragment()))
            }
            _ => (self.poison(), only_fragment(expr)),
        }
    }

    fn salvage(&mut self, expr: Expr, values: &[ValueId], size: Option<u64>) -> Vec<Part> {
        let operands = values.iter().map(|&value| operand(self.body, self.context, value));
        let Some(operands) = operands.collect::<Option<Vec<_>>>() else { return Vec::new() };
        let mut uses = vec![DebugUse::new((), expr, operands, size)];
        varloc_salvage::salvage(&self.dying, self.definition, &mut uses, &self.context.options);
        let parts = uses.into_iter().filter(|it| !it.is_unavailable()).map(|debug_use| {
            let operands = debug_use.operands.iter().map(|operand| match *operand {
                Operand::Value { value, .. } => Some(value),
                Operand::Constant { value, bits } => Some(self.body.int(TypeId::int(bits), value)),
                _ => None,
            });
            Some((operands.collect::<Option<_>>()?, debug_use.expr))
        });
        parts.collect::<Option<_>>().unwrap_or_default()
    }

    fn poison(&mut self) -> ValueId {
        self.body.poison(self.body.ty(self.dying))
    }
}

pub(super) fn only_fragment(expr: Option<&Expr>) -> Expr {
    Expr::default().with_fragment(expr.and_then(Expr::fragment))
}
