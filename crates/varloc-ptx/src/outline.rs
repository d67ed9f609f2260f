//! Writes placeholder PTX for a module that was given without code.

use crate::function::IrFunction;
use varloc_ir::ssa::Program;
use varloc_target_nvptx::ptx::Outline;
use varloc_target_nvptx::{AddressClass, Nvptx};

/// The described globals and functions, each function with one instruction for each of its scopes.
pub(crate) fn write(program: &Program<'_>, functions: &[IrFunction<'_>], target: &Nvptx) -> String {
    let mut outline = Outline::new(target);
    for (global, variable) in program.module.globals.iter().zip(&program.variables) {
        if global.is_definition
            && !global.debug.is_empty()
            && let Some(class) = AddressClass::of_llvm_space(global.address_space)
            && let Some(layout) = program.layout.of(&program.types, variable.ty)
        {
            outline.variable(
                &global.name,
                class,
                layout.size,
                variable.align.unwrap_or(layout.align),
            );
        }
    }
    for function in functions.iter().filter(|it| it.symbol.subprogram.is_some()) {
        outline.function(&function.symbol.name, &function.depot.layout, function.scope_count());
    }
    outline.finish()
}
