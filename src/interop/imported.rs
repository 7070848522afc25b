//! One policy of a config, with what the config says beyond it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::{Field, Parsed, is_same_key};
use crate::units::Nanos;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Imported {
    /// As `[policy.NAME]` would have it.
    pub policy: Value,
    /// The paths of the fields that bear on retries, and that the policy does not have.
    pub not_simulated: Vec<String>,
    /// Sentences on how it was read, where a user might expect something else. They name no host, since links carry them.
    pub notes: Vec<String>,
}

impl Imported {
    pub(super) fn new() -> Self {
        Self {
            // A proxy or a library goes by the status alone.
            policy: json!({ "attempts": 1, "retry_too_large": true }),
            not_simulated: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub(super) fn leave_out(&mut self, path: String) {
        if !self.not_simulated.contains(&path) {
            self.not_simulated.push(path);
        }
    }

    /// Leaves out every field of `table` but the `known`: those that are read, and those that have no bearing on retries.
    /// So a field that is new or misspelt is named too. Each item of `known` has names with spaces between them.
    pub(super) fn leave_out_others(&mut self, table: &Field, known: &[&str]) -> Parsed<()> {
        table.read("a table", Value::as_object)?;
        for (key, field) in table.entries() {
            let mut names = known.iter().flat_map(|names| names.split_whitespace());
            let is_empty = !field.is_set() || *field.value == json!([]);
            if !is_empty && !names.any(|name| is_same_key(name, key)) {
                self.leave_out(field.path);
            }
        }
        Ok(())
    }

    /// A duration of zero turns the key off.
    pub(super) fn set_duration(&mut self, key: &str, duration: Option<Nanos>) {
        if let Some(duration) = duration.filter(|duration| !duration.is_zero()) {
            self.policy[key] = json!(duration);
        }
    }

    /// Proxies and gRPC cut a call short when its time is up.
    pub(super) fn set_deadline(&mut self, deadline: Option<Nanos>) {
        self.set_duration("deadline", deadline);
        if self.policy.get("deadline").is_some() {
            self.policy["deadline_check"] = "interrupt".into();
        }
    }
}
