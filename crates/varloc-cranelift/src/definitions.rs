//! Translates Cranelift's instructions into the definitions of `varloc-salvage`, for the nodes of
//! `graph`.

use crate::graph::{Graph, Node};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{DataFlowGraph, Inst, InstructionData, Opcode};
use smallvec::SmallVec;
use varloc_salvage::{Binary, Cast, Compare, Definition, Operand, Unary};

/// The bits of the instruction's result, if it is a constant.
pub(crate) fn constant(dfg: &DataFlowGraph, inst: Inst) -> Option<u128> {
    dfg.inst_results(inst).first()?;
    Some(match dfg.insts[inst] {
        InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => (imm.bits() as u64).into(),
        InstructionData::UnaryIeee16 { imm, .. } => imm.bits().into(),
        InstructionData::UnaryIeee32 { imm, .. } => imm.bits().into(),
        InstructionData::UnaryIeee64 { imm, .. } => imm.bits().into(),
        InstructionData::UnaryConst { constant_handle, .. } => {
            u128::from_le_bytes(dfg.constants.get(constant_handle).as_slice().try_into().ok()?)
        }
        _ => return None,
    })
}

type Nodes = SmallVec<[Node; 3]>;

/// The results and operands of an instruction on scalars.
fn scalars(graph: &Graph, dfg: &DataFlowGraph, inst: Inst) -> Option<[Nodes; 2]> {
    let nodes = |values: &[_]| -> Option<Nodes> {
        let is_scalar = |value| {
            let ty = dfg.value_type(dfg.resolve_aliases(value));
            ty.is_int() || ty.is_float()
        };
        values.iter().map(|&value| graph.node(value).filter(|_| is_scalar(value))).collect()
    };
    Some([nodes(dfg.inst_results(inst))?, nodes(dfg.inst_args(inst))?])
}

/// Defines the instruction's results by its operands, if that can be done exactly.
pub(crate) fn add(graph: &mut Graph, dfg: &DataFlowGraph, inst: Inst) {
    let Some([results, operands]) = scalars(graph, dfg, inst) else { return };
    let (data, Some(&result)) = (&dfg.insts[inst], results.first()) else { return };
    let definition = match operands[..] {
        [operand] => unary(graph, data.opcode(), result, operand),
        [left, right] => binary(graph, data, left, right),
        [first, second, third] => ternary(graph, data.opcode(), [first, second, third]),
        _ => None,
    };
    if let Some(definition) = definition {
        graph.define(result, definition);
    }
    if let (Some(&second), Some(definition)) = (results.get(1), second(graph, data, &operands)) {
        graph.define(second, definition);
    }
}

fn unary(graph: &Graph, opcode: Opcode, result: Node, operand: Node) -> Option<Definition<Node>> {
    let (value, bits) = (graph.operand(operand), graph.nodes[result].bits);
    Some(match opcode {
        Opcode::Uextend | Opcode::Ireduce | Opcode::Isplit => {
            Definition::Cast(Cast::Unsigned, value)
        }
        Opcode::Sextend => Definition::Cast(Cast::Signed, value),
        Opcode::FcvtFromUint => Definition::Cast(Cast::UnsignedToFloat, value),
        Opcode::FcvtFromSint => Definition::Cast(Cast::SignedToFloat, value),
        Opcode::Bitcast => Definition::Same(value),
        Opcode::Ineg => Definition::Binary(Binary::Sub, Operand::constant(0, bits), value),
        Opcode::Bnot => Definition::Binary(Binary::Xor, value, Operand::constant(u128::MAX, bits)),
        Opcode::Iabs => Definition::Unary(Unary::Abs, value),
        Opcode::Bswap => Definition::Unary(Unary::SwapBytes, value),
        Opcode::Popcnt => Definition::Unary(Unary::CountOnes, value),
        Opcode::Clz => Definition::Unary(Unary::LeadingZeros, value),
        Opcode::Ctz => Definition::Unary(Unary::TrailingZeros, value),
        Opcode::Fneg => Definition::Unary(Unary::FloatNeg, value),
        Opcode::Fabs => Definition::Unary(Unary::FloatAbs, value),
        _ => return None,
    })
}

fn binary(
    graph: &mut Graph,
    data: &InstructionData,
    left: Node,
    right: Node,
) -> Option<Definition<Node>> {
    let (a, b, bits) = (graph.operand(left), graph.operand(right), graph.nodes[left].bits);
    let shift = |graph: &mut Graph, operator| {
        Some(Definition::Binary(operator, a.clone(), shift_count(graph, right, bits)))
    };
    let operator = match data.opcode() {
        Opcode::Iadd | Opcode::UaddOverflow | Opcode::SaddOverflow | Opcode::UaddOverflowTrap => {
            Binary::Add
        }
        Opcode::Isub | Opcode::UsubOverflow | Opcode::SsubOverflow => Binary::Sub,
        Opcode::Imul | Opcode::UmulOverflow | Opcode::SmulOverflow => Binary::Mul,
        Opcode::Sdiv => Binary::SignedDiv,
        Opcode::Udiv => Binary::UnsignedDiv,
        Opcode::Srem => Binary::SignedRem,
        Opcode::Urem => Binary::UnsignedRem,
        Opcode::Band => Binary::And,
        Opcode::Bor => Binary::Or,
        Opcode::Bxor => Binary::Xor,
        Opcode::Smin => Binary::SignedMin,
        Opcode::Smax => Binary::SignedMax,
        Opcode::Umin => Binary::UnsignedMin,
        Opcode::Umax => Binary::UnsignedMax,
        Opcode::Ishl => return shift(graph, Binary::ShiftLeft),
        Opcode::Ushr => return shift(graph, Binary::LogicalShiftRight),
        Opcode::Sshr => return shift(graph, Binary::ArithmeticShiftRight),
        opcode @ (Opcode::Rotl | Opcode::Rotr) => {
            let (count, left) = (shift_count(graph, right, bits), opcode == Opcode::Rotl);
            return Some(Definition::FunnelShift { high: a.clone(), low: a, count, left });
        }
        Opcode::Iconcat => return Some(Definition::Parts(vec![a, b])),
        Opcode::Icmp => return Some(boolean(graph, relation(data.cond_code()?), a, b)),
        _ => return None,
    };
    Some(Definition::Binary(operator, a, b))
}

