//! The concrete machine on which the checker runs a function's effects. Values are bytes, least
//! significant first.

use crate::body::Body;
use crate::sink::{Effect, Origin};
use crate::{EdgeFact, Input, Label, Machine, Place};
use fastrand::Rng;
use std::collections::BTreeMap;
use varloc_core::{
    Computation, IdVec, Location, Operand, Operator, Reg, Source, StepKind, Unit, VariableId,
};
use varloc_expr::{Evaluated, Expr, Fragment, Integer};

/// A store keeps the bytes within this distance that it does not write.
const NEAR: u64 = 1 << 16;

pub(super) struct Concrete<'a> {
    machine: &'a Machine<'a>,
    random: Rng,
    /// Values that a def often produces, so that edges with a fact can be taken.
    likely_values: Vec<u64>,
    units: IdVec<Unit, [u8; 8]>,
    units_on_entry: IdVec<Unit, [u8; 8]>,
    /// A byte that is absent gets a random value when it is first read.
    stack: BTreeMap<i64, u8>,
    /// The same for other memory, by address.
    heap: BTreeMap<u64, u8>,
    labels: BTreeMap<Label, Vec<u8>>,
    frame_base: u64,
    variables: IdVec<VariableId, Vec<(Binding, Inputs)>>,
}

/// The values that a bind read. An input from a label is replaced when that label is fulfilled.
type Inputs = Vec<Option<Input>>;

#[derive(Clone, PartialEq)]
struct Binding {
    expr: Expr,
    operands: Vec<Vec<u8>>,
}

