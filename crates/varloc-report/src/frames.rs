//! The report of `varloc frame`: each function's frame layout, as a table or as JSON.

use serde::Serialize;
use std::fmt;
use varloc_core::RegisterFile;
use varloc_ir::{Key, MdId, Metadata};
use varloc_llvm::frame::{IrFrame, homes, lay_out, mir_request};
use varloc_llvm::{Error, Warning, lint};
use varloc_target::Target;
use varloc_target::{FrameLayout, FrameObject, FrameRequest, ObjectKind, OffsetUnit, Place};
use varloc_text::{LlFile, MirFile};

/// The frame of each function. It displays as a table, and serializes as `docs/commands.md` says.
#[derive(Clone, Debug, Serialize)]
pub struct Frames {
    target: String,
    functions: Vec<Frame>,
    /// What is wrong with the input's debug information.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Serialize)]
struct Frame {
    name: String,
    size: u64,
    alignment: u64,
    frame_register: String,
    register_count: Option<u64>,
    objects: Vec<Object>,
}

#[derive(Clone, Debug, Serialize)]
struct Object {
    name: Option<String>,
    kind: &'static str,
    saves: Option<String>,
    size: u64,
    alignment: u64,
    offset: Option<i64>,
    reference: Option<Reference>,
    variables: Vec<Variable>,
}

#[derive(Clone, Debug, Serialize)]
struct Reference {
    base: String,
    offset: i64,
    unit: Unit,
    address_space: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Unit {
    Bytes,
    RegisterIndex,
}

#[derive(Clone, Debug, Serialize)]
struct Variable {
    name: String,
    line: u64,
}

/// Lays out the allocas and `byval` arguments of each function of an `.ll` file.
///
/// # Errors
///
/// If a frame is beyond the target.
pub fn frames_of_ir(file: &LlFile<'_>, triple: &str, target: &dyn Target) -> Result<Frames, Error> {
    let (program, module) = (&file.program, &file.program.module);
    let _span = tracing::info_span!("frames").entered();
    let functions = program.bodies.iter().map(|body| {
        let laid_out = IrFrame::new(file, body, triple, target)?;
        let name = &module.functions[body.function()].name;
        let mut frame = Frame::new(name, &laid_out.request, &laid_out.layout, target.registers());
        for (object, &pointer) in frame.objects.iter_mut().zip(laid_out.pointers.values()) {
            object.name = Some(format!("%{}", body.name(pointer)));
        }
        for home in homes(program, body, &laid_out) {
            let variable = Variable::new(&module.metadata, home.variable);
            frame.objects[home.object.index()].variables.push(variable);
        }
        Ok(frame)
    });
    let functions = functions.collect::<Result<_, Error>>()?;
    Ok(Frames { target: triple.into(), functions, warnings: lint::ir(file) })
}

/// Says how each frame object of a `.mir` file is reached. Offsets that the MIR has are kept.
///
/// # Errors
///
/// If a frame is beyond the target.
pub fn frames_of_mir(
    file: &MirFile<'_>,
    triple: &str,
    target: &dyn Target,
) -> Result<Frames, Error> {
    let _span = tracing::info_span!("frames").entered();
    let functions = file.functions.iter().map(|function| {
        let request = mir_request(&file.module, function, triple, target);
        let layout = lay_out(target, &request, &function.name, |_| function.span)?;
        let mut frame = Frame::new(&function.name, &request, &layout, target.registers());
        for (object, own) in frame.objects.iter_mut().zip(function.stack.values()) {
            let prefix = if own.fixed { "fixed-" } else { "" };
            object.name = Some(format!("%{prefix}stack.{}", own.number));
            let variables = own.variables.iter().map(|it| it.variable);
            object.variables =
                variables.map(|it| Variable::new(&file.module.metadata, it)).collect();
        }
        Ok(frame)
    });
    let functions = functions.collect::<Result<_, Error>>()?;
    Ok(Frames { target: triple.into(), functions, warnings: lint::mir(file) })
}

impl Frame {
    fn new(name: &str, request: &FrameRequest, layout: &FrameLayout, file: &RegisterFile) -> Frame {
        let asked = request.objects.iter().map(|(id, it)| Object::new(it, layout.places[id], file));
        let extra = layout.extra_saves.iter().map(|&(register, place)| {
            let bytes = u64::from(file.bits(register) / 8);
            let object = FrameObject::new(ObjectKind::Saved(register), bytes, bytes);
            Object::new(&object, Some(place), file)
        });
        Frame {
            name: name.into(),
            size: layout.size,
            alignment: layout.alignment,
            frame_register: file.name(layout.frame_register).into(),
            register_count: layout.register_count,
            objects: asked.chain(extra).collect(),
        }
    }
}

impl Object {
    fn new(object: &FrameObject, place: Option<Place>, file: &RegisterFile) -> Object {
        let (kind, saves) = match object.kind {
            ObjectKind::Saved(register) => ("saved", Some(file.name(register).into())),
            ObjectKind::Fixed => ("fixed", None),
            ObjectKind::Spill => ("spill", None),
            ObjectKind::Scalable => ("scalable", None),
            ObjectKind::VariableSized => ("variable-sized", None),
            ObjectKind::Dead => ("dead", None),
            _ => ("local", None),
        };
        let reference = place.map(|Place { reference, .. }| Reference {
            base: file.name(reference.base).into(),
            offset: reference.offset,
            unit: match reference.unit {
                OffsetUnit::RegisterIndex => Unit::RegisterIndex,
                _ => Unit::Bytes,
            },
            address_space: reference.address_space,
        });
        let (size, alignment, offset) = (object.size, object.alignment, place.map(|it| it.offset));
        Object { name: None, kind, saves, size, alignment, offset, reference, variables: vec![] }
    }

