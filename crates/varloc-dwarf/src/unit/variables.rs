//! Writes the locations of local variables.
//!
//! Encoding them does not need the tree of entries, so it can run on another thread while that is
//! built.

use super::code::{has_code, whole_bounds};
use super::entries::{EntryId, Value};
use super::lists::Lists;
use super::types::underlying;
use super::{Options, Result, UnitWriter};
use crate::location::{self, Encoded, Encoder, Expression, List, Shape, list};
use crate::{Assembler, VariableStorage, sections};
use gimli::constants as dw;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::hash_map::Entry;
use varloc_core::source::{
    Address, BaseEncoding, Function, ItemId, ItemKind, Modifier, Program, SymbolId, Type, TypeKind,
    Variable, Whereabouts,
};
use varloc_core::{LocationRange, Source};
use varloc_expr::Kind;

/// What a location depends on.
#[derive(Clone, Copy)]
pub(super) struct Locator<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) options: &'a Options<'a>,
    /// The unit's base address, if all its code is relative to one symbol.
    pub(super) base: Option<Address>,
}

/// For each function, the location of its frame base and then that of each variable.
type Located = Vec<Option<Encoded<Value>>>;

impl UnitWriter<'_> {
    /// Locates the frame bases and the variables of functions. `write` makes their entries, and
    /// returns that of each variable in turn.
    pub(super) fn with_variables(
        &mut self,
        functions: &[Function],
        lists: &mut Lists<'_>,
        write: impl FnOnce(&mut Self) -> Result<Vec<Option<EntryId>>>,
    ) -> Result {
        let (locator, assembler) = (self.locator, self.assembler);
        let (located, entries) = match assembler {
            Some(_) => (locator.locate_all(functions, assembler, lists), write(self)),
            None => beside(|| locator.locate_all(functions, None, lists), || write(self)),
        };
        let (mut entries, mut located) = (entries?.into_iter(), located?.into_iter());
        for (index, function) in functions.iter().enumerate() {
            if let Some(base) = located.next().flatten() {
                self.set_encoded(self.code.functions[index].entry, dw::DW_AT_frame_base, base);
            }
            let frame = assembler.and_then(|assembler| assembler.frame(function.address));
            for (variable, both) in
                function.variables.iter().zip(entries.by_ref().zip(&mut located))
            {
                if let (Some(entry), Some(location)) = both {
                    self.set_encoded(entry, location.name(), location);
                    self.set_address_class(entry, || stored_in(&ranges(function, variable), frame));
                }
            }
        }
        Ok(())
    }
}

/// Does some work on another thread, while this one does the rest.
#[cfg(feature = "rayon")]
fn beside<A: Send, B>(other: impl FnOnce() -> A + Send, own: impl FnOnce() -> B) -> (A, B) {
    let mut done = None;
    let own = rayon::in_place_scope(|scope| {
        scope.spawn(|_| done = Some(other()));
        own()
    });
    (done.expect("a scope waits for its work"), own)
}

#[cfg(not(feature = "rayon"))]
fn beside<A, B>(other: impl FnOnce() -> A, own: impl FnOnce() -> B) -> (A, B) {
    (other(), own())
}

