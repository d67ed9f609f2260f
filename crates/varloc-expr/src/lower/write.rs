//! Writes a term as a `DIExpression` that LLVM accepts. `Formula` uses this for its results.
//!
//! LLVM has no `pick` or `drop`. So one shared term at a time is computed first and then *held* on
//! top of the stack, where `dup` and `swap` hand it to its users; other shared terms are repeated.

use super::term::{Term, TermId, Terms};
use super::{DwarfOp, LowerError, emit};
use crate::BinaryOp::{self, *};
use crate::Signedness::{Signed, Unsigned};
use crate::bits::{mask, signed};
use crate::{Expr, MAX_OPS, Op, StackOp, UnaryOp};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stack {
    Untyped,
    Typed,
}

/// A step of a program in postfix order.
#[derive(Clone, Copy, PartialEq)]
enum Item {
    Op(Op),
    Operand(u16),
    Held,
}

const SWAP: Op = Op::Stack(StackOp::Swap);

pub(super) fn expression(
    terms: &Terms,
    root: TermId,
    stack: Stack,
) -> Result<(Vec<Op>, SmallVec<[u16; 2]>), LowerError> {
    let reached = PathCounts::new(terms, root, None);
    let operands: SmallVec<[(u16, u32); 2]> = (reached.terms())
        .filter_map(|id| match terms.term(id) {
            Term::Register { number, .. } => Some((number, terms.bits(id))),
            _ => None,
        })
        .collect();
    let writer = Writer { terms, stack, operands: &operands, root };
    // A lone operand starts on the stack, and so can be used only by the innermost layer.
    let lone = (operands.len() == 1).then(|| writer.write(true).ok()).flatten();
    let ops = match (lone, operands.len() == 1) {
        (Some(ops), _) if ops.len() < 200 => ops,
        (Some(ops), _) => {
            writer.write(false).ok().filter(|it| 2 * it.len() < ops.len()).unwrap_or(ops)
        }
        (None, _) => writer.write(false)?,
    };
    Ok((ops, operands.iter().map(|&(number, _)| number).collect()))
}

/// For each term up to a root, the number of paths to it from there.
struct PathCounts {
    paths: Vec<u64>,
}

impl PathCounts {
    /// Paths stop at the held term.
    fn new(terms: &Terms, root: TermId, held: Option<TermId>) -> PathCounts {
        let mut paths = vec![0u64; root.index() + 1];
        paths[root.index()] = 1;
        for id in (0..paths.len()).rev().map(TermId::new).filter(|&id| Some(id) != held) {
            // Most terms are earlier forms of those that the root has.
            if paths[id.index()] == 0 {
                continue;
            }
            for child in terms.term(id).children() {
                paths[child.index()] = paths[child.index()].saturating_add(paths[id.index()]);
            }
        }
        PathCounts { paths }
    }

    fn terms(&self) -> impl DoubleEndedIterator<Item = TermId> {
        (0..self.paths.len()).filter(|&index| self.paths[index] > 0).map(TermId::new)
    }

    /// The number of terms with every shared one repeated.
    fn size(&self) -> u64 {
        self.paths.iter().fold(0, |sum, &paths| sum.saturating_add(paths))
    }
}

struct Writer<'a> {
    terms: &'a Terms,
    stack: Stack,
    /// The number and width of each operand.
    operands: &'a [(u16, u32)],
    root: TermId,
}

