//! The addresses of globals, and what a load from a constant one gives.

use super::body::Global;
use super::model::Model;
use super::values::{Origin, Values};
use rustc_hash::FxHashMap;
use varloc_salvage::Binary;
use varloc_source::{Graph, Node, Op};

#[derive(Default)]
pub(super) struct Globals {
    by_name: FxHashMap<(u64, u32), Node>,
    all: FxHashMap<Node, GlobalData>,
}

struct GlobalData {
    /// `None` once two globals have been seen with the name, as after a link.
    identity: Option<u32>,
    symbol: Option<u32>,
    is_constant: bool,
    /// The content of a small constant.
    bytes: Vec<u8>,
}

impl Globals {
    pub(super) fn node(&mut self, graph: &mut Graph, global: &Global) -> Node {
        let node = *self
            .by_name
            .entry((global.name_hash, global.bits))
            .or_insert_with(|| graph.leaf(global.bits, false));
        let identity = Some(global.identity);
        let new = || GlobalData { identity, symbol: None, is_constant: false, bytes: Vec::new() };
        let own = self.all.entry(node).or_insert_with(new);
        own.identity = own.identity.filter(|_| own.identity == identity);
        own.symbol = own.symbol.or(global.symbol);
        own.is_constant |= global.is_constant;
        node
    }

    pub(super) fn set_bytes(&mut self, node: Node, words: &[u32]) {
        if let Some(own) = self.all.get_mut(&node).filter(|it| it.bytes.is_empty()) {
            own.bytes = words.iter().flat_map(|it| it.to_le_bytes()).collect();
        }
    }

    pub(super) fn contains(&self, node: Node) -> bool {
        self.all.contains_key(&node)
    }

    /// Those whose addresses debug info may name, each with the number of its name.
    pub(super) fn symbols(&self) -> impl Iterator<Item = (Node, u32)> {
        self.all.iter().filter_map(|(&node, it)| Some((node, it.identity.and(it.symbol)?)))
    }
}

/// Gives each load from a constant its value, or a way to compute that.
pub(super) fn read_constants(model: &Model, values: &mut Values) {
    for read in &model.reads {
        let Some(result) = read.result.filter(|&it| values.origin(it) == Origin::Opaque) else {
            continue;
        };
        let Some(global) = values.global_of(read.address) else { continue };
        let (own, bits) = (&values.globals.all[&global], values.graph.bits(result));
        if own.identity.is_none()
            || bits > 128
            || read.size != Some(bits / 8)
            || !bits.is_multiple_of(8)
        {
            continue;
        }
        let (bytes, is_readable) = (own.bytes.clone(), own.is_constant && own.symbol.is_some());
        let offset = offset_from(values, read.address, global);
        let content =
            Content { bytes: &bytes, size: bits as usize / 8, big_endian: values.big_endian };
        if let Some(value) =
            values.graph.as_constant(offset).and_then(|it| content.at(it.try_into().ok()?))
        {
            let value = values.graph.constant(value, bits);
            values.set_origin(result, Origin::Alias(value));
            continue;
        }
        let packed = content.packed(&mut values.graph, offset, values.address_bits);
        let loaded = || is_readable.then(|| values.graph.compute(Op::Load, bits, &[read.address]));
        let definition = packed.or_else(loaded);
        values.definitions.extend(definition.map(|it| (result, it)));
    }
}

/// The address must be the global's, plus anything.
fn offset_from(values: &mut Values, address: Node, global: Node) -> Node {
    let bits = values.graph.bits(address);
    let address = values.resolve(address);
    let Some(sum) = values.graph.term(address) else { return values.graph.constant(0, bits) };
    let at = usize::from(values.resolve(sum.operands()[1]) == global);
    let inner = offset_from(values, sum.operands()[at], global);
    values.graph.compute(sum.op, bits, &[inner, sum.operands()[1 - at]])
}

/// A constant, as elements of one size.
struct Content<'a> {
    bytes: &'a [u8],
    size: usize,
    big_endian: bool,
}

impl Content<'_> {
    fn at(&self, offset: usize) -> Option<u128> {
        let (bytes, push) = (self.bytes.get(offset..)?.get(..self.size)?.iter(), |all, &it| {
            all << 8 | u128::from(it)
        });
        Some(if self.big_endian { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    }

    /// An element of a table whose elements fit in one word together. That works even if the table is gone.
    fn packed(&self, graph: &mut Graph, offset: Node, word: u32) -> Option<Node> {
        let is_aligned = |it: u128| it.is_multiple_of(self.size as u128);
        let (scaled, addend) = graph.split_sum(offset);
        let product = graph.term(scaled?).filter(|it| it.op == Op::Binary(Binary::Mul));
        let factor = product.and_then(|it| graph.as_constant(it.operands()[1])).unwrap_or(1);
        (is_aligned(factor) && is_aligned(addend)).then_some(())?;
        let elements: Vec<_> =
            (0..self.bytes.len()).step_by(self.size).filter_map(|it| self.at(it)).collect();
        let width = elements.iter().max()?.checked_ilog2().unwrap_or(0) + 1;
        (elements.len() as u32 * width <= word).then_some(())?;
        let all = graph.constant(elements.iter().rfold(0, |all, it| all << width | it), word);
        let index = graph.with_constant(Binary::UnsignedDiv, offset, self.size as u128);
        let index = graph.slice(index, 0, word);
        let distance = graph.with_constant(Binary::Mul, index, width.into());
        let shifted = graph.compute(Op::Binary(Binary::LogicalShiftRight), word, &[all, distance]);
        let element = graph.slice(shifted, 0, width);
        Some(graph.slice(element, 0, self.size as u32 * 8))
    }
}
