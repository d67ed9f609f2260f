//! The report as one page that needs no other file.
//!
//! The page's code is in `page/`. Its data is JSON in which rows are arrays and texts are numbers,
//! with an element for each function, so that only the function in view is parsed. `page/data.js`
//! reads it.

use crate::Report;
use crate::model::{FunctionReport, Gap, SourceLine, State};
use crate::sources::SourceFile;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const BODY: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPTS: [&str; 9] = [
    include_str!("page/data.js"),
    include_str!("page/dom.js"),
    include_str!("page/search.js"),
    include_str!("page/functions.js"),
    include_str!("page/variables.js"),
    include_str!("page/lanes.js"),
    include_str!("page/code.js"),
    include_str!("page/answer.js"),
    include_str!("page/main.js"),
];

/// How many lines of source are shown before and after each that the report names.
const CONTEXT_LINES: u64 = 12;

impl Report {
    /// The report as a page of HTML that needs no other file.
    ///
    /// `read_source` is asked for each source file that the page shows and the module does not
    /// embed, by the path that the module gives it.
    pub fn to_html(&self, title: &str, read_source: impl Fn(&Path) -> Option<Vec<u8>>) -> String {
        let _span = tracing::info_span!("page").entered();
        let files = self.files.iter().zip(self.named_lines());
        let files: Vec<_> = files.map(|(file, named)| source(file, &named, &read_source)).collect();
        let functions = self.functions.iter().map(|it| {
            let counts = (it.instructions.len(), it.variables.len());
            let coverage = (it.coverage, it.against.or(it.object.map(|it| it.coverage)));
            let names: BTreeSet<_> = it.variables.iter().map(|it| &it.name).collect();
            let inlined: BTreeSet<_> = it.inlined.iter().map(|it| &it.function).collect();
            let address = it.address.map(|it| it.to_string());
            let size = it.instructions.last().map_or(0, |it| it.offset + it.size);
            json!([
                it.name,
                it.title(),
                it.declared,
                counts,
                coverage,
                names,
                inlined,
                (address, size),
                lines(it)
            ])
        });
        let summary = json!({
            "title": title,
            "unit": self.unit,
            "coverage": self.coverage,
            "object": self.against.as_ref().map(|it| it.coverage).or(self.object.map(|it| it.coverage)),
            "against": self.against.as_ref().map(|it| &it.name),
            "binary": self.is_of_binary,
            "warnings": self.warnings,
            "files": files,
            "functions": functions.collect::<Vec<_>>(),
        });
        let details: String = (self.functions.par_iter().enumerate())
            .map(|(index, function)| element(&format!("function-{index}"), &details(function)))
            .collect();
        let (page, summary) = (BODY.replace("/* page.css */", STYLE), element("summary", &summary));
        format!("{page}{summary}{details}<script>\n{}</script>\n", SCRIPTS.join("\n"))
    }

    /// For each file, the lines that have code or declare something.
    fn named_lines(&self) -> Vec<BTreeSet<u64>> {
        let mut lines = vec![BTreeSet::new(); self.files.len()];
        for function in &self.functions {
            let named = (function.instructions.iter().map(|it| it.source))
                .chain(function.variables.iter().map(|it| it.declared))
                .chain(function.inlined.iter().map(|it| it.call))
                .chain([function.declared]);
            for SourceLine { file, line } in named {
                file.map(|file| lines[file].insert(line));
            }
        }
        lines
    }
}

/// For each file, the lines at which the function has code, in any of its frames.
fn lines(function: &FunctionReport) -> BTreeMap<usize, BTreeSet<u64>> {
    let (own, calls) = (
        function.instructions.iter().map(|it| it.source),
        function.inlined.iter().map(|it| it.call),
    );
    let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
    for SourceLine { file, line } in own.chain(calls).filter(|it| it.line > 0) {
        file.map(|file| lines.entry(file).or_default().insert(line));
    }
    lines
}

/// With no `<` in it, no text of the user's can end the element or open a comment.
fn element(id: &str, data: &Value) -> String {
    let text = data.to_string().replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{text}</script>\n")
}

fn source(
    file: &SourceFile,
    named: &BTreeSet<u64>,
    read: impl Fn(&Path) -> Option<Vec<u8>>,
) -> Value {
    if named.is_empty() {
        return Value::Null;
    }
    let embedded = file.embedded.clone().map(String::into_bytes);
    let Some(bytes) = embedded.or_else(|| read(Path::new(&file.path))) else {
        return json!({ "path": file.path, "status": "missing", "lines": {} });
    };
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    let is_compiled = |bytes: &[u8]| {
        let digest = format!("{:x}", md5::compute(bytes));
        file.md5.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(&digest))
    };
    // A checkout may have changed the line endings.
    let is_same = file.embedded.is_some()
        || is_compiled(&bytes)
        || is_compiled(text.replace("\r\n", "\n").as_bytes());
    let is_near = |&(line, _): &(u64, &str)| {
        named
            .range(line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES))
            .next()
            .is_some()
    };
    let lines: BTreeMap<_, _> = (1..).zip(text.lines()).filter(is_near).collect();
    json!({ "path": file.path, "status": if is_same { "found" } else { "changed" }, "lines": lines })
}

fn details(function: &FunctionReport) -> Value {
    let (mut texts, mut numbers) = (Vec::new(), FxHashMap::default());
    let mut number = |text| {
        *numbers.entry(text).or_insert_with(|| {
            texts.push(text);
            texts.len() - 1
        })
    };
    let instructions: Vec<_> = (function.instructions.iter())
        .map(|it| (it.offset, number(&it.text), it.source.file, it.source.line, it.inlined))
        .collect();
    let (mut states, mut variables) = (Vec::new(), Vec::new());
    for it in &function.variables {
        let mut spans = Vec::new();
        for span in &it.spans {
            let (state, detail) = match span.state {
                State::Located { kind, ref location } => (json!(kind), Some(number(location))),
                State::Missing(gap) => match gap {
                    Gap::Overwritten { instruction } => (json!("overwritten"), Some(instruction)),
                    Gap::LostAtJoin { block } => (json!("lost_at_join"), Some(block)),
                    Gap::Dropped { instruction } => (json!("dropped"), instruction),
                    Gap::Unassigned => (json!("unassigned"), None),
                    Gap::Ended { instruction } => (json!("ended"), Some(instruction)),
                    Gap::Later { instruction } => (json!("later"), Some(instruction)),
                    Gap::Moved => (json!("moved"), None),
                    Gap::Stale { instruction } => (json!("stale"), Some(instruction)),
                },
            };
            let state = states.iter().position(|it| *it == state).unwrap_or_else(|| {
                states.push(state);
                states.len() - 1
            });
            spans.push((span.start, span.end - span.start, state, detail));
        }
        let (declared, coverage) = (it.declared, (it.coverage.located, it.coverage.in_scope));
        variables.push((
            &it.name,
            declared.file,
            declared.line,
            it.inlined,
            coverage,
            spans,
            it.against,
            &it.passes,
        ));
    }
    let blocks = function.blocks.iter().map(|it| (it.number, it.start, it.end, &it.predecessors));
    json!({
        "texts": texts,
        "states": states,
        "instructions": instructions,
        "blocks": blocks.collect::<Vec<_>>(),
        "inlined": function.inlined,
        "variables": variables,
    })
}
