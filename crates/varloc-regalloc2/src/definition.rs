//! The host's description of what its instructions compute.

use regalloc2::VReg;
use varloc_core::Computation;

/// How the instruction that defines a virtual register computes it from others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub(crate) vreg: VReg,
    pub(crate) value: Computation<VReg>,
}

impl Definition {
    /// The register's low bits are this value. The inputs are defined before the instruction.
    pub fn new(vreg: VReg, value: Computation<VReg>) -> Definition {
        Definition { vreg, value }
    }
}
