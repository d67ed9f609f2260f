//! Makes each variable's location ranges, from its value at each point and that value's location at
//! each address. The work is that of the assignments and the ranges, and not of the code between them.

use crate::analysis::Analysis;
use crate::assignments::{Assignment, Local};
use crate::code::Instruction;
use crate::compile::Compiled;
use crate::control::Control;
use crate::instants::Instants;
use crate::memory;
use crate::points::Point;
use crate::schedule::SourcePoint;
use crate::states::{self, Holder, VariableValue};
use cranelift_codegen::ir;
use smallvec::{SmallVec, smallvec};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use varloc_core::{Location, LocationRange, Operand, Source};
use varloc_expr::{Expr, Fragment};
use varloc_salvage::Binary;
use varloc_source::{Found, Graph, Node, Places, Recomputer};

/// Where a variable is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    /// Sorted and disjoint.
    pub(crate) code: &'a [Range<u64>],
    /// Whether a value that it gets before any instruction is shown in the prologue too.
    pub(crate) is_parameter: bool,
    pub(crate) takes_entry_values: bool,
}

/// The value of a variable between two assignments.
enum Wanted {
    Equal(SmallVec<[Node; 2]>),
    Behind(SmallVec<[Node; 2]>),
    /// Memory at this offset from the frame base.
    InFrame(i64),
}

struct Finder<'a> {
    instructions: &'a [Instruction],
    places: &'a Places,
    recomputer: Recomputer,
}

pub(crate) fn ranges<'e>(
    analysis: &mut Analysis<'_>,
    assignments: &[Assignment],
    extent: impl Fn(Local) -> Extent<'e>,
) -> BTreeMap<Local, Vec<LocationRange>> {
    let Analysis { compiled, code, classes, source_points, value_locations, .. } = analysis;
    let (control, instructions) = (Control::new(compiled, classes), &code.instructions[..]);
    let instant = |it: &SourcePoint| Some(control.instant(it.point()?));
    let (of_values, of_memory) =
        (Instants::new(source_points.iter().map(instant)), OnceCell::new());
    let prologue = source_points.iter().take_while(|&&it| it == SourcePoint::Prologue).count();
    let prologue = prologue.checked_sub(1).map_or(0, |last| instructions[last].bytes.end);
    let slots = SlotArea::find(compiled, instructions);
    let recomputer = Recomputer::new(64, false);
    let mut finder = Finder { instructions, places: &value_locations.places, recomputer };

    let mut all = BTreeMap::<_, Vec<_>>::new();
    for piece in states::pieces(assignments, &control, classes) {
        let (extent, mut found) = (extent(piece.local), Vec::new());
        finder.recomputer.takes_entry_values = extent.takes_entry_values;
        for span in piece.solve(&control, classes) {
            let Some(wanted) = wanted(&span.values, &slots, &mut classes.graph) else { continue };
            let instants = match wanted {
                Wanted::Equal(_) => &of_values,
                _ => of_memory.get_or_init(|| {
                    let stale = memory::stale_points(compiled, &control, classes);
                    Instants::new(instructions.iter().zip(&*source_points).map(|(it, &own)| {
                        let SourcePoint::At(point) = own else { return None };
                        let is_exact = !stale[point] && !may_be_ahead(compiled, point, it);
                        (is_exact && slots.is_allocated(it)).then(|| control.instant(point))
                    }))
                }),
            };
            if extent.is_parameter && span.is_initial && matches!(wanted, Wanted::Equal(_)) {
                let mut address = 0;
                while address < prologue {
                    address = finder.add(&classes.graph, &wanted, address..prologue, &mut found);
                }
            }
            let mut address = 0;
            while let Some(run) = finder.next_run(instants, &span.instants, extent.code, address) {
                address = finder.add(&classes.graph, &wanted, run, &mut found);
            }
        }
        if !found.is_empty() {
            let parts = found.into_iter().map(|it| within(piece.fragment, it));
            all.entry(piece.local).or_default().extend(parts);
        }
    }
    all.values_mut().for_each(|ranges| ranges.sort_by_key(|it| it.start));
    all
}

fn wanted(values: &[VariableValue], slots: &SlotArea<'_>, graph: &mut Graph) -> Option<Wanted> {
    let nodes = values.iter().filter_map(VariableValue::node);
    Some(match *values.first()? {
        VariableValue::Slot(slot, offset) => {
            Wanted::InFrame(slots.offset(slot)? + i64::from(offset))
        }
        VariableValue::Node(_, Holder::Itself) => Wanted::Equal(nodes.collect()),
        VariableValue::Node(_, Holder::Memory(offset)) => Wanted::Behind(
            nodes.map(|it| graph.with_constant(Binary::Add, it, offset as u128)).collect(),
        ),
    })
}