impl Writer<'_> {
    fn write(&self, lone_operand: bool) -> Result<Vec<Op>, LowerError> {
        // Each layer is a function of the next one, whose value is held on the stack meanwhile.
        let mut layers = vec![self.root];
        while let Some(held) = self.next_held(layers[layers.len() - 1], lone_operand) {
            layers.push(held);
        }
        let mut programs = Vec::with_capacity(layers.len());
        let (mut held, mut size) = (None, 0u64);
        for &layer in layers.iter().rev() {
            size = size
                .saturating_add(PathCounts::new(self.terms, layer, held.map(|(id, _)| id)).size());
            if size > MAX_OPS as u64 {
                return Err(LowerError::TooComplex);
            }
            let mut items = Vec::new();
            let top = match self.stack {
                Stack::Untyped => {
                    let (program, top) = emit::layer(self.terms, layer, held);
                    program.into_iter().try_for_each(|op| untyped(op, &mut items))?;
                    top
                }
                Stack::Typed => {
                    self.typed(layer, held.map(|(id, _)| id), &mut items).map(|()| 0)?
                }
            };
            programs.push(items);
            held = Some((layer, top));
        }

        let is_plain = self.stack == Stack::Typed || self.is_modular(programs.iter().flatten());
        let mut ops = Vec::new();
        for items in &programs {
            let mut items = if is_plain { items.clone() } else { self.with_masks(items) };
            if lone_operand {
                // A mask that every use has is applied once.
                let prefix = common_prefix(&mut items, self.operands[0].0);
                ops.extend(prefix);
            }
            Scheduler::new(&items, self.operands, &mut ops).run();
        }
        // `Expr::repair` would mistake a divisor that `DW_OP_consts` pushes for a loop's step.
        for at in (1..ops.len()).filter(|_| self.stack == Stack::Untyped) {
            if let [Op::Consts(divisor), Op::Binary(Div)] = ops[at - 1..=at] {
                ops[at - 1] = Op::Constu(divisor as u64);
            }
        }
        ops.push(Op::StackValue);
        if ops.len() > MAX_OPS { Err(LowerError::TooComplex) } else { Ok(ops) }
    }

    /// The outermost shared term that is worth holding.
    fn next_held(&self, root: TermId, lone_operand: bool) -> Option<TermId> {
        let reach = PathCounts::new(self.terms, root, None);
        let shared = reach
            .terms()
            .rev()
            .filter(|&id| reach.paths[id.index()] > 1 && self.terms.depth(id) > 1);
        let is_operand = |id| matches!(self.terms.term(id), Term::Register { .. });
        // The best term to hold leaves the least to repeat. One that all else depends on leaves
        // nothing.
        let ranked = shared.take(CANDIDATES_TRIED).filter_map(|id| {
            let rest = PathCounts::new(self.terms, root, Some(id));
            let uses_operands = rest.terms().any(is_operand);
            (!(lone_operand && uses_operands)).then(|| (uses_operands, rest.size(), id.index()))
        });
        ranked.min().map(|(.., index)| TermId::new(index))
    }

    /// Whether no bit of the result depends on a higher one, or on one that an operand lacks.
    fn is_modular<'i>(&self, items: impl Iterator<Item = &'i Item>) -> bool {
        let mut previous = Item::Held;
        let narrowest = self.operands.iter().map(|&(_, bits)| bits).min().unwrap_or(u32::MAX);
        self.terms.bits(self.root) <= narrowest
            && self.operands.iter().all(|&(_, bits)| bits == narrowest)
            && items.copied().all(|item| match (std::mem::replace(&mut previous, item), item) {
                (before, Item::Op(Op::Binary(Shl))) => matches!(before, Item::Op(Op::Constu(_))),
                (_, Item::Op(Op::Binary(op))) => op.is_modular() && !op.is_shift(),
                (_, Item::Op(Op::Deref | Op::DerefSize(_) | Op::XDeref)) => false,
                _ => true,
            })
    }

    /// Masks each narrow value to its own width, which tells [`Expr::repair`] to take the rest
    /// literally.
    fn with_masks(&self, items: &[Item]) -> Vec<Item> {
        let mut masked = Vec::with_capacity(items.len() + 4);
        for (index, &item) in items.iter().enumerate() {
            masked.push(item);
            let bits = match item {
                Item::Operand(number) => {
                    self.operands.iter().find(|it| it.0 == number).map(|it| it.1)
                }
                Item::Op(Op::DerefSize(bytes)) => Some(u32::from(bytes) * 8),
                _ => None,
            };
            if let Some(bits) = bits.filter(|&bits| bits < self.terms.dialect.address_bits) {
                let own = [Op::Constu(mask(bits) as u64), Op::Binary(And)].map(Item::Op);
                masked.extend(own.into_iter().filter(|_| !items[index + 1..].starts_with(&own)));
            }
        }
        masked
    }

    /// Pushes an unsigned entry of the term's width, or a constant that takes the other operand's
    /// type.
    fn typed(
        &self,
        id: TermId,
        held: Option<TermId>,
        out: &mut Vec<Item>,
    ) -> Result<(), LowerError> {
        let bits = self.terms.bits(id);
        let convert = |bits, signedness| Item::Op(Op::Convert { bits, signedness });
        match self.terms.term(id) {
            _ if Some(id) == held => out.push(Item::Held),
            Term::Constant(value) => {
                match (u64::try_from(value), i64::try_from(signed(value, bits))) {
                    (Ok(small), _) => out.push(Item::Op(Op::Constu(small))),
                    (_, Ok(small)) => out.push(Item::Op(Op::Consts(small))),
                    _ => {
                        let (high, low) =
                            (Op::Constu((value >> 64) as u64), Op::Constu(value as u64));
                        out.extend([
                            Item::Op(high),
                            convert(64, Unsigned),
                            convert(bits, Unsigned),
                        ]);
                        out.extend(
                            [Op::Constu(64), Op::Binary(Shl), low, Op::Binary(Or)].map(Item::Op),
                        );
                    }
                }
            }
            Term::Register { number, .. } => {
                out.push(Item::Operand(number));
                out.extend(
                    (bits <= self.terms.dialect.address_bits).then_some(convert(bits, Unsigned)),
                );
            }
            Term::Not(inner) => {
                self.typed(inner, held, out)?;
                out.push(Item::Op(Op::Unary(UnaryOp::Not)));
            }
            Term::Slice(inner, offset) => {
                self.typed(inner, held, out)?;
                if offset > 0 {
                    out.extend([Op::Constu(offset.into()), Op::Binary(Shr)].map(Item::Op));
                }
                out.push(convert(bits, Unsigned));
            }
            Term::Extend(inner, signedness) => {
                self.typed(inner, held, out)?;
                if signedness == Signed {
                    out.extend([convert(self.terms.bits(inner), Signed), convert(bits, Signed)]);
                }
                out.push(convert(bits, Unsigned));
            }
            Term::Binary(op, a, b) => {
                let is_signed = op.is_ordering() || matches!(op, Div | Shra);
                for side in [a, b] {
                    let (width, value) = (self.terms.bits(side), self.terms.value(side));
                    match value.map(|value| i64::try_from(signed(value, width))) {
                        Some(Ok(small)) if is_signed => out.push(Item::Op(Op::Consts(small))),
                        _ => {
                            self.typed(side, held, out)?;
                            out.extend(is_signed.then_some(convert(width, Signed)));
                        }
                    }
                }
                out.push(Item::Op(Op::Binary(op)));
                out.extend((is_signed || op.is_compare()).then_some(convert(bits, Unsigned)));
            }
            _ => return Err(LowerError::Unsupported),
        }
        Ok(())
    }
}

