//! Numbers the blocks and program points of the unoptimized function, in reverse post-order.
//! Variables have their values at these points.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{self, Inst};
use std::ops::Range;
use varloc_core::{IdVec, define_id};
use varloc_source::Block;

define_id! {
    /// The point before an instruction of the unoptimized function. A block's points are in order.
    pub(crate) struct Point;
}

#[derive(Default)]
pub(crate) struct Points {
    pub(crate) data: IdVec<Point, PointData>,
    pub(crate) blocks: IdVec<Block, BlockData>,
    of_inst: SecondaryMap<Inst, Option<Point>>,
    of_block: SecondaryMap<ir::Block, Option<Block>>,
}

pub(crate) struct PointData {
    pub(crate) inst: Inst,
    pub(crate) block: Block,
}

pub(crate) struct BlockData {
    pub(crate) own: ir::Block,
    points: Range<usize>,
}

impl Points {
    pub(crate) fn number(function: &ir::Function, tree: &DominatorTree) -> Points {
        let mut points = Points::default();
        points.of_inst.resize(function.dfg.num_insts());
        for &own in tree.cfg_postorder().iter().rev() {
            let (start, block) = (points.data.len(), Block::new(points.blocks.len()));
            for inst in function.layout.block_insts(own) {
                points.of_inst[inst] = Some(points.data.push(PointData { inst, block }));
            }
            points.blocks.push(BlockData { own, points: start..points.data.len() });
            points.of_block[own] = Some(block);
        }
        points
    }

    /// `None` if the instruction cannot run.
    pub(crate) fn before(&self, inst: Inst) -> Option<Point> {
        self.of_inst[inst]
    }

    /// `None` if the block cannot run.
    pub(crate) fn block(&self, own: ir::Block) -> Option<Block> {
        self.of_block[own]
    }

    pub(crate) fn of_block(&self, block: Block) -> impl Iterator<Item = Point> + use<> {
        self.blocks[block].points.clone().map(Point::new)
    }
}
