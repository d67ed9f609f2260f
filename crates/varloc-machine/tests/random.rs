//! Seeded random functions, judged by running them.

use fastrand::Rng;
use std::collections::HashMap;
use varloc_core::{
    BlockId, InstId, Location, LocationRange, NodeId, Reg, RegisterSet, ScopeId, Source, StackId,
    VariableId,
};
use varloc_expr::Expr;
use varloc_live::{Input, Place};
use varloc_machine::facts::FunctionFacts;
use varloc_machine::{
    Assignments, Block, Call, CodeMap, Error, Function, Home, Instruction, ObjectAccess,
    ObjectKind, Scopes, StackObject, Variable, When,
};
use varloc_target::{Action, Address, Description, Flow, Layout, Pattern, Target};
use varloc_target_x86::X86;

const VARIABLES: usize = 3;
const SLOTS: i32 = 3;
const FRAME: i32 = 8 * SLOTS;
const BLOCK_LENGTH: usize = 6;
/// The bytes of each instruction.
const LENGTH: u32 = 4;

#[derive(Clone, Copy)]
struct Step {
    /// `None` for a call.
    action: Option<Action>,
    /// The variable that then gets this register's value.
    assigns: Option<(usize, Reg)>,
}

struct Program {
    steps: Vec<Step>,
    successors: Vec<Vec<usize>>,
}

struct Machine {
    x86: X86,
    sp: Reg,
    /// A callee saves the first.
    registers: [Reg; 4],
}

impl Machine {
    fn new() -> Machine {
        let x86 = X86::new();
        let registers = ["rbx", "rax", "rcx", "rdx"].map(|it| x86.registers().find(it).unwrap());
        Machine { sp: x86.abi().stack_pointer, x86, registers }
    }

    fn program(&self, rng: &mut Rng) -> Program {
        let blocks = rng.usize(1..6);
        let mut step = |_| {
            let [to, from, source] = [0; 3].map(|_| self.registers[rng.usize(..4)]);
            let address = Address { base: self.sp, offset: 8 * rng.i32(0..SLOTS) };
            let action = match rng.u8(..8) {
                0 => None,
                1 => Some(Action::Def(to)),
                2 | 3 => Some(Action::Add { to, from, addend: 0 }),
                4 => Some(Action::Load { to, address }),
                _ => Some(Action::Store { from, address }),
            };
            Step { action, assigns: (rng.u8(..4) == 0).then(|| (rng.usize(..VARIABLES), source)) }
        };
        let mut steps: Vec<_> = (0..blocks * BLOCK_LENGTH).map(&mut step).collect();
        let prologue = Action::Add { to: self.sp, from: self.sp, addend: -FRAME };
        steps[0].action = Some(prologue);
        let successors = |block| match block + 1 {
            next if next < blocks => vec![next, rng.usize(1..blocks)],
            _ => vec![],
        };
        Program { steps, successors: (0..blocks).map(successors).collect() }
    }

    fn describe(&self, program: &Program) -> (Function<'static>, Assignments) {
        let mut function = Function::new(Scopes::new(NodeId::new(0)));
        let mut assignments = Assignments::default();
        (function.frame.size, function.has_entry_values) = (FRAME as u64, false);
        for slot in 1..=SLOTS {
            function.frame.objects.push(StackObject::new(ObjectKind::Slot, (-8 * slot).into(), 8));
        }
        for index in 1..=VARIABLES {
            function.variables.push(Variable::new(NodeId::new(index), Scopes::FUNCTION));
        }
        for Step { action, assigns } in &program.steps {
            let mut description = Description::nothing();
            description.layout = Layout::One(Pattern { mask: 0, bits: 0 });
            description.flow = if action.is_some() { Flow::Next } else { Flow::Call };
            let inst = function.code.push(Instruction::new(&description), action.as_slice());
            if action.is_none() {
                let kept = [self.registers[0], self.sp];
                let clobbers = RegisterSet::all_but(self.x86.registers(), kept);
                function.code.add_call(Call::new(std::borrow::Cow::Owned(clobbers)));
            }
            if let Some((variable, reg)) = *assigns {
                let (variable, value) = (VariableId::new(variable), Place::Reg(reg));
                let mut then = assignments.at(When::After(inst));
                then.bind(variable, &Expr::default(), [Input::place(value, 64)]);
            }
        }
        for (block, successors) in program.successors.iter().enumerate() {
            let insts = block * BLOCK_LENGTH..(block + 1) * BLOCK_LENGTH;
            function.blocks.push(Block::new(insts, successors.iter().map(|&it| BlockId::new(it))));
        }
        (function, assignments)
    }

