//! A function's instructions, as the target describes them.

use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::{Index, Range};
use varloc_core::{
    BlockId, IdVec, InstId, NodeId, Reg, RegisterFile, RegisterSet, ScopeId, StackId,
};
use varloc_target::{Action, Computed, Condition, Description, Equality, Flow, Layout};

/// The instructions of a function, in the order of their code.
///
/// [`push`](Self::push) adds one, and the `add_` methods say more of the last.
#[derive(Default)]
pub struct Code<'a> {
    instructions: IdVec<InstId, Instruction>,
    actions: Vec<Action>,
    /// Each of these is in the order of its instructions.
    calls: Vec<(InstId, Call<'a>)>,
    targets: Vec<(InstId, BlockId)>,
    accesses: Vec<(InstId, ObjectAccess)>,
    address_registers: Vec<(InstId, Reg)>,
    labels: Vec<(InstId, NodeId)>,
    computed: Vec<Computed>,
}

/// One instruction. Where a field has a namesake in [`Description`], it means the same.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instruction {
    /// What it is there for.
    pub role: Role,
    /// The innermost scope of its source location. One without gets that of the code around it.
    pub scope: Option<ScopeId>,
    /// Where control goes.
    pub flow: Flow,
    /// If present, it does nothing unless this holds.
    pub condition: Option<Condition>,
    /// What it puts in the object.
    pub layout: Layout,
    /// What is known of the memory that it writes where its actions give no address.
    pub stores: Stores,
    /// Whether it is known to be part of the prologue.
    pub is_prologue: bool,
    /// Whether it has a source location, and so is not part of the prologue unless it says so.
    pub has_location: bool,
    /// Whether it is one of the two labels around the calls of its block that can unwind.
    pub bounds_unwinding: bool,
    /// Whether it is the no-ops at a function's start that are there to be patched.
    pub is_patch_area: bool,
    /// Whether its loads and stores are known to be neither volatile nor atomic, and of no
    /// [slot](crate::ObjectKind::Slot). Their values can then be read back from memory.
    pub has_plain_accesses: bool,
    pub(crate) keeps_memory: bool,
    /// An index into [`Code::computed`].
    computed: Option<u32>,
    /// An index into [`Code::calls`].
    call: Option<u32>,
    pub(crate) sets_conditions: bool,
    pub(crate) tests: Option<Equality>,
    pub(crate) taken_if_equal: Option<bool>,
    pub(crate) is_resumable: bool,
    pub(crate) uses_stack: bool,
    pub(crate) scratch: Option<Reg>,
    pub(crate) allocates_by_register: bool,
    pub(crate) has_targets: bool,
    has_accesses: bool,
    actions: Range<u32>,
}

/// What an [`Instruction`] is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It has code that runs.
    Code,
    /// It has no code, and marks where a variable is assigned.
    Assignment,
    /// Data, a label, or a note to the assembler.
    Other,
}

/// Which stack objects an instruction's stores may reach, beyond its [`ObjectAccess`]es.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    /// Any.
    Anywhere,
    /// Any, but only if one of its [address registers](Code::add_address_register) points into the frame.
    ThroughRegisters,
    /// No spill slot: they go where the program's own pointers lead.
    Listed,
}

/// A load or store that is known to be of a stack object.
#[derive(Clone, Copy, Debug)]
pub struct ObjectAccess {
    /// The object.
    pub object: StackId,
    /// How many bytes from the object's start it reaches, if that is known. Merged stores go past
    /// its end.
    pub reach: Option<i64>,
    /// Whether it writes.
    pub is_store: bool,
}

/// What a call takes and overwrites.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The registers that the callee may overwrite. `None` for code that was outlined from this
    /// function, whose actions name all the registers that it writes.
    pub clobbers: Option<Cow<'a, RegisterSet>>,
    /// Whether the callee may write this function's frame, as code that was outlined from it does.
    pub shares_frame: bool,
    /// The callee's symbol, if it is known.
    pub callee: Option<Cow<'a, str>>,
    /// The register that holds the callee's address.
    pub target: Option<Reg>,
    /// The argument registers.
    pub arguments: SmallVec<[Reg; 6]>,
}

impl<'a> Call<'a> {
    /// A call whose callee may overwrite these registers.
    pub fn new(clobbers: Cow<'a, RegisterSet>) -> Self {
        Call { clobbers: Some(clobbers), shares_frame: false, ..Call::outlined() }
    }

    /// A call of code that was outlined from this function. Its actions must name every register
    /// that it writes.
    pub fn outlined() -> Self {
        Call {
            clobbers: None,
            shares_frame: true,
            callee: None,
            target: None,
            arguments: SmallVec::new(),
        }
    }
}

