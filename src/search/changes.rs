//! New values for keys of a scenario's policies and servers.

use indexmap::IndexMap;
use serde_json::Value;

use crate::interop::Format;
use crate::scenario::{Document, KeyPath, Override};
use crate::settings::write;

/// A new value for one whole key.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Change {
    /// The table of a policy or a server.
    pub table: KeyPath,
    /// The keys that lead from there, such as `pool` and `max_wait`.
    pub keys: Vec<String>,
    /// Null if the table has no such key.
    pub old: Value,
    /// Null removes the key.
    pub new: Value,
}

impl Change {
    pub fn path(&self) -> KeyPath {
        self.table.below(&self.keys)
    }

    pub fn is_of(&self, key: &str) -> bool {
        self.keys[0] == key
    }

    /// Whether it is to a limit of `[server]`, or to its `Retry-After`.
    pub fn is_of_the_limiter(&self) -> bool {
        self.table.keys() == ["server"] && (self.is_of("limit") || self.is_of("retry_after"))
    }

    /// Whether a config of this `format` can make it.
    pub fn suits(&self, format: Format) -> bool {
        format.can_express(&self.keys[0], &self.new)
    }

    /// Whether both set the same key, or one sets a table that holds the other's.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.table == other.table && self.keys.iter().zip(&other.keys).all(|(a, b)| a == b)
    }
}

/// The overrides that make `changes` in `document`. `clients` is the name of the workload's policy.
///
/// Other traffic keeps the policy that it has, even if the workload has the same one.
pub(super) fn overrides_of(
    changes: &[Change],
    document: &Document,
    clients: &str,
) -> Vec<Override> {
    let set = |path: KeyPath, value: &Value| Override::replacing(path, &Value::Null, Some(value));
    let mut overrides = Vec::new();
    for (name, group) in &document.background {
        let own = group.policy.as_ref().and_then(Value::as_str);
        if let Some(own) = own.filter(|own| {
            changes
                .iter()
                .any(|change| change.table.policy() == Some(own))
        }) {
            overrides.push(set(
                KeyPath::of(["background", name, "policy"]),
                &write(&document.policy[own]),
            ));
        }
    }
    // A server with no policy of its own has the workload's, so a change to it starts from that one.
    for (path, _) in document
        .servers()
        .filter(|(_, server)| server.policy.is_none())
    {
        let table = KeyPath::of(path).child("policy");
        if changes.iter().any(|change| change.table.is_within(&table)) {
            overrides.push(set(table, &clients.into()));
        }
    }
    // Of several changes to one key, only the last counts.
    let last: IndexMap<KeyPath, &Change> = changes
        .iter()
        .map(|change| (change.path(), change))
        .collect();
    let replace = |(path, change): (KeyPath, &Change)| {
        Override::replacing(
            path,
            &change.old,
            Some(&change.new).filter(|new| !new.is_null()),
        )
    };
    overrides.extend(last.into_iter().map(replace));
    overrides
}
