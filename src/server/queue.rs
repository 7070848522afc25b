//! `[server.queue]`, and the depth of a server's queues over time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::codel::Codel;
use crate::units::{Nanos, Period, Whole};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Queue")]
pub(crate) struct QueueSettings {
    /// Attempts that may wait at a replica; one more gets 503 at once. Unlimited if left out.
    pub size: Option<Whole<0, 1_000_000_000>>,
    /// Whether a free worker takes the oldest attempt, the newest, or the oldest of the highest priority. With `priority`, a full queue sheds the lowest to make room.
    pub order: Order,
    /// An attempt that has waited this long gets 503.
    pub max_wait: Option<Period>,
    /// A full queue sheds a retry to make room for a first try of the same priority.
    pub shed_retries_first: bool,
    /// Controlled delay: while waits stay above a target, answer 503 to some of the attempts whose turn has come.
    pub codel: Option<Codel>,
}

impl QueueSettings {
    pub fn goes_by_priority(&self) -> bool {
        self.order == Order::Priority
    }

    /// Whether it treats some attempts better than others.
    pub fn is_ranked(&self) -> bool {
        self.goes_by_priority() || self.shed_retries_first
    }

    pub(super) fn can_shed(&self) -> bool {
        self.size.is_some() || self.max_wait.is_some() || self.codel.is_some()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Order {
    #[default]
    Fifo,
    Lifo,
    Priority,
}

/// The number of queued attempts over time, across all replicas.
#[derive(Debug, Default)]
pub(super) struct Depth {
    pub current: u64,
    pub deepest: u64,
    area_until_changed: f64,
    changed: Nanos,
}

impl Depth {
    #[inline]
    pub fn change(&mut self, now: Nanos, by: i64) {
        self.area_until_changed = self.area(now);
        self.changed = now;
        self.current = self.current.wrapping_add_signed(by);
        self.deepest = self.deepest.max(self.current);
    }

    /// The depth integrated over nanoseconds.
    #[inline]
    pub fn area(&self, now: Nanos) -> f64 {
        // Through `i64`, which converts in one instruction.
        let elapsed = (now - self.changed).0 as i64 as f64;
        self.area_until_changed + self.current as i64 as f64 * elapsed
    }
}
