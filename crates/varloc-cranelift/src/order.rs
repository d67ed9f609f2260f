//! The order in which a front end built its instructions, which their numbers give.

use cranelift_codegen::ir::{self, Inst};

pub(crate) struct BuildOrder {
    /// Sorted. What the builder inserted by itself is left out: it is newer than what follows it.
    pub(crate) appended: Vec<Inst>,
}

impl BuildOrder {
    pub(crate) fn of(function: &ir::Function) -> BuildOrder {
        let mut appended = Vec::with_capacity(function.dfg.num_insts());
        for block in function.layout.blocks() {
            let (start, mut oldest) = (appended.len(), u32::MAX);
            appended.extend(function.layout.block_insts(block).rev().filter(|inst| {
                oldest = oldest.min(inst.as_u32());
                oldest == inst.as_u32()
            }));
            appended[start..].reverse();
        }
        appended.sort();
        BuildOrder { appended }
    }

    /// The instruction that the front end built next.
    pub(crate) fn after(&self, inst: Inst) -> Option<Inst> {
        self.appended.get(self.appended.partition_point(|&it| it <= inst)).copied()
    }
}
