//! The vocabulary that the varloc crates share: ids, registers and locations.
//!
//! ```
//! use varloc_core::{Location, Operand, RegisterFile, Source};
//!
//! let mut registers = RegisterFile::new(32);
//! let low = registers.add("s0", 32, None);
//! let high = registers.add("s1", 32, None);
//! let pair = registers.add_tuple("d0", &[low, high], Some(256));
//! assert!(registers.overlap(high, pair));
//!
//! let location = Location::of(Operand::new(Source::Register(pair), 64));
//! assert_eq!(location.display(&registers).to_string(), "d0");
//! ```

mod computation;
mod groups;
mod id;
mod location;
mod register;
pub mod source;

pub use computation::{Computation, Operator, Step, StepKind};
pub use groups::Groups;
pub use id::{BlockId, Id, IdVec, InstId, NodeId, ScopeId, StackId, VariableId};
pub use location::{Location, LocationRange, Operand, Real, Source};
pub use register::{DwarfPart, Reg, RegisterFile, RegisterSet, Unit};
