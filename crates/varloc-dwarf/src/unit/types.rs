//! Sets the attributes of types, fields and base classes.

use super::entries::{EntryId, Value};
use super::tree::Node;
use super::{Result, UnitWriter};
use crate::location::Expression;
use gimli::leb128::write::Leb128;
use gimli::{DwAt, DwTag, constants as dw};
use varloc_core::source::{
    Array, Bound, Composite, CompositeKind, Field, Inheritance, InheritanceOffset, ItemId,
    ItemKind, Modifier, Program, RefQualifier, Signature, Type, TypeKind,
};

/// How many typedefs and qualifiers are looked through; a longer chain is most likely a cycle.
const LONGEST_CHAIN: usize = 256;

pub(super) fn tag(ty: &Type) -> DwTag {
    match &ty.kind {
        TypeKind::Base(_) => dw::DW_TAG_base_type,
        TypeKind::Modified(modifier, _) => match modifier {
            Modifier::Pointer { .. } => dw::DW_TAG_pointer_type,
            Modifier::Reference => dw::DW_TAG_reference_type,
            Modifier::RvalueReference => dw::DW_TAG_rvalue_reference_type,
            Modifier::MemberPointer(_) => dw::DW_TAG_ptr_to_member_type,
            Modifier::Const => dw::DW_TAG_const_type,
            Modifier::Volatile => dw::DW_TAG_volatile_type,
            Modifier::Restrict => dw::DW_TAG_restrict_type,
            Modifier::Atomic => dw::DW_TAG_atomic_type,
            Modifier::Immutable => dw::DW_TAG_immutable_type,
            _ => dw::DW_TAG_typedef,
        },
        TypeKind::Composite(composite) => match composite.kind {
            CompositeKind::Class => dw::DW_TAG_class_type,
            CompositeKind::Union => dw::DW_TAG_union_type,
            CompositeKind::Enum { .. } => dw::DW_TAG_enumeration_type,
            _ => dw::DW_TAG_structure_type,
        },
        TypeKind::Array(_) => dw::DW_TAG_array_type,
        TypeKind::Function(_) => dw::DW_TAG_subroutine_type,
        _ => dw::DW_TAG_unspecified_type,
    }
}

fn as_type<'a>(program: &'a Program<'_>, id: ItemId) -> Option<&'a Type> {
    match &program.items.get(id)?.kind {
        ItemKind::Type(ty) => Some(ty),
        _ => None,
    }
}

/// The type behind any typedefs, qualifiers and enumerations.
pub(super) fn underlying<'a>(program: &'a Program<'_>, id: Option<ItemId>) -> Option<&'a Type> {
    let mut ty = as_type(program, id?)?;
    for _ in 0..LONGEST_CHAIN {
        let base = match &ty.kind {
            TypeKind::Modified(
                Modifier::Typedef
                | Modifier::Const
                | Modifier::Volatile
                | Modifier::Restrict
                | Modifier::Atomic
                | Modifier::Immutable,
                base,
            ) => (*base)?,
            TypeKind::Composite(composite) => match composite.kind {
                CompositeKind::Enum { underlying: Some(base), .. } => base,
                _ => return Some(ty),
            },
            _ => return Some(ty),
        };
        ty = as_type(program, base)?;
    }
    None
}

