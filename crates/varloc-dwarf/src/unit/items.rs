//! Sets the tag and attributes of each item's entry. The `types` module does so for types and their
//! fields.

use super::entries::{EntryId, Value};
use super::tree::Node;
use super::{Result, UnitWriter};
use crate::location::{Expression, Reference};
use crate::sections;
use gimli::leb128::write::Leb128;
use gimli::{DwTag, constants as dw};
use varloc_core::source::{
    Access, Global, Import, ImportKind, Item, ItemId, ItemKind, Local, Subprogram,
    TemplateArgument, TemplateParameter, Virtuality,
};

const DECLARED_AT: [gimli::DwAt; 3] =
    [dw::DW_AT_decl_file, dw::DW_AT_decl_line, dw::DW_AT_decl_column];

impl UnitWriter<'_> {
    pub(super) fn tag(&self, item: &Item<'_>) -> DwTag {
        match &item.kind {
            ItemKind::Namespace { .. } => dw::DW_TAG_namespace,
            ItemKind::Module => dw::DW_TAG_module,
            ItemKind::Type(ty) => super::types::tag(ty),
            ItemKind::StaticMember { .. } if self.version() >= 5 => dw::DW_TAG_variable,
            ItemKind::Field(_) | ItemKind::StaticMember { .. } => dw::DW_TAG_member,
            ItemKind::Inheritance(_) => dw::DW_TAG_inheritance,
            ItemKind::Friend(_) => dw::DW_TAG_friend,
            ItemKind::Enumerator(_) => dw::DW_TAG_enumerator,
            ItemKind::VariantPart(_) => dw::DW_TAG_variant_part,
            ItemKind::Variant(_) => dw::DW_TAG_variant,
            ItemKind::TemplateParameter(parameter) => match parameter.argument {
                TemplateArgument::Type(_) => dw::DW_TAG_template_type_parameter,
                TemplateArgument::Template(_) => dw::DW_TAG_GNU_template_template_param,
                TemplateArgument::Pack(_) => dw::DW_TAG_GNU_template_parameter_pack,
                _ => dw::DW_TAG_template_value_parameter,
            },
            ItemKind::Subprogram(_) => dw::DW_TAG_subprogram,
            ItemKind::Block => dw::DW_TAG_lexical_block,
            ItemKind::Local(Local { parameter: Some(_), .. }) => dw::DW_TAG_formal_parameter,
            ItemKind::Local(_) | ItemKind::Global(_) => dw::DW_TAG_variable,
            ItemKind::Label => dw::DW_TAG_label,
            ItemKind::Import(import) => match import.kind {
                ImportKind::Declaration => dw::DW_TAG_imported_declaration,
                ImportKind::Contents => dw::DW_TAG_imported_module,
            },
            _ => dw::DW_TAG_unspecified_type,
        }
    }

    /// Gives an item's entry its attributes, and places its children.
    pub(super) fn describe(&mut self, id: ItemId, node: Node) -> Result {
        let (item, entry) = (self.item(id)?, node.entry);
        let declaration = match &item.kind {
            ItemKind::Subprogram(subprogram) => subprogram.declaration,
            ItemKind::Global(global) => global.declaration,
            _ => None,
        };
        self.set_reference(entry, dw::DW_AT_specification, declaration);
        let declaration = declaration.map(|id| self.item(id)).transpose()?;
        self.describe_common(entry, item, declaration)?;
        match &item.kind {
            ItemKind::Namespace { is_inline } => {
                self.set_flag(entry, dw::DW_AT_export_symbols, *is_inline);
            }
            ItemKind::Type(ty) => self.describe_type(node, ty)?,
            ItemKind::Field(field) => self.describe_field(entry, field),
            ItemKind::StaticMember { ty, value } => {
                self.set_type(entry, *ty);
                self.set_flag(entry, dw::DW_AT_external, true);
                self.set_flag(entry, dw::DW_AT_declaration, true);
                self.set_constant(entry, dw::DW_AT_const_value, value.as_ref());
            }
            ItemKind::Inheritance(inheritance) => self.describe_inheritance(entry, inheritance),
            ItemKind::Friend(friend) => self.set_reference(entry, dw::DW_AT_friend, Some(*friend)),
            ItemKind::Enumerator(value) => {
                self.set_constant(entry, dw::DW_AT_const_value, Some(value));
            }
            ItemKind::VariantPart(part) => {
                self.set_reference(entry, dw::DW_AT_discr, part.discriminant);
                self.place_all(part.discriminant.as_slice(), node)?;
                self.place_all(&part.variants, node)?;
            }
            ItemKind::Variant(variant) => {
                self.set_constant(entry, dw::DW_AT_discr_value, variant.value.as_ref());
                self.place_all(&variant.members, node)?;
            }
            ItemKind::TemplateParameter(parameter) => self.describe_parameter(node, parameter)?,
            ItemKind::Subprogram(subprogram) => {
                self.describe_subprogram(id, node, subprogram, declaration)?;
            }
            ItemKind::Block => self.place_contents(id, node)?,
            ItemKind::Local(local) => self.describe_local(entry, local),
            ItemKind::Global(global) => self.describe_global(node, global, declaration)?,
            ItemKind::Import(Import { target, .. }) => {
                self.set_reference(entry, dw::DW_AT_import, Some(*target));
            }
            _ => {}
        }
        Ok(())
    }

    /// Sets what any item may have, less what it inherits from its declaration.
    fn describe_common(
        &mut self,
        entry: EntryId,
        item: &Item<'_>,
        declaration: Option<&Item<'_>>,
    ) -> Result {
        if declaration.is_none_or(|declaration| declaration.position != item.position) {
            let inherited = declaration.and_then(|it| it.position).map(|it| it.file);
            self.set_position(entry, DECLARED_AT, item.position, inherited)?;
        }
        if let Some(alignment) = item.alignment {
            self.set_number(entry, dw::DW_AT_alignment, alignment);
        }
        if declaration.is_some() {
            return Ok(());
        }
        // `ptxas` corrupts its heap if a function's name comes before its linkage name.
        if let ItemKind::Subprogram(subprogram) = &item.kind {
            self.set_linkage_name(entry, &subprogram.linkage_name);
        }
        self.set_text(entry, dw::DW_AT_name, &item.name);
        let is_type = matches!(item.kind, ItemKind::Type(_));
        self.set_flag(entry, dw::DW_AT_artificial, item.is_artificial && !is_type);
        if let Some(access) = item.access {
            let access = match access {
                Access::Public => dw::DW_ACCESS_public,
                Access::Protected => dw::DW_ACCESS_protected,
                Access::Private => dw::DW_ACCESS_private,
            };
            self.set_number(entry, dw::DW_AT_accessibility, access.0);
        }
        Ok(())
    }

    fn describe_subprogram(
        &mut self,
        id: ItemId,
        node: Node,
        subprogram: &Subprogram<'_>,
        declaration: Option<&Item<'_>>,
    ) -> Result {
        let (entry, signature) = (node.entry, &subprogram.signature);
        if let Some(ItemKind::Subprogram(declared)) = declaration.map(|item| &item.kind) {
            if declared.linkage_name != subprogram.linkage_name {
                self.set_linkage_name(entry, &subprogram.linkage_name);
            }
            // A declaration may say `auto`.
            if declared.signature.result != signature.result {
                self.set_type(entry, signature.result);
            }
        } else {
            self.describe_signature(entry, signature);
            self.set_flag(entry, dw::DW_AT_declaration, !subprogram.is_definition);
            self.set_flag(entry, dw::DW_AT_external, subprogram.is_external);
            self.set_flag(entry, dw::DW_AT_main_subprogram, subprogram.is_main);
            self.set_flag(entry, dw::DW_AT_noreturn, subprogram.is_noreturn);
            self.set_flag(entry, dw::DW_AT_explicit, subprogram.is_explicit);
            self.set_flag(entry, dw::DW_AT_deleted, subprogram.is_deleted && self.version() >= 5);
            if let Some(virtuality) = subprogram.virtuality {
                self.describe_virtuality(entry, virtuality);
            }
        }
        if subprogram.is_definition && !node.is_concrete {
            self.set_number(entry, dw::DW_AT_inline, dw::DW_INL_inlined.0);
        }
        self.place_all(&subprogram.template_parameters, node)?;
        if subprogram.is_definition {
            self.place_contents(id, node)?;
            if signature.is_variadic {
                self.add(node, dw::DW_TAG_unspecified_parameters);
            }
        } else {
            self.add_parameters(node, signature)?;
        }
        Ok(())
    }

    fn describe_virtuality(&mut self, entry: EntryId, virtuality: Virtuality) {
        let kind = match virtuality.is_pure {
            true => dw::DW_VIRTUALITY_pure_virtual,
            false => dw::DW_VIRTUALITY_virtual,
        };
        self.set_number(entry, dw::DW_AT_virtuality, kind.0);
        if let Some(slot) = virtuality.slot {
            // Debuggers match this very operation, and not its shorter forms.
            let mut index = Expression::default();
            index.op(dw::DW_OP_constu, [Leb128::unsigned(slot.into())]);
            self.set_expression(entry, dw::DW_AT_vtable_elem_location, index);
        }
        self.set_reference(entry, dw::DW_AT_containing_type, virtuality.holder);
    }

    fn describe_local(&mut self, entry: EntryId, local: &Local) {
        self.set_type(entry, local.ty);
        if let Some(parent) = self.entries.parent(entry)
            && local.is_object_pointer
            && self.entries.tag(parent) == dw::DW_TAG_subprogram
        {
            self.set(parent, dw::DW_AT_object_pointer, Value::Entry(entry));
        }
    }

    fn describe_global(
        &mut self,
        node: Node,
        global: &Global<'_>,
        declaration: Option<&Item<'_>>,
    ) -> Result {
        let entry = node.entry;
        match declaration.map(|item| &item.kind) {
            Some(ItemKind::StaticMember { ty, .. }) if *ty == global.ty => {}
            // The definition of an array may complete its type.
            Some(_) => self.set_type(entry, global.ty),
            None => {
                self.set_type(entry, global.ty);
                self.set_flag(entry, dw::DW_AT_external, global.is_external);
            }
        }
        self.set_flag(entry, dw::DW_AT_declaration, global.is_declaration);
        self.set_linkage_name(entry, &global.linkage_name);
        self.locate_global(entry, global);
        self.place_all(&global.template_parameters, node)
    }

    fn describe_parameter(&mut self, node: Node, parameter: &TemplateParameter<'_>) -> Result {
        let entry = node.entry;
        self.set_flag(entry, dw::DW_AT_default_value, parameter.is_default);
        match &parameter.argument {
            TemplateArgument::Type(ty) => self.set_type(entry, *ty),
            TemplateArgument::Value { ty, value } => {
                self.set_type(entry, *ty);
                self.set_constant(entry, dw::DW_AT_const_value, value.as_ref());
            }
            TemplateArgument::Address { ty, address } => {
                self.set_type(entry, *ty);
                let mut value = Expression::default();
                value.refer(Reference::Address(sections::address(*address)));
                value.op(dw::DW_OP_stack_value, []);
                self.set_expression(entry, dw::DW_AT_location, value);
            }
            TemplateArgument::Template(name) => {
                self.set_text(entry, dw::DW_AT_GNU_template_name, name);
            }
            TemplateArgument::Pack(parameters) => self.place_all(parameters, node)?,
            _ => {}
        }
        Ok(())
    }
}
