//! Expands a compressed instruction into the fields of the full one that it stands for. An
//! instruction whose result is of no interest becomes any other that writes the same register.

use super::decode::Fields;
use super::opcode;

const SP: u32 = 2;

pub(super) fn expand(half: u16) -> Option<Fields> {
    let bits = u32::from(half);
    let field = |low: u32, width: u32| bits >> low & ((1 << width) - 1);
    // Each of the bits from 12 down to 2 goes to the place that is listed for it, or nowhere.
    let gather = |places: [i8; 11]| -> i64 {
        let taken = places.into_iter().zip((2..=12).rev()).filter(|it| it.0 >= 0);
        taken.map(|(to, from)| i64::from(field(from, 1)) << to).sum()
    };
    let signed = |places: [i8; 11]| gather(places) - (i64::from(field(12, 1)) << (places[0] + 1));
    let (wide, second) = (field(7, 5), field(2, 5));
    let (short, short_second) = (8 + field(7, 3), 8 + field(2, 3));
    let small = signed([5, -1, -1, -1, -1, -1, 4, 3, 2, 1, 0]);
    let word = gather([5, 4, 3, -1, -1, -1, 2, 6, -1, -1, -1]);
    let double = gather([5, 4, 3, -1, -1, -1, 7, 6, -1, -1, -1]);

    let new = |opcode, funct3, rd, rs1, immediate| Fields {
        opcode,
        funct3,
        funct7: 0,
        rd,
        rs1,
        rs2: 0,
        immediate,
    };
    let store = |opcode, funct3, rs2, rs1, immediate| Fields {
        rs2,
        ..new(opcode, funct3, 0, rs1, immediate)
    };
    let other = |rd| new(opcode::AUIPC, 0, rd, 0, 0);
    Some(match (field(0, 2), field(13, 3)) {
        _ if half == 0 => new(opcode::ILLEGAL, 0, 0, 0, 0),
        (0, 0) => {
            let distance = gather([5, 4, 9, 8, 7, 6, 2, 3, -1, -1, -1]);
            new(opcode::OP_IMM, 0, short_second, SP, distance)
        }
        (0, 1) => new(opcode::LOAD_FP, 3, short_second, short, double),
        (0, 2) => new(opcode::LOAD, 2, short_second, short, word),
        (0, 3) => new(opcode::LOAD, 3, short_second, short, double),
        // The bytes and halves of Zcb.
        (0, 4) => {
            let size = field(10, 1);
            let distance = i64::from(field(5, 1) << 1 | field(6, 1) & !size);
            match field(11, 1) {
                0 => new(opcode::LOAD, size, short_second, short, distance),
                _ => store(opcode::STORE, size, short_second, short, distance),
            }
        }
        (0, 5) => store(opcode::STORE_FP, 3, short_second, short, double),
        (0, 6) => store(opcode::STORE, 2, short_second, short, word),
        (0, 7) => store(opcode::STORE, 3, short_second, short, double),
        (1, 0) => new(opcode::OP_IMM, 0, wide, wide, small),
        (1, 1) => new(opcode::OP_IMM_32, 0, wide, wide, small),
        (1, 2) => new(opcode::OP_IMM, 0, wide, 0, small),
        (1, 3) if wide == SP => {
            new(opcode::OP_IMM, 0, SP, SP, signed([9, -1, -1, -1, -1, -1, 4, 6, 8, 7, 5]))
        }
        (1, 3) => new(opcode::LUI, 0, wide, 0, small << 12),
        (1, 4) => other(short),
        (1, 5) => new(opcode::JAL, 0, 0, 0, signed([11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5])),
        (1, 6 | 7) => new(opcode::BRANCH, 0, 0, 0, signed([8, 4, 3, -1, -1, -1, 7, 6, 2, 1, 5])),
        (2, 0) => other(wide),
        (2, kind @ (1 | 3)) => {
            let opcode = if kind == 1 { opcode::LOAD_FP } else { opcode::LOAD };
            new(opcode, 3, wide, SP, gather([5, -1, -1, -1, -1, -1, 4, 3, 8, 7, 6]))
        }
        (2, 2) => new(opcode::LOAD, 2, wide, SP, gather([5, -1, -1, -1, -1, -1, 4, 3, 2, 7, 6])),
        (2, 4) => match (field(12, 1), wide, second) {
            (1, 0, 0) => new(opcode::SYSTEM, 0, 0, 0, 1),
            (link, _, 0) => new(opcode::JALR, 0, link, wide, 0),
            (0, ..) => new(opcode::OP_IMM, 0, wide, second, 0),
            _ => Fields { rs2: second, ..new(opcode::OP, 0, wide, wide, 0) },
        },
        (2, kind @ (5 | 7)) => {
            let opcode = if kind == 5 { opcode::STORE_FP } else { opcode::STORE };
            store(opcode, 3, second, SP, gather([5, 4, 3, 8, 7, 6, -1, -1, -1, -1, -1]))
        }
        (2, 6) => {
            store(opcode::STORE, 2, second, SP, gather([5, 4, 3, 2, 7, 6, -1, -1, -1, -1, -1]))
        }
        _ => return None,
    })
}
