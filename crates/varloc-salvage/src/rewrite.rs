//! Rewrites one debug use in terms of a definition, in the shortest form that its consumer handles
//! correctly.

use crate::meaning::Builder;
use crate::{Cast, Consumer, DebugUse, Definition, MAX_OPERANDS, Operand, Options, ValueClass};
use smallvec::{SmallVec, smallvec};
use varloc_expr::{Expr, Formula, Fragment, Kind, LowerError, Node, Op, Signedness, Written};

pub(crate) type Parts<V, T> = SmallVec<[DebugUse<V, T>; 1]>;

/// `None` if the use must become unavailable.
pub(crate) fn rewrite<V: Clone + PartialEq, T: Clone>(
    dying: &V,
    definition: &Definition<V>,
    debug_use: &DebugUse<V, T>,
    options: &Options,
) -> Option<Parts<V, T>> {
    let bits = debug_use.operands.iter().find(|operand| operand.is(dying))?.bits();
    let is_plain = debug_use.expr.kind() == Kind::Operand;
    match definition {
        Definition::Opaque => return None,
        // This works for any type and any expression, even those that a formula cannot represent.
        Definition::Same(same)
            if same.bits() == bits
                && (is_plain
                    || matches!(same.class(), Some(ValueClass::Integer | ValueClass::Pointer))) =>
        {
            let mut replaced = debug_use.clone();
            replaced
                .operands
                .iter_mut()
                .filter(|it| it.is(dying))
                .for_each(|it| *it = same.clone());
            return Some(smallvec![replaced]);
        }
        Definition::Cast(cast, from)
            if is_plain && debug_use.bits().is_none_or(|own| own <= bits.into()) =>
        {
            if let Some(pair) = conversion_pair(*cast, from, bits, options) {
                let expr = Expr::new(pair, debug_use.expr.fragment());
                return Some(smallvec![DebugUse {
                    expr,
                    operands: smallvec![from.clone()],
                    ..debug_use.clone()
                }]);
            }
        }
        _ => {}
    }

    let formula = Formula::new(options.address_bits, options.big_endian).ok()?;
    let mut builder = Builder::new(formula);
    let operands = debug_use.operands.iter().map(|operand| match operand.is(dying) {
        true => builder.definition(definition, operand.bits()),
        false => builder.operand(operand),
    });
    let operands: SmallVec<[Node; 2]> = operands.collect::<Option<_>>()?;
    let widths: SmallVec<[_; 2]> = debug_use.operands.iter().map(|it| Some(it.bits())).collect();
    let meant = debug_use.expr.repair(&widths, options.address_bits).ok()?;
    let value = builder.formula.apply(&meant, &operands, debug_use.bits()).ok()?;
    let mut writer = Writer { builder, debug_use, options };
    if meant.kind() == Kind::Memory { writer.address(value) } else { writer.value(value) }
}

/// The pair of conversions that LLVM itself writes for a cast, where llc and debuggers get it
/// right: in whole bytes, with at most a truncation or a zero extension before DWARF 5.
fn conversion_pair<V>(
    cast: Cast,
    from: &Operand<V>,
    to: u32,
    options: &Options,
) -> Option<[Op; 3]> {
    let is_whole = |bits: u32| bits >= 8 && bits.is_power_of_two() && bits <= options.address_bits;
    let is_exact = match from.class()? {
        ValueClass::Integer | ValueClass::Pointer => is_whole(from.bits()),
        // A one-bit type becomes a byte, whose other bits are then known to be zero.
        ValueClass::ZeroExtended => {
            is_whole(from.bits()) || from.bits() == 1 && cast == Cast::Unsigned
        }
        ValueClass::Float => false,
    };
    let signedness = match cast {
        Cast::Signed if from.bits() < to => {
            Some(Signedness::Signed).filter(|_| options.dwarf_version >= 5)?
        }
        Cast::Signed | Cast::Unsigned => Signedness::Unsigned,
        _ => return None,
    };
    let [first, second] = [from.bits(), to].map(|bits| Op::Convert { bits, signedness });
    (is_exact && is_whole(to) && from.bits() != to).then_some([first, second, Op::StackValue])
}

