//! Answers the requests that `cpp/Session.h` makes for one module.

use crate::expression::Format;
use crate::locate::{Settings, locate};
use crate::request::{BlockNames, Names, Registers, Request};
use crate::source::{self, Plan};
use crate::wire::{Malformed, Reader, VERSION, Writer};
use rustc_hash::{FxHashMap, FxHashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use varloc_ir::{Escaped, Key, Kind, Metadata, NewNode, Value};
use varloc_llvm::mir::{TailCall, reentered};
use varloc_target::{Machine, Target};
use varloc_targets::Targets;

/// What is added to each unit's `DW_AT_producer`.
const MARK: &str = concat!(" (varloc ", env!("CARGO_PKG_VERSION"), ")");

pub(crate) struct Session {
    targets: Targets,
    names: Names,
    module: Option<Module>,
    /// Those of the functions whose code LLVM is making.
    plans: FxHashMap<u32, Plan>,
}

/// What holds for all the functions of a module.
struct Module {
    target: Box<dyn Target>,
    registers: Registers,
    has_entry_values: bool,
    /// Its version comes with each function.
    format: Format,
    stack_alignment: u32,
    reentered: FxHashSet<String>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("the plugin is that of another version of varloc")]
    Version,
    #[error("its bitcode is from another version of varloc; compile it again")]
    Source,
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error(transparent)]
    Analysis(#[from] varloc_llvm::Error),
    #[error("internal error: {0}")]
    Panic(String),
}

impl Session {
    pub(crate) fn new(targets: Targets) -> Session {
        Session { targets, names: Names::default(), module: None, plans: FxHashMap::default() }
    }

    /// A reply starts with a status and a line of text.
    pub(crate) fn answer(&mut self, request: &[u8], out: &mut Writer) {
        let start = out.0.len();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.try_answer(Reader(request), out)));
        let outcome = outcome.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            Err(Error::Panic(text.or(panic.downcast_ref().copied()).unwrap_or("a panic").into()))
        });
        if let Err(error) = outcome {
            out.0.truncate(start);
            out.word(if matches!(error, Error::Unsupported(_)) { 1 } else { 2 });
            out.text(error.to_string().lines().next().unwrap_or_default());
        }
    }

    fn try_answer(&mut self, mut from: Reader<'_>, out: &mut Writer) -> Result<(), Error> {
        (from.word()? == VERSION).then_some(()).ok_or(Error::Version)?;
        let kind = from.word()?;
        self.names.extend(&mut from)?;
        out.word(0);
        match kind {
            0 => {
                self.module = Some(self.read_module(&mut from)?);
                out.text(MARK);
                Ok(())
            }
            1 => self.locate(from, out),
            2 => self.prepare(from, out),
            _ => self.target(&Machine::new(from.text()?)).map(|_| out.text("")),
        }
    }

    fn prepare(&mut self, from: Reader<'_>, out: &mut Writer) -> Result<(), Error> {
        let (module, request) =
            (self.module.as_ref().ok_or(Malformed)?, source::Request::read(from)?);
        request.has_source().then_some(()).ok_or(Error::Source)?;
        let (plan, orders) = source::prepare(&request, module.target.abi());
        self.plans.insert(request.number, plan);
        out.text("");
        orders.write(out);
        Ok(())
    }

    fn locate(&mut self, from: Reader<'_>, out: &mut Writer) -> Result<(), Error> {
        let (module, block_names) = (self.module.as_ref().ok_or(Malformed)?, BlockNames::default());
        let mut request = Request::read(from, &self.names, &module.registers, &block_names)?;
        if module.stack_alignment > 0 {
            add_stack_alignment(&mut request.module.metadata, module.stack_alignment);
        }
        let is_reentered =
            request.mir.frame.has_tail_call && module.reentered.contains(&*request.mir.name);
        let plan = request.plan.and_then(|it| self.plans.remove(&it));
        let settings = Settings {
            plan: plan.as_ref(),
            names: &self.names,
            target: &*module.target,
            format: Format { version: request.dwarf_version, ..module.format },
            has_entry_values: module.has_entry_values,
            is_reentered,
        };
        out.text("");
        locate(&request, &settings)?.write(out);
        Ok(())
    }

    fn target(&self, machine: &Machine<'_>) -> Result<Box<dyn Target>, Error> {
        // The plugin's expressions cannot name one lane of a GPU's register.
        let fits = |it: &dyn Target| it.describes_instructions() && it.abi().lane_mask.is_none();
        let target = self.targets.find(machine).filter(|it| fits(&**it));
        target.ok_or_else(|| Error::Unsupported(format!("`{}`", machine.triple)))
    }

    fn read_module(&self, from: &mut Reader<'_>) -> Result<Module, Error> {
        let mut machine = Machine::new(from.text()?);
        (machine.cpu, machine.features) = (from.text()?, from.text()?);
        let target = self.target(&machine)?;
        let obstacle = from.text()?;
        if !obstacle.is_empty() {
            return Err(Error::Unsupported(obstacle.into()));
        }
        let (has_entry_values, stack_alignment) = (from.flag()?, from.word()?);
        let format = Format {
            version: 0,
            is_strict: from.flag()?,
            has_references: from.flag()?,
            is_for_gdb: from.flag()?,
            is_static: from.flag()?,
        };
        let registers = Registers::read(from)?;
        let name = |number| self.names.get(number).map(|it| Escaped(it).decode());
        let calls: Vec<_> = from.list(|from| {
            Ok(TailCall {
                caller: name(from.word()?)?,
                callee: from.optional()?.map(name).transpose()?,
            })
        })?;
        Ok(Module {
            target,
            registers,
            has_entry_values,
            format,
            stack_alignment,
            reentered: reentered(&calls),
        })
    }
}

