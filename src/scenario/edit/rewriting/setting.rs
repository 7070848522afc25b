//! Rewriting one setting, so that the text comes to mean what `--set` would make of it.

use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::difference::differences;
use super::rewriter::Rewriter;
use super::toml_tree::{copy, find, find_item, to_toml};
use crate::error::{Error, Result};
use crate::scenario::edit::key_path::key_of;
use crate::scenario::edit::merge::replaces_whole;
use crate::scenario::plan::Plan;
use crate::scenario::read::origin::parse_value;
use crate::scenario::read::schema;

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
        let is_to_write = |key: &&Vec<String>| {
            key.starts_with(table) || ["vary", "assumed"].contains(&key[0].as_str())
        };
        // Removals come first, since each may uncover a preset's key, which must then be set to `false`.
        for key in self
            .keys_that_differ(wanted, path)?
            .iter()
            .filter(is_to_write)
        {
            if find(wanted, key).is_none() {
                self.remove(key);
            }
        }
        for key in self
            .keys_that_differ(wanted, path)?
            .iter()
            .filter(is_to_write)
        {
            copy(
                self.document.as_item_mut(),
                wanted,
                whole_setting(wanted, key),
            )?;
        }
        Ok(self.keys_that_differ(wanted, path)?.is_empty())
    }

    /// Where the text does not yet mean `wanted`, in which the key at `changed` has been set.
    fn keys_that_differ(&self, wanted: &Value, changed: &[String]) -> Result<Vec<Vec<String>>> {
        let scenario = self.open()?;
        let keys = differences(scenario.given(), wanted)
            .into_iter()
            .map(|difference| difference.path);
        // A policy loses its preset's description as soon as it is changed.
        Ok(keys
            .filter(|key| key == changed || key.last().is_none_or(|key| key != "description"))
            .collect())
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

    pub fn restore(&mut self, path: &[String], earlier: &str) -> Result {
        let mut earlier = earlier.parse::<DocumentMut>().unwrap_or_default();
        let [old, new] = [&mut earlier, &mut self.document]
            .map(|document| find_item(document.as_item_mut(), path)?.as_table_like_mut());
        if let (Some(old), Some(new)) = (old, new) {
            for (key, item) in old.iter().filter_map(|(key, _)| old.get_key_value(key)) {
                if schema::kinds(path)
                    .into_iter()
                    .any(|kind| !schema::keys(path, Some(kind)).contains_key(key.get()))
                {
                    new.entry_format(key).or_insert(item.clone());
                }
            }
        }
        Ok(())
    }

    pub fn vary(&mut self, key: &str, values: &str) -> Result {
        let mut varied = self.open()?;
        Plan::new(varied.vary(key, values)?)?.points()?;
        let key = key.trim();
        self.remove(&["vary".to_owned(), key.to_owned()]);
        self.write(&["vary", key], varied.given()["vary"][key].clone())
    }
}

/// `path`, or the setting around it if that can only be written whole, as a draw or a jitter can.
fn whole_setting<'p>(wanted: &Value, path: &'p [String]) -> &'p [String] {
    let is_whole = |outer: &&[String]| {
        let table = find(wanted, outer).and_then(Value::as_object);
        table.is_some_and(|table| replaces_whole(table, outer))
    };
    (1..path.len())
        .map(|length| &path[..length])
        .find(is_whole)
        .unwrap_or(path)
}
