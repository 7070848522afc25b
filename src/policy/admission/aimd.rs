use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdaptiveMethod, AdmissionControl, Feedback};
use crate::settings::{Checked, ensure};
use crate::units::{Cost, Nanos, Rate, Share};

/// Paces evenly, at a rate that rises while attempts succeed and is cut when one fails.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Aimd {
    /// The rate at first.
    rate: Rate,
    /// Added to the rate over each second's worth of successes.
    increase: Rate,
    /// The share of the rate that is kept after a failure. Attempts already in flight cut it no further.
    keep: Share,
    /// The lowest rate.
    min: Rate,
    /// The highest rate.
    max: Option<Rate>,
}

impl Default for Aimd {
    fn default() -> Self {
        let per_second = |count| Rate::new(count, Nanos::SECOND);
        Self {
            rate: per_second(10),
            increase: per_second(1),
            keep: Share(0.5),
            min: Rate::new(1, Nanos::secs(10)),
            max: None,
        }
    }
}

impl Aimd {
    fn highest(&self) -> f64 {
        self.max.map_or(f64::MAX, Rate::per_second)
    }
}

impl AdaptiveMethod for Aimd {
    fn learner(&self) -> Box<dyn AdmissionControl + '_> {
        Box::new(AimdSender {
            rule: self,
            per_second: self.rate.per_second(),
            last_sent: None,
            last_cut: None,
        })
    }

    fn describe(&self) -> String {
        format!(
            "AIMD from {}, adding {} each second and keeping {} after a failure",
            self.rate, self.increase, self.keep
        )
    }

    fn check(&self) -> Checked {
        ensure(!self.min.is_zero(), "min", "must be above zero")?;
        ensure(
            self.min.per_second() <= self.rate.per_second(),
            "rate",
            "`rate` is below `min`",
        )?;
        ensure(
            self.rate.per_second() <= self.highest(),
            "rate",
            "`rate` is above `max`",
        )
    }
}

struct AimdSender<'a> {
    rule: &'a Aimd,
    per_second: f64,
    last_sent: Option<Nanos>,
    last_cut: Option<Nanos>,
}

impl AdmissionControl for AimdSender<'_> {
    fn ready_at(&mut self, now: Nanos, _: &Cost) -> Nanos {
        self.last_sent.map_or(now, |last| {
            last + Nanos::from_secs_f64(1.0 / self.per_second)
        })
    }

    fn on_send(&mut self, now: Nanos, _: &Cost) {
        self.last_sent = Some(now);
    }

    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        if feedback.failed && self.last_cut < Some(feedback.sent) {
            self.per_second *= self.rule.keep.0;
            self.last_cut = Some(now);
        } else if feedback
            .response
            .is_some_and(|response| response.succeeded())
        {
            self.per_second += self.rule.increase.per_second() / self.per_second.max(1.0);
        }
        self.per_second = self
            .per_second
            .clamp(self.rule.min.per_second(), self.rule.highest());
    }
}
