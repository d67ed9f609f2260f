//! Matches a MIR file to an object: finds each instruction there, and refuses any difference.
//!
//! This needs only the MIR, each instruction's layout, the target and the object.

mod constants;
mod operands;
mod references;
mod walk;

pub use walk::KnownCode;

use crate::elf::{CodeObject, FunctionCode, ObjectError};
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_ir::Linkage;
use varloc_ir::machine::{InstId, MachineFunction};
use varloc_machine::CodeMap;
use varloc_target::{InstructionSet, Layout, Site, Target};
use varloc_text::{MirFile, ParseError};

/// The starts of the names of functions that LLVM adds after the MIR is written, or as it prints:
/// local aliases, thunks, the preambles of KCFI, and the secure entries of CMSE.
const ADDED_BY_LLVM: [&str; 4] = [".L", "__llvm_", "__cfi_", "__acle_se_"];

/// Where the instructions of one function are.
pub struct Placement {
    /// `None` for a private function, which has no symbol.
    pub map: Option<CodeMap>,
    /// What to tell the user of a function that is not placed with certainty.
    pub warning: Option<String>,
}

/// What a walk through a function's code finds.
struct Walked {
    map: CodeMap,
    /// The instruction whose length is not known, if that leaves some place uncertain.
    open_ended: Option<InstId>,
}

/// The first difference between a function's MIR and its code.
#[derive(Clone, Copy)]
enum Mismatch {
    Instruction(InstId),
    /// The instruction is there, with the address of something else.
    Reference(InstId),
    /// The code goes on after the last instruction.
    Longer,
}

impl Mismatch {
    /// Orders the attempts at a place by how far they came.
    fn progress(&self) -> (usize, bool) {
        match *self {
            Mismatch::Instruction(inst) => (inst.index(), false),
            Mismatch::Reference(inst) => (inst.index(), true),
            Mismatch::Longer => (usize::MAX, false),
        }
    }
}

/// A MIR file with an object that has no other functions.
pub struct Matcher<'a> {
    file: &'a MirFile<'a>,
    target: &'a dyn Target,
    object: &'a CodeObject<'a>,
    /// The names that may have no symbol, each with the text of its value if it is a variable.
    private: FxHashMap<&'a str, &'a str>,
    /// The words of the file-scope assembly.
    assembly: FxHashSet<String>,
}

impl<'a> Matcher<'a> {
    /// Pairs a file with its object.
    ///
    /// # Errors
    ///
    /// If the object has a function that the module gives no reason for.
    pub fn new(
        file: &'a MirFile<'a>,
        target: &'a dyn Target,
        object: &'a CodeObject<'a>,
    ) -> Result<Self, ObjectError> {
        let module = &file.module;
        // The symbol of a global that has only a number is not named after that.
        let is_hidden =
            |name: &str, linkage| linkage == Linkage::Private || name.parse::<u32>().is_ok();
        let globals = module.globals.iter().filter(|it| is_hidden(&it.name, it.linkage));
        let functions = module.functions.iter().filter(|it| is_hidden(&it.name, it.linkage));
        let others = functions.map(|it| &it.name).chain(&module.aliases).map(|it| (&**it, ""));
        let private = globals.map(|it| (&*it.name, it.value)).chain(others).collect();
        let assembly = module.assembly.iter().flat_map(|line| words(&line.decode())).collect();
        let matcher = Matcher { file, target, object, private, assembly };
        match matcher.foreign_function() {
            Some(name) => Err(ObjectError::Mismatch {
                reason: format!("it has a function `{name}`, which the MIR lacks"),
            }),
            None => Ok(matcher),
        }
    }

