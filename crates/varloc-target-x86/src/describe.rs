//! Describes an instruction's effects and control flow from its operands, using the form that
//! `opcodes` gives its opcode.
//!
//! Writing 32 bits of a register zeroes the rest, and writing fewer keeps it. Either way the whole
//! has a new value, of which the bits written may be known.

use crate::opcodes::{Form, Opcode, Slot};
use crate::registers::Registers;
use smallvec::SmallVec;
use varloc_core::Reg;
use varloc_target::{
    Action, Address, Change, Condition, Description, Equality, Flow, Instruction, Layout, Operand,
    Pattern,
};

const EQUAL: Condition = Condition(4);
const NOT_EQUAL: Condition = Condition(5);

/// In assembler text, these may stand as statements of their own.
const PREFIXES: [&str; 12] = [
    "lock", "rep", "repe", "repz", "repne", "repnz", "xacquire", "xrelease", "notrack", "data16",
    "addr32", "rex64",
];

/// The words by which assembly shows that it uses the stack.
const STACK_WORDS: [&str; 10] =
    ["rsp", "esp", "sp", "push*", "pop", "popq", "popf*", "call*", "enter*", "leave*"];

type Actions = SmallVec<[Action; 2]>;

pub(crate) fn describe(
    registers: &Registers,
    opcode: Option<&Opcode>,
    instruction: &Instruction<'_>,
) -> Description {
    let reader = Reader { registers, instruction };
    let mut description = Description::nothing();
    if opcode.is_some_and(|it| it.form == Form::Marker) {
        description.layout = Layout::Empty;
        return description;
    }
    description.sets_conditions = instruction.defs().any(|reg| reg == registers.flags);
    if opcode.and_then(|it| reader.actions(it, &mut description.actions)).is_none() {
        description.actions = reader.anything(opcode);
    }
    description.flow = match opcode.map(|it| it.form) {
        Some(Form::Jump | Form::Branch) => Flow::Jump,
        Some(Form::Call) => Flow::Call,
        Some(Form::TailCall | Form::ConditionalTailCall) => Flow::TailCall,
        Some(Form::Return) => Flow::Return,
        _ if instruction.operands.contains(&Operand::RegisterMask) => Flow::Call,
        _ => Flow::Next,
    };
    description.sets_conditions |= description.flow == Flow::Call;
    description.is_resumable =
        instruction.opcode.starts_with("REP_") && !description.actions.is_empty();
    description.uses_stack = instruction.assembly_mentions(&STACK_WORDS);
    let Some(opcode) = opcode else {
        reader.unknown(&mut description);
        return description;
    };
    description.calls_through_memory = matches!(description.flow, Flow::Call | Flow::TailCall)
        && matches!(opcode.slots[0], Slot::Memory(_));
    description.tests = reader.equality(opcode);
    description.keeps_memory = match opcode.form {
        Form::Pseudo(_) => matches!(instruction.opcode, "CDQ" | "CQO" | "CDQE" | "NOOP"),
        form => form != Form::InlineAssembly && instruction.opcode != "FENTRY_CALL",
    };
    description.layout = match opcode.form {
        Form::Branch | Form::ConditionalTailCall => {
            let condition = Condition(instruction.immediate(1).map_or(u8::MAX, |it| it as u8));
            description.condition = Some(condition);
            description.taken_if_equal = (opcode.form == Form::Branch
                && matches!(condition, EQUAL | NOT_EQUAL))
            .then_some(condition == EQUAL);
            Layout::One(Pattern::default())
        }
        Form::Pseudo(layout) => layout,
        Form::InlineAssembly => match instruction.operands.first() {
            Some(Operand::Symbol(text)) => Layout::of_assembly(text, '#', &PREFIXES),
            _ => Layout::AtLeast(0),
        },
        _ => Layout::One(Pattern::default()),
    };
    description
}

/// XRay wraps a tail call, whose opcode it gives only by number, in no-ops that change nothing.
pub(crate) fn without_sled<'a>(instruction: &Instruction<'a>) -> Instruction<'a> {
    let ("PATCHABLE_TAIL_CALL", [_, operands @ ..]) = (instruction.opcode, instruction.operands)
    else {
        return *instruction;
    };
    let opcode = match operands {
        [Operand::Symbol(_), Operand::Immediate(_), ..] => "TAILJMPd64_CC",
        [_, Operand::Immediate(_), ..] => "TAILJMPm64",
        [Operand::Use(_), ..] => "TAILJMPr64",
        _ => "TAILJMPd64",
    };
    Instruction::new(opcode, operands)
}

struct Reader<'a> {
    registers: &'a Registers,
    instruction: &'a Instruction<'a>,
}

