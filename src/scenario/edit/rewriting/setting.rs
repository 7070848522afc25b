//! Rewriting one setting, so that the text comes to mean what `--set` would make of it.

use serde_json::{Value, json};

use super::difference::{Difference, differences};
use super::rewriter::Rewriter;
use super::toml_tree::{copy, find, to_toml};
use crate::error::{Error, Result};
use crate::scenario::edit::key_path::key_of;
use crate::scenario::read::origin::parse_value;

/// Writing one key can uncover a preset's, or replace a whole draw. Each round fixes what the last one changed by mistake.
const MOST_ROUNDS: usize = 4;

impl Rewriter<'_> {
    pub fn set(&mut self, path: &[String], typed: &str) -> Result {
        let keys: Vec<&str> = path.iter().map(String::as_str).collect();
        let key = key_of(keys.iter().copied());
        let value = parse_value(typed)
            .map_err(|problem| Error::new(format!("{key}: {}", problem.message)))?;
        match keys[..] {
            [] => Err(Error::new("no key is given")),
            // No override reaches these, and no preset gives them.
            [
                "format" | "compare" | "set" | "assumed" | "vary" | "variant",
                ..,
            ]
            | ["policy"]
            | ["policy", _] => {
                if value == false {
                    self.remove(path);
                    return Ok(());
                }
                self.write(&keys, value)
            }
            // Choosing another preset starts its table afresh.
            [ref table @ .., "use"] if !table.iter().any(|key| key.parse::<usize>().is_ok()) => {
                if let ["policy", name, ..] = table {
                    self.define_policy(name)?;
                }
                self.write(table, json!({ "use": value }))
            }
            _ => self.set_as_an_override(path, &key, typed, &value),
        }
    }

    fn set_as_an_override(
        &mut self,
        path: &[String],
        key: &str,
        typed: &str,
        value: &Value,
    ) -> Result {
        let mut overridden = self.open()?;
        overridden.set(key, typed)?;
        let wanted = overridden.given();

        let mut in_place = self.clone();
        if in_place.write_in_place(path, wanted).unwrap_or(false) {
            *self = in_place;
            return Ok(());
        }
        // The file's `set` has the last word on this key, or another policy would change with it.
        if wanted["vary"].get(key).is_none() {
            self.remove(&["vary".to_owned(), key.to_owned()]);
        }
        let mut settings = self.open()?.draft.settings;
        settings.retain(|setting| setting.split('=').next().map(str::trim) != Some(key));
        settings.push(format!("{key}={}", to_toml(value)?));
        self.write(&["set"], json!(settings))
    }

    /// Whether the text can be made to mean `wanted` by changing the table that `path` is in.
    fn write_in_place(&mut self, path: &[String], wanted: &Value) -> Result<bool> {
        let table = match path {
            [block, name, ..] if block == "policy" => {
                self.define_policy(name)?;
                &path[..2]
            }
            _ => &path[..1],
        };
        // A policy that starts from this one differs too, but follows by itself.
        let is_to_write = |difference: &&Difference| {
            difference.path.starts_with(table)
                || ["vary", "assumed"].contains(&difference.path[0].as_str())
        };
        for _ in 0..MOST_ROUNDS {
            let scenario = self.open()?;
            let mut left = differences(scenario.given(), wanted);
            // A policy loses its preset's description as soon as it is changed.
            left.retain(|difference| {
                difference.path == path
                    || difference
                        .path
                        .last()
                        .is_none_or(|key| key != "description")
            });
            if left.is_empty() {
                return Ok(true);
            }
            for difference in left.iter().filter(is_to_write) {
                let is_removed =
                    find(wanted, &difference.path).is_none() && self.remove(&difference.path);
                if !is_removed {
                    copy(self.document.as_item_mut(), wanted, &difference.path)?;
                }
            }
        }
        Ok(false)
    }

    /// Takes the key out of the text, which leaves it to its preset or its default.
    pub fn reset(&mut self, path: &[String]) -> Result {
        let key = key_of(path.iter().map(String::as_str));
        let mut settings = self.open()?.draft.settings;
        let count = settings.len();
        settings.retain(|setting| setting.split('=').next().map(str::trim) != Some(&key));
        if settings.len() < count {
            return self.write(&["set"], json!(settings));
        }
        if self.remove(path) {
            return Ok(());
        }
        self.set(path, "false")
    }

    pub fn vary(&mut self, key: &str, values: &str) -> Result {
        let mut varied = self.open()?;
        varied.vary(key, values)?.points()?;
        let key = key.trim();
        self.remove(&["vary".to_owned(), key.to_owned()]);
        self.write(&["vary", key], varied.given()["vary"][key].clone())
    }
}
