//! Turns a unit's DIEs into lines of text that depend neither on their order nor on their forms.
//!
//! An entry is identified by the path to it, and a reference by the path to its target. The locations of
//! local variables and call arguments are left to other checks.

use super::{Reader, Statements, Unit, lines};
use anyhow::{Context, Result};
use gimli::{AttributeValue, DwAt, DwTag, Operation, UnitOffset, constants as dw};
use std::collections::HashMap;
use std::fmt::Write;

/// Stands between an entry's path and its attributes.
pub(super) const SEPARATOR: &str = " => ";

/// How many references are followed to tell unnamed types apart.
const REFERENCE_DEPTH: u32 = 4;

type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

struct Node<'a> {
    entry: Entry<'a>,
    parent: Option<UnitOffset>,
    /// Its place among the children of its tag.
    rank: usize,
}

struct Tree<'a> {
    unit: Unit<'a>,
    past_padding: &'a dyn Fn(u64) -> u64,
    nodes: HashMap<UnitOffset, Node<'a>>,
}

/// LLVM starts a scope or a label before the padding of its first block only if it has a symbol there already,
/// so `past_padding` moves each start to the first real instruction.
pub(super) fn read<'a>(
    unit: Unit<'a>,
    past_padding: &'a dyn Fn(u64) -> u64,
    statements: &mut Statements,
) -> Result<()> {
    let mut tree = Tree { unit, past_padding, nodes: HashMap::new() };
    let (mut cursor, mut open, mut ranks) = (unit.unit.entries(), Vec::new(), HashMap::new());
    while let Some(entry) = cursor.next_dfs()? {
        open.truncate(entry.depth() as usize);
        let parent = open.last().copied();
        let rank = *ranks.entry((parent, entry.tag())).and_modify(|rank| *rank += 1).or_insert(0);
        open.push(entry.offset());
        tree.nodes.insert(entry.offset(), Node { entry: entry.clone(), parent, rank });
    }
    for node in tree.nodes.values().filter(|node| tree.is_compared(node)) {
        let mut attributes = Vec::new();
        for attribute in node.entry.attrs() {
            if let Some(value) = tree.value(node, attribute)? {
                attributes.push(format!("{}={value}", attribute.name()));
            }
        }
        attributes.sort();
        let path = tree.path(node, REFERENCE_DEPTH)?;
        statements.add(format!("{path}{SEPARATOR}{}", attributes.join(", ")));
    }
    Ok(())
}

fn is_call_site(tag: DwTag) -> bool {
    matches!(tag, dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site)
}