impl Locator<'_> {
    fn locate_all(
        self,
        functions: &[Function],
        assembler: Option<&dyn Assembler>,
        lists: &mut Lists<'_>,
    ) -> Result<Located> {
        let mut all = Vec::with_capacity(functions.iter().map(|it| 1 + it.variables.len()).sum());
        let mut encoder = self.options.encoder(assembler);
        // A parameter of an inlined call often has the same list as its argument.
        let mut known = FxHashMap::<List, Value>::default();
        for function in functions {
            let frame = assembler.and_then(|it| it.frame(function.address));
            encoder.frame_symbol = frame.map(|it| sections::address(Address::of(it)));
            let base = match assembler {
                // It turns the frame's symbol into a distance from this.
                Some(_) => Some(Encoded::Single(Expression::of(&[dw::DW_OP_call_frame_cfa.0]))),
                None => encoder.frame_base(&function.frame_base),
            };
            known.clear();
            known.shrink_to(2 * function.variables.len());
            let mut add = |list: List| match known.entry(list) {
                Entry::Occupied(known) => Ok(*known.get()),
                Entry::Vacant(new) => {
                    let value = self.write_list(function, new.key(), assembler.is_some(), lists)?;
                    Result::<Value>::Ok(*new.insert(value))
                }
            };
            let variables = function.variables.iter().map(|it| self.encode(&encoder, function, it));
            for encoded in std::iter::once(base).chain(variables) {
                all.push(encoded.map(|it| it.map_list(&mut add)).transpose()?);
            }
        }
        Ok(all)
    }

    fn write_list(
        self,
        function: &Function,
        entries: &List,
        is_for_assembler: bool,
        lists: &mut Lists<'_>,
    ) -> Result<Value> {
        if is_for_assembler {
            return lists.add(
                entries.iter().map(|it| (whole_bounds(function.address, &it.0), Some(&it.1))),
            );
        }
        let code = location::Code {
            function: sections::address(function.address),
            unit_base: self.base.map_or(gimli::write::Address::Constant(0), sections::address),
        };
        lists.add(list::shortest(self.options.encoding(), code, entries))
    }

    fn encode(
        self,
        encoder: &Encoder<'_>,
        function: &Function,
        variable: &Variable,
    ) -> Option<Encoded> {
        let ItemKind::Local(local) = &self.program.items.get(variable.item)?.kind else {
            return None;
        };
        // One whose scope has no code gets no entry, and must leave no list behind.
        let scope = function.scopes.get(variable.scope).filter(|it| has_code(function, it))?;
        // Code of no size has no ranges to list, but a fixed place is still one expression.
        let scope = if function.size == 0 { std::slice::from_ref(&(0..1)) } else { &scope.ranges };
        let ((bits, signed), ranges) = (self.shape(local.ty), ranges(function, variable));
        let shape = match underlying(self.program, local.ty).map(|ty| &ty.kind) {
            Some(TypeKind::Base(BaseEncoding::COMPLEX_FLOAT)) => Shape::Members,
            Some(TypeKind::Base(BaseEncoding::FLOAT)) => Shape::Float,
            Some(TypeKind::Base(_)) => Shape::Scalar,
            _ => Shape::Members,
        };
        encoder.variable(&location::Variable { bits, signed, ranges: &ranges, scope }, shape)
    }

    /// The size of a value of the type, and whether it has a sign.
    pub(super) fn shape(self, ty: Option<ItemId>) -> (Option<u64>, bool) {
        match underlying(self.program, ty) {
            Some(Type { bits, kind: TypeKind::Base(encoding), .. }) => {
                (*bits, matches!(*encoding, BaseEncoding::SIGNED | BaseEncoding::SIGNED_CHAR))
            }
            Some(Type {
                kind:
                    TypeKind::Modified(
                        Modifier::Pointer { address_class: None | Some(0) }
                        | Modifier::Reference
                        | Modifier::RvalueReference,
                        _,
                    ),
                bits: None,
                ..
            }) => (Some(u64::from(self.options.address_size) * 8), false),
            ty => (ty.and_then(|ty| ty.bits), false),
        }
    }
}

fn ranges<'v>(function: &Function, variable: &'v Variable) -> Cow<'v, [LocationRange]> {
    match &variable.whereabouts {
        Whereabouts::Ranges(ranges) => ranges.into(),
        Whereabouts::Fixed(homes) => {
            let whole = |location| LocationRange { start: 0, end: function.size.max(1), location };
            homes.iter().cloned().map(whole).collect()
        }
    }
}

/// The kind of storage of a local variable. Its address class only says which memory an address is
/// in, so the frame counts even if registers hold the variable at other times.
fn stored_in(ranges: &[LocationRange], frame: Option<SymbolId>) -> Option<VariableStorage> {
    let locations = || ranges.iter().map(|range| &range.location);
    let mut sources = locations().flat_map(|it| &it.operands).map(|operand| &operand.source);
    if sources.clone().any(|source| matches!(source, Source::Frame(_) | Source::FrameBase)) {
        return frame.map(VariableStorage::Symbol);
    }
    let is_in_memory = locations().any(|location| location.expr.kind() == Kind::Memory);
    (!is_in_memory && sources.any(|source| matches!(source, Source::Register(_))))
        .then_some(VariableStorage::Registers)
}
