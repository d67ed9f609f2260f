//! Checks one function on all its inputs.

use crate::compute::Evaluator;
use crate::judge::{Tally, judge};
use crate::machine::{self, Role};
use crate::report::{
    ChangedBehaviour, FunctionReport, Input, Obstacle, Skipped, VariableReport, Verdict,
};
use crate::value::{Value, digest, signed};
use crate::variables::{Instance, Instances, Side};
use crate::world::{World, compared_constants};
use crate::{Options, behaviour};
use std::collections::BTreeMap;

pub(crate) fn check(
    before: Evaluator,
    after: Option<Evaluator>,
    options: &Options,
) -> FunctionReport {
    let name = before.image.name(before.body);
    let _span = tracing::trace_span!("check", function = name).entered();
    let instances = Instances::of(&before.image.program.module.metadata, before.body);
    let mut tallies = vec![Tally::default(); instances.all.len()];
    let (mut skipped, mut changed) = (BTreeMap::new(), None);
    if let Some(after) = after.filter(|&after| signature(after) == signature(before)) {
        let sides = [(before, after), (after, before)];
        let sides = sides.map(|(own, other)| Side::new(own, other.body, &instances));
        let constants = compared_constants(before.body);
        for number in 0..options.inputs {
            let seed = digest((options.seed, name, number));
            let world = World::new(seed, number, before.image.address_bits, constants.clone());
            match compare(sides.each_ref(), world, number, &mut tallies) {
                Ok(difference) => changed = changed.or(difference),
                Err(obstacle) => *skipped.entry(obstacle).or_default() += 1,
            }
        }
    } else {
        skipped.insert(Obstacle::NoCounterpart, options.inputs);
    }
    FunctionReport {
        name: name.to_owned(),
        inputs_run: options.inputs - skipped.values().sum::<u32>(),
        skipped: skipped
            .into_iter()
            .map(|(obstacle, inputs)| Skipped { obstacle, inputs })
            .collect(),
        changed,
        variables: instances.all.into_iter().zip(tallies).map(conclude).collect(),
    }
}

/// The widths of the scalars in the result and in each argument.
fn signature(evaluator: Evaluator) -> Vec<Option<Vec<u32>>> {
    let arguments = evaluator.body.arguments().iter().map(|&(id, _)| evaluator.body.ty(id));
    let widths = |ty| Some(evaluator.leaves(ty).ok()?.iter().map(|it| it.width).collect());
    arguments.chain([evaluator.body.result_type()]).map(widths).collect()
}

/// Runs both versions on one input.
fn compare(
    sides: [&Side; 2],
    mut world: World,
    number: u32,
    tallies: &mut [Tally],
) -> Result<Option<ChangedBehaviour>, Obstacle> {
    let evaluator = sides[0].evaluator;
    if !matches!(evaluator.image.address_bits, 32 | 64) {
        return Err(Obstacle::unsupported("addresses of neither 32 nor 64 bits"));
    }
    let arguments = evaluator.body.arguments().iter().map(|(id, attributes)| {
        let ty = evaluator.body.ty(*id);
        evaluator
            .build(ty, &mut |leaf| world.argument(evaluator.get(leaf.ty), leaf.width, attributes))
    });
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    let input = || Input { number, arguments: show(evaluator, &arguments) };
    let changed = |[before, after]: [String; 2]| ChangedBehaviour { input: input(), before, after };

    let before = machine::run(sides[0], Role::Before, &arguments, &mut world)?;
    let after = match machine::run(sides[1], Role::After, &arguments, &mut world) {
        Err(obstacle @ (Obstacle::Undefined(_) | Obstacle::StepLimit)) => {
            return Ok(Some(changed(["runs to its end".to_owned(), obstacle.to_string()])));
        }
        result => result?,
    };
    let statics = sides.map(|side| &side.evaluator.image.statics);
    let difference = behaviour::difference([&before, &after], statics, &world);
    if difference.is_none() {
        judge(sides, [&before, &after], &input, tallies);
    }
    Ok(difference.map(changed))
}

fn show(evaluator: Evaluator, arguments: &[Value]) -> Vec<String> {
    let show = |(&(id, _), value): (&(_, _), &Value)| {
        let scalars: Vec<_> = match evaluator.body.ty(id).int_bits() {
            Some(width @ 2..) => vec![signed(value.scalar().bits, width).to_string()],
            _ => value.scalars().iter().map(ToString::to_string).collect(),
        };
        format!("%{} = {}", evaluator.body.name(id), scalars.join(" "))
    };
    evaluator.body.arguments().iter().zip(arguments).map(show).collect()
}

fn conclude((instance, tally): (Instance, Tally)) -> VariableReport {
    let verdict = match tally {
        Tally { wrong: Some(wrong), .. } => Verdict::Wrong(wrong),
        Tally { lost: 1.., .. } => Verdict::Lost,
        Tally { right: 1.., .. } => Verdict::Right,
        _ => Verdict::Unseen,
    };
    let Instance { name, line, inlined_at, .. } = instance;
    VariableReport { name, line, inlined_at, verdict }
}
