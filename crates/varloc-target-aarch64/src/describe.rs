//! Describes an instruction's effects and control flow from its operands.
//!
//! A write to part of a register zeroes the rest. So the whole has a new value, of which the bits
//! written may be known.

use crate::opcodes::{self, Form, Indexing, Transfer};
use crate::registers::Registers;
use smallvec::SmallVec;
use varloc_core::Reg;
use varloc_target::{
    Action, Address, Change, Condition, Description, Equality, Flow, Instruction, Layout, Operand,
};

const EQUAL: Condition = Condition(0);
const NOT_EQUAL: Condition = Condition(1);
/// One that the flags do not hold.
const OTHER: Condition = Condition(u8::MAX);

/// The words by which assembly shows that it uses the stack.
const STACK_WORDS: [&str; 4] = ["sp", "wsp", "bl", "blr*"];

type Actions = SmallVec<[Action; 2]>;

pub(crate) fn describe(registers: &Registers, instruction: &Instruction<'_>) -> Description {
    let mut description = Description::nothing();
    description.layout =
        if instruction.is_marker() { Layout::Empty } else { opcodes::layout(instruction.opcode) };
    if description.layout == Layout::Empty {
        return description;
    }
    let (reader, form) = (Reader { registers, instruction }, opcodes::form(instruction.opcode));
    let has_mask =
        form != Form::SwitchMode && instruction.operands.contains(&Operand::RegisterMask);
    description.flow = match form {
        Form::Leave(flow) => flow,
        Form::Branch | Form::BranchOnZero(_) | Form::OtherBranch => Flow::Jump,
        _ if has_mask => Flow::Call,
        _ => Flow::Next,
    };
    let is_call = matches!(description.flow, Flow::Call | Flow::TailCall);
    if reader.actions(form, &mut description.actions).is_none() {
        description.actions = reader.anything(form, is_call);
    }
    description.sets_conditions = is_call || instruction.defs().any(|reg| reg == registers.flags);
    description.keeps_memory = matches!(description.layout, Layout::One(_))
        && form != Form::InlineAssembly
        && !matches!(instruction.opcode, "SVC" | "HVC" | "SMC" | "BRK" | "HLT" | "UDF");
    match form {
        Form::Branch => {
            let condition = instruction.immediate(0).map_or(OTHER, |it| Condition(it as u8));
            description.condition = Some(condition);
            description.taken_if_equal =
                matches!(condition, EQUAL | NOT_EQUAL).then_some(condition == EQUAL);
        }
        Form::BranchOnZero(taken) => {
            description.condition = Some(OTHER);
            description.tests = reader.register(0).map(|reg| Equality { reg, value: 0 });
            description.taken_if_equal = description.tests.map(|_| taken);
        }
        Form::OtherBranch => description.condition = Some(OTHER),
        Form::AddImmediate(sign) if description.sets_conditions => {
            description.tests = reader.equality(sign)
        }
        Form::InlineAssembly => {
            description.uses_stack = instruction.assembly_mentions(&STACK_WORDS);
            description.layout = match instruction.operands.first() {
                // Its comments are those that every assembler has.
                Some(Operand::Symbol(text)) => Layout::of_assembly(text, '\0', &[]),
                _ => Layout::AtLeast(0),
            };
        }
        _ => {}
    }
    description
}

struct Reader<'a> {
    registers: &'a Registers,
    instruction: &'a Instruction<'a>,
}

