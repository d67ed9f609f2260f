//! Compares an instruction with the object's code, by encoding it as the assembler would.

mod address;
mod table;

pub(crate) use address::in_data;

use table::Encoding;
use varloc_target::{Comparison, Field, Found, Referent, Site, Written};

const NOP: u32 = 0xd503_201f;
/// An XRay sled: a branch over itself, and then no-ops.
const SLED: [u32; 8] = [0x1400_0008, NOP, NOP, NOP, NOP, NOP, NOP, NOP];

/// Code is little-endian, whatever the data is.
pub(crate) fn word(code: &[u8]) -> Option<u32> {
    code.first_chunk().copied().map(u32::from_le_bytes)
}

pub(crate) fn compare<'a>(written: &Written<'a, '_>, site: &Site<'_>) -> Comparison<'a> {
    let Written { opcode, operands, .. } = *written;
    let mut reader = Reader { site, found: Found::at(site.at) };
    let result = match opcode {
        "TCRETURNdi" => reader.instruction("B", operands),
        _ if opcode.starts_with("TCRETURNri") => reader.instruction("BR", operands),
        "JumpTableDest8" | "JumpTableDest16" | "JumpTableDest32" => {
            reader.table_entry(opcode, operands)
        }
        "PATCHABLE_FUNCTION_ENTER" if let Some(count) = site.entry_nops => {
            (0..count).try_for_each(|_| reader.exactly(NOP))
        }
        "PATCHABLE_FUNCTION_ENTER" | "PATCHABLE_FUNCTION_EXIT" | "PATCHABLE_TAIL_CALL" => {
            SLED.into_iter().try_for_each(|it| reader.exactly(it))
        }
        _ if Encoding::of(opcode).is_some() => reader.instruction(opcode, operands),
        _ => return Comparison::Unknown,
    };
    result.map(|()| reader.found).into()
}

/// Consumes code from a site for as long as it matches what is expected.
struct Reader<'a, 's> {
    site: &'s Site<'s>,
    found: Found<'a>,
}

impl<'a> Reader<'a, '_> {
    fn take(&mut self) -> Option<u32> {
        let word = word(self.site.code_from(self.found.bytes.end))?;
        self.found.bytes.end += 4;
        Some(word)
    }

    fn exactly(&mut self, expected: u32) -> Option<()> {
        (self.take()? == expected).then_some(())
    }

    fn instruction(&mut self, opcode: &str, operands: &[Field<'a>]) -> Option<()> {
        let (at, encoding) = (self.found.bytes.end, Encoding::of(opcode)?);
        let (code, expected) = (self.take()?, encoding.word(operands)?);
        if let Some(Field::Address { referent, flags }) = expected.address {
            let referent = match referent {
                // Its entries are distances, which the assembler has worked out and scaled.
                Referent::JumpTable { .. } => Referent::Unknown,
                other => other,
            };
            self.found.references.push(address::reference(code, referent, flags, self.site, at)?);
        }
        ((code ^ expected.word) & !expected.free == 0).then_some(())
    }

    /// The operands are the result, a scratch register, the table and the index.
    fn table_entry(&mut self, opcode: &str, operands: &[Field<'a>]) -> Option<()> {
        let [to, scratch, table, index, ..] = *operands else { return None };
        let [zero, one, two] = [0, 1, 2].map(Field::Immediate);
        let (load, scaled, shift) = match opcode {
            "JumpTableDest8" => ("LDRBBroX", zero, two),
            "JumpTableDest16" => ("LDRHHroX", one, two),
            _ => ("LDRSWroX", one, zero),
        };
        self.instruction("ADR", &[to, Field::Address { referent: Referent::Unknown, flags: "" }])?;
        self.instruction(load, &[scratch, table, index, zero, scaled])?;
        self.instruction("ADDXrs", &[to, to, scratch, shift])
    }
}
