//! Numbers the scopes and variables of one function: one of each for every inlined copy.

use super::debug_value::DebugValue;
use super::steps::{Role, Steps};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use varloc_core::{IdVec, ScopeId, VariableId};
use varloc_ir::machine::{InstId, MachineFunction};
use varloc_ir::{Key, Kind, MdId, Metadata};
use varloc_target::Layout;

pub(crate) const ROOT: ScopeId = ScopeId::new(0);

#[derive(Default)]
pub(crate) struct Instances {
    /// Empty if the function has no debug information.
    pub(crate) scopes: IdVec<ScopeId, Scope>,
    pub(crate) variables: IdVec<VariableId, Variable>,
    /// The scope of each instruction with code, data or a label.
    pub(super) scope_of: IdVec<InstId, Option<ScopeId>>,
    /// The variable of each debug value.
    pub(crate) variable_of: IdVec<InstId, Option<VariableId>>,
    pub(super) homes: Vec<Home>,
}

pub(crate) struct Scope {
    pub(crate) node: MdId,
    pub(crate) inlined_at: Option<MdId>,
    pub(crate) parent: Option<ScopeId>,
    depth: u32,
}

pub(crate) struct Variable {
    pub(crate) node: MdId,
    pub(crate) scope: ScopeId,
    /// The `DILocation` of its first mention.
    pub(crate) location: MdId,
    pub(super) bits: Option<u64>,
    pub(super) is_boolean: bool,
    /// Whether it is an object of a C++ class, whose methods a debugger calls by its address.
    pub(super) is_object: bool,
}

/// What the metadata says of each variable met so far; `None` for a node that is no variable.
#[derive(Default)]
pub(super) struct Declarations(FxHashMap<MdId, Option<Declaration>>);

#[derive(Clone, Copy)]
struct Declaration {
    scope: MdId,
    bits: Option<u64>,
    is_boolean: bool,
    is_object: bool,
}

/// A variable that lives in one object of the frame throughout.
pub(super) struct Home {
    pub(super) variable: VariableId,
    pub(super) object: varloc_ir::machine::StackId,
    pub(super) expression: MdId,
}

impl Instances {
    pub(super) fn new(
        metadata: &Metadata<'_>,
        function: &MachineFunction<'_>,
        steps: &Steps<'_>,
        declared: &mut Declarations,
    ) -> Self {
        let count = function.instructions.len();
        let mut builder = Builder::new(metadata, function.subprogram, declared);
        builder.scopes.reserve(count / 8);
        builder.variables.reserve(count / 4);
        builder.out.scopes.reserve(count / 8);
        builder.out.variables.reserve(count / 4);
        builder.out.scope_of = vec![None; count].into();
        builder.out.variable_of = vec![None; count].into();
        if function.subprogram.is_none() {
            return builder.out;
        }

        for (inst, step) in steps.iter() {
            let location = function.instructions[inst].debug_location;
            if step.role == Role::DebugValue {
                let named = DebugValue::read(function, inst).zip(location);
                builder.out.variable_of[inst] =
                    named.and_then(|(it, at)| builder.variable(it.variable, at));
            } else if matches!(step.role, Role::Code | Role::DebugLabel) {
                builder.out.scope_of[inst] = location.and_then(|at| builder.scope_at(at));
            }
        }
        for (object, data) in function.stack.iter() {
            for declared in &data.variables {
                if let Some(variable) = builder.variable(declared.variable, declared.location) {
                    builder.out.homes.push(Home {
                        variable,
                        object,
                        expression: declared.expression,
                    });
                }
            }
        }
        builder.out.fill_gaps(function, steps);
        builder.out
    }

    /// Those of a function with no instructions, from each mention's variable and `DILocation`.
    /// Also returns what each mention stands for.
    pub(crate) fn of_mentions(
        metadata: &Metadata<'_>,
        subprogram: Option<MdId>,
        mentions: impl Iterator<Item = (MdId, MdId)>,
    ) -> (Self, Vec<Option<VariableId>>) {
        let (instances, variables, _) = Self::of_code(metadata, subprogram, mentions, &[]);
        (instances, variables)
    }

