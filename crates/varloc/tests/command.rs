//! The command as a process: its streams, and the files that it leaves.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use tempfile::TempDir;

const MIR: &str = include_str!("../../../testdata/sample/sample.mir");
const CODE: &[u8] = include_bytes!("../../../testdata/sample/sample.o");
const EMIT: &str = "emit in.mir --code in.o -o out.o";

fn inputs(mir: &str, code: &[u8]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("in.mir"), mir).unwrap();
    fs::write(directory.path().join("in.o"), code).unwrap();
    directory
}

fn varloc(directory: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_varloc"));
    command.current_dir(directory).args(arguments.split(' '));
    command
}

/// Runs a command that must succeed in silence, and returns a file that it wrote.
fn written(directory: &TempDir, arguments: &str, file: &str) -> Vec<u8> {
    let output = varloc(directory, arguments).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    fs::read(directory.path().join(file)).unwrap()
}

fn with_input(mut command: Command, stdout: Stdio) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(MIR.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn a_file_saved_another_way_gives_the_same_object() {
    let clean = written(&inputs(MIR, CODE), EMIT, "out.o");
    let saved = format!("\u{feff}{}", MIR.trim_end().replace('\n', "\r\n"));
    assert!(written(&inputs(&saved, CODE), EMIT, "out.o") == clean);
}

#[test]
fn a_name_may_be_written_with_escapes_or_without() {
    let named = |name| written(&inputs(&MIR.replace("\"limit\"", name), CODE), EMIT, "out.o");
    let object = named("\"límite_限\"");
    assert!(object == named(r#""l\C3\ADmite_\E9\99\90""#));
    assert!(String::from_utf8_lossy(&object).contains("\0límite_限\0"));

    let directory = inputs(MIR, CODE);
    fs::write(directory.path().join("größe.mir"), MIR).unwrap();
    let renamed = written(&directory, "emit größe.mir --code in.o -o 出力.o", "出力.o");
    assert!(renamed == written(&directory, EMIT, "out.o"));
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let directory = inputs(MIR, CODE);
    // Sparse, so it takes no room.
    fs::File::create(directory.path().join("in.mir")).unwrap().set_len(1 << 36).unwrap();
    let output = varloc(&directory, EMIT).output().unwrap();
    let message = "error: cannot read in.mir: it is larger than the limit of 4 GiB\n";
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), message.as_bytes()));
}

#[cfg(unix)]
#[test]
fn a_process_killed_while_it_writes_leaves_the_old_output() {
    use std::os::unix::process::ExitStatusExt;
    let directory = inputs(MIR, CODE);
    fs::write(directory.path().join("out.o"), "old").unwrap();
    // The system kills a process when its file grows past the first block.
    let script = format!("ulimit -c 0; ulimit -f 1; exec \"$0\" {EMIT}");
    let status = shell(&directory, &script).status().unwrap();
    // Where the caller ignores that signal, the write fails halfway instead.
    assert!(status.signal().is_some() || status.code() == Some(1), "{status}");
    assert_eq!(fs::read(directory.path().join("out.o")).unwrap(), b"old");
    assert_eq!(directory.path().read_dir().unwrap().count(), 3);
}

