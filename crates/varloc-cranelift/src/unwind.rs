//! Call frame information for every instruction. Cranelift's own leaves out the epilogues.

use crate::code::Code;
use gimli::write::{
    Address, CallFrameInstruction as Rule, CieId, CommonInformationEntry, FrameDescriptionEntry,
    FrameTable,
};
use gimli::{Encoding, Format, Register, constants as dw};
use varloc_target::{Disassembler, FrameState, SavedValue};

/// The content of an `.eh_frame` section.
pub(crate) struct UnwindTable {
    pub(crate) table: FrameTable,
    common: CieId,
}

impl UnwindTable {
    pub(crate) fn new(target: &dyn Disassembler, address_size: u8) -> UnwindTable {
        let convention = target.convention();
        let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size };
        let return_address = Register(convention.return_address_column);
        let mut common =
            CommonInformationEntry::new(encoding, 1, -(address_size as i8), return_address);
        common.fde_address_encoding = dw::DW_EH_PE_pcrel | dw::DW_EH_PE_sdata4;
        for rule in rules(target, &convention.entry_frame) {
            common.add_instruction(rule);
        }
        let mut table = FrameTable::default();
        UnwindTable { common: table.add_cie(common), table }
    }

    pub(crate) fn add(&mut self, target: &dyn Disassembler, symbol: usize, size: u32, code: &Code) {
        let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, size);
        let mut last = &target.convention().entry_frame;
        for instruction in &code.instructions {
            if instruction.frame == *last {
                continue;
            }
            for (old, new) in rules(target, last).into_iter().zip(rules(target, &instruction.frame))
            {
                if old != new {
                    entry.add_instruction(instruction.bytes.start as u32, new);
                }
            }
            last = &instruction.frame;
        }
        self.table.add_fde(self.common, entry);
    }
}

/// The rule for the canonical frame address, and one for each saved register.
fn rules(target: &dyn Disassembler, frame: &FrameState) -> Vec<Rule> {
    let convention = target.convention();
    let number = |register| target.registers().dwarf_number(register).map(Register);
    let cfa_rule = |frame: &FrameState| {
        let (register, distance) = frame.cfa(convention)?;
        Some(Rule::Cfa(number(register)?, distance.try_into().ok()?))
    };
    let cfa = cfa_rule(frame);
    let columns = convention.unwind_columns.iter().copied().map(Register);
    let saved = columns.zip(&frame.saved).map(|(column, &saved)| {
        let rule = match saved {
            // With no return address, a debugger stops unwinding here.
            _ if cfa.is_none() => None,
            SavedValue::InRegister(holder) if number(holder) == Some(column) => {
                Some(Rule::SameValue(column))
            }
            SavedValue::InRegister(holder) => number(holder).map(|it| Rule::Register(column, it)),
            SavedValue::At(offset) => offset.try_into().ok().map(|it| Rule::Offset(column, it)),
            SavedValue::Lost => None,
        };
        rule.unwrap_or(Rule::Undefined(column))
    });
    cfa.clone().or_else(|| cfa_rule(&convention.entry_frame)).into_iter().chain(saved).collect()
}
