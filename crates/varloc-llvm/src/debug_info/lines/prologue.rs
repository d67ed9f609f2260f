//! Finds the end of the prologue, where a debugger puts a breakpoint on the function.

use super::Code;
use varloc_ir::machine::{BlockId, InstId, InstructionFlags, Operand};
use varloc_target::Action;

pub(super) struct Prologue {
    /// The first instruction after it.
    pub(super) end: Option<InstId>,
    /// Whether that is the function's first.
    pub(super) is_empty: bool,
}

/// The prologue ends at the first instruction with a line that runs before any branch. Failing
/// that, it ends at the first one in the entry block that does real work.
pub(super) fn find(code: &Code<'_>) -> Prologue {
    let is_setup = |instruction| code.has_flag(instruction, InstructionFlags::FRAME_SETUP);
    let straight = || straight_blocks(code).flat_map(|block| code.real_instructions(block));
    // A call must not run before the breakpoint, even if it has no line.
    let has_source = |&it: &InstId| {
        !is_setup(it)
            && (code.line(it).is_some() || code.is_call(it) && code.location(it).is_some())
    };
    if let Some(end) = straight().find(has_source) {
        return Prologue { end: Some(end), is_empty: Some(end) == straight().next() };
    }
    let mut entry = straight_blocks(code).take(1).flat_map(|block| code.real_instructions(block));
    let end = entry.find(|&it| !is_setup(it) && !only_moves(code, it));
    // A first instruction of line 0, as XRay's is, leaves the function its opening row.
    let is_line_zero = |it| code.location(it).is_some_and(|location| location.line == 0);
    let end = end.filter(|&it| it.index() > 0 || !is_line_zero(it));
    Prologue { end, is_empty: end == Some(InstId::new(0)) }
}

/// The entry block and those that it falls into, up to the first that branches or is joined.
fn straight_blocks(code: &Code<'_>) -> impl Iterator<Item = BlockId> {
    let first = code.mir.blocks.iter().next().map(|(block, _)| block);
    let mut entries = vec![0u32; code.mir.blocks.len()];
    code.successors
        .values()
        .iter()
        .flat_map(|it| &it[..])
        .for_each(|block| entries[block.index()] += 1);
    std::iter::successors(first, move |&block| {
        let next = BlockId::new(block.index() + 1);
        let Some(last) = code.mir.block_instructions(block).next_back() else {
            return code.mir.blocks.get(next).map(|_| next);
        };
        let is_pad = |&it: &BlockId| code.mir.blocks[it].landing_pad;
        let falls = code.branch_target(last).is_none()
            && code.successors[block].iter().filter(|it| !is_pad(it)).eq([&next]);
        (falls && entries[block.index()] <= 1).then_some(next)
    })
}

/// Whether it looks like a copy or the load of a constant: one result, from one register or from
/// none, and no memory.
fn only_moves(code: &Code<'_>, instruction: InstId) -> bool {
    let operands = code.mir.operands(instruction);
    let registers =
        || operands.iter().filter_map(|it| it.as_register()).filter(|it| !it.is_implicit());
    let defs = registers().filter(|register| register.is_def()).count();
    let uses = registers().count() - defs;
    match code.function.code().actions(instruction) {
        // A copy may be spelled as an operation with a register that is always zero.
        [Action::Add { addend: 0, .. }] => return true,
        [Action::Constant { .. }] if code.function.context.target.abi().expands_constants => {
            return uses > 0;
        }
        _ => {}
    }
    // A predicate is one immediate; a second one next to a register is arithmetic.
    let is_number =
        |it: &&Operand<'_>| matches!(it, Operand::Immediate(_) | Operand::Global { .. });
    let immediates = operands.iter().filter(is_number).count();
    defs > 0
        && code.mir.memory_operands(instruction).is_empty()
        && !operands.iter().any(|it| matches!(it, Operand::ConstantPool(_)))
        && (uses == 0 || (uses == 1 && immediates <= 1))
}
