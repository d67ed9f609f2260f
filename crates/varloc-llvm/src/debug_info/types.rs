//! Metadata nodes as types, and as the members of types.

use super::items::LONGEST_CHAIN;
use super::{Builder, codes};
use rustc_hash::FxHashMap;
use varloc_core::source::{
    Array, BaseEncoding, Bound, CallingConvention, Composite, CompositeKind, Constant, Dimension,
    Field, Inheritance, InheritanceOffset, Item, ItemKind, Modifier, RefQualifier, Signature, Type,
    TypeKind, Variant, VariantPart,
};
use varloc_ir::{Key, Kind, Node, Value};

/// Whether an `align` field says something that the source did. Old files have one on every type.
pub(super) fn may_be_aligned(kind: &ItemKind<'_>) -> bool {
    match kind {
        ItemKind::Type(ty) => {
            matches!(ty.kind, TypeKind::Composite(_) | TypeKind::Modified(Modifier::Typedef, _))
        }
        ItemKind::Field(field) => field.bit_width.is_none(),
        ItemKind::VariantPart(_) => false,
        _ => true,
    }
}

pub(super) fn ref_qualifier(node: Node<'_>) -> Option<RefQualifier> {
    node.flags(Key::Flags).find_map(|flag| match flag {
        "DIFlagLValueReference" => Some(RefQualifier::Lvalue),
        "DIFlagRValueReference" => Some(RefQualifier::Rvalue),
        _ => None,
    })
}

