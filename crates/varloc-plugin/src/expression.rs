//! DWARF expressions as bytes, with gaps for what only LLVM can write. `cpp/Expressions.h` fills those.

use crate::wire::Writer;
use varloc_dwarf::gimli as dw;
use varloc_dwarf::gimli::leb128::write::Leb128;
use varloc_dwarf::location::{self, Bytecode, Piece, Step};
use varloc_expr::{BaseType, Dialect, DwarfOp, Fragment};

/// The length of a list entry's expression has 16 bits before version 5. A reference takes at most 16 bytes.
const MAX_BYTES: usize = u16::MAX as usize / 17;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Expression(Bytecode<Reference>);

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
        let mut out = Bytecode::default();
        location::describe(pieces, layout.bits, self.dialect, |step| {
            self.step(step, layout, &mut out)
        })?;
        (out.bytes().len() <= MAX_BYTES).then_some(Expression(out))
    }

    pub(crate) fn value(self, program: &[DwarfOp]) -> Option<Expression> {
        let mut out = Bytecode::default();
        program.iter().try_for_each(|&op| self.op(op, &mut out)).map(|()| Expression(out))
    }

    fn step(self, step: Step<'_>, layout: Layout, out: &mut Bytecode<Reference>) -> Option<()> {
        let has_values = self.format.version >= 4 || !self.format.is_strict;
        match step {
            Step::Register(number) => out.register(number),
            Step::Program(ops, _) => ops.iter().try_for_each(|&op| self.op(op, out))?,
            Step::StackValue if has_values => out.op(dw::DW_OP_stack_value, []),
            Step::ImplicitValue(bytes) if has_values => out.implicit_value(bytes),
            Step::ImplicitPointer { variable, offset } => {
                out.op(dw::DW_OP_implicit_pointer, []);
                out.refer(Reference::Object(variable));
                out.extend(Leb128::signed(offset).bytes());
            }
            // lldb shows zeros for a missing `DW_OP_piece`, but refuses the variable in this form.
            Step::Hole(hole) if layout.is_padding(hole) => out.piece(hole.bits, 0),
            Step::Hole(hole) => out.op(dw::DW_OP_bit_piece, [hole.bits, 0].map(Leb128::unsigned)),
            Step::Piece { bits, offset } => out.piece(bits, offset),
            Step::StackValue | Step::ImplicitValue(_) => return None,
        }
        Some(())
    }

    fn op(self, op: DwarfOp, out: &mut Bytecode<Reference>) -> Option<()> {
        match op {
            DwarfOp::FrameBase(offset) if let Some(FrameBase { register, addend }) = self.base => {
                self.op(DwarfOp::BaseRegister(register, addend.wrapping_add(offset)), out)?;
            }
            DwarfOp::TypedRegister(number, ty) => {
                out.op(dw::DW_OP_regval_type, [Leb128::unsigned(number.into())]);
                out.refer(self.base_type(ty));
            }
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
            DwarfOp::XDerefSize(_) => return None,
            _ => out.plain(op, self.format.version)?,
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
        let mut out = Bytecode::default();
        out.register(number);
        Expression(out)
    }

    /// Whether it may be an attribute. The size of a type's offset is not known in time for that, and
    /// debuggers take a variable that has only an address for a static one.
    pub(crate) fn is_plain(&self) -> bool {
        self.0.references().len() == 0
    }

    pub(crate) fn write(&self, out: &mut Writer) {
        for (bytes, reference) in self.0.parts() {
            out.bytes(bytes);
            let words = match reference.copied() {
                None => return out.word(0),
                Some(Reference::Symbol(name)) => [1, name],
                Some(Reference::Type(encoding, bytes)) => {
                    [2, u16::from_be_bytes([bytes, encoding.0]).into()]
                }
                Some(Reference::Nothing) => [3, 0],
                Some(Reference::Object(number)) => [4, number],
            };
            words.into_iter().for_each(|it| out.word(it));
        }
    }
}
