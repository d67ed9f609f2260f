//! The jobs that clang would run for a command line.
//!
//! Asking clang, with `-###`, leaves it to clang to say what each of its options means.

use crate::Targets;
use anyhow::{Context, Result, bail};
use varloc_target::Machine;

/// One program that clang's driver would run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Job {
    pub(super) program: String,
    pub(super) arguments: Vec<String>,
}

/// The output of `clang -###`.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) jobs: Vec<Job>,
    /// The driver's own warnings.
    pub(super) warnings: Vec<String>,
}

impl Plan {
    pub(super) fn parse(mut text: &str) -> Plan {
        let mut plan = Plan::default();
        while !text.is_empty() {
            let mut words = std::iter::from_fn(|| take_quoted(&mut text));
            let job = words.next().map(|program| Job { program, arguments: words.collect() });
            plan.jobs.extend(job);
            let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
            if line.contains("warning: ") {
                plan.warnings.push(line.to_owned());
            }
            text = rest;
        }
        plan
    }
}

/// Takes a space and a word in quotes, inside which a backslash escapes the next character.
fn take_quoted(text: &mut &str) -> Option<String> {
    let mut characters = text.strip_prefix(" \"")?.chars();
    let mut word = String::new();
    loop {
        match characters.next()? {
            '"' => break,
            '\\' => word.push(characters.next()?),
            character => word.push(character),
        }
    }
    *text = characters.as_str();
    Some(word)
}

/// clang's options that the IR does not record, and llc's for the same thing.
const SWITCHES: [(&str, &str); 9] = [
    ("-ffunction-sections", "-function-sections"),
    ("-fdata-sections", "-data-sections"),
    ("-fno-unique-section-names", "-unique-section-names=false"),
    ("-faddrsig", "-addrsig"),
    ("-femulated-tls", "-emulated-tls"),
    ("-fno-use-init-array", "-use-ctors"),
    ("-fforce-dwarf-frame", "-force-dwarf-frame-section"),
    ("-fstack-size-section", "-stack-size-section"),
    ("-ffp-contract=fast", "-fp-contract=fast"),
];

/// The same for options that take a value, with what goes before llc's value.
const SETTINGS: [(&str, &str); 6] = [
    ("-mrelocation-model", "-relocation-model="),
    ("-target-cpu", "-mcpu="),
    ("-target-abi", "-target-abi="),
    ("-mfloat-abi", "-float-abi="),
    ("-meabi", "-meabi="),
    ("-mllvm", ""),
];

impl Job {
    /// Whether it compiles a source file to an object that describes variables.
    pub(super) fn describes_variables(&self) -> bool {
        let kind = self.arguments.iter().rev().find_map(|it| it.strip_prefix("-debug-info-kind="));
        self.has("-cc1") && self.has("-emit-obj") && kind.is_some_and(|it| !it.starts_with("line-"))
    }

    /// The file that it writes.
    pub(super) fn output(&self) -> Option<&str> {
        self.values("-o").last()
    }

    /// The same job, stopping at optimized IR and writing that to `path`.
    ///
    /// The order of a value's uses steers code generation, so it is kept. That takes bitcode: llc
    /// cannot read the order of the uses of a block's address from text.
    pub(super) fn to_bitcode(&self, path: &str) -> Job {
        self.emitting("-emit-llvm-bc", ["-emit-llvm-uselists", "-o", path])
    }

    /// The job that writes this one's IR as text, before any pass has run.
    pub(super) fn to_raw_ir(&self, path: &str) -> Job {
        self.emitting("-emit-llvm", ["-disable-llvm-passes", "-o", path])
    }

    fn emitting(&self, action: &str, options: [&str; 3]) -> Job {
        let mut job = self.clone();
        for argument in job.arguments.iter_mut().filter(|argument| *argument == "-emit-obj") {
            action.clone_into(argument);
        }
        job.arguments.extend(options.map(str::to_owned));
        job
    }

