//! Takes each block through a selection DAG and back: the adapter from our IR to `varloc-dag`.

mod build;
mod write;

use crate::debug_uses::DebugContext;
use build::Built;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use varloc_dag::{Op, Step, Widths};
use varloc_ir::ssa::{BlockId, Body, Constant, Dominators, Program, RecordId, ValueId};
use varloc_ir::{Key, Metadata};
use varloc_salvage::Consumer;

/// One block's graph after one stage, as Graphviz text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Drawing {
    /// The function's name.
    pub function: String,
    /// The block's position in it.
    pub block: usize,
    /// The stage's number and name, as in `2-combine`.
    pub stage: &'static str,
    /// The text.
    pub dot: String,
}

/// Builds, combines, legalizes and schedules each block, and puts the result in its place. With
/// `draw`, returns a drawing of each stage.
///
/// The legal widths are the data layout's native ones, or else that of an address.
pub fn select(program: &mut Program<'_>, draw: bool) -> Result<Vec<Drawing>, crate::Error> {
    let _span = tracing::info_span!("dag", count = program.bodies.len()).entered();
    let Program { module, layout, bodies, .. } = program;
    let debug = DebugContext::new(module, layout, Consumer::Exact);
    let widths = Widths::new(layout.native_widths().iter().copied());
    let widths = widths.or(Widths::new([32, layout.pointer_bits(0)]));
    let one = |body: &mut Body<'_>| {
        let function = module.functions.get(body.function()).map_or("", |it| &it.name);
        let _span = tracing::debug_span!("function", name = function).entered();
        let positions = draw.then(|| body.blocks().iter().copied().zip(0..).collect());
        let mut drawings =
            Drawings { metadata: &module.metadata, function, positions, done: vec![] };
        // Users first, so that a value is known to be dead when its own block is built.
        for &block in Dominators::new(body).reverse_postorder().iter().rev() {
            select_block(body, &debug, block, widths, &mut drawings)?;
        }
        Ok(drawings.done)
    };
    let drawings: Vec<Result<_, varloc_dag::Error>> = bodies.par_iter_mut().map(one).collect();
    Ok(drawings.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

fn select_block(
    body: &mut Body<'_>,
    debug: &DebugContext<'_>,
    block: BlockId,
    widths: Option<Widths>,
    drawings: &mut Drawings<'_>,
) -> Result<(), varloc_dag::Error> {
    let mut built = build::build(body, debug, block)?;
    drawings.draw(body, &built, "1-build", None);
    built.dag.combine();
    drawings.draw(body, &built, "2-combine", None);
    if let Some(widths) = widths {
        built.dag.legalize(widths)?;
    }
    drawings.draw(body, &built, "3-legalize", None);
    built.dag.remove_dead();
    built.dag.combine();
    drawings.draw(body, &built, "4-remove-dead", None);
    let steps = built.dag.schedule()?;
    drawings.draw(body, &built, "5-schedule", Some(&steps));
    write::write(body, debug, &built, &steps)
}

/// What a `HostId` stands for.
#[derive(Clone, Copy)]
enum Host {
    /// A value from outside the block, or the result of one of its instructions.
    Value(ValueId),
    /// The uses of a result outside the block.
    Export(ValueId),
}

struct Drawings<'p> {
    metadata: &'p Metadata<'p>,
    function: &'p str,
    /// `None` if nothing is drawn.
    positions: Option<FxHashMap<BlockId, usize>>,
    done: Vec<Drawing>,
}

impl Drawings<'_> {
    fn draw(
        &mut self,
        body: &Body<'_>,
        built: &Built,
        stage: &'static str,
        steps: Option<&[Step<RecordId>]>,
    ) {
        let Some(positions) = &self.positions else { return };
        let (function, block) = (self.function.to_owned(), positions[&built.block]);
        let host_name = |op, id| match (built.hosts[id], op) {
            (Host::Export(value), _) => format!("export {}", name(body, value)),
            (Host::Value(value), Op::Input(_)) => name(body, value),
            (Host::Value(value), _) => body.defining_inst(value).map_or_else(String::new, |id| {
                format!("{} {}", body.inst(id).op.name(), name(body, value)).trim_end().to_owned()
            }),
        };
        let variable_name = |&record: &RecordId| {
            let variable = self.metadata.node(body.record(record).variable);
            variable.string(Key::Name).unwrap_or_default().into_owned()
        };
        let title = format!("@{function}, block {block}: {stage}");
        let dot = built.dag.to_dot(&title, steps, host_name, variable_name);
        self.done.push(Drawing { function, block, stage, dot });
    }
}

fn name(body: &Body<'_>, value: ValueId) -> String {
    match (body.as_constant(value), body.name(value)) {
        (Some(Constant::Global { name, .. }), _) => format!("@{}", name.decode()),
        (Some(_), _) => "constant".to_owned(),
        (None, "") => String::new(),
        (None, name) => format!("%{name}"),
    }
}