    /// As [`of_mentions`](Self::of_mentions), and also the scope of each of these `DILocation`s.
    pub(crate) fn of_code(
        metadata: &Metadata<'_>,
        subprogram: Option<MdId>,
        mentions: impl Iterator<Item = (MdId, MdId)>,
        locations: &[MdId],
    ) -> (Self, Vec<Option<VariableId>>, Vec<Option<ScopeId>>) {
        let mut declared = Declarations::default();
        let mut builder = Builder::new(metadata, subprogram, &mut declared);
        let variables = mentions.map(|(node, location)| builder.variable(node, location)).collect();
        let scopes = locations.iter().map(|&location| builder.scope_at(location)).collect();
        (builder.out, variables, scopes)
    }

    /// Gives a scope to code without a location: that of the code before it in its block, or at
    /// the start of a block the innermost scope that goes on across it.
    fn fill_gaps(&mut self, function: &MachineFunction<'_>, steps: &Steps<'_>) {
        let mut previous = ROOT;
        let mut waiting = Vec::new();
        for (block, _) in function.blocks.iter() {
            let mut in_block = None;
            for inst in
                function.block_instructions(block).filter(|&it| steps[it].layout != Layout::Empty)
            {
                in_block = self.scope_of[inst].or(in_block);
                self.scope_of[inst] = in_block;
                let Some(scope) = in_block else {
                    waiting.push(inst);
                    continue;
                };
                if !waiting.is_empty() {
                    let common = self.common_ancestor(previous, scope);
                    waiting.drain(..).for_each(|inst| self.scope_of[inst] = Some(common));
                }
                previous = scope;
            }
        }
        waiting.into_iter().for_each(|inst| self.scope_of[inst] = Some(ROOT));
    }

    pub(crate) fn common_ancestor(&self, mut a: ScopeId, mut b: ScopeId) -> ScopeId {
        while a != b {
            let deeper = if self.scopes[a].depth > self.scopes[b].depth { &mut a } else { &mut b };
            *deeper = self.scopes[*deeper].parent.unwrap_or(ROOT);
        }
        a
    }

    /// The runs of instructions that make up each scope, those of its children included.
    pub(crate) fn runs(&self, steps: &Steps<'_>) -> IdVec<ScopeId, Vec<Range<usize>>> {
        let mut runs: IdVec<ScopeId, Vec<Range<usize>>> =
            vec![Vec::new(); self.scopes.len()].into();
        let Some(whole) = runs.values_mut().first_mut() else { return runs };
        whole.push(0..self.scope_of.len());
        let (mut current, mut end) = (ROOT, 0);
        let code = steps.iter().filter(|(_, step)| step.role == Role::Code);
        let code = code.filter_map(|(inst, _)| Some((inst.index(), self.scope_of[inst]?)));
        for (at, scope) in code.chain([(self.scope_of.len(), ROOT)]) {
            if scope == current {
                end = at + 1;
                continue;
            }
            let common = self.common_ancestor(current, scope);
            let path = |from| {
                std::iter::successors(Some(from), |&it| self.scopes[it].parent)
                    .take_while(|&it| it != common)
            };
            for left in path(current) {
                if let Some(run) = runs[left].last_mut() {
                    run.end = end;
                }
            }
            path(scope).for_each(|entered| runs[entered].push(at..at));
            (current, end) = (scope, at + 1);
        }
        runs
    }
}

struct Builder<'a> {
    metadata: &'a Metadata<'a>,
    out: Instances,
    /// By node and inlined-at location. `None` for one that does not lead back to this function.
    scopes: FxHashMap<Instance, Option<ScopeId>>,
    variables: FxHashMap<Instance, Option<VariableId>>,
    declared: &'a mut Declarations,
    /// The scope that was last asked for.
    last: Option<(Instance, ScopeId)>,
    path: Vec<(MdId, Option<MdId>)>,
}

/// A node and the location that it was inlined at, as one word that is quick to hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance(u64);

