//! Chooses what to single-step, and follows calls and returns.
//!
//! Every function starts with a breakpoint. An activation is stepped until it returns or only repeats
//! instructions already seen, and a function loses its breakpoint once its calls reach no new ones.
//! All else, the C library included, runs at full speed.

use super::judge::{Activation, Function, Tally};
use super::remote::Remote;
use super::script::Line;
use anyhow::Result;
use std::collections::{HashMap, HashSet};

/// How many steps without a new instruction a function gets: this, and one for two of its own.
const BASE_BUDGET: usize = 40;

struct Tracer<'r, 'f, 'a> {
    remote: &'r mut Remote,
    /// The functions that still have a breakpoint, by address.
    watched: HashMap<u64, &'f Function<'a>>,
    /// For each function stepped, the steps since it last reached a new instruction.
    stale_steps: HashMap<u64, usize>,
    seen: HashSet<u64>,
    /// The activations that wait for a call to return, outermost first.
    callers: Vec<Caller<'f, 'a>>,
    /// The reference count of each breakpoint.
    breakpoints: HashMap<u64, usize>,
    /// A factor on how many steps without a new instruction each function gets.
    budget_factor: usize,
    tally: Tally,
}

struct Caller<'f, 'a> {
    activation: Activation<'f, 'a>,
    return_address: u64,
    stack_pointer: u64,
    arguments: Vec<u64>,
}

pub(super) fn run(
    remote: &mut Remote,
    functions: &[Function],
    long_jumps: &[u64],
    budget_factor: usize,
    max_wrong: usize,
) -> Result<Tally> {
    let mut tracer = Tracer {
        remote,
        watched: functions.iter().map(|function| (function.claims.code.start, function)).collect(),
        stale_steps: HashMap::new(),
        seen: HashSet::new(),
        callers: Vec::new(),
        breakpoints: HashMap::new(),
        budget_factor,
        tally: Tally::default(),
    };
    for &address in functions.iter().map(|function| &function.claims.code.start).chain(long_jumps) {
        tracer.add_breakpoint(address)?;
    }
    let mut running = tracer.remote.run()?;
    while running && tracer.tally.wrong.len() < max_wrong {
        let pc = tracer.remote.pc();
        if long_jumps.contains(&pc) {
            while tracer.pop_caller()?.is_some() {}
        }
        running = match tracer.activation_here()? {
            Some(activation) => tracer.follow(activation)?,
            None if tracer.breakpoints.contains_key(&pc) => tracer.remote.step()?,
            None => tracer.remote.run()?,
        };
    }
    tracer.tally.functions = tracer.stale_steps.len();
    tracer.tally.instructions = tracer.seen.len();
    Ok(tracer.tally)
}

impl<'f, 'a> Tracer<'_, 'f, 'a> {
    /// The activation that starts or resumes at this stop, if one does.
    fn activation_here(&mut self) -> Result<Option<Activation<'f, 'a>>> {
        let here = (self.remote.pc(), self.remote.stack_pointer());
        if self.callers.last().is_some_and(|it| (it.return_address, it.stack_pointer) == here)
            && let Some(Caller { activation, return_address, arguments, .. }) = self.pop_caller()?
        {
            // The callee has returned, so it can overwrite nothing more.
            activation.judge(return_address - 1, self.remote, &mut self.tally)?;
            activation.judge_call(return_address, &arguments, self.remote, &mut self.tally);
            return Ok(Some(activation));
        }
        self.watched
            .get(&here.0)
            .map(|function| Activation::enter(function, self.remote))
            .transpose()
    }

    /// Steps an activation until it calls, returns or stops reaching new instructions. False if the program has ended.
    fn follow(&mut self, mut activation: Activation<'f, 'a>) -> Result<bool> {
        let Function { script, claims, .. } = activation.function;
        let entry = claims.code.start;
        while claims.code.contains(&self.remote.pc()) {
            let pc = self.remote.pc();
            // Padding is run through, and is no line.
            let line = script.by_offset.get(&(pc - entry)).copied();
            if let Some(line) = line {
                activation.reach(line, self.remote)?;
                activation.judge(pc, self.remote, &mut self.tally)?;
                self.tally.steps += 1;
            }
            let is_new = self.seen.insert(pc);
            let stale = self.stale_steps.entry(entry).or_default();
            *stale = if is_new { 0 } else { *stale + 1 };
            let exhausted =
                *stale > self.budget_factor * (BASE_BUDGET + script.by_offset.len() / 2);
            if !self.remote.step()? {
                return Ok(false);
            }
            // A far call is two instructions.
            let call = line.and_then(|it| script.lines[it].code()).filter(|it| it.is_call);
            if call.is_some_and(|it| (pc + 1..entry + it.bytes.end).contains(&self.remote.pc())) {
                self.remote.step()?;
            }
            if exhausted {
                if self.watched.remove(&entry).is_some() {
                    self.remove_breakpoint(entry)?;
                }
                break;
            }
            if let Some(Line::Code(code)) = line.map(|line| &script.lines[line])
                && (code.is_call || code.is_return)
                && self.remote.pc() != entry + code.bytes.end
            {
                if code.is_call {
                    self.call(activation, entry + code.bytes.end)?;
                }
                break;
            }
        }
        Ok(true)
    }

    fn call(&mut self, mut activation: Activation<'f, 'a>, return_address: u64) -> Result<()> {
        let arguments = activation.arguments(return_address, self.remote)?;
        // After a tail call there is nothing to come back to.
        let returns = self.remote.return_address()? == return_address;
        activation.pushed =
            if returns { self.remote.machine.registers.return_address_bytes() } else { 0 };
        activation.judge_call(return_address, &arguments, self.remote, &mut self.tally);
        if returns {
            activation.judge(return_address - 1, self.remote, &mut self.tally)?;
            let stack_pointer =
                self.remote.stack_pointer() + std::mem::take(&mut activation.pushed);
            self.callers.push(Caller { activation, return_address, stack_pointer, arguments });
            self.add_breakpoint(return_address)?;
        }
        Ok(())
    }

    fn pop_caller(&mut self) -> Result<Option<Caller<'f, 'a>>> {
        let Some(caller) = self.callers.pop() else { return Ok(None) };
        self.remove_breakpoint(caller.return_address)?;
        Ok(Some(caller))
    }

    fn add_breakpoint(&mut self, address: u64) -> Result<()> {
        let reasons = self.breakpoints.entry(address).or_default();
        *reasons += 1;
        if *reasons == 1 { self.remote.set_breakpoint(address, true) } else { Ok(()) }
    }

    fn remove_breakpoint(&mut self, address: u64) -> Result<()> {
        match self.breakpoints.remove(&address) {
            Some(reasons @ 2..) => drop(self.breakpoints.insert(address, reasons - 1)),
            _ => self.remote.set_breakpoint(address, false)?,
        }
        Ok(())
    }
}
