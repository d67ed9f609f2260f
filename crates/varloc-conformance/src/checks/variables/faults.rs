//! The ways in which a location of LLVM's can be seen to be wrong, from its DWARF and the MIR.

use super::{located, operations};
use crate::checks::execution::claims::{FunctionClaims, VariableClaims};
use crate::checks::execution::script::{Code, Line, Script};
use fixedbitset::FixedBitSet;
use gimli::Operation;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    ValueAsAddress,
    ComplementedTruth,
    OverwrittenSlot,
    PredicatedCopy,
}

impl Fault {
    pub(super) const ALL: [Fault; 4] = [
        Fault::ValueAsAddress,
        Fault::ComplementedTruth,
        Fault::OverwrittenSlot,
        Fault::PredicatedCopy,
    ];

    pub(super) fn description(self) -> &'static str {
        match self {
            Fault::ValueAsAddress => "LLVM gives a converted integer as an address",
            Fault::ComplementedTruth => "LLVM negates a truth value with `DW_OP_not`, to -1 or -2",
            Fault::OverwrittenSlot => "LLVM names a spill slot after a store has overwritten it",
            Fault::PredicatedCopy => "LLVM follows a predicated move as if it always ran",
        }
    }

    /// The bytes at which LLVM's location of a variable has this fault.
    pub(super) fn bytes(
        self,
        script: &Script,
        function: &FunctionClaims,
        variable: &VariableClaims,
    ) -> FixedBitSet {
        use Operation::{Convert, Eq, Ge, Gt, Le, Lt, Ne, Not};
        match self {
            Fault::ValueAsAddress => {
                located(function, variable, |piece| matches!(piece, [.., Convert { .. }]))
            }
            Fault::ComplementedTruth => located(function, variable, |piece| {
                piece.windows(2).any(|it| matches!(it, [Eq | Ne | Lt | Le | Gt | Ge, Not]))
            }),
            Fault::OverwrittenSlot => Trail { script, function, variable }.overwritten_slots(),
            Fault::PredicatedCopy => Trail { script, function, variable }.predicated_copies(),
        }
    }
}

/// LLVM's locations of one variable, along the paths of the MIR.
struct Trail<'t> {
    script: &'t Script,
    function: &'t FunctionClaims<'t>,
    variable: &'t VariableClaims<'t>,
}

#[derive(Clone, Copy)]
enum Place {
    Register(u16),
    /// From the stack pointer on entry.
    Slot(i64),
}

impl Trail<'_> {
    fn overwritten_slots(&self) -> FixedBitSet {
        self.misled_by(|index, store| {
            // The variable's own spill may be below its debug value.
            let before = self.script.lines[..index].iter().rev();
            let mut region =
                before.take_while(|it| it.code().is_none_or(|it| !it.is_call && !it.ends_block));
            let slots = store.slots.iter().filter(|it| it.is_store);
            let mut slots: Vec<_> = slots.map(|it| Place::Slot(it.offset)).collect();
            slots.retain(|&slot| self.is_read(slot, store));
            if !slots.is_empty() && region.any(|line| self.is_assigned_by(line)) {
                slots.clear();
            }
            slots
        })
    }

    fn predicated_copies(&self) -> FixedBitSet {
        self.misled_by(|_, code| {
            let defs = code.defs.iter().filter(|_| code.is_predicated);
            defs.map(|&it| Place::Register(it)).filter(|&it| !self.is_read(it, code)).collect()
        })
    }

    /// The code that an instruction which spoils a place reaches, with LLVM reading that place all
    /// the way and no debug value of the variable between.
    fn misled_by(&self, spoiled: impl Fn(usize, &Code) -> Vec<Place>) -> FixedBitSet {
        let Trail { script, function, variable } = self;
        let mut bytes =
            FixedBitSet::with_capacity((function.code.end - function.code.start) as usize);
        for (index, line) in script.lines.iter().enumerate() {
            for place in line.code().into_iter().flat_map(|code| spoiled(index, code)) {
                let mut seen = FixedBitSet::with_capacity(script.lines.len());
                let mut pending = script.successors(index);
                while let Some(next) = pending.pop() {
                    let line = &script.lines[next];
                    if seen.put(next) || self.is_assigned_by(line) {
                        continue;
                    }
                    if let Some(code) = line.code() {
                        let is_listed =
                            variable.listed_at(function.code.start + code.bytes.start).is_some();
                        // LLVM's list has holes where the variable is out of scope.
                        match self.is_read(place, code) {
                            true => bytes
                                .insert_range(code.bytes.start as usize..code.bytes.end as usize),
                            false if is_listed => continue,
                            false => {}
                        }
                    }
                    pending.extend(script.successors(next));
                }
            }
        }
        bytes
    }

    fn is_assigned_by(&self, line: &Line) -> bool {
        let Line::Assign(assignment) = line else { return false };
        self.script.variables[assignment.variable].name == self.variable.name
    }

    /// Whether LLVM's location ahead of an instruction reads a place.
    fn is_read(&self, place: Place, code: &Code) -> bool {
        let claim = self.variable.listed_at(self.function.code.start + code.bytes.start);
        let operations = claim.map(|it| operations(self.function, it)).unwrap_or_default();
        let stack_pointer = self.script.frame_bytes.map(|it| -(it as i64));
        operations.iter().any(|operation| match (place, operation) {
            (Place::Register(number), Operation::Register { register }) => register.0 == number,
            (Place::Slot(slot), &Operation::RegisterOffset { register, offset, .. }) => {
                let base = match register {
                    _ if register.0 == self.script.stack_pointer => stack_pointer,
                    gimli::AArch64::X29 => self.script.frame_record,
                    _ => None,
                };
                base == Some(slot - offset)
            }
            (Place::Slot(slot), &Operation::FrameOffset { offset }) => {
                self.script.frame_record.or(stack_pointer) == Some(slot - offset)
            }
            _ => false,
        })
    }
}
