//! The entry points that return data, and inlining.

use super::code::{TYPES, random_body};
use super::{Body, Fixture, TRIPLES, isa, signature};
use crate::{Callee, Local, Locations, compile, compile_labelled};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::inline::{Inline, InlineCommand};
use cranelift_codegen::ir::{self, InstBuilder, types::I64};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::{CompiledCode, Context};
use cranelift_module::Module;
use fastrand::Rng;
use gimli::SectionId;
use pretty_assertions::assert_eq;
use std::borrow::Cow;
use varloc_dwarf::location::{self, Variable, gimli_0_33};

fn copy(fixture: &Fixture) -> Context {
    Context::for_function(fixture.context.func.clone())
}

fn source_location_of_each_byte(code: &CompiledCode) -> Vec<(u32, ir::SourceLoc)> {
    let runs = code.buffer.get_srclocs_sorted().iter();
    runs.flat_map(|run| (run.start..run.end).map(|at| (at, run.loc))).collect()
}

#[test]
fn a_host_keeps_all_that_cranelift_gives_it() {
    for seed in 0..24 {
        let isa = isa(TRIPLES[seed as usize % 3], "speed");
        let fixture = Fixture::on(isa.clone(), signature(CallConv::Tail, &TYPES), |body| {
            random_body(body, &mut Rng::with_seed(seed));
        });
        let [mut plain, mut assigned, mut labelled] = [(); 3].map(|()| copy(&fixture));
        plain.compile(&*isa, &mut ControlPlane::default()).unwrap();
        let by_assignments = compile(&mut assigned, &*isa, &fixture.info.assignments).unwrap();
        let by_labels = compile_labelled(&mut labelled, &*isa).unwrap();
        let wanted = plain.compiled_code().unwrap();
        for context in [&assigned, &labelled] {
            let code = context.compiled_code().unwrap();
            assert_eq!(code.code_buffer(), wanted.code_buffer());
            assert_eq!(code.buffer.relocs(), wanted.buffer.relocs());
            assert_eq!(code.buffer.traps(), wanted.buffer.traps());
            assert_eq!(code.buffer.unwind_info, wanted.buffer.unwind_info);
            assert_eq!(source_location_of_each_byte(code), source_location_of_each_byte(wanted));
            assert_eq!(context.func.to_string(), plain.func.to_string());
        }
        assert!(!labelled.compiled_code().unwrap().value_labels_ranges.is_empty());

        // A label's place is less exact, but where a line starts it must lead to the same location.
        let runs = wanted.buffer.get_srclocs_sorted();
        let calls = runs.iter().filter(|it| it.loc.bits() % 10 == 9).map(|it| it.start);
        for (address, local) in calls.flat_map(|it| (0..21).map(move |own| (it, Local::new(own)))) {
            let own = shown(&by_labels, local, address);
            assert!(own.is_empty() || own == shown(&by_assignments, local, address), "seed {seed}");
        }
    }
}

fn shown(locations: &Locations, key: Local, address: u32) -> String {
    let ranges = locations.variables.get(&key).into_iter().flatten();
    let here = ranges.filter(|it| (it.start..it.end).contains(&address.into()));
    here.map(|it| it.location.display(locations.registers).to_string()).collect()
}

/// What label 0 is at the calls on some lines.
fn labelled<const N: usize>(lines: [u32; N], build: impl FnOnce(&mut Body<'_>)) -> [String; N] {
    let mut fixture = Fixture::new("speed", signature(CallConv::SystemV, &[I64]), build);
    let found = compile_labelled(&mut fixture.context, fixture.module.isa()).unwrap();
    let runs = fixture.context.compiled_code().unwrap().buffer.get_srclocs_sorted();
    let address = |line| runs.iter().rfind(|it| it.loc.bits() == line).unwrap().start;
    lines.map(|line| shown(&found, Local::new(0), address(line)))
}

fn constants(body: &mut Body<'_>) -> (Local, ir::Value) {
    body.at(2);
    let [one, two] = [1, 2].map(|it| body.builder.ins().iconst(I64, it));
    (body.define(one), two)
}

#[test]
fn a_label_with_no_code_takes_effect_between_its_neighbours() {
    let shown = labelled([3, 5], |body| {
        let (local, two) = constants(body);
        body.call(3, &[]);
        body.at(4);
        body.assign(local, two);
        body.call(5, &[]);
        body.leave(6);
    });
    assert_eq!(shown, ["1", "2"]);
}

#[test]
fn a_label_that_may_be_inside_a_loop_or_after_it_gives_no_value() {
    for is_inside in [false, true] {
        let shown = labelled([3, 5, 8], |body| {
            let (local, two) = constants(body);
            let [head, start, exit] = [(); 3].map(|()| body.builder.create_block());
            body.call(3, &[]);
            body.at(4);
            body.builder.ins().jump(head, &[]);
            body.builder.switch_to_block(head);
            body.builder.ins().brif(body.parameters[0], start, &[], exit, &[]);
            body.builder.switch_to_block(start);
            body.call(5, &[]);
            body.at(6);
            is_inside.then(|| body.assign(local, two));
            body.at(4);
            body.builder.ins().jump(head, &[]);
            body.builder.switch_to_block(exit);
            body.at(6);
            (!is_inside).then(|| body.assign(local, two));
            body.call(8, &[]);
            body.leave(9);
        });
        assert_eq!(shown, ["1", "", ""]);
    }
}

/// A caller whose variable is 1 before its call on line 3 and 2 after it, and a callee that calls on line 21.
fn caller_and_callee() -> [Fixture; 2] {
    let callee = Fixture::new("speed", signature(CallConv::SystemV, &[I64]), |body| {
        let own = body.info.parameter("p", body.ty);
        body.assign(own, body.parameters[0]);
        body.call(21, &[]);
        body.leave(22);
    });
    let caller = Fixture::new("speed", signature(CallConv::SystemV, &[]), |body| {
        let (local, two) = constants(body);
        body.call(3, &[two]);
        body.assign(local, two);
        body.call(4, &[]);
        body.leave(5);
    });
    [caller, callee]
}

#[test]
fn an_inlined_callee_brings_its_lines_and_variables() {
    let [mut caller, callee] = caller_and_callee();
    let callee = Callee { function: &callee.context.func, info: &callee.info };
    let choose = |_: &_, own: ir::FuncRef| (own.as_u32() == 0).then_some(callee);
    assert!(caller.info.inline(&mut caller.context, choose).unwrap());
    caller.define().unwrap();
    assert_eq!([caller.shown(0, 21), caller.shown(1, 21), caller.shown(0, 4)], ["1", "2", "2"]);
    assert_eq!(caller.function().scopes.values()[1].call_position.unwrap().line, 3);
}

#[test]
fn code_that_is_inlined_without_notice_belongs_to_its_call() {
    struct First<'a>(&'a ir::Function);
    impl Inline for First<'_> {
        fn inline(
            &mut self,
            _: &ir::Function,
            _: ir::Inst,
            _: ir::Opcode,
            callee: ir::FuncRef,
            _: &[ir::Value],
        ) -> InlineCommand<'_> {
            match callee.as_u32() {
                0 => InlineCommand::Inline { callee: Cow::Borrowed(self.0), visit_callee: true },
                _ => InlineCommand::KeepCall,
            }
        }
    }
    let [mut caller, callee] = caller_and_callee();
    assert!(caller.context.inline(First(&callee.context.func)).unwrap());
    caller.define().unwrap();
    let lines = caller.function().lines.iter().filter_map(|it| Some(it.position?.line));
    assert_eq!(lines.collect::<Vec<_>>(), [1, 3, 4, 5]);
    assert_eq!([caller.shown(0, 3), caller.shown(0, 4)], ["1", "2"]);
}

