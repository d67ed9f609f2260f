//! The main job: an object with varloc's DWARF.

use crate::stats::{Seconds, Stopwatch};
use crate::{Error, Stats, Targets, Warning};
use rayon::prelude::*;
use std::borrow::Cow;
use std::cmp::Reverse;
use tracing::info_span;
use varloc_ir::outline::Bodies;
use varloc_llvm::debug_info::{FunctionInput, LineTable};
use varloc_llvm::lint;
use varloc_llvm::mir::{Context, Function, Memo, Overwrite, TailCall, overwrites, reentered};
use varloc_object::{CodeObject, Draft, KnownCode, Matcher, Overwrites, Placement};
use varloc_text::{MirFile, ReadCache, Unread};

/// The choices of [`emit`] and [`emit_ir`](crate::emit_ir).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmitOptions {
    /// The version of DWARF to write, from 2 to 5, in place of the module's.
    pub dwarf_version: Option<u16>,
    /// The triple to lay frames out for, in place of the module's. It has no effect on MIR.
    pub target: Option<String>,
    /// The machines that the module may be for.
    pub targets: Targets,
}

/// What [`emit`] makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Emitted {
    /// The ELF object.
    pub object: Vec<u8>,
    /// What was left out of it, and why.
    pub warnings: Vec<Warning>,
    /// Times and counts.
    pub stats: Stats,
}

/// Gives the object `code`, which llc made from the same IR as `mir`, new DWARF in place of its own.
///
/// # Errors
///
/// If an input is malformed, or the object is not this MIR's.
pub fn emit(mir: &str, code: &[u8], options: &EmitOptions) -> Result<Emitted, Error> {
    let (mut stats, mut clock) = (Stats::default(), Stopwatch::start());

    let (mut file, unread) = info_span!("read").in_scope(|| varloc_text::open_mir(mir))?;
    file.check_complete()?;
    let target = crate::targets::of_module(&options.targets, &file.module)?;
    let object = CodeObject::read(code, target.abi())?;
    // A GPU's local memory is laid out by the compiler, which leaves its symbols undefined.
    for global in &mut file.module.globals {
        global.is_definition &= !object.is_undefined(&global.name);
    }
    crate::targets::hide_thread_locals(&mut file.module, &*target);
    let context = Context::of_file(&file, &*target);
    let mut unit = Unit { file: &file, context, matcher: Matcher::new(&file, &*target, &object)? };
    stats.seconds.read = clock.lap();

    let of_module = || {
        let mut clock = Stopwatch::start();
        let faults = lint::nodes(&file.module.metadata);
        let read = clock.lap();
        let draft = Draft::new(&file.module, &object, &*target);
        (faults, draft, Seconds { read, dwarf: clock.lap(), ..Seconds::default() })
    };
    let (described, (faults, draft, mut working)) = info_span!("analysis", count = unread.len())
        .in_scope(|| rayon::join(|| unit.describe_all(unread), of_module));
    let (mut functions, mut faults, mut left_out) = (Vec::new(), vec![faults], Vec::new());
    let mut overwritten = Overwrites::default();
    for described in described? {
        if !described.overwrites.is_empty()
            && let Some(symbol) = object.symbol(&described.input.name)
        {
            overwritten.insert(symbol.start, described.overwrites);
        }
        functions.push(described.input);
        faults.push(described.faults);
        left_out.extend(described.warning);
        working.add(&described.seconds, 1.0);
    }
    stats.count(&functions);
    // The stages took turns, so each gets its share of their time.
    stats.seconds.add(&working, clock.lap() / working.total().max(f64::MIN_POSITIVE));

    let dwarf = info_span!("dwarf").in_scope(|| draft.finish(functions, options.dwarf_version))?;
    stats.seconds.dwarf += clock.lap();

    let object = info_span!("write")
        .in_scope(|| object.with_debug_info(&dwarf, &overwritten, target.abi()))?;
    stats.seconds.write = clock.lap();
    let mut warnings = lint::warnings(mir, faults);
    warnings.extend(left_out.into_iter().chain(dwarf.warnings).map(Warning::LeftOut));
    Ok(Emitted { object, warnings, stats })
}

