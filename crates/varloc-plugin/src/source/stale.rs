//! Where the memory of a variable does not hold what the source has put there.
//!
//! A write of the source is *faithful* if the optimized code makes it just there, whole or in pieces. Any
//! other write, on either side, makes its bytes stale. They are right again after a faithful write
//! of them, and at a call that the optimizer must assume to read them.

use super::body::{Kind, ValueId};
use super::model::{Event, Model};
use super::objects::{Access, Object, ObjectData, Objects};
use super::optimized::{Code, Optimized, Step};
use super::pointers::{Pointer, Pointers};
use super::values::{Origin, Stated, Values};
use super::variables::Variables;
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::IdVec;
use varloc_source::{Block, Node, Point};

/// Parts of objects past this many are always stale.
const MAX_PARTS: usize = 4096;

/// What the optimized code does for the writes and calls of the source. A *root* is the address of
/// an object of the optimized code.
#[derive(Default)]
pub(super) struct Matches {
    /// The roots of each object of the source, with its offset in each.
    roots: FxHashMap<Node, SmallVec<[(Node, i32); 1]>>,
    /// The first instruction that captures each root; `None` for a root that is captured from the start.
    captures: FxHashMap<Node, Option<(Block, ValueId)>>,
    points: FxHashMap<Point, Copies>,
    /// The writes that stand for none of the source's, each with the point that follows it.
    extra: Vec<(Point, Effect)>,
    /// The objects that may be stale as the function starts.
    unset: Vec<Node>,
    /// What each instruction may write.
    pub(super) written: FxHashMap<ValueId, Pointer>,
}

/// The copies that the optimized code has of one write or call.
#[derive(Default)]
struct Copies {
    markers: u32,
    /// One for each marker that is followed by its instruction.
    effects: SmallVec<[Effect; 1]>,
}

#[derive(Clone, Default)]
struct Effect {
    writes: SmallVec<[Pointer; 1]>,
    /// That of each write, unless it is a call.
    sizes: SmallVec<[Option<u32>; 1]>,
    /// Those of its writes that it may delay.
    delays: SmallVec<[Pointer; 1]>,
    /// The roots that it is given to read.
    reads: SmallVec<[Node; 1]>,
    /// The roots that it may read because they are captured, if there are few enough to list.
    reads_captured: Vec<Node>,
}

impl Matches {
    pub(super) fn find(
        optimized: &Optimized<'_>,
        model: &mut Model,
        values: &mut Values,
    ) -> Matches {
        let mut found = Matches::default();
        let body = optimized.body;
        let unset = body
            .arguments()
            .filter(|&it| body.extras(it)[0] & 2 != 0)
            .filter_map(|it| optimized.nodes[it]);
        let unset: SmallVec<[Node; 4]> = unset.collect();
        found.unset =
            optimized.hints().filter(|it| unset.contains(&it.value)).map(|it| it.node).collect();
        add_outside_objects(model, values, &found.unset);
        if model.objects.is_empty() {
            return found;
        }
        found.find_roots(optimized, values);
        let pointers = Pointers::find(values);
        found.find_captures(optimized, &pointers);
        for (block, data) in optimized.blocks.iter() {
            let mut waiting = Vec::new();
            data.markers().for_each(|it| found.points.entry(it).or_default().markers += 1);
            for step in &data.steps {
                match step {
                    Step::Marker(point) => {
                        found.extra.extend(waiting.drain(..).map(|it| (*point, it)))
                    }
                    Step::Code(code) => {
                        waiting.extend(found.add(optimized, values, &pointers, block, code))
                    }
                    Step::Hint(_) => {}
                }
            }
            for point in next_markers(optimized, block, !waiting.is_empty()) {
                found.extra.extend(waiting.iter().map(|it| (point, it.clone())));
            }
        }
        found
    }

    /// Whether each copy of a write or call is still there, and there is one.
    pub(super) fn is_kept(&self, point: Point) -> bool {
        self.points.get(&point).is_some_and(|it| it.markers as usize == it.effects.len())
    }

    pub(super) fn is_captured(&self, object: Node) -> bool {
        self.roots_of(object).any(|it| self.captures.contains_key(&it))
    }

