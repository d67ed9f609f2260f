//! Describes an instruction's effects and control flow from its operands, using the form that
//! `opcodes` gives its opcode.

use crate::opcodes::{DB_UPD, Form, IA_UPD, Indexing, Many, Offset};
use crate::registers::Registers;
use smallvec::SmallVec;
use varloc_core::Reg;
use varloc_target::{
    Action, Address, Change, Condition, Description, Equality, Flow, Instruction, Layout, Operand,
    Pattern,
};

const EQUAL: Condition = Condition(0);
const NOT_EQUAL: Condition = Condition(1);

/// The words by which assembly shows that it uses the stack.
const STACK_WORDS: [&str; 8] = ["sp", "r13", "push*", "pop*", "vpush*", "vpop*", "bl", "blx"];

type Actions = SmallVec<[Action; 2]>;

pub(crate) fn describe(
    registers: &Registers,
    form: Option<Form>,
    instruction: &Instruction<'_>,
) -> Description {
    let reader = Reader { registers, instruction };
    let Some(form) = form else { return reader.unknown() };
    let mut description = Description::nothing();
    description.layout = reader.layout(form);
    if matches!(form, Form::Marker | Form::Data(_) | Form::ShortTable(_)) {
        return description;
    }
    if reader.actions(form, &mut description.actions).is_none() {
        description.actions = Description::opaque(instruction).actions;
    }
    description.condition = reader.condition();
    description.sets_conditions = instruction.defs().any(|reg| reg == registers.flags);
    description.tests = reader.equality(form);
    description.keeps_memory =
        matches!(description.layout, Layout::One(_)) && !matches!(form, Form::InlineAssembly);
    description.uses_stack = instruction.assembly_mentions(&STACK_WORDS);
    description.taken_if_equal = match (form, description.condition) {
        (Form::Jump, Some(EQUAL)) => Some(true),
        (Form::Jump, Some(NOT_EQUAL)) => Some(false),
        (Form::BranchOnZero(taken), _) => Some(taken),
        _ => None,
    };
    description.flow = match form {
        Form::Jump => Flow::Jump,
        Form::Call | Form::LongCall(_) => Flow::Call,
        Form::TailCall => Flow::TailCall,
        Form::Return => Flow::Return,
        Form::LoadMany(_) | Form::Pop if instruction.opcode.ends_with("_RET") => Flow::Return,
        _ => Flow::Next,
    };
    description
}

struct Reader<'a> {
    registers: &'a Registers,
    instruction: &'a Instruction<'a>,
}

