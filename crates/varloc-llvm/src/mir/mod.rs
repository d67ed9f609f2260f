//! From a MIR function to the input of `varloc-machine`.
//!
//! `describe` gives the code in neutral terms. The other modules settle what the debug values mean,
//! each as a function that returns data, and `assignments` puts their results together.

mod assignments;
mod bind;
mod corrections;
mod debug_value;
mod describe;
mod dropped_loads;
mod expressions;
mod gpu;
mod misplaced;
mod overwrites;
mod records;
mod references;
mod tail_calls;

pub use debug_value::DebugValue;
pub use overwrites::{Overwrite, overwrites};
pub use tail_calls::{TailCall, reentered};

use crate::Error;
use crate::instances::{Declarations, Instances};
use rustc_hash::FxHashSet;
use varloc_core::{IdVec, Reg, RegisterFile, RegisterSet, VariableId};
use varloc_ir::Module;
use varloc_ir::machine::{InstId, MachineFunction};
use varloc_ir::outline::{Bodies, Outline};
use varloc_live::{Options, Output};
use varloc_machine::facts::FunctionFacts;
use varloc_machine::{Assignments, Code, CodeMap, Frame, Traced};
use varloc_target::{Abi, Layout, Target};

/// What all the functions of a file share.
pub struct Context<'a> {
    /// The symbols and metadata.
    pub module: &'a Module<'a>,
    /// The text that spans index; empty if the functions were not read from text.
    pub text: &'a str,
    bodies: &'a dyn Bodies,
    /// The machine.
    pub target: &'a dyn Target,
    /// The target's, without a call.
    abi: &'a Abi,
    machine_registers: &'a RegisterFile,
    /// The functions that may use their caller's registers without saving them.
    callees_without_saves: FxHashSet<&'a str>,
    /// The functions that a chain of tail calls may enter again.
    pub reentered: FxHashSet<String>,
    /// The names of the global variables.
    variables: FxHashSet<&'a str>,
    /// What a callee of an unknown convention may overwrite.
    all_registers: RegisterSet,
}

impl<'a> Context<'a> {
    /// Only the functions that the file has read count towards [`reentered`](Self::reentered).
    #[cfg(feature = "text")]
    pub fn of_file(file: &'a varloc_text::MirFile<'a>, target: &'a dyn Target) -> Context<'a> {
        let context = Context { text: file.text(), ..Context::new(&file.module, file, target) };
        let calls: Vec<_> = file.functions.iter().flat_map(|it| context.tail_calls(it)).collect();
        Context { reentered: reentered(&calls), ..context }
    }

    /// For functions that are met one at a time. The caller takes the entry values away from each
    /// that is [`reentered`].
    pub fn new(
        module: &'a Module<'a>,
        bodies: &'a dyn Bodies,
        target: &'a dyn Target,
    ) -> Context<'a> {
        let known = target.registers();
        // One that never returns has no need to, unless it is known to keep unwind tables.
        let without_saves = module.functions.iter().filter(|function| {
            target.abi().noreturn_skips_saves
                && function.has_attribute("noreturn")
                && !(function.body.is_some() && function.has_attribute("uwtable"))
        });
        Context {
            module,
            text: "",
            bodies,
            target,
            callees_without_saves: without_saves.map(|function| &*function.name).collect(),
            reentered: FxHashSet::default(),
            variables: module.globals.iter().map(|global| &*global.name).collect(),
            abi: target.abi(),
            machine_registers: known,
            all_registers: RegisterSet::all_but(known, [target.abi().stack_pointer]),
        }
    }

    /// `None` for the registers that hold no variable, such as those for status.
    #[inline]
    fn register(&self, name: &str) -> Option<Reg> {
        self.machine_registers.find(name)
    }
}

/// What one thread keeps from one function of a file to the next.
#[derive(Default)]
pub struct Memo {
    forms: describe::Forms,
    declared: Declarations,
}

/// A MIR function beside its neutral form.
pub struct Function<'a> {
    /// What it shares with the other functions of its file.
    pub context: &'a Context<'a>,
    /// The MIR.
    pub mir: &'a MachineFunction<'a>,
    /// The neutral form, whose blocks, instructions and stack objects have the MIR's ids.
    pub traced: Traced<'a>,
    /// Its scopes and variables.
    pub instances: Instances,
    /// The variable of each debug value.
    pub variable_of: IdVec<InstId, Option<VariableId>>,
}

impl<'a> Function<'a> {
    /// Describes a function of the context's file.
    ///
    /// # Errors
    ///
    /// If it has virtual registers, or its blocks are inconsistent.
    pub fn new(
        context: &'a Context<'a>,
        mir: &'a MachineFunction<'a>,
        memo: &mut Memo,
    ) -> Result<Self, Error> {
        let describe::Described { function, instances, variable_of } =
            describe::function(context, mir, memo)?;
        let traced =
            varloc_machine::trace(function, context.target).map_err(|it| fault(mir, it))?;
        Ok(Function { context, mir, traced, instances, variable_of })
    }

    /// What its debug values mean.
    pub fn assignments(&self) -> Assignments {
        self.assignments_given(&self.context.bodies.outline(self.mir))
    }

    /// The same, for a caller that has read the outline of its IR.
    pub fn assignments_given(&self, outline: &Outline<'_>) -> Assignments {
        assignments::of(self, outline)
    }

    /// Where each variable lives, by instruction.
    ///
    /// # Errors
    ///
    /// If the assignments are not this function's.
    pub fn locate(&self, assignments: &Assignments, options: &Options) -> Result<Output, Error> {
        let _span = tracing::debug_span!("function", name = &*self.mir.name).entered();
        varloc_machine::locate(&self.traced, assignments, options).map_err(|it| fault(self.mir, it))
    }

    /// Where each variable lives, by address.
    ///
    /// # Errors
    ///
    /// If the map is not this function's.
    pub fn place(&self, output: Output, map: CodeMap) -> Result<FunctionFacts, Error> {
        varloc_machine::place(&self.traced, output, map).map_err(|it| fault(self.mir, it))
    }

    /// What each instruction puts in the object.
    pub fn layouts(&self) -> Vec<Layout> {
        self.code().iter().map(|(_, instruction)| instruction.layout).collect()
    }

    /// Its instructions, as the target describes them.
    #[inline]
    pub fn code(&self) -> &Code<'a> {
        &self.traced.function.code
    }

    #[inline]
    pub(crate) fn frame(&self) -> &Frame {
        &self.traced.frame
    }

    /// Where an object of the frame starts, from the frame base.
    fn object_offset(&self, object: varloc_ir::machine::StackId) -> Option<i64> {
        Some(self.frame().bytes_of(&self.traced.function.frame.objects[object])?.start)
    }
}

fn fault(mir: &MachineFunction<'_>, source: varloc_machine::Error) -> Error {
    Error::Function { function: mir.name.to_string(), source }
}