impl Instruction {
    /// An instruction of which the target has said this, and the host nothing yet.
    pub fn new(description: &Description) -> Instruction {
        let runs = !matches!(description.layout, Layout::Empty | Layout::Data { .. });
        Instruction {
            role: if runs { Role::Code } else { Role::Other },
            flow: description.flow,
            condition: description.condition,
            layout: description.layout,
            sets_conditions: description.sets_conditions,
            keeps_memory: description.keeps_memory,
            tests: description.tests,
            taken_if_equal: description.taken_if_equal,
            is_resumable: description.is_resumable,
            uses_stack: description.uses_stack,
            scratch: description.scratch,
            allocates_by_register: description.allocates_by_register,
            ..Instruction::marker(Role::Other)
        }
    }

    /// An instruction that has no code, and does nothing.
    pub const fn marker(role: Role) -> Instruction {
        Instruction {
            role,
            scope: None,
            flow: Flow::Next,
            condition: None,
            layout: Layout::Empty,
            stores: Stores::Anywhere,
            is_prologue: false,
            has_location: false,
            bounds_unwinding: false,
            is_patch_area: false,
            has_plain_accesses: false,
            keeps_memory: false,
            computed: None,
            call: None,
            sets_conditions: false,
            tests: None,
            taken_if_equal: None,
            is_resumable: false,
            uses_stack: false,
            scratch: None,
            allocates_by_register: false,
            has_targets: false,
            has_accesses: false,
            actions: 0..0,
        }
    }

    /// Whether a debugger can stop between its first byte and its last.
    pub(crate) fn is_sequence(&self) -> bool {
        matches!(self.layout, Layout::Several(_) | Layout::Sequence | Layout::AtLeast(_))
    }
}

impl<'a> Code<'a> {
    /// Room for this many instructions.
    pub fn with_capacity(count: usize) -> Self {
        Code {
            instructions: Vec::with_capacity(count).into(),
            actions: Vec::with_capacity(count),
            calls: Vec::with_capacity(count / 8),
            targets: Vec::with_capacity(count / 8),
            accesses: Vec::with_capacity(count / 16),
            computed: Vec::with_capacity(count / 4),
            ..Code::default()
        }
    }

    /// Adds an instruction with these actions.
    #[inline]
    pub fn push(&mut self, instruction: Instruction, actions: &[Action]) -> InstId {
        let start = self.actions.len() as u32;
        match actions {
            [] => {}
            &[action] => self.actions.push(action),
            _ => self.actions.extend_from_slice(actions),
        }
        let actions = start..self.actions.len() as u32;
        self.instructions.push(Instruction {
            actions,
            computed: None,
            call: None,
            has_targets: false,
            has_accesses: false,
            ..instruction
        })
    }

    /// Says what the last instruction calls. Every call and tail call needs this.
    pub fn add_call(&mut self, call: Call<'a>) {
        let Some(inst) = self.last() else { return };
        self.instructions[inst].call.get_or_insert(self.calls.len() as u32);
        self.calls.push((inst, call));
    }

    /// Says what the last instruction [computes](varloc_target::Target::compute).
    pub fn add_computed(&mut self, computed: Computed) {
        let Some(inst) = self.last() else { return };
        self.instructions[inst].computed = Some(self.computed.len() as u32);
        self.computed.push(computed);
    }

    /// Names a block that the last instruction may branch to.
    pub fn add_target(&mut self, block: BlockId) {
        let Some(inst) = self.last() else { return };
        self.instructions[inst].has_targets = true;
        self.targets.push((inst, block));
    }

    /// Names a stack object that the last instruction loads or stores.
    pub fn add_access(&mut self, access: ObjectAccess) {
        let Some(inst) = self.last() else { return };
        self.instructions[inst].has_accesses = true;
        self.accesses.push((inst, access));
    }

    /// Names a register through which the last instruction may store.
    pub fn add_address_register(&mut self, register: Reg) {
        self.address_registers.extend(self.last().map(|inst| (inst, register)));
    }

    /// Says that the last instruction stands at this label of the source.
    pub fn add_label(&mut self, label: NodeId) {
        self.labels.extend(self.last().map(|inst| (inst, label)));
    }

    fn last(&self) -> Option<InstId> {
        self.len().checked_sub(1).map(InstId::new)
    }

    /// The number of instructions.
    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    /// Each instruction.
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (InstId, &Instruction)> + ExactSizeIterator {
        self.instructions.iter()
    }

    /// What an instruction does to registers and memory.
    #[inline]
    pub fn actions(&self, inst: InstId) -> &[Action] {
        let Range { start, end } = self.instructions[inst].actions;
        &self.actions[start as usize..end as usize]
    }

    /// Whether an instruction has no code, and does nothing to registers, memory or control.
    #[inline]
    pub(crate) fn is_inert(&self, inst: InstId) -> bool {
        let own = &self.instructions[inst];
        own.role != Role::Code
            && own.actions.is_empty()
            && own.flow == Flow::Next
            && !own.is_resumable
            && !own.is_sequence()
    }

