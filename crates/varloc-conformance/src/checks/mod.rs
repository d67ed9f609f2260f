//! The judges. A check is a function and an entry in [`CHECKS`].
//!
//! | Subject | Modules |
//! |---|---|
//! | Values in a running program | `debugger`, `execution`, `expressions`, `cranelift` |
//! | Our DWARF against LLVM's | `coverage`, `variables`, `units`, `frames` |
//! | Object files | `objects`, `sections`, `matching` |
//! | GPUs | `kernels`, `ptx` |
//! | The optimizer's passes | `passes`, `salvage`, `dag`, `checker` |
//! | Reading and printing LLVM's text | `ir_text`, `llvm_tests` |
//! | Reports, and use from outside | `report`, `importing` |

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
mod sections;
mod units;
mod variables;

pub(crate) use coverage::Statistics;

use crate::harness::context::Context;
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
        name: "variables",
        claim: "in SQLite and in decoders, no variable lacks much that LLVM locates, unless LLVM is wrong",
        run: variables::check,
    },
    Check {
        name: "kernels",
        claim: "OpenCL kernels for AMD GPUs verify, link, and have no fewer located bytes than with LLVM",
        run: kernels::check,
    },
    Check { name: "cc", claim: "`cc` compiles and links as clang does", run: debugger::cc::check },
    Check {
        name: "cases",
        claim: "gdb shows each small case's right values",
        run: debugger::cases::check,
    },
    Check {
        name: "emit-cases",
        claim: "gdb and lldb show each value of `testdata/emit` rightly, or not at all if LLVM does not",
        run: debugger::emit_cases::check,
    },
    Check {
        name: "gdb",
        claim: "in Lua, gdb shows what it shows with LLVM's DWARF, and more, unless LLVM is wrong; lldb agrees",
        run: debugger::comparison::check,
    },
    Check {
        name: "running",
        claim: "on x86-64, C, C++ and Rust programs have LLVM's types and values in gdb, and none wrong",
        run: debugger::languages::check,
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
        run: execution::check,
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
        name: "sabotage",
        claim: "the execution check fails when clobbers are hidden from the analysis",
        run: execution::sabotage,
    },
];
