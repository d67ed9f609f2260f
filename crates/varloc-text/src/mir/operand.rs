//! Reads the operands and memory operands of a machine instruction.

use super::body::{BodyReader, numbered_name, operand_text};
use crate::cursor::Cursor;
use crate::error::Result;
use varloc_ir::Constant;
use varloc_ir::machine::{
    InstrRef, MemoryBase, MemoryOperand, Operand, Register, RegisterFlags, StackId,
};

impl<'a> BodyReader<'_, 'a> {
    pub(super) fn operand(&mut self, cursor: &mut Cursor<'a>) -> Result<Operand<'a>> {
        if cursor.eat("target-flags") {
            cursor.token()?;
        }
        let start = *cursor;
        Ok(match cursor.peek() {
            Some(b'0'..=b'9' | b'-') => {
                let value = match cursor.eat("-") {
                    true => cursor.digits().and_then(|it| 0i64.checked_sub_unsigned(it)),
                    false => cursor.digits().map(u64::cast_signed),
                };
                Operand::Immediate(value.ok_or_else(|| start.expected("a 64-bit integer"))?)
            }
            Some(b'!') => Operand::Metadata(self.nodes.reference(cursor)?),
            Some(b'@') => {
                cursor.eat("@");
                Operand::Global { name: cursor.name()?, offset: offset(cursor)? }
            }
            Some(b'&') => external(cursor, "&")?,
            Some(b'$') if self.register_sigil != '$' => external(cursor, "$")?,
            Some(b'%') if cursor.at("%bb.") => Operand::Block(self.blocks.reference(cursor)?),
            Some(b'%') if cursor.eat("%const.") => Operand::ConstantPool(table_index(cursor)?),
            Some(b'%') if cursor.eat("%jump-table.") => Operand::JumpTable(table_index(cursor)?),
            Some(b'%') if cursor.at("%subreg.") => Operand::Other(operand_text(cursor)?),
            Some(b'%') if cursor.at("%stack.") || cursor.at("%fixed-stack.") => {
                Operand::Stack(self.stack_object(cursor)?)
            }
            Some(b'<') if cursor.eat("<mcsymbol ") => {
                // The labels around a call that may throw have no names.
                let is_nameless = cursor.peek() == Some(b'>');
                let name = if is_nameless { varloc_ir::Escaped("") } else { cursor.name()? };
                cursor.expect(">")?;
                offset(cursor)?;
                Operand::McSymbol(name)
            }
            Some(b',') => return Err(cursor.expected("an operand")),
            _ => match self.register(cursor, RegisterFlags::default())? {
                Some(register) => register,
                None => keyword_operand(cursor)?,
            },
        })
    }

    /// Takes a register with its flags, if that is what comes next.
    #[inline]
    pub(super) fn register(
        &self,
        cursor: &mut Cursor<'a>,
        mut flags: RegisterFlags,
    ) -> Result<Option<Operand<'a>>> {
        let start = *cursor;
        let name = loop {
            // The commonest flags are not read as words.
            cursor.eat("renamable ");
            if cursor.eat("killed ") {
                flags |= RegisterFlags::KILLED;
                continue;
            }
            if cursor.eat("$") {
                break cursor.name()?.0;
            }
            if cursor.eat("%") {
                let name = cursor.name()?.0;
                if self.register_sigil == '$' || name.starts_with(|c: char| c.is_ascii_digit()) {
                    flags |= RegisterFlags::VIRTUAL;
                }
                break name;
            }
            let before = *cursor;
            flags |= match cursor.word() {
                "_" => break "noreg",
                "renamable" | "debug-use" => RegisterFlags::default(),
                "killed" => RegisterFlags::KILLED,
                "implicit" => RegisterFlags::IMPLICIT,
                "implicit-def" => RegisterFlags::IMPLICIT | RegisterFlags::DEF,
                "def" => RegisterFlags::DEF,
                "dead" => RegisterFlags::DEAD,
                "undef" => RegisterFlags::UNDEF,
                "internal" => RegisterFlags::INTERNAL,
                "early-clobber" => RegisterFlags::EARLY_CLOBBER,
                _ if before.position() > start.position() => {
                    return Err(before.expected("a register"));
                }
                _ => {
                    *cursor = start;
                    return Ok(None);
                }
            };
        };
        // A class or bank, then a type or the def that it is tied to.
        if !cursor.at("::") && cursor.eat(":") {
            cursor.word();
        }
        while cursor.at("(") {
            cursor.token()?;
        }
        Ok(Some(match name {
            "noreg" => Operand::NoRegister,
            _ => Operand::Register(Register::new(name, flags)),
        }))
    }

    pub(super) fn memory_operand(&self, cursor: &mut Cursor<'a>) -> Result<MemoryOperand<'a>> {
        let mut operand = MemoryOperand::default();
        cursor.expect("(")?;
        // Most start like this.
        for (start, is_store, size) in [
            ("load (s32)", false, 4),
            ("store (s32)", true, 4),
            ("load (s64)", false, 8),
            ("store (s64)", true, 8),
        ] {
            if cursor.eat(start) {
                (operand.load, operand.store, operand.size) = (!is_store, is_store, Some(size));
                break;
            }
        }
        while !cursor.eat(")") {
            if cursor.at_line_end() {
                return Err(cursor.expected("`)`"));
            }
            if cursor.eat(",") {
                cursor.item()?;
                continue;
            }
            match cursor.token()? {
                "load" => operand.load = true,
                "store" => operand.store = true,
                "volatile" => operand.volatile = true,
                "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst" => {
                    operand.atomic = true
                }
                "syncscope" => drop(cursor.token()?),
                "from" | "into" | "on" => {
                    operand.base = self.memory_base(cursor)?;
                    operand.offset = offset(cursor)?;
                    cursor.item()?;
                }
                token => operand.size = operand.size.or_else(|| access_size(token)),
            }
        }
        Ok(operand)
    }

    fn memory_base(&self, cursor: &mut Cursor<'a>) -> Result<MemoryBase<'a>> {
        let start = cursor.position();
        if cursor.at("%stack.") || cursor.at("%fixed-stack.") {
            return self.stack_object(cursor).map(MemoryBase::Object);
        }
        if cursor.eat("%ir.") || cursor.eat("@") {
            cursor.name()?;
        } else if cursor.eat("`") {
            while cursor.token()? != "`" {}
        } else {
            return Ok(match cursor.word() {
                "stack" => MemoryBase::Stack,
                "constant-pool" | "jump-table" | "got" => MemoryBase::Constant,
                _ => MemoryBase::Unknown,
            });
        }
        Ok(MemoryBase::Value(cursor.since(start)))
    }

    fn stack_object(&self, cursor: &mut Cursor) -> Result<StackId> {
        let start = *cursor;
        let fixed = cursor.eat("%fixed-stack.");
        cursor.eat("%stack.");
        let number = numbered_name(cursor)?;
        let missing =
            || start.error(format!("the frame has no `{}`", cursor.since(start.position())));
        self.objects.get(&(fixed, number)).copied().ok_or_else(missing)
    }
}

/// Takes `+ N` or `- N`, if there is one.
fn offset(cursor: &mut Cursor) -> Result<i64> {
    if cursor.eat("+") {
        cursor.number("an offset")
    } else if cursor.eat("-") {
        cursor.number("an offset").map(|offset: u64| offset.cast_signed().wrapping_neg())
    } else {
        Ok(0)
    }
}

fn table_index(cursor: &mut Cursor) -> Result<u32> {
    let index = cursor.number("an index")?;
    offset(cursor)?;
    Ok(index)
}

fn external<'a>(cursor: &mut Cursor<'a>, sigil: &str) -> Result<Operand<'a>> {
    cursor.expect(sigil)?;
    let name = cursor.name()?;
    offset(cursor)?;
    Ok(Operand::External(name))
}

