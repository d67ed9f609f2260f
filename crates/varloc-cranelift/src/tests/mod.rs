//! What needs no debugger. `cargo xtask conformance cranelift` judges whole programs in gdb.

mod code;
mod hosts;
mod operators;
mod variables;

use crate::source::{BaseEncoding, File, Function, ItemId, Language, Whereabouts};
use crate::{Error, FunctionInfo, Local, Unit};
use cranelift_codegen::Context;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, Signature, Type, Value};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Linkage, Module};
use cranelift_object::{ObjectBuilder, ObjectModule};
use varloc_core::{Location, LocationRange};

const TRIPLES: [&str; 3] =
    ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "riscv64-unknown-linux-gnu"];

fn isa(triple: &str, opt_level: &str) -> OwnedTargetIsa {
    let mut flags = settings::builder();
    flags.set("opt_level", opt_level).unwrap();
    flags.enable("enable_llvm_abi_extensions").unwrap();
    flags.enable("preserve_frame_pointers").unwrap();
    isa::lookup_by_name(triple).unwrap().finish(settings::Flags::new(flags)).unwrap()
}

fn signature(call_conv: CallConv, parameters: &[Type]) -> Signature {
    let params = parameters.iter().copied().map(AbiParam::new).collect();
    Signature { params, returns: Vec::new(), call_conv }
}

/// A module with one function that is built and not yet compiled.
struct Fixture {
    module: ObjectModule,
    unit: Unit,
    id: FuncId,
    context: Context,
    info: FunctionInfo,
}

/// The function while it is built. The builder is in its entry block.
struct Body<'a> {
    builder: FunctionBuilder<'a>,
    info: FunctionInfo,
    module: &'a mut ObjectModule,
    unit: &'a Unit,
    ty: ItemId,
    parameters: Vec<Value>,
}

impl Body<'_> {
    fn at(&mut self, line: u32) {
        self.info.at(&mut self.builder, self.unit.line(line));
        self.builder.set_srcloc(ir::SourceLoc::new(line));
    }

    /// Declares the next variable, with a value.
    fn define(&mut self, value: Value) -> Local {
        let local = self.info.variable("v", self.ty);
        self.assign(local, value);
        local
    }

    /// Assigns, and sets a label too.
    fn assign(&mut self, local: Local, value: Value) {
        self.info.assign(&self.builder, local, value);
        self.builder.set_val_label(value, crate::labels::label(local));
    }

    fn import(&mut self, signature: &Signature) -> ir::FuncRef {
        let name = format!("callee{}", self.builder.func.dfg.ext_funcs.len());
        let id = self.module.declare_function(&name, Linkage::Import, signature).unwrap();
        self.module.declare_func_in_func(id, self.builder.func)
    }

    /// A line that passes the values to a function.
    fn call(&mut self, line: u32, values: &[Value]) {
        self.at(line);
        let types: Vec<_> = values.iter().map(|&it| self.builder.func.dfg.value_type(it)).collect();
        let callee = self.import(&signature(CallConv::SystemV, &types));
        self.builder.ins().call(callee, values);
    }

    fn leave(&mut self, line: u32) {
        self.at(line);
        self.builder.ins().return_(&[]);
    }
}

impl Fixture {
    fn new(opt_level: &str, signature: Signature, build: impl FnOnce(&mut Body<'_>)) -> Fixture {
        Fixture::on(isa(TRIPLES[0], opt_level), signature, build)
    }

    fn on(isa: OwnedTargetIsa, signature: Signature, build: impl FnOnce(&mut Body<'_>)) -> Fixture {
        let names = cranelift_module::default_libcall_names();
        let mut module = ObjectModule::new(ObjectBuilder::new(isa, "test", names).unwrap());
        let mut unit = Unit::new(module.isa(), File::new("/", "test"), Language::C11).unwrap();
        let ty = unit.base_type("any", BaseEncoding::UNSIGNED, 128);
        let id = module.declare_function("f", Linkage::Export, &signature).unwrap();
        let mut context = module.make_context();
        context.func.signature = signature;
        context.func.collect_debug_info();

        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let parameters = builder.block_params(entry).to_vec();
        let info = FunctionInfo::new("f", unit.line(1), None);
        let mut body = Body { builder, info, module: &mut module, unit: &unit, ty, parameters };
        build(&mut body);
        let config = body.module.target_config();
        let Body { mut builder, info, .. } = body;
        builder.seal_all_blocks();
        builder.finalize(config);
        Fixture { module, unit, id, context, info }
    }

    /// An optimized System V function, compiled.
    fn compiled(parameters: &[Type], build: impl FnOnce(&mut Body<'_>)) -> Fixture {
        let mut fixture = Fixture::new("speed", signature(CallConv::SystemV, parameters), build);
        fixture.define().unwrap();
        fixture
    }

    fn define(&mut self) -> Result<cranelift_codegen::CompiledCode, Error> {
        self.unit.define(&mut self.module, self.id, &mut self.context, &self.info)
    }

    fn function(&self) -> &Function {
        &self.unit.unit.functions[0]
    }

    /// The locations of the variable with this number, where a line starts.
    fn locations(&self, variable: usize, line: u32) -> Vec<&Location> {
        let is_line =
            |row: &&crate::source::LineRow| row.position.is_some_and(|it| it.line == line);
        let address = self.function().lines.iter().find(is_line).expect("the line has code").offset;
        let Whereabouts::Ranges(ranges) = &self.function().variables[variable].whereabouts else {
            unreachable!()
        };
        let is_here = |range: &&LocationRange| (range.start..range.end).contains(&address);
        ranges.iter().filter(is_here).map(|range| &range.location).collect()
    }

    fn shown(&self, variable: usize, line: u32) -> String {
        let locations = self.locations(variable, line).into_iter();
        let texts = locations.map(|it| it.display(self.unit.target.registers()).to_string());
        texts.collect::<Vec<_>>().join("; ")
    }
}
