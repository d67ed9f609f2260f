//! The crate's entry point: compiles functions, and collects and writes their debug information.

use crate::compile::compile;
use crate::describe::Describer;
use crate::function::{FunctionInfo, Local};
use crate::unwind::UnwindTable;
use crate::{Error, code, object, target};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::settings::RegallocAlgorithm;
use cranelift_codegen::{CompiledCode, Context, ir};
use cranelift_module::{FuncId, Linkage, Module, ModuleDeclarations, ModuleReloc};
use cranelift_object::ObjectProduct;
use rustc_hash::FxHashMap;
use varloc_core::IdVec;
use varloc_core::source::{
    self, Address, BaseEncoding, CompileUnit, File, Function, Item, ItemId, ItemKind, Language,
    Position, Program, Scope, Subprogram, SymbolId, Type,
};
use varloc_target::Disassembler;

/// The debug information of one object file.
pub struct Unit {
    program: Program<'static>,
    pub(crate) unit: CompileUnit<'static>,
    /// The functions that were defined or called.
    subprograms: FxHashMap<FuncId, ItemId>,
    pub(crate) target: Box<dyn Disassembler>,
    address_size: u8,
    unwind: UnwindTable,
}

impl Unit {
    /// An empty unit for a source file. The language tells a debugger how to print values.
    ///
    /// # Errors
    ///
    /// [`Error::UnsupportedTarget`] unless the target is x86-64 with ELF objects.
    pub fn new(
        isa: &dyn TargetIsa,
        file: File<'static>,
        language: Language,
    ) -> Result<Unit, Error> {
        let triple = isa.triple();
        let target = target::for_isa(isa).filter(|_| triple.binary_format.into_str() == "elf");
        let target = target.ok_or_else(|| Error::UnsupportedTarget(triple.to_string()))?;
        let mut program = Program::default();
        let mut unit = CompileUnit::new(program.files.push(file), language);
        unit.producer = format!("Cranelift {}", cranelift_codegen::VERSION).into();
        let address_size = isa.pointer_bytes();
        let unwind = UnwindTable::new(&*target, address_size);
        Ok(Unit { program, unit, subprograms: FxHashMap::default(), target, address_size, unwind })
    }

    /// A line of the unit's own file, counted from 1.
    pub fn line(&self, line: u32) -> Position {
        Position::new(self.unit.file, line)
    }

    /// Adds an integer, floating-point, character or Boolean type.
    pub fn base_type(
        &mut self,
        name: impl Into<String>,
        encoding: BaseEncoding,
        bits: u32,
    ) -> ItemId {
        self.program.add(Item::new(name.into(), Type::base(encoding, bits.into())))
    }

