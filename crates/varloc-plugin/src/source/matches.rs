//! Pairs the writes, calls and objects of the source with those of the optimized code.

use super::body::{Kind, ValueId};
use super::model::Model;
use super::optimized::{Code, Hint, Optimized, Step};
use super::pointers::{Pointer, Pointers};
use super::values::{Origin, Stated, Values};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_source::{Block, Node, Point};

/// What the optimized code does for the writes and calls of the source. A *root* is the address of
/// an object of the optimized code.
#[derive(Default)]
pub(super) struct Matches {
    /// The roots of each object of the source, with its offset in each.
    pub(super) roots: FxHashMap<Node, SmallVec<[(Node, i32); 1]>>,
    /// The first instruction that captures each root; `None` for a root that is captured from the start.
    captures: FxHashMap<Node, Option<(Block, ValueId)>>,
    /// The roots that a pointer into one of several may lead to.
    mixed: FxHashSet<Node>,
    pub(super) points: FxHashMap<Point, Copies>,
    /// The writes that stand for none of the source's, each with the point that follows it.
    pub(super) extra: Vec<(Point, Effect)>,
    /// The objects that may be stale as the function starts, each in some bytes or else in any.
    pub(super) unset: Vec<(Node, Option<Range<u32>>)>,
    /// What each instruction may write.
    pub(super) written: FxHashMap<ValueId, Pointer>,
}

/// The copies that the optimized code has of one write or call.
#[derive(Default)]
pub(super) struct Copies {
    markers: u32,
    /// One for each marker that is followed by its instruction.
    pub(super) effects: SmallVec<[Effect; 1]>,
}

#[derive(Clone, Default)]
pub(super) struct Effect {
    pub(super) writes: SmallVec<[Pointer; 1]>,
    /// That of each write, unless it is a call.
    pub(super) sizes: SmallVec<[Option<u32>; 1]>,
    /// Those of its writes that it may delay.
    pub(super) delays: SmallVec<[Pointer; 1]>,
    /// The roots that it is given to read.
    pub(super) reads: SmallVec<[Node; 1]>,
    /// The roots that it may read because they are captured, if there are few enough to list.
    pub(super) reads_captured: Vec<Node>,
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
            .filter_map(|it| Some((optimized.nodes[it]?, body.extras(it)[1]..body.extras(it)[2])));
        let unset: SmallVec<[_; 4]> = unset.collect();
        let of_source = |hint: Hint| {
            let (_, bytes) = unset.iter().find(|it| it.0 == hint.value)?;
            let is_whole = values.graph.split_sum(hint.node).0 == Some(hint.node);
            Some((hint.node, Some(bytes.clone()).filter(|it| is_whole && !it.is_empty())))
        };
        found.unset = optimized.hints().filter_map(of_source).collect();
        add_outside_objects(model, values, found.unset.iter().map(|it| it.0));
        if model.objects.is_empty() {
            return found;
        }
        found.find_roots(optimized, values);
        let pointers = Pointers::find(values);
        found.find_captures(optimized, &pointers);
        found.mixed.clone_from(&pointers.mixed);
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
            Pointer::Several => {
                self.is_captured(object) || self.roots_of(object).any(|it| self.mixed.contains(&it))
            }
            Pointer::Given => self.roots_of(object).any(|it| self.captures.get(&it) == Some(&None)),
            _ => self.is_captured(object),
        }
    }

    pub(super) fn roots_of(&self, object: Node) -> impl Iterator<Item = Node> {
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
    pub(super) fn bytes(
        &self,
        pointer: Pointer,
        size: Option<u32>,
        object: Node,
    ) -> Option<Range<u32>> {
        let Pointer::Into { object: root, offset } = pointer else { return None };
        let own = self.roots.get(&object)?.iter().find(|it| it.0 == root)?.1;
        let start = u32::try_from(offset?.checked_sub(own)?).ok()?;
        Some(start..start.checked_add(size?)?)
    }
}

/// Makes an object of what an argument points to, if a variable is there or it is among `others`.
fn add_outside_objects(model: &mut Model, values: &mut Values, others: impl Iterator<Item = Node>) {
    let homes = model.assignments.iter().filter_map(|it| match it.stated? {
        Stated::Memory(address) => values.graph.split_sum(address).0,
        Stated::Value(_) => None,
    });
    let is_argument = |it: &Node| model.parameters.contains(&Some(*it));
    for base in homes.chain(others).filter(is_argument).collect::<Vec<_>>() {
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
