//! The judges. A check is a function and an entry in [`CHECKS`].
//!
//! | Subject | Modules |
//! |---|---|
//! | Values against the source | `source` |
//! | Values in a running program | `debugger`, `execution`, `expressions`, `cranelift` |
//! | Our DWARF against LLVM's | `coverage`, `variables`, `units`, `frames` |
//! | Object files | `objects`, `same_code`, `sections`, `matching` |
//! | The plugin in a build | `building` |
//! | GPUs | `kernels`, `ptx` |
//! | The optimizer's passes | `passes`, `salvage`, `dag`, `checker` |
//! | Reading and printing LLVM's text | `ir_text`, `llvm_tests` |
//! | Reports, and use from outside | `report`, `importing` |

mod building;
mod checker;
mod coverage;
mod cranelift;
mod dag;
mod debugger;
mod execution;
mod expressions;
mod frames;
mod importing;
mod ir_text;
mod kernels;
mod llvm_tests;
mod matching;
mod objects;
mod outside_target;
mod passes;
mod ptx;
mod report;
mod salvage;
mod same_code;
mod sections;
mod source;
mod units;
mod variables;

pub(crate) use coverage::Statistics;

use crate::harness::context::Context;
use crate::harness::plugin::Route;
use anyhow::Result;

/// One conformance check.
pub struct Check {
    /// Its name on the command line.
    pub name: &'static str,
    /// What is true if it passes.
    pub claim: &'static str,
    /// Prints its figures, and fails if the claim does not hold.
    pub run: fn(&Context) -> Result<()>,
}

