//! The registry of targets.

use crate::Error;
use varloc_ir::ssa::standard_layout;
use varloc_ir::{Function, Module};
use varloc_target::{Machine, Target};
use varloc_text::LlFile;

/// Makes a target, if the machine is one of its own.
type Constructor = fn(&Machine<'_>) -> Option<Box<dyn Target>>;

/// Each target, after the architectures by which a message names it.
const TARGETS: &[(&str, Constructor)] = &[
    ("arm, armeb, thumb, thumbeb", |it| boxed(varloc_target_arm::Arm::for_machine(it))),
    ("nvptx, nvptx64", |it| boxed(varloc_target_nvptx::Nvptx::for_machine(it))),
    ("r600", |it| boxed(varloc_target_r600::R600::for_machine(it))),
    ("amdgcn", |it| boxed(varloc_target_si::Si::for_machine(it))),
    ("x86_64", |it| boxed(varloc_target_x86::X86::for_machine(it))),
];

fn boxed(target: Option<impl Target + 'static>) -> Option<Box<dyn Target>> {
    Some(Box::new(target?))
}

/// For the message about an unknown target.
pub(crate) fn known() -> String {
    TARGETS.iter().map(|&(names, _)| names).collect::<Vec<_>>().join(", ")
}

/// The pass after which llc's MIR is final, if there is a target that reads such MIR for the triple.
pub fn last_pass(triple: &str) -> Option<&'static str> {
    TARGETS.iter().find_map(|(_, make)| make(&Machine::new(triple)))?.last_pass()
}

/// The target of a module's machine code.
pub(crate) fn of_module(module: &Module<'_>) -> Result<Box<dyn Target>, Error> {
    let triple = module.triple.ok_or(Error::NoTarget)?;
    let target = of_triple(module, triple)?;
    let is_described = target.describes_instructions();
    is_described.then_some(target).ok_or_else(|| Error::NoInstructions { triple: triple.into() })
}

/// The triple and target of IR, which takes the data layout of `asked` if that is another machine.
pub(crate) fn of_ir<'t, 'a: 't>(
    file: &mut LlFile<'a>,
    asked: Option<&'t str>,
) -> Result<(&'t str, Box<dyn Target>), Error> {
    let own = file.program.module.triple;
    let triple = asked.or(own).ok_or(Error::NoTarget)?;
    let target = of_triple(&file.program.module, triple)?;
    require_layout(file, asked.filter(|_| asked != own))?;
    Ok((triple, target))
}

/// The target of a triple, in the variant that the module's first definition is compiled for.
pub(crate) fn of_triple(module: &Module<'_>, triple: &str) -> Result<Box<dyn Target>, Error> {
    let first = module.functions.iter().find(|function| function.body.is_some());
    let target = TARGETS.iter().find_map(|(_, make)| make(&machine(triple, first)));
    let target = target.ok_or_else(|| Error::UnknownTarget { triple: triple.into() })?;
    let mut defined = module.functions.iter().filter(|function| function.body.is_some());
    if let Some(other) = defined.find(|&it| !target.is_for(&machine(triple, Some(it)))) {
        return Err(Error::MixedProcessors { function: other.name.to_string() });
    }
    Ok(target)
}

/// What a function is compiled for.
pub(crate) fn machine<'a>(triple: &'a str, function: Option<&Function<'a>>) -> Machine<'a> {
    let attribute = |name| function.and_then(|it| it.attribute(name)).unwrap_or_default();
    let mut machine = Machine::new(triple);
    machine.cpu = attribute("target-cpu");
    machine.features = attribute("target-features");
    machine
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
