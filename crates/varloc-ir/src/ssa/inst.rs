//! SSA instructions: their opcodes, flags and side effects.

use super::{BlockId, TypeId, ValueId};
use smallvec::SmallVec;
use std::ops::{BitAnd, BitOr};

/// An instruction, apart from its place, name and metadata.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Inst<'a> {
    /// The operation.
    pub op: Op<'a>,
    /// Its flags, such as `nsw` and `exact`.
    pub flags: Flags,
    /// The type of its result, which may be `void`.
    pub ty: TypeId,
    /// Every value that it reads, in the order of the text.
    pub operands: SmallVec<[ValueId; 4]>,
    /// A terminator's successors, or the block that each operand of a phi comes from.
    pub blocks: SmallVec<[BlockId; 4]>,
}

/// An operation. Each says what its operands and blocks are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op<'a> {
    /// `[left, right]`, integers or vectors of them.
    Binary(BinaryOp),
    /// `[left, right]`, or one operand for `fneg`.
    Float(FloatOp),
    /// `[left, right]`.
    ICmp(IntPredicate),
    /// `[left, right]`.
    FCmp(FloatPredicate),
    /// `[value]`.
    Cast(CastOp),
    /// `[condition, if true, if false]`.
    Select,
    /// `[value]`.
    Freeze,
    /// One operand and one block for each edge.
    Phi,
    /// `[base, indices…]`, over this source element type.
    GetElementPtr(TypeId),
    /// `[count]`, or no operand for one element.
    Alloca {
        /// The type of an element.
        element: TypeId,
        /// The alignment in bytes, if stated.
        align: Option<u64>,
    },
    /// `[address]`.
    Load(Access),
    /// `[value, address]`.
    Store(Access),
    /// `[callee, arguments…, operands of bundles…]`.
    Call(Call),
    /// Operands as for a call; blocks `[normal, unwind]`.
    Invoke(Call),
    /// `[aggregate]`, at these indices.
    ExtractValue(SmallVec<[u32; 4]>),
    /// `[aggregate, element]`, at these indices.
    InsertValue(SmallVec<[u32; 4]>),
    /// Blocks `[target]`.
    Br,
    /// `[condition]`; blocks `[if true, if false]`.
    CondBr,
    /// `[value, cases…]`; blocks `[default, cases…]`.
    Switch,
    /// `[value]`, or no operand.
    Ret,
    /// No operands.
    Unreachable,
    /// Any other instruction, by its opcode: `shufflevector`, `atomicrmw`, `landingpad`.
    Other(&'a str),
}