impl Finder<'_> {
    /// The first code from an address on that is in the scope and at one of the wanted instants.
    fn next_run(
        &self,
        instants: &Instants,
        wanted: &Range<varloc_source::Instant>,
        scope: &[Range<u64>],
        mut address: u64,
    ) -> Option<Range<u64>> {
        loop {
            let from = self.instructions.partition_point(|it| it.bytes.end <= address);
            let run = instants.next_run(from, wanted)?;
            address = address.max(self.instructions[run.start].bytes.start);
            let scope = scope.get(scope.partition_point(|it| it.end <= address))?;
            if scope.start <= address {
                return Some(address..self.instructions[run.end - 1].bytes.end.min(scope.end));
            }
            address = scope.start;
        }
    }

    /// Adds the location at the start of the run, and returns the next address to ask about.
    fn add(
        &mut self,
        graph: &Graph,
        wanted: &Wanted,
        run: Range<u64>,
        ranges: &mut Vec<LocationRange>,
    ) -> u64 {
        let Found { locations, end } = match *wanted {
            Wanted::Equal(ref nodes) => self.recomputer.value(graph, self.places, nodes, run.start),
            Wanted::Behind(ref nodes) => {
                let mut found = Found { locations: SmallVec::new(), end: u64::MAX };
                for &node in nodes {
                    if found.locations.is_empty() {
                        let next = self.recomputer.memory(graph, self.places, node, run.start);
                        found = Found { end: found.end.min(next.end), ..next };
                    }
                }
                found
            }
            Wanted::InFrame(offset) => {
                let operands = smallvec![Operand::new(Source::FrameBase, 64).plus(offset)];
                let location = Location { expr: Expr::default().indirect(), operands };
                Found { locations: smallvec![location], end: run.end }
            }
        };
        if locations.is_empty() {
            return end;
        }
        let (start, end) = (run.start, end.min(run.end));
        if let (Some(last), [only]) = (ranges.last_mut(), &locations[..])
            && (last.end, &last.location) == (start, only)
        {
            last.end = end;
            return end;
        }
        ranges.extend(locations.into_iter().map(|location| LocationRange { start, end, location }));
        end
    }
}

/// Whether memory may be ahead of the point: the moves after a store have the point before it.
fn may_be_ahead(compiled: &Compiled<'_>, point: Point, instruction: &Instruction) -> bool {
    compiled.unoptimized.dfg.insts[compiled.points.data[point].inst].opcode().can_store()
        && (instruction.follows_store || instruction.origin.is_none())
}

/// Where the function's stack slots are.
struct SlotArea<'a> {
    compiled: &'a Compiled<'a>,
    /// The stack pointer's offset from the frame base, once the frame is whole.
    bottom: Option<i64>,
}

impl<'a> SlotArea<'a> {
    fn find(compiled: &'a Compiled<'a>, instructions: &[Instruction]) -> SlotArea<'a> {
        let size = compiled.code.buffer.frame_layout().map(|it| i64::from(it.frame_to_fp_offset));
        let body = instructions.iter().find(|it| it.origin.is_some());
        let bottom = body.and_then(|it| Some(it.frame.frame_pointer? - size?));
        SlotArea { compiled, bottom }
    }

    fn offset(&self, slot: ir::StackSlot) -> Option<i64> {
        let layout = self.compiled.code.buffer.frame_layout()?;
        Some(self.bottom? + i64::from(layout.stackslots[slot].offset))
    }

    fn is_allocated(&self, instruction: &Instruction) -> bool {
        self.compiled.optimized.sized_stack_slots.is_empty()
            || instruction.frame.stack_pointer.is_some_and(|it| Some(it) == self.bottom)
    }
}

/// Makes the range of a value, or of a fragment of it, describe this part of a variable.
fn within(part: Option<Fragment>, mut range: LocationRange) -> LocationRange {
    if let Some(part) = part {
        let own = range.location.expr.fragment();
        let fragment = own.map_or(part, |own| Fragment { offset: part.offset + own.offset, ..own });
        range.location.expr = range.location.expr.with_fragment(Some(fragment));
    }
    range
}
