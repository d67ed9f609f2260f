//! Finds where each value is at each address, by running `varloc-live` with the optimized
//! function's values as its variables.

use crate::code::Instruction;
use crate::known_locations::{DecodedFunction, KnownLocation, frame_bytes, known_locations};
use crate::target;
use cranelift_codegen::ir::{self, Value};
use cranelift_codegen::isa::CallConv;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use varloc_core::source::Argument;
use varloc_core::{Location, RegisterSet, ScopeId, VariableId};
use varloc_expr::Expr;
use varloc_live::{Block, Input, Inst, Machine, Options, Place, Position, Sink};
use varloc_source::Places;
use varloc_target::{Effect, Storage};

/// The places that are of use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holders {
    /// Only those that hold a value itself.
    Exact,
    /// Those that hold it plus a constant too.
    Offset,
}

#[derive(Default)]
pub(crate) struct ValueLocations {
    pub(crate) places: Places,
    /// By the index of the call instruction.
    pub(crate) arguments: FxHashMap<usize, Vec<Argument>>,
}

impl ValueLocations {
    pub(crate) fn find(
        function: &DecodedFunction<'_>,
        use_ranges: bool,
        holders: Holders,
    ) -> ValueLocations {
        let host = Host::new(function, known_locations(function, use_ranges), holders);
        let mut machine = Machine::new(function.target.registers());
        // After a tail call, the caller's arguments were another function's.
        if function.compiled.optimized.signature.call_conv != CallConv::Tail {
            machine.entry_values = &function.target.convention().arguments;
        }
        // Values are computed from each other later, in the graph.
        let mut options = Options::default();
        options.recomputes = false;
        let output = varloc_live::analyze(&host, &machine, &options);
        debug_assert!(output.is_ok(), "{output:?}");
        let output = output.unwrap_or_default();

        let places = output.ranges.iter().filter_map(|range| {
            let node = function.classes.node(host.values[range.variable.index()])?;
            let [operand] = &range.location.operands[..] else { return None };
            Some((node, host.address(range.start)..host.address(range.end), operand.clone()))
        });
        let mut locations =
            ValueLocations { places: places.collect(), ..ValueLocations::default() };
        for argument in output.arguments {
            let (register, value) = (argument.register, Location::of(argument.value));
            let call = argument.inst.index() / 2;
            locations.arguments.entry(call).or_default().push(Argument { register, value });
        }
        locations
    }
}

/// The function as `varloc-live` reads it. Each machine instruction becomes two: a marker that
/// binds the known locations, and then the instruction itself.
struct Host<'a> {
    function: &'a DecodedFunction<'a>,
    known: Vec<KnownLocation>,
    /// The values that have known locations, sorted. An index is a variable of the analysis.
    values: Vec<Value>,
    /// The offsets of spill slots and arguments. Other frame memory is the program's.
    slots: FxHashSet<i32>,
    all_registers: RegisterSet,
    holders: Holders,
}

impl<'a> Host<'a> {
    fn new(function: &'a DecodedFunction<'a>, known: Vec<KnownLocation>, holders: Holders) -> Self {
        let mut values: Vec<_> = known.iter().map(|location| location.value).collect();
        values.sort_unstable();
        values.dedup();
        let spilled = function.compiled.code.value_labels_ranges.values().flatten();
        let spilled = spilled.filter_map(|range| match range.loc {
            cranelift_codegen::LabelValueLoc::CFAOffset(offset) => offset.try_into().ok(),
            cranelift_codegen::LabelValueLoc::Reg(_) => None,
        });
        let known_slots =
            known.iter().filter_map(|location| frame_bytes(location.place)?.start.try_into().ok());
        let all_registers = RegisterSet::all_but(function.target.registers(), []);
        Host {
            function,
            slots: spilled.chain(known_slots).collect(),
            known,
            values,
            all_registers,
            holders,
        }
    }

