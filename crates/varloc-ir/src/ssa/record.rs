//! Debug records, and the lists of those that use each value.

use super::order::Link;
use super::{Body, Def, Item, Position, Source, ValueId};
use crate::MdId;
use smallvec::SmallVec;
use varloc_core::define_id;
use varloc_expr::Expr;

define_id! {
    /// A debug record of one body.
    pub struct RecordId;
}

/// A debug record, or a call of an `llvm.dbg` intrinsic. Its operands are not real uses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Whether its operands give a value or an address.
    pub kind: RecordKind,
    /// The values that the expression reads. An empty node or list gives none.
    ///
    /// They are printed as a `DIArgList` if the expression is variadic.
    pub operands: SmallVec<[ValueId; 4]>,
    /// The `DILocalVariable`, or a label's `DILabel`.
    pub variable: MdId,
    /// The expression that computes the variable from the operands. `None` for a label, and for an
    /// expression that is not understood, which is printed as it was read.
    pub expression: Option<Expr>,
    /// The `DILocation`.
    pub location: Option<MdId>,
}

/// The kinds of [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// The operands give the variable's value.
    Value,
    /// The operand is the variable's address, all through its scope.
    Declare,
    /// The operand is the variable's value, all through its scope.
    DeclareValue,
    /// The operand is the variable's address from here on: the old `llvm.dbg.addr`.
    Address,
    /// The operands give the value, which a linked store also writes to memory.
    Assign(Box<Assignment>),
    /// A source label is here.
    Label,
}

/// The memory half of a `#dbg_assign`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The `DIAssignID` that links it to stores.
    pub id: MdId,
    /// The destination, unless it is an empty node. It counts as a debug use.
    pub address: Option<ValueId>,
    /// The expression that computes the variable's address from it; `None` if not understood.
    pub expression: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(super) struct RecordData {
    pub(super) record: Record,
    pub(super) link: Link,
    pub(super) source: Option<Source>,
    pub(super) changed: bool,
}

impl Record {
    /// A record of these parts.
    pub fn new(
        kind: RecordKind,
        operands: impl IntoIterator<Item = ValueId>,
        variable: MdId,
        expression: Option<Expr>,
        location: Option<MdId>,
    ) -> Record {
        Record { kind, operands: operands.into_iter().collect(), variable, expression, location }
    }

    /// The operands, then an assignment's address.
    pub fn values(&self) -> impl Iterator<Item = ValueId> + '_ {
        let address = match &self.kind {
            RecordKind::Assign(assignment) => assignment.address,
            _ => None,
        };
        self.operands.iter().copied().chain(address)
    }

    /// Replaces a value among the operands and in an assignment's address.
    pub fn replace(&mut self, old: ValueId, new: ValueId) {
        let address = match &mut self.kind {
            RecordKind::Assign(assignment) => assignment.address.as_mut(),
            _ => None,
        };
        for value in self.operands.iter_mut().chain(address).filter(|value| **value == old) {
            *value = new;
        }
    }
}

impl Body<'_> {
    /// A record's contents.
    pub fn record(&self, id: RecordId) -> &Record {
        &self.records[id].record
    }

    /// The records that name an argument or result, each once. Constants keep no list.
    pub fn debug_uses(&self, value: ValueId) -> &[RecordId] {
        &self.values[value].debug_uses
    }

    /// Adds a record.
    pub fn insert_record(&mut self, record: Record, position: Position) -> RecordId {
        let data = RecordData { record, link: Link::default(), source: None, changed: true };
        let id = self.records.push(data);
        self.add_debug_uses(id);
        self.link(id.into(), position);
        id
    }

    /// Gives a record other contents.
    pub fn set_record(&mut self, id: RecordId, record: Record) {
        self.remove_debug_uses(id);
        self.records[id].record = record;
        self.records[id].changed = true;
        self.changed = true;
        if self.contains(id) {
            self.add_debug_uses(id);
        }
    }

    /// Removes a record.
    pub fn remove_record(&mut self, id: RecordId) {
        self.remove_debug_uses(id);
        self.unlink(Item::Record(id));
    }

    /// Makes the records that name `old` name `new`, with the same expressions.
    pub(crate) fn replace_debug_uses(&mut self, old: ValueId, new: ValueId) {
        for id in std::mem::take(&mut self.values[old].debug_uses) {
            let mut record = self.record(id).clone();
            record.replace(old, new);
            self.set_record(id, record);
        }
    }

    fn add_debug_uses(&mut self, id: RecordId) {
        for value in self.records[id].record.values() {
            let data = &mut self.values[value];
            if !matches!(data.def, Def::Constant(_)) && data.debug_uses.last() != Some(&id) {
                data.debug_uses.push(id);
            }
        }
    }

    fn remove_debug_uses(&mut self, id: RecordId) {
        for value in self.records[id].record.values() {
            let uses = &mut self.values[value].debug_uses;
            if let Some(index) = uses.iter().position(|&each| each == id) {
                uses.swap_remove(index);
            }
        }
    }
}