    /// The name of a function of the object that the module gives no reason for.
    fn foreign_function(&self) -> Option<String> {
        let module = &self.file.module;
        let defined = module.functions.iter().filter(|it| it.body.is_some()).map(|it| &it.name);
        let own: FxHashSet<_> =
            defined.chain(&module.aliases).filter_map(|it| self.object.symbol_index(it)).collect();
        let others = self.object.functions().filter(|it| !own.contains(it));
        let mut names = others.map(|it| self.object.symbol_name(it)).filter(|name| {
            // A versioned name is `name@version`.
            let name = name.split('@').next().unwrap_or(name);
            !ADDED_BY_LLVM.iter().any(|it| name.starts_with(it)) && !self.assembly_may_define(name)
        });
        let first = names.next()?;
        // Assembly inside a function can define one too.
        let statements = self.file.text().lines().filter(|it| it.contains("INLINEASM"));
        let inline: FxHashSet<_> =
            statements.flat_map(|it| words(&varloc_ir::Escaped(it).decode())).collect();
        [first].into_iter().chain(names).find(|name| !inline.contains(name))
    }

    /// Whether the file-scope assembly has this name, or a way to make up names.
    fn assembly_may_define(&self, name: &str) -> bool {
        let name = name.strip_prefix('\u{1}').unwrap_or(name);
        [name, ".macro", ".irp", ".irpc", ".include"].iter().any(|&it| self.assembly.contains(it))
    }

    /// Finds a function's instructions, given what each puts in the object.
    ///
    /// # Errors
    ///
    /// If the code differs from the MIR.
    pub fn place(
        &self,
        mir: &MachineFunction<'_>,
        layouts: &[Layout],
        known: &mut KnownCode,
    ) -> Result<Placement, ObjectError> {
        let name = &mir.name;
        let Some(code) = self.object.function(name) else {
            let linkage = mir.ir_function.map(|at| self.file.module.functions[at].linkage);
            return match linkage {
                Some(Linkage::Private) => {
                    let warning = format!(
                        "`{name}` has no symbol in the object, and gets no debug information"
                    );
                    Ok(Placement { map: None, warning: Some(warning) })
                }
                _ => Err(ObjectError::Mismatch { reason: format!("it has no function `{name}`") }),
            };
        };
        let walked = walk::map_code(self, mir, layouts, &code, known);
        let Walked { map, open_ended } = walked.map_err(|mismatch| {
            let reason = match mismatch {
                Mismatch::Longer => format!("the code of `{name}` is longer than its MIR"),
                Mismatch::Instruction(inst) => {
                    format!("the code of `{name}` lacks the {}", self.cite(mir, inst))
                }
                Mismatch::Reference(inst) => format!(
                    "the code of `{name}` has another address or constant for the {}",
                    self.cite(mir, inst)
                ),
            };
            ObjectError::Mismatch { reason }
        })?;
        let warning = open_ended.map(|inst| {
            format!(
                "the code of `{name}` does not show where the {} ends; the uncertain part gets no \
                 lines or locations",
                self.cite(mir, inst)
            )
        });
        Ok(Placement { map: Some(map), warning })
    }

    fn cite(&self, mir: &MachineFunction<'_>, inst: InstId) -> String {
        let instruction = &mir.instructions[inst];
        let line = ParseError::at(self.file.text(), instruction.span.range().start, "").line;
        format!("`{}` of line {line}", instruction.opcode)
    }

    /// The start of a function.
    fn site(&self, mir: &MachineFunction<'_>, code: &FunctionCode<'a>) -> Site<'a> {
        let module = &self.file.module;
        let function = mir.ir_function.map(|at| &module.functions[at]);
        let set =
            if code.mode_bit != 0 { InstructionSet::Compact } else { InstructionSet::Primary };
        let machine = varloc_llvm::machine(module.triple.unwrap_or_default(), function);
        let mut site = Site::new(code.section_bytes, set, machine);
        (site.at, site.relocations) = (code.offset, code.relocations);
        site.entry_nops =
            function.and_then(|it| it.attribute("patchable-function-entry")?.parse().ok());
        site
    }
}

/// The names, numbers and directives in assembler text.
fn words(text: &str) -> Vec<String> {
    let is_separator = |it: char| !it.is_alphanumeric() && !matches!(it, '_' | '.' | '$');
    text.split(is_separator).map(str::to_owned).collect()
}
