//! Maps regalloc2's allocations to the registers and stack slots of the real machine.

use crate::Error;
use regalloc2::{Allocation, Function, MachineEnv, PReg, PRegSet, RegClass, SpillSlot};
use varloc_core::{Reg, RegisterFile};
use varloc_live::Place;

/// The places that one function's allocations stand for.
#[derive(Clone, Debug)]
pub struct Machine<'a> {
    pub(crate) live: varloc_live::Machine<'a>,
    pub(crate) scratch: PRegSet,
    places: Vec<Option<Place>>,
    /// The widest register of each class, in bytes.
    widest: [u32; 3],
    spills: SpillArea,
}

/// Where the spill slots are in the frame.
///
/// A value that takes several slots starts at the lowest address among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpillArea {
    /// The distance from the frame base to the first byte of slot 0.
    pub offset: i32,
    /// The distance from each slot to the next: the size of one, negated if they go down.
    pub stride: i32,
}

impl<'a> Machine<'a> {
    /// A little-endian machine. `register` is asked about every possible `PReg`, and gives the
    /// register of the file for each that the allocator can use.
    pub fn new(
        registers: &'a RegisterFile,
        env: &MachineEnv,
        spills: SpillArea,
        register: impl Fn(PReg) -> Option<Reg>,
    ) -> Machine<'a> {
        let mut widest = [0; 3];
        let pregs = [RegClass::Int, RegClass::Float, RegClass::Vector]
            .into_iter()
            .flat_map(|class| (0..=PReg::MAX).map(move |number| PReg::new(number, class)));
        let mut places = vec![None; PReg::NUM_INDEX];
        for preg in pregs.filter(|preg| !env.fixed_stack_slots.contains(preg)) {
            if let Some(reg) = register(preg).filter(|it| it.index() < registers.registers().len())
            {
                let widest = &mut widest[preg.class() as usize];
                *widest = registers.bits(reg).div_ceil(8).max(*widest);
                places[preg.index()] = Some(Place::Reg(reg));
            }
        }
        let scratch = env.scratch_by_class.iter().flatten().copied().collect();
        Machine { live: varloc_live::Machine::new(registers), scratch, places, widest, spills }
    }

    /// Places one of the environment's `fixed_stack_slots`, at a distance from the frame base.
    #[must_use]
    pub fn with_stack_slot(mut self, preg: PReg, offset: i32, bytes: u16) -> Machine<'a> {
        self.places[preg.index()] = Some(Place::Stack { offset, bytes });
        self
    }

    /// The same machine, with the most significant byte first in memory.
    #[must_use]
    pub fn big_endian(mut self) -> Machine<'a> {
        self.live.big_endian = true;
        self
    }

    /// The registers that can hold a value.
    pub(crate) fn registers(&self) -> impl Iterator<Item = Reg> {
        self.places.iter().filter_map(|place| match *place {
            Some(Place::Reg(reg)) => Some(reg),
            _ => None,
        })
    }

    pub(crate) fn place_of(&self, preg: PReg) -> Option<Place> {
        self.places[preg.index()]
    }

    /// The place of an allocation that holds a value of this class, unless it is `none`.
    pub(crate) fn place(
        &self,
        function: &impl Function,
        allocation: Allocation,
        class: RegClass,
    ) -> Result<Option<Place>, Error> {
        if let Some(preg) = allocation.as_reg() {
            return self.place_of(preg).map(Some).ok_or(Error::Register(preg));
        }
        let place = |slot| self.spill_slot(function, slot, class).ok_or(Error::SpillSlot(slot));
        allocation.as_stack().map(place).transpose()
    }

    /// How much of a value of this class every move keeps.
    pub(crate) fn value_bytes(&self, function: &impl Function, class: RegClass) -> u16 {
        let stride = self.spills.stride.unsigned_abs() as usize;
        let slots = function.spillslot_size(class).saturating_mul(stride);
        slots.min(self.widest[class as usize] as usize).min(usize::from(u16::MAX / 8)) as u16
    }

    fn spill_slot(
        &self,
        function: &impl Function,
        slot: SpillSlot,
        class: RegClass,
    ) -> Option<Place> {
        let named = i32::try_from(slot.index()).ok()?;
        let others = i32::try_from(function.spillslot_size(class).checked_sub(1)?).ok()?;
        let first = named - if function.multi_spillslot_named_by_last_slot() { others } else { 0 };
        let lowest = if self.spills.stride < 0 { first.checked_add(others)? } else { first };
        let offset = self.spills.offset.checked_add(lowest.checked_mul(self.spills.stride)?)?;
        let bytes = self.value_bytes(function, class);
        (bytes > 0).then_some(Place::Stack { offset, bytes })
    }
}
