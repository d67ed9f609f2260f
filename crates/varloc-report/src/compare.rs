//! Compares two builds of one program, by function and by variable.

use crate::Report;
use crate::model::{Against, Coverage, FunctionReport, Variable};
use rustc_hash::FxHashMap;
use std::path::Path;

/// What tells a function from others in any build.
type FunctionKey = (String, Option<std::ffi::OsString>, u64);

/// A variable's name and line, and the function and line of each inlined call that it is in.
type VariableKey<'a> = (&'a str, u64, Vec<(&'a str, u64)>);

impl Report {
    /// Adds to each function and variable its coverage in another build, which messages call `name`.
    pub fn compare(&mut self, other: &Report, name: &str) {
        let mut others = FxHashMap::<_, Vec<_>>::default();
        other.functions.iter().for_each(|it| others.entry(other.key(it)).or_default().push(it));
        let keys: Vec<_> = self.functions.iter().map(|it| self.key(it)).collect();
        for (function, key) in self.functions.iter_mut().zip(keys) {
            // Of several copies, such as a compiler's clones, each goes with one.
            let Some(own) = others.get_mut(&key).filter(|it| !it.is_empty()).map(|it| it.remove(0))
            else {
                continue;
            };
            let mut variables = FxHashMap::<_, Vec<Coverage>>::default();
            own.variables.iter().rev().for_each(|it| {
                variables.entry(variable_key(own, it)).or_default().push(it.coverage)
            });
            let theirs = function
                .variables
                .iter()
                .map(|it| variables.get_mut(&variable_key(function, it))?.pop());
            let theirs: Vec<_> = theirs.collect();
            function.variables.iter_mut().zip(theirs).for_each(|(it, theirs)| it.against = theirs);
            function.against = Some(own.coverage);
        }
        let mut only_there: Vec<_> =
            others.values().flatten().map(|it| it.title().to_owned()).collect();
        only_there.sort();
        self.against = Some(Against { name: name.into(), coverage: other.coverage, only_there });
    }

    fn key(&self, function: &FunctionReport) -> FunctionKey {
        let file =
            function.declared.file.and_then(|it| Path::new(&self.files[it].path).file_name());
        (function.title().replace(' ', ""), file.map(Into::into), function.declared.line)
    }
}

fn variable_key<'a>(function: &'a FunctionReport, variable: &'a Variable) -> VariableKey<'a> {
    let calls = std::iter::successors(variable.inlined, |&it| function.inlined[it].parent);
    let calls = calls.map(|it| (&*function.inlined[it].function, function.inlined[it].call.line));
    (&variable.name, variable.declared.line, calls.collect())
}
