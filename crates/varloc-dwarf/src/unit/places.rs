//! Sets the location attributes of globals, frame bases and call sites. A location that cannot be
//! expressed is left out.

use super::UnitWriter;
use super::entries::{EntryId, Value};
use super::tree::Node;
use crate::location::{self, GlobalPart};
use crate::{VariableStorage, sections};
use gimli::{DwAt, constants as dw};
use varloc_core::source::{Address, Argument, Global, Storage};
use varloc_core::{Location, Operand, Source};
use varloc_expr::{Expr, Op};

impl UnitWriter<'_> {
    pub(super) fn set_address_class(
        &mut self,
        entry: EntryId,
        stored_in: impl FnOnce() -> Option<VariableStorage>,
    ) {
        if let Some(class) = self.assembler.and_then(|it| it.address_class(stored_in()?)) {
            self.set(entry, dw::DW_AT_address_class, Value::Byte(class));
        }
    }

    pub(super) fn locate_global(&mut self, entry: EntryId, global: &Global<'_>) {
        let parts = global.pieces.iter().map(|piece| GlobalPart {
            storage: match piece.storage {
                Storage::Static(address) => location::Storage::Static(sections::address(address)),
                Storage::Thread(address) => {
                    location::Storage::ThreadLocal(sections::address(address))
                }
                Storage::BaseRelative { base, address } => {
                    let base = self.options.registers.dwarf_number(base).map(gimli::Register);
                    base.map_or(location::Storage::None, |base| {
                        location::Storage::BaseRelative(base, sections::address(address))
                    })
                }
                _ => location::Storage::None,
            },
            expr: piece.expr.clone(),
        });
        let (parts, (bits, signed)) = (parts.collect::<Vec<_>>(), self.locator.shape(global.ty));
        self.runs.extend(global.pieces.iter().filter_map(|piece| {
            let Storage::Static(start) = piece.storage else { return None };
            let within = piece.expr.indirect().with_fragment(None).memory_offset()?;
            let bits = piece.expr.fragment().map(|it| it.bits).or(bits).unwrap_or(0);
            let start = Address { offset: start.offset.wrapping_add_signed(within), ..start };
            Some((start, bits.div_ceil(8).max(1)))
        }));
        if let Some(encoded) = self.encoder.global(&parts, bits, signed) {
            self.set_encoded(entry, encoded.name(), encoded);
            self.set_address_class(entry, || {
                global.pieces.iter().find_map(|piece| match piece.storage {
                    Storage::Static(address) => Some(VariableStorage::Symbol(address.symbol)),
                    _ => None,
                })
            });
        }
    }

    fn set_value(&mut self, entry: EntryId, name: DwAt, value: &Location) {
        if let Some(value) = self.encoder.value(value) {
            self.set_expression(entry, name, value);
        }
    }

    pub(super) fn set_computed(&mut self, entry: EntryId, name: DwAt, expr: &Expr) {
        // A location expression starts with an operand on the stack. Here it stays unused under the
        // result.
        let bits = u32::from(self.options.address_size) * 8;
        let mut value = Location::of(Operand::new(Source::Constant(0), bits));
        let steps = expr.ops().iter().copied().filter(|&op| op != Op::StackValue);
        value.expr = Expr::new(steps.chain([Op::StackValue]), None);
        self.set_value(entry, name, &value);
    }

    pub(super) fn locate_call_target(&mut self, entry: EntryId, target: &Location) {
        let name = self.by_version(dw::DW_AT_call_target, dw::DW_AT_GNU_call_site_target);
        self.set_value(entry, name, target);
    }

    pub(super) fn add_argument(&mut self, call: Node, argument: &Argument) {
        let bits = self.options.registers.bits(argument.register);
        let register = Location::of(Operand::new(Source::Register(argument.register), bits));
        let (Some(register), Some(value)) = (
            self.encoder.location(&register, Some(bits.into())),
            self.encoder.value(&argument.value),
        ) else {
            return;
        };
        let tag =
            self.by_version(dw::DW_TAG_call_site_parameter, dw::DW_TAG_GNU_call_site_parameter);
        let entry = self.add(call, tag).entry;
        self.set_expression(entry, dw::DW_AT_location, register);
        let name = self.by_version(dw::DW_AT_call_value, dw::DW_AT_GNU_call_site_value);
        self.set_expression(entry, name, value);
    }
}
