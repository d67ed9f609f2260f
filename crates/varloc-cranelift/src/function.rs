//! The debug information that a front end records while it builds a function.

use crate::Error;
use crate::assignments::{Assignment, Assignments, Content, FOREIGN, Local};
use crate::order::BuildOrder;
use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use cranelift_codegen::ir;
use cranelift_frontend::{FunctionBuilder, Variable};
use varloc_core::source::{Function, ItemId, Position};
use varloc_core::{IdVec, ScopeId};

/// How the source declares a function.
#[derive(Clone, Debug)]
pub struct Header {
    pub(crate) name: String,
    pub(crate) position: Position,
    pub(crate) result: Option<ItemId>,
    pub(crate) parent: Option<ItemId>,
    pub(crate) linkage_name: Option<String>,
    pub(crate) generics: Vec<GenericType>,
}

#[derive(Clone, Debug)]
pub(crate) struct GenericType {
    pub(crate) name: String,
    pub(crate) ty: ItemId,
}

impl Header {
    /// A function declared at `position`, which returns a value of the type `result` or nothing.
    pub fn new(name: impl Into<String>, position: Position, result: Option<ItemId>) -> Header {
        let (parent, linkage_name, generics) = Default::default();
        Header { name: name.into(), position, result, parent, linkage_name, generics }
    }

    /// The function, declared in a [namespace](crate::Unit::namespace) or a type.
    #[must_use]
    pub fn within(self, parent: ItemId) -> Header {
        Header { parent: Some(parent), ..self }
    }

    /// The function with a mangled name. Without this, it has the name that its module gives it.
    #[must_use]
    pub fn linkage_name(self, name: impl Into<String>) -> Header {
        Header { linkage_name: Some(name.into()), ..self }
    }

    /// The function with one more generic parameter, which in this instance stands for `ty`.
    #[must_use]
    pub fn generic(mut self, name: impl Into<String>, ty: ItemId) -> Header {
        self.generics.push(GenericType { name: name.into(), ty });
        self
    }
}

/// The source-level view of one function: its statements, scopes, variables and assignments.
///
/// Nothing here adds an instruction or a use, so the code is the same with it and without it.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub(crate) header: Header,
    pub(crate) locals: IdVec<Local, Declaration>,
    pub(crate) scopes: IdVec<ScopeId, ScopeData>,
    /// Sorted.
    pub(crate) marks: Vec<Mark>,
    pub(crate) assignments: Assignments,
    named: SecondaryMap<Variable, Option<Local>>,
    current: DebugLoc,
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) ty: ItemId,
    pub(crate) debug_loc: DebugLoc,
    pub(crate) is_parameter: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ScopeData {
    pub(crate) parent: Option<ScopeId>,
    /// The scope of the function, inlined or not, that this one is or is a block of.
    pub(crate) function: ScopeId,
    pub(crate) call: Option<Box<InlinedCall>>,
}

#[derive(Clone, Debug)]
pub(crate) struct InlinedCall {
    pub(crate) callee: Header,
    pub(crate) position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DebugLoc {
    pub(crate) position: Position,
    pub(crate) scope: ScopeId,
}

/// The instructions from this one on, by their numbers, come from here.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub(crate) first: ir::Inst,
    /// `None` for instructions that go with their neighbours.
    pub(crate) debug_loc: Option<DebugLoc>,
}

/// What was recorded, tied to the instructions of the finished function.
pub(crate) struct Placed {
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) debug_locs: SecondaryMap<ir::Inst, Option<DebugLoc>>,
}

impl From<Header> for FunctionInfo {
    fn from(header: Header) -> FunctionInfo {
        let own = ScopeData { parent: None, function: Function::OUTERMOST, call: None };
        FunctionInfo {
            current: DebugLoc { position: header.position, scope: Function::OUTERMOST },
            header,
            locals: IdVec::default(),
            scopes: vec![own].into(),
            marks: Vec::new(),
            assignments: Assignments::default(),
            named: SecondaryMap::new(),
        }
    }
}

impl FunctionInfo {
    /// A function declared at `position`, which returns a value of the type `result` or nothing.
    /// A [`Header`] says more, and converts to this type.
    pub fn new(name: impl Into<String>, position: Position, result: Option<ItemId>) -> Self {
        Header::new(name, position, result).into()
    }

    /// Declares the next parameter of the function, or of the innermost open inlined one. Like any
    /// variable, it has no value until it is assigned.
    pub fn parameter(&mut self, name: impl Into<String>, ty: ItemId) -> Local {
        let scope = self.scopes[self.current.scope].function;
        let header = self.scopes[scope].call.as_ref().map_or(&self.header, |it| &it.callee);
        let debug_loc = DebugLoc { position: header.position, scope };
        self.locals.push(Declaration { name: name.into(), ty, debug_loc, is_parameter: true })
    }

    /// Declares a variable of the innermost open scope, at the current position.
    pub fn variable(&mut self, name: impl Into<String>, ty: ItemId) -> Local {
        let debug_loc = self.current;
        self.locals.push(Declaration { name: name.into(), ty, debug_loc, is_parameter: false })
    }

    /// Declares the builder's variable as the next [`parameter`](Self::parameter).
    pub fn name_parameter(&mut self, variable: Variable, name: impl Into<String>, ty: ItemId) {
        self.named[variable] = Some(self.parameter(name, ty));
    }

    /// Declares the builder's variable as a [`variable`](Self::variable).
    pub fn name_variable(&mut self, variable: Variable, name: impl Into<String>, ty: ItemId) {
        self.named[variable] = Some(self.variable(name, ty));
    }

