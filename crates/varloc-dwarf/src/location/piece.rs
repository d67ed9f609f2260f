//! Splits a location into the pieces of a DWARF composite location, the first step in writing it.

use super::{Entry, GlobalPart, Shape, Storage, Variable, list};
use smallvec::{SmallVec, smallvec};
use varloc_core::{Location, Operand, Reg, RegisterFile, Source};
use varloc_expr::{
    BaseType, Dialect, DwarfOp, Expr, Fragment, Input, InputSource, Kind, Lowered, MAX_BITS,
    Program,
};

/// lldb shows zeros for what a register has beyond this. Given a piece that starts there, it shows
/// nothing, and gdb still reads it.
const MAX_REGISTER_BITS: u32 = 128;

/// A run of a variable's bits, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// The first bit, counted from the start of the variable in memory.
    pub offset: u64,
    /// How many bits it has.
    pub bits: u64,
    /// Whether the location named a fragment, or was cut.
    pub(super) partial: bool,
    /// Where they are.
    pub place: Place,
}

/// Pieces in order, none of which overlap.
pub type Pieces = SmallVec<[Piece; 1]>;

/// A constant's bytes, least significant first.
pub type Bytes = SmallVec<[u8; 16]>;

/// One of DWARF's simple location descriptions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In a register.
    Register {
        /// Its DWARF number.
        number: u16,
        /// The first bit, from the least significant.
        offset: u32,
    },
    /// In memory, at the address that the program computes.
    Memory(Program, Storage),
    /// Nowhere, but the program computes its value.
    Value(Program, Storage),
    /// Nowhere, but it has this value.
    Constant(Bytes),
    /// Nowhere, and it points into a variable that is not in memory.
    Pointer {
        /// The host's number for that variable.
        variable: u32,
        /// The distance in bytes.
        offset: i64,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Describer<'a> {
    pub(super) registers: &'a RegisterFile,
    pub(super) dialect: Dialect,
    pub(super) spaces_left_out: bool,
}

impl Piece {
    /// The bit after the last.
    pub fn end(&self) -> u64 {
        self.offset + self.bits
    }

    /// Whether this is all of a variable of that size.
    pub fn is_whole(&self, size: Option<u64>) -> bool {
        size.map_or(!self.partial, |size| self.offset == 0 && self.bits == size)
    }
}

/// Joins the pieces of locations that hold at once. Of two that overlap, the later one stays.
pub(super) fn compose<'a>(locations: impl Iterator<Item = &'a Pieces>) -> Pieces {
    let mut all = Pieces::new();
    for piece in locations.flatten() {
        let first = all.partition_point(|other| other.end() <= piece.offset);
        let after = all.partition_point(|other| other.offset < piece.end());
        all.drain(first..after);
        all.insert(first, piece.clone());
    }
    all
}

/// Leaves out the pieces that a debugger may fail on, unless all are such, since it then shows none of
/// the variable. The caller may not know an entry value, and lldb reads no float and no symbol.
fn drop_uncertain(pieces: &mut Pieces) {
    let may_fail = |op: &DwarfOp| match *op {
        DwarfOp::TypedRegister(_, ty) | DwarfOp::Convert(Some(ty)) => {
            matches!(ty, BaseType::F32 | BaseType::F64)
        }
        _ => matches!(op, DwarfOp::EntryValue(_) | DwarfOp::WideEntryValue(_) | DwarfOp::Symbol(_)),
    };
    let is_certain = |piece: &Piece| match &piece.place {
        Place::Memory(program, _) | Place::Value(program, _) => !program.iter().any(may_fail),
        _ => true,
    };
    if pieces.iter().any(is_certain) {
        pieces.retain(|piece| is_certain(piece));
    }
}

/// LLVM describes a `long double` by a fragment without the padding. This extends a constant for
/// those low 80 bits to all `bits` of the type.
fn with_padding(location: &Location, bits: Option<u64>) -> Option<Location> {
    const X87: Fragment = Fragment { offset: 0, bits: 80 };
    let [operand] = &location.operands[..] else { return None };
    let bits = u32::try_from(bits.filter(|&bits| bits > X87.bits)?).ok()?;
    let lacks_padding = matches!(operand.source, Source::WideConstant(_))
        && u64::from(operand.bits) == X87.bits
        && location.expr == Expr::new([], Some(X87));
    lacks_padding.then(|| Location::of(Operand::new(operand.source.clone(), bits)))
}

