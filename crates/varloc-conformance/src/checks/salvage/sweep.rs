//! Salvages each kind of integer instruction, at every width and with operands of either sign.

use super::{Score, Toolchain, build, locals};
use crate::Context;
use crate::harness::debugger::Debugger::{Gdb, Lldb};
use crate::harness::machine::Machine;
use anyhow::{Result, ensure};
use std::fmt::Write;

const BINARY: [&str; 13] = [
    "add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "and", "or", "xor", "shl", "lshr", "ashr",
];
const COMPARES: [&str; 10] = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
const INTRINSICS: [&str; 4] = ["smin", "smax", "umin", "umax"];

const DCE: &[&str] = &["opt", "--passes", "dce"];

pub(crate) fn check(context: &Context) -> Result<()> {
    let mut scores = Vec::new();
    for machine in Machine::all() {
        let mut widths = vec![8, 16, 32, 64];
        widths.retain(|&bits| bits <= machine.address_bits);
        let (sweep, toolchain) = (Sweep::new(&widths), Toolchain::preferred(machine));
        let executable = build(context, toolchain, "sweep", &sweep.module(), &[DCE])?;
        for debugger in [Gdb].into_iter().chain(machine.is_also_read_in_lldb.then_some(Lldb)) {
            let score = Score::new(sweep.answers(), &locals(debugger, &executable)?);
            println!("{toolchain}, {debugger}: {score}");
            scores.push(score);
        }
    }
    ensure!(scores.iter().all(|score| score.wrong.is_empty()), "some values are wrong");
    ensure!(scores.iter().all(|score| score.share_right() >= 0.95), "fewer than 95% are right");
    Ok(())
}

/// One function that loads some values, computes dead ones from them, and calls `stop`.
#[derive(Default)]
pub(crate) struct Sweep {
    globals: String,
    body: String,
    /// Keeps the loaded values alive past the call.
    stores: String,
    variables: String,
    answers: Vec<(String, String)>,
}

/// An operand, as a register and as a constant.
#[derive(Clone, Copy)]
struct Operand {
    name: &'static str,
    value: i64,
}

impl Sweep {
    pub(crate) fn new(widths: &[u32]) -> Sweep {
        let mut sweep = Sweep::default();
        for &bits in widths {
            // The large one has bits set from top to bottom.
            let large = 0x64d3_9a17_c58e_2b71 >> (64 - bits);
            let operands = [("a", large), ("na", -large), ("b", 7), ("nb", -7), ("count", 3)];
            let [a, na, b, nb, count] =
                operands.map(|(name, value)| sweep.load(Operand { name, value }, bits));
            for op in BINARY.into_iter().chain(COMPARES).chain(INTRINSICS) {
                let is_shift = ["shl", "lshr", "ashr"].contains(&op);
                let mut pairs = if is_shift {
                    vec![(a, count), (na, count)]
                } else {
                    vec![(a, b), (a, nb), (na, b), (na, nb)]
                };
                pairs.extend(COMPARES.contains(&op).then_some((na, na)));
                for (left, right) in pairs {
                    for constants in [[false, false], [false, true], [true, false]] {
                        sweep.instruction(op, bits, [left, right], constants);
                    }
                }
            }
        }
        sweep
    }

    /// A value is the complement of a loaded one, so that a wider register has ones above it.
    fn load(&mut self, operand: Operand, bits: u32) -> Operand {
        let name = format!("{}{bits}", operand.name);
        let _ = writeln!(self.globals, "@{name} = global i{bits} {}", !operand.value);
        let _ = writeln!(self.body, "  %{name}.not = load volatile i{bits}, ptr @{name}, !dbg !6");
        let _ = writeln!(self.body, "  %{name} = xor i{bits} %{name}.not, -1, !dbg !6");
        let _ = writeln!(self.body, "  store volatile i{bits} %{name}, ptr @sink, !dbg !6");
        let _ = writeln!(self.stores, "  store volatile i{bits} %{name}, ptr @sink, !dbg !7");
        operand
    }

