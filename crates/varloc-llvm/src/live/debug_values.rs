//! Converts a location to the operands and expression of a `DBG_VALUE`.

use crate::mir::Function;
use varloc_core::{Location, Operand, Reg, Source};
use varloc_expr::{BinaryOp, Expr, Fragment, Kind, Op};
use varloc_live::LiveRange;
use varloc_text::{DebugOperand, DebugValue};

/// The debug values that state a range's location. `base` is a register that points into the frame,
/// with its distance from the frame base.
pub(super) fn debug_values<'a>(
    function: &Function<'a>,
    range: &LiveRange,
    base: Option<(Reg, i64)>,
) -> Vec<DebugValue<'a>> {
    let writer = ValueWriter { function, range, base };
    let written = match &range.location.operands[..] {
        [Operand { source: Source::Parts(parts), addend: 0, .. }] => writer.parts(parts),
        _ => writer.whole(&range.location).map(|value| vec![value]),
    };
    written.unwrap_or_else(|| vec![unavailable(function, range)])
}

/// The debug value that ends a range.
pub(super) fn unavailable<'a>(function: &Function<'a>, range: &LiveRange) -> DebugValue<'a> {
    let variable = &function.instances.variables[range.variable];
    DebugValue {
        operands: vec![DebugOperand::None],
        list: false,
        indirect: false,
        variable: variable.node,
        expr: Expr::default().with_fragment(range.location.expr.fragment()),
        location: variable.location,
    }
}

struct ValueWriter<'f, 'a> {
    function: &'f Function<'a>,
    range: &'f LiveRange,
    base: Option<(Reg, i64)>,
}

impl<'a> ValueWriter<'_, 'a> {
    /// A value in several places becomes one fragment for each.
    fn parts(&self, parts: &[Operand]) -> Option<Vec<DebugValue<'a>>> {
        let expr = &self.range.location.expr;
        if expr.kind() != Kind::Operand || self.function.context.target.abi().big_endian {
            return None;
        }
        let mut offset = expr.fragment().map_or(0, |whole| whole.offset);
        let values = parts.iter().map(|part| {
            let fragment = Fragment { offset, bits: part.bits.into() };
            offset = fragment.end();
            self.whole(&Location {
                expr: expr.with_fragment(Some(fragment)),
                ..Location::of(part.clone())
            })
        });
        values.collect()
    }

    fn whole(&self, Location { expr, operands }: &Location) -> Option<DebugValue<'a>> {
        let mut value = unavailable(self.function, self.range);
        let plain = expr.kind() == Kind::Operand;
        if let [Operand { source: Source::Frame(offset), addend: 0, .. }] = operands[..]
            && plain
        {
            let (operand, ops) = self.frame_address(offset)?;
            (value.operands, value.indirect) = (vec![operand], true);
            value.expr = Expr::new(ops, expr.fragment());
            return Some(value);
        }

        let reads: Vec<_> =
            operands.iter().map(|operand| self.read(operand)).collect::<Option<_>>()?;
        let mut ops = Vec::new();
        value.list = expr.is_variadic();
        if !value.list {
            ops.extend(reads.first().iter().flat_map(|(_, ops)| ops));
        }
        for &op in expr.ops() {
            ops.push(op);
            if let Op::Arg(index) = op {
                ops.extend(&reads.get(index as usize)?.1);
            }
        }
        // LLVM takes an entry value only at the start of a plain `DBG_VALUE`.
        if ops.iter().skip(usize::from(!value.list)).any(|&op| op == Op::EntryValue) {
            return None;
        }
        if plain && !ops.is_empty() {
            ops.push(Op::StackValue);
        }
        value.expr = Expr::new(ops, expr.fragment());
        value.operands = reads.into_iter().map(|(operand, _)| operand).collect();
        if value.operands.is_empty() {
            value.operands.push(DebugOperand::Immediate(0));
        }
        Some(value)
    }

    /// A MIR operand, and the operations that get the operand's value from it.
    fn read(&self, operand: &Operand) -> Option<(DebugOperand<'a>, Vec<Op>)> {
        let name = |reg| DebugOperand::Register(self.function.context.target.registers().name(reg));
        let (base, mut ops) = match operand.source {
            Source::Register(reg) => (name(reg), Vec::new()),
            Source::EntryValue(reg) => (name(reg), vec![Op::EntryValue]),
            Source::FrameBase => return self.frame_address(operand.addend),
            Source::Frame(offset) => {
                let (base, mut ops) = self.frame_address(offset)?;
                let fits = operand.bits <= self.function.context.target.abi().address_bits;
                ops.push(Op::DerefSize(fits.then_some(operand.bits.div_ceil(8) as u8)?));
                (base, ops)
            }
            Source::Constant(value) => {
                let unused = 64u32.saturating_sub(operand.bits).min(63);
                // A byte is left as it is, because it may be a boolean.
                let extended =
                    if unused >= 56 { value as i64 } else { (value << unused) as i64 >> unused };
                (DebugOperand::Immediate(extended), Vec::new())
            }
            Source::WideConstant(ref bytes) if bytes.len() <= 16 => {
                let value =
                    bytes.iter().rev().fold(0u128, |value, &byte| value << 8 | u128::from(byte));
                (DebugOperand::Typed(format!("i{} {value}", bytes.len() * 8)), Vec::new())
            }
            _ => return None,
        };
        ops.extend(add(operand.addend));
        Some((base, ops))
    }

    fn frame_address(&self, offset: i64) -> Option<(DebugOperand<'a>, Vec<Op>)> {
        let (reg, own) = self.base?;
        let name = self.function.context.target.registers().name(reg);
        Some((DebugOperand::Register(name), add(offset.checked_sub(own)?)))
    }
}

fn add(addend: i64) -> Vec<Op> {
    match addend {
        0 => Vec::new(),
        1.. => vec![Op::PlusUconst(addend.unsigned_abs())],
        _ => vec![Op::Constu(addend.unsigned_abs()), Op::Binary(BinaryOp::Minus)],
    }
}