impl<'a> Concrete<'a> {
    pub(super) fn new(machine: &'a Machine<'a>, body: &Body, mut random: Rng) -> Concrete<'a> {
        let facts = body.blocks.values().iter().filter_map(|block| Some(block.fact?.value));
        let likely_values: Vec<_> = if random.bool() { facts.collect() } else { Vec::new() };
        let units: IdVec<_, _> = (0..machine.registers.unit_count())
            .map(|_| word(&mut random, &likely_values))
            .collect();
        Concrete {
            machine,
            units_on_entry: units.clone(),
            units,
            stack: BTreeMap::new(),
            heap: BTreeMap::new(),
            labels: BTreeMap::new(),
            frame_base: random.u64(..),
            variables: vec![Vec::new(); body.variable_scopes.len()].into(),
            likely_values,
            random,
        }
    }

    pub(super) fn run(&mut self, effect: Effect, body: &Body) {
        match effect {
            Effect::Def(place) => self.write(place, &[]),
            Effect::Add { to, from, addend: 0 } if to == from => {}
            Effect::Add { to, from, addend } => {
                let value = self.read(from);
                self.write(to, &sum(&value, addend, value.len() as u32 * 8));
            }
            Effect::Constant { to, value } => {
                self.write(to, &sum(&value.to_le_bytes(), 0, self.bits(to)))
            }
            Effect::FrameAddress { to, offset } => {
                self.write(to, &self.frame_base.wrapping_add_signed(offset).to_le_bytes());
            }
            Effect::Compute { to, computation } => {
                let computation = &body.computations[computation as usize];
                let noise = self.random.u64(..).checked_shl(computation.bits()).unwrap_or(0);
                let value = self.compute(computation) | noise;
                self.write(to, &value.to_le_bytes());
            }
            Effect::Store { base, offset, bytes, from } => {
                let address = number(&self.register(base)).wrapping_add_signed(offset.into());
                let written = self.heap_addresses(address, bytes.into());
                // Only what is close by is sure to be another part of the same object.
                let word_bits = self.machine.registers.word_bits();
                let is_near = |at: u64| {
                    low(at.wrapping_sub(address).wrapping_add(NEAR), word_bits) < 2 * NEAR
                };
                self.heap.retain(|at, _| is_near(*at) && !written.contains(at));
                let value = from.map_or_else(Vec::new, |it| self.register(it));
                self.heap.extend(written.into_iter().zip(value));
            }
            Effect::ClobberMemory | Effect::Call => self.heap.clear(),
            Effect::Fulfil { label, place } => self.fulfil(label, place),
            Effect::Clobber(set) => {
                for unit in
                    body.sets[set].units().take_while(|it| it.index() < self.units_on_entry.len())
                {
                    self.units[unit] = word(&mut self.random, &self.likely_values);
                }
            }
            Effect::ClobberStack { start, end } => {
                self.stack.retain(|at, _| !(start..end).contains(at))
            }
            Effect::Bind(index) => {
                let bind = &body.binds[index];
                self.unbind(bind.variable, bind.expr.fragment());
                if let Some(operands) = bind.inputs.iter().map(|input| self.input(input)).collect()
                {
                    let binding = Binding { expr: bind.expr.clone(), operands };
                    self.variables[bind.variable]
                        .push((binding, bind.inputs.iter().cloned().map(Some).collect()));
                }
            }
            Effect::Unbind { variable, fragment } => self.unbind(variable, fragment),
            Effect::Argument(_) => {}
        }
    }

    pub(super) fn holds(&self, fact: &EdgeFact) -> bool {
        fact.value.to_le_bytes().starts_with(&self.register(fact.register))
    }

    /// Whether the location evaluates to the value that the variable is bound to.
    pub(super) fn gives(&mut self, location: &Location, variable: VariableId) -> bool {
        let operands = location.operands.iter().map(|operand| self.operand(operand)).collect();
        let Some(operands) = operands else { return false };
        let claim = Binding { expr: location.expr.clone(), operands };
        self.variables.get(variable).is_some_and(|bindings| bindings.iter().any(|it| it.0 == claim))
    }

    pub(super) fn operand(&mut self, operand: &Operand) -> Option<Vec<u8>> {
        let exists = |reg: Reg| {
            let registers = self.machine.registers;
            reg.index() < registers.registers().len() && registers.bits(reg) >= operand.bits
        };
        let value = match operand.source {
            Source::Register(reg) if exists(reg) => self.register(reg),
            Source::EntryValue(reg) if exists(reg) && self.machine.entry_values.contains(&reg) => {
                self.gather(&self.units_on_entry, reg)
            }
            Source::Frame(offset) => self.memory(offset, operand.bits.div_ceil(8).into()),
            Source::FrameBase => self.frame_base.to_le_bytes().into(),
            Source::Constant(value) => value.to_le_bytes().into(),
            Source::WideConstant(ref bytes) => bytes.to_vec(),
            Source::Parts(ref parts) => {
                parts.iter().map(|part| self.operand(part)).collect::<Option<Vec<_>>>()?.concat()
            }
            Source::Computed(ref inner) => self.value(inner, operand.bits)?.to_le_bytes().into(),
            Source::Memory(ref address) => {
                let address = self.value(address, self.machine.registers.word_bits())?;
                self.load(address, operand.bits).to_le_bytes().into()
            }
            _ => return None,
        };
        Some(sum(&value, operand.addend, operand.bits))
    }

    fn value(&mut self, location: &Location, bits: u32) -> Option<u64> {
        let integer = |it: &Operand| Some(Integer::new(number(&self.operand(it)?).into(), it.bits));
        let operands: Vec<_> = location.operands.iter().map(integer).collect::<Option<_>>()?;
        match location.expr.evaluate(&operands, self.machine.registers.word_bits(), |_, _| None) {
            Ok(Evaluated::Value(value)) => Some(value.to_width(bits) as u64),
            _ => None,
        }
    }

    fn compute(&mut self, computation: &Computation<Place>) -> u64 {
        let mut stack: Vec<(u64, u32)> = Vec::new();
        let signed = |(value, bits): (u64, u32)| value.cast_signed() << (64 - bits) >> (64 - bits);
        for step in computation.steps() {
            let (bits, mut pop) = (u32::from(step.bits), || stack.pop().unwrap_or((0, 64)));
            let value = match step.kind {
                StepKind::Input(place) => number(&self.read(place)),
                StepKind::Constant(value) => value.cast_unsigned(),
                StepKind::ZeroExtend => pop().0,
                StepKind::SignExtend => signed(pop()).cast_unsigned(),
                StepKind::Load => self.load(pop().0, bits),
                StepKind::Apply(operator) => {
                    let ((b, _), (a, _)) = (pop(), pop());
                    let count = b % u64::from(bits);
                    match operator {
                        Operator::Add => a.wrapping_add(b),
                        Operator::Sub => a.wrapping_sub(b),
                        Operator::Mul => a.wrapping_mul(b),
                        Operator::And => a & b,
                        Operator::Or => a | b,
                        Operator::Xor => a ^ b,
                        Operator::ShiftLeft => a << count,
                        Operator::LogicalShiftRight => a >> count,
                        Operator::ArithmeticShiftRight => {
                            (signed((a, bits)) >> count).cast_unsigned()
                        }
                    }
                }
            };
            stack.push((low(value, bits), bits));
        }
        stack.pop().map_or(0, |it| it.0)
    }

    /// From the least significant byte.
    fn heap_addresses(&self, address: u64, bytes: u32) -> Vec<u64> {
        let all = self.addresses(address.cast_signed(), bytes.into());
        all.map(|at| low(at.cast_unsigned(), self.machine.registers.word_bits())).collect()
    }

    fn load(&mut self, address: u64, bits: u32) -> u64 {
        let all = self.heap_addresses(address, bits.div_ceil(8)).into_iter();
        number(
            &all.map(|at| *self.heap.entry(at).or_insert_with(|| self.random.u8(..)))
                .collect::<Vec<_>>(),
        )
    }

    pub(super) fn register(&self, reg: Reg) -> Vec<u8> {
        self.gather(&self.units, reg)
    }

    fn input(&mut self, input: &Input) -> Option<Vec<u8>> {
        let value = match input.origin {
            Origin::Place(place) if self.bits(place) < input.bits => return None,
            Origin::Place(place) => self.read(place),
            Origin::Constant(value) => value.to_le_bytes().into(),
            Origin::WideConstant(ref bytes) => bytes.to_vec(),
            Origin::FrameBase => self.frame_base.to_le_bytes().into(),
        };
        Some(sum(&value, input.addend, input.bits))
    }

    /// Resolves a forward reference: inputs that were read from the label become the place's value.
    fn fulfil(&mut self, label: Place, place: Place) {
        let Place::Label { label: name, bits } = label else { return };
        let Some(mut value) = self.labels.remove(&name) else { return };
        let known = self.read(place).into_iter().take(usize::from(bits / 8));
        value.iter_mut().zip(known).for_each(|(byte, known)| *byte = known);
        let reads_it = |input: &mut Input| matches!(input.origin, Origin::Place(Place::Label { label, .. }) if label == name);
        for (binding, inputs) in self.variables.values_mut().iter_mut().flatten() {
            for (operand, input) in binding.operands.iter_mut().zip(inputs) {
                if let Some(input) = input.take_if(reads_it) {
                    *operand = sum(&value, input.addend, input.bits);
                }
            }
        }
    }

    fn unbind(&mut self, variable: VariableId, fragment: Option<Fragment>) {
        self.variables[variable].retain(|(binding, _)| {
            binding.expr.fragment().zip(fragment).is_some_and(|(a, b)| a != b && !a.overlaps(b))
        });
    }

    fn bits(&self, place: Place) -> u32 {
        match place {
            Place::Reg(reg) => self.machine.registers.bits(reg),
            Place::Stack { bytes, .. } => u32::from(bytes) * 8,
            Place::Label { bits, .. } => bits.into(),
        }
    }

    fn gather(&self, units: &IdVec<Unit, [u8; 8]>, reg: Reg) -> Vec<u8> {
        let registers = self.machine.registers;
        let word = registers.word_bits() as usize / 8;
        let bytes = registers.units(reg).iter().flat_map(|&unit| &units[unit][..word]);
        bytes.copied().take(registers.bits(reg).div_ceil(8) as usize).collect()
    }

    /// The addresses of a value in memory, from its least significant byte.
    fn addresses(&self, offset: i64, bytes: i64) -> impl Iterator<Item = i64> + use<> {
        let big_endian = self.machine.big_endian;
        (0..bytes).map(move |at| offset.wrapping_add(if big_endian { bytes - 1 - at } else { at }))
    }

    fn memory(&mut self, offset: i64, bytes: i64) -> Vec<u8> {
        self.addresses(offset, bytes)
            .map(|at| *self.stack.entry(at).or_insert_with(|| self.random.u8(..)))
            .collect()
    }

    fn read(&mut self, place: Place) -> Vec<u8> {
        match place {
            Place::Reg(reg) => self.register(reg),
            Place::Stack { offset, bytes } => self.memory(offset.into(), bytes.into()),
            Place::Label { label, bits } => {
                let (value, length) =
                    (self.labels.entry(label).or_default(), bits.div_ceil(8).into());
                value.resize_with(value.len().max(length), || self.random.u8(..));
                value[..length].into()
            }
        }
    }

    /// Writes the low bytes of a place, and random ones to the rest of it.
    fn write(&mut self, place: Place, value: &[u8]) {
        let length = self.bits(place).div_ceil(8) as usize;
        let mut random = self.random.fork();
        let noise = std::iter::repeat_with(|| word(&mut random, &self.likely_values)).flatten();
        let bytes: Vec<_> =
            value.iter().copied().take(length).chain(noise).take(length + 8).collect();
        let mut bytes = bytes.into_iter();
        match place {
            Place::Reg(reg) => {
                let word = self.machine.registers.word_bits() as usize / 8;
                for &unit in self.machine.registers.units(reg) {
                    self.units[unit][..word].iter_mut().zip(&mut bytes).for_each(|(a, b)| *a = b);
                }
            }
            Place::Stack { offset, bytes: count } => {
                self.stack.extend(self.addresses(offset.into(), count.into()).zip(bytes));
            }
            Place::Label { label, .. } => {
                let old = self.labels.entry(label).or_default();
                old.resize(old.len().max(length), 0);
                old.iter_mut().take(length).zip(bytes).for_each(|(a, b)| *a = b);
            }
        }
    }
}

/// The first eight bytes as a number.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn low(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> 64u32.saturating_sub(bits)
}

/// The low `bits` of a zero-extended value plus an addend.
fn sum(value: &[u8], addend: i64, bits: u32) -> Vec<u8> {
    let mut carry = i128::from(addend);
    let bytes = (0..bits.div_ceil(8)).map(|at| {
        carry += i128::from(value.get(at as usize).copied().unwrap_or(0));
        let byte = carry as u8 & u8::MAX >> 8u32.saturating_sub(bits - at * 8);
        carry >>= 8;
        byte
    });
    bytes.collect()
}

fn word(random: &mut Rng, likely_values: &[u64]) -> [u8; 8] {
    let likely = random.choice(likely_values).copied().filter(|_| random.bool());
    likely.unwrap_or_else(|| random.u64(..)).to_le_bytes()
}
