//! Describes an instruction's effects and control flow from its operands.
//!
//! A narrow result is extended, or in a floating-point register boxed, to fill its register. So the
//! whole has a new value, of which the low bits may be known.

use crate::opcodes::{self, Form};
use crate::registers::Registers;
use smallvec::SmallVec;
use varloc_core::Reg;
use varloc_target::{
    Abi, Action, Address, Change, Condition, Description, Equality, Flow, Instruction, Layout,
    Operand, Pattern,
};

/// There are no flags, so no two instructions share a condition.
const CONDITION: Condition = Condition(u8::MAX);

/// The words by which assembly shows that it uses the stack.
const STACK_WORDS: [&str; 5] = ["sp", "x2", "call", "jal", "jalr"];

/// `-msave-restore` calls this, with the number of `s` registers to save after it.
const SAVE: &str = "__riscv_save_";

type Actions = SmallVec<[Action; 2]>;

pub(crate) fn describe(
    registers: &Registers,
    abi: &Abi,
    instruction: &Instruction<'_>,
) -> Description {
    let mut description = Description::nothing();
    if instruction.is_marker() {
        description.layout = Layout::Empty;
        return description;
    }
    let (reader, form) =
        (Reader { registers, abi, instruction }, opcodes::form(instruction.opcode));
    // The linker makes one instruction of a far call where it can.
    description.layout = Layout::One(Pattern::default());
    description.flow = match form {
        Form::Far(flow, _) | Form::Leave(flow) | Form::Pop(flow) => flow,
        Form::BranchOnEqual(_) | Form::OtherBranch => Flow::Jump,
        Form::CallThrough if reader.saved_bytes().is_none() => Flow::Call,
        _ if instruction.operands.contains(&Operand::RegisterMask) => Flow::Call,
        _ => Flow::Next,
    };
    if reader.actions(form, &mut description.actions).is_none() {
        description.actions =
            reader.anything(form, matches!(description.flow, Flow::Call | Flow::TailCall));
    }
    description.keeps_memory =
        !matches!(form, Form::InlineAssembly | Form::Sequence | Form::CallThrough)
            && !matches!(instruction.opcode, "ECALL" | "EBREAK" | "UNIMP");
    match form {
        Form::BranchOnEqual(taken) => {
            description.condition = Some(CONDITION);
            let tested = reader.register(0).filter(|_| reader.is_zero(1));
            description.tests = tested.map(|reg| Equality { reg, value: 0 });
            description.taken_if_equal = tested.map(|_| taken);
        }
        Form::OtherBranch => description.condition = Some(CONDITION),
        Form::Far(_, scratch) => description.scratch = Some(registers.general[scratch]),
        Form::CallThrough | Form::Leave(Flow::Jump) => {
            description.scratch = instruction.defs().next()
        }
        Form::Combine(0) => {
            description.allocates_by_register = matches!(instruction.opcode, "ADD" | "SUB")
        }
        Form::Sequence => description.layout = Layout::AtLeast(0),
        Form::InlineAssembly => {
            description.uses_stack = instruction.assembly_mentions(&STACK_WORDS);
            description.layout = match instruction.operands.first() {
                Some(Operand::Symbol(text)) => Layout::of_assembly(text, '#', &[]),
                _ => Layout::AtLeast(0),
            };
        }
        _ => {}
    }
    description
}

struct Reader<'a> {
    registers: &'a Registers,
    abi: &'a Abi,
    instruction: &'a Instruction<'a>,
}

