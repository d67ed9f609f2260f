//! Numbers the inlined calls of a function.

use crate::model::InlinedCall;
use crate::sources::Files;
use rustc_hash::FxHashMap;
use varloc_ir::{Key, Kind, MdId};
use varloc_llvm::mir::Function;

#[derive(Default)]
pub(crate) struct Inlined {
    /// Each after the call that it is in.
    pub(crate) calls: Vec<InlinedCall>,
    by_location: FxHashMap<MdId, usize>,
}

impl Inlined {
    pub(crate) fn new(function: &Function<'_>, files: &Files) -> Inlined {
        let (metadata, scopes) = (&function.context.module.metadata, &function.instances.scopes);
        let (mut inlined, mut copies) = (Inlined::default(), FxHashMap::default());
        for (_, scope) in scopes.iter() {
            let node = metadata.node(scope.node);
            let Some(at) = scope.inlined_at.filter(|_| node.kind() == Kind::Subprogram) else {
                continue;
            };
            let name = node.string(Key::Name).unwrap_or_default();
            let copy = *copies.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            let parent = inlined.call_at(scope.parent.and_then(|it| scopes[it].inlined_at));
            let call = files.location(metadata, Some(at));
            inlined.by_location.insert(at, inlined.calls.len());
            inlined.calls.push(InlinedCall { function: name.into_owned(), copy, call, parent });
        }
        inlined
    }

    /// The index of the call that an `inlinedAt` stands for.
    pub(crate) fn call_at(&self, location: Option<MdId>) -> Option<usize> {
        self.by_location.get(&location?).copied()
    }
}
