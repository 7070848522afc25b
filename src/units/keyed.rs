//! State for each client or key, made on first use.

use std::collections::BTreeMap;

/// The table grows to hold an index only if about one place in this many would then be in use.
const MOST_PLACES_PER_VALUE: usize = 16;
/// A table of this size is cheap however few of its places are used.
const SMALL_TABLE: usize = 1_024;

/// A table while the indices in use are dense, and a map for the rest. So idle clients cost nothing.
#[derive(Debug)]
pub(crate) struct Keyed<T> {
    table: Vec<Option<T>>,
    /// Values whose indices lie past the table.
    beyond: BTreeMap<usize, T>,
    count: usize,
}

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self {
            table: Vec::new(),
            beyond: BTreeMap::new(),
            count: 0,
        }
    }
}

impl<T> Keyed<T> {
    #[inline(always)]
    pub fn get(&mut self, index: usize, make: impl FnOnce() -> T) -> &mut T {
        if !matches!(self.table.get(index), Some(Some(_))) {
            return self.get_new_or_beyond(index, make);
        }
        self.table[index].as_mut().expect("it was just seen")
    }

    /// Kept out of line, so that making a value does not weigh on the common path.
    #[inline(never)]
    fn get_new_or_beyond(&mut self, index: usize, make: impl FnOnce() -> T) -> &mut T {
        if index >= self.table.len() {
            self.grow_if_dense(index);
        }
        let count_and_make = || {
            self.count += 1;
            make()
        };
        match self.table.get_mut(index) {
            Some(place) => place.get_or_insert_with(count_and_make),
            None => self.beyond.entry(index).or_insert_with(count_and_make),
        }
    }

    /// In the order of their indices.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.table.iter().flatten().chain(self.beyond.values())
    }

    #[cold]
    fn grow_if_dense(&mut self, index: usize) {
        if index >= SMALL_TABLE + MOST_PLACES_PER_VALUE * self.count {
            return;
        }
        self.table.resize_with(index + 1, || None);
        while let Some(entry) = self
            .beyond
            .first_entry()
            .filter(|entry| *entry.key() <= index)
        {
            let (moved, value) = entry.remove_entry();
            self.table[moved] = Some(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Seed;

    #[test]
    fn agrees_with_a_map_as_it_turns_dense() {
        let mut random = Seed::new(1, 0).stream(0);
        let mut keyed = Keyed::default();
        let mut map = BTreeMap::new();
        for _ in 0..20_000 {
            let index = random.below(50_000) as usize;
            *keyed.get(index, || index) += 1;
            *map.entry(index).or_insert(index) += 1;
        }
        assert!(keyed.values().eq(map.values()));
        assert!(keyed.table.len() > 49_000);
    }

    #[test]
    fn a_far_index_does_not_grow_the_table() {
        let mut keyed = Keyed::default();
        keyed.get(2_000_000_000, || 1);
        assert!(keyed.table.is_empty());
    }
}
