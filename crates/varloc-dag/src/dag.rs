//! The selection DAG of one block, and the methods that add nodes to it.

use crate::node::{Shape, Uses, Val};
use crate::{DebugTable, HostId, Node, NodeId, Op, Order, Type, Value};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use varloc_core::IdVec;
use varloc_salvage::{Definition, Options};

/// Why a graph refuses a request. It is then unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The node has been deleted, or merged into an equal one.
    #[error("node {} no longer exists", .0.index())]
    Stale(NodeId),
    /// The node has fewer results.
    #[error("node {} has no result {}", .0.node.index(), .0.result)]
    NoResult(Value<NodeId>),
    /// The operands and results are not those of the operation.
    #[error("the types do not suit {0:?}")]
    Types(Op),
    /// A replacement has another type than what it replaces.
    #[error("node {} cannot be replaced by a value of another type", .0.index())]
    Replacement(NodeId),
    /// A replacement has made the node depend on itself.
    #[error("node {} depends on a cycle", .0.index())]
    Cycle(NodeId),
}

/// The selection DAG of one block. Equal nodes are shared, and debug values follow every change.
///
/// ```
/// use varloc_dag::{Dag, HostId, Op, Order, Type};
/// use varloc_salvage::{Binary, Options};
///
/// let mut dag = Dag::<()>::new(Options::new(32));
/// let x = dag.add(Op::Input(HostId::new(0)), &[], &[Type::Int(32)], Order(0))?;
/// let mut square = |at| dag.add(Op::Binary(Binary::Mul), &[x, x], &[Type::Int(32)], Order(at));
/// let (first, second) = (square(1)?, square(2)?);
/// assert_eq!(first, second);
///
/// dag.remove_dead();
/// assert!(dag.node(first.node).is_err());
/// # Ok::<(), varloc_dag::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dag<T = ()> {
    /// `None` once deleted.
    pub(crate) nodes: IdVec<NodeId, Option<Node>>,
    pub(crate) by_shape: FxHashMap<Shape, NodeId>,
    pub(crate) root: Val,
    pub(crate) table: DebugTable<NodeId, T>,
    pub(crate) meanings: FxHashMap<HostId, Definition<usize>>,
    pub(crate) big_endian: bool,
}

const ENTRY: Val = Value { node: NodeId::new(0), result: 0 };

impl<T: Clone> Dag<T> {
    /// A graph that has only its entry.
    pub fn new(options: Options) -> Self {
        let mut dag = Dag {
            nodes: IdVec::default(),
            by_shape: FxHashMap::default(),
            root: ENTRY,
            table: DebugTable::new(options),
            meanings: FxHashMap::default(),
            big_endian: options.big_endian,
        };
        dag.intern(Shape::new(Op::Entry, &[], &[Type::Chain]), Order(0));
        dag
    }

    /// The last effect, at first the entry. What it does not depend on is dead.
    pub fn root(&self) -> Value<NodeId> {
        self.root
    }

    /// Names the last effect.
    pub fn set_root(&mut self, root: Value<NodeId>) -> Result<(), Error> {
        self.type_of(root)?;
        self.root = root;
        Ok(())
    }

    /// The debug values, to add to.
    pub fn debug_values_mut(&mut self) -> &mut DebugTable<NodeId, T> {
        &mut self.table
    }

    /// A node, unless the handle is stale.
    pub fn node(&self, id: NodeId) -> Result<&Node, Error> {
        self.nodes.get(id).and_then(Option::as_ref).ok_or(Error::Stale(id))
    }

    /// The nodes that exist, oldest first.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().filter_map(|(id, node)| Some((id, node.as_ref()?)))
    }

    /// A value's type.
    pub fn type_of(&self, value: Value<NodeId>) -> Result<Type, Error> {
        let ty = self.node(value.node)?.types().get(value.result as usize);
        ty.copied().ok_or(Error::NoResult(value))
    }

    /// The first result of a new node, or of the equal one that exists.
    pub fn add(
        &mut self,
        op: Op,
        operands: &[Value<NodeId>],
        types: &[Type],
        order: Order,
    ) -> Result<Value<NodeId>, Error> {
        let shape = Shape::new(op, operands, types);
        let given = operands.iter().map(|&operand| self.type_of(operand));
        let given: smallvec::SmallVec<[_; 4]> = given.collect::<Result<_, _>>()?;
        if !shape.is_well_typed(&given) {
            return Err(Error::Types(op));
        }
        Ok(self.intern(shape, order))
    }

    /// Like [`add`](Self::add), for a node that does just what one of the host's instructions does.
    pub fn add_instruction(
        &mut self,
        origin: HostId,
        op: Op,
        operands: &[Value<NodeId>],
        types: &[Type],
        order: Order,
    ) -> Result<Value<NodeId>, Error> {
        let fresh = NodeId::new(self.nodes.len());
        let value = self.add(op, operands, types, order)?;
        if value.node == fresh {
            self.at_mut(fresh).origin = Some(origin);
        }
        Ok(value)
    }

    /// Says how an opaque node's first result follows from its operands, which the definition
    /// names by their positions. If the node dies, its debug values are salvaged with that.
    pub fn describe(&mut self, opaque: HostId, definition: Definition<usize>) {
        self.meanings.insert(opaque, definition);
    }

    pub(crate) fn intern(&mut self, shape: Shape, order: Order) -> Val {
        let id = NodeId::new(self.nodes.len());
        let shape = match self.by_shape.entry(shape) {
            Entry::Occupied(equal) => {
                let equal = *equal.get();
                self.at_mut(equal).absorb(order);
                return Value::new(equal, 0);
            }
            Entry::Vacant(vacant) => vacant.insert_entry(id).key().clone(),
        };
        shape.operands.iter().for_each(|&operand| self.add_use(operand, id));
        let uses = shape.types.iter().map(|_| Uses::default()).collect();
        self.nodes.push(Some(Node { shape, order, origin: None, uses }));
        Value::new(id, 0)
    }

    pub(crate) fn add_use(&mut self, value: Val, user: NodeId) {
        let uses = self.uses_mut(value);
        uses.count += 1;
        uses.users.push(user);
    }

    pub(crate) fn exists(&self, id: NodeId) -> bool {
        self.node(id).is_ok()
    }

    /// A node that is known to exist, such as an operand of one that does.
    pub(crate) fn at(&self, id: NodeId) -> &Node {
        self.nodes[id].as_ref().expect("a node outlives its uses")
    }

    pub(crate) fn at_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes[id].as_mut().expect("a node outlives its uses")
    }

    pub(crate) fn uses(&self, value: Val) -> &Uses {
        &self.at(value.node).uses[value.result as usize]
    }

    pub(crate) fn uses_mut(&mut self, value: Val) -> &mut Uses {
        &mut self.at_mut(value.node).uses[value.result as usize]
    }

    /// An integer's width, and 0 for any other value.
    pub(crate) fn bits(&self, value: Val) -> u32 {
        self.at(value.node).types()[value.result as usize].bits().unwrap_or(0)
    }

    pub(crate) fn as_constant(&self, value: Val) -> Option<u128> {
        if let Op::Constant(constant) = self.at(value.node).op() { Some(constant) } else { None }
    }

    /// The operation and operands that give a value.
    pub(crate) fn parts(&self, value: Val) -> (Op, &[Val]) {
        let node = self.at(value.node);
        (node.op(), node.operands())
    }
}
