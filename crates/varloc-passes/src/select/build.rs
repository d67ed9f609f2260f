//! Builds the selection DAG of a block.

use super::Host;
use crate::debug_uses::{self, DebugContext};
use crate::editor::is_removable;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use varloc_core::{IdVec, VariableId};
use varloc_dag::{
    Access, Dag, Error, Extension, FrameIndex, HostId, NodeId, Op as Node, Order, PendingId,
    Source, Type, Value,
};
use varloc_expr::MAX_BITS;
use varloc_ir::MdId;
use varloc_ir::ssa::{
    self, BlockId, Body, CastOp, InstId, Item, Op, Record, RecordId, RecordKind, TypeId, ValueId,
};
use varloc_salvage::{DebugUse, Operand};

type Val = Value<NodeId>;

/// A block as a graph, and what is needed to write it back.
pub(super) struct Built {
    pub(super) block: BlockId,
    pub(super) dag: Dag<RecordId>,
    pub(super) hosts: IdVec<HostId, Host>,
    pub(super) frame: IdVec<FrameIndex, ValueId>,
    /// The last phi or exception pad. It and all before it stay as they are.
    pub(super) head: Option<Item>,
    /// The instructions after that. The order of each is its index plus one.
    pub(super) insts: Vec<InstId>,
    /// The records elsewhere that name a value which no instruction outside the block uses.
    pub(super) remote: FxHashSet<RecordId>,
}

/// Whether a record's operands give a value that the graph can follow.
pub(super) fn is_followed(body: &Body<'_>, record: &Record) -> bool {
    matches!(record.kind, RecordKind::Value | RecordKind::Assign(_))
        && record.expression.is_some()
        && !record.operands.is_empty()
        && !record.operands.iter().any(|&value| body.is_undefined(value))
}

pub(super) fn build(
    body: &Body<'_>,
    debug: &DebugContext<'_>,
    block: BlockId,
) -> Result<Built, Error> {
    let is_head = |&id: &InstId| body.inst(id).op == Op::Phi || body.inst(id).op.is_pad();
    let head = body.insts(block).take_while(is_head).last().map(Item::Inst);
    let is_after_head = |&item: &Item| head.is_none_or(|head| body.comes_before(head, item));
    let items: Vec<_> = body.items(block).filter(is_after_head).collect();
    let insts: Vec<_> = items.iter().filter_map(|item| item.inst()).collect();
    let mut builder = Builder {
        body,
        debug,
        unbuilt: insts.iter().map(|&id| body.result(id)).collect(),
        built: Built {
            block,
            dag: Dag::new(debug.options),
            hosts: IdVec::default(),
            frame: IdVec::default(),
            head,
            insts,
            remote: FxHashSet::default(),
        },
        values: FxHashMap::default(),
        inputs: FxHashMap::default(),
        variables: FxHashMap::default(),
        exported: FxHashSet::default(),
        reads: None,
        order: Order(0),
    };
    for item in items {
        match item {
            Item::Inst(id) => builder.instruction(id)?,
            Item::Record(id) => builder.record(id)?,
        }
    }
    builder.remote_records(is_after_head)?;
    Ok(builder.built)
}

struct Builder<'b, 'a> {
    body: &'b Body<'a>,
    debug: &'b DebugContext<'b>,
    built: Built,
    /// The results of the instructions that have no node yet.
    unbuilt: FxHashSet<ValueId>,
    values: FxHashMap<ValueId, Val>,
    inputs: FxHashMap<ValueId, Val>,
    variables: FxHashMap<(MdId, Option<MdId>), VariableId>,
    exported: FxHashSet<ValueId>,
    /// The chain after the loads since the root, which are unordered among themselves.
    reads: Option<Val>,
    order: Order,
}

/// How an instruction is ordered against others.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    None,
    Reads,
    Any,
}

