//! From one MIR function to where its variables live, and with its code to what its DWARF states.

mod assignments;
mod collect;
mod debug_value;
mod dropped;
pub(crate) mod facts;
mod flow;
mod frame;
mod gpu_values;
mod host;
mod instances;
mod lanes;
mod misplaced;
mod names;
mod references;
mod salvaged;
mod steps;
mod tail_calls;

pub(crate) use crate::code::CodeMap;
pub(crate) use debug_value::DebugValue;
pub(crate) use instances::Instances;
pub(crate) use steps::Role;

use crate::Error;
use rustc_hash::FxHashSet;
use varloc_core::{Reg, RegisterFile, RegisterSet};
use varloc_ir::machine::{InstId, MachineFunction};
use varloc_live::{End, Inst, Machine, Options, Output, Position};
use varloc_target::{Abi, Target};
use varloc_text::MirFile;

/// What all the functions of a file share.
pub(crate) struct Context<'a> {
    pub(crate) file: &'a MirFile<'a>,
    pub(crate) target: &'a dyn Target,
    /// The target's, without a call.
    abi: &'a Abi,
    machine_registers: &'a RegisterFile,
    registers: names::RegisterNames<'a>,
    /// The functions that may use their caller's registers without saving them.
    careless_callees: FxHashSet<&'a str>,
    /// The functions that a chain of tail calls may enter again.
    reentered: FxHashSet<String>,
    /// The names of the global variables.
    variables: FxHashSet<&'a str>,
    /// What a callee of an unknown convention may overwrite.
    all_registers: RegisterSet,
}

impl<'a> Context<'a> {
    /// `functions` are the file's, which the caller may have taken out of it.
    pub(crate) fn new(
        file: &'a MirFile<'a>,
        functions: &[MachineFunction<'_>],
        target: &'a dyn Target,
    ) -> Context<'a> {
        let known = target.registers();
        // One that never returns has no need to, unless it is known to keep unwind tables.
        let careless = file.module.functions.iter().filter(|function| {
            target.abi().noreturn_skips_saves
                && function.has_attribute("noreturn")
                && !(function.body.is_some() && function.has_attribute("uwtable"))
        });
        Context {
            file,
            target,
            careless_callees: careless.map(|function| &*function.name).collect(),
            reentered: tail_calls::reentered(&file.module, functions, target),
            variables: file.module.globals.iter().map(|global| &*global.name).collect(),
            abi: target.abi(),
            machine_registers: known,
            registers: names::RegisterNames::new(known),
            all_registers: RegisterSet::all_but(known, [target.abi().stack_pointer]),
        }
    }

    /// `None` for the registers that hold no variable, such as those for status.
    #[inline]
    fn register(&self, name: &str) -> Option<Reg> {
        self.registers.get(name)
    }

    fn machine(&self, function: &str) -> Machine<'a> {
        let mut machine = Machine::new(self.target.registers());
        if !self.reentered.contains(function) {
            machine.entry_values = &self.target.abi().entry_values;
        }
        machine.big_endian = self.target.abi().big_endian;
        machine
    }
}

/// What one thread keeps from one function of a file to the next.
#[derive(Default)]
pub(crate) struct Memo {
    described: steps::Described,
    declared: instances::Declarations,
}

/// A MIR function in the target's neutral terms.
pub(crate) struct Function<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) mir: &'a MachineFunction<'a>,
    pub(crate) steps: steps::Steps<'a>,
    graph: flow::Graph,
    /// What changes while a lane skips code: one instruction each, numbered after the MIR's.
    skips: Vec<RegisterSet>,
    pub(crate) frame: frame::Frame,
    pub(crate) instances: instances::Instances,
    misplaced: misplaced::Misplaced,
    references: references::References,
    salvaged: salvaged::Salvaged,
    corrections: assignments::Corrections,
    /// In order of their debug values.
    dropped: Vec<dropped::Dropped>,
}

impl<'a> Function<'a> {
    pub(crate) fn new(
        context: &'a Context<'a>,
        mir: &'a MachineFunction<'a>,
    ) -> Result<Self, Error> {
        Function::with_memo(context, mir, &mut Memo::default())
    }

    pub(crate) fn with_memo(
        context: &'a Context<'a>,
        mir: &'a MachineFunction<'a>,
        memo: &mut Memo,
    ) -> Result<Self, Error> {
        let steps = steps::Steps::new(context, mir, &mut memo.described)?;
        let mut graph = flow::Graph::new(context, mir, &steps);
        let frame = frame::Frame::new(context, mir, &steps, &graph);
        let skips = lanes::add_skips(context, &steps, &mut graph);
        let metadata = &context.file.module.metadata;
        let instances = instances::Instances::new(metadata, mir, &steps, &mut memo.declared);
        let misplaced = misplaced::Misplaced::find(context, mir, &steps, &frame);
        let mut function = Function {
            context,
            mir,
            steps,
            graph,
            skips,
            frame,
            instances,
            misplaced,
            references: Default::default(),
            salvaged: Default::default(),
            corrections: Default::default(),
            dropped: Vec::new(),
        };
        function.references = function.find_references();
        function.corrections = assignments::corrections(&function);
        function.dropped = function.find_dropped();
        Ok(function)
    }

    /// Where each variable lives, by instruction.
    pub(crate) fn locate(&self, options: &Options) -> Result<Output, Error> {
        let _span = tracing::debug_span!("function", name = &*self.mir.name).entered();
        let mut output = varloc_live::analyze(self, &self.context.machine(&self.mir.name), options)
            .map_err(|source| Error::Analysis { function: self.mir.name.to_string(), source })?;
        if !self.skips.is_empty() {
            let end = Position::before(Inst::new(self.mir.instructions.len()));
            for range in output.ranges.iter_mut().filter(|range| range.end >= end) {
                (range.end, range.reason) = (end, End::EndOfCode);
            }
        }
        // An instruction's effects come after its start, where a stale variable must end already.
        if !self.corrections.stale.is_empty() {
            output.ranges.retain_mut(|range| {
                if let End::Unbound(inst) = range.reason
                    && self
                        .stale_from(InstId::new(inst.index()))
                        .any(|it| it.variable == range.variable)
                    && (range.start.inst()..=range.end.inst()).contains(&inst)
                {
                    range.end = Position::before(inst);
                }
                range.start < range.end
            });
        }
        Ok(output)
    }
}
