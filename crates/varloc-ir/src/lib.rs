//! LLVM's SSA IR, machine IR, module symbols and metadata as plain data.
//!
//! Names borrow from the text that they were read from, and tables are indexed by dense ids. The
//! crate knows no target and no syntax: `varloc-text` reads text into it, and the passes and the
//! machine analysis read it.
//!
//! ```
//! use varloc_ir::{Key, Kind, Metadata, NewNode, Value};
//!
//! let mut metadata = Metadata::default();
//! let fields = [(Key::Name, Value::string("int")), (Key::Size, Value::Int(32))];
//! let int = metadata.push(NewNode::new(Kind::BasicType), fields);
//! let variable = metadata.push(NewNode::new(Kind::LocalVariable), [(Key::Type, Value::Node(int))]);
//!
//! let ty = metadata.node(variable).child(Key::Type).unwrap();
//! assert_eq!(ty.string(Key::Name).as_deref(), Some("int"));
//! assert_eq!(ty.uint(Key::Size), Some(32));
//! ```

pub mod machine;
mod metadata;
mod module;
pub mod outline;
mod parse_error;
pub mod ssa;
mod text;

pub use metadata::{Constant, Cycle, DebugLoc, Key, Kind, MdId, Metadata, NewNode, Node, Value};
pub use module::{DebugRecord, Function, Global, Linkage, Module, RecordKind};
pub use parse_error::ParseError;
pub use text::{Escaped, Span};
