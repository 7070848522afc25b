//! The scenario as a result records it.
//!
//! Every point of a sweep is resolved from this record, so a saved result runs again to the same figures.

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::scenario::edit::draft::Draft;
use crate::scenario::edit::edits::{VARIANT, ValueChange};
use crate::scenario::edit::key_path::KeyPath;
use crate::scenario::edit::preset_choice::has_use;
use crate::scenario::edit::resolve::{BLOCKS, server_paths};
use crate::scenario::read::document::Document;
use crate::settings::{mark_written_out, write};

/// `document` with every default written out, and without the policies that nothing uses.
///
/// Writing a table out cuts its tie to the policy or preset that it starts from. So where the sweep must follow
/// such a tie, those tables are kept as they were written, and their overrides go under `set`.
pub(super) fn record(document: &mut Document, draft: &Draft) -> Value {
    let used = used_policies(document, draft);
    document.policy.retain(|name, _| used.contains(name));
    document.assumed.retain(|key, _| {
        let paths = KeyPath::parse_all(key, &draft.resolved.policies).unwrap_or_default();
        let mut policies = paths.iter().filter_map(KeyPath::policy);
        policies.all(|name| used.contains(name))
    });
    let mut tree = write(document);
    mark_written_out(&mut tree);
    let tied = tied_blocks(draft);
    if tied.is_empty() {
        return tree;
    }
    for block in &tied {
        tree[block] = draft.written.get(block).cloned().unwrap_or(json!({}));
    }
    let is_defined = |name: &str| {
        tree["policy"].get(name).is_some() || document.compare.iter().any(|own| own == name)
    };
    let is_kept = |change: &&ValueChange| {
        tied.contains(change.path.first()) && change.path.policy().is_none_or(is_defined)
    };
    let mut settings = Vec::new();
    for edit in draft.overrides() {
        let kept: Vec<&ValueChange> = edit.changes.iter().filter(is_kept).collect();
        for alike in kept.chunk_by(|a, b| a.value == b.value) {
            settings.push(setting(
                alike.iter().map(|change| &change.path),
                &alike[0].value,
            ));
        }
    }
    if !settings.is_empty() {
        tree["set"] = settings.into();
    }
    tree
}

/// As `--set` takes it.
fn setting<'p>(paths: impl IntoIterator<Item = &'p KeyPath>, value: &Value) -> String {
    let keys: Vec<String> = paths.into_iter().map(KeyPath::to_string).collect();
    let value =
        toml::Value::try_from(value).map_or_else(|_| value.to_string(), |value| value.to_string());
    format!("{}={value}", keys.join("+"))
}

/// The top-level tables in which the sweep changes what something starts from.
fn tied_blocks(draft: &Draft) -> IndexSet<&'static str> {
    let inheritances = &draft.resolved.inheritances;
    let mut tied = IndexSet::new();
    for edit in draft.sweep_overrides() {
        for (block, copy) in inheritances {
            let is_followed = |change: &ValueChange| {
                change.path.policy() == Some(&copy.parent)
                    && !edit.repeats_in(change, &copy.children)
            };
            if edit.changes.iter().any(is_followed) {
                tied.insert(*block);
            }
        }
        let needs_its_preset = |change: &&ValueChange| {
            has_use(&change.value) || changes_a_providers_limit(change, draft)
        };
        for change in edit.changes.iter().filter(needs_its_preset) {
            tied.extend(
                BLOCKS
                    .iter()
                    .chain(&["policy"])
                    .filter(|block| **block == change.path.first()),
            );
        }
    }
    // As written, such a table needs the policies that it names.
    if inheritances.iter().any(|(block, _)| tied.contains(block)) {
        tied.insert("policy");
    }
    tied
}

/// The provider's other limits may then follow it.
fn changes_a_providers_limit(change: &ValueChange, draft: &Draft) -> bool {
    let changed = change.path.leaves_of(&change.value);
    server_paths(&draft.resolved.tree).iter().any(|server| {
        let provider = server.child("use").find(&draft.resolved.own_keys);
        let limits = server.child("limit");
        provider.is_some_and(Value::is_string) && changed.iter().any(|path| path.overlaps(&limits))
    })
}

/// The compared policies, and those that anything in use names.
fn used_policies(document: &Document, draft: &Draft) -> IndexSet<String> {
    let tree = &draft.resolved.tree;
    let mut words = IndexSet::new();
    for block in ["server", "service", "background", "vary", VARIANT] {
        collect_words(&tree[block], &mut words);
    }
    let is_in_a_path = |name: &str, words: &IndexSet<&str>| {
        words
            .iter()
            .any(|word| word.starts_with("policy.") && word.contains(name))
    };
    let is_varied = |name: &str| document.vary.keys().any(|key| key.contains(name));
    let mut used = IndexSet::new();
    let mut found = document.compare.clone();
    loop {
        for name in found {
            for key in ["wraps", "fallback", "mix"] {
                collect_words(&tree["policy"][&name][key], &mut words);
            }
            used.insert(name);
        }
        let is_named = |name: &&String| {
            words.contains(name.as_str()) || is_varied(name) || is_in_a_path(name, &words)
        };
        found = document
            .policy
            .keys()
            .filter(|name| !used.contains(*name))
            .filter(is_named)
            .cloned()
            .collect();
        if found.is_empty() {
            return used;
        }
    }
}

/// Every key and every text in `value`.
fn collect_words<'v>(value: &'v Value, words: &mut IndexSet<&'v str>) {
    match value {
        Value::String(text) => {
            words.insert(text);
        }
        Value::Array(items) => {
            for item in items {
                collect_words(item, words);
            }
        }
        Value::Object(table) => {
            for (key, item) in table {
                words.insert(key);
                collect_words(item, words);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
