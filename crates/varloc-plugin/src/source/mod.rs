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
//! | Model | `values`, `globals`, `model`, `pointers`, `objects`, `variables`, `counters`, `facts` | Each variable's value at each point of the source |
//! | Compare | `optimized`, `matches`, `stale`, `demand`, `belief`, `follow` | The point of each optimized instruction, what each value is there, and which memory is right |
//! | Plan | `plan`, `reader`, `translate`, `arguments`, `expand`, `watches` | Each variable in terms of optimized values, at each position of the IR |
//! | Place | `positions`, `watched`, `place`, `causes` | The same by address, once LLVM has made the code, and why there are gaps |

mod arguments;
mod belief;
mod bindings;
mod body;
mod causes;
mod counters;
mod demand;
mod expand;
mod facts;
mod follow;
mod frames;
mod globals;
mod matches;
mod model;
mod objects;
mod optimized;
mod place;
mod plan;
mod pointers;
mod positions;
mod reader;
mod request;
mod stale;
mod translate;
mod values;
mod variables;
mod watched;
mod watches;

pub(crate) use place::{PlacedArgument, place};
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
    counters::summarize_fills(&mut model, &mut values);
    let matches = matches::Matches::find(&optimized, &mut model, &mut values);
    let objects = objects::Objects::find(&mut model, &mut values, &matches);
    globals::read_constants(&model, &mut values);
    let variables = variables::Variables::new(request, &mut model, &mut values);
    let counters = counters::Counters::find(&model, &values).with_ends(&model, &mut values);
    let facts = facts::Facts::find(&model, &mut values);
    let unpassed = arguments::unpassed(&model, &optimized, &mut values);
    let staleness = stale::Staleness::new(&model, &objects, &variables, &matches, &values);
    let mut believer = belief::Believer::new(&model, &counters, &optimized, &objects, values);
    let states = follow::solve(&optimized, &model, &unpassed, &mut believer);
    let analysis = plan::Analysis {
        request,
        model: &model,
        optimized: &optimized,
        objects: &objects,
        variables: &variables,
        facts: &facts,
        matches: &matches,
        staleness: &staleness,
    };
    plan::make(&analysis, &mut frames, believer, states, unpassed, abi)
}
