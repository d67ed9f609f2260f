//! Reads operands: local names, blocks and constants.

use super::HoleKind;
use super::parser::{Forward, Local, Parser, spelling};
use super::print::type_name;
use crate::cursor::is_word;
use crate::error::Result;
use crate::metadata::skip_node;
use varloc_ir::ssa::{BinaryOp, BlockId, CastOp, Constant, Symbol, Type, TypeId, ValueId};

/// Whether a word starts a constant, rather than an attribute.
pub(super) fn is_value_keyword(word: &str) -> bool {
    matches!(word, "null" | "true" | "false" | "undef" | "poison" | "zeroinitializer" | "none")
        || matches!(word, "c" | "splat" | "asm" | "dso_local_equivalent" | "no_cfi" | "distinct")
        || is_expression(word)
        || is_opaque_expression(word)
        || word.starts_with("u0x")
        || word.starts_with("s0x")
}

fn is_expression(word: &str) -> bool {
    word == "getelementptr"
        || CastOp::from_name(word).is_some()
        || BinaryOp::from_name(word).is_some()
}

/// Expressions that stay text. LLVM has dropped most of them.
fn is_opaque_expression(word: &str) -> bool {
    matches!(word, "blockaddress" | "ptrauth" | "icmp" | "fcmp" | "select" | "shufflevector")
        || matches!(word, "extractelement" | "insertelement" | "extractvalue" | "insertvalue")
        || matches!(word, "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg")
}

