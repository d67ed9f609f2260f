//! The `varloc` command.

/// With the system's allocator, a third of a run is page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    varloc::main(varloc::Targets::default())
}
