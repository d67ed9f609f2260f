//! Evaluates constants, and the instructions that need no memory, on scalars, vectors and
//! aggregates.

use crate::image::Image;
use crate::report::Obstacle;
use crate::value::{Scalar, Value, mask, signed};
use crate::{floats, integers};
use smallvec::SmallVec;
use varloc_ir::ssa::{
    BinaryOp, Body, CastOp, Constant, Flags, Inst, Op, Symbol, Type, TypeId, ValueId,
};

/// How many scalars a value may have.
const MAX_SCALARS: u64 = 1024;

/// Evaluates the constants and instructions of one body.
#[derive(Clone, Copy)]
pub(crate) struct Evaluator<'r> {
    pub(crate) image: &'r Image<'r>,
    pub(crate) body: &'r Body<'r>,
}

/// A scalar within a type.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) ty: TypeId,
    pub(crate) width: u32,
    /// Its distance in bytes from the start.
    pub(crate) offset: u64,
}

impl<'r> Evaluator<'r> {
    pub(crate) fn get(self, ty: TypeId) -> Type<'r> {
        self.body.types().get(ty)
    }

    /// The width of a scalar, or of a vector's lanes.
    pub(crate) fn width(self, ty: TypeId) -> Result<u32, Obstacle> {
        let width = match self.get(self.body.types().scalar(ty)) {
            Type::Int(bits) => bits,
            Type::Float(format) => format.bits(),
            Type::Pointer { space, .. } => self.image.program.layout.pointer_bits(space),
            _ => return Err(Obstacle::unsupported("a type that is no number or pointer")),
        };
        Some(width)
            .filter(|it| (1..=128).contains(it))
            .ok_or_else(|| Obstacle::unsupported("integers over 128 bits"))
    }

    /// The bytes that a store of the type writes, and the distance between two in an array.
    pub(crate) fn sizes(self, ty: TypeId) -> Result<(u64, u64), Obstacle> {
        let layout = self.image.program.layout.of(self.body.types(), ty);
        layout
            .map(|it| (it.store_size, it.size))
            .ok_or_else(|| Obstacle::unsupported("unsized types"))
    }

    pub(crate) fn offset_of(self, ty: TypeId, index: usize) -> Result<u64, Obstacle> {
        let offset = match self.get(ty) {
            Type::Array { element, .. } => self.sizes(element)?.1.checked_mul(index as u64),
            Type::Vector { element, .. } => Some(self.width(element)? as u64 / 8 * index as u64),
            _ => self.image.program.layout.field_offset(self.body.types(), ty, index),
        };
        offset.ok_or_else(|| Obstacle::unsupported("unsized types"))
    }

    /// A value of a type, scalar by scalar.
    pub(crate) fn build(
        self,
        ty: TypeId,
        scalar: &mut dyn FnMut(Leaf) -> Scalar,
    ) -> Result<Value, Obstacle> {
        self.build_at(ty, 0, &mut { MAX_SCALARS }, scalar)
    }

    fn build_at(
        self,
        ty: TypeId,
        offset: u64,
        budget: &mut u64,
        scalar: &mut dyn FnMut(Leaf) -> Scalar,
    ) -> Result<Value, Obstacle> {
        *budget = budget.checked_sub(1).ok_or(Obstacle::MemoryLimit)?;
        let count = match self.get(ty) {
            Type::Void => 0,
            Type::Vector { length, scalable: false, .. } => length as usize,
            Type::Vector { .. } => return Err(Obstacle::unsupported("scalable vectors")),
            Type::Array { length, .. } => length as usize,
            Type::Struct { fields, .. } => fields.len(),
            _ => return Ok(scalar(Leaf { ty, width: self.width(ty)?, offset }).into()),
        };
        let part = |index| {
            let element = self.body.types().element(ty, index).unwrap_or(TypeId::VOID);
            self.build_at(element, offset.wrapping_add(self.offset_of(ty, index)?), budget, scalar)
        };
        (0..count).map(part).collect()
    }

    pub(crate) fn leaves(self, ty: TypeId) -> Result<SmallVec<[Leaf; 4]>, Obstacle> {
        let mut leaves = SmallVec::new();
        self.build(ty, &mut |leaf| {
            leaves.push(leaf);
            Scalar::POISON
        })?;
        Ok(leaves)
    }

    pub(crate) fn constant(self, value: ValueId) -> Result<Value, Obstacle> {
        let ty = self.body.ty(value);
        let address = |address: Option<u64>| match address {
            Some(address) => Ok(Scalar::new(address.into()).into()),
            None => Err(Obstacle::MemoryLimit),
        };
        let Some(constant) = self.body.as_constant(value) else {
            return Err(Obstacle::undefined("a use before its definition"));
        };
        match constant {
            Constant::Int(bits) | Constant::Float(bits) => Ok(Scalar::new(*bits).into()),
            Constant::Null | Constant::Zero => self.build(ty, &mut |_| Scalar::new(0)),
            Constant::Undef => self.build(ty, &mut |leaf| Scalar::undef(leaf.width)),
            Constant::Poison => self.build(ty, &mut |_| Scalar::POISON),
            Constant::Aggregate(parts) => parts.iter().map(|&it| self.constant(it)).collect(),
            Constant::Splat(lane) => {
                let lane = self.constant(*lane)?.scalar();
                self.build(ty, &mut |_| lane)
            }
            Constant::String(text) => {
                Ok(text.bytes().iter().map(|&it| Scalar::new(it.into()).into()).collect())
            }
            Constant::Global { symbol: Symbol::Function(index), .. } => {
                address(self.image.functions[*index])
            }
            Constant::Global { symbol: Symbol::Variable(index), .. } => {
                address(self.image.globals[*index])
            }
            Constant::Expr(inst) => {
                let operands = inst.operands.iter().map(|&it| self.constant(it));
                self.instruction(inst, &operands.collect::<Result<Vec<_>, _>>()?)
            }
            _ => Err(Obstacle::unsupported("an alias, a block address or inline assembly")),
        }
    }

    /// Applies `scalar` to the operands, in each lane if `ty` is a vector.
    pub(crate) fn lanewise(
        self,
        ty: TypeId,
        operands: &[Value],
        scalar: impl Fn(&[Scalar]) -> Result<Scalar, Obstacle>,
    ) -> Result<Value, Obstacle> {
        let lane = |index| {
            let lanes = operands.iter().map(|it| it.part(index).scalar());
            scalar(&lanes.collect::<SmallVec<[_; 4]>>()).map(Value::from)
        };
        match self.get(ty) {
            Type::Vector { .. } => (0..self.leaves(ty)?.len()).map(lane).collect(),
            _ => lane(0),
        }
    }

    pub(crate) fn instruction(self, inst: &Inst, operands: &[Value]) -> Result<Value, Obstacle> {
        let unsupported = || Obstacle::unsupported(format!("`{}`", inst.op.name()));
        let (Some(&first), Some(last)) = (inst.operands.first(), operands.last()) else {
            return Err(unsupported());
        };
        let (ty, from, flags) = (inst.ty, self.body.ty(first), inst.flags);
        let pair = |scalar: &dyn Fn(u32, Scalar, Scalar) -> Result<Scalar, Obstacle>| {
            let width = self.width(from)?;
            self.lanewise(ty, operands, |it| scalar(width, it[0], it[it.len() - 1]))
        };
        match (&inst.op, operands) {
            (Op::Binary(op), _) => pair(&|width, a, b| integers::binary(*op, flags, width, a, b)),
            (Op::ICmp(op), _) => {
                pair(&|width, a, b| Ok(integers::compare(*op, flags, width, a, b)))
            }
            (Op::Float(op), _) => pair(&|width, a, b| floats::arithmetic(*op, flags, width, a, b)),
            (Op::FCmp(op), _) => pair(&|width, a, b| floats::compare(*op, flags, width, a, b)),
            (Op::Cast(CastOp::Bitcast), _) => self.reinterpret(last, from, ty),
            (Op::Cast(op), _) => {
                use CastOp::{FpExt, FpToSi, FpToUi, FpTrunc, SiToFp, UiToFp};
                let to = self.width(ty)?;
                pair(&|width, a, _| match op {
                    FpExt | FpTrunc | FpToSi | FpToUi | SiToFp | UiToFp => {
                        let negative = flags.contains(Flags::NNEG) && signed(a.bits, width) < 0;
                        Ok(floats::convert(*op, width, to, a)?.poison_if(negative))
                    }
                    _ => Ok(integers::resize(*op, flags, width, to, a)),
                })
            }
            (Op::Select, [condition, a, b]) => Ok(select(condition, a, b)),
            (Op::GetElementPtr(element), _) => {
                self.lanewise(ty, operands, |it| self.element_address(inst, *element, it))
            }
            (Op::ExtractValue(path), _) => {
                Ok(path.iter().fold(last.clone(), |value, &index| value.part(index as usize)))
            }
            (Op::InsertValue(path), [whole, part]) => Ok(replace(whole, path, part)),
            (Op::Other("extractelement"), [vector, index]) => Ok(vector.part(lane_index(index))),
            (Op::Other("insertelement"), [vector @ Value::Many(lanes), lane, index]) => {
                match lane_index(index) {
                    index if index < lanes.len() => Ok(replace(vector, &[index as u32], lane)),
                    _ => self.build(ty, &mut |_| Scalar::POISON),
                }
            }
            (Op::Other("shufflevector"), [Value::Many(a), Value::Many(b), Value::Many(mask)]) => {
                let both: Value = a.iter().chain(b.iter()).cloned().collect();
                Ok(mask.iter().map(|index| both.part(lane_index(index))).collect())
            }
            _ => Err(unsupported()),
        }
    }

    /// A `getelementptr`, apart from the bounds of the object.
    fn element_address(
        self,
        inst: &Inst,
        mut ty: TypeId,
        operands: &[Scalar],
    ) -> Result<Scalar, Obstacle> {
        let width = self.width(inst.ty)?;
        let no_signed_wrap = inst.flags & (Flags::INBOUNDS | Flags::NUSW) != Flags::NONE;
        let flags = inst.flags & Flags::NUW | if no_signed_wrap { Flags::NSW } else { Flags::NONE };
        let mut address = operands[0];
        for (position, (&index, &id)) in operands.iter().zip(&inst.operands).enumerate().skip(1) {
            let is_field = position > 1 && matches!(self.get(ty), Type::Struct { .. });
            let outer = ty;
            if position > 1 {
                let inner = self.body.types().element(ty, index.bits as usize);
                ty = inner.ok_or(Obstacle::undefined("an index into no field"))?;
            }
            let offset = if is_field {
                Scalar::new(self.offset_of(outer, index.bits as usize)?.into())
            } else {
                let from = self.width(self.body.ty(id))?;
                let narrowing = if from > width { flags } else { Flags::NONE };
                let index = integers::resize(CastOp::SExt, narrowing, from, width, index);
                let stride = Scalar::new(self.sizes(ty)?.1.into()).truncated(width);
                integers::binary(BinaryOp::Mul, flags, width, index, stride)?
            };
            let sum = integers::binary(BinaryOp::Add, flags & Flags::NUW, width, address, offset)?;
            let wraps = (sum.bits < address.bits) != (signed(offset.bits, width) < 0);
            address = sum.poison_if(no_signed_wrap && wraps);
        }
        Ok(address)
    }

    /// The same bits as another type.
    pub(crate) fn reinterpret(
        self,
        value: &Value,
        from: TypeId,
        to: TypeId,
    ) -> Result<Value, Obstacle> {
        let (from_width, to_width) = (self.width(from)?, self.width(to)?);
        let lanes = value.scalars();
        let (count, endian) = (self.leaves(to)?.len() as u64, self.image.endian);
        let mut lane = 0;
        self.build(to, &mut |_| {
            let start = endian.significance(lane, count) * u64::from(to_width);
            lane += 1;
            (0..to_width).fold(Scalar::default(), |sum, bit| {
                let position = start + u64::from(bit);
                let index =
                    Some(position / u64::from(from_width)).filter(|&it| it < lanes.len() as u64);
                let Some(index) = index else { return Scalar::POISON };
                let source = lanes[endian.significance(index, lanes.len() as u64) as usize];
                let take = |bits: u128| (bits >> (position % u64::from(from_width)) & 1) << bit;
                Scalar {
                    bits: sum.bits | take(source.bits),
                    undefined: (sum.undefined | take(source.undefined)) & mask(to_width),
                    poison: sum.poison || source.poison,
                }
            })
        })
    }
}

fn lane_index(index: &Value) -> usize {
    index.scalar().defined().and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX)
}

fn select(condition: &Value, a: &Value, b: &Value) -> Value {
    if let Value::Many(parts) = a {
        let part = |index| select(&condition.part(index), &a.part(index), &b.part(index));
        return (0..parts.len()).map(part).collect();
    }
    let (condition, a, b) = (condition.scalar(), a.scalar(), b.scalar());
    let mut chosen = if condition.bits == 0 { b } else { a };
    if condition.undefined != 0 {
        chosen.undefined = a.undefined | b.undefined | (a.bits ^ b.bits);
        chosen.poison = a.poison || b.poison;
    }
    chosen.poison_if(condition.poison).into()
}

fn replace(whole: &Value, path: &[u32], new: &Value) -> Value {
    let (Value::Many(parts), [first, rest @ ..]) = (whole, path) else { return new.clone() };
    let part =
        |(index, part)| if index == *first { replace(part, rest, new) } else { part.clone() };
    (0..).zip(parts.iter()).map(part).collect()
}
