//! Resolves the operands of `DBG_INSTR_REF` to the instructions that define them.

use crate::harness::machine::Machine;
use crate::harness::registers::Register;
use std::collections::HashMap;
use varloc_ir::machine::{BlockId, InstId, InstrRef, MachineFunction, MemoryBase, Operand};

/// A value that a line leaves somewhere, to be noted as the line is passed.
#[derive(Clone, Copy)]
pub(super) struct Capture {
    pub(super) value: InstrRef,
    pub(super) source: Source,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Register(Register),
    /// From the stack pointer on entry.
    Slot {
        offset: i64,
        bytes: u8,
    },
}

/// Some bits of a captured value.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reference {
    pub(super) value: InstrRef,
    pub(super) shift: u32,
    pub(super) bits: u32,
    /// Whether it can be reached without running its def, and so means the next run of that.
    pub(super) is_early: bool,
}

pub(super) struct References<'f, 'a> {
    function: &'f MachineFunction<'a>,
    machine: Machine,
    numbered: HashMap<u32, Vec<InstId>>,
    /// By a def's block: the blocks that the entry reaches without going through it.
    bypassing: HashMap<BlockId, Vec<bool>>,
    pub(super) captures: HashMap<usize, Vec<Capture>>,
}

impl<'f, 'a> References<'f, 'a> {
    pub(super) fn new(function: &'f MachineFunction<'a>, machine: Machine) -> Self {
        let mut numbered = HashMap::<_, Vec<_>>::new();
        for (id, instruction) in function.instructions.iter() {
            let phi = (instruction.opcode == "DBG_PHI").then(|| function.operands(id)[1]);
            let phi = phi.and_then(|it| Some(it.as_immediate()? as u32));
            if let Some(number) = phi.or(instruction.debug_instr_number) {
                numbered.entry(number).or_default().push(id);
            }
        }
        References {
            function,
            machine,
            numbered,
            bypassing: HashMap::new(),
            captures: HashMap::new(),
        }
    }

    /// `None` if the value is gone.
    pub(super) fn resolve(&mut self, value: InstrRef, user: InstId) -> Option<Reference> {
        if let Some(moved) = self.function.substitutions.iter().find(|it| it.from == value) {
            let whole = self.resolve(moved.to, user)?;
            let (shift, bits) = match moved.subregister {
                1 => (0, 8),
                2 => (8, 8),
                4 => (0, 16),
                6 => (0, 32),
                _ => (0, 128),
            };
            return Some(Reference {
                shift: whole.shift + shift,
                bits: whole.bits.min(bits),
                ..whole
            });
        }
        let mut reference = Reference { value, shift: 0, bits: 0, is_early: false };
        for def in self.numbered.get(&value.instruction)?.clone() {
            let source = self.source(def, value.operand)?;
            reference.bits = match source {
                Source::Register(register) => register.bits,
                Source::Slot { bytes, .. } => u32::from(bytes) * 8,
            };
            let captures = self.captures.entry(def.index()).or_default();
            if captures.iter().all(|it| it.value != value) {
                captures.push(Capture { value, source });
            }
            let is_phi = self.function.instructions[def].opcode == "DBG_PHI";
            reference.is_early = !is_phi && !self.dominates(def, user);
        }
        Some(reference)
    }

    fn source(&self, def: InstId, operand: u32) -> Option<Source> {
        let function = self.function;
        let slot = |object, bytes| {
            let offset = function.stack[object].offset
                + self.machine.registers.return_address_bytes() as i64;
            Some(Source::Slot { offset, bytes })
        };
        let at = if function.instructions[def].opcode == "DBG_PHI" { 0 } else { operand as usize };
        match (function.operands(def).get(at), function.memory_operands(def)) {
            (Some(Operand::Register(it)), _) => {
                self.machine.registers.named(it.name()).map(Source::Register)
            }
            (Some(&Operand::Stack(object)), _) => {
                slot(object, (function.operands(def).get(2)?.as_immediate()? / 8) as u8)
            }
            (None, [access, ..]) => match access.base {
                MemoryBase::Object(object) => slot(object, access.size? as u8),
                _ => None,
            },
            _ => None,
        }
    }

    fn dominates(&mut self, def: InstId, user: InstId) -> bool {
        let blocks = &self.function.blocks;
        let [home, used] = [def, user].map(|inst| {
            let ends_before =
                |it: &varloc_ir::machine::Block| it.instructions.range().end <= inst.index();
            BlockId::new(blocks.values().partition_point(ends_before))
        });
        if home == used {
            return def < user;
        }
        let reached = self.bypassing.entry(home).or_insert_with(|| {
            let (mut reached, mut pending) = (vec![false; blocks.len()], vec![BlockId::new(0)]);
            while let Some(block) = pending.pop() {
                if block != home && !std::mem::replace(&mut reached[block.index()], true) {
                    pending.extend(blocks[block].successors.iter().flatten());
                }
            }
            reached
        });
        !reached[used.index()]
    }
}
