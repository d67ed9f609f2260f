//! Compares what gdb showed at each instruction with the interpreter's trace.
//!
//! A stop is matched to a state by the functions and lines of its backtrace alone: it is the state
//! of the stop before it if those are the same, and otherwise the next state that has them.

use super::interpreter::{State, Trace, Value};
use super::syntax::{Function, Type};
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

#[derive(Deserialize)]
pub(super) struct Frame {
    function: String,
    line: u32,
    /// Of the program counter, from the start of the function.
    offset: u32,
    /// The bits of each variable that has a value, in hexadecimal.
    shown: BTreeMap<String, String>,
}

/// Cranelift's own ranges, by function and variable.
pub(super) type RawRanges = HashMap<(String, String), Vec<Range<u32>>>;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) stops: usize,
    /// The values shown in all frames.
    pub(super) judged: usize,
    pub(super) wrong: Vec<String>,
    /// The variables that have a value in the innermost frame, other than those in slots.
    pub(super) wanted: usize,
    pub(super) shown: usize,
    pub(super) raw: usize,
}

impl Tally {
    pub(super) fn add(mut self, other: Tally) -> Tally {
        self.stops += other.stops;
        self.judged += other.judged;
        self.wrong.extend(other.wrong);
        self.wanted += other.wanted;
        self.shown += other.shown;
        self.raw += other.raw;
        self
    }
}

/// Each stop has its outermost frame first.
pub(super) fn judge(
    program: &[Function],
    trace: &Trace,
    stops: &[Vec<Frame>],
    raw: &RawRanges,
) -> Result<Tally> {
    let mut tally = Tally { stops: stops.len(), ..Tally::default() };
    let mut now = 0;
    for stop in stops {
        let lines = || stop.iter().rev().map(|frame| (frame.function.as_str(), frame.line));
        let is_here = |state: &State| {
            backtrace(state).map(|it| (program[it.function].name.as_str(), it.line)).eq(lines())
        };
        now += trace.states[now..].iter().position(|state| is_here(state)).with_context(|| {
            let (lines, offset) = (Vec::from_iter(lines()), stop.last().map_or(0, |it| it.offset));
            format!(
                "the source never gets to {lines:?} (+{offset}) after line {}",
                trace.states[now].line
            )
        })?;
        for (frame, state) in stop.iter().rev().zip(backtrace(&trace.states[now])) {
            judge_frame(&program[state.function], frame, state, &mut tally);
        }
        if let Some(frame) = stop.last() {
            let state = &trace.states[now];
            let variables = state.values.iter().map(|it| &program[state.function].variables[it.0]);
            for variable in variables.filter(|it| !it.in_memory) {
                let ranges = raw.get(&(frame.function.clone(), variable.name.clone()));
                let is_raw = ranges.into_iter().flatten().any(|it| it.contains(&frame.offset));
                tally.wanted += 1;
                tally.shown += usize::from(frame.shown.contains_key(&variable.name));
                tally.raw += usize::from(is_raw);
            }
        }
    }
    Ok(tally)
}

fn backtrace(state: &State) -> impl Iterator<Item = &State> {
    std::iter::successors(Some(state), |state| state.caller.as_deref())
}

fn judge_frame(source: &Function, frame: &Frame, state: &State, tally: &mut Tally) {
    for (name, text) in &frame.shown {
        let right = state.values.iter().find(|it| source.variables[it.0].name == *name);
        let is_right =
            right.zip(u128::from_str_radix(text, 16).ok()).is_some_and(|(right, shown)| {
                let ty = source.variables[right.0].ty;
                let (Type::Signed(bits) | Type::Unsigned(bits) | Type::Float(bits)) = ty;
                match right.1 {
                    Value::Integer(right) => right as u128 & u128::MAX >> (128 - bits) == shown,
                    Value::Float(right) if right.is_nan() => f64::from_bits(shown as u64).is_nan(),
                    Value::Float(right) => u128::from(right.to_bits()) == shown,
                }
            });
        tally.judged += 1;
        if !is_right {
            let (Frame { function, line, offset, .. }, right) = (frame, right.map(|it| it.1));
            tally.wrong.push(format!(
                "{function}+{offset}, line {line}: {name} is {right:x?}, not {text}"
            ));
        }
    }
}
