//! Compares an instruction with the object's code, by decoding that.
//!
//! The assembler chooses among encodings, so it is the mnemonic and the operands that must agree.

mod names;
mod operands;
mod relocations;

pub(crate) use relocations::in_data;

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};
use operands::{Code, Fields};
use varloc_target::{Comparison, Decoded, Field, Found, Reference, Referent, Site, Written};

/// The least boundary that the assembler can be asked to keep branches from crossing.
const BRANCH_BOUNDARY: u64 = 16;

pub(crate) fn decode(code: &[u8]) -> Option<Decoded> {
    let found = Decoder::new(64, code, DecoderOptions::NONE).decode();
    (!found.is_invalid()).then(|| Decoded::new(found.len() as u32, found.mnemonic() as u32))
}

pub(crate) fn compare<'a>(written: &Written<'a, '_>, site: &Site<'_>) -> Comparison<'a> {
    let Written { opcode, operands, .. } = *written;
    let mut reader = Reader { site, found: Found::at(site.at) };
    let result = match opcode {
        "PATCHABLE_FUNCTION_ENTER" => match site.entry_nops {
            Some(bytes) => reader.nops(bytes),
            None => reader.sled(),
        },
        "PATCHABLE_RET" => reader.patchable_return(),
        "PATCHABLE_TAIL_CALL" => reader.patchable_tail_call(operands.get(1..).unwrap_or_default()),
        "TLS_addr64" | "TLS_base_addr64" => reader.thread_local(opcode == "TLS_addr64", operands),
        // These only mark where a second path comes in.
        "XABORT_DEF" | "EH_SjLj_Setup" => Some(()),
        "TLS_desc64" => reader.thread_descriptor(operands),
        "FENTRY_CALL" => reader.instruction("CALL64pcrel32", &[symbol("__fentry__", "")]),
        _ => {
            let Some(expected) = Expected::of(opcode, operands) else { return Comparison::Unknown };
            reader.padded(&expected).and_then(|code| reader.trap_after(&code))
        }
    };
    result.map(|()| reader.found).into()
}

/// An instruction as the printer hands it to the assembler.
struct Expected<'a, 'n> {
    opcode: &'n str,
    mnemonic: Mnemonic,
    /// What follows the mnemonic in the opcode.
    rest: &'n str,
    fields: Fields<'a>,
}

impl<'a, 'n> Expected<'a, 'n> {
    fn of(opcode: &'n str, operands: &[Field<'a>]) -> Option<Self> {
        let mut fields = Fields::from_slice(operands);
        let condition = if names::has_condition(opcode) { fields.pop() } else { None };
        let (mut mnemonic, rest) =
            names::mnemonic(opcode, condition.and_then(Field::as_immediate))?;
        match (opcode, operands) {
            // A return lists the registers of its result.
            _ if mnemonic == Mnemonic::Ret => fields.retain(|it| it.as_immediate().is_some()),
            ("MULX32Hrr" | "MULX32Hrm" | "MULX64Hrr" | "MULX64Hrm", &[high, ..]) => {
                fields.insert(0, high);
            }
            (_, [Field::Register { name: to, .. }, Field::Register { name: from, .. }]) => {
                let short = match (opcode, *to, *from) {
                    ("MOVSX16rr8", "ax", "al") => Some(Mnemonic::Cbw),
                    ("MOVSX32rr16", "eax", "ax") => Some(Mnemonic::Cwde),
                    ("MOVSX64rr32", "rax", "eax") => Some(Mnemonic::Cdqe),
                    _ => None,
                };
                if let Some(short) = short {
                    (mnemonic, fields) = (short, Fields::new());
                }
            }
            (_, [.., Field::Immediate(predicate)]) => {
                if let Some(short) = comparison(mnemonic, *predicate) {
                    mnemonic = short;
                    fields.pop();
                }
            }
            _ => {}
        }
        Some(Expected { opcode, mnemonic, rest, fields })
    }
}

