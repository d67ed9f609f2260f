//! DWARF expressions as bytes, with gaps for what only LLVM can write. `cpp/Expressions.h` fills those.

use crate::wire::Writer;
use smallvec::SmallVec;
use varloc_dwarf::gimli::leb128::write::Leb128;
use varloc_dwarf::gimli::{self as dw, DwOp};
use varloc_dwarf::location::{self, Piece, Step};
use varloc_expr::{BaseType, Dialect, DwarfOp, Fragment};

/// The length of a list entry's expression has 16 bits before version 5. A reference takes at most 16 bytes.
const MAX_BYTES: usize = u16::MAX as usize / 17;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Expression {
    bytes: SmallVec<[u8; 16]>,
    /// Each with the number of bytes before it.
    references: Vec<(usize, Reference)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Reference {
    /// An operation that pushes the address of the global with this name.
    Symbol(u32),
    /// The offset of a base type, by its encoding and its size in bytes.
    Type(dw::DwAte, u8),
    /// The offset of a procedure that does nothing.
    Nothing,
    /// The offset of the function's object with this number.
    Object(u32),
}

/// What the unit's readers take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub(crate) version: u16,
    /// Whether operations of later versions are forbidden.
    pub(crate) is_strict: bool,
    /// Whether an expression may refer to an entry. gdb misreads that in a split unit.
    pub(crate) has_references: bool,
    /// Whether gdb is the debugger, so that what only it reads is worth writing.
    pub(crate) is_for_gdb: bool,
    /// Whether the program is loaded at the addresses that it was linked for.
    pub(crate) is_static: bool,
}

/// What is known of a variable's type.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    pub(crate) bits: Option<u64>,
    /// A bit for each of the first 64 bytes that is in no member.
    pub(crate) padding: u64,
}

impl Layout {
    fn is_padding(self, part: Fragment) -> bool {
        part.end() <= 512
            && (part.offset / 8..part.end().div_ceil(8)).all(|it| self.padding >> it & 1 == 1)
    }
}

/// A frame base: what a register holds, plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameBase {
    pub(crate) register: u16,
    pub(crate) addend: i64,
}

#[derive(Clone, Copy)]
pub(crate) struct Encoder {
    pub(crate) format: Format,
    pub(crate) dialect: Dialect,
    /// What to write in place of the frame base, where the function's entry has another than ours.
    pub(crate) base: Option<FrameBase>,
}

impl Format {
    pub(crate) fn has_addresses(self) -> bool {
        self.is_static || self.has_extensions()
    }

    /// Whether what lldb does not read may be used, such as implicit pointers.
    pub(crate) fn has_extensions(self) -> bool {
        self.is_for_gdb && self.has_references && self.version >= 4 + u16::from(self.is_strict)
    }
}

impl Encoder {
    pub(crate) fn location(self, pieces: &[Piece], layout: Layout) -> Option<Expression> {
        let mut out = Expression::default();
        location::describe(pieces, layout.bits, self.dialect, |step| {
            self.step(step, layout, &mut out)
        })?;
        Some(out).filter(|it| it.bytes.len() <= MAX_BYTES)
    }

    pub(crate) fn value(self, program: &[DwarfOp]) -> Option<Expression> {
        let mut out = Expression::default();
        program.iter().try_for_each(|&op| self.op(op, &mut out)).map(|()| out)
    }

    fn step(self, step: Step<'_>, layout: Layout, out: &mut Expression) -> Option<()> {
        let has_values = self.format.version >= 4 || !self.format.is_strict;
        match step {
            Step::Register(number) => out.register(number),
            Step::Program(ops, _) => ops.iter().try_for_each(|&op| self.op(op, out))?,
            Step::StackValue if has_values => out.op(dw::DW_OP_stack_value, []),
            Step::ImplicitValue(bytes) if has_values => {
                out.op(dw::DW_OP_implicit_value, [Leb128::unsigned(bytes.len() as u64)]);
                out.bytes.extend_from_slice(bytes);
            }
            Step::ImplicitPointer { variable, offset } => {
                out.op(dw::DW_OP_implicit_pointer, []);
                out.refer(Reference::Object(variable));
                out.bytes.extend_from_slice(Leb128::signed(offset).bytes());
            }
            // lldb shows zeros for a missing `DW_OP_piece`, but refuses the variable in this form.
            Step::Hole(hole) if layout.is_padding(hole) => {
                self.step(Step::Piece { bits: hole.bits, offset: 0 }, layout, out)?
            }
            Step::Hole(hole) => out.op(dw::DW_OP_bit_piece, [hole.bits, 0].map(Leb128::unsigned)),
            Step::Piece { bits, offset: 0 } if bits.is_multiple_of(8) => {
                out.op(dw::DW_OP_piece, [Leb128::unsigned(bits / 8)]);
            }
            Step::Piece { bits, offset } => {
                out.op(dw::DW_OP_bit_piece, [bits, offset.into()].map(Leb128::unsigned));
            }
            Step::StackValue | Step::ImplicitValue(_) => return None,
        }
        Some(())
    }

