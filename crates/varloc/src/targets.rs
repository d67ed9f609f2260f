//! The registry of targets.

use crate::Error;
use target_lexicon::Architecture;
use varloc_ir::Module;
use varloc_ir::ssa::standard_layout;
use varloc_target::Target;
use varloc_target_arm::Arm;
use varloc_text::LlFile;

/// For the message about an unknown target.
pub(crate) const KNOWN: &str = "arm, armeb, thumb, thumbeb";

/// The target that a module's triple names.
pub(crate) fn of_module(module: &Module<'_>) -> Result<Box<dyn Target>, Error> {
    let triple = module.triple.ok_or(Error::NoTarget)?;
    let name = triple.split('-').next().unwrap_or(triple);
    // LLVM spells more ARM versions than the lexicon lists, and all are one target here.
    let family = name.split_once('v').map_or(name, |(family, _)| family);
    let family =
        if family.starts_with("thumb") { family.replace("thumb", "arm") } else { family.into() };
    let big_endian = name.contains("eb");
    match name.parse().or_else(|()| family.parse()) {
        Ok(Architecture::Arm(_)) if big_endian => Ok(Box::new(Arm::big_endian())),
        Ok(Architecture::Arm(_)) => Ok(Box::new(Arm::little_endian())),
        _ => Err(Error::UnknownTarget { triple: triple.into() }),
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