/// Builds a unit with one entry for each variable, and returns its sections.
macro_rules! sections {
    ($gimli:path, $found:expr, |$unit:ident, $variable:ident| $location:expr) => {{
        use own::write;
        use $gimli as own;
        let encoding = own::Encoding { format: own::Format::Dwarf32, version: 5, address_size: 8 };
        let mut dwarf = write::DwarfUnit::new(encoding);
        for ranges in $found.variables.values() {
            let scope = [0..1, 2..u64::from(u32::MAX)];
            let $variable = &Variable { bits: None, signed: true, ranges, scope: &scope };
            let $unit = &mut dwarf.unit;
            let (location, entry) = ($location, $unit.add($unit.root(), own::DW_TAG_variable));
            location.into_iter().for_each(|it| $unit.get_mut(entry).set(own::DW_AT_location, it));
        }
        let mut sections = write::Sections::new(write::EndianVec::new(own::LittleEndian));
        dwarf.write(&mut sections).unwrap();
        [
            sections.debug_abbrev.slice(),
            sections.debug_info.slice(),
            sections.debug_loclists.slice(),
        ]
        .map(<[u8]>::to_vec)
    }};
}

/// The start, the end and the expression of each location.
fn read_locations(sections: &[Vec<u8>; 3]) -> Vec<(u64, u64, Vec<u8>)> {
    let ids = [SectionId::DebugAbbrev, SectionId::DebugInfo, SectionId::DebugLocLists];
    let load = |id| {
        let bytes = ids.iter().position(|&it| it == id).map_or(&[][..], |at| &sections[at]);
        Ok::<_, ()>(gimli::EndianSlice::new(bytes, gimli::LittleEndian))
    };
    let dwarf = gimli::Dwarf::load(load).unwrap();
    let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
    let (mut entries, mut all) = (unit.entries(), Vec::new());
    while let Some(entry) = entries.next_dfs().unwrap() {
        let Some(value) = entry.attr_value(gimli::DW_AT_location) else { continue };
        let mut list = dwarf.attr_locations(&unit, value).unwrap().unwrap();
        while let Some(it) = list.next().unwrap() {
            all.push((it.range.begin, it.range.end, it.data.0.to_vec()));
        }
    }
    all
}

#[test]
fn either_gimli_gets_the_same_locations() {
    let mut count = 0;
    for seed in 0..9 {
        let isa = isa(TRIPLES[seed as usize % 3], "speed");
        let mut fixture = Fixture::on(isa.clone(), signature(CallConv::Tail, &TYPES), |body| {
            random_body(body, &mut Rng::with_seed(seed));
        });
        let found = compile(&mut fixture.context, &*isa, &fixture.info.assignments).unwrap();
        let mut old =
            gimli_0_33::Locations::new(found.registers, gimli_0_33::gimli::RunTimeEndian::Little);
        let old = sections!(cranelift_codegen::gimli, found, |unit, variable| {
            old.variable(unit, cranelift_codegen::gimli::write::Address::Constant(0x1000), variable)
        });
        let mut new = location::Locations::new(found.registers, gimli::RunTimeEndian::Little);
        let [function, unit_base] = [0x1000, 0].map(gimli::write::Address::Constant);
        let new = sections!(gimli, found, |unit, variable| {
            new.variable(unit, location::Code { function, unit_base }, variable).map(|it| it.1)
        });
        assert_eq!(read_locations(&old), read_locations(&new), "seed {seed}");
        count += read_locations(&old).len();
    }
    assert!(count > 100, "{count}");
}
