//! Call frame information for every instruction. Cranelift's own leaves out the epilogues.

use crate::Error;
use crate::code::Code;
use crate::object::{Field, Resolved, Symbol};
use crate::target::ADDRESS_BYTES;
use gimli::write::{
    self, Address, CallFrameInstruction as Rule, CommonInformationEntry, DebugFrame, EhFrame,
    EndianVec, FrameDescriptionEntry, FrameTable, RelocateWriter,
};
use gimli::{Encoding, Format, LittleEndian, Register, constants as dw};
use varloc_core::source::SymbolId;
use varloc_target::{Disassembler, FrameState, SavedValue};

/// The rules of a unit's functions.
pub(crate) struct UnwindTable {
    target: &'static dyn Disassembler,
    functions: Vec<FrameDescriptionEntry>,
}

/// The section that holds them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// `.eh_frame`, whose addresses are relative.
    Exceptions,
    /// `.debug_frame`, which only a debugger reads. It must be the only one in its file.
    Debug,
}

impl UnwindTable {
    pub(crate) fn new(target: &'static dyn Disassembler) -> UnwindTable {
        UnwindTable { target, functions: Vec::new() }
    }

    pub(crate) fn add(&mut self, symbol: SymbolId, size: u32, code: &Code) {
        let address = Address::Symbol { symbol: symbol.index(), addend: 0 };
        let mut entry = FrameDescriptionEntry::new(address, size);
        let mut last = &self.target.convention().entry_frame;
        let mut old = rules(self.target, last);
        for instruction in &code.instructions {
            let (frame, offset) = (&instruction.frame, instruction.bytes.start as u32);
            if frame == last {
                continue;
            }
            let new = rules(self.target, frame);
            let changed = old.iter().zip(&new).filter(|(old, new)| old != new);
            changed.for_each(|(_, rule)| entry.add_instruction(offset, rule.clone()));
            if frame.is_return_address_signed != last.is_return_address_signed {
                entry.add_instruction(offset, Rule::NegateRaState);
            }
            (last, old) = (frame, new);
        }
        self.functions.push(entry);
    }

    pub(crate) fn write(&self, form: Form) -> Result<Resolved, Error> {
        let convention = self.target.convention();
        let encoding =
            Encoding { format: Format::Dwarf32, version: 1, address_size: ADDRESS_BYTES };
        let link = Register(convention.return_address_column);
        let mut common = CommonInformationEntry::new(encoding, 1, -(ADDRESS_BYTES as i8), link);
        if form == Form::Exceptions {
            common.fde_address_encoding = dw::DW_EH_PE_pcrel | dw::DW_EH_PE_sdata4;
        }
        rules(self.target, &convention.entry_frame)
            .into_iter()
            .for_each(|it| common.add_instruction(it));
        let mut table = FrameTable::default();
        let common = table.add_cie(common);
        self.functions.iter().for_each(|it| table.add_fde(common, it.clone()));

        let buffer = Buffer { bytes: EndianVec::new(LittleEndian), fields: Vec::new() };
        let (name, written) = if form == Form::Exceptions {
            let mut section = EhFrame(buffer);
            (".eh_frame", table.write_eh_frame(&mut section).map(|()| section.0))
        } else {
            let mut section = DebugFrame(buffer);
            (".debug_frame", table.write_debug_frame(&mut section).map(|()| section.0))
        };
        let Buffer { bytes, fields } = written.map_err(varloc_dwarf::Error::from)?;
        Ok(Resolved { name, bytes: bytes.into_vec(), fields })
    }
}

struct Buffer {
    bytes: EndianVec<LittleEndian>,
    fields: Vec<Field>,
}

impl RelocateWriter for Buffer {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    /// The only offset into a section is that of the common entry, which is zero.
    fn relocate(&mut self, relocation: write::Relocation) {
        let write::Relocation { offset, size, target, addend, .. } = relocation;
        if let write::RelocationTarget::Symbol(number) = target {
            let symbol = Symbol::of(SymbolId::new(number));
            self.fields.push(Field { offset, size, symbol, addend });
        }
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
    let saved = columns.zip(&*frame.saved).map(|(column, &saved)| {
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