impl Instance {
    fn new((node, inlined_at): (MdId, Option<MdId>)) -> Instance {
        Instance((inlined_at.map_or(0, |it| it.index() as u64 + 1) << 32) + node.index() as u64)
    }
}

impl<'a> Builder<'a> {
    fn new(
        metadata: &'a Metadata<'a>,
        subprogram: Option<MdId>,
        declared: &'a mut Declarations,
    ) -> Self {
        let (mut out, mut scopes) = (Instances::default(), FxHashMap::default());
        if let Some(node) = subprogram {
            out.scopes.push(Scope { node, inlined_at: None, parent: None, depth: 0 });
            scopes.insert(Instance::new((node, None)), Some(ROOT));
        }
        let (variables, path) = Default::default();
        Builder { metadata, out, scopes, variables, declared, last: None, path }
    }

    #[inline]
    fn scope_at(&mut self, location: MdId) -> Option<ScopeId> {
        let location = self.metadata.location(location)?;
        self.scope(location.scope, location.inlined_at)
    }

    #[inline]
    fn scope(&mut self, node: MdId, inlined_at: Option<MdId>) -> Option<ScopeId> {
        let key = Instance::new((node, inlined_at));
        if let Some((_, scope)) = self.last.filter(|&(last, _)| last == key) {
            return Some(scope);
        }
        let known = self.scopes.get(&key).copied();
        let scope = known.unwrap_or_else(|| self.add_scopes((node, inlined_at)))?;
        self.last = Some((key, scope));
        Some(scope)
    }

    /// Adds a scope, and those around it that are new too.
    fn add_scopes(&mut self, mut key: (MdId, Option<MdId>)) -> Option<ScopeId> {
        self.path.clear();
        let mut parent = loop {
            // Until it is resolved, meeting it again means a cycle.
            match self.scopes.entry(Instance::new(key)) {
                Entry::Occupied(known) => break (*known.get())?,
                Entry::Vacant(new) => new.insert(None),
            };
            self.path.push(key);
            let node = self.metadata.node(key.0);
            key = match node.kind() {
                Kind::Subprogram => {
                    let call = self.metadata.location(key.1?)?;
                    (call.scope, call.inlined_at)
                }
                _ => (node.reference(Key::Scope)?, key.1),
            };
        };
        while let Some((node, inlined_at)) = self.path.pop() {
            if matches!(self.metadata.node(node).kind(), Kind::Subprogram | Kind::LexicalBlock) {
                let depth = self.out.scopes[parent].depth + 1;
                parent =
                    self.out.scopes.push(Scope { node, inlined_at, parent: Some(parent), depth });
            }
            self.scopes.insert(Instance::new((node, inlined_at)), Some(parent));
        }
        Some(parent)
    }

    fn variable(&mut self, node: MdId, location: MdId) -> Option<VariableId> {
        let inlined_at = self.metadata.location(location)?.inlined_at;
        let key = Instance::new((node, inlined_at));
        if let Some(&known) = self.variables.get(&key) {
            return known;
        }
        let declared = self.declared.0.entry(node);
        let Declaration { scope, bits, is_boolean, is_object } =
            (*declared.or_insert_with(|| Declaration::read(self.metadata, node)))?;
        let variable = self.scope(scope, inlined_at).map(|scope| {
            self.out.variables.push(Variable { node, scope, location, bits, is_boolean, is_object })
        });
        self.variables.insert(key, variable);
        variable
    }
}

impl Declaration {
    fn read(metadata: &Metadata<'_>, node: MdId) -> Option<Declaration> {
        let variable = Some(metadata.node(node)).filter(|it| it.kind() == Kind::LocalVariable)?;
        let sized = metadata.sized_type(node);
        Some(Declaration {
            scope: variable.reference(Key::Scope)?,
            bits: sized.and_then(|ty| ty.uint(Key::Size)),
            is_boolean: sized.and_then(|ty| ty.word(Key::Encoding)) == Some("DW_ATE_boolean"),
            is_object: sized.is_some_and(|ty| {
                ty.flags(Key::Flags).any(|it| it.starts_with("DIFlagTypePassBy"))
            }),
        })
    }
}