pub(crate) struct Writer<'a, V, T> {
    pub(crate) builder: Builder<'a, V>,
    pub(crate) debug_use: &'a DebugUse<V, T>,
    pub(crate) options: &'a Options,
}

impl<V: Clone, T: Clone> Writer<'_, V, T> {
    pub(crate) fn address(&self, address: Node) -> Option<Parts<V, T>> {
        let written = self.builder.formula.write_untyped(address).ok()?;
        let ops = written.expr.ops().iter().copied().filter(|&op| op != Op::StackValue);
        let expr = Expr::new(ops.chain([Op::Deref]), self.debug_use.expr.fragment());
        Some(smallvec![self.record(expr, &written)?])
    }

    pub(crate) fn value(&mut self, value: Node) -> Option<Parts<V, T>> {
        let (word, bits) = (self.options.address_bits, self.builder.formula.bits(value));
        let fragment = self.debug_use.expr.fragment();
        match self.untyped(value, fragment) {
            Err(LowerError::TooWide) => {}
            whole => return Some(smallvec![whole.ok()??]),
        }
        // Each word is a fragment of its own, if the value fills what the record describes.
        if bits > word && self.debug_use.bits() == Some(bits.into()) {
            let words = (0..bits).step_by(word as usize).map(|low| {
                let size = word.min(bits - low);
                let first = if self.options.big_endian { bits - low - size } else { low };
                let offset = fragment.map_or(0, |it| it.offset).checked_add(first.into())?;
                let part = self.builder.formula.slice(value, low, size);
                self.untyped(part, Some(Fragment { offset, bits: size.into() })).ok()?
            });
            if let Some(words) = words.collect() {
                return Some(words);
            }
        }
        self.typed(value).map(|record| smallvec![record])
    }

    fn untyped(
        &self,
        value: Node,
        fragment: Option<Fragment>,
    ) -> Result<Option<DebugUse<V, T>>, LowerError> {
        let formula = &self.builder.formula;
        if let Some(constant) = formula.as_constant(value) {
            let operands = smallvec![Operand::constant(constant, formula.bits(value))];
            let expr = Expr::default().with_fragment(fragment);
            return Ok(Some(DebugUse { expr, operands, ..self.debug_use.clone() }));
        }
        let written = formula.write_untyped(value)?;
        Ok(self.record(written.expr.with_fragment(fragment), &written))
    }

    fn typed(&self, value: Node) -> Option<DebugUse<V, T>> {
        let written = self.builder.formula.write_typed(value).ok()?;
        let mut ops = written.expr.ops().to_vec();
        let is_split = |operand: &Operand<V>| {
            operand.bits() > self.options.address_bits && operand.class() != Some(ValueClass::Float)
        };
        let is_exact = self.options.consumer == Consumer::Exact;
        let is_cast = ops.iter().all(|op| matches!(op, Op::Convert { .. } | Op::StackValue));
        if !self.operands(&written).any(is_split) {
            is_exact.then_some(())?;
        } else if !(is_exact && is_cast) {
            // llc would put the whole computation on each half of a wide operand. It drops one that
            // has a sum, and a later salvage may still bring it down to narrow operands.
            ops.insert(ops.len().checked_sub(1)?, Op::PlusUconst(0));
        }
        self.record(Expr::new(ops, self.debug_use.expr.fragment()), &written)
    }

    fn operands(&self, written: &Written) -> impl Iterator<Item = &Operand<V>> {
        written.operands.iter().map(|&number| self.builder.operands[usize::from(number)])
    }

    fn record(&self, expr: Expr, written: &Written) -> Option<DebugUse<V, T>> {
        let operands: SmallVec<[_; 2]> = self.operands(written).cloned().collect();
        // On a 32-bit target llc reads a float from half of a register that the stack cannot hold.
        let misread = self.options.consumer == Consumer::Llc
            && self.options.address_bits < 64
            && expr.kind() != Kind::Operand
            && operands.iter().any(|operand| operand.class() == Some(ValueClass::Float));
        (!misread && (1..=MAX_OPERANDS).contains(&operands.len())).then(|| DebugUse {
            expr,
            operands,
            ..self.debug_use.clone()
        })
    }
}
