//! Frame layouts, judged at the addresses that a prologue would give them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use varloc_target::{FrameObject, FrameRequest, ObjectKind, Place, Target};
use varloc_target_x86::X86;

const SAVED: [&str; 6] = ["rbx", "rbp", "r12", "r13", "r14", "r15"];

fn saved(x86: &X86, name: &str) -> FrameObject {
    FrameObject::new(ObjectKind::Saved(x86.registers().find(name).unwrap()), 8, 8)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn objects_are_aligned_apart_and_inside_the_frame(
        objects in prop::collection::vec((0..12usize, 1..300u64, prop_oneof![9 => 0..5u32, 1 => 5..8u32]), 0..10),
        saves in prop::sample::subsequence(&SAVED[..], 0..=SAVED.len()),
        outgoing in prop::sample::select(&[0, 24, 4000][..]),
        [has_calls, keeps_frame_pointer] in any::<[bool; 2]>(),
        entry in (1i64 << 20..1 << 21).prop_map(|it| it * 16 - 8),
    ) {
        let x86 = X86::new();
        let mut request = FrameRequest::default();
        request.objects = saves.iter().map(|name| saved(&x86, name)).collect();
        request.objects.push(FrameObject::new(ObjectKind::Fixed, 24, 16).at(8));
        for (kind, size, shift) in objects {
            let kinds = [ObjectKind::Dead, ObjectKind::VariableSized, ObjectKind::Spill];
            let kind = kinds.get(kind).copied().unwrap_or(ObjectKind::Local);
            request.objects.push(FrameObject::new(kind, size, 1 << shift));
        }
        (request.has_calls, request.keeps_frame_pointer) = (has_calls, keeps_frame_pointer);
        request.outgoing_bytes = outgoing;
        let layout = x86.lay_out_frame(&request).unwrap();
        let own = request.objects.iter().filter_map(|(id, it)| Some((*it, layout.places[id]?)));
        let extra = layout.extra_saves.iter();
        let extra = extra.map(|&(it, at)| (FrameObject::new(ObjectKind::Saved(it), 8, 8), at));
        let placed: Vec<_> = own.chain(extra).collect();
        let wanted = request.objects.values().iter().filter(|it| it.has_place()).count();
        prop_assert_eq!(placed.len(), wanted + layout.extra_saves.len());

        let slot = |name| placed.iter().find(|it| it.0.kind == saved(&x86, name).kind);
        let mut bottom = entry - layout.size as i64;
        if layout.alignment > 16 {
            bottom &= -(layout.alignment as i64);
        }
        prop_assert!(!has_calls || bottom % 16 == 0);
        let stack_moves = request.variable_sized().is_some();
        let mut extents = vec![(entry, entry + 8)];
        for (object, Place { reference, .. }) in &placed {
            // A register other than `rsp` can only be a base if the caller's value is saved.
            let base = match x86.registers().name(reference.base) {
                "rsp" => Some(bottom).filter(|_| !stack_moves),
                "rbx" => slot("rbx").map(|_| bottom),
                name => slot(name).map(|it| entry + it.1.offset),
            };
            let start = base.unwrap() + reference.offset;
            let end = start + object.size as i64;
            prop_assert_eq!(start % object.alignment as i64, 0);
            if object.kind == ObjectKind::Fixed {
                prop_assert_eq!(start, entry + object.offset);
            } else {
                let reserved = if stack_moves { 0 } else { outgoing as i64 };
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
        let again = x86.lay_out_frame(&settled).unwrap();
        prop_assert!(again.places.values().iter().flatten().eq(placed.iter().map(|it| &it.1)));
    }
}
