//! Checks that a body is well formed.

use super::{BlockId, Body, CastOp, Def, Dominators, InstId, Item, Op, Type, TypeId, Use};
use std::fmt;

/// One thing that is wrong with a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The block where it is.
    pub block: BlockId,
    /// The instruction or record, unless the block itself is at fault.
    pub item: Option<Item>,
    /// What is wrong.
    pub kind: FaultKind,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message below")]
pub enum FaultKind {
    NoTerminator,
    EarlyTerminator,
    EntryHasPredecessor,
    MissingBlock,
    LatePhi,
    PhiEdges,
    Types,
    NotDominated { operand: usize },
    ErasedValue,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoTerminator => "the block does not end with a terminator",
            Self::EarlyTerminator => "a terminator is not last in its block",
            Self::EntryHasPredecessor => "a branch leads to the entry block",
            Self::MissingBlock => "the instruction names a block that is not in the function",
            Self::LatePhi => "a phi or exception pad follows something other than a phi",
            Self::PhiEdges => "the phi does not have one value for each predecessor",
            Self::Types => "the operands do not suit the instruction in number or type",
            Self::ErasedValue => "the record names a value that is not in the function",
            Self::NotDominated { operand } => {
                return write!(f, "operand {operand} is not defined on every path to this use");
            }
        })
    }
}

/// Every fault of a body, in the order of the text.
///
/// As in LLVM, a record may name a value that does not dominate it.
pub fn verify(body: &Body) -> Vec<Fault> {
    let dominators = Dominators::new(body);
    let mut placed = vec![false; body.block_count()];
    body.blocks().iter().for_each(|block| placed[block.index()] = true);
    let mut faults = Vec::new();
    for (index, &block) in body.blocks().iter().enumerate() {
        let mut require = |holds: bool, item, kind| {
            faults.extend((!holds).then_some(Fault { block, item, kind }));
        };
        let mut predecessors: Vec<_> = body.predecessors(block).collect();
        predecessors.sort_unstable();
        require(index > 0 || predecessors.is_empty(), None, FaultKind::EntryHasPredecessor);
        let (mut past_phis, mut past_insts) = (false, false);
        for item in body.items(block) {
            let mut require = |holds, kind| require(holds, Some(item), kind);
            let id = match item {
                Item::Inst(id) => id,
                Item::Record(id) => {
                    let exists = body.record(id).values().all(|value| match body.def(value) {
                        Def::Inst(def) => body.contains(*def),
                        def => *def != Def::Reserved,
                    });
                    require(exists, FaultKind::ErasedValue);
                    past_phis = true;
                    continue;
                }
            };
            let inst = body.inst(id);
            if inst.op == Op::Phi {
                require(!past_phis, FaultKind::LatePhi);
                require(has_edges(body, id, &predecessors), FaultKind::PhiEdges);
            } else {
                require(!(inst.op.is_pad() && past_insts), FaultKind::LatePhi);
                (past_phis, past_insts) = (true, true);
            }
            require(
                !inst.op.is_terminator() || body.next(id).is_none(),
                FaultKind::EarlyTerminator,
            );
            require(inst.blocks.iter().all(|block| placed[block.index()]), FaultKind::MissingBlock);
            require(is_well_typed(body, id), FaultKind::Types);
            for (operand, &value) in inst.operands.iter().enumerate() {
                let usage = Use { inst: id, operand: operand as u32 };
                let dominates = dominators.dominates_use(body, value, usage);
                require(dominates, FaultKind::NotDominated { operand });
            }
        }
        require(body.terminator(block).is_some(), None, FaultKind::NoTerminator);
    }
    faults
}

fn has_edges(body: &Body, phi: InstId, predecessors: &[BlockId]) -> bool {
    let phi = body.inst(phi);
    let mut edges: Vec<_> = phi.blocks.iter().zip(&phi.operands).collect();
    edges.sort_unstable();
    edges.iter().map(|edge| edge.0).eq(predecessors)
        && edges.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].1 == pair[1].1)
}

