//! A function's instructions and records, as `cpp/CopyValues.h` writes them.

use crate::wire::{Malformed, Reader, Result};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{IdVec, define_id};
use varloc_expr::Expr;
use varloc_salvage::Cast;
use varloc_source::Block;

define_id! {
    /// An argument or an instruction. The arguments come first.
    pub(super) struct ValueId;
}

define_id! {
pub(super) struct GlobalId;
}

/// Its blocks are in reverse post-order.
#[derive(Default)]
pub(super) struct Body {
    pub(super) blocks: IdVec<Block, BlockData>,
    pub(super) values: IdVec<ValueId, Value>,
    pub(super) argument_count: usize,
    pub(super) records: Vec<Record>,
    pub(super) globals: IdVec<GlobalId, Global>,
    operands: Vec<Operand>,
    extras: Vec<u32>,
}

pub(super) struct BlockData {
    values: Range<u32>,
    /// A branch has its target for a true condition first, and a switch its default.
    pub(super) successors: SmallVec<[Block; 2]>,
}

pub(super) struct Value {
    pub(super) kind: Kind,
    /// What this is depends on the kind.
    pub(super) detail: u32,
    /// Zero unless it is a scalar or a vector.
    pub(super) bits: u32,
    pub(super) class: Class,
    /// In a source, one of its places; in the optimized function, a node.
    pub(super) place: Option<u32>,
    operands: Range<u32>,
    extras: Range<u32>,
    /// Those before it.
    records: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It has no result, and does nothing to memory.
    Inert,
    /// A function of its operands. The detail is LLVM's opcode, or from 100 on an intrinsic. The extras are
    /// how many lanes its first operand has, or 0, and then its predicate or mask.
    Computed,
    /// Its result is not described. One that takes a field from an aggregate, or puts its second operand
    /// there, has the indices as its extras.
    Opaque,
    /// A pointer and an offset, and then each index and its scale.
    Address,
    /// The extras are the blocks that its operands come from.
    Phi,
    /// The detail is its size, and the extra says whether it is allocated with the frame.
    Alloca,
    /// The first operand is the address, and the detail the size. If it reads a small constant, as a copy
    /// may too, the extras are all of that.
    Load,
    Store,
    /// The destination, the source and the size.
    Copy,
    /// The destination, the byte and the size.
    Fill,
    LifetimeStart,
    LifetimeEnd,
    /// A call, or anything else that may use memory: see [`Call`].
    Call,
    Branch,
    /// The extras are the values of its cases.
    Switch,
    Return,
    Resume,
    /// The detail is the size of the copy that it points to, if it is passed by value. The extra's bits say
    /// that no other pointer reaches its memory, and that callers may leave out their stores to it.
    Argument,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Integer,
    Pointer,
    Float,
    Vector,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Value(ValueId),
    Constant { words: [u64; 2], bits: u32 },
    Global(GlobalId),
    Undefined { bits: u32 },
    Unknown,
}

/// The address of a global, plus a constant.
pub(super) struct Global {
    pub(super) name_hash: u64,
    /// Tells apart the globals that different units have under one name.
    pub(super) identity: u32,
    pub(super) offset: i64,
    pub(super) bits: u32,
    /// In the optimized function, the number of its name, if the linker will give debug info its address.
    pub(super) symbol: Option<u32>,
    pub(super) is_constant: bool,
}

pub(super) struct Record {
    pub(super) role: Role,
    pub(super) subject: u32,
    pub(super) context: Option<u32>,
    /// `None` if it is not understood.
    pub(super) expr: Option<Expr>,
    operands: Range<u32>,
}

/// In a source, a record's subject is its variable among the source's nodes, and its context is the
/// place of the call that the front end inlined it at. In the optimized function, the context is the
/// node of the call that its source was inlined at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    Declare,
    /// The subject is a mark's number.
    Mark,
    /// The subject is the number of a record of the source.
    Tagged,
    /// One that LLVM made, or that is from a function with no source.
    Foreign,
    /// A label of the source.
    Label,
}

