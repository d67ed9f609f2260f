//! Numbers the program points of the unoptimized function. Variables have their values at these
//! points.

use crate::function::{DebugLoc, FunctionInfo};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{self, Block, Inst};
use std::ops::Range;
use varloc_core::source::Function;
use varloc_core::{IdVec, define_id};

define_id! {
    /// The point before an instruction of the unoptimized function. A block's points are in order.
    pub(crate) struct Point;
}

pub(crate) struct Points {
    pub(crate) data: IdVec<Point, PointData>,
    of_inst: SecondaryMap<Inst, Option<Point>>,
    of_block: SecondaryMap<Block, Range<usize>>,
}

pub(crate) struct PointData {
    pub(crate) inst: Inst,
    pub(crate) block: Block,
    pub(crate) debug_loc: DebugLoc,
}

impl Points {
    pub(crate) fn number(function: &ir::Function, info: &FunctionInfo) -> Points {
        let mut points = Points {
            data: IdVec::default(),
            of_inst: SecondaryMap::new(),
            of_block: SecondaryMap::new(),
        };
        let own_debug_loc =
            |inst| info.debug_locs.get(function.srcloc(inst).bits() as usize).copied();
        let opening = DebugLoc { position: info.position, scope: Function::OUTERMOST };
        for block in function.layout.blocks() {
            let start = points.data.len();
            // What the builder inserts by itself has no location, and goes with its neighbour.
            let is_entry = function.layout.entry_block() == Some(block);
            let first = function.layout.block_insts(block).find_map(own_debug_loc);
            let mut debug_loc = first.filter(|_| !is_entry).unwrap_or(opening);
            for inst in function.layout.block_insts(block) {
                debug_loc = own_debug_loc(inst).unwrap_or(debug_loc);
                points.of_inst[inst] = Some(points.data.push(PointData { inst, block, debug_loc }));
            }
            points.of_block[block] = start..points.data.len();
        }
        points
    }

    pub(crate) fn before(&self, inst: Inst) -> Option<Point> {
        self.of_inst[inst]
    }

    pub(crate) fn of_block(&self, block: Block) -> impl Iterator<Item = Point> + use<> {
        self.of_block[block].clone().map(Point::new)
    }
}
