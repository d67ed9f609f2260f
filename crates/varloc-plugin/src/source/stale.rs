//! Where the memory of a variable does not hold what the source has put there.
//!
//! A write of the source is *faithful* if the optimized code makes it just there, whole or in pieces. Any
//! other write, on either side, makes its bytes stale. They are right again after a faithful write
//! of them, and at a call that the optimizer must assume to read them. A copy is also faithful if
//! the optimizer has put its source in the place of its target.

use super::matches::{Effect, Matches};
use super::model::{Event, Model, Written};
use super::objects::{Access, Object, ObjectData, Objects};
use super::pointers::Pointer;
use super::values::Values;
use super::variables::Variables;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::IdVec;
use varloc_source::{Block, Node, Point};

/// How many points before a copy the write that takes its place is looked for.
const MAX_DISTANCE: usize = 12;
/// Parts of objects past this many are always stale.
const MAX_PARTS: usize = 4096;

/// The stale parts before each point of the source.
#[derive(Default)]
pub(super) struct Staleness {
    /// Each object that holds a variable has a bit that says whether its lifetime is over, one for each
    /// part, and one that says whether it may have escaped.
    first_bits: IdVec<Object, Option<usize>>,
    watched: Vec<Object>,
    /// A caller's memory that holds no variable here, and is stale only where the function has yet
    /// to initialize it.
    initialized: Vec<Object>,
    /// The objects that a callee may be behind with, by the point of the state during its call.
    in_flux: FxHashSet<(Point, Object)>,
    /// Each set holds from its point on.
    sets: Vec<(Point, FixedBitSet)>,
}

/// Bits become stale, or right, at a point.
struct Change {
    point: Point,
    /// Whether it happens before the point's own event.
    is_early: bool,
    is_stale: bool,
    bits: Range<usize>,
    /// The bit that must be set for it to happen.
    condition: Option<usize>,
}

impl Staleness {
    pub(super) fn new(
        model: &Model,
        objects: &Objects,
        variables: &Variables,
        matches: &Matches,
        values: &Values,
    ) -> Staleness {
        let (mut found, mut count, mut watched) = (Staleness::default(), 0, Vec::new());
        found.first_bits = vec![None; objects.all.len()].into();
        let holding = variables.addresses.len();
        let merged = model.points.iter().filter_map(|(point, it)| {
            let [from, to] = deleted_copy(objects, matches, point, &it.event)?;
            is_same_place(objects, matches, &from, &to).then_some(objects.all[from.object].address)
        });
        let merged: Vec<_> = merged.collect();
        for (at, object) in variables
            .addresses
            .iter()
            .chain(matches.unset.iter().map(|it| &it.0))
            .chain(&merged)
            .enumerate()
            .filter_map(|(at, &it)| Some((at, objects.access(Some(it), None)?.object)))
        {
            let data = &objects.all[object];
            if found.first_bits[object].is_none()
                && count < MAX_PARTS
                && matches.roots.contains_key(&data.address)
            {
                found.first_bits[object] = Some(count);
                count += 2 + data.part_count();
                let is_partial =
                    |it: &(Node, Option<Range<u32>>)| it.0 == data.address && it.1.is_some();
                match at >= holding && data.size.is_none() && matches.unset.iter().any(is_partial) {
                    true => found.initialized.push(object),
                    false => watched.push(object),
                }
            }
        }
        if count > 0 {
            let mut finder = ChangeFinder {
                objects,
                matches,
                first_bits: &found.first_bits,
                watched: &watched,
                initialized: &found.initialized,
                all: Vec::new(),
                in_flux: FxHashSet::default(),
            };
            let reachable = model.reachable(values);
            model
                .points
                .iter()
                .filter(|it| reachable[it.1.block])
                .for_each(|(point, it)| finder.event(model, point, &it.event));
            for &object in &watched {
                finder.escapes(
                    object,
                    objects.all[object]
                        .escapes
                        .iter()
                        .copied()
                        .filter(|&it| reachable[model.block(it)]),
                );
            }
            matches.extra.iter().for_each(|(point, it)| finder.extra(*point, true, it, |_| true));
            let unset = matches.unset.iter().filter_map(|(address, bytes)| {
                let object = objects.access(Some(*address), None)?.object;
                Some(Access {
                    object,
                    bytes: bytes.clone().filter(|_| objects.all[object].address == *address),
                })
            });
            unset.for_each(|it| finder.push(Point::new(0), true, true, it));
            found.in_flux = finder.in_flux;
            let mut changes = finder.all;
            changes.sort_by_key(|it| (it.point, !it.is_early));
            found.sets = solve(model, &changes, count);
        }
        found.watched = watched;
        found
    }

