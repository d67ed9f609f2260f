//! Records the value that each debug value assigns, and compares what our DWARF shows with it.

use super::claims::{CallSite, FunctionClaims, Reader, Shown, View};
use super::names;
use super::references::{Capture, Reference, Source};
use super::remote::Remote;
use super::script::{Assignment, Input, Line, PendingSpill, Script};
use crate::harness::registers::Register;
use anyhow::{Result, bail, ensure};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::ops::Range;
use varloc_expr::{Evaluated, Integer, Kind, Op};
use varloc_ir::machine::InstrRef;

pub(super) struct Function<'a> {
    pub(super) script: Script,
    pub(super) claims: FunctionClaims<'a>,
    /// For each variable of the DWARF, the one of the MIR that it is.
    partners: Vec<Option<usize>>,
}

/// One call of a function.
pub(super) struct Activation<'f, 'a> {
    pub(super) function: &'f Function<'a>,
    /// The line of code last reached.
    pub(super) line: Option<usize>,
    /// The bytes by which a call that has just been made has moved the stack pointer.
    pub(super) pushed: u64,
    entry_registers: HashMap<u16, u64>,
    entry_stack_pointer: u64,
    /// The latest of each value that debug values refer to, unless its def may have been skipped.
    captured: HashMap<InstrRef, u128>,
    /// For each variable of the MIR, the fragments that have been assigned.
    records: Vec<Vec<Record>>,
    /// What the prologue showed of variables before their first assignment, to be compared with it.
    foreseen: RefCell<Vec<(usize, Shown)>>,
}

struct Record {
    bytes: Range<usize>,
    truth: Truth,
}

enum Truth {
    /// These bytes. Nothing is known of any after them.
    Bytes(Vec<u8>),
    /// Whatever memory holds at this address, now or later.
    Memory(u64),
    /// There is no value, and none may be shown.
    Nothing,
    /// The same, until the defs that this line's inputs still refer to have run.
    Awaited(usize, Vec<Input>),
    /// What this line is yet to store at this address.
    Spill(usize, u64),
}

const UNKNOWN: Truth = Truth::Bytes(Vec::new());

#[derive(Default)]
pub(crate) struct Tally {
    pub(super) steps: u64,
    pub(super) functions: usize,
    pub(super) instructions: usize,
    values: u64,
    /// Of the values: in a caller's frame, and of a variable with a home in the frame.
    in_callers: u64,
    in_homes: u64,
    arguments: u64,
    /// The values shown of which no byte is known to the judge.
    unjudged: u64,
    /// The first fault of each variable.
    pub(super) wrong: BTreeMap<String, String>,
    /// Each address at which a variable, as `name:line`, showed a wrong value.
    pub(super) wrong_at: HashMap<String, BTreeSet<u64>>,
}

/// The most of the values shown that a run may leave unjudged.
const MAX_UNJUDGED: f64 = 0.02;

