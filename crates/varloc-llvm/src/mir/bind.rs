//! Converts a debug value to an assignment: an expression, and the places that its operands are in.

use super::dropped_loads::Dropped;
use super::expressions::{indirect, on_one_word, reads_memory, without_mark};
use super::misplaced::{Misplaced, SlotValue};
use super::records::Records;
use super::references::{Part, References, register_part};
use super::{DebugValue, Function, gpu};
use crate::instances::Variable;
use smallvec::{SmallVec, smallvec};
use varloc_core::{Reg, VariableId};
use varloc_expr::{BinaryOp, Expr, Fragment, Kind, Load, LoadSize, Op, Signedness};
use varloc_ir::RecordKind;
use varloc_ir::machine::{InstId, Operand};
use varloc_live::{Input, Label, Place};
use varloc_machine::Recorder;

/// A function, with all that has been found out about its debug values.
pub(super) struct Binder<'b, 'a> {
    pub(super) function: &'b Function<'a>,
    pub(super) records: &'b Records<'b>,
    pub(super) references: &'b References,
    pub(super) misplaced: &'b Misplaced,
    /// In order of their debug values.
    pub(super) dropped: &'b [Dropped],
}

/// What an operand of a debug value is, before its width is settled.
#[derive(Clone, Copy)]
enum Held<'a> {
    Place { place: Place, bits: u32 },
    FrameAddress(i64),
    Immediate(i64),
    Typed(varloc_ir::Constant<'a>),
    Uncertain,
}

/// Holds a register's value on entry.
pub(super) fn entry_label(reg: Reg, bits: u32) -> Place {
    Place::Label { label: Label::new(reg.index()), bits: bits as u16 }
}

impl Binder<'_, '_> {
    /// Whether LLVM's DWARF writer takes a constant for the variable's value, where it may be meant
    /// as an address.
    fn is_ambiguous_constant(&self, inst: InstId, value: &DebugValue<'_>, expr: &Expr) -> bool {
        let [Operand::Immediate(_) | Operand::Typed(_)] = value.operands else { return false };
        let function = self.function;
        let is_declared = || {
            !value.is_list
                && function.mir.operands(inst)[1].as_immediate().is_some()
                && self.records.of(value.variable).iter().any(|it| it.kind == RecordKind::Declare)
        };
        let is_computed = |op: &Op| matches!(op, Op::PlusUconst(_) | Op::Binary(_));
        expr.kind() == Kind::Memory && expr.ops().last().is_some_and(is_computed) || is_declared()
    }

    /// Binds a debug value's variable, or only ends its old value if the new one is not true here.
    pub(super) fn assign(&self, inst: InstId, is_true: bool, sink: &mut Recorder<'_>) {
        let function = self.function;
        let Some(variable) = function.variable_of[inst] else { return };
        let Some(value) = DebugValue::read(function.mir, inst) else { return };
        let Some(expr) = function.context.module.metadata.expr(value.expression) else {
            return sink.unbind(variable, None);
        };
        let size = function.instances.variables[variable].bits;
        let fragment = match (expr.fragment(), size) {
            // Splitting a value that is wider than its variable leaves fragments past the end.
            (Some(part), Some(size)) if part.offset >= size => return,
            (Some(part), Some(size)) if part.end() >= size => (part.offset > 0)
                .then_some(Fragment { offset: part.offset, bits: size - part.offset }),
            (fragment, _) => fragment,
        };
        if gpu::may_be_stale_argument(function, inst, &value) {
            // A variable that never changes is still where it was said to be.
            if !self.records.is_assigned_once(inst) {
                sink.unbind(variable, fragment);
            }
            return;
        }
        let Binder { records, references, misplaced, dropped, .. } = *self;
        let binder =
            Binding { function, records, references, misplaced, dropped, inst, variable, fragment };
        // Nothing says for how long a register that the expression names keeps its value.
        let is_unbounded = |op: &Op| matches!(op, Op::BaseRegister { .. } | Op::PushObjectAddress);
        if !is_true
            || self.misplaced.is_early(inst)
            || expr.ops().iter().any(is_unbounded)
            || self.is_ambiguous_constant(inst, &value, expr)
            || binder.bind(&value, expr, sink).is_none()
        {
            sink.unbind(variable, fragment);
        }
    }
}