/// The type behind any typedefs, qualifiers and enumerations, or behind a member.
fn underlying(mut ty: Node<'_>) -> Node<'_> {
    for _ in 0..LONGEST_CHAIN {
        let is_indirect = codes::tag(ty).contains("pointer") || codes::tag(ty).contains("ptr_to");
        match ty.child(Key::BaseType) {
            Some(base) if !is_indirect && codes::tag(ty) != "DW_TAG_array_type" => ty = base,
            _ => break,
        }
    }
    ty
}

fn is_signed(ty: Node<'_>) -> bool {
    let ty = underlying(ty);
    codes::tag(ty) == "DW_TAG_enumeration_type"
        || matches!(codes::encoding(ty), Some(BaseEncoding::SIGNED | BaseEncoding::SIGNED_CHAR))
}

/// An IR constant as a value of a type. The IR's integers have no sign of their own.
pub(super) fn constant(value: Option<&Value<'_>>, ty: Option<Node<'_>>) -> Option<Constant> {
    let Value::Constant(constant) = value? else { return None };
    let signed = ty.is_some_and(is_signed);
    let bits = constant.bits().unwrap_or(64).clamp(1, 1 << 16);
    if bits > 64 {
        let mut bytes = constant.to_le_bytes(bits.div_ceil(8) as usize)?;
        let padding = bits.next_multiple_of(8) - bits;
        let top = bytes.last_mut()?;
        *top = match signed {
            true => ((*top << padding) as i8 >> padding) as u8,
            false => *top << padding >> padding,
        };
        let fill = if signed && *top >= 0x80 { 0xff } else { 0 };
        let size = ty.map(underlying).and_then(size).unwrap_or(0).min(1 << 16).div_ceil(8);
        bytes.resize(bytes.len().max(size as usize), fill);
        return Some(wide(bytes, signed));
    }
    let at_top = u64::from_le_bytes(constant.to_le_bytes(8)?.try_into().ok()?) << (64 - bits);
    Some(match signed {
        true => Constant::Signed(at_top as i64 >> (64 - bits)),
        false => Constant::Unsigned(at_top >> (64 - bits)),
    })
}

/// A number of over 8 bytes, least significant first. Those that an `i64` holds are kept short, since
/// debuggers take no other kind for an enumerator's or a discriminant's value.
fn wide(bytes: Vec<u8>, signed: bool) -> Constant {
    let short = bytes.split_first_chunk().map(|(low, high)| (i64::from_le_bytes(*low), high));
    match short.filter(|(low, high)| high.iter().all(|&byte| byte == (low >> 63) as u8)) {
        Some((low @ 0.., _)) => Constant::Unsigned(low as u64),
        Some((low, _)) if signed => Constant::Signed(low),
        _ => Constant::Wide(bytes.into()),
    }
}

fn enumerator(node: Node<'_>, enumeration: Node<'_>) -> Constant {
    let bits = enumeration.uint(Key::Size).unwrap_or(0).min(1 << 16);
    let value = node.get(Key::Value);
    let is_unsigned = enumeration.child(Key::BaseType).is_some_and(|base| !is_signed(base));
    let narrow = value.and_then(Value::as_int).filter(|_| bits <= 64);
    match narrow.map(|value| (u64::try_from(value), i64::try_from(value))) {
        Some((Ok(value), _)) => Constant::Unsigned(value),
        // Before LLVM 7 every value was written as a signed one.
        Some((_, Ok(value))) if is_unsigned && bits > 0 => {
            Constant::Unsigned(value as u64 & (u64::MAX >> (64 - bits)))
        }
        Some((_, Ok(value))) => Constant::Signed(value),
        _ => {
            let bytes =
                value.and_then(|value| value.to_le_bytes(bits.div_ceil(8).max(16) as usize));
            bytes.map_or(Constant::Unsigned(0), |bytes| wide(bytes, !is_unsigned))
        }
    }
}

fn is_static(member: Node<'_>) -> bool {
    member.has_flag(Key::Flags, "DIFlagStaticMember") || codes::tag(member) == "DW_TAG_variable"
}

fn size(node: Node<'_>) -> Option<u64> {
    node.uint(Key::Size).filter(|&bits| bits != 0)
}

impl<'m> Builder<'m> {
    /// The node that a value refers to. Before LLVM 3.9 that could be a type's identifier.
    pub(super) fn resolve(&mut self, value: &Value<'_>) -> Option<Node<'m>> {
        if let Value::String(identifier) = value {
            let identified = self.identified.get_or_insert_with(|| {
                let nodes = self.metadata.nodes();
                let pairs = nodes.filter_map(|node| Some((node.bytes(Key::Identifier)?, node)));
                pairs.collect::<FxHashMap<_, _>>()
            });
            return identified.get(&**identifier).copied();
        }
        Some(self.metadata.node(value.as_node()?))
    }

    pub(super) fn type_or_member(&mut self, node: Node<'m>) -> ItemKind<'m> {
        match (node.kind(), codes::tag(node)) {
            (Kind::BasicType, _) => {
                let kind = codes::encoding(node).map_or(TypeKind::Unspecified, TypeKind::Base);
                let mut ty = Type::new(kind);
                if let TypeKind::Base(_) = ty.kind {
                    ty.bits = Some(size(node).unwrap_or(0));
                    ty.value_bits = node.uint(Key::DataSize).filter(|&bits| Some(bits) != ty.bits);
                }
                ty.into()
            }
            (Kind::SubroutineType, _) => {
                Type::new(TypeKind::Function(self.signature(node, true).into())).into()
            }
            (Kind::CompositeType, "DW_TAG_array_type") => self.array(node).into(),
            (Kind::CompositeType, "DW_TAG_variant_part") => self.variant_part(node).into(),
            (Kind::CompositeType, _) => self.composite(node).into(),
            (Kind::DerivedType, _) => self.derived(node),
            _ => self.unsupported(node.kind().name()),
        }
    }

    fn unsupported(&mut self, what: &str) -> ItemKind<'m> {
        self.warnings.insert(format!("`{what}` is not supported; describing it as an opaque type"));
        Type::new(TypeKind::Unspecified).into()
    }

    fn derived(&mut self, node: Node<'m>) -> ItemKind<'m> {
        let base = self.referent(node, Key::BaseType);
        let offset = node.uint(Key::Offset).unwrap_or(0);
        let modifier = match (codes::tag(node), base) {
            ("DW_TAG_member" | "DW_TAG_variable", _) if is_static(node) => {
                let value = constant(node.get(Key::ExtraData), node.child(Key::BaseType));
                return ItemKind::StaticMember { ty: base, value };
            }
            ("DW_TAG_member", _) => {
                // Before LLVM 3.9 a bit field was marked by its size alone.
                let whole = node
                    .child(Key::BaseType)
                    .map(underlying)
                    .filter(|ty| ty.kind() == Kind::BasicType);
                let is_narrow =
                    size(node).zip(whole.and_then(size)).is_some_and(|(own, all)| own < all);
                let mut field = Field::new(base, offset);
                if is_narrow || node.has_flag(Key::Flags, "DIFlagBitField") {
                    field.bit_width = Some(size(node).unwrap_or(0));
                }
                return field.into();
            }
            ("DW_TAG_inheritance", _) => {
                let offset = match node.has_flag(Key::Flags, "DIFlagVirtual") {
                    true => InheritanceOffset::Virtual(offset),
                    false => InheritanceOffset::Fixed(offset / 8),
                };
                return Inheritance { base, offset }.into();
            }
            ("DW_TAG_friend", Some(friend)) => return ItemKind::Friend(friend),
            ("DW_TAG_typedef" | "DW_TAG_template_alias", _) => Modifier::Typedef,
            ("DW_TAG_pointer_type", _) => Modifier::Pointer {
                address_class: node.uint(Key::DwarfAddressSpace).and_then(|it| it.try_into().ok()),
            },
            ("DW_TAG_reference_type", _) => Modifier::Reference,
            ("DW_TAG_rvalue_reference_type", _) => Modifier::RvalueReference,
            ("DW_TAG_const_type", _) => Modifier::Const,
            ("DW_TAG_volatile_type", _) => Modifier::Volatile,
            ("DW_TAG_restrict_type", _) => Modifier::Restrict,
            ("DW_TAG_atomic_type", _) => Modifier::Atomic,
            ("DW_TAG_immutable_type", _) => Modifier::Immutable,
            (tag @ "DW_TAG_ptr_to_member_type", _) => match self.referent(node, Key::ExtraData) {
                Some(class) => Modifier::MemberPointer(class),
                None => return self.unsupported(tag),
            },
            (tag, _) => return self.unsupported(tag),
        };
        // A pointer into another address space may be narrower than an address.
        let has_own_size = matches!(modifier, Modifier::Pointer { address_class: Some(1..) });
        let mut ty = Type::new(TypeKind::Modified(modifier, base));
        ty.bits = size(node).filter(|_| has_own_size);
        ty.into()
    }

    fn composite(&mut self, node: Node<'m>) -> Type {
        let has = |flag| node.has_flag(Key::Flags, flag);
        let kind = match codes::tag(node) {
            "DW_TAG_class_type" => CompositeKind::Class,
            "DW_TAG_union_type" => CompositeKind::Union,
            "DW_TAG_enumeration_type" => CompositeKind::Enum {
                underlying: self.referent(node, Key::BaseType),
                is_scoped: has("DIFlagEnumClass") || has("DIFlagFixedEnum"),
            },
            _ => CompositeKind::Struct,
        };
        let mut composite = Composite::new(kind, self.template_parameters(node));
        for element in node.children(Key::Elements) {
            composite.members.extend(match element.kind() {
                Kind::Enumerator => {
                    let value = ItemKind::Enumerator(enumerator(element, node));
                    Some(self.program.add(Item::new(super::items::text(element, Key::Name), value)))
                }
                Kind::DerivedType
                    if !is_static(element) && codes::tag(element) != "DW_TAG_typedef" =>
                {
                    Some(self.fresh_item(element))
                }
                _ => self.item(element),
            });
        }
        composite.is_declaration = has("DIFlagFwdDecl");
        composite.exports_members = has("DIFlagExportSymbols");
        composite.vtable_holder = self.referent(node, Key::VtableHolder);
        if has("DIFlagTypePassByValue") {
            composite.passing = Some(CallingConvention::BY_VALUE);
        } else if has("DIFlagTypePassByReference") {
            composite.passing = Some(CallingConvention::BY_REFERENCE);
        }
        let bits = match (composite.is_declaration, kind) {
            (false, _) => Some(size(node).unwrap_or(0)),
            (true, CompositeKind::Enum { .. }) => size(node),
            (true, _) => None,
        };
        let mut ty = Type::new(TypeKind::Composite(composite.into()));
        ty.bits = bits;
        ty
    }

    /// Each member of a variant part stands for a variant that holds only that member.
    fn variant_part(&mut self, node: Node<'m>) -> VariantPart {
        let selector = node.child(Key::Discriminator).filter(|it| it.kind() == Kind::DerivedType);
        let members = node.children(Key::Elements).filter(|it| it.kind() == Kind::DerivedType);
        let variants = members.map(|member| {
            let value = constant(member.get(Key::ExtraData), selector);
            let variant = Variant { value, members: vec![self.fresh_item(member)] };
            self.program.add(Item::new("", variant))
        });
        let variants = variants.collect();
        VariantPart { discriminant: selector.map(|it| self.fresh_item(it)), variants }
    }

    fn array(&mut self, node: Node<'m>) -> Type {
        let dimensions = node.children(Key::Elements).map(|range| {
            let mut dimension = Dimension::default();
            let count = self.bound(range, Key::Count);
            dimension.count = count.filter(|count| !matches!(count, Bound::Constant(-1)));
            dimension.lower = self.bound(range, Key::LowerBound);
            dimension.upper = self.bound(range, Key::UpperBound);
            dimension.stride = self.bound(range, Key::Stride);
            dimension
        });
        let dimensions = dimensions.collect();
        let mut array = Array::new(self.referent(node, Key::BaseType), dimensions);
        array.is_vector = node.has_flag(Key::Flags, "DIFlagVector");
        let mut ty = Type::new(TypeKind::Array(array.into()));
        ty.bits = size(node);
        ty
    }

    fn bound(&mut self, range: Node<'m>, key: Key) -> Option<Bound> {
        let Some(node) = range.child(key) else {
            return Some(Bound::Constant(range.int(key)?.try_into().ok()?));
        };
        match node.kind() {
            Kind::Expression => self.metadata.expr(node.id()).cloned().map(Bound::Computed),
            _ => self.item(node).map(Bound::Variable),
        }
    }

    /// Reads a `DISubroutineType`: the result, the parameters, and `null` if more may follow.
    pub(super) fn signature(&mut self, node: Node<'m>, with_parameters: bool) -> Signature {
        let mut signature = Signature::default();
        let types = node.child(Key::Types).map_or(&[][..], Node::elements);
        if let [result, parameters @ ..] = types {
            signature.result = self.resolve(result).and_then(|ty| self.item(ty));
            signature.is_variadic = parameters.last() == Some(&Value::Null);
            for parameter in parameters.iter().filter(|_| with_parameters) {
                signature.parameters.extend(self.resolve(parameter).and_then(|ty| self.item(ty)));
            }
        }
        signature.is_prototyped = self.units.has_c && !matches!(types, [_, Value::Null]);
        signature.convention = codes::convention(node);
        signature.qualifier = ref_qualifier(node);
        signature
    }
}