    /// For each part of an object, whether it is stale before a point.
    pub(super) fn at(&self, object: Object, point: Point) -> impl Fn(usize) -> bool {
        let set = self.sets[..self.sets.partition_point(|it| it.0 <= point)].last().map(|it| &it.1);
        let known =
            set.zip(self.first_bits[object]).filter(|_| !self.in_flux.contains(&(point, object)));
        move |part| known.is_none_or(|(set, first)| set[first] || set[first + 1 + part])
    }

    pub(super) fn watched(&self) -> impl Iterator<Item = Object> {
        self.watched.iter().copied()
    }

    /// Whether only a part of it that has not been initialized yet can be stale.
    pub(super) fn is_only_unset(&self, object: Object) -> bool {
        self.initialized.contains(&object)
    }

    pub(super) fn is_watched(&self, object: Object) -> bool {
        self.first_bits[object].is_some()
    }
}

/// The source and target of a copy that the optimized code does not make.
fn deleted_copy(
    objects: &Objects,
    matches: &Matches,
    point: Point,
    event: &Event,
) -> Option<[Access; 2]> {
    let Event::Write { address, size, content: Written::CopyOf(from) } = *event else {
        return None;
    };
    let exact = |it| objects.access(it, size).filter(|it| it.bytes.is_some());
    let is_gone = matches.points.get(&point).is_none_or(|it| it.effects.is_empty());
    is_gone.then(|| Some([exact(from)?, exact(address)?]))?
}

/// The first byte of an access in the optimized code, if its object is in just one place there.
fn place_of(objects: &Objects, matches: &Matches, access: &Access) -> Option<Pointer> {
    let [(object, offset)] = matches.roots.get(&objects.all[access.object].address)?[..] else {
        return None;
    };
    Some(Pointer::Into {
        object,
        offset: Some(offset.checked_add_unsigned(access.bytes.as_ref()?.start)?),
    })
}

fn is_same_place(objects: &Objects, matches: &Matches, from: &Access, to: &Access) -> bool {
    from.object != to.object
        && place_of(objects, matches, from)
            .is_some_and(|it| Some(it) == place_of(objects, matches, to))
}

fn solve(model: &Model, changes: &[Change], count: usize) -> Vec<(Point, FixedBitSet)> {
    let mut ends =
        IdVec::<Block, _>::from(vec![FixedBitSet::with_capacity(count); model.blocks.len()]);
    loop {
        let (mut sets, mut is_changed) = (Vec::<(Point, FixedBitSet)>::new(), false);
        let mut rest = changes.iter().peekable();
        for block in model.flow.blocks() {
            let mut set = FixedBitSet::with_capacity(count);
            model.flow.predecessors(block).iter().for_each(|&it| set.union_with(&ends[it]));
            let mut note = |point, set: &FixedBitSet| {
                sets.extend(
                    sets.last().is_none_or(|it| it.1 != *set).then(|| (point, set.clone())),
                );
            };
            note(model.blocks[block].start, &set);
            while let Some(change) = rest.next_if(|it| model.block(it.point) == block) {
                if change.condition.is_none_or(|it| set[it]) {
                    set.set_range(change.bits.clone(), change.is_stale);
                }
                if rest
                    .peek()
                    .is_none_or(|it| (it.point, it.is_early) != (change.point, change.is_early))
                {
                    note(Point::new(change.point.index() + usize::from(!change.is_early)), &set);
                }
            }
            let loops_back = model.flow.successors(block).first().is_some_and(|&it| it <= block);
            is_changed |= loops_back && ends[block] != set;
            ends[block] = set;
        }
        if !is_changed {
            return sets;
        }
    }
}

struct ChangeFinder<'a> {
    objects: &'a Objects,
    matches: &'a Matches,
    first_bits: &'a IdVec<Object, Option<usize>>,
    watched: &'a [Object],
    initialized: &'a [Object],
    all: Vec<Change>,
    in_flux: FxHashSet<(Point, Object)>,
}

