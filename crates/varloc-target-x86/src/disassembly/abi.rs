//! Where the System V calling convention puts parameters and results.

use crate::registers::Registers;
use iced_x86::Register;
use varloc_core::Reg;
use varloc_target::{PassedValue, RegisterClass, Signature, Storage};

const VECTOR_ARGUMENTS: u32 = 8;
const INT128: PassedValue = PassedValue { class: Some(RegisterClass::Integer), bytes: 16 };

/// The pairs of registers that pass a 128-bit integer.
pub(super) struct Pairs {
    /// Each argument register with the next.
    arguments: [Reg; 5],
    result: Reg,
}

impl Pairs {
    pub(super) fn add_to(registers: &mut Registers) -> Pairs {
        let arguments = registers.arguments();
        let [rax, rdx] = [Register::RAX, Register::RDX].map(|it| registers.general(it));
        let file = &mut registers.file;
        let mut pair = |low, high| {
            let name = format!("{}:{}", file.name(low), file.name(high));
            file.add_tuple(&name, &[low, high], None)
        };
        Pairs {
            arguments: std::array::from_fn(|at| pair(arguments[at], arguments[at + 1])),
            result: pair(rax, rdx),
        }
    }
}

pub(super) fn parameters(
    signature: &Signature,
    registers: &Registers,
    pairs: &Pairs,
) -> Vec<Storage> {
    // Results that do not fit two registers get a hidden first parameter.
    if signature.results.iter().map(|&it| if it == INT128 { 2 } else { 1 }).sum::<u32>() > 2 {
        return Vec::new();
    }
    let (mut general, mut vector, mut stack) = (0, 0, 0);
    let places = signature.parameters.iter().map_while(|&parameter| {
        let register = if parameter == INT128 {
            general += 2;
            Some(*pairs.arguments.get(general - 2)?)
        } else if parameter.class? == RegisterClass::Integer {
            general += 1;
            registers.arguments().get(general - 1).copied()
        } else {
            vector += 1;
            (vector <= VECTOR_ARGUMENTS)
                .then(|| registers.decoded(Register::XMM0 + (vector - 1)))?
        };
        register.map(Storage::Reg).or_else(|| {
            stack += 8;
            (parameter.bytes <= 8).then_some(Storage::Stack { offset: stack - 8, bytes: 8 })
        })
    });
    places.collect()
}

pub(super) fn result(
    signature: &Signature,
    registers: &Registers,
    pairs: &Pairs,
) -> Option<Storage> {
    let register = match signature.results[..] {
        [INT128] => Some(pairs.result).filter(|_| !signature.allows_tail_calls),
        [result] if result.class? == RegisterClass::Integer => registers.decoded(Register::RAX),
        [_] => registers.decoded(Register::XMM0),
        _ => None,
    };
    register.map(Storage::Reg)
}
