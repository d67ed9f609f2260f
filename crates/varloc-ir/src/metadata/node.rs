//! Read access to one metadata node and its fields.

use super::{Contents, NodeData};
use crate::{Key, Kind, MdId, Metadata, Span, Value};
use std::borrow::Cow;
use std::fmt;

/// A view of one node. A field that is absent, `null` or of another type reads as `None`.
///
/// A `DILocation` or `DIExpression` has no fields here: see [`Metadata::location`] and
/// [`Metadata::expr`].
#[derive(Clone, Copy)]
pub struct Node<'m> {
    pub(super) metadata: &'m Metadata<'m>,
    pub(super) id: MdId,
}

impl<'m> Node<'m> {
    /// The node's id.
    pub fn id(self) -> MdId {
        self.id
    }

    /// The node's kind.
    #[inline]
    pub fn kind(self) -> Kind {
        self.data().header.kind
    }

    /// Whether it is marked `distinct`.
    pub fn is_distinct(self) -> bool {
        self.data().header.distinct
    }

    /// The `N` of `!N`, unless it was written inline.
    #[inline]
    pub fn number(self) -> Option<u32> {
        self.data().header.number
    }

    /// Its text, from the `!` before the kind to the closing bracket.
    #[inline]
    pub fn span(self) -> Span {
        self.data().header.span
    }

    /// The elements of a tuple, or the values of the fields in order.
    pub fn elements(self) -> &'m [Value<'m>] {
        &self.metadata.values[self.field_range()]
    }

    /// The name of each of the [`elements`](Self::elements).
    pub fn keys(self) -> &'m [Key] {
        &self.metadata.keys[self.field_range()]
    }

    /// The elements that are nodes.
    pub(crate) fn element_nodes(self) -> impl Iterator<Item = Node<'m>> {
        self.elements().iter().filter_map(move |value| Some(self.metadata.node(value.as_node()?)))
    }

    /// A field's value.
    #[inline]
    pub fn get(self, key: Key) -> Option<&'m Value<'m>> {
        let fields = self.field_range();
        let index = position(&self.metadata.keys[fields.start..], fields.len(), key)?;
        self.metadata.values[fields].get(index).filter(|value| !matches!(value, Value::Null))
    }

    /// The id of the node that a field refers to.
    #[inline]
    pub fn reference(self, key: Key) -> Option<MdId> {
        match (key, &self.data().contents) {
            (Key::Scope, Contents::Fields { scope, .. }) => *scope,
            (Key::File, Contents::Fields { file, .. }) => *file,
            _ => self.get(key)?.as_node(),
        }
    }

    /// The node that a field refers to.
    #[inline]
    pub fn child(self, key: Key) -> Option<Node<'m>> {
        Some(self.metadata.node(self.reference(key)?))
    }

    /// The nodes in the tuple that a field refers to.
    pub fn children(self, key: Key) -> impl Iterator<Item = Node<'m>> {
        self.child(key).into_iter().flat_map(Node::element_nodes)
    }

    /// An integer field, plain or typed. For wider ones see [`Value::to_le_bytes`].
    #[inline]
    pub fn int(self, key: Key) -> Option<i128> {
        self.get(key)?.as_int()
    }

    /// An integer field that is not negative.
    #[inline]
    pub fn uint(self, key: Key) -> Option<u64> {
        self.int(key)?.try_into().ok()
    }

    /// A boolean field.
    pub fn bool(self, key: Key) -> Option<bool> {
        match self.get(key)? {
            Value::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// A string field's bytes.
    pub fn bytes(self, key: Key) -> Option<&'m [u8]> {
        self.get(key)?.as_bytes()
    }

    /// A string field. Bytes that are not UTF-8 become U+FFFD.
    pub fn string(self, key: Key) -> Option<Cow<'m, str>> {
        self.bytes(key).map(String::from_utf8_lossy)
    }

    /// An enumerator field, such as `DW_TAG_member`.
    pub fn word(self, key: Key) -> Option<&'m str> {
        match self.get(key)? {
            Value::Word(word) => Some(word),
            _ => None,
        }
    }

    /// The names in a field of flags, such as `DIFlagPrototyped`.
    pub fn flags(self, key: Key) -> impl Iterator<Item = &'m str> {
        self.word(key).into_iter().flat_map(|words| words.split('|')).map(str::trim)
    }

    /// Whether a field of flags has this one.
    pub fn has_flag(self, key: Key, flag: &str) -> bool {
        self.word(key).is_some_and(|all| all.contains(flag))
            && self.flags(key).any(|each| each == flag)
    }

    #[inline]
    fn data(self) -> &'m NodeData {
        &self.metadata.nodes[self.id]
    }

    #[inline]
    fn field_range(self) -> std::ops::Range<usize> {
        match self.data().contents {
            Contents::Fields { start, end, .. } => start as usize..end as usize,
            _ => 0..0,
        }
    }
}

/// Where a key is, if among the first `count`. It may also find one a little beyond those.
#[inline]
fn position(keys: &[Key], count: usize, key: Key) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    let mut done = 0;
    while done < count {
        let Some(&[a, b, c, d, e, f, g, h]) = keys[done..].first_chunk() else {
            return Some(done + keys[done..].iter().position(|&each| each == key)?);
        };
        // Compare eight keys at once: a byte of this is zero where the key matches.
        let bytes = [a as u8, b as u8, c as u8, d as u8, e as u8, f as u8, g as u8, h as u8];
        let difference = u64::from_le_bytes(bytes) ^ (ONES * key as u64);
        let zeros = difference.wrapping_sub(ONES) & !difference & ONES << 7;
        if zeros != 0 {
            return Some(done + zeros.trailing_zeros() as usize / 8);
        }
        done += 8;
    }
    None
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} = {}{:?}", self.id, self.kind().name(), self.elements())
    }
}
