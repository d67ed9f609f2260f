//! Runs the same code in gdb twice, with our DWARF and with LLVM's, and compares every value.
//!
//! A value that differs fails the check, unless there is evidence against LLVM's: see [`Finding`].

use super::{expect_in_order, lldb};
use crate::Context;
use crate::checks::execution::{self, Evidence};
use crate::harness::contents::code;
use crate::harness::context::Emitted;
use crate::harness::corpus::Program;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::machine::{self, Machine, Mode};
use crate::harness::plugin::{self, Route};
use crate::harness::tools::{CLANG, CommandExt, DWARFDUMP, OBJDUMP};
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result, bail, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How many addresses get a breakpoint. The script reaches about half of them.
const BREAKPOINTS: usize = 1000;
const LEAST_STOPS: usize = 300;

/// Two executables with the same code. Their paths have one length, so their memory is the same too.
pub(super) struct Pair {
    pub(super) ours: PathBuf,
    pub(super) llvm: PathBuf,
}

pub(crate) fn check(context: &Context, route: Route) -> Result<()> {
    if route == Route::Plugin {
        let built = built_by_make(context, Mode::THUMB)?;
        plugin::require_mark(&built.ours)?;
        ensure!(code(&built.ours)? == code(&built.llvm)?, "`varloc cc` and clang make other code");
        let output = machine::run(&built.ours)?.arg(script()).read()?;
        expect_in_order(&output, &["9 parts passed"])?;
        interactive_use(context, &built.ours)?;
    } else {
        interactive_use(context, &linked_from_corpus(context, route, Mode::THUMB)?.ours)?;
    }

    // A disputed value is judged by the MIR, which only the corpus keeps.
    let runs = route.modes().map(|mode| Ok((mode, linked_from_corpus(context, route, mode)?)));
    let mut runs: Vec<_> = runs.collect::<Result<_>>()?;
    // The longest runs start first.
    runs.sort_by_key(|(mode, _)| !mode.machine.is_also_read_in_lldb);
    let script = script();
    let arguments = [script.as_os_str()];
    let results = runs.par_iter().map(|&(mode, ref pair)| {
        let files = context.corpus_by(route, Program::Lua, mode)?;
        let stops = compare(mode.name(), pair, &arguments, &files, LEAST_STOPS)?;
        if mode.machine.is_also_read_in_lldb {
            lldb::compare(&pair.ours, &arguments, &stops)
        } else {
            Ok(())
        }
    });
    results.collect::<Vec<_>>().into_iter().collect()
}

fn script() -> PathBuf {
    testdata("programs/workout.lua")
}

/// Lua from make, once with `varloc cc -g` and once with plain clang. In Thumb-2, clang's own code
/// for `lstrlib.c` depends on `-g`, and ours is that of a build without.
fn built_by_make(context: &Context, mode: Mode) -> Result<Pair> {
    let Machine { target, linker, .. } = mode.machine;
    let build = |name: &str, compiler: &str, debug: &str| {
        let directory = context.scratch(name)?;
        let mut make = Command::new("make");
        make.current_dir(&directory).arg("-f").arg(testdata("programs/lua.mk"));
        make.arg(format!("-j{}", rayon::current_num_threads()));
        make.env("VARLOC", &context.varloc).env("VARLOC_CACHE", &context.plugin()?.cache);
        make.arg(format!("CC={compiler} {target}"));
        make.arg(format!("CFLAGS=-O2 {debug} {}", mode.flag())).arg(format!("LDFLAGS={linker}"));
        make.env("LUA", &context.sources.lua).env("HERE", testdata("programs")).read()?;
        anyhow::Ok(directory.join("lua"))
    };
    Ok(Pair {
        ours: build("lua-make", "\"$$VARLOC\" cc", "-g")?,
        llvm: build("lua-clang", CLANG, "-g0")?,
    })
}

fn linked_from_corpus(context: &Context, route: Route, mode: Mode) -> Result<Pair> {
    let directory = context.scratch(&format!("lua-{route}-{}", mode.name()))?;
    let pair = Pair { ours: directory.join("lua"), llvm: directory.join("ref") };
    let corpus = context.corpus_by(route, Program::Lua, mode)?;
    // The two programs are compared address by address.
    let ours =
        corpus.iter().map(|it| Ok(if it.has_code_of_mir()? { &*it.ours } else { &*it.unit.peer }));
    context.link(Program::Lua, ours.collect::<Result<Vec<_>>>()?, &pair.ours)?;
    context.link(Program::Lua, corpus.iter().map(|it| it.unit.peer.as_path()), &pair.llvm)?;
    execution::link_twin(context, Program::Lua, &corpus, &pair.llvm)?;
    Ok(pair)
}

