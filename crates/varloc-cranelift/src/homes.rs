//! Where each value is at each address: `varloc-live`, with the optimized function's values as
//! its variables.

use crate::graph::Node;
use crate::seeds::{Seed, Sower, frame_bytes};
use crate::x86::{self, Effect, Instruction};
use cranelift_codegen::ir::{self, Value};
use cranelift_codegen::isa::CallConv;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use varloc_core::source::Argument;
use varloc_core::{Location, Operand, ScopeId, Source, VariableId};
use varloc_expr::Expr;
use varloc_live::{Block, Input, Inst, Machine, Options, Place, Position, Sink};

#[derive(Default)]
pub(crate) struct Homes {
    /// Each node's places, in order and disjoint.
    present: FxHashMap<Node, Vec<Home>>,
    /// The same for the places that a debugger has to ask the caller about.
    on_entry: FxHashMap<Node, Vec<Home>>,
    /// By the index of the call instruction.
    pub(crate) arguments: FxHashMap<usize, Vec<Argument>>,
}

pub(crate) struct Home {
    pub(crate) code: Range<u64>,
    pub(crate) operand: Operand,
}

impl Homes {
    pub(crate) fn find(sower: &Sower<'_>, use_ranges: bool) -> Homes {
        let host = Host::new(sower, sower.seeds(use_ranges));
        let mut machine = Machine::new(&sower.registers.file);
        // After a tail call, the caller's arguments were another function's.
        if sower.compiled.optimized.signature.call_conv != CallConv::Tail {
            machine.entry_values = &sower.registers.arguments;
        }
        let output = varloc_live::analyze(&host, &machine, &Options::default());
        debug_assert!(output.is_ok(), "{output:?}");
        let output = output.unwrap_or_default();

        let mut homes = Homes::default();
        for range in output.ranges {
            let node = sower.graph.node(host.values[range.variable.index()]);
            let (Some(node), [operand]) = (node, &range.location.operands[..]) else { continue };
            let homes = if asks_caller(operand) { &mut homes.on_entry } else { &mut homes.present };
            let code = host.address(range.start)..host.address(range.end);
            homes.entry(node).or_default().push(Home { code, operand: operand.clone() });
        }
        homes.present.values_mut().chain(homes.on_entry.values_mut()).for_each(make_disjoint);
        for argument in output.arguments {
            let (register, value) = (argument.register, Location::of(argument.value));
            let call = argument.inst.index() / 2;
            homes.arguments.entry(call).or_default().push(Argument { register, value });
        }
        homes
    }

    /// The node's home at the address, or else its next one.
    pub(crate) fn next(&self, node: Node, address: u64, on_entry: bool) -> Option<&Home> {
        let homes = if on_entry { &self.on_entry } else { &self.present }.get(&node)?;
        homes.get(homes.partition_point(|home| home.code.end <= address))
    }
}

fn asks_caller(operand: &Operand) -> bool {
    match &operand.source {
        Source::Parts(parts) => parts.iter().any(asks_caller),
        source => matches!(source, Source::EntryValue(_)),
    }
}

/// Several values of a class can have homes at once, and any of them will do.
fn make_disjoint(homes: &mut Vec<Home>) {
    homes.sort_by_key(|home| home.code.start);
    let mut covered = 0;
    homes.retain_mut(|home| {
        home.code.start = home.code.start.max(covered);
        covered = covered.max(home.code.end);
        !home.code.is_empty()
    });
}

/// Each machine instruction is two to the analysis: a marker with the seeds, then itself.
struct Host<'a> {
    sower: &'a Sower<'a>,
    seeds: Vec<Seed>,
    /// The values that have seeds, sorted. An index is a variable.
    values: Vec<Value>,
    /// The offsets of spill slots and arguments. Other frame memory is the program's.
    slots: FxHashSet<i32>,
}

