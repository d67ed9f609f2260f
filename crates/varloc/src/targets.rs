//! The registry of targets.

use crate::Error;
use target_lexicon::Architecture;
use varloc_ir::Module;
use varloc_target::Target;
use varloc_target_arm::Arm;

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
