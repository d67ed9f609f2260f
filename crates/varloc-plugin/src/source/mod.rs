//! Decides each variable's value from the function as the front end wrote it.
//!
//! `cpp/Marks.h` keeps a copy of that function, the *source*, and leaves two kinds of record in the
//! code. A *marker* says that a point of the source is passed here. A *hint* says which optimized
//! value a value of the source has become. Passes drop, copy and spoil both, so neither is believed
//! alone.
//!
//! | Stage | Modules | Result |
//! |---|---|---|
//! | Read | `request`, `body`, `frames` | The optimized function, and the source of each call that was inlined |
//! | Model | `values`, `model`, `pointers`, `objects`, `variables` | Each variable's value at each point of the source |
//! | Compare | `optimized`, `stale`, `demand`, `belief`, `follow` | The point of each optimized instruction, what each value is there, and which memory is right |
//! | Plan | `plan`, `watches` | Each variable in terms of optimized values, at each position of the IR |
//! | Place | `positions`, `place` | The same by address, once LLVM has made the code |

mod belief;
mod bindings;
mod body;
mod demand;
mod follow;
mod frames;
mod model;
mod objects;
mod optimized;
mod place;
mod plan;
mod pointers;
mod positions;
mod request;
mod stale;
mod translate;
mod values;
mod variables;
mod watches;

pub(crate) use place::place;
pub(crate) use plan::Plan;
pub(crate) use positions::Tags;
pub(crate) use request::{Orders, Request};

use varloc_target::Abi;

/// What to keep of a function until its code is made, and what to put into it now.
pub(crate) fn prepare(request: &Request<'_>, abi: &Abi) -> (Plan, Orders) {
    let mut frames = frames::Frames::new(request);
    let mut values = values::Values::new(abi);
    let mut model = model::Model::expand(&frames, &mut values);
    let optimized = optimized::Optimized::new(request, &mut frames, &model, &mut values);
    let matches = stale::Matches::find(&optimized, &mut model, &mut values);
    let objects = objects::Objects::find(&mut model, &mut values, &matches);
    let variables = variables::Variables::new(request, &mut model, &mut values);
    let staleness = stale::Staleness::new(&model, &objects, &variables, &matches);
    let mut believer = belief::Believer::new(&model, &optimized, &objects, values);
    let states = follow::solve(&optimized, &model, &mut believer);
    let analysis = plan::Analysis {
        request,
        model: &model,
        optimized: &optimized,
        objects: &objects,
        variables: &variables,
        matches: &matches,
        staleness: &staleness,
    };
    plan::make(&analysis, &mut frames, believer, states, abi)
}
