//! `varloc why` and `varloc report` on real builds, beside gdb.

use crate::Context;
use crate::harness::debugger::Debugger;
use crate::harness::tools::{CLANG, CLANG_CXX, CommandExt, DWP, OBJCOPY};
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result, ensure};
use object::{Object, ObjectSection};
use rayon::prelude::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Compilers, with `varloc` for `varloc cc`, and their options.
const BUILDS: [(&str, &[&str]); 9] = [
    ("varloc", &[]),
    ("varloc", &["-gdwarf-4"]),
    ("varloc", &["-gsplit-dwarf", "-gdwarf-4"]),
    ("varloc", &["-gz", "-ffunction-sections"]),
    (CLANG, &[]),
    (CLANG, &["-O0"]),
    ("gcc", &[]),
    ("gcc", &["-gdwarf-3"]),
    ("gcc", &["-gsplit-dwarf"]),
];

/// A line of `work.c`, a variable, and what is said of it after `varloc cc`.
const CAUSES: [(u32, &str, &str); 5] = [
    (14, "dead", "computed as rax * 3"),
    (20, "dead", "optimized out: overwritten at line 14; readable at line 14"),
    (20, "a", "optimized out: not in one place on all the paths that meet at line 18"),
    (20, "late", "not yet assigned; readable at line 22"),
    (20, "n", "entry(rdi), an entry value"),
];

pub(in crate::checks) fn check(context: &Context) -> Result<()> {
    let judge = Judge { context, scratch: context.scratch("why")? };
    let builds = BUILDS.par_iter().enumerate().map(|(index, &(compiler, flags))| {
        let binary = judge.build(&index.to_string(), compiler, flags)?;
        let agreed = judge.against_gdb(&binary).with_context(|| binary.display().to_string())?;
        println!("  {compiler} {}: {agreed}", flags.join(" "));
        Ok(binary)
    });
    let builds = builds.collect::<Result<Vec<_>>>()?;
    for binary in &builds[..4] {
        judge.causes(binary)?;
    }
    // gdb 13 misreads the location lists that LLVM writes in split DWARF 5.
    judge.causes(&judge.build("split", "varloc", &["-gsplit-dwarf"])?)?;
    let explained = judge.build("explained", "varloc", &["--explain"])?;
    expect(&judge.why(&explained, &["work.c:7", "k"])?, "was deleted, by LoopStrengthReduce")?;
    judge.passes_before_the_link()?;
    judge.comparison(&builds[0], &builds[4])?;
    judge.other_files(&builds[0])?;
    judge.packaged()?;
    judge.qualified_names()
}

struct Judge<'a> {
    context: &'a Context,
    scratch: PathBuf,
}

fn expect(text: &str, part: &str) -> Result<()> {
    ensure!(text.contains(part), "expected `{part}` in:\n{text}");
    Ok(())
}

