//! The scope of each PTX instruction, from the source position that its `.loc` gives.

use crate::Error;
use crate::mismatch;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use varloc_core::source::Function;
use varloc_core::{IdVec, ScopeId};
use varloc_ir::{Key, MdId, Metadata};
use varloc_llvm::Instances;
use varloc_target_nvptx::ptx::{self, Origin, Point};

/// The source positions that a function's IR has.
#[derive(Default)]
pub(crate) struct Positions {
    /// The scopes at each point, each with the calls that it was inlined through.
    scopes: FxHashMap<Point, Vec<(Vec<Point>, ScopeId)>>,
    lines: FxHashSet<u32>,
}

/// A location's own point, and then those of the calls that it was inlined through.
pub(crate) fn points(metadata: &Metadata<'_>, location: Option<MdId>) -> Vec<Point> {
    let find = |id: Option<MdId>| metadata.location(id?);
    let chain = std::iter::successors(find(location), |it| find(it.inlined_at));
    // Malformed metadata may have a cycle.
    chain.take(metadata.len()).map(|it| Point { line: it.line, column: it.column }).collect()
}

impl Positions {
    pub(crate) fn new(
        metadata: &Metadata<'_>,
        instances: &Instances,
        locations: impl Iterator<Item = (MdId, Option<ScopeId>)>,
    ) -> Positions {
        let mut positions = Positions::default();
        for (location, scope) in locations {
            let chain = points(metadata, Some(location));
            positions.lines.extend(chain.iter().map(|point| point.line));
            if let (Some((&point, calls)), Some(scope)) = (chain.split_first(), scope) {
                let known = positions.scopes.entry(point).or_default();
                if !known.iter().any(|it| it.1 == scope) {
                    known.push((calls.to_vec(), scope));
                }
            }
        }
        // The prologue, and code that llc merges, get the line at which a scope starts.
        for (_, scope) in instances.scopes.iter() {
            let lines = [Key::Line, Key::ScopeLine].map(|key| metadata.node(scope.node).uint(key));
            positions.lines.extend(lines.into_iter().filter_map(|it| u32::try_from(it?).ok()));
        }
        positions
    }

    /// Fails if the code has a line that the IR does not.
    pub(crate) fn check(&self, code: &ptx::Function<'_>) -> Result<(), Error> {
        let points =
            code.origins.iter().flat_map(|it| it.calls.iter().flatten().chain([&it.point]));
        match points.map(|point| point.line).find(|line| *line != 0 && !self.lines.contains(line)) {
            Some(line) => Err(mismatch(format!("`{}` has no code from line {line}", code.name))),
            None => Ok(()),
        }
    }

    fn candidates<'s>(&'s self, origin: &'s Origin) -> impl Iterator<Item = ScopeId> + Clone + 's {
        let known = self.scopes.get(&origin.point).filter(|_| origin.point.line != 0);
        let is_same =
            |it: &&(Vec<Point>, _)| origin.calls.as_ref().is_none_or(|calls| *calls == it.0);
        known.into_iter().flatten().filter(is_same).map(|it| it.1)
    }

    /// The scope of each instruction. Where scopes share a position, as those of a macro do, it is
    /// the innermost that llc says `extends` over the instruction, or else the one around them all.
    /// Code from no line is in the scope that goes on across it.
    pub(crate) fn scopes_of(
        &self,
        code: &ptx::Function<'_>,
        instances: &Instances,
        extents: &FxHashMap<ScopeId, Range<u64>>,
    ) -> Vec<ScopeId> {
        let common = |a, b| instances.scopes.common_ancestor(a, b);
        let mut scopes = Vec::with_capacity(code.instructions.len());
        for (index, instruction) in code.instructions.iter().enumerate() {
            let Some(origin) = instruction.origin else { continue };
            let candidates = self.candidates(&code.origins[origin]);
            let Some(around) = candidates.clone().reduce(common) else { continue };
            let extends =
                |it: &ScopeId| extents.get(it).is_some_and(|it| it.contains(&(index as u64)));
            let claimants = candidates.filter(extends);
            // A child's id is above its parent's.
            let innermost = claimants.clone().max();
            let innermost =
                innermost.filter(|&it| claimants.clone().all(|other| common(it, other) == other));
            let scope = innermost.unwrap_or(around);
            scopes.resize(index, common(*scopes.last().unwrap_or(&Function::OUTERMOST), scope));
            scopes.push(scope);
        }
        scopes.resize(code.instructions.len(), Function::OUTERMOST);
        scopes
    }
}

/// The instructions of each scope, those of its children included.
pub(crate) fn ranges(instances: &Instances, scopes: &[ScopeId]) -> IdVec<ScopeId, Vec<Range<u64>>> {
    let mut ranges: IdVec<ScopeId, Vec<Range<u64>>> =
        vec![Vec::new(); instances.scopes.len()].into();
    let mut start = 0;
    for run in scopes.chunk_by(PartialEq::eq) {
        let end = start + run.len() as u64;
        for scope in std::iter::successors(Some(run[0]), |&it| instances.scopes[it].parent) {
            match ranges[scope].last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => ranges[scope].push(start..end),
            }
        }
        start = end;
    }
    ranges
}
