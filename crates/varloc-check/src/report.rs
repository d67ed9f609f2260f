//! What a check found, as data and as text.

use serde::Serialize;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

/// The result of a check. It prints as a list of all that is not right, and the totals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The sums over all functions.
    pub totals: Totals,
    /// The functions that the first module defines, in its order.
    pub functions: Vec<FunctionReport>,
}

/// The sums of a [`Report`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// The functions.
    pub functions: u64,
    /// Those that were compared on at least one input.
    pub functions_run: u64,
    /// Those whose behaviour changed.
    pub changed: u64,
    /// The variables that are [`Verdict::Right`].
    pub right: u64,
    /// Those that are [`Verdict::Wrong`].
    pub wrong: u64,
    /// Those that are [`Verdict::Lost`].
    pub lost: u64,
    /// Those that are [`Verdict::Unseen`].
    pub unseen: u64,
}

/// What was found in one function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FunctionReport {
    /// Its name, without `@`.
    pub name: String,
    /// On how many inputs the two versions were compared.
    pub inputs_run: u32,
    /// The other inputs.
    pub skipped: Vec<Skipped>,
    /// The first input on which the second version does what the first does not allow.
    pub changed: Option<ChangedBehaviour>,
    /// Its variables, with one entry for each inlined copy.
    pub variables: Vec<VariableReport>,
}

/// Inputs that prove nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Why.
    pub obstacle: Obstacle,
    /// How many.
    pub inputs: u32,
}

/// Why a run proves nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case", tag = "kind", content = "detail")]
#[non_exhaustive]
pub enum Obstacle {
    /// The program did this.
    #[error("undefined behaviour: {0}")]
    Undefined(&'static str),
    /// The interpreter does not model this.
    #[error("not modelled: {0}")]
    Unsupported(Cow<'static, str>),
    /// It ran for too long.
    #[error("over the limit on steps")]
    StepLimit,
    /// It needed too much memory.
    #[error("over the limit on memory")]
    MemoryLimit,
    /// Its calls nested too deep.
    #[error("over the limit on nested calls")]
    DepthLimit,
    /// The second module does not define the function with the same types.
    #[error("the function is gone, or has another signature")]
    NoCounterpart,
}

impl Obstacle {
    pub(crate) fn undefined(what: &'static str) -> Obstacle {
        Obstacle::Undefined(what)
    }

    pub(crate) fn unsupported(what: impl Into<Cow<'static, str>>) -> Obstacle {
        Obstacle::Unsupported(what.into())
    }
}

/// One of a function's inputs. The seed and its number also determine its memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Input {
    /// Its number, from 0.
    pub number: u32,
    /// Each argument, as `%name = value`.
    pub arguments: Vec<String>,
}

/// A difference in what the two versions do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChangedBehaviour {
    /// The input that shows it.
    pub input: Input,
    /// What the first version did.
    pub before: String,
    /// What the second did instead.
    pub after: String,
}

/// What was found of one variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VariableReport {
    /// Its name in the source.
    pub name: String,
    /// The line that declares it.
    pub line: u64,
    /// The lines of the inlined calls that it is in, from the innermost.
    pub inlined_at: Vec<u32>,
    /// The worst that was seen.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// The worst that was seen of a variable, wherever the first version gives it a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "verdict")]
#[non_exhaustive]
pub enum Verdict {
    /// It always showed that value.
    Right,
    /// It showed another.
    Wrong(WrongValue),
    /// Somewhere it showed none, or only a part.
    Lost,
    /// No run reached a place where it is in scope and has a value.
    Unseen,
}

/// A value that a debugger would show, and the program never had there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WrongValue {
    /// The input that shows it.
    pub input: Input,
    /// The source line that is about to run.
    pub line: Option<u32>,
    /// The first version's value, as a signed integer.
    pub expected: String,
    /// The second version's.
    pub shown: String,
    /// It is right if bits that nothing defines, such as a register's above an operand, are zero.
    pub needs_undefined_bits: bool,
}

impl Report {
    pub(crate) fn new(functions: Vec<FunctionReport>) -> Report {
        let mut totals = Totals::default();
        for function in &functions {
            totals.functions += 1;
            totals.functions_run += u64::from(function.inputs_run > 0);
            totals.changed += u64::from(function.changed.is_some());
            for variable in &function.variables {
                *match variable.verdict {
                    Verdict::Right => &mut totals.right,
                    Verdict::Wrong(_) => &mut totals.wrong,
                    Verdict::Lost => &mut totals.lost,
                    Verdict::Unseen => &mut totals.unseen,
                } += 1;
            }
        }
        Report { totals, functions }
    }

    /// Whether no value is wrong and no behaviour has changed.
    pub fn passed(&self) -> bool {
        self.totals.wrong == 0 && self.totals.changed == 0
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        self.functions += other.functions;
        self.functions_run += other.functions_run;
        self.changed += other.changed;
        self.right += other.right;
        self.wrong += other.wrong;
        self.lost += other.lost;
        self.unseen += other.unseen;
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut skipped = BTreeMap::<_, u64>::new();
        for function in &self.functions {
            write!(f, "{function}")?;
            for Skipped { obstacle, inputs } in &function.skipped {
                *skipped.entry(obstacle).or_default() += u64::from(*inputs);
            }
        }
        let run: u64 = self.functions.iter().map(|it| u64::from(it.inputs_run)).sum();
        writeln!(f, "inputs: {run} compared, {} skipped", skipped.values().sum::<u64>())?;
        skipped.iter().try_for_each(|(obstacle, inputs)| writeln!(f, "  {inputs} {obstacle}"))?;
        writeln!(f, "{}", self.totals)
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals { functions, functions_run, changed, right, wrong, lost, unseen } = self;
        write!(f, "functions: {functions_run} of {functions} run, {changed} changed; ")?;
        write!(f, "variables: {right} right, {wrong} wrong, {lost} lost, {unseen} unseen")
    }
}

impl fmt::Display for FunctionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = &self.name;
        if let Some(ChangedBehaviour { input, before, after }) = &self.changed {
            writeln!(f, "@{function}: CHANGED behaviour\n  before: {before}\n  after:  {after}")?;
            writeln!(f, "  {input}")?;
        }
        for VariableReport { name, line, inlined_at, verdict } in &self.variables {
            let calls: String = inlined_at.iter().map(|it| format!(", inlined at {it}")).collect();
            let variable = format!("`{name}` (line {line}{calls})");
            match verdict {
                Verdict::Wrong(wrong) => writeln!(f, "@{function}: WRONG {variable} {wrong}")?,
                Verdict::Lost => writeln!(f, "@{function}: lost {variable}")?,
                Verdict::Right | Verdict::Unseen => {}
            }
        }
        Ok(())
    }
}

impl fmt::Display for WrongValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "is {} but shows {}", self.expected, self.shown)?;
        if let Some(line) = self.line {
            write!(f, " at line {line}")?;
        }
        if self.needs_undefined_bits {
            write!(f, ", from bits that nothing defines")?;
        }
        write!(f, "\n  {}", self.input)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on input {} ({})", self.number, self.arguments.join(", "))
    }
}
