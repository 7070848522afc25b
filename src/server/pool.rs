//! One replica's workers and the queue in front of them.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::engine::Handle;
use crate::units::{Nanos, Period, Whole};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Queue {
    /// Attempts that may wait at a replica; one more gets 503 at once. Unlimited if left out.
    pub size: Option<Whole<0, 1_000_000_000>>,
    /// Whether a free worker takes the oldest or the newest attempt.
    pub order: Order,
    /// An attempt that has waited this long gets 503.
    pub max_wait: Option<Period>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Order {
    #[default]
    Fifo,
    Lifo,
}

#[derive(Debug, Default)]
pub(super) struct Pool {
    pub busy: u64,
    pub waiting: u64,
    /// Worker time spent on shedding, not yet charged to a worker.
    pub owed: Nanos,
    /// A job that leaves from the middle leaves a gap. Neither end is ever a gap.
    line: VecDeque<Option<Handle>>,
    first_place: u64,
}

impl Pool {
    pub fn has_free_worker(&self, settings: &Settings) -> bool {
        settings.workers.is_none_or(|workers| self.busy < workers.0)
    }

    /// Returns the place by which to [`Self::remove`] the job.
    pub fn push(&mut self, ticket: Handle) -> u64 {
        self.waiting += 1;
        self.line.push_back(Some(ticket));
        self.first_place + self.line.len() as u64 - 1
    }

    pub fn pop(&mut self, order: Order) -> Option<Handle> {
        let last = self.line.len().checked_sub(1)? as u64;
        self.remove(self.first_place + if order == Order::Lifo { last } else { 0 })
    }

    pub fn remove(&mut self, place: u64) -> Option<Handle> {
        let ticket = self.line[(place - self.first_place) as usize].take();
        self.waiting -= 1;
        while self.line.pop_front_if(|entry| entry.is_none()).is_some() {
            self.first_place += 1;
        }
        while self.line.pop_back_if(|entry| entry.is_none()).is_some() {}
        ticket
    }
}

/// The number of queued attempts over time, across all replicas.
#[derive(Debug, Default)]
pub(super) struct Depth {
    pub current: u64,
    pub deepest: u64,
    area: f64,
    changed: Nanos,
}

impl Depth {
    pub fn change(&mut self, now: Nanos, by: i64) {
        (self.area, self.changed) = (self.area(now), now);
        self.current = self.current.wrapping_add_signed(by);
        self.deepest = self.deepest.max(self.current);
    }

    pub fn area(&self, now: Nanos) -> f64 {
        self.area + self.current as f64 * (now - self.changed).as_f64()
    }
}
