//! The time from a front end's first instruction to the object file, with varloc and without:
//! `cargo bench -p varloc-cranelift --bench compile_time [-- WORDS]`. The words pick rows.

use anyhow::Result;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, FuncRef, InstBuilder, Value, types::I64};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_module::{Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use fastrand::Rng;
use std::time::{Duration, Instant};
use varloc_cranelift::source::{BaseEncoding, File, ItemId, Language};
use varloc_cranelift::{FunctionInfo, Unit};

const RUNS: usize = 7;

#[derive(Clone, Copy, Debug)]
enum Program {
    /// So many functions of about 40 statements, with branches, loops and calls.
    Ordinary(u64),
    /// One function with so many repeats of `let v = id(total); if v > n { total = total + v }`.
    Repeats(usize),
}

fn main() -> Result<()> {
    use Program::{Ordinary, Repeats};
    println!(
        "{:10} {:9} {:15} {:>9} {:>9} {:>6}",
        "machine", "verifier", "program", "plain", "varloc", "ratio"
    );
    for machine in ["x86_64", "aarch64", "riscv64"] {
        for verifier in ["true", "false"] {
            let mut flags = settings::builder();
            flags.set("opt_level", "speed")?;
            flags.set("enable_verifier", verifier)?;
            let isa = isa::lookup_by_name(&format!("{machine}-unknown-linux-gnu"))?;
            let isa = isa.finish(settings::Flags::new(flags))?;
            for program in [Ordinary(200), Repeats(200), Repeats(2000), Repeats(8000)] {
                let name = format!("{machine:10} {verifier:9} {:15}", format!("{program:?}"));
                if !std::env::args().skip(1).all(|it| it == "--bench" || name.contains(&it)) {
                    continue;
                }
                let mut best = [Duration::MAX; 2];
                for _ in 0..RUNS {
                    for (best, describes) in best.iter_mut().zip([false, true]) {
                        let start = Instant::now();
                        std::hint::black_box(compile(isa.clone(), program, describes)?);
                        *best = start.elapsed().min(*best);
                    }
                }
                let [plain, ours] = best;
                let ratio = ours.div_duration_f64(plain);
                println!("{name} {plain:9.1?} {ours:9.1?} {ratio:6.2}");
            }
        }
    }
    Ok(())
}

fn compile(isa: OwnedTargetIsa, program: Program, describes: bool) -> Result<Vec<u8>> {
    let mut module = ObjectModule::new(ObjectBuilder::new(isa, "bench", default_libcall_names())?);
    let mut unit = Unit::new(module.isa(), File::new("/", "bench"), Language::C11)?;
    let ty = unit.base_type("i64", BaseEncoding::SIGNED, 64);
    let mut signature = module.make_signature();
    signature.params.push(AbiParam::new(I64));
    signature.returns.push(AbiParam::new(I64));
    let callee = module.declare_function("id", Linkage::Import, &signature)?;
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    for number in 0..if let Program::Ordinary(count) = program { count } else { 1 } {
        let name = format!("f{number}");
        let id = module.declare_function(&name, Linkage::Export, &signature)?;
        context.func.signature = signature.clone();
        let callee = module.declare_func_in_func(callee, &mut context.func);
        let info = describes.then(|| FunctionInfo::new(name, unit.line(1), Some(ty)));
        let builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let mut body = Body { builder, info, ty, callee, line: 1, variables: Vec::new() };
        body.build(program, &mut Rng::with_seed(number));
        body.builder.finalize(module.target_config());
        match body.info {
            Some(info) => drop(unit.define(&mut module, id, &mut context, &info)?),
            None => module.define_function(id, &mut context)?,
        }
        module.clear_context(&mut context);
    }
    Ok(if describes { unit.emit(module)? } else { module.finish().emit()? })
}

struct Body<'a> {
    builder: FunctionBuilder<'a>,
    info: Option<FunctionInfo>,
    ty: ItemId,
    callee: FuncRef,
    line: u32,
    variables: Vec<Variable>,
}

