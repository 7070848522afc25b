//! How overrides meet `use`: a policy that starts from another of the scenario's own follows its overrides.

use serde_json::Value;

use super::overrides::{self, KeyPath};
use super::{Scenario, presets, resolve};
use crate::settings::Checked;

/// Whether `table`, or a policy that it wraps, starts from `parent`.
fn starts_from(table: &Value, parent: &str) -> bool {
    table["use"] == parent || (table["wraps"].is_object() && starts_from(&table["wraps"], parent))
}

impl Scenario {
    fn heirs(&self, parent: &str) -> impl Iterator<Item = (&String, &Value)> {
        let written = self.written["policy"]
            .as_object()
            .filter(|policies| policies.contains_key(parent));
        written
            .into_iter()
            .flatten()
            .filter(move |(name, table)| *name != parent && starts_from(table, parent))
    }

    /// Builds the heirs of `parent` again from its table in `tree`, each with its own overrides on top.
    pub(super) fn update_heirs(&self, tree: &mut Value, parent: &str) -> Checked {
        for (name, written) in self.heirs(parent) {
            tree["policy"][name] = written.clone();
            resolve::references(tree)?;
            for (path, value) in &self.edits {
                path.within(name, &self.compared())
                    .map_or(Ok(()), |path| overrides::apply(tree, &path, value))?;
            }
            self.update_heirs(tree, name)?;
        }
        Ok(())
    }

    /// Warnings where an override is undone by a sweep, or undoes more than it seems to.
    fn doubts_about_overrides(&self) -> Vec<String> {
        let keys = self.tree["vary"]
            .as_object()
            .into_iter()
            .flat_map(|sweep| sweep.keys());
        let varied: Vec<_> = keys
            .flat_map(|key| KeyPath::parse_all(key, &self.tree).unwrap_or_default())
            .collect();
        let variants = || {
            self.tree["variant"]
                .as_object()
                .into_iter()
                .flat_map(|variants| variants.values())
        };
        let edited = || self.edits.iter().map(|(path, _)| path);
        let is_swept = |path: &&KeyPath| {
            varied.iter().any(|other| other.overlaps(path))
                || variants().any(|variant| path.find(variant).is_some())
        };
        let mut doubts: Vec<_> = edited()
            .filter(is_swept)
            .map(|path| format!("{path}: the sweep sets this too, and comes after --set"))
            .collect();
        for (index, path) in edited().chain(&varied).enumerate() {
            let Some(table) = path.table_of_use() else {
                continue;
            };
            let written = table
                .find(&self.written)
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(|keys| keys.keys());
            let earlier = edited()
                .take(index)
                .filter(|earlier| earlier.overlaps(&table))
                .map(KeyPath::to_string);
            let dropped: Vec<_> = written
                .filter(|key| !matches!(key.as_str(), "use" | "limit"))
                .cloned()
                .chain(earlier)
                .collect();
            doubts.extend((!dropped.is_empty()).then(|| {
                format!(
                    "{path}: the preset replaces the whole table, and so drops {}",
                    dropped.join(", ")
                )
            }));
        }
        doubts
    }

    /// Warnings about how policies and overrides combine.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let mut doubts = self.doubts_about_overrides();
        for (name, table) in self.written["policy"].as_object().into_iter().flatten() {
            let has_own_waits = ["use", "backoff", "description", "custom"]
                .iter()
                .any(|key| table.get(key).is_some());
            if !has_own_waits
                && presets::policy(name)
                    .is_some_and(|preset| preset.get("backoff").or(preset.get("use")).is_some())
            {
                doubts.push(format!("policy.{name}: takes nothing from the preset of that name; to start from it, add `use = \"{name}\"`"));
            }
        }
        for key in self.tree["vary"]
            .as_object()
            .into_iter()
            .flat_map(|sweep| sweep.keys())
        {
            let paths = KeyPath::parse_all(key, &self.tree).unwrap_or_default();
            let varied: Vec<_> = paths.iter().filter_map(KeyPath::policy).collect();
            let is_left_out =
                |heir: &&String| !varied.contains(&heir.as_str()) && self.compared().contains(heir);
            if let Some(heir) = varied
                .iter()
                .flat_map(|parent| self.heirs(parent))
                .map(|(heir, _)| heir)
                .find(is_left_out)
            {
                doubts.push(format!("vary.{key}: a sweep does not follow `use` to policy `{heir}`; vary `policy.*`, or join both keys with `+`"));
            }
        }
        doubts
    }
}
