//! The last step of lowering: writes a term as a DWARF stack program.
//!
//! A term no wider than an address is an untyped entry, and a wider one has the unsigned 64-bit
//! type. Only an entry's low bits are right until an operation needs more.
//!
//! gdb's untyped entries are address-sized and signed. lldb's have 64 bits once a register or
//! memory is involved, and are unsigned until a division makes them signed. The programs are right
//! on both kinds of stack.

use super::term::{Term, TermId, Terms};
use super::{BaseType, DwarfOp, LowerError, MAX_DEPTH, Program};
use crate::BinaryOp::{self, *};
use crate::Signedness::{self, Signed};
use crate::bits::{mask, signed};
use crate::{MAX_OPS, Op, StackOp, UnaryOp};

const DW_OP_DROP: u8 = 0x13;

/// The bit from which an entry is known to be zero, in every debugger.
pub(super) type Top = u32;
const DIRTY: Top = u32::MAX;

pub(super) fn program(terms: &Terms, root: TermId) -> Result<Program, LowerError> {
    if terms.depth(root) > MAX_DEPTH {
        return Err(LowerError::TooComplex);
    }
    let mut uses = vec![0u32; root.index() + 1];
    uses[root.index()] = 1;
    for id in (0..uses.len()).rev().map(TermId::new) {
        if uses[id.index()] > 0 {
            if terms.bits(id) > 64 {
                return Err(LowerError::TooWide);
            }
            terms.term(id).children().for_each(|child| uses[child.index()] += 1);
        }
    }
    if terms.is_typed(root) && !terms.dialect.has_types() {
        return Err(LowerError::TooWide);
    }

    let word = terms.dialect.address_bits;
    let mut emitter = Emitter { terms, word, ops: Program::new(), depth: 0, shared: Vec::new() };
    // A term that is used twice is computed once, and waits at the bottom of the stack.
    for id in (0..uses.len()).map(TermId::new) {
        if uses[id.index()] > 1 && terms.depth(id) > 2 {
            let top = emitter.emit(id);
            emitter.shared.push((id, top));
            emitter.depth += 1;
        }
    }
    emitter.emit(root);
    for _ in &emitter.shared {
        emitter
            .ops
            .extend([DwarfOp::simple(Op::Stack(StackOp::Swap)), DwarfOp::Simple(DW_OP_DROP)]);
    }
    let in_reach = !emitter.ops.contains(&DwarfOp::Pick(u8::MAX)) && emitter.ops.len() <= MAX_OPS;
    if in_reach { Ok(emitter.ops) } else { Err(LowerError::TooComplex) }
}

/// The program of an untyped term with nothing shared, but for a `pick` at each use of `held`.
pub(super) fn layer(terms: &Terms, root: TermId, held: Option<(TermId, Top)>) -> (Program, Top) {
    let (word, shared) = (terms.dialect.address_bits, held.into_iter().collect());
    let mut emitter = Emitter { terms, word, ops: Program::new(), depth: 1, shared };
    let top = emitter.emit(root);
    (emitter.ops, top)
}

struct Emitter<'a> {
    terms: &'a Terms,
    word: u32,
    ops: Program,
    /// The number of entries under the one being computed.
    depth: usize,
    shared: Vec<(TermId, Top)>,
}

