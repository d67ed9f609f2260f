//! Programs that compute with floats, on DWARF 5's typed stack.
//!
//! LLVM's tools cannot decode `DW_OP_reinterpret`, `DW_OP_const_type` or `DW_OP_deref_type`, and
//! reject a unit that has one. So a float that is not in a register is built up from integers.

use super::piece::Describer;
use gimli::{DW_OP_and, DW_OP_div, DW_OP_eq, DW_OP_lt, DW_OP_minus, DW_OP_mul, DW_OP_ne};
use gimli::{DW_OP_or, DW_OP_plus, DW_OP_shl, DW_OP_shr, DW_OP_swap, DW_OP_xor, DwOp};
use varloc_core::{Location, Operand, Real, Source};
use varloc_expr::DwarfOp::{Consts, Constu, Convert, Pick};
use varloc_expr::{BaseType, BinaryOp, DwarfOp, Kind, Program};

const DOUBLE: DwarfOp = Convert(Some(BaseType::F64));

fn op(code: DwOp) -> DwarfOp {
    DwarfOp::Simple(code.0)
}

fn float_type(bits: u32) -> Option<BaseType> {
    [(32, BaseType::F32), (64, BaseType::F64)].into_iter().find(|it| it.0 == bits).map(|it| it.1)
}

impl Describer<'_> {
    /// Leaves a typed float, or an untyped integer if that is the result.
    pub(super) fn real(&self, real: &Real) -> Option<Program> {
        let mut out = Program::new();
        (self.dialect.version >= 5).then(|| self.push_real(real, &mut out))??;
        Some(out)
    }

    fn push_real(&self, real: &Real, out: &mut Program) -> Option<()> {
        let word = self.dialect.address_bits;
        match real {
            Real::Encoded { value, bits } => self.push_encoded(value, *bits, out)?,
            &Real::FromInteger { ref value, from, is_signed, bits } => {
                out.extend(self.low_bits(value, from)?);
                if from < word {
                    out.extend([Constu((1 << from) - 1), op(DW_OP_and)]);
                }
                match (is_signed, from < word) {
                    (true, true) => out.extend(
                        [DW_OP_xor, DW_OP_minus]
                            .into_iter()
                            .flat_map(|it| [Constu(1 << (from - 1)), op(it)]),
                    ),
                    (false, false) => out.push(Convert(Some(BaseType::Word))),
                    _ => {}
                }
                out.push(Convert(Some(float_type(bits)?)));
            }
            Real::Resized(inner, bits) => {
                self.push_real(inner, out)?;
                out.push(Convert(Some(float_type(*bits)?)));
            }
            // gdb negates by taking from zero, which loses the sign of a zero.
            Real::Negated(inner) => {
                self.push_real(inner, out)?;
                out.extend([Consts(-1), Convert(Some(float_type(inner.bits()?)?)), op(DW_OP_mul)]);
            }
            Real::Binary(binary, left, right) => {
                self.push_real(left, out)?;
                self.push_real(right, out)?;
                out.push(op(match binary {
                    BinaryOp::Plus => DW_OP_plus,
                    BinaryOp::Minus => DW_OP_minus,
                    BinaryOp::Mul => DW_OP_mul,
                    BinaryOp::Div => DW_OP_div,
                    BinaryOp::Lt => DW_OP_lt,
                    BinaryOp::Eq => DW_OP_eq,
                    _ => return None,
                }));
            }
            Real::ToSigned(inner) => {
                self.push_real(inner, out)?;
                out.extend([Convert(Some(BaseType::I64)), Convert(None)]);
            }
        }
        Some(())
    }

    fn push_encoded(&self, value: &Location, bits: u32, out: &mut Program) -> Option<()> {
        let ty = float_type(bits)?;
        match (&value.operands[..], value.expr.kind()) {
            (&[Operand { source: Source::Constant(value), addend: 0, .. }], Kind::Operand) => {
                let value = if bits == 32 {
                    f32::from_bits(value as u32).into()
                } else {
                    f64::from_bits(value)
                };
                push_constant(value, out)?;
            }
            (&[Operand { source: Source::Register(reg), addend: 0, .. }], Kind::Operand)
                if let [part] = self.registers.dwarf_parts(reg)?[..]
                    && part.offset == 0
                    && !self.dialect.big_endian =>
            {
                out.push(DwarfOp::TypedRegister(part.number, ty));
                return Some(());
            }
            _ => {
                out.extend(self.low_bits(value, bits)?);
                push_decoded(bits, out);
            }
        }
        out.extend((bits == 32).then_some(Convert(Some(ty))));
        Some(())
    }
}

