//! One input of a function: its arguments, its initial memory and the results of external calls.
//! The first run generates these on demand, to suit the types that it reads, and the second run
//! gets the same.

use crate::floats;
use crate::memory::Byte;
use crate::value::{Scalar, Value, mask};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use varloc_ir::ssa::{Argument, Body, Op, Type};

/// A generated pointer is in the middle of this many bytes, which no other points into.
const OBJECT_SIZE: u64 = 1 << 16;

/// How many such objects there is room for below the globals; a prime.
const OBJECTS: u64 = 45_053;

pub(crate) struct World {
    rng: Rng,
    address_bits: u32,
    /// What the function compares with.
    constants: Arc<[u128]>,
    /// Of 8 integers, how many are small. Real code runs further with those.
    small_in_eight: u32,
    /// One pointer in so many is null.
    null_rarity: u32,
    objects: u64,
    bytes: FxHashMap<u64, Byte>,
    /// The results of external calls, by a digest of the callee and the call's number.
    pub(crate) answers: FxHashMap<u64, Value>,
    /// The objects of `noalias` arguments, which callees do not see.
    exclusive: Vec<u64>,
    /// The objects of `byval` arguments, which nobody else sees.
    private: Vec<u64>,
}

/// The constants of a function's compares and switches.
pub(crate) fn compared_constants(body: &Body) -> Arc<[u128]> {
    let insts = body.all_insts().map(|id| body.inst(id));
    let compares = insts.filter(|inst| matches!(inst.op, Op::ICmp(_) | Op::Switch));
    let operands = compares.flat_map(|inst| &inst.operands);
    operands.filter_map(|&it| Some(body.as_signed(it)? as u128)).collect()
}

impl World {
    pub(crate) fn new(seed: u64, input: u32, address_bits: u32, constants: Arc<[u128]>) -> World {
        World {
            rng: Rng::with_seed(seed),
            address_bits,
            constants,
            small_in_eight: [1, 8, 0, 7][input as usize % 4],
            null_rarity: [64, 64, 6][input as usize % 3],
            objects: 0,
            bytes: FxHashMap::default(),
            answers: FxHashMap::default(),
            exclusive: Vec::new(),
            private: Vec::new(),
        }
    }

    /// Whether an address fits a pointer.
    pub(crate) fn holds(&self, address: u64) -> bool {
        u128::from(address) <= mask(self.address_bits)
    }

    pub(crate) fn byte(&self, address: u64) -> Option<Byte> {
        self.bytes.get(&address).copied()
    }

    /// Sets the initial content of those bytes from `address` that have none yet.
    pub(crate) fn initialize(&mut self, address: u64, bytes: impl Iterator<Item = Byte>) {
        for (offset, byte) in bytes.enumerate() {
            self.bytes.entry(address + offset as u64).or_insert(byte);
        }
    }

    pub(crate) fn is_visible(&self, address: u64, has_ended: bool) -> bool {
        let object = address / OBJECT_SIZE;
        !self.private.contains(&object) && (has_ended || !self.exclusive.contains(&object))
    }

    /// A pointer to a new object.
    pub(crate) fn object(&mut self) -> Scalar {
        self.objects += 1;
        let index = 0x1000 + self.objects * 28_657 % OBJECTS;
        let address = 0x7f00_0000_0000 + index * OBJECT_SIZE + OBJECT_SIZE / 2;
        Scalar::new(address.into()).truncated(self.address_bits)
    }

    /// A scalar of a type that is `width` bits wide.
    pub(crate) fn scalar(&mut self, ty: Type, width: u32) -> Scalar {
        match ty {
            Type::Pointer { .. } if self.rng.u32(..self.null_rarity) > 0 => self.object(),
            Type::Pointer { .. } => Scalar::new(0),
            Type::Float(_) => self.float(width),
            _ => self.integer(width),
        }
        .truncated(width)
    }

    /// An argument that satisfies its attributes.
    pub(crate) fn argument(&mut self, ty: Type, width: u32, argument: &Argument) -> Scalar {
        let promises = ["nonnull", "dereferenceable", "byval", "sret", "noalias"];
        if promises.iter().any(|it| argument.has_attribute(it)) {
            let pointer = self.object();
            let object = pointer.bits as u64 / OBJECT_SIZE;
            self.private.extend(argument.byval.map(|_| object));
            self.exclusive.extend(argument.has_attribute("noalias").then_some(object));
            return pointer.truncated(width);
        }
        let value = self.scalar(ty, width);
        let Some((low, high)) = stated_range(argument.attributes) else { return value };
        let offset = value.bits.wrapping_sub(low) & mask(width);
        let offset = offset.checked_rem(high.wrapping_sub(low) & mask(width)).unwrap_or(0);
        Scalar::new(low.wrapping_add(offset)).truncated(width)
    }

    fn integer(&mut self, width: u32) -> Scalar {
        let rng = &mut self.rng;
        let compared = rng.choice(self.constants.iter()).copied().unwrap_or(1);
        let (sign, power) = (1u128 << (width - 1), 1u128 << rng.u32(..width));
        let (small, any) = (rng.u128(..12), rng.u128(..));
        let choices: &[u128] = match rng.u32(..8) < self.small_in_eight {
            true => &[0, 1, small, small, small * 5, compared],
            false if rng.bool() => &[any, any | sign, any >> rng.u32(..128), !(small * 11)],
            false => &[
                0,
                u128::MAX,
                sign,
                sign - 1,
                power,
                power - 1,
                compared,
                compared.wrapping_add(1),
                compared.wrapping_sub(1),
            ],
        };
        Scalar::new(choices[rng.usize(..choices.len())])
    }

    fn float(&mut self, width: u32) -> Scalar {
        let edges = [0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e30, 5e-324];
        let number = match self.rng.u32(..8) < self.small_in_eight.max(4) {
            true => f64::from(self.rng.i32(-400..400)) / 4.0,
            false => edges[self.rng.usize(..edges.len())],
        };
        Scalar::new(floats::encode(number, width, &[]).map_or(0, |it| it.bits))
    }
}

/// The bounds in `range(i32 0, 10)`.
fn stated_range(attributes: &str) -> Option<(u128, u128)> {
    let inside = attributes.split_once("range(")?.1.split_once(')')?.0;
    let (low, high) = inside.split_once(' ')?.1.split_once(',')?;
    let parse = |text: &str| text.trim().parse().ok().map(i128::cast_unsigned);
    parse(low).zip(parse(high))
}
