//! Reads calls, and the attributes of parameters and results.

use super::attributes::Attributes;
use super::parser::Parser;
use super::types::is_type_keyword;
use super::value::is_value_keyword;
use crate::error::Result;
use varloc_ir::ssa::{Argument, Constant, Inst, Op, Symbol, Type, TypeId, ValueId};

impl<'a> Parser<'_, 'a> {
    /// Reads what follows `call`, `invoke` or `callbr`, up to the callee.
    pub(super) fn call_head(&mut self, opcode: &'a str) -> Result<Inst<'a>> {
        let flags = self.flags();
        let ty = self.result_type()?;
        let ty = match self.symbols.types.get(ty) {
            Type::Function { result, .. } => result,
            _ => ty,
        };
        Ok(Inst::new(Op::Other(opcode), ty, []).with_flags(flags))
    }

    /// Reads the rest of a call, from the callee on.
    pub(super) fn call(&mut self, mut inst: Inst<'a>, must_tail: bool) -> Result<Inst<'a>> {
        let callee = self.value(TypeId::PTR)?;
        inst.operands.push(callee);
        self.expect("(")?;
        self.list(")", |it| match it.cursor.eat("...") {
            true => Ok(()),
            false => it.argument().map(|value| inst.operands.push(value)),
        })?;
        let arguments = inst.operands.len() as u32 - 1;

        let mut attributes = self.call_attributes()?;
        let has_bundles = self.eat("[");
        if has_bundles {
            self.list("]", |it| {
                it.cursor.string()?;
                it.expect("(")?;
                it.list(")", |it| it.argument().map(|value| inst.operands.push(value)))
            })?;
        }
        match self.body.as_constant(callee) {
            Some(&Constant::Global { symbol: Symbol::Function(index), .. }) => {
                attributes |= self.symbols.attributes[index];
            }
            Some(Constant::Global { name, .. }) => {
                attributes |= name
                    .0
                    .strip_prefix("llvm.")
                    .map_or(Attributes::default(), Attributes::of_intrinsic);
            }
            Some(Constant::Other(asm)) if asm.starts_with("asm sideeffect") => {
                attributes = Attributes::default();
            }
            _ => {}
        }
        let call = attributes.call(arguments, has_bundles, must_tail);
        if inst.op.name() == "call" {
            inst.op = Op::Call(call);
            return Ok(inst);
        }
        self.expect("to")?;
        inst.blocks.push(self.label()?);
        if inst.op.name() == "callbr" {
            return self.labels(&mut inst).map(|()| inst);
        }
        self.expect("unwind")?;
        inst.blocks.push(self.label()?);
        inst.op = Op::Invoke(call);
        Ok(inst)
    }

    /// Takes the attributes after a call's arguments.
    pub(super) fn call_attributes(&mut self) -> Result<Attributes> {
        let (start, mut attributes) = (self.cursor.position(), Attributes::default());
        let mut has_words = false;
        while !self.cursor.at_line_end()
            && !matches!(self.cursor.peek(), Some(b',' | b'[' | b'}' | b'%'))
            && !matches!(self.cursor.peek_word(), "to" | "ret" | "br" | "unreachable")
        {
            if self.cursor.eat("#") {
                let group = self.symbols.groups.get(&self.cursor.number("an attribute group")?);
                attributes |= group.copied().unwrap_or_default();
            } else {
                self.cursor.token()?;
                has_words = true;
            }
        }
        if has_words {
            attributes |= Attributes::read(self.cursor.since(start));
        }
        Ok(attributes)
    }

    /// Reads a type, attributes and a value. A value wrapped as metadata counts as itself.
    pub(super) fn argument(&mut self) -> Result<ValueId> {
        let start = self.cursor;
        if self.cursor.eat_keyword("metadata") && self.cursor.at("!") {
            self.cursor = start;
        }
        let ty = self.ty()?;
        self.parameter_attributes(ty)?;
        self.value(ty)
    }

    /// Takes the keywords and attributes before a function's or call's type, and reads that.
    pub(super) fn result_type(&mut self) -> Result<TypeId> {
        loop {
            self.cursor.skip_lines();
            let word = self.cursor.peek_word();
            if is_type_keyword(word) || word.is_empty() && !self.cursor.at("\"") {
                return self.ty();
            }
            self.attribute()?;
        }
    }

    pub(super) fn parameter_attributes(&mut self, ty: TypeId) -> Result<Argument<'a>> {
        let (start, mut argument) = (self.cursor.position(), Argument::default());
        while self.cursor.peek().is_some_and(|first| first.is_ascii_lowercase() || first == b'"') {
            let word = self.cursor.peek_word();
            if is_value_keyword(word) {
                break;
            }
            argument.zeroext |= word == "zeroext";
            argument.signext |= word == "signext";
            if !self.cursor.eat_keyword("byval") {
                self.attribute()?;
            } else if self.eat("(") {
                argument.byval = Some(self.ty()?);
                self.close(")")?;
            } else if let Type::Pointer { pointee, .. } = self.symbols.types.get(ty) {
                argument.byval = pointee;
            }
        }
        argument.attributes = self.cursor.since(start);
        Ok(argument)
    }

    fn attribute(&mut self) -> Result<()> {
        let takes_number = matches!(self.cursor.token()?, "align" | "cc");
        if takes_number || self.cursor.at("(") || self.cursor.eat("=") {
            self.cursor.token()?;
        }
        Ok(())
    }
}
