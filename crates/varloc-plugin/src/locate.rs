//! From a request to its reply: the analysis that `emit` runs, and then each variable's list.

use crate::calls::{Argument, CallSite};
use crate::points::Addresses;
use crate::programs::FrameBase;
use crate::registers::Registers;
use crate::reply::{self, LostRegister, Reply};
use crate::request::{Names, Request};
use crate::source::{self, Plan};
use crate::values::{Encoder, Operand};
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::ops::Range;
use varloc_core::{Location, LocationRange, RegisterFile, ScopeId, Source};
use varloc_dwarf::location::{self, Entry, Place, Shape};
use varloc_expr::{Dialect, DwarfOp, Op};
use varloc_ir::machine::StackVariable;
use varloc_ir::{Key, MdId, Metadata};
use varloc_llvm::Error;
use varloc_llvm::mir::{Context, Function, Memo, overwrites};
use varloc_machine::facts::{CallFacts, FunctionFacts, VariableFacts};
use varloc_target::Target;

/// What a function's module says of it.
pub(crate) struct Settings<'a> {
    pub(crate) plan: Option<&'a Plan>,
    pub(crate) names: &'a Names,
    pub(crate) target: &'a dyn Target,
    pub(crate) registers: &'a Registers,
    pub(crate) has_entry_values: bool,
    /// Whether a chain of tail calls may enter the function again.
    pub(crate) is_reentered: bool,
}

pub(crate) fn locate(request: &Request<'_>, settings: &Settings<'_>) -> Result<Reply, Error> {
    let Request { module, mir, body, .. } = request;
    let context = Context::new(module, body, settings.target);
    let mut function = Function::new(&context, mir, &mut Memo::default())?;
    let has_call_values = settings.has_entry_values && request.dwarf_version >= 4;
    function.traced.function.has_entry_values = has_call_values && !settings.is_reentered;
    let output = function.locate(&function.assignments(), &Default::default())?;
    let (addresses, map) = Addresses::new(&function, &request.section_starts);
    let file = settings.target.registers();

    let saved = mir.stack.values().iter().filter_map(|it| file.find(it.callee_saved_register?));
    let saved: Vec<_> = saved.filter_map(|reg| file.dwarf_number(reg)).collect();
    let lost = overwrites(&function, &map).into_iter().filter(|it| !saved.contains(&it.register.0));
    let lost_registers = lost.filter_map(|it| {
        Some(LostRegister { from: addresses.instruction(it.offset)?, dwarf_number: it.register.0 })
    });
    let lost_registers = lost_registers.collect();

    // The sanitizer that tags the stack reads a variable's tag beside its one offset in the frame.
    let is_tagged = |home: &StackVariable| {
        let ops = module.metadata.expr(home.expression).map_or(&[][..], |it| it.ops());
        ops.iter().any(|op| matches!(op, Op::TagOffset(_)))
    };
    let homes = request.homes.iter();
    let tagged: FxHashSet<_> =
        homes.clone().filter(|it| is_tagged(it)).map(|it| it.variable).collect();
    let kept_homes = homes.enumerate().filter(|it| tagged.contains(&it.1.variable)).map(|it| it.0);

    let facts = function.place(output, map)?;
    let abi = settings.target.abi();
    // The writer has typed operations only for some debuggers, and does not say which.
    let dialect = Dialect::new(abi.address_bits, request.dwarf_version.min(4), abi.big_endian);
    let lists = Lists { settings, metadata: &module.metadata, facts: &facts, addresses, dialect };
    let is_own = |it: &&VariableFacts| settings.plan.is_none_or(|plan| !plan.is_watch(it.node));
    let recorded =
        facts.variables.values().iter().filter(is_own).filter_map(|it| lists.recorded(it));
    let planned =
        settings.plan.map(|it| source::place(it, &function, &facts, &request.tags, settings.names));
    let planned =
        planned.iter().flatten().filter_map(|it| lists.variable(it.node, it.scope, &it.ranges));
    let variables = recorded.chain(planned).collect();
    let calls = facts.calls.iter().filter(|_| has_call_values).filter_map(|it| lists.call(it));
    Ok(Reply {
        lost_registers,
        variables,
        calls: calls.collect(),
        kept_homes: kept_homes.collect(),
    })
}

struct Lists<'a> {
    settings: &'a Settings<'a>,
    metadata: &'a Metadata<'a>,
    facts: &'a FunctionFacts,
    addresses: Addresses,
    dialect: Dialect,
}

