//! Type legalization: leaves operations only at the widths that the target has.
//!
//! A node of another width is replaced by an equal value: a truncation of a promoted operation, or
//! a pair of halves. Its users look through that replacement, so it becomes dead, and salvaging it
//! gives the debug values their conversions and fragments. It stays only for an opaque user.

mod arithmetic;
mod memory;

use crate::fold::{Folder, mask};
use crate::node::{Shape, Val};
use crate::{Dag, Error, Extension, NodeId, Op, Type, Value};
use smallvec::{SmallVec, smallvec};
use varloc_salvage::{Binary, Cast};

/// The integer widths that a target computes in. One bit is always among them, for conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widths {
    /// The sum of the widths, which are powers of two.
    set: u32,
}

enum Action {
    Keep,
    Promote(u32),
    Split,
}

impl Widths {
    /// Those of the widths that are 8, 16, 32, 64 or 128; `None` if there is none.
    pub fn new(widths: impl IntoIterator<Item = u32>) -> Option<Widths> {
        let usable = widths.into_iter().filter(|it| (8..=128).contains(it) && it.is_power_of_two());
        usable.reduce(|set, bits| set | bits).map(|set| Widths { set })
    }

    fn action(self, bits: u32) -> Action {
        let rounded = bits.next_power_of_two();
        let enough = self.set & !(rounded - 1);
        let width = if enough == 0 { rounded } else { 1 << enough.trailing_zeros() };
        match bits {
            0 | 1 => Action::Keep,
            _ if width > bits => Action::Promote(width),
            _ if enough == 0 => Action::Split,
            _ => Action::Keep,
        }
    }

    fn has(self, bits: u32) -> bool {
        matches!(self.action(bits), Action::Keep)
    }
}

impl<T: Clone> Dag<T> {
    /// Promotes narrow integers and splits wide ones into halves, down to the target's widths.
    ///
    /// A wide division stays whole, since it will become a library call. The nodes that are
    /// replaced stay until [`remove_dead`](Self::remove_dead) or [`combine`](Self::combine).
    pub fn legalize(&mut self, widths: Widths) -> Result<(), Error> {
        for id in self.source_order()? {
            let Ok(node) = self.node(id) else { continue };
            let order = node.order;
            let results = Legalizer { folder: Folder { dag: self, order }, widths }.replacement(id);
            let pairs = results.iter().zip(0..).map(|(&new, at)| (Value::new(id, at), new));
            let pairs: SmallVec<[_; 2]> = pairs.filter(|(old, new)| old != new).collect();
            self.replace(&pairs, &mut Vec::new());
        }
        self.prefer_promoted(widths);
        Ok(())
    }

    /// No register will hold a narrow result of an opaque node at its own width. If it has an
    /// extension, that is scheduled right after it, and its debug values move to the extension.
    fn prefer_promoted(&mut self, widths: Widths) {
        for id in self.nodes().map(|(id, _)| id).collect::<Vec<_>>() {
            let wide = Value::new(id, 0);
            if let (Op::Extend(_), &[narrow]) = self.parts(wide)
                && matches!(self.parts(narrow).0, Op::Opaque(_))
                && (self.bits(narrow) == 1 || !widths.has(self.bits(narrow)))
                && widths.has(self.bits(wide))
                && self.table.on(narrow).next().is_some()
            {
                self.at_mut(id).order = self.at(narrow.node).order;
                self.table.transfer_resized(narrow, wide, self.bits(wide), Cast::Unsigned);
            }
        }
    }

    /// Moves debug values from each wide value that stays to its halves, if both stay too.
    pub(crate) fn prefer_halves(&mut self) {
        let ids: Vec<_> = self.nodes().map(|(id, _)| id).collect();
        for id in ids {
            let (value, node) = (Value::new(id, 0), self.at(id));
            match (node.op(), node.operands()) {
                (Op::Pair, _) => self.salvage(value),
                (Op::High, &[whole]) => {
                    if let Some(low) = self.low_half(whole) {
                        self.table.transfer_split(whole, &[low, value], self.bits(value));
                    }
                }
                _ => {}
            }
        }
    }

    fn low_half(&self, whole: Val) -> Option<Val> {
        let half = Type::Int(self.bits(whole) / 2);
        // A truncation of a truncation is made from the first value.
        let whole = if let (Op::Truncate, &[inner]) = self.parts(whole) { inner } else { whole };
        let shape = Shape::new(Op::Truncate, &[whole], &[half]);
        self.by_shape.get(&shape).map(|&id| Value::new(id, 0))
    }
}

/// Each method builds its operation from legal ones, at any width.
struct Legalizer<'d, T> {
    folder: Folder<'d, T>,
    widths: Widths,
}