macro_rules! keywords {
    ($(#[$attribute:meta])* $type:ident { $($variant:ident = $text:literal),* $(,)? }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $type {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }

        impl $type {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Looks up LLVM's keyword.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// LLVM's keyword.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

keywords! {
    /// The integer operators.
    BinaryOp {
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem",
        SRem = "srem", Shl = "shl", LShr = "lshr", AShr = "ashr", And = "and", Or = "or",
        Xor = "xor",
    }
}

keywords! {
    /// The floating-point operators.
    FloatOp { Add = "fadd", Sub = "fsub", Mul = "fmul", Div = "fdiv", Rem = "frem", Neg = "fneg" }
}

keywords! {
    /// The comparisons of integers and pointers.
    IntPredicate {
        Eq = "eq", Ne = "ne", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Sgt = "sgt",
        Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

keywords! {
    /// The comparisons of floating-point numbers.
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole",
        One = "one", Ord = "ord", Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult",
        Ule = "ule", Une = "une", True = "true",
    }
}

keywords! {
    /// The conversions.
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext", FpTrunc = "fptrunc", FpExt = "fpext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        PtrToInt = "ptrtoint", PtrToAddr = "ptrtoaddr", IntToPtr = "inttoptr",
        Bitcast = "bitcast", AddrSpaceCast = "addrspacecast",
    }
}

/// A set of the keywords that follow an opcode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

macro_rules! flags {
    ($($name:ident = $text:literal $bit:literal),* $(,)?) => {
        impl Flags {
            $(#[doc = concat!("`", $text, "`")] pub const $name: Flags = Flags(1 << $bit);)*

            /// Looks up LLVM's keyword.
            pub fn from_name(name: &str) -> Option<Flags> {
                match name {
                    $($text => Some(Self::$name),)*
                    "fast" => Some(Self::FAST),
                    _ => None,
                }
            }

            /// The keywords, in LLVM's order.
            pub fn names(self) -> impl Iterator<Item = &'static str> {
                let fast = self.contains(Self::FAST);
                let rest = if fast { self.without(Self::FAST) } else { self };
                let set = [$((rest.contains(Self::$name), $text),)* (fast, "fast")];
                set.into_iter().filter_map(|(is_set, name)| is_set.then_some(name))
            }
        }
    };
}

flags! {
    INBOUNDS = "inbounds" 0, NUSW = "nusw" 1, NUW = "nuw" 2, NSW = "nsw" 3, EXACT = "exact" 4,
    DISJOINT = "disjoint" 5, NNEG = "nneg" 6, SAMESIGN = "samesign" 7, REASSOC = "reassoc" 8,
    NNAN = "nnan" 9, NINF = "ninf" 10, NSZ = "nsz" 11, ARCP = "arcp" 12,
    CONTRACT = "contract" 13, AFN = "afn" 14,
}

impl Flags {
    /// No flag.
    pub const NONE: Flags = Flags(0);
    /// All the fast-math flags.
    pub(crate) const FAST: Flags = Flags(0x7f00);

    /// Whether all of `other` are set.
    pub fn contains(self, other: Flags) -> bool {
        self & other == other
    }

    /// These flags, less `other`.
    pub(crate) fn without(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl BitAnd for Flags {
    type Output = Flags;

    fn bitand(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

/// The properties of a load or store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// Whether it is `volatile`.
    pub volatile: bool,
    /// Whether it is atomic, with any ordering.
    pub atomic: bool,
    /// The alignment in bytes, if stated.
    pub align: Option<u64>,
}

impl Access {
    /// Neither volatile nor atomic.
    pub fn is_simple(self) -> bool {
        !self.volatile && !self.atomic
    }
}

/// What is known of a call, from its own attributes and its callee's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// How many operands after the callee are arguments.
    pub arguments: u32,
    /// What it may do.
    pub effects: Effects,
    /// It accesses only memory that its arguments point into.
    pub argument_memory_only: bool,
    /// It is safe to execute speculatively.
    pub speculatable: bool,
    /// It is `convergent` or `musttail`, or has operand bundles, and so must stay where it is.
    pub pinned: bool,
}

/// The side effects that an instruction may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effects {
    /// It may read memory.
    pub reads: bool,
    /// It may write memory, or order accesses to it.
    pub writes: bool,
    /// It may throw.
    pub may_unwind: bool,
    /// It may run for ever, or end the program.
    pub may_not_return: bool,
}

impl Effects {
    /// Anything may happen.
    pub(crate) const ANY: Effects =
        Effects { reads: true, writes: true, may_unwind: true, may_not_return: true };

    /// Whether the instruction matters even if its result is unused.
    pub fn is_observable(self) -> bool {
        self.writes || self.may_unwind || self.may_not_return
    }
}

impl<'a> Inst<'a> {
    /// An instruction without flags or blocks.
    pub fn new(op: Op<'a>, ty: TypeId, operands: impl IntoIterator<Item = ValueId>) -> Self {
        let operands = operands.into_iter().collect();
        Inst { op, flags: Flags::NONE, ty, operands, blocks: SmallVec::new() }
    }

    /// The same, with these flags.
    pub fn with_flags(self, flags: Flags) -> Self {
        Inst { flags, ..self }
    }

    /// The same, with these blocks.
    pub fn with_blocks(self, blocks: impl IntoIterator<Item = BlockId>) -> Self {
        Inst { blocks: blocks.into_iter().collect(), ..self }
    }

    /// The arguments of a call or invoke; empty for anything else.
    pub fn arguments(&self) -> &[ValueId] {
        let count = self.op.call().map_or(0, |call| call.arguments as usize);
        self.operands.get(1..=count).unwrap_or_default()
    }
}

impl<'a> Op<'a> {
    /// LLVM's opcode.
    pub fn name(&self) -> &'a str {
        match self {
            Op::Binary(op) => op.name(),
            Op::Float(op) => op.name(),
            Op::Cast(op) => op.name(),
            Op::ICmp(_) => "icmp",
            Op::FCmp(_) => "fcmp",
            Op::Select => "select",
            Op::Freeze => "freeze",
            Op::Phi => "phi",
            Op::GetElementPtr(_) => "getelementptr",
            Op::Alloca { .. } => "alloca",
            Op::Load(_) => "load",
            Op::Store(_) => "store",
            Op::Call(_) => "call",
            Op::Invoke(_) => "invoke",
            Op::ExtractValue(_) => "extractvalue",
            Op::InsertValue(_) => "insertvalue",
            Op::Br | Op::CondBr => "br",
            Op::Switch => "switch",
            Op::Ret => "ret",
            Op::Unreachable => "unreachable",
            Op::Other(name) => name,
        }
    }

    /// What is known of a call or invoke.
    pub fn call(&self) -> Option<Call> {
        match self {
            Op::Call(call) | Op::Invoke(call) => Some(*call),
            _ => None,
        }
    }

    /// Whether it ends a block.
    pub fn is_terminator(&self) -> bool {
        match self {
            Op::Other(name) => matches!(
                *name,
                "indirectbr" | "resume" | "callbr" | "catchswitch" | "catchret" | "cleanupret"
            ),
            Op::Br | Op::CondBr | Op::Switch | Op::Ret | Op::Unreachable | Op::Invoke(_) => true,
            _ => false,
        }
    }

    /// Whether it receives an exception, and so comes first in its block after the phis.
    pub fn is_pad(&self) -> bool {
        matches!(self, Op::Other("landingpad" | "catchpad" | "cleanuppad" | "catchswitch"))
    }

    /// Its side effects, apart from branching. A division may still trap.
    pub fn effects(&self) -> Effects {
        let none = Effects::default();
        match self {
            Op::Load(access) | Op::Store(access) if !access.is_simple() => {
                Effects { may_unwind: false, may_not_return: access.volatile, ..Effects::ANY }
            }
            Op::Load(_) => Effects { reads: true, ..none },
            Op::Store(_) => Effects { writes: true, ..none },
            Op::Call(call) | Op::Invoke(call) => call.effects,
            Op::Other("extractelement" | "insertelement" | "shufflevector") => none,
            Op::Other(_) => Effects::ANY,
            _ => none,
        }
    }
}