    /// Whether a call may write an object that it is given, and that is not captured.
    pub(super) fn may_write(&self, point: Point, object: Node) -> bool {
        let mut writes = self
            .points
            .get(&point)
            .into_iter()
            .flat_map(|it| &it.effects)
            .flat_map(|it| &it.writes);
        // Without a root, it is not known which of the call's writes is to the object.
        let is_other =
            |it: &Pointer| self.roots.contains_key(&object) && !self.reaches(*it, object);
        !self.is_kept(point) || !writes.all(is_other)
    }

    /// Whether a pointer of the optimized code may lead to an object of the source.
    pub(super) fn reaches(&self, pointer: Pointer, object: Node) -> bool {
        match pointer {
            Pointer::Into { object: root, .. } => self.roots_of(object).any(|it| it == root),
            Pointer::Several => true,
            Pointer::Given => self.roots_of(object).any(|it| self.captures.get(&it) == Some(&None)),
            _ => self.is_captured(object),
        }
    }

    fn roots_of(&self, object: Node) -> impl Iterator<Item = Node> {
        self.roots.get(&object).into_iter().flatten().map(|it| it.0)
    }

    fn find_roots(&mut self, optimized: &Optimized<'_>, values: &mut Values) {
        let body = optimized.body;
        let is_private = |&it: &ValueId| body.values[it].detail > 0 || body.extras(it)[0] & 1 != 0;
        let private: Vec<_> =
            body.arguments().filter(is_private).filter_map(|it| optimized.nodes[it]).collect();
        for hint in optimized.hints() {
            let (Some(root), offset) = values.graph.split_sum(hint.value) else { continue };
            if values.origin(hint.node) != Origin::Object {
                continue;
            }
            if values.origin(root) == Origin::Opaque {
                values.set_origin(root, Origin::Object);
                self.captures.extend((!private.contains(&root)).then_some((root, None)));
            }
            let (known, own) = (self.roots.entry(hint.node).or_default(), (root, offset as i32));
            known.extend((!known.contains(&own)).then_some(own));
        }
    }

    fn find_captures(&mut self, optimized: &Optimized<'_>, pointers: &Pointers) {
        let body = optimized.body;
        for (block, value) in
            optimized.flow.blocks().flat_map(|it| body.instructions(it).map(move |own| (it, own)))
        {
            let mut uses = body.call(value).into_iter().flat_map(|it| it.uses());
            for (index, &operand) in body.operands(value).iter().enumerate() {
                let captures = match body.values[value].kind {
                    Kind::Call => uses.next().is_none_or(|it| it.captures),
                    Kind::Store => index == 1,
                    kind => kind == Kind::Opaque,
                };
                if let Some(root) =
                    pointers.of(optimized.node(operand)).object().filter(|_| captures)
                {
                    self.captures.entry(root).or_insert(Some((block, value)));
                }
            }
        }
    }

    /// Returns the instruction's effect, if it is a write that the source does not have here.
    fn add(
        &mut self,
        optimized: &Optimized<'_>,
        values: &Values,
        pointers: &Pointers,
        block: Block,
        code: &Code,
    ) -> Option<Effect> {
        let (body, value) = (optimized.body, code.value);
        let mut operands = body.operands(value).iter().map(|&it| pointers.of(optimized.node(it)));
        let mut effect = Effect::default();
        if let Some(call) = body.call(value) {
            for (pointer, used) in operands
                .zip(call.uses())
                .filter(|it| !matches!(it.0, Pointer::Foreign | Pointer::Given))
            {
                effect.writes.extend(used.writes.then_some(pointer));
                effect.delays.extend((used.writes && used.is_private).then_some(pointer));
                effect.reads.extend(pointer.object().filter(|_| used.reads));
            }
            let comes_before = |&(own, first): &(Block, ValueId)| {
                first <= value && optimized.flow.dominates(own, block)
            };
            let captures =
                self.captures.iter().take(if call.reads_other_memory() { 256 } else { 0 });
            effect.reads_captured = captures
                .filter(|it| it.1.as_ref().is_none_or(comes_before))
                .map(|it| *it.0)
                .collect();
        } else if let Kind::Store | Kind::Copy | Kind::Fill = body.values[value].kind {
            let is_global = optimized
                .node(body.operands(value)[0])
                .is_none_or(|it| values.global_of(it).is_some());
            let pointer = operands.next().filter(|_| !is_global || code.is_marked)?;
            (effect.writes, effect.sizes) = ([pointer].into(), [body.size(value)].into());
            self.written.insert(value, pointer);
        } else {
            return None;
        }
        if !code.is_marked {
            return Some(effect).filter(|it| !it.writes.is_empty());
        }
        let effects = &mut self.points.entry(code.candidates[0]).or_default().effects;
        match effects.last_mut().filter(|_| code.continues) {
            Some(last) => {
                last.writes.extend(effect.writes);
                last.sizes.extend(effect.sizes);
            }
            None => effects.push(effect),
        }
        None
    }