impl<'a> Tree<'a> {
    fn parent(&self, node: &Node<'_>) -> Option<&Node<'a>> {
        self.nodes.get(&node.parent?)
    }

    fn target(&self, node: &Node<'_>, name: DwAt) -> Option<&Node<'a>> {
        match node.entry.attr_value(name)? {
            AttributeValue::UnitRef(offset) => self.nodes.get(&offset),
            _ => None,
        }
    }

    fn text(&self, node: &Node<'a>, name: DwAt) -> Option<String> {
        Some(
            self.unit
                .attr_string(node.entry.attr_value(name)?)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    /// Leaves out what serves only locations: arguments, and the base types of conversions. Also the
    /// blank entries that LLVM gives some callees when it writes line tables only, and calls of those.
    fn is_compared(&self, node: &Node<'a>) -> bool {
        let callee = self.target(node, dw::DW_AT_call_origin).unwrap_or(node);
        if callee.entry.tag() == dw::DW_TAG_subprogram && callee.entry.attrs().is_empty() {
            return false;
        }
        let is_conversion =
            self.text(node, dw::DW_AT_name).is_some_and(|it| it.starts_with("DW_ATE_"));
        !is_conversion && !self.parent(node).is_some_and(|parent| is_call_site(parent.entry.tag()))
    }

    fn ranges(&self, node: &Node<'a>) -> Result<String> {
        let (mut ranges, mut merged) =
            (self.unit.die_ranges(&node.entry)?, Vec::<gimli::Range>::new());
        let mut all = Vec::new();
        while let Some(range) = ranges.next()? {
            all.push(range);
        }
        all.sort_by_key(|range| range.begin);
        for range in all {
            match merged.last_mut() {
                Some(last) if last.end == range.begin => last.end = range.end,
                _ => merged.push(range),
            }
        }
        Ok(merged
            .iter()
            .map(|range| format!(" {:x}..{:x}", (self.past_padding)(range.begin), range.end))
            .collect())
    }

    fn path(&self, node: &Node<'a>, depth: u32) -> Result<String> {
        let tag = node.entry.tag();
        let mut parent = self.parent(node);
        // Where a call site or a completion stands in the tree means nothing.
        while is_call_site(tag) && parent.is_some_and(|it| it.entry.tag() != dw::DW_TAG_subprogram)
        {
            parent = parent.and_then(|parent| self.parent(parent));
        }
        // A block that LLVM leaves out for want of located variables may be among ours.
        while parent.is_some_and(|it| it.entry.tag() == dw::DW_TAG_lexical_block)
            && matches!(tag, dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine)
        {
            parent = parent.and_then(|parent| self.parent(parent));
        }
        let origin = self.target(node, dw::DW_AT_abstract_origin).filter(|_| !is_call_site(tag));
        let origin = origin.or(self.target(node, dw::DW_AT_specification));
        let mut path = match parent {
            _ if origin.is_some() && tag == dw::DW_TAG_subprogram => String::new(),
            Some(parent) if parent.parent.is_some() => self.path(parent, depth)? + " / ",
            _ => String::new(),
        };
        path += tag.static_string().unwrap_or_default().trim_start_matches("DW_TAG_");

        let mut named = node;
        while let Some(origin) = [dw::DW_AT_abstract_origin, dw::DW_AT_specification]
            .iter()
            .find_map(|&name| self.target(named, name).filter(|_| !is_call_site(tag)))
        {
            named = origin;
        }
        match self.text(named, dw::DW_AT_name) {
            Some(name) => write!(path, " {name}")?,
            None => match self.target(named, dw::DW_AT_type) {
                Some(ty) if depth > 0 => write!(path, "({})", self.path(ty, depth - 1)?)?,
                _ => {}
            },
        }
        if self.has_meaningful_rank(node) {
            write!(path, " #{}", node.rank)?;
        }
        if node.parent.is_some() {
            path += &self.ranges(node)?;
        }
        Ok(path)
    }

    fn has_meaningful_rank(&self, node: &Node<'a>) -> bool {
        match node.entry.tag() {
            // LLVM leaves out a copy of a parameter that has no location.
            dw::DW_TAG_formal_parameter => !node.entry.has_attr(dw::DW_AT_abstract_origin),
            dw::DW_TAG_member
            | dw::DW_TAG_inheritance
            | dw::DW_TAG_enumerator
            | dw::DW_TAG_subrange_type
            | dw::DW_TAG_variant
            | dw::DW_TAG_template_type_parameter
            | dw::DW_TAG_template_value_parameter => true,
            _ => false,
        }
    }

    /// An attribute's meaning, or `None` for one that is not compared.
    fn value(
        &self,
        node: &Node<'a>,
        attribute: &gimli::Attribute<Reader<'a>>,
    ) -> Result<Option<String>> {
        let (tag, name) = (node.entry.tag(), attribute.name());
        let is_skipped = match name {
            dw::DW_AT_location | dw::DW_AT_const_value => self.is_automatic(node)?,
            // The path has the extent.
            dw::DW_AT_low_pc => !(is_call_site(tag) || tag == dw::DW_TAG_label),
            dw::DW_AT_high_pc | dw::DW_AT_ranges => true,
            // We give every array's size; LLVM only that of a padded vector.
            dw::DW_AT_byte_size => tag == dw::DW_TAG_array_type,
            // We list the calls of any optimized function; LLVM only where the front end asks.
            dw::DW_AT_call_all_calls | dw::DW_AT_GNU_all_call_sites => true,
            // gdb needs this for a tail call too, and LLVM leaves it out.
            dw::DW_AT_call_return_pc => node.entry.has_attr(dw::DW_AT_call_tail_call),
            dw::DW_AT_lower_bound => attribute.udata_value() == Some(0),
            dw::DW_AT_frame_base | dw::DW_AT_call_target | dw::DW_AT_GNU_call_site_target => true,
            dw::DW_AT_call_target_clobbered | dw::DW_AT_GNU_call_site_target_clobbered => true,
            // Offsets into other sections, and a hint that `sections` checks.
            dw::DW_AT_stmt_list | dw::DW_AT_macros | dw::DW_AT_macro_info => true,
            dw::DW_AT_addr_base | dw::DW_AT_str_offsets_base | dw::DW_AT_GNU_pubnames => true,
            dw::DW_AT_loclists_base | dw::DW_AT_rnglists_base => true,
            _ => false,
        };
        if is_skipped {
            return Ok(None);
        }
        let value = attribute.value();
        Ok(Some(match value {
            _ if (tag, name) == (dw::DW_TAG_label, dw::DW_AT_low_pc) => {
                format!("{:x?}", self.unit.attr_address(value)?.map(self.past_padding))
            }
            AttributeValue::UnitRef(offset) => {
                let target = self.nodes.get(&offset).context("a reference to no entry")?;
                format!("<{}>", self.path(target, REFERENCE_DEPTH)?)
            }
            AttributeValue::FileIndex(index) => lines::path(self.unit, index)?,
            AttributeValue::Exprloc(expression) => self.operations(expression)?,
            AttributeValue::Block(bytes) => self.number_or_bytes(bytes.slice()),
            AttributeValue::Sdata(value) => value.to_string(),
            _ => match (self.unit.attr_string(value), self.unit.attr_address(value)?) {
                (Ok(text), _) => text.to_string_lossy().into_owned(),
                (_, Some(address)) => format!("{address:#x}"),
                _ => value.udata_value().map_or(format!("{value:?}"), |value| value.to_string()),
            },
        }))
    }

    fn number_or_bytes(&self, bytes: &[u8]) -> String {
        match bytes.try_into() {
            Ok(bytes) => u128::from_le_bytes(bytes).to_string(),
            Err(_) => format!("{bytes:02x?}"),
        }
    }

    /// Whether it is a variable whose place changes as the code runs.
    fn is_automatic(&self, node: &Node<'a>) -> Result<bool> {
        let in_code = self.parent(node).is_some_and(|parent| {
            use gimli::constants::{
                DW_TAG_inlined_subroutine, DW_TAG_lexical_block, DW_TAG_subprogram,
            };
            [DW_TAG_subprogram, DW_TAG_lexical_block, DW_TAG_inlined_subroutine]
                .contains(&parent.entry.tag())
        });
        let is_variable =
            matches!(node.entry.tag(), dw::DW_TAG_variable | dw::DW_TAG_formal_parameter);
        let is_static = match node.entry.attr_value(dw::DW_AT_location) {
            Some(AttributeValue::Exprloc(location)) => {
                let operations = self.operations(location)?;
                operations.starts_with("Address") && !operations.contains("StackValue")
            }
            _ => false,
        };
        Ok(in_code && is_variable && !is_static)
    }

    fn operations(&self, expression: gimli::Expression<Reader<'a>>) -> Result<String> {
        let (mut operations, mut all) = (expression.operations(self.unit.encoding()), Vec::new());
        while let Some(operation) = operations.next()? {
            match (operation, all.last_mut()) {
                (Operation::AddressIndex { index }, _) => {
                    all.push(Operation::Address { address: self.unit.address(index)? });
                }
                (Operation::PlusConstant { value }, Some(Operation::Address { address })) => {
                    *address += value
                }
                _ => all.push(operation),
            }
        }
        // Saying that the rest is nowhere adds nothing.
        while let [.., Operation::Piece { .. }, Operation::Piece { .. }] = all[..] {
            all.pop();
        }
        Ok(all.iter().map(|operation| format!("{operation:x?} ")).collect())
    }
}
