//! Compile units, with their files and macros.

use super::items::text;
use super::{Builder, codes};
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_core::source::{CompileUnit, File, FileId, Language, Macro};
use varloc_ir::{Key, Kind, MdId, Node};

/// Nested lists of macros can share their parts, and so stand for more steps than fit in memory.
const MOST_MACRO_STEPS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Units {
    /// The index in the program of each unit that is to be written, by its own node and by those of
    /// the subprograms that it lists, as units did before LLVM 3.9.
    indices: FxHashMap<MdId, usize>,
    /// Whether functions may lack a prototype, so that having one is worth saying.
    pub(super) has_c: bool,
}

/// How much debug information a unit asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Nothing,
    Lines,
    Full,
}

fn detail(unit: Node<'_>) -> Detail {
    match (unit.word(Key::EmissionKind), unit.uint(Key::EmissionKind)) {
        (Some("NoDebug"), _) | (_, Some(0)) => Detail::Nothing,
        (Some("LineTablesOnly" | "DebugDirectivesOnly"), _) | (_, Some(2 | 3)) => Detail::Lines,
        _ => Detail::Full,
    }
}

/// Whether a subprogram is wanted only for backtraces: by name, with no types or variables.
pub(super) fn has_lines_only(subprogram: Node<'_>) -> bool {
    subprogram.child(Key::Unit).is_some_and(|unit| detail(unit) != Detail::Full)
}

fn md5(file: Node<'_>) -> Option<[u8; 16]> {
    let digits =
        file.string(Key::Checksum).filter(|_| file.word(Key::ChecksumKind) == Some("CSK_MD5"))?;
    u128::from_str_radix(&digits, 16).ok().map(u128::to_be_bytes)
}

impl<'m> Builder<'m> {
    /// The file that a node's `file` field names.
    pub(super) fn file_of(&mut self, node: Node<'m>) -> FileId {
        self.file(node.reference(Key::File))
    }

    pub(super) fn file(&mut self, node: Option<MdId>) -> FileId {
        *self.files.entry(node).or_insert_with(|| {
            let mut file = File::default();
            if let Some(node) = node.map(|id| self.metadata.node(id)) {
                file = File::new(text(node, Key::Directory), text(node, Key::Filename));
                file.md5 = md5(node);
                file.content = node.string(Key::Source);
            }
            self.program.files.push(file)
        })
    }

    /// The index in the program of the unit that holds a subprogram's code.
    pub(super) fn unit_of(&self, subprogram: Node<'_>) -> Option<usize> {
        let key = subprogram.reference(Key::Unit).unwrap_or(subprogram.id());
        self.units.indices.get(&key).copied()
    }

    pub(super) fn add_units(&mut self) {
        for node in self.metadata.named("llvm.dbg.cu") {
            if node.kind() != Kind::CompileUnit || detail(node) == Detail::Nothing {
                continue;
            }
            let language = codes::language(node).unwrap_or_else(|| {
                let name = node.word(Key::Language).unwrap_or("none");
                self.warnings
                    .insert(format!("unknown source language `{name}`; describing it as C"));
                Language::C11
            });

            self.units.has_c |= codes::is_c(language);
            let mut unit = CompileUnit::new(self.file_of(node), language);
            unit.producer = text(node, Key::Producer);
            for key in [Key::Globals, Key::Enums, Key::RetainedTypes, Key::Imports] {
                for listed in node.children(key).filter(|listed| listed.kind() != Kind::Subprogram)
                {
                    unit.items.extend(self.item(listed.child(Key::Var).unwrap_or(listed)));
                }
            }
            unit.macros = self.macros(node);
            for owned in node.children(Key::Subprograms).chain([node]) {
                self.units.indices.insert(owned.id(), self.program.units.len());
            }
            self.program.units.push(unit);
        }
    }

    fn macros(&mut self, unit: Node<'m>) -> Vec<Macro<'m>> {
        let mut macros = Vec::new();
        let mut open = vec![(unit.id(), unit.children(Key::Macros))];
        let mut entered = FxHashSet::default();
        while let Some((file, steps)) = open.last_mut() {
            if macros.len() > MOST_MACRO_STEPS {
                self.warnings.insert(format!(
                    "a unit has over {MOST_MACRO_STEPS} macro directives; leaving them out"
                ));
                return Vec::new();
            }
            let Some(step) = steps.next() else {
                entered.remove(file);
                open.pop();
                macros.extend(open.last().map(|_| Macro::Leave));
                continue;
            };
            let (line, name) = (super::items::number(step, Key::Line), text(step, Key::Name));
            match step.kind() {
                Kind::MacroFile if entered.insert(step.id()) => {
                    macros.push(Macro::Enter { line, file: self.file_of(step) });
                    open.push((step.id(), step.children(Key::Nodes)));
                }
                Kind::Macro if step.word(Key::Type) == Some("DW_MACINFO_undef") => {
                    macros.push(Macro::Undefine { line, name });
                }
                Kind::Macro => {
                    macros.push(Macro::Define { line, name, value: text(step, Key::Value) })
                }
                _ => {}
            }
        }
        macros
    }
}
