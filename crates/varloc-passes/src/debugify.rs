//! Adds synthetic debug information to a module, like LLVM's `debugify`, so that any module can
//! test a pass.

use crate::{Error, Event, Pass, Stats};
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_expr::Expr;
use varloc_ir::ssa::{Body, InstId, Op, Position, Program, Record, RecordKind};
use varloc_ir::{DebugLoc, Key, Kind, MdId, Metadata, NewNode, Value};

/// The named list that holds how many lines and variables were made.
const TOTALS: &str = "llvm.debugify";

/// Gives each instruction a line, and each value a variable of its size.
pub(crate) fn apply(program: &mut Program<'_>) -> Result<Stats, Error> {
    let Program { module, layout, bodies, .. } = program;
    let metadata = &mut module.metadata;
    if metadata.named("llvm.dbg.cu").next().is_some() {
        return Err(Error::HasDebugInfo);
    }
    let name = module.source_filename.as_deref().unwrap_or("debugify").to_owned();
    let file = [(Key::Filename, text(name)), (Key::Directory, Value::string("/"))];
    let file = (Key::File, Value::Node(metadata.push(NewNode::new(Kind::File), file)));
    let unit = [
        (Key::Language, Value::Word("DW_LANG_C")),
        file.clone(),
        (Key::Producer, Value::string("debugify")),
        (Key::IsOptimized, Value::Bool(true)),
        (Key::EmissionKind, Value::Word("FullDebug")),
    ];
    let unit = metadata.push(distinct(Kind::CompileUnit), unit);
    let signature = [(Key::Types, Value::Node(tuple(metadata, [])))];
    let signature = metadata.push(NewNode::new(Kind::SubroutineType), signature);

    let (mut lines, mut variables, mut types) = (0u32, 0u32, FxHashMap::default());
    for body in bodies {
        let (scope, mut retained) = (metadata.reserve(), Vec::new());
        let first_line = Value::Int(i64::from(lines) + 1);
        let mut last_record = None;
        for id in body.all_insts().collect::<Vec<_>>() {
            lines += 1;
            let location = line(metadata, lines, scope);
            body.set_location(id, Some(location));
            let size = layout.of(body.types(), body.inst(id).ty).map_or(0, |it| it.size);
            let bits = i64::try_from(size.saturating_mul(8)).ok().filter(|&bits| bits > 0);
            let (Some(bits), Some(mut position)) = (bits, record_position(body, id)) else {
                continue;
            };
            // The records of a block's phis keep the order of the phis.
            if let Some(last) = last_record.filter(|&it| body.block_of(it) == body.block_of(id))
                && body.comes_before(id, last)
            {
                position = Position::after(last);
            }
            variables += 1;
            let ty = *types.entry(bits).or_insert_with(|| basic_type(metadata, bits));
            let fields = [
                (Key::Name, text(variables.to_string())),
                (Key::Scope, Value::Node(scope)),
                file.clone(),
                (Key::Line, Value::Int(lines.into())),
                (Key::Type, Value::Node(ty)),
            ];
            let variable = metadata.push(NewNode::new(Kind::LocalVariable), fields);
            retained.push(Value::Node(variable));
            let (value, whole) = ([body.result(id)], Some(Expr::default()));
            let record = Record::new(RecordKind::Value, value, variable, whole, Some(location));
            last_record = Some(body.insert_record(record, position));
        }
        let function = &mut module.functions[body.function()];
        let fields = [
            (Key::Name, text(function.name.to_string())),
            file.clone(),
            (Key::Line, first_line.clone()),
            (Key::Type, Value::Node(signature)),
            (Key::ScopeLine, first_line),
            (Key::SpFlags, Value::Word("DISPFlagDefinition | DISPFlagOptimized")),
            (Key::Unit, Value::Node(unit)),
            (Key::RetainedNodes, Value::Node(tuple(metadata, retained))),
        ];
        metadata.define(scope, distinct(Kind::Subprogram), fields);
        function.subprogram = Some(scope);
    }

    add_named(metadata, "llvm.dbg.cu", &[unit]);
    let totals = [lines, variables].map(|total| tuple(metadata, [Value::Int(total.into())]));
    add_named(metadata, TOTALS, &totals);
    const VERSION: &str = "Debug Info Version";
    if metadata.module_flag(VERSION).is_none() {
        let flag = tuple(metadata, [Value::Int(2), Value::string(VERSION), Value::Int(3)]);
        add_named(metadata, "llvm.module.flags", &[flag]);
    }
    let mut stats = Stats::default();
    stats.add(Pass::Debugify, Event::Line, lines.into());
    stats.add(Pass::Debugify, Event::Variable, variables.into());
    Ok(stats)
}

