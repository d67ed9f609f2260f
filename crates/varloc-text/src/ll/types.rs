//! Reads types.

use super::parser::{Parser, spelling};
use crate::error::Result;
use smallvec::SmallVec;
use varloc_ir::ssa::{FloatType, Type, TypeId};

/// LLVM's limit on an integer's width and on an address space.
const MAX_FIELD: u32 = (1 << 24) - 1;

/// Whether a word starts a type.
pub(super) fn is_type_keyword(word: &str) -> bool {
    matches!(word, "ptr" | "target") || is_plain_keyword(word) || scalar(word).is_some()
}

fn is_plain_keyword(word: &str) -> bool {
    matches!(word, "metadata" | "token" | "label" | "x86_mmx" | "x86_amx")
}

fn scalar(word: &str) -> Option<TypeId> {
    match word.strip_prefix('i') {
        Some(bits) => bits.parse().ok().filter(|it| (1..=MAX_FIELD).contains(it)).map(TypeId::int),
        None if word == "void" => Some(TypeId::VOID),
        None => FloatType::ALL.into_iter().find(|it| it.name() == word).map(TypeId::float),
    }
}

impl Parser<'_, '_> {
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let mut ty = self.base_type()?;
        let depth = self.depth;
        while matches!(self.cursor.peek(), Some(b'*' | b'(')) || self.at_address_space() {
            self.reach(1)?;
            self.depth += 1;
            ty = if self.cursor.eat("(") {
                self.function_type(ty)?
            } else {
                let space = self.address_space()?;
                self.cursor.expect("*")?;
                self.pointer_to(ty, space)
            };
        }
        self.depth = depth;
        Ok(ty)
    }

    /// A pointer in the file's own style.
    pub(super) fn pointer_to(&self, pointee: TypeId, space: u32) -> TypeId {
        let pointee = self.symbols.dialect.typed_pointers.then_some(pointee);
        self.intern(Type::Pointer { space, pointee })
    }

    pub(super) fn intern(&self, ty: Type) -> TypeId {
        self.symbols.types.intern(ty)
    }

    /// Takes `addrspace(N)`, if it is there.
    pub(super) fn address_space(&mut self) -> Result<u32> {
        if !self.cursor.eat_keyword("addrspace") {
            return Ok(0);
        }
        self.cursor.expect("(")?;
        let start = self.cursor;
        let space = self.cursor.number("an address space")?;
        self.cursor.expect(")")?;
        if space > MAX_FIELD {
            Err(start.expected("an address space of 24 bits"))
        } else {
            Ok(space)
        }
    }

    fn at_address_space(&self) -> bool {
        self.cursor.at("addrspace") && !self.cursor.at("addrspacecast")
    }

    fn base_type(&mut self) -> Result<TypeId> {
        let start = self.cursor;
        match self.cursor.peek() {
            Some(b'%') => {
                self.cursor.eat("%");
                let name = spelling(&mut self.cursor)?;
                let named = self.symbols.named_types.get(name);
                let named =
                    named.ok_or_else(|| start.error(format!("there is no type `%{name}`")))?;
                self.reach(named.depth)?;
                Ok(named.ty)
            }
            Some(b'[' | b'{' | b'<') => self.nested(Self::compound_type),
            _ => match self.cursor.word() {
                "ptr" => self.address_space().map(TypeId::pointer),
                "target" => {
                    self.cursor.token()?;
                    Ok(self.intern(Type::Other(self.cursor.since(start.position()))))
                }
                word => scalar(word)
                    .or_else(|| is_plain_keyword(word).then(|| self.intern(Type::Other(word))))
                    .ok_or_else(|| start.expected("a type")),
            },
        }
    }

    fn compound_type(&mut self) -> Result<TypeId> {
        if self.eat("[") {
            let length = self.cursor.number("the array's length")?;
            self.expect("x")?;
            let element = self.ty()?;
            self.close("]")?;
            return Ok(self.intern(Type::Array { element, length }));
        }
        let angled = self.eat("<");
        let ty = if self.eat("{") {
            let mut fields = SmallVec::<[TypeId; 8]>::new();
            self.list("}", |it| it.ty().map(|field| fields.push(field)))?;
            self.intern(Type::Struct { name: None, fields: &fields, packed: angled })
        } else {
            let scalable = self.eat("vscale") && self.eat("x");
            let length = self.cursor.number("the vector's length")?;
            self.expect("x")?;
            let element = self.ty()?;
            self.intern(Type::Vector { element, length, scalable })
        };
        if angled {
            self.close(">")?;
        }
        Ok(ty)
    }

    fn function_type(&mut self, result: TypeId) -> Result<TypeId> {
        let (mut parameters, mut variadic) = (SmallVec::<[TypeId; 8]>::new(), false);
        self.list(")", |it| {
            variadic = it.cursor.eat("...");
            if variadic { Ok(()) } else { it.ty().map(|parameter| parameters.push(parameter)) }
        })?;
        Ok(self.intern(Type::Function { result, parameters: &parameters, variadic }))
    }
}