impl Tally {
    /// Fails if a value was wrong, or if too little was judged to say that none is.
    pub(crate) fn verify(&self, least_steps: u64) -> Result<()> {
        let Tally { steps, values, unjudged, .. } = *self;
        ensure!(self.wrong.is_empty(), "some values are wrong");
        ensure!(steps >= least_steps, "fewer than {least_steps} steps");
        ensure!(
            unjudged as f64 <= MAX_UNJUDGED * (values + unjudged) as f64,
            "{unjudged} values are not judged, beside {values} that are"
        );
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Wrong,
    Unjudged,
    Right,
}

impl<'a> Function<'a> {
    pub(super) fn new(script: Script, claims: FunctionClaims<'a>) -> Function<'a> {
        // DWARF lists parameters first, by their numbers.
        let mut order: Vec<_> = (0..script.variables.len()).collect();
        order.sort_by_key(|&index| script.variables[index].parameter.unwrap_or(u64::MAX));
        let overlap = |claimed: usize, own: usize| {
            let is_claimed =
                |offset: &&u64| claims.variables[claimed].is_in_scope(claims.code.start + **offset);
            let own = script.scopes.get(&script.variables[order[own]].scope);
            let own = own.map_or(&[][..], Vec::as_slice);
            let both = own.iter().filter(is_claimed).count();
            let either = own.len() + script.by_offset.keys().filter(is_claimed).count() - both;
            both as f64 / either.max(1) as f64
        };
        let claimed = claims.variables.iter().map(|it| &it.name);
        let own = order.iter().map(|&index| &script.variables[index].name);
        let partners = names::pair(claimed, own, overlap).into_iter();
        Function { partners: partners.map(|it| Some(order[it?])).collect(), script, claims }
    }

    /// Where the pieces of a variable stop before its end, with its `name:line`.
    pub(super) fn short_pieces(&self) -> impl Iterator<Item = (Range<u64>, String)> {
        self.claims.variables.iter().zip(&self.partners).flat_map(|(variable, partner)| {
            let size = partner.map_or(0, |index| self.script.variables[index].bytes);
            let ranges = self.claims.short_pieces(variable, size).into_iter();
            ranges.map(|range| (range, format!("{}:{}", variable.name.name, variable.name.line)))
        })
    }
}

impl<'f, 'a> Activation<'f, 'a> {
    /// The activation of a function that the program is about to start.
    pub(super) fn enter(function: &'f Function<'a>, remote: &mut Remote) -> Result<Self> {
        let numbers = remote.machine.registers.entry_registers().into_iter();
        let entry_registers = numbers
            .map(|number| Ok((number, remote.register(number)? as u64)))
            .collect::<Result<_>>()?;
        let mut records: Vec<_> = function.script.variables.iter().map(|_| Vec::new()).collect();
        for home in &function.script.homes {
            let address = home.offset.map(|it| remote.stack_pointer().wrapping_add_signed(it));
            let truth = address.map_or(UNKNOWN, Truth::Memory);
            records[home.variable].push(Record { bytes: home.bytes.clone(), truth });
        }
        Ok(Activation {
            function,
            line: None,
            pushed: 0,
            entry_registers,
            entry_stack_pointer: remote.stack_pointer(),
            captured: HashMap::new(),
            records,
            foreseen: RefCell::default(),
        })
    }

    /// Passes the debug values on the way to a line of code.
    pub(super) fn reach(&mut self, line: usize, remote: &mut Remote) -> Result<()> {
        let script = &self.function.script;
        let previous = self.line.replace(line);
        let paths = script.paths(previous, line);
        if paths.is_empty() {
            bail!("{}: the MIR has no way to {:#x}", script.name, remote.pc());
        }
        for Record { bytes, truth } in self.records.iter_mut().flatten() {
            if let Truth::Spill(store, address) = *truth
                && Some(store) == previous
            {
                *truth = content(address, bytes.len(), remote)?;
            }
        }
        let mut passed = paths.concat();
        passed.sort_unstable();
        passed.dedup();
        for index in previous.into_iter().chain(passed) {
            let is_certain = Some(index) == previous || paths.iter().all(|it| it.contains(&index));
            for &capture in script.captures.get(&index).into_iter().flatten() {
                self.capture(capture, is_certain, remote)?;
            }
            let Line::Assign(assignment) = &script.lines[index] else { continue };
            let size = script.variables[assignment.variable].bytes;
            let bits =
                assignment.expr.fragment().map_or(0..size as u64 * 8, |it| it.offset..it.end());
            let bytes = bits.start as usize / 8..bits.end.div_ceil(8) as usize;
            let truth = if is_certain && (bits.start | bits.end).is_multiple_of(8) {
                let inputs = assignment.inputs.iter().map(|&input| match input {
                    Input::Reference(reference) if !reference.is_early => self.referred(reference),
                    _ => input,
                });
                self.truth(index, inputs.collect(), bytes.len(), remote)?
            } else {
                UNKNOWN
            };
            let records = &mut self.records[assignment.variable];
            records.retain(|old| old.bytes.end <= bytes.start || bytes.end <= old.bytes.start);
            records.push(Record { bytes, truth });
        }
        Ok(())
    }

