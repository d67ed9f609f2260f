//! Turns the steps that a search has chosen into locations.

use crate::{Float, Graph, Node, Op, Term};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;
use varloc_core::{Location, Operand, Real, Source};
use varloc_expr::{BinaryOp, Expr};
use varloc_salvage::{self as salvage, Cast, DebugUse, Step, Unary};

/// The nodes to compute, operands first.
pub(crate) type Plan = SmallVec<[(Node, Term); 4]>;

pub(crate) type Locations = SmallVec<[Location; 1]>;

/// The expressions built so far, by their plans and whether the result is an address. A plan stays
/// valid while its operands move.
pub(crate) type Built = FxHashMap<(Plan, bool), Rc<[DebugUse<Node, ()>]>>;

pub(crate) struct Builder<'a, Place> {
    pub(crate) graph: &'a Graph,
    pub(crate) options: &'a salvage::Options,
    pub(crate) built: &'a mut Built,
    pub(crate) plan: &'a [(Node, Term)],
    pub(crate) takes_floats: bool,
    /// Where a node is that the plan does not compute.
    pub(crate) place: Place,
}

impl<Place: FnMut(Node) -> Option<Operand>> Builder<'_, Place> {
    pub(crate) fn locations(&mut self, node: Node, is_address: bool) -> Option<Locations> {
        if !is_address && self.is_real(node) {
            let real = Source::Real(Box::new(self.real(node)?));
            return Some(smallvec![Location::of(Operand::new(real, self.graph.bits(node)))]);
        }
        let steps = self.integer_steps(node);
        if steps.is_empty() {
            let expr = if is_address { Expr::default().indirect() } else { Expr::default() };
            return Some(smallvec![Location { expr, operands: smallvec![self.operand(node)?] }]);
        }
        let (graph, options) = (self.graph, self.options);
        let uses = self.built.entry((steps, is_address)).or_insert_with_key(|(steps, _)| {
            let step = |&(value, term)| Step {
                value,
                bits: graph.bits(value),
                definition: graph.definition(term),
            };
            salvage::compute(&steps.iter().map(step).collect::<Vec<_>>(), is_address, options)
                .into()
        });
        let uses = Some(uses.clone()).filter(|it| !it.is_empty())?;
        let mut operand = |operand: &salvage::Operand<Node>| match *operand {
            salvage::Operand::Value { value, .. } => self.operand(value),
            salvage::Operand::Constant { value, bits } => Some(constant(value, bits)),
            _ => None,
        };
        let location = |it: &DebugUse<Node, ()>| {
            Some(Location {
                expr: it.expr.clone(),
                operands: it.operands.iter().map(&mut operand).collect::<Option<_>>()?,
            })
        };
        uses.iter().map(location).collect()
    }

    fn step(&self, node: Node) -> Option<Term> {
        self.plan.iter().find(|it| it.0 == node).map(|it| it.1)
    }

    /// The steps towards a node that an expression can do. It has the others' results as operands.
    fn integer_steps(&self, node: Node) -> Plan {
        let (mut needed, mut steps) = (SmallVec::<[Node; 16]>::from_slice(&[node]), Plan::new());
        for &(own, term) in self.plan.iter().rev() {
            if needed.contains(&own) && !matches!(term.op, Op::Float(_) | Op::Load) {
                needed.extend_from_slice(term.operands());
                steps.push((own, term));
            }
        }
        steps.reverse();
        steps
    }

    fn whole(&mut self, node: Node) -> Option<Location> {
        self.locations(node, false)?.pop().filter(|it| it.expr.fragment().is_none())
    }

    fn operand(&mut self, node: Node) -> Option<Operand> {
        let bits = self.graph.bits(node);
        let Some(term) = self.step(node) else {
            return self
                .graph
                .as_constant(node)
                .map(|it| constant(it, bits))
                .or_else(|| (self.place)(node));
        };
        let source = match (term.op, term.operands()) {
            (Op::Load, &[address, ref memory @ ..]) => {
                memory.iter().try_for_each(|&it| (self.place)(it).map(drop))?;
                Source::Memory(Box::new(self.whole(address)?))
            }
            (Op::Float(Float::ToSigned), &[a]) => {
                Source::Real(Box::new(Real::ToSigned(self.boxed(a)?)))
            }
            (Op::Float(Float::Less), &[a, b]) => {
                Source::Real(Box::new(Real::Binary(BinaryOp::Lt, self.boxed(a)?, self.boxed(b)?)))
            }
            (Op::Float(Float::Equal), &[a, b]) => {
                Source::Real(Box::new(Real::Binary(BinaryOp::Eq, self.boxed(a)?, self.boxed(b)?)))
            }
            // A debugger cannot be made to give the bits of a float that it has computed.
            _ => return None,
        };
        Some(Operand::new(source, bits))
    }

    /// Whether a node is best computed as a float.
    fn is_real(&self, node: Node) -> bool {
        self.step(node).filter(|_| self.takes_floats).is_some_and(|term| match term.op {
            Op::Float(op) => !matches!(op, Float::ToSigned | Float::Less | Float::Equal),
            Op::Cast(Cast::SignedToFloat) => true,
            Op::Cast(Cast::UnsignedToFloat) => self.graph.bits(term.operands()[0]) < 64,
            Op::Same | Op::Unary(Unary::FloatNeg) => self.is_real(term.operands()[0]),
            _ => false,
        })
    }

    fn boxed(&mut self, node: Node) -> Option<Box<Real>> {
        self.real(node).map(Box::new)
    }

    fn real(&mut self, node: Node) -> Option<Real> {
        let bits = self.graph.bits(node);
        let Some(term) = self.step(node).filter(|_| self.is_real(node)) else {
            return Some(Real::Encoded { value: self.whole(node)?, bits });
        };
        let (first, second) = (term.operands()[0], term.operands().get(1).copied());
        let op = match term.op {
            Op::Same => return self.real(first),
            Op::Cast(cast) => {
                let (value, from) = (self.whole(first)?, self.graph.bits(first));
                return Some(Real::FromInteger {
                    value,
                    from,
                    is_signed: cast == Cast::SignedToFloat,
                    bits,
                });
            }
            Op::Unary(_) => return Some(Real::Negated(self.boxed(first)?)),
            Op::Float(Float::Resize) => return Some(Real::Resized(self.boxed(first)?, bits)),
            Op::Float(Float::Add) => BinaryOp::Plus,
            Op::Float(Float::Sub) => BinaryOp::Minus,
            Op::Float(Float::Mul) => BinaryOp::Mul,
            Op::Float(Float::Div) => BinaryOp::Div,
            _ => return None,
        };
        Some(Real::Binary(op, self.boxed(first)?, self.boxed(second?)?))
    }
}

fn constant(value: u128, bits: u32) -> Operand {
    match u64::try_from(value) {
        Ok(value) => Operand::new(Source::Constant(value), bits),
        Err(_) => Operand::new(Source::WideConstant(value.to_le_bytes().into()), bits),
    }
}