    fn address(&self, position: Position) -> u64 {
        let instructions = &self.function.code.instructions;
        match instructions.get(position.inst().index() / 2) {
            Some(instruction) => position.address(instruction.bytes.clone()),
            None => instructions.last().map_or(0, |last| last.bytes.end),
        }
    }

    fn bind_known(&self, instruction: usize, sink: &mut Sink) {
        let first = self.known.partition_point(|location| location.instruction < instruction);
        for location in self.known[first..].iter().take_while(|it| it.instruction == instruction) {
            let variable = VariableId::new(self.values.partition_point(|&it| it < location.value));
            sink.bind(
                variable,
                &Expr::default(),
                [Input::place(place(location.place), location.bits)],
            );
        }
    }

    fn run(&self, effect: &Effect, sink: &mut Sink) {
        let is_tracked = |storage| match storage {
            Storage::Stack { offset, .. } => self.slots.contains(&offset),
            _ => true,
        };
        match *effect {
            Effect::Add { to, .. } if !is_tracked(to) => {
                frame_bytes(to).into_iter().for_each(|bytes| sink.clobber_stack(bytes));
            }
            Effect::Add { to, from, .. } if !is_tracked(from) => sink.def(place(to)),
            Effect::Add { to, addend, .. } if addend != 0 && self.holders == Holders::Exact => {
                sink.def(place(to))
            }
            Effect::Add { to, from, addend } => sink.add(place(to), place(from), addend),
            Effect::Constant { to, value } => sink.constant(Place::Reg(to), value),
            Effect::Def(register) => sink.def(Place::Reg(register)),
            Effect::Store(ref bytes) => sink.clobber_stack(bytes.clone()),
        }
    }

    fn call(&self, instruction: &Instruction, sink: &mut Sink) {
        let (dfg, target) = (&self.function.compiled.optimized.dfg, self.function.target);
        // A call with no signature is to the runtime, or to the stack probe.
        let signature = instruction.origin.and_then(|call| dfg.call_signature(call));
        let signature = signature.map(|signature| &dfg.signatures[signature]);
        for register in signature.iter().flat_map(|it| target::argument_registers(target, it)) {
            sink.argument(register);
        }
        let can_throw = instruction.origin.is_some_and(|it| dfg.insts[it].opcode().is_branch());
        let saves_nothing = |signature: &ir::Signature| match signature.call_conv {
            CallConv::SystemV => false,
            convention => can_throw || convention == CallConv::Winch,
        };
        let saves_nothing = signature.is_some_and(saves_nothing);
        // The other conventions overwrite no more than C's does.
        sink.clobber(if saves_nothing {
            &self.all_registers
        } else {
            &target.convention().clobbered
        });
        sink.call();
    }
}

impl varloc_live::Function for Host<'_> {
    fn block_count(&self) -> usize {
        self.function.code.blocks.len()
    }

    fn instructions(&self, block: Block) -> Range<Inst> {
        let own = &self.function.code.blocks[block].instructions;
        Inst::new(own.start * 2)..Inst::new(own.end * 2)
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.function.code.blocks[block].successors
    }

    fn variable_count(&self) -> usize {
        self.values.len()
    }

    fn effects(&self, inst: Inst, sink: &mut Sink) {
        if is_marker(inst) {
            return self.bind_known(inst.index() / 2, sink);
        }
        let instruction = &self.function.code.instructions[inst.index() / 2];
        instruction.effects.iter().for_each(|effect| self.run(effect, sink));
        if instruction.is_call {
            self.call(instruction, sink);
        }
    }

    fn instruction_scope(&self, inst: Inst) -> Option<ScopeId> {
        (!is_marker(inst)).then_some(ScopeId::new(0))
    }
}

fn place(storage: Storage) -> Place {
    match storage {
        Storage::Reg(register) => Place::Reg(register),
        Storage::Stack { offset, bytes } => Place::Stack { offset, bytes },
    }
}

fn is_marker(inst: Inst) -> bool {
    inst.index().is_multiple_of(2)
}
