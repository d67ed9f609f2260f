//! Repairs an expression that LLVM wrote, so that it computes what LLVM intended. This runs before
//! lowering.
//!
//! LLVM's salvager turns an instruction into the DWARF operation of the same name, and forgets its
//! width and sign. The repair follows the IR width of each stack entry and inserts the conversions
//! that make the literal reading right.

use crate::Signedness::{self, Signed, Unsigned};
use crate::bits::mask;
use crate::{BinaryOp, Expr, Invalid, Kind, MAX_BITS, Op, StackOp, UnaryOp};

/// Why the intended meaning of an expression cannot be determined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RepairError {
    /// The expression is malformed.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// An operation depends on a width that is not known.
    #[error("an operation depends on an operand's width, which is not known")]
    UnknownWidth,
    /// An operation joins values of different widths.
    #[error("an operation joins values of different widths")]
    MixedWidths,
    /// An ordered compare does not say whether it is signed.
    #[error("an ordered compare has lost its signedness")]
    LostSignedness,
}

impl Expr {
    /// Returns an expression whose literal meaning is the one that LLVM's optimizer intended.
    ///
    /// `widths` gives each operand's width in the IR, where known. Strip the reads of spill slots
    /// first ([`Expr::extract_loads`]), since LLVM writes them with no regard to width.
    ///
    /// ```
    /// use varloc_expr::Expr;
    ///
    /// // `x >> 1` for a signed char.
    /// let salvaged: Expr = "DW_OP_constu, 1, DW_OP_shra, DW_OP_stack_value".parse()?;
    /// assert_ne!(salvaged.repair(&[Some(8)], 32)?, salvaged);
    /// assert_eq!(salvaged.repair(&[Some(32)], 32)?, salvaged);
    /// assert!(salvaged.repair(&[None], 32).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn repair(&self, widths: &[Option<u32>], address_bits: u32) -> Result<Expr, RepairError> {
        self.validate()?;
        if matches!(self.kind(), Kind::Operand | Kind::ImplicitPointer) {
            return Ok(self.clone());
        }
        let mut repair = Repair { address_bits, ops: Vec::new(), stack: Vec::new() };
        let width = |index: u32| {
            widths
                .get(index as usize)
                .copied()
                .flatten()
                .filter(|bits| (1..=MAX_BITS).contains(bits))
        };
        if !self.is_variadic() {
            repair.stack.push(repair.operand(width(0)));
        }
        let ops = self.ops();
        for (index, &op) in ops.iter().enumerate() {
            match op {
                Op::Arg(operand) => {
                    repair.ops.push(op);
                    repair.stack.push(repair.operand(width(operand)));
                }
                Op::Binary(BinaryOp::Div) if repair.is_trip_count() => repair.trip_count()?,
                _ => repair.step(op, ops[..index].last().copied(), ops.get(index + 1).copied())?,
            }
        }
        // LLVM omits `DW_OP_stack_value` after the conversions that it adds for a replaced value.
        if matches!(ops.last(), Some(Op::Convert { .. })) {
            repair.step(Op::StackValue, None, None)?;
        }
        Ok(if repair.ops == ops { self.clone() } else { Expr::new(repair.ops, self.fragment()) })
    }
}

#[derive(Clone, Copy)]
struct Entry {
    meaning: Meaning,
    /// The entry's type in the repaired expression, if it has one.
    typed: Option<(u32, Signedness)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    /// A constant, and whether `DW_OP_consts` pushed it.
    Constant(i128, Signedness),
    /// An IR value of this width. Bits above it may hold anything until it is cast.
    Ir(u32),
    /// An IR value of unknown width, whose low bits are right.
    Unknown,
    /// An entry of the address-sized stack, on which operations mean what DWARF says.
    Literal,
}

struct Repair {
    address_bits: u32,
    ops: Vec<Op>,
    stack: Vec<Entry>,
}

impl Repair {
    fn operand(&self, width: Option<u32>) -> Entry {
        let typed = width.filter(|&bits| bits > self.address_bits).map(|bits| (bits, Unsigned));
        Entry { meaning: width.map_or(Meaning::Unknown, Meaning::Ir), typed }
    }

