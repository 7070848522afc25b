//! Admission controls: the parts of a policy that hold attempts back or refuse them, from state that calls share.

mod aimd;
mod breaker;
mod concurrency;
mod cubic;
mod interface;
mod pace;
mod pacer;
mod pause;
mod remaining;
mod semaphore;
mod throttle;

use std::fmt::Debug;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use breaker::Breaker;
pub(crate) use pace::{Flow, Meter, Pace};
pub(crate) use pacer::Pacer;
pub(crate) use pause::Pause;
pub(crate) use semaphore::{Concurrency, Hold, Semaphore};

use interface::AdaptiveMethod;
pub(crate) use interface::{AdmissionControl, Audience, ControlMaker, Feedback};

use crate::engine::Seed;
use crate::settings::kinds;
use crate::units::Scope;

kinds!(AdaptiveKind: AdaptiveMethod {
    "aimd" => Aimd(aimd::Aimd),
    "cubic" => Cubic(cubic::Cubic),
    "throttle" => Throttle(throttle::Throttle),
    "remaining" => Remaining(remaining::Remaining),
    "concurrency" => Concurrency(concurrency::AdaptiveConcurrency),
});

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Adaptive {
    #[serde(flatten)]
    pub method: AdaptiveKind,
    /// Who learns together.
    #[serde(default)]
    pub scope: Scope,
}

impl ControlMaker for Adaptive {
    fn control(&self, _: Seed) -> Box<dyn AdmissionControl + '_> {
        self.method.learner()
    }
}
