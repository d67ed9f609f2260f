//! The values that the source keeps in memory. LLVM may promote an object to registers after
//! inlining, or leave out a store, so each part of an object gets a history as a variable does.
//!
//! That is possible once every use of the object is known. Promoting one object makes the pointers
//! that it held known, so there are several rounds.

use super::matches::Matches;
use super::model::{Event, Model, Read, Written};
use super::pointers::{Pointer, Pointers};
use super::values::{Origin, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{IdVec, define_id};
use varloc_salvage::Binary;
use varloc_source::{Assignment, History, Node, Op, Point};

define_id! {
    /// Memory of the source that holds a variable, or may.
    pub(super) struct Object;
}

const MAX_ROUNDS: usize = 5;
/// An object that is used in more parts than this is one part.
const MAX_PARTS: usize = 32;

#[derive(Default)]
pub(super) struct Objects {
    pub(super) all: IdVec<Object, ObjectData>,
    by_address: FxHashMap<Node, Object>,
    pub(super) pointers: Pointers,
    /// The leaves that stand for what a caller or a callee has put in a part of an object.
    pub(super) contents: FxHashMap<Node, (Object, usize)>,
}

pub(super) struct ObjectData {
    pub(super) address: Node,
    pub(super) size: Option<u32>,
    /// The offsets at which its parts start, and then the end of the last.
    cuts: SmallVec<[u32; 4]>,
    /// One for each part, if it is promoted.
    histories: Vec<History>,
    /// The points from which a pointer that is not followed may lead to it.
    pub(super) escapes: Vec<Point>,
    /// Whether its histories end where it escapes.
    is_promoted_late: bool,
    /// Whether a pointer that is stored in it may be read without being followed.
    is_leaky: bool,
}

/// Some bytes of an object; without a range, any of them.
#[derive(Clone)]
pub(super) struct Access {
    pub(super) object: Object,
    pub(super) bytes: Option<Range<u32>>,
}

impl ObjectData {
    pub(super) fn part_count(&self) -> usize {
        self.cuts.len() - 1
    }

    pub(super) fn part(&self, index: usize) -> Range<u32> {
        self.cuts[index]..self.cuts[index + 1]
    }

    /// The parts that have any of these bytes.
    pub(super) fn parts(&self, bytes: Option<&Range<u32>>) -> Range<usize> {
        let Some(bytes) = bytes else { return 0..self.part_count() };
        let end = self.cuts.partition_point(|&it| it < bytes.end).min(self.part_count());
        self.cuts.partition_point(|&it| it <= bytes.start) - 1..end
    }

    /// The value of a part just before a point.
    pub(super) fn value(&self, model: &Model, part: usize, point: Point) -> Option<Node> {
        self.histories.get(part)?.before(&model.flow, model.block(point), point)
    }

    pub(super) fn is_escaped(&self) -> bool {
        !self.escapes.is_empty()
    }

    pub(super) fn is_promoted(&self) -> bool {
        !self.histories.is_empty()
    }

    fn cut(&mut self, at: impl IntoIterator<Item = u32>) {
        for offset in at {
            if let Err(index) = self.cuts.binary_search(&offset)
                && index < self.cuts.len()
                && self.cuts.len() <= MAX_PARTS
                && !self.is_promoted()
            {
                self.cuts.insert(index, offset);
            }
        }
    }
}

impl Objects {
    pub(super) fn find(model: &mut Model, values: &mut Values, matches: &Matches) -> Objects {
        let mut objects = Objects::default();
        for &(address, size) in &model.objects {
            let (cuts, histories) = ([0, size.unwrap_or(u32::MAX).max(1)][..].into(), Vec::new());
            let data = ObjectData {
                address,
                size,
                cuts,
                histories,
                escapes: Vec::new(),
                is_promoted_late: false,
                is_leaky: false,
            };
            objects.by_address.insert(address, objects.all.push(data));
        }
        if model.objects.is_empty() {
            return objects;
        }
        for (address, bytes) in &matches.unset {
            if let Some((object, bytes)) = objects.with_address(*address).zip(bytes.as_ref()) {
                objects.all[object].cut([bytes.start, bytes.end]);
            }
        }
        for round in 0..=MAX_ROUNDS {
            objects.pointers = Pointers::find(values);
            objects.find_escapes(model, values, matches);
            objects.find_cuts(model, values.address_bits / 8);
            if round == MAX_ROUNDS || !objects.promote(model, values, matches, false) {
                break;
            }
        }
        objects.promote(model, values, matches, true);
        objects
    }

    pub(super) fn with_address(&self, address: Node) -> Option<Object> {
        self.by_address.get(&address).copied()
    }

    pub(super) fn access(&self, address: Option<Node>, size: Option<u32>) -> Option<Access> {
        let Pointer::Into { object, offset } = self.pointers.of(address) else { return None };
        let (object, start) =
            (self.with_address(object)?, offset.and_then(|it| u32::try_from(it).ok()));
        let bytes = start.zip(size).and_then(|(start, size)| Some(start..start.checked_add(size)?));
        let fits = |it: &Range<u32>| {
            !it.is_empty() && self.all[object].size.is_none_or(|size| it.end <= size)
        };
        Some(Access { object, bytes: bytes.filter(fits) })
    }

    fn object(&self, address: Option<Node>) -> Option<Object> {
        self.with_address(self.pointers.of(address).object()?)
    }

    fn find_escapes(&mut self, model: &Model, values: &Values, matches: &Matches) {
        let mixed = self.pointers.mixed.iter().map(|&it| (Point::new(0), it));
        let mut escapes: Vec<_> = model.lost_track_of.iter().copied().chain(mixed).collect();
        let (mut leaky, mut stored, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for read in &model.reads {
            let is_followed = read.result.is_some_and(|it| values.resolve(it) != it);
            leaky.extend(self.object(Some(read.address)).filter(|_| !is_followed));
        }
        for (point, data) in model.points.iter() {
            match data.event {
                Event::Write { address, size, content } => {
                    let to = self.access(address, size);
                    leaky.extend(to.clone().filter(|it| it.bytes.is_none()).map(|it| it.object));
                    match (content, to.map(|it| it.object)) {
                        (Written::Value(Some(value)), to) if self.object(Some(value)).is_some() => {
                            stored.push((point, value, to))
                        }
                        (Written::CopyOf(from), to) => {
                            copies.extend(self.object(from).map(|it| (it, to)))
                        }
                        _ => {}
                    }
                }
                Event::Call { ref arguments, .. } => {
                    for object in model.arguments(arguments).filter_map(|it| self.object(Some(it)))
                    {
                        // Nothing says what a call did that is no longer there.
                        let address = self.all[object].address;
                        escapes.extend(
                            (!matches.is_kept(point) || matches.is_captured(address))
                                .then_some((point, address)),
                        );
                        leaky.push(object);
                    }
                }
                _ => {}
            }
        }
        for data in self.all.values_mut() {
            data.escapes = Vec::from_iter(data.size.is_none().then_some(Point::new(0)));
            data.is_leaky = !data.is_promoted() || data.is_promoted_late;
        }
        leaky.into_iter().for_each(|it| self.all[it].is_leaky = true);
        let leaks = |all: &IdVec<Object, ObjectData>, to: Option<Object>| {
            to.is_none_or(|it| all[it].is_leaky)
        };
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            for &(from, to) in copies.iter().rev() {
                is_changed |=
                    leaks(&self.all, to) && !std::mem::replace(&mut self.all[from].is_leaky, true);
            }
        }
        escapes.extend(stored.iter().filter(|it| leaks(&self.all, it.2)).map(|it| (it.0, it.1)));
        for (point, address) in escapes {
            self.object(Some(address)).into_iter().for_each(|it| self.all[it].escapes.push(point));
        }
    }

    /// The point from which an object may be written unseen. In a loop that is its start, unless
    /// each trip has a new object.
    fn private_until(
        &self,
        model: &Model,
        object: Object,
        starts: &[(Point, Option<Object>)],
    ) -> Option<Point> {
        let first = |&escape: &Point| {
            let is_renewed = |own| {
                starts
                    .iter()
                    .any(|it| it.1 == Some(object) && model.flow.contains(own, model.block(it.0)))
            };
            let shared = model.flow.loops(model.block(escape)).take_while(|&it| !is_renewed(it));
            shared.last().map_or(escape, |it| model.blocks[it.header].start)
        };
        self.all[object].escapes.iter().map(first).min()
    }

    /// Cuts each object where a load or store starts or ends. Both sides of a copy get each other's
    /// cuts, and what only a copy or a fill reaches is cut into words.
    fn find_cuts(&mut self, model: &Model, word: u32) {
        let exact = |this: &Self, address, size| {
            this.access(address, size).and_then(|it| Some((it.object, it.bytes?)))
        };
        let writes = model.points.values().iter().filter_map(|it| match it.event {
            Event::Write { address, size, content } => Some((address, size, Some(content))),
            _ => None,
        });
        let (mut copies, mut blocks) = (Vec::new(), Vec::new());
        for (address, size, content) in
            writes.chain(model.reads.iter().map(|it| (Some(it.address), it.size, None)))
        {
            let Some((object, bytes)) = exact(self, address, size) else { continue };
            self.all[object].cut([bytes.start, bytes.end]);
            if let Some(Written::CopyOf(from)) = content {
                copies.extend(exact(self, from, size).map(|it| [it, (object, bytes.clone())]));
            }
            blocks.extend(
                matches!(content, Some(Written::CopyOf(_) | Written::Fill(_)))
                    .then_some((object, bytes)),
            );
        }
        let forward = copies.iter().map(|[a, b]| (a, b));
        for ((from, bytes), (to, own)) in forward.chain(copies.iter().rev().map(|[a, b]| (b, a))) {
            let cuts = self.all[*from].cuts.clone().into_iter().filter(|it| bytes.contains(it));
            self.all[*to].cut(cuts.map(|it| it - bytes.start + own.start));
        }
        for (object, bytes) in
            blocks.into_iter().filter(|it| it.1.len() <= MAX_PARTS * word as usize)
        {
            let data = &mut self.all[object];
            let parts = data
                .parts(Some(&bytes))
                .map(|it| data.part(it))
                .filter(|it| it.len() > word as usize);
            let words: SmallVec<[u32; 8]> =
                parts.flat_map(|it| it.step_by(word as usize)).collect();
            data.cut(words);
        }
    }

    /// Promotes the objects that do not escape, or else those that do, as far as that. Returns
    /// whether there was any.
    fn promote(
        &mut self,
        model: &mut Model,
        values: &mut Values,
        matches: &Matches,
        is_late: bool,
    ) -> bool {
        let room = |it: &ObjectData| {
            if it.is_escaped() != is_late || it.is_promoted() || it.size.is_none() {
                0
            } else {
                it.part_count()
            }
        };
        let mut writes: IdVec<Object, Vec<Vec<Assignment>>> =
            self.all.values().iter().map(|it| vec![Vec::new(); room(it)]).collect();
        if writes.values().iter().all(Vec::is_empty) {
            return false;
        }
        let starts = model.points.iter().filter_map(|(point, it)| match it.event {
            Event::Lifetime { address, starts: true } if is_late => {
                Some((point, self.object(address)))
            }
            _ => None,
        });
        let starts: Vec<_> = starts.collect();
        let limits: IdVec<Object, _> = self
            .all
            .iter()
            .map(|it| self.private_until(model, it.0, &starts).filter(|_| is_late))
            .collect();
        for (object, data) in self.all.iter() {
            let lost =
                |&point: &Point| Assignment { block: model.block(point), point, value: None };
            writes[object]
                .iter_mut()
                .for_each(|it| it.extend(data.escapes.iter().chain(&limits[object]).map(lost)));
        }
        let copied = model.copied.iter().filter_map(|&it| self.access(Some(it), None));
        let mut foreign: Vec<_> = copied.map(|it| (Point::new(1), it.object)).collect();
        for (point, data) in model.points.iter() {
            let mut write = |access: Option<Access>, content: Option<Written>| {
                let Some(Access { object, bytes }) =
                    access.filter(|it| !writes[it.object].is_empty())
                else {
                    return;
                };
                for part in self.all[object].parts(bytes.as_ref()) {
                    let own = self.all[object].part(part);
                    let whole = bytes
                        .clone()
                        .filter(|it| it.start <= own.start && own.end <= it.end && own.len() <= 16);
                    let content = content.filter(|_| limits[object].is_none_or(|it| point < it));
                    let value = whole.zip(content).and_then(|(whole, content)| {
                        let within = own.start - whole.start..own.end - whole.start;
                        written(
                            values,
                            &mut model.reads,
                            point,
                            content,
                            within,
                            whole.len() as u32,
                        )
                    });
                    writes[object][part].push(Assignment { block: data.block, point, value });
                }
            };
            match data.event {
                Event::Write { address, size, content } => {
                    write(self.access(address, size), Some(content))
                }
                Event::Lifetime { address, starts: true } => {
                    write(self.access(address, None), None)
                }
                Event::Call { ref arguments, .. } => {
                    let passed =
                        model.arguments[arguments.start as usize..arguments.end as usize].iter();
                    let passed = passed.filter_map(|&it| self.access(it, None));
                    let changed =
                        passed.filter(|it| matches.may_write(point, self.all[it.object].address));
                    foreign.extend(changed.map(|it| (point, it.object)));
                }
                _ => {}
            }
        }
        foreign.dedup();
        for (point, object) in foreign {
            let is_private = limits[object].is_none_or(|it| point < it);
            for (part, own) in writes[object].iter_mut().enumerate() {
                let bytes = Some(self.all[object].part(part).len() as u32)
                    .filter(|&it| is_private && it <= 16);
                let value = bytes.map(|it| values.leaf(it * 8, Origin::Opaque, Some(point)));
                self.contents.extend(value.map(|it| (it, (object, part))));
                own.push(Assignment { block: model.block(point), point, value });
            }
        }
        let first_phi = values.phis.len();
        for (object, parts) in writes.iter().filter(|it| !it.1.is_empty()) {
            let bits = |part: usize| (self.all[object].part(part).len() as u32).saturating_mul(8);
            let history = |(part, all): (usize, &Vec<_>)| model.history(values, bits(part), all);
            self.all[object].histories = parts.iter().enumerate().map(history).collect();
            self.all[object].is_promoted_late = is_late;
        }
        self.forward_reads(model, values);
        values.remove_trivial_phis(first_phi);
        true
    }

    fn forward_reads(&self, model: &Model, values: &mut Values) {
        for read in &model.reads {
            let Some(result) = read.result.filter(|&it| values.origin(it) == Origin::Opaque) else {
                continue;
            };
            let (base, offset) = values.graph.split_sum(read.address);
            // The reads that stand for a copy are newer than the analysis of pointers.
            let access =
                self.access(base, Some(1)).and_then(|it| Some((it.object, it.bytes?.start)));
            let found = access.zip(read.size).and_then(|((object, start), size)| {
                let start = start.checked_add_signed(offset as i32)?;
                self.read(model, values, object, start..start.checked_add(size)?, read.point)
            });
            let bits = values.graph.bits(result);
            let found = found
                .filter(|&it| values.graph.bits(it) >= bits)
                .map(|it| values.graph.slice(it, 0, bits));
            // In code that nothing reaches, a load may be of what it gives.
            if let Some(found) = found.filter(|&it| values.resolve(it) != result) {
                values.set_origin(result, Origin::Alias(found));
            }
        }
    }

    /// The value of up to 16 bytes of a promoted object.
    fn read(
        &self,
        model: &Model,
        values: &mut Values,
        object: Object,
        bytes: Range<u32>,
        point: Point,
    ) -> Option<Node> {
        let (data, mut whole) = (&self.all[object], None);
        (data.is_promoted() && bytes.len() <= 16 && bytes.end <= data.size?).then_some(())?;
        for part in data.parts(Some(&bytes)) {
            let (own, value) = (data.part(part), data.value(model, part, point)?);
            if own == bytes {
                return Some(value);
            }
            (!values.big_endian).then_some(())?;
            let (start, end) = (own.start.max(bytes.start), own.end.min(bytes.end));
            let piece = values.graph.slice(value, (start - own.start) * 8, (end - start) * 8);
            let bits = (end - bytes.start) * 8;
            whole =
                Some(whole.map_or(piece, |low| {
                    values.graph.compute(Op::Concatenate, bits, &[low, piece])
                }));
        }
        whole
    }
}

/// The value of some of the `size` bytes that a write puts in memory.
fn written(
    values: &mut Values,
    reads: &mut Vec<Read>,
    point: Point,
    content: Written,
    bytes: Range<u32>,
    size: u32,
) -> Option<Node> {
    let (offset, bits) = (bytes.start, bytes.len() as u32 * 8);
    match content {
        Written::Value(value) => {
            let can_cut =
                values.graph.bits(value?) <= 128 && (!values.big_endian || bits == size * 8);
            can_cut.then_some(values.graph.slice(value?, offset * 8, bits))
        }
        Written::Fill(byte) => {
            Some(values.graph.constant(values.graph.as_constant(byte?)? * (u128::MAX / 255), bits))
        }
        Written::CopyOf(from) => {
            let address = values.graph.with_constant(Binary::Add, from?, offset.into());
            let result = Some(values.leaf(bits, Origin::Opaque, Some(point)));
            reads.push(Read { point, address, size: Some(bits / 8), result });
            result
        }
    }
}
