//! What a program gives a scenario that no file can hold.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::sources::locate;
use crate::logs::Source;
use crate::policy::Factory;
use crate::trial::Script;

/// The row of a whole program, which starts its own calls.
pub(crate) const PROGRAM_ROW: &str = "program";

#[derive(Clone, Debug, Default)]
pub(crate) struct Attachments {
    /// Policies written in Rust, by name.
    pub policies: IndexMap<String, Factory>,
    /// The rows that a program drives, by name: the script of each trial, at each point that has any.
    pub driven: IndexMap<String, Vec<Scripts>>,
    /// Logs and other systems' configuration in memory, by the name that the scenario gives.
    pub files: IndexMap<String, Arc<[u8]>>,
    /// Whether those are all that it may read, as for a scenario that came in a link.
    pub is_sealed: bool,
}

impl Attachments {
    /// Where the file is that a scenario in `folder` calls `name`.
    pub fn source(&self, folder: &Path, name: &str) -> Source {
        match self.files.get(name) {
            Some(bytes) => Source::Memory {
                name: name.to_owned(),
                bytes: bytes.clone(),
            },
            None if self.is_sealed => Source::Withheld(name.to_owned()),
            None => Source::File(locate(name, folder)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Scripts {
    /// The point of the sweep, as JSON.
    pub point: Value,
    pub by_trial: Arc<[Script]>,
}
