//! Gives gdb the same commands with our DWARF and with LLVM's, and compares its answers.

use super::Pair;
use super::samples::{Language, Sample};
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::workspace::testdata;
use anyhow::{Result, bail, ensure};
use std::fs;
use std::path::Path;

/// Asks each question in the sample's `.gdb` file. None needs the program to run.
pub(super) fn compare(pair: &Pair, sample: &Sample) -> Result<()> {
    let mut scripts = vec![match sample.language {
        _ if sample.flags.contains(&"-gline-tables-only") => return Ok(()),
        Language::C => "units/types.gdb",
        Language::Cpp => "units/classes.gdb",
        Language::Rust => "units/enums.gdb",
    }];
    scripts.extend(sample.flags.contains(&"-fdebug-macro").then_some("units/macros.gdb"));
    let mut questions = String::new();
    for script in scripts {
        questions += &fs::read_to_string(testdata(script))?;
    }
    let answers = |program| answers(program, sample.language, &questions);
    let (peer, ours) = (answers(&pair.peer)?, answers(&pair.ours)?);
    ensure!(peer.len() == ours.len(), "gdb stopped early on {}", pair.ours.display());
    for ((question, peer), ours) in questions.lines().zip(&peer).zip(&ours) {
        if peer != ours || ours.is_empty() {
            bail!(
                "{}: `{question}` gives\n{ours}but with LLVM's DWARF\n{peer}",
                pair.ours.display()
            );
        }
    }
    Ok(())
}

/// What gdb prints for each line. An error goes to the other stream, and leaves an empty answer.
fn answers(program: &Path, language: Language, questions: &str) -> Result<Vec<String>> {
    // gdb takes the language from `main`, and a library has none.
    let setup = (language == Language::Rust).then_some("set language rust");
    let questions = questions.lines().flat_map(|question| [question, "echo \\f"]);
    let commands: Vec<_> = setup.into_iter().chain(questions).collect();
    let printed = Gdb.on(program).without_running().run(&commands)?;
    let printed = printed.replace(&*program.to_string_lossy(), "the program");
    Ok(printed.split('\x0c').map(String::from).collect())
}
