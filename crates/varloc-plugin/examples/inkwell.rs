//! A compiler on inkwell, with varloc's locations. It optimizes one function, and writes an object:
//!
//! ```sh
//! cargo run -p varloc-plugin --features inkwell --example inkwell -- scale.o
//! ```
//!
//! ```text
//! 1  fn scale(count, factor) {
//! 2      let product = count * factor
//! 3      let next = product + 1
//! 4      stop()
//! 5      return product + factor
//! 6  }
//! ```

use inkwell::OptimizationLevel;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::debug_info::{
    AsDIScope, DICompileUnit, DILocalVariable, DILocation, DWARFEmissionKind, DWARFSourceLanguage,
    DebugInfoBuilder,
};
use inkwell::llvm_sys::debuginfo::LLVMDIBuilderInsertDeclareRecordAtEnd;
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, FileType, RelocMode, Target, TargetMachine};
use inkwell::values::{AsValueRef, IntValue};
use std::error::Error;

const DW_ATE_SIGNED: u32 = 5;

fn main() -> Result<(), Box<dyn Error>> {
    // This is all that varloc adds to the compiler.
    varloc_plugin::enable();

    let output = std::env::args_os().nth(1).ok_or("name the object to write")?;
    Target::initialize_native(&Default::default())?;
    let (triple, level) = (TargetMachine::get_default_triple(), OptimizationLevel::Default);
    let machine = Target::from_triple(&triple)?
        .create_target_machine(&triple, "", "", level, RelocMode::PIC, CodeModel::Default)
        .ok_or("LLVM has no back end for this machine")?;

    let context = Context::create();
    let module = context.create_module("scale");
    module.set_triple(&triple);
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    let version = context.i32_type().const_int(3, false);
    module.add_basic_value_flag("Debug Info Version", FlagBehavior::Warning, version);
    let (language, kind) = (DWARFSourceLanguage::C, DWARFEmissionKind::Full);
    let (debug, unit) = module.create_debug_info_builder(
        true,
        language,
        "scale.toy",
        ".",
        "toy",
        true,
        "",
        0,
        "",
        kind,
        0,
        false,
        false,
        "",
        "",
    );
    define_scale(&context, &module, &debug, unit)?;
    debug.finalize();

    module.verify()?;
    module.run_passes("default<O2>", &machine, PassBuilderOptions::create())?;
    Ok(machine.write_to_file(&module, FileType::Object, output.as_ref())?)
}

fn define_scale<'c>(
    context: &'c Context,
    module: &Module<'c>,
    debug: &DebugInfoBuilder<'c>,
    unit: DICompileUnit<'c>,
) -> Result<(), Box<dyn Error>> {
    let (int, file) = (context.i64_type(), unit.get_file());
    let stop = module.add_function("stop", context.void_type().fn_type(&[], false), None);
    let function = module.add_function("scale", int.fn_type(&[int.into(); 2], false), None);

    let ty = debug.create_basic_type("i64", 64, DW_ATE_SIGNED, 0)?.as_type();
    let signature = debug.create_subroutine_type(file, Some(ty), &[ty; 2], 0);
    let parent = unit.as_debug_info_scope();
    let subprogram =
        debug.create_function(parent, "scale", None, file, 1, signature, false, true, 1, 0, true);
    function.set_subprogram(subprogram);
    let scope = subprogram.as_debug_info_scope();

    let builder = context.create_builder();
    builder.position_at_end(context.append_basic_block(function, "entry"));
    let go_to = |line| {
        let location = debug.create_debug_location(context, line, 1, scope, None);
        builder.set_current_debug_location(location);
        location
    };
    let parameter =
        |name, at| debug.create_parameter_variable(scope, name, at, file, 1, ty, true, 0);
    let local = |name, line| debug.create_auto_variable(scope, name, file, line, ty, true, 0, 0);

    let [count, factor] = [0, 1].map(|at| function.get_params()[at].into_int_value());
    let location = go_to(1);
    define(&builder, debug, parameter("count", 1), location, count)?;
    define(&builder, debug, parameter("factor", 2), location, factor)?;
    let location = go_to(2);
    let product = builder.build_int_mul(count, factor, "product")?;
    define(&builder, debug, local("product", 2), location, product)?;
    let location = go_to(3);
    let next = builder.build_int_add(product, int.const_int(1, false), "next")?;
    define(&builder, debug, local("next", 3), location, next)?;
    go_to(4);
    builder.build_call(stop, &[], "")?;
    go_to(5);
    builder.build_return(Some(&builder.build_int_add(product, factor, "")?))?;
    Ok(())
}

/// Gives a variable a stack slot and a value, as front ends do.
#[allow(unsafe_code, reason = "inkwell's own `insert_declare_at_end` expects an older LLVM")]
fn define<'c>(
    builder: &Builder<'c>,
    debug: &DebugInfoBuilder<'c>,
    variable: DILocalVariable<'c>,
    location: DILocation<'c>,
    value: IntValue<'c>,
) -> Result<(), BuilderError> {
    let slot = builder.build_alloca(value.get_type(), "")?;
    let block = builder.get_insert_block().ok_or(BuilderError::UnsetPosition)?;
    // SAFETY: all of these belong to one context, which outlives the call.
    unsafe {
        LLVMDIBuilderInsertDeclareRecordAtEnd(
            debug.as_mut_ptr(),
            slot.as_value_ref(),
            variable.as_mut_ptr(),
            debug.create_expression(Vec::new()).as_mut_ptr(),
            location.as_mut_ptr(),
            block.as_mut_ptr(),
        );
    }
    builder.build_store(slot, value).map(drop)
}
