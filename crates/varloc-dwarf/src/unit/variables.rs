//! Writes the locations of local variables.
//!
//! Encoding them does not need the tree of entries, so it can run on another thread while that is
//! built.

use super::types::underlying;
use super::{Options, Result, UnitWriter};
use crate::location::{self, Encoded, Locations, Shape};
use crate::{VariableStorage, sections};
use gimli::DwAt;
use gimli::write::{self, AttributeValue, UnitEntryId};
use std::borrow::Cow;
use varloc_core::source::{
    Address, BaseEncoding, Function, ItemId, ItemKind, Modifier, Program, SymbolId, Type, TypeKind,
    Variable, Whereabouts,
};
use varloc_core::{LocationRange, Source};
use varloc_expr::Kind;

/// What a location depends on.
#[derive(Clone, Copy)]
pub(super) struct Locator<'a> {
    program: &'a Program<'a>,
    options: &'a Options<'a>,
    /// The unit's base address.
    base: Option<Address>,
}

/// A variable's location as encoded ahead of time; `None` if that has to be done in its unit.
type Precomputed = Option<Option<(DwAt, AttributeValue)>>;

impl<'a> UnitWriter<'a> {
    pub(super) fn locator(&self) -> Locator<'a> {
        Locator { program: self.program, options: self.options, base: self.code.base }
    }

    /// Locates the frame bases and the variables of functions. `write` makes their entries, with no
    /// location list, and returns that of each variable in turn.
    pub(super) fn with_variables(
        &mut self,
        functions: &[Function],
        write: impl FnOnce(&mut Self) -> Result<Vec<Option<UnitEntryId>>>,
    ) -> Result {
        let (locator, ahead) =
            (self.locator(), if self.assembler.is_none() { functions } else { &[] });
        let ((lists, precomputed), entries) = beside(|| locator.encode_all(ahead), || write(self));
        let (mut entries, mut precomputed) = (entries?.into_iter(), precomputed.into_iter());
        self.unit.locations = lists;
        for (index, function) in functions.iter().enumerate() {
            self.locate_frame_base(self.code.functions[index].entry, function);
            let frame = self.assembler.and_then(|assembler| assembler.frame(function.address));
            self.locations.set_frame_symbol(frame.map(|it| sections::address(Address::of(it))));
            for (variable, entry) in function.variables.iter().zip(&mut entries) {
                let (precomputed, Some(entry)) = (precomputed.next().flatten(), entry) else {
                    continue;
                };
                let encode = || {
                    let encoded =
                        locator.encode(&mut self.locations, &mut self.unit, function, variable)?;
                    Some(encoded.add_to(&mut self.unit))
                };
                if let Some((name, value)) = precomputed.unwrap_or_else(encode) {
                    self.set(entry, name, value);
                    self.set_address_class(entry, || stored_in(&ranges(function, variable), frame));
                }
            }
        }
        Ok(())
    }
}

/// Does some work on another thread, while this one does the rest.
#[cfg(feature = "rayon")]
fn beside<A: Default + Send, B>(
    other: impl FnOnce() -> A + Send,
    own: impl FnOnce() -> B,
) -> (A, B) {
    let mut done = A::default();
    let own = rayon::in_place_scope(|scope| {
        scope.spawn(|_| done = other());
        own()
    });
    (done, own)
}

#[cfg(not(feature = "rayon"))]
fn beside<A, B>(other: impl FnOnce() -> A, own: impl FnOnce() -> B) -> (A, B) {
    (other(), own())
}

impl Locator<'_> {
    fn encode_all(self, functions: &[Function]) -> (write::LocationListTable, Vec<Precomputed>) {
        let mut unit = write::Unit::new(self.options.encoding(), write::LineProgram::none());
        let mut all = Vec::with_capacity(functions.iter().map(|it| it.variables.len()).sum());
        for function in functions {
            for variable in &function.variables {
                let mut locations = self.options.locations();
                // One whose scope has no code gets no entry, and must leave no list behind.
                let has_code = function
                    .scopes
                    .get(variable.scope)
                    .is_some_and(|it| super::code::has_code(function, it));
                let encoded =
                    has_code.then(|| self.encode(&mut locations, &mut unit, function, variable));
                let encoded = encoded.filter(|_| !locations.refers_to_unit());
                all.push(encoded.map(|it| Some(it?.add_to(&mut unit))));
            }
        }
        (unit.locations, all)
    }

    fn encode(
        self,
        locations: &mut Locations<'_>,
        unit: &mut write::Unit,
        function: &Function,
        variable: &Variable,
    ) -> Option<Encoded> {
        let ItemKind::Local(local) = &self.program.items.get(variable.item)?.kind else {
            return None;
        };
        // Code of no size has no ranges to list, but a fixed place is still one expression.
        let scope = match function.size {
            0 => std::slice::from_ref(&(0..1)),
            _ => &function.scopes.get(variable.scope)?.ranges,
        };
        let ((bits, signed), ranges) = (self.shape(local.ty), ranges(function, variable));
        let shape = match underlying(self.program, local.ty).map(|ty| &ty.kind) {
            Some(TypeKind::Base(BaseEncoding::COMPLEX_FLOAT)) => Shape::Members,
            Some(TypeKind::Base(BaseEncoding::FLOAT)) => Shape::Float,
            Some(TypeKind::Base(_)) => Shape::Scalar,
            _ => Shape::Members,
        };
        let variable = location::Variable { bits, signed, ranges: &ranges, scope };
        locations.encode(unit, self.code_of(function), &variable, shape)
    }

    pub(super) fn code_of(self, function: &Function) -> location::Code {
        location::Code {
            function: sections::address(function.address),
            unit_base: self.base.map_or(write::Address::Constant(0), sections::address),
        }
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
