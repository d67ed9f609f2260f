//! The progress line, on a pseudo-terminal. A run is made long by holding its input back.
#![cfg(unix)]

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const MIR: &str = include_str!("../../../testdata/sample/sample.mir");
const CLEAR_LINE: &str = "\r\x1b[2K";

fn spawn(arguments: &[&str], stderr: Stdio) -> Child {
    let mut varloc = Command::new(env!("CARGO_BIN_EXE_varloc"));
    varloc.args(["report", "/dev/stdin"]).args(arguments).env("TERM", "xterm");
    varloc.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(stderr).spawn().unwrap()
}

/// Gives a run its input once it has shown `awaited`, or else after three times the line's delay.
/// Returns all that it wrote to the terminal.
fn on_terminal(arguments: &[&str], awaited: Option<&'static str>) -> String {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut child = spawn(arguments, rustix::fs::open(name, flags, Mode::empty()).unwrap().into());

    let (seen, is_seen) = std::sync::mpsc::channel();
    let reader = std::thread::spawn(move || {
        let (mut terminal, mut shown, mut chunk) = (File::from(master), Vec::new(), [0; 4096]);
        // Reading fails once the other side is closed.
        while let Ok(count @ 1..) = terminal.read(&mut chunk) {
            shown.extend(&chunk[..count]);
            if awaited.is_some_and(|it| String::from_utf8_lossy(&shown).contains(it)) {
                seen.send(()).unwrap();
            }
        }
        String::from_utf8(shown).unwrap()
    });
    is_seen.recv_timeout(Duration::from_millis(if awaited.is_some() { 30_000 } else { 1500 })).ok();
    child.stdin.take().unwrap().write_all(MIR.as_bytes()).unwrap();
    child.wait().unwrap();
    reader.join().unwrap()
}

#[test]
fn a_long_run_shows_its_stage_and_clears_it() {
    let shown = on_terminal(&[], Some("load"));
    assert!(shown.contains("load") && !shown.contains('\n'), "{shown:?}");
    assert!(shown.ends_with(CLEAR_LINE), "{shown:?}");
}

#[test]
fn a_message_gets_a_clean_line() {
    let shown = on_terminal(&["--function", "absent"], Some("load"));
    let (progress, message) = shown.rsplit_once(CLEAR_LINE).unwrap();
    assert!(progress.contains("load") && !progress.contains("error"), "{shown:?}");
    assert!(message.starts_with("error: ") && message.ends_with('\n'), "{shown:?}");
}

#[test]
fn verbose_shows_spans_alone() {
    let shown = on_terminal(&["-v"], None);
    assert!(shown.contains("analysis{count=1}"), "{shown:?}");
    assert!(shown.lines().all(|line| line.contains("INFO") && !line.contains('\x1b')), "{shown:?}");
}

#[test]
fn a_pipe_gets_nothing() {
    let mut child = spawn(&[], Stdio::piped());
    std::thread::sleep(Duration::from_millis(1500));
    child.stdin.take().unwrap().write_all(MIR.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
