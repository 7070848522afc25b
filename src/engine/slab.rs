//! Storage that reuses its slots, so memory follows what is alive.

use std::ops::{Index, IndexMut};

/// Refers to one stored value. It goes stale when that value is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle(u64);

/// One word, so that events and results that hold a handle travel in registers.
impl Handle {
    #[inline]
    fn index(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline]
    fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

pub(crate) struct Slab<T> {
    slots: Vec<(u32, Option<T>)>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
        }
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

    /// The slot is found before the value is made, so that a large one is written in place.
    #[inline(always)]
    pub fn insert(&mut self, make: impl FnOnce() -> T) -> Handle {
        let index = self.free.pop().unwrap_or_else(|| self.grow());
        let (generation, slot) = &mut self.slots[index as usize];
        slot.get_or_insert_with(make);
        Handle(u64::from(*generation) << 32 | u64::from(index))
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.slots.push((0, None));
        self.slots.len() as u32 - 1
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Option<T> {
        let (generation, slot) = &mut self.slots[handle.index()];
        if *generation != handle.generation() {
            return None;
        }
        *generation = generation.wrapping_add(1);
        self.free.push(handle.index() as u32);
        slot.take()
    }

    /// Removes a live value without moving it out.
    #[inline]
    pub fn discard(&mut self, handle: Handle) {
        let (generation, slot) = &mut self.slots[handle.index()];
        assert_eq!(*generation, handle.generation(), "the handle is live");
        (*generation, *slot) = (generation.wrapping_add(1), None);
        self.free.push(handle.index() as u32);
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        let (generation, slot) = &self.slots[handle.index()];
        slot.as_ref().filter(|_| *generation == handle.generation())
    }

    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        let (generation, slot) = &mut self.slots[handle.index()];
        slot.as_mut().filter(|_| *generation == handle.generation())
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