/// Adds the module flag that says how the stack is aligned.
fn add_stack_alignment(metadata: &mut Metadata<'_>, bytes: u32) {
    let flag = [Value::Null, Value::string("override-stack-alignment"), Value::Int(bytes.into())];
    let flag = metadata.push(NewNode::new(Kind::Tuple), flag.map(|it| (Key::Other, it)));
    let flags = metadata.push(NewNode::new(Kind::Tuple), [(Key::Other, Value::Node(flag))]);
    metadata.add_named("llvm.module.flags", flags);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(triple: &str) -> Vec<u8> {
        let mut out = Writer::default();
        [VERSION, 0, 0].into_iter().for_each(|it| out.word(it));
        [triple, "", ""].into_iter().for_each(|it| out.text(it));
        [0, 1, 0, 0, 1, 1, 0].into_iter().for_each(|it| out.word(it));
        out.list(&["NoRegister"], |out, name| out.text(name));
        out.word(0);
        out.0
    }

    fn ask(session: &mut Session, request: &[u8]) -> (u32, String) {
        let mut out = Writer::default();
        session.answer(request, &mut out);
        let mut reply = Reader(&out.0);
        (reply.word().unwrap(), reply.text().unwrap().to_owned())
    }

    #[test]
    fn only_a_known_cpu_is_taken() {
        let mut session = Session::new(Targets::default());
        assert_eq!(ask(&mut session, &module("x86_64-linux-gnu")), (0, MARK.to_owned()));
        for triple in ["mips-linux-gnu", "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"] {
            let (status, text) = ask(&mut session, &module(triple));
            assert!(status == 1 && text.contains(triple), "{text}");
        }
    }

    #[test]
    fn a_damaged_request_fails_without_a_panic() {
        let (mut session, whole) = (Session::new(Targets::default()), module("x86_64-linux-gnu"));
        for length in 0..whole.len() {
            assert_eq!(ask(&mut session, &whole[..length]), (2, Malformed.to_string()));
        }
        assert_eq!(ask(&mut session, &whole).0, 0);
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut request = Writer::default();
            [VERSION, 1].into_iter().for_each(|it| request.word(it));
            (0..random.usize(..80)).for_each(|_| request.word(random.u32(..5).saturating_sub(2)));
            let (_, text) = ask(&mut session, &request.0);
            assert!(!text.contains("internal error"), "{text}");
        }
    }
}
