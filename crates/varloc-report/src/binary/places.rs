//! Writes a DWARF location as people would.

use super::Reader;
use crate::model::{LocationKind, State};
use gimli::{
    AttributeValue, Expression, Operation, Register, UnitOffset, UnitRef, constants as dw,
};
use object::Architecture;
use varloc_expr::infix::{Stack, Term};
use varloc_expr::{BinaryOp, Op, StackOp, UnaryOp};

/// How deeply entry values may nest.
const MAX_DEPTH: usize = 4;
/// The first register number by which the plugin names an argument that is not passed.
const UNPASSED: u16 = 16000;

pub(super) struct Printer<'u, 'a> {
    unit: UnitRef<'u, Reader<'a>>,
    architecture: Architecture,
}

/// A simple location description that is being read.
#[derive(Default)]
struct Piece {
    stack: Stack,
    /// Unless it is in memory.
    kind: Option<LocationKind>,
    has_operations: bool,
    reads_state: bool,
    has_entry_value: bool,
    is_obscure: bool,
}

impl Piece {
    fn finish(mut self) -> Option<(LocationKind, String)> {
        let kind = match self.kind {
            _ if !self.has_operations => return None,
            _ if self.has_entry_value => LocationKind::EntryValue,
            Some(LocationKind::Computed) if !self.reads_state => LocationKind::Constant,
            kind => kind.unwrap_or(LocationKind::Memory),
        };
        let text = match (self.stack.0.pop().filter(|_| !self.is_obscure), self.kind) {
            (Some(term), Some(_)) => term.to_string(),
            (Some(address), None) => address.content().to_string(),
            (None, Some(_)) => "a long computation".into(),
            (None, None) => "memory at a computed address".into(),
        };
        Some((kind, text))
    }
}

impl<'u, 'a> Printer<'u, 'a> {
    pub(super) fn new(unit: UnitRef<'u, Reader<'a>>, architecture: Architecture) -> Self {
        Printer { unit, architecture }
    }

    pub(super) fn constant(&self, value: &AttributeValue<Reader<'a>>) -> State {
        let location = match (value.udata_value(), value.sdata_value(), value) {
            (Some(number), ..) => Term::number(number.into()).to_string(),
            (_, Some(number), _) => number.to_string(),
            (.., AttributeValue::Block(bytes)) => number(*bytes).to_string(),
            _ => "a constant".into(),
        };
        State::Located { kind: LocationKind::Constant, location }
    }

    /// `None` if no part of the variable has a place.
    pub(super) fn location(&self, expression: Expression<Reader<'a>>) -> Option<State> {
        let (mut operations, mut piece) =
            (expression.operations(self.unit.encoding()), Piece::default());
        let (mut pieces, mut offset) = (Vec::new(), 0u64);
        loop {
            match operations.next() {
                Ok(Some(Operation::Piece { size_in_bits, .. })) => {
                    let bits = offset..offset.saturating_add(size_in_bits);
                    offset = bits.end;
                    let finished = std::mem::take(&mut piece).finish();
                    pieces.extend(
                        finished.map(|(kind, text)| (kind, format!("{text} for bits {bits:?}"))),
                    );
                }
                Ok(Some(operation)) => self.add(&mut piece, operation, 0),
                Ok(None) => break,
                Err(_) => {
                    (piece.has_operations, piece.is_obscure) = (true, true);
                    break;
                }
            }
        }
        if pieces.is_empty() {
            return piece.finish().map(|(kind, location)| State::Located { kind, location });
        }
        let has_entry_value = pieces.iter().any(|it| it.0 == LocationKind::EntryValue);
        let kind = if has_entry_value { LocationKind::EntryValue } else { LocationKind::Pieces };
        let texts: Vec<_> = pieces.into_iter().map(|it| it.1).collect();
        Some(State::Located { kind, location: texts.join("; ") })
    }

    fn add(&self, piece: &mut Piece, operation: Operation<Reader<'a>>, depth: usize) {
        piece.has_operations = true;
        piece.is_obscure |= self.run(piece, operation, depth).is_none();
    }

    fn run(&self, piece: &mut Piece, operation: Operation<Reader<'a>>, depth: usize) -> Option<()> {
        use Operation as O;
        if let Some(op) = on_stack(&operation, self.unit.address_size()) {
            piece.reads_state |= matches!(op, Op::Deref | Op::DerefSize(_) | Op::XDeref);
            return piece.stack.run(op);
        }
        let stack = &mut piece.stack.0;
        let (term, kind) = match operation {
            O::Register { register } => (self.register(register), Some(LocationKind::Register)),
            O::ImplicitValue { data } => (number(data), Some(LocationKind::Constant)),
            O::ImplicitPointer { .. } => (
                Term::name("a pointer to a variable that is not in memory"),
                Some(LocationKind::Computed),
            ),
            O::RegisterOffset { register, offset, .. } => {
                (self.register(register).plus(offset.into()), None)
            }
            O::FrameOffset { offset } => (Term::name("frame").plus(offset.into()), None),
            O::CallFrameCFA => (Term::name("cfa"), None),
            O::Address { address } => (Term::name(format!("{address:#x}")), None),
            O::AddressIndex { index } | O::ConstantIndex { index } => {
                (Term::name(format!("{:#x}", self.unit.address(index).ok()?)), None)
            }
            O::TLS => (Term::name(format!("tls({})", stack.pop()?)), None),
            O::ParameterRef { .. } => {
                piece.has_entry_value = true;
                (Term::name("entry(an argument)"), None)
            }
            O::EntryValue { expression } => {
                piece.has_entry_value = true;
                let (mut inner, mut own) =
                    (Expression(expression).operations(self.unit.encoding()), Piece::default());
                while let Some(operation) = inner.next().ok().filter(|_| depth < MAX_DEPTH)? {
                    self.run(&mut own, operation, depth + 1)?;
                }
                (Term::name(format!("entry({})", own.stack.0.pop()?)), None)
            }
            _ => return self.rearrange(piece, operation),
        };
        stack.push(term);
        (piece.kind, piece.reads_state) = (kind.or(piece.kind), true);
        Some(())
    }