    /// Takes the place of `FunctionBuilder::def_var`, and [assigns](Self::assign) the variable if it
    /// was named.
    pub fn def_var(
        &mut self,
        builder: &mut FunctionBuilder<'_>,
        variable: Variable,
        value: ir::Value,
    ) {
        builder.def_var(variable, value);
        if let Some(local) = self.named[variable] {
            self.assign(builder, local, value);
        }
    }

    /// The instructions built from now on come from this position.
    pub fn at(&mut self, builder: &mut FunctionBuilder<'_>, position: Position) {
        self.mark(builder, DebugLoc { position, ..self.current });
    }

    /// The same for a line of the current position's file.
    pub fn at_line(&mut self, builder: &mut FunctionBuilder<'_>, line: u32) {
        self.at(builder, Position::new(self.current.position.file, line));
    }

    /// Opens a lexical block inside the innermost open scope.
    pub fn enter_scope(&mut self, builder: &mut FunctionBuilder<'_>) {
        let (parent, function) =
            (Some(self.current.scope), self.scopes[self.current.scope].function);
        let scope = self.scopes.push(ScopeData { parent, function, call: None });
        self.mark(builder, DebugLoc { scope, ..self.current });
    }

    /// Opens the body of a function that the front end inlines at the current position.
    pub fn enter_inlined(&mut self, builder: &mut FunctionBuilder<'_>, callee: Header) {
        let position = callee.position;
        let scope = self.add_inlined(self.current, callee);
        self.mark(builder, DebugLoc { position, scope });
    }

    /// Closes the innermost open block or inlined function. The position goes back to the latter's call.
    pub fn leave_scope(&mut self, builder: &mut FunctionBuilder<'_>) {
        let ScopeData { parent, call, .. } = &self.scopes[self.current.scope];
        let position = call.as_ref().map_or(self.current.position, |it| it.position);
        match *parent {
            Some(scope) => self.mark(builder, DebugLoc { position, scope }),
            None => self.assignments.fault = Some("more scopes were left than entered"),
        }
    }

    /// From the builder's position on, the variable is this value, or other [`Content`]. Call it
    /// beside each `def_var`.
    pub fn assign(
        &mut self,
        builder: &FunctionBuilder<'_>,
        local: Local,
        content: impl Into<Content>,
    ) {
        self.assignments.assign(builder, local, content);
    }

    /// Assigns a [`Content::Part`], such as a field.
    pub fn assign_part(
        &mut self,
        builder: &FunctionBuilder<'_>,
        local: Local,
        byte: u32,
        value: ir::Value,
    ) {
        self.assign(builder, local, Content::Part { byte, value });
    }

    /// From the builder's position on, the variable is whatever the stack slot holds.
    pub fn assign_slot(
        &mut self,
        builder: &FunctionBuilder<'_>,
        local: Local,
        slot: ir::StackSlot,
    ) {
        self.assign(builder, local, slot);
    }

    /// From the builder's position on, the variable has no value, as after a move out of it.
    pub fn unassign(&mut self, builder: &FunctionBuilder<'_>, local: Local) {
        self.assign(builder, local, Content::Unknown);
    }

    pub(crate) fn add_inlined(&mut self, call: DebugLoc, callee: Header) -> ScopeId {
        let (parent, function) = (Some(call.scope), ScopeId::new(self.scopes.len()));
        let call = Some(Box::new(InlinedCall { callee, position: call.position }));
        self.scopes.push(ScopeData { parent, function, call })
    }

    fn mark(&mut self, builder: &FunctionBuilder<'_>, debug_loc: DebugLoc) {
        let first = ir::Inst::new(builder.func.dfg.num_insts());
        self.marks.push(Mark { first, debug_loc: Some(debug_loc) });
        self.current = debug_loc;
    }

    /// Fails unless all that was recorded fits the function.
    pub(crate) fn place(&self, function: &ir::Function) -> Result<Placed, Error> {
        let misuse = |fault| Error::Misuse { function: self.header.name.clone(), fault };
        let order = BuildOrder::of(function);
        let assignments = self.assignments.place(function, &order).map_err(misuse)?;
        if assignments.iter().any(|it| self.locals.get(it.local).is_none()) {
            return Err(misuse(FOREIGN));
        }
        Ok(Placed { assignments, debug_locs: self.debug_locs(function, &order) })
    }

    fn debug_locs(
        &self,
        function: &ir::Function,
        order: &BuildOrder,
    ) -> SecondaryMap<ir::Inst, Option<DebugLoc>> {
        let mut all = SecondaryMap::new();
        all.resize(function.dfg.num_insts());
        let (mut marks, mut current) = (self.marks.iter().peekable(), None);
        for &inst in &order.appended {
            while let Some(mark) = marks.next_if(|it| it.first <= inst) {
                current = mark.debug_loc;
            }
            all[inst] = current;
        }
        // What `Context::inline` adds is newer than the last mark, and than code that follows it.
        let layout = &function.layout;
        let backwards = std::iter::successors(layout.last_block(), |&it| layout.prev_block(it));
        let (unmarked, mut oldest) = (self.marks.last().map(|it| it.first), u32::MAX);
        for inst in backwards.flat_map(|it| layout.block_insts(it).rev()) {
            if all[inst].is_some() && Some(inst) >= unmarked && inst.as_u32() > oldest {
                all[inst] = None;
            } else if all[inst].is_some() {
                oldest = oldest.min(inst.as_u32());
            }
        }

        // The rest go with their neighbours.
        let mut last = DebugLoc { position: self.header.position, scope: Function::OUTERMOST };
        for block in layout.blocks() {
            let first = layout.block_insts(block).find_map(|it| all[it]);
            last = first.filter(|_| layout.entry_block() != Some(block)).unwrap_or(last);
            for inst in layout.block_insts(block) {
                last = *all[inst].get_or_insert(last);
            }
        }
        all
    }
}
