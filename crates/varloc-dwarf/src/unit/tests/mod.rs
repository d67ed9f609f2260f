//! Units written from the model and read back with gimli's reader.

mod lists;

use crate::{Error, Options, RelocationTarget, Section, write_program};
use gimli::{AttributeValue, EndianSlice, RunTimeEndian};
use proptest::prelude::*;
use std::collections::HashMap;
use std::fmt::Write;
use varloc_core::source::*;
use varloc_core::{Location, Operand, RegisterFile, ScopeId, Source};

type Dwarf<'a> = gimli::Dwarf<EndianSlice<'a, RunTimeEndian>>;

/// Sections as a linker leaves them, with symbol `n` at `0x1000 * (n + 1)`.
struct Linked {
    sections: Vec<Section>,
    endian: RunTimeEndian,
}

fn link(program: &Program<'_>, version: u16, big_endian: bool) -> Result<Linked, Error> {
    let registers = RegisterFile::new(32);
    let options = Options { version, big_endian, ..Options::new(&registers, 4) };
    Ok(relocate(write_program(program, &options)?, big_endian))
}

fn relocate(mut sections: Vec<Section>, big_endian: bool) -> Linked {
    for section in &mut sections {
        for relocation in &section.relocations {
            let base = match relocation.target {
                RelocationTarget::Symbol(symbol) => 0x1000 * (symbol.index() as u32 + 1),
                RelocationTarget::ThreadSymbol(_) | RelocationTarget::Section(_) => 0,
            };
            let value = base + relocation.addend as u32;
            let bytes = if big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
            section.bytes[relocation.offset..][..4].copy_from_slice(&bytes);
        }
    }
    let endian = if big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
    Linked { sections, endian }
}

impl Linked {
    fn dwarf(&self) -> Dwarf<'_> {
        let load = |id: gimli::SectionId| {
            let section = self.sections.iter().find(|section| section.name == id.name());
            Ok::<_, ()>(EndianSlice::new(section.map_or(&[], |it| &it.bytes), self.endian))
        };
        gimli::Dwarf::load(load).unwrap()
    }

    /// The first unit's entries below the root, a line each. A reference shows its line's number.
    fn outline(&self) -> Vec<String> {
        let dwarf = self.dwarf();
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let (mut cursor, mut entries) = (unit.entries(), Vec::new());
        while let Some(entry) = cursor.next_dfs().unwrap() {
            entries.push(entry.clone());
        }
        let numbers: HashMap<_, _> = entries.iter().map(|it| it.offset()).zip(0..).collect();
        let line = |entry: &gimli::DebuggingInformationEntry<_>| {
            let mut line = format!("{} {}", entry.depth(), &entry.tag().to_string()[7..]);
            for attribute in entry.attrs() {
                write!(line, " {}", &attribute.name().to_string()[6..]).unwrap();
                match attribute.raw_value() {
                    AttributeValue::Flag(true) => Ok(()),
                    AttributeValue::UnitRef(target) => write!(line, "=#{}", numbers[&target]),
                    AttributeValue::Addr(address) => write!(line, "={address:#x}"),
                    AttributeValue::Udata(value) => write!(line, "={value}"),
                    AttributeValue::Sdata(value) => write!(line, "={value}"),
                    AttributeValue::Block(bytes)
                    | AttributeValue::Exprloc(gimli::Expression(bytes)) => {
                        write!(line, "={:02x?}", EndianSlice::<RunTimeEndian>::slice(&bytes))
                    }
                    value => match dwarf.attr_string(&unit, value) {
                        Ok(text) => write!(line, "={}", text.to_string_lossy()),
                        Err(_) => write!(line, "={value:?}"),
                    },
                }
                .unwrap();
            }
            line
        };
        entries.iter().skip(1).map(line).collect()
    }
}

/// A program with `int`, and one unit to fill.
fn start() -> (Program<'static>, ItemId) {
    let mut program = Program::default();
    let file = program.files.push(File::new("/src", "a.c"));
    program.units.push(CompileUnit::new(file, Language::C11));
    let int = program.add(Item::new("int", Type::base(BaseEncoding::SIGNED, 32)));
    (program, int)
}

fn structure(members: Vec<ItemId>) -> Type {
    Type::new(TypeKind::Composite(Composite::new(CompositeKind::Struct, members).into()))
}

fn function(subprogram: ItemId, symbol: usize) -> Function {
    Function::new(subprogram, Address::of(SymbolId::new(symbol)), 16)
}

fn scope(item: ItemId, parent: ScopeId, code: std::ops::Range<u64>) -> Scope {
    Scope::new(item, Some(parent), vec![code])
}

fn constant(value: u64) -> Whereabouts {
    Whereabouts::Fixed(vec![Location::of(Operand::new(Source::Constant(value), 32))])
}

