//! Reduces a function's MIR to a [`Script`]: a [`Line`] for each instruction or debug value.

use super::addresses::Addresses;
use super::names::Name;
use super::references::{Capture, Reference, References};
use crate::harness::corpus::Unit;
use crate::harness::machine::Machine;
use crate::harness::registers::Register;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use varloc_expr::Expr;
use varloc_ir::machine::{
    InstId, InstructionFlags, MachineFunction, MemoryBase, Operand, StackKind,
};
use varloc_ir::{Key, MdId, Metadata};

pub(crate) struct Script {
    pub(crate) name: String,
    /// False for a function that the compiler made up.
    pub(super) is_described: bool,
    /// One for each instruction of the MIR.
    pub(crate) lines: Vec<Line>,
    /// By the last line of each block, the first lines of its successors.
    edges: HashMap<usize, Vec<usize>>,
    /// The index of the line whose code starts at each offset.
    pub(super) by_offset: HashMap<u64, usize>,
    /// Each inlined instance of a variable that has a debug value or a home in the frame.
    pub(crate) variables: Vec<Variable>,
    /// The offsets of the code in each scope, with the scopes inside it.
    pub(super) scopes: HashMap<Scope, Vec<u64>>,
    pub(super) homes: Vec<Home>,
    /// The spill slots, from the stack pointer on entry.
    pub(super) spill_slots: Vec<Range<i64>>,
    /// The bytes that the prologue allocates, if the stack pointer then stays where it is.
    pub(crate) frame_bytes: Option<u64>,
    /// The DWARF number of the stack pointer.
    pub(crate) stack_pointer: u16,
    /// Where AArch64's frame pointer points, from the stack pointer on entry: at its own saved value.
    pub(crate) frame_record: Option<i64>,
    /// The values that debug values refer to, by the line that defines them.
    pub(super) captures: HashMap<usize, Vec<Capture>>,
}

pub(crate) struct Variable {
    pub(crate) name: Name,
    pub(super) bytes: usize,
    pub(super) scope: Scope,
    /// Its number, if it is a parameter.
    pub(super) parameter: Option<u64>,
}

/// One inlined instance of a scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    node: Option<MdId>,
    inlined_at: Option<MdId>,
}

/// Some bytes of a variable that are in one place of the frame throughout.
pub(super) struct Home {
    /// An index into [`Script::variables`].
    pub(super) variable: usize,
    pub(super) bytes: Range<usize>,
    /// From the stack pointer on entry, unless the judge cannot tell.
    pub(super) offset: Option<i64>,
}

pub(crate) enum Line {
    Code(Code),
    Assign(Assignment),
    Empty,
}

pub(crate) struct Code {
    pub(crate) bytes: Range<u64>,
    pub(crate) is_call: bool,
    pub(super) is_return: bool,
    pub(super) is_prologue: bool,
    /// Whether the prologue is still to finish, or an epilogue has begun.
    pub(super) lacks_frame: bool,
    /// The registers that a call takes.
    pub(super) arguments: Vec<Register>,
    pub(crate) defs: Vec<u16>,
    /// Whether it is one of ARM's that run only on a condition.
    pub(crate) is_predicated: bool,
    pub(crate) slots: Vec<SlotAccess>,
    pub(crate) ends_block: bool,
    /// The first lines of the blocks that it may branch to.
    pub(super) targets: Vec<usize>,
}

pub(crate) struct SlotAccess {
    /// From the stack pointer on entry.
    pub(crate) offset: i64,
    pub(crate) is_store: bool,
    /// The register that goes there, in a store of several.
    merged: Option<u16>,
}

/// A store that LLVM moved below the debug value which names its slot.
pub(super) enum PendingSpill {
    /// The register has the value already.
    Register(u16),
    /// The slot has it once this line has run.
    Line(usize),
}