/// An operand of the encoding.
#[derive(Clone, Copy)]
enum Value {
    Register(Reg),
    /// `None` unless the address is a register plus a constant.
    Memory(Option<Address>),
    Immediate(i64),
    /// No operand, a symbol, or a register that holds no variables.
    Other,
}

impl Reader<'_> {
    fn unknown(&self, description: &mut Description) {
        let Instruction { opcode, operands, .. } = *self.instruction;
        // LLVM ends the name of a machine instruction with its operands, in lower case.
        if opcode.contains(|it: char| it.is_ascii_lowercase()) {
            description.layout = Layout::One(Pattern::default());
        }
        description.keeps_memory =
            ["rr", "ri", "rm"].iter().any(|it| opcode.contains(it)) || opcode == "SETCCr";
        // Before LLVM 9, each condition had an opcode, such as `JNE_1`.
        if opcode.starts_with('J') && operands.first() == Some(&Operand::Block) {
            (description.flow, description.condition) = (Flow::Jump, Some(Condition(u8::MAX)));
        }
    }

    /// What any instruction may do: write its defs, and memory if it has an address.
    fn anything(&self, opcode: Option<&Opcode>) -> Actions {
        let mut actions: Actions = self.defs().collect();
        let is_address = |operands: &[Operand<'_>]| {
            use Operand::{Immediate, NoRegister, Other, Use};
            matches!(
                operands,
                [_, Immediate(1 | 2 | 4 | 8), Use(_) | NoRegister, _, NoRegister | Other]
            )
        };
        // A fence is `lock or` of zero into the stack, which changes nothing there.
        let is_fence =
            self.instruction.opcode == "OR32mi8Locked" && self.instruction.immediate(5) == Some(0);
        let stores = match opcode {
            _ if is_fence => false,
            Some(Opcode { form: Form::InlineAssembly, .. }) => true,
            Some(Opcode { slots, .. }) => matches!(slots[0], Slot::Memory(_)),
            // String instructions write only through the program's own pointers.
            None => self.instruction.operands.windows(5).any(is_address),
        };
        actions.extend(stores.then_some(Action::StoreElsewhere));
        actions
    }

    /// A call marks the stack pointer as written, and leaves it as it was.
    fn defs(&self) -> impl Iterator<Item = Action> {
        let Registers { flags, stack_pointer, .. } = *self.registers;
        let keeps_stack = self.instruction.operands.contains(&Operand::RegisterMask);
        let written = self.instruction.defs().map(|reg| self.registers.whole(reg));
        written
            .filter(move |&it| it != flags && !(keeps_stack && it == stack_pointer))
            .map(Action::Def)
    }

    fn value(&self, slot: Slot) -> Value {
        let inst = self.instruction;
        match slot {
            Slot::None => Value::Other,
            Slot::Register(at) => inst.register(at.into()).map_or(Value::Other, Value::Register),
            Slot::Immediate(at) => inst.immediate(at.into()).map_or(Value::Other, Value::Immediate),
            Slot::Memory(at) => Value::Memory(self.address(at.into())),
        }
    }

    fn address(&self, at: usize) -> Option<Address> {
        use Operand::{Immediate, NoRegister, Use};
        match *self.instruction.operands.get(at..at + 5)? {
            [Use(base), _, NoRegister, Immediate(offset), NoRegister] => {
                Some(Address { base, offset: offset.try_into().ok()? })
            }
            _ => None,
        }
    }

    /// `None` if no more is known than [`anything`](Self::anything) says.
    fn actions(&self, opcode: &Opcode, out: &mut Actions) -> Option<()> {
        let [to, from] = opcode.slots.map(|slot| self.value(slot));
        let (registers, bits) = (self.registers, opcode.bits);
        let sp = registers.stack_pointer;
        let step = |addend| Action::Add { to: sp, from: sp, addend };
        match (opcode.form, to, from) {
            (Form::Move, ..) => self.copy(to, from, bits, out)?,
            (Form::Add(factor), ..) => {
                let addend = match from {
                    Value::Immediate(value) => signed(value, bits).checked_mul(factor)?,
                    _ => Some(factor).filter(|_| opcode.slots[1] == Slot::None)?,
                };
                out.push(match to {
                    Value::Register(reg) => self.add(reg, reg, addend, bits)?,
                    Value::Memory(address) => update(address?, bits, Change::Add(addend)),
                    _ => return None,
                });
            }
            (
                Form::Address,
                Value::Register(reg),
                Value::Memory(Some(Address { base, offset })),
            ) => {
                let is_wide_enough = registers.file.bits(base) >= bits.into();
                out.push(self.add(reg, base, offset, bits).filter(|_| is_wide_enough)?);
            }
            (Form::Difference, Value::Register(reg), Value::Register(other))
                if self.instruction.register(1) == Some(other) =>
            {
                out.push(self.constant(reg, 0, bits)?);
                out.extend(self.zeroed_above(reg));
            }
            (Form::Push, ..) => {
                let address = Address { base: sp, offset: -8 };
                out.push(match to {
                    Value::Register(from) => Action::Store { from, address },
                    Value::Immediate(value) => update(address, 64, Change::Set(value as i32)),
                    _ => update(address, 64, Change::Unknown),
                });
                out.push(step(-8));
            }
            (Form::Pop, Value::Register(to), _) if to != sp => {
                out.extend([
                    Action::Load { to, address: Address { base: sp, offset: 0 } },
                    step(8),
                ]);
            }
            (Form::Pop, Value::Other, _) => out.push(step(8)),
            (Form::ZeroUpper, ..) => {
                let lower = self.instruction.defs().filter_map(|reg| registers.low(reg, 128));
                out.extend(lower.filter_map(|reg| registers.above(reg)).map(Action::Def));
            }
            (Form::Compare | Form::Test | Form::Jump | Form::Branch | Form::Return, ..) => {}
            (Form::Call | Form::TailCall | Form::ConditionalTailCall, ..) => {
                out.extend(self.defs())
            }
            _ => return None,
        }
        Some(())
    }

    fn copy(&self, to: Value, from: Value, bits: u16, out: &mut Actions) -> Option<()> {
        let low = |reg| self.registers.low(reg, bits);
        let action = match (to, from) {
            (Value::Register(to), Value::Register(from)) => self.add(to, from, 0, bits)?,
            (Value::Register(to), Value::Immediate(value)) => self.constant(to, value, bits)?,
            (Value::Register(to), Value::Memory(address)) => {
                if bits < 128 && self.registers.above(to).is_some() {
                    out.push(Action::Def(self.registers.whole(to)));
                }
                Action::Load { to: low(to)?, address: address? }
            }
            (Value::Memory(address), Value::Register(from)) => {
                Action::Store { from: low(from)?, address: address? }
            }
            (Value::Memory(address), Value::Immediate(value)) => {
                update(address?, bits, Change::Set(signed(value, bits)))
            }
            _ => return None,
        };
        out.push(action);
        if let Value::Register(to) = to {
            out.extend(self.zeroed_above(to));
        }
        Some(())
    }

    /// The low `bits` of `to` become those of `from` plus a constant.
    fn add(&self, to: Reg, from: Reg, addend: i32, bits: u16) -> Option<Action> {
        let registers = self.registers;
        let to = if registers.file.bits(to) > 64 { to } else { registers.low(to, 64)? };
        Some(Action::Add { to, from: registers.low(from, bits)?, addend })
    }

    fn constant(&self, to: Reg, value: i64, bits: u16) -> Option<Action> {
        let value = value as u64 & u64::MAX >> (64 - bits.min(64));
        // A negative `int` is best known as that, unless the code goes on to use all 64 bits.
        let whole = self.registers.whole(to);
        let is_wide = value < 1 << 28 || self.instruction.defs().any(|reg| reg == whole);
        let to = self.registers.low(to, if bits == 32 && is_wide { 64 } else { bits })?;
        Some(Action::Constant { to, value })
    }

    fn zeroed_above(&self, reg: Reg) -> Option<Action> {
        let is_avx = self.instruction.opcode.starts_with('V');
        self.registers.above(reg).filter(|_| is_avx).map(Action::Def)
    }

    fn equality(&self, opcode: &Opcode) -> Option<Equality> {
        let [Value::Register(reg), other] = opcode.slots.map(|slot| self.value(slot)) else {
            return None;
        };
        let value = match (opcode.form, other) {
            _ if opcode.bits > 64 || self.registers.is_high_byte(reg) => return None,
            (Form::Compare, Value::Immediate(value)) => signed(value, opcode.bits),
            (Form::Test, Value::Register(other)) if other == reg => 0,
            (Form::Add(_) | Form::Difference | Form::Logic, _) => 0,
            _ => return None,
        };
        Some(Equality { reg, value })
    }
}

fn update(address: Address, bits: u16, change: Change) -> Action {
    Action::Update { address, bytes: (bits / 8) as u8, change }
}

/// An immediate as an instruction of this width reads it: from at most 32 bits, sign-extended.
fn signed(value: i64, bits: u16) -> i32 {
    let unused = 32 - bits.min(32);
    (value as i32) << unused >> unused
}
