//! Storage that reuses its slots, so memory follows what is alive.

use std::num::{NonZeroU32, NonZeroU64};
use std::ops::{Index, IndexMut};

/// A slot that has been used this often is retired, so a stale handle can never match again.
const LAST_GENERATION: u32 = (1 << (Handle::BITS - 32)) - 1;

/// Refers to one stored value. It goes stale when that value is removed.
///
/// The slot's generation is in the high bits, and its index in the low 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle(NonZeroU64);

impl Handle {
    /// A handle needs only this many bits of a word, so an event can keep its kind in the rest.
    pub const BITS: u32 = 59;

    #[inline]
    pub fn to_bits(self) -> u64 {
        self.0.get()
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self(NonZeroU64::new(bits).expect("generations count from 1"))
    }

    /// A small number that no other live value has, for tables kept beside the slab.
    #[inline]
    pub fn index(self) -> usize {
        self.to_bits() as u32 as usize
    }

    #[inline]
    pub fn slot(self) -> Slot {
        Slot::at(self.index())
    }

    #[inline]
    fn generation(self) -> u32 {
        (self.to_bits() >> 32) as u32
    }
}

/// Half the size of a [`Handle`], but cannot tell when it is stale. For links that their owner keeps valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(NonZeroU32);

impl Slot {
    #[inline]
    fn at(index: usize) -> Self {
        Self(NonZeroU32::new(index as u32 + 1).expect("a slab has fewer than 2^32 slots"))
    }

    #[inline]
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The order of its fields is fixed, since [`Slab::touch`] relies on the generation being at the end.
#[repr(C)]
struct SlabEntry<T> {
    value: Option<T>,
    generation: u32,
    /// While this slot is free: the one that was freed before it.
    next_free: Option<Slot>,
}

pub(crate) struct Slab<T> {
    entries: Vec<SlabEntry<T>>,
    /// The slot that was freed last is used first, since it is still in the cache.
    first_free: Option<Slot>,
    len: usize,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            first_free: None,
            len: 0,
        }
    }
}

impl<T> Slab<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.first_free = None;
        self.len = 0;
    }

    /// The slot is found before the value is made, so that a large value is written in place.
    #[inline(always)]
    pub fn insert(&mut self, make: impl FnOnce() -> T) -> Handle {
        let index = match self.first_free {
            Some(slot) => slot.index(),
            None => self.grow(),
        };
        let entry = &mut self.entries[index];
        self.first_free = entry.next_free;
        self.len += 1;
        entry.value.get_or_insert_with(make);
        Handle::from_bits(u64::from(entry.generation) << 32 | index as u64)
    }

    #[inline(never)]
    fn grow(&mut self) -> usize {
        self.entries.push(SlabEntry {
            generation: 1,
            next_free: None,
            value: None,
        });
        self.entries.len() - 1
    }

    /// Drops a live value.
    #[inline(always)]
    pub fn remove(&mut self, handle: Handle) {
        *self.free(handle) = None;
    }

    /// The same, but returns the value.
    #[inline(always)]
    pub fn take(&mut self, handle: Handle) -> T {
        self.free(handle).take().expect("the handle is live")
    }

    #[inline(always)]
    fn free(&mut self, handle: Handle) -> &mut Option<T> {
        let entry = &mut self.entries[handle.index()];
        debug_assert!(
            entry.generation == handle.generation(),
            "the handle is live"
        );
        self.len -= 1;
        if entry.generation < LAST_GENERATION {
            entry.next_free = self.first_free;
            self.first_free = Some(handle.slot());
        }
        entry.generation += 1;
        &mut entry.value
    }

    #[inline]
    pub fn contains(&self, handle: Handle) -> bool {
        self.entries[handle.index()].generation == handle.generation()
    }

    /// Reads a little of both ends of the slot, to bring it into the cache.
    #[inline]
    pub fn touch(&self, handle: Handle) {
        let index = handle.index();
        let before = &self.entries[index.saturating_sub(1)];
        std::hint::black_box((before.generation, self.entries[index].generation));
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        let entry = &self.entries[handle.index()];
        entry
            .value
            .as_ref()
            .filter(|_| entry.generation == handle.generation())
    }

    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        let entry = &mut self.entries[handle.index()];
        entry
            .value
            .as_mut()
            .filter(|_| entry.generation == handle.generation())
    }

    /// The handle of the value that is in `slot` now.
    #[inline]
    pub fn handle_at(&self, slot: Slot) -> Handle {
        let generation = self.entries[slot.index()].generation;
        Handle::from_bits(u64::from(generation) << 32 | slot.index() as u64)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &T)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(index, entry)| {
            Some((self.handle_at(Slot::at(index)), entry.value.as_ref()?))
        })
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().filter_map(|entry| entry.value.as_ref())
    }
}

/// Indexing is for a handle that is known to be live. Use [`Slab::get`] for one that may be stale.
impl<T> Index<Handle> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, handle: Handle) -> &T {
        debug_assert!(self.contains(handle), "the handle is live");
        self.entries[handle.index()]
            .value
            .as_ref()
            .expect("the handle is live")
    }
}

impl<T> IndexMut<Handle> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, handle: Handle) -> &mut T {
        debug_assert!(self.contains(handle), "the handle is live");
        self.entries[handle.index()]
            .value
            .as_mut()
            .expect("the handle is live")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_does_not_answer_to_its_old_handle() {
        let mut slab = Slab::default();
        let old = slab.insert(|| "old");
        slab.remove(old);
        let new = slab.insert(|| "new");
        assert_eq!(old.index(), new.index());
        assert_eq!(slab.get(old), None);
        assert_eq!(slab.get(slab.handle_at(old.slot())), Some(&"new"));
    }

    #[test]
    fn a_slot_is_retired_before_its_generation_overflows() {
        let mut slab = Slab::default();
        let slot = slab.insert(|| "first").slot();
        slab.entries[0].generation = LAST_GENERATION;
        let last = slab.handle_at(slot);
        assert!(last.to_bits() < 1 << Handle::BITS);
        slab.remove(last);
        assert_eq!(slab.insert(|| "next").index(), 1);
    }
}
