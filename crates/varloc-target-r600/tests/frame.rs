//! Register indices of frame objects.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use varloc_target::{FrameError, FrameObject, FrameRequest, ObjectKind, OffsetUnit, Target};
use varloc_target_r600::{R600, StackWidth};

fn request(objects: impl IntoIterator<Item = (ObjectKind, u64, u64)>) -> FrameRequest {
    let mut request = FrameRequest::default();
    request.objects = objects.into_iter().map(|it| FrameObject::new(it.0, it.1, it.2)).collect();
    request
}

#[test]
fn indices_start_after_the_work_group_registers_at_every_width() {
    let objects = [(1, 1), (6, 2), (16, 16), (4, 4)].map(|it| (ObjectKind::Local, it.0, it.1));
    for (width, indices, count) in [
        (StackWidth::One, [2, 3, 8, 12], 13),
        (StackWidth::Two, [2, 2, 4, 6], 7),
        (StackWidth::Four, [2, 2, 3, 4], 5),
    ] {
        let layout = R600::new(width).lay_out_frame(&request(objects)).unwrap();
        let places = layout.places.values().iter();
        let found: Vec<_> = places.map(|it| it.unwrap().reference.offset).collect();
        assert_eq!((found, layout.register_count), (indices.to_vec(), Some(count)));
    }
}

#[test]
fn what_cannot_be_laid_out_is_refused() {
    let refusal = |object| R600::default().lay_out_frame(&request([object; 2])).unwrap_err();
    assert!(matches!(refusal((ObjectKind::VariableSized, 0, 4)), FrameError::VariableSize(_)));
    assert!(matches!(refusal((ObjectKind::Local, 4, 3)), FrameError::Alignment(_)));
    assert_eq!(refusal((ObjectKind::Local, u64::MAX, 4)), FrameError::TooLarge);
    assert_eq!(refusal((ObjectKind::Local, 1 << 30, 4)), FrameError::TooLarge);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn objects_are_aligned_apart_and_inside_the_frame(
        width in prop::sample::select(&[StackWidth::One, StackWidth::Two, StackWidth::Four][..]),
        objects in prop::collection::vec((0..4usize, 1..200u64, 0..8u32), 0..20),
    ) {
        let kinds = [ObjectKind::Local, ObjectKind::Spill, ObjectKind::Fixed, ObjectKind::Dead];
        let request = request(objects.iter().map(|it| (kinds[it.0], it.1, 1 << it.2)));
        let layout = R600::new(width).lay_out_frame(&request).unwrap();
        let register_bytes = width as u64 * 4;
        let mut end = 2 * register_bytes;
        for (id, object) in request.objects.iter() {
            prop_assert_eq!(layout.places[id].is_none(), object.kind == ObjectKind::Dead);
            let Some(place) = layout.places[id] else { continue };
            let start = place.offset as u64;
            prop_assert!(start >= end && start.is_multiple_of(object.alignment.max(4)));
            prop_assert_eq!(place.reference.offset as u64, start / register_bytes);
            prop_assert_eq!(place.reference.unit, OffsetUnit::RegisterIndex);
            end = start + object.size;
        }
        prop_assert!(end <= layout.size);
        prop_assert!(layout.size <= layout.register_count.unwrap() * register_bytes);
    }
}
