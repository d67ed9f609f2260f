//! The reader and the printer, on a few files that between them hold every construct.

mod faults;
mod lazy;
mod ll;
mod machine;
mod module;
mod printing;

const MODERN: &str = include_str!("../inputs/modern.mir");
const OLD: &str = include_str!("../inputs/old.mir");

/// The same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

fn debug_records(
    file: &varloc_text::MirFile,
    function: &varloc_ir::machine::MachineFunction,
) -> Vec<varloc_ir::DebugRecord> {
    use varloc_ir::outline::Bodies;
    file.debug_records(function, &mut file.mentions(function).into_iter().map(|(_, offset)| offset))
}
