//! What `cpp/Handover.h` sends of a function, and what it is told to do to it.

use super::body::{Body, ValueId};
use crate::request::read_nodes;
use crate::wire::{Malformed, Reader, Result, Writer};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::{IdVec, define_id};
use varloc_ir::{MdId, Metadata};
use varloc_source::Node;

/// `SourceVersion` in `cpp/Marks.h`.
const SOURCE_VERSION: u32 = 1;

define_id! {
    /// A line and column of a source, in one scope and one call that the front end inlined.
    pub(super) struct Place;
}

/// An optimized function, and the sources that it has marks of.
pub(crate) struct Request<'a> {
    pub(crate) number: u32,
    pub(super) metadata: Metadata<'a>,
    pub(super) body: Body,
    /// `None` for one that another version of varloc has written.
    pub(super) sources: Vec<Option<Source>>,
    /// The source of the function itself, and of each inlined call that has marks.
    pub(super) marked: FxHashMap<Option<MdId>, usize>,
}

/// A function as the front end wrote it.
pub(super) struct Source {
    pub(super) body: Body,
    pub(super) nodes: Vec<Option<MdId>>,
    /// By the numbers that the body has for them. Some of those are the same place.
    places: Vec<Place>,
    known: FxHashMap<PlaceKey, Place>,
    /// The instructions at each place.
    pub(super) instructions: IdVec<Place, SmallVec<[ValueId; 2]>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PlaceKey {
    pub(super) line: u32,
    pub(super) column: u32,
    pub(super) scope: Option<MdId>,
    pub(super) inlined_at: Option<Place>,
}

/// Changes to the function, none of which changes its code.
#[derive(Default)]
pub(crate) struct Orders {
    /// The records that stay, since varloc has no source for their variables.
    pub(super) kept_records: Vec<usize>,
    pub(super) watches: Vec<Watch>,
    /// The position of each instruction that has one.
    pub(super) tags: Vec<(ValueId, u32)>,
}

/// A value gets a variable of its own, so that LLVM says where it is.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    pub(super) value: ValueId,
    /// What its place tells.
    pub(super) node: Node,
    pub(super) bits: u32,
    /// Whether the variable is to be the object of the frame that the value points to.
    pub(super) is_object: bool,
}

impl Request<'_> {
    pub(crate) fn read(mut from: Reader<'_>) -> Result<Self> {
        let from = &mut from;
        let (metadata, number, body) = (read_nodes(from)?, from.word()?, Body::read(from)?);
        let node = |from: &mut Reader<'_>| {
            Ok(from
                .optional()?
                .map(|it| MdId::new(it as usize))
                .filter(|it| it.index() < metadata.len()))
        };
        let sources: Vec<_> = from.list(|from| {
            let length = from.word()? as usize;
            let copy = Reader(from.bytes(length.next_multiple_of(4))?);
            Ok(Source::read(copy, from.list(node)?).ok())
        })?;
        let marked = from.list(|from| Ok((node(from)?, from.word()? as usize)))?;
        Ok(Request { number, metadata, body, sources, marked })
    }

    pub(super) fn source(&self, index: usize) -> Option<&Source> {
        self.sources.get(index)?.as_ref()
    }

    /// Whether the function's own source is there. Without it nothing can be said.
    pub(crate) fn has_source(&self) -> bool {
        self.marked.get(&None).is_some_and(|&it| self.source(it).is_some())
    }
}

impl Source {
    fn read(mut from: Reader<'_>, nodes: Vec<Option<MdId>>) -> Result<Source> {
        (from.word()? == SOURCE_VERSION).then_some(()).ok_or(Malformed)?;
        let count = from.length()?;
        let mut known = FxHashMap::with_capacity_and_hasher(count, Default::default());
        let mut places = Vec::with_capacity(count);
        for _ in 0..count {
            let key = PlaceKey {
                line: from.word()?,
                column: from.word()?,
                scope: *nodes.get(from.word()? as usize).ok_or(Malformed)?,
                inlined_at: from.optional()?.and_then(|it| places.get(it as usize).copied()),
            };
            let next = Place::new(known.len());
            places.push(*known.entry(key).or_insert(next));
        }
        let instructions = vec![SmallVec::new(); known.len()].into();
        let mut source =
            Source { body: Body::read(&mut from)?, nodes, places, known, instructions };
        for value in (0..source.body.values.len()).map(ValueId::new) {
            if let Some(place) = source.place(source.body.values[value].place) {
                source.instructions[place].push(value);
            }
        }
        Ok(source)
    }

    pub(super) fn place(&self, number: Option<u32>) -> Option<Place> {
        self.places.get(number? as usize).copied()
    }

    pub(super) fn find(&self, key: PlaceKey) -> Option<Place> {
        self.known.get(&key).copied()
    }
}

impl Orders {
    pub(crate) fn write(&self, out: &mut Writer) {
        out.list(&self.kept_records, |out, &it| out.word(it as u32));
        out.list(&self.watches, |out, it| {
            [it.value.index() as u32, it.node.index() as u32, it.bits, it.is_object.into()]
                .into_iter()
                .for_each(|it| out.word(it));
        });
        out.list(&self.tags, |out, &(value, position)| {
            out.word(value.index() as u32);
            out.word(position);
        });
    }
}
