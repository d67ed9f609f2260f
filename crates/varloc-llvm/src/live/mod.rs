//! MIR with the propagated locations written in as `DBG_VALUE`s.

mod debug_values;

use crate::Error;
use crate::mir::{Context, DebugValue as Written, Function};
use debug_values::debug_values;
use rayon::prelude::*;
use tracing::info_span;
use varloc_core::{IdVec, Source};
use varloc_ir::machine::{BlockId, InstId, Operand};
use varloc_live::{End, LiveRange, Options};
use varloc_machine::Role;
use varloc_target::Target;
use varloc_text::{DebugOperand, DebugValue, InsertAt, MirEdits, MirFile};

/// Prints a file with a `DBG_VALUE` at the start of each block for each variable that has a location
/// there, and one wherever a variable moves. All else is printed as it came.
///
/// # Errors
///
/// If a function is malformed.
pub fn propagate(
    file: &MirFile<'_>,
    target: &dyn Target,
    prune_by_scope: bool,
) -> Result<String, Error> {
    let context = Context::of_file(file, target);
    let mut options = Options::default();
    // A debug value cannot say until when memory stays as it is.
    options.recomputes = false;
    (options.prune_by_scope, options.follow_binds) = (prune_by_scope, true);

    let span = info_span!("analysis", count = file.functions.len()).entered();
    let functions = file.functions.par_iter().map_init(Default::default, |memo, mir| {
        let function = Function::new(&context, mir, memo)?;
        Ok(insertions(&function, &function.locate(&function.assignments(), &options)?.ranges))
    });
    let mut edits = MirEdits::new(file);
    for (index, found) in functions.collect::<Vec<Result<_, Error>>>().into_iter().enumerate() {
        found?.into_iter().for_each(|(at, value)| edits.insert(index, at, value));
    }
    drop(span);
    Ok(info_span!("print").in_scope(|| edits.print()))
}

fn insertions<'a>(
    function: &Function<'a>,
    ranges: &[LiveRange],
) -> Vec<(InsertAt, DebugValue<'a>)> {
    let layout = Layout::new(function);
    let mut out = Vec::new();
    // The later a variable first appears, the earlier it is stated, as LLVM has it.
    for range in ranges.iter().rev() {
        // MIR has no position inside a call: what holds there also holds right after it.
        let index = |at: varloc_live::Position| at.inst().index() + usize::from(at.is_inside());
        let from = layout.code.partition_point(|inst| inst.index() < index(range.start));
        let to = layout.code.partition_point(|inst| inst.index() < index(range.end));
        let in_frame = range.location.operands.iter().any(is_in_frame);
        let mut previous = None;
        for &inst in &layout.code[from..to] {
            // A debug value cannot name the frame from a stack pointer that is on the move.
            let base = function.frame().base_registers(inst).next().filter(|&(reg, at)| {
                in_frame && function.frame().offset_in_body(reg, inst) == Some(at)
            });
            let block = layout.block_of[inst];
            if previous.replace((block, base)) != Some((block, base)) {
                layout.state(range, inst, debug_values(function, range, base), &mut out);
            }
        }
        // LLVM ends a location when its register is written, but does not watch memory.
        if in_frame
            && matches!(range.reason, End::Overwritten(_))
            && let Some(&next) = layout.code.get(to)
            && previous.is_some_and(|(block, _)| block == layout.block_of[next])
        {
            out.push((InsertAt::Before(next), debug_values::unavailable(function, range)));
        }
    }
    out
}

fn is_in_frame(operand: &varloc_core::Operand) -> bool {
    match &operand.source {
        Source::Parts(parts) => parts.iter().any(is_in_frame),
        source => matches!(source, Source::Frame(_) | Source::FrameBase),
    }
}

struct Layout<'f, 'a> {
    function: &'f Function<'a>,
    /// The instructions that have code.
    code: Vec<InstId>,
    block_of: IdVec<InstId, BlockId>,
}

impl<'f, 'a> Layout<'f, 'a> {
    fn new(function: &'f Function<'a>) -> Self {
        let code = function.code().iter().filter(|(_, step)| step.role == Role::Code);
        let blocks = function.mir.blocks.iter();
        Layout {
            function,
            code: code.map(|(inst, _)| inst).collect(),
            block_of: blocks
                .flat_map(|(id, it)| it.instructions.range().map(move |_| id))
                .collect(),
        }
    }

    /// States a location before an instruction, unless the file already does.
    fn state(
        &self,
        range: &LiveRange,
        inst: InstId,
        values: Vec<DebugValue<'a>>,
        out: &mut Vec<(InsertAt, DebugValue<'a>)>,
    ) {
        let (function, block) = (self.function, self.block_of[inst]);
        let first = function.mir.blocks[block].instructions.range().start;
        let before = (first..inst.index()).rev().map(InstId::new);
        let markers = before.take_while(|&it| function.code()[it].role != Role::Code);
        let metadata = &function.context.module.metadata;
        let own = markers.clone().filter(|&it| function.variable_of[it] == Some(range.variable));
        let mut own = own.filter_map(|it| Written::read(function.mir, it)).filter(|written| {
            let part = metadata.expr(written.expression).and_then(|expr| expr.fragment());
            part.zip(range.location.expr.fragment()).is_none_or(|(a, b)| a.overlaps(b))
        });
        let at = match own.next() {
            Some(written) if says_the_same(&written, &values, range, metadata) => return,
            None if markers.count() == inst.index() - first => InsertAt::BlockStart(block),
            _ => InsertAt::Before(inst),
        };
        out.extend(values.into_iter().map(|value| (at, value)));
    }
}

/// Whether a bind as written already gives the place that was found for it.
fn says_the_same(
    written: &Written<'_>,
    values: &[DebugValue<'_>],
    range: &LiveRange,
    metadata: &varloc_ir::Metadata<'_>,
) -> bool {
    let registers = values.iter().flat_map(|it| &it.operands).filter_map(|operand| match operand {
        DebugOperand::Register(name) => Some(*name),
        _ => None,
    });
    let is_written = |name| {
        written.operands.iter().any(|it| matches!(it, Operand::Register(reg) if reg.name() == name))
    };
    let by_entry =
        range.location.operands.iter().any(|it| matches!(it.source, Source::EntryValue(_)));
    let written_by_entry =
        metadata.expr(written.expression).is_some_and(|it| it.strip_entry_value().is_some());
    by_entry == written_by_entry && registers.into_iter().all(is_written)
}
