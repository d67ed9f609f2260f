//! Checks llc's register locations against the writes in a function's code. A *claim* is a location
//! that llc's DWARF states.
//!
//! llc's analysis does not see writes to virtual registers, which are all that PTX has. So a claim
//! on a register holds only until the register is written, and again from a `DEBUG_VALUE` comment
//! that binds the variable to it. At the start of a block llc restates its claims. Those are
//! accepted only if no block ends with the claim false, since then no block can pass a false one
//! on.

use super::expression::{Base, Piece, Place};
use super::stated::{Claim, Stated};
use crate::ptx::{Function, Note};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) struct Follower<'f> {
    function: &'f Function<'f>,
    /// The instructions that write each register.
    writes: FxHashMap<&'f str, Vec<usize>>,
    /// The notes of each variable name.
    notes: FxHashMap<&'f str, Vec<&'f Note<'f>>>,
    /// The register behind an operand of notes; `None` if claims disagree.
    registers: FxHashMap<&'f str, Option<&'f str>>,
    /// The one variable of a name that is claimed to be in a register; `None` if there are more.
    holders: FxHashMap<(&'f str, &'f str), Option<&'f Stated>>,
}

/// The constant that a comment's expression adds, if that is all it does.
fn addend(expression: &str) -> Option<i64> {
    let steps = expression.strip_suffix(", DW_OP_stack_value")?;
    if let Some(added) = steps.strip_prefix("DW_OP_plus_uconst ") {
        return added.parse::<u64>().ok().map(u64::cast_signed);
    }
    let taken = steps.strip_prefix("DW_OP_constu ")?.strip_suffix(", DW_OP_minus")?;
    taken.parse::<u64>().ok().map(|taken| taken.cast_signed().wrapping_neg())
}

