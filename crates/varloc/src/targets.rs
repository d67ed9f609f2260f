//! The choice of a target for a module.

use crate::{Error, Targets};
use varloc_ir::Module;
use varloc_ir::ssa::standard_layout;
use varloc_llvm::machine;
use varloc_target::{RelocationKind, Target};
use varloc_text::LlFile;

/// The target of a module's machine code.
pub(crate) fn of_module(targets: &Targets, module: &Module<'_>) -> Result<Box<dyn Target>, Error> {
    let triple = module.triple.ok_or(Error::NoTarget)?;
    let target = of_triple(targets, module, triple)?;
    let is_described = target.describes_instructions();
    is_described.then_some(target).ok_or_else(|| Error::NoInstructions { triple: triple.into() })
}

/// The triple and target of IR, which takes the data layout of `asked` if that is another machine.
pub(crate) fn of_ir<'t, 'a: 't>(
    targets: &Targets,
    file: &mut LlFile<'a>,
    asked: Option<&'t str>,
) -> Result<(&'t str, Box<dyn Target>), Error> {
    let own = file.program.module.triple;
    let triple = asked.or(own).ok_or(Error::NoTarget)?;
    let target = of_triple(targets, &file.program.module, triple)?;
    require_layout(file, asked.filter(|_| asked != own))?;
    Ok((triple, target))
}

/// The target of a triple, in the variant that the module's first definition is compiled for.
pub(crate) fn of_triple(
    targets: &Targets,
    module: &Module<'_>,
    triple: &str,
) -> Result<Box<dyn Target>, Error> {
    let first = module.functions.iter().find(|function| function.body.is_some());
    let target = targets.find(&machine(triple, first));
    let target = target.ok_or_else(|| Error::UnknownTarget {
        triple: triple.into(),
        known: targets.architectures(),
    })?;
    let mut defined = module.functions.iter().filter(|function| function.body.is_some());
    if let Some(other) = defined.find(|&it| !target.is_for(&machine(triple, Some(it)))) {
        return Err(Error::MixedProcessors { function: other.name.to_string() });
    }
    Ok(target)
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

/// Takes the storage from thread-local variables, if no relocation can say where that is.
pub(crate) fn hide_thread_locals(module: &mut Module<'_>, target: &dyn Target) {
    if target.abi().elf_relocations.iter().all(|it| it.kind != RelocationKind::ThreadOffset) {
        module.globals.iter_mut().for_each(|it| it.is_definition &= !it.thread_local);
    }
}
