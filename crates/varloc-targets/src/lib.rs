//! The list of machines that varloc knows, and the choice of one by its triple.
//!
//! ```
//! use varloc_target::Machine;
//!
//! let targets = varloc_targets::Targets::default();
//! let x86 = targets.find(&Machine::new("x86_64-unknown-linux-gnu")).unwrap();
//! assert_eq!(x86.abi().address_bits, 64);
//! assert!(targets.find(&Machine::new("m68k-unknown-linux-gnu")).is_none());
//! ```

use std::fmt;
use std::sync::Arc;
use varloc_target::{Machine, Target};

/// A set of machines. The default has those of this workspace.
#[derive(Clone)]
pub struct Targets(Vec<Entry>);

#[derive(Clone)]
struct Entry {
    architectures: &'static [&'static str],
    make: Arc<Constructor>,
}

type Constructor =
    dyn Fn(&Machine<'_>) -> Option<Box<dyn Target>> + Send + Sync + std::panic::RefUnwindSafe;

impl Default for Targets {
    fn default() -> Targets {
        Targets(Vec::new())
            .with(&["aarch64", "aarch64_be"], varloc_target_aarch64::AArch64::for_machine)
            .with(&["arm", "armeb", "thumb", "thumbeb"], varloc_target_arm::Arm::for_machine)
            .with(&["nvptx", "nvptx64"], varloc_target_nvptx::Nvptx::for_machine)
            .with(&["r600"], varloc_target_r600::R600::for_machine)
            .with(&["riscv32", "riscv64"], varloc_target_riscv::RiscV::for_machine)
            .with(&["amdgcn"], varloc_target_si::Si::for_machine)
            .with(&["x86_64"], varloc_target_x86::X86::for_machine)
    }
}

impl Targets {
    /// Adds a target, which is asked before those already here. `for_machine` returns `None` for a
    /// machine that is not its own, and messages name it by its `architectures`.
    #[must_use]
    pub fn with<T: Target + 'static>(
        mut self,
        architectures: &'static [&'static str],
        for_machine: fn(&Machine<'_>) -> Option<T>,
    ) -> Targets {
        let make = move |machine: &Machine<'_>| -> Option<Box<dyn Target>> {
            Some(Box::new(for_machine(machine)?))
        };
        self.0.push(Entry { architectures, make: Arc::new(make) });
        self
    }

    /// The target of a machine.
    pub fn find(&self, machine: &Machine<'_>) -> Option<Box<dyn Target>> {
        self.0.iter().rev().find_map(|entry| (entry.make)(machine))
    }

    /// The names by which messages list the targets.
    pub fn architectures(&self) -> Vec<&'static str> {
        self.0.iter().flat_map(|entry| entry.architectures).copied().collect()
    }
}

impl fmt::Debug for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.architectures().fmt(f)
    }
}