    /// Whether an instruction's actions change any of a register.
    pub fn writes(&self, inst: InstId, reg: Reg, registers: &RegisterFile) -> bool {
        self.actions(inst).iter().filter_map(Action::written).any(|it| registers.overlap(it, reg))
    }

    /// What an instruction calls.
    #[inline]
    pub fn call(&self, inst: InstId) -> Option<&Call<'a>> {
        let is_call = matches!(self.instructions[inst].flow, Flow::Call | Flow::TailCall);
        Some(&self.calls[self.instructions[inst].call.filter(|_| is_call)? as usize].1)
    }

    #[inline]
    pub(crate) fn computed(&self, inst: InstId) -> Option<&Computed> {
        self.instructions[inst].computed.map(|it| &self.computed[it as usize])
    }

    pub(crate) fn calls(&self) -> &[(InstId, Call<'a>)] {
        &self.calls
    }

    pub(crate) fn labels(&self) -> &[(InstId, NodeId)] {
        &self.labels
    }

    pub(crate) fn targets(&self, inst: InstId) -> impl Iterator<Item = BlockId> {
        of(if self[inst].has_targets { &self.targets } else { &[] }, inst).copied()
    }

    pub(crate) fn accesses(&self, inst: InstId) -> impl Iterator<Item = &ObjectAccess> {
        of(if self[inst].has_accesses { &self.accesses } else { &[] }, inst)
    }

    pub(crate) fn address_registers(&self, inst: InstId) -> impl Iterator<Item = Reg> {
        of(&self.address_registers, inst).copied()
    }

    pub(crate) fn set_scope(&mut self, inst: InstId, scope: Option<ScopeId>) {
        self.instructions[inst].scope = scope;
    }

    /// The first instruction that names a block, scope or object beyond these numbers of them.
    pub(crate) fn first_dangling(
        &self,
        blocks: usize,
        scopes: usize,
        objects: usize,
    ) -> Option<InstId> {
        let by_target = self.targets.iter().find(|(_, it)| it.index() >= blocks).map(|it| it.0);
        let by_scope = self.iter().find(|(_, it)| it.scope.is_some_and(|it| it.index() >= scopes));
        let by_access = self.accesses.iter().find(|(_, it)| it.object.index() >= objects);
        by_target.or(by_scope.map(|it| it.0)).or(by_access.map(|it| it.0))
    }

    /// The first call that was given no [`Call`].
    pub(crate) fn first_undescribed_call(&self) -> Option<InstId> {
        let calls = self.iter().filter(|(_, it)| matches!(it.flow, Flow::Call | Flow::TailCall));
        calls.map(|(inst, _)| inst).find(|&inst| self.call(inst).is_none())
    }

    /// The first instruction that names a register which the file lacks.
    pub(crate) fn first_with_unknown_register(&self, registers: &RegisterFile) -> Option<InstId> {
        let count = registers.registers().len();
        let is_unknown = |reg: Reg| reg.index() >= count;
        let in_action = |action: &Action| {
            action.written().is_some_and(is_unknown)
                || match *action {
                    Action::Add { from, .. } => is_unknown(from),
                    Action::Bitwise { inputs, .. } => inputs.into_iter().flatten().any(is_unknown),
                    Action::Store { from, address } => is_unknown(from) || is_unknown(address.base),
                    Action::Load { address, .. } | Action::Update { address, .. } => {
                        is_unknown(address.base)
                    }
                    _ => false,
                }
        };
        let in_call =
            |call: &Call<'_>| call.arguments.iter().copied().chain(call.target).any(is_unknown);
        let action = self.actions.iter().position(in_action);
        let by_action = action.map(|at| {
            self.instructions.values().partition_point(|it| it.actions.end as usize <= at)
        });
        let by_call = || self.calls.iter().find(|it| in_call(&it.1)).map(|it| it.0);
        let by_address =
            || self.address_registers.iter().find(|it| is_unknown(it.1)).map(|it| it.0);
        let in_computed =
            |it: &Computed| it.value.inputs().chain([&it.to]).any(|&it| is_unknown(it));
        let by_computed = || {
            let at = self.computed.iter().position(in_computed)?;
            self.iter().find(|it| it.1.computed == Some(at as u32)).map(|it| it.0)
        };
        by_action.map(InstId::new).or_else(by_call).or_else(by_address).or_else(by_computed)
    }
}

impl Index<InstId> for Code<'_> {
    type Output = Instruction;

    #[inline]
    fn index(&self, inst: InstId) -> &Instruction {
        &self.instructions[inst]
    }
}

/// An instruction's entries in a sorted table.
fn of<T>(table: &[(InstId, T)], inst: InstId) -> impl Iterator<Item = &T> {
    let later = &table[table.partition_point(|entry| entry.0 < inst)..];
    later.iter().take_while(move |entry| entry.0 == inst).map(|entry| &entry.1)
}
