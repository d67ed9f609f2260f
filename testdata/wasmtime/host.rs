//! Runs the `main` of a WebAssembly module with Wasmtime's debug info on, and prints a hash of its code.

use std::hash::{DefaultHasher, Hash, Hasher};
use wasmtime::{Config, Engine, Instance, Module, Result, Store};

/// Called when the debugger knows of the module.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn loaded() {
    std::hint::black_box(());
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).expect("the module's path");
    let engine = Engine::new(Config::new().debug_info(true))?;
    let module = Module::new(&engine, std::fs::read(path)?)?;
    let mut hasher = DefaultHasher::new();
    module.text().hash(&mut hasher);
    println!("{:x}", hasher.finish());

    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &module, &[])?;
    loaded();
    let main = instance.get_typed_func::<(i32, i32), i32>(&mut store, "main")?;
    main.call(&mut store, (0, 0)).map(drop)
}