impl ChangeFinder<'_> {
    fn push(
        &mut self,
        point: Point,
        is_early: bool,
        is_stale: bool,
        Access { object, bytes }: Access,
    ) {
        let Some(first) = self.first_bits[object] else { return };
        let data = &self.objects.all[object];
        let mut parts = data.parts(bytes.as_ref());
        // A part is right only if all of it is.
        if let Some(bytes) = bytes.filter(|_| !is_stale && !parts.is_empty()) {
            parts.end -= usize::from(data.part(parts.end - 1).end > bytes.end);
            parts.start += usize::from(data.part(parts.start).start < bytes.start);
        }
        let bits = first + 1 + parts.start..first + 1 + parts.end;
        self.all.extend((!bits.is_empty()).then_some(Change {
            point,
            is_early,
            is_stale,
            bits,
            condition: None,
        }));
    }

    /// The optimized code writes those of the objects that the source does not.
    fn extra(
        &mut self,
        point: Point,
        is_early: bool,
        effect: &Effect,
        is_extra: impl Fn(Object) -> bool,
    ) {
        for (at, &pointer) in effect.writes.iter().enumerate() {
            for object in self.watched.iter().copied().filter(|&it| is_extra(it)) {
                let address = self.objects.all[object].address;
                if self.matches.reaches(pointer, address) {
                    let bytes = self.matches.bytes(
                        pointer,
                        effect.sizes.get(at).copied().flatten(),
                        address,
                    );
                    let first = self.all.len();
                    self.push(point, is_early, true, Access { object, bytes });
                    // Only an object that has escaped can be behind a pointer that is not followed.
                    let escaped = self.part_bits(object).end;
                    if pointer == Pointer::Foreign && self.objects.all[object].is_escaped() {
                        self.all[first..].iter_mut().for_each(|it| it.condition = Some(escaped));
                    }
                }
            }
        }
    }

    /// The source writes to an address, and the optimized code does not.
    fn missing(&mut self, point: Point, address: Option<Node>, size: Option<u32>) {
        let objects = self.objects;
        if let Some(access) = objects.access(address, size) {
            return self.push(point, false, true, access);
        }
        let is_given = objects.pointers.of(address) == Pointer::Given;
        let may_be_there = |it: &ObjectData| it.is_escaped() && (!is_given || it.size.is_none());
        for object in self.watched.iter().copied().filter(|&it| may_be_there(&objects.all[it])) {
            let Range { start, end } = self.part_bits(object);
            self.all.push(Change {
                point,
                is_early: false,
                is_stale: true,
                bits: start..end,
                condition: Some(end),
            });
        }
    }

    fn part_bits(&self, object: Object) -> Range<usize> {
        let first = self.first_bits[object].map_or(0, |it| it + 1);
        first..first + self.objects.all[object].part_count()
    }

    fn escapes(&mut self, object: Object, points: impl Iterator<Item = Point>) {
        let bit = self.part_bits(object).end;
        self.all.extend(points.map(|point| Change {
            point,
            is_early: true,
            is_stale: true,
            bits: bit..bit + 1,
            condition: None,
        }));
    }

    fn event(&mut self, model: &Model, point: Point, event: &Event) {
        let (objects, matches) = (self.objects, self.matches);
        let effects = matches.points.get(&point).map_or(&[][..], |it| &it.effects);
        match *event {
            Event::Nothing | Event::Resumed => {}
            Event::Lifetime { address, starts } => {
                let Some(access) = objects.access(address, None) else { return };
                let bits = self.first_bits[access.object].map(|it| it..it + 1);
                self.all.extend(bits.map(|bits| Change {
                    point,
                    is_early: false,
                    is_stale: !starts,
                    bits,
                    condition: None,
                }));
                if starts {
                    // No pointer to an earlier object in this place may be used.
                    let is_new = !objects.all[access.object].escapes.contains(&Point::new(0));
                    let bit = self.part_bits(access.object).end;
                    if is_new && self.first_bits[access.object].is_some() {
                        let (bits, condition) = (bit..bit + 1, None);
                        self.all.push(Change {
                            point,
                            is_early: false,
                            is_stale: false,
                            bits,
                            condition,
                        });
                    }
                    self.push(point, false, false, access);
                }
            }
            // A write to a global has no marker.
            Event::Write { .. } if model.writes_global(point) => {}
            Event::Write { address, size, .. }
                if let Some(access) = objects.access(address, size)
                    && self.initialized.contains(&access.object) =>
            {
                effects.iter().for_each(|it| self.extra(point, false, it, |_| true));
                if access.bytes.is_some() {
                    self.push(point, false, false, access);
                }
            }
            Event::Write { .. }
                if let Some([from, to]) = deleted_copy(objects, matches, point, event)
                    && self.forward(model, point, from, to) => {}
            Event::Write { address, size, .. } => {
                let access = objects.access(address, size);
                let is_same = |effect: &Effect| {
                    let own = access.as_ref().map(|it| (objects.all[it.object].address, &it.bytes));
                    let is_whole = effect.sizes[..] == [size]
                        || own.is_none()
                            && size.is_some()
                            && effect.sizes.iter().copied().sum::<Option<u32>>() == size;
                    is_whole
                        && own.is_none_or(|(object, bytes)| {
                            let found = matches.bytes(effect.writes[0], size, object);
                            matches.reaches(effect.writes[0], object)
                                && (bytes.is_none() || found == *bytes)
                        })
                };
                let is_faithful = matches.is_kept(point) && effects.iter().all(is_same);
                let pieces = access
                    .as_ref()
                    .filter(|_| !is_faithful && matches.is_kept(point))
                    .and_then(|it| self.pieces(it, effects));
                let is_meant = |it: Object| match &access {
                    Some(access) => it == access.object,
                    None => objects.all[it].is_escaped(),
                };
                effects.iter().for_each(|it| {
                    self.extra(point, false, it, |it| {
                        !((is_faithful || pieces.is_some()) && is_meant(it))
                    })
                });
                match access.clone().filter(|it| it.bytes.is_some()) {
                    _ if !is_faithful => self.missing(point, address, size),
                    Some(access) => self.push(point, false, false, access),
                    None => {}
                }
                pieces.into_iter().flatten().for_each(|it| self.push(point, false, false, it));
            }
            Event::Call { ref arguments, .. } if !matches.is_kept(point) => {
                model.arguments(arguments).for_each(|it| self.missing_call(point, it));
            }
            Event::Call { ref arguments, .. } => {
                let passed: SmallVec<[_; 4]> = model
                    .arguments(arguments)
                    .filter_map(|it| Some(objects.access(Some(it), None)?.object))
                    .collect();
                let is_meant = |it: Object| passed.contains(&it) || objects.all[it].is_escaped();
                let all = self.watched.iter().chain(self.initialized).copied();
                for object in all.filter(|&it| is_meant(it)) {
                    // Nothing reads what the caller was free to leave out.
                    let is_unset =
                        matches.unset.iter().any(|it| it.0 == objects.all[object].address);
                    let reads = |effect: &Effect| {
                        let all = effect
                            .reads
                            .iter()
                            .filter(|_| passed.contains(&object))
                            .chain(effect.reads_captured.iter().filter(|_| !is_unset));
                        all.into_iter().any(|&root| {
                            matches.roots_of(objects.all[object].address).any(|it| it == root)
                        })
                    };
                    if effects.iter().all(reads) {
                        self.push(point, false, false, Access { object, bytes: None });
                    }
                }
                effects.iter().for_each(|it| self.extra(point, false, it, |it| !is_meant(it)));
                // The callee may have been made to write its result straight to where it is copied.
                for &object in passed.iter().filter(|it| !self.initialized.contains(it)) {
                    let address = objects.all[object].address;
                    if effects
                        .iter()
                        .flat_map(|it| &it.delays)
                        .any(|&it| matches.reaches(it, address))
                    {
                        self.in_flux.insert((Point::new(point.index() + 1), object));
                    }
                    let is_moved =
                        |it: &Effect| it.writes.iter().any(|&it| !matches.reaches(it, address));
                    let is_given = |it: &Effect| {
                        it.writes.iter().any(|&it| matches.reaches(it, address))
                            || !it.reads.is_empty()
                    };
                    if effects.iter().any(|it| is_moved(it) && !is_given(it)) {
                        self.push(point, false, true, Access { object, bytes: None });
                    }
                }
            }
        }
    }

    /// Takes a deleted copy as made, if its source was built in the place of its target.
    fn forward(&mut self, model: &Model, point: Point, from: Access, to: Access) -> bool {
        let (objects, matches) = (self.objects, self.matches);
        if let Some(first) =
            self.first_bits[from.object].filter(|_| is_same_place(objects, matches, &from, &to))
        {
            let (source, start) =
                (&objects.all[from.object], from.bytes.as_ref().map_or(0, |it| it.start));
            self.push(point, false, false, to.clone());
            for part in source.parts(from.bytes.as_ref()) {
                let (own, count) = (source.part(part), self.all.len());
                let moved = |all: Range<u32>| {
                    let at =
                        |it: u32| all.start.saturating_add(it.saturating_sub(start)).min(all.end);
                    at(own.start)..at(own.end)
                };
                self.push(point, false, true, Access { bytes: to.bytes.clone().map(moved), ..to });
                self.all[count..].iter_mut().for_each(|it| it.condition = Some(first + 1 + part));
            }
            return true;
        }
        let Some(target) = place_of(objects, matches, &to) else { return false };
        let earlier = (0..point.index()).rev().take(MAX_DISTANCE).map(Point::new);
        let mut earlier = earlier.take_while(|&it| model.block(it) == model.block(point));
        let writes = |it: &Point| {
            matches!(model.points[*it].event, Event::Write { .. } | Event::Call { .. })
        };
        let Some(last) = earlier.find(writes).filter(|&it| matches.is_kept(it)) else {
            return false;
        };
        let size = from.bytes.as_ref().map(|it| it.len() as u32);
        let is_source = |it| {
            objects
                .access(it, size)
                .is_some_and(|it| (it.object, &it.bytes) == (from.object, &from.bytes))
        };
        let effects = &matches.points[&last].effects;
        let is_redirected = match model.points[last].event {
            Event::Write { address, size: own, .. } => {
                own == size
                    && is_source(address)
                    && effects.iter().all(|it| it.writes[..] == [target] && it.sizes[..] == [size])
            }
            Event::Call { ref arguments, .. } => {
                let passed = |object| {
                    model.arguments(arguments).any(|it| {
                        objects.access(Some(it), None).is_some_and(|it| it.object == object)
                    })
                };
                let is_instead = |it: &Effect| {
                    it.writes.contains(&target)
                        && !it
                            .writes
                            .iter()
                            .any(|&it| matches.reaches(it, objects.all[from.object].address))
                };
                !passed(to.object)
                    && model.arguments(arguments).any(|it| is_source(Some(it)))
                    && effects.iter().all(is_instead)
            }
            _ => false,
        };
        if is_redirected {
            self.push(point, false, false, to);
        }
        is_redirected
    }

    /// The bytes of a write that are still written, if it has only been split or shortened.
    fn pieces(&self, whole: &Access, copies: &[Effect]) -> Option<Vec<Access>> {
        let (address, all) = (self.objects.all[whole.object].address, whole.bytes.as_ref()?);
        let of_copy = |copy: &Effect| -> Option<Vec<_>> {
            let each = copy
                .writes
                .iter()
                .zip(&copy.sizes)
                .map(|(&to, &size)| self.matches.bytes(to, size, address));
            each.map(|it| it.filter(|it| all.start <= it.start && it.end <= all.end)).collect()
        };
        let mut pieces = of_copy(copies.first()?)?;
        copies.iter().all(|it| of_copy(it).as_ref() == Some(&pieces)).then_some(())?;
        pieces.sort_unstable_by_key(|it| it.start);
        pieces.dedup_by(|next, last| {
            let touches = next.start == last.end;
            last.end = if touches { next.end } else { last.end };
            touches
        });
        Some(
            pieces.into_iter().map(|it| Access { object: whole.object, bytes: Some(it) }).collect(),
        )
    }

    /// A call that is gone may have written through what it was given.
    fn missing_call(&mut self, point: Point, argument: Node) {
        let access = self.objects.access(Some(argument), None);
        if let Some(access) = access.filter(|it| !self.initialized.contains(&it.object)) {
            self.push(point, false, true, access);
        }
    }
}