/// What a person would type, with answers known from Lua's source and the script.
fn interactive_use(context: &Context, executable: &Path) -> Result<()> {
    // `tostringbuff` is inlined into `luaO_tostring`. The first number it is given is the code of `t`.
    let source = fs::read_to_string(context.sources.lua.join("lobject.c"))?;
    let index = source.lines().position(|line| line.contains("len = lua_integer2str("));
    let place = format!("lobject.c:{}", index.context("lobject.c has changed")? + 1);
    let commands = [
        &format!("break {place}"),
        "continue",
        "backtrace",
        "info frame",
        "up",
        "print obj->value_.i",
        "ptype TValue",
        "info locals",
    ];
    let output = Gdb.on(executable).arguments(&[script().as_os_str()]).run(&commands)?;
    let stop = ["Breakpoint 1", "tostringbuff (", &place];
    let backtrace = ["#1 ", "luaO_tostring (", "str_gsub (", "luaV_execute (", "main ("];
    let rest = [
        "inlined into frame 1",
        "$1 = 116\n",
        "struct TValue {",
        "Value value_;",
        "lu_byte tt_;",
        "buff = \"",
    ];
    expect_in_order(&output, &[&stop[..], &backtrace, &rest].concat())
}

#[derive(Deserialize)]
struct Recording {
    stops: Vec<Stop>,
    exit_code: i32,
}

#[derive(Deserialize)]
pub(super) struct Stop {
    pub(super) pc: u64,
    pub(super) frames: Vec<Frame>,
    /// The frames, read again with other values in the registers that a call may change.
    #[serde(default)]
    probed: Vec<Frame>,
}

#[derive(Deserialize)]
pub(super) struct Frame {
    pub(super) function: String,
    line: u32,
    pc: u64,
    inlined: bool,
    /// How many calls, not counting inlined ones, separate it from the code that is running.
    pub(super) calls_in_progress: u32,
    stack_on_entry: Option<u64>,
    pub(super) values: BTreeMap<String, String>,
    types: BTreeMap<String, String>,
    /// The variables that are in memory.
    in_memory: BTreeSet<String>,
}

impl Frame {
    /// An address in its function, which a return address need not be.
    fn inside(&self) -> u64 {
        self.pc - u64::from(self.calls_in_progress > 0)
    }
}

fn record(
    executable: &Path,
    arguments: &[&OsStr],
    addresses: &[u64],
    probe: &BTreeSet<u64>,
) -> Result<Vec<Stop>> {
    let scratch = Machine::of(executable)?.registers.scratch_in_gdb();
    let plan = serde_json::json!({ "addresses": addresses, "probe": probe, "scratch": scratch });
    let gdb = Gdb.on(executable).arguments(arguments);
    let recording: Recording = gdb.run_python(include_str!("record.py"), &plan)?;
    ensure!(recording.exit_code == 0, "the program failed under gdb");
    Ok(recording.stops)
}

/// Addresses spread evenly over the rows of a line table.
fn breakpoints(executable: &Path) -> Result<Vec<u64>> {
    let table = Command::new(DWARFDUMP).arg("--debug-line").arg(executable).read()?;
    let rows = table.lines().filter(|row| !row.contains("end_sequence"));
    let address = |row: &str| u64::from_str_radix(row.strip_prefix("0x")?.get(..16)?, 16).ok();
    let addresses: BTreeSet<u64> = rows.filter_map(address).collect();
    Ok(addresses.iter().copied().step_by((addresses.len() / BREAKPOINTS).max(1)).collect())
}

/// A value that LLVM's DWARF shows, and ours shows differently or not at all.
#[derive(Clone, Copy)]
struct Difference<'a> {
    stop: u64,
    depth: usize,
    /// The frame as LLVM's DWARF has it.
    frame: &'a Frame,
    name: &'a str,
    ours: Option<&'a str>,
    llvm: &'a str,
}

#[derive(Default)]
struct Tally<'a> {
    equal: usize,
    only_ours: usize,
    inlined_frames: usize,
    differences: Vec<Difference<'a>>,
}

/// gdb hides an inlined call while it is stopped at its first byte. Where that is an aligned block,
/// the two sides need not agree on whether the padding is that byte.
fn hide_the_same_frames(ours: &mut Stop, llvm: &mut Stop) {
    let least = ours.frames.len().min(llvm.frames.len());
    for Stop { frames, probed, .. } in [ours, llvm] {
        let extra = frames.len() - least;
        if frames[..extra].iter().all(|frame| frame.inlined) {
            frames.drain(..extra);
            probed.drain(..extra.min(probed.len()));
        }
    }
}