pub(crate) struct Assignment {
    /// An index into [`Script::variables`].
    pub(crate) variable: usize,
    pub(super) expr: Expr,
    pub(super) inputs: Vec<Input>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Input {
    Register(Register),
    Reference(Reference),
    /// What a reference has been found to stand for, and its width.
    Captured(u128, u32),
    Constant(u128),
    /// `$noreg`: the variable has no value.
    Nothing,
    /// Something that the judge cannot read.
    Unknown,
}

pub(crate) fn read(unit: &Unit) -> Result<Vec<Script>> {
    read_linked(unit, None)
}

/// With the addresses that the unit has in an executable.
pub(super) fn read_linked(unit: &Unit, executable: Option<&Path>) -> Result<Vec<Script>> {
    let (machine, addresses) = (Machine::of(&unit.peer)?, Addresses::of(unit, executable)?);
    let text = std::fs::read_to_string(&unit.mir)?;
    let file = varloc_text::read_mir(&text)?;
    let script = |function: &MachineFunction| {
        Script::new(&file.module.metadata, machine, function, &addresses.place(function)?)
            .with_context(|| format!("{} has an instruction that is not understood", function.name))
    };
    file.functions.iter().map(script).collect()
}

impl Line {
    pub(crate) fn code(&self) -> Option<&Code> {
        if let Line::Code(code) = self { Some(code) } else { None }
    }
}

impl Script {
    fn new(
        metadata: &Metadata,
        machine: Machine,
        function: &MachineFunction,
        code: &[Range<u64>],
    ) -> Option<Script> {
        let slots = function.stack.values().iter().filter(|slot| slot.kind == StackKind::SpillSlot);
        let starts =
            slots.map(|it| (it.offset + machine.registers.return_address_bytes() as i64, it.size));
        let is_realigned = function.frame.max_alignment > u64::from(machine.address_bits / 4);
        let is_fixed = !is_realigned
            && function.stack.values().iter().all(|it| it.kind != StackKind::VariableSized);
        let mut references = References::new(function, machine);
        let saved_frame_pointer =
            function.stack.values().iter().find(|it| it.callee_saved_register == Some("fp"));
        let mut script = Script {
            name: function.name.to_string(),
            is_described: function.subprogram.is_some(),
            lines: Vec::new(),
            edges: edges(function),
            by_offset: HashMap::new(),
            variables: Vec::new(),
            scopes: HashMap::new(),
            homes: Vec::new(),
            spill_slots: starts.map(|(start, size)| start..start + size as i64).collect(),
            frame_bytes: is_fixed.then_some(function.frame.stack_size),
            stack_pointer: machine.registers.stack_pointer(),
            frame_record: saved_frame_pointer.map(|it| it.offset),
            captures: HashMap::new(),
        };
        let (mut variables, mut instances) = (Vec::new(), HashMap::new());
        let mut instance = |variable, location| {
            let inlined_at = metadata.location(location)?.inlined_at;
            Some(*instances.entry((variable, inlined_at)).or_insert_with(|| {
                variables.push(describe(metadata, variable, inlined_at));
                variables.len() - 1
            }))
        };
        for object in function.stack.values() {
            for home in &object.variables {
                let expr = metadata.expr(home.expression)?;
                let bits = 0..metadata.variable_bits(home.variable).unwrap_or(0);
                let bits = expr.fragment().map_or(bits, |it| it.offset..it.end());
                let start = object.offset + machine.registers.return_address_bytes() as i64;
                let is_known = object.fixed || !is_realigned;
                script.homes.push(Home {
                    variable: instance(home.variable, home.location)?,
                    bytes: bits.start as usize / 8..bits.end.div_ceil(8) as usize,
                    offset: (is_known && expr.ops().is_empty()).then_some(start),
                });
            }
        }
        for (id, instruction) in function.instructions.iter() {
            let line =
                if matches!(instruction.opcode, "DBG_VALUE" | "DBG_VALUE_LIST" | "DBG_INSTR_REF") {
                    let (variable, expr, operands) = debug_value(metadata, function, id)?;
                    let inputs = operands.iter().map(|&operand| match operand {
                        Operand::InstrRef(value) => {
                            references.resolve(value, id).map_or(Input::Nothing, Input::Reference)
                        }
                        _ => input(operand, machine),
                    });
                    let inputs = inputs.collect();
                    let variable = instance(variable, instruction.debug_location?)?;
                    Line::Assign(Assignment { variable, expr, inputs })
                } else if code[id.index()].is_empty() {
                    Line::Empty
                } else {
                    let bytes = code[id.index()].clone();
                    for scope in scopes(metadata, instruction.debug_location) {
                        script.scopes.entry(scope).or_default().push(bytes.start);
                    }
                    script.by_offset.insert(bytes.start, id.index());
                    Line::Code(instruction_code(function, machine, id, bytes))
                };
            script.lines.push(line);
        }
        script.variables = variables;
        script.captures = references.captures;
        Some(script)
    }

