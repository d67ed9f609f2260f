//! The description of a machine's registers: their widths, how they overlap, and their DWARF
//! numbers.

use crate::{IdVec, define_id};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

define_id! {
    /// A register of a [`RegisterFile`].
    pub struct Reg;
}

define_id! {
    /// A register unit, as in LLVM: one word of register storage. Registers overlap where they
    /// share a unit.
    pub struct Unit;
}

/// The registers of a machine, each a sequence of word-sized units, least significant first.
///
/// A register narrower than a word is the low bits of its unit.
#[derive(Clone, Debug)]
pub struct RegisterFile {
    word_bits: u32,
    registers: IdVec<Reg, Register>,
    /// The registers that include each unit, in the order they were added.
    owners: IdVec<Unit, Vec<Reg>>,
    /// By the bytes of a short name as one number, since a name is looked up for every operand.
    by_short_name: FxHashMap<u64, Reg>,
    by_long_name: FxHashMap<Box<str>, Reg>,
    /// The bytes that each lane has of a DWARF register, for those with one value a lane.
    lane_bytes: FxHashMap<u16, u8>,
}

#[derive(Clone, Debug)]
struct Register {
    name: Box<str>,
    bits: u32,
    dwarf: Option<u16>,
    units: SmallVec<[Unit; 4]>,
    /// A bit for each unit, by its number modulo 64.
    footprint: u64,
}

/// A run of bits in a register that DWARF can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DwarfPart {
    /// The DWARF register number.
    pub number: u16,
    /// The width of that whole register.
    pub register_bits: u32,
    /// The first bit of the run, from the least significant.
    pub offset: u32,
    /// The length of the run.
    pub bits: u32,
}

impl RegisterFile {
    /// An empty file whose units have 64 bits if `word_bits` is above 32, and else 32.
    pub fn new(word_bits: u32) -> RegisterFile {
        RegisterFile {
            word_bits: if word_bits > 32 { 64 } else { 32 },
            registers: IdVec::default(),
            owners: IdVec::default(),
            by_short_name: FxHashMap::default(),
            by_long_name: FxHashMap::default(),
            lane_bytes: FxHashMap::default(),
        }
    }

    /// Adds a register that overlaps no earlier one.
    pub fn add(&mut self, name: &str, bits: u32, dwarf: Option<u16>) -> Reg {
        let count = bits.div_ceil(self.word_bits).max(1);
        let units = (0..count).map(|_| self.owners.push(Vec::new())).collect();
        self.insert(name, bits, dwarf, units)
    }

    /// Adds a GPU's vector register as one lane sees it: one word. Its DWARF number stands for the
    /// words of all lanes side by side.
    pub fn add_per_lane(&mut self, name: &str, dwarf: u16) -> Reg {
        self.lane_bytes.insert(dwarf, (self.word_bits / 8) as u8);
        self.add(name, self.word_bits, Some(dwarf))
    }

    /// The bytes that each lane has of the register with this DWARF number, if it has one value a lane.
    pub fn lane_bytes(&self, number: u16) -> Option<u8> {
        self.lane_bytes.get(&number).copied()
    }

    /// Whether the register, or the tuple, has one value a lane.
    pub fn is_per_lane(&self, reg: Reg) -> bool {
        let first = self.units(reg).first().and_then(|&unit| self.owners[unit].first());
        first.and_then(|&first| self.lane_bytes(self.dwarf_number(first)?)).is_some()
    }

    /// Adds a register that is the low `bits` of an earlier one.
    pub fn add_low_part(&mut self, name: &str, of: Reg, bits: u32, dwarf: Option<u16>) -> Reg {
        let bits = bits.min(self.bits(of));
        let count = bits.div_ceil(self.word_bits).max(1) as usize;
        let units = self.units(of)[..count].into();
        self.insert(name, bits, dwarf, units)
    }

    /// Adds a register made of the whole words of earlier ones, least significant first.
    pub fn add_tuple(&mut self, name: &str, parts: &[Reg], dwarf: Option<u16>) -> Reg {
        let units: SmallVec<_> = parts.iter().flat_map(|&part| self.units(part)).copied().collect();
        let bits = units.len() as u32 * self.word_bits;
        self.insert(name, bits, dwarf, units)
    }

    fn insert(
        &mut self,
        name: &str,
        bits: u32,
        dwarf: Option<u16>,
        units: SmallVec<[Unit; 4]>,
    ) -> Reg {
        let footprint = units.iter().fold(0, |all, unit| all | 1 << (unit.index() % 64));
        let register = Register { name: name.into(), bits, dwarf, units, footprint };
        let reg = Reg::new(self.registers.len());
        for &unit in &register.units {
            self.owners[unit].push(reg);
        }
        match packed(name) {
            Some(number) => self.by_short_name.insert(number, reg),
            None => self.by_long_name.insert(name.into(), reg),
        };
        self.registers.push(register)
    }

