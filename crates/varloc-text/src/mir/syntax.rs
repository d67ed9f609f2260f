//! Prints a new debug value in the same syntax as the file's own.

use super::MirFile;
use super::edit::{DebugOperand, DebugValue};
use rustc_hash::FxHashMap;
use std::fmt::Write;
use varloc_expr::Expr;
use varloc_ir::MdId;
use varloc_ir::machine::Operand;

/// The syntax of the LLVM version that wrote a file, and the nodes added for that syntax.
pub(super) struct Syntax<'f> {
    file: &'f MirFile<'f>,
    /// What precedes a debug value's register: `debug-use ` before LLVM 8.
    register_flag: &'static str,
    /// Whether `_` stands for no register, as before LLVM 6.
    underscore: bool,
    /// Whether a fragment is `DW_OP_bit_piece`, as before LLVM 4.
    bit_piece: bool,
    /// The numbers of expressions, if the file has none inline.
    numbered_exprs: Option<FxHashMap<Expr, u64>>,
    next_number: u64,
    /// The definitions to add to the module.
    pub(super) new_nodes: Vec<String>,
}

impl<'f> Syntax<'f> {
    pub(super) fn of(file: &'f MirFile<'f>) -> Self {
        let metadata = &file.module.metadata;
        let (mut debug_use, mut underscore) = (false, None);
        let (mut any_inline, mut any_numbered) = (false, false);
        for function in &file.functions {
            for (id, instruction) in function.instructions.iter() {
                let (text, operands) =
                    (&file.text[instruction.span.range()], function.operands(id));
                if underscore.is_none() && operands.contains(&Operand::NoRegister) {
                    underscore = Some(!text.contains("noreg"));
                }
                if let ("DBG_VALUE", [.., Operand::Metadata(expr)]) = (instruction.opcode, operands)
                {
                    debug_use |= text.starts_with("DBG_VALUE debug-use");
                    let is_numbered = metadata.node(*expr).number().is_some();
                    any_numbered |= is_numbered;
                    any_inline |= !is_numbered;
                }
            }
        }
        let numbered =
            || metadata.nodes().filter_map(|node| Some((node, u64::from(node.number()?))));
        let exprs =
            || numbered().filter_map(|(node, n)| Some((metadata.expr(node.id())?.clone(), n)));
        let is_old = any_numbered && !any_inline;
        Syntax {
            file,
            register_flag: if debug_use { "debug-use " } else { "" },
            underscore: underscore.unwrap_or(false),
            bit_piece: is_old && file.text[..file.module_end].contains("(DW_OP_bit_piece"),
            numbered_exprs: is_old.then(|| exprs().collect()),
            next_number: numbered().map(|(_, number)| number + 1).max().unwrap_or(0),
            new_nodes: Vec::new(),
        }
    }

    /// The instruction's text, for a function whose registers start with `sigil`.
    pub(super) fn debug_value(&mut self, value: &DebugValue, sigil: char) -> String {
        let variable = self.node(value.variable);
        let expr = self.expr(&value.expr);
        let mut text = match &value.operands[..] {
            [operand] if !value.list => {
                // The oldest files give a constant an offset, which does not make it an address.
                let is_constant =
                    matches!(operand, DebugOperand::Immediate(_) | DebugOperand::Typed(_));
                let second = if value.indirect || (is_constant && self.underscore && sigil == '%') {
                    "0".to_owned()
                } else {
                    self.operand(&DebugOperand::None, sigil)
                };
                format!("DBG_VALUE {}, {second}, {variable}, {expr}", self.operand(operand, sigil))
            }
            operands => {
                let mut text = format!("DBG_VALUE_LIST {variable}, {expr}");
                for operand in operands {
                    write!(text, ", {}", self.operand(operand, sigil)).expect("a string grows");
                }
                text
            }
        };
        write!(text, ", debug-location {}", self.node(value.location)).expect("a string grows");
        text
    }

    fn operand(&self, operand: &DebugOperand, sigil: char) -> String {
        let flag = self.register_flag;
        match operand {
            DebugOperand::Register(name) => format!("{flag}{sigil}{name}"),
            DebugOperand::None if self.underscore => format!("{flag}_"),
            DebugOperand::None => format!("{flag}{sigil}noreg"),
            DebugOperand::Immediate(value) => value.to_string(),
            DebugOperand::Typed(text) => text.clone(),
        }
    }

    fn node(&self, id: MdId) -> String {
        let node = self.file.module.metadata.node(id);
        match node.number() {
            Some(number) => format!("!{number}"),
            None => self.file.text[node.span().range()].to_owned(),
        }
    }

    fn expr(&mut self, expr: &Expr) -> String {
        let Some(numbered) = &mut self.numbered_exprs else { return expr.to_string() };
        let number = numbered.entry(expr.clone()).or_insert_with(|| {
            let fragment = if self.bit_piece { "DW_OP_bit_piece" } else { "DW_OP_LLVM_fragment" };
            let text = expr.to_string().replace("DW_OP_LLVM_fragment", fragment);
            self.new_nodes.push(format!("!{} = {text}", self.next_number));
            self.next_number += 1;
            self.next_number - 1
        });
        format!("!{number}")
    }
}
