//! Decodes an instruction by its major opcode.

use super::{compressed, opcode};
use crate::registers::Registers;
use smallvec::{SmallVec, smallvec};
use varloc_core::Reg;
use varloc_target::load_store::{Decoded, Index, Memory, Next, Operation};
use varloc_target::{FunctionCode, Purpose};

/// A store of a vector is taken to write no more than this.
const MAX_VECTOR_BYTES: u16 = 128;

/// An instruction taken apart. Not every field means something for every opcode.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    pub(super) opcode: u32,
    pub(super) funct3: u32,
    pub(super) funct7: u32,
    pub(super) rd: u32,
    pub(super) rs1: u32,
    pub(super) rs2: u32,
    pub(super) immediate: i64,
}

impl Fields {
    fn of(word: u32) -> Fields {
        let field = |low: u32, width: u32| word >> low & ((1 << width) - 1);
        let sign = |from: u32| (word as i32 >> 31 << from) as u32;
        let immediate = match field(0, 7) {
            opcode::LUI | opcode::AUIPC => word & !0xfff,
            opcode::STORE | opcode::STORE_FP => sign(12) | field(25, 7) << 5 | field(7, 5),
            opcode::BRANCH => sign(12) | field(7, 1) << 11 | field(25, 6) << 5 | field(8, 4) << 1,
            opcode::JAL => sign(20) | field(12, 8) << 12 | field(20, 1) << 11 | field(21, 10) << 1,
            _ => sign(12) | field(20, 12),
        };
        Fields {
            opcode: field(0, 7),
            funct3: field(12, 3),
            funct7: field(25, 7),
            rd: field(7, 5),
            rs1: field(15, 5),
            rs2: field(20, 5),
            immediate: (immediate as i32).into(),
        }
    }
}

fn word(code: &dyn FunctionCode, at: u64) -> Option<Fields> {
    let bytes = code.bytes().get(usize::try_from(at).ok()?..)?.first_chunk()?;
    Some(Fields::of(u32::from_le_bytes(*bytes)))
}

pub(super) fn decode(registers: &Registers, code: &dyn FunctionCode, at: u64) -> Option<Decoded> {
    let half = u16::from_le_bytes(*code.bytes().get(usize::try_from(at).ok()?..)?.first_chunk()?);
    let (fields, length) = match half & 0b11 {
        0b11 => (word(code, at)?, 4),
        _ => (compressed::expand(half)?, 2),
    };
    let target = || at.checked_add_signed(fields.immediate);
    let next = match fields.opcode {
        opcode::ILLEGAL => Next::OneOf(SmallVec::new()),
        opcode::JAL | opcode::JALR if fields.rd != 0 => Next::Call,
        opcode::JAL => Next::OneOf(smallvec![target()?]),
        opcode::JALR => indirect_jump(code, at, fields)?,
        opcode::BRANCH => Next::OneOf(smallvec![target()?, at + u64::from(length)]),
        _ => Next::Following,
    };
    let operations = operations(registers, fields)?.into_iter().flatten().collect();
    Some(Decoded { length, next, operations })
}

fn indirect_jump(code: &dyn FunctionCode, at: u64, jump: Fields) -> Option<Next> {
    let upper = at.checked_sub(4).and_then(|before| word(code, before));
    let upper = upper.filter(|it| it.opcode == opcode::AUIPC && it.rd == jump.rs1);
    let distance = upper.map(|it| it.immediate + jump.immediate);
    Some(Next::OneOf(match (code.purpose(at), distance) {
        // A distance of zero awaits its relocation.
        (Purpose::TailCall, None | Some(0)) => return Some(Next::TailCall),
        (Purpose::Frame, _) if jump.rs1 == 1 => SmallVec::new(),
        (_, Some(distance)) => smallvec![(at - 4).checked_add_signed(distance)?],
        // The table follows, as two instructions for each entry but the default.
        (Purpose::JumpTable { entries }, None) => {
            (at + 4..).step_by(8).take(entries.checked_sub(1)?).collect()
        }
        _ => return None,
    }))
}

