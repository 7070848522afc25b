//! `[server.change.NAME]`: settings that apply from some time on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::settings::{Checked, Problem};
use crate::units::Nanos;

/// The keys that shape the whole trial, or that are no part of one.
const FIXED_KEYS: [&str; 19] = [
    "key_header",
    "use",
    "description",
    "change",
    "fault",
    "ban",
    "zones",
    "cache",
    "probe",
    "conflict",
    "depends_on",
    "fan_out",
    "pass_through",
    "default_cost",
    "write_cost",
    "success_body",
    "failure_body",
    "reply",
    "api",
];

/// From `at` on, its other keys are laid over the server's.
// `S` is the type whose keys those are.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Change")]
pub(crate) struct Change<S> {
    /// When it is made.
    pub at: Nanos,
    /// Every attempt that is then in a queue gets 503.
    #[serde(default)]
    pub empty_queue: bool,
    #[serde(flatten)]
    #[schemars(with = "S")]
    pub keys: Map<String, Value>,
    #[serde(skip)]
    kind_of_keys: std::marker::PhantomData<S>,
}

impl<S> Change<S> {
    pub(super) fn check(&self) -> Checked {
        match self
            .keys
            .keys()
            .find(|key| FIXED_KEYS.contains(&key.as_str()))
        {
            Some(key) => Err(Problem::at(key, "cannot change during a trial")),
            None => Ok(()),
        }
    }

    pub fn describe(&self) -> String {
        let mut changes: Vec<_> = self.keys.keys().map(String::as_str).collect();
        if self.empty_queue {
            changes.push("an empty queue");
        }
        format!("at {} changes {}", self.at, changes.join(", "))
    }
}
