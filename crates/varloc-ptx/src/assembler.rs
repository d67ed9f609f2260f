//! The symbols, labels and file numbers of a PTX file, as the source model and DWARF refer to them.

use crate::Error;
use crate::{address_bits, mismatch};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use varloc_core::IdVec;
use varloc_core::source::{Address, FileId, Program, SymbolId};
use varloc_dwarf::{Assembler, VariableStorage};
use varloc_ir::Module;
use varloc_llvm::debug_info::Symbols;
use varloc_target_nvptx::ptx::{self, Splice, symbol_name};
use varloc_target_nvptx::{AddressClass, Nvptx};

#[derive(Clone, Copy, Debug)]
enum Symbol<'p> {
    /// By its index in the file.
    Function(usize),
    Memory(&'p str, AddressClass),
}

/// The symbols of a file.
#[derive(Debug)]
pub(crate) struct Names<'p> {
    file: &'p ptx::Module<'p>,
    symbols: IdVec<SymbolId, Symbol<'p>>,
    ids: FxHashMap<&'p str, SymbolId>,
}

impl<'p> Names<'p> {
    /// Fails if the file is for another machine, or defines a function that the module does not.
    pub(crate) fn new(
        module: &Module<'_>,
        file: &'p ptx::Module<'p>,
        target: &Nvptx,
    ) -> Result<Self, Error> {
        let (found, wanted) = (file.address_bits, address_bits(target));
        if found != wanted {
            return Err(mismatch(format!("its addresses have {found} bits, not {wanted}")));
        }
        let defined = module.functions.iter().filter(|function| function.body.is_some());
        let defined: FxHashSet<_> = defined.map(|function| symbol_name(&function.name)).collect();
        let mut names = Names { file, symbols: IdVec::default(), ids: FxHashMap::default() };
        let mut add = |name, symbol| names.ids.insert(name, names.symbols.push(symbol));
        for (index, function) in file.functions.iter().enumerate() {
            if !function.is_generated() && !defined.contains(function.name) {
                return Err(mismatch(format!("the module does not define `{}`", function.name)));
            }
            add(function.name, Symbol::Function(index));
            if let Some(depot) = &function.depot {
                add(depot.name, Symbol::Memory(depot.name, AddressClass::Local));
            }
        }
        for (&name, &class) in &file.globals {
            add(name, Symbol::Memory(name, class));
        }
        for global in module.globals.iter().filter(|it| it.address_space == 0) {
            if let Some((id, Symbol::Memory(name, AddressClass::Global))) = names.find(&global.name)
            {
                names.symbols[id] = Symbol::Memory(name, AddressClass::Generic);
            }
        }
        let mut globals =
            module.globals.iter().filter(|it| it.is_definition && !it.debug.is_empty());
        // llc may delete or rename a variable that no other module can see.
        let is_missing = |global: &&varloc_ir::Global<'_>| {
            global.linkage == varloc_ir::Linkage::External && names.find(&global.name).is_none()
        };
        match globals.find(is_missing) {
            Some(global) => Err(mismatch(format!("it does not define `{}`", global.name))),
            None => Ok(names),
        }
    }

    fn find(&self, name: &str) -> Option<(SymbolId, Symbol<'p>)> {
        let &id = self.ids.get(&*symbol_name(name))?;
        Some((id, self.symbols[id]))
    }

    /// The index in the file of a function of the IR.
    pub(crate) fn function(&self, name: &str) -> Result<usize, Error> {
        match self.find(name) {
            Some((_, Symbol::Function(index))) => Ok(index),
            _ => Err(mismatch(format!("it does not define `{name}`"))),
        }
    }
}

impl Symbols for Names<'_> {
    fn defined(&self, name: &str) -> Option<(Address, u64)> {
        let (id, Symbol::Function(index)) = self.find(name)? else { return None };
        Some((Address::of(id), self.file.functions[index].instructions.len() as u64))
    }

    fn address(&self, name: &str) -> Option<Address> {
        self.find(name).map(|(id, _)| Address::of(id))
    }
}

/// A file that gains the labels and `.file` directives that DWARF asks for.
#[derive(Debug)]
pub(crate) struct Text<'p> {
    names: &'p Names<'p>,
    program: &'p Program<'p>,
    register_numbers: &'p [u64],
    splice: RefCell<Splice<'p>>,
    file_numbers: RefCell<FxHashMap<FileId, u32>>,
}

impl<'p> Text<'p> {
    pub(crate) fn new(
        names: &'p Names<'p>,
        program: &'p Program<'p>,
        register_numbers: &'p [u64],
    ) -> Self {
        let splice = RefCell::new(Splice::new(names.file));
        Text { names, program, register_numbers, splice, file_numbers: RefCell::default() }
    }

    pub(crate) fn finish(self, sections: &str) -> String {
        self.splice.into_inner().finish(sections)
    }
}

impl Assembler for Text<'_> {
    fn label(&self, address: Address) -> String {
        match self.names.symbols[address.symbol] {
            Symbol::Function(index) => {
                self.splice.borrow_mut().label(index, address.offset as usize)
            }
            Symbol::Memory(name, _) if address.offset == 0 => name.to_owned(),
            Symbol::Memory(name, _) => format!("{name}+{}", address.offset),
        }
    }

    fn file_number(&self, id: FileId) -> u32 {
        *self.file_numbers.borrow_mut().entry(id).or_insert_with(|| {
            let file = &self.program.files[id];
            let path = match (&*file.directory, &*file.name) {
                (directory, name) if directory.is_empty() || name.starts_with('/') => {
                    name.to_owned()
                }
                (directory, name) => format!("{}/{name}", directory.trim_end_matches('/')),
            };
            self.splice.borrow_mut().file(&path)
        })
    }

    fn register_number(&self, number: u16) -> u64 {
        self.register_numbers[usize::from(number)]
    }

    fn frame(&self, function: Address) -> Option<SymbolId> {
        let Symbol::Function(index) = self.names.symbols[function.symbol] else { return None };
        self.names.ids.get(self.names.file.functions[index].depot.as_ref()?.name).copied()
    }

    fn address_class(&self, storage: VariableStorage) -> Option<u8> {
        match storage {
            VariableStorage::Registers => Some(AddressClass::Register as u8),
            VariableStorage::Symbol(id) => match self.names.symbols[id] {
                Symbol::Memory(_, class) => Some(class as u8),
                Symbol::Function(_) => None,
            },
            _ => None,
        }
    }
}
