//! A function's locations, and the message in which `cpp/History.h` gets them.

use crate::calls::CallSite;
use crate::points::Point;
use crate::values::{DebugValues, Operand};
use crate::wire::{NONE, Writer};
use rustc_hash::FxHashMap;
use varloc_core::InstId;
use varloc_ir::MdId;

#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) lost_registers: Vec<LostRegister>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) calls: Vec<CallSite>,
    /// The stack variables that keep LLVM's own location, by their positions in its list.
    pub(crate) kept_homes: Vec<usize>,
}

/// From an instruction on, the caller's value of a register is gone.
pub(crate) struct LostRegister {
    pub(crate) from: InstId,
    pub(crate) dwarf_number: u16,
}

pub(crate) struct Variable {
    pub(crate) node: MdId,
    pub(crate) inlined_at: Option<MdId>,
    /// Whether its one debug value holds in all of its scope, so that it needs no list.
    pub(crate) holds_throughout: bool,
    /// In code order; never empty.
    pub(crate) entries: Vec<Entry>,
}

pub(crate) struct Entry {
    pub(crate) start: Point,
    pub(crate) end: Point,
    /// Never empty.
    pub(crate) values: DebugValues,
}

impl Reply {
    pub(crate) fn write(&self, out: &mut Writer) {
        out.list(&self.lost_registers, |out, lost| {
            out.word(lost.from.index() as u32);
            out.word(lost.dwarf_number.into());
        });
        let (mut points, mut numbers, mut rest) =
            (Vec::new(), FxHashMap::default(), Writer::default());
        let mut number = |point: Point| {
            *numbers.entry(point).or_insert_with(|| {
                points.push(point);
                points.len() as u32 - 1
            })
        };
        rest.list(&self.variables, |out, variable| {
            out.word(variable.node.index() as u32);
            out.word(variable.inlined_at.map_or(NONE, |it| it.index() as u32));
            out.word(variable.holds_throughout.into());
            out.list(&variable.entries, |out, entry| {
                out.word(number(entry.start));
                out.word(number(entry.end));
                out.list(&entry.values, |out, value| {
                    let (kind, content) = match value.operand {
                        Operand::Register(register) => (0, register.0.into()),
                        Operand::Constant(value) => (1, value),
                        Operand::Absent => (2, 0),
                    };
                    out.word(kind);
                    out.wide(content);
                    out.list(&value.elements, |out, &element| out.wide(element));
                });
            });
        });
        rest.list(&self.calls, |out, call| {
            out.word(call.inst.index() as u32);
            out.word(call.after_jump.map_or(NONE, &mut number));
            out.list(&call.arguments, |out, argument| {
                out.bytes(&argument.register);
                out.bytes(&argument.value);
            });
        });
        out.list(&points, |out, point| {
            out.word(point.inst.index() as u32);
            out.word(point.is_after.into());
            out.word(i32::from(point.bytes).cast_unsigned());
        });
        out.0.extend(rest.0);
        out.list(&self.kept_homes, |out, &position| out.word(position as u32));
    }
}