impl Builder<'_, '_> {
    fn instruction(&mut self, id: InstId) -> Result<(), Error> {
        let (body, inst) = (self.body, self.body.inst(id));
        self.order.0 += 1;
        if inst.op.is_terminator() {
            self.export()?;
        }
        let (result, host) = (body.result(id), self.built.hosts.push(Host::Value(body.result(id))));
        let effect = match inst.op {
            Op::Alloca { .. } => Effect::Any,
            _ if !is_removable(&inst.op) => Effect::Any,
            _ if inst.op.effects().reads => Effect::Reads,
            _ => Effect::None,
        };
        let mut inputs: SmallVec<[ValueId; 4]> = inst.operands.clone();
        let op = self.modelled(id).unwrap_or_else(|| {
            self.describe(id, host, &mut inputs);
            Node::Opaque(host)
        });
        let operands = inputs.iter().map(|&value| self.value(value));
        let mut operands: SmallVec<[Val; 4]> = operands.collect::<Result<_, _>>()?;
        let mut types: SmallVec<[Type; 2]> = smallvec![];
        types.extend((inst.ty != TypeId::VOID).then(|| type_of(inst.ty)));
        if effect != Effect::None {
            operands.push(self.chain(effect));
            types.push(Type::Chain);
        }

        let dag = &mut self.built.dag;
        let value = dag.add_instruction(host, op, &operands, &types, self.order)?;
        let chain = Value::new(value.node, types.len().saturating_sub(1) as u32);
        match (effect, self.reads) {
            (Effect::None, _) => {}
            (Effect::Any, _) => dag.set_root(chain)?,
            (Effect::Reads, None) => self.reads = Some(chain),
            (Effect::Reads, Some(others)) => {
                self.reads =
                    Some(dag.add(Node::Join, &[others, chain], &[Type::Chain], self.order)?);
            }
        }
        dag.debug_values_mut().resolve(PendingId::new(result.index()), value);
        self.unbuilt.remove(&result);
        self.values.insert(result, value);
        Ok(())
    }

    /// The chain that an effect follows.
    fn chain(&mut self, effect: Effect) -> Val {
        self.reads.take_if(|_| effect == Effect::Any).unwrap_or(self.built.dag.root())
    }

    fn modelled(&self, id: InstId) -> Option<Node> {
        let (body, inst) = (self.body, self.body.inst(id));
        let is_int = |ty| type_of(ty) != Type::Other;
        let access = |access: ssa::Access, ty: TypeId| {
            let bits = ty.int_bits().filter(|bits| bits.is_multiple_of(8) && is_int(ty))?;
            let align =
                access.align.or(self.debug.layout.of(body.types(), ty).map(|it| it.align))?;
            (!access.atomic).then(|| Access::new(bits / 8, align, access.volatile))
        };
        let on_ints = is_int(inst.ty) && inst.operands.iter().all(|&it| is_int(body.ty(it)));
        Some(match inst.op {
            Op::Load(how) => Node::Load(access(how, inst.ty)?, Extension::Zero),
            Op::Store(how) => Node::Store(access(how, body.ty(*inst.operands.first()?))?),
            _ if !on_ints => return None,
            Op::Binary(op) => Node::Binary(debug_uses::binary(op)),
            Op::ICmp(predicate) => Node::Compare(debug_uses::compare(predicate)),
            Op::Select => Node::Select,
            Op::Cast(CastOp::Trunc) => Node::Truncate,
            Op::Cast(CastOp::ZExt) => Node::Extend(Extension::Zero),
            Op::Cast(CastOp::SExt) => Node::Extend(Extension::Sign),
            _ => return None,
        })
    }

    /// Tells the graph how to salvage an opaque node. What that reads is added to its inputs.
    fn describe(&mut self, id: InstId, host: HostId, inputs: &mut SmallVec<[ValueId; 4]>) {
        let definition = debug_uses::definition_of(self.body, self.debug, id).and_then(|it| {
            it.try_map(|&value, bits, class| {
                let index = inputs.iter().position(|&each| each == value).unwrap_or_else(|| {
                    inputs.push(value);
                    inputs.len() - 1
                });
                Some(Operand::Value { value: index, bits, class })
            })
        });
        if let Some(definition) = definition {
            self.built.dag.describe(host, definition);
        }
    }

    /// Keeps alive the results that are used outside the block.
    fn export(&mut self) -> Result<(), Error> {
        let (body, block) = (self.body, self.built.block);
        let is_outside = |user| body.block_of(user) != Some(block) || body.inst(user).op == Op::Phi;
        for index in 0..self.built.insts.len() - 1 {
            let result = body.result(self.built.insts[index]);
            if body.users(result).any(is_outside) {
                let op = Node::Opaque(self.built.hosts.push(Host::Export(result)));
                let operands = [self.value(result)?, self.chain(Effect::Any)];
                let chain = self.built.dag.add(op, &operands, &[Type::Chain], self.order)?;
                self.built.dag.set_root(chain)?;
                self.exported.insert(result);
            }
        }
        Ok(())
    }

