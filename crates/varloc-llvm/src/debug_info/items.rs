//! Metadata nodes as items: scopes, subprograms, variables, templates and imports.

use super::{Builder, codes, types, units};
use varloc_core::source::{
    Access, Global, Import, ImportKind, Item, ItemId, ItemKind, Local, Position, Subprogram,
    TemplateArgument, TemplateParameter, Text, Virtuality,
};
use varloc_ir::{Key, Kind, Node, Value};

/// How many links of a chain that is short in any real module are followed.
pub(super) const LONGEST_CHAIN: usize = 256;

pub(super) fn text(node: Node<'_>, key: Key) -> Text<'_> {
    node.string(key).unwrap_or_default()
}

/// A 32-bit field, which LLVM leaves out when it is 0.
pub(super) fn number(node: Node<'_>, key: Key) -> u32 {
    node.uint(key).and_then(|value| value.try_into().ok()).unwrap_or(0)
}

/// The symbol's name, without the byte that tells LLVM not to mangle it.
pub(super) fn linkage_name(node: Node<'_>) -> Text<'_> {
    let bytes = node.bytes(Key::LinkageName).unwrap_or_default();
    String::from_utf8_lossy(bytes.strip_prefix(b"\x01").unwrap_or(bytes))
}

/// A subprogram's flag, which was a field of its own before LLVM 8.
pub(super) fn subprogram_flag(node: Node<'_>, flag: &str, old_field: Key) -> bool {
    match node.get(Key::SpFlags) {
        Some(_) => node.has_flag(Key::SpFlags, flag),
        None => node.bool(old_field).unwrap_or(old_field == Key::IsDefinition),
    }
}

/// The scope itself, or the one around it if it only switches file or discriminator.
fn real_scope(mut scope: Node<'_>) -> Option<Node<'_>> {
    for _ in 0..LONGEST_CHAIN {
        if scope.kind() != Kind::LexicalBlockFile {
            return Some(scope);
        }
        scope = scope.child(Key::Scope)?;
    }
    None
}

impl<'m> Builder<'m> {
    /// The one item for a node. Files and units have none: what they hold is at the top level.
    pub(super) fn item(&mut self, node: Node<'m>) -> Option<ItemId> {
        let node = real_scope(node)?;
        if matches!(node.kind(), Kind::File | Kind::CompileUnit | Kind::Tuple) {
            return None;
        }
        let index = node.id().index();
        if self.items[index].is_none() {
            self.items[index] = Some(self.fresh_item(node));
        }
        self.items[index]
    }

    /// A new item for a node that LLVM may share among several parents, such as an enumerator.
    pub(super) fn fresh_item(&mut self, node: Node<'m>) -> ItemId {
        let id = self.program.add(Item::new("", ItemKind::Block));
        self.pending.push_back((id, node));
        id
    }

    /// The item that a field refers to.
    pub(super) fn referent(&mut self, node: Node<'m>, key: Key) -> Option<ItemId> {
        let target = self.resolve(node.get(key)?)?;
        self.item(target)
    }

    pub(super) fn convert_pending(&mut self) {
        while let Some((id, node)) = self.pending.pop_front() {
            self.program.items[id] = self.convert(node);
        }
    }

    fn convert(&mut self, node: Node<'m>) -> Item<'m> {
        if node.kind() == Kind::Subprogram && units::has_lines_only(node) {
            let mut subprogram = Subprogram::default();
            subprogram.is_definition = true;
            return Item::new(text(node, Key::Name), subprogram);
        }
        let mut item = Item::new(text(node, Key::Name), self.kind(node));
        item.parent = self.referent(node, Key::Scope);
        let line = number(node, Key::Line);
        let has_position = match &item.kind {
            ItemKind::Block | ItemKind::Namespace { .. } => false,
            ItemKind::Global(global) => global.declaration.is_none(),
            ItemKind::Type(_) => !node.has_flag(Key::Flags, "DIFlagFwdDecl"),
            _ => true,
        };
        if has_position && line != 0 {
            let column = number(node, Key::Column);
            item.position = Some(Position { file: self.file_of(node), line, column });
        }
        item.is_artificial = node.bool(Key::IsArtificial).unwrap_or(false);
        for flag in node.flags(Key::Flags) {
            match flag {
                "DIFlagPublic" => item.access = Some(Access::Public),
                "DIFlagProtected" => item.access = Some(Access::Protected),
                "DIFlagPrivate" => item.access = Some(Access::Private),
                "DIFlagArtificial" => item.is_artificial = true,
                _ => {}
            }
        }
        if types::may_be_aligned(&item.kind) {
            item.alignment = Some(number(node, Key::Align) / 8).filter(|&bytes| bytes != 0);
        }
        item
    }

    fn kind(&mut self, node: Node<'m>) -> ItemKind<'m> {
        match node.kind() {
            Kind::LexicalBlock => ItemKind::Block,
            Kind::Label => ItemKind::Label,
            Kind::Module => ItemKind::Module,
            Kind::Namespace => {
                ItemKind::Namespace { is_inline: node.bool(Key::ExportSymbols).unwrap_or(false) }
            }
            Kind::Subprogram => self.subprogram(node).into(),
            Kind::LocalVariable => self.local(node).into(),
            Kind::GlobalVariable => self.global(node).into(),
            Kind::TemplateTypeParameter | Kind::TemplateValueParameter => TemplateParameter {
                argument: self.template_argument(node),
                is_default: node.bool(Key::Defaulted).unwrap_or(false),
            }
            .into(),
            Kind::ImportedEntity => match self.referent(node, Key::Entity) {
                Some(target) if codes::tag(node) == "DW_TAG_imported_module" => {
                    Import { kind: ImportKind::Contents, target }.into()
                }
                Some(target) => Import { kind: ImportKind::Declaration, target }.into(),
                // An empty block is written as nothing.
                None => ItemKind::Block,
            },
            _ => self.type_or_member(node),
        }
    }

    fn subprogram(&mut self, node: Node<'m>) -> Subprogram<'m> {
        let has = |flag| node.has_flag(Key::Flags, flag) || node.has_flag(Key::SpFlags, flag);
        let mut subprogram = Subprogram::default();
        subprogram.linkage_name = linkage_name(node);
        subprogram.is_definition = subprogram_flag(node, "DISPFlagDefinition", Key::IsDefinition);
        subprogram.is_external = !subprogram_flag(node, "DISPFlagLocalToUnit", Key::IsLocal);

        if let Some(ty) = node.child(Key::Type) {
            subprogram.signature = self.signature(ty, !subprogram.is_definition);
        }
        subprogram.signature.is_prototyped = self.units.has_c && has("DIFlagPrototyped");
        subprogram.signature.qualifier = types::ref_qualifier(node);
        subprogram.declaration = self.referent(node, Key::Declaration);
        subprogram.template_parameters = self.template_parameters(node);
        subprogram.is_main = has("DISPFlagMainSubprogram") || has("DIFlagMainSubprogram");
        subprogram.is_noreturn = has("DIFlagNoReturn");
        subprogram.is_explicit = has("DIFlagExplicit");
        subprogram.is_deleted = has("DISPFlagDeleted");

        let old_virtuality = node.word(Key::Virtuality).unwrap_or_default();
        let is_pure = has("DISPFlagPureVirtual") || old_virtuality == "DW_VIRTUALITY_pure_virtual";
        if is_pure || has("DISPFlagVirtual") || old_virtuality == "DW_VIRTUALITY_virtual" {
            let slot = Some(number(node, Key::VirtualIndex)).filter(|&slot| slot != u32::MAX);
            let holder = self.referent(node, Key::ContainingType);
            subprogram.virtuality = Some(Virtuality { is_pure, slot, holder });
        }
        for retained in node.children(Key::RetainedNodes).chain(node.children(Key::Variables)) {
            self.item(retained);
        }
        subprogram
    }

    fn local(&mut self, node: Node<'m>) -> Local {
        let is_this = |node: Node<'_>| node.has_flag(Key::Flags, "DIFlagObjectPointer");
        let mut local = Local::default();
        local.ty = self.referent(node, Key::Type);
        local.parameter = Some(number(node, Key::Arg)).filter(|&number| number != 0);
        local.is_object_pointer = is_this(node) || node.child(Key::Type).is_some_and(is_this);
        local
    }

    fn global(&mut self, node: Node<'m>) -> Global<'m> {
        let mut global = Global::default();
        global.linkage_name = linkage_name(node);
        global.ty = self.referent(node, Key::Type);
        global.is_external = node.bool(Key::IsLocal) != Some(true);
        global.is_declaration = node.bool(Key::IsDefinition) == Some(false);
        global.declaration = self.referent(node, Key::Declaration);
        global.template_parameters = self.template_parameters(node);
        global.pieces = self.global_pieces.remove(&node.id()).unwrap_or_default();
        global
    }

    pub(super) fn template_parameters(&mut self, node: Node<'m>) -> Vec<ItemId> {
        let parameters = node.children(Key::TemplateParams).filter(|&node| is_parameter(node));
        parameters.map(|parameter| self.fresh_item(parameter)).collect()
    }

    fn template_argument(&mut self, node: Node<'m>) -> TemplateArgument<'m> {
        let ty = self.referent(node, Key::Type);
        if node.kind() == Kind::TemplateTypeParameter {
            return TemplateArgument::Type(ty);
        }
        if is_pack(node) {
            let inner = node.children(Key::Value).filter(|&it| is_parameter(it) && !is_pack(it));
            return TemplateArgument::Pack(inner.map(|it| self.fresh_item(it)).collect());
        }
        if codes::tag(node) == "DW_TAG_GNU_template_template_param" {
            return TemplateArgument::Template(text(node, Key::Value));
        }
        let global = match node.get(Key::Value) {
            Some(Value::Constant(constant)) => constant.global().map(|name| name.decode()),
            _ => None,
        };
        match global {
            Some(name) => match self.symbols.address(&name) {
                Some(address) if !self.base_relative.contains_key(&*name) => {
                    TemplateArgument::Address { ty, address }
                }
                _ => TemplateArgument::Value { ty, value: None },
            },
            None => {
                let value = types::constant(node.get(Key::Value), node.child(Key::Type));
                TemplateArgument::Value { ty, value }
            }
        }
    }
}

fn is_parameter(node: Node<'_>) -> bool {
    matches!(node.kind(), Kind::TemplateTypeParameter | Kind::TemplateValueParameter)
}

fn is_pack(node: Node<'_>) -> bool {
    codes::tag(node) == "DW_TAG_GNU_template_parameter_pack"
}
