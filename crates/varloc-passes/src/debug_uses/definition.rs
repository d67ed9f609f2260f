//! Describes an instruction to `varloc-salvage`.

use super::DebugContext;
use varloc_ir::ssa::{
    BinaryOp, BlockId, Body, CastOp, Constant, Def, FloatOp, FloatType, InstId, IntPredicate, Op,
    Type, TypeId, Types, ValueId,
};
use varloc_salvage::{Binary, Cast, Compare, Definition, Index, Operand, Unary, ValueClass};

type Described = Option<Definition<ValueId>>;

/// `None` for a value that is undefined, or has no size.
pub(crate) fn operand(
    body: &Body<'_>,
    context: &DebugContext<'_>,
    value: ValueId,
) -> Option<Operand<ValueId>> {
    let ty = body.ty(value);
    let bits = context.layout.of(body.types(), ty)?.bits.try_into().ok()?;
    let class = match (body.def(value), body.types().get(ty)) {
        (Def::Constant(Constant::Undef | Constant::Poison), _) => return None,
        (&Def::Constant(Constant::Int(number) | Constant::Float(number)), _) => {
            return Some(Operand::constant(number, bits));
        }
        (Def::Constant(Constant::Null), Type::Pointer { space: 0, .. }) => {
            return Some(Operand::constant(0, bits));
        }
        (&Def::Argument(at), Type::Int(_)) if body.arguments()[at].1.zeroext => {
            ValueClass::ZeroExtended
        }
        (_, Type::Pointer { .. }) if context.options.any_address_size => ValueClass::Pointer,
        (_, Type::Int(_) | Type::Pointer { .. }) => ValueClass::Integer,
        _ => ValueClass::Float,
    };
    Some(Operand::Value { value, bits, class })
}

/// `None` for an instruction that cannot be described.
pub(crate) fn definition_of(body: &Body<'_>, context: &DebugContext<'_>, id: InstId) -> Described {
    let inst = body.inst(id);
    let at = |index: usize| operand(body, context, *inst.operands.get(index)?);
    if inst.op == Op::Freeze {
        return at(0).map(Definition::Same);
    }
    // The lanes of a vector are not the bits of one number.
    let is_vector = |ty| matches!(body.types().get(ty), Type::Vector { .. });
    if is_vector(inst.ty) || inst.operands.iter().any(|&value| is_vector(body.ty(value))) {
        return None;
    }
    Some(match &inst.op {
        Op::Binary(op) => Definition::Binary(binary(*op), at(0)?, at(1)?),
        Op::ICmp(predicate) => Definition::Compare(compare(*predicate), at(0)?, at(1)?),
        Op::Float(FloatOp::Neg) if is_ieee(body, inst.ty) => {
            Definition::Unary(Unary::FloatNeg, at(0)?)
        }
        Op::Select => Definition::Select { condition: at(0)?, if_true: at(1)?, if_false: at(2)? },
        // Whether these extend or truncate is not known yet.
        Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr)
            if context.options.any_address_size =>
        {
            return None;
        }
        Op::Cast(op) => cast(*op, at(0)?, context.layout.of(body.types(), inst.ty)?.bits)?,
        Op::GetElementPtr(element) => address(body, context, *element, &inst.operands)?,
        Op::Call(_) => intrinsic(body, context, id)?,
        Op::ExtractValue(indices) => {
            let &[index] = &indices[..] else { return None };
            checked_arithmetic(body, context, body.defining_inst(*inst.operands.first()?)?, index)?
        }
        Op::Phi => phi(body, context, id)?,
        _ => return None,
    })
}

fn is_ieee(body: &Body<'_>, ty: TypeId) -> bool {
    matches!(body.types().get(ty), Type::Float(FloatType::Float | FloatType::Double))
}

