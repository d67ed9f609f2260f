//! The example compiler on inkwell, which links the plugin and turns it on with one call.

use crate::Context;
use crate::checks::debugger::expect_in_order;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::plugin;
use crate::harness::tools::{CLANG, CommandExt, DWARFDUMP};
use crate::harness::workspace::{self, testdata};
use anyhow::Result;
use std::fs;
use std::process::Command;

const MAIN: &str = "long scale(long, long);\nint main(void) { return scale(6, 7) != 49; }\n";

pub(crate) fn check(context: &Context) -> Result<()> {
    let directory = context.scratch("inkwell")?;
    let [object, main, program] = ["scale.o", "main.c", "scale"].map(|it| directory.join(it));
    let mut example = workspace::cargo();
    example.args(["run", "--locked", "--package=varloc-plugin", "--features=inkwell"]);
    example.arg("--example=inkwell").arg(&object).read()?;
    plugin::verify(&object)?;
    expect_in_order(&Command::new(DWARFDUMP).arg(&object).read()?, &["toy (varloc "])?;

    fs::write(&main, MAIN)?;
    let mut link = Command::new(CLANG);
    link.args([&main, &object, &testdata("programs/stop.c")]).arg("-o").arg(&program).read()?;
    let commands = ["break stopped", "continue", "up 2", "info args", "info locals"];
    let printed = Gdb.on(&program).native_on_host().run(&commands)?;
    expect_in_order(&printed, &["factor = 7", "product = 42", "next = 43"])
}
