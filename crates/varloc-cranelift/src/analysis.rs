//! Runs the analyses on one compiled function.
//!
//! `schedule` gives each machine instruction a source point, and `states` gives each variable its
//! value at each point. `value_locations` finds where values are in the machine code, and
//! `varloc-source` derives the ones that are nowhere. `locator` combines these into location ranges.

use crate::assignments::{Assignment, Local};
use crate::code::{self, Code};
use crate::compile::Compiled;
use crate::known_locations::DecodedFunction;
use crate::locator::{self, Extent};
use crate::schedule::{SourcePoint, schedule};
use crate::value_locations::{Holders, ValueLocations};
use crate::values::Values;
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::settings::RegallocAlgorithm;
use std::collections::BTreeMap;
use varloc_core::{Location, LocationRange, Operand, Source};
use varloc_target::Disassembler;

pub(crate) struct Analysis<'a> {
    pub(crate) compiled: &'a Compiled<'a>,
    pub(crate) target: &'static dyn Disassembler,
    pub(crate) code: Code,
    pub(crate) classes: Values,
    /// For each machine instruction.
    pub(crate) source_points: Vec<SourcePoint>,
    pub(crate) value_locations: ValueLocations,
}

impl<'a> Analysis<'a> {
    /// `None` if the code cannot be decoded.
    pub(crate) fn new(
        compiled: &'a Compiled<'a>,
        isa: &dyn TargetIsa,
        target: &'static dyn Disassembler,
        holders: Holders,
    ) -> Option<Analysis<'a>> {
        let (code, classes) = (code::decode(compiled, target)?, Values::new(compiled));
        let source_points = schedule(compiled, &code, &classes);
        let value_locations = ValueLocations::find(
            &DecodedFunction { compiled, code: &code, classes: &classes, target },
            isa.flags().regalloc_algorithm() == RegallocAlgorithm::Backtracking,
            holders,
        );
        Some(Analysis { compiled, target, code, classes, source_points, value_locations })
    }

    /// The ranges of each variable that has any, by their start.
    pub(crate) fn ranges<'e>(
        &mut self,
        assignments: &[Assignment],
        extent: impl Fn(Local) -> Extent<'e>,
    ) -> BTreeMap<Local, Vec<LocationRange>> {
        locator::ranges(self, assignments, extent)
    }

    pub(crate) fn frame_base(&self) -> Vec<LocationRange> {
        let cfa = |it: &code::Instruction| it.frame.cfa(self.target.convention());
        let runs = self.code.instructions.chunk_by(|one, next| cfa(one) == cfa(next));
        let ranges = runs.filter_map(|run| {
            let (register, distance) = cfa(&run[0])?;
            let operand = Operand::new(Source::Register(register), 64).plus(distance);
            let (start, end) = (run[0].bytes.start, run[run.len() - 1].bytes.end);
            Some(LocationRange { start, end, location: Location::of(operand) })
        });
        ranges.collect()
    }
}
