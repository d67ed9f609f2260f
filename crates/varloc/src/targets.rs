//! The registry of targets, and the choice of one for a module.

use crate::Error;
use std::fmt;
use std::sync::Arc;
use varloc_ir::Module;
use varloc_ir::ssa::standard_layout;
use varloc_llvm::machine;
use varloc_target::{Machine, Target};
use varloc_text::LlFile;

/// The machines that a command knows. The default has those of this workspace.
///
/// This is all that the command of a crate with its own [`Target`] needs:
///
/// ```no_run
/// # use varloc_target_arm::Arm as Toy;
/// fn main() -> std::process::ExitCode {
///     varloc::main(varloc::Targets::default().with(&["toy"], Toy::for_machine))
/// }
/// ```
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
            .with(&["arm", "armeb", "thumb", "thumbeb"], varloc_target_arm::Arm::for_machine)
            .with(&["nvptx", "nvptx64"], varloc_target_nvptx::Nvptx::for_machine)
            .with(&["r600"], varloc_target_r600::R600::for_machine)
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

    pub(crate) fn find(&self, machine: &Machine<'_>) -> Option<Box<dyn Target>> {
        self.0.iter().rev().find_map(|entry| (entry.make)(machine))
    }

    fn architectures(&self) -> Vec<&'static str> {
        self.0.iter().flat_map(|entry| entry.architectures).copied().collect()
    }

    /// The target of a module's machine code.
    pub(crate) fn of_module(&self, module: &Module<'_>) -> Result<Box<dyn Target>, Error> {
        let triple = module.triple.ok_or(Error::NoTarget)?;
        let target = self.of_triple(module, triple)?;
        let is_described = target.describes_instructions();
        is_described
            .then_some(target)
            .ok_or_else(|| Error::NoInstructions { triple: triple.into() })
    }

    /// The triple and target of IR, which takes the data layout of `asked` if that is another machine.
    pub(crate) fn of_ir<'t, 'a: 't>(
        &self,
        file: &mut LlFile<'a>,
        asked: Option<&'t str>,
    ) -> Result<(&'t str, Box<dyn Target>), Error> {
        let own = file.program.module.triple;
        let triple = asked.or(own).ok_or(Error::NoTarget)?;
        let target = self.of_triple(&file.program.module, triple)?;
        require_layout(file, asked.filter(|_| asked != own))?;
        Ok((triple, target))
    }

    /// The target of a triple, in the variant that the module's first definition is compiled for.
    pub(crate) fn of_triple(
        &self,
        module: &Module<'_>,
        triple: &str,
    ) -> Result<Box<dyn Target>, Error> {
        let first = module.functions.iter().find(|function| function.body.is_some());
        let target = self.find(&machine(triple, first));
        let target = target.ok_or_else(|| Error::UnknownTarget {
            triple: triple.into(),
            known: self.architectures(),
        })?;
        let mut defined = module.functions.iter().filter(|function| function.body.is_some());
        if let Some(other) = defined.find(|&it| !target.is_for(&machine(triple, Some(it)))) {
            return Err(Error::MixedProcessors { function: other.name.to_string() });
        }
        Ok(target)
    }
}

impl fmt::Debug for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.architectures().fmt(f)
    }
}

/// Gives a file the data layout of `triple`, or else makes sure that its own is known.
pub(crate) fn require_layout(file: &mut LlFile<'_>, triple: Option<&str>) -> Result<(), Error> {
    let Module { data_layout, triple: own, .. } = file.program.module;
    let is_known = match triple {
        Some(triple) => file.set_target(triple),
        None => data_layout.or_else(|| standard_layout(own?)).is_some(),
    };
    match triple.or(own) {
        _ if is_known => Ok(()),
        Some(triple) => Err(Error::UnknownLayout { triple: triple.into() }),
        None => Err(Error::NoTarget),
    }
}