/// Every check, in the order in which they run.
pub const CHECKS: &[Check] = &[
    Check {
        name: "expressions",
        claim: "gdb and lldb compute lowered expressions exactly",
        run: expressions::check,
    },
    Check {
        name: "review",
        claim: "`live` passes the CHECK lines of LLVM's range-extension test",
        run: llvm_tests::range_extension,
    },
    Check {
        name: "round-trip",
        claim: "LLVM's MIR tests are read and print back unchanged",
        run: llvm_tests::round_trip,
    },
    Check {
        name: "ptx",
        claim: "ptxas accepts our PTX, and lists the stack variables and globals that llc's has",
        run: ptx::check,
    },
    Check {
        name: "ptx-device",
        claim: "on an NVIDIA GPU, cuda-gdb shows no wrong value, and no fewer than with llc's DWARF",
        run: ptx::device::check,
    },
    Check {
        name: "cast-salvage",
        claim: "`instcombine` passes the CHECK lines of LLVM's test of salvaged casts",
        run: passes::cast_salvage,
    },
    Check {
        name: "passes-valid",
        claim: "after all passes, opt accepts each file that it accepted before",
        run: passes::stay_valid,
    },
    Check {
        name: "passes-run",
        claim: "each pass fires on Lua and LZ4, which still run correctly",
        run: passes::programs_run,
    },
    Check {
        name: "ir-text",
        claim: "IR prints back unchanged, and means the same to opt when every line is written anew",
        run: ir_text::check,
    },
    Check {
        name: "objects",
        claim: "the corpus's DWARF verifies, and all else in its objects is unchanged",
        run: objects::verify,
    },
    Check {
        name: "sections",
        claim: "globals are where LLVM has them, and an object's indexes and compression are kept",
        run: sections::check,
    },
    Check {
        name: "good-objects",
        claim: "`emit` takes each kind of build without a warning, and loses none of LLVM's lines or variables",
        run: matching::good,
    },
    Check {
        name: "stale-objects",
        claim: "`emit` refuses the object of an edited source, and one with a changed bit or relocation",
        run: matching::stale,
    },
    Check { name: "jobs", claim: "the output is the same for any `--jobs`", run: objects::jobs },
    Check {
        name: "coverage",
        claim: "more bytes of scope have a location than with LLVM",
        run: coverage::check,
    },
    Check {
        name: "plugin-coverage",
        claim: "the plugin covers within 1% of the bytes that `emit` does, in DWARF that verifies",
        run: coverage::plugin::against_emit,
    },
    Check {
        name: "plugin-lto",
        claim: "with LTO and ThinLTO, Lua has clang's code and more covered bytes",
        run: coverage::plugin::under_lto,
    },
    Check {
        name: "plugin-rust",
        claim: "through `varloc cargo`, a Rust program has rustc's code and more covered bytes",
        run: coverage::plugin::through_cargo,
    },
    Check {
        name: "same-code",
        claim: "outside the debug info, `cc` makes clang's bytes at each level and under each set of options",
        run: same_code::quick,
    },
    Check {
        name: "same-code-corpus",
        claim: "the same holds for Lua and LZ4",
        run: same_code::corpus,
    },
    Check { name: "same-code-sqlite", claim: "the same holds for SQLite", run: same_code::sqlite },
    Check {
        name: "other-formats",
        claim: "for Apple's systems and Windows, the code is clang's and the debug info verifies",
        run: same_code::other_formats,
    },
    Check {
        name: "variables",
        claim: "in SQLite and in decoders, no variable lacks much that LLVM locates, unless LLVM is wrong",
        run: variables::check,
    },
    Check {
        name: "kernels",
        claim: "OpenCL kernels for AMD GPUs verify, link, and have no fewer located bytes than with LLVM",
        run: kernels::check,
    },
    Check {
        name: "cc",
        claim: "`varloc-cc` gives clang's messages, files and status, and programs that gdb can read",
        run: building::like_clang::check,
    },
    Check {
        name: "cc-faults",
        claim: "a missing tool is named, and a build outlives an unknown machine or a failed function",
        run: building::faults::check,
    },
    Check {
        name: "build-systems",
        claim: "make -j, CMake, ccache, sccache, distcc and `varloc flags` all give the same objects",
        run: building::systems::check,
    },
    Check {
        name: "cargo",
        claim: "`varloc cargo` covers each crate, keeps code, flags and wrappers, and rebuilds what it must",
        run: building::cargo::check,
    },
    Check {
        name: "inkwell",
        claim: "gdb reads the locals of the example compiler that imports the plugin",
        run: building::linked::check,
    },
    Check {
        name: "source",
        claim: "at calls in generated programs, each value is that of -O0 or absent; plain clang fails",
        run: source::quick,
    },
    Check {
        name: "source-cases",
        claim: "the same holds for the C and C++ of `testdata/source`",
        run: source::cases,
    },
    Check { name: "source-rust", claim: "the same holds for its Rust", run: source::rust::check },
    Check {
        name: "source-many",
        claim: "the same holds for a million values, at each level and with ThinLTO",
        run: source::many,
    },
    Check {
        name: "source-peers",
        claim: "the same holds beside clang and GCC, whose shares are printed",
        run: source::peers,
    },
    Check { name: "source-real", claim: "the same holds in Lua and LZ4", run: source::real::check },
    Check {
        name: "source-steps",
        claim: "at breakpoints and at other instructions, each value is one that -O0 has there",
        run: source::steps,
    },
    Check {
        name: "guality",
        claim: "no value check of GCC's `guality` tests is wrong",
        run: source::guality::check,
    },
    Check {
        name: "cases",
        claim: "gdb shows each small case's right values",
        run: debugger::cases::check,
    },
    Check {
        name: "emit-cases",
        claim: "gdb and lldb show each value of `testdata/emit` rightly, or not at all if LLVM does not",
        run: |context| debugger::emit_cases::check(context, Route::Emit),
    },
    Check {
        name: "plugin-cases",
        claim: "the same holds when `varloc cc` compiles them, and the values that it recomputes are shown",
        run: |context| debugger::emit_cases::check(context, Route::Plugin),
    },
    Check {
        name: "gdb",
        claim: "in Lua, gdb shows what it shows with LLVM's DWARF, and more, unless LLVM is wrong; lldb agrees",
        run: |context| debugger::comparison::check(context, Route::Emit),
    },
    Check {
        name: "plugin-gdb",
        claim: "the same holds through the plugin, and Lua builds with make",
        run: |context| debugger::comparison::check(context, Route::Plugin),
    },
    Check {
        name: "running",
        claim: "on x86-64, C, C++ and Rust programs have LLVM's types and values in gdb, and none wrong",
        run: |context| debugger::languages::check(context, Route::Emit),
    },
    Check {
        name: "plugin-running",
        claim: "the same holds through the plugin",
        run: |context| debugger::languages::check(context, Route::Plugin),
    },
    Check {
        name: "frame-review",
        claim: "`emit` gives IR the locations of LLVM's AMDGPU test, in DWARF that verifies",
        run: frames::review::check,
    },
    Check {
        name: "frame-corpus",
        claim: "each stack variable is where LLVM's DWARF has it, at -O0 and -O2",
        run: frames::corpus::check,
    },
    Check {
        name: "frame-gdb",
        claim: "gdb shows the locals of dynamic and realigned frames",
        run: frames::running::check,
    },
    Check {
        name: "sweep",
        claim: "debuggers show the right value of each salvaged instruction",
        run: salvage::sweep::check,
    },
    Check {
        name: "salvage",
        claim: "gdb shows each salvage case's right values",
        run: salvage::cases::check,
    },
    Check {
        name: "units",
        claim: "the corpus has LLVM's entries and line table",
        run: units::corpus,
    },
    Check {
        name: "languages",
        claim: "C, C++ and Rust samples read as with LLVM's DWARF, in versions 2 to 5",
        run: units::samples,
    },
    Check {
        name: "execution",
        claim: "at every step of a run, each value shown is the one that was assigned",
        run: |context| execution::check(context, Route::Emit),
    },
    Check {
        name: "plugin-execution",
        claim: "the same holds through the plugin",
        run: |context| execution::check(context, Route::Plugin),
    },
    Check {
        name: "check-llvm",
        claim: "`check` finds LLVM's wrong values, and no change of behaviour in its passes",
        run: checker::llvm,
    },
    Check {
        name: "check-random",
        claim: "our passes leave no wrong value in 10,000 random functions",
        run: checker::random,
    },
    Check {
        name: "check-corpus",
        claim: "our passes leave no wrong value in Lua and LZ4",
        run: checker::corpus,
    },
    Check {
        name: "dag-check",
        claim: "`dag` keeps behaviour and leaves no wrong value, in random functions and the corpus",
        run: checker::dag,
    },
    Check {
        name: "dag-run",
        claim: "opt accepts what `dag` writes, Graphviz its drawings, and Lua and LZ4 still run",
        run: dag::programs,
    },
    Check {
        name: "dag-values",
        claim: "after `dag`, gdb shows 64-bit values on ARM",
        run: dag::values,
    },
    Check {
        name: "report-page",
        claim: "in Chromium, the report's page shows awkward names as text, and its keys and links work",
        run: report::page,
    },
    Check {
        name: "report-dwarf",
        claim: "`report` measures an object's DWARF as llvm-dwarfdump does, and ours as its lanes do",
        run: report::object_coverage,
    },
    Check {
        name: "why",
        claim: "in builds by varloc, clang and GCC, `why` places just what gdb shows; a bad file gets a message",
        run: report::binaries::check,
    },
    Check {
        name: "importing",
        claim: "a crate outside builds on two of ours, and `cargo install` works from git and from packages",
        run: importing::check,
    },
    Check {
        name: "outside-target",
        claim: "a crate in another workspace registers the toy target, and gets a working command",
        run: outside_target::check,
    },
    Check {
        name: "cranelift",
        claim: "at every instruction of the example compiler's programs, gdb shows no wrong value",
        run: cranelift::check,
    },
    Check {
        name: "cranelift-hosts",
        claim: "gdb stops in the JIT example's code and reads it; Mach-O objects link, and lldb reads them",
        run: cranelift::hosts::check,
    },
    Check {
        name: "wasmtime",
        claim: "with our value label ranges, Wasmtime has the same code, and gdb shows more C variables and none wrong",
        run: source::wasmtime::check,
    },
    Check {
        name: "sabotage",
        claim: "the execution check fails when clobbers are hidden from the analysis",
        run: execution::sabotage,
    },
];
