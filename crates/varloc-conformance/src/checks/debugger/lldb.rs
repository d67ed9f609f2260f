//! What lldb reads from our DWARF, against what gdb reads at the same stops.

use super::comparison::Stop;
use crate::harness::debugger::Debugger::Lldb;
use anyhow::{Result, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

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
    let addresses: Vec<_> = stops.iter().map(|it| it.pc).collect();
    let lldb = Lldb.on(executable).arguments(arguments);
    let readings: Vec<Reading> = lldb.run_python(include_str!("record_lldb.py"), &addresses)?;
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