    /// The job that takes IR in place of this one's source, which clang names last.
    pub(super) fn reading_ir(&self, path: &str) -> Option<Job> {
        let language = self.arguments.iter().rposition(|argument| argument == "-x")?;
        let mut job = self.clone();
        job.arguments
            .get_mut(language + 1..language + 3)?
            .clone_from_slice(&["ir".into(), path.into()]);
        Some(job)
    }

    /// Whether it runs LLVM's optimizer.
    pub(super) fn optimizes(&self) -> bool {
        self.arguments
            .iter()
            .rev()
            .find_map(|it| it.strip_prefix("-O"))
            .is_some_and(|level| level != "0")
    }

    /// The pass after which llc's MIR is final.
    pub(super) fn last_pass(&self, targets: &Targets) -> Result<&'static str> {
        if self.has("-split-dwarf-file") {
            bail!("`-gsplit-dwarf` is not supported");
        }
        let triple = self.values("-triple").last().unwrap_or_default();
        targets.find(&Machine::new(triple)).and_then(|it| it.last_pass()).with_context(|| {
            format!("there is no target for `{triple}`; try `--target=x86_64-linux-gnu`")
        })
    }

    /// The options with which llc generates the code that this job would have.
    pub(super) fn llc_options(&self) -> Vec<String> {
        let level = match self.arguments.iter().rev().find_map(|it| it.strip_prefix("-O")) {
            None | Some("0") => "-O0",
            Some("1" | "g" | "") => "-O1",
            Some("2" | "s" | "z") => "-O2",
            Some(_) => "-O3",
        };
        let mut options = vec![level.to_owned()];
        options.extend((level != "-O0").then(|| "-emit-call-site-info".to_owned()));
        let switches = SWITCHES.iter().filter(|(clang, _)| self.has(clang));
        options.extend(switches.map(|(_, llc)| llc.to_string()));
        for (clang, llc) in SETTINGS {
            options.extend(self.values(clang).map(|value| format!("{llc}{value}")));
        }
        options
    }

    fn has(&self, option: &str) -> bool {
        self.arguments.iter().any(|argument| argument == option)
    }

    fn values(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.arguments.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(arguments: &str) -> Job {
        Job { program: "clang".into(), arguments: arguments.split(' ').map(Into::into).collect() }
    }

    #[test]
    fn arguments_stay_whole_whatever_is_in_them() {
        let plan = Plan::parse(concat!(
            "clang version 22\nclang: warning: unused\n (in-process)\n",
            " \"clang\" \"a b\" \"\\\"\\$x\\\\\" \"two\nlines\"\n \"ld\" \"\"\n",
        ));
        assert_eq!(plan.warnings, ["clang: warning: unused"]);
        assert_eq!(plan.jobs[0].arguments, ["a b", "\"$x\\", "two\nlines"]);
        assert_eq!(plan.jobs[1], Job { program: "ld".into(), arguments: vec![String::new()] });
    }

    #[test]
    fn only_objects_with_variables_are_taken_over() {
        assert!(job("-cc1 -emit-obj -debug-info-kind=constructor").describes_variables());
        assert!(!job("-cc1 -emit-obj -debug-info-kind=line-tables-only").describes_variables());
        assert!(!job("-cc1 -emit-obj").describes_variables());
        assert!(!job("-cc1 -S -debug-info-kind=constructor").describes_variables());
        assert!(!job("-cc1as -debug-info-kind=constructor").describes_variables());
    }

    #[test]
    fn the_ir_keeps_the_order_of_uses() {
        let expected = job("-cc1 -emit-llvm-bc -emit-llvm-uselists -o f.bc");
        assert_eq!(job("-cc1 -emit-obj").to_bitcode("f.bc"), expected);
    }

    #[test]
    fn code_generation_options_reach_llc() {
        let options = job("-cc1 -Os -mrelocation-model static -ffunction-sections").llc_options();
        assert_eq!(
            options,
            ["-O2", "-emit-call-site-info", "-function-sections", "-relocation-model=static"]
        );
    }
}