    /// Notes the value that a def has just left, and settles the records that waited for it.
    fn capture(&mut self, capture: Capture, is_certain: bool, remote: &mut Remote) -> Result<()> {
        let value = match capture.source {
            Source::Register(it) => Some(remote.register(it.number)? >> it.shift),
            Source::Slot { offset, bytes } => {
                remote.number(self.entry_stack_pointer.wrapping_add_signed(offset), bytes)?
            }
        };
        self.captured.remove(&capture.value);
        self.captured.extend(value.filter(|_| is_certain).map(|value| (capture.value, value)));
        let mut records = std::mem::take(&mut self.records);
        for Record { bytes, truth } in records.iter_mut().flatten() {
            let Truth::Awaited(line, inputs) = truth else { continue };
            let inputs = inputs.iter().map(|&input| match input {
                Input::Reference(it) if it.value == capture.value => self.referred(it),
                _ => input,
            });
            *truth = self.truth(*line, inputs.collect(), bytes.len(), remote)?;
        }
        self.records = records;
        Ok(())
    }

    fn referred(&self, Reference { value, shift, bits, .. }: Reference) -> Input {
        self.captured.get(&value).map_or(Input::Unknown, |it| Input::Captured(it >> shift, bits))
    }

    fn truth(
        &self,
        line: usize,
        inputs: Vec<Input>,
        size: usize,
        remote: &mut Remote,
    ) -> Result<Truth> {
        let script = &self.function.script;
        let Line::Assign(Assignment { expr, .. }) = &script.lines[line] else { return Ok(UNKNOWN) };
        if inputs.contains(&Input::Nothing) && expr.as_constant().is_none() {
            return Ok(Truth::Nothing);
        }
        if inputs.iter().any(|input| matches!(input, Input::Reference(_))) {
            return Ok(Truth::Awaited(line, inputs));
        }
        let (machine, word) = (remote.machine, remote.machine.address_bits);
        // MIR has no widths. Without a conversion or a compare, operands are as wide as the result.
        let changes_width = |op: &Op| match op {
            Op::Binary(op) => op.is_compare(),
            _ => matches!(op, Op::Convert { .. } | Op::Deref | Op::DerefSize(_)),
        };
        let keeps_width = expr.kind() != Kind::Memory && !expr.ops().iter().any(changes_width);
        let bits = if keeps_width { size as u32 * 8 } else { word };
        let mut operands = Vec::new();
        for input in inputs {
            operands.push(match input {
                // LLVM counts from the whole frame, wherever the stack pointer is just now.
                Input::Register(Register { number, .. })
                    if let Some(bytes) = script.frame_bytes
                        && number == machine.registers.stack_pointer() =>
                {
                    Integer::new((self.entry_stack_pointer - bytes).into(), word)
                }
                Input::Register(it) => {
                    Integer::new(remote.register(it.number)? >> it.shift, bits.min(it.bits))
                }
                Input::Captured(value, own) => Integer::new(value, bits.min(own)),
                Input::Constant(value) => Integer::new(value, bits),
                Input::Nothing => Integer::new(0, bits),
                Input::Unknown | Input::Reference(_) => return Ok(UNKNOWN),
            });
        }
        let widths: Vec<_> = operands.iter().map(|operand| Some(operand.bits())).collect();
        let Ok(expr) = expr.repair(&widths, word) else { return Ok(UNKNOWN) };
        let read = |address: u64, bytes| {
            let slot = address as i64 - self.entry_stack_pointer as i64;
            let is_pending =
                self.is_spill_slot(address) && script.pending_spill(line, slot).is_some();
            remote.number(address, bytes).ok()?.filter(|_| !is_pending)
        };
        Ok(match expr.evaluate(&operands, word, read) {
            Ok(Evaluated::Value(value)) => {
                let known = size.min(value.bits().div_ceil(8) as usize);
                Truth::Bytes(value.to_width(128).to_le_bytes()[..known].to_vec())
            }
            // A spill slot holds the value of that moment, and may be used for another later.
            Ok(Evaluated::Memory(address)) if self.is_spill_slot(address) => {
                let slot = address as i64 - self.entry_stack_pointer as i64;
                match script.pending_spill(line, slot) {
                    Some(PendingSpill::Register(number)) => {
                        let known = size.min(machine.registers.bytes(number));
                        Truth::Bytes(remote.register(number)?.to_le_bytes()[..known].into())
                    }
                    Some(PendingSpill::Line(store)) => Truth::Spill(store, address),
                    None => content(address, size, remote)?,
                }
            }
            Ok(Evaluated::Memory(address)) => Truth::Memory(address),
            Err(_) => UNKNOWN,
        })
    }