    /// The bytes of an object that a write of the optimized code reaches.
    fn bytes(&self, pointer: Pointer, size: Option<u32>, object: Node) -> Option<Range<u32>> {
        let Pointer::Into { object: root, offset } = pointer else { return None };
        let own = self.roots.get(&object)?.iter().find(|it| it.0 == root)?.1;
        let start = u32::try_from(offset?.checked_sub(own)?).ok()?;
        Some(start..start.checked_add(size?)?)
    }
}

/// Makes an object of what an argument points to, if a variable is there or it is among `others`.
fn add_outside_objects(model: &mut Model, values: &mut Values, others: &[Node]) {
    let homes = model.assignments.iter().filter_map(|it| match it.stated? {
        Stated::Memory(address) => values.graph.split_sum(address).0,
        Stated::Value(_) => None,
    });
    let is_argument = |it: &Node| model.parameters.contains(&Some(*it));
    for base in homes.chain(others.iter().copied()).filter(is_argument).collect::<Vec<_>>() {
        if values.origin(base) == Origin::Opaque {
            values.set_origin(base, Origin::Object);
            model.objects.push((base, None));
        }
    }
}

/// The first marker on each path from the end of a block, as far as a short search finds them.
fn next_markers(optimized: &Optimized<'_>, block: Block, is_wanted: bool) -> Vec<Point> {
    const MAX_BLOCKS: usize = 32;
    let (mut seen, mut found, mut next) =
        (Vec::from_iter(is_wanted.then_some(block)), Vec::new(), 0);
    while let Some(&from) = seen.get(next).filter(|_| next < MAX_BLOCKS) {
        for &to in optimized.flow.successors(from) {
            match optimized.blocks[to].markers().next() {
                Some(marker) => found.push(marker),
                None => seen.extend((!seen.contains(&to)).then_some(to)),
            }
        }
        next += 1;
    }
    found
}

/// The stale parts before each point of the source.
#[derive(Default)]
pub(super) struct Staleness {
    /// Each object that holds a variable has a bit that says whether its lifetime is over, one for each
    /// part, and one that says whether it may have escaped.
    first_bits: IdVec<Object, Option<usize>>,
    watched: Vec<Object>,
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
        for object in variables
            .addresses
            .iter()
            .chain(&matches.unset)
            .filter_map(|&it| Some(objects.access(Some(it), None)?.object))
        {
            let data = &objects.all[object];
            if found.first_bits[object].is_none()
                && count < MAX_PARTS
                && matches.roots.contains_key(&data.address)
            {
                found.first_bits[object] = Some(count);
                count += 2 + data.part_count();
                watched.push(object);
            }
        }
        if count > 0 {
            let mut finder = ChangeFinder {
                objects,
                matches,
                first_bits: &found.first_bits,
                watched: &watched,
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
            let unset = matches.unset.iter().filter_map(|&it| objects.access(Some(it), None));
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

    pub(super) fn is_watched(&self, object: Object) -> bool {
        self.first_bits[object].is_some()
    }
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
                    self.push(point, is_early, true, Access { object, bytes });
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
                    self.push(point, false, false, access);
                }
            }
            // A write to a global has no marker.
            Event::Write { .. } if model.writes_global(point) => {}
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
                for object in self.watched.iter().copied().filter(|&it| is_meant(it)) {
                    // Nothing reads what the caller was free to leave out.
                    let is_unset = matches.unset.contains(&objects.all[object].address);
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
                for &object in &passed {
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
        if let Some(access) = self.objects.access(Some(argument), None) {
            self.push(point, false, true, access);
        }
    }
}
