use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::interface::{Feedback, Valve, ValveMaker};
use crate::settings::{Checked, ensure, read, setting, write};
use crate::units::{Amount, Bucket, Cost, Nanos, Rate, Scope, Share, Size, Unit};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pace {
    /// A rate, or a percentage that mirrors the server's limits: a bucket with its burst, a window as an even flow, others not at all.
    pub rate: PaceRate,
    /// The capacity: 1 if left out, or the mirrored bucket's. A larger cost waits for a full bucket and leaves it in debt.
    pub burst: Option<Size>,
    /// What it counts: `requests` if left out. A percentage mirrors only limits in this unit, or all if left out.
    pub unit: Option<String>,
    /// Who shares one bucket.
    #[serde(default)]
    pub scope: Scope,
    /// What it charges on sending, to settle to the true cost when an attempt succeeds. For a unit that a limit charges `after`, the mean cost if left out. Without `unit`, it is for such units if there are any.
    pub estimate: Option<Amount>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PaceRate {
    Fixed(Rate),
    /// A multiple of the server's own rates.
    Mirror(f64),
}

impl PaceRate {
    fn read(value: &Value) -> Checked<Self> {
        match value.as_str().and_then(Share::percentage) {
            Some(share) if share > 100.0 => {
                Err(format!("{value} is past the limit of 10000%").into())
            }
            Some(share) => Ok(Self::Mirror(share)),
            None => read(value).map(Self::Fixed),
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::Fixed(rate) => write(rate),
            Self::Mirror(share) => Share(*share).to_string().into(),
        }
    }
}
setting!(PaceRate, |_| { "title": "rate or percentage", "type": "string" });

impl Pace {
    pub(crate) fn check(&self) -> Checked {
        let moves = match self.rate {
            PaceRate::Fixed(rate) => !rate.is_zero(),
            PaceRate::Mirror(share) => share > 0.0,
        };
        ensure(moves, "rate", "must be above zero")
    }
}

/// One bucket of a [`Pace`], with its rate worked out.
#[derive(Clone, Debug)]
pub(crate) struct Pacer {
    pub rate: Rate,
    pub burst: u64,
    pub initial: u64,
    pub unit: Unit,
    pub scope: Scope,
    /// What it charges on sending, in place of the cost that the client expects.
    pub estimate: Option<u64>,
}

impl ValveMaker for Pacer {
    fn valve(&self) -> Box<dyn Valve + '_> {
        Box::new(Pacing {
            bucket: Bucket::new(self.burst, self.rate, self.initial),
            unit: self.unit,
            estimate: self.estimate,
        })
    }
}

struct Pacing {
    bucket: Bucket,
    unit: Unit,
    estimate: Option<u64>,
}

impl Pacing {
    fn charge(&self, expected: &Cost) -> u64 {
        self.estimate.unwrap_or(expected.of(self.unit))
    }
}

impl Valve for Pacing {
    fn ready_at(&mut self, now: Nanos, cost: &Cost) -> Nanos {
        match self.charge(cost) {
            0 => now,
            tokens => now + self.bucket.wait(now, tokens),
        }
    }

    fn on_send(&mut self, now: Nanos, cost: &Cost) {
        self.bucket.take(now, self.charge(cost));
    }

    /// Only a success tells the true cost, so any other attempt keeps its charge.
    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        let Some(true_cost) = feedback.true_cost else {
            return;
        };
        let charged = self.charge(feedback.cost);
        let owed = true_cost.of(self.unit);
        if owed > charged {
            self.bucket.take(now, owed - charged);
        } else {
            self.bucket.give_back(charged - owed);
        }
    }
}