/// ARM's functions that never return need not save the link register. Our backtrace ends at one that
/// has lost it, where LLVM's goes on from whatever is in it. Such a caller has no call of the function.
fn drop_false_callers(ours: &Stop, llvm: &mut Stop, executable: &Path) -> Result<()> {
    let depth = ours.frames.len();
    let (Some(last), Some(caller)) = (ours.frames.last(), llvm.frames.get(depth)) else {
        return Ok(());
    };
    let mut objdump = Command::new(OBJDUMP);
    objdump.arg(format!("--start-address={}", caller.pc.saturating_sub(4)));
    let call =
        objdump.arg(format!("--stop-address={}", caller.pc)).arg("-d").arg(executable).read()?;
    if !call.contains(&format!("<{}> ", last.function)) {
        llvm.frames.truncate(depth);
        llvm.probed.truncate(depth);
    }
    Ok(())
}

fn tally<'a>(ours: &'a [Stop], llvm: &'a [Stop]) -> Result<Tally<'a>> {
    ensure!(ours.iter().map(|it| it.pc).eq(llvm.iter().map(|it| it.pc)), "the two runs diverge");
    let mut tally = Tally::default();
    for (ours, llvm) in ours.iter().zip(llvm) {
        let [our_trace, llvm_trace] = [ours, llvm].map(|stop| {
            stop.frames.iter().map(|it| format!("{}:{}", it.function, it.line)).collect::<Vec<_>>()
        });
        ensure!(
            our_trace == llvm_trace,
            "at {:#x}:\n ours {our_trace:?}\n LLVM {llvm_trace:?}",
            ours.pc
        );
        for (depth, (frame, peer)) in ours.frames.iter().zip(&llvm.frames).enumerate() {
            tally.inlined_frames += usize::from(frame.inlined);
            tally.only_ours +=
                frame.values.keys().filter(|&it| !peer.values.contains_key(it)).count();
            let differs = |&(name, own): &(&String, &String)| {
                frame.types.get(name).is_some_and(|it| it != own)
            };
            if let Some((name, own)) = peer.types.iter().find(differs) {
                bail!("at {:#x}, `{name}` of {} lacks its type, {own}", ours.pc, peer.function);
            }
            for (name, llvm) in &peer.values {
                let (stop, ours) = (ours.pc, frame.values.get(name).map(String::as_str));
                if ours == Some(llvm) {
                    tally.equal += 1;
                } else {
                    tally.differences.push(Difference {
                        stop,
                        depth,
                        frame: peer,
                        name,
                        ours,
                        llvm,
                    });
                }
            }
        }
    }
    Ok(tally)
}

/// Whether a caller's variable changes when only the callee's scratch registers do.
///
/// The calling convention lets a callee put anything in those, so a value read from one is not
/// the caller's.
fn follows_scratch_registers(difference: &Difference, probes: &[Stop]) -> bool {
    let Some(stop) = probes.iter().find(|stop| stop.pc == difference.stop) else { return false };
    let [before, after] = [&stop.frames, &stop.probed]
        .map(|frames| frames.get(difference.depth).and_then(|it| it.values.get(difference.name)));
    difference.frame.calls_in_progress > 0 && before.is_some() && before != after
}

/// Whether a zero is shown as the stack pointer of the call. LLVM describes an argument that comes from
/// AArch64's zero register by that register's DWARF number, which is the stack pointer's.
fn is_stack_pointer_for_zero(Difference { frame, ours, llvm, .. }: &Difference) -> bool {
    let forms = |it: u64| [it, u64::from(it as u32)].map(|it| format!("{it:#x}"));
    *ours == Some("0x0")
        && frame.stack_on_entry.is_some_and(|it| forms(it).contains(&llvm.to_string()))
}

/// Whether a caller's variable is its own return address, which the call left in the link register.
fn is_return_address(Difference { frame, llvm, .. }: &Difference) -> bool {
    frame.calls_in_progress > 0
        && [frame.pc, frame.pc | 1].iter().any(|it| format!("{it:#x}") == *llvm)
}

impl Difference<'_> {
    /// The variable that the value is part of, as `name:line`.
    fn variable(&self) -> &str {
        self.name.split(['.', '[']).next().unwrap_or(self.name)
    }
}

/// What is known of LLVM's side of a difference.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Finding {
    /// This value is shown to be wrong, at this stop.
    Wrong,
    /// We show no value, and nothing is known against LLVM's.
    OnlyLlvm,
    /// The values differ. Single-stepping, in another run, found the variable wrong at this address.
    WrongAtAddress,
    /// The same, at other addresses of the function only.
    WrongElsewhere,
    Unexplained,
}

