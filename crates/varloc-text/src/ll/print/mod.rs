//! Prints a file: its own text wherever nothing has changed, and new text elsewhere.

mod body;
mod inst;
mod metadata;
mod names;
mod record;
mod value;

pub(super) use value::type_name;

use super::{BodyText, DebugFormat, LlFile};
use body::BodyPrinter;
use metadata::NewNodes;
use names::Names;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_ir::ssa::Body;

/// Appends formatted text to a string, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {
        _ = std::fmt::Write::write_fmt(&mut $out, format_args!($($format)*))
    };
}
use put;

/// What the printers of all bodies share.
struct Context<'p> {
    file: &'p LlFile<'p>,
    format: DebugFormat,
    newline: &'static str,
    /// How `poison` is written. Most files with typed pointers predate it.
    poison: &'static str,
    nodes: NewNodes<'p>,
}

/// New text for a range of the old.
type Edit = (Range<usize>, String);

impl LlFile<'_> {
    /// The module as text, with debug records in this format or else in the file's own.
    pub fn print(&self, format: Option<DebugFormat>) -> String {
        let _span = tracing::info_span!("print").entered();
        let is_crlf = self.text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
        let is_old = self.dialect.typed_pointers && !self.text.contains(" poison");
        let format = format.unwrap_or_else(|| self.own_format());
        let context = Context {
            file: self,
            format,
            newline: if is_crlf { "\r\n" } else { "\n" },
            poison: if is_old { "undef" } else { "poison" },
            nodes: NewNodes::new(self, format),
        };

        let bodies = self.program.bodies.par_iter().zip(&self.bodies);
        let stale =
            bodies.filter(|(body, text)| body.is_changed() || text.needs_conversion(format));
        let (mut edits, names): (Vec<Edit>, Vec<_>) = stale
            .map(|(body, text)| {
                let names = Names::new(body, text);
                let printed = BodyPrinter::new(&context, body, text, &names).print();
                ((text.span.range(), printed), (body, names))
            })
            .unzip();
        if !edits.is_empty() {
            // LLVM rejects an order that does not list each use of a global.
            edits.extend(self.use_orders.iter().map(|it| (it.range(), String::new())));
        }
        edits.extend(context.target());
        edits.extend(context.subprograms());
        edits.extend(context.declarations());
        edits.extend(context.nodes.edits(context.newline));
        edits.sort_by_key(|(range, _)| (range.start, range.end));

        let added: usize =
            edits.iter().map(|(range, new)| new.len().saturating_sub(range.len())).sum();
        let (mut out, mut copied) = (String::with_capacity(self.text.len() + added), 0);
        for (range, new) in edits {
            out.extend([&self.text[copied..range.start], &new]);
            copied = range.end;
        }
        out.push_str(&self.text[copied..]);
        self.renumber_block_addresses(out, &names)
    }

    fn own_format(&self) -> DebugFormat {
        let has_intrinsics = self.bodies.iter().any(|text| text.has_intrinsics);
        let has_records = self.bodies.iter().any(|text| text.has_records);
        match !has_records && (has_intrinsics || self.dialect.typed_pointers) {
            true => DebugFormat::Intrinsics,
            false => DebugFormat::Records,
        }
    }

    fn renumber_block_addresses(&self, text: String, names: &[(&Body, Names)]) -> String {
        let functions = &self.program.module.functions;
        let renamed = names.iter().filter(|(_, names)| names.renames_blocks());
        let renamed: FxHashMap<_, _> =
            renamed.map(|it| (&*functions[it.0.function()].name, it)).collect();
        if renamed.is_empty() {
            return text;
        }
        let (mut out, mut copied) = (String::new(), 0);
        for (function, label) in super::block_address::find(&text) {
            let Some((body, names)) = renamed.get(&*function) else { continue };
            let old = &text[label.clone()];
            let block = body.blocks().iter().find(|&&block| body.block_name(block) == old);
            if let Some(&block) = block.filter(|_| copied <= label.start) {
                put!(out, "{}{}", &text[copied..label.start], names.block(block));
                copied = label.end;
            }
        }
        if copied == 0 { text } else { out + &text[copied..] }
    }
}

impl BodyText<'_> {
    fn needs_conversion(&self, format: DebugFormat) -> bool {
        match format {
            DebugFormat::Records => self.has_intrinsics,
            DebugFormat::Intrinsics => self.has_records,
        }
    }
}

impl Context<'_> {
    fn target(&self) -> Vec<Edit> {
        let (text, module) = (self.file.text, &self.file.program.module);
        let Some([triple, layout]) = &self.file.target else { return Vec::new() };
        let lines = [("datalayout", module.data_layout, layout), ("triple", module.triple, triple)];
        let edit = |(keyword, old, new): (_, Option<&str>, &String)| match old {
            Some(old) => {
                let start = old.as_ptr().addr() - text.as_ptr().addr();
                (start..start + old.len(), new.clone())
            }
            None => {
                let start = text.len() - text.trim_start_matches('\u{feff}').len();
                (start..start, format!("target {keyword} = \"{new}\"{}", self.newline))
            }
        };
        lines.map(edit).into()
    }

    /// Edits the `!dbg` of each function whose subprogram has changed.
    fn subprograms(&self) -> impl Iterator<Item = Edit> {
        let program = &self.file.program;
        program.bodies.iter().zip(&self.file.bodies).filter_map(|(body, text)| {
            let subprogram = program.module.functions[body.function()].subprogram;
            if subprogram == text.subprogram {
                return None;
            }
            let brace = text.span.start as usize - 1;
            let old = text.subprogram.and_then(|old| {
                let old = format!("!dbg {}", self.nodes.name(old));
                self.file.text[..brace].rfind(&old).map(|start| start..start + old.len())
            });
            let mut new =
                subprogram.map_or(String::new(), |it| format!("!dbg {}", self.nodes.name(it)));
            new.extend(old.is_none().then_some(' '));
            Some((old.unwrap_or(brace..brace), new))
        })
    }

    /// The declarations of the intrinsics that are newly called, after the last body.
    fn declarations(&self) -> Option<Edit> {
        let (program, newline) = (&self.file.program, self.newline);
        if self.format == DebugFormat::Records {
            return None;
        }
        let bodies = program.bodies.iter().zip(&self.file.bodies);
        let stale = bodies.filter(|(body, text)| body.is_changed() || text.has_records);
        let records =
            stale.flat_map(|(body, _)| body.all_records().map(|id| &body.record(id).kind));
        let mut needed: Vec<_> = records.map(record::intrinsic).collect();
        needed.sort_unstable();
        needed.dedup();
        let mut text = String::new();
        for (name, count) in needed {
            let name = format!("llvm.dbg.{name}");
            if program.module.functions.iter().all(|function| function.name != name) {
                let mut parameters = vec!["metadata"; count];
                if self.file.dialect.offset_operand && name == "llvm.dbg.value" {
                    parameters.insert(1, "i64");
                }
                put!(text, "{newline}{newline}declare void @{name}({})", parameters.join(", "));
            }
        }
        let end = self.file.bodies.last()?.span.end as usize + 1;
        Some((end..end, text))
    }
}
