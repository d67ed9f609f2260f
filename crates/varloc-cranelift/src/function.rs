//! The debug information that a front end records while it builds a function.

use crate::Error;
use cranelift_codegen::ir::{self, SourceLoc};
use cranelift_frontend::FunctionBuilder;
use varloc_core::source::{Function, ItemId, Position};
use varloc_core::{IdVec, ScopeId, define_id};

define_id! {
    /// A parameter or variable of one [`FunctionInfo`].
    pub struct Local;
}

/// The source-level view of one function: its statements, scopes, variables and assignments.
///
/// Nothing here adds an instruction or a use, so the code is the same with it and without it.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub(crate) name: String,
    pub(crate) position: Position,
    pub(crate) result: Option<ItemId>,
    pub(crate) locals: IdVec<Local, Declaration>,
    /// The scope around each scope.
    pub(crate) parents: IdVec<ScopeId, Option<ScopeId>>,
    /// Indexed by the bits of a source location.
    pub(crate) debug_locs: Vec<DebugLoc>,
    pub(crate) assignments: Vec<Assignment>,
    current: DebugLoc,
    fault: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) ty: ItemId,
    pub(crate) debug_loc: DebugLoc,
    pub(crate) is_parameter: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DebugLoc {
    pub(crate) position: Position,
    pub(crate) scope: ScopeId,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Assignment {
    pub(crate) local: Local,
    pub(crate) content: Content,
    pub(crate) block: ir::Block,
    /// `None` at the start of the block.
    pub(crate) after: Option<ir::Inst>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Content {
    Whole(ir::Value),
    Part { byte: u32, value: ir::Value },
    Slot(ir::StackSlot),
    Unknown,
}

impl FunctionInfo {
    /// A function declared at `position`, which returns a value of the type `result` or nothing.
    pub fn new(name: impl Into<String>, position: Position, result: Option<ItemId>) -> Self {
        FunctionInfo {
            name: name.into(),
            position,
            result,
            locals: IdVec::default(),
            parents: vec![None].into(),
            debug_locs: Vec::new(),
            assignments: Vec::new(),
            current: DebugLoc { position, scope: Function::OUTERMOST },
            fault: None,
        }
    }

    /// Declares the next parameter. Like any variable, it has no value until it is assigned.
    pub fn parameter(&mut self, name: impl Into<String>, ty: ItemId) -> Local {
        let debug_loc = DebugLoc { position: self.position, scope: Function::OUTERMOST };
        self.locals.push(Declaration { name: name.into(), ty, debug_loc, is_parameter: true })
    }

    /// Declares a variable of the innermost open scope, at the current position.
    pub fn variable(&mut self, name: impl Into<String>, ty: ItemId) -> Local {
        let debug_loc = self.current;
        self.locals.push(Declaration { name: name.into(), ty, debug_loc, is_parameter: false })
    }

    /// The instructions built from now on come from this position.
    ///
    /// This sets the builder's source location, which the front end must leave alone.
    pub fn at(&mut self, builder: &mut FunctionBuilder<'_>, position: Position) {
        self.debug_loc(builder, DebugLoc { position, ..self.current });
    }

    /// Opens a lexical block inside the innermost open scope.
    pub fn enter_scope(&mut self, builder: &mut FunctionBuilder<'_>) {
        let scope = self.parents.push(Some(self.current.scope));
        self.debug_loc(builder, DebugLoc { scope, ..self.current });
    }

    /// Closes the innermost open block.
    pub fn leave_scope(&mut self, builder: &mut FunctionBuilder<'_>) {
        match self.parents[self.current.scope] {
            Some(scope) => self.debug_loc(builder, DebugLoc { scope, ..self.current }),
            None => self.fault = Some("more scopes were left than entered"),
        }
    }

    /// From the builder's position on, the variable has this value, which is as wide as its type.
    /// Call it beside each `def_var`.
    pub fn assign(&mut self, builder: &FunctionBuilder<'_>, local: Local, value: ir::Value) {
        self.record(builder, local, Content::Whole(value));
    }

    /// Like [`assign`](Self::assign), for the part of the variable that starts `byte` bytes into
    /// it, such as a field. An earlier value that overlaps the part is no longer shown.
    pub fn assign_part(
        &mut self,
        builder: &FunctionBuilder<'_>,
        local: Local,
        byte: u32,
        value: ir::Value,
    ) {
        self.record(builder, local, Content::Part { byte, value });
    }

    /// From the builder's position on, the variable is whatever the stack slot holds.
    pub fn assign_slot(
        &mut self,
        builder: &FunctionBuilder<'_>,
        local: Local,
        slot: ir::StackSlot,
    ) {
        self.record(builder, local, Content::Slot(slot));
    }

    /// From the builder's position on, the variable has no value, as after a move out of it.
    pub fn unassign(&mut self, builder: &FunctionBuilder<'_>, local: Local) {
        self.record(builder, local, Content::Unknown);
    }

    fn debug_loc(&mut self, builder: &mut FunctionBuilder<'_>, debug_loc: DebugLoc) {
        builder.set_srcloc(SourceLoc::new(self.debug_locs.len() as u32));
        self.debug_locs.push(debug_loc);
        self.current = debug_loc;
    }

    fn record(&mut self, builder: &FunctionBuilder<'_>, local: Local, content: Content) {
        let Some(block) = builder.current_block() else {
            self.fault = Some("a variable was assigned before the builder had a block");
            return;
        };
        let after = builder.func.layout.last_inst(block);
        if after.is_some_and(|it| builder.func.dfg.insts[it].opcode().is_terminator()) {
            self.fault = Some("a variable was assigned after the end of a block");
        }
        self.assignments.push(Assignment { local, content, block, after });
    }

    /// Fails unless all that was recorded fits the function.
    pub(crate) fn validate(&self, function: &ir::Function) -> Result<(), Error> {
        let fault = |it: &Assignment| {
            let exists = match it.content {
                Content::Whole(value) | Content::Part { value, .. } => {
                    function.dfg.value_is_valid(value)
                }
                Content::Slot(slot) => function.sized_stack_slots.is_valid(slot),
                Content::Unknown => true,
            };
            if !exists || self.locals.get(it.local).is_none() {
                Some("an assignment names a variable, value or slot of another function")
            } else if it.after.is_some_and(|at| function.layout.inst_block(at) != Some(it.block)) {
                Some("the instruction before an assignment was moved or removed")
            } else {
                None
            }
        };
        match self.fault.or_else(|| self.assignments.iter().find_map(fault)) {
            Some(fault) => Err(Error::Misuse { function: self.name.clone(), fault }),
            None => Ok(()),
        }
    }
}