impl Reader<'_> {
    /// The operand, if it is a register that can hold a value.
    fn register(&self, index: usize) -> Option<Reg> {
        self.instruction.register(index).filter(|&it| !self.registers.is_zero(it))
    }

    fn is_zero(&self, index: usize) -> bool {
        self.instruction.register(index).is_some_and(|it| self.registers.is_zero(it))
    }

    fn bits(&self, reg: Reg) -> u32 {
        self.registers.file.bits(reg)
    }

    fn anything(&self, form: Form, is_call: bool) -> Actions {
        let registers = self.registers;
        // A call marks the stack pointer as written, and leaves it as it was.
        let holds_value = |&reg: &Reg| {
            reg != registers.flags
                && !registers.is_zero(reg)
                && !(is_call && reg == registers.stack_pointer)
        };
        let written = self.instruction.defs().filter(holds_value).map(|it| registers.whole(it));
        let mut actions: Actions = written.map(Action::Def).collect();
        match form {
            Form::Store
            | Form::InlineAssembly
            | Form::Transfer(Transfer { is_load: false, .. }) => {
                actions.insert(0, Action::StoreElsewhere);
            }
            Form::SwitchMode => actions.extend(registers.vectors.iter().copied().map(Action::Def)),
            // The linker may put a veneer on the way, even to code that was outlined.
            _ if is_call => {
                actions.extend(registers.general[16..18].iter().copied().map(Action::Def))
            }
            _ => {}
        }
        actions
    }

    /// `None` if no more is known than [`anything`](Self::anything) says.
    fn actions(&self, form: Form, out: &mut Actions) -> Option<()> {
        let inst = self.instruction;
        if let Form::Transfer(transfer) = form {
            return self.transfer(transfer, out);
        }
        let to = self.register(0)?;
        let copy =
            |index, bits: u32| self.add(to, self.register(index)?, bits.min(self.bits(to)), 0);
        out.push(match form {
            Form::AddImmediate(sign) => {
                self.add(to, self.register(1)?, self.bits(to), sign * self.shifted()?)?
            }
            Form::Or if inst.immediate(3).is_some_and(|shift| shift != 0) => return None,
            Form::Or if self.is_zero(1) && self.is_zero(2) => self.constant(to, 0),
            Form::Or if self.is_zero(1) || inst.register(1) == inst.register(2) => {
                copy(2, u32::MAX)?
            }
            Form::OrImmediate if self.is_zero(1) => {
                self.constant(to, bit_pattern(inst.immediate(2)?)?)
            }
            Form::AndImmediate => copy(1, bit_pattern(inst.immediate(2)?)?.trailing_ones())?,
            Form::BitField if inst.immediate(2)? == 0 => {
                copy(1, u32::try_from(inst.immediate(3)?).ok()?.checked_add(1)?)?
            }
            Form::Wide { inverts } => {
                let value = inst.immediate(1)?.checked_shl(inst.immediate(2)?.try_into().ok()?)?;
                self.constant(to, if inverts { !value } else { value }.cast_unsigned())
            }
            Form::Move if self.is_zero(1) => self.constant(to, 0),
            Form::Move => copy(1, self.bits(self.register(1)?))?,
            Form::Zero => self.constant(to, 0),
            Form::ByteMask if inst.immediate(1)? == 0 => self.constant(to, 0),
            _ => return None,
        });
        Some(())
    }

    /// The immediate of an addition, after its shift.
    fn shifted(&self) -> Option<i32> {
        let value = u16::try_from(self.instruction.immediate(2)?).ok()?;
        Some(i32::from(value) << self.instruction.immediate(3).filter(|it| matches!(it, 0 | 12))?)
    }

    /// At least the low `bits` of `to` become those of `from` plus a constant.
    fn add(&self, to: Reg, from: Reg, bits: u32, addend: i32) -> Option<Action> {
        let from = self.registers.low(from, 1 << bits.checked_ilog2()?)?;
        Some(Action::Add { to: self.registers.whole(to), from, addend })
    }

    fn constant(&self, to: Reg, value: u64) -> Action {
        let (whole, value) =
            (self.registers.whole(to), value & u64::MAX >> (64 - self.bits(to).min(64)));
        // A negative `int` is best known as that, unless the code goes on to use all 64 bits.
        let is_wide = value < 1 << 28 || self.instruction.defs().any(|reg| reg == whole);
        Action::Constant { to: if is_wide { whole } else { to }, value }
    }

    fn equality(&self, sign: i32) -> Option<Equality> {
        Some(match self.register(0) {
            Some(reg) => Equality { reg, value: 0 },
            None => Equality { reg: self.register(1)?, value: -sign * self.shifted()? },
        })
    }

    fn transfer(&self, transfer: Transfer, out: &mut Actions) -> Option<()> {
        let Transfer { is_load, count, bytes, is_scaled, indexing } = transfer;
        // A base that is written back is the first operand too.
        let first = usize::from(indexing != Indexing::Fixed);
        let base = self.register(first + count)?;
        let offset = i32::from(i16::try_from(self.instruction.immediate(first + count + 1)?).ok()?);
        let offset = offset * if is_scaled { bytes.into() } else { 1 };
        let start = if indexing == Indexing::Post { 0 } else { offset };
        let mut last = Actions::new();
        for index in 0..count {
            let address = Address { base, offset: start + index as i32 * i32::from(bytes) };
            let reg = self.instruction.register(first + index)?;
            match (is_load, self.registers.low(reg, u32::from(bytes) * 8)) {
                (true, Some(to)) => {
                    // The other load still needs the base.
                    let whole = self.registers.whole(to);
                    let out = if whole == base { &mut last } else { &mut *out };
                    out.extend(
                        (self.bits(whole) > 64 && to != whole).then_some(Action::Def(whole)),
                    );
                    out.push(Action::Load { to, address });
                }
                (false, Some(from)) => out.push(Action::Store { from, address }),
                _ if !self.registers.is_zero(reg) => return None,
                (true, None) => {}
                (false, None) => {
                    out.push(Action::Update { address, bytes, change: Change::Set(0) })
                }
            }
        }
        if indexing != Indexing::Fixed {
            last.is_empty()
                .then(|| out.push(Action::Add { to: base, from: base, addend: offset }))?;
        }
        out.extend(last);
        Some(())
    }
}

/// The 64 bits that a logical immediate stands for: a rotated run of ones, repeated.
pub(crate) fn bit_pattern(encoded: i64) -> Option<u64> {
    let [ones, rotation, is_wide] = [0, 6, 12].map(|at| (encoded >> at & 63) as u32);
    let size = 1u32 << ((is_wide & 1) << 6 | !ones & 63).checked_ilog2()?;
    let run = u64::MAX >> (63 - ones % size);
    let repeated = (0..64).step_by(size as usize).fold(0, |all, at| all | run << at);
    Some(repeated.rotate_right(rotation))
}

#[test]
fn bit_patterns_are_those_that_llvm_prints() {
    assert_eq!(bit_pattern(7865), Some(0xffff_ffff_ffff_ffc0));
    assert_eq!(bit_pattern(7964), Some(0x1_ffff_fff0));
    assert_eq!(bit_pattern(7), Some(0xff_0000_00ff));
    assert_eq!(bit_pattern(60), Some(0x5555_5555_5555_5555));
}
