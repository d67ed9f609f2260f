//! Compares an instruction with the object's code, by encoding it as the assembler would.

mod address;
mod pseudos;
mod table;

pub(crate) use address::in_data;

use address::AddressField;
use smallvec::SmallVec;
use table::Encoding;
use varloc_target::{
    Comparison, Decoded, Field, Found, InstructionSet, Label, Reference, Referent, Site, Written,
};

/// Code in an object has the data's byte order; it is the linker that makes it BE8.
#[derive(Clone, Copy)]
pub(crate) struct ByteOrder {
    pub(crate) is_big: bool,
}

impl ByteOrder {
    /// The number in the first `length` bytes.
    pub(crate) fn read(self, bytes: &[u8], length: usize) -> Option<u32> {
        let bytes = bytes.get(..length)?.iter();
        let push = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
        Some(if self.is_big { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    }

    pub(crate) fn decode(self, code: &[u8], set: InstructionSet) -> Option<Decoded> {
        if set == InstructionSet::Primary {
            return Some(Decoded::new(4, self.read(code, 4)?));
        }
        match self.read(code, 2)? {
            first @ 0xe800.. => Some(Decoded::new(4, first << 16 | self.read(&code[2..], 2)?)),
            only => Some(Decoded::new(2, only)),
        }
    }
}

pub(crate) fn compare<'a>(
    order: ByteOrder,
    written: &Written<'a, '_>,
    site: &Site<'_>,
) -> Comparison<'a> {
    let Written { opcode, operands, .. } = *written;
    let mut reader = Reader { order, site, found: Found::at(site.at), anchor: None };
    let result = match opcode {
        "CONSTPOOL_ENTRY" => reader.pool_entry(operands),
        "JUMPTABLE_ADDRS" | "JUMPTABLE_INSTS" | "JUMPTABLE_TBB" | "JUMPTABLE_TBH" => {
            reader.jump_table(opcode, operands)
        }
        "tTBB_JT" | "tTBH_JT" => reader.table_branch(opcode == "tTBH_JT", operands),
        _ => match pseudos::expansion(opcode) {
            Some(expansion) => reader.pseudo(opcode, expansion, operands),
            None if Encoding::of(opcode).is_some() => reader.instruction(opcode, operands),
            None => return Comparison::Unknown,
        },
    };
    result.map(|()| reader.found).into()
}

/// Consumes code from a site for as long as it matches what is expected.
struct Reader<'a, 's> {
    order: ByteOrder,
    site: &'s Site<'s>,
    found: Found<'a>,
    /// What the instruction's address counts from.
    anchor: Option<Label>,
}

