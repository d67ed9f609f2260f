//! Matches variables and scopes across two files by their content, as metadata numbers change.

use crate::compute::Evaluator;
use crate::value::digest;
use rustc_hash::FxHashMap;
use std::iter::successors;
use varloc_ir::ssa::{BlockId, Body, Record, RecordKind};
use varloc_ir::{DebugLoc, Key, Kind, MdId, Metadata, Node};

/// Chains of scopes, types and inlined calls are cut here, as bad input may have a cycle.
const MAX_CHAIN: usize = 256;

/// An index into a function's instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InstanceId(pub(crate) usize);

/// A scope within one inlined copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ScopeKey(u64);

/// A variable within one inlined copy.
pub(crate) struct Instance {
    pub(crate) name: String,
    pub(crate) line: u64,
    /// The lines of the inlined calls that it is in, from the innermost.
    pub(crate) inlined_at: Vec<u32>,
    pub(crate) scope: ScopeKey,
    pub(crate) bits: Option<u64>,
}

/// One of the two versions of a function.
pub(crate) struct Side<'r> {
    pub(crate) evaluator: Evaluator<'r>,
    pub(crate) instances: &'r [Instance],
    /// The instance of each record, if the first version has it.
    pub(crate) subjects: Vec<Option<InstanceId>>,
    /// The scopes that are open at each instruction's location.
    scopes: FxHashMap<Option<MdId>, Vec<ScopeKey>>,
    /// Each block's position, if both versions have the same graph.
    positions: Option<Vec<usize>>,
}

/// The variables of a function, in the order of their first records.
pub(crate) struct Instances {
    pub(crate) all: Vec<Instance>,
    ids: FxHashMap<u64, InstanceId>,
}

impl Instances {
    pub(crate) fn of(metadata: &Metadata, body: &Body) -> Instances {
        let (mut all, mut ids) = (Vec::new(), FxHashMap::default());
        let records = body.all_records().map(|id| body.record(id));
        for record in records.filter(|it| it.kind != RecordKind::Label) {
            ids.entry(variable_digest(metadata, record)).or_insert_with(|| {
                let variable = metadata.node(record.variable);
                let types = successors(variable.child(Key::Type), |it| it.child(Key::BaseType));
                let mut sizes = types.take(MAX_CHAIN).filter_map(|it| it.uint(Key::Size));
                all.push(Instance {
                    name: variable.string(Key::Name).unwrap_or("<unnamed>".into()).into_owned(),
                    line: variable.uint(Key::Line).unwrap_or(0),
                    inlined_at: places(metadata, record.location)
                        .skip(1)
                        .map(|it| it.line)
                        .collect(),
                    scope: scope_key(metadata, variable.child(Key::Scope), record.location),
                    bits: sizes.find(|&size| size > 0),
                });
                InstanceId(all.len() - 1)
            });
        }
        Instances { all, ids }
    }
}

impl<'r> Side<'r> {
    pub(crate) fn new(evaluator: Evaluator<'r>, other: &Body, instances: &'r Instances) -> Self {
        let (body, module) = (evaluator.body, &evaluator.image.program.module);
        let metadata = &module.metadata;
        let mut subjects = vec![None; body.record_count()];
        for id in body.all_records() {
            let key = variable_digest(metadata, body.record(id));
            subjects[id.index()] = instances.ids.get(&key).copied();
        }
        let outermost = module.functions[body.function()].subprogram.map(|it| metadata.node(it));
        let mut scopes = FxHashMap::from_iter([(None, vec![scope_key(metadata, outermost, None)])]);
        let mut known = FxHashMap::default();
        for location in body.all_insts().map(|id| body.location(id)) {
            let Some(place) = places(metadata, location).next() else { continue };
            let open = known.entry((place.scope, place.inlined_at));
            scopes
                .insert(location, open.or_insert_with(|| open_scopes(metadata, location)).clone());
        }
        let positions = (graph(body) == graph(other)).then(|| positions(body));
        Side { evaluator, instances: &instances.all, subjects, scopes, positions }
    }

    pub(crate) fn shared_position(&self, block: BlockId) -> Option<usize> {
        Some(self.positions.as_ref()?[block.index()])
    }

    /// The scopes whose variables a debugger shows at an instruction.
    pub(crate) fn scopes_at(&self, location: Option<MdId>) -> &[ScopeKey] {
        self.scopes.get(&location).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn line(&self, location: Option<MdId>) -> Option<u32> {
        places(&self.evaluator.image.program.module.metadata, location).next().map(|it| it.line)
    }
}

pub(crate) fn variable_digest(metadata: &Metadata, record: &Record) -> u64 {
    let variable = metadata.node(record.variable);
    let scope = scope_key(metadata, variable.child(Key::Scope), record.location);
    digest((scope, variable.bytes(Key::Name), variable.uint(Key::Line), variable.uint(Key::Arg)))
}

/// A location, then the inlined calls that it is in.
fn places<'m>(
    metadata: &'m Metadata,
    location: Option<MdId>,
) -> impl Iterator<Item = &'m DebugLoc> {
    let place = |id: Option<MdId>| metadata.location(id?);
    successors(place(location), move |it| place(it.inlined_at)).take(MAX_CHAIN)
}

/// A scope, then those around it in its function.
fn enclosing(scope: Option<Node>) -> impl Iterator<Item = Node> {
    let outer =
        successors(scope, |it| it.child(Key::Scope).filter(|_| it.kind() != Kind::Subprogram));
    outer.take(MAX_CHAIN).filter(|it| it.kind() != Kind::LexicalBlockFile)
}

fn scope_digest(scope: Option<Node>) -> u64 {
    enclosing(scope).fold(0, |inner, it| {
        let names = (it.bytes(Key::Name), it.bytes(Key::LinkageName));
        digest((inner, names, it.uint(Key::Line), it.uint(Key::Column)))
    })
}

/// The copy of `scope` that belongs to the same inlined call as `location`.
fn scope_key(metadata: &Metadata, scope: Option<Node>, location: Option<MdId>) -> ScopeKey {
    ScopeKey(places(metadata, location).skip(1).fold(scope_digest(scope), |inner, call| {
        digest((inner, call.line, call.column, scope_digest(Some(metadata.node(call.scope)))))
    }))
}

fn open_scopes(metadata: &Metadata, location: Option<MdId>) -> Vec<ScopeKey> {
    let locations =
        [location].into_iter().chain(places(metadata, location).map(|it| it.inlined_at));
    let open = |(location, place): (_, &DebugLoc)| {
        let scopes = enclosing(Some(metadata.node(place.scope)));
        scopes.map(move |scope| scope_key(metadata, Some(scope), location))
    };
    locations.zip(places(metadata, location)).flat_map(open).collect()
}

fn positions(body: &Body) -> Vec<usize> {
    let mut positions = vec![0; body.block_count()];
    for (position, block) in body.blocks().iter().enumerate() {
        positions[block.index()] = position;
    }
    positions
}

/// Each block's successors, by position and in no order of the branch's.
fn graph(body: &Body) -> Vec<Vec<usize>> {
    let positions = positions(body);
    let successors = |&block| {
        let mut all: Vec<_> =
            body.successors(block).iter().map(|it| positions[it.index()]).collect();
        all.sort_unstable();
        all
    };
    body.blocks().iter().map(successors).collect()
}
