//! The text of one function as it grows, with its variables and the values that are in reach.

use fastrand::Rng;
use std::collections::BTreeSet;

/// The metadata nodes that every module has. Those from `!4` are the types of 8 to 128 bits.
const FIXED_NODES: [&str; 9] = [
    "distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)",
    "!DIFile(filename: \"random.c\", directory: \".\")",
    "!{i32 2, !\"Debug Info Version\", i32 3}",
    "!DISubroutineType(types: !{null})",
    "!DIBasicType(name: \"u8\", size: 8, encoding: DW_ATE_unsigned)",
    "!DIBasicType(name: \"s16\", size: 16, encoding: DW_ATE_signed)",
    "!DIBasicType(name: \"s32\", size: 32, encoding: DW_ATE_signed)",
    "!DIBasicType(name: \"u64\", size: 64, encoding: DW_ATE_unsigned)",
    "!DIBasicType(name: \"s128\", size: 128, encoding: DW_ATE_signed)",
];

/// A module's metadata.
#[derive(Default)]
pub(crate) struct Nodes(Vec<String>);

impl Nodes {
    fn add(&mut self, node: String) -> usize {
        self.0.push(node);
        FIXED_NODES.len() + self.0.len() - 1
    }

    pub(crate) fn finish(self) -> String {
        let nodes = FIXED_NODES.map(String::from).into_iter().chain(self.0).enumerate();
        let nodes: String = nodes.map(|(number, node)| format!("!{number} = {node}\n")).collect();
        format!("\n!llvm.dbg.cu = !{{!0}}\n!llvm.module.flags = !{{!2}}\n\n{nodes}")
    }
}

/// An integer that dominates the end of the text.
#[derive(Clone)]
pub(crate) struct Integer {
    pub(crate) name: String,
    pub(crate) bits: u32,
}

struct Variable {
    node: usize,
    bits: u32,
}

pub(crate) struct Builder<'m> {
    pub(crate) rng: Rng,
    pub(crate) address_bits: u32,
    pub(crate) integers: Vec<Integer>,
    /// The label of the block that is being written.
    pub(crate) block: String,
    nodes: &'m mut Nodes,
    declarations: &'m mut BTreeSet<String>,
    variables: Vec<Variable>,
    text: String,
    subprogram: usize,
    location: usize,
    line: usize,
    names: usize,
}

impl<'m> Builder<'m> {
    pub(crate) fn new(
        rng: Rng,
        address_bits: u32,
        nodes: &'m mut Nodes,
        declarations: &'m mut BTreeSet<String>,
    ) -> Self {
        Builder {
            rng,
            address_bits,
            integers: Vec::new(),
            block: "entry".to_owned(),
            nodes,
            declarations,
            variables: Vec::new(),
            text: String::new(),
            subprogram: 0,
            location: 0,
            line: 1,
            names: 0,
        }
    }

    pub(crate) fn function(mut self, name: &str) -> String {
        self.subprogram = self.nodes.add(format!(
            "distinct !DISubprogram(name: \"{name}\", scope: !1, file: !1, line: 1, type: !3, \
             spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)"
        ));
        self.emit("%local = alloca [64 x i8], align 16");
        let mut parameters = String::from("ptr nonnull %p");
        for index in 0..self.rng.usize(2..5) {
            let (name, bits) = (format!("%a{index}"), self.width());
            parameters += &format!(", i{bits} {name}");
            self.keep(&name, bits);
        }
        let clear = "@llvm.memset.p0.i32";
        self.declare(format!("void {clear}(ptr, i8, i32, i1)"));
        self.emit(&format!("call void {clear}(ptr %local, i8 7, i32 64, i1 false)"));
        let count = self.rng.usize(4..16);
        self.statements(count, 0);
        let Integer { name: result, bits } = self.any();
        self.emit(&format!("ret i{bits} {result}"));
        let (subprogram, text) = (self.subprogram, self.text);
        format!("define i{bits} @{name}({parameters}) !dbg !{subprogram} {{\nentry:\n{text}}}\n\n")
    }

    pub(crate) fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub(crate) fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub(crate) fn declare(&mut self, signature: String) {
        self.declarations.insert(format!("declare {signature}\n"));
    }

    pub(crate) fn start_block(&mut self, label: &str) {
        self.text += &format!("\n{label}:\n");
        label.clone_into(&mut self.block);
    }

    /// Adds an instruction, on a line of its own in the source.
    pub(crate) fn emit(&mut self, instruction: &str) {
        self.line += 1;
        let location = format!("!DILocation(line: {}, scope: !{})", self.line, self.subprogram);
        self.location = self.nodes.add(location);
        self.text += &format!("  {instruction}, !dbg !{}\n", self.location);
    }

    /// Adds an instruction whose result is no variable's yet.
    pub(crate) fn temporary(&mut self, instruction: &str) -> String {
        let name = self.fresh("%v");
        self.emit(&format!("{name} = {instruction}"));
        name
    }

    /// Adds an instruction whose result is a variable's, and an operand for later ones.
    pub(crate) fn integer(&mut self, bits: u32, instruction: &str) -> String {
        let name = self.temporary(instruction);
        self.keep(&name, bits);
        name
    }

    pub(crate) fn keep(&mut self, name: &str, bits: u32) {
        self.assign(&format!("i{bits} {name}"), bits);
        self.integers.push(Integer { name: name.to_owned(), bits });
    }

    /// Assigns a typed operand to a new variable, to an old one, or to half of an old one.
    pub(crate) fn assign(&mut self, operand: &str, bits: u32) {
        let size = bits.next_power_of_two().max(8);
        let is_half = size == bits && size < 128 && self.one_in(12);
        let whole = if is_half { size * 2 } else { size };
        let old = self.variables.iter().rfind(|it| it.bits == whole).map(|it| it.node);
        let node = match old {
            Some(node) if is_half || self.one_in(4) => node,
            _ => self.variable(operand, whole),
        };
        let expression = match is_half {
            true => format!("DW_OP_LLVM_fragment, {}, {size}", self.pick(&[0, size])),
            false => String::new(),
        };
        self.text += &format!(
            "    #dbg_value({operand}, !{node}, !DIExpression({expression}), !{})\n",
            self.location
        );
    }

    fn variable(&mut self, operand: &str, bits: u32) -> usize {
        let name = operand.rsplit('%').next().unwrap_or_default();
        let (scope, ty) = (self.subprogram, bits.ilog2() + 1);
        let node = self.nodes.add(format!(
            "!DILocalVariable(name: \"{name}\", scope: !{scope}, file: !1, line: {}, type: !{ty})",
            self.line
        ));
        self.variables.push(Variable { node, bits });
        node
    }
}