/// What is known of a [`Kind::Call`].
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    flags: u32,
    extras: &'a [u32],
}

/// What a call does with an argument.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub(super) captures: bool,
    /// Whether the optimizer must take it that all the memory is read.
    pub(super) reads: bool,
    pub(super) writes: bool,
    /// Whether no other pointer reaches the memory, so that the callee may delay its stores.
    pub(super) is_private: bool,
    /// Whether the argument takes just one register or stack slot.
    pub(super) is_plain: bool,
    /// What the caller does to the rest of that.
    pub(super) extension: Option<Cast>,
}

impl Call<'_> {
    /// Whether it has a frame, unlike an intrinsic or assembly.
    pub(super) fn is_real(self) -> bool {
        self.flags & 1 != 0
    }

    pub(super) fn reads_other_memory(self) -> bool {
        self.flags & 2 != 0
    }

    pub(super) fn may_unwind(self) -> bool {
        self.flags & 8 != 0
    }

    /// Whether the callee is a function of this module.
    pub(super) fn is_defined(self) -> bool {
        self.flags & 16 != 0
    }

    /// Zero if the callee is computed.
    pub(super) fn name_hash(self) -> u64 {
        u64::from(self.extras[0]) | u64::from(self.extras[1]) << 32
    }

    /// The number of the callee's name, in the optimized function.
    pub(super) fn name(self) -> Option<u32> {
        Some(self.extras[2]).filter(|&it| it != crate::wire::NONE)
    }

    pub(super) fn uses(self) -> impl Iterator<Item = Use> {
        self.extras[3..].iter().map(|it| Use {
            captures: it & 1 != 0,
            reads: it & 2 != 0,
            writes: it & 4 != 0,
            is_private: it & 8 != 0,
            is_plain: it & 16 != 0,
            extension: [None, Some(Cast::Signed), Some(Cast::Unsigned), None]
                [*it as usize >> 5 & 3],
        })
    }
}

const KINDS: [Kind; 17] = {
    use Kind::*;
    [
        Inert,
        Computed,
        Opaque,
        Address,
        Phi,
        Alloca,
        Load,
        Store,
        Copy,
        Fill,
        LifetimeStart,
        LifetimeEnd,
        Call,
        Branch,
        Switch,
        Return,
        Resume,
    ]
};
const CLASSES: [Class; 4] = [Class::Integer, Class::Pointer, Class::Float, Class::Vector];
const ROLES: [Role; 6] =
    [Role::Value, Role::Declare, Role::Mark, Role::Tagged, Role::Foreign, Role::Label];

fn pick<T: Copy>(all: &[T], from: &mut Reader<'_>) -> Result<T> {
    all.get(from.word()? as usize).copied().ok_or(Malformed)
}

fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