/// One debug value that is being bound.
struct Binding<'b, 'a> {
    function: &'b Function<'a>,
    records: &'b Records<'b>,
    references: &'b References,
    misplaced: &'b Misplaced,
    dropped: &'b [Dropped],
    inst: InstId,
    variable: VariableId,
    fragment: Option<Fragment>,
}

impl<'a> Binding<'_, 'a> {
    fn declared(&self) -> &Variable {
        &self.function.instances.variables[self.variable]
    }

    /// The size of what is bound.
    fn bits(&self) -> Option<u64> {
        self.fragment.map(|part| part.bits).or(self.declared().bits)
    }

    fn address_bits(&self) -> u32 {
        self.function.context.target.abi().address_bits
    }

    /// The width of an address in the frame.
    fn frame_address_bits(&self) -> u32 {
        let target = self.function.context.target;
        target.registers().bits(target.abi().stack_pointer)
    }

    fn bind(&self, value: &DebugValue<'a>, expr: &Expr, sink: &mut Recorder<'_>) -> Option<()> {
        let dropped = self.dropped;
        if let Ok(at) = dropped.binary_search_by_key(&self.inst, |it| it.debug_value)
            && self.fragment.is_none()
        {
            let bits = self.function.context.target.registers().bits(dropped[at].result);
            return self.bind_plain(Held::Place { place: dropped[at].label, bits }, 0, sink);
        }
        if gpu::names_lane_mask(self.function, self.records, value, self.declared().is_boolean) {
            return None;
        }
        if let Some(widened) = self.widened(value, expr) {
            return self.bind_widened(value, expr, &widened, sink);
        }
        if let ([operand], [], None) = (value.operands, expr.ops(), value.indirect) {
            return self.bind_operand(operand, sink);
        }
        if let ([operand], [Op::Arg(0)]) = (value.operands, expr.ops()) {
            return self.bind_operand(operand, sink);
        }
        let (expr, space) = &without_mark(expr, value.indirect.is_some())?;
        let record = self
            .records
            .list_of_arguments(self.inst, value)
            .filter(|it| it.expression.fragment() == expr.fragment());
        let expr = record.map_or(expr, |record| &record.expression);
        let on_entry = |&at: &usize| {
            let (reg, bits) =
                (self.function.context.target.abi().entry_values[at], self.address_bits());
            Held::Place { place: entry_label(reg, bits), bits }
        };
        let mut held: SmallVec<[Held<'a>; 2]> = match record.and_then(|it| it.arguments.as_ref()) {
            Some(arguments) => arguments.iter().map(on_entry).collect(),
            None if gpu::names_kernel_slot(self.function, self.records, self.inst, value, expr) => {
                smallvec![Held::FrameAddress(0)]
            }
            None => {
                value.operands.iter().map(|operand| self.held(operand)).collect::<Option<_>>()?
            }
        };
        let written = expr.fragment();
        let mut expr = match value.indirect {
            None => expr.clone(),
            Some(0) => indirect(expr, self.function.context.abi)?,
            Some(offset) => {
                let add = [Op::Consts(offset), Op::Binary(BinaryOp::Plus)];
                Expr::new(add.into_iter().chain(expr.ops().iter().copied()), written).indirect()
            }
        };
        if let Some(rest) = expr.strip_entry_value() {
            let name = value.operands.first()?.as_register()?.name();
            let (reg, bits) = (self.function.context.register(name)?, self.address_bits());
            *held.first_mut()? = Held::Place { place: entry_label(reg, bits), bits };
            expr = rest;
        }
        if expr.operand_count() > held.len() || expr.kind() == Kind::ImplicitPointer {
            return None;
        }
        if held.iter().any(|it| matches!(it, Held::FrameAddress(_))) {
            (expr, held) = self.read_slots(&expr, &held)?;
        }

        if let Some(offset) = expr.as_offset() {
            return self.bind_plain(*held.first()?, offset, sink);
        }
        let in_frame = held.iter().any(|it| matches!(it, Held::FrameAddress(_)));
        let space = space.or(self.function.context.target.abi().frame_space.filter(|_| in_frame));
        if let Some(offset) = expr.memory_offset() {
            return self.bind_memory(*held.first()?, offset, space, sink);
        }
        // Any other read would go to the default address space.
        if space.is_some() && (expr.kind() == Kind::Memory || reads_memory(&expr)) {
            return None;
        }
        held.truncate(expr.operand_count());
        let room: SmallVec<[Option<u32>; 2]> = held.iter().map(|&it| self.width(it)).collect();
        let (expr, widths) =
            self.records.intended(self.inst, self.declared().node, &expr, &room)?;
        let needed = self.needed_bits(&expr);
        let inputs = held.iter().zip(widths).map(|(&held, bits)| {
            let bits = bits.or(self.width(held)).unwrap_or_else(|| self.immediate_bits(held));
            self.input(held, if let Held::Place { .. } = held { bits.min(needed) } else { bits })
        });
        let inputs: SmallVec<[Input; 2]> = inputs.collect::<Option<_>>()?;
        sink.bind(self.variable, &expr.with_fragment(self.fragment), inputs);
        Some(())
    }

    /// How many low bits of each operand the variable depends on. To read more than a place is known
    /// to hold would part it from the variables that are in its low bits.
    fn needed_bits(&self, expr: &Expr) -> u32 {
        const HALF: u32 = 32;
        let is_narrow = self.bits().is_some_and(|bits| bits <= HALF.into())
            && self.address_bits() > HALF
            && expr.kind() == Kind::Value
            && on_one_word(expr, HALF, self.function.context.abi.big_endian).is_some();
        if is_narrow { HALF } else { u32::MAX }
    }

    /// The width in the IR of each operand, if some are zero extensions of what they refer to.
    fn widened(&self, value: &DebugValue<'a>, expr: &Expr) -> Option<SmallVec<[u32; 2]>> {
        let word = self.address_bits();
        let room = |operand: &Operand<'a>| match *operand {
            Operand::InstrRef(it) if self.references.may_be_widened(it) => {
                Some(self.part(operand)?.range.bits).filter(|&bits| bits < word)
            }
            _ => None,
        };
        let least = value.operands.iter().filter_map(room).min()?;
        let is_whole = expr.as_offset().is_some() && self.bits()? <= least.into();
        if is_whole || !expr.is_variadic() {
            return None;
        }
        let count = value.operands.len();
        let (widths, was_split) = self.records.ir_widths(self.declared().node, expr, count);
        let widths: SmallVec<[u32; 2]> = widths.into_iter().collect::<Option<_>>()?;
        let mut operands = value.operands.iter().zip(&widths);
        let fits = |(operand, &width): (_, &u32)| {
            let own = self.held(operand).and_then(|it| self.width(it));
            width <= word && (room(operand).is_some() || own.is_none_or(|own| width <= own))
        };
        let is_sound = !was_split && operands.clone().all(fits);
        (is_sound && operands.any(|(it, &width)| room(it).is_some_and(|it| it < width)))
            .then_some(widths)
    }

    fn bind_widened(
        &self,
        value: &DebugValue<'a>,
        expr: &Expr,
        widths: &[u32],
        sink: &mut Recorder<'_>,
    ) -> Option<()> {
        let intended: SmallVec<[_; 2]> = widths.iter().copied().map(Some).collect();
        let exact = expr.repair(&intended, self.address_bits()).ok()?;
        let inputs = value.operands.iter().zip(widths).map(|(operand, &width)| {
            let held = self.held(operand)?;
            self.input(held, self.width(held).map_or(width, |own| own.min(width)))
        });
        let inputs: SmallVec<[Input; 2]> = inputs.collect::<Option<_>>()?;
        let mut ops = Vec::new();
        if !exact.is_variadic() {
            ops.push(Op::Arg(0));
        }
        ops.extend(exact.ops());
        ops.extend((exact.kind() == Kind::Operand).then_some(Op::StackValue));
        let unsigned = |bits| Op::Convert { bits, signedness: Signedness::Unsigned };
        let ops = ops.into_iter().flat_map(|op| {
            let sizes = match op {
                Op::Arg(at) => inputs.get(at as usize).map(|it| [it.bits(), widths[at as usize]]),
                _ => None,
            };
            let extension = sizes.filter(|[own, width]| own < width).map(|it| it.map(unsigned));
            std::iter::once(op).chain(extension.into_iter().flatten())
        });
        sink.bind(self.variable, &Expr::new(ops.collect::<Vec<_>>(), self.fragment), inputs);
        Some(())
    }

    /// Binds a variable that is its operand.
    fn bind_operand(&self, operand: &Operand<'a>, sink: &mut Recorder<'_>) -> Option<()> {
        if let Some(held) = self.held(operand) {
            return self.bind_plain(held, 0, sink);
        }
        let Part { place, range } = self.part(operand)?;
        self.bits().filter(|&bits| (1..=range.bits.into()).contains(&bits))?;
        let shift = [Op::Constu(range.offset.into()), Op::Binary(BinaryOp::Shr), Op::StackValue];
        let input = Input::place(place, range.offset + range.bits);
        sink.bind(self.variable, &Expr::new(shift, self.fragment), [input]);
        Some(())
    }

    /// Binds a variable that is in memory, a constant away from where its operand points.
    fn bind_memory(
        &self,
        base: Held<'_>,
        offset: i64,
        space: Option<u32>,
        sink: &mut Recorder<'_>,
    ) -> Option<()> {
        let (mut expr, mut bits) = (Expr::new([Op::Deref], self.fragment), self.address_bits());
        if let Some(space) = space {
            expr = expr.in_address_space(space);
            bits = self.width(base).map_or(bits, |own| own.min(bits));
        }
        sink.bind(self.variable, &expr, [self.input(base, bits)?.plus(offset)]);
        Some(())
    }

    /// Binds a variable that is its operand plus a constant.
    fn bind_plain(&self, held: Held<'_>, addend: i64, sink: &mut Recorder<'_>) -> Option<()> {
        let room = self.width(held);
        let wanted = self.bits().or(room.map(u64::from)).unwrap_or(self.address_bits().into());
        let mut fragment = self.fragment;
        let bits = match room.map(u64::from) {
            Some(room) if room < wanted => {
                // Nothing is known of the bits that the operand does not have.
                if self.function.context.target.abi().big_endian || addend != 0 {
                    return None;
                }
                sink.unbind(self.variable, fragment);
                fragment =
                    Some(Fragment { offset: fragment.map_or(0, |it| it.offset), bits: room });
                room
            }
            _ => wanted,
        };
        let held = match held {
            // An `i1` is written sign-extended.
            Held::Immediate(-1) if self.declared().is_boolean => Held::Immediate(1),
            _ => held,
        };
        let input = self.input(held, bits.try_into().ok()?)?.plus(addend);
        sink.bind(self.variable, &Expr::default().with_fragment(fragment), [input]);
        Some(())
    }

    /// Makes each read of a spill slot an operand, whose value can then be followed. Other frame
    /// memory belongs to the program, and is read when the debugger looks.
    fn read_slots(
        &self,
        expr: &Expr,
        held: &[Held<'a>],
    ) -> Option<(Expr, SmallVec<[Held<'a>; 2]>)> {
        let base = |operand: u32| match held.get(operand as usize) {
            Some(&Held::FrameAddress(offset)) => Some(offset),
            _ => None,
        };
        let (rest, uses) = expr.extract_loads(|operand| base(operand).is_some());
        let (mut slots, mut others) = (0, 0);
        let operands = uses.iter().map(|used| match used.load {
            None => held.get(used.operand as usize).copied(),
            Some(load) => {
                let slot = self.slot(base(used.operand)?, load);
                *(if slot.is_some() { &mut slots } else { &mut others }) += 1;
                slot.or(Some(Held::Uncertain))
            }
        });
        let operands = operands.collect::<Option<_>>()?;
        match (slots, others) {
            (0, _) => Some((expr.clone(), held.into())),
            (_, 0) => Some((rest, operands)),
            _ => None,
        }
    }

    fn slot(&self, base: i64, load: Load) -> Option<Held<'a>> {
        let start = base.checked_add(load.offset)?;
        let slot = self.function.frame().slot(start..start.checked_add(1)?)?;
        let asked = match load.size {
            LoadSize::Bytes(bytes) => i64::from(bytes),
            LoadSize::Address if start != slot.start => (self.address_bits() / 8).into(),
            _ if start != slot.start => self.bits()?.div_ceil(8).try_into().ok()?,
            // A spilled register fills its slot, whatever part of it the variable is.
            _ => slot.end - slot.start,
        };
        let bytes = u16::try_from(asked).ok().filter(|_| asked <= slot.end - start)?;
        let fits = |bits: u64| load.size != LoadSize::Variable || bits <= u64::from(bytes) * 8;
        // An argument in memory may span several of the frame's objects.
        if start >= 0 && !self.bits().is_none_or(fits) {
            return None;
        }
        let (place, bits) = match self.misplaced.slot_value(self.inst, start) {
            SlotValue::InSlot => (Place::Stack { offset: start.try_into().ok()?, bytes }, u32::MAX),
            SlotValue::StillIn(reg) => {
                (Place::Reg(reg), self.function.context.target.registers().bits(reg))
            }
            SlotValue::Awaited { label, bits } => (label, bits),
            SlotValue::Uncertain => return Some(Held::Uncertain),
        };
        Some(Held::Place { place, bits: bits.min(u32::from(bytes) * 8) })
    }

    fn part(&self, operand: &Operand<'a>) -> Option<Part> {
        match *operand {
            Operand::Register(register) => register_part(self.function.context, register.name()),
            Operand::InstrRef(reference) => self.references.get(reference, self.inst),
            _ => None,
        }
    }

    /// `None` also for an operand that does not start at the lowest bit of a place.
    fn held(&self, operand: &Operand<'a>) -> Option<Held<'a>> {
        let (context, frame) = (self.function.context, self.function.frame());
        Some(match *operand {
            Operand::Register(register) => {
                let reg = context.register(register.name())?;
                if context.abi.zero_registers.contains(&reg) {
                    return Some(Held::Immediate(0));
                }
                let meant = Some(context.target.meant_bits(reg));
                let bits = meant.filter(|it| it.offset == 0 && it.bits > 0)?.bits;
                let place = Held::Place { place: Place::Reg(reg), bits };
                let abi = context.target.abi();
                // Other registers that point into the frame are the program's own pointers.
                let is_base = reg == abi.stack_pointer || abi.frame_registers.contains(&reg);
                // LLVM means the address, even where the register holds a multiple of it.
                let is_scaled = || {
                    abi.frame_register_shift > 0
                        && (reg == abi.stack_pointer
                            || frame.is_pointer(reg, self.inst)
                            || !frame.is_kernel() && abi.frame_registers.first() == Some(&reg))
                };
                match frame.offset_in_body(reg, self.inst).filter(|_| is_base) {
                    Some(offset) => Held::FrameAddress(offset),
                    None if is_scaled() || frame.is_frame_pointer_invalid(reg, self.inst) => {
                        return None;
                    }
                    None => place,
                }
            }
            Operand::InstrRef(_) => {
                let Part { place, range } = self.part(operand).filter(|it| it.range.offset == 0)?;
                Held::Place { place, bits: range.bits }
            }
            Operand::Immediate(value) => Held::Immediate(value),
            Operand::Typed(constant) => Held::Typed(constant),
            Operand::Stack(object) => Held::FrameAddress(self.function.object_offset(object)?),
            _ => return None,
        })
    }

    /// How many bits the operand has; an immediate has any number.
    fn width(&self, held: Held<'_>) -> Option<u32> {
        match held {
            Held::Place { bits, .. } => Some(bits),
            Held::FrameAddress(_) => Some(self.frame_address_bits()),
            Held::Typed(constant) => constant.bits().map(|bits| bits.next_multiple_of(8)),
            Held::Immediate(_) | Held::Uncertain => None,
        }
    }

    fn immediate_bits(&self, held: Held<'_>) -> u32 {
        let is_small = matches!(held, Held::Immediate(value) if i32::try_from(value).is_ok());
        if is_small && self.bits().is_some_and(|bits| bits <= 32) {
            self.address_bits()
        } else {
            64
        }
    }

    fn input(&self, held: Held<'_>, bits: u32) -> Option<Input> {
        match held {
            Held::Uncertain => None,
            Held::Place { place, .. } => Some(Input::place(place, bits)),
            Held::FrameAddress(offset) => Some(Input::frame_address(offset, bits)),
            // Past 64 bits, only zero needs no knowledge of how it was extended.
            Held::Immediate(value) => (bits <= 64 || value == 0 && bits <= 1024)
                .then(|| Input::constant(value as u64, bits)),
            Held::Typed(constant) => {
                let own = constant.bits()?.div_ceil(8) as usize;
                Some(Input::wide_constant(&constant.to_le_bytes(own)?, bits))
            }
        }
    }
}
