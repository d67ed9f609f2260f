//! The metadata store: an append-only graph of generic nodes in flat arenas.

mod cycles;
mod names;
mod node;
mod value;

pub use cycles::Cycle;
pub use names::{Key, Kind};
pub use node::Node;
pub use value::{Constant, Value};

use crate::Span;
use varloc_core::IdVec;
use varloc_expr::Expr;

/// A metadata node. Ids are dense, and need not equal the numbers in the text.
pub type MdId = varloc_core::NodeId;

/// Every metadata node of a module. References may form cycles.
#[derive(Debug, Default)]
pub struct Metadata<'a> {
    nodes: IdVec<MdId, NodeData>,
    keys: Vec<Key>,
    values: Vec<Value<'a>>,
    exprs: Vec<Expr>,
    named: Vec<(&'a str, MdId)>,
}

/// A `DILocation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugLoc {
    /// The line, or 0 for code that belongs to none.
    pub line: u32,
    /// The column, or 0.
    pub column: u32,
    /// The enclosing subprogram or lexical block.
    pub scope: MdId,
    /// The `DILocation` of the call that was inlined.
    pub inlined_at: Option<MdId>,
    /// The source construct that this instruction is part of, or 0.
    pub atom_group: u64,
    /// Its precedence in that group; 1 is the highest, 0 is none.
    pub atom_rank: u8,
}

/// The properties that every node has, whatever its kind.
#[derive(Clone, Copy, Debug)]
pub struct NewNode {
    /// The node's kind.
    pub kind: Kind,
    /// Whether it is `distinct`.
    pub distinct: bool,
    /// The `N` of `!N`, unless it is written inline.
    pub number: Option<u32>,
    /// Its text, if it was read.
    pub span: Span,
}

impl NewNode {
    /// An inline node that has no text yet.
    pub fn new(kind: Kind) -> Self {
        NewNode { kind, distinct: false, number: None, span: Span::default() }
    }
}

#[derive(Debug)]
struct NodeData {
    header: NewNode,
    contents: Contents,
}

/// What is read most is here rather than in an arena, which saves a miss in the processor's cache.
#[derive(Clone, Copy, Debug)]
enum Contents {
    Fields { start: u32, end: u32, scope: Option<MdId>, file: Option<MdId> },
    Location(DebugLoc),
    Expr(u32),
}

impl<'a> Metadata<'a> {
    /// The number of nodes; every id is below it.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// A view of a node of this store.
    pub fn node(&self, id: MdId) -> Node<'_> {
        Node { metadata: self, id }
    }

    /// Every node, in order of id.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        self.nodes.iter().map(|(id, _)| self.node(id))
    }

    /// The node's contents, if it is a `DILocation`.
    #[inline]
    pub fn location(&self, id: MdId) -> Option<&DebugLoc> {
        match &self.nodes[id].contents {
            Contents::Location(location) => Some(location),
            _ => None,
        }
    }

    /// The node's contents, if it is a valid `DIExpression`.
    #[inline]
    pub fn expr(&self, id: MdId) -> Option<&Expr> {
        match self.nodes[id].contents {
            Contents::Expr(index) => Some(&self.exprs[index as usize]),
            _ => None,
        }
    }

    /// A variable's type, or the first one with a size that its typedefs and qualifiers lead to.
    pub fn sized_type(&self, variable: MdId) -> Option<Node<'_>> {
        // Real chains are short, and a long one must not be walked for each variable.
        const LONGEST_CHAIN: usize = 1000;
        let types = std::iter::successors(self.node(variable).child(Key::Type), |ty| {
            ty.child(Key::BaseType).filter(|_| ty.kind() == Kind::DerivedType)
        });
        types.take(LONGEST_CHAIN).find(|ty| ty.uint(Key::Size).is_some_and(|bits| bits > 0))
    }

    /// The size of a variable, if its type has one.
    pub fn variable_bits(&self, variable: MdId) -> Option<u64> {
        self.sized_type(variable)?.uint(Key::Size)
    }

    /// The nodes listed by named metadata such as `llvm.dbg.cu`.
    pub fn named(&self, name: &str) -> impl Iterator<Item = Node<'_>> {
        let lists = self.named.iter().filter(move |(each, _)| *each == name);
        lists.flat_map(|&(_, list)| self.node(list).element_nodes())
    }

    /// Each name and its tuple, in the order in which they were added.
    pub fn named_lists(&self) -> &[(&'a str, MdId)] {
        &self.named
    }

    /// The value of a module flag such as `Dwarf Version`.
    pub fn module_flag(&self, name: &str) -> Option<&Value<'_>> {
        self.named("llvm.module.flags").find_map(|flag| match flag.elements() {
            [_, key, value] if key.as_bytes() == Some(name.as_bytes()) => Some(value),
            _ => None,
        })
    }

    /// Adds a node with these fields. The keys of a tuple's elements are ignored.
    pub fn push(
        &mut self,
        header: NewNode,
        fields: impl IntoIterator<Item = (Key, Value<'a>)>,
    ) -> MdId {
        let id = self.reserve();
        self.define(id, header, fields);
        id
    }

    /// Makes room for about this many more nodes.
    pub fn make_room(&mut self, nodes: usize) {
        self.nodes.reserve(nodes);
        self.keys.reserve(nodes);
        self.values.reserve(nodes);
    }

    /// Adds an empty tuple to be defined later, so that nodes can refer ahead and in cycles.
    pub fn reserve(&mut self) -> MdId {
        let contents = Contents::Fields { start: 0, end: 0, scope: None, file: None };
        self.nodes.push(NodeData { header: NewNode::new(Kind::Tuple), contents })
    }

    /// Gives a node these fields, in place of what it held.
    pub fn define(
        &mut self,
        id: MdId,
        header: NewNode,
        fields: impl IntoIterator<Item = (Key, Value<'a>)>,
    ) {
        let start = self.keys.len() as u32;
        for (key, value) in fields {
            self.keys.push(key);
            self.values.push(value);
        }
        let own = start as usize..self.keys.len();
        let [scope, file] = [Key::Scope, Key::File].map(|key| {
            let index = self.keys[own.clone()].iter().position(|&it| it == key)?;
            self.values[own.start + index].as_node()
        });
        let contents = Contents::Fields { start, end: own.end as u32, scope, file };
        self.nodes[id] = NodeData { header, contents };
    }

    /// Makes a node a `DILocation`.
    pub fn define_location(&mut self, id: MdId, header: NewNode, location: DebugLoc) {
        let contents = Contents::Location(location);
        self.nodes[id] = NodeData { header: NewNode { kind: Kind::Location, ..header }, contents };
    }

    /// Makes a node a `DIExpression`.
    pub fn define_expr(&mut self, id: MdId, header: NewNode, expr: Expr) {
        let contents = Contents::Expr(self.exprs.len() as u32);
        self.exprs.push(expr);
        self.nodes[id] =
            NodeData { header: NewNode { kind: Kind::Expression, ..header }, contents };
    }

    /// Lists the elements of the tuple `list` under a name.
    pub fn add_named(&mut self, name: &'a str, list: MdId) {
        self.named.push((name, list));
    }
}