    fn is_spill_slot(&self, address: u64) -> bool {
        let offset = address as i64 - self.entry_stack_pointer as i64;
        self.function.script.spill_slots.iter().any(|slot| slot.contains(&offset))
    }

    /// Judges every variable that a debugger would show at `pc`.
    pub(super) fn judge(&self, pc: u64, remote: &mut Remote, tally: &mut Tally) -> Result<()> {
        let Function { script, claims, partners } = self.function;
        let is_caller = pc != remote.pc();
        let mut view = self.view(pc, is_caller, remote);
        let in_prologue = matches!(self.line.map(|it| &script.lines[it]), Some(Line::Code(code)) if code.is_prologue);
        if !in_prologue {
            for (index, shown) in self.foreseen.take() {
                match compare(&self.records[index], &shown, view.remote)? {
                    Verdict::Right => tally.values += 1,
                    Verdict::Unjudged => tally.unjudged += 1,
                    Verdict::Wrong => {
                        let key = format!("{}: {}", script.name, script.variables[index].name.name);
                        tally.wrong.insert(key, format!("shows {} in the prologue", hex(&shown)));
                    }
                }
            }
        }
        for (variable, &partner) in claims.variables.iter().zip(partners) {
            let Some(claim) = variable.at(pc).filter(|_| !variable.is_static) else { continue };
            let Some(index) = partner else {
                tally.unjudged += 1;
                continue;
            };
            let shown = claims.show(claim, script.variables[index].bytes, &mut view);
            let verdict = match &shown {
                Ok(shown) if in_prologue && self.records[index].is_empty() => {
                    self.foreseen.borrow_mut().push((index, shown.clone()));
                    continue;
                }
                Ok(shown) => compare(&self.records[index], shown, view.remote)?,
                Err(_) => Verdict::Wrong,
            };
            match verdict {
                Verdict::Right => {
                    tally.values += 1;
                    tally.in_callers += u64::from(is_caller);
                    tally.in_homes += u64::from(script.homes.iter().any(|it| it.variable == index));
                }
                Verdict::Unjudged => tally.unjudged += 1,
                Verdict::Wrong => {
                    let name = &variable.name;
                    if shown.is_ok() {
                        let spelled = format!("{}:{}", name.name, name.line);
                        tally.wrong_at.entry(spelled).or_default().insert(pc);
                    }
                    let key = format!("{}: {} of line {}", script.name, name.name, name.line);
                    tally.wrong.entry(key).or_insert_with(|| {
                        let shown = shown.map_or_else(|error| format!("<{error}>"), |it| hex(&it));
                        let records: Vec<_> =
                            self.records[index].iter().map(Record::to_string).collect();
                        format!("at +{:#x} shows {shown}, not {records:?}", pc - claims.code.start)
                    });
                }
            }
        }
        Ok(())
    }

    /// The registers, as they are now, that the call which returns to an address has call-site values for.
    pub(super) fn arguments(&self, return_address: u64, remote: &mut Remote) -> Result<Vec<u64>> {
        let claimed = self.claimed_arguments(return_address).iter();
        claimed.map(|(number, _)| Ok(remote.register(*number)? as u64)).collect()
    }

