use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::interface::{AdmissionControl, ControlMaker, Feedback};
use crate::engine::Seed;
use crate::settings::{Checked, read, setting, write};
use crate::units::{Cost, Nanos, Scope, Whole};

type Permits = Whole<1, 1_000_000_000>;

/// A semaphore, which is written as its table or as its limit alone.
#[derive(Clone, Debug)]
pub(crate) struct Concurrency(pub Semaphore);

/// A semaphore. A plain number is short for its `limit`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short-for" = "limit", "x-keeps-other-keys" = true))]
pub(crate) struct Semaphore {
    /// The most at once.
    pub limit: Permits,
    /// `attempt` lets a slot go while a call waits to retry. `call` holds it until the call ends, as a semaphore around an SDK does.
    #[serde(default)]
    pub hold: Hold,
    /// How long to wait for a slot. The call then gives up without being sent. For ever if left out.
    #[serde(default)]
    pub max_wait: Option<Nanos>,
    /// Who shares one semaphore.
    #[serde(default)]
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Hold {
    #[default]
    Attempt,
    Call,
}

impl Concurrency {
    fn read(value: &Value) -> Checked<Self> {
        if value.is_object() {
            return read(value).map(Self);
        }
        Ok(Self(Semaphore {
            limit: read(value)?,
            hold: Hold::default(),
            max_wait: None,
            scope: Scope::default(),
        }))
    }

    fn write(&self) -> Value {
        let Self(semaphore) = self;
        if semaphore.hold == Hold::default()
            && semaphore.max_wait.is_none()
            && semaphore.scope == Scope::default()
        {
            write(&semaphore.limit)
        } else {
            write(semaphore)
        }
    }
}

setting!(Concurrency, |generator| {
    "anyOf": [generator.subschema_for::<Permits>(), generator.subschema_for::<Semaphore>()]
});

impl Semaphore {
    pub fn describe(&self) -> String {
        let limit = self.limit.0;
        let scope = self.scope.suffix();
        let wait = self.max_wait.map_or(String::new(), |wait| {
            format!(", waiting up to {wait} for a slot")
        });
        match self.hold {
            Hold::Attempt => format!("{limit} in flight{scope}{wait}"),
            Hold::Call => format!("a semaphore of {limit}{scope}, held until the call ends{wait}"),
        }
    }
}

impl ControlMaker for Semaphore {
    fn control(&self, _: Seed) -> Box<dyn AdmissionControl + '_> {
        Box::new(Slots { free: self.limit.0 })
    }

    fn max_wait(&self) -> Option<Nanos> {
        self.max_wait
    }
}

struct Slots {
    free: u64,
}

impl AdmissionControl for Slots {
    fn ready_at(&mut self, now: Nanos, _: &Cost) -> Nanos {
        if self.free > 0 { now } else { Nanos::NEVER }
    }

    fn on_send(&mut self, _: Nanos, _: &Cost) {
        self.free -= 1;
    }

    fn on_response(&mut self, _: Nanos, _: &Feedback) {
        self.free += 1;
    }
}
