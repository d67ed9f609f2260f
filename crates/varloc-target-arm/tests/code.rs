//! Instructions against the bytes that llvm-mc gives them.

use varloc_target::{Comparison, Field, InstructionSet, Machine, Site, Target, Written};
use varloc_target_arm::Arm;

/// A line has `a` or `t` for the set, the bytes, the opcode and the operands.
const SAMPLES: &str = "\
a 0140a0e1 MOVr =r4 r1 14 _ _
a 0140b0e1 MOVr =r4 r1 14 _ =cpsr
a 0140a0b1 MOVr =r4 r1 11 cpsr _
a 010c81e2 ADDri =r0 r1 256 14 _ _
a 010b81e2 ADDri =r0 r1 1024 14 _ _
a c20181e0 ADDrsi =r0 r1 r2 25 14 _ _
a a20181e0 ADDrsi =r0 r1 r2 27 14 _ _
a 080011e5 LDRi12 =r0 r1 -8 14 _
a 080091e5 LDRi12 =r0 r1 8 14 _
a 9f01cbe7 BFC =r0 r0 4294963207 14 _
a 1088bde8 LDMIA_RET =sp sp 14 _ =r4 =r11 =pc
a 220b21ee VMULD =d0 d1 d18 14 _
a 220b31ee VADDD =d0 d1 d18 14 _
a 7220bbf2 VSHRsv4i32 =q1 q9 5 14 _
t 8846 tMOVr =r8 r1 14 _
t 4bf6d813 t2MOVi16 =r3 47576 14 _
t 01f0ff20 t2ANDri =r0 r1 -16711936 14 _ _
t 14bf t2IT 1 12
t 1cbf t2IT 1 4
t 90b5 tPUSH 14 _ r4 r7 lr
t 2ded048b VSTMDDB_UPD =sp sp 14 _ d8 d9
t 70ee811a VADDS =s3 s1 s2 14 _
t baef7220 VSHRsv4i32 =q1 q9 6 14 _
t 22ef4408 MVE_VADDi32 =q0 q1 q2 0 _ _ q0";

fn field(word: &str) -> Field<'_> {
    match (word.parse(), word.strip_prefix('=')) {
        (Ok(value), _) => Field::Immediate(value),
        (_, Some(name)) => Field::Register { name, is_def: true },
        _ if word == "_" => Field::NoRegister,
        _ => Field::register(word),
    }
}

#[test]
fn an_instruction_matches_its_own_code_and_none_that_is_a_bit_away() {
    let arm = Arm::little_endian();
    for line in SAMPLES.lines() {
        let [set, hex, opcode, operands @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let set = if *set == "t" { InstructionSet::Compact } else { InstructionSet::Primary };
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let code: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
        let operands: Vec<_> = operands.iter().map(|it| field(it)).collect();
        let compare = |code: &[u8]| {
            arm.compare(
                &Written::new(opcode, &operands),
                &Site::new(code, set, Machine::new("arm")),
            )
        };
        let Comparison::Same(found) = compare(&code) else { panic!("{line}") };
        assert_eq!(found.bytes, 0..code.len() as u64);
        for bit in 0..8 * code.len() {
            let mut other = code.clone();
            other[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(compare(&other), Comparison::Different, "{line}, bit {bit}");
        }
    }
}
