use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::Counter;
use crate::units::Nanos;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum WindowStart {
    #[default]
    Zero,
    First,
    Random,
}

/// Admits its limit in each window, then nothing until the next.
pub(crate) struct CurrentWindow {
    limit: u64,
    length: Nanos,
    /// How far into a window time zero falls, if windows keep to a grid.
    phase: Option<Nanos>,
    used: u64,
    end: Nanos,
}

impl CurrentWindow {
    /// `chance` is a random number, for a random start.
    pub fn new(limit: u64, length: Nanos, start: WindowStart, chance: u64) -> Self {
        let phase = match start {
            WindowStart::Zero => Some(Nanos::ZERO),
            WindowStart::First => None,
            WindowStart::Random => Some(Nanos(chance % length.0)),
        };
        Self {
            limit,
            length,
            phase,
            used: 0,
            end: Nanos::ZERO,
        }
    }
}

impl Counter for CurrentWindow {
    fn remaining(&mut self, now: Nanos) -> u64 {
        self.limit
            .saturating_sub(if now < self.end { self.used } else { 0 })
    }

    fn wait(&mut self, now: Nanos, _: u64) -> Option<Nanos> {
        Some(self.end - now)
    }

    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        if now >= self.end {
            let elapsed = self
                .phase
                .map_or(0, |phase| (now + phase).0 % self.length.0);
            self.used = 0;
            self.end = now + self.length - Nanos(elapsed);
        }
        self.used += cost;
        Nanos::ZERO
    }

    fn refund(&mut self, _: Nanos, charged_at: Nanos, amount: u64) {
        let is_same_window = charged_at + self.length >= self.end;
        if is_same_window {
            self.used = self.used.saturating_sub(amount);
        }
    }
}
