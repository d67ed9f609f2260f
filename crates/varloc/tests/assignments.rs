//! Debug values held to their IR: in seeded random functions where one is dropped or moved, and in
//! the shapes that code generation gives right ones.

use fastrand::Rng;
use varloc::ReportOptions;

const METADATA: &str = r#"  declare void @g()
  declare void @h()
  !0 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
  !1 = distinct !DISubprogram(name: "f", spFlags: DISPFlagDefinition)
  !2 = !DILocalVariable(name: "x", scope: !1, type: !0)
  !3 = !DILocation(line: 0, scope: !1)
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Line {
    /// `x` gets this constant.
    Assign(usize),
    /// The call on this source line.
    Call(usize),
}

fn file(ir: &[Line], mir: &[Line]) -> String {
    let mut text = String::from("--- |\n  target triple = \"armv7a-unknown-linux-gnueabihf\"\n");
    text += "  define void @f() !dbg !1 {\n";
    let mut locations = String::new();
    for line in ir {
        text += &match line {
            Line::Assign(value) => {
                format!("      #dbg_value(i32 {value}, !2, !DIExpression(), !3)\n")
            }
            Line::Call(line) => {
                locations += &format!("  !{line} = !DILocation(line: {line}, scope: !1)\n");
                format!("    call void @g(), !dbg !{line}\n")
            }
        };
    }
    text +=
        &format!("    ret void\n  }}\n{METADATA}{locations}...\n---\nname: f\nbody: |\n  bb.0:\n");
    for line in mir {
        text += &match line {
            Line::Assign(value) => {
                format!("    DBG_VALUE {value}, $noreg, !2, !DIExpression(), debug-location !3\n")
            }
            Line::Call(line) => format!("    BL @g, csr_aapcs, debug-location !{line}\n"),
        };
    }
    text + "    BX_RET 14, $noreg\n...\n"
}

/// The value of `x` at each call.
fn values(lines: &[Line]) -> Vec<Option<String>> {
    let mut value = None;
    let at_call = |line: &Line| match line {
        Line::Assign(new) => value.replace(new.to_string()).and(None),
        Line::Call(_) => Some(value.clone()),
    };
    lines.iter().filter_map(at_call).collect()
}

/// Where `x` is at each instruction.
fn locations(text: &str) -> Vec<Option<String>> {
    let report = varloc::report(text, None, &ReportOptions::default()).unwrap();
    let report = serde_json::to_value(report).unwrap();
    let spans = report["functions"][0]["variables"][0]["spans"].as_array().unwrap();
    let each = spans.iter().flat_map(|span| {
        let range = span["start"].as_u64().unwrap()..span["end"].as_u64().unwrap();
        range.map(|_| span["location"].as_str().map(str::to_owned))
    });
    each.collect()
}

fn shown(ir: &[Line], mir: &[Line]) -> Vec<Option<String>> {
    locations(&file(ir, mir))[..values(ir).len()].to_vec()
}

