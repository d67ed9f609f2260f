//! The first stage: sorts the assignments into code order, and delays each one that comes before
//! the def of its operand.

use crate::{Assignment, Error};
use regalloc2::{Block, Function, Inst, OperandKind, ProgPoint};

/// What happens to a variable at a point.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    Assign(&'a Assignment),
    /// The old value ends, and the new one is not computed yet.
    Pending(&'a Assignment),
}

pub(crate) struct Schedule<'a> {
    events: Vec<(ProgPoint, Event<'a>)>,
}

impl<'a> Schedule<'a> {
    pub(crate) fn new(
        function: &impl Function,
        assignments: &'a [Assignment],
    ) -> Result<Schedule<'a>, Error> {
        let mut block_of = vec![None; function.num_insts()];
        let mut defs = vec![None; function.num_vregs()];
        for block in (0..function.num_blocks()).map(Block::new) {
            for inst in function.block_insns(block).iter() {
                block_of[inst.index()] = Some(block);
                let operands = function.inst_operands(inst).iter();
                for operand in operands.filter(|operand| operand.kind() == OperandKind::Def) {
                    if let Some(def) = defs.get_mut(operand.vreg().vreg()) {
                        *def = Some(inst);
                    }
                }
            }
        }
        let block_of = |inst: Inst| *block_of.get(inst.0 as usize)?;

        let mut sorted: Vec<_> = assignments.iter().collect();
        sorted.sort_by_key(|assignment| assignment.at);
        let (mut late, mut events) = (Vec::new(), Vec::new());
        for (index, &assignment) in sorted.iter().enumerate() {
            let inst = assignment.at.inst();
            let block = block_of(inst).ok_or(Error::AssignmentPoint(inst))?;
            let ready = (assignment.vregs())
                .filter_map(|vreg| *defs.get(vreg.vreg())?)
                .filter(|&def| block_of(def) == Some(block))
                .map(ProgPoint::after)
                .max();
            let Some(ready) = ready.filter(|&ready| ready > assignment.at) else {
                events.push((assignment.at, Event::Assign(assignment)));
                continue;
            };
            events.push((assignment.at, Event::Pending(assignment)));
            let mut meanwhile = sorted[index + 1..].iter().take_while(|next| next.at < ready);
            if !meanwhile.any(|next| overlap(assignment, next)) {
                late.push((ready, Event::Assign(assignment)));
            }
        }
        // A delayed assignment was made earlier in the source, so it comes first at its new point.
        late.append(&mut events);
        late.sort_by_key(|&(at, _)| at);
        Ok(Schedule { events: late })
    }

    pub(crate) fn at(&self, point: ProgPoint) -> impl Iterator<Item = Event<'a>> {
        let first = self.events.partition_point(|&(at, _)| at < point);
        self.events[first..].iter().take_while(move |it| it.0 == point).map(|&(_, event)| event)
    }
}

fn overlap(a: &Assignment, b: &Assignment) -> bool {
    a.variable == b.variable && a.fragment().zip(b.fragment()).is_none_or(|(a, b)| a.overlaps(b))
}
