//! A map from small numbers to nodes, whose copies share all that they have not changed.

use std::rc::Rc;
use varloc_source::Node;

const STEP: u32 = 4;
const WIDTH: usize = 1 << STEP;

#[derive(Clone)]
pub(super) struct Bindings {
    root: Option<Rc<Trie>>,
    /// How far a key is shifted to pick the root's child.
    shift: u32,
}

#[derive(Clone)]
enum Trie {
    Leaves([Option<Node>; WIDTH]),
    Branches([Option<Rc<Trie>>; WIDTH]),
}

fn index(key: u32, shift: u32) -> usize {
    (key >> shift) as usize % WIDTH
}

impl Bindings {
    /// For keys up to this one.
    pub(super) fn new(last: u32) -> Bindings {
        Bindings { root: None, shift: last.checked_ilog2().unwrap_or(0) / STEP * STEP }
    }

    #[inline]
    pub(super) fn get(&self, key: u32) -> Option<Node> {
        let (mut trie, mut shift) = (self.root.as_deref()?, self.shift);
        loop {
            match trie {
                Trie::Leaves(all) => return all[index(key, 0)],
                Trie::Branches(all) => trie = all[index(key, shift)].as_deref()?,
            }
            shift -= STEP;
        }
    }

    pub(super) fn set(&mut self, key: u32, value: Option<Node>) {
        if self.get(key) == value {
            return;
        }
        let (mut slot, mut shift) = (&mut self.root, self.shift);
        loop {
            let empty = || {
                if shift == 0 {
                    Trie::Leaves([None; WIDTH])
                } else {
                    Trie::Branches(Default::default())
                }
            };
            match Rc::make_mut(slot.get_or_insert_with(|| empty().into())) {
                Trie::Leaves(all) => return all[index(key, 0)] = value,
                Trie::Branches(all) => slot = &mut all[index(key, shift)],
            }
            shift -= STEP;
        }
    }

    /// Removes this key and all higher ones.
    pub(super) fn truncate(&mut self, key: u32) {
        let (mut slot, mut shift) = (&mut self.root, self.shift);
        while let Some(trie) = slot {
            match Rc::make_mut(trie) {
                Trie::Leaves(all) => return all[index(key, 0)..].fill(None),
                Trie::Branches(all) => {
                    all[index(key, shift) + 1..].fill(None);
                    slot = &mut all[index(key, shift)];
                }
            }
            shift -= STEP;
        }
    }

    /// Calls `each` with every key that has a value here, and another or none in `other`.
    pub(super) fn differences(&self, other: &Bindings, each: &mut impl FnMut(u32)) {
        differences([&self.root, &other.root], 0, each);
    }

    pub(super) fn is_same(&self, other: &Bindings) -> bool {
        let mut is_same = true;
        self.differences(other, &mut |_| is_same = false);
        other.differences(self, &mut |_| is_same = false);
        is_same
    }
}

fn differences([own, other]: [&Option<Rc<Trie>>; 2], prefix: u32, each: &mut impl FnMut(u32)) {
    let Some(own) = own.as_ref().filter(|own| other.as_ref().is_none_or(|it| !Rc::ptr_eq(own, it)))
    else {
        return;
    };
    for at in 0..WIDTH {
        let key = prefix << STEP | at as u32;
        match (&**own, other.as_deref()) {
            (Trie::Leaves(own), Some(Trie::Leaves(other))) if own[at] == other[at] => {}
            (Trie::Leaves(own), _) => own[at].into_iter().for_each(|_| each(key)),
            (Trie::Branches(own), Some(Trie::Branches(other))) => {
                differences([&own[at], &other[at]], key, each)
            }
            (Trie::Branches(own), _) => differences([&own[at], &None], key, each),
        }
    }
}

#[test]
fn copies_behave_as_maps_of_their_own() {
    use std::collections::BTreeMap;
    let mut random = fastrand::Rng::with_seed(5);
    let mut all = vec![(Bindings::new(700), BTreeMap::new())];
    for _ in 0..2000 {
        let (mut own, mut map) = all[random.usize(all.len().saturating_sub(4)..all.len())].clone();
        let (key, value) = (random.u32(..=700), Node::new(random.usize(..3)));
        if random.u8(..20) == 0 {
            own.truncate(key);
            map.split_off(&key);
        } else {
            own.set(key, Some(value));
            map.insert(key, value);
        }
        let ((other, theirs), mut found) = (&all[random.usize(..all.len())], Vec::new());
        own.differences(other, &mut |it| found.push((it, own.get(it).unwrap())));
        assert!(
            found
                .into_iter()
                .eq(map.clone().into_iter().filter(|it| theirs.get(&it.0) != Some(&it.1)))
        );
        all.push((own, map));
    }
}