/// How many shared terms are looked at for the one to hold.
const CANDIDATES_TRIED: usize = 8;

fn untyped(op: DwarfOp, out: &mut Vec<Item>) -> Result<(), LowerError> {
    let op = match op {
        DwarfOp::Simple(code) => {
            let decoded = Expr::from_elements(&[code.into()]).ok();
            decoded.and_then(|expr| expr.ops().first().copied()).ok_or(LowerError::Unsupported)?
        }
        DwarfOp::Constu(value) => Op::Constu(value),
        DwarfOp::Consts(value) => Op::Consts(value),
        DwarfOp::PlusUconst(value) => Op::PlusUconst(value),
        DwarfOp::DerefSize(bytes) => Op::DerefSize(bytes),
        DwarfOp::Pick(_) => {
            out.push(Item::Held);
            return Ok(());
        }
        DwarfOp::BaseRegister(number, offset) => {
            out.push(Item::Operand(number));
            match offset {
                0 => return Ok(()),
                1.. => Op::PlusUconst(offset.unsigned_abs()),
                _ => {
                    out.push(Item::Op(Op::Constu(offset.unsigned_abs())));
                    Op::Binary(Minus)
                }
            }
        }
        _ => return Err(LowerError::Unsupported),
    };
    out.push(Item::Op(op));
    Ok(())
}

