//! The interface through which a host reports the effects of an instruction.

use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{Computation, Reg, RegisterSet, VariableId, define_id};
use varloc_expr::{Expr, Fragment};

define_id! {
    /// Names a [`Place::Label`].
    pub struct Label;
}

/// A register, stack slot or label that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A register. Writing one that is narrower than a word loses the rest of the word.
    Reg(Reg),
    /// Frame memory that changes only where the host says so, such as a spill slot.
    Stack {
        /// The distance of its first byte from the frame base.
        offset: i32,
        /// Its size.
        bytes: u16,
    },
    /// A virtual place that exists only in the analysis. A copy into one records a value for a
    /// later bind or copy, and no location ever names it. This is how a variable refers to the
    /// result of an instruction, as with LLVM's `DBG_INSTR_REF`.
    Label {
        /// Which one.
        label: Label,
        /// Its width.
        bits: u16,
    },
}

/// An operand of a bind, read when the bind happens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub(crate) origin: Origin,
    pub(crate) bits: u32,
    pub(crate) addend: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Place(Place),
    Constant(u64),
    WideConstant(Box<[u8]>),
    FrameBase,
}

impl Input {
    /// The low `bits` of a place. A bind that asks for more than the place has is an unbind.
    #[inline]
    pub fn place(place: Place, bits: u32) -> Input {
        Input { origin: Origin::Place(place), bits, addend: 0 }
    }

    /// The low `bits` of a constant.
    pub fn constant(value: u64, bits: u32) -> Input {
        Input { origin: Origin::Constant(value), bits, addend: 0 }
    }

    /// The low `bits` of a constant of any width, least significant byte first.
    pub fn wide_constant(bytes: &[u8], bits: u32) -> Input {
        let mut word = [0; 8];
        if bits > 64 {
            return Input { origin: Origin::WideConstant(bytes.into()), bits, addend: 0 };
        }
        word.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        Input::constant(u64::from_le_bytes(word), bits)
    }

    /// The low `bits` of the address at this distance from the frame base.
    pub fn frame_address(offset: i64, bits: u32) -> Input {
        Input { origin: Origin::FrameBase, bits, addend: offset }
    }

    /// This input with a constant added, wrapping at its width. The addend is best put here and
    /// not in the expression, because paths that meet must agree on the expression.
    #[must_use]
    #[inline]
    pub fn plus(self, addend: i64) -> Input {
        Input { addend: self.addend.wrapping_add(addend), ..self }
    }

    /// The input's width.
    pub fn bits(&self) -> u32 {
        self.bits
    }
}

/// Receives the effects of one instruction, which take place in the order in which they are
/// reported.
///
/// Report every write to a register, and to frame memory that some [`Place::Stack`] covers.
#[derive(Debug)]
pub struct Sink {
    pub(crate) effects: Vec<Effect>,
    pub(crate) binds: Vec<Bind>,
    pub(crate) sets: Vec<RegisterSet>,
    pub(crate) computations: Vec<Computation<Place>>,
    recomputes: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    Def(Place),
    Add {
        to: Place,
        from: Place,
        addend: i64,
    },
    Constant {
        to: Place,
        value: u64,
    },
    FrameAddress {
        to: Place,
        offset: i64,
    },
    Compute {
        to: Place,
        /// An index into [`Sink::computations`].
        computation: u32,
    },
    Store {
        base: Reg,
        offset: i32,
        bytes: u8,
        from: Option<Reg>,
    },
    ClobberMemory,
    Fulfil {
        label: Place,
        place: Place,
    },
    /// An index into [`Sink::sets`].
    Clobber(usize),
    ClobberStack {
        start: i64,
        end: i64,
    },
    /// An index into [`Sink::binds`].
    Bind(usize),
    Unbind {
        variable: VariableId,
        fragment: Option<Fragment>,
    },
    Argument(Reg),
    Call,
}

#[derive(Debug)]
pub(crate) struct Bind {
    pub(crate) variable: VariableId,
    pub(crate) expr: Expr,
    pub(crate) inputs: SmallVec<[Input; 1]>,
}

impl Sink {
    pub(crate) fn for_instructions(count: usize, recomputes: bool) -> Sink {
        let (effects, binds) =
            (Vec::with_capacity(count * 3 / 2 + 8), Vec::with_capacity(count / 2));
        let computations = Vec::with_capacity(if recomputes { count / 3 } else { 0 });
        Sink { effects, binds, sets: Vec::new(), computations, recomputes }
    }

    /// The place gets a new value.
    #[inline]
    pub fn def(&mut self, place: Place) {
        self.effects.push(Effect::Def(place));
    }