fn cast(op: CastOp, from: Operand<ValueId>, bits: u64) -> Described {
    Some(match op {
        CastOp::Bitcast | CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr
            if u64::from(from.bits()) == bits =>
        {
            Definition::Same(from)
        }
        CastOp::Trunc | CastOp::ZExt | CastOp::PtrToInt | CastOp::IntToPtr => {
            Definition::Cast(Cast::Unsigned, from)
        }
        CastOp::SExt => Definition::Cast(Cast::Signed, from),
        CastOp::UiToFp => Definition::Cast(Cast::UnsignedToFloat, from),
        CastOp::SiToFp => Definition::Cast(Cast::SignedToFloat, from),
        _ => return None,
    })
}

pub(super) fn address(
    body: &Body<'_>,
    context: &DebugContext<'_>,
    element: TypeId,
    operands: &[ValueId],
) -> Described {
    let (types, layout) = (body.types(), context.layout);
    let (&pointer, steps) = operands.split_first()?;
    let moves = steps.iter().any(|&step| body.as_int(step) != Some(0));
    if moves && context.options.any_address_size && !has_one_layout(types, element, 0) {
        return None;
    }
    let space = types.address_space(body.ty(pointer))?;
    let base =
        operand(body, context, pointer).filter(|base| base.bits() == layout.index_bits(space))?;
    let (mut ty, mut offset, mut indices) = (element, 0i64, Vec::new());
    for (depth, &step) in steps.iter().enumerate() {
        if depth > 0 && matches!(types.get(ty), Type::Struct { .. }) {
            let field = body.as_int(step)?.try_into().ok()?;
            offset = offset.wrapping_add_unsigned(layout.field_offset(types, ty, field)?);
            ty = types.element(ty, field)?;
            continue;
        }
        ty = if depth > 0 { types.element(ty, 0)? } else { ty };
        let scale = layout.of(types, ty)?.size.try_into().ok()?;
        match body.as_signed(step) {
            Some(count) => offset = offset.wrapping_add((count as i64).wrapping_mul(scale)),
            None => indices.push(Index { value: operand(body, context, step)?, scale }),
        }
    }
    Some(if offset == 0 && indices.is_empty() {
        Definition::Same(base)
    } else {
        Definition::Address { base, offset, indices }
    })
}

/// Whether every machine lays a type out alike. They differ in pointers and in aligning wide numbers.
fn has_one_layout(types: &Types, ty: TypeId, depth: u32) -> bool {
    const DEEPEST: u32 = 8;
    match types.get(ty) {
        Type::Int(8 | 16 | 32) | Type::Float(FloatType::Float) => true,
        Type::Int(64) | Type::Float(FloatType::Double) => depth == 0,
        Type::Array { element, .. } => has_one_layout(types, element, depth),
        Type::Struct { fields, .. } => {
            depth < DEEPEST && fields.iter().all(|&it| has_one_layout(types, it, depth + 1))
        }
        _ => false,
    }
}

fn intrinsic(body: &Body<'_>, context: &DebugContext<'_>, id: InstId) -> Described {
    let at = |index: usize| operand(body, context, *body.inst(id).arguments().get(index)?);
    let unary = |op| Some(Definition::Unary(op, at(0)?));
    let binary = |op| Some(Definition::Binary(op, at(0)?, at(1)?));
    let funnel =
        |left| Some(Definition::FunnelShift { high: at(0)?, low: at(1)?, count: at(2)?, left });
    match body.intrinsic(id)?.split('.').next()? {
        "smin" => binary(Binary::SignedMin),
        "smax" => binary(Binary::SignedMax),
        "umin" => binary(Binary::UnsignedMin),
        "umax" => binary(Binary::UnsignedMax),
        "abs" => unary(Unary::Abs),
        "bswap" => unary(Unary::SwapBytes),
        "ctpop" => unary(Unary::CountOnes),
        "ctlz" => unary(Unary::LeadingZeros),
        "cttz" => unary(Unary::TrailingZeros),
        "fabs" if is_ieee(body, body.inst(id).ty) => unary(Unary::FloatAbs),
        "fshl" => funnel(true),
        "fshr" => funnel(false),
        "expect" => at(0).map(Definition::Same),
        _ => None,
    }
}

