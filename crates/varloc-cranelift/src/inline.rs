//! Inlines calls with `Context::inline`, and takes over the callees' debug information.
//!
//! Cranelift does not say what became of a callee's instructions, but it numbers the copies of its
//! blocks and slots in order, and fills each block in order.

use crate::Error;
use crate::assignments::{Content, Local};
use crate::function::{DebugLoc, Declaration, FunctionInfo, Mark, ScopeData};
use cranelift_codegen::Context;
use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use cranelift_codegen::inline::{Inline, InlineCommand};
use cranelift_codegen::ir::{self, Block, Inst, Value};
use std::borrow::Cow;
use varloc_core::ScopeId;

/// A function to inline, as it was before any compilation.
#[derive(Clone, Copy, Debug)]
pub struct Callee<'a> {
    /// Its instructions.
    pub function: &'a ir::Function,
    /// What was recorded while they were built.
    pub info: &'a FunctionInfo,
}

struct Inliner<'a, Choose> {
    choose: Choose,
    calls: Vec<InlinedCall<'a>>,
}

/// A call, and the numbers that the copies of the callee's entities start from.
struct InlinedCall<'a> {
    call: Inst,
    callee: Callee<'a>,
    arguments: Vec<Value>,
    first_block: usize,
    first_slot: usize,
}

impl<'a, Choose> Inline for Inliner<'a, Choose>
where
    Choose: FnMut(&ir::Function, ir::FuncRef) -> Option<Callee<'a>>,
{
    fn inline(
        &mut self,
        caller: &ir::Function,
        call: Inst,
        _: ir::Opcode,
        callee: ir::FuncRef,
        arguments: &[Value],
    ) -> InlineCommand<'_> {
        let Some(callee) = (self.choose)(caller, callee) else { return InlineCommand::KeepCall };
        let (first_block, first_slot) = (caller.dfg.num_blocks(), caller.sized_stack_slots.len());
        let arguments = arguments.into();
        self.calls.push(InlinedCall { call, callee, arguments, first_block, first_slot });
        InlineCommand::Inline { callee: Cow::Borrowed(callee.function), visit_callee: false }
    }
}

impl FunctionInfo {
    /// Takes the place of `Context::inline`, so that a debugger shows a frame for each inlined call,
    /// with its lines and variables. Returns whether anything was inlined.
    ///
    /// `choose` gets the caller and the target of each direct call. Calls inside what it returns are
    /// kept: inline them there first, or call this again.
    ///
    /// # Errors
    ///
    /// If Cranelift refuses a callee, or what was recorded does not fit its function.
    pub fn inline<'a>(
        &mut self,
        context: &mut Context,
        choose: impl FnMut(&ir::Function, ir::FuncRef) -> Option<Callee<'a>>,
    ) -> Result<bool, Error> {
        let debug_locs = self.place(&context.func)?.debug_locs;
        let first = Inst::new(context.func.dfg.num_insts());
        let mut inliner = Inliner { choose, calls: Vec::new() };
        context.inline(&mut inliner)?;
        self.marks.push(Mark { first, debug_loc: None });
        for call in &inliner.calls {
            if let Some(debug_loc) = debug_locs[call.call] {
                self.adopt(&context.func, call, debug_loc)?;
            }
        }
        self.marks.sort_by_key(|it| it.first);
        self.marks.push(Mark { first: Inst::new(context.func.dfg.num_insts()), debug_loc: None });
        Ok(!inliner.calls.is_empty())
    }

    fn adopt(
        &mut self,
        caller: &ir::Function,
        call: &InlinedCall<'_>,
        at: DebugLoc,
    ) -> Result<(), Error> {
        let Callee { function, info } = call.callee;
        let (placed, copies) = (info.place(function)?, Copies::find(caller, call));
        let first_scope = self.add_inlined(at, info.header.clone()).index();
        let scope = |own: ScopeId| ScopeId::new(first_scope + own.index());
        let debug_loc = |own: DebugLoc| DebugLoc { scope: scope(own.scope), ..own };
        for own in &info.scopes.values()[1..] {
            let (parent, function) = (own.parent.map(scope), scope(own.function));
            self.scopes.push(ScopeData { parent, function, call: own.call.clone() });
        }
        let first_local = self.locals.len();
        for own in info.locals.values() {
            self.locals.push(Declaration { debug_loc: debug_loc(own.debug_loc), ..own.clone() });
        }
        self.marks.extend(copies.insts.iter().filter_map(|(own, &copy)| {
            Some(Mark { first: copy?, debug_loc: placed.debug_locs[own].map(debug_loc) })
        }));

        let value = |own| copies.values[function.dfg.resolve_aliases(own)];
        for assignment in placed.assignments {
            let content = match assignment.content {
                Content::Value(own) => value(own).map(Content::Value),
                Content::Part { byte, value: own } => {
                    value(own).map(|value| Content::Part { byte, value })
                }
                Content::Behind { pointer, offset } => {
                    value(pointer).map(|pointer| Content::Behind { pointer, offset })
                }
                Content::Slot { slot, offset } => {
                    let slot = ir::StackSlot::new(call.first_slot + slot.index());
                    Some(Content::Slot { slot, offset })
                }
                Content::Unknown => None,
            };
            if let Some(copy) = copies.insts[assignment.before] {
                let local = Local::new(first_local + assignment.local.index());
                self.assignments.assign_before(copy, local, content.unwrap_or(Content::Unknown));
            }
        }
        Ok(())
    }
}

/// What each of a callee's instructions and values is in the caller.
#[derive(Default)]
struct Copies {
    insts: SecondaryMap<Inst, Option<Inst>>,
    values: SecondaryMap<Value, Option<Value>>,
}

impl Copies {
    fn find(caller: &ir::Function, call: &InlinedCall<'_>) -> Copies {
        let (callee, layout, mut copies) =
            (call.callee.function, &caller.layout, Copies::default());
        // In a `try_call`, each of the callee's calls ends its block, and the next has its results.
        let following = |inst| layout.next_block(layout.inst_block(inst)?);
        let next =
            |&inst: &Inst| layout.next_inst(inst).or_else(|| layout.first_inst(following(inst)?));
        for block in callee.layout.blocks() {
            let copy = Block::new(call.first_block + block.index());
            let is_entry = callee.layout.entry_block() == Some(block);
            let parameters = if is_entry { &call.arguments } else { caller.dfg.block_params(copy) };
            copies.pair(callee.dfg.block_params(block), parameters);
            let insts = std::iter::successors(layout.first_inst(copy), next);
            for (own, inst) in callee.layout.block_insts(block).zip(insts) {
                copies.insts[own] = Some(inst);
                let is_split = caller.dfg.insts[inst].opcode().is_terminator();
                let results = match following(inst).filter(|_| is_split) {
                    Some(rest) => caller.dfg.block_params(rest),
                    None => caller.dfg.inst_results(inst),
                };
                copies.pair(callee.dfg.inst_results(own), results);
            }
        }
        copies
    }

    fn pair(&mut self, own: &[Value], copies: &[Value]) {
        own.iter().zip(copies).for_each(|(&own, &copy)| self.values[own] = Some(copy));
    }
}
