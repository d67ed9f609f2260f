//! Prints an instruction from its data.

use super::body::BodyPrinter;
use super::put;
use varloc_ir::ssa::{Access, BlockId, Inst, Op, TypeId};

/// Whether an instruction's text has details that the IR does not keep, so that the printer must
/// reuse it.
pub(super) fn needs_source(inst: &Inst) -> bool {
    match inst.op {
        Op::Load(access) | Op::Store(access) => access.atomic,
        Op::Call(_) | Op::Invoke(_) | Op::Alloca { .. } | Op::Other(_) => true,
        _ => false,
    }
}

impl BodyPrinter<'_> {
    /// Prints from the opcode to before the attachments.
    pub(super) fn inst(&mut self, inst: &Inst) {
        self.opcode(inst);
        match &inst.op {
            Op::Binary(_) | Op::Float(_) => self.operands_of_one_type(inst),
            Op::ICmp(predicate) => self.compare(predicate.name(), inst),
            Op::FCmp(predicate) => self.compare(predicate.name(), inst),
            Op::Phi => self.phi(inst),
            Op::Alloca { .. } | Op::Load(_) | Op::Store(_) => self.memory(inst),
            Op::Call(_) | Op::Invoke(_) => self.call(inst),
            Op::Switch => self.switch(inst),
            Op::Ret if inst.operands.is_empty() => self.out.push_str(" void"),
            Op::Unreachable => {}
            _ => {
                self.out.push(' ');
                self.typed_operands(inst);
            }
        }
    }

    pub(super) fn opcode(&mut self, inst: &Inst) {
        self.out.push_str(inst.op.name());
        self.out.extend(inst.flags.names().flat_map(|name| [" ", name]));
    }

    /// The form that constant expressions share.
    pub(super) fn typed_operands(&mut self, inst: &Inst) {
        if let Op::GetElementPtr(source) = inst.op {
            self.ty(source);
            self.out.push_str(", ");
        }
        self.typed_values(&inst.operands);
        for (index, &block) in inst.blocks.iter().enumerate() {
            self.out.push_str(if index + inst.operands.len() > 0 { ", " } else { "" });
            self.target(block);
        }
        match &inst.op {
            Op::Cast(_) => {
                self.out.push_str(" to ");
                self.ty(inst.ty);
            }
            Op::ExtractValue(indices) | Op::InsertValue(indices) => {
                indices.iter().for_each(|index| put!(self.out, ", {index}"));
            }
            _ => {}
        }
    }

    fn target(&mut self, block: BlockId) {
        self.out.extend(["label %", self.names.block(block)]);
    }

    fn spaced_type(&mut self, ty: TypeId) {
        self.out.push(' ');
        self.ty(ty);
    }

    fn operands_of_one_type(&mut self, inst: &Inst) {
        for (index, &operand) in inst.operands.iter().enumerate() {
            match index {
                0 => self.spaced_type(self.body.ty(operand)),
                _ => self.out.push(','),
            }
            self.out.push(' ');
            self.value(operand);
        }
    }

    fn compare(&mut self, predicate: &str, inst: &Inst) {
        self.out.extend([" ", predicate]);
        self.operands_of_one_type(inst);
    }

    fn phi(&mut self, inst: &Inst) {
        self.spaced_type(inst.ty);
        for (index, (&value, &block)) in inst.operands.iter().zip(&inst.blocks).enumerate() {
            self.out.push_str(if index > 0 { ", [ " } else { " [ " });
            self.value(value);
            self.out.extend([", %", self.names.block(block), " ]"]);
        }
    }

    fn memory(&mut self, inst: &Inst) {
        let (access, ty) = match inst.op {
            Op::Load(access) => (access, Some(inst.ty)),
            Op::Store(access) => (access, None),
            Op::Alloca { element, align } => {
                (Access { align, ..Default::default() }, Some(element))
            }
            _ => return,
        };
        self.out.push_str(if access.atomic { " atomic" } else { "" });
        self.out.push_str(if access.volatile { " volatile" } else { "" });
        ty.into_iter().for_each(|ty| self.spaced_type(ty));
        if !inst.operands.is_empty() {
            self.out.push_str(if ty.is_some() { ", " } else { " " });
            self.typed_values(&inst.operands);
        }
        // The IR does not keep the ordering, and the strongest one is always correct.
        self.out.push_str(if access.atomic { " seq_cst" } else { "" });
        access.align.into_iter().for_each(|align| put!(self.out, ", align {align}"));
        if let (Op::Alloca { .. }, Some(space @ 1..)) =
            (&inst.op, self.body.types().address_space(inst.ty))
        {
            put!(self.out, ", addrspace({space})");
        }
    }

    /// A new call has no attributes, and a callee that is not variadic.
    fn call(&mut self, inst: &Inst) {
        self.spaced_type(inst.ty);
        self.out.push(' ');
        inst.operands.iter().take(1).for_each(|&callee| self.value(callee));
        self.out.push('(');
        self.typed_values(inst.arguments());
        self.out.push(')');
        for (word, &block) in [" to ", " unwind "].into_iter().zip(&inst.blocks) {
            self.out.push_str(word);
            self.target(block);
        }
    }

    fn switch(&mut self, inst: &Inst) {
        for (index, (&value, &block)) in inst.operands.iter().zip(&inst.blocks).enumerate() {
            self.out.push_str(if index > 0 { "    " } else { " " });
            self.typed_values(&[value]);
            self.out.push_str(", ");
            self.target(block);
            self.out.extend([if index > 0 { "" } else { " [" }, self.context.newline]);
        }
        self.out.push_str("  ]");
    }
}