impl Lists<'_> {
    /// A variable of which LLVM's records are all that is known.
    fn recorded(&self, variable: &VariableFacts) -> Option<reply::Variable> {
        let whole = |location| LocationRange { start: 0, end: self.addresses.size(), location };
        let ranges: Cow<'_, [_]> = match (&variable.homes[..], &variable.ranges[..]) {
            ([], []) => return None,
            ([], ranges) => ranges.into(),
            (homes, _) => homes.iter().cloned().map(whole).collect(),
        };
        self.variable(variable.node, variable.scope, &ranges)
    }

    fn variable(
        &self,
        node: MdId,
        scope: ScopeId,
        ranges: &[LocationRange],
    ) -> Option<reply::Variable> {
        let (ty, scope) = (self.metadata.sized_type(node), &self.facts.scopes[scope]);
        let extent = scope.ranges.first()?.start..scope.ranges.last()?.end;
        let (shape, is_signed) = match ty.and_then(|it| it.word(Key::Encoding)) {
            None | Some("DW_ATE_complex_float") => (Shape::Members, false),
            Some("DW_ATE_float") => (Shape::Float, false),
            Some(encoding) => (Shape::Scalar, encoding.starts_with("DW_ATE_signed")),
        };
        let (bits, dialect) = (ty.and_then(|it| it.uint(Key::Size)), self.dialect);
        let (registers, file) = (self.settings.registers, self.settings.target.registers());
        let encoder = Encoder { registers, file, dialect, bits, is_signed };
        let listed = location::Variable { bits, signed: is_signed, ranges, scope: &[] };

        let (mut entries, mut covered) = (Vec::new(), 0..0);
        for entry in location::entries(file, dialect, &listed, shape) {
            let code = entry.code.start.max(extent.start)..entry.code.end.min(extent.end);
            self.cut(code, uses_frame_base(&entry), |code, base| {
                let values = encoder.values(&entry.pieces, base);
                let points = self.addresses.start(code.start).zip(self.addresses.end(code.end));
                if let Some((start, end)) = points.filter(|it| it.0 != it.1 && !values.is_empty()) {
                    entries.push(reply::Entry { start, end, values });
                    covered = code;
                }
            });
        }
        // In a single location the writer puts its own frame base for the stack pointer, even
        // where the two differ.
        let stack_pointer = file.dwarf_number(self.settings.target.abi().stack_pointer);
        let stack_pointer = stack_pointer.and_then(|it| registers.whole(it)).map(Operand::Register);
        let holds_throughout = covered == extent
            && matches!(&entries[..], [only] if matches!(&only.values[..], [value]
                if Some(value.operand) != stack_pointer && !value.is_fragment));
        if !encoder.has_values() && !holds_throughout {
            let is_constant = |operand| matches!(operand, Operand::Constant(_));
            entries.retain(|it| !it.values.iter().any(|value| is_constant(value.operand)));
        }
        let inlined_at = scope.inlined_at;
        (!entries.is_empty()).then_some(reply::Variable {
            node,
            inlined_at,
            holds_throughout,
            entries,
        })
    }

    fn call(&self, call: &CallFacts) -> Option<CallSite> {
        let (file, mut base) = (self.settings.target.registers(), None);
        self.cut(call.code.end.checked_sub(1)?..call.code.end, true, |_, it| base = it);
        let arguments = call.arguments.iter();
        let arguments = arguments.filter_map(|it| Argument::new(it, file, self.dialect, base));
        let site = CallSite {
            inst: self.addresses.instruction(call.code.start)?,
            after_jump: self.addresses.end(call.code.end).filter(|_| call.is_tail),
            arguments: arguments.collect(),
        };
        (call.is_tail || !site.arguments.is_empty()).then_some(site)
    }

    /// Cuts a range at each section, and where the frame base changes if that matters.
    fn cut(
        &self,
        code: Range<u64>,
        needs_base: bool,
        mut each: impl FnMut(Range<u64>, Option<FrameBase>),
    ) {
        let (sections, bases) = (&self.addresses.sections, &self.facts.frame_base);
        let mut start = code.start;
        while start < code.end {
            let section_end = sections.get(sections.partition_point(|&it| it <= start));
            let mut end = section_end.map_or(code.end, |&it| it.min(code.end));
            let mut base = None;
            if needs_base && let Some(next) = bases.get(bases.partition_point(|it| it.end <= start))
            {
                let has_begun = next.start <= start;
                end = end.min(if has_begun { next.end } else { next.start });
                base = frame_base(&next.location, self.settings.target.registers())
                    .filter(|_| has_begun);
            }
            each(start..end, base);
            start = end;
        }
    }
}

fn uses_frame_base(entry: &Entry) -> bool {
    entry.pieces.iter().any(|piece| match &piece.place {
        Place::Memory(program, _) | Place::Value(program, _) => {
            program.iter().any(|op| matches!(op, DwarfOp::FrameBase(_)))
        }
        _ => false,
    })
}

fn frame_base(location: &Location, file: &RegisterFile) -> Option<FrameBase> {
    let ([operand], []) = (&location.operands[..], location.expr.ops()) else { return None };
    let Source::Register(reg) = operand.source else { return None };
    Some(FrameBase { register: file.dwarf_number(reg)?, addend: operand.addend })
}
