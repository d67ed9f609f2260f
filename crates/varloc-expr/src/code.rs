//! The DWARF codes and names of operations and base type encodings, for reading and printing.

use crate::{BinaryOp, Op, StackOp, UnaryOp};

pub(crate) const CONSTU: u64 = 0x10;
pub(crate) const CONSTS: u64 = 0x11;
pub(crate) const MINUS: u64 = 0x1c;
pub(crate) const PLUS: u64 = 0x22;
pub(crate) const PLUS_UCONST: u64 = 0x23;
pub(crate) const LIT0: u64 = 0x30;
pub(crate) const REG0: u64 = 0x50;
pub(crate) const BREG0: u64 = 0x70;
pub(crate) const REGX: u64 = 0x90;
pub(crate) const BREGX: u64 = 0x92;
pub(crate) const DEREF_SIZE: u64 = 0x94;
pub(crate) const BIT_PIECE: u64 = 0x9d;
pub(crate) const FRAGMENT: u64 = 0x1000;
pub(crate) const CONVERT: u64 = 0x1001;
pub(crate) const TAG_OFFSET: u64 = 0x1002;
pub(crate) const ENTRY_VALUE: u64 = 0x1003;
pub(crate) const ARG: u64 = 0x1005;
pub(crate) const EXTRACT_BITS_SEXT: u64 = 0x1006;
pub(crate) const EXTRACT_BITS_ZEXT: u64 = 0x1007;

pub(crate) const ATE_BOOLEAN: u64 = 0x02;
pub(crate) const ATE_SIGNED: u64 = 0x05;
pub(crate) const ATE_SIGNED_CHAR: u64 = 0x06;
pub(crate) const ATE_UNSIGNED: u64 = 0x07;
pub(crate) const ATE_UNSIGNED_CHAR: u64 = 0x08;

/// The operations that take no argument.
const PLAIN: &[(&str, u64, Op)] = &[
    ("deref", 0x06, Op::Deref),
    ("stack_value", 0x9f, Op::StackValue),
    ("plus", PLUS, Op::Binary(BinaryOp::Plus)),
    ("minus", MINUS, Op::Binary(BinaryOp::Minus)),
    ("mul", 0x1e, Op::Binary(BinaryOp::Mul)),
    ("div", 0x1b, Op::Binary(BinaryOp::Div)),
    ("mod", 0x1d, Op::Binary(BinaryOp::Mod)),
    ("and", 0x1a, Op::Binary(BinaryOp::And)),
    ("or", 0x21, Op::Binary(BinaryOp::Or)),
    ("xor", 0x27, Op::Binary(BinaryOp::Xor)),
    ("shl", 0x24, Op::Binary(BinaryOp::Shl)),
    ("shr", 0x25, Op::Binary(BinaryOp::Shr)),
    ("shra", 0x26, Op::Binary(BinaryOp::Shra)),
    ("eq", 0x29, Op::Binary(BinaryOp::Eq)),
    ("ge", 0x2a, Op::Binary(BinaryOp::Ge)),
    ("gt", 0x2b, Op::Binary(BinaryOp::Gt)),
    ("le", 0x2c, Op::Binary(BinaryOp::Le)),
    ("lt", 0x2d, Op::Binary(BinaryOp::Lt)),
    ("ne", 0x2e, Op::Binary(BinaryOp::Ne)),
    ("abs", 0x19, Op::Unary(UnaryOp::Abs)),
    ("neg", 0x1f, Op::Unary(UnaryOp::Neg)),
    ("not", 0x20, Op::Unary(UnaryOp::Not)),
    ("dup", 0x12, Op::Stack(StackOp::Dup)),
    ("over", 0x14, Op::Stack(StackOp::Over)),
    ("swap", 0x16, Op::Stack(StackOp::Swap)),
    ("rot", 0x17, Op::Stack(StackOp::Rot)),
    ("xderef", 0x18, Op::XDeref),
    ("push_object_address", 0x97, Op::PushObjectAddress),
    ("LLVM_implicit_pointer", 0x1004, Op::ImplicitPointer),
];

const WITH_ARGUMENTS: &[(&str, u64)] = &[
    ("plus_uconst", PLUS_UCONST),
    ("LLVM_arg", ARG),
    ("constu", CONSTU),
    ("consts", CONSTS),
    ("LLVM_fragment", FRAGMENT),
    ("LLVM_convert", CONVERT),
    ("deref_size", DEREF_SIZE),
    ("regx", REGX),
    ("bregx", BREGX),
    ("bit_piece", BIT_PIECE),
    ("LLVM_tag_offset", TAG_OFFSET),
    ("LLVM_entry_value", ENTRY_VALUE),
    // LLVM 9's spelling.
    ("entry_value", ENTRY_VALUE),
    ("LLVM_extract_bits_sext", EXTRACT_BITS_SEXT),
    ("LLVM_extract_bits_zext", EXTRACT_BITS_ZEXT),
];

/// The families of 32 operations whose name ends in a number.
const NUMBERED: [(&str, u64); 3] = [("lit", LIT0), ("reg", REG0), ("breg", BREG0)];

const ENCODINGS: [(&str, u64); 5] = [
    ("unsigned", ATE_UNSIGNED),
    ("signed", ATE_SIGNED),
    ("boolean", ATE_BOOLEAN),
    ("signed_char", ATE_SIGNED_CHAR),
    ("unsigned_char", ATE_UNSIGNED_CHAR),
];

/// The element that a `DW_OP_*` or `DW_ATE_*` name stands for, if an expression may hold it.
pub(crate) fn element_named(name: &str) -> Option<u64> {
    let find = |table: &[(&str, u64)], name: &str| {
        table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    };
    if let Some(encoding) = name.strip_prefix("DW_ATE_") {
        return find(&ENCODINGS, encoding);
    }
    let name = name.strip_prefix("DW_OP_")?;
    find(WITH_ARGUMENTS, name)
        .or_else(|| PLAIN.iter().find(|entry| entry.0 == name).map(|entry| entry.1))
        .or_else(|| {
            NUMBERED.iter().find_map(|&(family, first)| {
                let number: u64 = name.strip_prefix(family)?.parse().ok()?;
                (number < 32).then(|| first + number)
            })
        })
}

/// The name of an operation after `DW_OP_`, and the number that follows it in a family.
pub(crate) fn name_of(code: u64) -> (&'static str, Option<u64>) {
    let mut named =
        PLAIN.iter().map(|entry| (entry.0, entry.1)).chain(WITH_ARGUMENTS.iter().copied());
    if let Some((name, _)) = named.find(|entry| entry.1 == code) {
        return (name, None);
    }
    let (family, first) = NUMBERED[((code - LIT0) / 32) as usize];
    (family, Some(code - first))
}

pub(crate) fn plain_op(code: u64) -> Option<Op> {
    PLAIN.iter().find(|entry| entry.1 == code).map(|entry| entry.2)
}

pub(crate) fn plain_code(op: Op) -> u64 {
    PLAIN.iter().find(|entry| entry.2 == op).expect("the operation takes no argument").1
}
