//! The settings in which one scenario differs from another.

use serde::Serialize;
use serde_json::Value;

use super::edit::edits::ASSUMED;
use super::edit::incident::is_of_an_incident;
use super::edit::key_path::key_of;
use super::edit::rewriting::difference::{KeyDifference, differences};
use super::edit::rewriting::toml_tree::as_typed;
use super::read::sources::{file_name, rename_logs};

/// One key, with each value as `--set` would take it. `None` means that the key is not set.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SettingChange {
    /// Its dotted path.
    pub key: String,
    /// Its value before.
    pub old: Option<String>,
    /// Its value after.
    pub new: Option<String>,
    /// Whether it changes the faults or the traffic, and not the design.
    #[serde(skip)]
    pub(crate) changes_the_test: bool,
}

/// Between two scenarios that have every preset, config and default written out. Names and descriptions do not count.
pub(crate) fn setting_changes(trees: [&Value; 2]) -> Vec<SettingChange> {
    // Two checkouts have the same log in different folders.
    let [old, new] = trees.map(|tree| {
        let mut tree = tree.clone();
        rename_logs(&mut tree, |path| file_name(path).to_string());
        tree
    });
    let is_simulated = |KeyDifference { path, .. }: &KeyDifference| {
        let is_a_label = matches!(&path[..], [.., last] if last == "description")
            || path == &["name"]
            || path == &["server", "name"];
        path[0] != ASSUMED && !is_a_label
    };
    let text = |value: Option<&Value>| value.filter(|value| !value.is_null()).map(as_typed);
    let change = |difference: KeyDifference| SettingChange {
        key: key_of(difference.path.iter().map(String::as_str)),
        changes_the_test: changes_the_test(&difference.path),
        old: text(difference.old),
        new: text(difference.new),
    };
    let changes = differences(&old, &new)
        .into_iter()
        .filter(is_simulated)
        .map(change);
    changes.filter(|change| change.old != change.new).collect()
}

fn changes_the_test(path: &[String]) -> bool {
    match path {
        // Both sides run with the same of these.
        [key] if key == "seed" || key == "trials" => false,
        [variant, _, within @ ..] if variant == "variant" => is_of_an_incident(within),
        _ => is_of_an_incident(path),
    }
}