    /// The source model, to add other files and any other kind of type.
    pub fn program_mut(&mut self) -> &mut Program<'static> {
        &mut self.program
    }

    /// Compiles the context's function and defines it in the module, with the code that
    /// `Module::define_function` gives.
    ///
    /// The context is left with the optimized function. The code is returned, for its traps, stack
    /// maps and call sites; its source locations and value labels are not the front end's.
    ///
    /// # Errors
    ///
    /// If Cranelift or the module refuses the function, or `info` does not fit it.
    pub fn define(
        &mut self,
        module: &mut dyn Module,
        id: FuncId,
        context: &mut Context,
        info: &FunctionInfo,
    ) -> Result<CompiledCode, Error> {
        let compiled = compile(context, module.isa(), info)?;
        let buffer = &compiled.code.buffer;
        let relocation = |it| ModuleReloc::from_mach_reloc(it, compiled.optimized, id);
        let relocations: Vec<_> = buffer.relocs().iter().map(relocation).collect();
        module.define_function_bytes(id, buffer.alignment.into(), buffer.data(), &relocations)?;

        let declarations = module.declarations();
        let (mut function, locals) = self.declare(declarations, id, info, buffer.total_size());
        let target = &*self.target;
        if let Some(code) = &code::decode(&compiled, target) {
            self.unwind.add(target, id.as_u32() as usize, buffer.total_size(), code);
            let allocator = module.isa().flags().regalloc_algorithm();
            let use_ranges = allocator == RegallocAlgorithm::Backtracking;
            let (program, subprograms) = (&mut self.program, &mut self.subprograms);
            let callee = |callee| {
                let id = function_id(compiled.optimized, callee)?;
                Some(subprogram(program, subprograms, declarations, id))
            };
            let describer = Describer { info, compiled: &compiled, code, target, use_ranges };
            describer.describe(&mut function, &locals, callee);
        }
        self.unit.functions.push(function);
        Ok(compiled.code)
    }

    /// Adds DWARF 5 and unwind rules to the object file of the module that was given to
    /// [`define`](Self::define).
    ///
    /// # Errors
    ///
    /// If the object is another module's, or a type or file is not of this unit.
    pub fn write(mut self, product: &mut ObjectProduct) -> Result<(), Error> {
        self.program.units.push(self.unit);
        let options = varloc_dwarf::Options::new(self.target.registers(), self.address_size);
        object::add_dwarf(product, varloc_dwarf::write_program(&self.program, &options)?)?;
        object::add_unwind_rules(product, &self.unwind.table)
    }

    /// Adds the items of a function, its scopes and its variables.
    fn declare(
        &mut self,
        declarations: &ModuleDeclarations,
        id: FuncId,
        info: &FunctionInfo,
        size: u32,
    ) -> (Function, IdVec<Local, ItemId>) {
        let item = subprogram(&mut self.program, &mut self.subprograms, declarations, id);
        let declaration = declarations.get_function_decl(id);
        let mut subprogram = Subprogram::definition();
        subprogram.is_external = declaration.linkage != Linkage::Local;
        subprogram.signature.result = info.result;
        subprogram.signature.is_prototyped = true;
        if declaration.linkage_name(id) != info.name {
            subprogram.linkage_name = declaration.linkage_name(id).into_owned().into();
        }
        self.program.items[item] = Item::new(info.name.clone(), subprogram);
        self.program.items[item].position = Some(info.position);

        let address = Address::of(SymbolId::new(id.as_u32() as usize));
        let mut function = Function::new(item, address, size.into());
        for &parent in info.parents.values().iter().flatten() {
            let block = Item::new("", ItemKind::Block).within(function.scopes[parent].item);
            function.scopes.push(Scope::new(self.program.add(block), Some(parent), Vec::new()));
        }
        let mut parameters = 1..;
        let locals = info.locals.values().iter().map(|declaration| {
            let mut local = source::Local::variable(declaration.ty);
            local.parameter = declaration.is_parameter.then(|| parameters.next()).flatten();
            let scope = function.scopes[declaration.debug_loc.scope].item;
            let mut item = Item::new(declaration.name.clone(), local).within(scope);
            item.position = Some(declaration.debug_loc.position);
            self.program.add(item)
        });
        let locals = locals.collect();
        (function, locals)
    }
}

/// A function's item, which is a declaration of its symbol until the function is defined.
fn subprogram(
    program: &mut Program<'static>,
    known: &mut FxHashMap<FuncId, ItemId>,
    declarations: &ModuleDeclarations,
    id: FuncId,
) -> ItemId {
    *known.entry(id).or_insert_with(|| {
        let mut declaration = Subprogram::default();
        declaration.is_external = true;
        let name = declarations.get_function_decl(id).linkage_name(id).into_owned();
        program.add(Item::new(name, declaration))
    })
}

/// The module's function that a call names.
fn function_id(caller: &ir::Function, callee: ir::FuncRef) -> Option<FuncId> {
    let ir::ExternalName::User(name) = caller.dfg.ext_funcs[callee].name else { return None };
    let name = &caller.params.user_named_funcs()[name];
    (name.namespace == 0).then(|| FuncId::from_u32(name.index))
}