/// The same of two bodies, with `-` for no location. `X(…)` is an assignment.
fn outcome(ir: &str, mir: &str) -> String {
    let expand = |body: &str, assignment: fn(&str, &str) -> String| {
        let lines = body.lines().map(str::trim).map(|line| {
            let Some(rest) = line.strip_prefix("X(") else { return line.to_owned() };
            let rest = rest.strip_suffix(')').unwrap();
            let (operand, ops) = rest.split_once("; ").unwrap_or((rest, ""));
            assignment(operand, &format!("!2, !DIExpression({ops})"))
        });
        let indent = |line: &str| if line.ends_with(':') { "  " } else { "    " };
        lines.map(|line| format!("{}{line}\n", indent(&line))).collect::<String>()
    };
    let ir = expand(ir, |operand, rest| format!("#dbg_value({operand}, {rest}, !3)"));
    let mir = expand(mir, |operand, rest| match rest.contains("DW_OP_LLVM_arg") {
        true => format!("DBG_VALUE_LIST {rest}, {operand}, debug-location !3"),
        false => format!("DBG_VALUE {operand}, $noreg, {rest}, debug-location !3"),
    });
    let lines: String =
        (10..15).map(|n| format!("  !{n} = !DILocation(line: {n}, scope: !1)\n")).collect();
    let text = format!(
        "--- |\n  target triple = \"armv7a-unknown-linux-gnueabihf\"\n  \
         define void @f(i1 %c, ptr %p, ptr %q) !dbg !1 {{\n{ir}  }}\n{METADATA}{lines}...\n\
         ---\nname: f\nbody: |\n{mir}...\n"
    );
    let shown = locations(&text).into_iter().map(|it| it.unwrap_or("-".into()));
    shown.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_call_never_shows_an_assignment_from_another_time() {
    let (mut misleading, mut kept) = (0, 0);
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut ir = vec![Line::Assign(9), Line::Call(9)];
        ir.extend(
            (10..rng.usize(12..20))
                .map(|n| if rng.bool() { Line::Assign(n) } else { Line::Call(n) }),
        );
        assert_eq!(shown(&ir, &ir), values(&ir), "seed {seed}");

        let mut mir = ir.clone();
        let assignments = (2..ir.len()).filter(|&at| matches!(ir[at], Line::Assign(_)));
        let Some(victim) = rng.choice(assignments.collect::<Vec<_>>()) else { continue };
        let line = mir.remove(victim);
        if rng.u8(..4) > 0 {
            mir.insert(
                rng.usize(victim.saturating_sub(4).max(1)..=mir.len().min(victim + 4)),
                line,
            );
        }
        misleading += usize::from(values(&mir) != values(&ir));
        for (shown, truth) in shown(&ir, &mir).into_iter().zip(values(&ir)) {
            assert!(shown.is_none() || shown == truth, "seed {seed}: {shown:?}\n{ir:?}\n{mir:?}");
            kept += usize::from(shown.is_some());
        }
    }
    assert!(misleading > 75 && kept > 750, "{misleading} misleading, {kept} kept");
}

#[test]
fn the_old_value_holds_until_an_early_assignment_is_due() {
    use Line::{Assign, Call};
    let ir = [Assign(9), Call(9), Call(10), Assign(11), Call(12)];
    let mir = [Assign(9), Call(9), Assign(11), Call(10), Call(12)];
    assert_eq!(shown(&ir, &mir), values(&ir));
}

#[test]
fn a_merged_call_stands_for_both_calls() {
    let ir = "entry:
        X(i32 1)
        br i1 %c, label %a, label %b
        a:
        call void @g(), !dbg !10
        br label %end
        b:
        call void @g(), !dbg !11
        br label %end
        end:
        call void @g(), !dbg !12
        X(i32 2)
        ret void";
    let mir = "bb.0.entry:
        successors: %bb.1, %bb.2
        X(1)
        Bcc %bb.2, 0, $cpsr
        bb.1.a:
        successors: %bb.3
        B %bb.3
        bb.2.b:
        successors: %bb.3
        $r0 = MOVi 0, 14, $noreg, $noreg
        bb.3.b:
        successors: %bb.4
        BL @g, csr_aapcs, debug-location !11
        bb.4.end:
        BL @g, csr_aapcs, debug-location !12
        X(2)
        BX_RET 14, $noreg";
    assert_eq!(outcome(ir, mir), "1 1 1 1 1 2");
    let in_place = mir.replace("bb.1.a", "bb.1").replace("bb.3.b", "bb.3.a");
    assert_eq!(outcome(ir, &in_place), "1 1 1 1 1 2");
    // The MIR lacks an assignment ahead of the call that is gone.
    let ir = ir.replace("br i1", "call void @g(), !dbg !13\nbr i1").replace("a:", "a:\nX(i32 3)");
    let mir = mir.replace("Bcc", "BL @g, csr_aapcs, debug-location !13\nBcc");
    assert_eq!(outcome(&ir, &mir), "1 1 1 1 - - 2");
}

