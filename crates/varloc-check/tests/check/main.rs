//! Pairs of functions, and what the check must say of them.

mod behaviour;
mod random;
mod variables;

use varloc_check::{FunctionReport, Options, Report};

/// A function `@f` around a body. In its records, `@x`, `@y` and `@inner` are 32-bit variables.
fn module(layout: &str, body: &str) -> String {
    let line = |line: &str| match line.trim() {
        "" => String::new(),
        label if label.ends_with(':') => format!("{label}\n"),
        record if record.starts_with('#') => {
            let record = record.replace("@x", "!10").replace("@y", "!11").replace("@inner", "!12");
            format!("  {}, !20)\n", record.strip_suffix(')').unwrap())
        }
        located if located.contains("!dbg") => format!("  {located}\n"),
        instruction => format!("  {instruction}, !dbg !20\n"),
    };
    let body: String = body.split([';', '\n']).map(line).collect();
    let frame = include_str!("frame.ll");
    format!("target datalayout = \"{layout}\"\n{}", frame.replace("BODY\n", &body))
}

fn check_texts(before: &str, after: &str, options: &Options) -> Report {
    let [before, after] = [before, after].map(|it| varloc_text::read_ll(it).unwrap());
    varloc_check::check(&before.program, &after.program, options).unwrap()
}

fn check_on(layout: &str, before: &str, after: &str) -> FunctionReport {
    let [before, after] = [before, after].map(|it| module(layout, it));
    check_texts(&before, &after, &Options::default()).functions.remove(0)
}
