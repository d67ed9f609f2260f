//! Chooses, instruction by instruction, the register that a debugger gets the frame base from.

use super::addresses::{Addresses, sorted};
use crate::{Role, Traced};
use std::ops::Range;
use varloc_core::{LocationRange, Reg};
use varloc_target::Flow;

#[derive(Default)]
pub(super) struct FrameBase {
    pub(super) ranges: Vec<LocationRange>,
    /// The code where it is not known, or the frame is gone.
    pub(super) gaps: Vec<Range<u64>>,
    /// Whether stack variables need location lists that leave the gaps out.
    pub(super) hides_homes: bool,
}

pub(super) fn find(traced: &Traced<'_>, addresses: &Addresses<'_>) -> FrameBase {
    let (mut ranges, mut unknown) = (Vec::<LocationRange>::new(), Vec::<Range<u64>>::new());
    let (mut current, mut hides_homes) = (None, false);
    let stack_pointer = traced.target.abi().stack_pointer;
    for (inst, instruction) in
        traced.function.code.iter().filter(|(_, instruction)| instruction.role == Role::Code)
    {
        let (start, end) = (addresses.starts[inst.index()], addresses.ends[inst.index() + 1]);
        let stays = |&(reg, _): &(Reg, i64)| !instruction.uses_stack || reg != stack_pointer;
        let holds = |&(reg, offset): &_| traced.frame.offset_in(reg, inst) == Some(offset);
        let certain = addresses.map.bytes[inst].is_some();
        match (current.filter(holds).filter(stays).filter(|_| certain), ranges.last_mut()) {
            (Some(_), Some(last)) => last.end = end,
            _ => {
                let bases = || traced.frame.base_registers(inst);
                current = bases().find(stays).or_else(|| bases().next()).filter(|_| certain);
                if let Some((reg, offset)) = current {
                    let location = traced.target.frame_base(reg, offset);
                    ranges.push(LocationRange { start, end, location });
                } else if certain {
                    unknown.push(start..end);
                    // gdb reports a missing frame base as an error. A GPU's stack variables
                    // keep the single location that LLVM gives them.
                    hides_homes |= traced.target.abi().frame_space.is_none();
                }
            }
        }
        // The callee of a tail call has taken the frame over.
        if instruction.flow == Flow::TailCall || current.is_some_and(|it| !stays(&it)) {
            unknown.extend(addresses.inside(inst));
            hides_homes = true;
        }
    }
    unknown.extend(addresses.uncertain.iter().cloned());
    FrameBase { ranges, gaps: sorted(unknown), hides_homes }
}
