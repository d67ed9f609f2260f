//! The data layout: sizes, alignments and offsets.

use super::{Type, TypeId, Types};
use rustc_hash::FxHashMap;
use std::sync::{PoisonError, RwLock};

/// A `target datalayout`. The default is LLVM's for a module that has none.
///
/// It remembers the structs that it has measured, so it serves one [`Types`] only.
#[derive(Debug, Default)]
pub struct DataLayout {
    is_stated: bool,
    big_endian: bool,
    native: Vec<u32>,
    /// The stated entries; later ones win.
    entries: Vec<Entry>,
    structs: RwLock<FxHashMap<TypeId, Option<Layout>>>,
}

/// How a type lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The bits that hold the value.
    pub bits: u64,
    /// The bytes that a store writes.
    pub store_size: u64,
    /// The bytes from one element of an array to the next.
    pub size: u64,
    /// The ABI's alignment in bytes.
    pub align: u64,
}

/// `i64:32`, `p1:64:64` and the like.
#[derive(Clone, Copy, Debug)]
struct Entry {
    letter: char,
    /// The width, or a pointer's address space.
    key: u32,
    numbers: [Option<u32>; 4],
}

/// Structs that nest deeper than this, as one that holds itself does, have no layout.
const MAX_DEPTH: usize = 256;

impl DataLayout {
    /// Reads the string, or returns the part of it that is malformed.
    pub fn parse(text: &str) -> Result<DataLayout, &str> {
        let mut layout = DataLayout { is_stated: !text.is_empty(), ..DataLayout::default() };
        for part in text.split('-') {
            let mut letters = part.chars();
            let (letter, rest) = (letters.next(), letters.as_str());
            let number = |text: &str| match text {
                "" => Ok(0),
                _ => text.parse::<u32>().map_err(|_| part),
            };
            match letter {
                Some('E') => layout.big_endian = true,
                Some('n') if !rest.starts_with('i') => {
                    layout.native = rest.split(':').map(number).collect::<Result<_, _>>()?;
                }
                Some(letter @ ('i' | 'f' | 'v' | 'a' | 'p')) => {
                    let mut fields = rest.trim_start_matches(['u', 'e']).split(':');
                    let key = fields.next().and_then(|key| key.split('(').next());
                    let key = number(key.unwrap_or_default())?;
                    let mut numbers = [None; 4];
                    for (slot, field) in numbers.iter_mut().zip(fields) {
                        *slot = Some(number(field)?);
                    }
                    layout.entries.push(Entry { letter, key, numbers });
                }
                _ => {}
            }
        }
        Ok(layout)
    }

    /// Whether it is a machine's, rather than the default for a module that names none.
    pub fn is_stated(&self) -> bool {
        self.is_stated
    }

    /// Whether the most significant byte comes first.
    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// The integer widths that the target's registers have; empty if not stated.
    pub fn native_widths(&self) -> &[u32] {
        &self.native
    }

    /// The width of a pointer.
    pub fn pointer_bits(&self, space: u32) -> u32 {
        self.pointer(space)[0].unwrap_or(64)
    }

    /// The width in which `getelementptr` computes offsets.
    pub fn index_bits(&self, space: u32) -> u32 {
        self.pointer(space)[3].unwrap_or(self.pointer_bits(space))
    }

    /// A type's size and alignment, unless it has no fixed size or the size overflows.
    pub fn of(&self, types: &Types, ty: TypeId) -> Option<Layout> {
        self.measure(types, ty, 0)
    }

    /// The byte offset of a struct's field.
    pub fn field_offset(&self, types: &Types, ty: TypeId, field: usize) -> Option<u64> {
        let Type::Struct { fields, packed, .. } = types.get(ty) else { return None };
        let (end, _) = self.place(types, fields.get(..=field)?, packed, 0)?;
        Some(end - self.of(types, fields[field])?.size)
    }

