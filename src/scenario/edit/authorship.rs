//! Whether a policy's setting is the user's own, or only came with a preset. Warnings are about the former.

use std::sync::LazyLock;

use indexmap::IndexSet;
use serde_json::Value;

use super::draft::Draft;
use super::key_path::KeyPath;
use crate::policy::Policy;
use crate::scenario::definition::Scenario;
use crate::scenario::read::configs::is_config;
use crate::scenario::read::presets::Preset;
use crate::settings::{read, write};

/// Past this, a chain of `use` has been refused already.
const DEEPEST: usize = 64;

#[derive(Debug)]
pub(crate) struct Authorship {
    /// The file, before any preset is worked in.
    file: Value,
    /// Each key that the flags, the sweep or the variants set. Thousands of variants often set the same few.
    overridden: IndexSet<KeyPath>,
}

impl Authorship {
    pub(crate) fn of(draft: &Draft) -> Self {
        let overrides = draft.overrides().cloned().chain(draft.sweep_overrides());
        Self {
            file: draft.resolved.own_keys.clone(),
            overridden: overrides
                .flat_map(|edit| edit.changes)
                .flat_map(|change| change.path.leaves_of(&change.value))
                .collect(),
        }
    }

    /// Whether the user gave the dotted `key` to the policy whose table is at `path`, or to one that it wraps.
    pub fn has_chosen(&self, path: &[&str], key: &str) -> bool {
        let table = KeyPath::of([path[0]]).below(&path[1..]);
        let keys: Vec<&str> = key.split('.').collect();
        self.is_given_at(&table, &keys, DEEPEST)
    }

    fn is_given_at(&self, table: &KeyPath, keys: &[&str], depth_left: usize) -> bool {
        let Some(depth_left) = depth_left.checked_sub(1) else {
            return false;
        };
        let in_policy = |name: &str| {
            let named = KeyPath::of(["policy", name]);
            named != *table && self.is_given_at(&named, keys, depth_left)
        };
        let path = table.below(keys);
        let within_wraps = table.child("wraps").below(keys);
        let is_this_key = |key: &KeyPath| key.is_within(&path) || key.is_within(&within_wraps);
        if self.overridden.iter().any(is_this_key) {
            return true;
        }
        // Most keys of a config's policy are its tool's defaults, which the user did not choose.
        if table.policy().is_some_and(is_config) {
            return false;
        }
        match table
            .keys()
            .iter()
            .try_fold(&self.file, |node, key| node.get(key))
        {
            Some(Value::String(name)) => in_policy(name),
            Some(own @ Value::Object(_)) => {
                let is_in_the_table = keys
                    .iter()
                    .try_fold(own, |node, key| node.get(key))
                    .is_some();
                (is_in_the_table && !self.is_a_saved_preset(table, keys[0], own))
                    || own["use"].as_str().is_some_and(in_policy)
                    || self.is_given_at(&table.child("wraps"), keys, depth_left)
            }
            _ => false,
        }
    }

    /// A saved result has every policy written out, so there only a block's value shows that it came with a preset.
    fn is_a_saved_preset(&self, table: &KeyPath, block: &str, own: &Value) -> bool {
        static PRESETS: LazyLock<Vec<Value>> = LazyLock::new(|| {
            let presets = Preset::policies().into_iter();
            presets
                .flat_map(|preset| Scenario::table_of_preset(preset.name))
                .collect()
        });
        let is_written_out = table
            .policy()
            .is_some_and(|name| self.file["policy"][name]["use"] == false);
        if !is_written_out {
            return false;
        }
        let own = read::<Policy>(own).map_or(Value::Null, |policy| write(&policy));
        PRESETS.iter().any(|preset| preset[block] == own[block])
    }
}
