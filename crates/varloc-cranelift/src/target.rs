//! Chooses the target crate for Cranelift's ISA, and translates registers and signatures for it.
//!
//! No other module knows which machine the code is for. A new machine is one arm of each match here.

use crate::Error;
use cranelift_codegen::RegClass;
use cranelift_codegen::ir::{self, ArgumentPurpose};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use std::sync::LazyLock;
use varloc_core::Reg;
use varloc_target::{Disassembler, PassedValue, RegisterClass, Signature, Storage};
use varloc_target_aarch64::AArch64Disassembler;
use varloc_target_riscv::RiscVDisassembler;
use varloc_target_x86::X86Disassembler;

/// Cranelift has no machine with narrower addresses.
pub(crate) const ADDRESS_BYTES: u8 = 8;

pub(crate) fn for_isa(isa: &dyn TargetIsa) -> Result<&'static dyn Disassembler, Error> {
    static X86: LazyLock<X86Disassembler> = LazyLock::new(Default::default);
    static AARCH64: LazyLock<AArch64Disassembler> = LazyLock::new(Default::default);
    static RISCV: LazyLock<RiscVDisassembler> = LazyLock::new(Default::default);
    match isa.name() {
        "x64" => Ok(&*X86),
        "aarch64" => Ok(&*AARCH64),
        "riscv64" => Ok(&*RISCV),
        _ => Err(Error::UnsupportedTarget(isa.triple().to_string())),
    }
}

/// The machine's number and flags in an ELF header.
#[cfg(feature = "jit")]
pub(crate) fn elf_machine(isa: &dyn TargetIsa) -> (u16, u32) {
    use cranelift_object::object::elf;
    match isa.name() {
        "aarch64" => (elf::EM_AARCH64, 0),
        "riscv64" => (elf::EM_RISCV, elf::EF_RISCV_FLOAT_ABI_DOUBLE),
        _ => (elf::EM_X86_64, 0),
    }
}

/// Cranelift's name for the register that has all of this one in its low bits.
pub(crate) fn allocated(target: &dyn Disassembler, own: Reg) -> Option<cranelift_codegen::Reg> {
    let file = target.registers();
    let all = [RegClass::Int, RegClass::Float].into_iter().flat_map(|class| {
        (0..32).map(move |encoding| regalloc2::PReg::new(encoding, class).into())
    });
    let holds = |whole| file.overlap(whole, own) && file.bits(whole) >= file.bits(own);
    all.into_iter().find(|&it| register(target, it).is_some_and(holds))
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
    let Some(mut own) = translate(signature) else { return Vec::new() };
    let apart =
        signature.special_param_index(ArgumentPurpose::StructReturn).zip(target.result_address());
    if let Some((index, _)) = apart {
        own.parameters.remove(index);
    }
    let mut places = target.parameters(&own);
    if let Some((index, register)) = apart.filter(|it| it.0 <= places.len()) {
        places.insert(index, Storage::Reg(register));
    }
    places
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
    use CallConv::{AppleAarch64, Fast, SystemV, Tail};
    matches!(signature.call_conv, SystemV | AppleAarch64 | Fast | Tail).then(|| Signature {
        parameters: signature.params.iter().map(passed).collect(),
        results: signature.returns.iter().map(passed).collect(),
        allows_tail_calls: signature.call_conv == Tail,
    })
}
