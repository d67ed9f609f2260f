//! The intermediate form of lowering: a graph of fixed-width integer terms, whose constructors
//! simplify.
//!
//! The constructors also rewrite the operations on which debuggers differ (remainder, unsigned
//! division and order, absolute value) in terms of those on which they agree.

use super::{Dialect, LowerError, Program};
use crate::BinaryOp::{self, *};
use crate::Signedness::{self, Signed, Unsigned};
use crate::bits::{apply, mask, resize};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TermId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Constant(u128),
    Register {
        number: u16,
        on_entry: bool,
    },
    FrameBase,
    Symbol(u32),
    /// An index into [`Terms::programs`].
    Program(u32),
    ObjectAddress,
    /// The memory at an address, no wider than one.
    Load(TermId),
    /// The memory in an address space, at an address.
    LoadFrom(TermId, TermId),
    Not(TermId),
    /// Division and order are signed, a compare is one bit wide, and there is no remainder.
    Binary(BinaryOp, TermId, TermId),
    /// The bits of a term from this one up.
    Slice(TermId, u32),
    Extend(TermId, Signedness),
}

/// Most expressions have fewer terms than this, which are quicker to search than to hash.
const SEARCHED: usize = 16;

struct Node {
    term: Term,
    bits: u32,
    depth: u32,
    /// Whether it, or a term under it, is wider than an address.
    typed: bool,
}

/// Each term comes after those that it uses, and equal terms have one id.
pub(super) struct Terms {
    pub(super) dialect: Dialect,
    nodes: Vec<Node>,
    /// Those after the first [`SEARCHED`].
    ids: FxHashMap<(Term, u32), TermId>,
    pub(super) programs: Vec<Program>,
    pub(super) slices: FxHashMap<(TermId, u32, u32), TermId>,
}