/// Counts what is left, and fails if a variable has no record at all.
pub(crate) fn check(program: &Program<'_>) -> Result<Stats, Error> {
    let metadata = &program.module.metadata;
    let totals = metadata.named(TOTALS).filter_map(|it| it.elements().first()?.as_int());
    let totals: Vec<u64> = totals.filter_map(|it| it.try_into().ok()).collect();
    let [all_lines, all_variables] = totals[..] else { return Err(Error::NotDebugified) };

    let (mut lines, mut variables) = (FxHashSet::default(), FxHashMap::default());
    for body in &program.bodies {
        let locations = body.all_insts().filter_map(|id| metadata.location(body.location(id)?));
        lines.extend(locations.map(|it| it.line).filter(|&line| line > 0));
        for record in body.all_records().map(|id| body.record(id)) {
            let has_value = !record.operands.iter().any(|&it| body.is_undefined(it));
            *variables.entry(record.variable).or_insert(false) |= has_value;
        }
    }
    let (lines, recorded) = (lines.len() as u64, variables.len() as u64);
    if recorded < all_variables {
        return Err(Error::MissingVariables(all_variables - recorded));
    }
    let available = variables.values().filter(|&&has_value| has_value).count() as u64;
    let mut stats = Stats::default();
    stats.add(Pass::CheckDebugify, Event::Line, lines);
    stats.add(Pass::CheckDebugify, Event::LostLine, all_lines.saturating_sub(lines));
    stats.add(Pass::CheckDebugify, Event::Variable, available);
    stats.add(Pass::CheckDebugify, Event::UnavailableVariable, recorded - available);
    Ok(stats)
}

/// Where the record of an instruction's value goes, if one may follow it.
fn record_position(body: &Body<'_>, id: InstId) -> Option<Position> {
    let (op, block) = (&body.inst(id).op, body.block_of(id)?);
    let is_pinned = |id| body.inst(id).op.call().is_some_and(|it| it.pinned);
    let ends_in_pad = body.inst(body.terminator(block)?).op.is_pad();
    if op.is_terminator() || ends_in_pad || is_pinned(id) {
        return None;
    }
    Some(if *op == Op::Phi { body.after_phis(block) } else { Position::after(id) })
}

fn line(metadata: &mut Metadata<'_>, line: u32, scope: MdId) -> MdId {
    let id = metadata.reserve();
    let location =
        DebugLoc { line, column: 1, scope, inlined_at: None, atom_group: 0, atom_rank: 0 };
    metadata.define_location(id, NewNode::new(Kind::Location), location);
    id
}

fn basic_type(metadata: &mut Metadata<'_>, bits: i64) -> MdId {
    let fields = [
        (Key::Name, text(format!("ty{bits}"))),
        (Key::Size, Value::Int(bits)),
        (Key::Encoding, Value::Word("DW_ATE_unsigned")),
    ];
    metadata.push(NewNode::new(Kind::BasicType), fields)
}

fn distinct(kind: Kind) -> NewNode {
    NewNode { distinct: true, ..NewNode::new(kind) }
}

fn text<'a>(text: String) -> Value<'a> {
    Value::String(text.into_bytes().into())
}

fn tuple<'a>(metadata: &mut Metadata<'a>, elements: impl IntoIterator<Item = Value<'a>>) -> MdId {
    metadata.push(NewNode::new(Kind::Tuple), elements.into_iter().map(|it| (Key::Other, it)))
}

fn add_named<'a>(metadata: &mut Metadata<'a>, name: &'a str, nodes: &[MdId]) {
    let list = tuple(metadata, nodes.iter().copied().map(Value::Node));
    metadata.add_named(name, list);
}