impl Body<'_> {
    fn build(&mut self, program: Program, rng: &mut Rng) {
        let entry = self.builder.create_block();
        self.builder.append_block_params_for_function_params(entry);
        self.builder.switch_to_block(entry);
        self.builder.seal_block(entry);
        let n = self.declare(self.builder.block_params(entry)[0]);
        let zero = self.builder.ins().iconst(I64, 0);
        let total = self.declare(zero);
        match program {
            Program::Ordinary(_) => self.statements(rng, 16),
            Program::Repeats(count) => (0..count).for_each(|_| {
                let result = self.call(total);
                let v = self.declare(result);
                self.conditional(v, n, false, |body| body.add(total, v));
            }),
        }
        self.next_line();
        let result = self.builder.use_var(total);
        self.builder.ins().return_(&[result]);
    }

    fn statements(&mut self, rng: &mut Rng, count: usize) {
        for _ in 0..count {
            let [a, b] = [(); 2].map(|()| self.variables[rng.usize(..self.variables.len())]);
            match rng.u32(..if count > 1 { 8 } else { 6 }) {
                0 | 1 => {
                    let result = self.call(a);
                    self.declare(result);
                }
                2 => {
                    self.next_line();
                    let [a, b] = [a, b].map(|it| self.builder.use_var(it));
                    let product = self.builder.ins().imul(a, b);
                    self.declare(product);
                }
                3..6 => self.add(a, b),
                kind => self.conditional(a, b, kind == 7, |body| body.statements(rng, count / 4)),
            }
        }
    }

    fn next_line(&mut self) {
        self.line += 1;
        self.info.iter_mut().for_each(|it| it.at_line(&mut self.builder, self.line));
    }

    fn declare(&mut self, value: Value) -> Variable {
        let variable = self.builder.declare_var(I64);
        if let Some(info) = &mut self.info {
            info.name_variable(variable, variable.to_string(), self.ty);
        }
        self.variables.push(variable);
        self.assign(variable, value);
        variable
    }

    fn assign(&mut self, variable: Variable, value: Value) {
        match &mut self.info {
            Some(info) => info.def_var(&mut self.builder, variable, value),
            None => self.builder.def_var(variable, value),
        }
    }

    fn call(&mut self, argument: Variable) -> Value {
        self.next_line();
        let argument = self.builder.use_var(argument);
        let call = self.builder.ins().call(self.callee, &[argument]);
        self.builder.inst_results(call)[0]
    }

    fn add(&mut self, to: Variable, from: Variable) {
        self.next_line();
        let [a, b] = [to, from].map(|it| self.builder.use_var(it));
        let sum = self.builder.ins().iadd(a, b);
        self.assign(to, sum);
    }

    /// `if a > b`, or `while a > b`.
    fn conditional(
        &mut self,
        a: Variable,
        b: Variable,
        repeats: bool,
        inside: impl FnOnce(&mut Self),
    ) {
        self.next_line();
        let [start, exit] = [(); 2].map(|()| self.builder.create_block());
        let head = repeats.then(|| self.builder.create_block());
        if let Some(head) = head {
            self.builder.ins().jump(head, &[]);
            self.builder.switch_to_block(head);
        }
        let [a, b] = [a, b].map(|it| self.builder.use_var(it));
        let holds = self.builder.ins().icmp(IntCC::SignedGreaterThan, a, b);
        self.builder.ins().brif(holds, start, &[], exit, &[]);
        self.builder.switch_to_block(start);
        self.builder.seal_block(start);
        self.info.iter_mut().for_each(|it| it.enter_scope(&mut self.builder));
        let outer = self.variables.len();
        inside(self);
        self.variables.truncate(outer);
        self.builder.ins().jump(head.unwrap_or(exit), &[]);
        self.info.iter_mut().for_each(|it| it.leave_scope(&mut self.builder));
        head.into_iter().chain([exit]).for_each(|it| self.builder.seal_block(it));
        self.builder.switch_to_block(exit);
    }
}