    fn rearrange(&self, piece: &mut Piece, operation: Operation<Reader<'a>>) -> Option<()> {
        let stack = &mut piece.stack.0;
        match operation {
            Operation::StackValue => piece.kind = Some(LocationKind::Computed),
            Operation::Drop => drop(stack.pop()?),
            Operation::Pick { index } => stack.push(stack.iter().nth_back(index.into())?.clone()),
            Operation::TypedLiteral { value, .. } => stack.push(number(value)),
            Operation::Convert { base_type } | Operation::Reinterpret { base_type } => {
                let (top, ty) = (stack.pop()?, self.type_name(base_type));
                stack.push(if let Some(ty) = ty { top.cast(&ty) } else { top });
            }
            // The plugin calls an empty procedure, to keep lldb from reading what follows.
            Operation::Nop | Operation::Uninitialized | Operation::Call { .. } => {}
            _ => {
                piece.reads_state = true;
                return None;
            }
        }
        Some(())
    }

    fn type_name(&self, offset: UnitOffset) -> Option<String> {
        let entry = self.unit.entry(offset).ok()?;
        let letter = match entry.attr_value(dw::DW_AT_encoding)? {
            AttributeValue::Encoding(dw::DW_ATE_float) => 'f',
            AttributeValue::Encoding(dw::DW_ATE_signed | dw::DW_ATE_signed_char) => 'i',
            _ => 'u',
        };
        Some(format!(
            "{letter}{}",
            u32::from(entry.attr_value(dw::DW_AT_byte_size)?.u8_value()?) * 8
        ))
    }

    fn register(&self, register: Register) -> Term {
        let name = match self.architecture {
            Architecture::X86_64 | Architecture::X86_64_X32 => {
                gimli::X86_64::register_name(register)
            }
            Architecture::I386 => gimli::X86::register_name(register),
            Architecture::Aarch64 => gimli::AArch64::register_name(register),
            Architecture::Arm => gimli::Arm::register_name(register),
            Architecture::Riscv32 | Architecture::Riscv64 => gimli::RiscV::register_name(register),
            _ => None,
        };
        Term::name(match (name, register.0.checked_sub(UNPASSED)) {
            (Some(name), _) => name.to_lowercase(),
            (None, Some(number)) => format!("argument {}", number / 4 + 1),
            (None, None) => format!("reg{}", register.0),
        })
    }
}

/// The bytes of a constant, as a number in hexadecimal.
fn number(bytes: Reader<'_>) -> Term {
    const MAX_BYTES: usize = 32;
    let mut digits: Vec<_> = bytes.iter().take(MAX_BYTES).map(|it| format!("{it:02x}")).collect();
    if gimli::Reader::endian(&bytes) == gimli::RunTimeEndian::Little {
        digits.reverse();
    }
    Term::name(if bytes.len() > MAX_BYTES {
        "a long constant".into()
    } else {
        format!("0x{}", digits.concat())
    })
}

/// The operation, if it is one that debug expressions have too.
fn on_stack(operation: &Operation<Reader<'_>>, address_size: u8) -> Option<Op> {
    use Operation as O;
    Some(Op::Binary(match *operation {
        O::UnsignedConstant { value } => return Some(Op::Constu(value)),
        O::SignedConstant { value } => return Some(Op::Consts(value)),
        O::PlusConstant { value } => return Some(Op::PlusUconst(value)),
        O::Deref { space: true, .. } => return Some(Op::XDeref),
        O::Deref { size, base_type, .. } if size == address_size || base_type.0 != 0 => {
            return Some(Op::Deref);
        }
        O::Deref { size, .. } => return Some(Op::DerefSize(size)),
        O::Swap => return Some(Op::Stack(StackOp::Swap)),
        O::Rot => return Some(Op::Stack(StackOp::Rot)),
        O::Abs => return Some(Op::Unary(UnaryOp::Abs)),
        O::Neg => return Some(Op::Unary(UnaryOp::Neg)),
        O::Not => return Some(Op::Unary(UnaryOp::Not)),
        O::And => BinaryOp::And,
        O::Div => BinaryOp::Div,
        O::Minus => BinaryOp::Minus,
        O::Mod => BinaryOp::Mod,
        O::Mul => BinaryOp::Mul,
        O::Or => BinaryOp::Or,
        O::Plus => BinaryOp::Plus,
        O::Shl => BinaryOp::Shl,
        O::Shr => BinaryOp::Shr,
        O::Shra => BinaryOp::Shra,
        O::Xor => BinaryOp::Xor,
        O::Eq => BinaryOp::Eq,
        O::Ge => BinaryOp::Ge,
        O::Gt => BinaryOp::Gt,
        O::Le => BinaryOp::Le,
        O::Lt => BinaryOp::Lt,
        O::Ne => BinaryOp::Ne,
        _ => return None,
    }))
}