    /// The store below an assignment that is about to fill its slot, which until then holds something else.
    pub(super) fn pending_spill(&self, assignment: usize, slot: i64) -> Option<PendingSpill> {
        let mut written = Vec::new();
        for (index, line) in self.lines.iter().enumerate().skip(assignment) {
            let Line::Code(code) = line else { continue };
            if let Some(access) = code.slots.iter().find(|it| it.offset == slot) {
                let before = self.lines[..assignment].iter().rev().filter_map(Line::code);
                let mut region = before.take_while(|it| !it.is_call && !it.ends_block).peekable();
                let is_first = region.peek().is_none();
                let earlier = region.flat_map(|it| &it.slots).find(|it| it.offset == slot);
                let is_filled = is_first || earlier.is_some_and(|it| it.is_store);
                return match access.merged {
                    Some(it) if !written.contains(&it) => Some(PendingSpill::Register(it)),
                    None if is_filled || !access.is_store => None,
                    _ => Some(PendingSpill::Line(index)),
                };
            }
            if code.is_call || code.ends_block {
                break;
            }
            written.extend(&code.defs);
        }
        None
    }

    /// The lines that can come next.
    pub(crate) fn successors(&self, line: usize) -> Vec<usize> {
        self.edges.get(&line).cloned().unwrap_or_else(|| vec![line + 1])
    }

    /// For each way from one line of code (or the entry) to another, the assignments and captures on it.
    pub(super) fn paths(&self, from: Option<usize>, to: usize) -> Vec<Vec<usize>> {
        let mut starts = vec![from.map_or(0, |line| line + 1)];
        if let Some(Line::Code(code)) = from.map(|line| &self.lines[line]) {
            starts.extend(&code.targets);
        }
        let is_code = |line: usize| matches!(self.lines[line], Line::Code(_));
        let matters = |line: &usize| {
            matches!(self.lines[*line], Line::Assign(_)) || self.captures.contains_key(line)
        };
        let mut paths: Vec<Vec<usize>> = starts
            .into_iter()
            .filter(|&start| start <= to && !(start..to).any(is_code))
            .map(|start| (start..to).filter(matters))
            .map(Iterator::collect)
            .collect();
        paths.dedup();
        paths
    }
}

fn edges(function: &MachineFunction) -> HashMap<usize, Vec<usize>> {
    let blocks = function.blocks.values().iter().filter_map(|block| {
        let successors = block.successors.iter().flatten();
        let starts = successors.map(|&it| function.blocks[it].instructions.range().start);
        let starts = starts.filter(|&start| start < function.instructions.len());
        Some((block.instructions.range().last()?, starts.collect()))
    });
    blocks.collect()
}

fn instruction_code(
    function: &MachineFunction,
    machine: Machine,
    id: InstId,
    bytes: Range<u64>,
) -> Code {
    let opcode = function.instructions[id].opcode;
    let is_return = opcode.ends_with("RET") || opcode == "RET64";
    let registers = function.operands(id).iter().filter_map(|operand| operand.as_register());
    let own =
        function.blocks.values().iter().find(|it| it.instructions.range().contains(&id.index()));
    let mut rest = id.index() + 1..own.map_or(0, |block| block.instructions.range().end);
    let block = own.map_or(0..0, |block| block.instructions.range());
    let any = |mut ids: Range<usize>, flag| {
        ids.any(|it| function.instructions[InstId::new(it)].flags.contains(flag))
    };
    let lacks_frame = any(id.index()..block.end, InstructionFlags::FRAME_SETUP)
        || any(block.start..id.index(), InstructionFlags::FRAME_DESTROY);
    let mut code = Code {
        bytes,
        lacks_frame,
        is_call: opcode.contains("TAILJMP"),
        is_return,
        is_prologue: function.instructions[id].flags.contains(InstructionFlags::FRAME_SETUP),
        arguments: (registers.clone().filter(|it| it.is_implicit() && !it.is_def()))
            .filter_map(|it| machine.registers.named(it.name()))
            .collect(),
        is_predicated: (registers.clone())
            .any(|it| it.name() == "cpsr" && !it.is_def() && !it.is_implicit()),
        defs: registers
            .filter(|it| it.is_def())
            .filter_map(|it| Some(machine.registers.named(it.name())?.number))
            .collect(),
        slots: if machine != Machine::X86 { slots(function, machine, id) } else { Vec::new() },
        ends_block: rest
            .all(|it| function.instructions[InstId::new(it)].opcode.starts_with("DBG_")),
        targets: Vec::new(),
    };
    let mut blocks = Vec::new();
    for operand in function.operands(id) {
        match *operand {
            Operand::RegisterMask(_) | Operand::CustomRegisterMask(_) => code.is_call = true,
            Operand::Block(block) => blocks.push(block),
            _ => {}
        }
    }
    // A jump through a table or a register names no block.
    if blocks.is_empty() && ["BX", "BR", "TB", "JMP64"].iter().any(|it| opcode.contains(it)) {
        blocks.extend(own.into_iter().flat_map(|block| block.successors.iter().flatten()));
    }
    code.targets.extend(blocks.iter().map(|&to| function.blocks[to].instructions.range().start));
    code
}

fn slots(function: &MachineFunction, machine: Machine, id: InstId) -> Vec<SlotAccess> {
    let accesses = function.memory_operands(id);
    let offsets = accesses.iter().filter_map(|access| match access.base {
        MemoryBase::Object(object) => Some(function.stack[object].offset + access.offset),
        _ => None,
    });
    let mut offsets: Vec<_> = offsets.collect();
    offsets.sort_unstable();
    let named = function.operands(id).iter().filter_map(|operand| operand.as_register());
    let named = named.filter(|it| !it.is_implicit() && !it.is_def());
    let mut stored: Vec<_> =
        named.filter_map(|it| Some(machine.registers.named(it.name())?.number)).collect();
    // A store of two registers names its base last, and one of a list names it first.
    if ["STRD", "STP"].iter().any(|it| function.instructions[id].opcode.contains(it)) {
        stored.pop();
    } else if !stored.is_empty() {
        stored.remove(0);
        stored.sort_unstable();
    }
    let is_merged = stored.len() > 1 && stored.len() == offsets.len() && accesses[0].store;
    let registers =
        stored.into_iter().filter(|_| is_merged).map(Some).chain(std::iter::repeat(None));
    let access = |(offset, merged)| SlotAccess { offset, is_store: accesses[0].store, merged };
    offsets.into_iter().zip(registers).map(access).collect()
}

fn debug_value<'f, 'a>(
    metadata: &Metadata,
    function: &'f MachineFunction<'a>,
    id: InstId,
) -> Option<(MdId, Expr, &'f [Operand<'a>])> {
    let (variable, expr, operands, indirect) = match function.operands(id) {
        [Operand::Metadata(variable), Operand::Metadata(expr), operands @ ..] => {
            (variable, expr, operands, false)
        }
        all @ [_, flag, Operand::Metadata(variable), Operand::Metadata(expr)] => {
            (variable, expr, &all[..1], flag.as_immediate().is_some())
        }
        _ => return None,
    };
    let expr = metadata.expr(*expr)?;
    let expr = if indirect { expr.indirect() } else { expr.clone() };
    Some((*variable, expr, operands))
}