    fn step(&mut self, op: Op, before: Option<Op>, after: Option<Op>) -> Result<(), RepairError> {
        let untyped = |meaning| Entry { meaning, typed: None };
        match op {
            Op::Binary(binary) => return self.binary(binary, before, Signed),
            Op::Convert { bits, signedness } => return self.convert(bits, signedness, after),
            Op::Constu(_) | Op::Consts(_) | Op::Literal(_) => {
                let spelling = if matches!(op, Op::Consts(_)) { Signed } else { Unsigned };
                let value = op.constant().unwrap_or_default();
                self.stack.push(untyped(Meaning::Constant(value, spelling)));
            }
            Op::PlusUconst(_) | Op::Unary(UnaryOp::Not | UnaryOp::Neg) => {
                if let Meaning::Constant(..) = self.entry(0).meaning {
                    self.entry(0).meaning = Meaning::Unknown;
                }
            }
            Op::Unary(UnaryOp::Abs) => {
                let bits = self.width(0).ok_or(RepairError::UnknownWidth)?;
                self.cast(0, bits, Some(Signed), Signed);
            }
            Op::ExtractBits { .. } => {
                if self.entry(0).typed.is_none() {
                    self.entry(0).meaning = Meaning::Literal;
                }
            }
            Op::Stack(shuffle) => shuffle.apply(&mut self.stack),
            Op::Deref => *self.entry(0) = self.operand(Some(self.address_bits)),
            Op::DerefSize(bytes) => *self.entry(0) = self.operand(Some(u32::from(bytes) * 8)),
            Op::XDeref => {
                self.stack.pop();
                *self.entry(0) = self.operand(Some(self.address_bits));
            }
            Op::PushObjectAddress | Op::Register(_) | Op::BaseRegister { .. } => {
                self.stack.push(untyped(Meaning::Literal));
            }
            Op::StackValue => self.wrap_result(before),
            Op::Arg(_) | Op::EntryValue | Op::ImplicitPointer | Op::TagOffset(_) => {}
        }
        self.ops.push(op);
        Ok(())
    }

    /// Drops the bits that arithmetic carried past the result's width.
    fn wrap_result(&mut self, before: Option<Op>) {
        let is_field = matches!(before, Some(Op::ExtractBits { .. }));
        let Some(bits) = self.width(0).filter(|_| !is_field) else { return };
        // A sign extension to whole bytes already matches the variable's type.
        let extended = matches!(before, Some(Op::Convert { .. }) | None) && bits % 8 == 0;
        self.cast(0, bits, (!extended).then_some(Unsigned), Unsigned);
    }

    fn convert(
        &mut self,
        bits: u32,
        signedness: Signedness,
        after: Option<Op>,
    ) -> Result<(), RepairError> {
        // The first conversion of a pair states the width that the value has.
        let opens_pair =
            matches!(after, Some(Op::Convert { signedness: next, .. }) if next == signedness);
        let meaning = self.entry(0).meaning;
        match meaning {
            // Strength reduction writes an extension as one conversion, with the extension's sign.
            Meaning::Ir(width) if width < bits => self.force(0, width, signedness),
            Meaning::Literal if self.address_bits < bits => {
                self.cast(0, self.address_bits, Some(Unsigned), Unsigned);
            }
            Meaning::Unknown if !opens_pair => return Err(RepairError::UnknownWidth),
            _ => {}
        }
        self.ops.push(Op::Convert { bits, signedness });
        *self.entry(0) = Entry { meaning: Meaning::Ir(bits), typed: Some((bits, signedness)) };
        Ok(())
    }

    /// Whether a division of the top two entries comes from loop strength reduction. LLVM's
    /// salvager pushes a divisor with `DW_OP_constu`, and an exact expression has made its dividend
    /// signed.
    fn is_trip_count(&mut self) -> bool {
        let Entry { meaning, typed } = *self.entry(1);
        matches!(self.ops.last(), Some(Op::Consts(_)))
            && meaning != Meaning::Literal
            && !matches!(typed, Some((_, Signed)))
    }

    /// Divides the distance that an induction variable has moved by its step. The distance has the
    /// step's sign, whatever its top bit is.
    fn trip_count(&mut self) -> Result<(), RepairError> {
        let step = self.ops.pop().and_then(Op::constant).unwrap_or_default();
        self.stack.pop();
        if step < 0 {
            self.step(Op::Unary(UnaryOp::Neg), None, None)?;
        }
        self.step(Op::Constu(step.unsigned_abs() as u64), None, None)?;
        self.binary(BinaryOp::Div, None, Unsigned)
    }

