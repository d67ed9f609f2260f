//! Holds a unit's debugging information entries, and writes them with their abbreviations.
//!
//! All entries are in one vector and all attributes in another. gimli's own unit allocates for each
//! entry, which takes several times the memory and the time, and it recurses to write them.

use super::Result;
use super::expressions::ExpressionWriter;
use crate::location::Expression;
use crate::sections::{self, Buffer};
use gimli::write::{self, Writer};
use gimli::{DwAt, DwForm, DwTag, Encoding, SectionId, constants as dw};
use rustc_hash::FxHashMap;
use varloc_core::source::Address;
use varloc_core::{IdVec, define_id};
use varloc_expr::BaseType;

define_id! {
    /// An entry of the unit.
    pub(super) struct EntryId;
}

define_id! {
    /// A run of bytes that an attribute holds.
    pub(super) struct BlockId;
}

define_id! {
    struct AttributeId;
}

/// What an attribute holds. Its form follows from this and the version.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Address(Address),
    /// The address 0, with no relocation.
    NullAddress,
    Byte(u8),
    Half(u16),
    Unsigned(u64),
    Signed(i64),
    Flag(bool),
    Entry(EntryId),
    /// A place in another section.
    Offset(SectionId, u32),
    /// A string that is in place, without its final zero.
    Text(BlockId),
    Bytes(BlockId),
    Expression(BlockId),
}

impl Value {
    pub(super) fn offset(section: SectionId, offset: usize) -> Result<Value> {
        Ok(Value::Offset(section, offset.try_into().map_err(|_| write::Error::ValueTooLarge)?))
    }

    #[inline]
    fn form(self, version: u16) -> DwForm {
        match self {
            Value::Address(_) | Value::NullAddress => dw::DW_FORM_addr,
            Value::Byte(_) => dw::DW_FORM_data1,
            Value::Half(_) => dw::DW_FORM_data2,
            Value::Unsigned(_) => dw::DW_FORM_udata,
            Value::Signed(_) => dw::DW_FORM_sdata,
            Value::Flag(true) if version >= 4 => dw::DW_FORM_flag_present,
            Value::Flag(_) => dw::DW_FORM_flag,
            Value::Entry(_) => dw::DW_FORM_ref4,
            Value::Offset(SectionId::DebugStr, _) => dw::DW_FORM_strp,
            Value::Offset(..) if version >= 4 => dw::DW_FORM_sec_offset,
            Value::Offset(..) => dw::DW_FORM_data4,
            Value::Text(_) => dw::DW_FORM_string,
            Value::Expression(_) if version >= 4 => dw::DW_FORM_exprloc,
            Value::Bytes(_) | Value::Expression(_) => dw::DW_FORM_block,
        }
    }
}

pub(super) struct Entries {
    entries: IdVec<EntryId, Entry>,
    attributes: IdVec<AttributeId, Attribute>,
    blocks: IdVec<BlockId, Expression>,
    last_base_type: Option<EntryId>,
}

#[derive(Clone, Copy)]
struct Entry {
    tag: DwTag,
    parent: Option<EntryId>,
    first_child: Option<EntryId>,
    last_child: Option<EntryId>,
    next: Option<EntryId>,
    first_attribute: Option<AttributeId>,
}

#[derive(Clone, Copy)]
struct Attribute {
    name: DwAt,
    next: Option<AttributeId>,
    value: Value,
}

impl Entries {
    pub(super) const ROOT: EntryId = EntryId::new(0);

    /// The unit's own entry, and room for about `count` others.
    pub(super) fn with_capacity(count: usize) -> Entries {
        let mut all = Entries {
            entries: Vec::with_capacity(count + 1).into(),
            attributes: Vec::with_capacity(4 * count).into(),
            blocks: Vec::with_capacity(count / 2).into(),
            last_base_type: None,
        };
        let root = all.reserve();
        all.entries[root].tag = dw::DW_TAG_compile_unit;
        all
    }

