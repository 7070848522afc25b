//! A cache that all replicas share: least recently used, over keys of Zipf popularity.

mod entries;
mod popularity;
mod warm;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use entries::CacheEntries;
use popularity::Popularity;
use warm::{LruPositions, WarmEntries};

use crate::engine::{Handle, Random, Seed, mix};
use crate::settings::{Checked, ensure};
use crate::units::{Nanos, Number, Period, Share, Whole};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Cache")]
pub(crate) struct CacheSettings {
    /// How many different things calls ask for. All attempts of a call ask for the same.
    pub keys: Whole<1, 10_000_000>,
    /// How many of them it holds. All if left out.
    pub size: Option<Whole<1, 10_000_000>>,
    /// The key of rank r is asked for in proportion to 1 / r^skew. 0 is even, and web traffic is near 1.
    #[serde(default = "even")]
    pub skew: Number,
    /// An entry expires this long after it was filled.
    pub ttl: Option<Period>,
    /// A miss waits for the fetch of the same key that is under way, and shares its outcome.
    #[serde(default)]
    pub coalesce: bool,
    #[serde(skip)]
    popularity: Arc<Popularity>,
    #[serde(skip)]
    places: Arc<LruPositions>,
}

fn even() -> Number {
    Number(0.0)
}

impl CacheSettings {
    pub(super) fn check(&self) -> Checked {
        ensure(self.skew.0 <= 10.0, "skew", "is past the limit of 10")
    }

    pub fn bind(&mut self) {
        self.popularity = Arc::new(Popularity::new(self.keys.0 as u32, self.skew.0));
        if self.capacity() < self.keys.0 {
            self.places = Arc::new(LruPositions::new(&self.popularity));
        }
    }

    pub fn capacity(&self) -> u64 {
        self.size
            .map_or(self.keys.0, |size| size.0.min(self.keys.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    Hit,
    /// The attempt must call the dependencies, and report back with [`Cache::on_fetched`].
    Fetch,
    /// It has joined another attempt's fetch.
    Wait,
}

struct Fetch {
    leader: Handle,
    followers: Vec<Handle>,
}

pub(crate) struct Cache<'a> {
    settings: &'a CacheSettings,
    /// When each entry expires, for the keys that calls have asked for.
    entries: CacheEntries,
    warm: WarmEntries<'a>,
    fetches: HashMap<u32, Fetch>,
    /// It keeps nothing until then.
    down_until: Nanos,
    salt: u64,
    random: Random,
    pub(super) hits: u64,
    pub(super) reads: u64,
}

impl<'a> Cache<'a> {
    pub(super) fn warm(settings: &'a CacheSettings, seed: Seed) -> Self {
        let salt = seed.part("warm").salt();
        Self {
            settings,
            entries: CacheEntries::default(),
            warm: WarmEntries::new(
                &settings.popularity,
                &settings.places,
                settings.capacity(),
                salt,
            ),
            fetches: HashMap::default(),
            down_until: Nanos::ZERO,
            salt: seed.salt(),
            random: seed.stream(0),
            hits: 0,
            reads: 0,
        }
    }

    /// For a read of the `call` with this number, by the attempt with this `ticket`.
    pub fn look_up(&mut self, now: Nanos, call: u64, ticket: Handle) -> Lookup {
        let key = self.key_of(call);
        self.reads += 1;
        if self.touch(key).is_some_and(|expires| now < expires) {
            self.hits += 1;
            return Lookup::Hit;
        }
        if !self.settings.coalesce {
            return Lookup::Fetch;
        }
        match self.fetches.entry(key) {
            Entry::Occupied(fetch) => {
                fetch.into_mut().followers.push(ticket);
                Lookup::Wait
            }
            Entry::Vacant(place) => {
                place.insert(Fetch {
                    leader: ticket,
                    followers: Vec::new(),
                });
                Lookup::Fetch
            }
        }
    }

    /// An attempt is done with the dependencies. Returns those that waited for it.
    pub fn on_fetched(
        &mut self,
        now: Nanos,
        call: u64,
        ticket: Handle,
        has_succeeded: bool,
    ) -> Vec<Handle> {
        let key = self.key_of(call);
        if has_succeeded && now >= self.down_until {
            self.touch(key);
            self.entries.put(
                key,
                self.settings.ttl.map_or(Nanos::NEVER, |ttl| now + ttl.0),
            );
            self.make_room();
        }
        match self.fetches.entry(key) {
            Entry::Occupied(fetch) if fetch.get().leader == ticket => fetch.remove().followers,
            _ => Vec::new(),
        }
    }

    /// Loses this `share` of the entries. If that is all, it stays empty `until` then.
    pub(super) fn flush(&mut self, share: Share, until: Nanos) {
        self.entries.drop_some(|| self.random.chance(share.0));
        self.warm.flush(share.0);
        if share == Share::ALL {
            self.down_until = self.down_until.max(until);
        }
    }

    /// Makes the entry for `key` the most recent, if there is one, and returns when it expires.
    fn touch(&mut self, key: u32) -> Option<Nanos> {
        if let Some(expires) = self.entries.touch(key) {
            return Some(expires);
        }
        let time_left = self.warm.take(key)?;
        let expires = |ttl: Period| Nanos::from_f64(ttl.0.as_f64() * time_left);
        let expires = self.settings.ttl.map_or(Nanos::NEVER, expires);
        self.entries.put(key, expires);
        Some(expires)
    }

    fn make_room(&mut self) {
        let capacity = self.settings.capacity();
        let is_over = self.entries.len() as f64 + self.warm.count > capacity as f64;
        if is_over && capacity < self.settings.keys.0 && !self.warm.evict() {
            while self.entries.len() as u64 > capacity {
                self.entries.evict();
            }
        }
    }

    /// A hash rather than a stream, so that retries, and the same call under another policy, ask for the same key.
    fn key_of(&self, call: u64) -> u32 {
        let share = (mix(self.salt ^ mix(call)) >> 11) as f64 / (1_u64 << 53) as f64;
        self.settings.popularity.key_at(share)
    }
}
