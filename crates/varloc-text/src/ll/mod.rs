//! Reads a whole `.ll` file into SSA IR, and records where each item is in the text, for the
//! printer.

mod attributes;
mod block_address;
mod body;
mod call;
mod general;
mod inst;
mod parser;
mod print;
mod record;
mod symbols;
mod types;
mod value;

use crate::error::Result;
use crate::metadata::MetadataReader;
use crate::{ParseError, content_start, module};
use parser::{Nodes, Parser};
use rayon::prelude::*;
use std::borrow::Cow;
use std::ops::Range;
use symbols::Symbols;
use varloc_ir::ssa::{DataLayout, Item, Program, standard_layout};
use varloc_ir::{MdId, Span};

/// A module that was read from text. Change its program, then print it.
///
/// ```
/// let text = "define i32 @f(i32 %x) {\n  %1 = add i32 %x, 1\n  %2 = mul i32 %x, 3\n  ret i32 %2\n}\n";
/// let mut file = varloc_text::read_ll(text)?;
/// assert_eq!(file.print(None), text);
///
/// let body = &mut file.program.bodies[0];
/// let add = body.all_insts().next().unwrap();
/// body.erase(add);
/// assert_eq!(file.print(None), "define i32 @f(i32 %x) {\n  %1 = mul i32 %x, 3\n  ret i32 %1\n}\n");
/// # Ok::<(), varloc_text::ParseError>(())
/// ```
#[derive(Debug)]
pub struct LlFile<'a> {
    /// The parsed program. Its bodies may change, but must stay in their order.
    pub program: Program<'a>,
    text: &'a str,
    bodies: Vec<BodyText<'a>>,
    dialect: Dialect,
    /// The triple and data layout to print in place of the text's own.
    target: Option<[String; 2]>,
    /// The `uselistorder` directives outside functions.
    use_orders: Vec<Span>,
    /// How many nodes and named lists were read; later ones are new.
    node_count: usize,
    named_count: usize,
}

/// The two ways to write debug records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebugFormat {
    /// `#dbg_value(…)`, since LLVM 19.
    Records,
    /// `call void @llvm.dbg.value(…)`.
    Intrinsics,
}

/// The syntax of the LLVM version that wrote the file, which new text must follow.
#[derive(Clone, Copy, Debug, Default)]
struct Dialect {
    typed_pointers: bool,
    /// `llvm.dbg.value` takes an offset, as before LLVM 6.
    offset_operand: bool,
}

/// Where the parts of a function's definition are.
#[derive(Debug, Default)]
struct BodyText<'a> {
    /// What is between the braces.
    span: Span,
    /// What comes after the last item: comments, and the blanks before the brace.
    tail: Span,
    subprogram: Option<MdId>,
    argument_names: Vec<Cow<'a, str>>,
    /// By block id.
    blocks: Vec<BlockText>,
    /// By source.
    items: Vec<ItemText>,
    holes: Vec<Hole>,
    has_records: bool,
    has_intrinsics: bool,
    has_inline_expressions: bool,
    has_numbered_expressions: bool,
}

#[derive(Clone, Debug, Default)]
struct BlockText {
    /// The comments and blank lines before it, and the line of its label.
    lines: Span,
    /// The label without its colon, if it has one.
    label: Option<Span>,
    /// The number that it had, if it has no name.
    number: Option<u32>,
    sources: Range<usize>,
}

#[derive(Clone, Debug)]
struct ItemText {
    /// Where the comments and blank lines before it start.
    lead: u32,
    /// From its indentation to its line's end.
    line: Span,
    /// From the result's name to the last attachment.
    code: Span,
    /// From the opcode to before the attachments.
    core: Span,
    holes: Range<u32>,
}

/// An operand or label in an item's text, which the printer may have to replace.
#[derive(Clone, Copy, Debug)]
struct Hole {
    span: Span,
    kind: HoleKind,
}

/// The holes of each kind are in the order of what they stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum HoleKind {
    Value,
    Block,
    Flags,
    Expression,
}

/// Reads an `.ll` file with its function bodies, which are read in parallel.
pub fn read_ll<'a>(text: &'a str) -> std::result::Result<LlFile<'a>, ParseError> {
    let mut metadata = MetadataReader::default();
    let (module, outline) = tracing::info_span!("module").in_scope(|| {
        module::read_outlined(text, content_start(text)?..text.len(), &mut metadata)
    })?;
    let _span = tracing::info_span!("bodies").entered();
    let symbols = Symbols::new(text, &module, &outline)?;

    let mut program = Program::default();
    let layout = module.data_layout.or_else(|| standard_layout(module.triple?));
    program.layout = data_layout(text, layout.unwrap_or_default())?;
    program.types = symbols.types.clone();
    let mut parser = Parser::new(&symbols, Nodes::Shared(&metadata), 0..text.len());
    for (global, &start) in module.globals.iter().zip(&outline.globals) {
        program.variables.push(parser.variable(start, global.is_definition)?);
    }
    program.constants = parser.body;

    let read = |index: usize, nodes: Nodes<'_, 'a>| {
        let parser = Parser::new(&symbols, nodes, outline.functions[index].range());
        parser.function(index, &module.functions[index])
    };
    let defined = (0..module.functions.len()).filter(|&it| module.functions[it].body.is_some());
    let defined: Vec<_> = defined.collect();
    let results: Vec<_> =
        defined.par_iter().map(|&it| read(it, Nodes::Shared(&metadata))).collect();
    let mut bodies = Vec::with_capacity(defined.len());
    for (index, result) in defined.into_iter().zip(results) {
        // A body with inline nodes adds to the metadata, so it fails above and is read alone.
        let (body, text) = result.or_else(|_| read(index, Nodes::Exclusive(&mut metadata)))?;
        program.bodies.push(body);
        bodies.push(text);
    }
    metadata.check_defined(text)?;

    let (node_count, named_count) = (metadata.store.len(), metadata.store.named_lists().len());
    program.module = module;
    program.module.metadata = metadata.finish(text)?.0;
    block_address::mark_taken(text, &mut program);
    Ok(LlFile {
        program,
        text,
        bodies,
        dialect: symbols.dialect,
        target: None,
        use_orders: outline.use_orders,
        node_count,
        named_count,
    })
}

impl<'a> LlFile<'a> {
    /// The text that was read, which every span indexes.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// Makes it a module for another machine. False if the triple has no [`standard_layout`].
    #[must_use]
    pub fn set_target(&mut self, triple: &str) -> bool {
        let is_plain = triple.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
        let Some(text) = standard_layout(triple).filter(|_| is_plain) else { return false };
        let Ok(layout) = DataLayout::parse(text) else { return false };
        self.program.layout = layout;
        self.target = Some([triple.to_owned(), text.to_owned()]);
        true
    }

    /// The text that an item of the body at this index was read from.
    pub fn span(&self, body: usize, item: impl Into<Item>) -> Option<Span> {
        let source = self.program.bodies.get(body)?.source(item.into())?;
        Some(self.bodies.get(body)?.items.get(source.index())?.code)
    }
}

impl BodyText<'_> {
    fn holes(&self, item: &ItemText) -> &[Hole] {
        &self.holes[item.holes.start as usize..item.holes.end as usize]
    }
}

fn data_layout(text: &str, layout: &str) -> Result<DataLayout> {
    DataLayout::parse(layout).map_err(|part| {
        let offset = part.as_ptr().addr() - text.as_ptr().addr();
        ParseError::at(text, offset, format!("expected numbers in the data layout's `{part}`"))
    })
}