    fn value(&mut self, value: ValueId) -> Result<Val, Error> {
        match (self.values.get(&value), self.body.as_int(value), type_of(self.body.ty(value))) {
            (Some(&known), _, _) => Ok(known),
            (_, Some(constant), ty @ Type::Int(_)) => {
                self.built.dag.add(Node::Constant(constant), &[], &[ty], Order(0))
            }
            _ => self.input(value),
        }
    }

    fn input(&mut self, value: ValueId) -> Result<Val, Error> {
        if let Some(&known) = self.inputs.get(&value) {
            return Ok(known);
        }
        let op = Node::Input(self.built.hosts.push(Host::Value(value)));
        let input = self.built.dag.add(op, &[], &[type_of(self.body.ty(value))], Order(0))?;
        self.inputs.insert(value, input);
        Ok(input)
    }

    fn record(&mut self, id: RecordId) -> Result<(), Error> {
        let record = self.body.record(id);
        let place = record.location.and_then(|it| self.debug.metadata.location(it));
        let fresh = VariableId::new(self.variables.len());
        let key = (record.variable, place.and_then(|it| it.inlined_at));
        let variable = *self.variables.entry(key).or_insert(fresh);
        self.add_record(id, variable)
    }

    /// A record that is not followed has no operands in the graph, and only keeps its place.
    fn add_record(&mut self, id: RecordId, variable: VariableId) -> Result<(), Error> {
        let record = self.body.record(id);
        let mut operands = Vec::new();
        for &value in record.operands.iter().filter(|_| is_followed(self.body, record)) {
            operands.push(match debug_uses::operand(self.body, self.debug, value) {
                Some(Operand::Constant { value: constant, bits })
                    if self.body.as_int(value).is_some() =>
                {
                    Operand::constant(constant, bits)
                }
                Some(Operand::Value { bits, class, .. }) => {
                    Operand::Value { value: self.source(value)?, bits, class }
                }
                other => Operand::value(self.source(value)?, other.map_or(0, |it| it.bits())),
            });
        }
        let expr = record.expression.clone().unwrap_or_default();
        let bits = self.debug.metadata.variable_bits(record.variable);
        let debug_use = DebugUse::new(id, expr, operands, bits);
        self.built.dag.debug_values_mut().add(variable, self.order, debug_use);
        Ok(())
    }

    fn source(&mut self, value: ValueId) -> Result<Source<NodeId>, Error> {
        let inst = self.body.defining_inst(value).map(|id| &self.body.inst(id).op);
        Ok(if self.unbuilt.contains(&value) {
            Source::Pending(PendingId::new(value.index()))
        } else if matches!(inst, Some(Op::Alloca { .. })) {
            Source::Frame(self.built.frame.push(value))
        } else if self.exported.contains(&value) {
            // Only a record in another block comes after the exports. It follows the exported
            // value.
            Source::Value(self.input(value)?)
        } else {
            Source::Value(self.value(value)?)
        })
    }

    fn remote_records(&mut self, is_after_head: impl Fn(&Item) -> bool) -> Result<(), Error> {
        let (body, block) = (self.body, self.built.block);
        let is_local = |id| body.block_of(id) == Some(block) && is_after_head(&Item::Record(id));
        self.order = Order(u32::MAX);
        for index in 0..self.built.insts.len() {
            let result = body.result(self.built.insts[index]);
            for &id in body.debug_uses(result) {
                let record = body.record(id);
                if !is_local(id)
                    && !self.exported.contains(&result)
                    && is_followed(body, record)
                    && record.operands.contains(&result)
                    && self.built.remote.insert(id)
                {
                    let own = VariableId::new(self.variables.len() + self.built.remote.len());
                    self.add_record(id, own)?;
                }
            }
        }
        Ok(())
    }
}

fn type_of(ty: TypeId) -> Type {
    ty.int_bits().filter(|bits| (1..=MAX_BITS).contains(bits)).map_or(Type::Other, Type::Int)
}
