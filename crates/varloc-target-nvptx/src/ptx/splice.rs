//! Writes a file back with other debug sections, and the labels and files that those need.

use super::Module;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The changes to one file. Its instructions stay as they are.
#[derive(Debug)]
pub struct Splice<'m> {
    module: &'m Module<'m>,
    /// New labels, by the byte offset that they go before.
    labels: BTreeMap<usize, String>,
    files: Vec<(u32, String)>,
}

impl<'m> Splice<'m> {
    /// No change yet.
    pub fn new(module: &'m Module<'m>) -> Self {
        Splice { module, labels: BTreeMap::new(), files: Vec::new() }
    }

    /// A label before an instruction of the module's function with this index, or at its end.
    /// One is added if the file has none there.
    ///
    /// # Panics
    ///
    /// If there is no such function.
    pub fn label(&mut self, function: usize, instruction: usize) -> String {
        let code = &self.module.functions[function];
        let labels = &code.labels[code.labels.partition_point(|label| label.at < instruction)..];
        let mut here =
            labels.iter().take_while(|it| it.at == instruction).filter(|it| !it.is_nested);
        // The assembler gives the outermost labels the bounds of the whole function.
        let next = code.instructions.get(instruction);
        if let Some(label) = if next.is_some() { here.next() } else { here.last() } {
            return label.name.to_owned();
        }
        let name = || format!("$L__varloc{function}_{instruction}");
        self.labels.entry(next.map_or(code.end, |it| it.start)).or_insert_with(name).clone()
    }

    /// The number of a source file. A `.file` directive is added if there is none.
    pub fn file(&mut self, path: &str) -> u32 {
        // `ptxas` has no way to read these in a string.
        let path = path.replace(|it: char| it == '"' || it.is_control(), "_");
        let known = || self.module.files.iter().chain(&self.files);
        if let Some(&(number, _)) = known().find(|(_, known)| *known == path) {
            return number;
        }
        let number = known().map(|&(number, _)| number).max().unwrap_or(0).saturating_add(1);
        self.files.push((number, path));
        number
    }

    /// The file with the text `sections` in place of its debug sections.
    pub fn finish(self, sections: &str) -> String {
        let Module { text, plain_target, debug_sections, .. } = self.module;
        let option = plain_target.filter(|_| !sections.is_empty());
        let mut edits: Vec<_> =
            option.map(|at| (at..at, ", debug".to_owned())).into_iter().collect();
        edits.extend(debug_sections.iter().map(|section| (section.span.clone(), String::new())));
        edits.extend(self.labels.iter().map(|(&at, label)| {
            let line = text[..at].trim_end_matches([' ', '\t']).len();
            (
                line..line,
                format!("{}{label}:\n", if text[..line].ends_with('\n') { "" } else { "\n" }),
            )
        }));
        edits.sort_by_key(|(span, _)| span.start);

        let mut out = String::with_capacity(text.len() + sections.len());
        let mut done = text.len() - text.trim_start_matches('\u{feff}').len();
        for (span, replacement) in edits {
            out.push_str(&text[done..span.start.max(done)]);
            out.push_str(&replacement);
            done = span.end;
        }
        out.push_str(&text[done..]);
        if !out.ends_with('\n') {
            out.push('\n');
        }
        for (number, path) in &self.files {
            // `ptxas` takes only ASCII.
            let escaped = path.bytes().map(|byte| match byte {
                b'\\' => "\\\\".to_owned(),
                128.. => format!("\\{byte:o}"),
                _ => char::from(byte).into(),
            });
            writeln!(out, "\t.file\t{number} \"{}\"", escaped.collect::<String>()).ok();
        }
        out.replace("\r\n", "\n") + sections
    }
}
