//! Warns of debug information that parses but is inconsistent. The later stages ignore it.

use crate::Warning;
use crate::mir::DebugValue;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::cell::OnceCell;
use varloc_expr::{Expr, Invalid};
use varloc_ir::machine::{InstructionFlags, MachineFunction};
use varloc_ir::outline::Bodies;
use varloc_ir::ssa::RecordKind;
use varloc_ir::{DebugRecord, Key, Kind, MdId, Metadata, Node, Span};
use varloc_text::{LlFile, MirFile, ParseError};

/// How many faults are shown one by one.
const MOST_SHOWN: usize = 10;

/// What is wrong with one part of a file.
pub struct Faults(Vec<(Span, Fault)>);

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("expected a subprogram or a lexical block as this `scope`")]
    Scope,
    #[error("expected a `DILocation` as this `inlinedAt`")]
    InlinedAt,
    #[error("expected a `DILocalVariable` as the variable")]
    Variable,
    #[error("expected a `DILocation` as the location")]
    Location,
    #[error("expected a `DIExpression` of known operations, each with its arguments")]
    Expression,
    #[error("in the expression, {0}")]
    Invalid(Invalid),
    #[error("the fragment ends at bit {end}, past the end of `{name}`, which has {size}")]
    Fragment { name: String, end: u64, size: u64 },
}

/// What is wrong with the debug information of a MIR file.
pub fn mir(file: &MirFile<'_>) -> Vec<Warning> {
    let in_code: Vec<_> = file.functions.par_iter().map(|it| machine_function(file, it)).collect();
    warnings(file.text(), in_code.into_iter().chain([nodes(&file.module.metadata)]))
}

/// What is wrong with the debug information of an IR file.
pub fn ir(file: &LlFile<'_>) -> Vec<Warning> {
    let metadata = &file.program.module.metadata;
    let in_code = file.program.bodies.par_iter().enumerate().flat_map_iter(|(index, body)| {
        body.all_records().filter_map(move |id| {
            let record = Some(body.record(id)).filter(|it| it.kind != RecordKind::Label)?;
            let fault =
                mention(metadata, record.variable, record.expression.as_ref(), record.location)?;
            Some((file.span(index, id)?, fault))
        })
    });
    warnings(file.text(), [Faults(in_code.collect()), nodes(metadata)])
}

/// The warnings for the faults of all parts of a file.
pub fn warnings(text: &str, parts: impl IntoIterator<Item = Faults>) -> Vec<Warning> {
    let mut faults: Vec<_> = parts.into_iter().flat_map(|it| it.0).collect();
    faults.sort_by_key(|(span, _)| span.start);
    let shown = faults.iter().take(MOST_SHOWN).map(|(span, fault)| {
        Warning::Ignored(ParseError::at(text, span.range().start, fault.to_string()))
    });
    let rest = faults.get(MOST_SHOWN).map(|(span, _)| {
        let message = format!("{} more faults from here on", faults.len() - MOST_SHOWN);
        Warning::Ignored(ParseError::at(text, span.range().start, message))
    });
    shown.chain(rest).collect()
}

/// What is wrong with the metadata itself.
pub fn nodes(metadata: &Metadata<'_>) -> Faults {
    Faults(metadata.nodes().filter_map(|it| Some((it.span(), node(metadata, it)?))).collect())
}

fn node(metadata: &Metadata<'_>, node: Node<'_>) -> Option<Fault> {
    let scope = match node.kind() {
        Kind::Location => {
            let location = metadata.location(node.id())?;
            if location.inlined_at.is_some_and(|call| metadata.location(call).is_none()) {
                return Some(Fault::InlinedAt);
            }
            Some(location.scope)
        }
        Kind::LocalVariable | Kind::LexicalBlock | Kind::LexicalBlockFile => {
            node.reference(Key::Scope)
        }
        Kind::GlobalVariableExpression => {
            let expr = metadata.expr(node.reference(Key::Expr)?);
            return expression(metadata, node.reference(Key::Var)?, expr);
        }
        _ => return None,
    };
    let kind = scope.map(|id| metadata.node(id).kind());
    let is_local =
        matches!(kind, Some(Kind::Subprogram | Kind::LexicalBlock | Kind::LexicalBlockFile));
    (!is_local).then_some(Fault::Scope)
}

/// What is wrong with one function's debug values.
pub fn machine_function(file: &MirFile<'_>, mir: &MachineFunction<'_>) -> Faults {
    let (metadata, split) = (&file.module.metadata, OnceCell::new());
    let debug =
        mir.instructions.iter().filter(|(_, it)| it.flags.contains(InstructionFlags::DEBUG));
    let in_code = debug.filter_map(|(id, instruction)| {
        let value = DebugValue::read(mir, id)?;
        let expr = metadata.expr(value.expression);
        let fault = mention(metadata, value.variable, expr, instruction.debug_location)?;
        let is_usual = matches!(fault, Fault::Fragment { .. })
            && split.get_or_init(|| with_wider_values(file, mir)).contains(&value.variable);
        (!is_usual).then_some((instruction.span, fault))
    });
    let in_frame = mir.stack.values().iter().flat_map(|it| &it.variables).filter_map(|home| {
        let expr = metadata.expr(home.expression);
        let fault = mention(metadata, home.variable, expr, Some(home.location))?;
        Some((metadata.node(home.expression).span(), fault))
    });
    Faults(in_code.chain(in_frame).collect())
}

/// The variables to which the IR gives an operand wider than they are. llc cuts such an operand
/// into fragments, and keeps those past the variable's end.
fn with_wider_values(file: &MirFile<'_>, mir: &MachineFunction<'_>) -> FxHashSet<MdId> {
    let offsets = file.mentions(mir).into_iter().map(|(_, offset)| offset);
    let is_wider = |record: &DebugRecord| {
        let whole = || file.module.metadata.variable_bits(record.variable);
        let bits = record.expression.fragment().map(|part| part.bits).or_else(whole);
        record.operand_bits.iter().any(|own| own.is_none_or(|own| Some(own.into()) > bits))
    };
    file.debug_records(mir, &mut { offsets })
        .into_iter()
        .filter(is_wider)
        .map(|it| it.variable)
        .collect()
}

/// What is wrong with a record, or with its like in MIR.
fn mention(
    metadata: &Metadata<'_>,
    variable: MdId,
    expr: Option<&Expr>,
    location: Option<MdId>,
) -> Option<Fault> {
    if metadata.node(variable).kind() != Kind::LocalVariable {
        Some(Fault::Variable)
    } else if location.and_then(|id| metadata.location(id)).is_none() {
        Some(Fault::Location)
    } else {
        expression(metadata, variable, expr)
    }
}

fn expression(metadata: &Metadata<'_>, variable: MdId, expr: Option<&Expr>) -> Option<Fault> {
    let Some(expr) = expr else { return Some(Fault::Expression) };
    if let Err(invalid) = expr.validate() {
        return Some(Fault::Invalid(invalid));
    }
    let (end, size) = (expr.fragment()?.end(), metadata.variable_bits(variable)?);
    let name = || metadata.node(variable).string(Key::Name).unwrap_or_default().into_owned();
    (end > size).then(|| Fault::Fragment { name: name(), end, size })
}
