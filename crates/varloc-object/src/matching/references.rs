//! Checks that each address in the code is that of what the MIR names.

use super::{Matcher, constants, operands};
use crate::elf::{Place, SectionId};
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_core::IdVec;
use varloc_ir::Escaped;
use varloc_ir::machine::{BlockId, MachineFunction};
use varloc_target::{Label, Reference, Referent};

/// The offsets in a function's section that are known so far.
pub(super) struct Labels {
    pub(super) blocks: IdVec<BlockId, Option<u64>>,
    /// Those of the blocks whose address is taken; `None` if some may not be known.
    pub(super) taken: Option<FxHashSet<u64>>,
    pub(super) others: FxHashMap<Label, u64>,
    /// Where each jump table outside the code was found to have the right entries.
    tables: FxHashMap<u32, Place>,
}

impl Labels {
    pub(super) fn new(mir: &MachineFunction<'_>) -> Labels {
        let blocks = vec![None; mir.blocks.len()].into();
        Labels { blocks, taken: None, others: FxHashMap::default(), tables: FxHashMap::default() }
    }

    /// Forgets them all. `is_whole` says whether every block is about to be placed.
    pub(super) fn clear(&mut self, is_whole: bool) {
        self.taken = is_whole.then(FxHashSet::default);
        self.blocks.values_mut().fill(None);
        self.others.clear();
        self.tables.clear();
    }

    fn block(&self, block: BlockId) -> Option<u64> {
        *self.blocks.get(block)?
    }
}

/// Resolves the references of one function.
#[derive(Clone, Copy)]
pub(super) struct Resolver<'a> {
    pub(super) matcher: &'a Matcher<'a>,
    pub(super) mir: &'a MachineFunction<'a>,
    pub(super) section: SectionId,
    /// The bit that the function's address has set to choose its instruction set, or 0.
    pub(super) mode_bit: u64,
    /// Whether the function's constant pool lies in its code.
    pub(super) has_pool: bool,
}

/// A reference whose anchor is known.
#[derive(Clone, Copy)]
struct Claim {
    symbol: Option<u32>,
    /// Where that is, or without one the start of the function's section.
    base: Option<Place>,
    anchor: u64,
    offset: u64,
    mask: u64,
}

impl Claim {
    /// Whether it is the address that lies this far past its base.
    fn is_at_distance(self, distance: u64) -> bool {
        (distance.wrapping_sub(self.anchor) ^ self.offset) & self.mask == 0
    }

    fn is_at(self, place: Place) -> bool {
        let base = self.base.filter(|it| it.section == place.section);
        base.is_some_and(|base| self.is_at_distance(place.offset.wrapping_sub(base.offset)))
    }

    /// Whether the code holds enough of the address to find it.
    fn is_whole(self) -> bool {
        self.mask as u32 == u32::MAX
    }

    /// The place that it is this many bytes past.
    fn before(self, bytes: i64) -> Option<Place> {
        let distance = self.offset.wrapping_add(self.anchor).wrapping_sub(bytes as u64);
        self.base.map(|it| Place { offset: it.offset.wrapping_add(distance) & self.mask, ..it })
    }
}

