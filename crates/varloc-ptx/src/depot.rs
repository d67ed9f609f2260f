//! Lays out a function's local depot, which is PTX's stack frame, and checks that llc's is the same.

use crate::Error;
use std::ops::Range;
use varloc_core::{Location, LocationRange, Operand, ScopeId, Source};
use varloc_expr::Expr;
use varloc_ir::ssa::{Body, Def};
use varloc_ir::{Function, Metadata};
use varloc_llvm::frame::{Home, IrFrame};
use varloc_machine::facts::FunctionFacts;
use varloc_target::{FrameLayout, ObjectKind, Target};
use varloc_target_nvptx::{Nvptx, ptx};

pub(crate) struct Depot {
    pub(crate) layout: FrameLayout,
    address_bits: u32,
    /// Whether llc leaves the allocas alone at any level.
    is_unoptimized: bool,
    /// Whether llc could put a copy of a `byval` argument in front without changing the size.
    may_hide_a_copy: bool,
}

pub(crate) fn without_space(expr: &Expr) -> Expr {
    expr.split_address_space().map_or_else(|| expr.clone(), |(rest, _)| rest)
}

impl Depot {
    pub(crate) fn new(
        function: &Function<'_>,
        body: &Body<'_>,
        frame: &IrFrame,
        target: &Nvptx,
    ) -> Result<Depot, Error> {
        // A `byval` argument stays in parameter space, and llc gives even an unused alloca room.
        let mut request = frame.request.clone();
        let mut arguments = Vec::new();
        for (id, &pointer) in frame.pointers.iter() {
            let object = &mut request.objects[id];
            if matches!(body.def(pointer), Def::Argument(_)) {
                object.kind = ObjectKind::Dead;
                arguments.push(id);
            } else if object.kind == ObjectKind::Dead {
                object.kind = ObjectKind::Local;
            }
        }
        let layout = varloc_llvm::frame::lay_out(target, &request, &function.name, |_| {
            function.body.unwrap_or_default()
        })?;
        let is_unoptimized = function.has_attribute("optnone");
        let may_hide_a_copy = arguments.into_iter().any(|id| {
            let mut request = request.clone();
            request.objects[id].kind = ObjectKind::Local;
            !is_unoptimized || target.lay_out_frame(&request).is_ok_and(|it| it.size == layout.size)
        });
        let address_bits = crate::address_bits(target);
        Ok(Depot { layout, address_bits, is_unoptimized, may_hide_a_copy })
    }

    /// Whether the code's depot has this layout. An optimizing llc deletes, merges and realigns
    /// objects, so there the code must also be seen to reach the start of each.
    pub(crate) fn is_that_of(&self, code: &ptx::Function<'_>) -> bool {
        let Some(depot) = &code.depot else { return false };
        let mut offsets = self.layout.places.values().iter().flatten().map(|it| it.offset as u64);
        (depot.size, depot.alignment) == (self.layout.size, self.layout.alignment)
            && !self.may_hide_a_copy
            && (self.is_unoptimized || offsets.all(|it| depot.reached.binary_search(&it).is_ok()))
    }

    /// A home that is in the depot itself. What a pointer there leads to has another address class.
    pub(crate) fn locate(&self, home: &Home) -> Option<Location> {
        let within = without_space(&home.expr).with_fragment(None).indirect().memory_offset()?;
        let start = Operand::new(Source::FrameBase, self.address_bits);
        let address =
            start.plus(self.layout.places[home.object]?.offset).plus(home.offset).plus(within);
        let expr = Expr::default().indirect().with_fragment(home.expr.fragment());
        Some(Location { expr, ..Location::of(address) })
    }
}

/// The offset in the depot of a range that is there.
pub(crate) fn offset(range: &LocationRange) -> Option<i64> {
    let operand = range.location.operands.first()?;
    (operand.source == Source::FrameBase).then_some(operand.addend)
}

/// llc gives one slot to objects that never live at once, and may then schedule the last code of one's
/// scope after the first of the other's. Ends each variable's stay in the depot where that begins.
pub(crate) fn end_at_slot_reuse(facts: &mut FunctionFacts, metadata: &Metadata<'_>) {
    let mut occupants = Vec::<(Range<i64>, usize, ScopeId)>::new();
    for (id, variable) in facts.variables.iter() {
        let whole = metadata.variable_bits(variable.node);
        let bytes = variable.ranges.iter().filter_map(|range| {
            let bits = range.location.expr.fragment().map(|it| it.bits).or(whole).unwrap_or(8);
            offset(range).map(|start| start..start.saturating_add_unsigned(bits.div_ceil(8)))
        });
        let hull = bytes.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        occupants.extend(hull.map(|bytes| (bytes, id.index(), variable.scope)));
    }
    occupants.sort_by_key(|(bytes, ..)| bytes.start);

    let scopes = &facts.scopes;
    let encloses = |outer, inner| {
        std::iter::successors(Some(inner), |&it| scopes[it].parent).any(|it| it == outer)
    };
    let start = |scope: ScopeId| scopes[scope].ranges.first().map(|range| range.start);
    for (index, first) in occupants.iter().enumerate() {
        for second in occupants[index + 1..].iter().take_while(|it| it.0.start < first.0.end) {
            let (Some(a), Some(b)) = (start(first.2), start(second.2)) else { continue };
            if encloses(first.2, second.2) || encloses(second.2, first.2) {
                continue;
            }
            let (earlier, end) = if a < b { (first.1, b) } else { (second.1, a) };
            let ranges = &mut facts.variables.values_mut()[earlier].ranges;
            ranges.retain_mut(|range| {
                if offset(range).is_some() {
                    range.end = range.end.min(end);
                }
                range.start < range.end
            });
        }
    }
}
