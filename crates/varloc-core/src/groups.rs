//! Items grouped by a dense id, in two vectors.

use crate::Id;
use std::marker::PhantomData;
use std::ops::Index;

/// A list of items for each id. It is built once, in linear time.
#[derive(Clone, Debug)]
pub struct Groups<I, T> {
    items: Vec<T>,
    /// The first item of each id, and one more for the end.
    starts: Vec<u32>,
    id: PhantomData<fn(I)>,
}

impl<I: Id, T: Clone> Groups<I, T> {
    /// Groups items by their ids, which must be below `ids`. Those of one id keep their order.
    pub fn new(ids: usize, items: impl DoubleEndedIterator<Item = (I, T)> + Clone) -> Self {
        let mut starts = vec![0; ids + 1];
        items.clone().for_each(|(id, _)| starts[id.index()] += 1);
        let count = starts.iter_mut().fold(0, |before, end| {
            *end += before;
            *end
        });
        let first = items.clone().next();
        let mut sorted = first.map_or_else(Vec::new, |(_, item)| vec![item; count as usize]);
        items.rev().for_each(|(id, item)| {
            starts[id.index()] -= 1;
            sorted[starts[id.index()] as usize] = item;
        });
        Groups { items: sorted, starts, id: PhantomData }
    }
}

impl<I: Id, T> Groups<I, T> {
    /// All the items, in the order of their ids.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The same, without their ids.
    pub fn into_items(self) -> Vec<T> {
        self.items
    }
}

impl<I: Id, T> Index<I> for Groups<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, id: I) -> &[T] {
        &self.items[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_id_has_its_items_in_their_order() {
        let items = [(2, 'a'), (0, 'b'), (2, 'c'), (0, 'd')];
        let groups = Groups::<usize, _>::new(4, items.into_iter());
        assert_eq!([0, 1, 2, 3].map(|id| &groups[id]), [&['b', 'd'][..], &[], &['a', 'c'], &[]]);
        assert!(Groups::<usize, char>::new(1, [].into_iter())[0].is_empty());
    }
}
