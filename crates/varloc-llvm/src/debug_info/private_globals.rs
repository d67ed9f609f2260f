//! Finds the globals that have no symbol, such as string literals and rustc's virtual tables.

use super::globals::variable;
use super::{Declaration, Symbols};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use varloc_core::source::Address;
use varloc_ir::{Global, Key, Linkage, MdId, Module, Node};

/// Asks the object nothing until a global needs it.
pub(super) struct PrivateGlobals<'m> {
    module: &'m Module<'m>,
    symbols: &'m dyn Symbols,
    by_name: OnceCell<FxHashMap<&'m str, Address>>,
    by_variable: OnceCell<FxHashMap<MdId, Address>>,
}

impl<'m> PrivateGlobals<'m> {
    pub(super) fn new(module: &'m Module<'m>, symbols: &'m dyn Symbols) -> Self {
        PrivateGlobals { module, symbols, by_name: OnceCell::new(), by_variable: OnceCell::new() }
    }

    /// The start of its own section, or else where the object's DWARF has one of its variables.
    pub(super) fn address(&self, global: &Global<'_>) -> Option<Address> {
        if global.linkage != Linkage::Private || global.thread_local {
            return None;
        }
        let by_name = self.by_name.get_or_init(|| self.symbols.private_sections());
        let own = by_name.get(&*global.name).filter(|_| global.section.is_none());
        let described = || {
            let by_variable = self.by_variable.get_or_init(|| self.match_variables());
            let mut variables = global.debug.iter().map(|&id| self.module.metadata.node(id));
            variables.find_map(|attachment| by_variable.get(&variable(attachment).id()))
        };
        own.or_else(described).copied()
    }

    /// The address that LLVM starts each variable's location from, which is that of its global.
    ///
    /// Variables are matched by name and line. Namesakes are matched in order, which LLVM keeps within
    /// a scope, and only if both sides have as many.
    fn match_variables(&self) -> FxHashMap<MdId, Address> {
        let metadata = &self.module.metadata;
        let mut pieces = FxHashMap::<MdId, usize>::default();
        let stored = self.module.globals.iter().filter(|it| it.is_definition && !it.thread_local);
        for &attachment in stored.flat_map(|global| &global.debug) {
            *pieces.entry(variable(metadata.node(attachment)).id()).or_default() += 1;
        }
        let mut namesakes = FxHashMap::<Declaration, Vec<(Node<'_>, usize)>>::default();
        let listed = metadata.named("llvm.dbg.cu").flat_map(|unit| unit.children(Key::Globals));
        for node in listed.map(variable) {
            let Some(count) = pieces.remove(&node.id()) else { continue };
            let name = node.bytes(Key::Name).unwrap_or_default().to_vec();
            let declaration = Declaration { name, line: node.uint(Key::Line).unwrap_or(0) };
            namesakes.entry(declaration).or_default().push((node, count));
        }

        let mut found = FxHashMap::default();
        for (declaration, addresses) in self.symbols.described_globals() {
            let Some(group) = namesakes.get(&declaration) else { continue };
            let scope = |index: usize| group[index].0.reference(Key::Scope);
            if group.len() == addresses.len() && (1..group.len()).all(|it| scope(it) == scope(0)) {
                // Of a variable in several pieces, the address may be that of any.
                let whole = group.iter().zip(addresses).filter(|((_, count), _)| *count == 1);
                found.extend(whole.filter_map(|((node, _), address)| Some((node.id(), address?))));
            }
        }
        found
    }
}