    fn claimed_arguments(&self, return_address: u64) -> &[(u16, gimli::Expression<Reader<'a>>)] {
        let Function { script, claims, .. } = self.function;
        let call = self.line.and_then(|it| script.lines[it].code());
        let start = call.map(|it| CallSite::At(claims.code.start + it.bytes.start));
        let mut names = start.into_iter().chain([CallSite::ReturningTo(return_address)]);
        names.find_map(|it| claims.calls.get(&it)).map_or(&[], Vec::as_slice)
    }

    fn view<'v>(&'v self, pc: u64, is_caller: bool, remote: &'v mut Remote) -> View<'v> {
        let Activation { ref entry_registers, entry_stack_pointer, pushed, .. } = *self;
        View { remote, pc, entry_registers, entry_stack_pointer, is_caller, pushed }
    }

    fn argument_bits(&self, number: u16) -> Option<u32> {
        let Line::Code(call) = &self.function.script.lines[self.line?] else { return None };
        call.arguments.iter().find(|it| it.number == number).map(|it| it.bits)
    }

    /// Judges what the caller's frame says of a call's arguments.
    pub(super) fn judge_call(
        &self,
        return_address: u64,
        arguments: &[u64],
        remote: &mut Remote,
        tally: &mut Tally,
    ) {
        let Function { script, claims, .. } = self.function;
        let mut view = self.view(return_address - 1, true, remote);
        let claimed = self.claimed_arguments(return_address).iter();
        for (&(number, expression), &passed) in claimed.zip(arguments) {
            // An argument may be only the low part of its register.
            let unused = 64 - self.argument_bits(number).unwrap_or(64).min(64);
            match claims.value(expression, &mut view) {
                Ok(value) if value << unused == passed << unused => tally.arguments += 1,
                shown => {
                    let offset = return_address - claims.code.start;
                    let key = format!(
                        "{}: register {number} of the call before +{offset:#x}",
                        script.name
                    );
                    let shown = shown.map_err(|error| error.to_string());
                    tally.wrong.entry(key).or_insert(format!("shows {shown:x?}, not {passed:x}"));
                }
            }
        }
    }
}

/// What memory holds now.
fn content(address: u64, size: usize, remote: &mut Remote) -> Result<Truth> {
    let bytes = (0..size as u64).map(|index| remote.byte(address + index));
    Ok(Truth::Bytes(bytes.collect::<Result<Option<_>>>()?.unwrap_or_default()))
}

fn compare(records: &[Record], shown: &Shown, remote: &mut Remote) -> Result<Verdict> {
    // Nothing is assigned to the padding of a `long double`, which may be shown as zeros.
    let is_extended = shown.len() == 16 && matches!(records, [only] if only.bytes == (0..10));
    let mut verdict = Verdict::Unjudged;
    for (index, shown) in
        shown.iter().enumerate().filter_map(|(index, byte)| Some((index, (*byte)?)))
    {
        if is_extended && index >= 10 && shown == 0 {
            continue;
        }
        let Some(record) = records.iter().find(|record| record.bytes.contains(&index)) else {
            return Ok(Verdict::Wrong);
        };
        let within = index - record.bytes.start;
        let expected = match &record.truth {
            Truth::Bytes(bytes) => bytes.get(within).copied(),
            Truth::Memory(address) => remote.byte(address + within as u64)?,
            Truth::Spill(..) => None,
            Truth::Nothing | Truth::Awaited(..) => return Ok(Verdict::Wrong),
        };
        match expected {
            Some(expected) if expected != shown => return Ok(Verdict::Wrong),
            Some(_) => verdict = Verdict::Right,
            None => {}
        }
    }
    Ok(verdict)
}

fn hex(bytes: &[Option<u8>]) -> String {
    bytes.iter().map(|byte| byte.map_or("..".to_owned(), |byte| format!("{byte:02x}"))).collect()
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: ", self.bytes)?;
        match &self.truth {
            Truth::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Truth::Memory(address) => write!(f, "at {address:#x}"),
            Truth::Nothing => f.write_str("no value"),
            Truth::Awaited(..) | Truth::Spill(..) => f.write_str("no value yet"),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { steps, functions, instructions, values, arguments, unjudged, .. } = self;
        write!(f, "{steps} steps at {instructions} instructions of {functions} functions; ")?;
        write!(f, "{values} values right ({} in callers, ", self.in_callers)?;
        write!(f, "{} in frame homes), {arguments} arguments right, ", self.in_homes)?;
        write!(f, "{unjudged} values not judged, {} variables wrong", self.wrong.len())?;
        self.wrong.iter().take(25).try_for_each(|(name, fault)| write!(f, "\n  {name} {fault}"))
    }
}
