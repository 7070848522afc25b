//! The kinds of retry budget.

mod concurrent;
mod ratio;
mod tokens;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::protocol::Status;
use crate::units::settings::{Checked, kinds};
use crate::units::{Nanos, Scope};

kinds!(Kind: Rule {
    "tokens" => Tokens(tokens::Tokens),
    "ratio" => Ratio(ratio::Ratio),
    "concurrent" => Concurrent(concurrent::Concurrent),
});

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Budget {
    #[serde(flatten)]
    pub rule: Kind,
    /// Who shares one budget.
    #[serde(default)]
    pub scope: Scope,
}

pub(crate) trait Rule {
    fn open(&self) -> Box<dyn Account + '_>;

    fn describe(&self) -> String;

    /// The fewest retries that a fresh budget pays for.
    fn fresh_retries(&self) -> f64;

    fn check(&self) -> Checked {
        Ok(())
    }
}

/// One client's, key's or fleet's balance.
pub(crate) trait Account {
    fn call_started(&mut self, _now: Nanos) {}

    /// An attempt drew an answer that the policy retries, whether or not a retry follows.
    fn attempt_failed(&mut self) {}

    /// Pays for a retry after `status`, if it can.
    fn pay(&mut self, now: Nanos, status: Status) -> bool;

    /// A retry that was paid for is neither waiting nor in flight any more.
    fn retry_ended(&mut self) {}

    /// `last_retry` is the answer after which the call last paid.
    fn call_ended(&mut self, now: Nanos, succeeded: bool, last_retry: Option<Status>);
}