impl<T: Clone> Legalizer<'_, T> {
    /// A value for each result, or none if the node is legal.
    fn replacement(&mut self, id: NodeId) -> SmallVec<[Val; 2]> {
        let (dag, value) = (&*self.folder.dag, Value::new(id, 0));
        let node = dag.at(id);
        let types = node.types().iter().map(|ty| ty.bits().unwrap_or(0));
        let mut widths = node.operands().iter().map(|&operand| dag.bits(operand)).chain(types);
        if matches!(node.op(), Op::Opaque(_)) || widths.all(|bits| self.widths.has(bits)) {
            return SmallVec::new();
        }
        let (op, bits) = (node.op(), dag.bits(value));
        match (op, &node.shape.operands.clone()[..]) {
            (Op::Binary(op), &[left, right]) => smallvec![self.binary(op, left, right)],
            (Op::Compare(op), &[left, right]) => smallvec![self.compare(op, left, right)],
            (Op::Select, &[condition, a, b]) => smallvec![self.select(condition, a, b)],
            (Op::Extend(extension), &[value]) => smallvec![self.extend(value, bits, extension)],
            (Op::Truncate, &[value]) => smallvec![self.truncate(value, bits)],
            (Op::Load(access, extension), &[address, chain]) => {
                SmallVec::from(self.load(access, extension, bits, address, chain))
            }
            (Op::Store(access), &[value, address, chain]) => {
                smallvec![self.store(access, value, address, chain)]
            }
            _ => SmallVec::new(),
        }
    }

    fn bits(&self, value: Val) -> u32 {
        self.folder.dag.bits(value)
    }

    /// A folder whose nodes have the value's own source order, so that its debug values can use
    /// them.
    fn folder_at(&mut self, value: Val) -> Folder<'_, T> {
        let order = self.folder.dag.at(value.node).order;
        Folder { dag: self.folder.dag, order }
    }

    fn halves(&mut self, value: Val) -> [Val; 2] {
        let half = self.bits(value) / 2;
        [Op::Truncate, Op::High].map(|op| self.folder_at(value).node(op, &[value], half))
    }

    fn pair(&mut self, halves: [Val; 2]) -> Val {
        self.folder.node(Op::Pair, &halves, 2 * self.bits(halves[0]))
    }

    /// A wider value whose low bits are these.
    fn promoted(&mut self, value: Val, bits: u32) -> Val {
        match self.folder.dag.parts(value) {
            (Op::Truncate, &[inner]) if self.bits(inner) >= bits => self.truncate(inner, bits),
            _ => self.folder.resize(value, bits, Extension::Zero),
        }
    }

    fn truncate(&mut self, value: Val, bits: u32) -> Val {
        let own = self.bits(value);
        match self.widths.action(own) {
            Action::Split if bits <= own / 2 => {
                let low = self.folder_at(value).node(Op::Truncate, &[value], own / 2);
                self.truncate(low, bits)
            }
            _ => self.folder.resize(value, bits, Extension::Zero),
        }
    }

    fn extend(&mut self, value: Val, bits: u32, extension: Extension) -> Val {
        let own = self.bits(value);
        match (self.widths.action(own), self.widths.action(bits)) {
            _ if own == bits => value,
            (_, Action::Promote(wider)) => {
                let wide = self.extend(value, wider, extension);
                self.truncate(wide, bits)
            }
            (_, Action::Split) if own <= bits / 2 => {
                let low = self.extend(value, bits / 2, extension);
                let high = self.fill(low, extension);
                self.pair([low, high])
            }
            (Action::Promote(wider), _) if self.folder.dag.parts(value).0 == Op::Truncate => {
                let promoted = self.promoted(value, wider);
                let clean = self.extend_in_place(promoted, own, extension);
                self.extend(clean, bits, extension)
            }
            _ => self.folder.resize(value, bits, extension),
        }
    }

    /// The half that extends `low`.
    fn fill(&mut self, low: Val, extension: Extension) -> Val {
        let bits = self.bits(low);
        match extension {
            Extension::Zero => self.folder.constant(0, bits),
            Extension::Sign => self.with(Binary::ArithmeticShiftRight, low, (bits - 1).into()),
        }
    }

    /// Overwrites what is above the low bits.
    fn extend_in_place(&mut self, value: Val, low: u32, extension: Extension) -> Val {
        let above = (self.bits(value) - low).into();
        match extension {
            _ if self.folder.is_extended(value, low, extension) => value,
            Extension::Zero => self.with(Binary::And, value, mask(low)),
            Extension::Sign => {
                let top = self.with(Binary::ShiftLeft, value, above);
                self.with(Binary::ArithmeticShiftRight, top, above)
            }
        }
    }
}