    fn op(self, op: DwarfOp, out: &mut Expression) -> Option<()> {
        match op {
            DwarfOp::Simple(code) => out.bytes.push(code),
            DwarfOp::Constu(value) => out.numbered(dw::DW_OP_lit0, dw::DW_OP_constu, value),
            DwarfOp::Consts(value) => out.op(dw::DW_OP_consts, [Leb128::signed(value)]),
            DwarfOp::PlusUconst(value) => out.op(dw::DW_OP_plus_uconst, [Leb128::unsigned(value)]),
            DwarfOp::Pick(0) => out.op(dw::DW_OP_dup, []),
            DwarfOp::Pick(1) => out.op(dw::DW_OP_over, []),
            DwarfOp::Pick(depth) => out.bytes.extend([dw::DW_OP_pick.0, depth]),
            DwarfOp::DerefSize(bytes) => out.bytes.extend([dw::DW_OP_deref_size.0, bytes]),
            DwarfOp::BaseRegister(number, offset) => {
                out.numbered(dw::DW_OP_breg0, dw::DW_OP_bregx, number.into());
                out.bytes.extend_from_slice(Leb128::signed(offset).bytes());
            }
            DwarfOp::FrameBase(offset) => match self.base {
                Some(FrameBase { register, addend }) => {
                    self.op(DwarfOp::BaseRegister(register, addend.wrapping_add(offset)), out)?;
                }
                None => out.op(dw::DW_OP_fbreg, [Leb128::signed(offset)]),
            },
            DwarfOp::EntryValue(number) => {
                let is_standard = self.format.version >= 5;
                let code =
                    if is_standard { dw::DW_OP_entry_value } else { dw::DW_OP_GNU_entry_value };
                let inner = Expression::of_register(number).bytes;
                out.op(code, [Leb128::unsigned(inner.len() as u64)]);
                out.bytes.extend(inner);
            }
            DwarfOp::TypedRegister(number, ty) => {
                out.op(dw::DW_OP_regval_type, [Leb128::unsigned(number.into())]);
                out.refer(self.base_type(ty));
            }
            DwarfOp::Convert(None) => out.op(dw::DW_OP_convert, [Leb128::unsigned(0)]),
            DwarfOp::Convert(Some(ty)) => {
                out.op(dw::DW_OP_convert, []);
                out.refer(self.base_type(ty));
            }
            DwarfOp::Symbol(name) => {
                // lldb does not add the load address to a value, but it gives up at a call.
                if !self.format.is_static {
                    out.op(dw::DW_OP_call2, []);
                    out.refer(Reference::Nothing);
                }
                out.refer(Reference::Symbol(name));
            }
            DwarfOp::WideEntryValue(_) | DwarfOp::XDerefSize(_) => return None,
        }
        Some(())
    }

    fn base_type(self, ty: BaseType) -> Reference {
        let (encoding, bytes) = location::base_type(ty, (self.dialect.address_bits / 8) as u8);
        Reference::Type(encoding, bytes)
    }
}

impl Expression {
    pub(crate) fn of_register(number: u16) -> Expression {
        let mut out = Expression::default();
        out.register(number);
        out
    }

    /// Whether it may be an attribute. The size of a type's offset is not known in time for that, and
    /// debuggers take a variable that has only an address for a static one.
    pub(crate) fn is_plain(&self) -> bool {
        self.references.is_empty()
    }

    pub(crate) fn write(&self, out: &mut Writer) {
        let mut done = 0;
        for &(at, reference) in &self.references {
            out.bytes(&self.bytes[std::mem::replace(&mut done, at)..at]);
            let words = match reference {
                Reference::Symbol(name) => [1, name],
                Reference::Type(encoding, bytes) => {
                    [2, u16::from_be_bytes([bytes, encoding.0]).into()]
                }
                Reference::Nothing => [3, 0],
                Reference::Object(number) => [4, number],
            };
            words.into_iter().for_each(|it| out.word(it));
        }
        out.bytes(&self.bytes[done..]);
        out.word(0);
    }

    fn op<const N: usize>(&mut self, op: DwOp, operands: [Leb128; N]) {
        self.bytes.push(op.0);
        operands.iter().for_each(|it| self.bytes.extend_from_slice(it.bytes()));
    }

    /// An operation that has a short form for the numbers below 32.
    fn numbered(&mut self, short: DwOp, long: DwOp, number: u64) {
        match number {
            ..32 => self.bytes.push(short.0 + number as u8),
            _ => self.op(long, [Leb128::unsigned(number)]),
        }
    }

    fn register(&mut self, number: u16) {
        self.numbered(dw::DW_OP_reg0, dw::DW_OP_regx, number.into());
    }

    fn refer(&mut self, reference: Reference) {
        self.references.push((self.bytes.len(), reference));
    }
}

#[test]
fn gimli_reads_back_each_operation() {
    let format = Format {
        version: 5,
        is_strict: false,
        has_references: true,
        is_for_gdb: true,
        is_static: true,
    };
    let encoder = Encoder { format, dialect: Dialect::new(64, 5, false), base: None };
    let encoding = dw::Encoding { format: dw::Format::Dwarf32, version: 5, address_size: 8 };
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let (number, small) = (random.u16(..70), random.u8(1..9));
        let value = random.i64(..) >> random.u32(..64);
        let (register, base_type) = (dw::Register(number), dw::UnitOffset(0));
        let (op, expected) = match random.u8(..6) {
            0 => (
                DwarfOp::Constu(value as u64),
                dw::Operation::UnsignedConstant { value: value as u64 },
            ),
            1 => (DwarfOp::Consts(value), dw::Operation::SignedConstant { value }),
            2 => (DwarfOp::Pick(small - 1), dw::Operation::Pick { index: small - 1 }),
            3 => (DwarfOp::FrameBase(value), dw::Operation::FrameOffset { offset: value }),
            4 => (
                DwarfOp::DerefSize(small),
                dw::Operation::Deref { base_type, size: small, space: false },
            ),
            _ => (
                DwarfOp::BaseRegister(number, value),
                dw::Operation::RegisterOffset { register, offset: value, base_type },
            ),
        };
        let encoded = encoder.value(&[op]).unwrap();
        let mut rest = dw::EndianSlice::new(&encoded.bytes, dw::LittleEndian);
        assert_eq!((dw::Operation::parse(&mut rest, encoding).unwrap(), rest.len()), (expected, 0));
    }
}
