//! Lowers an expression to DWARF operations that mean the same in every debugger.
//!
//! The expression is translated to a graph of fixed-width integer terms (`translate`), which is
//! simplified as it is built (`term`). The graph is split into address-sized words where possible
//! (`slice`), and written as a stack program with only the masks that it needs (`emit`).

mod emit;
mod formula;
mod slice;
mod term;
mod translate;
mod write;

pub use formula::{Formula, Node, Written};

use crate::typing::Type;
use crate::{BinaryOp, Expr, Invalid, Kind, MAX_BITS, Op, Signedness, StackOp};
use smallvec::{SmallVec, smallvec};
use term::{Term, Terms};

/// The deepest that operations may nest, after simplification, in an expression that is lowered.
pub const MAX_DEPTH: u32 = 400;

/// The DWARF that a consumer reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialect {
    /// The width of an address: 16, 32 or 64.
    pub address_bits: u32,
    /// The DWARF version. Typed operations need version 5.
    pub version: u16,
    /// Whether the most significant byte comes first in memory.
    pub big_endian: bool,
    /// The address space in which [`InputSource::Frame`] is read, if not the default one.
    pub frame_space: Option<u32>,
}

/// An operand as the machine holds it: the low `bits` of `source + addend`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Where the bits come from.
    pub source: InputSource,
    /// The operand's width.
    pub bits: u32,
    /// Added to the source, wrapping.
    pub addend: i64,
}

/// Something that a DWARF expression can read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputSource {
    /// The content of a register, from bit `offset` up.
    Register {
        /// The DWARF register number.
        number: u16,
        /// The width of the whole register.
        register_bits: u32,
        /// The first bit, from the least significant.
        offset: u32,
        /// Whether it is read as it was on entry to the function.
        on_entry: bool,
    },
    /// Memory at this many bytes from the frame base.
    Frame(i64),
    /// The frame base itself.
    FrameBase,
    /// An address that the caller writes itself, by its number for that: see [`DwarfOp::Symbol`].
    Symbol(u32),
    /// The untyped entry that these operations leave.
    Program(Program),
    /// The memory at the address that these operations leave.
    Memory(Program),
    /// A constant.
    Constant(u128),
    /// Several inputs side by side, least significant first.
    Parts(Vec<Input>),
}

/// A DWARF operation, apart from its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DwarfOp {
    /// An operation without arguments, by its `DW_OP_*` code.
    Simple(u8),
    /// `DW_OP_constu`, or a shorter form of it.
    Constu(u64),
    /// `DW_OP_consts`.
    Consts(i64),
    /// `DW_OP_plus_uconst`.
    PlusUconst(u64),
    /// `DW_OP_pick`, or a shorter form of it.
    Pick(u8),
    /// `DW_OP_deref_size`.
    DerefSize(u8),
    /// `DW_OP_xderef_size`.
    XDerefSize(u8),
    /// `DW_OP_bregx`, or a shorter form of it: a register's number and an offset.
    BaseRegister(u16, i64),
    /// `DW_OP_fbreg`.
    FrameBase(i64),
    /// `DW_OP_entry_value` of a register.
    EntryValue(u16),
    /// `DW_OP_regval_type`.
    TypedRegister(u16, BaseType),
    /// `DW_OP_entry_value` of a [`DwarfOp::TypedRegister`] with [`BaseType::U64`].
    WideEntryValue(u16),
    /// `DW_OP_convert` to a base type, or to the generic one.
    Convert(Option<BaseType>),
    /// Pushes the address that [`InputSource::Symbol`] stands for.
    Symbol(u32),
}

/// A base type that typed operations refer to, and that the caller adds to the unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BaseType {
    /// Unsigned, and as wide as an address.
    Word,
    /// Unsigned, of 64 bits.
    U64,
    /// Signed, of 64 bits.
    I64,
    /// An IEEE float of 32 bits.
    F32,
    /// An IEEE float of 64 bits.
    F64,
}

/// A run of DWARF operations that leaves one entry on the stack.
pub type Program = SmallVec<[DwarfOp; 4]>;

/// A variable's location in DWARF's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lowered {
    /// The variable is in memory, at the address that the program computes.
    Memory(Program),
    /// The variable has this value.
    Constant(u128),
    /// The variable's value is these words side by side, least significant first.
    Value(SmallVec<[Word; 1]>),
}

/// A computed part of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Word {
    /// The width of the part.
    pub bits: u32,
    /// Leaves an entry whose low bits are the part.
    pub program: Program,
}

/// Why an expression cannot be written exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LowerError {
    /// The expression is malformed.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The operand with this index was not given.
    #[error("operand {0} was not given")]
    MissingOperand(u32),
    /// Widths are out of range, or do not fit together.
    #[error("the widths of the operands, the operations and the variable do not fit together")]
    Widths,
    /// The computation needs integers wider than this DWARF version has.
    #[error("the computation is too wide for this version of DWARF")]
    TooWide,
    /// Operations nest deeper than [`MAX_DEPTH`], or the program would be too long.
    #[error("the expression is too complex")]
    TooComplex,
    /// An implicit pointer, a bare register, or the entry value of something that is no register.
    #[error("an operation has no exact form in DWARF")]
    Unsupported,
}