impl Judge<'_> {
    fn build(&self, name: &str, compiler: &str, flags: &[&str]) -> Result<PathBuf> {
        let directory = self.scratch.join(name);
        fs::create_dir_all(&directory)?;
        let mut command =
            if compiler == "varloc" { self.context.plugin()?.cc() } else { Command::new(compiler) };
        let level = if flags.contains(&"-O0") { "-O0" } else { "-O2" };
        command.args(flags).args([level, "-g", "-no-pie", "-o", "work"]).current_dir(&directory);
        command.args(["why/work.c", "why/main.c"].map(testdata)).read()?;
        Ok(directory.join("work"))
    }

    fn varloc(&self, name: &str, binary: &Path) -> Command {
        let mut command = Command::new(&self.context.varloc);
        command.arg(name).arg(binary);
        command
    }

    fn why(&self, binary: &Path, arguments: &[&str]) -> Result<String> {
        self.varloc("why", binary).args(arguments).read_without_warnings()
    }

    /// At each instruction, `why` must place the variables that gdb shows and no others, but for entry values.
    fn against_gdb(&self, binary: &Path) -> Result<String> {
        let gdb = Debugger::Gdb.on(binary).native_on_host();
        let stops: BTreeMap<u64, BTreeMap<String, bool>> =
            gdb.run_python(include_str!("steps.py"), &"work")?;
        let (mut agreed, mut entry_values) = (0, 0);
        for (address, variables) in stops {
            let answer = self.why(binary, &[&format!("{address:#x}")])?;
            for (name, is_shown) in variables {
                let mut lines =
                    answer.lines().filter_map(|it| it.strip_prefix(&format!("  {name} ")));
                let state = lines.next().with_context(|| format!("no `{name}` in:\n{answer}"))?;
                if state.contains("an entry value") {
                    entry_values += 1;
                    continue;
                }
                let is_lost = state.contains("optimized out") || state.contains("not yet assigned");
                ensure!(is_lost != is_shown, "gdb disagrees on `{name}`:\n{answer}");
                ensure!(
                    !state.contains("optimized out") || state.contains(" line"),
                    "no line: {state}"
                );
                agreed += 1;
            }
        }
        ensure!(agreed > 100, "only {agreed} variables were compared");
        Ok(format!("{agreed} agree with gdb, {entry_values} are entry values"))
    }

    fn causes(&self, binary: &Path) -> Result<()> {
        CAUSES.iter().try_for_each(|(line, name, state)| {
            expect(&self.why(binary, &[&format!("work.c:{line}"), name])?, state)
        })
    }

    fn passes_before_the_link(&self) -> Result<()> {
        for kind in ["-flto", "-flto=thin"] {
            let (binary, mut cc) =
                (self.scratch.join(format!("early{kind}")), self.context.plugin()?.cc());
            cc.args(["--explain", "-O2", "-g", "-fuse-ld=lld", kind]).arg(testdata("why/early.c"));
            cc.arg("-o").arg(&binary).read()?;
            expect(&self.why(&binary, &["early.c:8", "unread"])?, "was deleted, by EarlyCSEPass")?;
        }
        Ok(())
    }

    fn comparison(&self, ours: &Path, other: &Path) -> Result<()> {
        let json = |command: &mut Command| -> Result<Value> {
            Ok(serde_json::from_str(&command.arg("--json").read_without_warnings()?)?)
        };
        let both = json(self.varloc("report", ours).arg("--against").arg(other))?;
        let alone = json(&mut self.varloc("report", other))?;
        ensure!(both["against"]["coverage"] == alone["coverage"], "{}", both["against"]);
        ensure!(both["coverage"]["located"].as_u64() > alone["coverage"]["located"].as_u64());
        expect(
            &self.varloc("report", ours).arg("--against").arg(other).read()?,
            "  sum (line 15): ",
        )
    }

    /// A separate debug file, and files that cannot be read.
    fn other_files(&self, binary: &Path) -> Result<()> {
        let [debug, linked, stripped, cut, corrupt] =
            ["work.debug", "linked", "stripped", "cut", "corrupt"].map(|it| self.scratch.join(it));
        let copy = |flags: &[&str], to: &Path| {
            Command::new(OBJCOPY).args(flags).arg(binary).arg(to).current_dir(&self.scratch).read()
        };
        copy(&["--only-keep-debug"], &debug)?;
        copy(&["--strip-debug", "--add-gnu-debuglink=work.debug"], &linked)?;
        copy(&["--strip-debug"], &stripped)?;
        self.causes(&linked)?;
        self.causes(&debug)?;
        fs::remove_file(&debug)?;

        let mut bytes = fs::read(binary)?;
        fs::write(&cut, &bytes[..bytes.len() / 2])?;
        let info = object::File::parse(&*bytes)?
            .section_by_name(".debug_info")
            .and_then(|it| it.file_range());
        let start = usize::try_from(info.context("no .debug_info")?.0)?;
        bytes[start + 4..start + 40].fill(0xee);
        fs::write(&corrupt, bytes)?;
        let messages = [
            (linked, "it was moved to `work.debug`"),
            (stripped, "was stripped, or built without `-g`"),
            (cut, "cut short or corrupt"),
            (corrupt, "the debug information is corrupt"),
        ];
        for (file, message) in messages {
            let why = self.varloc("why", &file).arg("work.c:14").capture()?;
            for output in [why, self.varloc("report", &file).capture()?] {
                ensure!(output.status.code() == Some(1) && output.stdout.is_empty(), "{output:?}");
                expect(&String::from_utf8_lossy(&output.stderr), message)?;
            }
        }
        Ok(())
    }

    /// The answers are the same after the tools that distributions run.
    fn packaged(&self) -> Result<()> {
        for version in ["-gdwarf-4", "-gdwarf-5"] {
            let binary =
                self.build(&format!("dwp{version}"), "varloc", &[version, "-gsplit-dwarf"])?;
            Command::new(DWP)
                .arg("-e")
                .arg(&binary)
                .arg("-o")
                .arg(binary.with_extension("dwp"))
                .read()?;
            for unit in ["work-work.dwo", "work-main.dwo"] {
                fs::remove_file(binary.with_file_name(unit))?;
            }
            self.causes(&binary)?;
        }
        // dwz cannot read LLVM's DWARF 5.
        for (compiler, version) in [("varloc", "-gdwarf-4"), ("gcc", "-gdwarf-5")] {
            let binary = self.build(&format!("dwz-{compiler}"), compiler, &[version])?;
            let report = || self.varloc("report", &binary).read_without_warnings();
            let (before, shared) = (report()?, binary.with_file_name("shared.debug"));
            let twin = binary.with_file_name("twin");
            fs::copy(&binary, &twin)?;
            Command::new("dwz")
                .arg("-m")
                .args([&shared, &binary, &twin])
                .read_without_warnings()?;
            ensure!(report()? == before, "dwz changes the report of {}", binary.display());
            fs::remove_file(shared)?;
            let warnings = self.varloc("report", &binary).capture()?.stderr;
            expect(&String::from_utf8_lossy(&warnings), "shared.debug` is missing")?;
        }
        Ok(())
    }

    fn qualified_names(&self) -> Result<()> {
        let [cxx, gnu, rust] = ["cxx.o", "gnu.o", "rust.o"].map(|it| self.scratch.join(it));
        for (compiler, output) in [(CLANG_CXX, &cxx), ("g++", &gnu)] {
            let mut command = Command::new(compiler);
            command
                .args(["-g", "-O1", "-c"])
                .arg(testdata("why/names.cpp"))
                .arg("-o")
                .arg(output)
                .read()?;
        }
        let mut rustc = Command::new("rustc");
        rustc.args(["-g", "-O", "--crate-type=lib", "--emit=obj"]).arg(testdata("why/names.rs"));
        rustc.arg("-o").arg(&rust).read()?;
        let names = [
            (&cxx, "shapes::Box<int>::area"),
            (&cxx, "Box::area"),
            (&gnu, "shapes::Box<int>::area"),
            (&rust, "names::shapes::Square::area"),
            (&rust, "Square::area"),
        ];
        for (object, name) in names {
            let report = self.varloc("report", object).args(["--function", name]).read()?;
            expect(&report, "  scale (line ")?;
            ensure!(!report.contains("plain"), "`{name}` names another function:\n{report}");
        }
        Ok(())
    }
}
