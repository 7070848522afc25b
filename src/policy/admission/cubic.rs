use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdaptiveMethod, AdmissionControl, Feedback};
use crate::protocol::Statuses;
use crate::settings::{Checked, ensure};
use crate::units::{Cost, Nanos, Number, Share};

/// The send rate is measured in slots of this length.
const SLOT: Nanos = Nanos(500_000_000);
/// The weight of the newest slot in the measured rate.
const SMOOTHING: f64 = 0.8;
const LOWEST_RATE: f64 = 0.5;

/// botocore's adaptive mode: a token bucket that switches on at the first throttle, and whose rate follows TCP's CUBIC curve.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Cubic {
    /// The answers that count as throttling.
    on: Statuses,
    /// The share of the rate that is kept after a throttle.
    keep: Share,
    /// How steeply the rate climbs again.
    scale: Number,
}

impl Default for Cubic {
    fn default() -> Self {
        Self {
            on: Statuses::of([429..=429]),
            keep: Share(0.7),
            scale: Number(0.4),
        }
    }
}

impl AdaptiveMethod for Cubic {
    fn learner(&self) -> Box<dyn AdmissionControl + '_> {
        let meter = RateMeter::default();
        Box::new(CubicSender {
            rule: self,
            meter,
            throttle: None,
            rate: 1.0,
            capacity: 1.0,
            tokens: 0.0,
            refilled: None,
        })
    }

    fn describe(&self) -> String {
        format!("CUBIC, keeping {} of the rate after {}", self.keep, self.on)
    }

    fn check(&self) -> Checked {
        ensure(self.scale.0 > 0.0, "scale", "must be above zero")
    }
}

/// The rate at which answers have been coming back.
#[derive(Default)]
struct RateMeter {
    per_second: f64,
    count: f64,
    slot: Nanos,
}

impl RateMeter {
    fn record(&mut self, now: Nanos) -> f64 {
        self.count += 1.0;
        let slot = now.floor_to(SLOT);
        if slot > self.slot {
            let latest = self.count / (slot - self.slot).as_secs();
            *self = Self {
                per_second: SMOOTHING * latest + (1.0 - SMOOTHING) * self.per_second,
                count: 0.0,
                slot,
            };
        }
        self.per_second
    }
}

struct CubicSender<'a> {
    rule: &'a Cubic,
    meter: RateMeter,
    /// When the last throttle came, and the rate at which it came.
    throttle: Option<(Nanos, f64)>,
    rate: f64,
    capacity: f64,
    tokens: f64,
    refilled: Option<Nanos>,
}

impl CubicSender<'_> {
    fn refill(&mut self, now: Nanos) {
        let elapsed = self.refilled.map_or(0.0, |then| (now - then).as_secs());
        self.refilled = Some(now);
        self.tokens = (self.tokens + elapsed * self.rate).min(self.capacity);
    }
}

impl AdmissionControl for CubicSender<'_> {
    fn ready_at(&mut self, now: Nanos, _: &Cost) -> Nanos {
        match (self.throttle, self.refilled) {
            (Some(_), Some(then)) => then + Nanos::from_secs_f64((1.0 - self.tokens) / self.rate),
            _ => now,
        }
    }

    fn on_send(&mut self, now: Nanos, _: &Cost) {
        if self.refilled.is_none() {
            // The client comes into being with its first attempt.
            self.meter.slot = now.floor_to(Nanos::SECOND);
        }
        self.refill(now);
        if self.throttle.is_some() {
            self.tokens -= 1.0;
        }
    }

    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        let Some(response) = feedback.response else {
            return;
        };
        let measured = self.meter.record(now);
        if self.rule.on.contains(response.status()) {
            let peak = if self.throttle.is_some() {
                measured.min(self.rate)
            } else {
                measured
            };
            self.throttle = Some((now, peak));
        }
        // The curve starts at `keep` × `peak`, is level at `peak`, and then climbs past it.
        let (since, peak) = self.throttle.unwrap_or_default();
        let level_at = libm::cbrt(peak * (1.0 - self.rule.keep.0) / self.rule.scale.0);
        let past = (now - since).as_secs() - level_at;
        let rate = (self.rule.scale.0 * past * past * past + peak).min(2.0 * measured);
        self.refill(now);
        self.rate = rate.max(LOWEST_RATE);
        self.capacity = rate.max(1.0);
        self.tokens = self.tokens.min(self.capacity);
    }
}
