//! An object that differs at all from the sample's is refused.

use object::{Object, ObjectSection};
use varloc::{EmitOptions, Error, emit};

const MIR: &str = include_str!("../../../testdata/sample/sample.mir");
const CODE: &[u8] = include_bytes!("../../../testdata/sample/sample.o");

fn reason(mir: &str, code: &[u8]) -> Option<String> {
    match emit(mir, code, &EmitOptions::default()) {
        Err(Error::Mismatch { reason }) => Some(reason),
        result => result.map(|_| None).unwrap(),
    }
}

#[test]
fn each_bit_of_the_code_counts() {
    assert_eq!(reason(MIR, CODE), None);
    let file = object::File::parse(CODE).unwrap();
    let (start, size) = file.section_by_name(".text").unwrap().file_range().unwrap();
    assert!(size > 0);
    for bit in 8 * start as usize..8 * (start + size) as usize {
        let mut other = CODE.to_vec();
        other[bit / 8] ^= 1 << (bit % 8);
        assert!(reason(MIR, &other).is_some(), "bit {} of byte {:#x}", bit % 8, bit / 8);
    }
}

#[test]
fn a_function_that_the_mir_lacks_is_named_unless_assembly_has_it() {
    let renamed = MIR.replace("checksum", "other");
    let expected = "it has a function `checksum`, which the MIR lacks";
    assert_eq!(reason(&renamed, CODE).as_deref(), Some(expected));
    let defined = renamed.replacen("--- |\n", "--- |\n  module asm \"checksum: bx lr\"\n", 1);
    assert_eq!(reason(&defined, CODE).as_deref(), Some("it has no function `other`"));
}