#[test]
fn a_merged_call_stands_for_one_whose_block_is_gone() {
    let ir = "entry:
        X(i32 1)
        br i1 %c, label %gone, label %other
        gone:
        call void @g(), !dbg !10
        br label %end
        other:
        call void @h(), !dbg !13
        br label %kept
        kept:
        call void @g(), !dbg !11
        br label %end
        end:
        call void @g(), !dbg !12
        X(i32 2)
        ret void";
    let mir = "bb.0.entry:
        successors: %bb.1, %bb.2
        X(1)
        Bcc %bb.2, 0, $cpsr
        bb.1.other:
        successors: %bb.2
        BL @h, csr_aapcs, debug-location !13
        bb.2.kept:
        successors: %bb.3
        BL @g, csr_aapcs, debug-location !11
        bb.3.end:
        BL @g, csr_aapcs, debug-location !12
        X(2)
        BX_RET 14, $noreg";
    assert_eq!(outcome(ir, mir), "1 1 1 1 2");
    // The MIR lacks an assignment ahead of the call that is gone.
    let ir =
        ir.replace("br i1", "call void @h(), !dbg !14\nbr i1").replace("gone:", "gone:\nX(i32 3)");
    let mir = mir.replace("Bcc", "BL @h, csr_aapcs, debug-location !14\nBcc");
    assert_eq!(outcome(&ir, &mir), "1 1 1 - - 2");
    // The other path's assignment does not make up for it.
    let ir = ir.replace("kept:", "kept:\nX(i32 1)");
    let mir = mir.replace("bb.2.kept:", "X(1)\nbb.2.kept:");
    assert_eq!(outcome(&ir, &mir), "1 1 1 - - 2");
}

#[test]
fn a_block_that_was_cut_keeps_the_values_of_its_first_part() {
    let ir = "entry:
        X(i32 1)
        X(i32 2)
        ret void";
    let mir = "bb.0.entry:
        successors: %bb.1
        X(1)
        B %bb.1
        bb.1.entry:
        X(2)
        BX_RET 14, $noreg";
    assert_eq!(outcome(ir, mir), "1 2");
    assert_eq!(outcome(ir, &mir.replace("X(2)\n", "")), "- -");
}

#[test]
fn the_value_of_a_phi_is_not_taken_for_an_older_one() {
    let ir = "entry:
        X(ptr %p)
        br label %join
        join:
        %v = phi ptr [ %q, %entry ]
        X(ptr %v)
        call void @g(), !dbg !10
        ret void";
    let mir = "bb.0.entry:
        successors: %bb.1
        liveins: $r4, $r5
        X($r5)
        bb.1.join:
        liveins: $r4
        X($r4)
        BL @g, csr_aapcs, debug-location !10
        X($noreg)
        BX_RET 14, $noreg";
    assert_eq!(outcome(ir, mir), "r4 -");
    assert_eq!(outcome(&ir.replace("phi ptr [ %q, %entry ]", "load ptr, ptr %q"), mir), "- -");
}

#[test]
fn two_spellings_of_one_sum_may_change_places() {
    let ir = "entry:
        X(ptr %p; DW_OP_plus_uconst, 2, DW_OP_stack_value)
        %v = getelementptr inbounds i8, ptr %p, i32 2
        X(ptr %v)
        ret void";
    let mir = "bb.0.entry:
        liveins: $r1, $r4
        X($r4)
        X($r1; DW_OP_plus_uconst, 2, DW_OP_stack_value)
        BX_RET 14, $noreg";
    assert_eq!(outcome(ir, mir), "r1+2");
    assert_eq!(outcome(&ir.replace("i32 2", "i32 3"), mir), "-");
}

#[test]
fn a_pointer_and_its_cast_may_share_a_register() {
    let ir = "entry:
        %v = ptrtoint ptr %p to i32
        X(!DIArgList(i32 %v, ptr %p); DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_minus, DW_OP_stack_value)
        ret void";
    let mir = "bb.0.entry:
        liveins: $r1
        X($r1; DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 0, DW_OP_minus, DW_OP_stack_value)
        BX_RET 14, $noreg";
    assert_ne!(outcome(ir, mir), "-");
    assert_eq!(outcome(&ir.replace("ptr %p to", "ptr %q to"), mir), "-");
}
