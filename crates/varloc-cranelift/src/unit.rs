//! A whole unit of DWARF, for a front end with a `Module`: compiles functions, and collects and writes
//! their debug information.

use crate::analysis::Analysis;
use crate::compile::compile_with_tags;
use crate::describe::Describer;
use crate::function::FunctionInfo;
use crate::object::{self, Symbol};
use crate::unwind::UnwindTable;
use crate::value_locations::Holders;
use crate::{Error, declare, target};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, Context, ir};
use cranelift_module::{DataId, FuncId, Linkage, Module, ModuleDeclarations, ModuleReloc};
use cranelift_object::{ObjectModule, ObjectProduct};
use rustc_hash::FxHashMap;
use varloc_core::source::{
    BaseEncoding, CompileUnit, File, Function, Global, GlobalPiece, Item, ItemId, ItemKind,
    Language, Position, Program, Storage, Subprogram, Type,
};
use varloc_dwarf::Section;
use varloc_expr::Expr;
use varloc_target::Disassembler;

/// The debug information of one object file, or of code in memory.
pub struct Unit {
    program: Program<'static>,
    pub(crate) unit: CompileUnit<'static>,
    /// The functions that were defined or called.
    subprograms: FxHashMap<FuncId, ItemId>,
    pub(crate) target: &'static dyn Disassembler,
    version: u16,
    pub(crate) unwind: UnwindTable,
}

impl Unit {
    /// An empty unit for a source file. The language tells a debugger how to print values.
    ///
    /// # Errors
    ///
    /// [`Error::UnsupportedTarget`] for another machine than x86-64, AArch64 or RISC-V, or another
    /// format than ELF or Mach-O.
    pub fn new(
        isa: &dyn TargetIsa,
        file: File<'static>,
        language: Language,
    ) -> Result<Unit, Error> {
        let version = match &*isa.triple().binary_format.into_str() {
            "elf" => 5,
            "macho" => 4,
            _ => return Err(Error::UnsupportedTarget(isa.triple().to_string())),
        };
        let (target, mut program) = (target::for_isa(isa)?, Program::default());
        let mut unit = CompileUnit::new(program.files.push(file), language);
        unit.producer = format!("Cranelift {}", cranelift_codegen::VERSION).into();
        let (subprograms, unwind) = (FxHashMap::default(), UnwindTable::new(target));
        Ok(Unit { program, unit, subprograms, target, version, unwind })
    }

    /// Names the compiler that made the unit. The default is Cranelift, with its version.
    pub fn set_producer(&mut self, producer: impl Into<String>) {
        self.unit.producer = producer.into().into();
    }

    /// Chooses the DWARF version, from 2 to 5. Before 4 there are no computed values.
    ///
    /// The default is 5 for ELF, and 4 for Mach-O: `dsymutil` loses the location lists of version 5
    /// in a unit that, like ours, has no table of addresses.
    pub fn set_dwarf_version(&mut self, version: u16) {
        self.version = version;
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

    /// Adds a namespace or module, inside another or at the top.
    pub fn namespace(&mut self, name: impl Into<String>, parent: Option<ItemId>) -> ItemId {
        let mut item = Item::new(name.into(), ItemKind::Namespace { is_inline: false });
        item.parent = parent;
        self.program.add(item)
    }

    /// Adds a global variable that is a data object of the module. One that is imported or
    /// thread-local gets no location, and a debugger finds it by its symbol. To give it a namespace or a
    /// position, change the item through [`program_mut`](Self::program_mut).
    pub fn global(
        &mut self,
        module: &dyn Module,
        id: DataId,
        name: impl Into<String>,
        ty: ItemId,
    ) -> ItemId {
        let (declaration, name) = (module.declarations().get_data_decl(id), name.into());
        let mut global = Global::default();
        (global.ty, global.is_external) = (Some(ty), declaration.linkage != Linkage::Local);
        global.is_declaration = declaration.tls || !declaration.linkage.is_definable();
        let symbol = declaration.name.clone().filter(|it| *it != name);
        global.linkage_name = symbol.unwrap_or_default().into();
        if !global.is_declaration {
            let storage = Storage::Static(Symbol::Data(id).address());
            global.pieces.push(GlobalPiece { storage, expr: Expr::default() });
        }
        let item = self.program.add(Item::new(name, global));
        self.unit.items.push(item);
        item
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
        context.verify_if(module.isa())?;
        let placed = &info.place(&context.func)?;
        let (compiled, _) = compile_with_tags(context, module.isa())?;
        let buffer = &compiled.code.buffer;
        let relocation = |it| ModuleReloc::from_mach_reloc(it, compiled.optimized, id);
        let relocations: Vec<_> = buffer.relocs().iter().map(relocation).collect();
        module.define_function_bytes(id, buffer.alignment.into(), buffer.data(), &relocations)?;

        let (program, subprograms) = (&mut self.program, &mut self.subprograms);
        let declarations = module.declarations();
        let (item, own) = (
            subprogram(program, subprograms, declarations, id),
            declarations.get_function_decl(id),
        );
        let (symbol, is_external) = (own.linkage_name(id), own.linkage != Linkage::Local);
        program.items[item] =
            declare::subprogram(program, &info.header, Some(&symbol), is_external);
        let address = Symbol::Function(id).address();
        let mut function = Function::new(item, address, buffer.total_size().into());
        let locals = declare::contents(program, &mut function, info);
        if let Some(analysis) = Analysis::new(&compiled, module.isa(), self.target, Holders::Offset)
        {
            self.unwind.add(address.symbol, buffer.total_size(), &analysis.code);
            let callee = |callee| {
                let id = function_id(compiled.optimized, callee)?;
                Some(subprogram(program, subprograms, declarations, id))
            };
            Describer { info, placed, analysis }.describe(&mut function, &locals, callee);
        }
        self.unit.functions.push(function);
        Ok(compiled.code)
    }

    /// Adds DWARF and unwind rules to the object file of the module that was given to
    /// [`define`](Self::define).
    ///
    /// # Errors
    ///
    /// If the object is another module's, or a type or file is not of this unit.
    pub fn write(mut self, product: &mut ObjectProduct) -> Result<(), Error> {
        object::add(product, self.sections()?, &self.unwind)
    }

    /// Finishes the module, [writes](Self::write) the unit into it, and returns the object file.
    ///
    /// # Errors
    ///
    /// As for `write`, or if the object cannot be written.
    pub fn emit(self, module: ObjectModule) -> Result<Vec<u8>, Error> {
        let mut product = module.finish();
        self.write(&mut product)?;
        Ok(product.emit()?)
    }

    /// Takes the functions and items out of the unit.
    pub(crate) fn sections(&mut self) -> Result<Vec<Section>, Error> {
        let empty = CompileUnit::new(self.unit.file, self.unit.language);
        self.program.units.push(std::mem::replace(&mut self.unit, empty));
        let mut options =
            varloc_dwarf::Options::new(self.target.registers(), target::ADDRESS_BYTES);
        options.version = self.version;
        Ok(varloc_dwarf::write_program(&self.program, &options)?)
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
