//! Unwind rules for every instruction. Cranelift's own leave out the epilogues.

use super::Code;
use super::frame::{Frame, Saved};
use super::registers::{CALLEE_SAVED, dwarf_number};
use gimli::write::{
    Address, CallFrameInstruction as Rule, CieId, CommonInformationEntry, FrameDescriptionEntry,
    FrameTable,
};
use gimli::{Encoding, Format, Register, X86_64, constants as dw};

/// The content of an `.eh_frame` section.
pub(crate) struct UnwindTable {
    pub(crate) table: FrameTable,
    common: CieId,
}

impl UnwindTable {
    pub(crate) fn new() -> UnwindTable {
        let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
        let mut common = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
        common.fde_address_encoding = dw::DW_EH_PE_pcrel | dw::DW_EH_PE_sdata4;
        rules(&Frame::on_entry()).into_iter().for_each(|rule| common.add_instruction(rule));
        let mut table = FrameTable::default();
        UnwindTable { common: table.add_cie(common), table }
    }

    pub(crate) fn add(&mut self, symbol: usize, size: u32, code: &Code) {
        let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, size);
        let mut last = Frame::on_entry();
        for instruction in &code.instructions {
            if instruction.frame == last {
                continue;
            }
            for (old, new) in rules(&last).into_iter().zip(rules(&instruction.frame)) {
                if old != new {
                    entry.add_instruction(instruction.bytes.start as u32, new);
                }
            }
            last = instruction.frame;
        }
        self.table.add_fde(self.common, entry);
    }
}

/// The rule for the call frame address, and one for each saved register.
fn rules(frame: &Frame) -> Vec<Rule> {
    let number = |register| Register(dwarf_number(register));
    let anchor = frame.anchor().and_then(|(register, distance)| {
        Some(Rule::Cfa(number(register), distance.try_into().ok()?))
    });
    let registers = CALLEE_SAVED.map(number).into_iter().chain([X86_64::RA]);
    let saved = registers.zip(frame.saved).map(|(register, saved)| match saved {
        // With no return address, a debugger stops here.
        _ if anchor.is_none() => Rule::Undefined(register),
        Saved::InRegister(holder) if number(holder) == register => Rule::SameValue(register),
        Saved::InRegister(holder) => Rule::Register(register, number(holder)),
        Saved::At(offset) => {
            offset.try_into().map_or(Rule::Undefined(register), |it| Rule::Offset(register, it))
        }
        Saved::Lost => Rule::Undefined(register),
    });
    [anchor.clone().unwrap_or(Rule::Cfa(X86_64::RSP, 8))].into_iter().chain(saved).collect()
}