impl Reader<'_> {
    fn unknown(&self) -> Description {
        let Instruction { opcode, operands, .. } = *self.instruction;
        let mut description = Description::opaque(self.instruction);
        description.keeps_memory = true;
        description.condition = self.condition();
        description.sets_conditions =
            self.instruction.defs().any(|reg| reg == self.registers.flags);
        match (opcode, operands) {
            // NEON has no move but an `or` of a register with itself.
            (
                "VORRd" | "VORRq" | "MVE_VORR",
                &[Operand::Def(to), Operand::Use(from), second, ..],
            ) if second == Operand::Use(from) && !self.has_vector_predicate() => {
                description.actions = [Action::Add { to, from, addend: 0 }].into_iter().collect();
            }
            _ if !may_store(opcode) => {
                description.actions.retain(|it| *it != Action::StoreElsewhere)
            }
            _ => {}
        }
        description
    }

    fn has_vector_predicate(&self) -> bool {
        self.instruction.opcode.starts_with("MVE") && self.instruction.immediate(3) != Some(0)
    }

    /// A predicate is a condition code followed by a use of the flags.
    fn condition(&self) -> Option<Condition> {
        self.instruction.operands.windows(2).find_map(|pair| match *pair {
            [Operand::Immediate(code @ 0..14), Operand::Use(reg)]
                if reg == self.registers.flags =>
            {
                Some(Condition(code as u8))
            }
            _ => None,
        })
    }

    fn equality(&self, form: Form) -> Option<Equality> {
        let inst = self.instruction;
        let value = match form {
            Form::Compare(sign) => (inst.immediate(1)? as i32).wrapping_mul(sign),
            Form::BranchOnZero(_) => 0,
            // An `s` suffix tests the result against zero.
            _ if inst.operands.contains(&Operand::Def(self.registers.flags)) => 0,
            _ => return None,
        };
        Some(Equality { reg: inst.register(0)?, value })
    }

    fn layout(&self, form: Form) -> Layout {
        let bytes = || self.instruction.immediate(2).and_then(|it| u32::try_from(it).ok());
        let known = match form {
            Form::Marker => Some(Layout::Empty),
            Form::LongCall(count) | Form::Sequence(count) => Some(Layout::Several(count)),
            Form::Expanded => Some(Layout::Sequence),
            Form::BranchTable => bytes().map(|bytes| Layout::Several(bytes / 4)),
            Form::Data(alignment) => bytes().map(|bytes| Layout::Data { bytes, alignment }),
            Form::ShortTable(entry) => bytes().map(|old| Layout::Data {
                bytes: (old / 4 * entry).next_multiple_of(2),
                alignment: 1,
            }),
            Form::InlineAssembly => match self.instruction.operands.first() {
                Some(Operand::Symbol(text)) => Some(Layout::of_assembly(text, '@', &[])),
                _ => None,
            },
            Form::Unbounded => None,
            _ => Some(Layout::One(Pattern::default())),
        };
        known.unwrap_or(Layout::AtLeast(0))
    }

    /// `None` if the operands are not what the form expects.
    ///
    /// The implicit defs of a known opcode only mark wider registers as live for LLVM, so a form
    /// whose effects are fully known leaves them out.
    fn actions(&self, form: Form, out: &mut Actions) -> Option<()> {
        let inst = self.instruction;
        let copy = |to, from| Action::Add { to, from, addend: 0 };
        match form {
            Form::Move => out.push(self.add(inst.register(0)?, inst.register(1)?, 0)),
            Form::Constant(at) => out.push(self.constant(inst.immediate(at), false)?),
            Form::NotConstant => out.push(self.constant(inst.immediate(1), true)?),
            Form::AddImmediate(at, factor) => {
                let addend = (inst.immediate(at + 1)? as i32).wrapping_mul(factor);
                out.push(self.add(inst.register(0)?, inst.register(at)?, addend));
            }
            Form::JoinWords => {
                let [low, high] = self.registers.halves(inst.register(0)?)?;
                out.extend([copy(low, inst.register(1)?), copy(high, inst.register(2)?)]);
            }
            Form::SplitWords => {
                let [low, high] = self.registers.halves(inst.register(2)?)?;
                out.extend([copy(inst.register(0)?, low), copy(inst.register(1)?, high)]);
            }
            Form::Load(count, offset, indexing) => {
                self.transfer(true, count, offset, indexing, out)?
            }
            Form::Store(count, offset, indexing) => {
                self.transfer(false, count, offset, indexing, out)?
            }
            Form::LoadAndStep(offset) => {
                let step = self.add(inst.register(1)?, inst.register(2)?, self.offset(offset, 3)?);
                out.extend([step, Action::Def(inst.register(0)?)]);
            }
            Form::StoreAndStep(offset) => {
                let step = self.add(inst.register(0)?, inst.register(2)?, self.offset(offset, 3)?);
                out.extend([Action::StoreElsewhere, step]);
            }
            Form::LoadMany(many) | Form::StoreMany(many) => {
                let at = usize::from(many.writes_back);
                let is_load = matches!(form, Form::LoadMany(_));
                self.many(is_load, many, inst.register(at)?, inst.operands.get(at + 3..)?, out)?;
            }
            Form::Push => {
                self.many(false, DB_UPD, self.registers.sp(), inst.operands.get(2..)?, out)?
            }
            Form::Pop => {
                self.many(true, IA_UPD, self.registers.sp(), inst.operands.get(2..)?, out)?
            }
            Form::Call | Form::LongCall(_) | Form::TailCall => {
                out.extend(inst.defs().filter(|&reg| reg != self.registers.sp()).map(Action::Def));
            }
            Form::Compute
            | Form::Compare(_)
            | Form::BranchOnZero(_)
            | Form::Jump
            | Form::Return
            | Form::Sequence(_)
            | Form::Expanded
            | Form::BranchTable => {
                out.extend(inst.defs().filter(|&reg| reg != self.registers.flags).map(Action::Def));
            }
            Form::StoreNarrow(bytes, scale) => {
                let offset = self.offset(Offset::Scaled(scale), 2)?;
                let address = Address { base: inst.register(1)?, offset };
                out.push(Action::Update { address, bytes, change: Change::Unknown });
            }
            Form::OtherStore | Form::Unbounded | Form::InlineAssembly => return None,
            Form::Marker | Form::Data(_) | Form::ShortTable(_) => {}
        }
        Some(())
    }

    fn add(&self, to: Reg, from: Reg, addend: i32) -> Action {
        // The program counter changes without a def, so it holds no value.
        if from == self.registers.pc() { Action::Def(to) } else { Action::Add { to, from, addend } }
    }

    fn constant(&self, value: Option<i64>, complement: bool) -> Option<Action> {
        let to = self.instruction.register(0)?;
        let value = value.map(|value| if complement { !value } else { value } as u32);
        Some(value.map_or(Action::Def(to), |value| Action::Constant { to, value: value.into() }))
    }

    /// The constant offset whose operands start at `at`.
    fn offset(&self, spelling: Offset, at: usize) -> Option<i32> {
        let inst = self.instruction;
        let signed = |value: i64, bits: u32| {
            let magnitude = (value & ((1 << bits) - 1)) as i32;
            if value >> bits & 1 == 1 { -magnitude } else { magnitude }
        };
        let no_register = inst.operands.get(at) == Some(&Operand::NoRegister);
        match spelling {
            // The most negative immediate stands for "minus zero".
            Offset::Scaled(factor) => match i32::try_from(inst.immediate(at)?).ok()? {
                i32::MIN => Some(0),
                value => value.checked_mul(factor),
            },
            Offset::Mode2 => {
                inst.immediate(at + 1).filter(|_| no_register).map(|it| signed(it, 12))
            }
            Offset::Mode3 => inst.immediate(at + 1).filter(|_| no_register).map(|it| signed(it, 8)),
            Offset::Mode5 => inst.immediate(at).map(|it| 4 * signed(it, 8)),
        }
    }

    /// A load or store of one or two registers.
    fn transfer(
        &self,
        is_load: bool,
        count: usize,
        spelling: Offset,
        indexing: Indexing,
        out: &mut Actions,
    ) -> Option<()> {
        let inst = self.instruction;
        // The written-back base is a def, so it comes before the registers of a store.
        let indexed = usize::from(indexing != Indexing::Fixed);
        let first = if is_load { 0 } else { indexed };
        let base = inst.register(count + indexed);
        let offset = self.offset(spelling, count + indexed + 1);
        let list = inst.operands.get(first..first + count)?;
        let Some((base, offset)) = base.zip(offset) else {
            // From the constant pool, or at a distance that another register holds.
            out.extend(inst.defs().map(Action::Def));
            return is_load.then_some(());
        };
        let start = if indexing == Indexing::Post { 0 } else { offset };
        self.run(is_load, Address { base, offset: start }, list, out);
        if indexing != Indexing::Fixed {
            self.write_back(base, offset, list, is_load, out);
        }
        Some(())
    }

    fn many(
        &self,
        is_load: bool,
        many: Many,
        base: Reg,
        operands: &[Operand<'_>],
        out: &mut Actions,
    ) -> Option<()> {
        // The machine moves registers in the order of their numbers, whatever the operands' order.
        let mut list: SmallVec<[Operand<'_>; 16]> =
            operands.iter().copied().filter(|it| explicit(it).is_some()).collect();
        list.sort_by_key(explicit);
        let size = |operand| explicit(operand).map_or(0, |reg| self.registers.file.bits(reg) / 8);
        let total = i32::try_from(list.iter().map(size).sum::<u32>()).ok().filter(|&it| it > 0)?;
        let start = match (many.descending, many.skips_base) {
            (false, false) => 0,
            (false, true) => 4,
            (true, false) => 4 - total,
            (true, true) => -total,
        };
        self.run(is_load, Address { base, offset: start }, &list, out);
        if many.writes_back {
            self.write_back(
                base,
                if many.descending { -total } else { total },
                &list,
                is_load,
                out,
            );
        }
        Some(())
    }

    /// Moves registers to or from consecutive memory. A load into the base comes last.
    fn run(&self, is_load: bool, mut address: Address, list: &[Operand<'_>], out: &mut Actions) {
        let mut last = None;
        for reg in list.iter().filter_map(explicit) {
            match is_load {
                true if reg == address.base => last = Some(Action::Load { to: reg, address }),
                true => out.push(Action::Load { to: reg, address }),
                false => out.push(Action::Store { from: reg, address }),
            }
            address.offset = address.offset.wrapping_add(self.registers.file.bits(reg) as i32 / 8);
        }
        out.extend(last);
    }

    fn write_back(
        &self,
        base: Reg,
        step: i32,
        list: &[Operand<'_>],
        is_load: bool,
        out: &mut Actions,
    ) {
        let loaded = is_load && list.iter().any(|operand| explicit(operand) == Some(base));
        out.push(if loaded { Action::Def(base) } else { self.add(base, base, step) });
    }
}

fn explicit(operand: &Operand<'_>) -> Option<Reg> {
    match *operand {
        Operand::Def(reg) | Operand::Use(reg) => Some(reg),
        _ => None,
    }
}

/// False only for the families of opcodes that are known to write no memory.
fn may_store(opcode: &str) -> bool {
    const HARMLESS: [&str; 40] = [
        "LD", "VLD", "PLD", "PLI", "ADD", "ADC", "SUB", "RSB", "ORR", "AND", "BIC", "CMP", "TST",
        "MOV", "MVN", "EOR", "ORN", "SBC", "RSC", "CMN", "TEQ", "LSL", "LSR", "ASR", "MUL", "ML",
        "UMUL", "SMUL", "UXT", "SXT", "UBFX", "SBFX", "BFI", "CLZ", "VADD", "VSUB", "VMUL", "VDIV",
        "VCMP", "FMSTAT",
    ];
    let name = opcode.strip_prefix("t2").or(opcode.strip_prefix('t')).unwrap_or(opcode);
    !HARMLESS.iter().any(|family| name.starts_with(family))
}