/// Runs a shell script in which `$0` is the command.
#[cfg(unix)]
fn shell(directory: &TempDir, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_varloc")]).current_dir(directory);
    shell
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_no_temporary_file_and_an_ignored_one_stays_ignored() {
    use rustix::process::{Pid, Signal, kill_process};
    use std::os::unix::process::ExitStatusExt;
    let directory = tempfile::tempdir().unwrap();
    let module = format!("; {}\n", "x".repeat(1 << 23));
    fs::write(directory.path().join("in.ll"), &module).unwrap();
    let has_temporary = || {
        let mut entries = directory.path().read_dir().unwrap();
        entries.any(|it| it.unwrap().file_name().to_string_lossy().starts_with(".varloc"))
    };
    // The status of a run that got the signal while it had the file; `None` if that was missed.
    let attempt = |before: &str, signal| {
        let script = format!("{before} exec \"$0\" opt in.ll -o out.ll");
        let mut child = shell(&directory, &script).spawn().unwrap();
        while !has_temporary() {
            child.try_wait().unwrap().is_none().then_some(())?;
        }
        let send = |signal| kill_process(Pid::from_child(&child), signal).unwrap();
        send(Signal::STOP);
        std::thread::sleep(std::time::Duration::from_millis(20));
        let is_in_time = has_temporary();
        [signal, Signal::CONT].into_iter().for_each(send);
        Some(child.wait().unwrap()).filter(|_| is_in_time)
    };
    for (before, signal) in [("", Signal::INT), ("", Signal::TERM), ("trap '' TERM;", Signal::TERM)]
    {
        let status = (0..200).find_map(|_| attempt(before, signal)).unwrap();
        assert!(!has_temporary());
        assert!(fs::read_to_string(directory.path().join("out.ll")).unwrap() == module);
        // A test that runs in the background inherits an ignored SIGINT.
        if signal == Signal::TERM {
            assert_eq!(status.signal(), before.is_empty().then_some(signal.as_raw()), "{status}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_rewritten_file_keeps_its_mode_and_a_link_stays_one() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = inputs(MIR, CODE);
    let file = directory.path().join("real.o");
    symlink("real.o", directory.path().join("out.o")).unwrap();
    assert!(shell(&directory, &format!("umask 027; \"$0\" {EMIT}")).status().unwrap().success());
    let mode = || file.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(), 0o640);
    for old in [0o600, 0o777, 0o444] {
        fs::set_permissions(&file, fs::Permissions::from_mode(old)).unwrap();
        written(&directory, EMIT, "out.o");
        assert_eq!(mode(), old);
    }
    assert!(directory.path().join("out.o").is_symlink());
}

#[cfg(unix)]
#[test]
fn a_descriptor_that_the_caller_opened_is_written_to() {
    let directory = inputs(MIR, CODE);
    let live = String::from_utf8(written(&directory, "live in.mir -o out", "out")).unwrap();
    for (path, number) in
        [("/dev/stdout", 1), ("/dev/fd/1", 1), ("/dev/stderr", 2), ("/dev/fd/5", 5)]
    {
        let script = format!("echo old >log; \"$0\" live in.mir -o {path} {number}>>log");
        assert!(shell(&directory, &script).status().unwrap().success());
        let log = fs::read_to_string(directory.path().join("log")).unwrap();
        assert!(log == format!("old\n{live}"), "{path}");
    }
}

#[cfg(unix)]
#[test]
fn two_outputs_in_one_place_are_a_wrong_call() {
    let directory = inputs(MIR, CODE);
    let prepare = ": >in.ll; : >old; ln old hard; ln -s new soft; ln -s . here";
    assert!(shell(&directory, prepare).status().unwrap().success());
    let emit = "emit in.mir --code in.o";
    for call in [
        &format!("{emit} -o new --stats new"),
        &format!("{emit} -o new --stats here/./new"),
        &format!("{emit} -o soft --stats \"$PWD/new\""),
        &format!("{emit} -o old --stats hard"),
        &format!("{emit} -o - --stats /dev/stdout"),
        &format!("{emit} -o old --report >>old"),
        "opt in.ll -o new --stats ./new",
        "opt in.ll --stats -",
        "dag in.ll -o new --dot new",
        "report in.mir --json --html /dev/stdout",
    ] {
        let output = shell(&directory, &format!("\"$0\" {call}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{call}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("both write to"), "{output:?}");
        assert!(!directory.path().join("new").exists());
        assert_eq!(fs::read(directory.path().join("old")).unwrap(), b"");
    }
    written(&directory, &format!("{emit} -o /dev/null --stats /dev/null"), "old");
}

#[test]
fn the_output_may_replace_the_input() {
    let directory = inputs(MIR, CODE);
    let expected = written(&directory, EMIT, "out.o");
    assert!(expected != CODE);
    assert!(written(&directory, "emit in.mir --code in.o -o in.o", "in.o") == expected);
    assert_eq!(directory.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_truncated_input_leaves_the_old_output() {
    let mirs = (0..8).map(|eighths| (&MIR[..MIR.len() * eighths / 8], CODE));
    let objects = (0..4).map(|quarters| (MIR, &CODE[..CODE.len() * quarters / 4]));
    let only_module = (&MIR[..MIR.find("\n---\n").unwrap()], CODE);
    for (mir, code) in mirs.chain(objects).chain([only_module]) {
        let directory = inputs(mir, code);
        fs::write(directory.path().join("out.o"), "old").unwrap();
        let output = varloc(&directory, EMIT).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(message.contains(if mir == MIR { "in.o: " } else { "in.mir:" }), "{message}");
        assert_eq!(fs::read(directory.path().join("out.o")).unwrap(), b"old");
        assert_eq!(directory.path().read_dir().unwrap().count(), 3);
    }
}

#[test]
fn standard_streams_stand_in_for_files() {
    let directory = inputs(MIR, CODE);
    let piped = with_input(varloc(&directory, "live -"), Stdio::piped()).stdout;
    assert!(piped.len() > MIR.len());
    assert!(piped == written(&directory, "live in.mir -o out.mir", "out.mir"));
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = with_input(varloc(".", "live -"), writer.into());
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn stats_and_tracing_name_each_stage() {
    let directory = inputs(MIR, CODE);
    let output = varloc(&directory, &format!("{EMIT} --stats - -v")).output().unwrap();
    let stats: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let trace = String::from_utf8(output.stderr).unwrap();
    for stage in ["read", "analysis", "dwarf", "write"] {
        assert!(
            stats["seconds"][stage].is_f64() && trace.contains(stage),
            "{stage}: {stats} {trace}"
        );
    }
}
