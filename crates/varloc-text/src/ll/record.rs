//! Reads debug records, in either format.

use super::HoleKind;
use super::parser::Parser;
use crate::error::Result;
use crate::metadata::{parse_expr, skip_node};
use smallvec::SmallVec;
use varloc_expr::Expr;
use varloc_ir::ssa::{Assignment, Record, RecordKind, ValueId};

impl Parser<'_, '_> {
    /// Reads what follows `#dbg_` or `@llvm.dbg.`. A call's location is left for its attachments.
    pub(super) fn record(&mut self, is_call: bool) -> Result<Record> {
        let start = self.cursor;
        let name = self.cursor.word();
        self.expect("(")?;
        self.cursor.eat_keyword("metadata");
        let mut record = if name == "label" {
            Record::new(RecordKind::Label, [], self.node()?, None, None)
        } else {
            let operands = self.record_operands()?;
            self.next_argument()?;
            // LLVM 6 dropped the offset, and with it any value that had one.
            let has_offset = self.cursor.eat_keyword("i64") && {
                let offset = self.cursor.word();
                self.next_argument()?;
                offset != "0"
            };
            let variable = self.node()?;
            let expression = self.record_expression()?.filter(|_| !has_offset);
            let kind = match name {
                "value" => RecordKind::Value,
                "declare" => RecordKind::Declare,
                "declare_value" => RecordKind::DeclareValue,
                "addr" => RecordKind::Address,
                "assign" => RecordKind::Assign(self.assignment()?.into()),
                _ => return Err(start.expected("`value`, `declare`, `assign` or `label`")),
            };
            Record::new(kind, operands, variable, expression, None)
        };
        if !is_call {
            self.expect(",")?;
            record.location = Some(self.node()?);
        }
        self.close(")")?;
        Ok(record)
    }

    fn next_argument(&mut self) -> Result<()> {
        self.expect(",")?;
        self.cursor.eat_keyword("metadata");
        Ok(())
    }

    fn assignment(&mut self) -> Result<Assignment> {
        self.next_argument()?;
        let id = self.node()?;
        self.next_argument()?;
        let address = self.record_operands()?.first().copied();
        Ok(Assignment { id, address, expression: self.record_expression()? })
    }

    fn record_operands(&mut self) -> Result<SmallVec<[ValueId; 4]>> {
        let mut operands = SmallVec::new();
        if self.cursor.eat("!DIArgList(") {
            self.list(")", |it| it.typed_value().map(|value| operands.push(value)))?;
        } else if self.cursor.at("!") {
            skip_node(&mut self.cursor)?;
        } else {
            operands.push(self.typed_value()?);
        }
        Ok(operands)
    }

    /// Reads a comma and an expression.
    fn record_expression(&mut self) -> Result<Option<Expr>> {
        self.next_argument()?;
        let start = self.cursor.position();
        let is_inline = self.cursor.at("!DIExpression");
        let expression = if self.cursor.eat("!DIExpression()") {
            Some(Expr::default())
        } else if is_inline {
            let text = skip_node(&mut self.cursor)?;
            self.expressions.entry(text).or_insert_with(|| parse_expr(text)).clone()
        } else {
            let node = self.node()?;
            self.metadata().expr(node).cloned()
        };
        self.text.has_inline_expressions |= is_inline;
        self.text.has_numbered_expressions |= !is_inline;
        self.hole(HoleKind::Expression, start);
        Ok(expression)
    }
}
