//! Renaming a policy or a service in a scenario's text, and wherever the text names it.

use serde_json::Value;
use toml_edit::{Key, TableLike};

use super::rewriter::Rewriter;
use super::toml_tree::find_item;
use crate::error::{Error, Result};
use crate::scenario::definition::Scenario;
use crate::scenario::edit::key_path::key_of;
use crate::scenario::plan::Plan;
use crate::scenario::read::presets::Preset;

/// The keys whose text may be the name of a policy.
const REFERENCES: [&str; 4] = ["compare", "use", "wraps", "policy"];

impl Rewriter<'_> {
    pub fn rename_policy(&mut self, name: &str, new_name: &str) -> Result {
        let new_name = new_name.trim();
        let scenario = self.open()?;
        self.policy(name)?;
        if new_name == name {
            return Ok(());
        }
        if scenario.given()["policy"].get(new_name).is_some() {
            return Err(Error::new(format!(
                "there is already a policy named `{new_name}`"
            )));
        }
        let is_written = self.written()?["policy"].get(name).is_some();
        self.define_policy(name)?;
        // A policy with no `use` starts from the preset of its name, so a new name must not change that.
        if self.written()?["policy"][name].get("use").is_none() {
            if Preset::is_a_policy(name) {
                self.write(&["policy", name, "use"], name.into())?;
            } else if Preset::is_a_policy(new_name) {
                self.write(&["policy", name, "use"], false.into())?;
            }
        }
        let renaming = Renaming {
            table: "policy",
            old: name,
            new: new_name,
            is_written,
        };
        self.rename(&renaming, &scenario)
    }

    pub fn rename_service(&mut self, old: &str, new: &str) -> Result {
        let (scenario, new) = (self.open()?, new.trim());
        if scenario.given()["service"].get(new).is_some() && new != old {
            return Err(Error::new(format!(
                "there is already a service named `{new}`"
            )));
        }
        self.rename(
            &Renaming {
                table: "service",
                old,
                new,
                is_written: true,
            },
            &scenario,
        )
    }

    fn rename(&mut self, renaming: &Renaming, before: &Scenario) -> Result {
        let written = self.written()?;
        renaming.apply(self, &written, &[]);
        // A name can collide with a preset's, or stand where no rule finds it.
        let renamed = self.open()?;
        if compile_every_row(before).is_ok() {
            compile_every_row(&renamed)?;
        }
        Ok(())
    }
}

struct Renaming<'a> {
    /// `policy` or `service`.
    table: &'a str,
    old: &'a str,
    new: &'a str,
    /// If not, the old name is a preset's, and whatever starts from that preset still does.
    is_written: bool,
}

impl Renaming<'_> {
    /// Renames it in `value`, which the text has at `path`.
    fn apply(&self, rewriter: &mut Rewriter, value: &Value, path: &[String]) {
        let below = |key: &str| [path, &[key.to_owned()]].concat();
        match value {
            Value::Object(table) => {
                for (key, inner) in table {
                    self.apply(rewriter, inner, &below(key));
                    let is_its_table =
                        path.last().is_some_and(|parent| parent == self.table) && key == self.old;
                    let renamed = if is_its_table {
                        self.new.to_owned()
                    } else {
                        self.in_dotted_keys(key)
                    };
                    let table = find_item(rewriter.document.as_item_mut(), path)
                        .and_then(|item| item.as_table_like_mut());
                    if let Some(table) = table.filter(|_| renamed != *key) {
                        rename_key(table, key, &renamed);
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.apply(rewriter, item, &below(&index.to_string()));
                }
            }
            Value::String(text) => {
                let renamed = match &path[0][..] {
                    "set" | "require" => self.in_dotted_keys(text),
                    _ if text == self.old && self.is_a_reference(path) => self.new.to_owned(),
                    _ => return,
                };
                if let Some(value) = find_item(rewriter.document.as_item_mut(), path)
                    .and_then(|item| item.as_value_mut())
                {
                    let decor = value.decor().clone();
                    *value = renamed.into();
                    *value.decor_mut() = decor;
                }
            }
            _ => {}
        }
    }

    /// Whether the old name at `path` means what is being renamed, rather than a preset or a provider.
    fn is_a_reference(&self, path: &[String]) -> bool {
        let keys: Vec<&str> = path
            .iter()
            .filter(|key| key.parse::<usize>().is_err())
            .flat_map(|key| key.split('.'))
            .collect();
        if self.table == "service" {
            return matches!(
                keys[..],
                [.., "depends_on" | "fallback"]
                    | [.., "depends_on", "service"]
                    | [.., "fallback", "to"]
            );
        }
        let is_a_preset = Preset::policies()
            .iter()
            .any(|preset| preset.name == self.old);
        match keys[..] {
            ["compare"] => true,
            [.., "server", "use"] | [.., "service", _, "use"] => false,
            _ if is_a_preset && path.starts_with(&["policy".to_owned(), self.old.to_owned()]) => {
                false
            }
            [.., last] => self.is_written && REFERENCES.contains(&last),
            [] => false,
        }
    }

    fn in_dotted_keys(&self, text: &str) -> String {
        // Metrics are named `services.NAME.METRIC`.
        let tables = [self.table.to_owned(), format!("{}s", self.table)];
        tables.iter().fold(text.to_owned(), |text, table| {
            let [old, new] = [self.old, self.new].map(|name| key_of([table, name]) + ".");
            text.replace(&old, &new)
        })
    }
}

/// Keeps the key's place, which is the order of a sweep or of the policies, and the comments above it.
fn rename_key(table: &mut dyn TableLike, old: &str, new: &str) {
    let entries: Vec<_> = table
        .iter()
        .filter_map(|(key, _)| table.get_key_value(key))
        .map(|(key, item)| (key.clone(), item.clone()))
        .collect();
    table.clear();
    for (key, item) in entries {
        let key = if key.get() == old {
            Key::new(new).with_leaf_decor(key.leaf_decor().clone())
        } else {
            key
        };
        table.entry_format(&key).or_insert(item);
    }
}

fn compile_every_row(scenario: &Scenario) -> Result {
    let plan = Plan::new(scenario)?;
    for point in plan.points()? {
        let document = plan.at(&point)?;
        for policy in &document.compare {
            plan.model(&document, &point, policy)?;
        }
    }
    Ok(())
}