    fn instruction(&mut self, op: &str, bits: u32, operands: [Operand; 2], constants: [bool; 2]) {
        let [left, right] = [0, 1].map(|side| match constants[side] {
            true => operands[side].value.to_string(),
            false => format!("%{}{bits}", operands[side].name),
        });
        let [left_name, right_name] = [0, 1].map(|side| {
            format!("{}{}", if constants[side] { "k" } else { "" }, operands[side].name)
        });
        let name = format!("{op}{bits}_{left_name}_{right_name}");
        let (text, size) = if COMPARES.contains(&op) {
            let compare = format!("icmp {op} i{bits} {left}, {right}, !dbg !6");
            let _ = writeln!(self.body, "  %{name}.bit = {compare}");
            (format!("zext i1 %{name}.bit to i32"), 32)
        } else if INTRINSICS.contains(&op) {
            (format!("call i{bits} @llvm.{op}.i{bits}(i{bits} {left}, i{bits} {right})"), bits)
        } else {
            (format!("{op} i{bits} {left}, {right}"), bits)
        };
        let id = 100 + self.answers.len();
        let _ = writeln!(self.body, "  %{name} = {text}, !dbg !6");
        let _ = writeln!(self.body, "    #dbg_value(i{size} %{name}, !{id}, !DIExpression(), !6)");
        let _ = writeln!(
            self.variables,
            "!{id} = !DILocalVariable(name: \"{name}\", scope: !4, file: !1, type: !{size})"
        );
        self.answers
            .push((name, answer(op, bits, operands[0].value, operands[1].value).to_string()));
    }

    pub(crate) fn answers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.answers.iter().map(|(name, answer)| (&**name, &**answer))
    }

    pub(crate) fn module(&self) -> String {
        let Sweep { globals, body, stores, variables, .. } = self;
        let mut rest = String::new();
        for bits in [8, 16, 32, 64] {
            let _ = writeln!(
                rest,
                "!{bits} = !DIBasicType(name: \"u{bits}\", size: {bits}, encoding: DW_ATE_unsigned)"
            );
            for op in INTRINSICS {
                let _ = writeln!(
                    rest,
                    "declare i{bits} @llvm.{op}.i{bits}(i{bits}, i{bits}) nounwind willreturn memory(none)"
                );
            }
        }
        format!(
            r#"@sink = global i64 0
{globals}
define void @stop() noinline uwtable {{
  store volatile i32 0, ptr @sink
  ret void
}}

define i32 @main() uwtable !dbg !4 {{
{body}  call void @stop(), !dbg !7
{stores}  ret i32 0, !dbg !7
}}

{rest}!llvm.dbg.cu = !{{!0}}
!llvm.module.flags = !{{!2, !3}}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, nameTableKind: None)
!1 = !DIFile(filename: "sweep.c", directory: ".")
!2 = !{{i32 7, !"Dwarf Version", i32 5}}
!3 = !{{i32 2, !"Debug Info Version", i32 3}}
!4 = distinct !DISubprogram(name: "main", scope: !1, file: !1, line: 1, type: !5, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!5 = !DISubroutineType(types: !{{null}})
!6 = !DILocation(line: 2, scope: !4)
!7 = !DILocation(line: 3, scope: !4)
{variables}"#
        )
    }
}

/// The result, as an unsigned number.
fn answer(op: &str, bits: u32, x: i64, y: i64) -> u64 {
    let mask = u64::MAX >> (64 - bits);
    let (a, b) = (x as u64 & mask, y as u64 & mask);
    let order = if op.starts_with('s') { x.cmp(&y) } else { a.cmp(&b) };
    mask & match op {
        "add" => a.wrapping_add(b),
        "sub" => a.wrapping_sub(b),
        "mul" => a.wrapping_mul(b),
        "sdiv" => (x / y) as u64,
        "udiv" => a / b,
        "srem" => (x % y) as u64,
        "urem" => a % b,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "shl" => a << b,
        "lshr" => a >> b,
        "ashr" => (x >> y) as u64,
        "eq" => order.is_eq().into(),
        "ne" => order.is_ne().into(),
        "slt" | "ult" => order.is_lt().into(),
        "sle" | "ule" => order.is_le().into(),
        "sgt" | "ugt" => order.is_gt().into(),
        "sge" | "uge" => order.is_ge().into(),
        _ if order.is_lt() == op.ends_with("min") => a,
        _ => b,
    }
}