/// One field of the result of an operation that also says whether it overflowed.
fn checked_arithmetic(
    body: &Body<'_>,
    context: &DebugContext<'_>,
    call: InstId,
    field: u32,
) -> Described {
    let (name, _) = body.intrinsic(call)?.split_once(".with.overflow")?;
    let &[left, right] = body.inst(call).arguments() else { return None };
    let (left, right) = (operand(body, context, left)?, operand(body, context, right)?);
    Some(match (name, field) {
        ("sadd" | "uadd", 0) => Definition::Binary(Binary::Add, left, right),
        ("ssub" | "usub", 0) => Definition::Binary(Binary::Sub, left, right),
        ("smul" | "umul", 0) => Definition::Binary(Binary::Mul, left, right),
        ("sadd", 1) => Definition::Compare(Compare::SignedAddOverflows, left, right),
        ("uadd", 1) => Definition::Compare(Compare::UnsignedAddOverflows, left, right),
        ("ssub", 1) => Definition::Compare(Compare::SignedSubOverflows, left, right),
        ("usub", 1) => Definition::Compare(Compare::UnsignedLess, left, right),
        _ => return None,
    })
}

/// A phi of one value, or the end of an `if` with or without `else`.
fn phi(body: &Body<'_>, context: &DebugContext<'_>, id: InstId) -> Described {
    let (inst, join) = (body.inst(id), body.block_of(id)?);
    let at = |index: usize| operand(body, context, inst.operands[index]);
    let (first, second) = match inst.blocks[..] {
        [from] if from != join => return at(0).map(Definition::Same),
        [first, second] => (first, second),
        _ => return None,
    };
    // The block with the conditional branch, and the successor by which it leads to this edge.
    let origin = |from: BlockId| {
        let mut predecessors = body.predecessors(from);
        match (body.successors(from).len(), predecessors.next(), predecessors.next()) {
            (1, Some(head), None) => (head, from),
            _ => (from, join),
        }
    };
    let ((head, first_way), (other_head, second_way)) = (origin(first), origin(second));
    let branch = body.inst(body.terminator(head)?);
    if head != other_head || head == join || first_way == second_way || branch.op != Op::CondBr {
        return None;
    }
    let (if_true, if_false) =
        if branch.blocks[0] == first_way { (at(0)?, at(1)?) } else { (at(1)?, at(0)?) };
    Some(Definition::Select {
        condition: operand(body, context, branch.operands[0])?,
        if_true,
        if_false,
    })
}

pub(crate) fn binary(op: BinaryOp) -> Binary {
    match op {
        BinaryOp::Add => Binary::Add,
        BinaryOp::Sub => Binary::Sub,
        BinaryOp::Mul => Binary::Mul,
        BinaryOp::UDiv => Binary::UnsignedDiv,
        BinaryOp::SDiv => Binary::SignedDiv,
        BinaryOp::URem => Binary::UnsignedRem,
        BinaryOp::SRem => Binary::SignedRem,
        BinaryOp::Shl => Binary::ShiftLeft,
        BinaryOp::LShr => Binary::LogicalShiftRight,
        BinaryOp::AShr => Binary::ArithmeticShiftRight,
        BinaryOp::And => Binary::And,
        BinaryOp::Or => Binary::Or,
        BinaryOp::Xor => Binary::Xor,
    }
}

pub(crate) fn compare(predicate: IntPredicate) -> Compare {
    match predicate {
        IntPredicate::Eq => Compare::Equal,
        IntPredicate::Ne => Compare::NotEqual,
        IntPredicate::Ugt => Compare::UnsignedGreater,
        IntPredicate::Uge => Compare::UnsignedGreaterOrEqual,
        IntPredicate::Ult => Compare::UnsignedLess,
        IntPredicate::Ule => Compare::UnsignedLessOrEqual,
        IntPredicate::Sgt => Compare::SignedGreater,
        IntPredicate::Sge => Compare::SignedGreaterOrEqual,
        IntPredicate::Slt => Compare::SignedLess,
        IntPredicate::Sle => Compare::SignedLessOrEqual,
    }
}