impl<'a> Reader<'a, '_> {
    fn at(&self) -> u64 {
        self.found.bytes.end
    }

    /// Takes a number of this many bytes.
    fn data(&mut self, length: u32) -> Option<u32> {
        let number = self.order.read(self.site.code_from(self.at()), length as usize)?;
        self.found.bytes.end += u64::from(length);
        Some(number)
    }

    fn pseudo(&mut self, opcode: &str, expansion: &'a str, operands: &[Field<'a>]) -> Option<()> {
        let pc = self.at() + address::pc_distance(self.site.set);
        match opcode {
            "t2TBB_JT" | "t2TBH_JT" => {
                self.found.label = Some((Label::Dispatch(number(operands.get(3))?), pc));
            }
            _ if opcode.contains("PIC") => {
                self.found.label = Some((Label::Pc(number(operands.get(2))?), pc));
            }
            _ if opcode.ends_with("_ga_pcrel") => {
                self.anchor = Some(Label::Pc(number(operands.last())?));
            }
            _ => {}
        }
        self.sequence(expansion, operands)
    }

    /// Takes instructions that are written as [`pseudos::expansion`] says.
    fn sequence(&mut self, text: &'a str, given: &[Field<'a>]) -> Option<()> {
        text.split(';').try_for_each(|instruction| {
            let mut words = instruction.split(' ');
            let opcode = words.next()?;
            let mut operands = SmallVec::<[Field<'a>; 8]>::new();
            for word in words {
                match *word.as_bytes() {
                    [b'$', b'*'] => operands.extend_from_slice(given),
                    [b'$', at, b'*'] => operands.extend_from_slice(given.get(digit(at)..)?),
                    [b'$', at] => operands.push(*given.get(digit(at))?),
                    [b'?'] => {
                        operands.push(Field::Address { referent: Referent::Unknown, flags: "" })
                    }
                    [b'_'] => operands.push(Field::NoRegister),
                    _ => {
                        operands.push(word.parse().map_or(Field::register(word), Field::Immediate))
                    }
                }
            }
            self.instruction(opcode, &operands)
        })
    }

    fn instruction(&mut self, opcode: &str, operands: &[Field<'a>]) -> Option<()> {
        self.exactly(opcode, operands).or_else(|| match opcode {
            // These cannot branch to the next instruction, and have no need to.
            "tCBZ" | "tCBNZ" => {
                self.exactly("tHINT", &[Field::Immediate(0)])?;
                let next = Reference::new(operands.get(1)?.referent()?, None, self.at() as i64);
                self.found.references.push(next);
                Some(())
            }
            _ => self.exactly(pseudos::widened(opcode)?, operands),
        })
    }

    /// Takes nothing if it fails.
    fn exactly(&mut self, opcode: &str, operands: &[Field<'a>]) -> Option<()> {
        let (encoding, site, at) = (Encoding::of(opcode)?, self.site, self.at());
        let code = self.order.decode(site.code_from(at), site.set)?;
        let mut word = encoding.word(operands)?;
        let is_thumb = ["t", "MVE_", "CDE_"].iter().any(|it| opcode.starts_with(it));
        match site.set {
            InstructionSet::Primary if is_thumb => return None,
            InstructionSet::Compact if !is_thumb => word = coprocessor_in_thumb(word),
            _ => {}
        }
        if opcode == "t2IT" && word & 0x10 != 0 {
            // MIR's mask has a 1 for `else`, and the machine's the low bit of each condition.
            word ^= 0xf & !(word ^ (word - 1));
        }
        let address = operands.iter().find_map(|operand| match *operand {
            Field::Address { referent, flags } => Some((referent, flags)),
            _ => None,
        });
        let (free, reference) = match address {
            None => (encoding.unknown, None),
            Some(address) => {
                let field = AddressField::of(opcode, code.word)?;
                (field.mask, Some(field.reference(address, self.anchor, site, at)?))
            }
        };
        if code.length != encoding.length || (code.word ^ word) & !free != 0 {
            return None;
        }
        self.found.references.extend(reference);
        self.found.bytes.end += u64::from(code.length);
        Some(())
    }

    /// Thumb-1 has no `tbb` or `tbh`, and does their work in steps.
    fn table_branch(&mut self, is_halfword: bool, operands: &[Field<'a>]) -> Option<()> {
        const DOUBLE: &str = "tLSLri $1 _ $1 1";
        if is_halfword {
            self.sequence(DOUBLE, operands)?;
        }
        let load = if matches!(operands.first()?, Field::Register { name: "pc", .. }) {
            self.found.bytes.end = self.at().next_multiple_of(4);
            self.sequence("tADDhirr $1 $1 pc", operands)?;
            if is_halfword { "tLDRHi $1 $1 2" } else { "tLDRBi $1 $1 4" }
        } else if is_halfword {
            "tLDRHr $1 $0 $1"
        } else {
            "tLDRBr $1 $0 $1"
        };
        self.sequence(load, operands)?;
        self.sequence(DOUBLE, operands)?;
        self.found.label = Some((Label::Dispatch(number(operands.get(3))?), self.at() + 4));
        self.sequence("tADDhirr pc pc $1", operands)
    }

    /// The operands are a label, the value and its size.
    fn pool_entry(&mut self, operands: &[Field<'a>]) -> Option<()> {
        let Referent::Constant { value, .. } = operands.get(1)?.referent()? else { return None };
        let (at, size) = (self.at(), number(operands.get(2))?);
        self.found.label = Some((Label::Constant(number(operands.first())?), at));
        // An IR constant has a space after its type. A value of the target's is a symbol, which may
        // have one too, with what is done to it.
        if value.contains(' ')
            && !value.contains("-(LPC")
            && !value.starts_with("ptr blockaddress(")
        {
            self.found.constant = Some(value);
            self.found.bytes.end += u64::from(size);
        } else {
            let word = self.data(4)?;
            self.found.references.push(address::in_pool(value, word, self.site, at)?);
        }
        Some(())
    }

    /// The operands are the number of the jump's label, and the table.
    fn jump_table(&mut self, opcode: &str, operands: &[Field<'a>]) -> Option<()> {
        let Referent::JumpTable { number: table, entries } = operands.get(1)?.referent()? else {
            return None;
        };
        // Only Thumb-2's `tbb` and `tbh` take a table that does not start at a word.
        let before = self.order.read(self.site.code_from(self.at().saturating_sub(2)), 2);
        let follows_add_to_pc = before.is_some_and(|it| it & 0xff87 == 0x4487);
        if follows_add_to_pc || !opcode.starts_with("JUMPTABLE_TB") {
            self.found = Found::at(self.at().next_multiple_of(4));
        }
        self.found.label = Some((Label::JumpTable(table), self.at()));
        for referent in (0..entries).map(|index| Referent::Case { table, index }) {
            let relocation = self.site.relocation(self.at());
            let (offset, anchor) = match opcode {
                "JUMPTABLE_INSTS" => {
                    self.exactly("t2B", &[Field::Address { referent, flags: "" }])?;
                    continue;
                }
                "JUMPTABLE_ADDRS" => {
                    let word = self.data(4)?;
                    let thumb_bit = u32::from(self.site.set == InstructionSet::Compact);
                    match relocation {
                        None => (word, Some(Label::JumpTable(table))),
                        Some(it) if !in_data(&it, word)?.is_relative => (word ^ thumb_bit, None),
                        Some(_) => return None,
                    }
                }
                _ => {
                    let halfwords = self.data(if opcode == "JUMPTABLE_TBH" { 2 } else { 1 })?;
                    (2 * halfwords, Some(Label::Dispatch(number(operands.first())?)))
                }
            };
            let mut reference = Reference::new(referent, relocation, offset.into());
            (reference.anchor, reference.mask) = (anchor, u32::MAX.into());
            self.found.references.push(reference);
        }
        self.found.bytes.end = self.at().next_multiple_of(2);
        Some(())
    }
}

/// The Thumb encoding of a VFP or NEON instruction, from its A32 one.
fn coprocessor_in_thumb(word: u32) -> u32 {
    let top = match word >> 24 {
        0xf2 => 0xef,
        0xf3 => 0xff,
        0xf4 => 0xf9,
        unconditional @ 0xf0.. => unconditional,
        conditional => conditional & 0xf | 0xe0,
    };
    top << 24 | word & 0xff_ffff
}

fn number(operand: Option<&Field<'_>>) -> Option<u32> {
    operand?.as_immediate()?.try_into().ok()
}

fn digit(character: u8) -> usize {
    (character - b'0').into()
}
