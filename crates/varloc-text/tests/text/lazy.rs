//! A function that is read when it is wanted equals one that is read with the file.

use crate::{MODERN, OLD};
use varloc_ir::MdId;
use varloc_ir::machine::{MachineFunction, Operand};
use varloc_text::{MirFile, ParseError, ReadCache, open_mir, read_mir};

/// The instructions and stack variables, with the text of each node in place of its id.
fn listing(file: &MirFile, function: &MachineFunction) -> Vec<String> {
    let node = |id: MdId| file.text()[file.module.metadata.node(id).span().range()].to_owned();
    let operand = |it: &Operand| it.as_metadata().map_or_else(|| format!("{it:?}"), node);
    let code = function.instructions.iter().map(|(id, it)| {
        let operands: Vec<_> = function.operands(id).iter().map(operand).collect();
        format!("{} {operands:?} {:?}", it.opcode, it.debug_location.map(node))
    });
    let homes = function.stack.values().iter().flat_map(|it| &it.variables);
    let homes = homes.flat_map(|it| [it.variable, it.expression, it.location].map(node));
    code.chain(homes)
        .chain([format!("{} {:?}", function.name, function.subprogram.map(node))])
        .collect()
}

fn eagerly(text: &str) -> Result<Vec<Vec<String>>, ParseError> {
    let file = read_mir(text)?;
    Ok(file.functions.iter().map(|it| listing(&file, it)).collect())
}

fn lazily(text: &str) -> Result<Vec<Vec<String>>, ParseError> {
    let (file, unread) = open_mir(text)?;
    let cache = &mut ReadCache::default();
    unread.iter().map(|it| Ok(listing(&file, &file.read(it.again(), cache)?))).collect()
}

fn with_line(line: &str) -> String {
    format!(
        "--- |\n  !0 = distinct !DISubprogram(name: \"f\")\n  !1 = !DILocalVariable(scope: !0)\n...\n\
         ---\nname: f\nbody: |\n  bb.0:\n    \
         DBG_VALUE 1, $noreg, !1, !DIExpression(), debug-location !DILocation(line: 1, scope: !0)\n    \
         {line}\n...\n"
    )
}

#[test]
fn nodes_are_found_wherever_they_stand_and_nowhere_else() {
    let lines = [
        "DBG_VALUE_LIST !1, !DIExpression(DW_OP_LLVM_arg, 0), $r0",
        "NOP 14 /* CC::al */, debug-location !DILocation(scope: !0, inlinedAt: !DILocation(scope: !0))",
        "NOP debug-location distinct !DILocation(line: 2, scope: !0)",
        "DBG_VALUE 1,$noreg,!1,!DIExpression(DW_OP_deref),debug-location  !DILocation(scope: !0)",
        "NOP !{!1}, !DIArgList(i32 1)",
        "NOP ; CHECK: NOP, !DILocation(scope: !99)",
        "# CHECK: NOP, !DILocation({{.*}})",
        "NOP 1 /* , !DILocation(scope: !99) */",
        "INLINEASM &\"a, !DILocation(\", 1, debug-location !DILocation(line: 3, scope: !0)",
    ];
    for text in lines.map(with_line).iter().map(String::as_str).chain([MODERN, OLD]) {
        assert_eq!(lazily(text).unwrap(), eagerly(text).unwrap(), "{text}");
    }
}

#[test]
fn a_fault_is_the_same() {
    let lines = [
        "NOP debug-location !DILocation(scope: !99)",
        "NOP debug-location !DILocation(line: x, scope: !0)",
        "NOP debug-location !99",
        "NOP 1, !DIExpression(",
        "B %bb.7",
    ];
    for text in lines.map(with_line) {
        assert_eq!(lazily(&text).unwrap_err(), eagerly(&text).unwrap_err(), "{text}");
    }
}
