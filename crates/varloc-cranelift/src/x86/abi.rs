//! Where arguments and results are, in the conventions that pass them as System V does.
//!
//! Cranelift gives no range to a value that nothing uses, nor to a parameter during the prologue.

use super::Registers;
use cranelift_codegen::ir::{ArgumentPurpose, Signature, types};
use cranelift_codegen::isa::CallConv;
use iced_x86::Register;
use varloc_core::Reg;
use varloc_live::Place;

const VECTOR_ARGUMENTS: u32 = 8;

fn is_like_system_v(signature: &Signature) -> bool {
    matches!(signature.call_conv, CallConv::SystemV | CallConv::Fast | CallConv::Tail)
}

/// The places of the parameters on entry, up to the first that is not certain.
pub(crate) fn parameter_places(signature: &Signature, registers: &Registers) -> Vec<Place> {
    // Results that do not fit two registers get a hidden first parameter.
    let words = signature.returns.iter().map(|it| if it.value_type == types::I128 { 2 } else { 1 });
    if !is_like_system_v(signature) || words.sum::<u32>() > 2 {
        return Vec::new();
    }
    let (mut general, mut vector, mut stack) = (0, 0, 0);
    let places = signature.params.iter().map_while(|parameter| {
        let ty = parameter.value_type;
        let register = if matches!(parameter.purpose, ArgumentPurpose::StructArgument(_)) {
            return None;
        } else if ty == types::I128 {
            general += 2;
            Some(*registers.argument_pairs.get(general - 2)?)
        } else if ty.is_int() {
            general += 1;
            registers.arguments.get(general - 1).copied()
        } else {
            vector += 1;
            (vector <= VECTOR_ARGUMENTS).then(|| registers.exact(Register::XMM0 + (vector - 1)))?
        };
        register.map(Place::Reg).or_else(|| {
            stack += 8;
            (ty.bytes() <= 8).then_some(Place::Stack { offset: stack - 8, bytes: 8 })
        })
    });
    places.collect()
}

/// The general registers that a call with this signature passes.
pub(crate) fn argument_registers(signature: &Signature, registers: &Registers) -> Vec<Reg> {
    let places = parameter_places(signature, registers);
    let is_passed = |register: &Reg| places.contains(&Place::Reg(*register));
    registers.arguments.into_iter().filter(is_passed).collect()
}

/// Where a call leaves its only result.
pub(crate) fn result_place(signature: &Signature, registers: &Registers) -> Option<Place> {
    let ([result], true) = (&signature.returns[..], is_like_system_v(signature)) else {
        return None;
    };
    let register = match result.value_type {
        types::I128 => {
            Some(registers.result_pair).filter(|_| signature.call_conv != CallConv::Tail)
        }
        ty if ty.is_int() => registers.exact(Register::RAX),
        _ => registers.exact(Register::XMM0),
    };
    register.map(Place::Reg)
}
