//! The rows for `varloc why`: its time beside gdb's, and the size of what it needs.

use super::measure::{least, seconds};
use super::{Bench, Goal, Unit};
use crate::harness::corpus::Sources;
use crate::harness::tools::{CommandExt, DWARFDUMP, GDB};
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use std::fs;
use std::path::Path;
use std::process::Command;

/// Its first line is in the interpreter, which is the largest function by far.
const STATEMENT: &str = "pIn1 = &aMem[pOp->p1];";

impl Bench {
    pub(super) fn why(&mut self, sources: &Sources) -> Result<()> {
        let library = self.directory.join("libsqlite.so");
        let mut cc = self.plugin()?.cc();
        cc.args(["-O2", "-g", "-fPIC", "-shared"])
            .arg(&sources.sqlite)
            .arg("-o")
            .arg(&library)
            .read()?;
        let line =
            fs::read_to_string(&sources.sqlite)?.lines().position(|it| it.contains(STATEMENT));
        let stop = format!("sqlite3.c:{}", line.context("SQLite has changed")? + 1);
        let figures = least(7, || {
            let mut gdb = Command::new(GDB);
            gdb.args(["-nx", "-batch", "-ex", &format!("break {stop}")]).arg(&library);
            let ours = seconds(Command::new(&self.varloc).arg("why").arg(&library).arg(&stop))?;
            Ok([ours, seconds(&mut gdb)?])
        })?;
        self.add(
            "SQLite: `why`, against gdb's start and breakpoint",
            figures,
            Unit::Seconds,
            Goal::AtMost(1.0),
        );
        let (causes, all) = (cause_bytes(&library)?, debug_bytes(&library)?);
        let figures = [causes, all - causes].map(|it| it as f64 / 1e3);
        self.add(
            "SQLite: its causes, against the other debug info",
            figures,
            Unit::Other("kB"),
            Goal::AtMost(0.1),
        );
        Ok(())
    }
}

fn debug_bytes(path: &Path) -> Result<u64> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let debug = file.sections().filter(|it| it.name().is_ok_and(|name| name.starts_with(".debug")));
    Ok(debug.map(|it| it.size()).sum())
}

/// llvm-dwarfdump prints each string as `DW_AT_unknown_3b76 ("…")`.
fn cause_bytes(path: &Path) -> Result<u64> {
    let dump = Command::new(DWARFDUMP).arg(path).read()?;
    let lengths = dump.split("DW_AT_unknown_3b76").skip(1).map(|rest| {
        let text = rest.split('"').nth(1).context("no string")?;
        Ok(1 + text.replace(r"\\", "/").len() as u64)
    });
    let total = lengths.sum::<Result<u64>>()?;
    ensure!(total > 0, "{} has no causes", path.display());
    Ok(total)
}
