//! Numbers and prints the metadata that was added after reading.

use super::{Edit, put};
use crate::ll::{DebugFormat, LlFile};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use varloc_expr::Expr;
use varloc_ir::{DebugLoc, Kind, MdId, Metadata, Node, Value};

pub(super) struct NewNodes<'p> {
    file: &'p LlFile<'p>,
    metadata: &'p Metadata<'p>,
    /// The number of each new node. Expressions and the lists of named metadata have none.
    numbers: Vec<Option<u64>>,
    /// In a file older than inline expressions, the number of each.
    expression_numbers: FxHashMap<&'p Expr, u64>,
    new_expressions: Vec<&'p Expr>,
}

impl<'p> NewNodes<'p> {
    pub(super) fn new(file: &'p LlFile<'p>, format: DebugFormat) -> Self {
        let metadata = &file.program.module.metadata;
        let old = || metadata.nodes().take(file.node_count);
        let mut free = old().filter_map(Node::number).max().map_or(0, |last| u64::from(last) + 1)..;
        let lists = &metadata.named_lists()[file.named_count..];
        let numbers = metadata.nodes().skip(file.node_count).map(|node| {
            let is_list = lists.iter().any(|&(_, list)| list == node.id());
            if is_list || node.kind() == Kind::Expression { None } else { free.next() }
        });
        let numbers = numbers.collect();

        let (mut expression_numbers, mut new_expressions) = (FxHashMap::default(), Vec::new());
        if format == DebugFormat::Intrinsics
            && file.bodies.iter().any(|text| text.has_numbered_expressions)
            && !file.bodies.iter().any(|text| text.has_inline_expressions)
        {
            let numbered =
                |node: Node| Some((metadata.expr(node.id())?, u64::from(node.number()?)));
            expression_numbers.extend(old().filter_map(numbered));
            let bodies = file.program.bodies.iter();
            let records = bodies.flat_map(|body| body.all_records().map(|id| body.record(id)));
            for expression in records.filter_map(|record| record.expression.as_ref()) {
                expression_numbers.entry(expression).or_insert_with(|| {
                    new_expressions.push(expression);
                    free.next().unwrap_or_default()
                });
            }
        }
        NewNodes { file, metadata, numbers, expression_numbers, new_expressions }
    }

    /// How to refer to a node: by number, or else by writing it out.
    pub(super) fn name(&self, id: MdId) -> Cow<'p, str> {
        let node = self.metadata.node(id);
        let new = id.index().checked_sub(self.file.node_count).map(|index| self.numbers[index]);
        match (new.unwrap_or(node.number().map(u64::from)), new) {
            (Some(number), _) => format!("!{number}").into(),
            (None, Some(_)) => {
                self.metadata.expr(id).map_or("!{}".into(), |it| it.to_string().into())
            }
            (None, None) if node.is_distinct() => format!("distinct {}", self.written(node)).into(),
            (None, None) => self.written(node).into(),
        }
    }

    pub(super) fn expression_number(&self, expression: &Expr) -> Option<u64> {
        self.expression_numbers.get(expression).copied()
    }

    /// Extends the named lists that the file has, and appends the rest.
    pub(super) fn edits(&self, newline: &str) -> Vec<Edit> {
        let (mut edits, mut text) = (Vec::new(), String::new());
        let (old, new) = self.metadata.named_lists().split_at(self.file.named_count);
        let mut names: Vec<_> = Vec::new();
        for &(name, _) in new {
            if names.contains(&name) {
                continue;
            }
            names.push(name);
            let lists = new.iter().filter(|list| list.0 == name).map(|it| self.metadata.node(it.1));
            let added: Vec<_> =
                lists.flat_map(Node::elements).map(|it| self.value(it, true)).collect();
            let added = added.join(", ");
            match old.iter().rfind(|list| list.0 == name).map(|list| self.metadata.node(list.1)) {
                Some(list) => {
                    let brace = list.span().end as usize - 1;
                    let comma =
                        if list.elements().is_empty() || added.is_empty() { "" } else { ", " };
                    edits.push((brace..brace, format!("{comma}{added}")));
                }
                None => put!(text, "!{name} = !{{{added}}}{newline}"),
            }
        }
        for (node, number) in self.metadata.nodes().skip(self.file.node_count).zip(&self.numbers) {
            if let Some(number) = number {
                let distinct = if node.is_distinct() { "distinct " } else { "" };
                put!(text, "!{number} = {distinct}{}{newline}", self.contents(node));
            }
        }
        for expression in &self.new_expressions {
            put!(text, "!{} = {expression}{newline}", self.expression_numbers[expression]);
        }
        if !text.is_empty() {
            let end = self.file.text.len();
            let gap = if self.file.node_count == 0 || !self.file.text.ends_with('\n') {
                newline
            } else {
                ""
            };
            edits.push((end..end, format!("{gap}{text}")));
        }
        edits
    }

    fn written(&self, node: Node) -> &'p str {
        &self.file.text[node.span().range()]
    }

    fn contents(&self, node: Node) -> String {
        if let Some(location) = self.metadata.location(node.id()) {
            return self.location(location);
        }
        let is_tuple = node.kind() == Kind::Tuple;
        let fields = node.keys().iter().zip(node.elements()).map(|(key, value)| match is_tuple {
            true => self.value(value, true),
            false => format!("{}: {}", key.name(), self.value(value, false)),
        });
        let fields = fields.collect::<Vec<_>>().join(", ");
        if is_tuple {
            format!("!{{{fields}}}")
        } else {
            format!("!{}({fields})", node.kind().name())
        }
    }

    fn location(&self, location: &DebugLoc) -> String {
        let DebugLoc { line, column, scope, inlined_at, atom_group, atom_rank } = *location;
        let mut out =
            format!("!DILocation(line: {line}, column: {column}, scope: {}", self.name(scope));
        if let Some(call) = inlined_at {
            put!(out, ", inlinedAt: {}", self.name(call));
        }
        if atom_group != 0 {
            put!(out, ", atomGroup: {atom_group}, atomRank: {atom_rank}");
        }
        out + ")"
    }

    /// In a tuple, an integer needs a type and a string a `!`.
    fn value(&self, value: &Value, in_tuple: bool) -> String {
        let prefix = |text| if in_tuple { text } else { "" };
        match value {
            Value::Null => "null".to_owned(),
            Value::Node(id) => self.name(*id).into_owned(),
            Value::Int(number) => format!("{}{number}", prefix("i32 ")),
            Value::WideInt(digits) => format!("{}{digits}", prefix("i128 ")),
            Value::Bool(truth) => format!("{}{truth}", prefix("i1 ")),
            Value::Word(word) => (*word).to_owned(),
            Value::Constant(constant) => format!("{} {}", constant.ty(), constant.value()),
            Value::String(bytes) => {
                let mut out = format!("{}\"", prefix("!"));
                for &byte in bytes.iter() {
                    match byte {
                        b' '..=b'~' if byte != b'"' && byte != b'\\' => out.push(byte.into()),
                        _ => put!(out, "\\{byte:02X}"),
                    }
                }
                out + "\""
            }
        }
    }
}
