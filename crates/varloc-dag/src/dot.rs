//! Prints a graph as Graphviz text.

use crate::{Dag, Extension, HostId, Node, NodeId, Op, Source, Step, Type};
use std::fmt::Write;
use varloc_salvage::{DebugUse, Operand};

/// Longer lines of a label are cut, since an expression can have thousands of operations.
const MAX_LINE: usize = 72;

impl<T: Clone> Dag<T> {
    /// Draws the nodes, with each debug value as a note on those that it reads. Given a schedule,
    /// it numbers them by that.
    ///
    /// The functions name the host's values and instructions, and the variable of a tag.
    pub fn to_dot(
        &self,
        title: &str,
        schedule: Option<&[Step<T>]>,
        host_name: impl Fn(Op, HostId) -> String,
        variable_name: impl Fn(&T) -> String,
    ) -> String {
        let mut dot = format!(
            "digraph {{\n  label={} labelloc=t fontname=Helvetica ranksep=0.3\n  \
             node [shape=box style=rounded fontname=Helvetica fontsize=11]\n  \
             edge [fontname=Helvetica fontsize=9 arrowsize=0.6]\n",
            quoted([title])
        );
        let node = |dot: &mut String, number: &str, id: NodeId| {
            if let Ok(node) = self.node(id) {
                self.draw_node(dot, id, node, format!("{number}{}", operation(node, &host_name)));
            }
        };
        let note = |dot: &mut String, number: &str, index, debug_use: &DebugUse<_, T>| {
            draw_note(dot, index, format!("{number}{}", variable_name(&debug_use.tag)), debug_use);
        };
        for (index, step) in schedule.unwrap_or_default().iter().enumerate() {
            match step {
                Step::Node(id) => node(&mut dot, &format!("{index}. "), *id),
                Step::Debug(it) => note(&mut dot, &format!("{index}. "), index, &it.debug_use),
            }
        }
        if schedule.is_none() {
            self.nodes().for_each(|(id, _)| node(&mut dot, "", id));
            for (index, value) in self.table.values().enumerate() {
                note(&mut dot, "", index, &value.debug_use);
            }
        }
        dot + "}\n"
    }

    fn draw_node(&self, dot: &mut String, id: NodeId, node: &Node, operation: String) {
        let widths = node.types().iter().filter_map(|ty| Some(format!(" i{}", ty.bits()?)));
        let label = quoted([&*(operation + &widths.collect::<String>())]);
        let _ = writeln!(dot, "  n{} [label={label}]", id.index());
        for operand in node.operands() {
            let style = match self.type_of(*operand) {
                Ok(Type::Chain) => " [style=dashed color=steelblue]".to_owned(),
                _ if operand.result > 0 => format!(" [taillabel={}]", operand.result),
                _ => String::new(),
            };
            let _ = writeln!(dot, "  n{} -> n{}{style}", operand.node.index(), id.index());
        }
    }
}

fn operation(node: &Node, host_name: impl Fn(Op, HostId) -> String) -> String {
    let extension = |extension| if extension == Extension::Sign { "sign" } else { "zero" };
    match node.op() {
        op @ (Op::Input(id) | Op::Opaque(id)) => host_name(op, id),
        Op::Constant(value) => value.to_string(),
        Op::Binary(op) => format!("{op:?}"),
        Op::Compare(op) => format!("{op:?}"),
        Op::Extend(by) => format!("Extend {}", extension(by)),
        Op::Load(access, by) if node.types()[0] != Type::Int(access.bits()) => {
            format!("Load {} bytes at +{}, {} to", access.bytes, access.offset, extension(by))
        }
        Op::Load(access, _) => format!("Load at +{}", access.offset),
        Op::Store(access) => format!("Store {} bytes at +{}", access.bytes, access.offset),
        op => format!("{op:?}"),
    }
}

fn draw_note<T>(
    dot: &mut String,
    index: usize,
    mut name: String,
    debug_use: &DebugUse<Source<NodeId>, T>,
) {
    if let Some(part) = debug_use.expr.fragment() {
        let _ = write!(name, ", bits {}..{}", part.offset, part.end());
    }
    let mut lines = vec![name];
    let operations = debug_use.expr.with_fragment(None).to_string().replace("DW_OP_", "");
    lines.extend((!debug_use.expr.ops().is_empty()).then_some(operations));
    lines.extend(debug_use.is_unavailable().then(|| "no value".to_owned()));
    for operand in &debug_use.operands {
        match operand {
            Operand::Value { value: Source::Value(value), .. } => {
                let style = "[style=dotted arrowhead=none color=darkorange]";
                let _ = writeln!(dot, "  n{} -> d{index} {style}", value.node.index());
            }
            Operand::Value { value: Source::Frame(slot), .. } => {
                lines.push(format!("frame index {}", slot.index()));
            }
            Operand::Constant { value, .. } => lines.push(format!("constant {value}")),
            _ => lines.push("dangling".to_owned()),
        }
    }
    let label = quoted(lines.iter().map(String::as_str));
    let _ =
        writeln!(dot, "  d{index} [shape=note style=filled fillcolor=lemonchiffon label={label}]");
}

/// A label that shows its lines as they are, whatever characters they have.
fn quoted<'l>(lines: impl IntoIterator<Item = &'l str>) -> String {
    let escape = |line: &str| {
        let mut text = String::new();
        for character in line.chars().take(MAX_LINE) {
            match character {
                '"' | '\\' => text.extend(['\\', character]),
                '&' => text.push_str("&amp;"),
                _ if character.is_control() => text.push(char::REPLACEMENT_CHARACTER),
                _ => text.push(character),
            }
        }
        if line.chars().count() > MAX_LINE { text + "…" } else { text }
    };
    format!("\"{}\"", lines.into_iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
