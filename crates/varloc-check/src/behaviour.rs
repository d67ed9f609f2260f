//! Checks that the run after the pass refines the run before it: that it does only what the first
//! allows.

use crate::memory::{Byte, Statics};
use crate::trace::{Event, Trace};
use crate::world::World;
use rustc_hash::FxHashMap;

/// What each run did at the first point where they differ.
pub(crate) fn difference(
    [before, after]: [&Trace; 2],
    statics: [&Statics; 2],
    world: &World,
) -> Option<[String; 2]> {
    let mut memories = [FxHashMap::<u64, Byte>::default(), FxHashMap::default()];
    for index in 0..before.events.len().max(after.events.len()) {
        let events = [before, after].map(|trace| trace.events.get(index));
        let (first, second) = match events {
            [Some(first), Some(second)] if allows(first, second) => (first, second),
            _ => return Some(events.map(|it| it.map_or("nothing".into(), Event::to_string))),
        };
        memories[0].extend(first.writes.iter().copied());
        memories[1].extend(second.writes.iter().copied());
        let written = first.writes.iter().chain(&second.writes).map(|&(address, _)| {
            let byte = |side: usize| {
                let written = memories[side].get(&address).copied();
                written.or_else(|| statics[side].initial(world, address))
            };
            (address, [byte(0), byte(1)])
        });
        let locals = first.locals.iter().zip(&second.locals);
        let locals = locals.map(|(&(address, a), &(_, b))| (address, [Some(a), Some(b)]));
        let differs = |(_, bytes): &(u64, [Option<Byte>; 2])| match bytes {
            [Some(a), Some(b)] => !a.scalar().allows(b.scalar()),
            [Some(a), None] => a.scalar().unknown() == 0,
            [None, _] => true,
        };
        if let Some((address, bytes)) = written.chain(locals).find(differs) {
            return Some(bytes.map(|byte| match byte {
                Some(byte) => format!("{first} with {} at {address:#x}", byte.scalar()),
                None => format!("{first} with {address:#x} not written"),
            }));
        }
    }
    None
}

fn allows(first: &Event, second: &Event) -> bool {
    first.action == second.action
        && first.operands.len() == second.operands.len()
        && first.operands.iter().zip(&second.operands).all(|(a, &b)| a.allows(b))
}
