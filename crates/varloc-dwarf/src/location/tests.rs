//! Attributes are written, read back with gimli, and compared as bytes of DWARF.

use super::*;
use gimli::RunTimeEndian::{Big, Little};
use gimli::write::{AttributeValue, DwarfUnit, EndianVec, Sections, Unit};
use gimli::{DwAt, RunTimeEndian};
use proptest::prelude::*;
use varloc_core::{Operand, Source};
use varloc_expr::Fragment;

const FUNCTION: u64 = 0x1000;
const CODE: Code = Code { function: Address::Constant(FUNCTION), unit_base: Address::Constant(0) };

fn registers() -> RegisterFile {
    let mut file = RegisterFile::new(32);
    for number in 0..14 {
        file.add(&format!("r{number}"), 32, Some(number));
    }
    let singles = ["s0", "s1", "s2", "s3"].map(|name| file.add(name, 32, None));
    file.add_tuple("d0", &singles[..2], Some(30));
    file.add_tuple("d1", &singles[2..], Some(31));
    file.add_tuple("q0", &singles, None);
    file.add("y0", 256, Some(17));
    file.add("flags", 32, None);
    file.add_per_lane("v0", 20);
    file
}

fn register(name: &str, bits: u32) -> Operand {
    Operand::new(Source::Register(registers().find(name).unwrap()), bits)
}

fn fragment(operand: Operand, offset: u64, bits: u64) -> Location {
    Location { expr: Expr::new([], Some(Fragment { offset, bits })), ..Location::of(operand) }
}

fn range(code: Range<u64>, location: Location) -> LocationRange {
    LocationRange { start: code.start, end: code.end, location }
}

