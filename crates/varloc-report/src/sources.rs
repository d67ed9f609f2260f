//! The source files that a module names.

use crate::model::SourceLine;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::path::Path;
use varloc_ir::{Key, Kind, MdId, Metadata, Node};

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct SourceFile {
    pub(crate) path: String,
    /// The text, if the compiler put it in the module.
    #[serde(skip)]
    pub(crate) embedded: Option<String>,
    /// The digest of what was compiled, in hexadecimal.
    #[serde(skip)]
    pub(crate) md5: Option<String>,
}

pub(crate) struct Files {
    list: Vec<SourceFile>,
    by_node: FxHashMap<MdId, usize>,
}

impl Files {
    pub(crate) fn new(metadata: &Metadata<'_>) -> Files {
        let mut files = Files { list: Vec::new(), by_node: FxHashMap::default() };
        let mut by_path = FxHashMap::default();
        for node in metadata.nodes().filter(|node| node.kind() == Kind::File) {
            let text = |key| node.string(key).filter(|it| !it.is_empty()).map(String::from);
            let [directory, name] = [Key::Directory, Key::Filename].map(text);
            let path = Path::new(&directory.unwrap_or_default()).join(name.unwrap_or_default());
            let index = *by_path.entry(path).or_insert_with_key(|path| {
                let path = path.strip_prefix(".").unwrap_or(path).display().to_string();
                files.list.push(SourceFile { path, embedded: None, md5: None });
                files.list.len() - 1
            });
            let file = &mut files.list[index];
            let is_md5 = node.word(Key::ChecksumKind) == Some("CSK_MD5");
            file.md5 = file.md5.take().or(text(Key::Checksum).filter(|_| is_md5));
            file.embedded = file.embedded.take().or(text(Key::Source));
            files.by_node.insert(node.id(), index);
        }
        files
    }

    pub(crate) fn declaration(&self, node: Node<'_>) -> SourceLine {
        SourceLine { file: self.of(node), line: node.uint(Key::Line).unwrap_or(0) }
    }

    pub(crate) fn location(&self, metadata: &Metadata<'_>, location: Option<MdId>) -> SourceLine {
        location.and_then(|it| metadata.location(it)).map_or_else(SourceLine::default, |at| {
            SourceLine { file: self.of(metadata.node(at.scope)), line: at.line.into() }
        })
    }

    pub(crate) fn into_list(self) -> Vec<SourceFile> {
        self.list
    }

    fn of(&self, node: Node<'_>) -> Option<usize> {
        self.by_node.get(&node.reference(Key::File)?).copied()
    }
}