    /// The width of a unit.
    #[inline]
    pub fn word_bits(&self) -> u32 {
        self.word_bits
    }

    /// The number of units.
    pub fn unit_count(&self) -> usize {
        self.owners.len()
    }

    /// Every register, in the order they were added.
    pub fn registers(&self) -> impl ExactSizeIterator<Item = Reg> + use<> {
        (0..self.registers.len()).map(Reg::new)
    }

    /// The register of this name.
    #[inline]
    pub fn find(&self, name: &str) -> Option<Reg> {
        packed(name)
            .map_or_else(|| self.by_long_name.get(name), |it| self.by_short_name.get(&it))
            .copied()
    }

    /// The register's name.
    pub fn name(&self, reg: Reg) -> &str {
        &self.registers[reg].name
    }

    /// The register's width.
    #[inline]
    pub fn bits(&self, reg: Reg) -> u32 {
        self.registers[reg].bits
    }

    /// The register's units, least significant first.
    #[inline]
    pub fn units(&self, reg: Reg) -> &[Unit] {
        &self.registers[reg].units
    }

    /// The registers that include the unit, in the order they were added.
    pub fn owners(&self, unit: Unit) -> &[Reg] {
        &self.owners[unit]
    }

    /// Whether writing one register can change the other.
    #[inline]
    pub fn overlap(&self, a: Reg, b: Reg) -> bool {
        self.registers[a].footprint & self.registers[b].footprint != 0
            && self.units(a).iter().any(|unit| self.units(b).contains(unit))
    }

    /// The register's own DWARF number.
    pub fn dwarf_number(&self, reg: Reg) -> Option<u16> {
        self.registers[reg].dwarf
    }

    /// How DWARF names the register, least significant part first: by its own number, as a part
    /// of a wider register, or as several narrower ones. `None` if some bit has no number.
    pub fn dwarf_parts(&self, reg: Reg) -> Option<SmallVec<[DwarfPart; 2]>> {
        let Register { bits, dwarf, ref units, .. } = self.registers[reg];
        let mut parts = SmallVec::<[DwarfPart; 2]>::new();
        if let Some(number) = dwarf {
            parts.push(DwarfPart { number, register_bits: bits, offset: 0, bits });
            return Some(parts);
        }
        for (index, &unit) in units.iter().enumerate() {
            let wanted = (bits - index as u32 * self.word_bits).min(self.word_bits);
            let part = self.numbered_owner(unit, wanted)?;
            match parts.last_mut() {
                Some(last)
                    if last.number == part.number && last.offset + last.bits == part.offset =>
                {
                    last.bits += part.bits;
                }
                _ => parts.push(part),
            }
        }
        Some(parts)
    }

    fn numbered_owner(&self, unit: Unit, bits: u32) -> Option<DwarfPart> {
        self.owners[unit].iter().find_map(|&owner| {
            let owner = &self.registers[owner];
            let offset = owner.units.iter().position(|&own| own == unit)? as u32 * self.word_bits;
            let part = DwarfPart { number: owner.dwarf?, register_bits: owner.bits, offset, bits };
            (offset + bits <= owner.bits).then_some(part)
        })
    }
}

#[inline]
fn packed(name: &str) -> Option<u64> {
    match *name.as_bytes() {
        [a, b] => Some(u16::from_be_bytes([a, b]).into()),
        [a, b, c] => Some(u32::from_be_bytes([1, a, b, c]).into()),
        [a, b, c, d] => Some(1 << 32 | u64::from(u32::from_be_bytes([a, b, c, d]))),
        _ => None,
    }
}

/// A set of register storage, such as all that a call may overwrite.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterSet {
    units: FixedBitSet,
}

impl RegisterSet {
    /// The storage of these registers.
    pub fn of(file: &RegisterFile, registers: impl IntoIterator<Item = Reg>) -> RegisterSet {
        let mut units = FixedBitSet::with_capacity(file.unit_count());
        units
            .extend(registers.into_iter().flat_map(|reg| file.units(reg)).map(|unit| unit.index()));
        RegisterSet { units }
    }

    /// All storage but that of these registers.
    pub fn all_but(file: &RegisterFile, registers: impl IntoIterator<Item = Reg>) -> RegisterSet {
        let mut set = RegisterSet::of(file, registers);
        set.units.toggle_range(..);
        set
    }

    /// Whether the unit is in the set.
    #[inline]
    pub fn contains(&self, unit: Unit) -> bool {
        self.units.contains(unit.index())
    }

    /// The units in the set, in order.
    pub fn units(&self) -> impl Iterator<Item = Unit> {
        self.units.ones().map(Unit::new)
    }
}
