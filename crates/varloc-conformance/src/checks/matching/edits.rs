//! Objects made from a source with one word changed.

use super::{Subject, Verdict};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::fs;

/// Each of these changes the code or the set of functions on every machine.
const CHOSEN: [(&str, &str); 7] = [
    ("x * y + 2.5", "x + y + 2.5"),
    ("x * y + 2.5", "x * y + 3.5"),
    ("return a < b", "return a > b"),
    ("&right", "&left"),
    ("first(x + 2)", "second(x + 2)"),
    ("return ext(x) + 11", "return my_ext(x) + 11"),
    ("int spare(int x)", "int more(int x) { return x; }\nint spare(int x)"),
];

/// Words that can stand for one another.
const ALIKE: [&[&str]; 8] = [
    &["+", "-", "*"],
    &["<", ">", "<=", "!="],
    &["&", "|", "^", "<<", ">>"],
    &["+=", "-="],
    &["ext", "my_ext"],
    &["first", "second"],
    &["left", "right"],
    &["near", "far"],
];

const RANDOM_EDITS: usize = 5;

pub(super) fn judge(subject: &Subject<'_>, scale: usize) -> Result<Vec<(String, Verdict)>> {
    let text = subject.build.text()?;
    let judge = |(index, (what, edited)): (usize, (String, String))| {
        // Not every edit leaves valid C.
        let Ok(made) = subject.build.object(subject.context, &edited) else { return Ok(None) };
        let object = subject.directory.join(format!("edit-{index}.o"));
        fs::copy(made, &object)?;
        subject.judge(what, &object).map(Some)
    };
    let chosen =
        CHOSEN.map(|(old, new)| (format!("`{old}` to `{new}`"), text.replacen(old, new, 1)));
    let seed = subject.build.name.bytes().map(u64::from).sum();
    let random = random_edits(&text, RANDOM_EDITS * scale, seed);
    let edits: Vec<_> = chosen.into_iter().chain(random).collect();
    let verdicts: Vec<_> = edits.into_par_iter().enumerate().map(judge).collect::<Result<_>>()?;
    for (verdict, edit) in verdicts.iter().zip(CHOSEN) {
        ensure!(matches!(verdict, Some((_, Verdict::Refused))), "{edit:?} was not refused");
    }
    Ok(verdicts.into_iter().flatten().collect())
}

/// Different edits to the words inside functions, each with its description.
fn random_edits(text: &str, count: usize, seed: u64) -> BTreeSet<(String, String)> {
    let (mut random, mut edits) = (fastrand::Rng::with_seed(seed), BTreeSet::new());
    let bodies = text.find('{').unwrap_or(0);
    let words: Vec<_> = text[bodies..].split([' ', '\n', '(', ')', '[', ']', ',', ';']).collect();
    for _ in 0..count * 1000 {
        let index = random.usize(..words.len());
        let (old, at) =
            (words[index], bodies + words[..index].iter().map(|it| it.len() + 1).sum::<usize>());
        let new = match (old.parse::<u64>(), ALIKE.iter().find(|it| it.contains(&old))) {
            (Ok(number), _) => (number ^ 1 << random.u32(..5)).to_string(),
            (_, Some(alike)) => alike[random.usize(..alike.len())].to_owned(),
            _ => continue,
        };
        if new != old && edits.len() < count {
            let what = format!("`{old}` to `{new}` on line {}", text[..at].lines().count());
            edits.insert((what, [&text[..at], &new, &text[at + old.len()..]].concat()));
        }
    }
    edits
}
