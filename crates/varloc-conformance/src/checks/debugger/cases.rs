//! Small programs from `testdata/cases`, whose right values are known.

use super::expect_in_order;
use crate::Context;
use crate::checks::salvage::{Toolchain, build};
use crate::harness::debugger::Debugger::{Gdb, Lldb};
use crate::harness::machine::{Machine, Mode};
use crate::harness::plugin::{self, Route};
use crate::harness::tools::CommandExt;
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};

pub(crate) fn check(context: &Context) -> Result<()> {
    for mode in Mode::all() {
        for case in ["caller-frame-clobber", "tail-call-frame"] {
            let locals = caller_locals(context, case, mode, "up 3")?;
            let is_right = matches!(&locals[..], [only] if only == "count = 5" || only == "count = <optimized out>");
            // LLVM writes no call site for Thumb's `bl`, so there gdb makes no frame for a tail call.
            let has_no_frame =
                mode == Mode::THUMB && case == "tail-call-frame" && locals.is_empty();
            ensure!(
                is_right || has_no_frame,
                "{case}: `count` should be 5 or unavailable: {locals:?}"
            );
        }

        let spilled = caller_locals(context, "limit-spill-slots", mode, "finish")?;
        let right = spilled.iter().filter(|line| line.ends_with(" = 3")).count();
        ensure!(right == 400 && spilled.len() == 400, "{right} of 400 are 3: {spilled:?}");
        println!("{}: {right} spilled variables are 3", mode.name());
    }
    Machine::all().try_for_each(|it| far_fragment(context, it))
}

/// A fragment's offset does not wrap at 32 bits.
fn far_fragment(context: &Context, machine: Machine) -> Result<()> {
    let module = std::fs::read_to_string(testdata("cases/fragment-huge-offset.ll"))?;
    let toolchain = Toolchain::varloc(machine);
    let executable = build(context, toolchain, "fragment-huge-offset", &module, &[])?;
    let stop = ["set max-value-size unlimited", "break stop", "continue", "finish"];
    let commands = [&stop[..], &["info address table", "print table[0]"]].concat();
    let expected = ["an empty 536870912-byte piece, and a variable in", "$1 = <optimized out>"];
    // LLVM's writer cannot say such an offset, so through the plugin the variable is absent.
    let is_written = machine.route() == Route::Emit;
    expect_in_order(&Gdb.on(&executable).run(&commands)?, &expected[usize::from(!is_written)..])?;
    if machine.address_bits < 64 || !is_written {
        return Ok(());
    }
    // gdb 13 wraps the offset when it asks whether an element is available, so lldb reads the value.
    let commands = ["b stop", "continue", "finish", "frame variable table[134217728]"];
    expect_in_order(&Lldb.on(&executable).native_on_host().run(&commands)?, &["] = 77"])
}

/// The lines of `info locals`, after stopping in `stop` and then giving gdb `command`.
fn caller_locals(context: &Context, case: &str, mode: Mode, command: &str) -> Result<Vec<String>> {
    let executable = context.scratch("cases")?.join(format!("{case}-{}", mode.name()));
    let mut cc = context.plugin()?.cc();
    cc.args(mode.flags()).args(["-O2", "-g", "-static"]).arg(testdata(&format!("cases/{case}.c")));
    cc.arg(mode.machine.linker).arg("-o").arg(&executable).read_without_warnings()?;
    plugin::require_mark(&executable)?;

    let commands = ["break stop", "continue", command, "echo locals:\\n", "info locals"];
    let output = Gdb.on(&executable).run(&commands)?;
    let locals =
        output.lines().skip_while(|&line| line != "locals:").filter(|line| line.contains(" = "));
    Ok(locals.map(str::to_owned).collect())
}