/// What the functions of one file share.
struct Unit<'a> {
    file: &'a MirFile<'a>,
    context: Context<'a>,
    matcher: Matcher<'a>,
}

/// What one thread keeps from one function to the next.
#[derive(Default)]
struct Caches<'a> {
    read: ReadCache<'a>,
    memo: Memo,
    code: KnownCode,
}

/// One function's part of the work, and the time that each stage of that took.
struct Described<'a> {
    source: Unread<'a>,
    input: FunctionInput<'a>,
    overwrites: Vec<Overwrite>,
    tail_calls: Vec<TailCall<'a>>,
    faults: lint::Faults,
    warning: Option<String>,
    seconds: Seconds,
}

impl<'a> Unit<'a> {
    fn describe_all(&mut self, functions: Vec<Unread<'a>>) -> Result<Vec<Described<'a>>, Error> {
        let mut all = self.describe_each(functions)?;
        // Which functions have no entry values is known only now. They are few, and are done again.
        let calls: Vec<_> = all.iter_mut().flat_map(|it| it.tail_calls.drain(..)).collect();
        self.context.reentered = reentered(&calls);
        let is_reentered =
            |it: &&mut Described<'_>| self.context.reentered.contains(&*it.input.name);
        let stale: Vec<_> = all.iter_mut().filter(is_reentered).collect();
        let fresh = self.describe_each(stale.iter().map(|it| it.source.again()).collect())?;
        for (stale, mut fresh) in stale.into_iter().zip(fresh) {
            fresh.seconds.add(&stale.seconds, 1.0);
            *stale = fresh;
        }
        Ok(all)
    }

    /// The error is that of the first function, for any number of threads.
    fn describe_each(&self, functions: Vec<Unread<'a>>) -> Result<Vec<Described<'a>>, Error> {
        let mut queue: Vec<_> = functions.into_iter().enumerate().collect();
        // The longest go first, so that the threads finish together.
        queue.sort_by_key(|(_, it)| Reverse(self.file.length_of(it)));
        let describe = |caches: &mut _, (index, function)| (index, self.describe(function, caches));
        let mut all: Vec<_> =
            queue.into_iter().par_bridge().map_init(Caches::default, describe).collect();
        all.sort_by_cached_key(|&(index, _)| index);
        all.into_iter().map(|(_, described)| described).collect()
    }

    /// Takes a function from its text to its addresses while it is in the processor's cache.
    fn describe(
        &self,
        unread: Unread<'a>,
        caches: &mut Caches<'a>,
    ) -> Result<Described<'a>, Error> {
        let (mut clock, mut seconds) = (Stopwatch::start(), Seconds::default());
        let (Unit { file, context, matcher }, source) = (self, unread.again());
        let mir = file.read(unread, &mut caches.read)?;
        let (faults, outline) =
            (lint::machine_function(file, &mir), mir.subprogram.map(|_| file.outline(&mir)));
        seconds.read = clock.lap();

        let tail_calls = context.tail_calls(&mir);
        let function = Function::new(context, &mir, &mut caches.memo)?;
        let locate =
            |ir: Cow<'_, _>| function.locate(&function.assignments_given(&ir), &Default::default());
        let output = outline.map(locate).transpose()?;
        seconds.analysis = clock.lap();

        let Placement { map, warning } =
            matcher.place(&mir, &function.layouts(), &mut caches.code)?;
        let warning = mir.subprogram.and(warning);
        let overwrites = map.as_ref().map(|map| overwrites(&function, map)).unwrap_or_default();
        let facts = output.zip(map).map(|(output, map)| function.place(output, map)).transpose()?;
        let lines = facts.as_ref().zip(mir.subprogram);
        let lines = lines.map(|(facts, subprogram)| LineTable::new(&function, subprogram, facts));
        let input =
            FunctionInput { name: mir.name.clone(), subprogram: mir.subprogram, lines, facts };
        seconds.dwarf = clock.lap();
        Ok(Described { source, input, overwrites, tail_calls, faults, warning, seconds })
    }
}
