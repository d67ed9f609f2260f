//! Tracks the debug records that a run executes, and reads variables as a debugger would.

use crate::debugger::{self, Input, Location};
use crate::memory::Memory;
use crate::trace::{Change, Piece, Pieces, in_memory_order};
use crate::value::{Scalar, Value, mask, signed};
use crate::variables::{InstanceId, Side};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use varloc_expr::Op;
use varloc_ir::MdId;
use varloc_ir::ssa::{Constant, InstId, RecordId, RecordKind, TypeId, ValueId};

/// The garbage that a register holds above a narrow operand, in the second reading.
const GARBAGE: u128 = 0xb5a6_9c3b_d2e7_4f19_8d6a_c593_e1b7_5aa5;

/// How many bits of a variable in memory are compared.
const MAX_MEMORY_BITS: u64 = 512;

pub(crate) struct Watch<'r> {
    pub(crate) side: &'r Side<'r>,
    bindings: Vec<SmallVec<[Binding<'r>; 1]>>,
    shown: Vec<Option<Pieces>>,
    /// The variables that have been bound since they were last sampled.
    touched: Vec<InstanceId>,
    /// The variables that have had a binding which reads memory.
    readers: Vec<InstanceId>,
    memory_version: u64,
    /// The `DIAssignID` of each instruction that has one, by its number in the text.
    assignments: FxHashMap<InstId, u32>,
    /// The assignments whose instruction has run.
    stored: FxHashSet<u32>,
}

/// An active record, with the values that its operands had.
struct Binding<'r> {
    offset: u64,
    size: u64,
    ops: &'r [Op],
    operands: SmallVec<[Operand; 2]>,
    is_address: bool,
}

struct Operand {
    value: Scalar,
    width: u32,
    is_constant: bool,
}

impl<'r> Watch<'r> {
    pub(crate) fn new(side: &'r Side<'r>) -> Self {
        let body = side.evaluator.body;
        let assignment = |id| {
            let rest = body.attachments(id).split_once("!DIAssignID")?.1;
            Some((id, rest.split(',').next()?.trim().strip_prefix('!')?.parse().ok()?))
        };
        Watch {
            side,
            bindings: side.instances.iter().map(|_| SmallVec::new()).collect(),
            shown: vec![None; side.instances.len()],
            touched: Vec::new(),
            readers: Vec::new(),
            memory_version: 0,
            assignments: body.all_insts().filter_map(assignment).collect(),
            stored: FxHashSet::default(),
        }
    }

    pub(crate) fn execute(&mut self, inst: InstId) {
        self.stored.extend(self.assignments.get(&inst));
    }

    /// Activates a record. It ends every earlier one whose fragment it overlaps.
    pub(crate) fn pass(&mut self, id: RecordId, get: &dyn Fn(ValueId) -> Option<Value>) {
        let Some(instance) = self.side.subjects[id.index()] else { return };
        let evaluator = self.side.evaluator;
        let record = evaluator.body.record(id);
        // In a loop, an instruction further down still has the previous iteration's value.
        let body = evaluator.body;
        let is_below = |def| body.block_of(def) == body.block_of(id) && body.comes_before(id, def);
        let get = &|value| get(value).filter(|_| !body.defining_inst(value).is_some_and(is_below));
        let operands = |values: &[ValueId]| -> Option<SmallVec<[Operand; 2]>> {
            values.iter().map(|&it| self.operand(it, get)).collect()
        };
        let in_memory = match &record.kind {
            RecordKind::Assign(assignment) => {
                let number = evaluator.image.program.module.metadata.node(assignment.id).number();
                let is_stored = number.is_some_and(|it| self.stored.contains(&it));
                let address = assignment.address.filter(|_| is_stored);
                address.and_then(|it| operands(&[it])).zip(assignment.expression.as_ref())
            }
            _ => None,
        };
        let is_address =
            in_memory.is_some() || matches!(record.kind, RecordKind::Declare | RecordKind::Address);
        let source =
            in_memory.or_else(|| operands(&record.operands).zip(record.expression.as_ref()));

        let fragment = record.expression.as_ref().and_then(|it| it.fragment());
        let whole = self.side.instances[instance.0].bits;
        let (offset, end) = fragment.map_or((0, u64::MAX), |it| (it.offset, it.end()));
        let bindings = &mut self.bindings[instance.0];
        bindings.retain(|it| it.offset + it.size <= offset || end <= it.offset);
        self.touched.push(instance);
        let Some((operands, expression)) = source else { return };
        let own_width = operands.first().filter(|_| !is_address).map(|it| it.width.into());
        let Some(end) = whole.map(|it| it.min(end)).or(fragment.map(|_| end)).or(own_width) else {
            return;
        };
        let (ops, size) = (expression.ops(), end.saturating_sub(offset));
        let is_value = debugger::is_plain(ops) || ops.last() == Some(&Op::StackValue);
        let loads = ops.iter().any(|op| matches!(op, Op::Deref | Op::DerefSize(_)));
        if (is_address || loads || !is_value) && !self.readers.contains(&instance) {
            self.readers.push(instance);
        }
        if size > 0 {
            bindings.push(Binding { offset, size, ops, operands, is_address });
        }
    }

