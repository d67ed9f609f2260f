//! Builds a function with Cranelift. Every line that names `info` is there for the debugger.

use crate::Compiler;
use crate::arithmetic::{apply, convert, machine_type};
use crate::syntax::{Block, Expression, Function, INT, Statement, Type};
use anyhow::{Context, Result};
use cranelift_codegen::ir::{self, InstBuilder, StackSlotData, StackSlotKind, Value, types::I64};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_module::{FuncId, Module};
use varloc_cranelift::{FunctionInfo, Local};

pub(crate) fn lower(
    compiler: &mut Compiler<'_>,
    source: &Function,
    function: &mut ir::Function,
) -> Result<FunctionInfo> {
    let result = Some(compiler.types[&source.result]);
    let info = FunctionInfo::new(&source.name, compiler.unit.line(source.line), result);
    // Cranelift's inliner keeps the number of a callee's data symbol, so it must be the same in all.
    let format = compiler.module.declare_data_in_func(compiler.format, function);
    let mut scratch = FunctionBuilderContext::new();
    let builder = FunctionBuilder::new(function, &mut scratch);
    let mut this =
        Lowerer { compiler, source, builder, info, format, variables: Vec::new(), line: 0 };

    let entry = this.builder.create_block();
    this.builder.append_block_params_for_function_params(entry);
    this.builder.switch_to_block(entry);
    for (number, value) in this.builder.block_params(entry).to_vec().into_iter().enumerate() {
        this.declare(number, value);
    }
    this.statements(&source.body)?;
    this.statement(&Statement::Return(Expression::Number(0)))?;
    this.builder.seal_all_blocks();
    this.builder.finalize(this.compiler.module.target_config());
    Ok(this.info)
}

struct Lowerer<'a, 'p> {
    compiler: &'a mut Compiler<'p>,
    source: &'a Function,
    builder: FunctionBuilder<'a>,
    info: FunctionInfo,
    format: ir::GlobalValue,
    variables: Vec<(Storage, Local)>,
    line: u32,
}

#[derive(Clone, Copy)]
enum Storage {
    Variable(Variable),
    Slot(ir::StackSlot),
}

impl Lowerer<'_, '_> {
    fn at(&mut self, line: u32) {
        self.line = line;
        self.info.at_line(&mut self.builder, line);
    }

