use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Feedback, Valve, ValveMaker};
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

impl ValveMaker for Pause {
    fn valve(&self) -> Box<dyn Valve + '_> {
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

impl Valve for Paused<'_> {
    fn ready_at(&mut self, _: Nanos, _: &Cost) -> Nanos {
        self.until
    }

    fn hear(&mut self, now: Nanos, feedback: &Feedback) {
        if feedback.response.is_some_and(|response| {
            self.on.map_or(response.reason().is_rejection(), |on| {
                on.contains(response.status())
            })
        }) {
            self.until = self.until.max(now + feedback.wait);
        }
    }
}
