use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Account, BudgetRule};
use crate::protocol::Status;
use crate::units::{Nanos, Share, Whole};

/// Bounds the retries that are waiting or in flight, as in Envoy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Concurrent {
    /// This many are always allowed.
    retries: Whole<0, 1_000_000_000>,
    /// So is this share of the attempts in flight. A call that waits to retry has none.
    #[serde(default)]
    ratio: Share,
}

impl BudgetRule for Concurrent {
    fn open(&self) -> Box<dyn Account + '_> {
        Box::new(OpenRetries {
            rule: self,
            in_flight: 0,
            retries: 0,
        })
    }

    fn describe(&self) -> String {
        let share = if self.ratio.0 > 0.0 {
            format!(", or {} of the attempts in flight", self.ratio)
        } else {
            String::new()
        };
        let noun = if self.retries.0 == 1 {
            "retry"
        } else {
            "retries"
        };
        format!("{} {noun} at a time{share}", self.retries.0)
    }

    fn fresh_retries(&self) -> f64 {
        self.retries.0 as f64
    }
}

struct OpenRetries<'a> {
    rule: &'a Concurrent,
    in_flight: u64,
    retries: u64,
}

impl Account for OpenRetries<'_> {
    fn attempt_sent(&mut self) {
        self.in_flight += 1;
    }

    fn attempt_ended(&mut self) {
        self.in_flight -= 1;
    }

    fn pay(&mut self, _: Nanos, _: Status) -> bool {
        let allowed = self
            .rule
            .retries
            .0
            .max((self.in_flight as f64 * self.rule.ratio.0) as u64);
        let affordable = self.retries < allowed;
        if affordable {
            self.retries += 1;
        }
        affordable
    }

    fn retry_ended(&mut self) {
        self.retries -= 1;
    }
}
