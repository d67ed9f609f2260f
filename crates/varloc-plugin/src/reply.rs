//! A function's locations, and the message in which `cpp/Locations.h` gets them.

use crate::expression::Expression;
use crate::points::Point;
use crate::wire::{NONE, Writer};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use varloc_core::InstId;
use varloc_ir::MdId;

pub(crate) struct Reply {
    pub(crate) lost_registers: Vec<LostRegister>,
    /// With an empty list, LLVM's own stays.
    pub(crate) frame_base: Location,
    /// An implicit pointer names one by its position.
    pub(crate) objects: Vec<Object>,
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
    pub(crate) location: Location,
    /// Encoded, or empty if there are none.
    pub(crate) causes: Vec<u8>,
}

/// Memory of the source that the code does not have.
pub(crate) struct Object {
    pub(crate) bytes: u32,
    pub(crate) location: Location,
}

pub(crate) enum Location {
    /// It holds in all of the scope.
    Single(Expression),
    /// In code order.
    List(Vec<Entry>),
}

pub(crate) struct Entry {
    pub(crate) start: Point,
    pub(crate) end: Point,
    pub(crate) value: Expression,
}

pub(crate) struct CallSite {
    pub(crate) inst: InstId,
    /// Whether its operands name the callee.
    pub(crate) is_direct: bool,
    /// The end of a tail call.
    pub(crate) after_jump: Option<Point>,
    pub(crate) arguments: Vec<Argument>,
}

pub(crate) struct Argument {
    pub(crate) register: Expression,
    pub(crate) value: Expression,
}

/// Numbers things in the order in which they are first met.
struct Table<T> {
    numbers: FxHashMap<T, u32>,
    all: Vec<T>,
}

impl<T: Copy + Eq + Hash> Table<T> {
    fn new() -> Self {
        Table { numbers: FxHashMap::default(), all: Vec::new() }
    }

    fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with(|| {
            self.all.push(item);
            self.all.len() as u32 - 1
        })
    }
}

impl Location {
    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Location::List(entries) if entries.is_empty())
    }

    fn write<'a>(
        &'a self,
        points: &mut Table<Point>,
        values: &mut Table<&'a Expression>,
        out: &mut Writer,
    ) {
        out.word(matches!(self, Location::Single(_)).into());
        match self {
            Location::Single(value) => out.word(values.number(value)),
            Location::List(entries) => out.list(entries, |out, entry| {
                out.word(points.number(entry.start));
                out.word(points.number(entry.end));
                out.word(values.number(&entry.value));
            }),
        }
    }
}

impl Reply {
    pub(crate) fn write(&self, out: &mut Writer) {
        let (mut points, mut values, mut rest) = (Table::new(), Table::new(), Writer::default());
        self.frame_base.write(&mut points, &mut values, &mut rest);
        rest.list(&self.objects, |out, object| {
            out.word(object.bytes);
            object.location.write(&mut points, &mut values, out);
        });
        rest.list(&self.variables, |out, variable| {
            out.word(variable.node.index() as u32);
            out.word(variable.inlined_at.map_or(NONE, |it| it.index() as u32));
            variable.location.write(&mut points, &mut values, out);
            out.bytes(&variable.causes);
        });
        for call in &self.calls {
            rest.word(call.after_jump.map_or(NONE, |it| points.number(it)));
            rest.word(call.is_direct.into());
            rest.list(&call.arguments, |out, argument| {
                out.word(values.number(&argument.register));
                out.word(values.number(&argument.value));
            });
        }
        rest.list(&self.kept_homes, |out, &position| out.word(position as u32));

        out.list(&self.lost_registers, |out, lost| {
            out.word(lost.from.index() as u32);
            out.word(lost.dwarf_number.into());
        });
        out.list(&points.all, |out, point| {
            out.word(point.inst.index() as u32);
            out.word(point.is_after.into());
            out.word(i32::from(point.bytes).cast_unsigned());
        });
        out.list(&self.calls, |out, call| out.word(call.inst.index() as u32));
        out.list(&values.all, |out, value| value.write(out));
        out.0.extend(rest.0);
    }
}
