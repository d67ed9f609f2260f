//! Writes a schedule back as a block. An instruction that no stage changed is kept, with its text.

use super::Host;
use super::build::{Built, is_followed};
use crate::debug_uses::{self, DebugContext};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::hash_map::Entry;
use varloc_dag::{Error, Extension, HostId, NodeId, Op as Node, Source, Step, Value};
use varloc_expr::{Expr, Fragment};
use varloc_ir::ssa::{
    Access, BinaryOp, Body, CastOp, Inst, InstId, IntPredicate, Item, Op, Position, Record,
    RecordId, RecordKind, Type, TypeId, ValueId,
};
use varloc_salvage::{DebugUse, Operand};

pub(super) fn write(
    body: &mut Body<'_>,
    debug: &DebugContext<'_>,
    built: &Built,
    steps: &[Step<RecordId>],
) -> Result<(), Error> {
    let mut writer = Writer {
        body,
        debug,
        built,
        last: built.head,
        source: None,
        values: FxHashMap::default(),
        kept: FxHashSet::default(),
        records: FxHashMap::default(),
        exports: Vec::new(),
    };
    for step in steps {
        match step {
            Step::Node(id) => writer.node(*id)?,
            Step::Debug(placed) => writer.record(&placed.debug_use),
        }
    }
    let Writer { body, kept, exports, .. } = writer;
    exports.into_iter().for_each(|(old, new)| body.replace_all_uses(old, new));
    for &id in built.insts.iter().rev().filter(|id| !kept.contains(id)) {
        // What is left are the records that the graph does not follow, such as declarations.
        debug_uses::salvage(body, debug, body.result(id));
        body.erase(id);
    }
    Ok(())
}

struct Writer<'w, 'a> {
    body: &'w mut Body<'a>,
    debug: &'w DebugContext<'w>,
    built: &'w Built,
    /// What was written last. The old instructions that are not kept end up after it.
    last: Option<Item>,
    /// The instruction that the current node computes for.
    source: Option<InstId>,
    values: FxHashMap<Value<NodeId>, ValueId>,
    kept: FxHashSet<InstId>,
    /// For each record that has been written, the last of its parts.
    records: FxHashMap<RecordId, RecordId>,
    exports: Vec<(ValueId, ValueId)>,
}

