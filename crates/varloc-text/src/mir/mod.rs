//! MIR files: an IR module and its machine functions, each a YAML document.

mod body;
mod call_sites;
mod documents;
mod edit;
mod forms;
mod function;
mod nodes;
mod operand;
mod printed;
mod syntax;
mod yaml;

pub use edit::{DebugOperand, DebugValue, InsertAt, MirEdits};

use crate::error::{ParseError, Result};
use crate::metadata::{MetadataReader, Numbering};
use crate::{content_start, module, outline, records};
use forms::Forms;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use varloc_ir::machine::MachineFunction;
use varloc_ir::outline::{Bodies, Outline};
use varloc_ir::{DebugRecord, Linkage, MdId, Module};

/// A MIR file, as read by [`read_mir`].
#[derive(Debug)]
pub struct MirFile<'a> {
    /// The IR module; empty if the file has none.
    pub module: Module<'a>,
    /// The machine functions, in file order.
    pub functions: Vec<MachineFunction<'a>>,
    text: &'a str,
    numbering: Numbering,
    module_end: usize,
    /// Whether the IR has no records, and so may have `llvm.dbg` calls.
    has_debug_calls: bool,
    layouts: Vec<function::Layout>,
}

/// Reads a MIR file. Functions are read in parallel, on the current rayon pool.
///
/// Every node, block and frame object that is referred to exists, and no scope, inlined call or
/// base type leads back to itself. Whether a node is of the kind that its use needs is not checked.
pub fn read_mir(text: &str) -> std::result::Result<MirFile<'_>, ParseError> {
    let documents = documents::split(text, content_start(text)?)?;
    let module_text = documents.module.unwrap_or_default();
    let mut metadata = MetadataReader::default();
    let read_module = || module::read(text, module_text.clone(), &mut metadata);
    // Errors are collected too, so that the first in the file is reported whatever the threads do.
    let count = documents.functions.len();
    let read_functions = || -> Vec<Result<_>> {
        let documents = documents.functions.into_par_iter();
        documents
            .map_init(Forms::new, |forms, document| {
                let _span = tracing::trace_span!("function").entered();
                function::read(text, document, forms)
            })
            .collect()
    };
    let (module, read) = rayon::join(
        || tracing::info_span!("module").in_scope(read_module),
        || tracing::info_span!("functions", count).in_scope(read_functions),
    );
    let mut module = module?;

    let by_name: FxHashMap<&str, usize> =
        module.functions.iter().enumerate().map(|(index, it)| (&*it.name, index)).collect();
    let (mut functions, mut layouts, mut own_nodes) = (Vec::new(), Vec::new(), Vec::new());
    for read in read {
        let function::ReadFunction { mut function, nodes, layout } = read?;
        own_nodes.push(nodes.commit(text, &mut metadata)?);
        function.ir_function = by_name.get(&*function.name).copied();
        function.subprogram = function.ir_function.and_then(|it| module.functions[it].subprogram);
        functions.push(function);
        layouts.push(layout);
    }
    let resolved = (functions.par_iter_mut().zip(&own_nodes))
        .map(|(function, own)| nodes::resolve(text, function, own, &metadata.numbering));
    resolved.find_first(Result::is_err).transpose()?;
    let (store, numbering) = metadata.finish(text)?;
    module.metadata = store;
    let module_end = module_text.end;
    let has_debug_calls = memchr::memmem::find(&text.as_bytes()[module_text], b"#dbg_").is_none();
    Ok(MirFile { module, functions, text, numbering, module_end, has_debug_calls, layouts })
}

impl<'a> MirFile<'a> {
    /// The text that was read, which every span indexes.
    pub fn text(&self) -> &'a str {
        self.text
    }

    fn ir_body(&self, function: &MachineFunction) -> varloc_ir::Span {
        function.ir_function.and_then(|index| self.module.functions[index].body).unwrap_or_default()
    }

    /// Fails unless each function that the module defines has a machine function.
    ///
    /// That is so in llc's output unless it was cut between two documents. A file written by hand
    /// may leave functions out.
    pub fn check_complete(&self) -> std::result::Result<(), ParseError> {
        let mut has_code = vec![false; self.module.functions.len()];
        for index in self.functions.iter().filter_map(|function| function.ir_function) {
            has_code[index] = true;
        }
        for (function, has_code) in self.module.functions.iter().zip(has_code) {
            let is_compiled = function.linkage != Linkage::AvailableExternally;
            if let Some(body) = function.body.filter(|_| is_compiled && !has_code) {
                let name = &function.name;
                let message = format!("`{name}` has no machine function: is the file cut short?");
                return Err(ParseError::at(self.text, body.range().start - 1, message));
            }
        }
        Ok(())
    }
}

/// Offsets are those of the text.
impl Bodies for MirFile<'_> {
    fn outline(&self, function: &MachineFunction) -> Cow<'_, Outline<'_>> {
        let body = self.ir_body(function);
        Cow::Owned(outline::read(self.text, body, &self.module.metadata, &self.numbering))
    }

    fn locations(&self, function: &MachineFunction) -> Vec<(usize, MdId)> {
        records::locations(self.text, self.ir_body(function), &self.numbering)
    }

    fn mentions(&self, function: &MachineFunction) -> Vec<(MdId, usize)> {
        let mark = if self.has_debug_calls { "@llvm.dbg." } else { "#dbg_" };
        records::mentions(self.text, self.ir_body(function), mark, &self.numbering)
    }

    fn debug_records(
        &self,
        function: &MachineFunction,
        offsets: &mut dyn Iterator<Item = usize>,
    ) -> Vec<DebugRecord> {
        let metadata = &self.module.metadata;
        records::read(self.text, self.ir_body(function), offsets, metadata, &self.numbering)
    }

    fn load_before(&self, record: &DebugRecord) -> Option<MdId> {
        records::load_before(self.text, record.offset, &self.numbering)
    }
}
