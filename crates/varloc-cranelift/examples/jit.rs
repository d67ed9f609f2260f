//! Compiles a function into memory, and runs it where gdb can stop in it.
//!
//! ```sh
//! cargo build -p varloc-cranelift --example jit
//! gdb target/debug/examples/jit -ex 'set breakpoint pending on' -ex 'break sums.cpp:4' -ex run -ex backtrace
//! ```
//!
//! The function stands for this `sums.cpp`:
//!
//! ```text
//!  1  long limit = 7;
//!  2
//!  3  template <class T> inline T square(T x) {
//!  4      return x * x;
//!  5  }
//!  6
//!  7  namespace sums {
//!  8  long of_squares(long first) {
//!  9      long total = 0;
//! 10      for (long i = first; i < limit; i++)
//! 11          total += square(i);
//! 12      return total;
//! 13  } }
//! ```
#![allow(unsafe_code, reason = "it calls the code that it has made")]

use anyhow::Result;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Value, types::I64};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{DataDescription, Linkage, Module, default_libcall_names};
use varloc_cranelift::source::{BaseEncoding, File, ItemId, Language};
use varloc_cranelift::{FunctionInfo, Header, Unit};

fn main() -> Result<()> {
    let builder = JITBuilder::with_flags(&[("opt_level", "speed")], default_libcall_names())?;
    let mut module = JITModule::new(builder);
    let mut unit = Unit::new(module.isa(), File::new("/src", "sums.cpp"), Language::CPP14)?;
    unit.set_producer("sums 1.0");
    unit.set_dwarf_version(4);
    let long = unit.base_type("long", BaseEncoding::SIGNED, 64);

    let limit = module.declare_data("limit", Linkage::Export, true, false)?;
    let mut data = DataDescription::new();
    data.define(7i64.to_ne_bytes().into());
    module.define_data(limit, &data)?;
    unit.global(&module, limit, "limit", long);

    let mut context = module.make_context();
    context.func.signature.params.push(AbiParam::new(I64));
    context.func.signature.returns.push(AbiParam::new(I64));
    let id = module.declare_function(
        "_ZN4sums10of_squaresEl",
        Linkage::Export,
        &context.func.signature,
    )?;
    let sums = unit.namespace("sums", None);
    let mut info =
        FunctionInfo::from(Header::new("of_squares", unit.line(8), Some(long)).within(sums));

    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let [entry, head, body, exit] = [(); 4].map(|()| builder.create_block());
    let [first, total, i] = [(); 3].map(|()| builder.declare_var(I64));
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let argument = builder.block_params(entry)[0];
    info.name_parameter(first, "first", long);
    info.def_var(&mut builder, first, argument);

    info.at_line(&mut builder, 9);
    let zero = builder.ins().iconst(I64, 0);
    info.name_variable(total, "total", long);
    info.def_var(&mut builder, total, zero);

    info.at_line(&mut builder, 10);
    info.enter_scope(&mut builder);
    info.name_variable(i, "i", long);
    info.def_var(&mut builder, i, argument);
    builder.ins().jump(head, &[]);
    builder.switch_to_block(head);
    let limit = module.declare_data_in_func(limit, builder.func);
    let limit = builder.ins().symbol_value(I64, limit);
    let limit = builder.ins().load(I64, MemFlagsData::new(), limit, 0);
    let count = builder.use_var(i);
    let goes_on = builder.ins().icmp(IntCC::SignedLessThan, count, limit);
    builder.ins().brif(goes_on, body, &[], exit, &[]);

    builder.switch_to_block(body);
    info.at_line(&mut builder, 11);
    let (product, old) =
        (square(&unit, &mut info, &mut builder, long, count), builder.use_var(total));
    let sum = builder.ins().iadd(old, product);
    info.def_var(&mut builder, total, sum);
    info.at_line(&mut builder, 10);
    let one = builder.ins().iconst(I64, 1);
    let next = builder.ins().iadd(count, one);
    info.def_var(&mut builder, i, next);
    builder.ins().jump(head, &[]);
    info.leave_scope(&mut builder);

    builder.switch_to_block(exit);
    info.at_line(&mut builder, 12);
    let result = builder.use_var(total);
    builder.ins().return_(&[result]);
    builder.seal_all_blocks();
    builder.finalize(module.target_config());

    unit.define(&mut module, id, &mut context, &info)?;
    let _registration = unit.register(&mut module)?;
    let code = module.get_finalized_function(id);
    // SAFETY: the function was compiled for this machine with this signature, and the module lives on.
    let of_squares = unsafe { std::mem::transmute::<*const u8, extern "C" fn(i64) -> i64>(code) };
    println!("{}", of_squares(4));
    Ok(())
}

/// Builds the body of `square<long>` in place of a call.
fn square(
    unit: &Unit,
    info: &mut FunctionInfo,
    builder: &mut FunctionBuilder<'_>,
    long: ItemId,
    argument: Value,
) -> Value {
    let header = Header::new("square<long>", unit.line(3), Some(long)).generic("T", long);
    info.enter_inlined(builder, header);
    let x = info.parameter("x", long);
    info.assign(builder, x, argument);
    info.at_line(builder, 4);
    let product = builder.ins().imul(argument, argument);
    info.leave_scope(builder);
    product
}
