//! From a request to its reply: the analysis that `emit` runs, and then each variable's list.

use crate::expression::Format;
use crate::lists::Lists;
use crate::points::Addresses;
use crate::reply::{LostRegister, Reply, Variable};
use crate::request::{Names, Request};
use crate::source::{self, Plan};
use rustc_hash::FxHashSet;
use varloc_core::LocationRange;
use varloc_dwarf::causes;
use varloc_expr::{Dialect, Op};
use varloc_ir::machine::StackVariable;
use varloc_llvm::Error;
use varloc_llvm::mir::{Context, Function, Memo, overwrites};
use varloc_machine::facts::VariableFacts;
use varloc_target::Target;

/// What a function's module says of it.
pub(crate) struct Settings<'a> {
    pub(crate) plan: Option<&'a Plan>,
    pub(crate) names: &'a Names,
    pub(crate) target: &'a dyn Target,
    pub(crate) format: Format,
    pub(crate) has_entry_values: bool,
    /// Whether a chain of tail calls may enter the function again.
    pub(crate) is_reentered: bool,
}

pub(crate) fn locate(request: &Request<'_>, settings: &Settings<'_>) -> Result<Reply, Error> {
    let Request { module, mir, body, .. } = request;
    let (context, format) = (Context::new(module, body, settings.target), settings.format);
    let mut function = Function::new(&context, mir, &mut Memo::default())?;
    let has_call_values =
        settings.has_entry_values && format.version >= 4 + u16::from(format.is_strict);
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
    let kept_homes: Vec<_> = kept_homes.collect();

    let facts = function.place(output, map)?;
    let (abi, size) = (settings.target.abi(), addresses.size());
    let has_types = format.has_references && format.is_for_gdb;
    let version = if has_types { format.version } else { format.version.min(4) };
    let lists = Lists {
        registers: file,
        metadata: &module.metadata,
        facts: &facts,
        addresses,
        format,
        dialect: Dialect::new(abi.address_bits, version, abi.big_endian),
        // lldb reads no list for the frame base of a function in several sections.
        keeps_frame_base: !kept_homes.is_empty()
            || request.section_starts.iter().any(|it| it.index() > 0),
        needs_frame_base: false.into(),
    };
    let place = |it| source::place(it, &function, &facts, &request.tags, settings.names, format);
    let placed = settings.plan.map(place).unwrap_or_default();
    let objects = placed.objects.iter().map(|it| lists.object(it.bytes, &it.ranges)).collect();
    let planned = placed.variables.iter().map(|it| {
        let is_kept = !format.is_strict && !it.causes.is_empty();
        let causes = if is_kept { causes::encode(&it.causes).into_bytes() } else { Vec::new() };
        Variable { causes, ..lists.variable(it.node, it.scope, &it.ranges) }
    });
    // Of the others, LLVM's records are all that is known.
    let is_own = |it: &&VariableFacts| {
        settings.plan.is_none_or(|plan| !plan.is_watch(it.node)) && !tagged.contains(&it.node)
    };
    let recorded = facts.variables.values().iter().filter(is_own).map(|it| {
        let whole = |location| LocationRange { start: 0, end: size, location };
        let homes: Vec<_> = it.homes.iter().cloned().map(whole).collect();
        lists.variable(it.node, it.scope, if homes.is_empty() { &it.ranges } else { &homes })
    });
    let variables = planned
        .chain(recorded)
        .filter(|it| !it.location.is_empty() || !it.causes.is_empty())
        .collect();
    let calls =
        facts.calls.iter().filter(|_| has_call_values).filter_map(|it| {
            lists.call(it, placed.arguments.get(&it.code.start).map_or(&[], |it| it))
        });
    let calls = calls.collect();
    Ok(Reply {
        lost_registers,
        frame_base: lists.frame_base(),
        objects,
        variables,
        calls,
        kept_homes,
    })
}
