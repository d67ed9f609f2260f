//! SSA IR: types, values, instructions and debug records, with edits and analyses.
//!
//! Each function is a [`Body`] that owns its values, constants included, so functions change in
//! parallel. Only the [`Types`] are shared.
//!
//! ```
//! use varloc_ir::ssa::{BinaryOp, Body, Inst, Op, Position, TypeId};
//!
//! let mut body = Body::default();
//! let x = body.add_argument(TypeId::int(32), Default::default());
//! let end = Position::End(body.add_block());
//! let one = body.int(TypeId::int(32), 1);
//! let add = body.insert(Inst::new(Op::Binary(BinaryOp::Add), body.ty(x), [x, one]), end);
//! let ret = body.insert(Inst::new(Op::Ret, TypeId::VOID, [body.result(add)]), end);
//!
//! body.replace_all_uses(body.result(add), x);
//! body.erase(add);
//! assert_eq!(body.users(x).collect::<Vec<_>>(), [ret]);
//! ```

mod body;
mod dominators;
mod edit;
mod inst;
mod layout;
mod loops;
mod order;
mod record;
mod triple;
mod types;
mod value;
mod verify;

pub use body::{BlockId, Body, InstId, Source, Use};
pub use dominators::Dominators;
pub use inst::{
    Access, BinaryOp, Call, CastOp, Effects, Flags, FloatOp, FloatPredicate, Inst, IntPredicate, Op,
};
pub use layout::{DataLayout, Layout};
pub use loops::{Loop, LoopId, Loops};
pub use order::{Item, Position};
pub use record::{Assignment, Record, RecordId, RecordKind};
pub use triple::{standard_architectures, standard_layout};
pub use types::{FloatType, Type, TypeId, Types};
pub use value::{Argument, Constant, Def, Symbol, ValueId};
pub use verify::{Fault, FaultKind, verify};

use crate::Module;
use std::sync::Arc;

/// A module with its function bodies.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Program<'a> {
    /// The symbols and metadata. Nodes and named lists that are added to it are printed.
    pub module: Module<'a>,
    /// The types, which every body shares.
    pub types: Arc<Types>,
    /// The sizes and alignments of the target.
    pub layout: DataLayout,
    /// The defined functions, in file order.
    pub bodies: Vec<Body<'a>>,
    /// The contents of each of the module's globals, in the same order.
    pub variables: Vec<Variable>,
    /// A body without blocks, which holds the initializers.
    pub constants: Body<'a>,
}

/// The contents of a global variable.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The type of what it holds.
    pub ty: TypeId,
    /// Whether it is never written.
    pub is_constant: bool,
    /// Its alignment in bytes, if stated.
    pub align: Option<u64>,
    /// Its first value, in [`Program::constants`].
    pub initializer: Option<ValueId>,
}

impl<'a> Program<'a> {
    /// The body of the function at this index of the module's functions, if it is defined.
    pub fn body_of(&self, function: usize) -> Option<&Body<'a>> {
        let found = self.bodies.binary_search_by_key(&function, Body::function);
        found.ok().map(|index| &self.bodies[index])
    }
}
