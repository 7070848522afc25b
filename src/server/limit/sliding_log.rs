use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Counter, Demand, LimitRule, earlier_windows};
use crate::units::{Nanos, Period, Size};

/// Keeps an exact count over the last `window`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SlidingLog {
    /// The most in any window.
    limit: Size,
    /// How long a charge counts.
    window: Period,
}

impl LimitRule for SlidingLog {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        Box::new(ChargeLog {
            limit: self.limit.0,
            window: self.window.0,
            charges: VecDeque::new(),
            charged: 0,
            expired: 0,
        })
    }

    fn size(&self) -> u64 {
        self.limit.0
    }

    fn describe(&self) -> String {
        format!("sliding log of {} per {}", self.limit.0, self.window.0)
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        earlier_windows(demand.total, self.limit.0) * self.window.0.as_secs()
    }

    fn window(&self) -> Option<Nanos> {
        Some(self.window.0)
    }
}

struct ChargeLog {
    limit: u64,
    window: Nanos,
    /// When each charge expires, and the running total up to it, so that a wait is a binary search.
    charges: VecDeque<(Nanos, u64)>,
    charged: u64,
    expired: u64,
}

impl Counter for ChargeLog {
    fn remaining(&mut self, now: Nanos) -> u64 {
        while let Some((_, total)) = self.charges.pop_front_if(|(expiry, _)| *expiry <= now) {
            self.expired = total;
        }
        self.limit.saturating_sub(self.charged - self.expired)
    }

    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos> {
        let must_expire = (self.charged + cost).saturating_sub(self.limit);
        let last = self
            .charges
            .partition_point(|(_, total)| *total < must_expire);
        self.charges.get(last).map(|(expiry, _)| *expiry - now)
    }

    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        self.charged += cost;
        self.charges.push_back((now + self.window, self.charged));
        // Charges with a whole limit's worth after them can no longer decide anything.
        while self
            .charges
            .get(1)
            .is_some_and(|(_, total)| self.charged - total >= self.limit)
        {
            self.expired = self.charges.pop_front().map_or(0, |(_, total)| total);
        }
        Nanos::ZERO
    }
}
