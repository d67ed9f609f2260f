//! Where each global variable is stored.

use super::Builder;
use super::items::{linkage_name, text};
use super::private_globals::PrivateGlobals;
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_core::Reg;
use varloc_core::source::{Address, GlobalPiece, Storage};
use varloc_expr::Expr;
use varloc_ir::{Global, Key, Kind, MdId, Module, Node, Value};

/// The variable that a `!dbg` attachment or a unit's list names. Before LLVM 4 they named it
/// directly, and it held its own expression.
pub(super) fn variable(attachment: Node<'_>) -> Node<'_> {
    attachment.child(Key::Var).unwrap_or(attachment)
}

/// The globals that code reaches from the static base, if there is one: all that can be written.
pub(super) fn base_relative<'m>(
    module: &'m Module<'m>,
    base: Option<Reg>,
) -> FxHashMap<&'m str, Reg> {
    let writable = module.globals.iter().filter(|global| !global.is_constant);
    writable.filter_map(|global| Some((&*global.name, base?))).collect()
}

impl<'m> Builder<'m> {
    pub(super) fn find_globals(&mut self, module: &'m Module<'m>) {
        let private = PrivateGlobals::new(module, self.symbols);
        let mut attached = FxHashSet::<MdId>::default();
        for global in module.globals.iter().filter(|global| !global.debug.is_empty()) {
            attached.extend(&global.debug);
            let Some(storage) = self.storage(global, &private) else { continue };
            for &attachment in &global.debug {
                self.add_piece(self.metadata.node(attachment), storage);
            }
        }
        let listed =
            self.metadata.named("llvm.dbg.cu").flat_map(|unit| unit.children(Key::Globals));
        for entry in listed.filter(|entry| !attached.contains(&entry.id())) {
            // Before LLVM 4 the variable pointed to its global.
            if let Some(Value::Constant(pointer)) = entry.get(Key::Variable) {
                let name = pointer.global().map(|name| name.decode());
                let global = module.globals.iter().find(|it| Some(&it.name) == name.as_ref());
                if let Some(storage) = global.and_then(|global| self.storage(global, &private)) {
                    self.add_piece(entry, storage);
                }
            } else if self.expression(entry).is_some_and(|expr| expr.as_constant().is_some()) {
                self.add_piece(entry, Storage::Constant);
            }
        }
    }

    fn expression(&self, attachment: Node<'_>) -> Option<Expr> {
        match attachment.reference(Key::Expr) {
            Some(expr) => self.metadata.expr(expr).cloned(),
            None => Some(Expr::default()),
        }
    }

    fn add_piece(&mut self, attachment: Node<'m>, storage: Storage) {
        if let Some(expr) = self.expression(attachment) {
            let pieces = self.global_pieces.entry(variable(attachment).id()).or_default();
            pieces.push(GlobalPiece { storage, expr });
        }
    }

    fn storage(&mut self, global: &'m Global<'m>, private: &PrivateGlobals<'m>) -> Option<Storage> {
        if !global.is_definition {
            return None;
        }
        let address = self.symbols.address(&global.name);
        let address = address.or_else(|| self.merged_address(global));
        let address = address.or_else(|| private.address(global))?;
        Some(match self.base_relative.get(&*global.name) {
            _ if global.thread_local => Storage::Thread(address),
            Some(&base) => Storage::BaseRelative { base, address },
            None => Storage::Static(address),
        })
    }

    /// The block that LLVM merges globals into has no symbol, but each variable in it keeps its own.
    fn merged_address(&mut self, block: &'m Global<'m>) -> Option<Address> {
        if !block.name.starts_with("_MergedGlobals") {
            return None;
        }
        block.debug.iter().find_map(|&attachment| {
            let attachment = self.metadata.node(attachment);
            let expr = self.expression(attachment).filter(|expr| expr.fragment().is_none())?;
            let within = if expr.ops().is_empty() { 0 } else { expr.memory_offset()? };
            let name = self.symbol_name(variable(attachment))?;
            let (member, _) = self.symbols.defined(&name)?;
            Some(Address { offset: member.offset.wrapping_sub(within as u64), ..member })
        })
    }

    /// The name of a variable's own symbol, if that is certain.
    fn symbol_name(&self, variable: Node<'m>) -> Option<String> {
        let (mangled, name) = (linkage_name(variable), text(variable, Key::Name));
        let function = variable.child(Key::Scope).filter(|scope| scope.kind() == Kind::Subprogram);
        let symbol = match function {
            _ if !mangled.is_empty() => return Some(mangled.into_owned()),
            Some(function) => format!("{}.{name}", text(function, Key::Name)),
            None => name.to_string(),
        };
        // Namesakes get numbers after their names, in an order that the metadata does not record.
        let units = self.metadata.named("llvm.dbg.cu");
        let mut others = units.flat_map(|unit| unit.children(Key::Globals)).map(self::variable);
        let function_name = |node: Node<'m>| node.child(Key::Scope)?.bytes(Key::Name);
        let has_namesake = others.any(|other| {
            other.id() != variable.id()
                && text(other, Key::Name) == name
                && function_name(other) == function_name(variable)
        });
        (!has_namesake).then_some(symbol)
    }
}