fn finding(difference: &Difference, evidence: &Evidence) -> Finding {
    let (Difference { frame, llvm, .. }, variable) = (*difference, difference.variable());
    // LLVM's offsets from the stack pointer assume that the whole frame is there.
    let misses_frame = frame.calls_in_progress == 0
        && frame.in_memory.contains(variable)
        && evidence.without_frame.contains(&frame.pc);
    let is_here =
        |(code, name): &(Range<u64>, String)| name == variable && code.contains(&frame.inside());
    let is_made_up = matches!(llvm, "0x0" | "0.0") && evidence.short_pieces.iter().any(is_here);
    let function = evidence.functions.iter().find(|code| code.contains(&frame.inside()));
    match evidence.wrong_at.get(variable).zip(function) {
        _ if misses_frame || is_made_up => Finding::Wrong,
        _ if difference.ours.is_none() => Finding::OnlyLlvm,
        Some((wrong, _)) if wrong.contains(&frame.inside()) => Finding::WrongAtAddress,
        Some((wrong, code)) if wrong.range(code.clone()).next().is_some() => {
            Finding::WrongElsewhere
        }
        _ => Finding::Unexplained,
    }
}

/// Compares a program that was linked from these files, and returns what gdb read from our DWARF.
pub(super) fn compare(
    title: &str,
    pair: &Pair,
    arguments: &[&OsStr],
    files: &[Emitted],
    least_stops: usize,
) -> Result<Vec<Stop>> {
    ensure!(code(&pair.ours)? == code(&pair.llvm)?, "the two executables differ in their code");
    let addresses = breakpoints(&pair.llvm)?;
    let mut ours = record(&pair.ours, arguments, &addresses, &BTreeSet::new())?;
    let mut llvm = record(&pair.llvm, arguments, &addresses, &addresses.iter().copied().collect())?;
    let machine = Machine::of(&pair.ours)?;
    if machine == Machine::X86 {
        let aligned = ours.iter_mut().zip(&mut llvm).filter(|(stop, _)| stop.pc % 16 == 0);
        aligned.for_each(|(ours, llvm)| hide_the_same_frames(ours, llvm));
    } else if machine == Machine::ARM {
        let mut stops = ours.iter().zip(&mut llvm);
        stops.try_for_each(|(ours, llvm)| drop_false_callers(ours, llvm, &pair.llvm))?;
    }
    ensure!(ours.len() >= least_stops, "only {} stops", ours.len());
    let Tally { equal, only_ours, inlined_frames, mut differences } = tally(&ours, &llvm)?;

    let disputed = differences.len();
    differences.retain(|it| {
        !follows_scratch_registers(it, &llvm)
            && !is_return_address(it)
            && !is_stack_pointer_for_zero(it)
    });
    let disputed_addresses =
        differences.iter().filter(|it| it.ours.is_some()).map(|it| it.frame.inside()).collect();
    let evidence = execution::evidence(&pair.llvm, arguments, files, &disputed_addresses)?;
    let found = |wanted| differences.iter().filter(|it| finding(it, &evidence) == wanted).collect();
    let open: Vec<_> = found(Finding::Unexplained);
    let [wrong, only_llvm, at_address, elsewhere] =
        [Finding::Wrong, Finding::OnlyLlvm, Finding::WrongAtAddress, Finding::WrongElsewhere]
            .map(|it| found(it).len());
    let wrong = wrong + disputed - differences.len();

    println!(
        "{title}: {} stops, {inlined_frames} inlined frames; \
         values: {equal} equal, {only_ours} only ours, {only_llvm} only LLVM's, \
         {wrong} shown wrong in LLVM's; of the others that differ, LLVM's variable was wrong in \
         another run at that address for {at_address}, elsewhere for {elsewhere}, and {} are unexplained",
        ours.len(),
        open.len(),
    );
    for Difference { stop, depth, frame, name, ours, llvm, .. } in open.iter().take(40) {
        let (Frame { function, pc, .. }, ours) = (frame, ours.unwrap_or_default());
        println!(
            "  stop {stop:#x} frame {depth}, {function} at {pc:#x}: {name} is {ours}, LLVM's {llvm}"
        );
    }
    ensure!(
        open.is_empty(),
        "{title}: values differ, and LLVM's are not shown to be the wrong ones"
    );
    ensure!(inlined_frames > 0 && only_ours > only_llvm, "{title}: we show no more than LLVM");
    Ok(ours)
}