/// `None` if the opcode is not known.
fn operations(registers: &Registers, fields: Fields) -> Option<[Option<Operation>; 2]> {
    let Fields { funct3, funct7, rd, rs1, rs2, immediate, .. } = fields;
    let general = |number: u32| (number != 0).then(|| registers.general[number as usize]);
    let float = |number: u32| registers.floats[number as usize];
    let base = registers.general[rs1 as usize];
    let memory = |offset, bytes| Memory { base, index: Index::None, offset, bytes };
    let (scalar, is_vector) = (memory(immediate, 1 << (funct3 & 0b11)), !(1..=3).contains(&funct3));
    let store = |from: Option<Reg>| {
        let from = from.and_then(|it| registers.low(it, u32::from(scalar.bytes) * 8));
        Some(Operation::Store { from, memory: scalar })
    };
    let add = |to, from, bits, addend| {
        let from = registers.low(from, bits);
        from.map_or(Operation::Def(to), |from| Operation::Add { to, from, addend })
    };
    let (to, precision) = (general(rd), [32, 64, 16, 0][funct7 as usize & 0b11]);
    let constant = || to.map(|to| Operation::Constant { to, value: immediate as u64 });
    let only = match (fields.opcode, funct3) {
        (opcode::ILLEGAL | opcode::BRANCH | opcode::MISC_MEM, _) => None,
        (opcode::LUI, _) => constant(),
        (opcode::OP_IMM | opcode::OP_IMM_32, 0) if rs1 == 0 => constant(),
        (opcode::OP_IMM, 0) => to.map(|to| add(to, base, 64, immediate)),
        // `ori` with zero is a move too.
        (opcode::OP_IMM, 6) if immediate == 0 && rs1 != 0 => to.map(|to| add(to, base, 64, 0)),
        (opcode::OP_IMM_32, 0) => to.map(|to| add(to, base, 32, immediate)),
        (opcode::OP, 0) if funct7 & !0x20 == 0 => {
            let (right, subtracts) = (registers.general[rs2 as usize], funct7 != 0);
            to.map(|to| Operation::Sum { to, left: base, right, subtracts })
        }
        (opcode::LOAD, _) => to.map(|to| Operation::Load { to, memory: scalar }),
        (opcode::STORE, _) => store(general(rs2)),
        (opcode::LOAD_FP, _) if is_vector => None,
        (opcode::LOAD_FP, _) => Some(Operation::Load { to: float(rd), memory: scalar }),
        (opcode::STORE_FP, _) if is_vector => {
            Some(Operation::Store { from: None, memory: memory(0, MAX_VECTOR_BYTES) })
        }
        (opcode::STORE_FP, _) => store(Some(float(rs2))),
        (opcode::AMO, _) => {
            let store = Operation::Store { from: None, memory: memory(0, scalar.bytes) };
            return Some([Some(store), to.map(Operation::Def)]);
        }
        (opcode::MADD..=opcode::NMADD, _) => Some(Operation::Def(float(rd))),
        (opcode::OP_FP, _) => match (funct7 >> 2, funct3) {
            // `fsgnj` of a register with itself, and `fmv` either way.
            (0b00100, 0) if rs1 == rs2 => Some(add(float(rd), float(rs1), precision, 0)),
            (0b11100, 0) if rs2 == 0 => to.map(|to| add(to, float(rs1), precision, 0)),
            (0b11110, 0) if rs2 == 0 && rs1 != 0 => Some(add(float(rd), base, precision, 0)),
            (0b10100 | 0b11000 | 0b11100, _) => to.map(Operation::Def),
            _ => Some(Operation::Def(float(rd))),
        },
        // `vsetvl`, and the operations on vectors that give a scalar.
        (opcode::OP_V, _) => match (funct3, funct7 >> 1) {
            (7, _) | (2, 0b010000) => to.map(Operation::Def),
            (1, 0b010000) => Some(Operation::Def(float(rd))),
            _ => None,
        },
        (opcode::OP | opcode::OP_32 | opcode::OP_IMM | opcode::OP_IMM_32, _)
        | (opcode::AUIPC | opcode::JAL | opcode::JALR | opcode::SYSTEM, _) => {
            to.map(Operation::Def)
        }
        _ => return None,
    };
    Some([only, None])
}