#[test]
fn bit_fields_follow_the_version_and_the_byte_order() {
    let (mut program, int) = start();
    let mut field = Field::new(Some(int), 35);
    field.bit_width = Some(5);
    let field = program.add(Item::new("", field));
    let holder = program.add(Item::new("", structure(vec![field])));
    program.units[0].items.push(holder);

    let member =
        |version, big_endian| link(&program, version, big_endian).unwrap().outline().remove(2);
    let start = "2 member type=#1 bit_size=5";
    assert_eq!(member(4, false), format!("{start} data_bit_offset=35"));
    assert_eq!(
        member(3, false),
        format!("{start} byte_size=4 bit_offset=24 data_member_location=4")
    );
    assert_eq!(
        member(2, true),
        format!("{start} byte_size=4 bit_offset=3 data_member_location=[23, 04]")
    );
}

#[test]
fn an_inlined_copy_keeps_every_parameter_in_order() {
    let (mut program, int) = start();
    let outer = program.add(Item::new("outer", Subprogram::definition()));
    let inner = program.add(Item::new("inner", Subprogram::definition()));
    let second = program.add(Item::new("second", Local::parameter(2, int)).within(inner));
    program.add(Item::new("first", Local::parameter(1, int)).within(inner));
    let mut code = function(outer, 0);
    let copy = code.scopes.push(scope(inner, Function::OUTERMOST, 4..12));
    code.variables.push(Variable::new(second, copy, constant(7)));
    program.units[0].functions.push(code);

    let expected = [
        "1 base_type name=int byte_size=4 encoding=5",
        "1 subprogram name=outer external low_pc=0x1000 high_pc=16",
        "2 inlined_subroutine abstract_origin=#6 low_pc=0x1004 high_pc=8",
        "3 formal_parameter abstract_origin=#7",
        "3 formal_parameter abstract_origin=#8 const_value=7",
        "1 subprogram name=inner external inline=1",
        "2 formal_parameter name=first type=#1",
        "2 formal_parameter name=second type=#1",
    ];
    assert_eq!(link(&program, 5, false).unwrap().outline(), expected);
}

#[test]
fn a_block_without_code_hides_no_outer_variable() {
    let (mut program, int) = start();
    let outer = program.add(Item::new("f", Subprogram::definition()));
    let block = program.add(Item::new("", ItemKind::Block).within(outer));
    program.add(Item::new("dead", Local::variable(int)).within(block));
    program.add(Item::new("kept", Global::default()).within(block));
    program.units[0].functions.push(function(outer, 0));

    let expected =
        ["1 subprogram name=f external low_pc=0x1000 high_pc=0x1010", "2 variable name=kept"];
    assert_eq!(link(&program, 3, false).unwrap().outline(), expected);
}

#[test]
fn an_inlined_block_without_code_is_copied_empty() {
    let (mut program, int) = start();
    let outer = program.add(Item::new("outer", Subprogram::definition()));
    let inner = program.add(Item::new("inner", Subprogram::definition()));
    let block = program.add(Item::new("", ItemKind::Block).within(inner));
    program.add(Item::new("dead", Local::variable(int)).within(block));
    let mut code = function(outer, 0);
    code.scopes.push(scope(inner, Function::OUTERMOST, 4..12));
    program.units[0].functions.push(code);

    let outline = link(&program, 5, false).unwrap().outline();
    assert!(outline[3].starts_with("3 lexical_block abstract_origin=#6 ranges="), "{outline:?}");
    assert_eq!(outline[4..6], ["1 subprogram name=inner external inline=1", "2 lexical_block"]);
}

#[test]
fn a_bound_can_be_computed() {
    let (mut program, int) = start();
    let count =
        Bound::Computed("DW_OP_constu, 4096, DW_OP_deref, DW_OP_plus_uconst, 1".parse().unwrap());
    let array = Array::new(Some(int), vec![Dimension::of(count)]);
    let array = program.add(Item::new("", Type::new(TypeKind::Array(array.into()))));
    program.units[0].items.push(array);
    let outline = link(&program, 5, false).unwrap().outline();
    assert_eq!(outline[3], "2 subrange_type type=#1 count=[10, 80, 20, 06, 23, 01]");
}

#[test]
fn call_sites_use_gnu_forms_before_version_5() {
    let (mut program, _) = start();
    let callee = program.add(Item::new("f", Subprogram::definition()));
    let mut code = function(callee, 0);
    let mut call = Call::new(12..16, Callee::Direct(callee));
    call.is_tail = true;
    code.calls.push(call);
    program.units[0].functions.push(code);

    let outline = link(&program, 4, false).unwrap().outline();
    assert!(outline[0].ends_with("GNU_all_call_sites=Flag(false)"), "{outline:?}");
    assert_eq!(outline[1], "2 GNU_call_site abstract_origin=#1 low_pc=0x1010 GNU_tail_call");
    assert_eq!(
        link(&program, 5, false).unwrap().outline()[1],
        "2 call_site call_origin=#1 call_return_pc=0x1010 call_tail_call call_pc=0x100c"
    );
}

