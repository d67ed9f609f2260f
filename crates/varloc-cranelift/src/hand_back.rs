//! Leaves a context as `Context::compile` would, with the host's source locations in place of our
//! tags.
//!
//! Cranelift lets nobody change compiled code's source locations, or put code into a context. It does
//! take code from a cache, in serialized form, so the code goes that way.

use crate::Error;
use crate::compile::{Compiled, TAG_BASE};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::incremental_cache::CacheKvStore;
use cranelift_codegen::ir::{self, Inst, RelSourceLoc, SourceLoc, Value, ValueLabelAssignments};
use cranelift_codegen::isa::TargetIsa;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// What the tags replace.
pub(crate) struct Saved {
    srclocs: SecondaryMap<Inst, RelSourceLoc>,
    labels: Option<BTreeMap<Value, ValueLabelAssignments>>,
}

/// What goes into the context.
pub(crate) struct Prepared {
    optimized: Saved,
    serialized: Vec<u8>,
}

/// The start, the end and the relative source location of a run of code, as Cranelift serializes them.
type Run = [u32; 3];

impl Saved {
    pub(crate) fn take(context: &mut Context, isa: &dyn TargetIsa) -> Result<Saved, Error> {
        if isa.flags().enable_incremental_compilation_cache_checks() {
            return Err(Error::CacheChecks);
        }
        let labels = context.func.dfg.values_labels.take();
        Ok(Saved { srclocs: std::mem::take(&mut context.func.srclocs), labels })
    }

    pub(crate) fn prepare(
        self,
        compiled: &Compiled<'_>,
        serialized: Option<Vec<u8>>,
    ) -> Result<Prepared, Error> {
        let mut srclocs = SecondaryMap::new();
        for (inst, &origin) in compiled.origins.iter() {
            let own = origin.map(|it| self.srclocs[compiled.points.data[it].inst]);
            srclocs[inst] = own.unwrap_or_default();
        }
        let (mut tagged, mut own, mut last_block) = (Vec::new(), Vec::<Run>::new(), None);
        for run in compiled.code.buffer.get_srclocs_sorted() {
            let inst = (!run.loc.is_default()).then(|| Inst::from_u32(run.loc.bits()));
            tagged.push([run.start, run.end, inst.map_or(u32::MAX, |it| it.as_u32() + TAG_BASE)]);
            let location = inst.map(|it| srclocs[it]).unwrap_or_default();
            let bits = location.expand(SourceLoc::new(0)).bits();
            let block = inst.and_then(|it| compiled.optimized.layout.inst_block(it));
            match own.last_mut() {
                Some([_, end, last]) if (*end, *last, last_block) == (run.start, bits, block) => {
                    *end = run.end
                }
                _ => own.push([run.start, run.end, bits]),
            }
            last_block = block;
        }
        let serialized = serialized.and_then(|it| replace(it, &tagged, &own));
        let optimized = Saved { srclocs, labels: self.labels };
        Ok(Prepared { optimized, serialized: serialized.ok_or(Error::Serialization)? })
    }
}

fn replace(mut serialized: Vec<u8>, old: &[Run], new: &[Run]) -> Option<Vec<u8>> {
    let (old, new) = (postcard::to_allocvec(old).ok()?, postcard::to_allocvec(new).ok()?);
    let start = memchr::memmem::rfind(&serialized, &old)?;
    serialized.splice(start..start + old.len(), new);
    Some(serialized)
}

impl Prepared {
    pub(crate) fn install(
        mut self,
        context: &mut Context,
        isa: &dyn TargetIsa,
    ) -> Result<(), Error> {
        // The cache has no use for a key, and this spares Cranelift hashing the function for one.
        let stencil = std::mem::replace(&mut context.func.stencil, ir::Function::new().stencil);
        let result = context.compile_with_cache(isa, &mut self, &mut ControlPlane::default());
        let is_ours = result.is_ok_and(|(_, is_cached)| is_cached);
        context.func.stencil = stencil;
        context.func.srclocs = self.optimized.srclocs;
        context.func.dfg.values_labels = self.optimized.labels;
        is_ours.then_some(()).ok_or(Error::Serialization)
    }
}

impl CacheKvStore for Prepared {
    fn get(&self, _key: &[u8]) -> Option<Cow<'_, [u8]>> {
        Some(Cow::Borrowed(&self.serialized))
    }

    fn insert(&mut self, _key: &[u8], _value: Vec<u8>) {}
}