impl TermId {
    pub(super) fn new(index: usize) -> TermId {
        TermId(index as u32)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Term {
    pub(super) fn children(self) -> impl Iterator<Item = TermId> {
        let children = match self {
            Term::Load(a) | Term::Not(a) | Term::Slice(a, _) | Term::Extend(a, _) => {
                [Some(a), None]
            }
            Term::LoadFrom(a, b) | Term::Binary(_, a, b) => [Some(a), Some(b)],
            _ => [None, None],
        };
        children.into_iter().flatten()
    }
}

impl Terms {
    pub(super) fn new(dialect: Dialect) -> Result<Terms, LowerError> {
        if !matches!(dialect.address_bits, 16 | 32 | 64) {
            return Err(LowerError::Widths);
        }
        Ok(Terms {
            dialect,
            nodes: Vec::with_capacity(SEARCHED),
            ids: FxHashMap::default(),
            programs: Vec::new(),
            slices: FxHashMap::default(),
        })
    }

    pub(super) fn term(&self, id: TermId) -> Term {
        self.nodes[id.index()].term
    }

    pub(super) fn bits(&self, id: TermId) -> u32 {
        self.nodes[id.index()].bits
    }

    pub(super) fn depth(&self, id: TermId) -> u32 {
        self.nodes[id.index()].depth
    }

    pub(super) fn is_typed(&self, id: TermId) -> bool {
        self.nodes[id.index()].typed
    }

    pub(super) fn value(&self, id: TermId) -> Option<u128> {
        if let Term::Constant(value) = self.term(id) { Some(value) } else { None }
    }

    /// The width of the stack entry that holds a value of `bits`.
    pub(super) fn stack_bits(&self, bits: u32) -> u32 {
        if bits <= self.dialect.address_bits { self.dialect.address_bits } else { bits.max(64) }
    }

    /// Adds a term as it is.
    pub(super) fn add(&mut self, term: Term, bits: u32) -> TermId {
        let mut first = self.nodes.iter().take(SEARCHED);
        if let Some(index) = first.position(|it| it.bits == bits && it.term == term) {
            return TermId::new(index);
        }
        let is_small = self.nodes.len() < SEARCHED;
        let mut push = || {
            // A program is worth computing just once.
            let depth = if let Term::Program(_) = term { 3 } else { 1 };
            let mut node = Node { term, bits, depth, typed: bits > self.dialect.address_bits };
            for child in term.children() {
                node.depth = node.depth.max(self.nodes[child.index()].depth + 1);
                node.typed |= self.nodes[child.index()].typed;
            }
            self.nodes.push(node);
            TermId::new(self.nodes.len() - 1)
        };
        if is_small { push() } else { *self.ids.entry((term, bits)).or_insert_with(push) }
    }

    /// The word that some operations leave.
    pub(super) fn program(&mut self, ops: &Program) -> TermId {
        let index = self.programs.iter().position(|it| it == ops).unwrap_or_else(|| {
            self.programs.push(ops.clone());
            self.programs.len() - 1
        });
        self.add(Term::Program(index as u32), self.dialect.address_bits)
    }

    pub(super) fn constant(&mut self, value: u128, bits: u32) -> TermId {
        self.add(Term::Constant(value & mask(bits)), bits)
    }

    /// Reads 1 to 16 bytes, a word at a time.
    pub(super) fn load(&mut self, address: TermId, bytes: u32) -> TermId {
        let word = self.dialect.address_bits / 8;
        if bytes <= word {
            return self.add(Term::Load(address), bytes * 8);
        }
        let (low, high) = if self.dialect.big_endian { (bytes - word, 0) } else { (0, word) };
        let low = self.with_constant(Plus, address, low.into());
        let high = self.with_constant(Plus, address, high.into());
        let (low, high) = (self.load(low, word), self.load(high, bytes - word));
        self.concat(low, high)
    }

    pub(super) fn concat(&mut self, low: TermId, high: TermId) -> TermId {
        let (offset, bits) = (self.bits(low), self.bits(low) + self.bits(high));
        let (low, high) = (self.resize(low, bits, Unsigned), self.resize(high, bits, Unsigned));
        let high = self.with_constant(Shl, high, offset.into());
        self.binary(Or, low, high, Unsigned)
    }

    /// Cuts or extends a term to `bits`.
    pub(super) fn resize(&mut self, id: TermId, bits: u32, signedness: Signedness) -> TermId {
        match self.term(id) {
            _ if bits <= self.bits(id) => self.slice(id, 0, bits),
            Term::Constant(value) => {
                self.constant(resize(value, self.bits(id), bits, signedness), bits)
            }
            Term::Extend(inner, first) if first == signedness || first == Unsigned => {
                self.add(Term::Extend(inner, first), bits)
            }
            _ => self.add(Term::Extend(id, signedness), bits),
        }
    }

    pub(super) fn not(&mut self, id: TermId) -> TermId {
        match self.term(id) {
            Term::Constant(value) => self.constant(!value, self.bits(id)),
            Term::Not(inner) => inner,
            _ => self.add(Term::Not(id), self.bits(id)),
        }
    }

    pub(super) fn abs(&mut self, id: TermId) -> TermId {
        let sign = self.with_constant(Shra, id, (self.bits(id) - 1).into());
        let flipped = self.binary(Xor, id, sign, Signed);
        self.binary(Minus, flipped, sign, Signed)
    }

    pub(super) fn with_constant(&mut self, op: BinaryOp, left: TermId, right: u128) -> TermId {
        let right = self.constant(right, self.bits(left));
        self.binary(op, left, right, Unsigned)
    }

    /// An operation on two terms of one width.
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        a: TermId,
        b: TermId,
        sign: Signedness,
    ) -> TermId {
        let bits = self.bits(a);
        let (left, right) = (self.value(a), self.value(b));
        if let Some(value) = left.zip(right).and_then(|(a, b)| apply(op, a, b, bits, sign)) {
            return self.constant(value, if op.is_compare() { 1 } else { bits });
        }
        if let Some(simpler) = right.and_then(|right| self.fold_constant(op, a, right, sign)) {
            return simpler;
        }
        match op {
            Plus | Mul | And | Or | Xor if left.is_some() => self.binary(op, b, a, sign),
            Minus | Xor if a == b => self.constant(0, bits),
            And | Or if a == b => a,
            Mod => {
                let quotient = self.binary(Div, a, b, sign);
                let product = self.binary(Mul, quotient, b, sign);
                self.binary(Minus, a, product, sign)
            }
            Div if sign == Unsigned => self.unsigned_div(a, b),
            _ if op.is_compare() => self.compare(op, a, b, sign),
            _ => self.add(Term::Binary(op, a, b), bits),
        }
    }

    fn fold_constant(
        &mut self,
        op: BinaryOp,
        a: TermId,
        b: u128,
        sign: Signedness,
    ) -> Option<TermId> {
        let bits = self.bits(a);
        let power = (sign == Unsigned && b.is_power_of_two()).then(|| b.ilog2());
        Some(match (op, self.term(a)) {
            (Plus | Or | Xor | Shl | Shr | Shra, _) if b == 0 => a,
            (Mul | Div, _) if b == 1 => a,
            (Mul | And, _) if b == 0 => self.constant(0, bits),
            (And, _) if b == mask(bits) => a,
            (Xor, _) if b == mask(bits) => self.not(a),
            (Minus, _) => self.with_constant(Plus, a, b.wrapping_neg()),
            (Div, _) => self.with_constant(Shr, a, power?.into()),
            (Mod, _) => self.with_constant(And, a, mask(power?)),
            (Shr | Shra, _) if b < bits.into() => {
                let kept = self.slice(a, b as u32, bits - b as u32);
                self.resize(kept, bits, if op == Shra { Signed } else { Unsigned })
            }
            (And, _) if (b + 1).is_power_of_two() => {
                let kept = self.slice(a, 0, b.count_ones());
                self.resize(kept, bits, Unsigned)
            }
            (And, Term::Extend(inner, _)) if b <= mask(self.bits(inner)) => {
                let masked = self.with_constant(And, inner, b);
                self.resize(masked, bits, Unsigned)
            }
            (Plus | Mul | And | Or | Xor, Term::Binary(first, inner, constant)) if first == op => {
                let joined = apply(op, self.value(constant)?, b, bits, sign)?;
                self.with_constant(op, inner, joined)
            }
            _ => return None,
        })
    }

    fn compare(&mut self, op: BinaryOp, a: TermId, b: TermId, sign: Signedness) -> TermId {
        let (bits, word) = (self.bits(a), self.dialect.address_bits);
        if bits > word {
            return self.compare_by_words(op, a, b, sign);
        }
        // Flipping the top bit turns one order into the other. A narrow value is cheaper to
        // zero-extend, and a full one has only the signed compare.
        let flip = op.is_ordering() && (sign == Signed) == (bits < word);
        let [a, b] = [a, b].map(|side| {
            let side = self.with_constant(Xor, side, u128::from(flip) << (bits - 1));
            self.resize(side, word, Unsigned)
        });
        self.add(Term::Binary(op, a, b), 1)
    }

    fn compare_by_words(&mut self, op: BinaryOp, a: TermId, b: TermId, sign: Signedness) -> TermId {
        let (bits, word) = (self.bits(a), self.dialect.address_bits);
        let [low_a, low_b] = [a, b].map(|side| self.slice(side, 0, word));
        let [high_a, high_b] = [a, b].map(|side| self.slice(side, word, bits - word));
        let low = self.binary(op, low_a, low_b, Unsigned);
        let tie = self.binary(Eq, high_a, high_b, sign);
        let by_low = self.binary(And, tie, low, Unsigned);
        let strict = match op {
            Eq => return by_low,
            Le => Lt,
            Ge => Gt,
            _ => op,
        };
        let by_high = self.binary(strict, high_a, high_b, sign);
        self.binary(Or, by_high, by_low, Unsigned)
    }

    fn unsigned_div(&mut self, a: TermId, b: TermId) -> TermId {
        let bits = self.bits(a);
        let stack_bits = self.stack_bits(bits);
        if bits < stack_bits {
            let [a, b] = [a, b].map(|side| self.resize(side, stack_bits, Unsigned));
            let quotient = self.binary(Div, a, b, Signed);
            return self.slice(quotient, 0, bits);
        }
        // Half the dividend has no sign. Twice its quotient is right or one short, and is zero if
        // the divisor has its top bit set.
        let half = self.with_constant(Shr, a, 1);
        let quotient = self.binary(Div, half, b, Signed);
        let doubled = self.with_constant(Shl, quotient, 1);
        let huge = self.with_constant(Shra, b, (bits - 1).into());
        let small = self.not(huge);
        let estimate = self.binary(And, doubled, small, Unsigned);
        let product = self.binary(Mul, estimate, b, Unsigned);
        let rest = self.binary(Minus, a, product, Unsigned);
        let short = self.binary(Ge, rest, b, Unsigned);
        let short = self.resize(short, bits, Unsigned);
        self.binary(Plus, estimate, short, Unsigned)
    }
}
