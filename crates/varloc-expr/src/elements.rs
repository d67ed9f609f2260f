//! Decodes and encodes LLVM's form of an expression, a flat list of 64-bit elements.

use crate::{BinaryOp, Expr, Fragment, Op, Signedness, code};
use smallvec::{SmallVec, smallvec};

/// Why a list of elements is not an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("element {index}: expected {expected}")]
#[non_exhaustive]
pub struct DecodeError {
    /// The element at fault, or the length of the list if it ends too soon.
    pub index: usize,
    /// What should have been there.
    pub expected: &'static str,
}

impl Expr {
    /// Decodes LLVM's element list.
    ///
    /// `DW_OP_bit_piece` is read as a fragment. Until 2017 `DW_OP_plus` and `DW_OP_minus` took a
    /// constant: a list is read that way only if it is invalid in today's form.
    pub fn from_elements(elements: &[u64]) -> Result<Expr, DecodeError> {
        let modern = Expr::decode(elements, &|_| false);
        if modern.as_ref().is_ok_and(|expr| expr.validate().is_ok()) {
            return modern;
        }
        Expr::decode(elements, &|_| true)
            .ok()
            .filter(|expr| expr.validate().is_ok())
            .map_or(modern, Ok)
    }

    /// Decodes elements where it is known which `DW_OP_plus` and `DW_OP_minus` take a constant:
    /// those for whose next element `has_constant` holds.
    pub(crate) fn decode(
        elements: &[u64],
        has_constant: &dyn Fn(usize) -> bool,
    ) -> Result<Expr, DecodeError> {
        Decoder { elements, index: 0, has_constant }.expr()
    }

    /// Encodes the expression as LLVM 22's element list.
    pub fn to_elements(&self) -> Vec<u64> {
        self.encoded_ops().flatten().collect()
    }

    /// Each operation's code and arguments, the fragment included.
    pub(crate) fn encoded_ops(&self) -> impl Iterator<Item = SmallVec<[u64; 3]>> + '_ {
        let fragment =
            self.fragment().map(|part| smallvec![code::FRAGMENT, part.offset, part.bits]);
        self.ops().iter().map(|&op| encode(op)).chain(fragment)
    }
}

fn encode(op: Op) -> SmallVec<[u64; 3]> {
    let by_sign = |signedness, signed, unsigned| match signedness {
        Signedness::Signed => signed,
        Signedness::Unsigned => unsigned,
    };
    match op {
        Op::Arg(index) => smallvec![code::ARG, index.into()],
        Op::Constu(value) => smallvec![code::CONSTU, value],
        Op::Consts(value) => smallvec![code::CONSTS, value as u64],
        Op::Literal(value @ ..32) => smallvec![code::LIT0 + u64::from(value)],
        Op::Literal(value) => smallvec![code::CONSTU, value.into()],
        Op::PlusUconst(value) => smallvec![code::PLUS_UCONST, value],
        Op::DerefSize(bytes) => smallvec![code::DEREF_SIZE, bytes.into()],
        Op::Convert { bits, signedness } => {
            let encoding = by_sign(signedness, code::ATE_SIGNED, code::ATE_UNSIGNED);
            smallvec![code::CONVERT, bits.into(), encoding]
        }
        Op::ExtractBits { offset, bits, signedness } => {
            let code = by_sign(signedness, code::EXTRACT_BITS_SEXT, code::EXTRACT_BITS_ZEXT);
            smallvec![code, offset.into(), bits.into()]
        }
        Op::EntryValue => smallvec![code::ENTRY_VALUE, 1],
        Op::TagOffset(tag) => smallvec![code::TAG_OFFSET, tag],
        Op::Register(number @ ..32) => smallvec![code::REG0 + u64::from(number)],
        Op::Register(number) => smallvec![code::REGX, number.into()],
        Op::BaseRegister { number: number @ ..32, offset } => {
            smallvec![code::BREG0 + u64::from(number), offset as u64]
        }
        Op::BaseRegister { number, offset } => smallvec![code::BREGX, number.into(), offset as u64],
        _ => smallvec![code::plain_code(op)],
    }
}

struct Decoder<'a> {
    elements: &'a [u64],
    index: usize,
    has_constant: &'a dyn Fn(usize) -> bool,
}

