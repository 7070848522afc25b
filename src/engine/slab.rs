//! Storage that reuses its slots, so memory follows what is alive.

use std::ops::{Index, IndexMut};

/// Refers to one stored value. It goes stale when that value is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle {
    index: u32,
    generation: u32,
}

pub(crate) struct Slab<T> {
    slots: Vec<(u32, Option<T>)>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub fn clear(&mut self) {
        self.slots.clear();
        self.free.clear();
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> Handle {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push((0, None));
            self.slots.len() as u32 - 1
        });
        let (generation, slot) = &mut self.slots[index as usize];
        *slot = Some(value);
        Handle { index, generation: *generation }
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Option<T> {
        let (generation, slot) = &mut self.slots[handle.index as usize];
        if *generation != handle.generation {
            return None;
        }
        *generation = generation.wrapping_add(1);
        self.free.push(handle.index);
        slot.take()
    }

    /// Removes a live value without moving it out.
    #[inline]
    pub fn discard(&mut self, handle: Handle) {
        let (generation, slot) = &mut self.slots[handle.index as usize];
        assert_eq!(*generation, handle.generation, "the handle is live");
        (*generation, *slot) = (generation.wrapping_add(1), None);
        self.free.push(handle.index);
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        let (generation, slot) = &self.slots[handle.index as usize];
        slot.as_ref().filter(|_| *generation == handle.generation)
    }

    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        let (generation, slot) = &mut self.slots[handle.index as usize];
        slot.as_mut().filter(|_| *generation == handle.generation)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|(_, slot)| slot.as_ref())
    }
}

impl<T> Index<Handle> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, handle: Handle) -> &T {
        self.get(handle).expect("the handle is live")
    }
}

impl<T> IndexMut<Handle> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, handle: Handle) -> &mut T {
        self.get_mut(handle).expect("the handle is live")
    }
}
