//! Instructions against the bytes that LLVM's encoder gives them.

use varloc_target::{Comparison, Field, InstructionSet, Machine, Site, Target, Written};
use varloc_target_x86::X86;

/// A line is `HEX OPCODE operand…`, where `=r` is a def and `_` no register.
struct Sample<'a> {
    code: Vec<u8>,
    opcode: &'a str,
    operands: Vec<Field<'a>>,
}

fn sample(line: &str) -> Sample<'_> {
    let mut words = line.split(' ');
    let hex = words.next().unwrap();
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let opcode = words.next().unwrap();
    let operands = words.map(|word| match (word.parse(), word.strip_prefix('=')) {
        (Ok(value), _) => Field::Immediate(value),
        (_, Some(name)) => Field::Register { name, is_def: true },
        _ if word == "_" => Field::NoRegister,
        _ => Field::register(word),
    });
    Sample {
        code: (0..hex.len()).step_by(2).map(byte).collect(),
        opcode,
        operands: operands.collect(),
    }
}

fn compare<'a>(x86: &X86, sample: &Sample<'a>, code: &[u8], features: &str) -> Comparison<'a> {
    let mut machine = Machine::new("x86_64-linux-gnu");
    machine.features = features;
    let site = Site::new(code, InstructionSet::Primary, machine);
    x86.compare(&Written::new(sample.opcode, &sample.operands), &site)
}

const SAMPLES: &str = "\
89d8 MOV32rr =eax ebx
89c3 MOV32rr =ebx eax
4088de MOV8rr =sil bl
88de MOV8rr =dh bl
83c0ff ADD32ri =eax eax -1
05ff000000 ADD32ri =eax eax 255
83e8ff SUB32ri =eax eax -1
48d1e0 SHL64ri =rax rax 1
48d3e0 SHL64rCL =rax rax
c744240807000000 MOV32mi rsp 1 _ 8 _ 7
c744240c07000000 MOV32mi rsp 1 _ 12 _ 7
c644240c07 MOV8mi rsp 1 _ 12 _ 7
0fb6048f MOVZX32rm8 =eax rdi 4 rcx 0 _
0fb7048f MOVZX32rm16 =eax rdi 4 rcx 0 _
0fb704cf MOVZX32rm16 =eax rdi 8 rcx 0 _
640fb704cf MOVZX32rm16 =eax rdi 8 rcx 0 fs
4898 MOVSX64rr32 =rax eax
f30fbcc7 BSF32rr =eax eax edi
0f9cc0 SETCCr =al 12
0f9fc0 SETCCr =al 15
830703 ADD32mi rdi 1 _ 0 _ 3
f0830703 LOCK_ADD32mi rdi 1 _ 0 _ 3
f20f59c1 MULSDrr =xmm0 xmm0 xmm1
f20f58c1 ADDSDrr =xmm0 xmm0 xmm1
c5b858c1 VADDPSrr =xmm0 xmm1 xmm8
c5b85cc1 VSUBPSrr =xmm0 xmm8 xmm1
c4c1705cc0 VSUBPSrr =xmm0 xmm1 xmm8
62f1647b58cc VADDPSZrrbk =zmm1 zmm1 k3 zmm3 zmm4 3
62f1645b58cc VADDPSZrrbk =zmm1 zmm1 k3 zmm3 zmm4 2
62f164fb58cc VADDPSZrrbkz =zmm1 k3 zmm3 zmm4 3
62f164fa58cc VADDPSZrrbkz =zmm1 k2 zmm3 zmm4 3
d8e9 SUBR_FST0r st1
dce1 SUBR_FrST0 st1
c3 RET64 eax";

#[test]
fn an_instruction_matches_its_own_code_and_no_other() {
    let x86 = X86::new();
    for line in SAMPLES.lines() {
        for other in SAMPLES.lines() {
            let code = sample(other).code;
            match compare(&x86, &sample(line), &code, "") {
                Comparison::Same(found) => {
                    assert_eq!((line, found.bytes), (other, 0..code.len() as u64));
                }
                result => assert!(line != other && result == Comparison::Different, "{line}"),
            }
        }
    }
    assert_eq!(x86.decode(&[0x48, 0x89], InstructionSet::Primary), None);
}

#[test]
fn padding_is_no_part_of_an_instruction() {
    let (x86, ret) = (X86::new(), sample("c3 RET64"));
    let place = |code: &[u8], features| match compare(&x86, &ret, code, features) {
        Comparison::Same(found) => Some((found.bytes, found.padding)),
        _ => None,
    };
    assert_eq!(place(&[0xc3, 0xcc], "+harden-sls-ret"), Some((0..1, 1)));
    assert_eq!(place(&[0xc3, 0x90], "+harden-sls-ret"), None);
    assert_eq!(place(&[0xc3, 0xcc], ""), Some((0..1, 0)));
    assert_eq!(place(&[&[0x90; 32][..], &[0xc3]].concat(), ""), Some((32..33, 0)));
    assert_eq!(place(&[0x90, 0xc3], ""), None);
    assert_eq!(place(&[0x2e, 0x2e, 0xc3], ""), Some((0..3, 0)));
}

/// Prints each sample of the file `VARLOC_X86_SAMPLES` that is refused, or not compared.
#[test]
#[ignore = "needs the output of xtask/probes/x86-samples.cpp"]
fn every_opcode_of_llvm_matches_its_code() {
    let text = std::fs::read_to_string(std::env::var_os("VARLOC_X86_SAMPLES").unwrap()).unwrap();
    let (x86, mut counts) = (X86::new(), [0; 4]);
    for line in text.lines() {
        let sample = sample(line);
        let decoded = x86.decode(&sample.code, InstructionSet::Primary);
        let (verdict, name) = match compare(&x86, &sample, &sample.code, "") {
            _ if decoded.is_none_or(|it| it.length as usize != sample.code.len()) => (0, ""),
            Comparison::Same(_) => (1, ""),
            Comparison::Unknown => (2, "not compared"),
            Comparison::Different => (3, "REFUSED"),
        };
        counts[verdict] += 1;
        if !name.is_empty() {
            println!("{name}: {line}");
        }
    }
    let [undecoded, same, unknown, refused] = counts;
    println!("{same} match, {unknown} are not compared, {undecoded} cannot be decoded");
    assert!(same > 0 && refused == 0, "{refused} are refused");
}
