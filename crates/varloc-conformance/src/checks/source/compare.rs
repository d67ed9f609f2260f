//! Compares what gdb shows of an optimized build with what it shows at `-O0`.

use super::reading::{Frame, Stop};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

/// Counts of scalars.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) right: usize,
    pub(super) absent: usize,
    /// Those of which `-O0` tells no value.
    pub(super) unjudged: usize,
    pub(super) wrong: usize,
    /// One wrong value of each scalar, by its name.
    pub(super) faults: BTreeMap<String, String>,
}

impl Tally {
    pub(super) fn add(&mut self, name: &str, other: Tally) {
        self.right += other.right;
        self.absent += other.absent;
        self.unjudged += other.unjudged;
        self.wrong += other.wrong;
        self.faults.extend(other.faults.into_iter().map(|it| (format!("{name} {}", it.0), it.1)));
    }

    pub(super) fn judged(&self) -> usize {
        self.right + self.absent + self.wrong
    }

    pub(super) fn percent_right(&self) -> f64 {
        100.0 * self.right as f64 / self.judged() as f64
    }

    pub(super) fn require_none_wrong(&self) -> Result<()> {
        let faults = self.faults.iter().take(40).map(|(name, fault)| format!("\n{name}: {fault}"));
        ensure!(
            self.faults.is_empty(),
            "{} wrong:{}",
            self.faults.len(),
            faults.collect::<String>()
        );
        ensure!(self.right > 0, "no value is shown");
        Ok(())
    }

    fn note_wrong(&mut self, frame: &Frame, path: &str, fault: impl FnOnce() -> String) {
        self.wrong += 1;
        let fault = || format!("at line {}, {}", frame.line, fault());
        self.faults.entry(format!("{} {path}", frame.function)).or_insert_with(fault);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { wrong, unjudged, .. } = self;
        let (judged, right) = (self.judged(), self.percent_right());
        let share = 100.0 * *wrong as f64 / judged as f64;
        write!(
            f,
            "{judged} judged, {right:.1}% right, {wrong} wrong ({share:.2}%); {unjudged} unjudged"
        )
    }
}

/// Forgets each value that another unoptimized build does not have too.
pub(super) fn keep_common(truth: &mut [Stop], other: &[Stop]) -> Result<()> {
    ensure!(truth.len() == other.len(), "the unoptimized builds take other paths");
    let others = other.iter().flat_map(|it| &it.frames);
    for (frame, other) in truth.iter_mut().flat_map(|it| &mut it.frames).zip(others) {
        for (path, value) in &mut frame.values {
            // A `jmp_buf` holds registers, which the source knows nothing of.
            value.take_if(|it| {
                path.contains("__jmpbuf")
                    || other.values.get(path).is_none_or(|own| own.as_ref() != Some(it))
            });
        }
    }
    Ok(())
}

/// In each frame that waits on a call, a value must be the one at that call.
pub(super) fn at_calls(truth: &[Stop], shown: &[Stop]) -> Result<Tally> {
    ensure!(truth.len() == shown.len(), "{} stops, not {}", shown.len(), truth.len());
    let mut tally = Tally::default();
    for (truth, shown) in truth.iter().zip(shown) {
        for (frame, own) in truth.frames.iter().zip(pair_frames(&truth.frames, &shown.frames)) {
            for (path, wanted) in &frame.values {
                match (wanted, own.and_then(|it| it.values.get(path)?.as_ref())) {
                    (None, _) => tally.unjudged += 1,
                    (_, None) => tally.absent += 1,
                    (Some(wanted), Some(found)) if wanted == found => tally.right += 1,
                    (Some(wanted), Some(found)) => tally.note_wrong(frame, path, || {
                        format!("stop {}, is {found}, not {wanted}", truth.calls + 1)
                    }),
                }
            }
        }
    }
    Ok(tally)
}

/// Tail calls take frames away, so among several of one function the line has to tell.
fn pair_frames<'a>(truth: &[Frame], mut shown: &'a [Frame]) -> Vec<Option<&'a Frame>> {
    let count =
        |all: &[Frame], it: &Frame| all.iter().filter(|own| own.function == it.function).count();
    let all = shown;
    let pair = |frame: &Frame| {
        let is_certain = count(truth, frame) == count(all, frame);
        let at =
            shown.iter().position(|it| it.function == frame.function).filter(|_| is_certain)?;
        shown.split_off(..=at)?.last()
    };
    truth.iter().map(pair).collect()
}

/// At a breakpoint, a value must be one that it has on that line. Elsewhere it must be one that it
/// has between the same two calls of `stop`.
pub(super) fn at_instructions(truth: &[Stop], shown: &[Stop]) -> Tally {
    #[derive(PartialEq, Eq, Hash)]
    enum When {
        AfterCalls(usize),
        OnLine(u32),
    }
    let mut held = HashMap::<_, HashSet<&str>>::new();
    for (stop, frame) in truth.iter().flat_map(|it| it.frames.iter().map(move |own| (it, own))) {
        for (path, value) in &frame.values {
            for when in [When::AfterCalls(stop.calls), When::OnLine(frame.line)] {
                held.entry((&frame.function, path, when)).or_default().extend(value.as_deref());
            }
        }
    }
    let mut tally = Tally::default();
    for (stop, frame) in shown.iter().flat_map(|it| it.frames.iter().map(move |own| (it, own))) {
        for (path, value) in &frame.values {
            // On its own line, `-O0` has yet to store a parameter.
            let declared = path.split([':', '.', '[', '*']).nth(1).and_then(|it| it.parse().ok());
            let when = match stop.at_breakpoint && declared != Some(frame.line) {
                true => When::OnLine(frame.line),
                false => When::AfterCalls(stop.calls),
            };
            match (held.get(&(&frame.function, path, when)), value) {
                (None, _) => tally.unjudged += 1,
                (_, None) => tally.absent += 1,
                (Some(all), Some(found)) if all.contains(&**found) => tally.right += 1,
                (Some(all), Some(found)) => tally.note_wrong(frame, path, || {
                    let place = if stop.at_breakpoint { "a breakpoint" } else { "an instruction" };
                    let some: Vec<_> = all.iter().take(4).collect();
                    format!("{place} after stop {}, is {found}, not {some:?}", stop.calls)
                }),
            }
        }
    }
    tally
}
