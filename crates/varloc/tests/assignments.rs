//! Seeded random functions in which one debug value is dropped or moved, held to their IR at each call.

use fastrand::Rng;
use varloc::ReportOptions;

const METADATA: &str = r#"  declare void @g()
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

fn shown(ir: &[Line], mir: &[Line]) -> Vec<Option<String>> {
    let report = varloc::report(&file(ir, mir), None, &ReportOptions::default()).unwrap();
    let report = serde_json::to_value(report).unwrap();
    let spans = report["functions"][0]["variables"][0]["spans"].as_array().unwrap();
    let at = |call: usize| {
        let span = spans.iter().find(|it| call < it["end"].as_u64().unwrap() as usize).unwrap();
        span["location"].as_str().map(str::to_owned)
    };
    (0..values(ir).len()).map(at).collect()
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
