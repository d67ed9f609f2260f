//! What lldb reads from our DWARF, against what gdb reads at the same stops.

use super::comparison::Stop;
use super::serve;
use crate::harness::tools::{CommandExt, LLDB};
use crate::harness::workspace::root;
use anyhow::{Result, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The least share of gdb's values in the running function that lldb must show too.
const LEAST_SHARE: f64 = 0.95;

#[derive(Deserialize)]
struct Reading {
    pc: u64,
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    function: String,
    calls_in_progress: u32,
    values: BTreeMap<String, String>,
}

pub(super) fn compare(executable: &Path, arguments: &[&OsStr], stops: &[Stop]) -> Result<()> {
    let readings = record(executable, arguments, stops)?;
    ensure!(
        readings.iter().map(|it| it.pc).eq(stops.iter().map(|it| it.pc)),
        "lldb's run diverges"
    );
    let (mut equal, mut running, mut missing, mut faults) = (0, 0, 0, Vec::new());
    for (reading, stop) in readings.iter().zip(stops) {
        // At the start of inlined code, each debugger hides frames by rules of its own.
        for frame in &reading.frames {
            let mut alike = stop.frames.iter().filter(|it| {
                (&it.function, it.calls_in_progress) == (&frame.function, frame.calls_in_progress)
            });
            let (Some(gdb), None) = (alike.next(), alike.next()) else { continue };
            for (name, expected) in &gdb.values {
                let shown = frame.values.get(name);
                running += usize::from(frame.calls_in_progress == 0);
                missing += usize::from(frame.calls_in_progress == 0 && shown.is_none());
                equal += usize::from(shown == Some(expected));
                if let Some(shown) = shown.filter(|&shown| shown != expected) {
                    let Frame { function, calls_in_progress: calls, .. } = frame;
                    faults.push(format!(
                        "stop {:#x}, {function} under {calls} calls: {name} is {shown}, gdb's {expected}",
                        stop.pc
                    ));
                }
            }
        }
    }
    println!(
        "lldb: {equal} values equal to gdb's, {} different; {missing} of {running} in the running function not shown",
        faults.len()
    );
    ensure!(
        faults.is_empty(),
        "lldb differs from gdb:\n{}",
        faults[..faults.len().min(30)].join("\n")
    );
    ensure!((running - missing) as f64 > LEAST_SHARE * running as f64, "lldb shows too little");
    Ok(())
}

fn record(executable: &Path, arguments: &[&OsStr], stops: &[Stop]) -> Result<Vec<Reading>> {
    let [plan, output] = ["lldb-plan.json", "lldb.json"].map(|it| executable.with_extension(it));
    fs::write(&plan, serde_json::to_string(&stops.iter().map(|it| it.pc).collect::<Vec<_>>())?)?;
    let script = root().join("crates/varloc-conformance/src/checks/debugger/record_lldb.py");
    let [script, paths] =
        [serde_json::to_string(&script)?, serde_json::to_string(&[&plan, &output])?];
    serve(executable, arguments, |socket| {
        let mut lldb = Command::new("timeout");
        lldb.args(["--signal=KILL", "300", LLDB, "--batch", "--no-lldbinit"]).arg(executable);
        for command in [
            format!("process connect --plugin gdb-remote unix-connect://{}", socket.display()),
            format!("script exec(open({script}).read())"),
            format!("script record(*{paths})"),
        ] {
            lldb.args(["-o", &command]);
        }
        lldb.read()
    })?;
    Ok(serde_json::from_slice(&fs::read(output)?)?)
}