impl<'a> Parser<'_, 'a> {
    /// Reads a type and a value.
    pub(super) fn typed_value(&mut self) -> Result<ValueId> {
        let ty = self.ty()?;
        self.value(ty)
    }

    pub(super) fn value(&mut self, ty: TypeId) -> Result<ValueId> {
        self.cursor.skip_lines();
        let start = self.cursor.position();
        let value = if self.depth == 0 && self.cursor.at("%") {
            self.local_value(ty)?
        } else {
            let constant = self.constant(ty)?;
            self.body.constant(ty, constant)
        };
        self.hole(HoleKind::Value, start);
        Ok(value)
    }

    /// Reads `label %name`.
    pub(super) fn label(&mut self) -> Result<BlockId> {
        self.expect("label")?;
        self.block()
    }

    pub(super) fn block(&mut self) -> Result<BlockId> {
        let start = self.cursor.position();
        self.cursor.expect("%")?;
        let name = Local::new(spelling(&mut self.cursor)?);
        self.hole(HoleKind::Block, start);
        Ok(*self.blocks.entry(name).or_insert_with(|| {
            let block = self.body.reserve_block();
            self.forward.push((Forward::Block(block), name, start));
            block
        }))
    }

    fn local_value(&mut self, ty: TypeId) -> Result<ValueId> {
        let start = self.cursor;
        self.cursor.eat("%");
        let name = Local::new(spelling(&mut self.cursor)?);
        let value = *self.values.entry(name).or_insert_with(|| {
            let value = self.body.reserve_value(ty);
            self.forward.push((Forward::Value(value), name, start.position()));
            value
        });
        match self.mismatch(name, self.body.ty(value), ty) {
            Some(message) => Err(start.error(message)),
            None => Ok(value),
        }
    }

    /// What is wrong if a value of one type is used as another. A callee's type is not written,
    /// so any pointer will do for another.
    #[inline]
    pub(super) fn mismatch(&self, name: Local, defined: TypeId, used: TypeId) -> Option<String> {
        let types = &self.symbols.types;
        if defined == used || types.address_space(defined).and(types.address_space(used)).is_some()
        {
            return None;
        }
        let (defined, used) = (type_name(types, defined), type_name(types, used));
        Some(format!("{name} has type `{defined}`, but is used as `{used}`"))
    }

    fn constant(&mut self, ty: TypeId) -> Result<Constant<'a>> {
        let start = self.cursor;
        match self.cursor.peek() {
            Some(b'@') => {
                self.cursor.eat("@");
                let name = self.cursor.name()?;
                let symbol = self.symbols.globals.get(&name.decode()).copied();
                // LLVM 21 and later declare an intrinsic where it is first called.
                let symbol = symbol.or(name.0.starts_with("llvm.").then_some(Symbol::Alias));
                let missing = || start.error(format!("`@{}` is never defined", name.0));
                Ok(Constant::Global { name, symbol: symbol.ok_or_else(missing)? })
            }
            Some(b'0'..=b'9' | b'-' | b'+') => self.number(ty),
            Some(b'[' | b'{' | b'<') => self.nested(Self::aggregate),
            Some(b'!') => skip_node(&mut self.cursor).map(Constant::Other),
            _ => self.keyword_constant(ty),
        }
    }

    fn number(&mut self, ty: TypeId) -> Result<Constant<'a>> {
        let start = self.cursor;
        let text = self.cursor.take_while(|byte| is_word(byte) || byte == b'+');
        self.cursor.skip_blanks();
        let constant = match self.symbols.types.get(ty) {
            Type::Int(129..) => Some(Constant::Other(text)),
            Type::Int(bits) => {
                let value = text.parse().map(i128::cast_unsigned).or_else(|_| text.parse()).ok();
                value.map(|value| Constant::Int(value & u128::MAX >> (128 - bits)))
            }
            Type::Float(format) => {
                let typed = format!("{} {text}", format.name());
                let encoding =
                    varloc_ir::Constant::new(&typed, format.name().len()).float_encoding();
                // A `half` may be written as a double.
                Some(encoding.map_or(Constant::Other(text), Constant::Float))
            }
            _ => None,
        };
        let what = || format!("a value of type `{}`", type_name(&self.symbols.types, ty));
        constant.ok_or_else(|| start.expected(&what()))
    }

    fn aggregate(&mut self) -> Result<Constant<'a>> {
        let angled = self.eat("<");
        let close = if self.eat("{") {
            "}"
        } else if !angled && self.eat("[") {
            "]"
        } else {
            ">"
        };
        let mut elements = Vec::new();
        self.list(close, |it| it.typed_value().map(|element| elements.push(element)))?;
        if angled && close == "}" {
            self.close(">")?;
        }
        Ok(Constant::Aggregate(elements.into()))
    }

    fn keyword_constant(&mut self, ty: TypeId) -> Result<Constant<'a>> {
        let start = self.cursor;
        let word = self.cursor.word();
        match word {
            "null" => return Ok(Constant::Null),
            "true" | "false" => return Ok(Constant::Int((word == "true").into())),
            "undef" => return Ok(Constant::Undef),
            "poison" => return Ok(Constant::Poison),
            "zeroinitializer" => {
                return Ok(match self.symbols.types.get(ty) {
                    Type::Int(_) => Constant::Int(0),
                    Type::Float(_) => Constant::Float(0),
                    Type::Pointer { .. } => Constant::Null,
                    _ => Constant::Zero,
                });
            }
            "c" => return self.cursor.string().map(Constant::String),
            "splat" => {
                self.expect("(")?;
                let lane = self.nested(Self::typed_value)?;
                return self.close(")").map(|()| Constant::Splat(lane));
            }
            "asm" => {
                while !self.cursor.word().is_empty() {}
                self.cursor.string()?;
                self.expect(",")?;
                self.cursor.string()?;
            }
            "dso_local_equivalent" | "no_cfi" => {
                self.cursor.expect("@")?;
                self.cursor.name()?;
            }
            _ if is_expression(word) && !self.has_range() => {
                return self.nested(|it| it.expression(word)).map(|it| Constant::Expr(it.into()));
            }
            _ if is_expression(word) || is_opaque_expression(word) => {
                while !self.cursor.word().is_empty() {}
                while self.cursor.at("(") {
                    self.cursor.token()?;
                }
            }
            _ if is_value_keyword(word) => {}
            _ => return Err(start.expected("a value")),
        }
        Ok(Constant::Other(self.cursor.since(start.position())))
    }

    /// Whether the expression ahead has `inrange`, for which an instruction has no place.
    fn has_range(&self) -> bool {
        let mut ahead = self.cursor;
        std::iter::from_fn(|| Some(ahead.word()).filter(|word| !word.is_empty()))
            .any(|word| word == "inrange")
            || ahead.token().is_ok_and(|operands| operands.contains(", inrange "))
    }
}
