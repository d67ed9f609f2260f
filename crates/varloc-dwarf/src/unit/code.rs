//! Writes the entries that have addresses: functions, their scopes and variables, and call sites.

use super::entries::{Entries, EntryId, Value};
use super::tree::Node;
use super::{Error, Result, UnitWriter};
use crate::sections;
use gimli::write::Range as Bounds;
use gimli::{DwAt, constants as dw};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use varloc_core::source::{Address, Call, Callee, Function, ItemId, ItemKind, Scope};
use varloc_core::{IdVec, ScopeId};

const CALLED_AT: [DwAt; 3] = [dw::DW_AT_call_file, dw::DW_AT_call_line, dw::DW_AT_call_column];

/// What is known of a unit's functions while they are written.
#[derive(Default)]
pub(super) struct Code {
    /// The subprograms and blocks with code that was not inlined, and how many copies of it.
    own: FxHashMap<ItemId, u32>,
    inlined: FxHashSet<ItemId>,
    /// The entry of each function written so far.
    pub(super) functions: Vec<Node>,
    /// The entry that a call of each subprogram refers to.
    origins: FxHashMap<ItemId, EntryId>,
    /// The range lists of the function that is being written. Nested scopes often share one.
    lists: FxHashMap<Vec<Range<u64>>, Value>,
    /// The range list of no code.
    nowhere: Option<Value>,
}

impl Code {
    pub(super) fn is_concrete(&self, subprogram: ItemId) -> bool {
        self.own.get(&subprogram) == Some(&1) && !self.inlined.contains(&subprogram)
    }

    pub(super) fn has_own_code(&self, block: ItemId) -> bool {
        self.own.contains_key(&block)
    }
}

/// The entry under which the children of one scope of a function go.
#[derive(Clone, Copy)]
struct Instance {
    node: Node,
    /// Whether the scope's entry is a concrete instance of an abstract entry.
    is_copy: bool,
}

fn at(start: Address, offset: u64) -> Address {
    Address { offset: start.offset.wrapping_add(offset), ..start }
}

/// A range of a function's code, for an assembler that knows no base address.
pub(super) fn whole_bounds(function: Address, range: &Range<u64>) -> Bounds {
    let [begin, end] = [range.start, range.end].map(|it| sections::address(at(function, it)));
    Bounds::StartEnd { begin, end }
}

/// In a function of no size, an empty range keeps a scope.
pub(super) fn has_code(function: &Function, scope: &Scope) -> bool {
    scope.ranges.iter().any(|range| !range.is_empty() || function.size == 0)
}

