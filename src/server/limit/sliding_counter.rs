use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule, wait_on_grid};
use crate::units::{Counter, Nanos, Period, Rate, Size};

/// Admits while previous × (1 − elapsed/window) + current + cost ≤ `limit`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SlidingCounter {
    /// The most that the estimate may reach.
    limit: Size,
    /// The length of a window.
    window: Period,
}

impl LimitRule for SlidingCounter {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        Box::new(TwoWindows {
            limit: self.limit.0,
            length: self.window.0,
            start: Nanos::ZERO,
            previous: 0,
            current: 0,
        })
    }

    fn size(&self) -> u64 {
        self.limit.0
    }

    fn describe(&self) -> String {
        format!("sliding counter of {} per {}", self.limit.0, self.window.0)
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        wait_on_grid(demand, self.limit.0, self.window.0)
    }

    /// At the full rate the estimate sits at the limit, which leaves no room for the attempt itself.
    fn mirror(&self) -> Option<(Rate, u64, u64)> {
        Some((Rate::new((self.limit.0 - 1).max(1), self.window.0), 1, 1))
    }

    fn window(&self) -> Option<Nanos> {
        Some(self.window.0)
    }
}

struct TwoWindows {
    limit: u64,
    length: Nanos,
    start: Nanos,
    previous: u64,
    current: u64,
}

impl TwoWindows {
    fn advance(&mut self, now: Nanos) {
        if now - self.start >= self.length {
            let start = now.floor_to(self.length);
            self.previous = if start - self.start == self.length {
                self.current
            } else {
                0
            };
            self.start = start;
            self.current = 0;
        }
    }

    /// How far into a window a previous count of `count` has faded to `room`.
    fn faded(&self, count: u64, room: u64) -> Nanos {
        self.length
            - Nanos((u128::from(room) * u128::from(self.length.0) / u128::from(count)) as u64)
    }
}

impl Counter for TwoWindows {
    fn remaining(&mut self, now: Nanos) -> u64 {
        self.advance(now);
        let overlap = self.start + self.length - now;
        let carried =
            (u128::from(self.previous) * u128::from(overlap.0)).div_ceil(self.length.0.into());
        self.limit.saturating_sub(self.current + carried as u64)
    }

    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos> {
        self.advance(now);
        let after_start = match self.limit.checked_sub(self.current + cost) {
            Some(room) => self.faded(self.previous, room),
            None => self.length + self.faded(self.current, self.limit - cost),
        };
        Some(self.start + after_start - now)
    }

    fn refund(&mut self, now: Nanos, charged_at: Nanos, amount: u64) {
        self.advance(now);
        if charged_at >= self.start {
            self.current -= amount;
        } else if charged_at + self.length >= self.start {
            self.previous -= amount;
        }
    }

    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        self.advance(now);
        self.current += cost;
        Nanos::ZERO
    }
}
