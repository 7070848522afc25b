use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule, check_rate, refill_time};
use crate::settings::Checked;
use crate::units::{Bucket, Counter, Nanos, Rate, Size};

/// Admits as a token bucket does, then holds attempts so that they go on at `rate`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LeakyBucket {
    /// The capacity.
    burst: Size,
    /// How fast it drains.
    rate: Rate,
}

impl LimitRule for LeakyBucket {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        let room = Bucket::new(self.burst.0, self.rate, self.burst.0);
        Box::new(Leaking {
            outflow: room.clone(),
            room,
        })
    }

    fn size(&self) -> u64 {
        self.burst.0
    }

    fn describe(&self) -> String {
        format!("leaky bucket of burst {} at {}", self.burst.0, self.rate)
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        (demand.total - 1.0).max(0.0) / self.rate.per_second()
    }

    fn window(&self) -> Option<Nanos> {
        refill_time(self.burst.0, self.rate)
    }

    fn bucket(&self) -> Option<(u64, Rate)> {
        Some((self.burst.0, self.rate))
    }

    fn holds_attempts(&self) -> bool {
        true
    }

    fn check(&self) -> Checked {
        check_rate(self.rate)
    }
}

struct Leaking {
    room: Bucket,
    /// Like `room`, but never charged for rejections, which take no place in the line.
    outflow: Bucket,
}

impl Counter for Leaking {
    fn remaining(&mut self, now: Nanos) -> u64 {
        self.room.tokens(now)
    }

    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos> {
        Counter::wait(&mut self.room, now, cost)
    }

    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        // Those ahead have drained when the bucket is full again.
        let hold = Bucket::wait(&self.outflow, now, u64::MAX);
        self.room.take(now, cost);
        self.outflow.take(now, cost);
        hold
    }

    fn refund(&mut self, _: Nanos, _: Nanos, amount: u64) {
        self.room.give_back(amount);
    }

    fn charge_rejected(&mut self, now: Nanos, cost: u64) {
        self.room.drain(now, cost);
    }
}
