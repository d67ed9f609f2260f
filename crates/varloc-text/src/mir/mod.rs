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
use documents::Entries;
use forms::Forms;
use function::ReadFunction;
use nodes::{NewNodes, OwnNodes};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use varloc_ir::machine::MachineFunction;
use varloc_ir::outline::{Bodies, Outline};
use varloc_ir::{DebugRecord, Linkage, MdId, Module};

/// A MIR file, as read by [`read_mir`] or [`open_mir`].
#[derive(Debug)]
pub struct MirFile<'a> {
    /// The IR module; empty if the file has none.
    pub module: Module<'a>,
    /// The machine functions, in file order. [`open_mir`] leaves this empty.
    pub functions: Vec<MachineFunction<'a>>,
    text: &'a str,
    numbering: Numbering,
    module_end: usize,
    /// Whether the IR has no records, and so may have `llvm.dbg` calls.
    has_debug_calls: bool,
    sources: Vec<Source<'a>>,
    layouts: Vec<function::Layout>,
}

/// What is known of a function before it is read.
#[derive(Debug)]
struct Source<'a> {
    entries: Entries<'a>,
    name: Cow<'a, str>,
    ir_function: Option<usize>,
    nodes: OwnNodes<'a>,
}

/// A machine function that [`MirFile::read`] can read.
pub struct Unread<'a> {
    /// Its position in the file.
    index: usize,
    /// A thread that had nothing else to do may have read it already.
    ahead: Option<Box<ReadFunction<'a>>>,
}

impl Unread<'_> {
    /// The same function, to be read anew.
    #[must_use]
    pub fn again(&self) -> Self {
        Unread { index: self.index, ahead: None }
    }
}

/// What one thread keeps from one function of a file to the next, to read it faster.
pub struct ReadCache<'a>(Forms<'a>);

impl Default for ReadCache<'_> {
    fn default() -> Self {
        ReadCache(Forms::new())
    }
}

/// Reads a MIR file. Functions are read in parallel, on the current rayon pool.
///
/// Every node, block and frame object that is referred to exists, and no scope, inlined call or
/// base type leads back to itself. Whether a node is of the kind that its use needs is not checked.
pub fn read_mir(text: &str) -> std::result::Result<MirFile<'_>, ParseError> {
    let (mut file, unread) = open(text, false)?;
    let read = |cache: &mut _, it| file.read_with_layout(it, cache);
    let read: Vec<_> = unread.into_par_iter().map_init(ReadCache::default, read).collect();
    (file.functions, file.layouts) = read.into_iter().collect::<Result<_>>()?;
    Ok(file)
}

/// Reads a MIR file's module, and lists its functions in file order.
///
/// A function that is read, used and dropped before the next stays in the processor's cache, and the
/// memory needed is that of the largest.
pub fn open_mir(text: &str) -> std::result::Result<(MirFile<'_>, Vec<Unread<'_>>), ParseError> {
    open(text, true)
}

fn open<'a>(text: &'a str, is_lazy: bool) -> Result<(MirFile<'a>, Vec<Unread<'a>>)> {
    let documents = documents::split(text, content_start(text)?)?;
    let module_text = documents.module.unwrap_or_default();
    let (mut metadata, has_module) = (MetadataReader::default(), AtomicBool::new(false));
    let read_module = || {
        let module = module::read(text, module_text.clone(), &mut metadata);
        has_module.store(true, Ordering::Relaxed);
        module
    };
    let survey = |forms: &mut Forms<'a>, document| {
        let _span = tracing::trace_span!("function").entered();
        let entries = Entries::split(text, document)?;
        let name = function::name(text, &entries)?;
        let mut read = || {
            let mut read = function::read(text, &entries, forms)?;
            read.function.operand_arena.shrink_to_fit();
            Ok(Box::new(read))
        };
        let (scanned, ahead) = match is_lazy.then(|| NewNodes::scan(text, entries.document.clone()))
        {
            Some(Some(nodes)) if has_module.load(Ordering::Relaxed) => (Some(nodes), None),
            // A fault is found again later, so which is reported does not depend on the threads.
            Some(Some(nodes)) => (Some(nodes), read().ok()),
            _ => (None, Some(read()?)),
        };
        Ok((
            Source { entries, name, ir_function: None, nodes: OwnNodes::default() },
            scanned,
            ahead,
        ))
    };
    // Errors are collected too, so that the first in the file is reported whatever the threads do.
    let count = documents.functions.len();
    let survey_all = || -> Vec<Result<_>> {
        documents.functions.into_par_iter().map_init(Forms::new, survey).collect()
    };
    let (module, surveyed) = rayon::join(
        || tracing::info_span!("module").in_scope(read_module),
        || tracing::info_span!("functions", count).in_scope(survey_all),
    );
    let mut module = module?;

    let by_name: FxHashMap<&str, usize> =
        module.functions.iter().enumerate().map(|(index, it)| (&*it.name, index)).collect();
    let (mut sources, mut unread) = (Vec::with_capacity(count), Vec::with_capacity(count));
    for (index, surveyed) in surveyed.into_iter().enumerate() {
        let (mut source, scanned, ahead) = surveyed?;
        if let Some(nodes) = scanned.as_ref().or(ahead.as_ref().map(|it| &it.nodes)) {
            source.nodes = nodes.commit(text, &mut metadata)?;
        }
        source.ir_function = by_name.get(&*source.name).copied();
        sources.push(source);
        unread.push(Unread { index, ahead });
    }
    let (store, numbering) = metadata.finish(text)?;
    module.metadata = store;
    let module_end = module_text.end;
    let has_debug_calls = memchr::memmem::find(&text.as_bytes()[module_text], b"#dbg_").is_none();
    let (functions, layouts) = Default::default();
    let file = MirFile {
        module,
        functions,
        text,
        numbering,
        module_end,
        has_debug_calls,
        sources,
        layouts,
    };
    Ok((file, unread))
}

impl<'a> MirFile<'a> {
    /// The text that was read, which every span indexes.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// Reads a function that [`open_mir`] listed for this file.
    pub fn read(
        &self,
        function: Unread<'a>,
        cache: &mut ReadCache<'a>,
    ) -> std::result::Result<MachineFunction<'a>, ParseError> {
        Ok(self.read_with_layout(function, cache)?.0)
    }

    /// The bytes of text that a function has.
    pub fn length_of(&self, function: &Unread<'a>) -> usize {
        self.sources[function.index].entries.document.len()
    }

    fn read_with_layout(
        &self,
        Unread { index, ahead }: Unread<'a>,
        ReadCache(forms): &mut ReadCache<'a>,
    ) -> Result<(MachineFunction<'a>, function::Layout)> {
        let source = &self.sources[index];
        let ReadFunction { mut function, nodes, layout } = match ahead {
            Some(read) => *read,
            None => function::read(self.text, &source.entries, forms)?,
        };
        (function.name, function.ir_function) = (source.name.clone(), source.ir_function);
        function.subprogram =
            source.ir_function.and_then(|it| self.module.functions[it].subprogram);
        nodes::resolve(self.text, &mut function, &nodes, &source.nodes, &self.numbering)?;
        Ok((function, layout))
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
        for index in self.sources.iter().filter_map(|source| source.ir_function) {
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
