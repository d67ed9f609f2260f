//! Chooses the target crate for Cranelift's ISA, and translates registers and signatures for it.
//!
//! No other module knows which machine the code is for. A new machine is one arm of [`for_isa`].

use cranelift_codegen::RegClass;
use cranelift_codegen::ir::{self, ArgumentPurpose};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use varloc_core::Reg;
use varloc_target::{Disassembler, PassedValue, RegisterClass, Signature, Storage};
use varloc_target_x86::X86Disassembler;

pub(crate) fn for_isa(isa: &dyn TargetIsa) -> Option<Box<dyn Disassembler>> {
    match isa.name() {
        "x64" => Some(Box::new(X86Disassembler::new())),
        _ => None,
    }
}

/// The target's name for a register that Cranelift allocated.
pub(crate) fn register(target: &dyn Disassembler, register: cranelift_codegen::Reg) -> Option<Reg> {
    let register = register.to_real_reg()?;
    let class = match register.class() {
        RegClass::Int => RegisterClass::Integer,
        RegClass::Float => RegisterClass::Float,
        RegClass::Vector => RegisterClass::Vector,
    };
    target.register(class, register.hw_enc())
}

/// Where the parameters are on entry, up to the first whose place is not certain.
pub(crate) fn parameters(target: &dyn Disassembler, signature: &ir::Signature) -> Vec<Storage> {
    translate(signature).map(|it| target.parameters(&it)).unwrap_or_default()
}

/// The integer registers that a call with this signature passes.
pub(crate) fn argument_registers(target: &dyn Disassembler, signature: &ir::Signature) -> Vec<Reg> {
    let places = parameters(target, signature);
    let is_passed = |register: &Reg| places.contains(&Storage::Reg(*register));
    target.convention().arguments.iter().copied().filter(is_passed).collect()
}

/// Where a call leaves its only result.
pub(crate) fn result(target: &dyn Disassembler, signature: &ir::Signature) -> Option<Storage> {
    target.result(&translate(signature)?)
}

/// `None` for a convention that does not pass values as the machine's C convention does.
fn translate(signature: &ir::Signature) -> Option<Signature> {
    let passed = |value: &ir::AbiParam| {
        let class = match value.value_type {
            _ if matches!(value.purpose, ArgumentPurpose::StructArgument(_)) => None,
            ty if ty.is_int() => Some(RegisterClass::Integer),
            ty if ty.is_float() => Some(RegisterClass::Float),
            _ => Some(RegisterClass::Vector),
        };
        PassedValue { class, bytes: value.value_type.bytes() }
    };
    matches!(signature.call_conv, CallConv::SystemV | CallConv::Fast | CallConv::Tail).then(|| {
        Signature {
            parameters: signature.params.iter().map(passed).collect(),
            results: signature.returns.iter().map(passed).collect(),
            allows_tail_calls: signature.call_conv == CallConv::Tail,
        }
    })
}