fn at<'n, 'f>(notes: &'n [&'f Note<'f>], position: usize) -> &'n [&'f Note<'f>] {
    let rest = &notes[notes.partition_point(|note| note.at < position)..];
    &rest[..rest.partition_point(|note| note.at == position)]
}

impl<'f> Follower<'f> {
    pub(super) fn new(function: &'f Function<'f>, variables: &'f [Stated]) -> Self {
        let (writes, notes, registers, holders) = Default::default();
        let mut this = Follower { function, writes, notes, registers, holders };
        for (index, instruction) in function.instructions.iter().enumerate() {
            for register in &instruction.writes {
                this.writes.entry(register).or_default().push(index);
            }
        }
        for note in &function.notes {
            this.notes.entry(note.variable).or_default().push(note);
        }
        for variable in variables {
            variable.claims.iter().for_each(|claim| this.learn(variable, claim));
        }
        this
    }

    /// Comments number registers as MIR does. A claim that starts at one gives its name in PTX.
    fn learn(&mut self, variable: &'f Stated, claim: &'f Claim) {
        let Piece { place: Place::Register { name, .. }, fragment: None } = &claim.piece else {
            return;
        };
        let holder = self.holders.entry((&variable.identity.name, name)).or_insert(Some(variable));
        holder.take_if(|other| !std::ptr::eq(*other, variable));

        let notes = self.notes_of(variable);
        let notes = claim.code.as_ref().map_or(notes, |code| at(notes, code.start));
        // A claim for the whole scope may follow a constant that held before the scope began.
        let mut notes =
            notes.iter().filter(|it| claim.code.is_some() || it.operand.starts_with('%'));
        let Some(operand) = notes.clone().next().map(|note| note.operand) else { return };
        if notes.all(|note| note.operand == operand && note.expression.is_empty()) {
            self.registers.entry(operand).or_insert(Some(name)).take_if(|known| known != name);
        }
    }

    fn notes_of(&self, variable: &Stated) -> &[&'f Note<'f>] {
        self.notes.get(&*variable.identity.name).map_or(&[], Vec::as_slice)
    }

    fn register_of(&self, note: &Note<'_>) -> Option<&'f str> {
        *self.registers.get(note.operand)?
    }

    fn writes_of(&self, register: &str) -> &[usize] {
        self.writes.get(register).map_or(&[], Vec::as_slice)
    }

    fn starts_block(&self, position: usize) -> bool {
        self.function.instructions.get(position).is_some_and(|it| it.starts_block)
    }

    pub(super) fn register_bits(&self, name: &str) -> Option<u32> {
        let family = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        [name, family].iter().find_map(|key| self.function.register_bits.get(key)).copied()
    }

    /// The parts of a variable's claims that the code confirms.
    pub(super) fn confirmed(&self, variable: &Stated) -> Vec<(Range<usize>, Piece)> {
        let mut walked = Vec::new();
        let mut leaked = Vec::new();
        for Claim { code, piece } in variable.claims.iter().filter(|it| self.is_readable(&it.piece))
        {
            let register = piece.place.register();
            let writes = register.map_or(&[][..], |it| self.writes_of(it));
            // A claim for the whole scope includes the code before the register is set.
            let whole =
                writes.first().map_or(0, |first| first + 1)..self.function.instructions.len();
            let code = code.clone().unwrap_or(whole);
            let runs = match register.filter(|_| writes.len() > 1) {
                Some(register) => {
                    let (runs, leaks) = self.walk(variable, register, code.clone(), true);
                    leaked.extend(leaks.then_some(register));
                    runs
                }
                None => vec![code.clone()],
            };
            walked.push((code, piece, runs));
        }
        let mut confirmed = Vec::new();
        for (code, piece, mut runs) in walked {
            if let Some(register) = piece.place.register().filter(|it| leaked.contains(it)) {
                runs = self.walk(variable, register, code, false).0;
            }
            confirmed.extend(
                runs.into_iter().filter(|run| !run.is_empty()).map(|run| (run, piece.clone())),
            );
        }
        confirmed
    }

    fn is_readable(&self, piece: &Piece) -> bool {
        match &piece.place {
            Place::Register { name, .. } => !self.writes_of(name).is_empty(),
            Place::Memory { base: Base::Depot, offset } => {
                let size = self.function.depot.as_ref().map_or(0, |depot| depot.size);
                u64::try_from(*offset).is_ok_and(|offset| offset < size)
            }
            // The memory that an address is in is known only for a generic address.
            Place::Memory { base: Base::Register(name), .. } => match *self.writes_of(name) {
                [only] => {
                    let conversion = self.function.instructions[only].opcode.strip_prefix("cvta.");
                    conversion.is_some_and(|rest| !rest.starts_with("to."))
                }
                _ => false,
            },
            Place::Constant(_) => true,
        }
    }

    /// The runs of `code` in which the variable is in the register, and whether a block ends
    /// without it there.
    fn walk(
        &self,
        variable: &Stated,
        register: &str,
        code: Range<usize>,
        trusts_blocks: bool,
    ) -> (Vec<Range<usize>>, bool) {
        let holder = self.holders.get(&(&*variable.identity.name, register));
        let notes = if matches!(holder, Some(Some(_))) { self.notes_of(variable) } else { &[] };
        let binds = |position, ends_block| {
            let last = at(notes, position).iter().rfind(|note| note.ends_block == ends_block);
            last.is_some_and(|it| {
                it.expression.is_empty() && self.register_of(it) == Some(register)
            })
        };
        let (mut runs, mut holds, mut leaks) = (Vec::<Range<usize>>::new(), true, false);
        for position in code {
            holds = match self.starts_block(position) {
                true => trusts_blocks,
                false => holds || binds(position, false),
            };
            match runs.last_mut() {
                Some(run) if holds && run.end == position => run.end += 1,
                _ => runs.extend(holds.then_some(position..position + 1)),
            }
            holds &= !self.function.instructions[position].writes.contains(&register);
            leaks |= self.starts_block(position + 1) && !holds && !binds(position + 1, true);
        }
        (runs, leaks)
    }

    /// Where comments give the variable as a register plus a constant, each within its block.
    pub(super) fn computed(&self, variable: &Stated) -> Vec<(Range<usize>, Piece)> {
        let notes = self.notes_of(variable);
        let run = |(index, note): (usize, &&Note<'_>)| {
            let (addend, register) = (addend(note.expression)?, self.register_of(note)?);
            let is_restated = self.starts_block(note.at);
            if note.ends_block || is_restated && self.writes_of(register).len() > 1 {
                return None;
            }
            let limit = notes.get(index + 1).map_or(self.function.instructions.len(), |it| it.at);
            let is_last = |&position: &usize| {
                let writes = &self.function.instructions[position].writes;
                self.starts_block(position + 1) || writes.contains(&register)
            };
            let end = (note.at..limit).find(is_last).map_or(limit, |last| last + 1);
            let place = Place::Register { name: register.to_owned(), addend };
            (note.at < end).then_some((note.at..end, Piece { place, fragment: None }))
        };
        notes.iter().enumerate().filter_map(run).collect()
    }
}
