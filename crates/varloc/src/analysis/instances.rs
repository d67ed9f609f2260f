//! Numbers the scopes and variables of one function: one of each for every inlined copy.

use super::debug_value::DebugValue;
use super::steps::{Role, Steps};
use rustc_hash::FxHashMap;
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
    ) -> Self {
        let count = function.instructions.len();
        let mut builder = Builder::new(metadata, function.subprogram);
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
        let mut builder = Builder::new(metadata, subprogram);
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
    scopes: FxHashMap<(MdId, Option<MdId>), Option<ScopeId>>,
    variables: FxHashMap<(MdId, Option<MdId>), Option<VariableId>>,
}

impl<'a> Builder<'a> {
    fn new(metadata: &'a Metadata<'a>, subprogram: Option<MdId>) -> Self {
        let (mut out, mut scopes) = (Instances::default(), FxHashMap::default());
        if let Some(node) = subprogram {
            out.scopes.push(Scope { node, inlined_at: None, parent: None, depth: 0 });
            scopes.insert((node, None), Some(ROOT));
        }
        Builder { metadata, out, scopes, variables: FxHashMap::default() }
    }

    fn scope_at(&mut self, location: MdId) -> Option<ScopeId> {
        let location = self.metadata.location(location)?;
        self.scope(location.scope, location.inlined_at)
    }

    fn scope(&mut self, node: MdId, inlined_at: Option<MdId>) -> Option<ScopeId> {
        let mut key = (node, inlined_at);
        let mut path = Vec::new();
        let mut parent = loop {
            if let Some(&known) = self.scopes.get(&key) {
                break known?;
            }
            // Until it is resolved, meeting it again means a cycle.
            self.scopes.insert(key, None);
            path.push(key);
            let node = self.metadata.node(key.0);
            key = match node.kind() {
                Kind::Subprogram => {
                    let call = self.metadata.location(key.1?)?;
                    (call.scope, call.inlined_at)
                }
                _ => (node.reference(Key::Scope)?, key.1),
            };
        };
        for (node, inlined_at) in path.into_iter().rev() {
            if matches!(self.metadata.node(node).kind(), Kind::Subprogram | Kind::LexicalBlock) {
                let depth = self.out.scopes[parent].depth + 1;
                parent =
                    self.out.scopes.push(Scope { node, inlined_at, parent: Some(parent), depth });
            }
            self.scopes.insert((node, inlined_at), Some(parent));
        }
        Some(parent)
    }

    fn variable(&mut self, node: MdId, location: MdId) -> Option<VariableId> {
        let inlined_at = self.metadata.location(location)?.inlined_at;
        if let Some(&known) = self.variables.get(&(node, inlined_at)) {
            return known;
        }
        let declared =
            Some(self.metadata.node(node)).filter(|it| it.kind() == Kind::LocalVariable)?;
        let scope = declared.reference(Key::Scope).and_then(|scope| self.scope(scope, inlined_at));
        let variable = scope.map(|scope| {
            let sized = self.metadata.sized_type(node);
            let bits = sized.and_then(|ty| ty.uint(Key::Size));
            let is_boolean = sized.and_then(|ty| ty.word(Key::Encoding)) == Some("DW_ATE_boolean");
            self.out.variables.push(Variable { node, scope, location, bits, is_boolean })
        });
        self.variables.insert((node, inlined_at), variable);
        variable
    }
}