    fn stated(&self, letter: char, key: u32) -> Option<[Option<u32>; 4]> {
        let entry = self.entries.iter().rfind(|entry| (entry.letter, entry.key) == (letter, key));
        entry.map(|entry| entry.numbers)
    }

    fn pointer(&self, space: u32) -> [Option<u32>; 4] {
        self.stated('p', space).or_else(|| self.stated('p', 0)).unwrap_or_default()
    }

    /// An integer is aligned as the next wider one that has an entry, or else as the widest.
    fn int_align_bits(&self, bits: u32) -> u32 {
        let stated = self.entries.iter().filter(|entry| entry.letter == 'i').map(|entry| entry.key);
        let widths = stated.chain([1, 8, 16, 32, 64]);
        let wider = widths.clone().filter(|&width| width >= bits).min();
        let width = wider.or(widths.max()).unwrap_or(64);
        self.stated('i', width).and_then(|numbers| numbers[0]).unwrap_or(width.min(32))
    }

    fn measure(&self, types: &Types, ty: TypeId, depth: usize) -> Option<Layout> {
        let natural = |letter, bits: u64| {
            let stated = u32::try_from(bits).ok().and_then(|bits| self.stated(letter, bits)?[0]);
            Layout::new(bits, stated.map(u64::from).or(bits.checked_next_power_of_two())?)
        };
        match types.get(ty) {
            _ if depth > MAX_DEPTH => None,
            Type::Int(bits) => Layout::new(bits.into(), self.int_align_bits(bits).into()),
            Type::Float(format) => natural('f', format.bits().into()),
            Type::Pointer { space, .. } => {
                let align = self.pointer(space)[1].unwrap_or(64);
                Layout::new(self.pointer_bits(space).into(), align.into())
            }
            Type::Vector { element, length, scalable: false } => {
                let element = self.measure(types, element, depth + 1)?;
                natural('v', element.bits.checked_mul(length.into())?)
            }
            Type::Array { element, length } => {
                let element = self.measure(types, element, depth + 1)?;
                Layout::new(element.size.checked_mul(length)?.checked_mul(8)?, element.align * 8)
            }
            Type::Struct { fields, packed, .. } => {
                let known = self.structs.read().ok().and_then(|known| known.get(&ty).copied());
                known.unwrap_or_else(|| {
                    let layout = self.measure_struct(types, fields, packed, depth);
                    // A failure further down may only be the limit on depth.
                    if layout.is_some() || depth == 0 {
                        let known = self.structs.write();
                        known.unwrap_or_else(PoisonError::into_inner).insert(ty, layout);
                    }
                    layout
                })
            }
            _ => None,
        }
    }

    fn measure_struct(
        &self,
        types: &Types,
        fields: &[TypeId],
        packed: bool,
        depth: usize,
    ) -> Option<Layout> {
        let (end, align) = self.place(types, fields, packed, depth + 1)?;
        let least = self.stated('a', 0).and_then(|numbers| numbers[0]).filter(|_| !packed);
        let bits = end.checked_next_multiple_of(align)?.checked_mul(8)?;
        Layout::new(bits, (align * 8).max(least.unwrap_or(0).into()))
    }

    /// The end of the last field, and the largest alignment.
    fn place(
        &self,
        types: &Types,
        fields: &[TypeId],
        packed: bool,
        depth: usize,
    ) -> Option<(u64, u64)> {
        fields.iter().try_fold((0u64, 1), |(end, most), &field| {
            let field = self.measure(types, field, depth)?;
            let align = if packed { 1 } else { field.align };
            Some((end.checked_next_multiple_of(align)?.checked_add(field.size)?, align.max(most)))
        })
    }
}

impl Layout {
    fn new(bits: u64, align_bits: u64) -> Option<Layout> {
        let (store_size, align) = (bits.div_ceil(8), (align_bits / 8).max(1));
        Some(Layout { bits, store_size, size: store_size.checked_next_multiple_of(align)?, align })
    }
}
