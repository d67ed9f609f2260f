//! Collects the module-level names that function bodies may use: types, globals and attribute
//! groups.

use super::Dialect;
use super::attributes::Attributes;
use super::parser::{Nodes, Parser, spelling};
use crate::cursor::Cursor;
use crate::error::Result;
use crate::metadata::MetadataReader;
use crate::module::Outline;
use memchr::memmem;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::Arc;
use varloc_ir::Module;
use varloc_ir::ssa::{Symbol, Type, TypeId, Types, Variable};

#[derive(Default)]
pub(super) struct Symbols<'a> {
    pub(super) text: &'a str,
    pub(super) dialect: Dialect,
    pub(super) types: Arc<Types>,
    pub(super) named_types: FxHashMap<&'a str, NamedType>,
    pub(super) globals: FxHashMap<Cow<'a, str>, Symbol>,
    pub(super) groups: FxHashMap<u32, Attributes>,
    /// By function.
    pub(super) attributes: Vec<Attributes>,
}

#[derive(Clone, Copy)]
pub(super) struct NamedType {
    pub(super) ty: TypeId,
    /// Its depth of nesting when expanded. Any named type but a struct is expanded where it is
    /// used.
    pub(super) depth: usize,
}

impl<'a> Symbols<'a> {
    pub(super) fn new(text: &'a str, module: &Module<'a>, outline: &Outline<'a>) -> Result<Self> {
        let mut symbols = Symbols { text, ..Symbols::default() };
        symbols.dialect.typed_pointers = has_typed_pointers(text);
        for (index, function) in module.functions.iter().enumerate() {
            symbols.globals.insert(function.name.clone(), Symbol::Function(index));
            symbols.attributes.push(Attributes::of_function(function));
            if function.name == "llvm.dbg.value" {
                symbols.dialect.offset_operand =
                    text[outline.functions[index].range()].contains("i64");
            }
        }
        for (index, global) in module.globals.iter().enumerate() {
            symbols.globals.insert(global.name.clone(), Symbol::Variable(index));
        }
        symbols.globals.extend(module.aliases.iter().map(|name| (name.clone(), Symbol::Alias)));
        let groups = outline.attribute_groups.iter();
        symbols.groups = groups.map(|(&number, text)| (number, Attributes::read(text))).collect();
        symbols.define_types(&outline.types)?;
        Ok(symbols)
    }

    /// Names come first, because definitions may refer ahead.
    fn define_types(&mut self, starts: &[usize]) -> Result<()> {
        let mut definitions = Vec::new();
        for &start in starts {
            let mut cursor = Cursor::new(self.text, start..self.text.len());
            cursor.expect("%")?;
            let name = spelling(&mut cursor)?;
            let ty = self.types.intern(Type::Other(&format!("%{name}")));
            if self.named_types.insert(name, NamedType { ty, depth: 0 }).is_some() {
                return Err(cursor.error(format!("`%{name}` is defined twice")));
            }
            cursor.expect("=")?;
            cursor.expect("type")?;
            if !cursor.eat_keyword("opaque") {
                definitions.push((name, ty, cursor.position()));
            }
        }
        let is_struct = |start: usize| self.text[start..].trim_start_matches('<').starts_with('{');
        definitions.sort_by_key(|&(_, _, start)| is_struct(start));
        let no_nodes = MetadataReader::default();
        for (name, named, start) in definitions {
            let mut parser = Parser::new(self, Nodes::Shared(&no_nodes), start..self.text.len());
            let (ty, depth) = (parser.ty()?, parser.deepest);
            if matches!(self.types.get(ty), Type::Struct { name: None, .. }) {
                self.types.define(named, ty);
            } else {
                self.named_types.insert(name, NamedType { ty, depth });
            }
        }
        Ok(())
    }
}

impl Parser<'_, '_> {
    /// Reads the type and initializer of the global that starts at `start`.
    pub(super) fn variable(&mut self, start: usize, is_definition: bool) -> Result<Variable> {
        self.cursor = Cursor::new(self.symbols.text, start..self.symbols.text.len());
        self.cursor.expect("@")?;
        self.cursor.name()?;
        let is_constant = loop {
            match self.cursor.token()? {
                "global" => break false,
                "constant" => break true,
                _ => {}
            }
        };
        let ty = self.ty()?;
        let initializer = is_definition.then(|| self.nested(|it| it.value(ty))).transpose()?;
        let mut align = None;
        while self.more() {
            if self.cursor.eat_keyword("align") {
                align = Some(self.cursor.number("an alignment")?);
            }
            self.cursor.item()?;
        }
        Ok(Variable { ty, is_constant, align, initializer })
    }
}

/// Whether the code has `T*` and no `ptr`. In a file with both, LLVM reads the first as the second.
fn has_typed_pointers(text: &str) -> bool {
    let in_code = |at: usize| {
        let line = text[..at].bytes().rev().take(200).take_while(|&byte| byte != b'\n');
        let (comments, quotes) = line.fold((0, 0), |(comments, quotes), byte| {
            (comments + usize::from(byte == b';'), quotes + usize::from(byte == b'"'))
        });
        comments == 0 && quotes % 2 == 0
    };
    let is_type = |&at: &usize| {
        text[..at].ends_with([' ', '('])
            && text[at + 3..].starts_with([' ', ',', ')'])
            && in_code(at)
    };
    !memmem::find_iter(text.as_bytes(), "ptr").any(|at| is_type(&at))
        && memchr::memchr_iter(b'*', text.as_bytes()).any(in_code)
}