fn keyword_operand<'a>(cursor: &mut Cursor<'a>) -> Result<Operand<'a>> {
    if cursor.eat("dbg-instr-ref(") {
        let instruction = cursor.number("an instruction number")?;
        cursor.expect(",")?;
        let operand = cursor.number("an operand's position")?;
        cursor.expect(")")?;
        return Ok(Operand::InstrRef(InstrRef { instruction, operand }));
    }
    let first = { *cursor }.word();
    let text = operand_text(cursor)?;
    let constant = Constant::new(text, first.len());
    Ok(if text.is_empty() {
        return Err(cursor.expected("an operand"));
    } else if first == "CustomRegMask" {
        Operand::CustomRegisterMask(constant.value().trim_matches(['(', ')']))
    } else if text == first {
        Operand::RegisterMask(text)
    } else if constant.bits().is_some() {
        Operand::Typed(constant)
    } else {
        Operand::Other(text)
    })
}

/// The bytes accessed: a count before LLVM 13, then a type such as `(s32)` or `(<4 x s32>)`.
///
/// A pointer type gives no size, since that is the data layout's to say.
fn access_size(token: &str) -> Option<u64> {
    let Some(ty) = token.strip_prefix('(') else { return token.parse().ok() };
    let ty = ty.trim_matches([')', '<', '>']);
    let (lanes, scalar) = ty.split_once(" x ").unwrap_or(("1", ty));
    let bits: u64 = scalar.strip_prefix(['s', 'i', 'f'])?.parse().ok()?;
    Some(bits.checked_mul(lanes.parse().ok()?)?.div_ceil(8))
}