    fn row(&self) -> [String; 7] {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let variables: Vec<_> = self.variables.iter().map(|it| &*it.name).collect();
        [
            or_dash(self.name.clone()),
            self.saves.as_ref().map_or(self.kind.into(), |name| format!("{} {name}", self.kind)),
            self.size.to_string(),
            self.alignment.to_string(),
            or_dash(self.offset.map(|it| it.to_string())),
            or_dash(self.reference.as_ref().map(Reference::to_string)),
            variables.join(", "),
        ]
    }
}

impl Variable {
    fn new(metadata: &Metadata<'_>, id: MdId) -> Variable {
        let node = metadata.node(id);
        let name = node.string(Key::Name).unwrap_or_default().into_owned();
        Variable { name, line: node.uint(Key::Line).unwrap_or(0) }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unit {
            Unit::Bytes => write!(f, "{}{:+}", self.base, self.offset)?,
            Unit::RegisterIndex => write!(f, "index {}", self.offset)?,
        }
        self.address_space.map_or(Ok(()), |space| write!(f, " in space {space}"))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} bytes, aligned to {}, ", self.name, self.size, self.alignment)?;
        match self.register_count {
            Some(count) => writeln!(f, "{count} registers")?,
            None => writeln!(f, "frame register {}", self.frame_register)?,
        }
        if self.objects.is_empty() {
            return Ok(());
        }
        let heads = ["object", "kind", "size", "align", "offset", "reference", "variables"];
        let rows = self.objects.iter().map(Object::row);
        let rows: Vec<_> = [heads.map(String::from)].into_iter().chain(rows).collect();
        let widths: [usize; 6] = std::array::from_fn(|column| {
            // A formatter takes no width beyond 16 bits.
            rows.iter().map(|row| row[column].chars().count().min(80)).max().unwrap_or(0)
        });
        let [a, b, c, d, e, g] = widths;
        for [name, kind, size, align, offset, reference, variables] in &rows {
            let line = format!(
                "  {name:a$}  {kind:b$}  {size:>c$}  {align:>d$}  {offset:>e$}  {reference:g$}  {variables}"
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl fmt::Display for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, frame) in self.functions.iter().enumerate() {
            write!(f, "{}{frame}", if index > 0 { "\n" } else { "" })?;
        }
        Ok(())
    }
}
