use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule, check_rate, refill_time};
use crate::settings::{Checked, ensure};
use crate::units::{Bucket, Counter, Nanos, Period, Rate, Size, Whole};

/// Holds up to `burst` tokens and refills at `rate`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TokenBucket {
    /// The capacity: how much can pass at once. For "500 per minute" it is often 500.
    burst: Size,
    /// How fast it refills.
    rate: Rate,
    /// Tokens at time zero. Full if left out.
    initial: Option<Whole<0, 1_000_000_000_000>>,
    /// Refill only at multiples of this time. Continuous if left out.
    refill_every: Option<Period>,
}

impl TokenBucket {
    fn initial(&self) -> u64 {
        self.initial.map_or(self.burst.0, |initial| initial.0)
    }
}

impl LimitRule for TokenBucket {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        let bucket = Bucket::new(self.burst.0, self.rate, self.initial());
        match self.refill_every {
            None => Box::new(bucket),
            Some(Period(step)) => Box::new(Stepped { bucket, step }),
        }
    }

    fn size(&self) -> u64 {
        self.burst.0
    }

    fn describe(&self) -> String {
        let start = self.initial.map_or(String::new(), |initial| {
            format!(", starting at {}", initial.0)
        });
        let steps = self
            .refill_every
            .map_or(String::new(), |step| format!(", refilled every {}", step.0));
        format!(
            "token bucket of burst {} at {}{start}{steps}",
            self.burst.0, self.rate
        )
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        let rate = self.rate.per_second();
        let arrival = demand.first_arrival;
        let last_refill = self
            .refill_every
            .map_or(arrival, |step| arrival.floor_to(step.0));
        let held = (self.initial() as f64 + rate * last_refill.as_secs()).min(self.burst.0 as f64);
        ((demand.total - held) / rate - (arrival - last_refill).as_secs()).max(0.0)
    }

    fn window(&self) -> Option<Nanos> {
        refill_time(self.burst.0, self.rate)
    }

    fn bucket(&self) -> Option<(u64, Rate)> {
        Some((self.burst.0, self.rate))
    }

    fn mirror(&self) -> Option<(Rate, u64, u64)> {
        // A pacer refills smoothly, so it can be up to a step's tokens ahead of a stepped bucket.
        let ahead = self.refill_every.map_or(0, |step| {
            (self.rate.per_second() * step.0.as_secs()).ceil() as u64
        });
        Some((
            self.rate,
            self.burst.0.saturating_sub(ahead).max(1),
            self.initial().saturating_sub(ahead),
        ))
    }

    fn as_plain_bucket(&self) -> Option<Bucket> {
        self.refill_every
            .is_none()
            .then(|| Bucket::new(self.burst.0, self.rate, self.initial()))
    }

    fn check(&self) -> Checked {
        check_rate(self.rate)?;
        ensure(
            self.initial() <= self.burst.0,
            "initial",
            "`initial` is more than `burst` can hold",
        )
    }
}

/// A bucket whose clock moves only in whole steps.
struct Stepped {
    bucket: Bucket,
    step: Nanos,
}

impl Counter for Stepped {
    fn remaining(&mut self, now: Nanos) -> u64 {
        self.bucket.tokens(now.floor_to(self.step))
    }

    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos> {
        let last_refill = now.floor_to(self.step);
        Some((last_refill + Bucket::wait(&self.bucket, last_refill, cost)).ceil_to(self.step) - now)
    }

    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        self.bucket.charge(now.floor_to(self.step), cost)
    }

    fn charge_rejected(&mut self, now: Nanos, cost: u64) {
        self.bucket.drain(now.floor_to(self.step), cost);
    }

    fn refund(&mut self, _: Nanos, _: Nanos, amount: u64) {
        self.bucket.give_back(amount);
    }
}
