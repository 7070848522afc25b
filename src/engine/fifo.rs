//! A first-in, first-out line for the hottest paths of a trial.

/// Below this many taken items, moving the rest to the front is not worth it.
const FEWEST_TO_DROP: usize = 64;

/// Unlike a `VecDeque` it never wraps around, so each step is a few instructions and is always inlined.
pub(crate) struct Fifo<T> {
    items: Vec<T>,
    /// How many of the first `items` have left.
    taken: usize,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            taken: 0,
        }
    }
}

impl<T> Fifo<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.items.len() - self.taken
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.items.len() == self.taken
    }

    #[inline(always)]
    pub fn front(&self) -> Option<&T> {
        self.items.get(self.taken)
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if self.items.len() == self.items.capacity() {
            self.make_room();
        }
        self.items.push(item);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T>
    where
        T: Copy,
    {
        self.pop_in_place().copied()
    }

    /// For an item that cannot be copied: take what is needed out of it.
    #[inline(always)]
    pub fn pop_in_place(&mut self) -> Option<&mut T> {
        let item = self.items.get_mut(self.taken)?;
        self.taken += 1;
        Some(item)
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.taken = 0;
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&T) -> bool) {
        self.drop_taken();
        self.items.retain(is_kept);
    }

    /// Reuses the places of taken items if they are at least half of all. Otherwise the vector grows.
    #[cold]
    fn make_room(&mut self) {
        if self.is_empty() || self.taken >= self.len().max(FEWEST_TO_DROP) {
            self.drop_taken();
        }
    }

    fn drop_taken(&mut self) {
        self.items.drain(..self.taken);
        self.taken = 0;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;
    use crate::engine::Seed;

    #[test]
    fn agrees_with_a_deque_in_bounded_memory() {
        let mut random = Seed::new(1, 0).stream(0);
        let (mut fifo, mut deque) = (Fifo::default(), VecDeque::new());
        for item in 0..100_000 {
            if deque.len() < 300 && random.chance(0.55) {
                fifo.push(item);
                deque.push_back(item);
            } else {
                assert_eq!(fifo.pop(), deque.pop_front());
            }
            assert_eq!((fifo.len(), fifo.front()), (deque.len(), deque.front()));
        }
        assert!(fifo.items.capacity() <= 4 * 300);
    }
}
