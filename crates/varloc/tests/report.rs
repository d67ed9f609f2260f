//! The reasons that the report gives, held to the paths of seeded random functions.

use fastrand::Rng;
use serde_json::Value;
use std::collections::BTreeSet;
use varloc::ReportOptions;

const MODULE: &str = r#"--- |
  target triple = "armv7a-unknown-linux-gnueabihf"
  define void @f() !dbg !1 {
    unreachable
  }
  !0 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
  !1 = distinct !DISubprogram(name: "f", spFlags: DISPFlagDefinition)
  !2 = distinct !DILexicalBlock(scope: !1)
  !3 = !DILocalVariable(name: "x", scope: !2, type: !0)
  !4 = !DILocation(line: 1, scope: !1)
  !5 = !DILocation(line: 2, scope: !2)
...
---
name: f
body: |
"#;

/// An instruction with code.
#[derive(Default)]
struct Step {
    in_scope: bool,
    writes: bool,
    /// The last debug value just before it, if there is one: whether that names a register.
    bound: Option<bool>,
    next: Vec<usize>,
}

/// A function of three registers and one variable, as MIR and as a graph of instructions.
fn random_function(rng: &mut Rng) -> (String, Vec<Step>) {
    let (mut mir, mut steps) = (MODULE.to_owned(), Vec::new());
    let (count, mut starts, mut jumps) = (rng.usize(2..8), Vec::new(), Vec::new());
    for block in 0..count {
        starts.push(steps.len());
        let target = (block + 1 < count && rng.bool()).then(|| rng.usize(1..count));
        let falls = block + 1 < count && (target.is_none() || rng.bool());
        let successors: BTreeSet<_> =
            target.into_iter().chain(falls.then_some(block + 1)).collect();
        let names: Vec<_> = successors.iter().map(|it| format!("%bb.{it}")).collect();
        mir += &format!("  bb.{block}:\n    successors: {}\n", names.join(", "));
        mir += "    liveins: $r4, $r5, $r6\n";
        let mut code: Vec<_> = (0..rng.usize(1..4))
            .map(|_| match (rng.usize(4..7), rng.usize(3..7)) {
                (to, 3) => format!("$r{to} = LDRi12 $r0, 0, 14, $noreg"),
                (to, from) => format!("$r{to} = MOVr $r{from}, 14, $noreg, $noreg"),
            })
            .collect();
        code.extend(match (target, falls) {
            (Some(target), true) => Some(format!("Bcc %bb.{target}, 0, $cpsr")),
            (Some(target), false) => Some(format!("B %bb.{target}")),
            (None, falls) => (!falls).then(|| "BX_RET 14, $noreg".to_owned()),
        });
        for text in code {
            let bound = (rng.u8(..6) == 0).then(|| rng.u8(..4) > 0);
            if let Some(has_value) = bound {
                let value =
                    if has_value { format!("r{}", rng.usize(4..7)) } else { "noreg".into() };
                mir += &format!(
                    "    DBG_VALUE ${value}, $noreg, !3, !DIExpression(), debug-location !5\n"
                );
            }
            let in_scope = rng.u8(..3) > 0;
            mir += &format!("    {text}, debug-location !{}\n", 4 + u8::from(in_scope));
            let (writes, next) = (text.starts_with('$'), vec![steps.len() + 1]);
            steps.push(Step { in_scope, writes, bound, next });
        }
        jumps.push((steps.len() - 1, successors));
    }
    for (last, successors) in jumps {
        steps[last].next = successors.iter().map(|&block| starts[block]).collect();
    }
    (mir + "...\n", steps)
}

/// The instructions that are reached from these without passing a debug value.
fn reached(steps: &[Step], from: &[usize]) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), from.to_vec());
    while let Some(at) = pending.pop() {
        if steps[at].bound.is_none() && seen.insert(at) {
            pending.extend(&steps[at].next);
        }
    }
    seen
}

#[test]
fn the_cause_of_a_gap_leads_to_it() {
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    let mut states = BTreeSet::new();
    for seed in 0..800 {
        let (mir, steps) = random_function(&mut Rng::with_seed(seed));
        let is_entered = |at: usize| at == 0 || steps[..at].iter().any(|it| it.next.contains(&at));
        if !(0..steps.len()).all(is_entered) {
            continue;
        }
        let report = varloc::report(&mir, None, &ReportOptions::default()).unwrap();
        let function = &serde_json::to_value(report).unwrap()["functions"][0];
        let Some(spans) = function["variables"][0]["spans"].as_array() else { continue };
        let mut covered = Vec::new();
        for span in spans {
            let run = number(&span["start"])..number(&span["end"]);
            covered.extend(run.clone());
            let state = span["state"].as_str().unwrap();
            states.insert(state.to_owned());
            let (is_a_cause, explained) = match state {
                "located" => continue,
                "unassigned" => (true, reached(&steps, &[0])),
                "overwritten" => {
                    let by = &steps[number(&span["instruction"])];
                    (by.writes, reached(&steps, &by.next))
                }
                "dropped" => {
                    let at = number(&span["instruction"]);
                    let after = reached(&steps, &steps[at].next);
                    (steps[at].bound == Some(false), after.into_iter().chain([at]).collect())
                }
                _ => {
                    let start = number(&function["blocks"][number(&span["block"])]["start"]);
                    let ways_in = steps.iter().filter(|it| it.next.contains(&start)).count();
                    (ways_in > 1, reached(&steps, &[start]))
                }
            };
            let leads_here = run.clone().all(|at| explained.contains(&at));
            assert!(is_a_cause && leads_here, "seed {seed}: {span}\n{mir}");
        }
        let in_scope: Vec<_> = (0..steps.len()).filter(|&at| steps[at].in_scope).collect();
        assert_eq!(covered, in_scope, "seed {seed}\n{mir}");
    }
    assert_eq!(states.len(), 5, "{states:?}");
}

#[test]
fn damaged_dwarf_costs_only_the_comparison() {
    use object::{Object, ObjectSection};

    let mir = include_str!("../../../testdata/sample/sample.mir");
    let code = include_bytes!("../../../testdata/sample/sample.o");
    let file = object::File::parse(&code[..]).unwrap();
    let sections = file.sections().filter(|it| it.name().unwrap().starts_with(".debug_"));
    let bytes = sections.filter_map(|it| it.file_range()).flat_map(|(at, size)| at..at + size);
    let mut warnings = 0;
    for at in bytes.step_by(5) {
        let mut damaged = code.to_vec();
        damaged[at as usize] ^= 0xf7;
        let report = varloc::report(mir, Some(&damaged), &ReportOptions::default()).unwrap();
        assert!(report.to_string().contains("total: 88% located"));
        warnings += report.warnings.len();
    }
    assert!(warnings > 0);
}
