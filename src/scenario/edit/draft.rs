//! A scenario as it was written, and the edits that have been made to it since.

use serde_json::{Map, Value, json};

use super::edits::{ASSUMED, Edit, Override, VARIANT};
use super::key_path::split_outside;
use super::resolve::{CLASSICS, Resolved, resolve};
use crate::scenario::read::origin::parse_value;
use crate::settings::{Checked, Problem, Under, read};

#[derive(Clone, Debug)]
pub(crate) struct Draft {
    /// Without its `set`, which gives the first edits.
    pub written: Value,
    /// That `set`.
    pub settings: Vec<String>,
    pub edits: Vec<Edit>,
    /// `written` with `edits` applied.
    pub resolved: Resolved,
}

impl Draft {
    pub fn new(mut written: Value) -> Checked<Self> {
        let settings = written
            .as_object_mut()
            .and_then(|table| table.shift_remove("set"));
        let settings: Vec<String> = settings
            .map_or(Ok(Vec::new()), |list| read(&list))
            .under(&["set"])?;
        let resolved = resolve(&written, &[])?;
        let mut draft = Self {
            written,
            settings: settings.clone(),
            edits: Vec::new(),
            resolved,
        };
        for (index, setting) in settings.iter().enumerate() {
            let place =
                |problem: Problem| Problem::at(&index.to_string(), problem.message).under("set");
            let edit = draft.parse_setting(setting).map_err(place)?;
            draft.push([Edit::Set(edit)]).map_err(place)?;
        }
        Ok(draft)
    }

    /// What was written, with its `set` put back.
    pub fn as_a_file(&self) -> Value {
        let mut tree = self.written.clone();
        if !self.settings.is_empty() {
            tree["set"] = json!(self.settings);
        }
        tree
    }

    /// Makes these edits, or else changes nothing.
    pub fn push(&mut self, edits: impl IntoIterator<Item = Edit>) -> Checked {
        let edits: Vec<Edit> = self.edits.iter().cloned().chain(edits).collect();
        self.resolved = resolve(&self.written, &edits)?;
        self.edits = edits;
        Ok(())
    }

    /// Adds a policy as if the file had it. The next edit must say which policies are compared.
    pub fn define_policy(&mut self, name: &str, table: Value) {
        Self::keep_compared(&mut self.written);
        self.written["policy"][name] = table;
    }

    /// Spells out what `written` compares, so that a new policy neither joins those nor takes the classics' place.
    pub fn keep_compared(written: &mut Value) {
        if written.get("compare").is_none() {
            let own: Vec<_> = written["policy"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys)
                .collect();
            written["compare"] = if own.is_empty() {
                json!(CLASSICS)
            } else {
                json!(own)
            };
        }
    }

    /// The tree that it would come to with these further overrides.
    pub fn tree_with(&self, overrides: Vec<Override>) -> Checked<Value> {
        let further = overrides.into_iter().map(Edit::Set);
        let edits: Vec<Edit> = self.edits.iter().cloned().chain(further).collect();
        Ok(resolve(&self.written, &edits)?.tree)
    }

    pub fn overrides(&self) -> impl Iterator<Item = &Override> {
        self.edits.iter().filter_map(Edit::as_override)
    }

    /// Every override that a point of the sweep, or the range of a guess, makes. One that is wrong is reported when its point is resolved.
    pub fn sweep_overrides(&self) -> Vec<Override> {
        let names = &self.resolved.policies;
        let mut overrides = Vec::new();
        for (key, values) in self.entries("vary") {
            // The values of a range are all alike, and so are those of a list, unless they are tables.
            let tables = values.as_array().into_iter().flatten();
            let examples = tables.filter(|value| value.is_object());
            let plain = (examples.clone().next().is_none()).then_some(values);
            for value in examples.chain(plain) {
                overrides.extend(Override::parse(key, value, names));
            }
        }
        overrides.extend(self.variant_overrides());
        // Nothing follows a limit's burst or kind, and those are what retrystorm itself guesses.
        let may_be_followed = |key: &str| !key.ends_with(".burst") && !key.ends_with(".kind");
        for (key, guess) in self
            .entries(ASSUMED)
            .filter(|(key, _)| may_be_followed(key))
        {
            let values = guess["range"].as_array().into_iter().flatten();
            overrides.extend(values.filter_map(|value| Override::parse(key, value, names).ok()));
        }
        overrides
    }

    /// Those of them that the variants make.
    pub fn variant_overrides(&self) -> Vec<Override> {
        let variants = read(&self.resolved.tree[VARIANT]).unwrap_or_default();
        let of_variant = |(name, _): (&String, _)| {
            Override::of_variant(name, &variants, &self.resolved.policies)
        };
        self.entries(VARIANT)
            .flat_map(of_variant)
            .flatten()
            .collect()
    }

    /// The entries of a top-level table, such as `vary`.
    pub fn entries(&self, table: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.resolved.tree[table].as_object().into_iter().flatten()
    }

    fn parse_setting(&self, setting: &str) -> Checked<Override> {
        let key = split_outside(setting, '=')[0];
        let rest = setting.trim_start()[key.len()..].trim_start();
        let value = rest
            .strip_prefix('=')
            .ok_or("expected a key, `=` and a value")?;
        Override::parse(key, &parse_value(value)?, &self.resolved.policies)
    }
}
