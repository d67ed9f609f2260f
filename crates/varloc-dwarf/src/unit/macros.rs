//! Writes macro definitions: `.debug_macro` in DWARF 5, `.debug_macinfo` before.
//!
//! With strings inline the two differ only in a header.

use super::attributes::c_string;
use super::entries::{Entries, Value};
use super::{Result, UnitWriter};
use crate::sections::Buffer;
use gimli::write::Writer;
use gimli::{SectionId, constants as dw};
use varloc_core::source::Macro;

const HAS_LINE_OFFSET: u8 = 2;

pub(super) fn section(version: u16) -> SectionId {
    if version >= 5 { SectionId::DebugMacro } else { SectionId::DebugMacinfo }
}

impl UnitWriter<'_> {
    /// `lines` is the offset of the unit's line program.
    pub(super) fn write_macros(
        &mut self,
        macros: &[Macro<'_>],
        lines: usize,
        out: &mut Buffer,
    ) -> Result {
        let name = self.by_version(dw::DW_AT_macros, dw::DW_AT_macro_info);
        self.set(Entries::ROOT, name, Value::offset(section(self.version()), out.len())?);
        if self.version() >= 5 {
            out.write_u16(5)?;
            out.write_u8(HAS_LINE_OFFSET)?;
            out.write_offset(lines, SectionId::DebugLine, 4)?;
        }
        for step in macros {
            match step {
                Macro::Define { line, name, value } => {
                    directive(out, dw::DW_MACRO_define, *line, &format!("{name} {value}"))?;
                }
                Macro::Undefine { line, name } => directive(out, dw::DW_MACRO_undef, *line, name)?,
                Macro::Enter { line, file } => {
                    out.write_u8(dw::DW_MACRO_start_file.0)?;
                    out.write_uleb128((*line).into())?;
                    out.write_uleb128(self.file(*file)?.number.into())?;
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