/// The attribute that `make` gives, as read back: one line, or one for each entry of a list.
fn written(
    version: u16,
    endian: RunTimeEndian,
    make: impl FnOnce(&mut Locations<'_>, &mut Unit) -> Option<(DwAt, AttributeValue)>,
) -> Vec<String> {
    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version, address_size: 4 };
    let (mut dwarf, registers) = (DwarfUnit::new(encoding), registers());
    let Some((name, value)) = make(&mut Locations::new(&registers, endian), &mut dwarf.unit) else {
        return Vec::new();
    };
    let id = dwarf.unit.add(dwarf.unit.root(), gimli::DW_TAG_variable);
    dwarf.unit.get_mut(id).set(name, value);
    let mut sections = Sections::new(EndianVec::new(endian));
    dwarf.write(&mut sections).unwrap();

    let section = |id| sections.get(id).map_or(&[][..], EndianVec::slice);
    let dwarf = gimli::Dwarf::load(|id| Ok::<_, ()>(gimli::EndianSlice::new(section(id), endian)));
    let dwarf = dwarf.unwrap();
    let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
    let mut entries = unit.entries();
    let value = std::iter::from_fn(|| Some(entries.next_dfs().unwrap()?.attr_value(name)));
    let value = value.flatten().next().unwrap();
    if let Some(expression) = value.exprloc_value() {
        return vec![hex(&expression.0)];
    }
    let Some(mut list) = dwarf.attr_locations(&unit, value).unwrap() else {
        return vec![format!("{value:?}")];
    };
    let line = |gimli::LocationListEntry { range, data }: gimli::LocationListEntry<
        gimli::EndianSlice<'_, _>,
    >| {
        format!("{}..{} {}", range.begin - FUNCTION, range.end - FUNCTION, hex(&data.0))
    };
    std::iter::from_fn(|| list.next().unwrap().map(line)).collect()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

fn single(location: Location, bits: u64, version: u16, endian: RunTimeEndian) -> String {
    let ranges = [range(0..8, location)];
    let variable =
        Variable { bits: Some(bits), signed: true, ranges: &ranges, scope: &[0..2, 4..8] };
    written(version, endian, |locations, unit| locations.variable(unit, CODE, &variable)).concat()
}

fn list(ranges: &[LocationRange], bits: u64, version: u16) -> Vec<String> {
    let variable = Variable { bits: Some(bits), signed: false, ranges, scope: &[] };
    written(version, Little, |locations, unit| locations.variable(unit, CODE, &variable))
}

#[test]
fn registers_by_number_by_part_and_in_parts() {
    let of = |name, bits| single(Location::of(register(name, bits)), bits.into(), 5, Little);
    assert_eq!(of("r4", 32), "54");
    assert_eq!(of("s1", 32), "6e 9d 20 20");
    assert_eq!(of("q0", 128), "6e 93 08 6f 93 08");
    assert_eq!(of("y0", 256), "61 93 10 61 9d 80 01 80 01");
    assert_eq!(of("flags", 32), "");
}

#[test]
fn sizes_that_differ() {
    let of = |operand, bits| single(Location::of(operand), bits, 4, Little);
    assert_eq!(of(register("r4", 32), 8), "54");
    assert_eq!(of(register("r4", 1), 8), "74 00 31 1a 9f");
    assert_eq!(of(register("r4", 32), 64), "54 93 04 93 04");
    assert_eq!(single(fragment(register("r4", 32), 32, 32), 32, 4, Little), "");
}

#[test]
fn byte_order_moves_parts_and_narrow_reads() {
    let pair = Source::Parts([register("r0", 32), Operand::new(Source::Frame(8), 32)].into());
    let pair = Location::of(Operand::new(pair, 64));
    assert_eq!(single(pair.clone(), 64, 5, Little), "50 93 04 91 08 93 04");
    assert_eq!(single(pair, 64, 5, Big), "91 08 93 04 50 93 04");
    let slot = Location::of(Operand::new(Source::Frame(8), 32));
    assert_eq!(single(slot.clone(), 8, 5, Little), "91 08");
    assert_eq!(single(slot, 8, 5, Big), "91 0b");
}

#[test]
fn entry_values_and_addends() {
    let entry = Operand::new(Source::EntryValue(registers().find("r1").unwrap()), 32).plus(2);
    assert_eq!(single(Location::of(entry.clone()), 32, 5, Little), "a3 01 51 23 02 9f");
    assert_eq!(single(Location::of(entry), 32, 2, Little), "f3 01 51 23 02 9f");
    let slot = Operand::new(Source::Frame(-4), 32).plus(-1);
    assert_eq!(single(Location::of(slot), 32, 5, Little), "91 7c 06 31 1c 9f");
}

#[test]
fn constants_of_any_width() {
    let constant = |value, bits| Location::of(Operand::new(Source::Constant(value), bits));
    assert_eq!(single(constant(0xffff_fffe, 32), 32, 5, Little), "Sdata(-2)");
    assert_eq!(list(&[range(0..4, constant(0xffff_fffe, 32))], 32, 5), ["0..4 11 7e 9f"]);
    assert_eq!(
        list(&[range(0..4, constant(5, 64))], 64, 5),
        ["0..4 9e 08 05 00 00 00 00 00 00 00"]
    );
    let wide = Location::of(Operand::new(Source::WideConstant([1, 2].into()), 72));
    assert_eq!(single(wide, 72, 5, Big), "00 00 00 00 00 00 00 02 01");
}

#[test]
fn a_constant_among_pieces_is_cut_into_words() {
    let constant = fragment(Operand::new(Source::Constant(0x2_0000_0001), 48), 32, 48);
    assert_eq!(single(constant.clone(), 80, 5, Little), "93 04 31 9f 93 04 32 9f 93 02");
    assert_eq!(single(constant, 80, 5, Big), "93 04 32 9f 93 02 31 9f 93 04");
}

#[test]
fn an_entry_value_gives_way_to_the_pieces_that_are_certain() {
    let entry = |name, offset| {
        let source = Source::EntryValue(registers().find(name).unwrap());
        fragment(Operand::new(source, 32), offset, 32)
    };
    let low = range(0..4, fragment(register("r4", 32), 0, 32));
    let ranges = [low, range(4..8, entry("r0", 0)), range(2..8, entry("r1", 32))];
    let only_entries = "4..8 a3 01 50 9f 93 04 a3 01 51 9f 93 04";
    assert_eq!(list(&ranges, 64, 5), ["0..4 54 93 04 93 04", only_entries]);
}

#[test]
fn a_fragment_past_four_gigabits_keeps_its_offset() {
    let location = fragment(register("r0", 32), 1 << 32, 32);
    assert_eq!(single(location, (1 << 32) + 64, 5, Little), "93 80 80 80 80 02 50 93 04 93 04");
}

#[test]
fn frame_bases_values_and_globals() {
    let base = |ranges: &[LocationRange]| {
        written(5, Little, |locations, unit| {
            Some((gimli::DW_AT_frame_base, locations.frame_base(unit, CODE, ranges)?))
        })
    };
    let sp = |addend| Location::of(register("r13", 32).plus(addend));
    assert_eq!(base(&[range(0..4, sp(0)), range(4..8, sp(0))]), ["5d"]);
    assert_eq!(base(&[range(0..4, sp(0)), range(4..8, sp(16))]), ["0..4 5d", "4..8 7d 10"]);

    let slot = Location::of(Operand::new(Source::Frame(4), 32));
    let value = written(5, Little, |locations, unit| {
        Some((gimli::DW_AT_call_value, AttributeValue::Exprloc(locations.value(unit, &slot)?)))
    });
    assert_eq!(value, ["91 04 06"]);

    let global = |storage, text: &str| {
        let parts = [GlobalPart { storage, expr: text.parse().unwrap() }];
        written(5, Little, |locations, unit| locations.global(unit, &parts, Some(32), false))
            .concat()
    };
    assert_eq!(
        global(Storage::Static(Address::Constant(9)), "DW_OP_plus_uconst, 4"),
        "03 09 00 00 00 23 04"
    );
    assert_eq!(global(Storage::None, "DW_OP_constu, 7, DW_OP_stack_value"), "Udata(7)");
    assert_eq!(global(Storage::None, ""), "");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Three words, each of which is in one of two registers or nowhere from byte to byte.
    #[test]
    fn fragments_merge_into_the_shortest_list(
        words in prop::array::uniform3(prop::collection::vec((0..3u8, 0..5usize), 6)),
        version in 2..=5u16,
    ) {
        let mut ranges = Vec::new();
        let mut at = [[0; 3]; 25];
        for (word, runs) in words.iter().enumerate() {
            let mut start = 0;
            for &(number, length) in runs {
                at[start..start + length].iter_mut().for_each(|places| places[word] = number);
                let location = fragment(register(&format!("r{number}"), 32), word as u64 * 32, 32);
                ranges.extend((number > 0).then(|| range(start as u64..(start + length) as u64, location)));
                start += length;
            }
        }
        let (mut expected, mut start) = (Vec::new(), 0);
        for run in at.chunk_by(PartialEq::eq) {
            let pieces = run[0].chunk_by(|a, b| a | b == 0).map(|words| match words[0] {
                0 => format!("93 {:02x}", 4 * words.len()),
                number => format!("5{number} 93 04"),
            });
            if run[0] != [0; 3] {
                expected.push(format!("{start}..{} {}", start + run.len(), pieces.collect::<Vec<_>>().join(" ")));
            }
            start += run.len();
        }
        prop_assert_eq!(list(&ranges, 96, version), expected);
    }
}

/// The bytes of a 32-bit variable's location, where frames are in address space 5.
fn on_a_gpu(location: &Location, left_out: bool) -> Vec<String> {
    written(5, Little, |_, unit| {
        let registers = registers();
        let spaces = AddressSpaces { frame: Some(5), left_out };
        let mut locations = Locations::new(&registers, Little).with_address_spaces(spaces);
        let expression = locations.location(unit, location, Some(32))?;
        Some((gimli::DW_AT_location, AttributeValue::Exprloc(expression)))
    })
}

#[test]
fn an_address_space_follows_the_address_or_the_location_is_left_out() {
    let at = |expr| Location { expr, ..Location::of(Operand::new(Source::FrameBase, 32).plus(4)) };
    let slot = Operand::new(Source::Frame(4), 32);
    for (location, bytes) in [
        (at(Expr::default().indirect()), "91 04 35 16 18"),
        (at(Expr::default().in_address_space(1)), "91 04 31 16 18"),
        (Location::of(slot.clone()), "91 04 35 16 18"),
        (Location::of(slot.plus(1)), "35 91 04 18 23 01 9f"),
    ] {
        assert_eq!(on_a_gpu(&location, false), [bytes]);
        assert!(on_a_gpu(&location, true).is_empty());
    }
    assert_eq!(on_a_gpu(&Location::of(register("r1", 32)), true), ["51"]);
}

#[test]
fn a_vector_register_is_read_at_the_focused_lane() {
    let lane = register("v0", 32);
    assert_eq!(on_a_gpu(&Location::of(lane.clone()), false), ["64 e9 03 34 1e e9 04"]);
    assert_eq!(
        on_a_gpu(&Location::of(lane.plus(1)), false),
        ["64 e9 03 34 1e e9 04 94 04 11 01 22 9f"]
    );
}
