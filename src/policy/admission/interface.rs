//! What every admission control does.

use crate::engine::{Random, Seed};
use crate::protocol::Response;
use crate::settings::Checked;
use crate::units::{Cost, Nanos};
use std::fmt::Debug;

pub(crate) trait AdmissionControl {
    /// When an attempt of this cost may go; [`Nanos::NEVER`] if that depends on an answer.
    fn ready_at(&mut self, now: Nanos, _cost: &Cost) -> Nanos {
        now
    }

    /// Whether an attempt that is ready fails without being sent.
    fn refuses(&mut self, _now: Nanos, _is_retry: bool, _random: &mut Random) -> bool {
        false
    }

    /// The attempt is sent.
    fn on_send(&mut self, _now: Nanos, _cost: &Cost) {}

    /// An attempt that passed has ended.
    fn on_response(&mut self, _now: Nanos, _feedback: &Feedback) {}
}

pub(crate) trait ControlMaker: Debug + Send + Sync {
    /// `seed` is this control's own.
    fn control(&self, seed: Seed) -> Box<dyn AdmissionControl + '_>;

    fn audience(&self) -> Audience {
        Audience::Everyone
    }

    /// How long an attempt that must pass it may be in line.
    fn max_wait(&self) -> Option<Nanos> {
        None
    }
}

/// Which attempts must pass a control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    Everyone,
    Retries,
}

/// How an attempt ended.
pub(crate) struct Feedback<'a> {
    /// `None` if the attempt was called off, which says nothing about the server.
    pub response: Option<&'a Response>,
    /// Whether the answer is one that the policy retries.
    pub failed: bool,
    pub sent: Nanos,
    /// What the client expected it to cost, when it was sent.
    pub cost: &'a Cost,
    /// What a success has shown it to cost.
    pub true_cost: Option<&'a Cost>,
    /// How long its call now waits, or was asked to.
    pub wait: Nanos,
}

/// A way to learn from answers.
pub(crate) trait AdaptiveMethod {
    fn learner(&self) -> Box<dyn AdmissionControl + '_>;

    fn describe(&self) -> String;

    /// Whether it learns from the limits that a server advertises.
    fn needs_advertising(&self) -> bool {
        false
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}
