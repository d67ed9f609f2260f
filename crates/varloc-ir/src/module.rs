//! An IR module's globals, functions and debug records, without the code of its functions.

use crate::{Escaped, MdId, Metadata, Span};
use std::borrow::Cow;
use varloc_expr::Expr;

/// An IR module: its symbols and metadata. Its code is in a [`Program`](crate::ssa::Program).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Module<'a> {
    /// The `source_filename`.
    pub source_filename: Option<Cow<'a, str>>,
    /// The `target triple`.
    pub triple: Option<&'a str>,
    /// The `target datalayout`.
    pub data_layout: Option<&'a str>,
    /// Global variables, in file order. Aliases are left out.
    pub globals: Vec<Global<'a>>,
    /// The names of the aliases and ifuncs.
    pub aliases: Vec<Cow<'a, str>>,
    /// The lines of `module asm`.
    pub assembly: Vec<Escaped<'a>>,
    /// Function definitions and declarations, in file order.
    pub functions: Vec<Function<'a>>,
    /// Every metadata node, those written inline in machine functions included.
    pub metadata: Metadata<'a>,
}

/// A global variable.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Global<'a> {
    /// The IR name, without `@`. A private global's symbol has the target's prefix before it.
    pub name: Cow<'a, str>,
    /// How the linker sees it.
    pub linkage: Linkage,
    /// Whether this module gives it an initializer.
    pub is_definition: bool,
    /// The text after `global` or `constant`: the type, any initializer, and the rest of the entity.
    pub value: &'a str,
    /// Whether it is never written.
    pub is_constant: bool,
    /// Whether each thread has its own.
    pub thread_local: bool,
    /// The address space that it is in, by LLVM's number.
    pub address_space: u32,
    /// The section asked for.
    pub section: Option<Cow<'a, str>>,
    /// Its `!dbg` attachments: `DIGlobalVariableExpression` nodes, one for each variable in it.
    pub debug: Vec<MdId>,
}

/// A function definition or declaration.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Function<'a> {
    /// The IR name, without `@`.
    pub name: Cow<'a, str>,
    /// How the linker sees it.
    pub linkage: Linkage,
    /// Whether its calling convention is that of a GPU kernel.
    pub is_kernel: bool,
    /// Its `DISubprogram`.
    pub subprogram: Option<MdId>,
    /// The text of its attributes: those written after the parameters, then each group's.
    pub attributes: Vec<&'a str>,
    /// The lines between its braces; `None` for a declaration.
    pub body: Option<Span>,
}

impl<'a> Function<'a> {
    /// The value of a string attribute such as `target-features`.
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.iter().find_map(|text| {
            let mut before_values = memchr::memchr_iter(b'=', text.as_bytes());
            before_values.find_map(|at| {
                text[..at].strip_suffix('"')?.strip_suffix(name)?.strip_suffix('"')?;
                Some(text[at..].strip_prefix("=\"")?.split_once('"')?.0)
            })
        })
    }

    /// Whether it has a keyword attribute such as `noreturn`.
    pub fn has_attribute(&self, keyword: &str) -> bool {
        self.attributes.iter().any(|text| {
            text.contains(keyword) && text.split_whitespace().any(|word| word == keyword)
        })
    }
}

/// LLVM's linkage types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the keyword of the same name")]
#[non_exhaustive]
pub enum Linkage {
    #[default]
    External,
    Private,
    Internal,
    AvailableExternally,
    Linkonce,
    LinkonceOdr,
    Weak,
    WeakOdr,
    Common,
    Appending,
    ExternWeak,
}

/// A debug record, or a call of an `llvm.dbg` intrinsic, in an IR function's body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugRecord {
    /// Whether its operands give a value or an address.
    pub kind: RecordKind,
    /// The `DILocalVariable`.
    pub variable: MdId,
    /// The expression that computes the variable from the operands.
    pub expression: Expr,
    /// The `DILocation`.
    pub location: Option<MdId>,
    /// The width in bits of each operand's type; `None` for pointers and aggregates.
    pub operand_bits: Vec<Option<u32>>,
    /// The position of each operand among the function's parameters, if all are among its leading
    /// pointers and integers of up to 32 bits.
    pub arguments: Option<Vec<usize>>,
    /// How many of its operands differ. A pointer and its cast to an integer do not.
    pub distinct_operands: usize,
    /// Whether an operand may be an induction variable that loop strength reduction made.
    pub reads_counter: bool,
    /// Its [offset](crate::outline::Bodies) in the IR.
    pub offset: usize,
}

/// The kinds of [`DebugRecord`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordKind {
    /// The operands give the variable's value.
    Value,
    /// The operand is the variable's address.
    Declare,
    /// The operands give the value, which a linked store also writes to memory.
    Assign,
}

impl RecordKind {
    /// The kind of a record such as `dbg_value`, or of an intrinsic such as `dbg.value`.
    pub fn named(name: &str) -> Option<RecordKind> {
        match name.get(4..)? {
            "value" => Some(RecordKind::Value),
            "declare" | "addr" => Some(RecordKind::Declare),
            "assign" => Some(RecordKind::Assign),
            _ => None,
        }
    }
}
