//! Finding one policy of a scenario, wherever it is named.

use super::definition::Scenario;
use crate::scenario::edit::edits::{Edit, ValueChange};
use crate::scenario::edit::key_path::KeyPath;
use crate::scenario::edit::sweep::VariedKey;
use crate::scenario::read::configs::{is_config, policies_in};
use crate::scenario::read::presets::Preset;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::settings::{Problem, write};

impl Scenario {
    /// The policies that a config such as `mesh.yaml` or `mesh.yaml#cart` stands for, by the names that [`Self::compare`] takes.
    ///
    /// `None` if `name` is not that of a config.
    pub fn policies_in_config(name: &str) -> Result<Option<Vec<String>>> {
        policies_in(name)
    }

    /// Defines the preset or the file `name` as a policy, so that overrides reach it wherever it is named.
    pub fn define(&mut self, name: &str) -> Result<&mut Self> {
        let name = &*self.policy_name(name);
        if is_config(name) {
            self.import_configs_in(&name.into(), "use")?;
        } else if self.draft.written["policy"].get(name).is_none() {
            let compared = self.compared().to_vec();
            // This gives the usual error for an unknown name.
            self.clone().compare([name])?;
            self.draft.define_policy(name, json!({ "use": name }));
            self.draft
                .push([Edit::Compare(compared)])
                .map_err(|problem| Error::new(problem.message))?;
        }
        Ok(self)
    }

    /// Whether a server or service names this policy of the scenario's own for its calls to dependencies, in any variant.
    pub fn is_named_by_a_server(&self, name: &str) -> bool {
        let name = &*self.policy_name(name);
        let is_named_in = |change: &ValueChange| {
            let is_a_server = matches!(change.path.first(), "server" | "service");
            is_a_server
                && change
                    .path
                    .keys()
                    .last()
                    .is_some_and(|key| names_policy(name, key, &change.value))
        };
        let of_variants = self.draft.variant_overrides();
        self.document()
            .is_ok_and(|document| document.has_a_server_that_names(name))
            || of_variants
                .iter()
                .flat_map(|edit| &edit.changes)
                .any(is_named_in)
    }

    /// The first compared policy, if it is a mix that has the policy of this `name` in it.
    pub fn mix_with(&self, name: &str) -> Option<String> {
        let first = &self.compared()[0];
        self.given()["policy"][first]["mix"]
            .get(name)
            .map(|_| first.clone())
    }

    /// Ends the sweep. Each key keeps the scenario's own value, or with none takes its last, which is usually the hardest.
    /// Returns those values.
    pub(crate) fn settle_sweep(&mut self) -> Result<Vec<String>> {
        let varied: Vec<_> = self
            .draft
            .entries("vary")
            .map(|(key, values)| (key.clone(), values.clone()))
            .collect();
        let mut settled = Vec::new();
        for (key, values) in varied {
            let blame = |problem: Problem| Error::new(format!("vary.{key}: {}", problem.message));
            let resolved = &self.draft.resolved;
            let paths = KeyPath::parse_all(&key, &resolved.policies).map_err(blame)?;
            // A policy stays as it is written, since that is what is being worked on.
            if paths.iter().any(|path| path.policy().is_some()) {
                continue;
            }
            let last = VariedKey::read(&key, &values).map_err(blame)?.values.pop();
            if let Some(value) = paths[0].find(&resolved.tree).cloned().or(last) {
                self.set_value(&key, &value, &format!("`vary.{key}`"))
                    .map_err(blame)?;
                settled.push(format!("{key} = {value}"));
            }
        }
        self.clear_sweep();
        Ok(settled)
    }

    /// With every default written out.
    pub(crate) fn table_of_preset(name: &str) -> Result<Value> {
        let preset = Preset::find(&Preset::policies(), "policy", name).map_err(Error::new)?;
        let document = Self::blank("").compare([preset.name])?.document()?;
        Ok(write(&document.policy[preset.name]))
    }
}

/// Whether a `policy` key has this `name`, in the `value` under `key` or anywhere below it.
fn names_policy(name: &str, key: &str, value: &Value) -> bool {
    match value {
        Value::Object(table) => table
            .iter()
            .any(|(key, inner)| names_policy(name, key, inner)),
        Value::Array(items) => items.iter().any(|item| names_policy(name, "", item)),
        _ => key == "policy" && value == name,
    }
}
