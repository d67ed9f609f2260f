//! Joins what each variable is at a point with where that value is at an address.

use crate::compile::Compiled;
use crate::function::{FunctionInfo, Local};
use crate::graph::{Graph, Node};
use crate::homes::Homes;
use crate::memory;
use crate::points::Point;
use crate::recover::{Locations, Recoverer};
use crate::schedule::Moment;
use crate::states::{self, Flow, Meaning, States, Track};
use crate::x86::{Code, Instruction};
use cranelift_codegen::ir;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use varloc_core::source::Scope;
use varloc_core::{IdVec, Location, LocationRange, Operand, ScopeId, Source};
use varloc_expr::{Expr, Fragment};

pub(crate) struct Locator<'a> {
    pub(crate) info: &'a FunctionInfo,
    pub(crate) compiled: &'a Compiled<'a>,
    pub(crate) code: &'a Code,
    pub(crate) moments: &'a [Moment],
    pub(crate) scopes: &'a IdVec<ScopeId, Scope>,
    pub(crate) homes: &'a Homes,
}

/// What a variable is, all through a run of code.
#[derive(PartialEq)]
enum Content {
    Nodes(SmallVec<[Node; 2]>),
    /// Memory at this offset from the frame base.
    Memory(i64),
}

impl Locator<'_> {
    pub(crate) fn ranges(&self, graph: &mut Graph) -> IdVec<Local, Vec<LocationRange>> {
        let flow = Flow::new(self.compiled, graph);
        let lagging = memory::lagging(self.compiled, &flow, graph);
        let tracks = states::tracks(self.info, &self.compiled.points, graph);
        let mut recoverer = Recoverer::default();
        let mut all = IdVec::from(vec![Vec::new(); self.info.locals.len()]);
        for track in &tracks {
            let states = flow.solve(track, graph);
            for (code, content) in self.runs(track, &states, &lagging) {
                let mut start = code.start;
                while start < code.end {
                    let (locations, end) = match &content {
                        Content::Nodes(nodes) => recoverer.locate(graph, self.homes, nodes, start),
                        &Content::Memory(offset) => (in_frame(offset), code.end),
                    };
                    let end = end.min(code.end);
                    all[track.local].extend(locations.into_iter().map(|location| LocationRange {
                        start,
                        end,
                        location: within(track.fragment, location),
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
        track: &Track,
        states: &States<'_>,
        lagging: &IdVec<Point, bool>,
    ) -> Vec<(Range<u64>, Content)> {
        let (declaration, instructions) = (&self.info.locals[track.local], &self.code.instructions);
        let index = |address| instructions.partition_point(|it| it.bytes.start < address);
        let scope = self.scopes[declaration.mark.scope].ranges.iter();
        let mut runs = Vec::<(Range<u64>, Content)>::new();
        for at in scope.flat_map(|range| index(range.start)..index(range.end)) {
            let (meanings, is_out_of_step) = match self.moments[at] {
                Moment::At(point) => (
                    states.at(point),
                    lagging[point] || self.may_be_ahead(point, &instructions[at]),
                ),
                Moment::Prologue if declaration.is_parameter => {
                    (track.first_meanings(&self.compiled.points), true)
                }
                _ => continue,
            };
            let content = match *meanings {
                [Meaning::Slot(slot)] if !is_out_of_step => self.slot(slot, &instructions[at]),
                _ => {
                    let nodes: SmallVec<_> = meanings.iter().filter_map(Meaning::node).collect();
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
        let Compiled { built, points, .. } = self.compiled;
        built.dfg.insts[points.data[point].inst].opcode().can_store()
            && (instruction.follows_store || instruction.origin.is_none())
    }

    fn slot(&self, slot: ir::StackSlot, instruction: &Instruction) -> Option<Content> {
        let layout = self.compiled.code.buffer.frame_layout()?;
        let bottom = instruction.frame.bottom(layout.frame_to_fp_offset)?;
        Some(Content::Memory(bottom + i64::from(layout.stackslots[slot].offset)))
    }
}

fn in_frame(offset: i64) -> Locations {
    let address = Operand::new(Source::FrameBase, 64).plus(offset);
    smallvec![Location { expr: Expr::default().indirect(), operands: smallvec![address] }]
}

/// The location of a value, or of a fragment of it, as that of the part of a variable that it is.
fn within(part: Option<Fragment>, location: Location) -> Location {
    let Some(part) = part else { return location };
    let own = location.expr.fragment();
    let fragment = own.map_or(part, |own| Fragment { offset: part.offset + own.offset, ..own });
    Location { expr: location.expr.with_fragment(Some(fragment)), ..location }
}
