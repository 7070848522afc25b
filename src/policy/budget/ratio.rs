use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Account, BudgetRule};
use crate::protocol::Status;
use crate::units::{Nanos, Period, Rate, Rolling, Share};

/// Retries may be a share of recent calls, as in Finagle and tower.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ratio {
    /// Retries allowed per call.
    ratio: Share,
    /// How long calls and retries count.
    window: Period,
    /// Retries allowed on top, however few the calls.
    min_rate: Rate,
    /// Count only calls that succeed.
    successes_only: bool,
}

impl Default for Ratio {
    fn default() -> Self {
        Self {
            ratio: Share(0.2),
            window: Period::secs(10),
            min_rate: Rate::new(10, Nanos::SECOND),
            successes_only: false,
        }
    }
}

impl BudgetRule for Ratio {
    fn open(&self) -> Box<dyn Account + '_> {
        Box::new(RecentCalls {
            rule: self,
            counts: Rolling::new(self.window.0),
        })
    }

    fn describe(&self) -> String {
        format!(
            "{} of the calls in {}, plus {}",
            self.ratio, self.window.0, self.min_rate
        )
    }

    fn fresh_retries(&self) -> f64 {
        self.min_rate.per_second() * self.window.0.as_secs()
    }

    fn free_retries_per_second(&self) -> f64 {
        self.min_rate.per_second()
    }
}

const CALLS: usize = 0;
const RETRIES: usize = 1;

struct RecentCalls<'a> {
    rule: &'a Ratio,
    counts: Rolling<2>,
}

impl Account for RecentCalls<'_> {
    fn call_started(&mut self, now: Nanos) {
        if !self.rule.successes_only {
            self.counts.count(now, CALLS);
        }
    }

    fn pay(&mut self, now: Nanos, _: Status) -> bool {
        let [calls, retries] = self.counts.totals(now);
        // The margin keeps a product such as 0.7 × 10 from falling short of a whole retry.
        let affordable =
            self.rule.fresh_retries() + calls * self.rule.ratio.0 + 1e-9 >= retries + 1.0;
        if affordable {
            self.counts.count(now, RETRIES);
        }
        affordable
    }

    fn call_ended(&mut self, now: Nanos, succeeded: bool, _: Option<Status>) {
        if self.rule.successes_only && succeeded {
            self.counts.count(now, CALLS);
        }
    }
}
