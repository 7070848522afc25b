//! What every kind of budget does.

use crate::protocol::Status;
use crate::settings::Checked;
use crate::units::Nanos;

pub(crate) trait BudgetRule {
    fn open(&self) -> Box<dyn Account + '_>;

    fn describe(&self) -> String;

    /// The fewest retries that a fresh budget pays for.
    fn fresh_retries(&self) -> f64;

    /// What it goes on allowing, however few the calls.
    fn free_retries_per_second(&self) -> f64 {
        0.0
    }

    /// What to warn of, if it is gRPC's throttle but for the level at which it stops retrying.
    fn reserve_unlike_grpcs(&self) -> Option<String> {
        None
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}

/// One client's, key's or fleet's balance.
pub(crate) trait Account {
    fn call_started(&mut self, _now: Nanos) {}

    fn attempt_sent(&mut self) {}

    /// The client no longer waits for it. Any retry after it has been paid for by then.
    fn attempt_ended(&mut self) {}

    /// An attempt drew an answer that the policy retries, whether or not a retry follows.
    fn attempt_failed(&mut self) {}

    /// Pays for a retry after `status`, if it can.
    fn pay(&mut self, now: Nanos, status: Status) -> bool;

    /// A retry that was paid for is neither waiting nor in flight any more.
    fn retry_ended(&mut self) {}

    /// `last_retry` is the answer after which the call last paid.
    fn call_ended(&mut self, _now: Nanos, _succeeded: bool, _last_retry: Option<Status>) {}
}
