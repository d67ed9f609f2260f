//! The attributes that hold locations. One that cannot be expressed is left out.

use super::UnitWriter;
use super::tree::Node;
use crate::location::{self, GlobalPart};
use crate::{Keeper, sections};
use gimli::write::{self, AttributeValue, UnitEntryId};
use gimli::{DwAt, constants as dw};
use varloc_core::source::{
    Address, Argument, BaseEncoding, Function, Global, ItemId, Modifier, Storage, SymbolId, Type,
    TypeKind, Variable, Whereabouts,
};
use varloc_core::{Location, LocationRange, Operand, Source};
use varloc_expr::{Expr, Kind, Op};

/// What holds a local variable. Its class only says which memory an address is in, so a frame counts
/// even if registers hold the variable at other times.
fn keeper(ranges: &[LocationRange], frame: Option<SymbolId>) -> Option<Keeper> {
    let locations = || ranges.iter().map(|range| &range.location);
    let mut sources = locations().flat_map(|it| &it.operands).map(|operand| &operand.source);
    if sources.clone().any(|source| matches!(source, Source::Frame(_) | Source::FrameBase)) {
        return frame.map(Keeper::Symbol);
    }
    let is_in_memory = locations().any(|location| location.expr.kind() == Kind::Memory);
    (!is_in_memory && sources.any(|source| matches!(source, Source::Register(_))))
        .then_some(Keeper::Registers)
}

impl UnitWriter<'_> {
    fn code_of(&self, function: &Function) -> location::Code {
        location::Code {
            function: sections::address(function.address),
            unit_base: self.code.base.map_or(write::Address::Constant(0), sections::address),
        }
    }

    /// The size of a value of the type, and whether it has a sign.
    fn shape(&self, ty: Option<ItemId>) -> (Option<u64>, bool) {
        match self.underlying(ty) {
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

    pub(super) fn locate_variable(
        &mut self,
        entry: UnitEntryId,
        function: &Function,
        variable: &Variable,
        ty: Option<ItemId>,
    ) {
        // Code of no size has no ranges to list, but a fixed place is still one expression.
        let all = 0..function.size.max(1);
        let everywhere: Vec<_>;
        let ranges = match &variable.whereabouts {
            Whereabouts::Ranges(ranges) => ranges,
            Whereabouts::Fixed(homes) => {
                let whole = |location| LocationRange { start: 0, end: all.end, location };
                everywhere = homes.iter().cloned().map(whole).collect();
                &everywhere
            }
        };
        let ((bits, signed), code) = (self.shape(ty), self.code_of(function));
        let scope = match function.size {
            0 => std::slice::from_ref(&all),
            _ => &function.scopes[variable.scope].ranges,
        };
        let variable = location::Variable { bits, signed, ranges, scope };
        let frame = self.assembler.and_then(|assembler| assembler.frame(function.address));
        self.locations.set_frame_symbol(frame.map(|symbol| sections::address(Address::of(symbol))));
        if let Some((name, value)) = self.locations.variable(&mut self.unit, code, &variable) {
            self.set(entry, name, value);
            self.set_address_class(entry, || keeper(ranges, frame));
        }
    }

    fn set_address_class(&mut self, entry: UnitEntryId, keeper: impl FnOnce() -> Option<Keeper>) {
        if let Some(class) = self.assembler.and_then(|it| it.address_class(keeper()?)) {
            self.set(entry, dw::DW_AT_address_class, AttributeValue::Data1(class));
        }
    }

    pub(super) fn locate_global(&mut self, entry: UnitEntryId, global: &Global<'_>) {
        let parts = global.pieces.iter().map(|piece| GlobalPart {
            storage: match piece.storage {
                Storage::Static(address) => location::Storage::Static(sections::address(address)),
                Storage::Thread(address) => {
                    location::Storage::ThreadLocal(sections::thread_offset(address))
                }
                _ => location::Storage::None,
            },
            expr: piece.expr.clone(),
        });
        let (parts, (bits, signed)) = (parts.collect::<Vec<_>>(), self.shape(global.ty));
        if let Some((name, value)) = self.locations.global(&mut self.unit, &parts, bits, signed) {
            self.set(entry, name, value);
            self.set_address_class(entry, || {
                global.pieces.iter().find_map(|piece| match piece.storage {
                    Storage::Static(address) => Some(Keeper::Symbol(address.symbol)),
                    _ => None,
                })
            });
        }
    }

    pub(super) fn locate_frame_base(&mut self, entry: UnitEntryId, function: &Function) {
        if self.assembler.is_some() {
            // The assembler turns the frame's symbol into a distance from this.
            let base = write::Expression::raw(vec![dw::DW_OP_call_frame_cfa.0]);
            return self.set(entry, dw::DW_AT_frame_base, AttributeValue::Exprloc(base));
        }
        let code = self.code_of(function);
        if let Some(base) = self.locations.frame_base(&mut self.unit, code, &function.frame_base) {
            self.set(entry, dw::DW_AT_frame_base, base);
        }
    }

    fn set_value(&mut self, entry: UnitEntryId, name: DwAt, value: &Location) {
        if let Some(value) = self.locations.value(&mut self.unit, value) {
            self.set(entry, name, AttributeValue::Exprloc(value));
        }
    }

    pub(super) fn set_computed(&mut self, entry: UnitEntryId, name: DwAt, expr: &Expr) {
        // A location starts with an operand on the stack; here it just lies under the result.
        let bits = u32::from(self.options.address_size) * 8;
        let mut value = Location::of(Operand::new(Source::Constant(0), bits));
        let steps = expr.ops().iter().copied().filter(|&op| op != Op::StackValue);
        value.expr = Expr::new(steps.chain([Op::StackValue]), None);
        self.set_value(entry, name, &value);
    }

    pub(super) fn locate_call_target(&mut self, entry: UnitEntryId, target: &Location) {
        let name = self.by_version(dw::DW_AT_call_target, dw::DW_AT_GNU_call_site_target);
        self.set_value(entry, name, target);
    }

    pub(super) fn add_argument(&mut self, call: Node, argument: &Argument) {
        let bits = self.options.registers.bits(argument.register);
        let register = Location::of(Operand::new(Source::Register(argument.register), bits));
        let (Some(register), Some(value)) = (
            self.locations.location(&mut self.unit, &register, Some(bits.into())),
            self.locations.value(&mut self.unit, &argument.value),
        ) else {
            return;
        };
        let tag =
            self.by_version(dw::DW_TAG_call_site_parameter, dw::DW_TAG_GNU_call_site_parameter);
        let entry = self.add(call, tag).entry;
        self.set(entry, dw::DW_AT_location, AttributeValue::Exprloc(register));
        let name = self.by_version(dw::DW_AT_call_value, dw::DW_AT_GNU_call_site_value);
        self.set(entry, name, AttributeValue::Exprloc(value));
    }
}
