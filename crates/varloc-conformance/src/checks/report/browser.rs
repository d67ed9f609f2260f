//! Loads pages in headless Chromium, where a scenario of `drive.js` uses each.

use crate::Context;
use crate::harness::corpus::Unit;
use crate::harness::machine::Mode;
use crate::harness::tools::{self, CHROMIUM, CLANG, CommandExt};
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DRIVER: &str = include_str!("drive.js");

/// Edits to the sample's MIR, in LLVM's escapes. `drive.js` expects the results.
const AWKWARD_NAMES: [(&str, &str); 5] = [
    (r#"name: "byte""#, r#"name: "</script>""#),
    (r#"name: "count""#, r#"name: "<!--<script>""#),
    (r#"name: "sum""#, r#"name: "\22'&amp;\5C\E2\80\A8gr\C3\B6\C3\9Fe""#),
    (r#"name: "clamp""#, r#"name: "<img src=x onerror=alert(1)>""#),
    (r#"name: "checksum""#, r#"name: "operator<< & #1=%""#),
];
const FILE: &str = r#"filename: "sample.c""#;

pub(crate) fn page(context: &Context) -> Result<()> {
    let scratch = context.scratch("report-page")?;
    let sample = fs::read_to_string(testdata("sample/sample.mir"))?;
    let source = fs::read_to_string(testdata("sample/sample.c"))?;
    let awkward =
        AWKWARD_NAMES.iter().fold(sample.clone(), |mir, (old, new)| mir.replace(old, new));
    let commented = source.replace("log_value(byte);", "log_value(byte); // </script><!-- &lt;");
    fs::write(scratch.join("<b>&.c"), format!("\u{feff}{}", commented.replace('\n', "\r\n")))?;
    let embedded = format!(r#"filename: "absent.c", source: "{}""#, source.replace('\n', r"\0A"));
    let variants = [
        ("awkward", awkward.replace(FILE, r#"filename: "<b>&.c""#)),
        ("embedded", sample.replace(FILE, &embedded)),
        ("missing", sample.replace(FILE, r#"filename: "absent.c""#)),
    ];

    let large = Unit::compile_all(&[context.sources.lua.join("lvm.c")], Mode::ARM, &context.cache)?;
    let with_code = |mir: PathBuf, code: PathBuf| vec![mir, "--code".into(), code];
    let large = with_code(large[0].mir.clone(), large[0].peer.clone());
    let sample = with_code(testdata("sample/sample.mir"), testdata("sample/sample.o"));
    let [ours, theirs] = ["ours", "theirs"].map(|it| scratch.join(it));
    for (mut compiler, output) in [(context.plugin()?.cc(), &ours), (Command::new(CLANG), &theirs)]
    {
        compiler.args(["-g", "-O2"]).args(["why/work.c", "why/main.c"].map(testdata));
        compiler.arg("-o").arg(output).read()?;
    }
    let mut reports = vec![
        (large, vec!["large", "search", "laptop", "narrow"]),
        (sample, vec!["links"]),
        (vec![ours, "--against".into(), theirs], vec!["binary"]),
    ];
    for (name, text) in variants {
        let mir = scratch.join(format!("<i>{name}.mir"));
        fs::write(&mir, text)?;
        reports.push((with_code(mir, testdata("sample/sample.o")), vec![name]));
    }
    reports.par_iter().try_for_each(|(inputs, scenarios)| {
        let mut varloc = Command::new(&context.varloc);
        let html = varloc.arg("report").args(inputs).arg("--html=-").read_without_warnings()?;
        scenarios.iter().try_for_each(|name| drive(&html, name, &scratch))
    })
}

fn drive(html: &str, scenario: &str, directory: &Path) -> Result<()> {
    let page = directory.join(format!("{scenario}.html"));
    fs::write(&page, format!("{html}<script>{DRIVER}\ndrive('{scenario}');</script>"))?;
    let window = match scenario {
        "laptop" => "1366,625",
        "narrow" => "500,800",
        _ => "1400,1000",
    };
    let document = render(&page, window)?;
    let verdict = document.split(r#"<pre id="verdict">"#).nth(1).unwrap_or("did not finish");
    let verdict = verdict.split("</pre>").next().unwrap_or_default();
    ensure!(verdict.starts_with("passed"), "{}: {verdict}", page.display());
    println!("  {scenario}: {verdict}");
    Ok(())
}

/// The document once its scripts have run.
fn render(page: &Path, window: &str) -> Result<String> {
    let profile = tempfile::tempdir()?;
    let mut chromium = Command::new(CHROMIUM);
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args([
        "--disable-sync",
        &format!("--window-size={window}"),
        "--virtual-time-budget=10000",
    ]);
    // Chromium's sandbox refuses to start as root.
    chromium.args(tools::is_root()?.then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.arg("--dump-dom").arg(page).read()
}
