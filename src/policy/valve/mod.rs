//! Valves: the parts of a policy that hold attempts back or refuse them, from state that calls share.

mod aimd;
mod breaker;
mod concurrency;
mod cubic;
mod pace;
mod pause;
mod remaining;
mod throttle;

use std::fmt::Debug;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use breaker::Breaker;
pub(crate) use concurrency::Concurrency;
pub(crate) use pace::{Pace, PaceRate, Pacer};
pub(crate) use pause::Pause;

use crate::engine::Random;
use crate::protocol::Response;
use crate::units::settings::{Checked, kinds};
use crate::units::{Cost, Nanos, Scope};

pub(crate) trait Valve {
    /// When an attempt of this cost may go; [`Nanos::NEVER`] if that depends on an answer.
    fn ready_at(&mut self, now: Nanos, _cost: &Cost) -> Nanos {
        now
    }

    /// Whether an attempt that is ready fails without being sent.
    fn refuses(&mut self, _now: Nanos, _is_retry: bool, _random: &mut Random) -> bool {
        false
    }

    /// The attempt is sent.
    fn pass(&mut self, _now: Nanos, _cost: &Cost) {}

    /// An attempt that passed has ended.
    fn hear(&mut self, _now: Nanos, _feedback: &Feedback) {}
}

pub(crate) trait ValveMaker: Debug + Send + Sync {
    fn valve(&self) -> Box<dyn Valve + '_>;
}

/// How an attempt ended.
pub(crate) struct Feedback<'a> {
    /// `None` if the attempt was called off, which says nothing about the server.
    pub response: Option<&'a Response>,
    /// Whether the answer is one that the policy retries.
    pub failed: bool,
    pub sent: Nanos,
    pub cost: &'a Cost,
    /// How long its call now waits, or was asked to.
    pub wait: Nanos,
}

kinds!(Kind: Method {
    "aimd" => Aimd(aimd::Aimd),
    "cubic" => Cubic(cubic::Cubic),
    "throttle" => Throttle(throttle::Throttle),
    "remaining" => Remaining(remaining::Remaining),
});

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Adaptive {
    #[serde(flatten)]
    pub method: Kind,
    /// Who learns together.
    #[serde(default)]
    pub scope: Scope,
}

/// A way to learn from answers.
pub(crate) trait Method {
    fn learner(&self) -> Box<dyn Valve + '_>;

    fn describe(&self) -> String;

    /// Whether it learns from the limits that a server advertises.
    fn needs_advertising(&self) -> bool {
        false
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}

impl ValveMaker for Adaptive {
    fn valve(&self) -> Box<dyn Valve + '_> {
        self.method.learner()
    }
}
