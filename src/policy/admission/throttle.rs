use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdaptiveMethod, AdmissionControl, Feedback};
use crate::engine::Random;
use crate::settings::{Checked, ensure};
use crate::units::{Nanos, Number, Period, Rolling};

/// The SRE book's client-side throttle: refuses with probability (tried − `multiplier` × accepted) / (tried + 1).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Throttle {
    /// How many attempts may be sent for each that the server accepts.
    multiplier: Number,
    /// How long an attempt counts.
    window: Period,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            multiplier: Number(2.0),
            window: Period::secs(120),
        }
    }
}

impl AdaptiveMethod for Throttle {
    fn learner(&self) -> Box<dyn AdmissionControl + '_> {
        Box::new(RecentAttempts {
            multiplier: self.multiplier.0,
            counts: Rolling::new(self.window.0),
        })
    }

    fn describe(&self) -> String {
        format!(
            "throttle to {}× what the server accepted in {}",
            self.multiplier.0, self.window.0
        )
    }

    fn check(&self) -> Checked {
        ensure(self.multiplier.0 >= 1.0, "multiplier", "must be at least 1")
    }
}

const TRIED: usize = 0;
const ACCEPTED: usize = 1;

struct RecentAttempts {
    multiplier: f64,
    counts: Rolling<2>,
}

impl AdmissionControl for RecentAttempts {
    fn refuses(&mut self, now: Nanos, _: bool, random: &mut Random) -> bool {
        let [tried, accepted] = self.counts.totals(now);
        let refused = random.chance((tried - self.multiplier * accepted) / (tried + 1.0));
        if refused {
            self.counts.count(now, TRIED);
        }
        refused
    }

    /// A sent attempt counts once it ends, so that those in flight are not taken for failures.
    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        if feedback.response.is_some() {
            self.counts.count(now, TRIED);
            if !feedback.failed {
                self.counts.count(now, ACCEPTED);
            }
        }
    }
}
