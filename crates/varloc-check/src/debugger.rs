//! Evaluates an expression as a debugger does once llc has emitted it.

use crate::value::{mask, signed};
use smallvec::SmallVec;
use varloc_expr::{BinaryOp, Op, Signedness, StackOp, UnaryOp};

/// The content of a register or a constant.
#[derive(Clone, Copy)]
pub(crate) struct Input {
    /// Its value, with whatever the machine has above `width`.
    pub(crate) bits: u128,
    pub(crate) width: u32,
}

/// What an expression says of its variable.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// Its low bits are those of this number.
    Value(u128),
    Memory(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Typing {
    /// It keeps all its bits until it is combined with an untyped entry, and is then address-sized.
    Constant,
    Untyped,
    Typed(Signedness),
}

#[derive(Clone, Copy)]
struct Entry {
    /// Extended to 128 bits, by the sign if the entry is signed or a negative constant.
    bits: u128,
    width: u32,
    typing: Typing,
}

impl Entry {
    fn new(bits: u128, width: u32, typing: Typing) -> Entry {
        let bits = match typing {
            Typing::Constant => bits,
            Typing::Typed(Signedness::Signed) => signed(bits, width) as u128,
            _ => bits & mask(width),
        };
        Entry { bits, width, typing }
    }

    /// An entry of the same type.
    fn with(self, bits: u128) -> Entry {
        let typing = if self.typing == Typing::Constant { Typing::Untyped } else { self.typing };
        Entry::new(bits, self.width, typing)
    }

    fn is_typed(self) -> bool {
        matches!(self.typing, Typing::Typed(_))
    }

    fn as_signed(self) -> i128 {
        signed(self.bits, self.width)
    }

    fn as_unsigned(self) -> u128 {
        self.bits & mask(self.width)
    }
}

/// Runs an expression. `None` means that the debugger shows no value.
///
/// `is_address` says that the result is an address even without a `DW_OP_deref`, as in
/// `#dbg_declare`. `load` reads so many bytes of memory.
pub(crate) fn locate(
    ops: &[Op],
    inputs: &[Input],
    is_address: bool,
    address_bits: u32,
    load: &dyn Fn(u64, u32) -> Option<u128>,
) -> Option<Location> {
    let untyped = |bits| Entry::new(bits, address_bits, Typing::Untyped);
    let constant = |bits| Entry::new(bits, address_bits, Typing::Constant);
    let input = |index: u32| {
        let Input { bits, width } = *inputs.get(index as usize)?;
        let wide = Entry::new(bits, width, Typing::Typed(Signedness::Unsigned));
        Some(if width > address_bits { wide } else { untyped(bits) })
    };
    let mut stack = SmallVec::<[Entry; 8]>::new();
    if !ops.iter().any(|op| matches!(op, Op::Arg(_))) {
        stack.extend(input(0));
    }
    // Without `DW_OP_stack_value`, a last `DW_OP_deref` is the debugger's own read of the variable.
    let (ops, is_address) = match ops {
        [ops @ .., Op::StackValue] => (ops, false),
        [ops @ .., Op::Deref] if !is_address => (ops, true),
        _ => (ops, is_address || computes_address(ops)),
    };
    for &op in ops {
        let entry = match op {
            Op::Arg(index) => input(index)?,
            Op::Constu(value) => constant(value.into()),
            Op::Consts(value) => constant(i128::from(value) as u128),
            Op::Literal(value) => constant(value.into()),
            Op::PlusUconst(value) => binary(BinaryOp::Plus, stack.pop()?, constant(value.into()))?,
            Op::Unary(op) => unary(op, stack.pop()?)?,
            Op::Binary(op) => {
                let right = stack.pop()?;
                let result = binary(op, stack.pop()?, right)?;
                if op.is_compare() { untyped(result.bits & 1) } else { result }
            }
            Op::Stack(op) => {
                shuffle(op, &mut stack)?;
                continue;
            }
            Op::Deref => untyped(load(untyped(stack.pop()?.bits).bits as u64, address_bits / 8)?),
            Op::DerefSize(size) => {
                untyped(load(untyped(stack.pop()?.bits).bits as u64, size.min(16).into())?)
            }
            Op::Convert { bits: width @ 1..=128, signedness } => {
                Entry::new(stack.pop()?.bits, width, Typing::Typed(signedness))
            }
            Op::ExtractBits { offset, bits: width @ 1..=128, signedness } => {
                let source = stack.pop()?;
                let field = source.bits.checked_shr(offset)?;
                source.with(Entry::new(field, width, Typing::Typed(signedness)).bits)
            }
            Op::TagOffset(_) => continue,
            _ => return None,
        };
        stack.push(entry);
    }
    let result = stack.pop()?.bits;
    Some(match is_address {
        true => Location::Memory(untyped(result).bits as u64),
        false => Location::Value(result),
    })
}

/// Whether the operations only name an operand.
pub(crate) fn is_plain(ops: &[Op]) -> bool {
    ops.iter().all(|op| matches!(op, Op::Arg(_) | Op::TagOffset(_) | Op::StackValue))
}

/// llc takes any arithmetic without `DW_OP_stack_value` for an address. Conversions are not that.
fn computes_address(ops: &[Op]) -> bool {
    let converts = |op: &Op| matches!(op, Op::Convert { .. } | Op::ExtractBits { .. });
    !is_plain(ops) && !ops.iter().any(converts)
}

fn shuffle(op: StackOp, stack: &mut SmallVec<[Entry; 8]>) -> Option<()> {
    let top = stack.pop()?;
    match op {
        StackOp::Dup => stack.extend([top, top]),
        StackOp::Over => stack.extend([top, *stack.last()?]),
        StackOp::Swap => stack.insert(stack.len().checked_sub(1)?, top),
        StackOp::Rot => stack.insert(stack.len().checked_sub(2)?, top),
        _ => return None,
    }
    Some(())
}

fn unary(op: UnaryOp, entry: Entry) -> Option<Entry> {
    Some(entry.with(match op {
        UnaryOp::Not => !entry.bits,
        UnaryOp::Neg => entry.bits.wrapping_neg(),
        UnaryOp::Abs if entry.typing == Typing::Typed(Signedness::Unsigned) => entry.bits,
        UnaryOp::Abs => entry.as_signed().unsigned_abs(),
        _ => return None,
    }))
}

fn binary(op: BinaryOp, left: Entry, right: Entry) -> Option<Entry> {
    if matches!(op, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Shra) {
        let adapts = left.typing == Typing::Constant && right.is_typed();
        let left = if adapts { right.with(left.bits) } else { left };
        let amount = Some(right.as_unsigned()).filter(|&it| it < left.width.into())?;
        return Some(left.with(match op {
            BinaryOp::Shl => left.bits << amount,
            BinaryOp::Shr => left.as_unsigned() >> amount,
            _ => (left.as_signed() >> amount) as u128,
        }));
    }
    if left.is_typed() && right.is_typed() && left.width != right.width {
        return None;
    }
    let model = if right.is_typed() && !left.is_typed() { right } else { left };
    let (left, right) = (model.with(left.bits), model.with(right.bits));
    let is_unsigned = model.typing == Typing::Typed(Signedness::Unsigned);
    let order = match is_unsigned {
        true => left.bits.cmp(&right.bits),
        false => left.as_signed().cmp(&right.as_signed()),
    };
    Some(model.with(match op {
        BinaryOp::Plus => left.bits.wrapping_add(right.bits),
        BinaryOp::Minus => left.bits.wrapping_sub(right.bits),
        BinaryOp::Mul => left.bits.wrapping_mul(right.bits),
        BinaryOp::Div if is_unsigned => left.bits.checked_div(right.bits)?,
        BinaryOp::Div => left.as_signed().checked_div(right.as_signed())? as u128,
        BinaryOp::Mod if is_unsigned || !model.is_typed() => left.bits.checked_rem(right.bits)?,
        BinaryOp::Mod => left.as_signed().checked_rem(right.as_signed())? as u128,
        BinaryOp::And => left.bits & right.bits,
        BinaryOp::Or => left.bits | right.bits,
        BinaryOp::Xor => left.bits ^ right.bits,
        BinaryOp::Eq => order.is_eq().into(),
        BinaryOp::Ne => order.is_ne().into(),
        BinaryOp::Lt => order.is_lt().into(),
        BinaryOp::Le => order.is_le().into(),
        BinaryOp::Gt => order.is_gt().into(),
        BinaryOp::Ge => order.is_ge().into(),
        _ => return None,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, bits: u128, width: u32, address_bits: u32) -> Option<Location> {
        let expr: varloc_expr::Expr = text.parse().unwrap();
        locate(expr.ops(), &[Input { bits, width }], false, address_bits, &|_, _| None)
    }

    #[test]
    fn untyped_arithmetic_gives_what_gdb_shows() {
        let minus_100 = (-100i32 as u32).into();
        let tenth = "DW_OP_constu, 10, DW_OP_div, DW_OP_stack_value";
        assert_eq!(read(tenth, minus_100, 32, 64), Some(Location::Value(429_496_719)));
        assert_eq!(read(tenth, minus_100, 32, 32), Some(Location::Value((-10i32 as u32).into())));
        let remainder = "DW_OP_constu, 7, DW_OP_mod, DW_OP_stack_value";
        assert_eq!(read(remainder, minus_100, 32, 32), Some(Location::Value(2)));
    }

    #[test]
    fn conversions_extend_by_their_source() {
        let text = "DW_OP_LLVM_convert, 5, DW_ATE_signed, DW_OP_LLVM_convert, 16, DW_ATE_unsigned";
        assert_eq!(read(text, 0x76, 32, 64), Some(Location::Value(0xfff6)));
    }

    #[test]
    fn a_shifted_constant_takes_the_type_of_the_amount() {
        let text = "DW_OP_constu, 8589934592, DW_OP_swap, DW_OP_shr, DW_OP_stack_value";
        assert_eq!(read(text, 1, 64, 32), Some(Location::Value(1 << 32)));
    }

    #[test]
    fn arithmetic_alone_is_an_address() {
        assert_eq!(read("DW_OP_plus_uconst, 4", 8, 32, 32), Some(Location::Memory(12)));
        assert_eq!(read("DW_OP_deref", 8, 32, 32), Some(Location::Memory(8)));
        assert_eq!(read("DW_OP_constu, 0, DW_OP_div", 8, 32, 32), None);
    }
}