impl Reader<'_> {
    /// The operand, if it is a register that can hold a value.
    fn register(&self, index: usize) -> Option<Reg> {
        self.instruction.register(index).filter(|it| !self.abi.zero_registers.contains(it))
    }

    fn is_zero(&self, index: usize) -> bool {
        self.instruction.register(index).is_some_and(|it| self.abi.zero_registers.contains(&it))
    }

    fn anything(&self, form: Form, is_call: bool) -> Actions {
        // A call marks the stack pointer as written, and leaves it as it was.
        let holds_value = |reg: &Reg| {
            !(self.abi.zero_registers.contains(reg) || is_call && *reg == self.abi.stack_pointer)
        };
        let written =
            self.instruction.defs().filter(holds_value).map(|it| self.registers.whole(it));
        let stores =
            matches!(form, Form::Store(_) | Form::OtherStore | Form::Push | Form::InlineAssembly);
        stores
            .then_some(Action::StoreElsewhere)
            .into_iter()
            .chain(written.map(Action::Def))
            .collect()
    }

    /// `None` if no more is known than [`anything`](Self::anything) says.
    fn actions(&self, form: Form, out: &mut Actions) -> Option<()> {
        let (inst, sp) = (self.instruction, self.abi.stack_pointer);
        let immediate = |index| i32::try_from(inst.immediate(index)?).ok();
        let address = || Some(Address { base: self.register(1)?, offset: immediate(2)? });
        let step = |addend| Action::Add { to: sp, from: sp, addend };
        let action = match form {
            Form::AddImmediate(bits) => self.add(bits, immediate(2)?)?,
            Form::Combine(bits) if self.is_zero(2) => self.add(bits, 0)?,
            Form::AndImmediate if !self.is_zero(1) => {
                self.add(1 << immediate(2)?.trailing_ones().checked_ilog2()?, 0)?
            }
            Form::Move(bits) => self.add(bits, 0)?,
            Form::CopySign(bits) if inst.register(1) == inst.register(2) => self.add(bits, 0)?,
            Form::Upper => self.constant(self.register(0)?, immediate(1)? << 12),
            Form::Load(bits) => {
                let whole = self.registers.whole(self.register(0)?);
                let to = self.registers.low(whole, bits)?;
                let file = &self.registers.file;
                out.extend((file.units(to) != file.units(whole)).then_some(Action::Def(whole)));
                Action::Load { to, address: address()? }
            }
            Form::Store(bits) if self.is_zero(0) => Action::Update {
                address: address()?,
                bytes: (bits / 8) as u8,
                change: Change::Set(0),
            },
            Form::Store(bits) => Action::Store {
                from: self.registers.low(self.register(0)?, bits)?,
                address: address()?,
            },
            // These write only below the stack pointer, where nothing is yet.
            Form::CallThrough => {
                let bytes = self.saved_bytes()?;
                out.extend([5, 6].map(|n| Action::Def(self.registers.general[n])));
                step(-bytes)
            }
            Form::Push if inst.opcode != "QC_CM_PUSHFP" => step(-self.pushed_bytes()?),
            Form::Pop(_) => {
                out.extend(inst.defs().filter(|&it| it != sp).map(Action::Def));
                step(self.pushed_bytes()?)
            }
            _ => return None,
        };
        out.push(action);
        Some(())
    }

    /// The low `bits` of the first operand become those of the second plus a constant.
    fn add(&self, bits: u32, addend: i32) -> Option<Action> {
        let to = self.registers.whole(self.register(0)?);
        let bits = if bits == 0 { self.abi.address_bits } else { bits };
        if self.is_zero(1) {
            let is_boxed = !self.registers.general.contains(&to) && bits < 64;
            return Some(self.constant(to, addend)).filter(|_| !is_boxed);
        }
        Some(Action::Add { to, from: self.registers.low(self.register(1)?, bits)?, addend })
    }

    fn constant(&self, to: Reg, value: i32) -> Action {
        let unused = 64 - self.registers.file.bits(to).min(64);
        Action::Constant { to, value: i64::from(value).cast_unsigned() & u64::MAX >> unused }
    }

    /// The room that this many registers take, once the stack is aligned again.
    fn room(&self, registers: u8) -> i32 {
        (u64::from(registers) * u64::from(self.abi.address_bits / 8))
            .next_multiple_of(self.abi.stack_alignment) as i32
    }

    /// What a call of the code that saves registers takes off the stack pointer.
    fn saved_bytes(&self) -> Option<i32> {
        let Operand::Symbol(name) = self.instruction.operands.get(1)? else { return None };
        Some(self.room(name.strip_prefix(SAVE)?.parse::<u8>().ok()?.checked_add(1)?))
    }

    /// List 4 is `ra`, and each adds an `s` register, but for the last, which adds two.
    fn pushed_bytes(&self) -> Option<i32> {
        let list = u8::try_from(self.instruction.immediate(0)?).ok()?.checked_sub(3)?;
        let extra = u8::try_from(self.instruction.immediate(1)?).ok()?;
        Some(self.room(if list == 12 { 13 } else { list }) + i32::from(extra))
    }
}