    /// A move, spill or reload. If the sizes differ, the low bits are copied and the rest of `to`
    /// gets a new value.
    #[inline]
    pub fn copy(&mut self, to: Place, from: Place) {
        self.add(to, from, 0);
    }

    /// `to = from + addend`, wrapping. The two may be one place.
    #[inline]
    pub fn add(&mut self, to: Place, from: Place, addend: i64) {
        self.effects.push(Effect::Add { to, from, addend });
    }

    /// The place gets a constant, zero-extended.
    #[inline]
    pub fn constant(&mut self, to: Place, value: u64) {
        self.effects.push(Effect::Constant { to, value });
    }

    /// The place gets the address at this distance from the frame base.
    pub fn frame_address(&mut self, to: Place, offset: i64) {
        self.effects.push(Effect::FrameAddress { to, offset });
    }

    /// The place gets a value that follows from other places, as they are now. Its bits above the
    /// computation's are new. Where the value is wanted and gone, it may be computed again, and so
    /// may an operand from the result. This is done for places and steps of up to a word.
    ///
    /// A host that reports a load must report every write to memory, other than to a
    /// [`Place::Stack`], with [`store`](Self::store), [`clobber_memory`](Self::clobber_memory) or
    /// [`call`](Self::call). No load may read a `Place::Stack`.
    #[inline]
    pub fn compute(&mut self, to: Place, computation: Computation<Place>) {
        if !self.recomputes {
            return self.def(to);
        }
        self.effects.push(Effect::Compute { to, computation: self.computations.len() as u32 });
        self.computations.push(computation);
    }

    /// So many bytes are written at an offset from the address in `base`: the low ones of a register,
    /// or else any. The access must be neither volatile nor atomic.
    #[inline]
    pub fn store(&mut self, base: Reg, offset: i32, bytes: u8, from: Option<Reg>) {
        if self.recomputes {
            self.effects.push(Effect::Store { base, offset, bytes, from });
        }
    }

    /// Any memory but a [`Place::Stack`] may now hold other values.
    #[inline]
    pub fn clobber_memory(&mut self) {
        if self.recomputes {
            self.effects.push(Effect::ClobberMemory);
        }
    }

    /// Resolves a forward reference: the place now holds the value that earlier binds read from
    /// `label`, which is a [`Place::Label`] that nothing writes. Later binds read a new value from
    /// the label.
    ///
    /// Use this for an assignment that comes before the instruction that computes its value.
    pub fn fulfil(&mut self, label: Place, place: Place) {
        if matches!(label, Place::Label { .. }) {
            self.effects.push(Effect::Fulfil { label, place });
        }
    }

    /// Every register in the set gets a new value.
    pub fn clobber(&mut self, registers: &RegisterSet) {
        // A function has few calling conventions, so the last few sets contain nearly every repeat.
        let recent = self.sets.iter().enumerate().rev().take(8).find(|(_, set)| *set == registers);
        let index = recent.map(|(index, _)| index).unwrap_or_else(|| {
            self.sets.push(registers.clone());
            self.sets.len() - 1
        });
        self.effects.push(Effect::Clobber(index));
    }

    /// The frame memory at these distances from the frame base gets new values.
    pub fn clobber_stack(&mut self, offsets: Range<i64>) {
        self.effects.push(Effect::ClobberStack { start: offsets.start, end: offsets.end });
    }

    /// The variable, or the expression's fragment of it, is now this expression of these inputs.
    /// Earlier fragments that overlap it end.
    #[inline]
    pub fn bind(
        &mut self,
        variable: VariableId,
        expr: &Expr,
        inputs: impl IntoIterator<Item = Input>,
    ) {
        self.effects.push(Effect::Bind(self.binds.len()));
        let mut rest = inputs.into_iter();
        let mut inputs = rest.next().map_or_else(SmallVec::new, |it| SmallVec::from_buf([it]));
        rest.for_each(|input| inputs.push(input));
        self.binds.push(Bind { variable, expr: expr.clone(), inputs });
    }

    /// The variable, or this fragment of it, now has a value that cannot be described.
    #[inline]
    pub fn unbind(&mut self, variable: VariableId, fragment: Option<Fragment>) {
        self.effects.push(Effect::Unbind { variable, fragment });
    }

    /// The call that follows takes this one-word register. Asks for an
    /// [`Argument`](crate::Argument).
    #[inline]
    pub fn argument(&mut self, register: Reg) {
        self.effects.push(Effect::Argument(register));
    }

    /// The callee runs now, and may write memory. Report the places that it may overwrite before this,
    /// and its results afterwards.
    ///
    /// A backtrace sees the caller in this state, at [`Position::inside`](crate::Position::inside).
    #[inline]
    pub fn call(&mut self) {
        self.effects.push(Effect::Call);
    }
}
