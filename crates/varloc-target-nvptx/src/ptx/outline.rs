//! Writes a skeleton PTX file, with symbols and frames but no real code, for DWARF that describes
//! no code.

use super::symbol_name;
use crate::{AddressClass, Nvptx};
use std::fmt::Write;
use varloc_target::FrameLayout;

/// A file being written.
#[derive(Debug)]
pub struct Outline {
    text: String,
    address_bits: u32,
    functions: usize,
}

impl Outline {
    /// A file with only its header.
    pub fn new(target: &Nvptx) -> Outline {
        let address_bits = target.abi.address_bits;
        let text = format!(".version 6.0\n.target sm_50\n.address_size {address_bits}\n\n");
        Outline { text, address_bits, functions: 0 }
    }

    /// Adds a variable of so many bytes, by its name in the IR.
    pub fn variable(&mut self, name: &str, class: AddressClass, size: u64, alignment: u64) {
        let (name, space, size) = (symbol_name(name), class.state_space(), size.max(1));
        writeln!(self.text, ".visible {space} .align {alignment} .b8 {name}[{size}];").ok();
    }

    /// Adds a function by its name in the IR. Its code is one instruction that sets up the frame,
    /// if it has one, and then breakpoints, to make `instructions` in all.
    pub fn function(&mut self, name: &str, frame: &FrameLayout, instructions: usize) {
        let (text, index, bits) = (&mut self.text, self.functions, self.address_bits);
        writeln!(text, "\n.visible .func {}()\n{{", symbol_name(name)).ok();
        let FrameLayout { size, alignment, .. } = *frame;
        if size > 0 {
            writeln!(text, "\t.local .align {alignment} .b8 __local_depot{index}[{size}];").ok();
            writeln!(text, "\t.reg .b{bits} %SPL;\n\tmov.b{bits} %SPL, __local_depot{index};").ok();
        }
        text.push_str(&"\tbrkpt;\n".repeat(instructions.saturating_sub(usize::from(size > 0))));
        text.push_str("}\n");
        self.functions += 1;
    }

    /// The text.
    pub fn finish(self) -> String {
        self.text
    }
}
