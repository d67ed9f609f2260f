//! Verdicts on variables.

use varloc_check::Verdict;

/// The verdict on the first variable. `ret` is added to both bodies.
fn verdict_on(layout: &str, before: &str, after: &str) -> &'static str {
    let [before, after] = [before, after].map(|it| format!("{it}; ret i32 0"));
    let report = super::check_on(layout, &before, &after);
    assert_eq!(report.changed, None);
    match report.variables[0].verdict {
        Verdict::Right => "right",
        Verdict::Wrong(_) => "wrong",
        Verdict::Lost => "lost",
        _ => "unseen",
    }
}

fn verdict(before: &str, after: &str) -> &'static str {
    verdict_on("e", before, after)
}

fn value(operand: &str, expression: &str) -> String {
    format!("#dbg_value({operand}, @x, !DIExpression({expression}))")
}

fn computed(instruction: &str) -> String {
    format!("%v = {instruction}; {}", value("i32 %v", ""))
}

#[test]
fn a_zext_salvaged_as_a_no_op_is_wrong() {
    let before = computed("zext i8 %b to i32");
    assert_eq!(verdict(&before, &value("i8 %b", "")), "wrong");
    let pair = "DW_OP_LLVM_convert, 8, DW_ATE_unsigned, DW_OP_LLVM_convert, 32, DW_ATE_unsigned";
    assert_eq!(verdict(&before, &value("i8 %b", &format!("{pair}, DW_OP_stack_value"))), "right");
    assert_eq!(verdict(&before, &value("i32 poison", "")), "lost");
}

#[test]
fn an_untyped_division_is_right_only_at_the_width_of_an_address() {
    let before = computed("sdiv i32 %a, 10");
    let after = value("i32 %a", "DW_OP_constu, 10, DW_OP_div, DW_OP_stack_value");
    assert_eq!(verdict_on("e", &before, &after), "wrong");
    assert_eq!(verdict_on("e-p:32:32", &before, &after), "right");
}

#[test]
fn a_dropped_record_leaves_a_stale_value() {
    let [one, two, three] = ["i32 1", "i32 2", "i32 3"].map(|it| value(it, ""));
    for stop in ["call void @stop()", "br label %next; next:", "store i32 0, ptr @global"] {
        let before = format!("{one}; {two}; {stop}; {three}");
        assert_eq!(verdict(&before, &format!("{one}; {stop}; {three}")), "wrong", "{stop}");
        assert_eq!(verdict(&before, &format!("{two}; {stop}; {three}")), "right", "{stop}");
    }
}

#[test]
fn between_stops_any_value_of_that_stretch_will_do() {
    let [one, two, nine] = ["i32 1", "i32 2", "i32 9"].map(|it| value(it, ""));
    let before = format!("{one}; {two}; %v = add i32 %a, 1");
    assert_eq!(verdict(&before, &format!("{one}; %v = add i32 %a, 1; {two}")), "right");
    assert_eq!(verdict(&before, &format!("{nine}; %v = add i32 %a, 1; {two}")), "wrong");
}

#[test]
fn a_variable_is_judged_only_in_its_scope() {
    let [one, two] = ["i32 1", "i32 2"].map(|it| value(it, "").replace("@x", "@inner"));
    let stop = "call void @stop(), !dbg !21";
    assert_eq!(verdict(&format!("{one}; {stop}; {two}"), &format!("{one}; {stop}")), "right");
    assert_eq!(verdict(&format!("{one}; {two}; {stop}"), &format!("{one}; {stop}")), "wrong");
}

#[test]
fn fragments_compose_in_memory_order() {
    let before = value("i32 65538", "");
    let first = value("i16 2", "DW_OP_LLVM_fragment, 0, 16");
    let both = format!("{first}; {}", value("i16 1", "DW_OP_LLVM_fragment, 16, 16"));
    assert_eq!(verdict_on("e", &before, &both), "right");
    assert_eq!(verdict_on("E", &before, &both), "wrong");
    assert_eq!(verdict_on("e", &before, &first), "lost");
}

#[test]
fn poison_may_show_as_anything() {
    let before = computed("shl i32 %a, 32");
    assert_eq!(verdict(&before, &value("i32 5", "")), "unseen");
}

#[test]
fn a_declared_variable_is_read_from_memory() {
    let declared = "%m = alloca i32; #dbg_declare(ptr %m, @x, !DIExpression())";
    let before = format!("{declared}; store i32 %a, ptr %m");
    assert_eq!(verdict(&before, &value("i32 %a", "")), "right");
    assert_eq!(verdict(&before, declared), "wrong");
}

#[test]
fn an_assignment_is_in_memory_once_its_store_has_run() {
    let record = "#dbg_assign(i32 %a, @x, !DIExpression(), !30, ptr %m, !DIExpression())";
    let stored = format!("%m = alloca i32; store i32 %a, ptr %m, !DIAssignID !30; {record}");
    let unstored = format!("%m = alloca i32; {record}");
    assert_eq!(verdict(&stored, &unstored), "right");
    assert_eq!(verdict(&unstored, &format!("{stored}; store i32 7, ptr %m")), "wrong");
}

#[test]
fn a_record_above_its_operand_does_not_have_the_last_round() {
    let (record, next) = (value("i32 %next", ""), "%next = add i32 %i, 1");
    let repeated = |middle: String| {
        format!(
            "br label %again; again:; %i = phi i32 [0, %entry], [%next, %again]; {middle}; \
             call void @stop(); %more = icmp ult i32 %i, 3; \
             br i1 %more, label %again, label %end; end:"
        )
    };
    let [early, late] = [format!("{record}; {next}"), format!("{next}; {record}")].map(repeated);
    assert_eq!([verdict(&early, &late), verdict(&late, &early)], ["unseen", "lost"]);
}
