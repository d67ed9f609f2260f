//! Makes each variable's location ranges, from its value at each point and that value's location at
//! each address.

use crate::code::{Code, Instruction};
use crate::compile::Compiled;
use crate::function::{FunctionInfo, Local};
use crate::memory;
use crate::points::Point;
use crate::schedule::SourcePoint;
use crate::states::{self, Flow, Piece, States, VariableValue};
use crate::value_locations::ValueLocations;
use crate::values::Values;
use cranelift_codegen::ir;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use varloc_core::source::Scope;
use varloc_core::{IdVec, Location, LocationRange, Operand, ScopeId, Source};
use varloc_expr::{Expr, Fragment};
use varloc_source::{Found, Node, Recomputer};

pub(crate) struct Locator<'a> {
    pub(crate) info: &'a FunctionInfo,
    pub(crate) compiled: &'a Compiled<'a>,
    pub(crate) code: &'a Code,
    pub(crate) source_points: &'a [SourcePoint],
    pub(crate) scopes: &'a IdVec<ScopeId, Scope>,
    pub(crate) value_locations: &'a ValueLocations,
}

/// The value of a variable throughout a run of code.
#[derive(PartialEq)]
enum Content {
    Nodes(SmallVec<[Node; 2]>),
    /// Memory at this offset from the frame base.
    Memory(i64),
}

impl Locator<'_> {
    pub(crate) fn ranges(&self, classes: &mut Values) -> IdVec<Local, Vec<LocationRange>> {
        let flow = Flow::new(self.compiled, classes);
        let stale_points = memory::stale_points(self.compiled, &flow, classes);
        let pieces = states::pieces(self.info, &self.compiled.points, classes);
        let mut recomputer = Recomputer::new(64, false);
        let mut all = IdVec::from(vec![Vec::new(); self.info.locals.len()]);
        for piece in &pieces {
            let states = flow.solve(piece, classes);
            for (code, content) in self.runs(piece, &states, &stale_points) {
                let mut start = code.start;
                while start < code.end {
                    let Found { locations, end } = match &content {
                        Content::Nodes(nodes) => recomputer.value(
                            &classes.graph,
                            &self.value_locations.places,
                            nodes,
                            start,
                        ),
                        &Content::Memory(offset) => {
                            Found { locations: in_frame(offset), end: code.end }
                        }
                    };
                    let end = end.min(code.end);
                    all[piece.local].extend(locations.into_iter().map(|location| LocationRange {
                        start,
                        end,
                        location: within(piece.fragment, location),
                    }));
                    start = end;
                }
            }
        }
        all
    }

    /// The runs of code in the variable's scope where it has a value.
    fn runs(
        &self,
        piece: &Piece,
        states: &States<'_>,
        stale_points: &IdVec<Point, bool>,
    ) -> Vec<(Range<u64>, Content)> {
        let (declaration, instructions) = (&self.info.locals[piece.local], &self.code.instructions);
        let index = |address| instructions.partition_point(|it| it.bytes.start < address);
        let scope = self.scopes[declaration.debug_loc.scope].ranges.iter();
        let mut runs = Vec::<(Range<u64>, Content)>::new();
        for at in scope.flat_map(|range| index(range.start)..index(range.end)) {
            let (values, may_be_stale) = match self.source_points[at] {
                SourcePoint::At(point) => (
                    states.at(point),
                    stale_points[point] || self.may_be_ahead(point, &instructions[at]),
                ),
                SourcePoint::Prologue if declaration.is_parameter => {
                    (piece.first_values(&self.compiled.points), true)
                }
                _ => continue,
            };
            let content = match *values {
                [VariableValue::Slot(slot)] if !may_be_stale => self.slot(slot, &instructions[at]),
                _ => {
                    let nodes: SmallVec<_> =
                        values.iter().filter_map(VariableValue::node).collect();
                    (!nodes.is_empty()).then_some(Content::Nodes(nodes))
                }
            };
            let (Some(content), bytes) = (content, &instructions[at].bytes) else { continue };
            match runs.last_mut() {
                Some((run, last)) if run.end == bytes.start && *last == content => {
                    run.end = bytes.end
                }
                _ => runs.push((bytes.clone(), content)),
            }
        }
        runs
    }

    /// Whether memory may be ahead of the point: the moves after a store have the point before it.
    fn may_be_ahead(&self, point: Point, instruction: &Instruction) -> bool {
        let Compiled { unoptimized, points, .. } = self.compiled;
        unoptimized.dfg.insts[points.data[point].inst].opcode().can_store()
            && (instruction.follows_store || instruction.origin.is_none())
    }

    fn slot(&self, slot: ir::StackSlot, instruction: &Instruction) -> Option<Content> {
        let layout = self.compiled.code.buffer.frame_layout()?;
        let bottom = instruction.frame.frame_pointer? - i64::from(layout.frame_to_fp_offset);
        let is_allocated = instruction.frame.stack_pointer == Some(bottom);
        is_allocated.then(|| Content::Memory(bottom + i64::from(layout.stackslots[slot].offset)))
    }
}

fn in_frame(offset: i64) -> SmallVec<[Location; 1]> {
    let address = Operand::new(Source::FrameBase, 64).plus(offset);
    smallvec![Location { expr: Expr::default().indirect(), operands: smallvec![address] }]
}

/// Makes the location of a value, or of a fragment of it, describe this part of a variable.
fn within(part: Option<Fragment>, location: Location) -> Location {
    let Some(part) = part else { return location };
    let own = location.expr.fragment();
    let fragment = own.map_or(part, |own| Fragment { offset: part.offset + own.offset, ..own });
    Location { expr: location.expr.with_fragment(Some(fragment)), ..location }
}