impl Emitter<'_> {
    /// Pushes an entry whose low bits are the term.
    fn emit(&mut self, id: TermId) -> Top {
        if let Some(position) = self.shared.iter().position(|shared| shared.0 == id) {
            self.ops.push(DwarfOp::Pick((self.depth - 1 - position).try_into().unwrap_or(u8::MAX)));
            return self.shared[position].1;
        }
        let bits = self.terms.bits(id);
        let (op, top) = match self.terms.term(id) {
            Term::Constant(value) => return self.shortest_constant(value, bits),
            Term::Binary(op, a, b) => return self.binary(op, a, b),
            Term::Slice(inner, offset) => return self.slice(inner, offset, bits),
            Term::Extend(inner, signedness) => return self.extend(inner, bits, signedness),
            Term::Register { number, on_entry } => match (on_entry, bits > self.word) {
                (false, false) if bits == self.word => (DwarfOp::BaseRegister(number, 0), bits),
                (false, false) => (DwarfOp::BaseRegister(number, 0), DIRTY),
                (true, false) => (DwarfOp::EntryValue(number), DIRTY),
                (false, true) => (DwarfOp::TypedRegister(number, BaseType::U64), DIRTY),
                (true, true) => (DwarfOp::WideEntryValue(number), DIRTY),
            },
            Term::Program(index) => {
                self.ops.extend_from_slice(&self.terms.programs[index as usize]);
                return DIRTY;
            }
            Term::FrameBase => (DwarfOp::FrameBase(0), bits),
            Term::Symbol(number) => (DwarfOp::Symbol(number), bits),
            Term::ObjectAddress => (DwarfOp::simple(Op::PushObjectAddress), bits),
            Term::Load(address) => {
                self.emit(address);
                let narrow = DwarfOp::DerefSize((bits / 8) as u8);
                (if bits == self.word { DwarfOp::simple(Op::Deref) } else { narrow }, bits)
            }
            Term::LoadFrom(space, address) => {
                self.pair(space, address, Self::emit, Self::emit);
                let narrow = DwarfOp::XDerefSize((bits / 8) as u8);
                (if bits == self.word { DwarfOp::simple(Op::XDeref) } else { narrow }, bits)
            }
            Term::Not(inner) => {
                self.emit(inner);
                (DwarfOp::simple(Op::Unary(UnaryOp::Not)), DIRTY)
            }
        };
        self.ops.push(op);
        top
    }

    fn pair(
        &mut self,
        a: TermId,
        b: TermId,
        left: fn(&mut Self, TermId) -> Top,
        right: fn(&mut Self, TermId) -> Top,
    ) -> (Top, Top) {
        let left = left(self, a);
        self.depth += 1;
        let right = right(self, b);
        self.depth -= 1;
        (left, right)
    }

    fn binary(&mut self, op: BinaryOp, a: TermId, b: TermId) -> Top {
        let bits = self.terms.bits(a);
        if let Some(value) = self.terms.value(b).filter(|_| bits <= self.word) {
            match (op, signed(value, bits) as i64) {
                (Plus, addend) => return self.add_constant(a, addend),
                (Mul, -1) => {
                    self.emit(a);
                    self.ops.push(DwarfOp::simple(Op::Unary(UnaryOp::Neg)));
                    return DIRTY;
                }
                _ => {}
            }
        }
        let (left, right) = match op {
            Shl => self.pair(a, b, Self::emit, Self::zero_extended),
            Shr | Eq | Ne => self.pair(a, b, Self::zero_extended, Self::zero_extended),
            Div => self.pair(a, b, Self::sign_extended, Self::sign_extended),
            Shra => self.pair(a, b, Self::signed_entry, Self::zero_extended),
            Lt | Le | Gt | Ge => self.pair(a, b, Self::signed_entry, Self::signed_entry),
            // A mask with no upper bits set also clears those of the other operand.
            And if self.terms.value(b).is_some_and(|mask| mask <= u32::MAX as u128 >> 1) => {
                self.pair(a, b, Self::emit, Self::zero_extended)
            }
            _ => self.pair(a, b, Self::emit, Self::emit),
        };
        let typed_signed = bits > self.word && matches!(op, Div | Shra);
        if typed_signed && op == Shra {
            self.ops.push(DwarfOp::Convert(Some(BaseType::I64)));
        }
        self.ops.push(DwarfOp::binary(op));
        if typed_signed {
            self.ops.push(DwarfOp::Convert(Some(BaseType::U64)));
        }
        match op {
            And => left.min(right),
            Or | Xor => left.max(right),
            Shr => left,
            _ if op.is_compare() => 1,
            _ => DIRTY,
        }
    }

    fn add_constant(&mut self, id: TermId, addend: i64) -> Top {
        self.emit(id);
        match self.ops.last_mut() {
            Some(DwarfOp::BaseRegister(_, offset) | DwarfOp::FrameBase(offset)) => {
                *offset = offset.wrapping_add(addend);
            }
            _ if addend >= 0 => self.ops.push(DwarfOp::PlusUconst(addend as u64)),
            _ => self.ops.extend([DwarfOp::Constu(addend.unsigned_abs()), DwarfOp::binary(Minus)]),
        }
        DIRTY
    }

    fn slice(&mut self, inner: TermId, offset: u32, bits: u32) -> Top {
        let width = self.terms.bits(inner);
        let mut top = self.emit(inner);
        if offset > 0 {
            self.with_constant(Shr, offset.into(), width);
            top = if top == DIRTY { DIRTY } else { top.saturating_sub(offset) };
        }
        if width > self.word && bits <= self.word {
            self.ops.push(DwarfOp::Convert(None));
            top = top.min(self.word);
        }
        top
    }

    fn extend(&mut self, inner: TermId, bits: u32, signedness: Signedness) -> Top {
        let width = self.terms.bits(inner);
        // An arithmetic shift takes the place of a slice and its extension.
        if let (Signed, Term::Slice(whole, offset)) = (signedness, self.terms.term(inner))
            && [offset + width, self.terms.bits(whole)] == [self.word; 2]
            && bits <= self.word
            && (self.word == 64 || self.terms.dialect.has_types())
        {
            self.signed_entry(whole);
            self.with_constant(Shra, offset.into(), bits);
            return DIRTY;
        }
        let top = self.zero_extended(inner);
        if width <= self.word && bits > self.word {
            self.leave_untyped(top);
        } else if width < 32 && bits > 32 && top == 1 {
            // In lldb a compare's result has 32 bits until it is combined with a constant.
            self.with_constant(And, 1, bits);
        }
        if signedness == Signed { self.sign_extend_from(top, width, bits) } else { top }
    }

    /// Pushes the term with zeros above it.
    fn zero_extended(&mut self, id: TermId) -> Top {
        let bits = self.terms.bits(id);
        if let Some(value) = self.terms.value(id) {
            return self.constant(value, bits);
        }
        let top = self.emit(id);
        if top > bits && bits < 64 {
            if bits == self.word && self.terms.dialect.has_types() {
                self.ops.push(DwarfOp::Convert(None));
            } else {
                self.with_constant(And, mask(bits), bits);
            }
        }
        top.min(bits)
    }

    /// Pushes the term with copies of its top bit above it. A typed entry gets the signed type.
    fn sign_extended(&mut self, id: TermId) -> Top {
        let bits = self.terms.bits(id);
        let untyped = bits <= self.word;
        if let Some(value) = self.terms.value(id).filter(|_| untyped) {
            return match signed(value, bits) {
                value @ 0.. => self.constant(value as u128, bits),
                value => {
                    self.ops.push(DwarfOp::Consts(value as i64));
                    DIRTY
                }
            };
        }
        let top = if bits == self.word && bits < 64 && self.terms.dialect.has_types() {
            let top = self.emit(id);
            if top >= bits {
                self.ops.push(DwarfOp::Convert(None));
            }
            top
        } else {
            let top = self.zero_extended(id);
            if bits < 64 { self.sign_extend_from(top, bits, bits) } else { top }
        };
        if !untyped {
            self.ops.push(DwarfOp::Convert(Some(BaseType::I64)));
        }
        top
    }

    /// Like [`Self::sign_extended`], for the operations in which lldb heeds an entry's signedness.
    fn signed_entry(&mut self, id: TermId) -> Top {
        let top = self.sign_extended(id);
        let bits = self.terms.bits(id);
        match self.ops.last_mut() {
            _ if bits > self.word => {}
            Some(last) if self.terms.value(id).is_some() => {
                if let DwarfOp::Constu(value) = *last {
                    *last = DwarfOp::Consts(value as i64);
                }
            }
            _ => self.with_constant(Div, 1, bits),
        }
        top
    }

    /// Sign-extends a zero-extended entry from `width`, on the stack for values of `bits`.
    fn sign_extend_from(&mut self, top: Top, width: u32, bits: u32) -> Top {
        if top < width {
            return top;
        }
        if width == 1 && bits <= self.word {
            self.ops.push(DwarfOp::simple(Op::Unary(UnaryOp::Neg)));
        } else {
            self.with_constant(Xor, 1 << (width - 1), bits);
            self.with_constant(Minus, 1 << (width - 1), bits);
        }
        DIRTY
    }

    fn with_constant(&mut self, op: BinaryOp, value: u128, bits: u32) {
        self.constant(value, bits);
        self.ops.push(DwarfOp::binary(op));
    }

    /// Pushes the shortest constant with these low bits. Its upper bits may be anything.
    fn shortest_constant(&mut self, value: u128, bits: u32) -> Top {
        if bits > self.word || value < 128 || signed(value, bits) >= 0 {
            return self.constant(value, bits);
        }
        self.ops.push(DwarfOp::Consts(signed(value, bits) as i64));
        DIRTY
    }

    /// Pushes exactly this constant, on the stack for values of `bits`.
    fn constant(&mut self, value: u128, bits: u32) -> Top {
        let top = u128::BITS - value.leading_zeros();
        if top > self.word {
            // lldb has no `DW_OP_const_type`.
            self.constant(value >> self.word, bits);
            self.with_constant(Shl, self.word.into(), bits);
            if value & mask(self.word) != 0 {
                self.with_constant(Or, value & mask(self.word), bits);
            }
        } else {
            self.ops.push(DwarfOp::Constu(value as u64));
            if bits > self.word {
                self.leave_untyped(top);
            }
        }
        top
    }

    /// Gives a zero-extended, untyped entry the unsigned 64-bit type.
    fn leave_untyped(&mut self, top: Top) {
        // gdb would extend the top bit of an untyped entry.
        if top == self.word {
            if self.ops.last() == Some(&DwarfOp::Convert(None)) {
                self.ops.pop();
            }
            self.ops.push(DwarfOp::Convert(Some(BaseType::Word)));
        }
        self.ops.push(DwarfOp::Convert(Some(BaseType::U64)));
    }
}
