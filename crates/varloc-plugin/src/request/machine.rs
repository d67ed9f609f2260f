//! Reads a machine function, as `cpp/CopyMachine.h` writes it.

use super::Tables;
use crate::source::Tags;
use crate::wire::{Malformed, Reader, Result};
use varloc_core::InstId;
use varloc_ir::machine::{
    Block, BlockId, InstrRef, Instruction, InstructionFlags, MachineFunction, MemoryBase,
    MemoryOperand, Operand, Register, RegisterFlags, Run, StackId, StackKind, StackObject,
    StackVariable, Substitution,
};
use varloc_ir::{Constant, Escaped, Function, Module, Span};

/// By their bits in the request.
const FLAGS: [InstructionFlags; 6] = [
    InstructionFlags::FRAME_SETUP,
    InstructionFlags::FRAME_DESTROY,
    InstructionFlags::BUNDLE_HEADER,
    InstructionFlags::BUNDLED,
    InstructionFlags::MARKER,
    InstructionFlags::DEBUG,
];

pub(super) struct Copied<'a> {
    pub(super) mir: MachineFunction<'a>,
    pub(super) section_starts: Vec<BlockId>,
    pub(super) homes: Vec<StackVariable>,
    pub(super) tags: Tags<'a>,
}

/// Also adds the function and its callees to the module.
pub(super) fn read<'a>(
    from: &mut Reader<'a>,
    tables: Tables<'a>,
    block_names: &'a [String],
    module: &mut Module<'a>,
) -> Result<Copied<'a>> {
    let mut mir = MachineFunction::default();
    let (name, attributes) = (tables.name(from)?, tables.name(from)?);
    (mir.name, mir.ir_function) = (Escaped(name).decode(), Some(module.functions.len()));
    module.functions.push(function(name, attributes, true));
    mir.subprogram = tables.node(from)?;
    (mir.exposes_returns_twice, mir.debug_instr_ref) = (from.flag()?, from.flag()?);
    mir.live_ins = from.list(|from| tables.registers.name(from.word()?))?;

    let mut copier = Copier { tables, module, mir, objects: Vec::new(), tags: Tags::default() };
    let homes = copier.frame(from)?;
    let reference =
        |from: &mut Reader<'_>| Ok(InstrRef { instruction: from.word()?, operand: from.word()? });
    copier.mir.substitutions = from.list(|it| {
        Ok(Substitution { from: reference(it)?, to: reference(it)?, subregister: it.word()? })
    })?;
    let mut section_starts = Vec::new();
    for _ in 0..from.length()? {
        let mut block = Block::default();
        block.ir_name = from.optional()?.and_then(|it| Some(&**block_names.get(it as usize)?));
        block.landing_pad = from.flag()?;
        section_starts.extend(from.flag()?.then_some(BlockId::new(copier.mir.blocks.len())));
        copier.tags.blocks.push(from.optional()?);
        block.successors = Some(from.list(self::block)?);
        block.live_ins = from.list(|from| tables.registers.name(from.word()?))?;
        let first = copier.mir.instructions.len();
        from.list::<_, ()>(|from| copier.instruction(from))?;
        block.instructions = Run::new(first..copier.mir.instructions.len());
        copier.mir.blocks.push(block);
    }
    copier.tags.argument_registers = from.list(|from| {
        Ok((
            (InstId::new(from.optional()?.ok_or(Malformed)? as usize), from.word()?),
            tables.registers.name(from.word()?)?,
        ))
    })?;
    copier.tags.globals = from.list(Reader::word)?;
    Ok(Copied { mir: copier.mir, section_starts, homes, tags: copier.tags })
}

fn function<'a>(name: &'a str, attributes: &'a str, is_defined: bool) -> Function<'a> {
    let mut function = Function::default();
    (function.name, function.attributes) = (Escaped(name).decode(), vec![attributes]);
    function.body = is_defined.then(Span::default);
    function
}

fn block(from: &mut Reader<'_>) -> Result<BlockId> {
    Ok(BlockId::new(from.optional()?.ok_or(Malformed)? as usize))
}

struct Copier<'c, 'a> {
    tables: Tables<'a>,
    module: &'c mut Module<'a>,
    mir: MachineFunction<'a>,
    /// `None` for an object that has no place in the frame.
    objects: Vec<Option<StackId>>,
    tags: Tags<'a>,
}