    fn declare(&mut self, number: usize, value: Value) {
        let variable = &self.source.variables[number];
        let local = match number < self.source.parameters {
            true => self.info.parameter(&variable.name, self.compiler.types[&variable.ty]),
            false => self.info.variable(&variable.name, self.compiler.types[&variable.ty]),
        };
        let ty = machine_type(variable.ty);
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, ty.bytes(), 3);
        let storage = match variable.in_memory {
            true => Storage::Slot(self.builder.create_sized_stack_slot(slot)),
            false => Storage::Variable(self.builder.declare_var(ty)),
        };
        self.variables.push((storage, local));
        self.assign(number, value);
    }

    fn assign(&mut self, number: usize, value: Value) {
        match self.variables[number] {
            (Storage::Variable(variable), local) => {
                self.builder.def_var(variable, value);
                self.info.assign(&self.builder, local, value);
            }
            (Storage::Slot(slot), local) => {
                self.builder.ins().stack_store(I64, value, slot, 0);
                self.info.assign_slot(&self.builder, local, slot);
            }
        }
        self.label(number, value);
    }

    /// What a front end does without varloc. It has an effect only with `--plain`.
    fn label(&mut self, number: usize, value: Value) {
        self.builder.set_val_label(value, ir::ValueLabel::from_u32(number as u32));
    }

    fn statements(&mut self, block: &Block) -> Result<()> {
        for (line, statement) in &block.statements {
            self.at(*line);
            self.statement(statement)?;
        }
        self.at(block.last_line);
        Ok(())
    }

    /// Fills `start` with a nested block, which goes on to `next`.
    fn nested(&mut self, block: &Block, start: ir::Block, next: ir::Block) -> Result<()> {
        self.builder.switch_to_block(start);
        self.info.enter_scope(&mut self.builder);
        self.statements(block)?;
        self.builder.ins().jump(next, &[]);
        self.info.leave_scope(&mut self.builder);
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Let(number, value) => {
                let value = self.expression(value, self.source.variables[*number].ty)?;
                self.declare(*number, value);
            }
            Statement::Assign(number, value) => {
                let value = self.expression(value, self.source.variables[*number].ty)?;
                self.assign(*number, value);
            }
            Statement::Print(value) => {
                let value = self.expression(value, INT)?;
                let format = self.builder.ins().symbol_value(I64, self.format);
                self.call(self.compiler.printf, &[format, value]);
            }
            Statement::Return(value) => {
                let value = self.expression(value, self.source.result)?;
                self.builder.ins().return_(&[value]);
                let unreachable = self.builder.create_block();
                self.builder.switch_to_block(unreachable);
            }
            Statement::While(condition, body) => {
                let [head, start, exit] = [(); 3].map(|()| self.builder.create_block());
                self.builder.ins().jump(head, &[]);
                self.builder.switch_to_block(head);
                let condition = self.expression(condition, INT)?;
                self.builder.ins().brif(condition, start, &[], exit, &[]);
                self.nested(body, start, head)?;
                self.builder.switch_to_block(exit);
            }
            Statement::If { condition, arms, is_cold } => {
                self.branch(condition, arms, |builder, condition, targets| {
                    builder.ins().brif(condition, targets[0], &[], targets[1], &[]);
                    if *is_cold {
                        builder.set_cold_block(targets[0]);
                    }
                })?;
            }
            Statement::Switch(index, arms) => {
                self.branch(index, arms, |builder, index, targets| {
                    let index = convert(builder, index, INT, Type::Unsigned(32));
                    let edges = targets.iter().map(|&it| builder.func.dfg.block_call(it, &[]));
                    let (edges, last) = (edges.collect::<Vec<_>>(), arms.len() - 1);
                    let table = builder
                        .create_jump_table(ir::JumpTableData::new(edges[last], &edges[..last]));
                    builder.ins().br_table(index, table);
                })?
            }
        }
        Ok(())
    }

    /// `choose` gets the value, and the start of each arm followed by their end.
    fn branch(
        &mut self,
        value: &Expression,
        arms: &[Block],
        choose: impl FnOnce(&mut FunctionBuilder<'_>, Value, &[ir::Block]),
    ) -> Result<()> {
        let value = self.expression(value, INT)?;
        let targets: Vec<_> = (0..=arms.len()).map(|_| self.builder.create_block()).collect();
        choose(&mut self.builder, value, &targets);
        for (arm, &start) in arms.iter().zip(&targets) {
            self.nested(arm, start, targets[arms.len()])?;
        }
        self.builder.switch_to_block(targets[arms.len()]);
        Ok(())
    }

    fn expression(&mut self, expression: &Expression, ty: Type) -> Result<Value> {
        let (value, own) = match *expression {
            Expression::Number(number) => (self.builder.ins().iconst(I64, number), INT),
            Expression::Variable(number) => {
                let own = self.source.variables[number].ty;
                let value = match self.variables[number].0 {
                    Storage::Variable(variable) => self.builder.use_var(variable),
                    Storage::Slot(slot) => {
                        self.builder.ins().stack_load(I64, machine_type(own), slot, 0)
                    }
                };
                self.label(number, value);
                (value, own)
            }
            Expression::Binary(operator, ref pair) => {
                let pair = [self.expression(&pair[0], ty)?, self.expression(&pair[1], ty)?];
                let value = apply(&mut self.builder, operator, ty, pair);
                (value.with_context(|| format!("{}: {ty:?} has no {operator:?}", self.line))?, ty)
            }
            Expression::Call(number, ref arguments) => {
                let callee = &self.compiler.program[number];
                let arguments = arguments.iter().zip(&callee.variables);
                let values = arguments.map(|(argument, to)| self.expression(argument, to.ty));
                let values = values.collect::<Result<Vec<_>>>()?;
                (self.call(self.compiler.functions[number], &values), callee.result)
            }
        };
        Ok(convert(&mut self.builder, value, own, ty))
    }

    fn call(&mut self, callee: FuncId, arguments: &[Value]) -> Value {
        let callee = self.compiler.module.declare_func_in_func(callee, self.builder.func);
        let call = self.builder.ins().call(callee, arguments);
        self.builder.inst_results(call)[0]
    }
}