/// The mnemonic that the printer prefers to a comparison with this predicate.
fn comparison(mnemonic: Mnemonic, predicate: i64) -> Option<Mnemonic> {
    use Mnemonic::*;
    let [equal, greater] = match mnemonic {
        Vpcmpb => [Vpcmpeqb, Vpcmpgtb],
        Vpcmpw => [Vpcmpeqw, Vpcmpgtw],
        Vpcmpd => [Vpcmpeqd, Vpcmpgtd],
        Vpcmpq => [Vpcmpeqq, Vpcmpgtq],
        _ => return None,
    };
    [(0, equal), (6, greater)].into_iter().find(|it| it.0 == predicate).map(|it| it.1)
}

/// Consumes code from a site for as long as it matches what is expected.
struct Reader<'a, 's> {
    site: &'s Site<'s>,
    found: Found<'a>,
}

impl<'a, 's> Reader<'a, 's> {
    fn at(&self) -> u64 {
        self.found.bytes.end
    }

    fn decode(&self, at: u64) -> Option<Code<'s>> {
        let mut decoder = Decoder::with_ip(64, self.site.code_from(at), at, DecoderOptions::NONE);
        let instruction = Some(decoder.decode()).filter(|it| !it.is_invalid())?;
        let constants = decoder.get_constant_offsets(&instruction);
        Some(Code { instruction, constants, site: self.site })
    }

    fn take(&mut self, expected: &Expected<'a, '_>, code: &Code<'_>) -> Option<()> {
        // The printer may put `rep` before `bsf`, which makes it a `tzcnt` where there is one.
        let mnemonics = (expected.mnemonic, code.instruction.mnemonic());
        (mnemonics.0 == mnemonics.1 || mnemonics == (Mnemonic::Bsf, Mnemonic::Tzcnt))
            .then_some(())?;
        let references = code.compare(expected.opcode, expected.rest, expected.fields.clone())?;
        self.found.references.extend(references);
        self.found.bytes.end = code.instruction.next_ip();
        Some(())
    }

    fn instruction(&mut self, opcode: &str, operands: &[Field<'a>]) -> Option<()> {
        let code = self.decode(self.at())?;
        self.take(&Expected::of(opcode, operands)?, &code)
    }

    /// The same, after any no-ops that move a branch, or its comparison, up to a boundary.
    fn padded(&mut self, expected: &Expected<'a, '_>) -> Option<Code<'s>> {
        let mut code = self.decode(self.at())?;
        if code.instruction.mnemonic() == Mnemonic::Nop && expected.mnemonic != Mnemonic::Nop {
            while code.instruction.mnemonic() == Mnemonic::Nop {
                code = self.decode(code.instruction.next_ip())?;
            }
            let start = Some(code.instruction.ip()).filter(|it| it % BRANCH_BOUNDARY == 0)?;
            self.found.bytes = start..start;
        }
        self.take(expected, &code).map(|()| code)
    }

    /// Takes the `int3` that keeps the processor from speculating past a return or a jump.
    fn trap_after(&mut self, code: &Code<'_>) -> Option<()> {
        let is_hardened = |feature| self.site.machine.feature(feature) == Some(true);
        let is_indirect = code.instruction.op0_kind() != OpKind::NearBranch64;
        let has_trap = match code.instruction.mnemonic() {
            Mnemonic::Ret | Mnemonic::Iretq => is_hardened("harden-sls-ret"),
            Mnemonic::Jmp => is_indirect && is_hardened("harden-sls-ijmp"),
            _ => false,
        };
        self.found.padding = has_trap.into();
        (!has_trap || self.site.code_from(self.at()).starts_with(&[0xcc])).then_some(())
    }

    /// Takes exactly this many bytes of no-ops.
    fn nops(&mut self, bytes: u32) -> Option<()> {
        self.found.depends_on_place = true;
        let end = self.at() + u64::from(bytes);
        while self.at() < end {
            let code = self.decode(self.at())?.instruction;
            self.found.bytes.end = (code.mnemonic() == Mnemonic::Nop).then_some(code.next_ip())?;
        }
        (self.at() == end).then_some(())
    }

    /// Takes the no-op that leads to an even address. Ahead of all else, it is only padding.
    fn align(&mut self) -> Option<()> {
        let is_first = self.found.bytes.is_empty();
        self.nops((self.at() % 2) as u32)?;
        if is_first {
            self.found.bytes.start = self.at();
        }
        Some(())
    }

    /// Takes the jump over no-ops, at an even address, that XRay replaces with a call.
    fn sled(&mut self) -> Option<()> {
        const SKIPPED: u8 = 9;
        self.align()?;
        self.site.code_from(self.at()).starts_with(&[0xeb, SKIPPED]).then_some(())?;
        self.found.bytes.end += 2;
        self.nops(SKIPPED.into())
    }

    fn patchable_return(&mut self) -> Option<()> {
        const ROOM: u32 = 10;
        self.align()?;
        let code = self.decode(self.at())?.instruction;
        self.found.bytes.end = (code.mnemonic() == Mnemonic::Ret).then_some(code.next_ip())?;
        self.nops(ROOM)
    }

    fn patchable_tail_call(&mut self, operands: &[Field<'a>]) -> Option<()> {
        let (opcode, operands, around) = match *operands {
            [Field::Register { .. }] => ("TAILJMPr64", operands, None),
            [_] => ("TAILJMPd64", operands, None),
            // A conditional one becomes a branch around a plain one.
            [_, Field::Immediate(condition)] => {
                let code = self.decode(self.at())?.instruction;
                let (opposite, _) = names::mnemonic("JCC", Some(condition ^ 1))?;
                self.found.bytes.end = (code.mnemonic() == opposite).then_some(code.next_ip())?;
                ("TAILJMPd64", &operands[..1], Some(code.near_branch64()))
            }
            _ => ("TAILJMPm64", operands, None),
        };
        self.sled()?;
        self.instruction(opcode, operands)?;
        around.is_none_or(|it| it == self.at()).then_some(())
    }

    /// Takes the address of a variable's entry, and the call that the linker may rewrite.
    fn thread_local(&mut self, is_general: bool, operands: &[Field<'a>]) -> Option<()> {
        const CALLEE: &str = "__tls_get_addr";
        let (none, one, rip) = (Field::NoRegister, Field::Immediate(1), Field::register("rip"));
        let flags = if is_general { "x86-tlsgd" } else { "x86-tlsld" };
        let entry = Field::Address { referent: operands.get(3)?.referent()?, flags };
        self.instruction("LEA64r", &[Field::register("rdi"), rip, one, none, entry, none])?;
        self.instruction("CALL64pcrel32", &[symbol(CALLEE, "x86-plt")]).or_else(|| {
            self.instruction("CALL64m", &[rip, one, none, symbol(CALLEE, "x86-gotpcrel"), none])
        })
    }

    /// The same through a descriptor, whose call is marked with a relocation of its own.
    fn thread_descriptor(&mut self, operands: &[Field<'a>]) -> Option<()> {
        let (none, one) = (Field::NoRegister, Field::Immediate(1));
        let [rax, rip] = ["rax", "rip"].map(Field::register);
        let referent = operands.get(3)?.referent()?;
        let entry = Field::Address { referent, flags: relocations::TLS_DESCRIPTOR };
        self.instruction("LEA64r", &[rax, rip, one, none, entry, none])?;
        let mark = self.site.relocation(self.at())?;
        self.found.references.push(Reference::new(referent, Some(mark), mark.addend));
        self.instruction("CALL64m", &[rax, one, none, Field::Immediate(0), none])
    }
}

fn symbol<'a>(name: &'a str, flags: &'a str) -> Field<'a> {
    Field::Address { referent: Referent::Symbol { name, offset: 0 }, flags }
}
