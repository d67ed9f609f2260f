//! Seeded random range lists and location lists, in several units, read back with gimli's reader.

use super::{Dwarf, function, relocate, start};
use crate::unit::write_sections;
use crate::{Assembler, Options, VariableStorage};
use fastrand::Rng;
use gimli::{EndianSlice, Operation, RunTimeEndian, constants as dw};
use std::ops::Range;
use varloc_core::source::*;
use varloc_core::{Location, LocationRange, Operand, Reg, RegisterFile, Source};

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// The code of a block, and the first register that its variable reads in each range.
#[derive(Debug, Default, PartialEq)]
struct Block {
    code: Vec<Range<u64>>,
    registers: Vec<(Range<u64>, u16)>,
}

#[derive(Debug)]
struct Plain;

impl Assembler for Plain {
    fn label(&self, _: Address) -> String {
        String::new()
    }

    fn file_number(&self, _: FileId) -> u32 {
        1
    }

    fn register_number(&self, number: u16) -> u64 {
        number.into()
    }

    fn frame(&self, _: Address) -> Option<SymbolId> {
        None
    }

    fn address_class(&self, _: VariableStorage) -> Option<u8> {
        None
    }
}

/// Ranges with gaps between them.
fn ranges(random: &mut Rng, count: Range<usize>) -> Vec<Range<u64>> {
    let mut end = 0;
    let next = |_| {
        let start = end + random.u64(1..90);
        end = start + random.u64(1..90);
        start..end
    };
    count.map(next).collect()
}

/// A 64-bit variable in two registers, or else a quotient of them, which takes typed operations.
fn location(pair: &[Reg], is_quotient: bool) -> Location {
    let parts = pair.iter().map(|&it| Operand::new(Source::Register(it), 32)).collect();
    let mut location = Location::of(Operand::new(Source::Parts(parts), 64));
    if is_quotient {
        let convert = "DW_OP_LLVM_convert, 64, DW_ATE_signed";
        let text = format!("{convert}, DW_OP_consts, 7, DW_OP_div, DW_OP_stack_value");
        location.expr = text.parse().unwrap();
    }
    location
}

/// Each block, and how many typed operations were seen to name a base type.
fn read(dwarf: &Dwarf<'_>) -> (Vec<Block>, usize) {
    let (mut blocks, mut typed, mut headers) = (Vec::<Block>::new(), 0, dwarf.units());
    while let Some(header) = headers.next().unwrap() {
        let unit = dwarf.unit(header).unwrap();
        let mut first_register = |data: gimli::Expression<Slice<'_>>| {
            let (mut operations, mut registers) = (data.operations(unit.encoding()), Vec::new());
            while let Some(operation) = operations.next().unwrap() {
                match operation {
                    Operation::Register { register }
                    | Operation::RegisterOffset { register, .. } => registers.push(register.0),
                    Operation::Convert { base_type } if base_type.0 != 0 => {
                        assert_eq!(unit.entry(base_type).unwrap().tag(), dw::DW_TAG_base_type);
                        typed += 1;
                    }
                    _ => {}
                }
            }
            registers.into_iter().min().unwrap()
        };
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs().unwrap() {
            if entry.tag() == dw::DW_TAG_lexical_block {
                let mut list = dwarf.die_ranges(&unit, entry).unwrap();
                let code = std::iter::from_fn(|| list.next().unwrap()).map(|it| it.begin..it.end);
                blocks.push(Block { code: code.collect(), ..Block::default() });
            } else if let Some(value) = entry.attr_value(dw::DW_AT_location) {
                let mut list = dwarf.attr_locations(&unit, value).unwrap().unwrap();
                let all = std::iter::from_fn(|| list.next().unwrap());
                let all = all.map(|it| (it.range.begin..it.range.end, first_register(it.data)));
                blocks.last_mut().unwrap().registers = all.collect();
            }
        }
    }
    (blocks, typed)
}

#[test]
fn every_list_reads_back_with_its_addresses_and_types() {
    let mut file = RegisterFile::new(32);
    let registers: Vec<_> = (0..40).map(|it| file.add(&format!("r{it}"), 32, Some(it))).collect();
    let mut typed = [0; 2];
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let (version, big_endian, is_text) = (random.u16(2..=5), random.bool(), random.bool());
        let (mut program, _) = start();
        let long = program.add(Item::new("long", Type::base(BaseEncoding::SIGNED, 64)));
        program.units[0].producer = "a producer with a long name ".repeat(5).into();
        program.units.push(CompileUnit::new(FileId::new(0), Language::C11));
        let mut expected = Vec::new();
        for index in 0..6 {
            let subprogram = program.add(Item::new("f", Subprogram::definition()));
            let block = program.add(Item::new("", ItemKind::Block).within(subprogram));
            let variable = program.add(Item::new("x", Local::variable(long)).within(block));
            // The second unit's functions may all count from one symbol, which is then its base.
            let symbol = if index < 3 || seed % 2 == 0 { index } else { 3 };
            let mut code = function(subprogram, symbol);
            (code.address.offset, code.size) = (0x10_000 * index as u64, 0x1000);
            let start = 0x1000 * (symbol as u64 + 1) + code.address.offset;
            let linked = |range: &Range<u64>| start + range.start..start + range.end;

            let counts = [random.usize(1..4), random.usize(1..6)];
            let [mut own, held] = counts.map(|count| ranges(random, 0..count));
            own[0].start = 0;
            let mut wanted = Block { code: own.iter().map(linked).collect(), ..Block::default() };
            let held = held.into_iter().map(|range| {
                let first = random.usize(..registers.len() - 1);
                wanted.registers.push((linked(&range), first as u16));
                let location = location(&registers[first..][..2], version == 5 && random.bool());
                LocationRange { start: range.start, end: range.end, location }
            });
            let whereabouts = Whereabouts::Ranges(held.collect());
            let scope = code.scopes.push(Scope::new(block, Some(Function::OUTERMOST), own));
            code.variables.push(Variable::new(variable, scope, whereabouts));
            program.units[index / 3].functions.push(code);
            expected.push(wanted);
        }

        let options = Options { version, big_endian, ..Options::new(&file, 4) };
        let assembler = is_text.then_some(&Plain as &dyn Assembler);
        let linked = relocate(write_sections(&program, &options, assembler).unwrap(), big_endian);
        let (blocks, count) = read(&linked.dwarf());
        assert_eq!(blocks, expected, "seed {seed}");
        typed[usize::from(is_text)] += count;
    }
    assert!(typed.iter().all(|&count| count > 100), "{typed:?}");
}
