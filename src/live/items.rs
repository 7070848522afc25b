//! Which of a program's requests are attempts at the same item.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

/// What all attempts at one item have in common. Only a hash is kept, since bodies can be large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint {
    hash: u64,
    is_idempotency_key: bool,
}

impl Fingerprint {
    #[cfg(all(unix, feature = "serve"))]
    pub fn of_idempotency_key(key: &[u8]) -> Self {
        Self {
            is_idempotency_key: true,
            ..Self::of_content(key)
        }
    }

    /// `content` is the request's method, address and body.
    pub fn of_content(content: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        content.hash(&mut hasher);
        Self {
            hash: hasher.finish(),
            is_idempotency_key: false,
        }
    }
}

struct Item {
    fingerprint: Fingerprint,
    in_flight: u32,
    has_succeeded: bool,
}

/// The items that have one fingerprint.
#[derive(Default)]
struct ItemGroup {
    count: u32,
    /// Those that the next request may belong to, oldest first.
    open_to_retry: VecDeque<u32>,
    requests: u64,
    has_retry: bool,
    /// Whether the program cancelled a request while an identical one was open or had succeeded, as it would a hedge.
    may_have_a_hedge: bool,
}

/// Items are numbered from 0, in the order of their first requests.
#[derive(Default)]
pub(super) struct Items {
    items: Vec<Item>,
    by_fingerprint: HashMap<Fingerprint, ItemGroup>,
}

impl Items {
    /// Returns the item that this request belongs to: one whose last attempt failed, or else a new one.
    ///
    /// With an idempotency key, a request also joins an item that is in flight, as a hedge does.
    pub fn on_request(&mut self, fingerprint: Fingerprint) -> u32 {
        let group = self.by_fingerprint.entry(fingerprint).or_default();
        let retried = group.open_to_retry.pop_front();
        group.has_retry |= retried.is_some();
        group.requests += 1;
        let number = retried.unwrap_or_else(|| {
            group.count += 1;
            self.items.push(Item {
                fingerprint,
                in_flight: 0,
                has_succeeded: false,
            });
            self.items.len() as u32 - 1
        });
        if fingerprint.is_idempotency_key {
            group.open_to_retry.push_back(number);
        }
        self.items[number as usize].in_flight += 1;
        number
    }

    /// A request of this item has ended. Returns whether the item has succeeded, or `None` while another is in flight.
    pub fn on_answer(&mut self, number: u32, is_success: bool) -> Option<bool> {
        let item = &mut self.items[number as usize];
        item.in_flight -= 1;
        item.has_succeeded |= is_success;
        if item.in_flight > 0 {
            return None;
        }
        let group = self.by_fingerprint.entry(item.fingerprint).or_default();
        match (item.fingerprint.is_idempotency_key, item.has_succeeded) {
            (true, true) => group.open_to_retry.clear(),
            (false, false) => group.open_to_retry.push_back(number),
            _ => {}
        }
        Some(item.has_succeeded)
    }

    /// The program has stopped waiting for a request of this item.
    #[cfg(all(unix, feature = "serve"))]
    pub fn on_hang_up(&mut self, number: u32) {
        let group = self
            .by_fingerprint
            .entry(self.items[number as usize].fingerprint)
            .or_default();
        group.may_have_a_hedge |= group.count > 1;
    }

    pub fn count(&self) -> ItemCounts {
        let settled = self.items.iter().filter(|item| item.in_flight == 0);
        let requests: u64 = self
            .by_fingerprint
            .values()
            .map(|group| group.requests)
            .sum();
        // Where most requests are the same, they are more likely several items than one with a long run of retries.
        let may_be_several = |group: &ItemGroup| group.count > 1 || 2 * group.requests > requests;
        let mut groups = self.by_fingerprint.iter();
        ItemCounts {
            all: self.items.len() as u64,
            succeeded: self.items.iter().filter(|item| item.has_succeeded).count() as u64,
            failed: settled.filter(|item| !item.has_succeeded).count() as u64,
            distinct: self.by_fingerprint.len() as u64,
            has_retries: requests > self.items.len() as u64,
            is_ambiguous: groups.any(|(fingerprint, group)| {
                !fingerprint.is_idempotency_key
                    && (group.may_have_a_hedge || group.has_retry && may_be_several(group))
            }),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ItemCounts {
    pub all: u64,
    pub succeeded: u64,
    /// Those whose last attempt failed.
    pub failed: u64,
    /// The number of different fingerprints.
    #[cfg_attr(not(all(unix, feature = "serve")), expect(dead_code))]
    pub distinct: u64,
    #[cfg_attr(not(all(unix, feature = "serve")), expect(dead_code))]
    pub has_retries: bool,
    /// Whether a request that was taken for a retry may have been the first attempt at an identical item, or the reverse.
    pub is_ambiguous: bool,
}

#[cfg(all(test, unix, feature = "serve"))]
mod tests {
    use super::*;

    /// Sends each request after the answer to the one before.
    fn in_turn(requests: &[(&str, bool)]) -> ItemCounts {
        let mut items = Items::default();
        for (body, is_success) in requests {
            let item = items.on_request(Fingerprint::of_content(body));
            items.on_answer(item, *is_success);
        }
        items.count()
    }

    #[test]
    fn an_item_is_lost_if_its_last_attempt_fails() {
        let counts = in_turn(&[("a", false), ("b", false), ("a", true), ("b", false)]);
        assert_eq!((counts.all, counts.succeeded, counts.failed), (2, 1, 1));
        assert!(!counts.is_ambiguous);
    }

    #[test]
    fn identical_items_are_ambiguous_only_once_one_may_have_been_retried() {
        assert!(!in_turn(&[("a", true), ("a", true), ("a", false)]).is_ambiguous);
        assert!(in_turn(&[("b", true), ("a", true), ("a", false), ("a", true)]).is_ambiguous);
        assert!(in_turn(&[("token", true), ("a", false), ("a", true)]).is_ambiguous);
    }

    #[test]
    fn a_hedge_with_an_idempotency_key_joins_its_item() {
        let mut items = Items::default();
        let key = Fingerprint::of_idempotency_key(b"1");
        assert_eq!([items.on_request(key), items.on_request(key)], [0, 0]);
        assert_eq!(items.on_answer(0, true), None);
        assert_eq!(items.on_answer(0, false), Some(true));
        assert_eq!(items.on_request(key), 1);
    }
}
