//! Gives a `varloc-live` label to each virtual register that can reach a variable. A label is a
//! virtual place that holds the register's value and that no code overwrites.
//!
//! An assignment reads the label, so it need not know where the value is, or whether it is live.

use crate::{Assignment, Definition, Error, Machine};
use regalloc2::{Block, Function, VReg};
use varloc_live::{Label, Place};

/// The label of each virtual register whose value can reach a variable.
#[derive(Debug)]
pub(crate) struct Labels {
    /// By virtual register.
    bits: Vec<Option<u16>>,
}

impl Labels {
    pub(crate) fn new(
        function: &impl Function,
        machine: &Machine<'_>,
        assignments: &[Assignment],
        definitions: &[Definition],
    ) -> Result<Labels, Error> {
        let mut passed: Vec<_> = (0..function.num_blocks())
            .map(Block::new)
            .flat_map(|block| (0..function.block_succs(block).len()).map(move |at| (block, at)))
            .flat_map(|(block, successor)| passed_on_edge(function, block, successor))
            .collect();
        passed.sort_unstable_by_key(|(parameter, _)| parameter.vreg());

        let mut bits = vec![None; function.num_vregs()];
        let mut pending: Vec<_> = assignments.iter().flat_map(Assignment::vregs).collect();
        pending.extend(definitions.iter().flat_map(|it| it.value.inputs().chain([&it.vreg])));
        while let Some(vreg) = pending.pop() {
            let own = bits.get_mut(vreg.vreg()).ok_or(Error::AssignmentInput(vreg))?;
            if own.is_none() {
                *own = Some(machine.value_bytes(function, vreg.class()) * 8);
                let first = passed.partition_point(|(parameter, _)| parameter.vreg() < vreg.vreg());
                let own = passed[first..].iter().take_while(|it| it.0.vreg() == vreg.vreg());
                pending.extend(own.map(|&(_, argument)| argument));
            }
        }
        Ok(Labels { bits })
    }

    pub(crate) fn of(&self, vreg: VReg) -> Option<Place> {
        self.numbered(vreg, 0)
    }

    /// A second label, which holds a block parameter's next value while other parameters still read
    /// its old one.
    pub(crate) fn incoming(&self, vreg: VReg) -> Option<Place> {
        self.numbered(vreg, 1)
    }

    fn numbered(&self, vreg: VReg, which: usize) -> Option<Place> {
        let bits = (*self.bits.get(vreg.vreg())?)?;
        Some(Place::Label { label: Label::new(vreg.vreg() * 2 + which), bits })
    }
}

/// Each parameter of a block's successor, with its argument.
pub(crate) fn passed_on_edge(
    function: &impl Function,
    block: Block,
    successor: usize,
) -> impl Iterator<Item = (VReg, VReg)> {
    let parameters = function.block_params(function.block_succs(block)[successor]);
    let arguments = match parameters {
        [] => &[],
        _ => function.branch_blockparams(block, function.block_insns(block).last(), successor),
    };
    parameters.iter().copied().zip(arguments.iter().copied())
}