impl UnitWriter<'_> {
    /// Finds which subprograms are inlined, and gives the unit its addresses.
    pub(super) fn scan_functions(&mut self, functions: &[Function]) -> Result {
        for function in functions {
            let misplaced = |scope| Error::Scope { function: function.address, scope };
            function.scopes.get(Function::OUTERMOST).ok_or(misplaced(Function::OUTERMOST))?;
            let mut is_inlined = IdVec::<ScopeId, bool>::default();
            for (id, scope) in function.scopes.iter() {
                let is_subprogram = matches!(self.item(scope.item)?.kind, ItemKind::Subprogram(_));
                is_inlined.push(match scope.parent {
                    None if id == Function::OUTERMOST && is_subprogram => false,
                    Some(parent) if parent < id => is_subprogram || is_inlined[parent],
                    _ => return Err(misplaced(id)),
                });
                if !is_inlined[id] && (scope.parent.is_none() || has_code(function, scope)) {
                    *self.code.own.entry(scope.item).or_default() += 1;
                } else if is_subprogram && has_code(function, scope) {
                    self.code.inlined.insert(scope.item);
                }
            }
        }
        if self.assembler.is_none() {
            self.set_unit_ranges(functions)?;
        }
        Ok(())
    }

    fn set_unit_ranges(&mut self, functions: &[Function]) -> Result {
        let mut runs: Vec<_> = functions.iter().map(|it| (it.address, it.size)).collect();
        runs.retain(|&(_, size)| size > 0);
        runs.sort_by_key(|(start, _)| (start.symbol, start.offset));
        // The gap between two functions is padding, unless another unit's code may lie there.
        let is_alone = self.program.units.len() == 1;
        runs.dedup_by(|(next, next_size), (start, size)| {
            let distance = next.offset.wrapping_sub(start.offset);
            let joins = next.symbol == start.symbol && (is_alone || distance <= *size);
            if joins {
                *size = distance.saturating_add(*next_size).max(*size);
            }
            joins
        });
        let (root, zero) = (Entries::ROOT, Value::NullAddress);
        match runs[..] {
            [] if functions.is_empty() => {}
            [] => self.set(root, dw::DW_AT_low_pc, zero),
            [(start, size)] => {
                self.locator.base = Some(start);
                self.set_extent(root, start, 0..size);
            }
            _ => {
                let runs = runs.iter().map(|&(start, length)| {
                    (Bounds::StartLength { begin: sections::address(start), length }, None)
                });
                let list = self.ranges.add(runs)?;
                self.set(root, dw::DW_AT_low_pc, zero);
                self.set(root, dw::DW_AT_ranges, list);
            }
        }
        self.runs.extend(runs);
        Ok(())
    }

    fn set_extent(&mut self, entry: EntryId, start: Address, range: Range<u64>) {
        self.set(entry, dw::DW_AT_low_pc, Value::Address(at(start, range.start)));
        let end = match self.version() {
            ..4 => Value::Address(at(start, range.end)),
            _ => Value::Unsigned(range.end - range.start),
        };
        self.set(entry, dw::DW_AT_high_pc, end);
    }

    /// The function's distance from the unit's base address, if the assembler knows it.
    fn offset_in_unit(&self, start: Address) -> Option<u64> {
        let base = self.locator.base.filter(|base| base.symbol == start.symbol)?;
        start.offset.checked_sub(base.offset)
    }

    fn set_ranges(&mut self, entry: EntryId, start: Address, ranges: &[Range<u64>]) -> Result {
        if let [range] = ranges {
            self.set_extent(entry, start, range.clone());
            return Ok(());
        }
        let list = match self.code.lists.get(ranges) {
            Some(&list) => list,
            None => {
                let list = self.range_list(start, ranges)?;
                self.code.lists.insert(ranges.to_vec(), list);
                list
            }
        };
        self.set(entry, dw::DW_AT_ranges, list);
        Ok(())
    }

    fn range_list(&mut self, start: Address, ranges: &[Range<u64>]) -> Result<Value> {
        let ranges = ranges.iter().filter(|range| !range.is_empty());
        if self.assembler.is_some() {
            return self.ranges.add(ranges.map(|range| (whole_bounds(start, range), None)));
        }
        let shift = self.offset_in_unit(start);
        let base =
            shift.is_none().then(|| Bounds::BaseAddress { address: sections::address(start) });
        let pairs = ranges.map(|range| {
            let [begin, end] =
                [range.start, range.end].map(|it| it.wrapping_add(shift.unwrap_or(0)));
            Bounds::OffsetPair { begin, end }
        });
        self.ranges.add(base.into_iter().chain(pairs).map(|bounds| (bounds, None)))
    }

    /// Adds the entry of each of its variables to `variables`.
    pub(super) fn write_function(
        &mut self,
        function: &Function,
        variables: &mut Vec<Option<EntryId>>,
    ) -> Result {
        let mut instances = IdVec::<ScopeId, Option<Instance>>::default();
        let mut copies = FxHashMap::default();
        self.code.lists.clear();
        for (id, scope) in function.scopes.iter() {
            let instance = match scope.parent {
                None => Some(self.open_function(function, scope.item)?),
                Some(parent) => match instances[parent] {
                    Some(parent) if has_code(function, scope) => {
                        Some(self.open_scope(function, scope, parent)?)
                    }
                    _ => None,
                },
            };
            if let Some(Instance { node, is_copy: true }) = instance {
                self.copy_contents(scope.item, node, |item, copy| {
                    copies.insert((id, item), copy);
                })?;
            }
            instances.push(instance);
        }
        // A block with no entry has its parent's instance.
        let mut seen = FxHashSet::default();
        for instance in instances.values().iter().flatten() {
            if instance.is_copy && seen.insert(instance.node.entry) {
                self.copy_blocks_without_code(instance.node)?;
            }
        }

        let entry_of = |writer: &Self, scope: ScopeId, item: ItemId| {
            let instance = (*instances.get(scope)?)?;
            if instance.is_copy {
                return copies.get(&(scope, item)).copied();
            }
            let is_own = writer.item(item).ok()?.parent == Some(function.scopes[scope].item);
            writer.node(item).filter(|_| is_own).map(|node| node.entry)
        };
        variables.extend(function.variables.iter().map(|it| entry_of(self, it.scope, it.item)));
        for label in &function.labels {
            if let Some(entry) = entry_of(self, label.scope, label.item) {
                let address = Value::Address(at(function.address, label.offset));
                self.set(entry, dw::DW_AT_low_pc, address);
            }
        }
        Ok(())
    }

    /// Describes a subprogram with all its blocks and variables, and returns its entry.
    fn declare(&mut self, subprogram: ItemId) -> Result<EntryId> {
        let entry = self.entry(subprogram);
        self.describe_pending()?;
        Ok(entry)
    }

    fn open_function(&mut self, function: &Function, subprogram: ItemId) -> Result<Instance> {
        let origin = self.declare(subprogram)?;
        let instance = match self.node(subprogram) {
            Some(node) if node.is_concrete => Instance { node, is_copy: false },
            _ => self.add_copy(self.root(), dw::DW_TAG_subprogram, origin),
        };
        let entry = instance.node.entry;
        self.set_extent(entry, function.address, 0..function.size);
        self.code.functions.push(instance.node);
        self.code.origins.entry(subprogram).or_insert(entry);
        Ok(instance)
    }

    fn open_scope(
        &mut self,
        function: &Function,
        scope: &Scope,
        parent: Instance,
    ) -> Result<Instance> {
        let instance = if let ItemKind::Subprogram(_) = self.item(scope.item)?.kind {
            let origin = self.declare(scope.item)?;
            let instance = self.add_copy(parent.node, dw::DW_TAG_inlined_subroutine, origin);
            let entry = instance.node.entry;
            self.set_position(entry, CALLED_AT, scope.call_position, None)?;
            if scope.call_discriminator != 0 && self.version() >= 4 {
                self.set_number(entry, dw::DW_AT_GNU_discriminator, scope.call_discriminator);
            }
            instance
        } else {
            match self.node(scope.item) {
                None => return Ok(parent),
                Some(node) if node.is_concrete && !parent.is_copy => {
                    Instance { node, is_copy: false }
                }
                Some(origin) => self.add_copy(parent.node, dw::DW_TAG_lexical_block, origin.entry),
            }
        };
        match (&scope.ranges[..], scope.entry) {
            // A scope is entered at the first range that it lists.
            ([first, rest @ ..], Some(entry)) if first.start < entry && entry < first.end => {
                let parts = [&[entry..first.end, first.start..entry], rest].concat();
                self.set_ranges(instance.node.entry, function.address, &parts)?;
            }
            (ranges, _) => self.set_ranges(instance.node.entry, function.address, ranges)?,
        }
        Ok(instance)
    }

    fn add_copy(&mut self, parent: Node, tag: gimli::DwTag, origin: EntryId) -> Instance {
        let node = self.add(parent, tag);
        self.set(node.entry, dw::DW_AT_abstract_origin, Value::Entry(origin));
        Instance { node, is_copy: true }
    }

    /// Adds a concrete entry for every variable and label of a scope, with or without a location,
    /// so that parameters keep their order.
    fn copy_contents(
        &mut self,
        scope: ItemId,
        node: Node,
        mut copied: impl FnMut(ItemId, EntryId),
    ) -> Result {
        for &id in self.contents.of(scope) {
            let item = self.item(id)?;
            let (ItemKind::Local(_) | ItemKind::Label, Some(origin)) = (&item.kind, self.node(id))
            else {
                continue;
            };
            let copy = self.add_copy(node, self.tag(item), origin.entry).node.entry;
            copied(id, copy);
            if matches!(item.kind, ItemKind::Local(local) if local.is_object_pointer)
                && self.entries.tag(node.entry) == dw::DW_TAG_subprogram
            {
                self.set(node.entry, dw::DW_AT_object_pointer, Value::Entry(copy));
            }
        }
        Ok(())
    }

    /// gdb takes from the abstract entry any block that a copy lacks, and puts its variables in the
    /// scope around it. An empty copy of the block prevents that.
    fn copy_blocks_without_code(&mut self, node: Node) -> Result {
        let origin_of = |entry| match self.entries.get(entry, dw::DW_AT_abstract_origin) {
            Some(Value::Entry(origin)) => Some(origin),
            _ => None,
        };
        let Some(origin) = origin_of(node.entry) else { return Ok(()) };
        let is_block = |entry: &EntryId| self.entries.tag(*entry) == dw::DW_TAG_lexical_block;
        let blocks = |parent| self.entries.children(parent).filter(is_block);
        let copied: FxHashSet<_> = blocks(node.entry).filter_map(origin_of).collect();
        let missing: Vec<_> = blocks(origin).filter(|block| !copied.contains(block)).collect();
        for block in missing {
            let copy = self.add_copy(node, dw::DW_TAG_lexical_block, block).node.entry;
            let nowhere = self.code.nowhere.map_or_else(|| self.ranges.add([].into_iter()), Ok)?;
            self.code.nowhere = Some(nowhere);
            self.set(copy, dw::DW_AT_ranges, nowhere);
        }
        Ok(())
    }

    /// Adds the call sites of the unit's function with this index. They are children of the function
    /// itself, whatever scope they are in, because lldb looks no deeper.
    pub(super) fn write_calls(&mut self, index: usize, function: &Function) -> Result {
        let node = self.code.functions[index];
        let all_calls = self.by_version(dw::DW_AT_call_all_calls, dw::DW_AT_GNU_all_call_sites);
        if function.has_all_calls {
            self.set_flag(node.entry, all_calls, true);
        } else if !function.calls.is_empty() {
            // DWARF verifiers require the attribute wherever there are call sites.
            self.set(node.entry, all_calls, Value::Flag(false));
        }
        function.calls.iter().try_for_each(|call| self.write_call(node, function, call))
    }

    /// DWARF 5's name for something, or that of the GNU extension that it came from.
    pub(super) fn by_version<T>(&self, standard: T, gnu: T) -> T {
        if self.version() >= 5 { standard } else { gnu }
    }

    fn write_call(&mut self, parent: Node, function: &Function, call: &Call) -> Result {
        let node =
            self.add(parent, self.by_version(dw::DW_TAG_call_site, dw::DW_TAG_GNU_call_site));
        let entry = node.entry;
        match &call.callee {
            Callee::Direct(callee) => {
                let name = self.by_version(dw::DW_AT_call_origin, dw::DW_AT_abstract_origin);
                let origin = self.call_origin(*callee)?;
                self.set(entry, name, Value::Entry(origin));
            }
            Callee::Computed(Some(target)) => self.locate_call_target(entry, target),
            Callee::Computed(None) => {}
        }
        // gdb identifies a call, even a tail call, by the address after it.
        let after = Value::Address(at(function.address, call.code.end));
        self.set(entry, self.by_version(dw::DW_AT_call_return_pc, dw::DW_AT_low_pc), after);
        let tail_call = self.by_version(dw::DW_AT_call_tail_call, dw::DW_AT_GNU_tail_call);
        self.set_flag(entry, tail_call, call.is_tail);
        if call.is_tail && self.version() >= 5 {
            let jump = Value::Address(at(function.address, call.code.start));
            self.set(entry, dw::DW_AT_call_pc, jump);
        }
        for argument in &call.arguments {
            self.add_argument(node, argument);
        }
        Ok(())
    }

    /// A debugger finds the callee by the entry's address or, if it is a declaration, by its name.
    fn call_origin(&mut self, callee: ItemId) -> Result<EntryId> {
        if let Some(&entry) = self.code.origins.get(&callee) {
            return Ok(entry);
        }
        let item = self.item(callee)?;
        let entry = match &item.kind {
            ItemKind::Subprogram(subprogram) if subprogram.is_definition => {
                let entry = self.add(self.root(), dw::DW_TAG_subprogram).entry;
                self.set_text(entry, dw::DW_AT_name, &item.name);
                self.set_linkage_name(entry, &subprogram.linkage_name);
                self.set_flag(entry, dw::DW_AT_external, subprogram.is_external);
                self.set_flag(entry, dw::DW_AT_declaration, true);
                entry
            }
            _ => self.entry(callee),
        };
        self.code.origins.insert(callee, entry);
        Ok(entry)
    }
}
