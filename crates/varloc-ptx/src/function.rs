//! Combines a function's IR with the variable locations in its PTX.

use crate::Error;
use crate::depot::{self, Depot};
use crate::scopes::{self, Positions};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use varloc_core::{Location, LocationRange, ScopeId, VariableId};
use varloc_expr::Kind;
use varloc_ir::ssa::{Body, Program, Record, RecordKind};
use varloc_ir::{Function, Key, Metadata};
use varloc_llvm::Instances;
use varloc_llvm::frame::{IrFrame, homes};
use varloc_machine::facts::FunctionFacts;
use varloc_target_nvptx::variables::{Identity, Variable};
use varloc_target_nvptx::{Nvptx, ptx};

/// A function's scopes, variables and frame, from its IR alone.
pub(crate) struct IrFunction<'m> {
    pub(crate) symbol: &'m Function<'m>,
    pub(crate) depot: Depot,
    metadata: &'m Metadata<'m>,
    instances: Instances,
    positions: Positions,
    /// The places of stack variables, if the depot is as we lay it out.
    homes: Vec<(VariableId, Location)>,
    /// The variables that are given a pointer as their value. If that points into the depot, llc
    /// describes the variable as being there.
    pointers: FxHashSet<VariableId>,
}

/// Each key's value, or `None` if it has several.
fn sole<K: Eq + Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> FxHashMap<K, Option<V>> {
    let mut map = FxHashMap::default();
    for (key, value) in pairs {
        map.entry(key).and_modify(|it| *it = None).or_insert(Some(value));
    }
    map
}

fn binds_pointer(body: &Body<'_>, record: &Record) -> bool {
    matches!(record.kind, RecordKind::Value | RecordKind::Assign(_))
        && record.expression.as_ref().is_none_or(|expr| expr.kind() != Kind::Memory)
        && record.operands.iter().any(|&value| {
            body.as_constant(value).is_none()
                && body.types().address_space(body.ty(value)).is_some()
        })
}

impl<'m> IrFunction<'m> {
    pub(crate) fn new(
        program: &'m Program<'m>,
        body: &Body<'_>,
        frame: IrFrame,
        target: &Nvptx,
    ) -> Result<Self, Error> {
        let (metadata, symbol) =
            (&program.module.metadata, &program.module.functions[body.function()]);
        let depot = Depot::new(symbol, body, &frame, target)?;
        let homes = homes(program, body, &frame);
        let records = body.all_records().map(|id| body.record(id));
        let records: Vec<_> = records.filter_map(|it| Some((it, it.location?))).collect();
        let mentions = records.iter().map(|&(record, location)| (record.variable, location));
        let mentions = mentions.chain(homes.iter().map(|home| (home.variable, home.location)));
        let locations: Vec<_> = body.all_insts().filter_map(|id| body.location(id)).collect();
        let (instances, variables, scopes) =
            Instances::of_mentions(metadata, symbol.subprogram, mentions, &locations);

        let (of_records, of_homes) = variables.split_at(records.len());
        let homes = homes.iter().zip(of_homes).filter_map(|(home, id)| id.zip(depot.locate(home)));
        let pointers =
            records.iter().zip(of_records).filter(|((it, _), _)| binds_pointer(body, it));
        // llc can give an instruction the line of a record, but that says nothing of its scope.
        let others = records.iter().map(|&(_, location)| (location, None));
        let locations = locations.into_iter().zip(scopes).chain(others);
        Ok(IrFunction {
            positions: Positions::new(metadata, &instances, locations),
            homes: homes.collect(),
            pointers: pointers.filter_map(|(_, id)| *id).collect(),
            symbol,
            depot,
            metadata,
            instances,
        })
    }

    pub(crate) fn scope_count(&self) -> usize {
        self.instances.scopes.len()
    }

    /// The facts for an outline, which has one instruction for each scope.
    pub(crate) fn in_outline(&self) -> FunctionFacts {
        let scopes: Vec<_> = self.instances.scopes.iter().map(|(id, _)| id).collect();
        let mut facts = self.without_locations(&scopes);
        self.add_homes(&mut facts);
        facts
    }

    /// The facts for llc's code, of whose variables it `stated` these.
    pub(crate) fn in_code(
        &self,
        code: &ptx::Function<'_>,
        stated: &[Variable],
    ) -> Result<FunctionFacts, Error> {
        self.positions.check(code)?;
        let identities: Vec<_> =
            self.instances.variables.iter().map(|(id, _)| (self.identity(id), id)).collect();
        let by_identity = sole(identities.iter().map(|(identity, id)| (identity, *id)));
        let by_name = sole(identities.iter().map(|(identity, id)| (&identity.name, *id)));
        let matched = sole(stated.iter().map(|variable| (&variable.identity, variable)));
        let matched = matched.into_iter().filter_map(|(key, it)| (*by_identity.get(key)?).zip(it));
        let matched: Vec<_> = matched.collect();

        let extent =
            |&(id, it): &(_, &Variable)| (self.instances.variables[id].scope, it.scope.clone());
        let extents = matched.iter().map(extent).collect();
        let scopes = self.positions.scopes_of(code, &self.instances, &extents);
        let mut facts = self.without_locations(&scopes);
        for (id, variable) in matched {
            let mut ranges = variable.ranges.clone();
            ranges.retain(|range| depot::offset(range).is_none() || !self.pointers.contains(&id));
            if by_name.get(&variable.identity.name) == Some(&Some(id)) {
                let bits = self.metadata.variable_bits(facts.variables[id].node);
                let fits = |range: &&LocationRange| {
                    let mut operands = range.location.operands.iter();
                    operands.all(|operand| bits.is_some_and(|bits| bits <= operand.bits.into()))
                };
                ranges.extend(variable.computed.iter().filter(fits).cloned());
            }
            facts.variables[id].ranges = ranges;
        }
        depot::end_at_slot_reuse(&mut facts, self.metadata);
        if self.depot.is_that_of(code) {
            self.add_homes(&mut facts);
        }
        Ok(facts)
    }

    fn identity(&self, id: VariableId) -> Identity {
        let variable = &self.instances.variables[id];
        let node = self.metadata.node(variable.node);
        Identity {
            name: node.string(Key::Name).unwrap_or_default().into_owned(),
            line: node.uint(Key::Line).and_then(|line| line.try_into().ok()).unwrap_or(0),
            calls: scopes::points(self.metadata, self.instances.scopes[variable.scope].inlined_at),
        }
    }

    fn add_homes(&self, facts: &mut FunctionFacts) {
        for (id, home) in &self.homes {
            let variable = &mut facts.variables[*id];
            if variable.ranges.is_empty() {
                variable.homes.push(home.clone());
            }
        }
    }

    /// Every scope and variable, from the scope of each instruction.
    fn without_locations(&self, scope_of: &[ScopeId]) -> FunctionFacts {
        let mut facts = self.instances.empty_facts();
        let ranges = scopes::ranges(&self.instances, scope_of).into_values();
        facts
            .scopes
            .values_mut()
            .iter_mut()
            .zip(ranges)
            .for_each(|(it, ranges)| it.ranges = ranges);
        facts
    }
}
