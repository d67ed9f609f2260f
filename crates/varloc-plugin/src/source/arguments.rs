//! What calls pass, so that a callee's entry values resolve.
//!
//! LLVM stops passing an argument that its callee does not read, or takes the parameter away. The
//! callee then names a register that no machine has, and each call says what that would hold.

use super::body::{Operand, ValueId};
use super::model::{Event, Model};
use super::optimized::Optimized;
use super::values::{Origin, Values};
use smallvec::SmallVec;
use varloc_core::{self as core, Source};
use varloc_salvage::Cast;
use varloc_source::{Node, Op, Point};

/// No ABI numbers a register this high, and the number still takes two bytes.
const FIRST_REGISTER: usize = 16000;
const MAX_PARAMETERS: usize = 64;
const MAX_WORDS: u32 = 4;

/// Where a call has a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// In the register of the optimized call's argument with this number.
    Argument(u32),
    /// In the made-up register with this DWARF number.
    Unpassed(u16),
}

pub(super) type Passed = Vec<(Slot, Node)>;

/// A parameter of the source that the optimized function does not have.
pub(super) struct Unpassed {
    pub(super) parameter: Node,
    /// What stands for it among the optimized values.
    pub(super) node: Node,
    pub(super) place: core::Operand,
}

/// The made-up register of each word of an argument, with the word's offset and width.
fn registers(index: usize, bits: u32, word: u32) -> impl Iterator<Item = (u16, u32, u32)> {
    let fits = index < MAX_PARAMETERS && bits <= (MAX_WORDS * word).min(128);
    let numbers = (FIRST_REGISTER + index * MAX_WORDS as usize) as u16..;
    let offsets = (0..if fits { bits } else { 0 }).step_by(word as usize);
    offsets.zip(numbers).map(move |(offset, number)| (number, offset, word.min(bits - offset)))
}

pub(super) fn unpassed(
    model: &Model,
    optimized: &Optimized<'_>,
    values: &mut Values,
) -> Vec<Unpassed> {
    let hinted: SmallVec<[_; 8]> = optimized
        .hints()
        .map(|it| it.node)
        .filter(|&it| model.parameters.contains(&Some(it)))
        .collect();
    let one = |(index, parameter): (usize, &Option<Node>)| {
        let parameter =
            parameter.filter(|&it| values.origin(it) == Origin::Opaque && !hinted.contains(&it))?;
        let bits = values.graph.bits(parameter);
        let word = |(number, _, bits)| core::Operand::new(Source::Passed(number), bits);
        let mut words: Vec<_> = registers(index, bits, values.address_bits).map(word).collect();
        let place = match words.len() {
            ..2 => words.pop()?,
            _ => core::Operand::new(Source::Parts(words.into()), bits),
        };
        Some(Unpassed { parameter, node: values.leaf(bits, Origin::Opaque, None), place })
    };
    model.parameters.iter().enumerate().filter_map(one).collect()
}

/// The arguments of an optimized call that are computed, and so may be computed again.
pub(super) fn computed(optimized: &Optimized<'_>, call: ValueId, values: &mut Values) -> Passed {
    let uses = optimized.body.call(call).into_iter().flat_map(|it| it.uses());
    let all =
        optimized.body.operands(call).iter().zip(uses).take_while(|it| it.1.is_plain).zip(0..);
    let one = |((&operand, used), number): ((_, super::body::Use), _)| {
        let node = values.operand(optimized.body, operand, &optimized.nodes)?;
        let is_computed = values.graph.term(node).is_some() || values.globals.contains(node);
        let extended =
            |cast: Cast| values.graph.compute(Op::Cast(cast), values.address_bits, &[node]);
        is_computed.then(|| (Slot::Argument(number), used.extension.map_or(node, extended)))
    };
    all.filter_map(one).collect()
}

/// The numbers and the nodes of the source's arguments that a call at this point may not pass.
pub(super) fn left_out(
    model: &Model,
    optimized: &Optimized<'_>,
    call: ValueId,
    point: Point,
) -> SmallVec<[(usize, Node); 4]> {
    let (Some(own), Event::Call { arguments, name_hash, .. }) =
        (optimized.body.call(call), &model.points[point].event)
    else {
        return SmallVec::new();
    };
    let is_same = own.is_defined() && [0, own.name_hash()].contains(name_hash);
    let all = &model.arguments[arguments.start as usize..arguments.end as usize];
    let operands = optimized.body.operands(call);
    let is_left_out = |at: usize| {
        operands.len() != all.len() || matches!(operands[at], Operand::Undefined { .. })
    };
    all.iter()
        .enumerate()
        .filter(|it| is_same && is_left_out(it.0))
        .filter_map(|it| Some((it.0, (*it.1)?)))
        .collect()
}

/// Puts an argument into its made-up registers.
pub(super) fn pass(values: &mut Values, index: usize, node: Node, into: &mut Passed) {
    for (number, offset, bits) in registers(index, values.graph.bits(node), values.address_bits) {
        into.push((Slot::Unpassed(number), values.graph.slice(node, offset, bits)));
    }
}
