//! DWARF for code that Cranelift optimizes: variables, scopes, a line table and unwind rules.
//!
//! A host that writes its own DWARF calls [`compile()`] or [`compile_labelled`] in place of
//! `Context::compile`, and gets each variable's ranges.
//!
//! A front end with a `Module` makes one [`Unit`] for its object file, or, with the feature `jit`, for
//! its code in memory. While it builds a function, it records in a
//! [`FunctionInfo`] where each statement starts and what is assigned to each variable. Then it
//! calls [`Unit::define`] in place of `Module::define_function`, and gets the same code.
//!
//! The machine must be x86-64, AArch64 or RISC-V, and objects ELF or Mach-O. [`Unit::new`] refuses any
//! other, and the front end can go on without debug information.
//!
//! ```
//! use cranelift_codegen::ir::{AbiParam, InstBuilder, types};
//! use cranelift_codegen::{isa, settings, settings::Configurable};
//! use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
//! use cranelift_module::{Linkage, Module, default_libcall_names};
//! use cranelift_object::{ObjectBuilder, ObjectModule};
//! use varloc_cranelift::source::{BaseEncoding, File, Language};
//! use varloc_cranelift::{FunctionInfo, Unit};
//!
//! let mut flags = settings::builder();
//! flags.set("opt_level", "speed")?;
//! let isa = isa::lookup_by_name("x86_64-unknown-linux-gnu")?.finish(settings::Flags::new(flags))?;
//! let mut module = ObjectModule::new(ObjectBuilder::new(isa, "same", default_libcall_names())?);
//! let mut unit = Unit::new(module.isa(), File::new("/src", "same.c"), Language::C11)?;
//! let int = unit.base_type("int", BaseEncoding::SIGNED, 32);
//!
//! let mut context = module.make_context();
//! context.func.signature.params.push(AbiParam::new(types::I32));
//! context.func.signature.returns.push(AbiParam::new(types::I32));
//! let id = module.declare_function("same", Linkage::Export, &context.func.signature)?;
//! let mut scratch = FunctionBuilderContext::new();
//! let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
//! let entry = builder.create_block();
//! builder.append_block_params_for_function_params(entry);
//! builder.switch_to_block(entry);
//!
//! // 1: int same(int n) {
//! let mut info = FunctionInfo::new("same", unit.line(1), Some(int));
//! let (n, argument) = (info.parameter("n", int), builder.block_params(entry)[0]);
//! info.assign(&builder, n, argument);
//! // 2:     int square = n * n;      The optimizer deletes this, and gdb still shows it.
//! info.at(&mut builder, unit.line(2));
//! let (square, product) = (info.variable("square", int), builder.ins().imul(argument, argument));
//! info.assign(&builder, square, product);
//! // 3:     return n; }
//! info.at(&mut builder, unit.line(3));
//! builder.ins().return_(&[argument]);
//! builder.seal_all_blocks();
//! builder.finalize(module.target_config());
//!
//! unit.define(&mut module, id, &mut context, &info)?;
//! let object = unit.emit(module)?;
//! assert!(object.windows(7).any(|bytes| bytes == b"square\0"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analysis;
mod assignments;
mod classes;
mod code;
mod compile;
mod control;
mod declare;
mod definitions;
mod describe;
mod error;
mod function;
mod hand_back;
#[cfg(feature = "jit")]
mod image;
mod inline;
mod instants;
#[cfg(feature = "jit")]
mod jit;
mod known_locations;
mod labels;
mod locations;
mod locator;
mod memory;
mod object;
mod order;
mod points;
mod schedule;
mod states;
mod target;
#[cfg(test)]
mod tests;
mod unit;
mod unwind;
mod value_locations;
mod values;

pub use assignments::{Assignments, Content, Local};
pub use error::Error;
pub use function::{FunctionInfo, Header};
pub use inline::Callee;
#[cfg(feature = "jit")]
pub use jit::Registration;
pub use locations::{Locations, compile, compile_labelled};
pub use unit::Unit;
pub use varloc_core::source;
pub use varloc_dwarf;