impl<'a> Copier<'_, 'a> {
    fn object(&self, from: &mut Reader<'_>) -> Result<Option<StackId>> {
        Ok(self.objects.get(from.word()? as usize).copied().flatten())
    }

    fn frame(&mut self, from: &mut Reader<'_>) -> Result<Vec<StackVariable>> {
        let (frame, tables) = (&mut self.mir.frame, self.tables);
        (frame.stack_size, frame.max_alignment) = (from.wide()?, from.wide()?);
        (frame.has_opaque_sp_adjustment, frame.has_tail_call) = (from.flag()?, from.flag()?);
        self.objects = from.list(|from| {
            if !from.flag()? {
                return Ok(None);
            }
            let mut object = StackObject::default();
            object.fixed = from.flag()?;
            object.kind = match (from.flag()?, from.flag()?, from.flag()?) {
                (true, ..) => StackKind::Scalable,
                (_, true, _) => StackKind::SpillSlot,
                (.., true) => StackKind::VariableSized,
                _ => StackKind::Default,
            };
            (object.immutable, object.aliased) = (from.flag()?, from.flag()?);
            (object.offset, object.size) = (from.wide()?.cast_signed(), from.wide()?);
            Ok(Some(self.mir.stack.push(object)))
        })?;
        for _ in 0..from.length()? {
            if let (Some(object), name) = (self.object(from)?, tables.registers.name(from.word()?)?)
            {
                self.mir.stack[object].callee_saved_register = Some(name);
            }
        }
        from.list(|from| {
            let object = self.object(from)?;
            let home = StackVariable {
                variable: tables.some_node(from)?,
                expression: tables.some_node(from)?,
                location: tables.some_node(from)?,
            };
            object.into_iter().for_each(|it| self.mir.stack[it].variables.push(home));
            Ok(home)
        })
    }

    fn instruction(&mut self, from: &mut Reader<'a>) -> Result<()> {
        let mut instruction = Instruction::default();
        instruction.opcode = self.tables.name(from)?;
        let bits = from.word()?;
        let set = FLAGS.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
        set.for_each(|(_, &flag)| instruction.flags |= flag);
        instruction.debug_location = self.tables.node(from)?;
        instruction.debug_instr_number = Some(from.word()?).filter(|&it| it > 0);
        self.tags.positions.push(from.optional()?);

        let first = self.mir.operand_arena.len();
        for _ in 0..from.length()? {
            let operand = self.operand(from)?;
            self.mir.operand_arena.push(operand);
        }
        instruction.operands = Run::new(first..self.mir.operand_arena.len());
        let first = self.mir.memory_arena.len();
        for _ in 0..from.length()? {
            let access = self.access(from)?;
            self.mir.memory_arena.push(access);
        }
        instruction.memory_operands = Run::new(first..self.mir.memory_arena.len());
        self.mir.instructions.push(instruction);
        Ok(())
    }

    #[inline]
    fn operand(&mut self, from: &mut Reader<'a>) -> Result<Operand<'a>> {
        const OTHER: Operand<'_> = Operand::Other("");
        Ok(match from.word()? {
            0 => OTHER,
            1 => {
                let (number, mut flags) = (from.word()?, RegisterFlags::default());
                for flag in [RegisterFlags::DEF, RegisterFlags::IMPLICIT] {
                    if from.flag()? {
                        flags |= flag;
                    }
                }
                match number {
                    0 => Operand::NoRegister,
                    _ => {
                        Operand::Register(Register::new(self.tables.registers.name(number)?, flags))
                    }
                }
            }
            2 => Operand::Immediate(from.wide()?.cast_signed()),
            3 => {
                let text = from.text()?;
                Operand::Typed(Constant::new(text, text.find(' ').ok_or(Malformed)?))
            }
            4 => Operand::Block(block(from)?),
            5 => Operand::Global { name: Escaped(self.tables.name(from)?), offset: 0 },
            6 => {
                let (name, attributes) = (self.tables.name(from)?, self.tables.name(from)?);
                self.module.functions.push(function(name, attributes, from.flag()?));
                Operand::Global { name: Escaped(name), offset: 0 }
            }
            7 => Operand::External(Escaped(from.text()?)),
            8 => Operand::RegisterMask(from.text()?),
            9 => Operand::CustomRegisterMask(from.text()?),
            10 => self.tables.node(from)?.map_or(OTHER, Operand::Metadata),
            11 => self.object(from)?.map_or(OTHER, Operand::Stack),
            12 => Operand::InstrRef(InstrRef { instruction: from.word()?, operand: from.word()? }),
            _ => return Err(Malformed),
        })
    }

    fn access(&self, from: &mut Reader<'_>) -> Result<MemoryOperand<'a>> {
        let mut access = MemoryOperand::default();
        (access.load, access.store) = (from.flag()?, from.flag()?);
        (access.volatile, access.atomic) = (from.flag()?, from.flag()?);
        (access.size, access.offset) =
            (from.optional()?.map(u64::from), from.wide()?.cast_signed());
        access.base = match from.word()? {
            0 => MemoryBase::Unknown,
            1 => self.object(from)?.map_or(MemoryBase::Unknown, MemoryBase::Object),
            2 => MemoryBase::Stack,
            3 => MemoryBase::Value(""),
            4 => MemoryBase::Constant,
            _ => return Err(Malformed),
        };
        Ok(access)
    }
}