    /// An entry that can be referred to, and that has yet to be attached.
    #[inline]
    pub(super) fn reserve(&mut self) -> EntryId {
        self.entries.push(Entry {
            tag: dw::DW_TAG_null,
            parent: None,
            first_child: None,
            last_child: None,
            next: None,
            first_attribute: None,
        })
    }

    /// Makes a reserved entry the last child of another. The unit's base types stay together, ahead
    /// of its other entries.
    #[inline]
    pub(super) fn attach(&mut self, id: EntryId, parent: EntryId, tag: DwTag) {
        let previous = match (parent, tag) {
            (Entries::ROOT, dw::DW_TAG_base_type) => self.last_base_type.replace(id),
            _ => self.entries[parent].last_child,
        };
        self.insert(id, parent, previous, tag);
    }

    /// Adds an entry right after the unit's own.
    pub(super) fn add_first(&mut self, tag: DwTag) -> EntryId {
        let id = self.reserve();
        self.insert(id, Entries::ROOT, None, tag);
        id
    }

    #[inline]
    fn insert(&mut self, id: EntryId, parent: EntryId, previous: Option<EntryId>, tag: DwTag) {
        let next = match previous {
            Some(previous) => self.entries[previous].next.replace(id),
            None => self.entries[parent].first_child.replace(id),
        };
        if next.is_none() {
            self.entries[parent].last_child = Some(id);
        }
        self.entries[id] = Entry { tag, parent: Some(parent), next, ..self.entries[id] };
    }

    pub(super) fn tag(&self, id: EntryId) -> DwTag {
        self.entries[id].tag
    }

    pub(super) fn parent(&self, id: EntryId) -> Option<EntryId> {
        self.entries[id].parent
    }

    pub(super) fn children(&self, id: EntryId) -> impl Iterator<Item = EntryId> + Clone {
        std::iter::successors(self.entries[id].first_child, |&child| self.entries[child].next)
    }

    #[inline]
    fn attributes(&self, id: EntryId) -> impl Iterator<Item = &Attribute> {
        let get = |id: Option<AttributeId>| id.map(|id| &self.attributes[id]);
        std::iter::successors(get(self.entries[id].first_attribute), move |it| get(it.next))
    }

    pub(super) fn get(&self, id: EntryId, name: DwAt) -> Option<Value> {
        self.attributes(id).find(|it| it.name == name).map(|it| it.value)
    }

    /// Replaces the attribute, or adds it after the others.
    #[inline]
    pub(super) fn set(&mut self, id: EntryId, name: DwAt, value: Value) {
        let (new, mut last) = (AttributeId::new(self.attributes.len()), None);
        let mut next = self.entries[id].first_attribute;
        while let Some(known) = next {
            if self.attributes[known].name == name {
                return self.attributes[known].value = value;
            }
            (last, next) = (next, self.attributes[known].next);
        }
        match last {
            Some(last) => self.attributes[last].next = Some(new),
            None => self.entries[id].first_attribute = Some(new),
        }
        self.attributes.push(Attribute { name, next: None, value });
    }

    pub(super) fn add_block(&mut self, block: Expression) -> BlockId {
        self.blocks.push(block)
    }

    /// The types that its expressions refer to, with repeats.
    pub(super) fn types(&self) -> impl Iterator<Item = BaseType> {
        self.blocks.values().iter().flat_map(Expression::references).filter_map(|it| it.base_type())
    }

