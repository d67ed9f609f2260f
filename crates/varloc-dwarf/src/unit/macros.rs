//! Writes macro definitions: `.debug_macro` in DWARF 5, `.debug_macinfo` before. gimli writes
//! neither.
//!
//! With strings inline the two differ only in a header.

use super::attributes::c_string;
use super::{Result, UnitWriter};
use crate::sections::{Buffer, Section};
use gimli::write::{AttributeValue, RelocationTarget, Writer};
use gimli::{DebugMacinfoOffset, DebugMacroOffset, RunTimeEndian, SectionId, constants as dw};
use varloc_core::source::Macro;

const HAS_LINE_OFFSET: u8 = 2;

pub(super) struct MacroSection {
    id: SectionId,
    buffer: Buffer,
}

impl MacroSection {
    pub(super) fn new(endian: RunTimeEndian, version: u16) -> MacroSection {
        let id = if version >= 5 { SectionId::DebugMacro } else { SectionId::DebugMacinfo };
        MacroSection { id, buffer: Buffer::new(endian) }
    }

    /// Points each header at its unit's line program. Only the written `.debug_info` tells where
    /// that is: a unit's reference to it follows the one to its macros.
    pub(super) fn finish(mut self, info: &Buffer) -> Option<Section> {
        let mut references = info.relocations.iter();
        for header in &mut self.buffer.relocations {
            let mut next = |id| references.find(|it| it.target == RelocationTarget::Section(id));
            next(self.id)?;
            header.addend = next(SectionId::DebugLine)?.addend;
        }
        self.buffer.finish(self.id)
    }
}

impl UnitWriter<'_> {
    pub(super) fn write_macros(
        &mut self,
        macros: &[Macro<'_>],
        section: &mut MacroSection,
    ) -> Result {
        if macros.is_empty() {
            return Ok(());
        }
        // gimli leaves out a line program that has no rows, and its file table with it.
        if self.unit.line_program.is_empty() {
            self.unit.line_program.end_sequence(0);
        }
        let (root, out) = (self.unit.root(), &mut section.buffer);
        if self.version() >= 5 {
            let start = DebugMacroOffset(out.len());
            self.set(root, dw::DW_AT_macros, AttributeValue::DebugMacroRef(start));
            out.write_u16(5)?;
            out.write_u8(HAS_LINE_OFFSET)?;
            out.write_offset(0, SectionId::DebugLine, 4)?;
        } else {
            let start = DebugMacinfoOffset(out.len());
            self.set(root, dw::DW_AT_macro_info, AttributeValue::DebugMacinfoRef(start));
        }
        for step in macros {
            match step {
                Macro::Define { line, name, value } => {
                    directive(out, dw::DW_MACRO_define, *line, &format!("{name} {value}"))?;
                }
                Macro::Undefine { line, name } => directive(out, dw::DW_MACRO_undef, *line, name)?,
                Macro::Enter { line, file } => {
                    let file = self.file(*file)?;
                    let earlier = self.unit.line_program.files().take_while(|it| it.0 != file);
                    out.write_u8(dw::DW_MACRO_start_file.0)?;
                    out.write_uleb128((*line).into())?;
                    out.write_uleb128(earlier.count() as u64 + u64::from(self.version() < 5))?;
                }
                Macro::Leave => out.write_u8(dw::DW_MACRO_end_file.0)?,
            }
        }
        Ok(out.write_u8(0)?)
    }
}

fn directive(out: &mut Buffer, kind: gimli::DwMacro, line: u32, text: &str) -> Result {
    out.write_u8(kind.0)?;
    out.write_uleb128(line.into())?;
    out.write(c_string(text).as_bytes())?;
    Ok(out.write_u8(0)?)
}
