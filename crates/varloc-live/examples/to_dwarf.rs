//! A compiler with its own machine code follows a variable, and writes its DWARF.
//!
//! It needs only `varloc-live` and `varloc-dwarf`.

use std::ops::Range;
use varloc_dwarf::gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, Sections};
use varloc_dwarf::gimli::{self, RunTimeEndian};
use varloc_dwarf::location::{Code, Locations, Variable};
use varloc_live::varloc_core::{LocationRange, Reg, RegisterFile, RegisterSet, VariableId};
use varloc_live::varloc_expr::Expr;
use varloc_live::{Block, Function, Input, Inst, Machine, Options, Place, Position, Sink};

/// The host's instructions after register allocation. Each is four bytes, but for `Assign`.
enum Op {
    Assign(VariableId, Reg),
    Increment(Reg),
    Spill(Reg, i32),
    Call(RegisterSet),
    Return,
}

/// A function of one block.
struct Compiled(Vec<Op>);

impl Function for Compiled {
    fn block_count(&self) -> usize {
        1
    }

    fn instructions(&self, _: Block) -> Range<Inst> {
        Inst::new(0)..Inst::new(self.0.len())
    }

    fn successors(&self, _: Block) -> &[Block] {
        &[]
    }

    fn variable_count(&self) -> usize {
        1
    }

    fn effects(&self, inst: Inst, sink: &mut Sink) {
        match self.0[inst.index()] {
            Op::Assign(variable, reg) => {
                sink.bind(variable, &Expr::default(), [Input::place(Place::Reg(reg), 64)]);
            }
            Op::Increment(reg) => sink.add(Place::Reg(reg), Place::Reg(reg), 1),
            Op::Spill(reg, offset) => sink.copy(Place::Stack { offset, bytes: 8 }, Place::Reg(reg)),
            Op::Call(ref clobbered) => {
                sink.clobber(clobbered);
                sink.call();
            }
            Op::Return => {}
        }
    }
}

impl Compiled {
    fn offset(&self, inst: usize) -> u64 {
        self.0.iter().take(inst).filter(|op| !matches!(op, Op::Assign(..))).count() as u64 * 4
    }

    fn address(&self, position: Position) -> u64 {
        let inst = position.inst().index();
        position.address(self.offset(inst)..self.offset(inst + 1))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut registers = RegisterFile::new(64);
    let x0 = registers.add("x0", 64, Some(0));
    let function = Compiled(vec![
        Op::Assign(VariableId::new(0), x0),
        Op::Increment(x0),
        Op::Spill(x0, -16),
        Op::Call(RegisterSet::of(&registers, [x0])),
        Op::Return,
    ]);

    let machine = Machine::new(&registers);
    let output = varloc_live::analyze(&function, &machine, &Options::default())?;
    varloc_live::check(&function, &machine, &output, 0)?;
    let ranges = output.ranges.into_iter().map(|range| LocationRange {
        start: function.address(range.start),
        end: function.address(range.end),
        location: range.location,
    });
    let ranges: Vec<_> = ranges.collect();

    let show = |it: &LocationRange| {
        format!("{}..{} {}", it.start, it.end, it.location.display(&registers))
    };
    let shown: Vec<_> = ranges.iter().map(show).collect();
    println!("{}", shown.join("\n"));
    assert_eq!(shown, ["0..4 x0", "4..11 x0-1", "11..16 [frame-16]-1"]);

    // The unit is the host's own, as are the function's entry and the variable's name and type.
    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };
    let mut dwarf = DwarfUnit::new(encoding);
    let unit = &mut dwarf.unit;
    let entry = unit.add(unit.root(), gimli::DW_TAG_variable);
    unit.get_mut(entry).set(gimli::DW_AT_name, AttributeValue::String(b"count".into()));

    let code = Code { function: Address::Constant(0x1000), unit_base: Address::Constant(0) };
    let scope = 0..function.offset(function.0.len());
    let variable = Variable { bits: Some(64), signed: true, ranges: &ranges, scope: &[scope] };
    let mut locations = Locations::new(&registers, RunTimeEndian::Little);
    if let Some((name, value)) = locations.variable(unit, code, &variable) {
        unit.get_mut(entry).set(name, value);
    }

    let mut sections = Sections::new(EndianVec::new(RunTimeEndian::Little));
    dwarf.write(&mut sections)?;
    println!(".debug_loclists has {} bytes", sections.debug_loclists.slice().len());
    assert!(!sections.debug_loclists.slice().is_empty());
    Ok(())
}
