//! Frame lowering, against LLVM's tests, LLVM's DWARF and running programs.

pub(super) mod corpus;
pub(super) mod review;
pub(super) mod running;

use super::Context;
use crate::harness::tools::CommandExt;
use anyhow::Result;
use serde::Deserialize;
use std::path::Path;
use std::process::Command;

/// The parts of `varloc frame --json` that the checks read.
#[derive(Deserialize)]
struct Frames {
    functions: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    name: String,
    register_count: Option<u64>,
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    reference: Option<Reference>,
    variables: Vec<Variable>,
}

#[derive(Deserialize)]
struct Reference {
    base: String,
    offset: i64,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    line: u64,
}

impl Frame {
    fn variables(&self) -> impl Iterator<Item = (&Variable, &Reference)> {
        let placed = self.objects.iter().filter_map(|it| Some((it, it.reference.as_ref()?)));
        placed
            .flat_map(|(object, reference)| object.variables.iter().map(move |it| (it, reference)))
    }
}

fn frames(context: &Context, input: &Path, options: &[&str]) -> Result<Vec<Frame>> {
    let mut frame = Command::new(&context.varloc);
    let json = frame.args(["frame", "--json"]).arg(input).args(options).read_without_warnings()?;
    Ok(serde_json::from_str::<Frames>(&json)?.functions)
}