impl Decoder<'_> {
    fn expr(mut self) -> Result<Expr, DecodeError> {
        let mut ops = SmallVec::<[Op; 16]>::new();
        let mut fragment = None;
        while let Some(&code) = self.elements.get(self.index) {
            // Old compilers wrote `DW_OP_stack_value` after the fragment.
            if fragment.is_some() && code::plain_op(code) != Some(Op::StackValue) {
                return Err(DecodeError {
                    index: self.index,
                    expected: "nothing after a fragment",
                });
            }
            self.index += 1;
            let old = self.index < self.elements.len() && (self.has_constant)(self.index);
            match code {
                code::FRAGMENT | code::BIT_PIECE => {
                    let offset = self.take("the fragment's offset in bits")?;
                    fragment = Some(Fragment { offset, bits: self.take("the fragment's size")? });
                }
                code::PLUS if old => ops.push(Op::PlusUconst(self.take("a constant")?)),
                code::MINUS if old => {
                    ops.extend([Op::Constu(self.take("a constant")?), Op::Binary(BinaryOp::Minus)]);
                }
                _ => ops.push(self.op(code)?),
            }
        }
        Ok(Expr::new(ops, fragment))
    }

    fn op(&mut self, code: u64) -> Result<Op, DecodeError> {
        Ok(match code {
            code::ARG => Op::Arg(self.take("an operand index")?),
            code::CONSTU => Op::Constu(self.take("a constant")?),
            code::CONSTS => Op::Consts(self.signed()?),
            code::PLUS_UCONST => Op::PlusUconst(self.take("a constant")?),
            code::DEREF_SIZE => Op::DerefSize(self.take("a size in bytes")?),
            code::TAG_OFFSET => Op::TagOffset(self.take("a tag")?),
            code::CONVERT => {
                let bits = self.take("a width in bits")?;
                let expected = "an integer encoding, such as DW_ATE_signed";
                let signedness = match self.take(expected)? {
                    code::ATE_SIGNED | code::ATE_SIGNED_CHAR => Signedness::Signed,
                    code::ATE_UNSIGNED | code::ATE_UNSIGNED_CHAR | code::ATE_BOOLEAN => {
                        Signedness::Unsigned
                    }
                    _ => return Err(self.rejected(expected)),
                };
                Op::Convert { bits, signedness }
            }
            code::EXTRACT_BITS_SEXT => self.extract_bits(Signedness::Signed)?,
            code::EXTRACT_BITS_ZEXT => self.extract_bits(Signedness::Unsigned)?,
            code::ENTRY_VALUE => {
                let expected = "1, the number of operations in an entry value";
                match self.take(expected)? {
                    1u64 => Op::EntryValue,
                    _ => return Err(self.rejected(expected)),
                }
            }
            code::LIT0..code::REG0 => Op::Literal((code - code::LIT0) as u8),
            code::REG0..code::BREG0 => Op::Register((code - code::REG0) as u16),
            code::BREG0..code::REGX => {
                Op::BaseRegister { number: (code - code::BREG0) as u16, offset: self.signed()? }
            }
            code::REGX => Op::Register(self.take("a register number")?),
            code::BREGX => {
                Op::BaseRegister { number: self.take("a register number")?, offset: self.signed()? }
            }
            _ => code::plain_op(code).ok_or(self.rejected("an operation"))?,
        })
    }

    fn extract_bits(&mut self, signedness: Signedness) -> Result<Op, DecodeError> {
        let offset = self.take("an offset in bits")?;
        Ok(Op::ExtractBits { offset, bits: self.take("a width in bits")?, signedness })
    }

    fn signed(&mut self) -> Result<i64, DecodeError> {
        self.take("a constant").map(u64::cast_signed)
    }

    fn take<T: TryFrom<u64>>(&mut self, expected: &'static str) -> Result<T, DecodeError> {
        let element = self.elements.get(self.index).copied();
        self.index += 1;
        element.and_then(|element| element.try_into().ok()).ok_or(self.rejected(expected))
    }

    /// An error at the element just taken.
    fn rejected(&self, expected: &'static str) -> DecodeError {
        DecodeError { index: self.index - 1, expected }
    }
}
