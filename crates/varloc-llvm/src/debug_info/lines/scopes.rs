//! Looks up, for the line table, the file and discriminator of each lexical scope.

use crate::debug_info::items::number;
use rustc_hash::FxHashMap;
use varloc_core::IdVec;
use varloc_core::source::{FileId, Position};
use varloc_ir::{DebugLoc, Key, Kind, MdId, Metadata};

pub(super) struct Scopes<'a> {
    metadata: &'a Metadata<'a>,
    known: FxHashMap<MdId, Scope>,
    last: Option<(MdId, Scope)>,
    files: IdVec<FileId, Option<MdId>>,
    file_numbers: FxHashMap<Option<MdId>, FileId>,
}

#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub(super) file: FileId,
    pub(super) discriminator: u32,
    /// Whether its subprogram marks key instructions.
    pub(super) is_keyed: bool,
}

impl<'a> Scopes<'a> {
    pub(super) fn new(metadata: &'a Metadata<'a>) -> Self {
        let (known, files, file_numbers) = Default::default();
        Scopes { metadata, known, last: None, files, file_numbers }
    }

    #[inline]
    pub(super) fn get(&mut self, id: MdId) -> Scope {
        if let Some((_, scope)) = self.last.filter(|&(last, _)| last == id) {
            return scope;
        }
        let scope = self.known.get(&id).copied().unwrap_or_else(|| self.add(id));
        self.last.insert((id, scope)).1
    }

    pub(super) fn position(&mut self, location: &DebugLoc) -> Position {
        Position {
            file: self.get(location.scope).file,
            line: location.line,
            column: location.column,
        }
    }

    pub(super) fn into_files(self) -> IdVec<FileId, Option<MdId>> {
        self.files
    }

    /// Adds a scope and those around it.
    fn add(&mut self, id: MdId) -> Scope {
        let (mut node, mut chain) = (self.metadata.node(id), smallvec::SmallVec::<[_; 8]>::new());
        let is_keyed = loop {
            if let Some(known) = self.known.get(&node.id()) {
                break known.is_keyed;
            }
            let file = node.reference(Key::File);
            let file = *self.file_numbers.entry(file).or_insert_with(|| self.files.push(file));
            let discriminator = number(node, Key::Discriminator);
            // Noted at once, so that a cycle of scopes ends.
            self.known.insert(node.id(), Scope { file, discriminator, is_keyed: false });
            chain.push(node.id());
            match node.child(Key::Scope) {
                Some(parent) if node.kind() != Kind::Subprogram => node = parent,
                _ => break node.bool(Key::KeyInstructions) == Some(true),
            }
        };
        for link in chain.into_iter().filter(|_| is_keyed) {
            self.known.entry(link).and_modify(|scope| scope.is_keyed = is_keyed);
        }
        self.known[&id]
    }
}
