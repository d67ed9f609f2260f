//! A compiler for a tiny language, on Cranelift, whose optimized programs gdb can debug.
//!
//! ```sh
//! cargo run -p varloc-cranelift --example tiny -- testdata/tiny/collatz.tiny -o target/collatz
//! gdb target/collatz
//! ```

mod arithmetic;
mod lower;
mod syntax;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use cranelift_codegen::ir::{self, AbiParam, Signature};
use cranelift_codegen::isa::{self, CallConv};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module};
use cranelift_object::{ObjectBuilder, ObjectModule};
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use syntax::{Function, INT, Type};
use varloc_cranelift::source::{BaseEncoding, File, ItemId, Language};
use varloc_cranelift::{Callee, FunctionInfo, Unit};

/// Compiles a program, and links it with `cc`.
#[derive(Parser)]
struct Arguments {
    source: PathBuf,
    /// The executable. The object file goes beside it.
    #[arg(short)]
    output: PathBuf,
    /// Write only the object file.
    #[arg(short = 'c')]
    object_only: bool,
    #[arg(long, value_name = "TRIPLE", default_value = "x86_64-unknown-linux-gnu")]
    target: String,
    /// Inline each call of an earlier function.
    #[arg(long)]
    inline: bool,
    /// One of Cranelift's settings, or of the machine's.
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// The calling convention of every function but `main`.
    #[arg(long, default_value = "system_v", value_parser = ["system_v", "tail", "windows_fastcall"])]
    convention: String,
    /// Compile without varloc, and print the ranges that Cranelift itself gives each variable.
    #[arg(long)]
    plain: bool,
}

struct Compiler<'a> {
    program: &'a [Function],
    module: ObjectModule,
    functions: Vec<FuncId>,
    printf: FuncId,
    format: DataId,
    unit: Unit,
    types: HashMap<Type, ItemId>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let path = arguments.source.display();
    let text = std::fs::read_to_string(&arguments.source).with_context(|| path.to_string())?;
    let program = syntax::parse(&text).map_err(|error| anyhow!("{path}:{error}"))?;
    let object = arguments.output.with_added_extension("o");
    std::fs::write(&object, compile(&program, &arguments)?)?;
    if arguments.object_only {
        return Ok(());
    }
    let object = std::path::absolute(object)?;
    let linked = Command::new("cc").arg(object).arg("-o").arg(&arguments.output).status();
    ensure!(linked.context("cannot start cc")?.success(), "cc could not link the program");
    Ok(())
}

fn compile(program: &[Function], arguments: &Arguments) -> Result<Vec<u8>> {
    let mut module = module(arguments)?;
    let directory = std::env::current_dir()?.display().to_string();
    let file = File::new(directory, arguments.source.display().to_string());
    let mut unit = Unit::new(module.isa(), file, Language::C11)?;
    let types = HashMap::from(syntax::TYPES.map(|(name, ty)| {
        let (encoding, bits) = match ty {
            Type::Signed(bits) => (BaseEncoding::SIGNED, bits),
            Type::Unsigned(bits) => (BaseEncoding::UNSIGNED, bits),
            Type::Float(bits) => (BaseEncoding::FLOAT, bits),
        };
        (ty, unit.base_type(name, encoding, bits.into()))
    }));

    let native = module.isa().default_call_conv();
    let printf = signature(native, [INT, INT], INT);
    let printf = module.declare_function("printf", Linkage::Import, &printf)?;
    let (format, mut text) = (module.declare_anonymous_data(false, false)?, DataDescription::new());
    text.define(b"%ld\n\0"[..].into());
    module.define_data(format, &text)?;

    let functions = Vec::new();
    let mut compiler = Compiler { program, module, functions, printf, format, unit, types };
    let mut bodies = Vec::<(ir::Function, FunctionInfo)>::new();
    for source in program {
        let (linkage, convention) = match source.name.as_str() {
            "main" => (Linkage::Export, native),
            _ => (Linkage::Local, arguments.convention.parse().unwrap_or(native)),
        };
        let mut context = compiler.module.make_context();
        let parameters = source.variables[..source.parameters].iter().map(|it| it.ty);
        context.func.signature = signature(convention, parameters, source.result);
        let id =
            compiler.module.declare_function(&source.name, linkage, &context.func.signature)?;
        compiler.functions.push(id);
        if arguments.plain {
            context.func.collect_debug_info();
        }
        let mut info = lower::lower(&mut compiler, source, &mut context.func)
            .map_err(|error| anyhow!("{}:{error}", arguments.source.display()))?;
        if arguments.inline {
            info.inline(&mut context, |caller, callee| {
                let id = function_id(caller, callee)?;
                let (function, info) =
                    bodies.get(compiler.functions.iter().position(|&it| it == id)?)?;
                Some(Callee { function, info })
            })?;
            bodies.push((context.func.clone(), info.clone()));
        }
        if arguments.plain {
            compiler.module.define_function(id, &mut context)?;
            print_ranges(source, &context);
        } else {
            compiler.unit.define(&mut compiler.module, id, &mut context, &info)?;
        }
    }
    Ok(compiler.unit.emit(compiler.module)?)
}

fn function_id(caller: &ir::Function, callee: ir::FuncRef) -> Option<FuncId> {
    let ir::ExternalName::User(name) = caller.dfg.ext_funcs[callee].name else { return None };
    Some(FuncId::from_u32(caller.params.user_named_funcs()[name].index))
}

fn module(arguments: &Arguments) -> Result<ObjectModule> {
    let (mut flags, mut isa) = (settings::builder(), isa::lookup_by_name(&arguments.target)?);
    let defaults = ["opt_level=speed", "is_pic=true", "enable_llvm_abi_extensions=true"];
    for setting in defaults.into_iter().chain(arguments.set.iter().map(String::as_str)) {
        let (name, value) = setting.split_once('=').context("expected NAME=VALUE after --set")?;
        isa.set(name, value).or_else(|_| flags.set(name, value))?;
    }
    let isa = isa.finish(settings::Flags::new(flags))?;
    Ok(ObjectModule::new(ObjectBuilder::new(
        isa,
        "tiny",
        cranelift_module::default_libcall_names(),
    )?))
}

fn signature(
    call_conv: CallConv,
    parameters: impl IntoIterator<Item = Type>,
    result: Type,
) -> Signature {
    let abi = |ty| AbiParam::new(arithmetic::machine_type(ty));
    Signature {
        params: parameters.into_iter().map(abi).collect(),
        returns: vec![abi(result)],
        call_conv,
    }
}

/// Prints a line for each range: the function, the variable, the start and the end.
fn print_ranges(source: &Function, context: &cranelift_codegen::Context) {
    for (label, ranges) in context.compiled_code().iter().flat_map(|it| &it.value_labels_ranges) {
        let variable = &source.variables[label.as_u32() as usize].name;
        ranges.iter().for_each(|it| println!("{} {variable} {} {}", source.name, it.start, it.end));
    }
}
