//! A function's code in the source model: its scopes, variables, labels and calls.

use super::items::{number, subprogram_flag};
use super::{Builder, FunctionInput};

use super::units::has_lines_only;
use rustc_hash::FxHashMap;
use varloc_core::source::{
    Argument, Call, Callee, Function, Item, ItemId, LabelAddress, Position, Scope, Subprogram,
    Variable, Whereabouts,
};
use varloc_ir::{DebugLoc, Key, Kind, MdId, Module, Node};
use varloc_machine::facts::{self, CallFacts, FunctionFacts, ScopeFacts};

/// What calls refer to, by name.
pub(super) struct Callees<'m> {
    described: FxHashMap<&'m str, MdId>,
    /// Declarations made up for routines that have no metadata, such as `memcpy`.
    invented: FxHashMap<String, ItemId>,
}

impl<'m> Callees<'m> {
    pub(super) fn new(module: &'m Module<'m>) -> Self {
        let described = module.functions.iter().filter_map(|it| Some((&*it.name, it.subprogram?)));
        Callees { described: described.collect(), invented: FxHashMap::default() }
    }
}

impl<'m> Builder<'m> {
    pub(super) fn add_function(&mut self, input: FunctionInput<'_>) {
        let Some(node) = input.subprogram.map(|id| self.metadata.node(id)) else { return };
        let (Kind::Subprogram, Some(unit)) = (node.kind(), self.unit_of(node)) else { return };
        let without_code = || Some((self.symbols.address(&input.name)?, 0));
        let Some((address, size)) = self.symbols.defined(&input.name).or_else(without_code) else {
            self.warnings.insert(format!("the object has no code for function `{}`", input.name));
            return;
        };
        let Some(subprogram) = self.item(node) else { return };
        let mut function = Function::new(subprogram, address, size);
        function.lines =
            input.lines.map(|table| table.rows(|file| self.file(file))).unwrap_or_default();
        if let Some(facts) = input.facts {
            self.add_facts(&mut function, node, facts);
        }
        self.program.units[unit].functions.push(function);
    }

    fn add_facts(&mut self, function: &mut Function, node: Node<'m>, mut facts: FunctionFacts) {
        let subprogram = function.scopes[Function::OUTERMOST].item;
        function.scopes.reserve(facts.scopes.len());
        function.variables.reserve_exact(facts.variables.len());
        for scope in facts.scopes.values_mut().iter_mut().skip(1) {
            let scope = self.scope(scope, subprogram);
            function.scopes.push(scope);
        }
        // Call sites serve entry values and tail calls, which unoptimized code does not have.
        if subprogram_flag(node, "DISPFlagOptimized", Key::IsOptimized) {
            function.has_all_calls = facts.has_all_calls;
            function.calls = facts.calls.drain(..).map(|call| self.call(call)).collect();
        }
        if has_lines_only(node) {
            return;
        }
        // Retained variables take their ids first, which keeps them in the order of the source.
        self.convert_pending();
        for variable in facts.variables.values_mut() {
            let Some(item) = self.item(self.metadata.node(variable.node)) else { continue };
            let whereabouts = match variable.homes.is_empty() {
                true => Whereabouts::Ranges(std::mem::take(&mut variable.ranges)),
                false => Whereabouts::Fixed(std::mem::take(&mut variable.homes)),
            };
            function.variables.push(Variable::new(item, variable.scope, whereabouts));
        }
        for label in &facts.labels {
            let Some(item) = self.item(self.metadata.node(label.node)) else { continue };
            function.labels.push(LabelAddress { item, scope: label.scope, offset: label.offset });
        }
        function.frame_base = facts.frame_base;
    }

    fn scope(&mut self, facts: &mut ScopeFacts, fallback: ItemId) -> Scope {
        let item = self.item(self.metadata.node(facts.node));
        let ranges = item.map(|_| std::mem::take(&mut facts.ranges)).unwrap_or_default();
        let parent = facts.parent.unwrap_or(Function::OUTERMOST);
        let mut scope = Scope::new(item.unwrap_or(fallback), Some(parent), ranges);
        scope.entry = facts.entry;
        if let Some(call) = facts.inlined_at.and_then(|id| self.metadata.location(id)) {
            scope.call_position = Some(self.position(call));
            scope.call_discriminator = self.discriminator(call);
        }
        scope
    }

    fn position(&mut self, location: &DebugLoc) -> Position {
        let file = self.file_of(self.metadata.node(location.scope));
        Position { file, line: location.line, column: location.column }
    }

    fn discriminator(&self, location: &DebugLoc) -> u32 {
        number(self.metadata.node(location.scope), Key::Discriminator)
    }

    fn call(&mut self, facts: CallFacts) -> Call {
        let callee = match facts.callee {
            facts::Callee::Named(name) => Callee::Direct(self.callee(&name)),
            facts::Callee::Computed(target) => Callee::Computed(target),
        };
        let mut call = Call::new(facts.code, callee);
        call.is_tail = facts.is_tail;
        let arguments = facts.arguments.into_iter();
        call.arguments =
            arguments.map(|it| Argument { register: it.register, value: it.value }).collect();
        call
    }

    fn callee(&mut self, name: &str) -> ItemId {
        let described = self.callees.described.get(name).map(|&id| self.metadata.node(id));
        let known = described.and_then(|node| self.item(node));
        if let Some(item) = known.or_else(|| self.callees.invented.get(name).copied()) {
            return item;
        }
        let symbol = name.trim_start_matches('\x01');
        let mut declaration = Subprogram::default();
        declaration.is_external = true;
        declaration.linkage_name = symbol.to_owned().into();
        let item = self.program.add(Item::new(symbol.to_owned(), declaration));
        self.callees.invented.insert(name.to_owned(), item);
        item
    }
}