impl Resolver<'_> {
    /// True also if it needs a label whose place is not certain.
    pub(super) fn holds(&self, reference: &Reference<'_>, labels: &mut Labels) -> bool {
        let Reference { referent, anchor, symbol, offset, mask, .. } = *reference;
        let Some(anchor) = anchor.map_or(Some(0), |it| labels.others.get(&it).copied()) else {
            return true;
        };
        let own = |offset| Place { section: self.section, offset };
        let base = symbol.map_or(Some(own(0)), |it| self.matcher.object.place(it as usize));
        let claim = Claim { symbol, base, anchor, offset: offset as u64, mask };
        let label = match referent {
            Referent::Symbol { name, offset } => {
                return self.is_symbol(claim, Escaped(name), offset);
            }
            Referent::Unknown => return true,
            Referent::TakenBlock => {
                // The address may have its mode bit set.
                let is_taken = |it: Place| {
                    let offsets = [it.offset, it.offset & !self.mode_bit];
                    let taken = labels.taken.as_ref();
                    it.section == self.section
                        && taken.is_none_or(|all| offsets.iter().any(|it| all.contains(it)))
                };
                return !claim.is_whole() || claim.before(0).is_some_and(is_taken);
            }
            Referent::Block(block) => labels.block(BlockId::new(block as usize)),
            Referent::Case { table, index } => operands::jump_table(self.mir, table)
                .and_then(|it| labels.block(*it.blocks.get(index as usize)?)),
            Referent::Constant { number, offset, .. } if self.has_pool => {
                labels.others.get(&Label::Constant(number)).map(|it| it.wrapping_add_signed(offset))
            }
            Referent::Constant { value, offset, .. } => {
                return !claim.is_whole()
                    || claim.before(offset).is_some_and(|it| self.is_constant(value, it));
            }
            Referent::JumpTable { number, .. } if self.mir.jump_table_kind == Some("inline") => {
                labels.others.get(&Label::JumpTable(number)).copied()
            }
            Referent::JumpTable { number, .. } => {
                return claim.before(0).is_some_and(|it| self.is_jump_table(number, it, labels));
            }
        };
        label.is_none_or(|it| claim.is_at(own(it)))
    }

    /// Whether the function's section has this IR constant at an offset.
    pub(super) fn holds_constant(&self, text: &str, offset: u64) -> bool {
        self.is_constant(text, Place { section: self.section, offset })
    }

    fn is_constant(&self, text: &str, place: Place) -> bool {
        let Matcher { object, target, .. } = *self.matcher;
        match constants::global(text) {
            Some(name) => self.address_in(place).is_some_and(|(claim, is_relative, _)| {
                !is_relative && self.is_symbol(claim, name, 0)
            }),
            None if constants::starts_with_address(text) => self.address_in(place).is_some(),
            None => constants::matches(text, object.bytes_from(place), target.abi().big_endian),
        }
    }

    /// The address that a relocation puts at a place, whether it is relative, and its length.
    fn address_in(&self, place: Place) -> Option<(Claim, bool, u32)> {
        let Matcher { object, target, .. } = *self.matcher;
        let relocation = object.relocation_at(place)?;
        let address = target.data_address(relocation, object.bytes_from(place))?;
        let (symbol, base) = (Some(relocation.symbol), object.place(relocation.symbol as usize));
        let mask = u64::MAX >> (64 - 8 * address.length.clamp(1, 8));
        let claim = Claim { symbol, base, anchor: 0, offset: address.addend as u64, mask };
        Some((claim, address.is_relative, address.length))
    }

    fn is_symbol(&self, claim: Claim, name: Escaped<'_>, offset: i64) -> bool {
        let (matcher, name) = (self.matcher, name.decode());
        let object = matcher.object;
        let is_local = |index: usize| object.is_local(index);
        let through_local = claim.symbol.is_none_or(|it| is_local(it as usize));
        let private = matcher.private.get(&*name);
        // A private global has no name to go by, so it must also have the right content.
        let has_content = |place: Option<Place>| {
            let value = private.filter(|it| constants::global(it).is_none());
            // Zeros may take no room in the file.
            let has_bytes = |it| !object.bytes_from(Place { offset: 0, ..it }).is_empty();
            let value = value.filter(|_| place.is_none_or(has_bytes));
            value.is_none_or(|value| place.is_some_and(|it| self.is_constant(value, it)))
        };
        let is_same = match object.symbol_index(&name) {
            Some(index) if claim.symbol == Some(index as u32) => {
                claim.is_at_distance(offset as u64) && has_content(object.place(index))
            }
            // The assembler may reach a definition through its section, or through an alias.
            Some(index) if through_local || is_local(index) => {
                object.place(index).is_some_and(|it| {
                    let at =
                        |bit| Place { offset: it.offset.wrapping_add_signed(offset) | bit, ..it };
                    (claim.is_at(at(0)) || claim.is_at(at(object.mode_bit(index))))
                        && has_content(Some(it))
                })
            }
            Some(_) => false,
            None if private.is_some() => {
                claim.base.is_some() && (!claim.is_whole() || has_content(claim.before(offset)))
            }
            None => false,
        };
        // Assembly can give a name any meaning.
        is_same || matcher.assembly_may_define(&name)
    }

    /// Whether a table outside the code leads to the same blocks as the MIR's.
    fn is_jump_table(&self, number: u32, table: Place, labels: &mut Labels) -> bool {
        if let Some(known) = labels.tables.insert(number, table) {
            return known == table;
        }
        let blocks = operands::jump_table(self.mir, number).map_or(&[][..], |it| &it.blocks);
        let mut distance = 0;
        blocks.iter().all(|&block| {
            let entry = Place { offset: table.offset.wrapping_add(distance), ..table };
            let Some((mut claim, is_relative, length)) = self.address_in(entry) else {
                return false;
            };
            if is_relative {
                // The entry counts from the table, and its relocation from the entry.
                claim.offset = claim.offset.wrapping_sub(distance);
            }
            distance += u64::from(length);
            labels
                .block(block)
                .is_none_or(|offset| claim.is_at(Place { section: self.section, offset }))
        })
    }
}