    fn binary(
        &mut self,
        op: BinaryOp,
        before: Option<Op>,
        division: Signedness,
    ) -> Result<(), RepairError> {
        let (left, right) = (self.entry(1).meaning, self.entry(0).meaning);
        let masks_itself = matches!((op, left, right),
            (BinaryOp::And, Meaning::Ir(bits), Meaning::Constant(value, Unsigned))
                if bits <= self.address_bits && value as u128 == mask(bits));
        let literal = masks_itself || left == Meaning::Literal || right == Meaning::Literal;
        let shuffled = matches!(before, Some(Op::Stack(_)));
        let signedness = match (op, right) {
            (BinaryOp::Div, _) => Some(division),
            (BinaryOp::Mod, _) => Some(if literal { Unsigned } else { Signed }),
            _ if !op.is_ordering() => None,
            _ if literal || shuffled => Some(Signed),
            (_, Meaning::Constant(_, spelling)) => Some(spelling),
            _ => return Err(RepairError::LostSignedness),
        };
        let width = self.joint_width(op, literal)?;
        let natural = if op == BinaryOp::Mod { Unsigned } else { Signed };
        let reads_top = !op.is_modular() && op != BinaryOp::Shl;
        match width {
            Some(bits) => {
                for depth in [0, 1] {
                    self.widen(depth, bits, literal && !masks_itself);
                    let typed = self.stack.iter().rev().take(2).any(|entry| entry.typed.is_some());
                    let is_count = op.is_shift() && depth == 0;
                    if reads_top || is_count || bits > self.address_bits || masks_itself && typed {
                        self.cast(depth, bits, signedness, natural);
                    }
                }
                self.match_types(bits);
            }
            None if reads_top => return Err(RepairError::UnknownWidth),
            // The count of a shift has upper bits of its own.
            None if op == BinaryOp::Shl && right == Meaning::Unknown => {
                return Err(RepairError::UnknownWidth);
            }
            None => {}
        }

        self.ops.push(Op::Binary(op));
        let count = self.stack.pop().and_then(|entry| entry.typed).filter(|_| !op.is_shift());
        let typed = if op.is_compare() { None } else { self.entry(0).typed.or(count) };
        let meaning = match width {
            _ if op.is_compare() && (literal || shuffled) => Meaning::Literal,
            _ if op.is_compare() => Meaning::Ir(1),
            Some(bits) if literal && bits <= self.address_bits => Meaning::Literal,
            Some(bits) => Meaning::Ir(bits),
            None => Meaning::Unknown,
        };
        *self.entry(0) = Entry { meaning, typed };
        if masks_itself && typed.is_some() {
            self.force(0, typed.map_or(0, |(bits, _)| bits), Unsigned);
            self.force(0, self.address_bits, Unsigned);
        }
        Ok(())
    }

    /// The width at which the top two entries meet, if it is known.
    fn joint_width(&mut self, op: BinaryOp, literal: bool) -> Result<Option<u32>, RepairError> {
        let (left, right) = (self.width(1), self.width(0));
        let unknown =
            self.stack.iter().rev().take(2).any(|entry| entry.meaning == Meaning::Unknown);
        match (left, right) {
            _ if literal && unknown => Err(RepairError::UnknownWidth),
            _ if literal => Ok(left.max(right)),
            // Address arithmetic truncates a wide index. It extends a narrow one before scaling it,
            // but in the expression that looks the same as a product at the narrow width.
            (Some(left), Some(right)) if left < right && op == BinaryOp::Plus => Ok(Some(left)),
            (Some(left), Some(right)) if left != right => Err(RepairError::MixedWidths),
            _ => Ok(left.or(right)),
        }
    }

    /// Converts an IR value that is combined with a literal entry to that entry's type.
    fn widen(&mut self, depth: usize, bits: u32, literal: bool) {
        if literal && let Some(width) = self.width(depth).filter(|&width| width < bits) {
            self.force(depth, width, Unsigned);
            self.force(depth, bits, Unsigned);
        }
    }

    /// Leaves no typed entry among the top two with a width other than `bits`.
    fn match_types(&mut self, bits: u32) {
        for depth in [0, 1] {
            if self.entry(depth).typed.is_some_and(|(own, _)| own != bits) {
                self.force(depth, bits, Unsigned);
            }
        }
    }

    fn entry(&mut self, depth: usize) -> &mut Entry {
        let index = self.stack.len() - 1 - depth;
        &mut self.stack[index]
    }

    fn width(&mut self, depth: usize) -> Option<u32> {
        match self.entry(depth).meaning {
            Meaning::Ir(bits) => Some(bits),
            Meaning::Literal => Some(self.address_bits),
            Meaning::Constant(..) | Meaning::Unknown => None,
        }
    }

    /// Makes an entry exactly `bits` wide, and of this signedness if it matters. An untyped entry
    /// counts as having the `natural` one.
    fn cast(&mut self, depth: usize, bits: u32, wanted: Option<Signedness>, natural: Signedness) {
        let Entry { meaning, typed } = *self.entry(depth);
        let (own_bits, own_sign) = typed.unwrap_or((self.address_bits, natural));
        let fits = own_bits == bits && wanted.is_none_or(|wanted| wanted == own_sign);
        if !fits && !matches!(meaning, Meaning::Constant(..)) {
            self.force(depth, bits, wanted.unwrap_or(Unsigned));
        }
    }

    /// Gives the top or the second entry exactly this type.
    fn force(&mut self, depth: usize, bits: u32, signedness: Signedness) {
        if self.entry(depth).typed.replace((bits, signedness)) == Some((bits, signedness)) {
            return;
        }
        let (convert, swap) = (Op::Convert { bits, signedness }, Op::Stack(StackOp::Swap));
        match self.ops.last() {
            _ if depth == 0 => self.ops.push(convert),
            Some(last) if last.stack_effect() == (0, 1) => {
                self.ops.insert(self.ops.len() - 1, convert);
            }
            _ => self.ops.extend([swap, convert, swap]),
        }
    }
}
