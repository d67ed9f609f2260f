//! Reads the instructions that the IR keeps as `Op::Other`, with only their operands, successors
//! and type.

use super::parser::Parser;
use crate::cursor::Cursor;
use crate::error::Result;
use varloc_ir::ssa::{Inst, Op, Type, TypeId};

impl<'a> Parser<'_, 'a> {
    /// Reads what follows an opcode, which is at `start`.
    pub(super) fn general(&mut self, opcode: &'a str, start: Cursor) -> Result<Inst<'a>> {
        let mut inst = Inst::new(Op::Other(opcode), TypeId::VOID, []);
        match opcode {
            "extractelement" | "insertelement" | "shufflevector" => self.vector(&mut inst)?,
            "atomicrmw" | "cmpxchg" | "fence" => self.atomic(&mut inst)?,
            "landingpad" => self.landing_pad(&mut inst)?,
            "catchswitch" | "catchpad" | "cleanuppad" | "catchret" | "cleanupret" => {
                self.funclet(&mut inst)?;
            }
            "resume" => inst.operands.push(self.typed_value()?),
            "va_arg" => {
                inst.operands.push(self.typed_value()?);
                self.expect(",")?;
                inst.ty = self.ty()?;
            }
            "indirectbr" => {
                inst.operands.push(self.typed_value()?);
                self.expect(",")?;
                self.labels(&mut inst)?;
            }
            _ => return Err(start.expected("an instruction")),
        }
        Ok(inst)
    }

    /// Reads `[label %a, label %b]`.
    pub(super) fn labels(&mut self, inst: &mut Inst) -> Result<()> {
        self.expect("[")?;
        self.list("]", |it| it.label().map(|block| inst.blocks.push(block)))
    }

    fn vector(&mut self, inst: &mut Inst) -> Result<()> {
        let types = &self.symbols.types;
        match inst.op.name() {
            "extractelement" => inst.operands.extend(self.operands::<2>()?),
            _ => inst.operands.extend(self.operands::<3>()?),
        }
        let ty = |index: usize| self.body.ty(inst.operands[index]);
        inst.ty = match inst.op.name() {
            "extractelement" => types.scalar(ty(0)),
            "insertelement" => ty(0),
            _ => types.with_scalar(ty(2), types.scalar(ty(0))),
        };
        Ok(())
    }

    fn atomic(&mut self, inst: &mut Inst) -> Result<()> {
        self.cursor.eat_keyword("weak");
        self.cursor.eat_keyword("volatile");
        if inst.op.name() == "atomicrmw" {
            self.cursor.word();
            inst.operands.extend(self.operands::<2>()?);
            inst.ty = self.body.ty(inst.operands[1]);
        } else if inst.op.name() == "cmpxchg" {
            inst.operands.extend(self.operands::<3>()?);
            let fields = [self.body.ty(inst.operands[1]), TypeId::BOOL];
            inst.ty = self.intern(Type::Struct { name: None, fields: &fields, packed: false });
        }
        self.memory_options().map(drop)
    }

    fn landing_pad(&mut self, inst: &mut Inst) -> Result<()> {
        inst.ty = self.ty()?;
        self.eat_continuation("cleanup");
        while self.eat_continuation("catch") || self.eat_continuation("filter") {
            inst.operands.push(self.typed_value()?);
        }
        Ok(())
    }

    /// Windows' and WebAssembly's exceptions.
    fn funclet(&mut self, inst: &mut Inst) -> Result<()> {
        let (opcode, token) = (inst.op.name(), self.intern(Type::Other("token")));
        let returns = opcode.ends_with("ret");
        self.expect(if returns { "from" } else { "within" })?;
        inst.operands.push(self.value(token)?);
        if !returns {
            inst.ty = token;
        }
        if opcode.ends_with("pad") {
            self.expect("[")?;
            return self.list("]", |it| it.argument().map(|value| inst.operands.push(value)));
        }
        if opcode == "catchswitch" {
            self.labels(inst)?;
        }
        self.expect(if opcode == "catchret" { "to" } else { "unwind" })?;
        if self.cursor.eat_keyword("to") {
            return self.close("caller");
        }
        self.label().map(|block| inst.blocks.push(block))
    }
}
