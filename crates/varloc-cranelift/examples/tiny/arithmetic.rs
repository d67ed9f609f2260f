//! The language's operators and conversions as Cranelift's instructions.

use crate::syntax::{INT, Operator, Type};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use cranelift_frontend::FunctionBuilder;

pub(crate) fn machine_type(ty: Type) -> ir::Type {
    match ty {
        Type::Float(32) => types::F32,
        Type::Float(_) => types::F64,
        Type::Signed(bits) | Type::Unsigned(bits) => ir::Type::int(bits).unwrap_or(types::I64),
    }
}

/// Between an integer and a float, a value goes through `i64`.
pub(crate) fn convert(
    builder: &mut FunctionBuilder<'_>,
    value: Value,
    from: Type,
    to: Type,
) -> Value {
    let (old, new) = (machine_type(from), machine_type(to));
    match (from, to) {
        _ if old == new => value,
        (Type::Float(32), Type::Float(_)) => builder.ins().fpromote(new, value),
        (Type::Float(_), Type::Float(_)) => builder.ins().fdemote(new, value),
        (Type::Float(_), _) => {
            let value = builder.ins().fcvt_to_sint_sat(types::I64, value);
            convert(builder, value, INT, to)
        }
        (_, Type::Float(_)) => {
            let value = convert(builder, value, from, INT);
            builder.ins().fcvt_from_sint(new, value)
        }
        _ if old.bits() > new.bits() => builder.ins().ireduce(new, value),
        (Type::Signed(_), _) => builder.ins().sextend(new, value),
        _ => builder.ins().uextend(new, value),
    }
}

/// `None` if the type has no such operator.
pub(crate) fn apply(
    builder: &mut FunctionBuilder<'_>,
    operator: Operator,
    ty: Type,
    [a, b]: [Value; 2],
) -> Option<Value> {
    use {Operator::*, Type::*};
    let ins = builder.ins();
    let value = match (operator, ty) {
        (Equal, Float(_)) => ins.fcmp(FloatCC::Equal, a, b),
        (NotEqual, Float(_)) => ins.fcmp(FloatCC::NotEqual, a, b),
        (Less, Float(_)) => ins.fcmp(FloatCC::LessThan, a, b),
        (Greater, Float(_)) => ins.fcmp(FloatCC::GreaterThan, a, b),
        (Add, Float(_)) => ins.fadd(a, b),
        (Sub, Float(_)) => ins.fsub(a, b),
        (Mul, Float(_)) => ins.fmul(a, b),
        (Div, Float(_)) => ins.fdiv(a, b),
        (_, Float(_)) | (Div | Rem, Signed(128) | Unsigned(128)) => return None,
        (Equal, _) => ins.icmp(IntCC::Equal, a, b),
        (NotEqual, _) => ins.icmp(IntCC::NotEqual, a, b),
        (Less, Signed(_)) => ins.icmp(IntCC::SignedLessThan, a, b),
        (Less, _) => ins.icmp(IntCC::UnsignedLessThan, a, b),
        (Greater, Signed(_)) => ins.icmp(IntCC::SignedGreaterThan, a, b),
        (Greater, _) => ins.icmp(IntCC::UnsignedGreaterThan, a, b),
        (Or, _) => ins.bor(a, b),
        (Xor, _) => ins.bxor(a, b),
        (And, _) => ins.band(a, b),
        (Left, _) => ins.ishl(a, b),
        (Right, Signed(_)) => ins.sshr(a, b),
        (Right, _) => ins.ushr(a, b),
        (Add, _) => ins.iadd(a, b),
        (Sub, _) => ins.isub(a, b),
        (Mul, _) => ins.imul(a, b),
        (Div, Signed(_)) => ins.sdiv(a, b),
        (Div, _) => ins.udiv(a, b),
        (Rem, Signed(_)) => ins.srem(a, b),
        (Rem, _) => ins.urem(a, b),
    };
    let is_truth = matches!(operator, Equal | NotEqual | Less | Greater);
    Some(if is_truth { convert(builder, value, Unsigned(8), ty) } else { value })
}
