//! Frame layouts, judged at the addresses that a prologue would give them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use varloc_target::{
    FrameError, FrameLayout, FrameObject, FrameRequest, InstructionSet, ObjectKind, Place, Target,
};
use varloc_target_arm::Arm;

const SAVED: [&str; 10] = ["r4", "r5", "r6", "r7", "r8", "r10", "r11", "lr", "d8", "d9"];

fn saved(arm: &Arm, name: &str) -> FrameObject {
    let register = arm.registers().find(name).unwrap();
    let bytes = u64::from(arm.registers().bits(register) / 8);
    FrameObject::new(ObjectKind::Saved(register), bytes, bytes)
}

/// Each object that has a place, with the saves that the layout added.
fn placed(request: &FrameRequest, layout: &FrameLayout) -> Vec<(FrameObject, Place)> {
    let own = request.objects.iter().filter_map(|(id, it)| Some((*it, layout.places[id]?)));
    let extra = layout.extra_saves.iter();
    own.chain(extra.map(|&(it, at)| (FrameObject::new(ObjectKind::Saved(it), 4, 4), at))).collect()
}

#[test]
fn thumb_keeps_its_frame_pointer_next_to_the_return_address() {
    let arm = Arm::little_endian();
    let mut request = FrameRequest::default();
    request.objects =
        ["r4", "r7", "r8", "lr", "d8"].map(|it| saved(&arm, it)).into_iter().collect();
    request.keeps_frame_pointer = true;
    request.instruction_set = InstructionSet::Compact;
    let layout = arm.lay_out_frame(&request).unwrap();
    let offsets: Vec<_> = placed(&request, &layout).iter().map(|it| it.1.offset).collect();
    assert_eq!(offsets, [-12, -8, -16, -4, -24]);
    assert_eq!(arm.registers().name(layout.frame_register), "r7");
}

#[test]
fn a_settled_frame_must_say_where_its_frame_pointer_is_saved() {
    let mut request = FrameRequest::default();
    request.objects.push(FrameObject::new(ObjectKind::VariableSized, 0, 4));
    request.settled_size = Some(8);
    assert_eq!(Arm::little_endian().lay_out_frame(&request), Err(FrameError::NoFramePointer));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn objects_are_aligned_apart_and_inside_the_frame(
        objects in prop::collection::vec((0..12usize, 1..300u64, prop_oneof![9 => 0..4u32, 1 => 4..8u32]), 0..10),
        saves in prop::sample::subsequence(&SAVED[..], 0..=SAVED.len()),
        fixed_words in -4..=0i64,
        outgoing in prop::sample::select(&[0, 12, 4000][..]),
        [has_calls, keeps_frame_pointer, is_thumb] in any::<[bool; 3]>(),
        entry in (1i64 << 20..1 << 21).prop_map(|it| it * 8),
    ) {
        let arm = Arm::little_endian();
        let mut request = FrameRequest::default();
        request.objects = saves.iter().map(|name| saved(&arm, name)).collect();
        request.objects.push(FrameObject::new(ObjectKind::Fixed, 24, 4).at(fixed_words * 4));
        for (kind, size, shift) in objects {
            let kinds = [ObjectKind::Dead, ObjectKind::VariableSized, ObjectKind::Spill];
            let kind = kinds.get(kind).copied().unwrap_or(ObjectKind::Local);
            request.objects.push(FrameObject::new(kind, size, 1 << shift));
        }
        (request.has_calls, request.keeps_frame_pointer) = (has_calls, keeps_frame_pointer);
        request.outgoing_bytes = outgoing;
        if is_thumb {
            request.instruction_set = InstructionSet::Compact;
        }
        let layout = arm.lay_out_frame(&request).unwrap();
        let placed = placed(&request, &layout);
        let wanted = request.objects.values().iter().filter(|it| it.has_place()).count();
        prop_assert_eq!(placed.len(), wanted + layout.extra_saves.len());

        let slot = |name| placed.iter().find(|it| it.0.kind == saved(&arm, name).kind);
        prop_assert!(!has_calls || slot("lr").is_some());
        let bottom = (entry - layout.size as i64) & -(layout.alignment as i64);
        let stack_moves = request.variable_sized().is_some();
        let mut extents = Vec::new();
        for (object, Place { reference, .. }) in &placed {
            // A register other than `sp` can only be a base if the caller's value is saved.
            let base = match arm.registers().name(reference.base) {
                "sp" => Some(bottom).filter(|_| !stack_moves),
                "r6" => slot("r6").map(|_| bottom),
                name => slot(name).map(|it| entry + it.1.offset),
            };
            let start = base.unwrap() + reference.offset;
            let end = start + object.size as i64;
            prop_assert_eq!(start % object.alignment as i64, 0);
            if object.kind == ObjectKind::Fixed {
                prop_assert_eq!(start, entry + object.offset);
            } else {
                let reserved = if stack_moves || outgoing > 2000 { 0 } else { outgoing as i64 };
                prop_assert!(bottom + reserved <= start && end <= entry);
            }
            extents.push((start, end));
        }
        extents.sort_unstable();
        prop_assert!(extents.windows(2).all(|pair| pair[0].1 <= pair[1].0));

        // Given back as settled, the frame has the same references.
        let mut settled = request.clone();
        settled.settled_size = Some(layout.size);
        let unplaced = request.objects.values().iter().copied().filter(|it| !it.has_place());
        settled.objects = placed.iter().map(|it| it.0.at(it.1.offset)).chain(unplaced).collect();
        let again = arm.lay_out_frame(&settled).unwrap();
        prop_assert!(again.places.values().iter().flatten().eq(placed.iter().map(|it| &it.1)));
    }
}