    fn operand(&self, id: ValueId, get: &dyn Fn(ValueId) -> Option<Value>) -> Option<Operand> {
        let evaluator = self.side.evaluator;
        let (ty, constant) = (evaluator.body.ty(id), evaluator.body.as_constant(id));
        if matches!(constant, Some(Constant::Undef | Constant::Poison)) {
            return None;
        }
        let (mut value, mut width) = (get(id)?, evaluator.width(ty).ok()?);
        if let Value::Many(lanes) = &value {
            width *= lanes.len() as u32;
            value = evaluator.reinterpret(&value, ty, TypeId::int(width)).ok()?;
        }
        Some(Operand { value: value.scalar(), width, is_constant: constant.is_some() })
    }

    /// Adds a change for each variable that no longer shows what it did.
    pub(crate) fn sample(
        &mut self,
        memory: &Memory,
        location: Option<MdId>,
        changes: &mut Vec<Change>,
    ) {
        if std::mem::replace(&mut self.memory_version, memory.version) != memory.version {
            self.touched.extend(&self.readers);
        }
        while let Some(instance) = self.touched.pop() {
            let mut pieces = Pieces::new();
            self.bindings[instance.0].iter().for_each(|it| _ = self.read(it, memory, &mut pieces));
            if self.shown[instance.0].as_ref() != Some(&pieces) {
                self.shown[instance.0] = Some(pieces.clone());
                changes.push(Change { instance, location, pieces });
            }
        }
    }

    fn read(&self, binding: &Binding, memory: &Memory, pieces: &mut Pieces) -> Option<()> {
        let image = self.side.evaluator.image;
        let Binding { offset, size, ops, ref operands, is_address } = *binding;
        let is_plain = debugger::is_plain(ops) && !is_address && operands.len() == 1;
        let peek = |address: u64, size: u32| {
            memory.peek(memory.reach(Scalar::new(address.into()), size.into()).ok()?, size.into())
        };
        let locate = |is_dirty| {
            let inputs: SmallVec<[_; 4]> =
                operands.iter().map(|it| it.input(is_dirty, is_plain)).collect();
            let load = |address, size| peek(address, size)?.defined();
            debugger::locate(ops, &inputs, is_address, image.address_bits, &load)
        };
        let (clean, dirty) = (locate(false)?, locate(true));
        let unknown = operands.iter().fold(0, |all, it| all | it.value.unknown());
        let mut push = |offset, width, readings: [u128; 2], unknown: u128, is_in_memory| {
            let [known, clean, dirty] = [!unknown, readings[0], readings[1]]
                .map(|it| in_memory_order(it, width, image.endian));
            pieces.push(Piece { offset, width, readings: [clean, dirty], known, is_in_memory });
        };
        match clean {
            Location::Value(clean) => {
                let width = if size <= 128 { size as u32 } else { operands.first()?.width };
                let dirty = if let Some(Location::Value(dirty)) = dirty { dirty } else { clean };
                let unknown = match operands.first() {
                    Some(operand) if is_plain => unknown | !mask(operand.width.next_multiple_of(8)),
                    _ if unknown != 0 || (clean ^ dirty) & mask(width) != 0 => u128::MAX,
                    _ => 0,
                };
                push(offset, width, [clean, dirty], unknown, false);
            }
            Location::Memory(address) => {
                let is_sure = unknown == 0 && dirty == Some(clean);
                for start in (0..size.min(MAX_MEMORY_BITS)).step_by(32) {
                    let width = (size - start).min(32) as u32;
                    let Some(value) = peek(address.wrapping_add(start / 8), width.div_ceil(8))
                    else {
                        continue;
                    };
                    // An undefined value must not match by chance.
                    let readings = [value.bits, value.bits ^ value.undefined];
                    let unknown = if is_sure { value.unknown() } else { u128::MAX };
                    push(offset + start, width, readings, unknown, true);
                }
            }
        }
        Some(())
    }
}

impl Operand {
    /// llc extends an operand that stands alone to whole bytes, and promises nothing more.
    fn input(&self, is_dirty: bool, is_plain: bool) -> Input {
        let (bits, width) = (self.value.bits, self.width);
        let clean_width = if is_plain { width.next_multiple_of(8) } else { width };
        let above = match (is_dirty, self.is_constant) {
            (false, _) => 0,
            (true, true) => signed(bits, clean_width) as u128,
            (true, false) => GARBAGE.checked_shl(clean_width).unwrap_or(0),
        };
        Input { bits: bits | above, width }
    }
}