impl Body {
    pub(super) fn read(from: &mut Reader<'_>) -> Result<Body> {
        let mut body = Body { argument_count: from.length()?, ..Body::default() };
        for at in 0..body.argument_count as u32 {
            let (ty, detail) = (from.word()?, from.word()?);
            body.extras.extend([from.word()?, from.word()?, from.word()?]);
            let (bits, class, extras) = (ty >> 2, CLASSES[ty as usize % 4], 3 * at..3 * at + 3);
            let (kind, place, operands, records) = (Kind::Argument, None, 0..0, 0..0);
            body.values.push(Value { kind, detail, bits, class, place, operands, extras, records });
        }
        let count = from.length()?;
        for _ in 0..count {
            let block = |it: &mut Reader<'_>| {
                Some(it.word()? as usize).filter(|&it| it < count).ok_or(Malformed)
            };
            let (successors, first) =
                (from.list(|it| block(it).map(Block::new))?, body.values.len());
            from.list::<_, ()>(|from| body.instruction(from))?;
            body.blocks
                .push(BlockData { values: first as u32..body.values.len() as u32, successors });
        }
        let is_dangling =
            |it: &Operand| matches!(it, Operand::Value(id) if id.index() >= body.values.len());
        (count > 0 && !body.operands.iter().any(is_dangling)).then_some(body).ok_or(Malformed)
    }

    fn instruction(&mut self, from: &mut Reader<'_>) -> Result<()> {
        let first = self.records.len() as u32;
        from.list::<_, ()>(|from| self.record(from))?;
        let records = first..self.records.len() as u32;
        let (ty, place, kind, detail) =
            (from.word()?, from.optional()?, pick(&KINDS, from)?, from.word()?);
        let (operands, first) = (self.read_operands(from)?, self.extras.len() as u32);
        from.list::<_, ()>(|from| from.word().map(|it| self.extras.push(it)))?;
        let (extras, bits, class) =
            (first..self.extras.len() as u32, ty >> 2, CLASSES[ty as usize % 4]);
        self.values.push(Value { kind, detail, bits, class, place, operands, extras, records });
        Ok(())
    }

    fn record(&mut self, from: &mut Reader<'_>) -> Result<()> {
        let (role, subject, context) = (pick(&ROLES, from)?, from.word()?, from.optional()?);
        let (mut expr, mut operands) = (None, 0..0);
        if role != Role::Foreign {
            let elements: SmallVec<[u64; 8]> = from.list(Reader::wide)?;
            expr = if elements.is_empty() {
                Some(Expr::default())
            } else {
                Expr::from_elements(&elements).ok()
            };
            operands = self.read_operands(from)?;
        }
        self.records.push(Record { role, subject, context, expr, operands });
        Ok(())
    }

    fn read_operands(&mut self, from: &mut Reader<'_>) -> Result<Range<u32>> {
        let first = self.operands.len() as u32;
        for _ in 0..from.length()? {
            self.operands.push(match from.word()? {
                0 => Operand::Value(ValueId::new(from.word()? as usize)),
                1 => {
                    let (bits, low) = (from.word()?, from.wide()?);
                    Operand::Constant {
                        words: [low, if bits > 64 { from.wide()? } else { 0 }],
                        bits,
                    }
                }
                2 => Operand::Global(self.globals.push(Global {
                    bits: from.word()?,
                    name_hash: from.wide()?,
                    offset: from.wide()?.cast_signed(),
                    identity: from.word()?,
                    symbol: from.optional()?,
                    is_constant: from.flag()?,
                })),
                3 => Operand::Undefined { bits: from.word()? },
                _ => Operand::Unknown,
            });
        }
        Ok(first..self.operands.len() as u32)
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = ValueId> + use<> {
        (0..self.argument_count).map(ValueId::new)
    }

    pub(super) fn instructions(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = ValueId> + Clone + use<> {
        self.blocks[block].values.clone().map(|it| ValueId::new(it as usize))
    }

    pub(super) fn operands(&self, value: ValueId) -> &[Operand] {
        part(&self.operands, &self.values[value].operands)
    }

    pub(super) fn extras(&self, value: ValueId) -> &[u32] {
        part(&self.extras, &self.values[value].extras)
    }

    /// The numbers of the records just before an instruction.
    pub(super) fn records_before(&self, value: ValueId) -> Range<usize> {
        let own = &self.values[value].records;
        own.start as usize..own.end as usize
    }

    pub(super) fn record_operands(&self, record: &Record) -> &[Operand] {
        part(&self.operands, &record.operands)
    }

    pub(super) fn call(&self, value: ValueId) -> Option<Call<'_>> {
        let (own, extras) = (&self.values[value], self.extras(value));
        (own.kind == Kind::Call && extras.len() >= 3).then_some(Call { flags: own.detail, extras })
    }

    /// The size that a load, store, copy or fill has, if that is a constant.
    pub(super) fn size(&self, value: ValueId) -> Option<u32> {
        match (self.values[value].kind, self.operands(value)) {
            (Kind::Copy | Kind::Fill, [_, _, Operand::Constant { words, .. }, ..]) => {
                words[0].try_into().ok()
            }
            (Kind::Copy | Kind::Fill, _) => None,
            _ => Some(self.values[value].detail).filter(|&it| it != crate::wire::NONE),
        }
    }
}
