//! Finds which call of which source each inlined call in the optimized function is.

use super::body::{Kind, Role, ValueId};
use super::request::{Place, PlaceKey, Request, Source};
use rustc_hash::FxHashMap;
use varloc_core::{IdVec, define_id};
use varloc_ir::MdId;
use varloc_source::Block;

define_id! {
    /// The function itself, or a call that LLVM inlined. Copies of one call are one frame.
    pub(super) struct Frame;
}

/// Calls that are inlined more deeply than this have no variables.
const MAX_DEPTH: usize = 200;

/// A frame, and a call in its source that the front end had inlined already.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Context {
    pub(super) frame: Frame,
    pub(super) inner: Option<Place>,
}

/// What the number of a mark stands for.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Value(ValueId),
    Instruction(ValueId),
    Block(Block),
    /// A value as it is when its loop has ended.
    Exit(ValueId),
}

pub(super) struct Frames<'a> {
    request: &'a Request<'a>,
    pub(super) sources: IdVec<Frame, &'a Source>,
    callees: FxHashMap<(Frame, ValueId), Frame>,
    /// The call that each frame but the first is.
    callers: Vec<(Frame, ValueId)>,
    contexts: FxHashMap<MdId, Option<Context>>,
    /// The call whose marker comes just before the first marker of an inlined copy.
    entered_from: FxHashMap<MdId, ValueId>,
}

impl Mark {
    pub(super) fn new(number: u32) -> Mark {
        match (number % 4, number as usize / 4) {
            (0, index) => Mark::Value(ValueId::new(index)),
            (1, index) => Mark::Instruction(ValueId::new(index)),
            (2, index) => Mark::Block(Block::new(index)),
            (_, index) => Mark::Exit(ValueId::new(index)),
        }
    }
}

pub(super) fn node(number: Option<u32>) -> Option<MdId> {
    number.map(|it| MdId::new(it as usize))
}

impl<'a> Frames<'a> {
    pub(super) const ROOT: Frame = Frame::new(0);

    /// The request must have the function's own source.
    pub(super) fn new(request: &'a Request<'a>) -> Frames<'a> {
        let own = request.marked.get(&None).and_then(|&it| request.source(it));
        let (callees, callers, contexts, entered_from) = Default::default();
        let mut frames = Frames {
            request,
            sources: own.into_iter().collect(),
            callees,
            callers,
            contexts,
            entered_from,
        };
        let (mut last_call, mut calls) = (None, Vec::new());
        for record in request.body.records.iter().filter(|it| it.role == Role::Mark) {
            let call = node(record.context);
            calls.extend(call.filter(|it| calls.last() != Some(it)));
            match (Mark::new(record.subject), call, last_call) {
                (Mark::Value(_) | Mark::Exit(_), ..) => {}
                (Mark::Instruction(value), ..) => last_call = Some((call, value)),
                (Mark::Block(block), Some(call), Some((caller, value)))
                    if block.index() == 0
                        && request
                            .metadata
                            .location(call)
                            .is_some_and(|it| it.inlined_at == caller) =>
                {
                    frames.entered_from.insert(call, value);
                }
                (Mark::Block(_), ..) => last_call = None,
            }
        }
        calls.into_iter().for_each(|it| _ = frames.context(Some(it)));
        frames
    }

    /// The frame that a call of a frame's source has become.
    pub(super) fn callee(&self, frame: Frame, call: ValueId) -> Option<Frame> {
        self.callees.get(&(frame, call)).copied()
    }

    /// The calls that lead to a frame, the innermost first.
    pub(super) fn callers(&self, frame: Frame) -> impl Iterator<Item = (Frame, ValueId)> {
        let caller = |it: Frame| self.callers.get(it.index().checked_sub(1)?).copied();
        std::iter::successors(caller(frame), move |it| caller(it.0))
    }

    /// Where the code is from that was inlined at a `DILocation`.
    pub(super) fn context(&mut self, inlined_at: Option<MdId>) -> Option<Context> {
        self.context_within(inlined_at, MAX_DEPTH)
    }

    /// The frame that a mark's or tagged record's context is.
    pub(super) fn of_record(&mut self, context: Option<u32>) -> Option<Frame> {
        self.context(node(context)).filter(|it| it.inner.is_none()).map(|it| it.frame)
    }

    /// The instructions of a source that are at a `DILocation`. For code of a callee that has no
    /// frame, that is the call.
    pub(super) fn instructions(&mut self, mut location: MdId) -> Option<(Frame, &'a [ValueId])> {
        for _ in 0..MAX_DEPTH {
            let inlined_at = self.request.metadata.location(location)?.inlined_at;
            if let Some(context) = self.context(inlined_at) {
                let has_line = self.request.metadata.location(location)?.line > 0;
                let place = self.place(context, location).filter(|_| has_line)?;
                return Some((context.frame, &self.sources[context.frame].instructions[place]));
            }
            location = inlined_at?;
        }
        None
    }

    fn place(&self, context: Context, location: MdId) -> Option<Place> {
        let own = self.request.metadata.location(location)?;
        let key = PlaceKey {
            line: own.line,
            column: own.column,
            scope: Some(own.scope),
            inlined_at: context.inner,
        };
        self.sources[context.frame].find(key)
    }

    fn context_within(&mut self, inlined_at: Option<MdId>, depth: usize) -> Option<Context> {
        let Some(call) = inlined_at else {
            return Some(Context { frame: Frames::ROOT, inner: None });
        };
        if let Some(&known) = self.contexts.get(&call) {
            return known;
        }
        let found = self.find_context(call, depth.checked_sub(1)?);
        *self.contexts.entry(call).or_insert(found)
    }

    fn find_context(&mut self, call: MdId, depth: usize) -> Option<Context> {
        let caller =
            self.context_within(self.request.metadata.location(call)?.inlined_at, depth)?;
        let (place, source) = (self.place(caller, call)?, self.sources[caller.frame]);
        let mut calls = source.instructions[place]
            .iter()
            .filter(|&&it| source.body.values[it].kind == Kind::Call);
        let Some(&callee) = self.request.marked.get(&Some(call)) else {
            return calls.next().is_none().then_some(Context { inner: Some(place), ..caller });
        };
        let value = match (calls.clone().count(), self.entered_from.get(&call)) {
            (1, _) => *calls.next()?,
            (_, marked) => *calls.find(|&it| Some(it) == marked)?,
        };
        let callee = self.request.source(callee)?;
        let frame = *self.callees.entry((caller.frame, value)).or_insert_with(|| {
            self.callers.push((caller.frame, value));
            self.sources.push(callee)
        });
        std::ptr::eq(self.sources[frame], callee).then_some(Context { frame, inner: None })
    }
}
