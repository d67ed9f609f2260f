//! Tells a debugger of code in memory, through the GDB JIT interface, which lldb reads too.
//!
//! The debugger keeps a breakpoint in one function of this process. When that is called, it reads an
//! ELF file from the entry that a descriptor points to.
#![allow(unsafe_code, reason = "the debugger finds the function and the descriptor by their names")]

use crate::object::{Resolved, Symbol};
use crate::unwind::Form;
use crate::{Error, Unit, image};
use cranelift_jit::JITModule;
use cranelift_module::Module;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Arc, Mutex, PoisonError};

#[repr(C)]
struct Entry {
    next: AtomicPtr<Entry>,
    previous: AtomicPtr<Entry>,
    file: AtomicPtr<u8>,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: AtomicU32,
    relevant: AtomicPtr<Entry>,
    first: AtomicPtr<Entry>,
}

#[derive(Clone, Copy)]
enum Action {
    Register = 1,
    Unregister = 2,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static DESCRIPTOR: Descriptor = Descriptor {
    version: 1,
    action: AtomicU32::new(0),
    relevant: AtomicPtr::new(ptr::null_mut()),
    first: AtomicPtr::new(ptr::null_mut()),
};

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn notify() {
    std::hint::black_box(&DESCRIPTOR);
}

/// Held while the list changes.
static LIST: Mutex<()> = Mutex::new(());

/// A debugger knows of the code until this is dropped.
#[must_use = "the debugger forgets the code when this is dropped"]
pub struct Registration {
    entry: Arc<Entry>,
    _file: Vec<u8>,
}

impl Unit {
    /// Finalizes the module's definitions, and tells a debugger of the code that this unit defined,
    /// whether it is attached now or later. Code that is defined afterwards needs a new unit.
    ///
    /// # Errors
    ///
    /// If the module cannot be finalized, or a type or file is not of this unit.
    ///
    /// # Panics
    ///
    /// Cranelift panics if this module lacks the definition of one of the unit's functions or globals.
    pub fn register(mut self, module: &mut JITModule) -> Result<Registration, Error> {
        module.finalize_definitions()?;
        let address = |symbol| match symbol {
            Symbol::Function(id) => module.get_finalized_function(id) as u64,
            Symbol::Data(id) => module.get_finalized_data(id).0 as u64,
        };
        let functions = self.unit.functions.iter().filter_map(|it| {
            let symbol @ Symbol::Function(id) = Symbol::of(it.address.symbol) else { return None };
            let name = module.declarations().get_function_decl(id).linkage_name(id);
            Some(image::Function { name, code: address(symbol)..address(symbol) + it.size })
        });
        let functions = functions.collect();
        let sections = self.sections()?.into_iter().map(Resolved::new);
        let sections = sections.chain([self.unwind.write(Form::Debug)]).map(|section| {
            let mut section = section?;
            for field in std::mem::take(&mut section.fields) {
                let value = address(field.symbol).wrapping_add_signed(field.addend);
                section.fill(field.offset, field.size, value);
            }
            Ok(section)
        });
        let sections = sections.collect::<Result<Vec<_>, Error>>()?;
        Ok(Registration::new(image::write(module.isa(), functions, &sections)?))
    }
}

impl Registration {
    fn new(mut file: Vec<u8>) -> Registration {
        let (next, previous, size) =
            (AtomicPtr::default(), AtomicPtr::default(), file.len() as u64);
        let entry = Arc::new(Entry { next, previous, file: file.as_mut_ptr().into(), size });
        let own = Registration { entry, _file: file };
        own.tell(Action::Register);
        own
    }

    fn tell(&self, action: Action) {
        let _held = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        let (entry, own) = (&*self.entry, Arc::as_ptr(&self.entry).cast_mut());
        // SAFETY: an entry leaves the list before it is freed, and only while the lock is held.
        let listed = |pointer: *mut Entry| unsafe { pointer.as_ref() };
        match action {
            Action::Register => {
                let next = DESCRIPTOR.first.swap(own, Relaxed);
                entry.next.store(next, Relaxed);
                listed(next).into_iter().for_each(|it| it.previous.store(own, Relaxed));
            }
            Action::Unregister => {
                let (previous, next) = (entry.previous.load(Relaxed), entry.next.load(Relaxed));
                listed(previous).map_or(&DESCRIPTOR.first, |it| &it.next).store(next, Relaxed);
                listed(next).into_iter().for_each(|it| it.previous.store(previous, Relaxed));
            }
        }
        DESCRIPTOR.relevant.store(own, Relaxed);
        DESCRIPTOR.action.store(action as u32, Relaxed);
        notify();
        DESCRIPTOR.action.store(0, Relaxed);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.tell(Action::Unregister);
    }
}
