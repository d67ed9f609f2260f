//! The history of each variable of the source, part by part.

use super::frames::Context;
use super::model::{Assigned, Model};
use super::request::Request;
use super::values::{Origin, Stated, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::{IdVec, define_id};
use varloc_expr::Fragment;
use varloc_ir::{Key, Kind, MdId, Metadata};
use varloc_salvage::Binary;
use varloc_source::{Assignment, History, Node};

define_id! {
    /// A variable in one context.
    pub(super) struct Variable;
}

#[derive(Default)]
pub(super) struct Variables {
    pub(super) all: IdVec<Variable, VariableData>,
    by_scope: FxHashMap<(Context, MdId), SmallVec<[Variable; 4]>>,
    /// The addresses at which variables are in memory.
    pub(super) addresses: Vec<Node>,
}

pub(super) struct VariableData {
    pub(super) node: MdId,
    pub(super) is_pointer: bool,
    /// They do not overlap, and no assignment is to less than one.
    pub(super) pieces: SmallVec<[Piece; 1]>,
}

pub(super) struct Piece {
    pub(super) fragment: Fragment,
    pub(super) history: History,
}

/// The block or function that a scope stands for.
pub(super) fn real_scope(metadata: &Metadata<'_>, scope: MdId) -> MdId {
    let outer = |&it: &MdId| {
        Some(metadata.node(it))
            .filter(|it| it.kind() == Kind::LexicalBlockFile)?
            .reference(Key::Scope)
    };
    std::iter::successors(Some(scope), outer).take(metadata.len()).last().unwrap_or(scope)
}

impl Variables {
    pub(super) fn new(request: &Request<'_>, model: &mut Model, values: &mut Values) -> Variables {
        let (metadata, mut variables) = (&request.metadata, Variables::default());
        let mut assignments = std::mem::take(&mut model.assignments);
        assignments
            .sort_unstable_by_key(|it| (it.context.frame, it.context.inner, it.variable, it.point));
        let first_phi = values.phis.len();
        for own in assignments.chunk_by(|a, b| (a.context, a.variable) == (b.context, b.variable)) {
            let (node, context) = (own[0].variable, own[0].context);
            let Some(scope) = metadata.node(node).reference(Key::Scope) else { continue };
            let pieces = variables.pieces(own, metadata.variable_bits(node), model, values);
            let is_pointer =
                metadata.sized_type(node).is_some_and(|it| it.kind() == Kind::DerivedType);
            let variable = variables.all.push(VariableData { node, is_pointer, pieces });
            variables
                .by_scope
                .entry((context, real_scope(metadata, scope)))
                .or_default()
                .push(variable);
        }
        values.remove_trivial_phis(first_phi);
        variables
    }

    /// Those that a scope itself declares.
    pub(super) fn of_scope(&self, context: Context, scope: MdId) -> &[Variable] {
        self.by_scope.get(&(context, scope)).map_or(&[], |it| it)
    }

    fn pieces(
        &mut self,
        assignments: &[Assigned],
        size: Option<u64>,
        model: &mut Model,
        values: &mut Values,
    ) -> SmallVec<[Piece; 1]> {
        // The size of a variable-length array is not known.
        let whole = Fragment { offset: 0, bits: size.filter(|&it| it > 0).unwrap_or(u64::MAX) };
        let fragment = |it: &Assigned| it.fragment.unwrap_or(whole);
        let ends = assignments.iter().map(fragment).flat_map(|it| [it.offset, it.end()]);
        let mut cuts: SmallVec<[u64; 8]> = ends.map(|it| it.min(whole.bits)).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut each = vec![SmallVec::<[Assignment; 2]>::new(); cuts.len() - 1];
        let piece = |at: usize| Fragment { offset: cuts[at], bits: cuts[at + 1] - cuts[at] };
        for assigned in assignments {
            let (own, point) = (fragment(assigned), assigned.point);
            let first = cuts.partition_point(|&it| it < own.offset);
            for at in (first..each.len()).take_while(|&at| cuts[at] < own.end()) {
                let within = Fragment { offset: cuts[at] - own.offset, ..piece(at) };
                let value = assigned
                    .stated
                    .and_then(|it| self.part(it, within, within.bits == own.bits, values));
                each[at].push(Assignment { block: model.block(point), point, value });
            }
        }
        let history = |(at, own): (usize, &SmallVec<[Assignment; 2]>)| {
            let bits = own.iter().find_map(|it| it.value).map(|it| values.graph.bits(it))?;
            Some(Piece { fragment: piece(at), history: model.history(values, bits, own) })
        };
        each.iter().enumerate().filter_map(history).collect()
    }

    /// The node for some bits of what a record assigns.
    fn part(
        &mut self,
        stated: Stated,
        part: Fragment,
        is_whole: bool,
        values: &mut Values,
    ) -> Option<Node> {
        match stated {
            Stated::Memory(address) => {
                part.offset.is_multiple_of(8).then_some(())?;
                let address =
                    values.graph.with_constant(Binary::Add, address, (part.offset / 8).into());
                self.addresses.push(address);
                Some(values.leaf(0, Origin::Memory(address), None))
            }
            Stated::Value(value) => {
                let own = u64::from(values.graph.bits(value));
                if is_whole
                    && (own == part.bits || own > 1 && own < part.bits && !values.big_endian)
                {
                    return Some(value);
                }
                let fits = part.end() <= own && own <= 128 || own == 1 && part.end() <= 64;
                (fits && (is_whole || !values.big_endian))
                    .then(|| values.graph.slice(value, part.offset as u32, part.bits as u32))
            }
        }
    }
}
