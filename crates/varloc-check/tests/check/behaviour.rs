//! Changes of behaviour, and what is no change.

use super::check_on;
use varloc_check::Obstacle;

fn changes(before: &str, after: &str) -> bool {
    let report = check_on("e", before, after);
    assert!(report.inputs_run > 0);
    report.changed.is_some()
}

#[test]
fn results_calls_and_memory_are_behaviour() {
    for effect in ["call void @stop()", "store i32 %a, ptr %p", "%v = load volatile i8, ptr %p"] {
        assert!(changes(&format!("{effect}; ret i32 0"), "ret i32 0"), "{effect}");
    }
    assert!(changes("ret i32 %a", "ret i32 0"));
    let seen = "call void @see(ptr %m); ret i32 0";
    let local = format!("%m = alloca i32; store i32 %a, ptr %m; {seen}");
    assert!(changes(&local, &format!("%m = alloca i32; {seen}")));
}

#[test]
fn the_constants_of_compares_are_tried() {
    assert!(changes(
        "%c = icmp eq i32 %a, 987654; %v = zext i1 %c to i32; ret i32 %v",
        "ret i32 0"
    ));
}

#[test]
fn poison_may_be_refined_but_not_made() {
    let [plain, flagged] = ["", "nsw"].map(|it| format!("%v = add {it} i32 %a, %a; ret i32 %v"));
    assert!(!changes(&flagged, &plain));
    assert!(changes(&plain, &flagged));
}

#[test]
fn undefined_behaviour_may_be_removed_but_not_added() {
    let division = "%v = udiv i32 1, %a; ret i32 0";
    let report = check_on("e", division, "ret i32 0");
    assert_eq!(report.changed, None);
    assert_eq!(report.skipped[0].obstacle, Obstacle::Undefined("division by zero"));
    assert!(changes("ret i32 0", division));
}

#[test]
fn an_alloca_keeps_its_address_when_another_goes() {
    let rest = "%m = alloca i32; %v = ptrtoint ptr %m to i32; ret i32 %v";
    assert!(!changes(&format!("%dead = alloca i32; store i32 1, ptr %dead; {rest}"), rest));
}

#[test]
fn callees_globals_floats_and_vectors_are_computed() {
    for (body, result) in [
        ("%v = call i32 @strlen(ptr @global)", 1),
        ("%v = call i32 @twice(i32 21)", 42),
        ("%q = getelementptr i32, ptr @global, i64 2; %v = load i32, ptr %q", 3),
        ("%d = fdiv double 7.0, -2.0; %v = fptosi double %d to i32", -3),
        (
            "%w = add <2 x i16> <i16 1, i16 2>, splat (i16 1); %v = bitcast <2 x i16> %w to i32",
            0x3_0002,
        ),
    ] {
        let before = format!("{body}; ret i32 %v");
        assert!(!changes(&before, &format!("ret i32 {result}")), "{body}");
        assert!(changes(&before, &format!("ret i32 {}", result + 1)), "{body}");
    }
}

#[test]
fn an_endless_loop_meets_the_limit() {
    let endless = "br label %again; again:; br label %again";
    assert_eq!(check_on("e", endless, endless).skipped[0].obstacle, Obstacle::StepLimit);
    assert!(changes("ret i32 0", endless));
}

#[test]
fn a_volatile_access_may_be_split_only_if_it_is_wider_than_a_register() {
    let whole = "store volatile i64 4294967298, ptr %p; ret i32 0";
    let halves = "store volatile i32 2, ptr %p; %q = getelementptr i8, ptr %p, i32 4; \
                  store volatile i32 1, ptr %q; ret i32 0";
    for (layout, is_changed) in [("e-n32", false), ("E-n32", true), ("e-n32:64", true)] {
        assert_eq!(check_on(layout, whole, halves).changed.is_some(), is_changed, "{layout}");
    }
}
