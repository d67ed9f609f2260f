//! The CPU time and peak memory of a build, with every process that it starts.

use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(4);

/// The program that a compiler starts for the plugin's analysis.
const SERVER: &str = "varloc-server";

type Pid = u32;

pub(super) struct Usage {
    /// User and system time, of the command and all descendants that were waited for.
    pub(super) seconds: f64,
    /// The most, over all processes, of one's peak resident size plus that of its servers.
    pub(super) megabytes: f64,
    pub(super) had_server: bool,
}

/// The highest that a process's resident size has been, and the sum of that over its live servers.
#[derive(Default)]
struct Peaks {
    own_kibibytes: u64,
    server_kibibytes: u64,
}

pub(super) fn of(command: &Command) -> Result<Usage> {
    let messages = tempfile::NamedTempFile::new()?;
    // bash gives milliseconds, where GNU time gives hundredths.
    let mut shell = Command::new("bash");
    shell.args(["-c", r#"LC_NUMERIC=C TIMEFORMAT='%3U %3S'; time "$@""#, "bash"]);
    shell.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    let mut shell = shell.stdin(Stdio::null()).stderr(messages.reopen()?).spawn()?;

    let mut peaks = HashMap::new();
    let status = loop {
        sample(shell.id(), &mut peaks);
        match shell.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(POLL),
        }
    };
    let messages = fs::read_to_string(messages)?;
    ensure!(status.success(), "{command:?}: {status}\n{messages}");
    let times = messages.lines().last().and_then(|it| it.split_once(' '));
    let (user, system) = times.context("bash gave no times")?;
    let kibibytes = peaks.values().map(|it| it.own_kibibytes + it.server_kibibytes).max();
    Ok(Usage {
        seconds: user.parse::<f64>()? + system.parse::<f64>()?,
        megabytes: kibibytes.context("no process was seen")? as f64 * 1024.0 / 1e6,
        had_server: peaks.values().any(|it| it.server_kibibytes > 0),
    })
}

/// Updates the peaks of a process and its descendants. Returns its peak if it is a server, or else 0.
///
/// A process may end at any moment, and then has nothing to add.
fn sample(pid: Pid, peaks: &mut HashMap<Pid, Peaks>) -> u64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    let children = children.split_whitespace().filter_map(|it| it.parse().ok());
    let servers: u64 = children.map(|child| sample(child, peaks)).sum();

    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let field =
        |name| status.lines().find_map(|it| it.strip_prefix(name)?.split_whitespace().next());
    let Some(own) = field("VmHWM:").and_then(|it| it.parse().ok()) else { return 0 };
    let peaks = peaks.entry(pid).or_default();
    peaks.own_kibibytes = own;
    peaks.server_kibibytes = peaks.server_kibibytes.max(servers);
    if field("Name:") == Some(SERVER) { own } else { 0 }
}