fn ternary(graph: &mut Graph, opcode: Opcode, operands: [Node; 3]) -> Option<Definition<Node>> {
    matches!(opcode, Opcode::Select | Opcode::SelectSpectreGuard).then(|| graph.select(operands))
}

/// The second result of an instruction that has two.
fn second(
    graph: &mut Graph,
    data: &InstructionData,
    operands: &[Node],
) -> Option<Definition<Node>> {
    let first = graph.operand(*operands.first()?);
    let relation = match data.opcode() {
        Opcode::UaddOverflow => Compare::UnsignedAddOverflows,
        Opcode::SaddOverflow => Compare::SignedAddOverflows,
        Opcode::UsubOverflow => Compare::UnsignedLess,
        Opcode::SsubOverflow => Compare::SignedSubOverflows,
        Opcode::Isplit => {
            let bits = first.bits();
            let half = Operand::constant((bits / 2).into(), bits);
            let high = graph.step(bits, Definition::Binary(Binary::LogicalShiftRight, first, half));
            return Some(Definition::Cast(Cast::Unsigned, graph.operand(high)));
        }
        _ => return None,
    };
    let second = graph.operand(*operands.get(1)?);
    Some(boolean(graph, relation, first, second))
}

/// Cranelift's Boolean results are bytes.
fn boolean(
    graph: &mut Graph,
    how: Compare,
    a: Operand<Node>,
    b: Operand<Node>,
) -> Definition<Node> {
    let bit = graph.step(1, Definition::Compare(how, a, b));
    Definition::Cast(Cast::Unsigned, graph.operand(bit))
}

/// Cranelift takes a count of any width, modulo the width of what is shifted.
fn shift_count(graph: &mut Graph, count: Node, bits: u32) -> Operand<Node> {
    let mask = u128::from(bits - 1);
    if let Some(count) = graph.nodes[count].constant {
        return Operand::constant(count & mask, bits);
    }
    let resized = graph.step(bits, Definition::Cast(Cast::Unsigned, graph.operand(count)));
    let masked =
        Definition::Binary(Binary::And, graph.operand(resized), Operand::constant(mask, bits));
    let masked = graph.step(bits, masked);
    graph.operand(masked)
}

fn relation(code: IntCC) -> Compare {
    match code {
        IntCC::Equal => Compare::Equal,
        IntCC::NotEqual => Compare::NotEqual,
        IntCC::SignedLessThan => Compare::SignedLess,
        IntCC::SignedLessThanOrEqual => Compare::SignedLessOrEqual,
        IntCC::SignedGreaterThan => Compare::SignedGreater,
        IntCC::SignedGreaterThanOrEqual => Compare::SignedGreaterOrEqual,
        IntCC::UnsignedLessThan => Compare::UnsignedLess,
        IntCC::UnsignedLessThanOrEqual => Compare::UnsignedLessOrEqual,
        IntCC::UnsignedGreaterThan => Compare::UnsignedGreater,
        IntCC::UnsignedGreaterThanOrEqual => Compare::UnsignedGreaterOrEqual,
    }
}

/// Defines the instruction's operands by its result, where the operation is invertible.
pub(crate) fn add_inverses(graph: &mut Graph, dfg: &DataFlowGraph, inst: Inst) {
    let Some([results, operands]) = scalars(graph, dfg, inst) else { return };
    let Some(&user) = results.first() else { return };
    let result = graph.operand(user);
    let undo = |operator, other| Definition::Binary(operator, result.clone(), graph.operand(other));
    let inverses: Vec<_> = match (dfg.insts[inst].opcode(), &operands[..], results.get(1)) {
        (Opcode::Iadd, &[a, b], _) => vec![undo(Binary::Sub, b), undo(Binary::Sub, a)],
        (Opcode::Bxor, &[a, b], _) => vec![undo(Binary::Xor, b), undo(Binary::Xor, a)],
        (Opcode::Isub, &[a, b], _) => {
            vec![undo(Binary::Add, b), Definition::Binary(Binary::Sub, graph.operand(a), result)]
        }
        (opcode @ (Opcode::Ineg | Opcode::Bnot | Opcode::Bswap | Opcode::Bitcast), &[a], _) => {
            unary(graph, opcode, a, user).into_iter().collect()
        }
        (Opcode::Uextend | Opcode::Sextend, _, _) => vec![Definition::Cast(Cast::Unsigned, result)],
        (Opcode::Isplit, _, Some(&high)) => {
            vec![Definition::Parts(vec![result, graph.operand(high)])]
        }
        _ => return,
    };
    for (&operand, inverse) in operands.iter().zip(inverses) {
        graph.invert(operand, user, inverse);
    }
}