/// Pushes a double as an odd integer and a power of two, in steps that a 32-bit stack can hold.
fn push_constant(value: f64, out: &mut Program) -> Option<()> {
    const STEP: u32 = 27;
    if value.to_bits() == 0 {
        out.extend([Constu(0), DOUBLE]);
        return Some(());
    }
    let significand = value.is_normal().then_some(value.to_bits() & ((1 << 52) - 1) | 1 << 52)?;
    let (odd, sign) = (significand >> significand.trailing_zeros(), value.signum() as i64);
    let exponent =
        (value.to_bits() >> 52 & 0x7ff) as i32 - 1075 + significand.trailing_zeros() as i32;
    let mut left = Some(exponent.unsigned_abs()).filter(|&it| it <= 6 * STEP)?;
    out.extend([Consts(sign * (odd % (1 << STEP)) as i64), DOUBLE]);
    if odd >> STEP != 0 {
        out.extend([
            Consts(sign * (odd >> STEP) as i64),
            DOUBLE,
            Constu(1 << STEP),
            DOUBLE,
            op(DW_OP_mul),
            op(DW_OP_plus),
        ]);
    }
    while left > 0 {
        out.extend([
            Constu(1 << left.min(STEP)),
            DOUBLE,
            op(if exponent < 0 { DW_OP_div } else { DW_OP_mul }),
        ]);
        left -= left.min(STEP);
    }
    Some(())
}

