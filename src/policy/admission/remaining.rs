use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdaptiveMethod, AdmissionControl, Feedback};
use crate::protocol::EPOCH;
use crate::units::{Cost, Nanos, Unit};

/// Sends no more than the last answer said was left. With nothing left it waits for the reset, then sends one attempt to ask again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Remaining {
    /// Spread what is left evenly over the time until the reset.
    evenly: bool,
}

impl AdaptiveMethod for Remaining {
    fn learner(&self) -> Box<dyn AdmissionControl + '_> {
        Box::new(RemainingCounts {
            evenly: self.evenly,
            ..RemainingCounts::default()
        })
    }

    fn describe(&self) -> String {
        "keeps within the remaining count in responses".into()
    }

    fn needs_advertising(&self) -> bool {
        true
    }
}

struct KnownLimit {
    unit: Unit,
    left: u64,
    reset: Nanos,
}

#[derive(Default)]
struct RemainingCounts {
    evenly: bool,
    known: Vec<KnownLimit>,
    /// When the attempt behind `known` was sent; `None` before any answer.
    asked: Option<Nanos>,
    last_sent: Nanos,
    in_flight: [u64; Unit::MOST],
}

impl AdmissionControl for RemainingCounts {
    fn ready_at(&mut self, now: Nanos, cost: &Cost) -> Nanos {
        // With nothing known to be left, one attempt at a time goes to find out.
        let to_ask = |time| {
            if self.in_flight[0] == 0 {
                time
            } else {
                Nanos::NEVER
            }
        };
        if self.asked.is_none() {
            return to_ask(now);
        }
        let ready = |known: &KnownLimit| match known.left.checked_div(cost.of(known.unit)) {
            Some(0) => to_ask(known.reset),
            Some(attempts) if self.evenly => {
                self.last_sent + Nanos((known.reset - self.last_sent).0 / (attempts + 1))
            }
            _ => now,
        };
        self.known.iter().map(ready).max().unwrap_or(now)
    }

    fn on_send(&mut self, now: Nanos, cost: &Cost) {
        self.last_sent = now;
        for (unit, amount) in (0..).zip(&mut self.in_flight) {
            *amount += cost.of(Unit(unit));
        }
        for known in &mut self.known {
            known.left = known.left.saturating_sub(cost.of(known.unit));
        }
    }

    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        for (unit, amount) in (0..).zip(&mut self.in_flight) {
            *amount -= feedback.cost.of(Unit(unit));
        }
        let Some(response) = feedback
            .response
            .filter(|_| self.asked <= Some(feedback.sent))
        else {
            return;
        };
        self.asked = Some(feedback.sent);
        if !response.allowances().is_empty() {
            self.known.clear();
        } else if response.succeeded() {
            // Some servers give counts only with rejections. One that has reset since then is stale.
            self.known.retain(|known| known.reset > feedback.sent);
        }
        // The answer may predate what is still in flight, so that is taken off as well.
        for allowance in response.allowances() {
            let in_flight = self.in_flight[usize::from(allowance.unit.0)];
            let until_reset = allowance
                .reset
                .map_or(Nanos::ZERO, |reset| reset.wait(EPOCH + now));
            self.known.push(KnownLimit {
                unit: allowance.unit,
                left: allowance.remaining.saturating_sub(in_flight),
                reset: now + until_reset,
            });
        }
    }
}
