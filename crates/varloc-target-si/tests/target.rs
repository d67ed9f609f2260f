//! Register numbers, instruction lengths and frames.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::LazyLock;
use varloc_target::{FrameObject, FrameRequest, InstructionSet, Machine, ObjectKind, Target};
use varloc_target_si::Si;

fn target(cpu: &str, features: &str) -> Si {
    let mut machine = Machine::new("amdgcn-amd-amdhsa");
    (machine.cpu, machine.features) = (cpu, features);
    Si::for_machine(&machine).unwrap()
}

#[test]
fn numbers_are_those_of_the_guide_for_each_wave_size() {
    let numbers = |si: Si| {
        ["sgpr0", "sgpr63", "sgpr64", "sgpr105", "vgpr0", "vgpr255", "agpr0"]
            .map(|name| si.registers().dwarf_number(si.registers().find(name).unwrap()).unwrap())
    };
    let wide = [32, 95, 1088, 1129, 2560, 2815, 3072];
    assert_eq!(numbers(target("fiji", "")), wide);
    assert_eq!(numbers(target("gfx1030", "+wavefrontsize64")), wide);
    assert_eq!(numbers(target("gfx1030", "")), [32, 95, 1088, 1129, 1536, 1791, 2048]);
}

#[test]
fn a_frame_register_holds_a_multiple_of_the_address_unless_scratch_is_flat() {
    let shift = |cpu, features| target(cpu, features).abi().frame_register_shift;
    assert_eq!([shift("gfx900", ""), shift("gfx10-3-generic", "")], [6, 5]);
    assert_eq!([shift("gfx900", "+enable-flat-scratch"), shift("gfx942", "")], [0, 0]);
}

#[test]
fn a_long_vector_instruction_takes_a_literal_from_gfx10_on() {
    let length = |cpu, words: &[u32]| {
        let code: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        target(cpu, "").decode(&code, InstructionSet::Primary).map(|it| it.length)
    };
    // v_mul_lo_u32 v0, 0x1234, v1
    let multiply = [0xd569_0000, 0x0002_02ff, 0x1234];
    assert_eq!(length("gfx1030", &multiply), Some(12));
    assert_eq!(length("gfx1030", &multiply[..2]), None);
    assert_eq!(length("gfx1100", &multiply), None);
    // s_movk_i32 s0, 0xff has its constant where other scalar instructions announce a literal.
    assert_eq!(length("gfx900", &[0xb000_00ff, 0]), Some(4));
}

#[test]
fn offset_0_is_reserved() {
    let mut request = FrameRequest::default();
    request.is_kernel = true;
    let objects =
        [4, 8, 8].map(|size| request.objects.push(FrameObject::new(ObjectKind::Local, size, 4)));
    let layout = target("fiji", "").lay_out_frame(&request).unwrap();
    assert_eq!(objects.map(|id| layout.places[id].unwrap().reference.offset), [4, 8, 16]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn objects_are_aligned_apart_and_inside_the_frame(
        objects in prop::collection::vec((0..4usize, 1..200u64, 0..9u32), 0..12),
        arguments in 0..4i64,
        is_kernel: bool,
        has_calls: bool,
    ) {
        use ObjectKind::*;
        let mut request = FrameRequest::default();
        (request.is_kernel, request.has_calls) = (is_kernel, has_calls);
        for (kind, size, exponent) in objects {
            let kind = [Local, Spill, Dead, VariableSized][kind];
            request.objects.push(FrameObject::new(kind, size, 1 << exponent));
        }
        for index in 0..arguments {
            request.objects.push(FrameObject::new(Fixed, 4, 4).at(4 * index));
        }
        static GFX900: LazyLock<Si> = LazyLock::new(|| target("gfx900", ""));
        let layout = GFX900.lay_out_frame(&request).unwrap();
        let mut taken = Vec::new();
        for (id, object) in request.objects.iter() {
            prop_assert_eq!(layout.places[id].is_some(), object.has_place());
            let Some(place) = layout.places[id] else { continue };
            let start = u64::try_from(place.reference.offset).unwrap();
            prop_assert!(start.is_multiple_of(object.alignment) && object.alignment <= layout.alignment);
            prop_assert!(start + object.size <= layout.size && (start > 0 || object.kind == Fixed));
            taken.push((start, start + object.size));
        }
        taken.sort_unstable();
        prop_assert!(taken.windows(2).all(|pair| pair[0].1 <= pair[1].0));
    }
}
