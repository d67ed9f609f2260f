//! What the passes must leave alone, and their independence of threads.

use varloc_passes::Pass::{self, *};
use varloc_passes::{Options, Stats};

fn run(text: &str, passes: &[Pass]) -> (Stats, String) {
    let mut file = varloc_text::read_ll(text).unwrap();
    let stats = varloc_passes::run(&mut file.program, passes, &Options::default()).unwrap();
    (stats, file.print(None))
}

/// How often a pass fires on a function of these lines, which `;` separates.
fn rewrites(pass: Pass, lines: &str) -> u64 {
    let lines = lines.replace(';', "\n");
    let text =
        format!("declare void @g()\ndefine i32 @f(ptr %p, ptr %q, i32 %x) {{\n{lines}\n}}\n");
    run(&text, &[pass]).0.total(pass)
}

#[test]
fn what_may_touch_a_place_keeps_its_accesses() {
    for (between, expected) in [
        ("", [1, 1]),
        ("call void @g()", [0, 0]),
        ("fence seq_cst", [0, 0]),
        ("store volatile i32 0, ptr %q", [0, 0]),
        ("%v = load atomic i32, ptr %q acquire, align 4", [0, 0]),
        ("store i32 0, ptr %q", [1, 0]),
        ("%r = getelementptr i8, ptr %p, i32 3; store i8 0, ptr %r", [1, 0]),
        ("%r = getelementptr i8, ptr %p, i32 4; store i8 0, ptr %r", [1, 1]),
    ] {
        let stores = format!("store i32 1, ptr %p; {between}; store i32 2, ptr %p; ret i32 0");
        let load = format!("store i32 1, ptr %p; {between}; %y = load i32, ptr %p; ret i32 %y");
        let found = [rewrites(Dse, &stores).min(1), rewrites(EarlyCse, &load)];
        assert_eq!(found, expected, "{between}");
    }
}

#[test]
fn a_load_through_any_number_of_steps_keeps_its_store() {
    for steps in [1, 63, 64, 65, 200] {
        let step = |at| format!("%a{} = getelementptr i8, ptr %a{at}, i32 0;", at + 1);
        let chain: String = (0..steps).map(step).collect();
        let start = format!("%a0 = alloca i32; {chain} store i32 1, ptr %a0");
        let load = format!("{start}; %y = load i32, ptr %a{steps}; ret i32 %y");
        assert_eq!(rewrites(Dse, &load), 0, "{steps}");
        let store =
            format!("{start}; store i32 2, ptr %a{steps}; %y = load i32, ptr %a0; ret i32 %y");
        let text = format!("define i32 @f() {{\n{}\n}}\n", store.replace(';', "\n"));
        assert!(!run(&text, &[EarlyCse]).1.contains("ret i32 1"), "{steps}");
    }
}

#[test]
fn what_may_trap_is_not_hoisted_over_a_call() {
    for (invariant, expected) in [
        ("sdiv i32 %x, 3", 1),
        ("sdiv i32 %x, -1", 0),
        ("udiv i32 7, %x", 0),
        ("load i32, ptr %q", 0),
    ] {
        let body = format!("call void @g(); %y = {invariant}; store i32 %y, ptr %p");
        let lines = format!("br label %again; again:; {body}; br label %again");
        assert_eq!(rewrites(Licm, &lines), expected, "{invariant}");
    }
}

#[test]
fn each_pass_fires_alike_on_any_number_of_threads() {
    let passes = [Bdce, EarlyCse, Reassociate, Licm, InstCombine, Dse, Dce];
    let text = varloc_random::module(1, 40);
    let [one, many] = [1, 4].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| run(&text, &passes))
    });
    assert!(passes.iter().all(|&pass| one.0.total(pass) > 0), "{}", one.0);
    assert_eq!(one, many);
}

#[test]
fn an_empty_arm_stays_if_its_address_is_taken() {
    for (stored, expected) in [("null", 1), ("blockaddress(@f, %arm)", 0)] {
        let lines = format!(
            "store ptr {stored}, ptr %p; br i1 undef, label %arm, label %end; \
             arm:; br label %end; end:; ret i32 0"
        );
        assert_eq!(rewrites(Dce, &lines), expected, "{stored}");
    }
}