#[test]
fn a_thread_local_is_an_offset() {
    let (mut program, _) = start();
    let mut global = Global::default();
    let storage = Storage::Thread(Address { symbol: SymbolId::new(3), offset: 8 });
    global.pieces.push(GlobalPiece { storage, expr: Default::default() });
    let global = program.add(Item::new("", global));
    program.units[0].items.push(global);

    let linked = link(&program, 5, false).unwrap();
    assert_eq!(linked.outline(), ["1 variable location=[0c, 08, 00, 00, 00, e0]"]);
    let mut relocations = linked.sections.iter().flat_map(|section| &section.relocations);
    assert!(relocations.any(|it| it.target == RelocationTarget::ThreadSymbol(SymbolId::new(3))));
}

#[test]
fn code_of_unknown_position_is_outside_every_sequence() {
    let (mut program, _) = start();
    let subprogram = program.add(Item::new("f", Subprogram::definition()));
    let at = |offset, line| LineRow::statement(offset, Position::new(FileId::new(0), line));
    let mut code = function(subprogram, 0);
    code.lines = vec![at(0, 3), LineRow::unknown(4), at(12, 9)];
    program.units[0].functions.push(code);

    for version in 2..=5 {
        let linked = link(&program, version, false).unwrap();
        let dwarf = linked.dwarf();
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let (mut rows, mut read) = (unit.line_program.unwrap().rows(), Vec::new());
        while let Some((_, row)) = rows.next_row().unwrap() {
            read.push((row.address(), row.line().filter(|_| !row.end_sequence()).map(u64::from)));
        }
        assert_eq!(read, [(0x1000, Some(3)), (0x1004, None), (0x100c, Some(9)), (0x1010, None)]);
    }
}

#[test]
fn deep_scopes_need_no_deep_stack() {
    const DEPTH: usize = 12_000;
    let (mut program, int) = start();
    let mut parent = program.add(Item::new("f", Subprogram::definition()));
    let mut code = function(parent, 0);
    for level in 0..DEPTH {
        parent = program.add(Item::new("", ItemKind::Block).within(parent));
        program.add(Item::new("x", Local::variable(int)).within(parent));
        code.scopes.push(scope(parent, ScopeId::new(level), 0..16));
    }
    program.units[0].functions.push(code);
    let outline = link(&program, 5, false).unwrap().outline();
    assert_eq!(outline.last().unwrap(), &format!("{} variable name=x type=#1", DEPTH + 2));
}

#[test]
fn broken_preconditions_are_errors() {
    let (mut program, int) = start();
    assert!(matches!(link(&program, 1, false), Err(Error::Version(1))));
    program.units[0].functions.push(function(int, 0));
    assert!(matches!(link(&program, 5, false), Err(Error::Scope { .. })));
    program.units[0].functions.clear();
    program.units[0].items.push(ItemId::new(9));
    assert!(matches!(link(&program, 5, false), Err(Error::UnknownItem(_))));
}

fn any_item(count: usize) -> impl Strategy<Value = Item<'static>> {
    let id = move || (0..count).prop_map(ItemId::new);
    (0..8, proptest::option::of(id()), id(), id()).prop_map(|(choice, parent, a, b)| {
        let mut subprogram = Subprogram::definition();
        subprogram.declaration = Some(a).filter(|_| a < b);
        let kind = match choice {
            0 => ItemKind::Block,
            1 => Local::variable(a).into(),
            2 => structure(vec![a, b]).into(),
            3 => Type::new(TypeKind::Modified(Modifier::Atomic, Some(a))).into(),
            4 => Field::new(Some(a), 0).into(),
            5 => Import { kind: ImportKind::Declaration, target: a }.into(),
            6 => subprogram.into(),
            _ => ItemKind::Namespace { is_inline: false },
        };
        let mut item = Item::new("n", kind);
        item.parent = parent;
        item
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    /// Reading the outline follows every reference.
    #[test]
    fn any_graph_of_items_gives_a_readable_tree(
        items in proptest::collection::vec(any_item(12), 10),
        scopes in proptest::collection::vec(0..12usize, 0..5),
        version in 2..=5u16,
    ) {
        let (mut program, _) = start();
        let subprogram = program.add(Item::new("f", Subprogram::definition()));
        let mut code = function(subprogram, 0);
        for (index, item) in scopes.into_iter().enumerate() {
            code.scopes.push(scope(ItemId::new(item), ScopeId::new(index / 2), 0..8));
        }
        program.units[0].functions.push(code);
        program.units[0].items = items.into_iter().map(|item| program.items.push(item)).collect();

        let linked = link(&program, version, false).unwrap();
        let is_function = |line: &&String| line.contains(" subprogram ") && line.contains("low_pc");
        prop_assert_eq!(linked.outline().iter().filter(is_function).count(), 1);
        prop_assert_eq!(linked.sections, link(&program, version, false).unwrap().sections);
    }
}