/// Makes the lone operand the held entry, and takes out a mask that follows each of its uses.
fn common_prefix(items: &mut Vec<Item>, operand: u16) -> Vec<Op> {
    let uses: Vec<_> = (0..items.len()).filter(|&at| items[at] == Item::Operand(operand)).collect();
    let mask_after = |at: usize| match items.get(at + 1..at + 3)? {
        &[Item::Op(mask @ Op::Constu(_)), Item::Op(and @ Op::Binary(And))] => Some([mask, and]),
        _ => None,
    };
    let common = uses.first().and_then(|&at| mask_after(at));
    let common = common.filter(|_| uses.iter().all(|&at| mask_after(at) == common));
    for &at in uses.iter().rev() {
        items.splice(at..at + if common.is_some() { 3 } else { 1 }, [Item::Held]);
    }
    common.into_iter().flatten().collect()
}

/// Orders a postfix program so that the held entry is on top whenever it is needed.
struct Scheduler<'a> {
    items: &'a [Item],
    /// For each item, the first item of its subtree, and whether that uses the held entry.
    subtrees: Vec<(usize, bool)>,
    operands: &'a [(u16, u32)],
    ops: &'a mut Vec<Op>,
}

impl<'a> Scheduler<'a> {
    fn new(items: &'a [Item], operands: &'a [(u16, u32)], ops: &'a mut Vec<Op>) -> Scheduler<'a> {
        let mut subtrees: Vec<(usize, bool)> = Vec::with_capacity(items.len());
        for (index, &item) in items.iter().enumerate() {
            let mut subtree = (index, item == Item::Held);
            for _ in 0..arity(item) {
                let child = subtrees[subtree.0 - 1];
                subtree = (child.0, subtree.1 || child.1);
            }
            subtrees.push(subtree);
        }
        Scheduler { items, subtrees, operands, ops }
    }

    fn run(mut self) {
        self.consume(self.items.len() - 1);
    }

    /// Computes a subtree. One that uses the held entry replaces it.
    fn consume(&mut self, mut root: usize) {
        // The spine of left operands is walked in a loop, because it can be as long as the program.
        let mut spine = Vec::new();
        while arity(self.items[root]) > 0 {
            let right = root - 1;
            let left =
                if arity(self.items[root]) == 2 { self.subtrees[right].0 - 1 } else { right };
            let uses = (self.subtrees[left].1, left != right && self.subtrees[right].1);
            self.ops.extend((uses == (true, true)).then_some(Op::Stack(StackOp::Dup)));
            spine.push((root, left, uses));
            root = if uses == (false, true) { right } else { left };
        }
        match self.items[root] {
            Item::Op(op) => self.ops.push(op),
            Item::Operand(number) => {
                let index = self.operands.iter().position(|it| it.0 == number).unwrap_or(0);
                self.ops.push(Op::Arg(index as u32));
            }
            Item::Held => {}
        }
        while let Some((root, left, uses)) = spine.pop() {
            let Item::Op(op) = self.items[root] else { continue };
            if left == root - 1 {
                self.ops.push(op);
                continue;
            }
            self.ops.extend((uses == (true, true)).then_some(SWAP));
            let reversed = uses == (false, true);
            self.consume(if reversed { left } else { root - 1 });
            match op {
                // A stack operation before a compare tells `repair` that the compare is meant
                // literally.
                Op::Binary(op) if op.is_compare() => {
                    self.ops.extend([SWAP, Op::Binary(if reversed { op } else { mirrored(op) })]);
                }
                Op::Binary(Plus | Mul | And | Or | Xor) => self.ops.push(op),
                _ => self.ops.extend(reversed.then_some(SWAP).into_iter().chain([op])),
            }
        }
    }
}

fn arity(item: Item) -> usize {
    if let Item::Op(op) = item { op.stack_effect().0 } else { 0 }
}

fn mirrored(op: BinaryOp) -> BinaryOp {
    match op {
        Lt => Gt,
        Le => Ge,
        Gt => Lt,
        Ge => Le,
        _ => op,
    }
}