impl Dialect {
    /// The dialect of a unit with these properties.
    pub fn new(address_bits: u32, version: u16, big_endian: bool) -> Dialect {
        Dialect { address_bits, version, big_endian, frame_space: None }
    }

    fn has_types(self) -> bool {
        self.version >= 5
    }
}

impl Expr {
    /// Lowers the expression for a variable or fragment of `bits`, if that is known.
    ///
    /// The result is never a register location: a caller checks [`Kind::Operand`] for that.
    pub fn lower(
        &self,
        inputs: &[Input],
        bits: Option<u64>,
        dialect: Dialect,
    ) -> Result<Lowered, LowerError> {
        if let Some(lowered) = self.lower_offset(inputs, bits, dialect) {
            return Ok(lowered);
        }
        let mut terms = Terms::new(dialect)?;
        let (result, ty) = translate::expression(&mut terms, self, inputs)?;
        let word_bits = dialect.address_bits;
        if self.kind() == Kind::Memory {
            let address = terms.resize(result, word_bits, ty.extension());
            return emit::program(&terms, address).map(Lowered::Memory);
        }
        let bits = bits.unwrap_or(ty.defaulted().bits(word_bits).into());
        // An untyped result says nothing of the bits above an address.
        let limit = if ty == Type::Untyped { word_bits } else { MAX_BITS };
        if !(1..=limit.into()).contains(&bits) {
            return Err(LowerError::Widths);
        }
        let bits = bits as u32;
        let value = terms.resize(result, bits, ty.extension());
        if let Term::Constant(constant) = terms.term(value) {
            return Ok(Lowered::Constant(constant));
        }
        let words: SmallVec<[_; 2]> = (0..bits)
            .step_by(word_bits as usize)
            .map(|offset| terms.slice(value, offset, word_bits.min(bits - offset)))
            .collect();
        let words =
            if words.iter().any(|&word| terms.is_typed(word)) { smallvec![value] } else { words };
        let word = |id| Ok(Word { bits: terms.bits(id), program: emit::program(&terms, id)? });
        words.into_iter().map(word).collect::<Result<_, _>>().map(Lowered::Value)
    }

    /// Lowers the expression to a program that leaves the value itself on the stack, as call sites
    /// want it. A value in memory is read, as `bits` wide.
    pub fn lower_value(
        &self,
        inputs: &[Input],
        bits: u32,
        dialect: Dialect,
    ) -> Result<Program, LowerError> {
        let mut terms = Terms::new(dialect)?;
        let (mut value, ty) = translate::expression(&mut terms, self, inputs)?;
        if !(1..=64).contains(&bits) {
            return Err(LowerError::Widths);
        }
        if self.kind() == Kind::Memory {
            let address = terms.resize(value, dialect.address_bits, ty.extension());
            value = terms.load(address, bits.div_ceil(8));
        }
        let value = terms.resize(value, bits, ty.extension());
        let value = terms.resize(value, terms.stack_bits(bits), Signedness::Unsigned);
        emit::program(&terms, value)
    }

    /// The common case, without terms: a whole register or the frame base, plus a constant.
    fn lower_offset(
        &self,
        inputs: &[Input],
        bits: Option<u64>,
        dialect: Dialect,
    ) -> Option<Lowered> {
        let word = dialect.address_bits;
        let input = inputs.first().filter(|input| input.bits == word && matches!(word, 32 | 64))?;
        let in_memory = self.memory_offset();
        let offset = in_memory.or_else(|| self.as_offset())?.wrapping_add(input.addend);
        let offset = crate::bits::signed(offset as u128, word) as i64;
        let program = smallvec![match input.source {
            InputSource::Register { number, register_bits, offset: 0, on_entry: false }
                if register_bits == word =>
            {
                DwarfOp::BaseRegister(number, offset)
            }
            InputSource::FrameBase => DwarfOp::FrameBase(offset),
            _ => return None,
        }];
        if in_memory.is_some() {
            return Some(Lowered::Memory(program));
        }
        (bits == Some(word.into())).then(|| Lowered::Value(smallvec![Word { bits: word, program }]))
    }
}

impl DwarfOp {
    /// The operations that put the address before them in an address space.
    pub fn address_space(space: u32) -> [DwarfOp; 3] {
        let [swap, read] = [Op::Stack(StackOp::Swap), Op::XDeref].map(DwarfOp::simple);
        [DwarfOp::Constu(space.into()), swap, read]
    }

    /// Whether the operation takes an address space.
    pub fn takes_address_space(self) -> bool {
        matches!(self, DwarfOp::XDerefSize(_)) || self == DwarfOp::simple(Op::XDeref)
    }

    fn binary(op: BinaryOp) -> DwarfOp {
        DwarfOp::simple(Op::Binary(op))
    }

    fn simple(op: Op) -> DwarfOp {
        DwarfOp::Simple(crate::code::plain_code(op) as u8)
    }
}
