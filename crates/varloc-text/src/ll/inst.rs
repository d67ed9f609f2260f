//! Reads the instructions that have their own `Op`, except calls.

use super::HoleKind;
use super::parser::Parser;
use crate::cursor::Cursor;
use crate::error::Result;
use smallvec::SmallVec;
use varloc_ir::ssa::{
    Access, BinaryOp, CastOp, Flags, FloatOp, FloatPredicate, Inst, IntPredicate, Op, Type, TypeId,
    ValueId,
};

impl<'a> Parser<'_, 'a> {
    /// Reads what follows an opcode, which is at `start`.
    pub(super) fn inst(&mut self, opcode: &'a str, start: Cursor) -> Result<Inst<'a>> {
        let flags = self.flags();
        let inst = match opcode {
            "load" => self.load(),
            "store" => self.store(),
            "getelementptr" => self.element_pointer(),
            "br" => self.branch(),
            "phi" => self.phi(),
            "icmp" => self.compare(|word| IntPredicate::from_name(word).map(Op::ICmp)),
            "fcmp" => self.compare(|word| FloatPredicate::from_name(word).map(Op::FCmp)),
            "select" => {
                self.operands::<3>().map(|it| Inst::new(Op::Select, self.body.ty(it[1]), it))
            }
            "freeze" => self.unary(Op::Freeze),
            "fneg" => self.unary(Op::Float(FloatOp::Neg)),
            "alloca" => self.alloca(),
            "extractvalue" => self.extract_value(),
            "insertvalue" => self.insert_value(),
            "switch" => self.switch(),
            "ret" => self.ret(),
            "unreachable" => Ok(Inst::new(Op::Unreachable, TypeId::VOID, [])),
            _ => {
                let integer = BinaryOp::from_name(opcode).map(Op::Binary);
                if let Some(op) = integer.or_else(|| FloatOp::from_name(opcode).map(Op::Float)) {
                    self.pair().map(|(ty, operands)| Inst::new(op, ty, operands))
                } else if let Some(cast) = CastOp::from_name(opcode) {
                    self.cast(cast)
                } else {
                    self.general(opcode, start)
                }
            }
        };
        Ok(inst?.with_flags(flags))
    }

    /// Reads what follows the opcode of a constant expression.
    pub(super) fn expression(&mut self, opcode: &str) -> Result<Inst<'a>> {
        let flags = self.flags();
        self.expect("(")?;
        let inst = if let Some(op) = BinaryOp::from_name(opcode) {
            self.operands::<2>().map(|it| Inst::new(Op::Binary(op), self.body.ty(it[0]), it))
        } else if let Some(cast) = CastOp::from_name(opcode) {
            self.cast(cast)
        } else {
            self.element_pointer()
        }?;
        self.close(")")?;
        Ok(inst.with_flags(flags))
    }

    pub(super) fn flags(&mut self) -> Flags {
        let (start, mut flags) = (self.cursor.position(), Flags::NONE);
        while let Some(flag) = Flags::from_name(self.cursor.peek_word()) {
            flags = flags | flag;
            self.cursor.word();
        }
        if flags != Flags::NONE {
            self.hole(HoleKind::Flags, start);
        }
        flags
    }

    /// Reads typed values with commas between them.
    pub(super) fn operands<const N: usize>(&mut self) -> Result<[ValueId; N]> {
        let mut operands = [self.typed_value()?; N];
        for operand in &mut operands[1..] {
            self.expect(",")?;
            *operand = self.typed_value()?;
        }
        Ok(operands)
    }

    /// Takes what may follow an access's operands, and returns the alignment and address space.
    pub(super) fn memory_options(&mut self) -> Result<(Option<u64>, u32)> {
        let (mut align, mut space) = (None, 0);
        loop {
            match self.cursor.peek_word() {
                "syncscope" => self.cursor.token().and_then(|_| self.cursor.token()).map(drop)?,
                "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst"
                | "singlethread" => drop(self.cursor.word()),
                _ => break,
            }
        }
        while self.more() {
            if self.cursor.at("addrspace") {
                space = self.address_space()?;
            } else {
                self.cursor.expect("align")?;
                align = Some(self.cursor.number("an alignment")?);
            }
        }
        Ok((align, space))
    }

    fn pair(&mut self) -> Result<(TypeId, [ValueId; 2])> {
        let ty = self.ty()?;
        let left = self.value(ty)?;
        self.expect(",")?;
        Ok((ty, [left, self.value(ty)?]))
    }

    fn unary(&mut self, op: Op<'a>) -> Result<Inst<'a>> {
        let value = self.typed_value()?;
        Ok(Inst::new(op, self.body.ty(value), [value]))
    }

    fn compare(&mut self, predicate: fn(&str) -> Option<Op<'a>>) -> Result<Inst<'a>> {
        let start = self.cursor;
        let op = predicate(self.cursor.word()).ok_or_else(|| start.expected("a predicate"))?;
        let (ty, operands) = self.pair()?;
        Ok(Inst::new(op, self.symbols.types.with_scalar(ty, TypeId::BOOL), operands))
    }

    fn cast(&mut self, cast: CastOp) -> Result<Inst<'a>> {
        let value = self.typed_value()?;
        self.expect("to")?;
        Ok(Inst::new(Op::Cast(cast), self.ty()?, [value]))
    }

    fn phi(&mut self) -> Result<Inst<'a>> {
        let mut phi = Inst::new(Op::Phi, self.ty()?, []);
        self.cursor.skip_lines();
        let mut more = self.cursor.at("[");
        while more {
            self.expect("[")?;
            phi.operands.push(self.value(phi.ty)?);
            self.expect(",")?;
            phi.blocks.push(self.block()?);
            self.close("]")?;
            more = self.more();
        }
        Ok(phi)
    }

    fn element_pointer(&mut self) -> Result<Inst<'a>> {
        let source = self.ty()?;
        self.expect(",")?;
        let base_type = self.ty()?;
        let mut inst = Inst::new(Op::GetElementPtr(source), base_type, [self.value(base_type)?]);
        let types = &self.symbols.types;
        let (mut shape, mut element) = (base_type, source);
        while self.more() {
            let start = self.cursor;
            let index = self.typed_value()?;
            if types.scalar(self.body.ty(index)) != self.body.ty(index) {
                shape = self.body.ty(index);
            }
            if inst.operands.len() > 1 && self.symbols.dialect.typed_pointers {
                let field = self.body.as_int(index).unwrap_or(0) as usize;
                let inner = types.element(element, field);
                element = inner.ok_or_else(|| start.error("this index is outside the type"))?;
            }
            inst.operands.push(index);
        }
        let space = types.address_space(types.scalar(base_type)).unwrap_or(0);
        inst.ty = types.with_scalar(shape, self.pointer_to(element, space));
        Ok(inst)
    }

    fn alloca(&mut self) -> Result<Inst<'a>> {
        self.cursor.eat_keyword("inalloca");
        self.cursor.eat_keyword("swifterror");
        let element = self.ty()?;
        let before = self.cursor;
        let count = if self.more() && !matches!(self.cursor.peek_word(), "align" | "addrspace") {
            Some(self.typed_value()?)
        } else {
            self.cursor = before;
            None
        };
        let (align, space) = self.memory_options()?;
        Ok(Inst::new(Op::Alloca { element, align }, self.pointer_to(element, space), count))
    }

    fn access(&mut self) -> Access {
        let atomic = self.cursor.eat_keyword("atomic");
        Access { atomic, volatile: self.cursor.eat_keyword("volatile"), align: None }
    }

    fn load(&mut self) -> Result<Inst<'a>> {
        let (access, ty) = (self.access(), self.ty()?);
        self.expect(",")?;
        let address = self.typed_value()?;
        Ok(Inst::new(Op::Load(Access { align: self.memory_options()?.0, ..access }), ty, [address]))
    }

    fn store(&mut self) -> Result<Inst<'a>> {
        let (access, operands) = (self.access(), self.operands::<2>()?);
        let access = Access { align: self.memory_options()?.0, ..access };
        Ok(Inst::new(Op::Store(access), TypeId::VOID, operands))
    }

    /// Reads indices into an aggregate, and finds the type there.
    fn indices(&mut self, aggregate: ValueId) -> Result<(SmallVec<[u32; 4]>, TypeId)> {
        let (mut indices, mut ty) = (SmallVec::new(), self.body.ty(aggregate));
        while self.more() {
            let start = self.cursor;
            let index: u32 = self.cursor.number("an index")?;
            let inner = self.symbols.types.element(ty, index as usize);
            ty = inner.ok_or_else(|| start.error("this index is outside the type"))?;
            indices.push(index);
        }
        Ok((indices, ty))
    }

    fn extract_value(&mut self) -> Result<Inst<'a>> {
        let aggregate = self.typed_value()?;
        let (indices, ty) = self.indices(aggregate)?;
        Ok(Inst::new(Op::ExtractValue(indices), ty, [aggregate]))
    }

    fn insert_value(&mut self) -> Result<Inst<'a>> {
        let operands = self.operands::<2>()?;
        let (indices, _) = self.indices(operands[0])?;
        Ok(Inst::new(Op::InsertValue(indices), self.body.ty(operands[0]), operands))
    }

    fn branch(&mut self) -> Result<Inst<'a>> {
        if self.cursor.at("label") {
            return Ok(Inst::new(Op::Br, TypeId::VOID, []).with_blocks([self.label()?]));
        }
        let mut branch = Inst::new(Op::CondBr, TypeId::VOID, [self.typed_value()?]);
        for _ in 0..2 {
            self.expect(",")?;
            branch.blocks.push(self.label()?);
        }
        Ok(branch)
    }

    fn switch(&mut self) -> Result<Inst<'a>> {
        let mut switch = Inst::new(Op::Switch, TypeId::VOID, []);
        loop {
            switch.operands.push(self.typed_value()?);
            self.expect(",")?;
            switch.blocks.push(self.label()?);
            if switch.blocks.len() == 1 {
                self.expect("[")?;
            }
            self.cursor.skip_lines();
            if self.cursor.eat("]") {
                return Ok(switch);
            }
        }
    }

    fn ret(&mut self) -> Result<Inst<'a>> {
        let ty = self.ty()?;
        let is_void = self.symbols.types.get(ty) == Type::Void;
        let value = if is_void { None } else { Some(self.value(ty)?) };
        Ok(Inst::new(Op::Ret, TypeId::VOID, value))
    }
}
