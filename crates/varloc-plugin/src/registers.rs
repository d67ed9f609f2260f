//! LLVM's numbers for a machine's registers.

use crate::wire::{Malformed, Reader, Result};
use rustc_hash::FxHashMap;
use varloc_core::RegisterFile;

/// A register as LLVM numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LlvmRegister(pub(crate) u32);

#[derive(Default)]
pub(crate) struct Registers {
    /// As MIR spells them.
    names: Vec<String>,
    /// By DWARF number.
    whole: FxHashMap<u32, LlvmRegister>,
    /// Those that LLVM writes as a piece of another.
    unnumbered: Vec<LlvmRegister>,
}

impl Registers {
    pub(crate) fn read(from: &mut Reader<'_>) -> Result<Registers> {
        let mut all = Registers::default();
        for register in (0..from.length()? as u32).map(LlvmRegister) {
            all.names.push(from.text()?.to_ascii_lowercase());
            match from.optional()? {
                Some(number) => _ = all.whole.entry(number).or_insert(register),
                None => all.unnumbered.push(register),
            }
        }
        Ok(all)
    }

    #[inline]
    pub(crate) fn name(&self, number: u32) -> Result<&str> {
        self.names.get(number as usize).map(String::as_str).ok_or(Malformed)
    }

    /// A register that LLVM writes with this DWARF number.
    pub(crate) fn whole(&self, number: u16) -> Option<LlvmRegister> {
        self.whole.get(&number.into()).copied()
    }

    /// A register that is just these bits of the one with a DWARF number.
    pub(crate) fn part(
        &self,
        file: &RegisterFile,
        number: u16,
        offset: u32,
        bits: u64,
    ) -> Option<LlvmRegister> {
        self.unnumbered.iter().copied().find(|register| {
            let parts =
                file.find(&self.names[register.0 as usize]).and_then(|it| file.dwarf_parts(it));
            matches!(parts.as_deref(), Some([it])
                if it.number == number && it.offset == offset && u64::from(it.bits) >= bits)
        })
    }
}