impl UnitWriter<'_> {
    /// Skips the qualifiers that the unit's DWARF version does not have.
    pub(super) fn without_unknown_modifiers(&self, mut id: ItemId) -> ItemId {
        for _ in 0..LONGEST_CHAIN {
            let Some(TypeKind::Modified(modifier, Some(base))) =
                as_type(self.program, id).map(|ty| &ty.kind)
            else {
                break;
            };
            match modifier {
                Modifier::Restrict if self.version() < 3 => id = *base,
                Modifier::Atomic | Modifier::Immutable if self.version() < 5 => id = *base,
                _ => break,
            }
        }
        id
    }

    pub(super) fn describe_type(&mut self, node: Node, ty: &Type) -> Result {
        let entry = node.entry;
        if let Some(bits) = ty.bits {
            self.set_number(entry, dw::DW_AT_byte_size, bits.div_ceil(8));
        }
        match &ty.kind {
            TypeKind::Base(encoding) => {
                self.set_number(entry, dw::DW_AT_encoding, encoding.0);
                if let Some(bits) = ty.value_bits {
                    self.set_number(entry, dw::DW_AT_bit_size, bits);
                }
            }
            TypeKind::Modified(modifier, base) => {
                self.set_type(entry, *base);
                match *modifier {
                    Modifier::Pointer { address_class: Some(class) } => {
                        self.set_number(entry, dw::DW_AT_address_class, class);
                    }
                    Modifier::MemberPointer(class) => {
                        self.set_reference(entry, dw::DW_AT_containing_type, Some(class));
                    }
                    _ => {}
                }
            }
            TypeKind::Composite(composite) => self.describe_composite(node, composite)?,
            TypeKind::Array(array) => self.describe_array(node, array),
            TypeKind::Function(signature) => {
                self.describe_signature(entry, signature);
                self.add_parameters(node, signature)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn describe_composite(&mut self, node: Node, composite: &Composite) -> Result {
        let entry = node.entry;
        if let CompositeKind::Enum { underlying, is_scoped } = composite.kind {
            self.set_type(entry, underlying);
            self.set_flag(entry, dw::DW_AT_enum_class, is_scoped && self.version() >= 4);
        }
        self.set_flag(entry, dw::DW_AT_declaration, composite.is_declaration);
        self.set_flag(entry, dw::DW_AT_export_symbols, composite.exports_members);
        self.set_reference(entry, dw::DW_AT_containing_type, composite.vtable_holder);
        if let Some(passing) = composite.passing {
            self.set_number(entry, dw::DW_AT_calling_convention, passing.0);
        }
        self.place_all(&composite.members, node)
    }

    fn describe_array(&mut self, node: Node, array: &Array) {
        self.set_type(node.entry, array.element);
        self.set_flag(node.entry, dw::DW_AT_GNU_vector, array.is_vector);
        for dimension in &array.dimensions {
            let index_type = self.index_type();
            let entry = self.add(node, dw::DW_TAG_subrange_type).entry;
            self.set(entry, dw::DW_AT_type, Value::Entry(index_type));
            self.set_bound(entry, dw::DW_AT_lower_bound, dimension.lower.as_ref());
            self.set_bound(entry, dw::DW_AT_count, dimension.count.as_ref());
            self.set_bound(entry, dw::DW_AT_upper_bound, dimension.upper.as_ref());
            self.set_bound(entry, dw::DW_AT_byte_stride, dimension.stride.as_ref());
        }
    }

    fn index_type(&mut self) -> EntryId {
        if let Some(entry) = self.index_type {
            return entry;
        }
        let entry = self.add(self.root(), dw::DW_TAG_base_type).entry;
        self.set_text(entry, dw::DW_AT_name, "__ARRAY_SIZE_TYPE__");
        self.set_number(entry, dw::DW_AT_byte_size, 8u8);
        self.set_number(entry, dw::DW_AT_encoding, dw::DW_ATE_unsigned.0);
        *self.index_type.insert(entry)
    }

    fn set_bound(&mut self, entry: EntryId, name: DwAt, bound: Option<&Bound>) {
        match bound {
            None => {}
            Some(&Bound::Constant(value)) => match u64::try_from(value) {
                Ok(value) => self.set_number(entry, name, value),
                Err(_) => self.set(entry, name, Value::Signed(value)),
            },
            Some(&Bound::Variable(variable)) => self.set_reference(entry, name, Some(variable)),
            Some(Bound::Computed(expr)) => self.set_computed(entry, name, expr),
        }
    }

    /// Sets what subprograms and function types have in common.
    pub(super) fn describe_signature(&mut self, entry: EntryId, signature: &Signature) {
        self.set_type(entry, signature.result);
        self.set_flag(entry, dw::DW_AT_prototyped, signature.is_prototyped);
        if let Some(convention) = signature.convention {
            self.set_number(entry, dw::DW_AT_calling_convention, convention.0);
        }
        match signature.qualifier {
            Some(RefQualifier::Lvalue) => self.set_flag(entry, dw::DW_AT_reference, true),
            Some(RefQualifier::Rvalue) => self.set_flag(entry, dw::DW_AT_rvalue_reference, true),
            None => {}
        }
    }

    /// Adds nameless parameters.
    pub(super) fn add_parameters(&mut self, node: Node, signature: &Signature) -> Result {
        for &ty in &signature.parameters {
            let entry = self.add(node, dw::DW_TAG_formal_parameter).entry;
            self.set_type(entry, Some(ty));
            self.set_flag(entry, dw::DW_AT_artificial, self.item(ty)?.is_artificial);
        }
        if signature.is_variadic {
            self.add(node, dw::DW_TAG_unspecified_parameters);
        }
        Ok(())
    }

    pub(super) fn describe_field(&mut self, entry: EntryId, field: &Field) {
        self.set_type(entry, field.ty);
        let Some(width) = field.bit_width else {
            return self.set_member_offset(entry, field.offset / 8);
        };
        self.set_number(entry, dw::DW_AT_bit_size, width);
        if self.version() >= 4 {
            return self.set_number(entry, dw::DW_AT_data_bit_offset, field.offset);
        }
        // Earlier versions count from the most significant bit of a word that holds the field. In
        // a packed structure the field may stick out of that word.
        let bits = underlying(self.program, field.ty).and_then(|ty| ty.bits).unwrap_or(32);
        let bytes = bits.div_ceil(8).clamp(1, 1 << 16);
        let within = field.offset % (bytes * 8);
        let from_top = match self.options.big_endian {
            true => within as i64,
            false => ((bytes * 8 - within) as i64).wrapping_sub_unsigned(width),
        };
        self.set_number(entry, dw::DW_AT_byte_size, bytes);
        self.set_bound(entry, dw::DW_AT_bit_offset, Some(&Bound::Constant(from_top)));
        self.set_member_offset(entry, (field.offset - within) / 8);
    }

    pub(super) fn describe_inheritance(&mut self, entry: EntryId, inheritance: &Inheritance) {
        self.set_type(entry, inheritance.base);
        match inheritance.offset {
            InheritanceOffset::Fixed(bytes) => self.set_member_offset(entry, bytes),
            InheritanceOffset::Virtual(before_table) => {
                let mut base = Expression::of(&[dw::DW_OP_dup.0, dw::DW_OP_deref.0]);
                base.unsigned(before_table);
                base.extend(&[dw::DW_OP_minus.0, dw::DW_OP_deref.0, dw::DW_OP_plus.0]);
                self.set_expression(entry, dw::DW_AT_data_member_location, base);
                self.set_number(entry, dw::DW_AT_virtuality, dw::DW_VIRTUALITY_virtual.0);
            }
        }
    }

    fn set_member_offset(&mut self, entry: EntryId, bytes: u64) {
        if self.version() >= 3 {
            return self.set_number(entry, dw::DW_AT_data_member_location, bytes);
        }
        let mut member = Expression::default();
        member.op(dw::DW_OP_plus_uconst, [Leb128::unsigned(bytes)]);
        self.set_expression(entry, dw::DW_AT_data_member_location, member);
    }
}
