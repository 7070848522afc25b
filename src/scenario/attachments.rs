//! What a program gives a scenario that no file can hold.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use crate::policy::Factory;
use crate::trial::Script;

#[derive(Clone, Debug, Default)]
pub(crate) struct Attachments {
    /// Policies written in Rust, by name.
    pub policies: IndexMap<String, Factory>,
    /// The rows that a program drives, by name: the script of each trial, at each point that has any.
    pub driven: IndexMap<String, Vec<Scripts>>,
    /// Logs in memory, by the name that `file` gives.
    pub logs: IndexMap<String, Arc<[u8]>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Scripts {
    /// The point of the sweep, as JSON.
    pub point: Value,
    pub by_trial: Arc<[Script]>,
}
