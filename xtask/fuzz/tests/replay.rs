//! Runs every seed, the malformed files in `testdata/bad` among them, and a few changes to each.

use std::panic::catch_unwind;

fn replay(name: &str, target: fn(&[u8]), changes: usize) {
    let seeds = varloc_fuzz::seeds(name).unwrap();
    assert!(seeds.len() >= 8);
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed.len() as u64);
        let changed: Vec<_> =
            (0..changes).map(|_| varloc_fuzz::mutate(&seed, &mut random)).collect();
        for input in [seed].into_iter().chain(changed) {
            let result = catch_unwind(|| target(&input));
            assert!(result.is_ok(), "{name} panics on:\n{}", String::from_utf8_lossy(&input));
        }
    }
}

#[test]
fn ir_causes_no_panic() {
    replay("ll", varloc_fuzz::ll, 10);
}

#[test]
fn mir_causes_no_panic() {
    replay("mir", varloc_fuzz::mir, 20);
}

#[test]
fn binaries_cause_no_panic() {
    let seeds = varloc_fuzz::seeds("binary").unwrap();
    assert!(seeds.len() >= 5);
    for (index, seed) in seeds.iter().enumerate() {
        let mut random = fastrand::Rng::with_seed(index as u64);
        for round in 0..100 {
            let mut input = seed.clone();
            for _ in 0..round % 8 {
                input[random.usize(..seed.len())] = random.u8(..);
            }
            let result = catch_unwind(|| varloc_fuzz::binary(&input));
            assert!(result.is_ok(), "seed {index} panics in round {round}");
        }
    }
}

#[test]
fn expressions_cause_no_panic() {
    replay("expression", varloc_fuzz::expression, 50);
}
