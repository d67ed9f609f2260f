//! Translates Cranelift's instructions into terms of the value graph.

use crate::values::{Values, is_nonzero};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{DataFlowGraph, Inst, InstructionData, Opcode};
use smallvec::SmallVec;
use varloc_salvage::{Binary, Cast, Compare, Unary};
use varloc_source::{Graph, Node, Op, Term};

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
fn scalars(own: &Values, dfg: &DataFlowGraph, inst: Inst) -> Option<[Nodes; 2]> {
    let nodes = |values: &[_]| -> Option<Nodes> {
        let is_scalar = |value| {
            let ty = dfg.value_type(dfg.resolve_aliases(value));
            ty.is_int() || ty.is_float()
        };
        values.iter().map(|&value| own.node(value).filter(|_| is_scalar(value))).collect()
    };
    Some([nodes(dfg.inst_results(inst))?, nodes(dfg.inst_args(inst))?])
}

/// Defines the instruction's results by its operands, if that can be done exactly.
pub(crate) fn add(own: &mut Values, dfg: &DataFlowGraph, inst: Inst) {
    let Some([results, operands]) = scalars(own, dfg, inst) else { return };
    let (graph, data) = (&mut own.graph, &dfg.insts[inst]);
    let terms = [first(graph, data, &operands), second(graph, data, &operands)];
    for (&result, term) in results.iter().zip(terms) {
        term.into_iter().for_each(|it| graph.define(result, it, None));
    }
}

/// Defines the instruction's operands by its results, where the operation can be undone.
pub(crate) fn add_inverses(own: &mut Values, dfg: &DataFlowGraph, inst: Inst) {
    let Some([results, operands]) = scalars(own, dfg, inst) else { return };
    let (graph, data) = (&mut own.graph, &dfg.insts[inst]);
    match (data.opcode(), &results[..], &operands[..]) {
        (Opcode::Isplit, &[low, _], &[whole]) => {
            Term::new(Op::Concatenate, &results)
                .into_iter()
                .for_each(|it| graph.define(whole, it, Some(low)));
        }
        (_, &[user, ..], _) => {
            first(graph, data, &operands).into_iter().for_each(|it| graph.invert(user, it, drop))
        }
        _ => {}
    }
}

fn first(graph: &mut Graph, data: &InstructionData, operands: &[Node]) -> Option<Term> {
    match (data.opcode(), operands) {
        (opcode, &[operand]) => unary(graph, opcode, operand),
        (_, &[a, b]) => binary(graph, data, a, b),
        (Opcode::Select | Opcode::SelectSpectreGuard, &[condition, a, b]) => {
            Term::new(Op::Select, &[is_nonzero(graph, condition), a, b])
        }
        _ => None,
    }
}

fn unary(graph: &mut Graph, opcode: Opcode, operand: Node) -> Option<Term> {
    let bits = graph.bits(operand);
    let op = match opcode {
        Opcode::Uextend | Opcode::Ireduce | Opcode::Isplit => Op::Cast(Cast::Unsigned),
        Opcode::Sextend => Op::Cast(Cast::Signed),
        Opcode::FcvtFromUint => Op::Cast(Cast::UnsignedToFloat),
        Opcode::FcvtFromSint => Op::Cast(Cast::SignedToFloat),
        Opcode::Bitcast => Op::Same,
        Opcode::Ineg => {
            return Term::new(Op::Binary(Binary::Sub), &[graph.constant(0, bits), operand]);
        }
        Opcode::Bnot => {
            return Term::new(Op::Binary(Binary::Xor), &[operand, graph.constant(u128::MAX, bits)]);
        }
        Opcode::Iabs => Op::Unary(Unary::Abs),
        Opcode::Bswap => Op::Unary(Unary::SwapBytes),
        Opcode::Popcnt => Op::Unary(Unary::CountOnes),
        Opcode::Clz => Op::Unary(Unary::LeadingZeros),
        Opcode::Ctz => Op::Unary(Unary::TrailingZeros),
        Opcode::Fneg => Op::Unary(Unary::FloatNeg),
        Opcode::Fabs => Op::Unary(Unary::FloatAbs),
        _ => return None,
    };
    Term::new(op, &[operand])
}

fn binary(graph: &mut Graph, data: &InstructionData, a: Node, b: Node) -> Option<Term> {
    let bits = graph.bits(a);
    let shift = |graph: &mut Graph, operator| {
        Term::new(Op::Binary(operator), &[a, shift_count(graph, b, bits)])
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
            let op = Op::FunnelShift { left: opcode == Opcode::Rotl };
            return Term::new(op, &[a, a, shift_count(graph, b, bits)]);
        }
        Opcode::Iconcat => return Term::new(Op::Concatenate, &[a, b]),
        Opcode::Icmp => return boolean(graph, relation(data.cond_code()?), &[a, b]),
        _ => return None,
    };
    Term::new(Op::Binary(operator), &[a, b])
}

/// The second result of an instruction that has two.
fn second(graph: &mut Graph, data: &InstructionData, operands: &[Node]) -> Option<Term> {
    let relation = match (data.opcode(), operands) {
        (Opcode::UaddOverflow, _) => Compare::UnsignedAddOverflows,
        (Opcode::SaddOverflow, _) => Compare::SignedAddOverflows,
        (Opcode::UsubOverflow, _) => Compare::UnsignedLess,
        (Opcode::SsubOverflow, _) => Compare::SignedSubOverflows,
        (Opcode::Isplit, &[whole]) => {
            let half = graph.bits(whole) / 2;
            let high = graph.with_constant(Binary::LogicalShiftRight, whole, half.into());
            return Term::new(Op::Cast(Cast::Unsigned), &[high]);
        }
        _ => return None,
    };
    boolean(graph, relation, operands)
}

/// Cranelift's Boolean results are bytes.
fn boolean(graph: &mut Graph, how: Compare, operands: &[Node]) -> Option<Term> {
    Term::new(Op::Cast(Cast::Unsigned), &[graph.compute(Op::Compare(how), 1, operands)])
}

/// Cranelift takes a count of any width, modulo the width of what is shifted.
fn shift_count(graph: &mut Graph, count: Node, bits: u32) -> Node {
    let resized = graph.compute(Op::Cast(Cast::Unsigned), bits, &[count]);
    graph.with_constant(Binary::And, resized, (bits - 1).into())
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