fn input(operand: Operand, machine: Machine) -> Input {
    let known = match operand {
        Operand::NoRegister => Some(Input::Nothing),
        Operand::Immediate(value) => Some(Input::Constant(value as u128)),
        Operand::Typed(constant) => constant
            .float_encoding()
            .or(constant.as_int().map(|it| it as u128))
            .map(Input::Constant),
        Operand::Register(register) if machine.registers.is_zero(register.name()) => {
            Some(Input::Constant(0))
        }
        Operand::Register(register) => {
            machine.registers.named(register.name()).map(Input::Register)
        }
        _ => None,
    };
    known.unwrap_or(Input::Unknown)
}

/// The scope of a debug location, and all those around it.
fn scopes(metadata: &Metadata, location: Option<MdId>) -> impl Iterator<Item = Scope> {
    let read = |at: Option<MdId>| metadata.location(at?);
    std::iter::successors(read(location), move |inner| read(inner.inlined_at)).flat_map(|at| {
        let nodes = std::iter::successors(Some(metadata.node(at.scope)), |it| it.child(Key::Scope));
        nodes.map(|node| Scope { node: Some(node.id()), inlined_at: at.inlined_at })
    })
}

fn describe(metadata: &Metadata, variable: MdId, inlined_at: Option<MdId>) -> Variable {
    let node = metadata.node(variable);
    let call = |at: Option<MdId>| metadata.location(at?);
    let calls = std::iter::successors(call(inlined_at), |inner| call(inner.inlined_at));
    let mut calls: Vec<_> = calls.map(|call| (call.line.into(), call.column.into())).collect();
    calls.reverse();
    let name = Name::spell(node.string(Key::Name), node.uint(Key::Arg));
    let mut types = std::iter::successors(node.child(Key::Type), |ty| ty.child(Key::BaseType));
    let bits = types.find_map(|ty| ty.uint(Key::Size)).unwrap_or(0);
    Variable {
        name: Name { name, line: node.uint(Key::Line).unwrap_or(0), calls },
        bytes: bits.div_ceil(8) as usize,
        scope: Scope { node: node.reference(Key::Scope), inlined_at },
        parameter: node.uint(Key::Arg),
    }
}
