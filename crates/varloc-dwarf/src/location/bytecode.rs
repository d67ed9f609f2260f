//! The bytes of a DWARF expression.

use gimli::leb128::write::Leb128;
use gimli::{DwOp, constants as dw};
use smallvec::SmallVec;
use varloc_expr::DwarfOp;

/// An encoded expression, with a gap for each *reference*: something that only the writer of its
/// unit knows, such as the offset of a type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bytecode<R> {
    bytes: SmallVec<[u8; 16]>,
    /// Each with the number of bytes before it.
    references: Vec<(usize, R)>,
}

impl<R> Default for Bytecode<R> {
    fn default() -> Self {
        Bytecode { bytes: SmallVec::new(), references: Vec::new() }
    }
}

impl<R> Bytecode<R> {
    /// These bytes, with no gap.
    pub fn of(bytes: &[u8]) -> Self {
        Bytecode { bytes: SmallVec::from_slice(bytes), references: Vec::new() }
    }

    /// Appends an operation and its operands.
    #[inline]
    pub fn op<const N: usize>(&mut self, op: DwOp, operands: [Leb128; N]) {
        self.bytes.push(op.0);
        operands.iter().for_each(|it| self.extend(it.bytes()));
    }

    /// Appends bytes.
    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.bytes.push(byte));
    }

    /// Appends a gap.
    pub fn refer(&mut self, reference: R) {
        self.references.push((self.bytes.len(), reference));
    }

    /// Appends a register as a location.
    #[inline]
    pub fn register(&mut self, number: u16) {
        self.numbered(dw::DW_OP_reg0, dw::DW_OP_regx, number.into());
    }

    /// Appends the operation that pushes a number.
    pub fn unsigned(&mut self, value: u64) {
        self.numbered(dw::DW_OP_lit0, dw::DW_OP_constu, value);
    }

    /// Appends the end of a piece, which starts at bit `offset` of its place.
    pub fn piece(&mut self, bits: u64, offset: u32) {
        match offset == 0 && bits.is_multiple_of(8) {
            true => self.op(dw::DW_OP_piece, [Leb128::unsigned(bits / 8)]),
            false => self.op(dw::DW_OP_bit_piece, [bits, offset.into()].map(Leb128::unsigned)),
        }
    }

    /// Appends `DW_OP_implicit_value`.
    pub fn implicit_value(&mut self, bytes: &[u8]) {
        self.op(dw::DW_OP_implicit_value, [Leb128::unsigned(bytes.len() as u64)]);
        self.extend(bytes);
    }

    /// Appends an operation in its shortest form for a version of DWARF. `None` for one that names
    /// a type or a symbol, and so needs a reference.
    #[must_use]
    pub fn plain(&mut self, op: DwarfOp, version: u16) -> Option<()> {
        match op {
            DwarfOp::Simple(code) => self.bytes.push(code),
            DwarfOp::Constu(value) => self.unsigned(value),
            DwarfOp::Consts(value) => self.op(dw::DW_OP_consts, [Leb128::signed(value)]),
            DwarfOp::PlusUconst(value) => self.op(dw::DW_OP_plus_uconst, [Leb128::unsigned(value)]),
            DwarfOp::Pick(0) => self.op(dw::DW_OP_dup, []),
            DwarfOp::Pick(1) => self.op(dw::DW_OP_over, []),
            DwarfOp::Pick(depth) => self.extend(&[dw::DW_OP_pick.0, depth]),
            DwarfOp::DerefSize(bytes) => self.extend(&[dw::DW_OP_deref_size.0, bytes]),
            DwarfOp::XDerefSize(bytes) => self.extend(&[dw::DW_OP_xderef_size.0, bytes]),
            DwarfOp::BaseRegister(number, offset) => {
                self.numbered(dw::DW_OP_breg0, dw::DW_OP_bregx, number.into());
                self.extend(Leb128::signed(offset).bytes());
            }
            DwarfOp::FrameBase(offset) => self.op(dw::DW_OP_fbreg, [Leb128::signed(offset)]),
            DwarfOp::EntryValue(number) => {
                let code =
                    if version >= 5 { dw::DW_OP_entry_value } else { dw::DW_OP_GNU_entry_value };
                let mut inner = Self::default();
                inner.register(number);
                self.op(code, [Leb128::unsigned(inner.bytes.len() as u64)]);
                self.extend(&inner.bytes);
            }
            DwarfOp::Convert(None) => self.op(dw::DW_OP_convert, [Leb128::unsigned(0)]),
            DwarfOp::Convert(Some(_))
            | DwarfOp::TypedRegister(..)
            | DwarfOp::WideEntryValue(_)
            | DwarfOp::Symbol(_) => return None,
        }
        Some(())
    }

    /// All of its bytes, with nothing for the gaps.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its references, in order.
    #[inline]
    pub fn references(&self) -> impl ExactSizeIterator<Item = &R> {
        self.references.iter().map(|(_, reference)| reference)
    }

    /// Each run of bytes, and the reference after it. Only the last run has none.
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = (&[u8], Option<&R>)> {
        let gaps = self.references.iter().map(|(at, reference)| (*at, Some(reference)));
        gaps.chain([(self.bytes.len(), None)]).scan(0, |done, (at, reference)| {
            Some((&self.bytes[std::mem::replace(done, at)..at], reference))
        })
    }

    /// An operation that has a short form for the numbers below 32.
    #[inline]
    fn numbered(&mut self, short: DwOp, long: DwOp, number: u64) {
        match number {
            ..32 => self.bytes.push(short.0 + number as u8),
            _ => self.op(long, [Leb128::unsigned(number)]),
        }
    }
}

#[test]
fn gimli_reads_back_each_operation() {
    use gimli::Operation;
    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let (number, size) = (random.u16(..70), random.u8(1..9));
        let value = random.i64(..) >> random.u32(..64);
        let (register, base_type) = (gimli::Register(number), gimli::UnitOffset(0));
        let (op, expected) = match random.u8(..7) {
            0 => {
                (DwarfOp::Constu(value as u64), Operation::UnsignedConstant { value: value as u64 })
            }
            1 => (DwarfOp::Consts(value), Operation::SignedConstant { value }),
            2 => (DwarfOp::Pick(size - 1), Operation::Pick { index: size - 1 }),
            3 => (DwarfOp::FrameBase(value), Operation::FrameOffset { offset: value }),
            4 => (DwarfOp::DerefSize(size), Operation::Deref { base_type, size, space: false }),
            5 => (DwarfOp::XDerefSize(size), Operation::Deref { base_type, size, space: true }),
            _ => (
                DwarfOp::BaseRegister(number, value),
                Operation::RegisterOffset { register, offset: value, base_type },
            ),
        };
        let mut encoded = Bytecode::<()>::default();
        encoded.plain(op, 5).unwrap();
        let mut rest = gimli::EndianSlice::new(encoded.bytes(), gimli::LittleEndian);
        assert_eq!((Operation::parse(&mut rest, encoding).unwrap(), rest.len()), (expected, 0));
    }
}