impl Describer<'_> {
    pub(super) fn entries(&self, variable: &Variable<'_>, shape: Shape) -> Vec<Entry> {
        let mut entries = list::merge(variable.ranges.iter().map(|range| {
            let padded =
                (shape == Shape::Float).then(|| with_padding(&range.location, variable.bits));
            let location = padded.as_ref().and_then(Option::as_ref).unwrap_or(&range.location);
            Entry { code: range.start..range.end, pieces: self.location(location, variable.bits) }
        }));
        if shape == Shape::Members && entries.iter().any(|entry| entry.pieces.len() > 1) {
            entries.iter_mut().for_each(|entry| drop_uncertain(&mut entry.pieces));
            entries = list::merge(entries.into_iter());
        }
        entries
    }

    /// The pieces that a location gives of a variable of `size`.
    pub(super) fn location(&self, location: &Location, size: Option<u64>) -> Pieces {
        let Location { expr, operands } = location;
        // Most variables are the low bits of one register.
        if let [Operand { source: Source::Register(reg), bits, addend: 0, .. }] = operands[..]
            && *expr == Expr::default()
            && size == Some(bits.into())
            && (1..=self.registers.bits(reg).min(MAX_REGISTER_BITS)).contains(&bits)
            && let Some(number) = self.registers.dwarf_number(reg)
        {
            let place = Place::Register { number, offset: 0 };
            return SmallVec::from_buf([Piece {
                offset: 0,
                bits: bits.into(),
                partial: false,
                place,
            }]);
        }
        self.placed(expr, size, |bits, pieces| match &operands[..] {
            [operand, ..] if expr.kind() == Kind::Operand => {
                let bits = bits.unwrap_or(operand.bits.into());
                // Only the padding of its last byte is known to extend a narrow operand.
                let known = bits.min(u64::from(operand.bits).next_multiple_of(8));
                self.operand(operand, 0, known.try_into().ok()?, pieces);
                Some(bits)
            }
            _ => {
                let lowered = self.lower(expr, &self.inputs(operands)?, bits)?;
                Some(self.lowered(lowered, 0, bits, Storage::None, pieces))
            }
        })
    }

    pub(super) fn global(&self, part: &GlobalPart, size: Option<u64>) -> Pieces {
        self.placed(&part.expr, size, |bits, pieces| {
            let address = [Input {
                source: InputSource::Symbol(0),
                bits: self.dialect.address_bits,
                addend: 0,
            }];
            let inputs = if part.storage == Storage::None { &[][..] } else { &address };
            // Without a size, a constant keeps all its 64 bits.
            let bits = bits.or(part.expr.as_constant().map(|_| 64));
            let lowered = self.lower(&part.expr.indirect(), inputs, bits)?;
            Some(self.lowered(lowered, 0, bits, part.storage, pieces))
        })
    }

    pub(super) fn value(&self, location: &Location) -> Option<Program> {
        let widest = location.operands.iter().map(|operand| operand.bits).max();
        let inputs = self.inputs(&location.operands)?;
        let bits = widest.unwrap_or(self.dialect.address_bits);
        let program = location.expr.lower_value(&inputs, bits, self.dialect).ok()?;
        self.may_write(&program).then_some(program)
    }

    /// The result is an untyped entry.
    pub(super) fn low_bits(&self, location: &Location, bits: u32) -> Option<Program> {
        (bits <= self.dialect.address_bits).then_some(())?;
        match location
            .expr
            .lower(&self.inputs(&location.operands)?, Some(bits.into()), self.dialect)
            .ok()?
        {
            Lowered::Constant(value) => Some(smallvec![DwarfOp::Constu(value as u64)]),
            Lowered::Value(mut words) => words.pop().map(|it| it.program),
            Lowered::Memory(_) => None,
        }
    }

    /// Lowers an expression, with the address space of a variable in memory after its address.
    fn lower(&self, expr: &Expr, inputs: &[Input], bits: Option<u64>) -> Option<Lowered> {
        let marked = expr.split_address_space().filter(|_| expr.kind() == Kind::Memory);
        let (expr, space) = match marked {
            Some((rest, space)) if rest.kind() == Kind::Operand => (rest.indirect(), Some(space)),
            Some((rest, space)) => (rest, Some(space)),
            None => {
                let in_frame = matches!(inputs, [Input { source: InputSource::FrameBase, .. }]);
                (expr.clone(), self.dialect.frame_space.filter(|_| in_frame))
            }
        };
        Some(match expr.lower(inputs, bits, self.dialect).ok()? {
            Lowered::Memory(address) => Lowered::Memory(in_space(address, space)),
            other => other,
        })
    }

    fn may_write(&self, program: &[DwarfOp]) -> bool {
        !self.spaces_left_out || !program.iter().any(|op| op.takes_address_space())
    }

    /// A frame base is a register's content, or an address.
    pub(super) fn frame_base(&self, location: &Location) -> Option<Piece> {
        let word = self.dialect.address_bits;
        let inputs = self.inputs(&location.operands)?;
        let place = match location.expr.indirect().lower(&inputs, None, self.dialect).ok()? {
            Lowered::Memory(program) => match program[..] {
                [DwarfOp::BaseRegister(number, 0)] => Place::Register { number, offset: 0 },
                _ => Place::Memory(program, Storage::None),
            },
            _ => Place::Memory(self.value(location)?, Storage::None),
        };
        Some(Piece { offset: 0, bits: word.into(), partial: false, place })
    }

    /// Moves pieces to where the expression's fragment is. `describe` takes the fragment's width
    /// if known, pushes pieces counted from the least significant bit, and returns the width.
    fn placed(
        &self,
        expr: &Expr,
        size: Option<u64>,
        describe: impl FnOnce(Option<u64>, &mut Pieces) -> Option<u64>,
    ) -> Pieces {
        let mut pieces = Pieces::new();
        let (start, bits) = match expr.fragment() {
            Some(fragment) => {
                // A value that was wider than its variable leaves fragments outside it.
                let end = size.map_or(fragment.end(), |size| size.min(fragment.end()));
                if end < fragment.end() && self.dialect.big_endian {
                    return pieces;
                }
                (fragment.offset, Some(end.saturating_sub(fragment.offset)))
            }
            None => (0, size),
        };
        let Some(bits) = (bits != Some(0)).then(|| describe(bits, &mut pieces)).flatten() else {
            return Pieces::new();
        };
        pieces.retain(|piece| match &piece.place {
            Place::Memory(program, _) | Place::Value(program, _) => self.may_write(program),
            _ => true,
        });
        if self.dialect.big_endian {
            pieces.reverse();
        }
        for piece in &mut pieces {
            let within = if self.dialect.big_endian { bits - piece.end() } else { piece.offset };
            piece.offset = start + within;
            piece.partial = expr.fragment().is_some() || piece.bits < bits;
        }
        pieces
    }

    /// Pushes the low `bits` of an operand, which start at bit `at` of the value.
    fn operand(&self, operand: &Operand, at: u64, bits: u32, pieces: &mut Pieces) -> Option<()> {
        let mut push = |offset: u32, bits: u32, place| {
            let offset = at + u64::from(offset);
            pieces.push(Piece { offset, bits: bits.into(), partial: false, place });
        };
        match &operand.source {
            _ if bits == 0 => {}
            &Source::Variable(variable) if bits == self.dialect.address_bits => {
                push(0, bits, Place::Pointer { variable, offset: operand.addend })
            }
            _ if operand.addend != 0 || bits > operand.bits => {
                self.computed(operand, at, bits, pieces)?
            }
            Source::Real(real) if real.bits() == Some(bits) => {
                push(0, bits, Place::Value(self.real(real)?, Storage::None))
            }
            Source::Register(reg) => {
                let mut done = 0;
                for part in self.registers.dwarf_parts(*reg)? {
                    let taken = part.bits.min(bits - done);
                    for low in (0..taken).step_by(MAX_REGISTER_BITS as usize) {
                        let (number, offset) = (part.number, part.offset + low);
                        let bits = MAX_REGISTER_BITS.min(taken - low);
                        push(done + low, bits, Place::Register { number, offset });
                    }
                    done += taken;
                }
            }
            Source::Frame(offset) if !self.dialect.big_endian || bits.is_multiple_of(8) => {
                let unused = operand.bits.div_ceil(8) - bits.div_ceil(8);
                let skipped = if self.dialect.big_endian { unused } else { 0 };
                let address = DwarfOp::FrameBase(offset.wrapping_add(skipped.into()));
                let address = in_space(smallvec![address], self.dialect.frame_space);
                push(0, bits, Place::Memory(address, Storage::None));
            }
            Source::Constant(value) => push(0, bits, constant(&value.to_le_bytes(), bits.into())),
            Source::WideConstant(bytes) => push(0, bits, constant(bytes, bits.into())),
            Source::Parts(parts) => {
                let mut done = 0;
                for part in parts {
                    let taken = part.bits.min(bits - done);
                    self.operand(part, at + u64::from(done), taken, pieces);
                    done += taken;
                }
            }
            _ => self.computed(operand, at, bits, pieces)?,
        }
        Some(())
    }

    fn computed(&self, operand: &Operand, at: u64, bits: u32, pieces: &mut Pieces) -> Option<()> {
        let bits = Some(bits.into());
        let lowered = Expr::default().lower(&[self.input(operand)?], bits, self.dialect).ok()?;
        self.lowered(lowered, at, bits, Storage::None, pieces);
        Some(())
    }

    /// Pushes a lowered value, and returns its width.
    fn lowered(
        &self,
        lowered: Lowered,
        at: u64,
        bits: Option<u64>,
        storage: Storage,
        pieces: &mut Pieces,
    ) -> u64 {
        let mut offset = at;
        let mut push = |bits, place| {
            pieces.push(Piece { offset, bits, partial: false, place });
            offset += bits;
        };
        let bits = bits.unwrap_or(self.dialect.address_bits.into());
        match lowered {
            Lowered::Memory(program) => push(bits, Place::Memory(program, storage)),
            Lowered::Constant(value) => push(bits, constant(&value.to_le_bytes(), bits)),
            Lowered::Value(words) => {
                for word in words {
                    push(word.bits.into(), Place::Value(word.program, storage));
                }
            }
        }
        offset - at
    }

    fn inputs(&self, operands: &[Operand]) -> Option<SmallVec<[Input; 2]>> {
        let mut inputs = SmallVec::new();
        for operand in operands {
            inputs.push(self.input(operand)?);
        }
        Some(inputs)
    }

    fn input(&self, operand: &Operand) -> Option<Input> {
        let source = match &operand.source {
            Source::Register(reg) => self.register(*reg, false)?,
            Source::EntryValue(reg) => self.register(*reg, true)?,
            Source::Frame(offset) => InputSource::Frame(*offset),
            Source::FrameBase => InputSource::FrameBase,
            Source::Symbol(number) => InputSource::Symbol(*number),
            &Source::Passed(number) => InputSource::Register {
                number,
                register_bits: self.dialect.address_bits,
                offset: 0,
                on_entry: true,
            },
            Source::Memory(address) => {
                InputSource::Memory(self.low_bits(address, self.dialect.address_bits)?)
            }
            Source::Computed(inner) => InputSource::Program(self.low_bits(inner, operand.bits)?),
            Source::Real(real) if real.bits().is_none() => InputSource::Program(self.real(real)?),
            Source::Constant(value) => InputSource::Constant((*value).into()),
            Source::WideConstant(bytes) => InputSource::Constant(integer(bytes)),
            Source::Parts(parts) => InputSource::Parts(self.inputs(parts)?.into_vec()),
            _ => return None,
        };
        Some(Input { source, bits: operand.bits, addend: operand.addend })
    }

    fn register(&self, reg: Reg, on_entry: bool) -> Option<InputSource> {
        let parts = self.registers.dwarf_parts(reg)?;
        let mut inputs = parts.iter().map(|part| {
            let (number, register_bits, offset) = (part.number, part.register_bits, part.offset);
            let source = InputSource::Register { number, register_bits, offset, on_entry };
            Input { source, bits: part.bits, addend: 0 }
        });
        match parts.len() {
            1 => inputs.next().map(|input| input.source),
            _ => Some(InputSource::Parts(inputs.collect())),
        }
    }
}

fn in_space(mut address: Program, space: Option<u32>) -> Program {
    address.extend(space.into_iter().flat_map(DwarfOp::address_space));
    address
}

/// The low bits of a little-endian number, as many as an expression computes with.
pub(super) fn integer(bytes: &[u8]) -> u128 {
    bytes.iter().take(MAX_BITS as usize / 8).rfold(0, |value, &byte| value << 8 | u128::from(byte))
}

fn constant(bytes: &[u8], bits: u64) -> Place {
    let padded = bytes.iter().copied().chain(std::iter::repeat(0));
    let mut bytes: Bytes = padded.take(bits.div_ceil(8) as usize).collect();
    if let Some(last) = bytes.last_mut() {
        *last &= u8::MAX >> (bits.next_multiple_of(8) - bits);
    }
    Place::Constant(bytes)
}
