//! What the host knows of its variables: which value each is given, and when.

use smallvec::SmallVec;
use varloc_core::{InstId, VariableId};
use varloc_expr::{Expr, Fragment};
use varloc_live::{Input, Place, Sink};

/// The assignments of one function. Those for one moment happen in the order of their recording.
#[derive(Debug, Default)]
pub struct Assignments {
    pub(crate) all: Vec<(When, Assignment)>,
}

/// The moment at which an assignment happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// As the function is entered. A value that is bound then shows once the first instruction has
    /// run, so a host puts a [marker](crate::Instruction::marker) first. If the first block is a
    /// loop, nothing happens on entry.
    Entry,
    /// Before this instruction does anything. A variable that is unbound then is already gone at
    /// the instruction's first byte.
    Before(InstId),
    /// When this instruction is done.
    After(InstId),
}

/// Records the assignments of one moment. Each method means what its namesake of [`Sink`] does.
pub struct Recorder<'a> {
    assignments: &'a mut Assignments,
    when: When,
}

#[derive(Debug)]
pub(crate) enum Assignment {
    Bind { variable: VariableId, expr: Expr, inputs: SmallVec<[Input; 1]> },
    Unbind { variable: VariableId, fragment: Option<Fragment> },
    Copy { label: Place, place: Place },
    Fulfil { label: Place, place: Place },
}

impl Assignments {
    /// Room for this many.
    pub fn with_capacity(count: usize) -> Assignments {
        Assignments { all: Vec::with_capacity(count) }
    }

    /// Starts to record what happens at a moment. Moments may be given in any order.
    #[inline]
    pub fn at(&mut self, when: When) -> Recorder<'_> {
        Recorder { assignments: self, when }
    }
}

impl Recorder<'_> {
    /// The variable, or the expression's fragment of it, is now this expression of these inputs.
    #[inline]
    pub fn bind(
        &mut self,
        variable: VariableId,
        expr: &Expr,
        inputs: impl IntoIterator<Item = Input>,
    ) {
        let mut rest = inputs.into_iter();
        let mut inputs = rest.next().map_or_else(SmallVec::new, |it| SmallVec::from_buf([it]));
        rest.for_each(|input| inputs.push(input));
        self.push(Assignment::Bind { variable, expr: expr.clone(), inputs });
    }

    /// The variable, or this fragment of it, now has a value that cannot be described.
    #[inline]
    pub fn unbind(&mut self, variable: VariableId, fragment: Option<Fragment>) {
        self.push(Assignment::Unbind { variable, fragment });
    }

    /// A [`Place::Label`] remembers what a place holds, for a later bind.
    #[inline]
    pub fn copy(&mut self, label: Place, place: Place) {
        self.push(Assignment::Copy { label, place });
    }

    /// The place has just got the value that binds have been reading from the label.
    pub fn fulfil(&mut self, label: Place, place: Place) {
        self.push(Assignment::Fulfil { label, place });
    }

    #[inline]
    fn push(&mut self, assignment: Assignment) {
        self.assignments.all.push((self.when, assignment));
    }
}

impl Assignment {
    #[inline]
    pub(crate) fn report(&self, sink: &mut Sink) {
        match *self {
            Assignment::Bind { variable, ref expr, ref inputs } => {
                sink.bind(variable, expr, inputs.iter().cloned());
            }
            Assignment::Unbind { variable, fragment } => sink.unbind(variable, fragment),
            Assignment::Copy { label, place } => sink.copy(label, place),
            Assignment::Fulfil { label, place } => sink.fulfil(label, place),
        }
    }
}
