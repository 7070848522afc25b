use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdmissionControl, ControlMaker, Feedback};
use crate::engine::Seed;
use crate::protocol::Statuses;
use crate::units::{Cost, Nanos, Scope};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pause {
    /// Who waits with the rejected call.
    pub scope: Scope,
    /// The answers that start a pause. Every rejection if left out.
    on: Option<Statuses>,
}

impl ControlMaker for Pause {
    fn control(&self, _: Seed) -> Box<dyn AdmissionControl + '_> {
        Box::new(Paused {
            on: self.on.as_ref(),
            until: Nanos::ZERO,
        })
    }
}

struct Paused<'a> {
    on: Option<&'a Statuses>,
    until: Nanos,
}

impl AdmissionControl for Paused<'_> {
    fn ready_at(&mut self, _: Nanos, _: &Cost) -> Nanos {
        self.until
    }

    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        let Some(response) = feedback.response else {
            return;
        };
        let starts_a_pause = match self.on {
            Some(on) => on.contains(response.status()),
            None => response.reason().is_rejection(),
        };
        if starts_a_pause {
            self.until = self.until.max(now + feedback.wait);
        }
    }
}
