//! What a front end says its variables are, and from where on.

use crate::order::BuildOrder;
use cranelift_codegen::ir;
use cranelift_frontend::FunctionBuilder;
use varloc_core::define_id;

define_id! {
    /// A parameter or variable of one function.
    pub struct Local;
}

/// What a variable is. A value and a stack slot convert to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// This value, which is as wide as the variable's type.
    Value(ir::Value),
    /// One part of the variable is this value. An earlier value that overlaps it is no longer shown.
    Part {
        /// Where the part starts in the variable.
        byte: u32,
        /// The part.
        value: ir::Value,
    },
    /// Whatever a stack slot holds.
    Slot {
        /// The slot.
        slot: ir::StackSlot,
        /// Where the variable starts in it.
        offset: u32,
    },
    /// Whatever the memory behind a pointer holds.
    Behind {
        /// The pointer.
        pointer: ir::Value,
        /// The bytes from there to the variable.
        offset: i32,
    },
    /// Nothing, as after a move out of it.
    Unknown,
}

impl From<ir::Value> for Content {
    fn from(value: ir::Value) -> Content {
        Content::Value(value)
    }
}

impl From<ir::StackSlot> for Content {
    fn from(slot: ir::StackSlot) -> Content {
        Content::Slot { slot, offset: 0 }
    }
}

/// The assignments of one function, for a host that describes its variables itself.
///
/// Nothing here adds an instruction or a use, so the code is the same with it and without it.
#[derive(Clone, Debug, Default)]
pub struct Assignments {
    all: Vec<(Local, Content, Anchor)>,
    pub(crate) fault: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
enum Anchor {
    Start(ir::Block),
    After(ir::Inst),
    Before(ir::Inst),
}

/// An assignment that has its place in the finished function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assignment {
    pub(crate) local: Local,
    pub(crate) content: Content,
    pub(crate) before: ir::Inst,
    /// If not, it may happen elsewhere, so the variable keeps only a value that it has either way.
    pub(crate) is_certain: bool,
}

impl Assignments {
    /// From the builder's position on, the variable is this. Call it beside each `def_var`. The
    /// host numbers its variables as it likes.
    pub fn assign(
        &mut self,
        builder: &FunctionBuilder<'_>,
        local: Local,
        content: impl Into<Content>,
    ) {
        let Some(block) = builder.current_block() else {
            self.fault = Some("a variable was assigned before the builder had a block");
            return;
        };
        let after = builder.func.layout.last_inst(block);
        if after.is_some_and(|it| builder.func.dfg.insts[it].opcode().is_terminator()) {
            self.fault = Some("a variable was assigned after the end of a block");
        }
        self.all.push((local, content.into(), after.map_or(Anchor::Start(block), Anchor::After)));
    }

    pub(crate) fn assign_before(&mut self, inst: ir::Inst, local: Local, content: Content) {
        self.all.push((local, content, Anchor::Before(inst)));
    }

    /// Fails with what is wrong, unless all that was recorded fits the function.
    pub(crate) fn place(
        &self,
        function: &ir::Function,
        order: &BuildOrder,
    ) -> Result<Vec<Assignment>, &'static str> {
        self.fault.map_or(Ok(()), Err)?;
        let (layout, mut placed) = (&function.layout, Vec::with_capacity(self.all.len()));
        for &(local, content, anchor) in &self.all {
            let exists = match content {
                Content::Value(value)
                | Content::Part { value, .. }
                | Content::Behind { pointer: value, .. } => function.dfg.value_is_valid(value),
                Content::Slot { slot, .. } => function.sized_stack_slots.is_valid(slot),
                Content::Unknown => true,
            };
            let before = match anchor {
                _ if !exists => return Err(FOREIGN),
                Anchor::Start(block) => layout.first_inst(block),
                Anchor::After(inst) | Anchor::Before(inst) if layout.inst_block(inst).is_none() => {
                    return Err("the instruction before an assignment was removed");
                }
                // An inlined call has become a jump, and what followed it is in a new block.
                Anchor::After(inst) => layout.next_inst(inst).or_else(|| order.after(inst)),
                Anchor::Before(inst) => Some(inst),
            };
            placed.extend(before.map(|before| Assignment {
                local,
                content,
                before,
                is_certain: true,
            }));
        }
        Ok(placed)
    }
}

pub(crate) const FOREIGN: &str =
    "an assignment names a variable, value or slot of another function";