    fn analyze(
        &self,
        function: Function<'_>,
        assignments: &Assignments,
        map: CodeMap,
    ) -> Result<FunctionFacts, Error> {
        let traced = varloc_machine::trace(function, &self.x86)?;
        let ranges = varloc_machine::locate(&traced, assignments, &Default::default())?;
        varloc_machine::place(&traced, ranges, map)
    }
}

#[derive(Default)]
struct State {
    registers: HashMap<Reg, u64>,
    memory: HashMap<u64, u64>,
}

#[derive(Default, Debug)]
struct Counts {
    in_registers: usize,
    in_slots: usize,
    absent: usize,
}

fn at(ranges: &[LocationRange], pc: u64) -> Option<&Location> {
    ranges.iter().find(|it| (it.start..it.end).contains(&pc)).map(|it| &it.location)
}

/// Runs one path, and reads every variable before each instruction as a debugger would.
fn run(machine: &Machine, program: &Program, facts: &FunctionFacts, seed: u64, seen: &mut Counts) {
    let (mut rng, mut state) = (Rng::with_seed(seed), State::default());
    state.registers.extend(machine.registers.map(|reg| (reg, rng.u64(..))));
    state.registers.insert(machine.sp, 0x1000);
    let (mut truth, mut block) = ([None; VARIABLES], Some(0));
    for _ in 0..12 {
        let Some(current) = block else { return };
        for index in current * BLOCK_LENGTH..(current + 1) * BLOCK_LENGTH {
            let pc = index as u64 * u64::from(LENGTH);
            for (variable, truth) in facts.variables.values().iter().zip(truth) {
                let Some(location) = at(&variable.ranges, pc) else {
                    seen.absent += usize::from(truth.is_some());
                    continue;
                };
                assert_eq!(state.read(location, facts, pc, seen), truth, "seed {seed} at {pc}");
            }
            let Step { action, assigns } = program.steps[index];
            state.execute(machine, action, &mut rng);
            assigns.into_iter().for_each(|(id, reg)| truth[id] = Some(state.registers[&reg]));
        }
        block = rng.choice(program.successors[current].iter().copied());
    }
}

impl State {
    fn read(
        &self,
        it: &Location,
        facts: &FunctionFacts,
        pc: u64,
        seen: &mut Counts,
    ) -> Option<u64> {
        assert_eq!((it.operands.len(), it.operands[0].addend, &it.expr), (1, 0, &Expr::default()));
        match it.operands[0].source {
            Source::Register(reg) => {
                seen.in_registers += 1;
                Some(self.registers[&reg])
            }
            Source::Frame(offset) => {
                seen.in_slots += 1;
                let base = &at(&facts.frame_base, pc).expect("a frame base").operands[0];
                let Source::Register(reg) = base.source else { panic!("{base:?}") };
                let address = self.registers[&reg].wrapping_add_signed(base.addend + offset);
                Some(self.memory[&address])
            }
            ref other => panic!("{other:?}"),
        }
    }