fn is_well_typed(body: &Body, id: InstId) -> bool {
    let (inst, types) = (body.inst(id), body.types());
    let operands: Vec<_> = inst.operands.iter().map(|&value| body.ty(value)).collect();
    let all = |ty| operands.iter().all(|&each| each == ty);
    let is_int = |ty| types.scalar(ty).int_bits().is_some();
    let is_float = |ty| matches!(types.get(types.scalar(ty)), Type::Float(_));
    let is_pointer = |ty| types.address_space(types.scalar(ty)).is_some();
    let truth = |ty| types.with_scalar(ty, TypeId::BOOL);
    let member = |ty, indices: &[u32]| {
        indices.iter().try_fold(ty, |ty, &index| types.element(ty, index as usize))
    };
    let (ty, blocks) = (inst.ty, inst.blocks.len());
    match (&inst.op, &operands[..]) {
        (Op::Binary(_), [_, _]) => all(ty) && is_int(ty),
        (Op::Float(_), [_] | [_, _]) => all(ty) && is_float(ty),
        (Op::ICmp(_), &[left, _]) => all(left) && !is_float(left) && ty == truth(left),
        (Op::FCmp(_), &[left, _]) => all(left) && is_float(left) && ty == truth(left),
        (Op::Cast(CastOp::Bitcast), &[from]) => {
            is_pointer(from) == is_pointer(ty)
                && from.int_bits().zip(ty.int_bits()).is_none_or(|(from, to)| from == to)
        }
        (Op::Cast(cast), &[from]) => {
            let bits = |ty| types.scalar(ty).int_bits();
            truth(from) == truth(ty)
                && match cast {
                    CastOp::Trunc => is_int(ty) && bits(from) > bits(ty),
                    CastOp::ZExt | CastOp::SExt => is_int(from) && bits(from) < bits(ty),
                    CastOp::FpTrunc | CastOp::FpExt => is_float(from) && is_float(ty),
                    CastOp::FpToUi | CastOp::FpToSi => is_float(from) && is_int(ty),
                    CastOp::UiToFp | CastOp::SiToFp => is_int(from) && is_float(ty),
                    CastOp::PtrToInt | CastOp::PtrToAddr => is_pointer(from) && is_int(ty),
                    CastOp::IntToPtr => is_int(from) && is_pointer(ty),
                    CastOp::Bitcast | CastOp::AddrSpaceCast => is_pointer(from) && is_pointer(ty),
                }
        }
        (Op::Select, &[condition, left, right]) => {
            (condition == TypeId::BOOL || condition == truth(ty)) && left == ty && right == ty
        }
        (Op::Freeze, [_]) => all(ty),
        (Op::Phi, _) => all(ty) && blocks == operands.len(),
        (Op::GetElementPtr(_), [base, indices @ ..]) => {
            is_pointer(*base) && is_pointer(ty) && indices.iter().all(|&index| is_int(index))
        }
        (Op::Alloca { .. }, [] | [_]) => is_pointer(ty) && operands.iter().all(|&it| is_int(it)),
        (Op::Load(_), &[address]) | (Op::Store(_), &[_, address]) => is_pointer(address),
        (Op::Call(call), _) => operands.len() > call.arguments as usize,
        (Op::Invoke(call), _) => operands.len() > call.arguments as usize && blocks == 2,
        (Op::ExtractValue(indices), &[whole]) => member(whole, indices) == Some(ty),
        (Op::InsertValue(indices), &[whole, part]) => {
            whole == ty && member(whole, indices) == Some(part)
        }
        (Op::Br, []) => blocks == 1,
        (Op::CondBr, [TypeId::BOOL]) => blocks == 2,
        (Op::Switch, [value, ..]) => is_int(*value) && all(*value) && blocks == operands.len(),
        (Op::Ret, []) => body.result_type() == TypeId::VOID,
        (Op::Ret, [_]) => body.result_type.is_none_or(all),
        (Op::Unreachable, []) | (Op::Other(_), _) => true,
        _ => false,
    }
}