impl<'a> Host<'a> {
    fn new(sower: &'a Sower<'a>, seeds: Vec<Seed>) -> Self {
        let mut values: Vec<_> = seeds.iter().map(|seed| seed.value).collect();
        values.sort_unstable();
        values.dedup();
        let spilled = sower.compiled.code.value_labels_ranges.values().flatten();
        let spilled = spilled.filter_map(|range| match range.loc {
            cranelift_codegen::LabelValueLoc::CFAOffset(offset) => offset.try_into().ok(),
            cranelift_codegen::LabelValueLoc::Reg(_) => None,
        });
        let seeded = seeds.iter().filter_map(|seed| frame_bytes(seed.place)?.start.try_into().ok());
        Host { sower, slots: spilled.chain(seeded).collect(), seeds, values }
    }

    fn address(&self, position: Position) -> u64 {
        let instructions = &self.sower.code.instructions;
        match instructions.get(position.inst().index() / 2) {
            Some(instruction) => position.address(instruction.bytes.clone()),
            None => instructions.last().map_or(0, |last| last.bytes.end),
        }
    }

    fn bind_seeds(&self, instruction: usize, sink: &mut Sink) {
        let first = self.seeds.partition_point(|seed| seed.instruction < instruction);
        for seed in self.seeds[first..].iter().take_while(|it| it.instruction == instruction) {
            let variable = VariableId::new(self.values.partition_point(|&it| it < seed.value));
            sink.bind(variable, &Expr::default(), [Input::place(seed.place, seed.bits)]);
        }
    }

    fn run(&self, effect: &Effect, sink: &mut Sink) {
        let is_followed = |place| match place {
            Place::Stack { offset, .. } => self.slots.contains(&offset),
            _ => true,
        };
        match *effect {
            Effect::Add { to, .. } if !is_followed(to) => {
                frame_bytes(to).into_iter().for_each(|bytes| sink.clobber_stack(bytes));
            }
            Effect::Add { to, from, .. } if !is_followed(from) => sink.def(to),
            Effect::Add { to, from, addend } => sink.add(to, from, addend),
            Effect::Constant { to, value } => sink.constant(Place::Reg(to), value),
            Effect::Def(register) => sink.def(Place::Reg(register)),
            Effect::Store(ref bytes) => sink.clobber_stack(bytes.clone()),
        }
    }

    fn call(&self, instruction: &Instruction, sink: &mut Sink) {
        let (dfg, registers) = (&self.sower.compiled.optimized.dfg, self.sower.registers);
        // A call with no signature is to the runtime, or to the stack probe.
        let signature = instruction.origin.and_then(|call| dfg.call_signature(call));
        let signature = signature.map(|signature| &dfg.signatures[signature]);
        for register in signature.iter().flat_map(|it| x86::argument_registers(it, registers)) {
            sink.argument(register);
        }
        let can_throw = instruction.origin.is_some_and(|it| dfg.insts[it].opcode().is_branch());
        let saves_nothing = |signature: &ir::Signature| match signature.call_conv {
            CallConv::SystemV => false,
            convention => can_throw || convention == CallConv::Winch,
        };
        let saves_nothing = signature.is_some_and(saves_nothing);
        sink.clobber(if saves_nothing { &registers.all } else { &registers.volatile });
        sink.call();
    }
}

impl varloc_live::Function for Host<'_> {
    fn block_count(&self) -> usize {
        self.sower.code.blocks.len()
    }

    fn instructions(&self, block: Block) -> Range<Inst> {
        let own = &self.sower.code.blocks[block].instructions;
        Inst::new(own.start * 2)..Inst::new(own.end * 2)
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.sower.code.blocks[block].successors
    }

    fn variable_count(&self) -> usize {
        self.values.len()
    }

    fn effects(&self, inst: Inst, sink: &mut Sink) {
        if is_marker(inst) {
            return self.bind_seeds(inst.index() / 2, sink);
        }
        let instruction = &self.sower.code.instructions[inst.index() / 2];
        instruction.effects.iter().for_each(|effect| self.run(effect, sink));
        if instruction.is_call {
            self.call(instruction, sink);
        }
    }

    fn instruction_scope(&self, inst: Inst) -> Option<ScopeId> {
        (!is_marker(inst)).then_some(ScopeId::new(0))
    }
}

fn is_marker(inst: Inst) -> bool {
    inst.index().is_multiple_of(2)
}
