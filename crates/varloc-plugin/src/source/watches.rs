//! Chooses the optimized values whose places LLVM is asked to follow through the back end.

use super::body::{Body, Class, Kind, Operand, ValueId};
use super::demand::Demand;
use super::expand::Expander;
use super::optimized::Optimized;
use super::request::Watch;
use super::values::Values;
use fixedbitset::FixedBitSet;
use varloc_salvage::{Binary, Cast};
use varloc_source::{Node, Op, Term};
use varloc_target::Abi;

/// The values that have wanted nodes.
pub(super) fn choose(
    optimized: &Optimized<'_>,
    wanted: &FixedBitSet,
    values: &mut Values,
    demand: &Demand,
    abi: &Abi,
) -> Vec<Watch> {
    let body = optimized.body;
    let is_shared = used_in_other_blocks(optimized);
    let may_lose_offset = if abi.folds_offsets {
        offsets_of_addresses(optimized, values)
    } else {
        Default::default()
    };
    let watch = |(value, node): (ValueId, &Option<Node>)| {
        let is_wanted =
            |it: &Node| wanted.contains(it.index()) && !may_lose_offset.contains(value.index());
        let (own, mut node) = (&body.values[value], node.filter(is_wanted)?);
        // The back end changes unread bits as the optimizer does, but mostly sees one block at a time.
        let intact_bits = match own.kind {
            Kind::Computed | Kind::Address | Kind::Phi if own.class != Class::Float => {
                let crosses = own.kind == Kind::Phi || is_shared[value.index()];
                let kept = if abi.narrows_across_blocks { 32 } else { own.bits };
                demand.low_bits_of(value, node).max(if crosses { kept } else { 0 })
            }
            _ => own.bits,
        };
        if intact_bits < own.bits {
            let bits =
                Some(1 << intact_bits.checked_ilog2()?).filter(|&it| it >= 8 && own.bits <= 64)?;
            node = values.graph.slice(node, 0, bits);
        }
        let is_object = match own.kind {
            Kind::Alloca => body.extras(value).first() == Some(&1),
            kind => kind == Kind::Argument && own.detail > 0,
        };
        let watch = Watch { value, node, bits: own.bits.next_multiple_of(8), is_object };
        values.graph.as_constant(node).is_none().then_some(watch)
    };
    optimized.nodes.iter().filter_map(watch).collect()
}

/// These nodes, their operands, and the users from which any of those can be had back.
pub(super) fn wanted(
    optimized: &Optimized<'_>,
    nodes: impl Iterator<Item = Node>,
    values: &mut Values,
) -> FixedBitSet {
    let mut wanted = FixedBitSet::with_capacity(values.graph.len());
    let mut pending: Vec<_> = nodes.filter(|it| !wanted.put(it.index())).collect();
    let mut expander = Expander::default();
    while let Some(node) = pending.pop() {
        let Some(mut term) = values.graph.term(node) else { continue };
        if let Op::Other(_) = term.op {
            let Some(same) =
                expander.expand(values, node).and_then(|it| Term::new(Op::Same, &[it]))
            else {
                continue;
            };
            values.graph.define(node, same, None);
            wanted.grow(values.graph.len());
            term = same;
        }
        pending.extend(term.operands().iter().copied().filter(|it| !wanted.put(it.index())));
    }
    expander.vectors.iter().for_each(|it| wanted.insert(it.index()));
    let mut users = Vec::new();
    for (value, node) in optimized.nodes.iter().filter_map(|(value, node)| Some((value, (*node)?)))
    {
        let is_wanted = |it: &Node| wanted.contains(it.index());
        let term = written_term(optimized, value, values);
        if let Some(term) =
            term.filter(|it| it.operands().iter().any(is_wanted) && !it.operands().contains(&node))
        {
            let mut helps = false;
            values.graph.invert(node, term, |it| helps |= is_wanted(&it));
            users.extend(term.operands().iter().chain([&node]).filter(|_| helps));
        }
    }
    users.into_iter().for_each(|it: Node| wanted.grow_and_insert(it.index()));
    wanted
}

/// What an instruction computes, before it is simplified.
fn written_term(optimized: &Optimized<'_>, value: ValueId, values: &mut Values) -> Option<Term> {
    match optimized.body.values[value].kind {
        Kind::Computed => values.term(optimized.body, value, &optimized.nodes),
        _ => values.graph.term(optimized.nodes[value]?),
    }
}

fn used_by(body: &Body, user: ValueId) -> impl Iterator<Item = (usize, ValueId)> {
    let all = body.operands(user).iter().enumerate();
    all.filter_map(|(at, it)| if let Operand::Value(it) = *it { Some((at, it)) } else { None })
}

fn used_in_other_blocks(optimized: &Optimized<'_>) -> FixedBitSet {
    let (body, mut found) = (optimized.body, FixedBitSet::with_capacity(optimized.nodes.len()));
    for block in optimized.flow.blocks() {
        let first = body.instructions(block).next();
        for user in body.instructions(block) {
            let is_far =
                |&(_, it): &(_, ValueId)| body.values[user].kind == Kind::Phi || Some(it) < first;
            used_by(body, user).filter(is_far).for_each(|it| found.insert(it.1.index()));
        }
    }
    found
}

/// The sums with a constant that may be used only for addresses, and the steps from there to those.
fn offsets_of_addresses(optimized: &Optimized<'_>, values: &mut Values) -> FixedBitSet {
    let (body, empty) = (optimized.body, FixedBitSet::with_capacity(optimized.nodes.len()));
    let [mut is_step, mut is_address, mut is_needed, mut found] = [(); 4].map(|()| empty.clone());
    for (user, own) in body.values.iter().rev() {
        let op =
            written_term(optimized, user, values).map(|it| it.op).filter(|_| own.kind != Kind::Phi);
        let steps = own.kind == Kind::Address
            || matches!(
                op,
                Some(
                    Op::Binary(Binary::Add | Binary::Mul | Binary::ShiftLeft | Binary::Or)
                        | Op::Same
                )
            )
            || matches!(op, Some(Op::Cast(Cast::Signed | Cast::Unsigned)));
        is_step.set(user.index(), steps);
        for (at, used) in used_by(body, user) {
            let is_access = at == 0 && matches!(own.kind, Kind::Load | Kind::Store);
            // A compare may be made to do without the sum.
            let is_other = !steps && !is_access && !matches!(op, Some(Op::Compare(_)));
            is_address.set(
                used.index(),
                is_address[used.index()] || is_access || steps && is_address[user.index()],
            );
            is_needed.set(
                used.index(),
                is_needed[used.index()] || is_other || steps && is_needed[user.index()],
            );
        }
    }
    for value in is_step.intersection(&is_address).filter(|&it| !is_needed[it]).map(ValueId::new) {
        let has_offset = optimized.nodes[value].is_some_and(|it| values.graph.split_sum(it).1 != 0);
        found.set(value.index(), has_offset || used_by(body, value).any(|it| found[it.1.index()]));
    }
    found
}
