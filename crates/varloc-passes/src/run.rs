//! Runs passes over a program's functions.

use crate::debug_uses::DebugContext;
use crate::editor::Editor;
use crate::{Pass, Stats, bdce, dce, debugify, dse, early_cse, instcombine, licm, reassociate};
use rayon::prelude::*;
use varloc_ir::ssa::{Body, Program};
use varloc_salvage::Consumer;

/// How passes run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The tool that will turn the salvaged expressions into DWARF. By default, llc.
    pub consumer: Consumer,
}

impl Default for Options {
    fn default() -> Self {
        Options { consumer: Consumer::Llc }
    }
}

/// Why passes failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `debugify` would have mixed its variables with real ones.
    #[error("`debugify` needs a module without debug information")]
    HasDebugInfo,
    /// `check-debugify` has nothing to compare with.
    #[error("`check-debugify` needs a module that `debugify` has run on")]
    NotDebugified,
    /// This many variables have no record left, not even one that marks them unavailable.
    #[error("`check-debugify`: {0} variables have no record left")]
    MissingVariables(u64),
    /// An instruction's operands do not have the types that it needs.
    #[error("the DAG refuses an instruction: {0}")]
    Dag(#[from] varloc_dag::Error),
}

/// Runs passes in order, on functions in parallel. Any number of threads gives the same result.
///
/// Each body must be valid, as [`varloc_ir::ssa::verify`] judges.
pub fn run(program: &mut Program<'_>, passes: &[Pass], options: &Options) -> Result<Stats, Error> {
    let mut stats = Stats::default();
    for &pass in passes {
        let _span =
            tracing::info_span!("pass", name = pass.name(), count = program.bodies.len()).entered();
        let mut on_functions = |rewrite| on_functions(program, pass, options, rewrite);
        stats = stats.merged(match pass {
            Pass::Dce => on_functions(dce::run),
            Pass::InstCombine => on_functions(instcombine::run),
            Pass::Bdce => on_functions(bdce::run),
            Pass::Dse => on_functions(dse::run),
            Pass::EarlyCse => on_functions(early_cse::run),
            Pass::Licm => on_functions(licm::run),
            Pass::Reassociate => on_functions(reassociate::run),
            Pass::Debugify => debugify::apply(program)?,
            Pass::CheckDebugify => debugify::check(program)?,
        });
    }
    Ok(stats)
}

fn on_functions(
    program: &mut Program<'_>,
    pass: Pass,
    options: &Options,
    rewrite: fn(&mut Editor<'_, '_>),
) -> Stats {
    let Program { module, layout, bodies, .. } = program;
    let debug = DebugContext::new(module, layout, options.consumer);
    let one = |body: &mut Body<'_>| {
        let function = module.functions.get(body.function());
        let _span = tracing::debug_span!("function", name = function.map(|it| &*it.name)).entered();
        if function.is_some_and(|it| it.has_attribute("optnone")) {
            return Stats::default();
        }
        let mut editor = Editor::new(body, layout, debug, pass);
        rewrite(&mut editor);
        editor.finish()
    };
    bodies.par_iter_mut().map(one).reduce(Stats::default, Stats::merged)
}