    /// Writes the unit, and returns the offset in it of each entry.
    pub(super) fn write(
        &self,
        encoding: Encoding,
        expressions: &mut ExpressionWriter,
        info: &mut Buffer,
        abbreviations: &mut Buffer,
    ) -> Result<IdVec<EntryId, usize>> {
        let start = info.len();
        info.bytes.reserve(4 * self.attributes.len());
        info.relocations.reserve(self.attributes.len() / 2);
        info.write_u32(0)?;
        info.write_u16(encoding.version)?;
        if encoding.version >= 5 {
            info.write(&[dw::DW_UT_compile.0, encoding.address_size])?;
        }
        info.write_offset(abbreviations.len(), SectionId::DebugAbbrev, 4)?;
        if encoding.version < 5 {
            info.write_u8(encoding.address_size)?;
        }

        let mut table =
            Abbreviations { out: abbreviations, codes: FxHashMap::default(), key: Vec::new() };
        let mut offsets = IdVec::from(vec![0; self.entries.len()]);
        let mut references = Vec::with_capacity(self.entries.len());
        let mut next = Some(Entries::ROOT);
        while let Some(id) = next {
            offsets[id] = info.len() - start;
            let entry = &self.entries[id];
            let forms = self.attributes(id).map(|it| (it.name, it.value.form(encoding.version)));
            info.number(table.code(entry.tag, entry.first_child.is_some(), forms));
            for &Attribute { value, .. } in self.attributes(id) {
                if let Value::Entry(target) = value {
                    references.push((info.len(), target));
                }
                self.write_value(value, encoding, expressions, info)?;
            }
            next = entry.first_child.or_else(|| self.leave(id, info));
        }
        table.out.write_u8(0)?;

        for (at, target) in references {
            let offset = Some(offsets[target]).filter(|&it| it > 0);
            info.write_udata_at(at, offset.ok_or(write::Error::InvalidReference)? as u64, 4)?;
        }
        info.end_length(start)?;
        Ok(offsets)
    }

    /// The entry that follows one's subtree. Ends each list of children on the way there.
    #[inline]
    fn leave(&self, mut id: EntryId, info: &mut Buffer) -> Option<EntryId> {
        while self.entries[id].next.is_none() {
            id = self.entries[id].parent?;
            info.bytes.push(0);
        }
        self.entries[id].next
    }

    #[inline]
    fn write_value(
        &self,
        value: Value,
        encoding: Encoding,
        expressions: &mut ExpressionWriter,
        out: &mut Buffer,
    ) -> Result {
        match value {
            Value::Address(it) => {
                out.write_address(sections::address(it), encoding.address_size)?
            }
            Value::NullAddress => out.write_udata(0, encoding.address_size)?,
            Value::Byte(it) => out.write_u8(it)?,
            Value::Half(it) => out.write_u16(it)?,
            Value::Unsigned(it) => out.number(it),
            Value::Signed(it) => out.write_sleb128(it)?,
            Value::Flag(true) if encoding.version >= 4 => {}
            Value::Flag(it) => out.write_u8(it.into())?,
            Value::Entry(_) => out.write_u32(0)?,
            Value::Offset(section, offset) => out.write_offset(offset as usize, section, 4)?,
            Value::Text(block) => {
                out.write(self.blocks[block].bytes())?;
                out.write_u8(0)?;
            }
            Value::Bytes(block) | Value::Expression(block) => {
                out.number(expressions.size(&self.blocks[block]) as u64);
                expressions.write(out, &self.blocks[block])?;
            }
        }
        Ok(())
    }
}

/// A unit's table of abbreviations, each of which is written when it is first needed.
struct Abbreviations<'a> {
    out: &'a mut Buffer,
    /// By the numbers that follow the code.
    codes: FxHashMap<Vec<u16>, u64>,
    key: Vec<u16>,
}

impl Abbreviations<'_> {
    #[inline]
    fn code(
        &mut self,
        tag: DwTag,
        has_children: bool,
        forms: impl Iterator<Item = (DwAt, DwForm)>,
    ) -> u64 {
        self.key.clear();
        self.key.extend([tag.0, has_children.into()]);
        forms.for_each(|(name, form)| self.key.extend([name.0, form.0]));
        if let Some(&code) = self.codes.get(&self.key) {
            return code;
        }
        let code = self.codes.len() as u64 + 1;
        self.codes.insert(self.key.clone(), code);
        self.out.number(code);
        self.key.iter().chain(&[0, 0]).for_each(|&number| self.out.number(number.into()));
        code
    }
}
