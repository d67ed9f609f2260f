//! Finds the values of a long dead chain that are not worth salvaging.

use crate::{Binary, Definition, MAX_OPERANDS, Operand};
use std::collections::HashMap;
use std::hash::Hash;

/// The most operations, one on the result of another, that a salvaged value may take.
const MAX_STEPS: u32 = 128;

/// Looks at values that die together before any is salvaged.
///
/// Each step of [`salvage`](crate::salvage) rewrites a whole expression, so a use far down a chain costs
/// thousands of operations before it passes a limit and is lost anyway. A host that salvages such a value
/// as [`Definition::Opaque`] first loses it at once.
///
/// ```
/// use varloc_salvage::{Binary, Definition, Lookahead, Operand};
///
/// // Each `sum` adds one more input to the last.
/// let mut lookahead = Lookahead::default();
/// let value = |name: &'static str, index: u32| Operand::value((name, index), 32);
/// let sum = |it| Definition::Binary(Binary::Add, value("sum", it - 1), value("input", it));
/// let first_lost = (1..100).find(|&it| !lookahead.is_within_limits(("sum", it), &sum(it)));
/// assert_eq!(first_lost, Some(63));
/// ```
#[derive(Debug)]
pub struct Lookahead<V> {
    /// `None` for a value that is past a limit.
    dying: HashMap<V, Option<Extent<V>>>,
}

#[derive(Debug)]
struct Extent<V> {
    /// The values that it would be computed from.
    inputs: Vec<V>,
    steps: u32,
}

impl<V> Default for Lookahead<V> {
    fn default() -> Self {
        Lookahead { dying: HashMap::new() }
    }
}

impl<V: Clone + Eq + Hash> Lookahead<V> {
    /// Whether a value can be computed from those that stay. Ask for its dying operands first.
    pub fn is_within_limits(&mut self, value: V, definition: &Definition<V>) -> bool {
        if matches!(definition, Definition::Opaque) {
            return true;
        }
        let mut own = Extent { inputs: Vec::new(), steps: 0 };
        let visited = definition.try_map(|operand, bits, _| {
            let inputs = match self.dying.get(operand) {
                Some(extent) => {
                    own.steps = own.steps.max(extent.as_ref()?.steps);
                    &extent.as_ref()?.inputs[..]
                }
                None => std::slice::from_ref(operand),
            };
            let known = own.inputs.len();
            for input in inputs {
                if !own.inputs[..known].contains(input) {
                    own.inputs.push(input.clone());
                }
            }
            Some(Operand::value((), bits))
        });
        own.steps += u32::from(!folds(definition, &own.inputs));
        let fits = visited.is_some() && own.inputs.len() <= MAX_OPERANDS && own.steps <= MAX_STEPS;
        self.dying.insert(value, fits.then_some(own));
        fits
    }
}

/// Whether a chain of such steps is no longer than one.
fn folds<V>(definition: &Definition<V>, inputs: &[V]) -> bool {
    use Definition::{Binary as Step, Same};
    inputs.is_empty()
        || matches!(
            definition,
            Same(_) | Step(Binary::Add | Binary::Sub, _, Operand::Constant { .. })
        )
}
