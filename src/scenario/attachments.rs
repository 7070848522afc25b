//! What a program gives a scenario that no file can hold.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::policy::Factory;

#[derive(Clone, Debug, Default)]
pub(crate) struct Attachments {
    /// Policies written in Rust, by name.
    pub policies: IndexMap<String, Factory>,
    /// Logs in memory, by the name that `file` gives.
    pub logs: IndexMap<String, Arc<[u8]>>,
}