/// Replaces the encoding of a float by that float, as a double. An infinity or a NaN makes the
/// debugger divide by zero, and so give up.
fn push_decoded(bits: u32, out: &mut Program) {
    let (fraction, largest): (u64, u64) = if bits == 32 { (23, 0xff) } else { (52, 0x7ff) };
    let with = |value: u64, code| [Constu(value), op(code)];
    let power = [Constu(1), op(DW_OP_swap), op(DW_OP_shl), Convert(Some(BaseType::Word)), DOUBLE];
    let over_power = |exponent: u64| [Constu(1 << exponent), DOUBLE, op(DW_OP_div)];
    // The encoding, its magnitude, and the exponent `k`, counted from that of the subnormals.
    out.push(Pick(0));
    out.extend(with((1 << (bits - 1)) - 1, DW_OP_and));
    out.push(Pick(0));
    out.extend(with(fraction, DW_OP_shr));
    for (limit, then) in [(largest, DW_OP_div), (0, DW_OP_minus)] {
        out.extend([Pick(0), Constu(limit), op(DW_OP_ne), op(then)]);
    }
    // The significand, times two to the low five bits of `k`.
    out.extend([op(DW_OP_swap), Pick(1), Constu(fraction), op(DW_OP_shl), op(DW_OP_minus), DOUBLE]);
    out.extend(over_power(fraction - 2));
    out.extend([Pick(1), Constu(31), op(DW_OP_and)]);
    out.extend(power);
    // The rest of `k`, less the bias, by five squarings.
    out.extend([op(DW_OP_mul), op(DW_OP_swap), Constu(5), op(DW_OP_shr)]);
    out.extend(power);
    out.extend(over_power((largest + 1) / 64));
    out.extend([[Pick(0), op(DW_OP_mul)]; 5].into_iter().flatten());
    // The sign, as 1 or -1.
    out.extend([op(DW_OP_mul), op(DW_OP_swap), Constu((bits - 1).into()), op(DW_OP_shr)]);
    out.extend([
        Constu(1),
        op(DW_OP_and),
        op(gimli::DW_OP_neg),
        Constu(1),
        op(DW_OP_or),
        DOUBLE,
        op(DW_OP_mul),
    ]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Entry {
        Integer(i64),
        Unsigned(u64),
        Double(f64),
    }

    fn run(program: &[DwarfOp]) -> Option<f64> {
        let mut stack = Vec::new();
        for &step in program {
            let entry = match step {
                Constu(value) => Entry::Integer(value as i64),
                Consts(value) => Entry::Integer(value),
                Pick(depth) => stack[stack.len() - 1 - usize::from(depth)],
                _ => match (step, stack.pop().unwrap()) {
                    (DOUBLE, Entry::Integer(it)) => Entry::Double(it as f64),
                    (DOUBLE, Entry::Unsigned(it)) => Entry::Double(it as f64),
                    (Convert(_), Entry::Integer(it)) => Entry::Unsigned(it as u64),
                    (_, Entry::Integer(it)) if step == op(gimli::DW_OP_neg) => Entry::Integer(-it),
                    (DwarfOp::Simple(code), right) => {
                        match (DwOp(code), stack.pop().unwrap(), right) {
                            (gimli::DW_OP_swap, left, _) => {
                                stack.push(right);
                                left
                            }
                            (code, Entry::Integer(a), Entry::Integer(b)) => {
                                Entry::Integer(match code {
                                    gimli::DW_OP_and => a & b,
                                    gimli::DW_OP_or => a | b,
                                    gimli::DW_OP_shl => a << b,
                                    gimli::DW_OP_shr => (a as u64 >> b) as i64,
                                    gimli::DW_OP_ne => (a != b).into(),
                                    gimli::DW_OP_minus => a - b,
                                    gimli::DW_OP_div => a.checked_div(b)?,
                                    _ => panic!("{code}"),
                                })
                            }
                            (gimli::DW_OP_mul, Entry::Double(a), Entry::Double(b)) => {
                                Entry::Double(a * b)
                            }
                            (gimli::DW_OP_div, Entry::Double(a), Entry::Double(b)) => {
                                Entry::Double(a / b)
                            }
                            (gimli::DW_OP_plus, Entry::Double(a), Entry::Double(b)) => {
                                Entry::Double(a + b)
                            }
                            other => panic!("{other:?}"),
                        }
                    }
                    other => panic!("{other:?}"),
                },
            };
            stack.push(entry);
        }
        let [Entry::Double(result)] = stack[..] else { panic!("{stack:?}") };
        Some(result)
    }

    #[test]
    fn each_finite_float_is_built_exactly() {
        let (mut random, mut constants) = (fastrand::Rng::with_seed(11), 0);
        for _ in 0..20_000 {
            // Runs of zeros and ones give subnormals, infinities and short fractions.
            let middle = [random.u64(..), 0, u64::MAX][random.usize(..3)] >> random.u32(..14)
                << random.u32(..64);
            let encoded = middle ^ random.u64(..2) << 63 ^ random.u64(..2) << 62;
            for (bits, value) in
                [(64, f64::from_bits(encoded)), (32, f32::from_bits(encoded as u32).into())]
            {
                let mut program = Program::from_slice(&[Constu(encoded)]);
                push_decoded(bits, &mut program);
                assert_eq!(
                    run(&program).map(f64::to_bits),
                    value.is_finite().then_some(value.to_bits())
                );
                program.clear();
                if push_constant(value, &mut program).is_some() {
                    assert_eq!(run(&program).map(f64::to_bits), Some(value.to_bits()));
                    constants += 1;
                }
            }
        }
        assert!(constants > 5000, "{constants}");
    }
}
