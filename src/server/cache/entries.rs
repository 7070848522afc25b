//! The entries that a trial has used, in order of their last use.
//!
//! A use only stamps its entry. The order is worked out when one must be evicted, for all entries at once, so that a
//! hit touches one place in memory where a linked list would touch four.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::units::Nanos;

struct CacheEntry {
    expires: Nanos,
    last_use: u64,
}

#[derive(Default)]
pub(super) struct CacheEntries {
    by_key: HashMap<u32, CacheEntry>,
    uses: u64,
    /// Each key with its last use when this was made, least recent last. One that has been used since is passed over.
    to_evict: Vec<(u64, u32)>,
}

impl CacheEntries {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// Uses the entry for `key`, if there is one, and returns when it expires.
    #[inline]
    pub fn touch(&mut self, key: u32) -> Option<Nanos> {
        let entry = self.by_key.get_mut(&key)?;
        self.uses += 1;
        entry.last_use = self.uses;
        Some(entry.expires)
    }

    pub fn put(&mut self, key: u32, expires: Nanos) {
        self.uses += 1;
        self.by_key.insert(
            key,
            CacheEntry {
                expires,
                last_use: self.uses,
            },
        );
    }

    /// Evicts the least recently used.
    pub fn evict(&mut self) {
        while !self.by_key.is_empty() {
            let Some((last_use, key)) = self.to_evict.pop() else {
                self.to_evict = self.most_recent_first();
                continue;
            };
            if self
                .by_key
                .get(&key)
                .is_some_and(|entry| entry.last_use == last_use)
            {
                self.by_key.remove(&key);
                return;
            }
        }
    }

    /// Asks `is_lost` once for each entry, most recent first.
    pub fn drop_some(&mut self, mut is_lost: impl FnMut() -> bool) {
        for (_, key) in self.most_recent_first() {
            if is_lost() {
                self.by_key.remove(&key);
            }
        }
    }

    fn most_recent_first(&self) -> Vec<(u64, u32)> {
        let mut keys: Vec<_> = self
            .by_key
            .iter()
            .map(|(key, entry)| (entry.last_use, *key))
            .collect();
        keys.sort_unstable_by_key(|(last_use, _)| Reverse(*last_use));
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Seed;

    #[test]
    fn holds_what_a_list_in_order_of_use_holds() {
        let mut random = Seed::new(1, 0).stream(0);
        let (mut entries, mut list) = (CacheEntries::default(), Vec::new());
        for _ in 0..20_000 {
            let key = random.below(60) as u32;
            assert_eq!(entries.touch(key).is_some(), list.contains(&key));
            if !list.contains(&key) {
                entries.put(key, Nanos::NEVER);
            }
            list.retain(|other| *other != key);
            list.push(key);
            if list.len() > 25 {
                list.remove(0);
                entries.evict();
            }
        }
    }
}