impl<'a> Writer<'_, 'a> {
    fn node(&mut self, id: NodeId) -> Result<(), Error> {
        let node = self.built.dag.node(id)?;
        let operands = node.operands().iter().filter_map(|it| self.values.get(it).copied());
        let operands: SmallVec<[_; 4]> = operands.collect();
        let index = (node.order().0 as usize).checked_sub(1);
        self.source = index.and_then(|index| self.built.insts.get(index).copied());
        let ty = match node.types().first() {
            Some(&varloc_dag::Type::Int(bits)) => TypeId::int(bits),
            _ => TypeId::VOID,
        };
        let value = match (node.op(), node.origin(), &operands[..]) {
            (Node::Input(host), _, _) => {
                let (Host::Value(value) | Host::Export(value)) = self.built.hosts[host];
                value
            }
            (Node::Opaque(host), _, _) | (_, Some(host), _) => self.keep(host, &operands),
            (Node::Constant(constant), _, _) => self.body.int(ty, constant),
            (Node::WideProduct, _, &[left, right]) => {
                let wide = self.twice(ty);
                let factors = [left, right].map(|it| self.cast(CastOp::ZExt, it, wide));
                let product = self.add(Op::Binary(BinaryOp::Mul), wide, &factors);
                let high = self.high(product, ty);
                self.values.insert(Value::new(id, 1), high);
                self.cast(CastOp::Trunc, product, ty)
            }
            (op, _, _) => self.operation(op, ty, &operands).ok_or(Error::Types(op))?,
        };
        if node.types().first().is_some_and(|&ty| ty != varloc_dag::Type::Chain) {
            self.values.insert(Value::new(id, 0), value);
        }
        Ok(())
    }

    fn keep(&mut self, host: HostId, operands: &[ValueId]) -> ValueId {
        let (Host::Value(value) | Host::Export(value)) = self.built.hosts[host];
        match (self.built.hosts[host], self.body.defining_inst(value)) {
            (Host::Value(_), Some(id)) => {
                for (index, &new) in operands.iter().enumerate() {
                    if self.body.inst(id).operands.get(index).is_some_and(|&old| old != new) {
                        self.body.set_operand(id, index, new);
                    }
                }
                self.kept.insert(id);
                self.place(id.into());
            }
            _ => self
                .exports
                .extend(operands.iter().filter(|&&it| it != value).map(|&it| (value, it))),
        }
        value
    }

    fn operation(&mut self, op: Node, ty: TypeId, operands: &[ValueId]) -> Option<ValueId> {
        let widening = |by| if by == Extension::Sign { CastOp::SExt } else { CastOp::ZExt };
        Some(match (op, operands) {
            (Node::Entry | Node::Join, _) => self.body.poison(TypeId::BOOL),
            (Node::Binary(op), _) => {
                let op = BinaryOp::ALL.iter().find(|&&it| debug_uses::binary(it) == op)?;
                self.add(Op::Binary(*op), ty, operands)
            }
            (Node::Compare(op), _) => {
                let op = IntPredicate::ALL.iter().find(|&&it| debug_uses::compare(it) == op)?;
                self.add(Op::ICmp(*op), ty, operands)
            }
            (Node::Select, _) => self.add(Op::Select, ty, operands),
            (Node::Extend(by), &[value]) => self.cast(widening(by), value, ty),
            (Node::Truncate, &[value]) => self.cast(CastOp::Trunc, value, ty),
            (Node::High, &[value]) => self.high(value, ty),
            (Node::Pair, &[low, high]) => {
                let [low, high] = [low, high].map(|it| self.cast(CastOp::ZExt, it, ty));
                let high = self.shift(BinaryOp::Shl, high);
                self.add(Op::Binary(BinaryOp::Or), ty, &[low, high])
            }
            (Node::Load(access, by), &[base]) => {
                let (how, stored, address) = self.memory(access, base);
                let loaded = self.add(Op::Load(how), stored, &[address]);
                self.cast(widening(by), loaded, ty)
            }
            (Node::Store(access), &[value, base]) => {
                let (how, stored, address) = self.memory(access, base);
                let value = self.cast(CastOp::Trunc, value, stored);
                self.add(Op::Store(how), TypeId::VOID, &[value, address])
            }
            _ => return None,
        })
    }

    fn memory(&mut self, access: varloc_dag::Access, base: ValueId) -> (Access, TypeId, ValueId) {
        let (byte, stored) = (TypeId::int(8), TypeId::int(access.bytes * 8));
        let mut address = base;
        if access.offset != 0 {
            let space = self.body.types().address_space(self.body.ty(base)).unwrap_or(0);
            let index = TypeId::int(self.debug.layout.index_bits(space));
            let operands = [self.point_to(base, byte), self.body.int(index, access.offset.into())];
            address = self.add(Op::GetElementPtr(byte), self.body.ty(operands[0]), &operands);
        }
        let how = Access { volatile: access.volatile, atomic: false, align: Some(access.align) };
        (how, stored, self.point_to(address, stored))
    }

    /// In a file with typed pointers, casts to a pointer to this type.
    fn point_to(&mut self, pointer: ValueId, ty: TypeId) -> ValueId {
        let types = self.body.types();
        let Type::Pointer { space, pointee: Some(_) } = types.get(self.body.ty(pointer)) else {
            return pointer;
        };
        self.cast(
            CastOp::Bitcast,
            pointer,
            types.intern(Type::Pointer { space, pointee: Some(ty) }),
        )
    }

    fn twice(&self, ty: TypeId) -> TypeId {
        TypeId::int(2 * ty.int_bits().unwrap_or(0))
    }

    fn high(&mut self, whole: ValueId, half: TypeId) -> ValueId {
        let shifted = self.shift(BinaryOp::LShr, whole);
        self.cast(CastOp::Trunc, shifted, half)
    }

    /// A shift by half the width.
    fn shift(&mut self, op: BinaryOp, value: ValueId) -> ValueId {
        let ty = self.body.ty(value);
        let count = self.body.int(ty, (ty.int_bits().unwrap_or(0) / 2).into());
        self.add(Op::Binary(op), ty, &[value, count])
    }

    fn cast(&mut self, op: CastOp, value: ValueId, ty: TypeId) -> ValueId {
        match self.body.as_int(value) {
            _ if self.body.ty(value) == ty => value,
            Some(constant) if op != CastOp::SExt => self.body.int(ty, constant),
            _ => self.add(Op::Cast(op), ty, &[value]),
        }
    }

    fn add(&mut self, op: Op<'a>, ty: TypeId, operands: &[ValueId]) -> ValueId {
        let id = self.body.insert(Inst::new(op, ty, operands.iter().copied()), self.position());
        self.body.set_location(id, self.source.and_then(|it| self.body.location(it)));
        if let (Op::Store(_), Some(source)) = (&self.body.inst(id).op, self.source) {
            // Without the link, an assignment would no longer count as made in memory.
            self.body.set_attachments(id, self.body.attachments(source).to_owned());
            self.body.retain_attachments(id, |kind| kind == "DIAssignID");
        }
        self.last = Some(id.into());
        self.body.result(id)
    }

    fn position(&self) -> Position {
        self.last.map_or(Position::Start(self.built.block), Position::After)
    }

    fn place(&mut self, item: Item) {
        if self.body.previous(item) != self.last {
            self.body.move_to(item, self.position());
        }
        self.last = Some(item);
    }

    fn record(&mut self, debug_use: &DebugUse<Source<NodeId>, RecordId>) {
        let (id, is_local) = (debug_use.tag, !self.built.remote.contains(&debug_use.tag));
        let mut record = self.body.record(id).clone();
        let mut part = self.contents(debug_use);
        if let Entry::Vacant(first) = self.records.entry(id) {
            first.insert(id);
            if is_local {
                self.place(id.into());
            }
            if !is_followed(self.body, &record) {
                return;
            }
            // An assignment takes no list and keeps its fragment, so plain values may follow it.
            let fragment = record.expression.as_ref().and_then(Expr::fragment);
            let fits = |(_, expr): &mut (_, Expr)| {
                record.kind == RecordKind::Value
                    || !expr.is_variadic() && expr.fragment() == fragment
            };
            let mut own = Some(part);
            let (operands, expr) = own.take_if(fits).unwrap_or_else(|| self.unavailable(fragment));
            (record.operands, record.expression) = (operands, Some(expr));
            if record != *self.body.record(id) {
                self.body.set_record(id, record.clone());
            }
            let Some(rest) = own else { return };
            part = rest;
        }
        let Record { variable, location, .. } = record;
        let added = Record::new(RecordKind::Value, part.0, variable, Some(part.1), location);
        let position = if is_local { self.position() } else { Position::after(self.records[&id]) };
        let added = self.body.insert_record(added, position);
        self.records.insert(id, added);
        self.last = if is_local { Some(added.into()) } else { self.last };
    }

    fn contents(&mut self, debug_use: &DebugUse<Source<NodeId>, RecordId>) -> Contents {
        let operands = debug_use.operands.iter().map(|operand| match *operand {
            Operand::Value { value: Source::Value(value), .. } => self.values.get(&value).copied(),
            Operand::Value { value: Source::Frame(slot), .. } => Some(self.built.frame[slot]),
            Operand::Constant { value, bits } => Some(self.body.int(TypeId::int(bits), value)),
            _ => None,
        });
        match operands.collect::<Option<_>>().filter(|_| !debug_use.is_unavailable()) {
            Some(operands) => (operands, debug_use.expr.clone()),
            None => self.unavailable(debug_use.expr.fragment()),
        }
    }

    fn unavailable(&mut self, fragment: Option<Fragment>) -> Contents {
        ([self.body.poison(TypeId::BOOL)].into_iter().collect(), Expr::new([], fragment))
    }
}

/// A record's operands and expression.
type Contents = (SmallVec<[ValueId; 4]>, Expr);