    fn execute(&mut self, machine: &Machine, action: Option<Action>, rng: &mut Rng) {
        let State { registers, memory } = self;
        let place = |it: Address| registers[&it.base].wrapping_add_signed(it.offset.into());
        let (to, value) = match action {
            None => {
                return registers.extend(machine.registers[1..].iter().map(|&r| (r, rng.u64(..))));
            }
            Some(Action::Store { from, address }) => {
                memory.insert(place(address), registers[&from]);
                return;
            }
            Some(Action::Load { to, address }) => {
                (to, *memory.entry(place(address)).or_insert(rng.u64(..)))
            }
            Some(Action::Add { to, from, addend }) => {
                (to, registers[&from].wrapping_add_signed(addend.into()))
            }
            Some(other) => (other.written().unwrap(), rng.u64(..)),
        };
        registers.insert(to, value);
    }
}

fn map_of(program: &Program) -> CodeMap {
    CodeMap::of_lengths(program.steps.iter().map(|_| LENGTH))
}

#[test]
fn every_location_holds_the_value_last_assigned() {
    let (machine, mut seen) = (Machine::new(), Counts::default());
    for seed in 0..500 {
        let program = machine.program(&mut Rng::with_seed(seed));
        let (function, assignments) = machine.describe(&program);
        let facts = machine.analyze(function, &assignments, map_of(&program)).unwrap();
        run(&machine, &program, &facts, seed, &mut seen);
    }
    assert!(seen.in_slots > 1000 && seen.in_registers + seen.in_slots > seen.absent, "{seen:?}");
}

#[test]
fn a_description_that_names_what_is_not_there_is_an_error() {
    type Damage = fn(&mut Function<'_>, &mut Assignments, &mut CodeMap);
    const FAR: usize = 1000;
    let damages: [(&str, Damage); 13] = [
        ("block", |it, _, _| it.blocks.values_mut()[0].insts.end += FAR),
        ("successor", |it, _, _| it.blocks.values_mut()[0] = Block::new(0..6, [BlockId::new(FAR)])),
        ("target", |it, _, _| it.code.add_target(BlockId::new(FAR))),
        ("object", |it, _, _| {
            let object = StackId::new(FAR);
            it.code.add_access(ObjectAccess { object, reach: None, is_store: true });
        }),
        ("scope", |it, _, _| it.variables.values_mut()[0].scope = ScopeId::new(FAR)),
        ("home", |it, _, _| {
            let (variable, object) = (VariableId::new(0), StackId::new(FAR));
            it.homes.push(Home { variable, object, expr: Expr::default() });
        }),
        ("register", |it, _, map| {
            map.bytes.push(None);
            it.blocks.values_mut().last_mut().unwrap().insts.end += 1;
            let description = Description::nothing();
            it.code.push(Instruction::new(&description), &[Action::Def(Reg::new(60 * FAR))]);
        }),
        ("call", |it, _, map| {
            it.blocks.values_mut().last_mut().unwrap().insts.end += 1;
            let mut description = Description::nothing();
            description.flow = Flow::Call;
            it.code.push(Instruction::new(&description), &[]);
            map.bytes.push(None);
        }),
        ("moment", |_, it, _| {
            it.at(When::After(InstId::new(FAR))).unbind(VariableId::new(0), None);
        }),
        ("variable", |_, it, _| {
            it.at(When::After(InstId::new(0))).unbind(VariableId::new(FAR), None);
        }),
        ("short map", |_, _, it| *it = CodeMap::of_lengths([1])),
        ("map out of order", |_, _, it| it.bytes.values_mut().reverse()),
        ("map beyond its size", |_, _, it| it.size = 1),
    ];
    let machine = Machine::new();
    for (name, damage) in damages {
        for seed in 0..10 {
            let program = machine.program(&mut Rng::with_seed(seed));
            let (mut function, mut assignments) = machine.describe(&program);
            let mut map = map_of(&program);
            damage(&mut function, &mut assignments, &mut map);
            let result = machine.analyze(function, &assignments, map);
            assert!(result.is_err(), "{name}, seed {seed}");
        }
    }
}
