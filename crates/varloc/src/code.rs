//! Pairs the functions of a MIR file with those of an object.

use crate::analysis::{CodeMap, Context, Function, Mismatch};
use crate::object::CodeObject;
use crate::{Error, targets};
use rayon::prelude::*;
use std::ops::Range;
use varloc_ir::Linkage;
use varloc_target::Target;
use varloc_text::ParseError;

/// Where the instructions of one function are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionMap {
    /// The function's name.
    pub name: String,
    /// The bytes of each MIR instruction in order, from the function's start; `None` where they are
    /// not certain.
    pub instructions: Vec<Option<Range<u32>>>,
}

/// Finds each instruction of a MIR file in the object made from it.
///
/// # Errors
///
/// If an input is malformed, or the object is not this MIR's.
pub fn code_map(mir: &str, code: &[u8]) -> Result<Vec<FunctionMap>, Error> {
    let file = varloc_text::read_mir(mir)?;
    let target = targets::of_module(&file.module)?;
    let context = Context::new(&file, &*target);
    let object = read_object(&*target, code)?;
    let maps = file.functions.par_iter().map(|mir| {
        let map = place(&Function::new(&context, mir)?, &object)?;
        let instructions =
            map.map_or(vec![None; mir.instructions.len()], |it| it.bytes.values().into());
        Ok(FunctionMap { name: mir.name.to_string(), instructions })
    });
    maps.collect::<Vec<_>>().into_iter().collect()
}

/// Reads an object, which must be for the MIR's machine.
pub(crate) fn read_object<'a>(
    target: &dyn Target,
    bytes: &'a [u8],
) -> Result<CodeObject<'a>, Error> {
    let (object, abi) = (CodeObject::parse(bytes)?, target.abi());
    let same = object.machine().0 == abi.elf_machine
        && object.is_big_endian() == abi.big_endian
        && u32::from(object.address_size()) * 8 == abi.address_bits;
    same.then_some(object)
        .ok_or_else(|| Error::Mismatch { reason: "it is for another machine".into() })
}

/// The addresses of a function's instructions; `None` for a private one, which has no symbol.
pub(crate) fn place(
    function: &Function<'_>,
    object: &CodeObject<'_>,
) -> Result<Option<CodeMap>, Error> {
    let (file, mir) = (function.context.file, function.mir);
    let name = &mir.name;
    let Some(code) = object.function(name) else {
        let linkage = mir.ir_function.map(|at| file.module.functions[at].linkage);
        return match linkage {
            Some(Linkage::Private) => Ok(None),
            _ => Err(Error::Mismatch { reason: format!("it has no function `{name}`") }),
        };
    };
    function.map_code(&code).map(Some).map_err(|Mismatch(inst)| {
        let reason = match inst.and_then(|inst| mir.instructions.get(inst)) {
            None => format!("the code of `{name}` is longer than its MIR"),
            Some(instruction) => {
                let line = ParseError::at(file.text(), instruction.span.range().start, "").line;
                format!("the code of `{name}` lacks the `{}` of line {line}", instruction.opcode)
            }
        };
        Error::Mismatch { reason }
    })
}

/// What to tell the user of a function that is not placed with certainty.
pub(crate) fn warning(name: &str, map: Option<&CodeMap>) -> Option<String> {
    match map {
        Some(map) if map.is_certain() => None,
        Some(_) => Some(format!(
            "the MIR and code of `{name}` do not line up throughout, as happens with inline \
             assembly; the uncertain part gets no lines or locations"
        )),
        None => {
            Some(format!("`{name}` has no symbol in the object, and gets no debug information"))
        }
    }
}
