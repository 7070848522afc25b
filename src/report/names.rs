//! What a report calls its rows: only as much as tells them apart.

use serde_json::Value;

use super::context::Context;
use super::figures::{listed_places, short_key};
use crate::judge::{Row, as_setting};
use crate::scenario::VARIANT;

/// Names such as `retry`, `retry + ejection` or `retry at clients = 50`.
pub(super) struct Names<'a> {
    context: &'a Context<'a>,
    has_policy: bool,
    keys: Vec<&'a str>,
}

impl<'a> Names<'a> {
    /// For these `rows`, by the policy and the keys in which they differ.
    pub fn among(context: &'a Context<'a>, rows: &[&Row]) -> Self {
        let all_keys = context.results.rows[0].point.keys();
        let differs = |key: &&String| {
            rows.iter()
                .any(|row| row.point.get(*key) != rows[0].point.get(*key))
        };
        let keys: Vec<&str> = all_keys.filter(differs).map(String::as_str).collect();
        Self {
            context,
            has_policy: keys.is_empty() || rows.iter().any(|row| row.policy != rows[0].policy),
            keys,
        }
    }

    pub fn of(&self, row: &Row) -> String {
        let layout = &self.context.setup.layout;
        let is_shown =
            |key: &&String| self.keys.contains(&key.as_str()) && layout.affects(key, &row.policy);
        let (variant, settings): (Vec<_>, Vec<_>) = row
            .point
            .keys()
            .filter(is_shown)
            .partition(|key| *key == VARIANT);
        let policy = (self.has_policy || row.is_observed()).then(|| row.policy.clone());
        let design: Vec<_> = policy
            .into_iter()
            .chain(variant.iter().map(|key| self.context.setting(row, key)))
            .collect();
        let settings: Vec<_> = settings
            .iter()
            .map(|key| self.context.setting(row, key))
            .collect();
        let mut parts = vec![design.join(" + "), settings.join(", ")];
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() {
            row.policy.clone()
        } else {
            parts.join(" at ")
        }
    }

    pub fn list(&self, rows: &[&Row]) -> String {
        const MOST: usize = 3;
        let mut names: Vec<_> = rows.iter().take(MOST + 1).map(|row| self.of(row)).collect();
        if rows.len() > MOST + 1 {
            names.truncate(MOST - 1);
            names.push(format!("{} other rows", rows.len() - names.len()));
        }
        listed_places(&names)
    }

    /// The settings that the names leave out, such as `clients = 50`. It is empty without a sweep.
    pub fn shared_settings(&self, row: &Row) -> String {
        let shared = row
            .point
            .keys()
            .filter(|key| !self.keys.contains(&key.as_str()));
        let settings: Vec<_> = shared.map(|key| self.context.setting(row, key)).collect();
        settings.join(", ")
    }
}

impl Context<'_> {
    /// Names that tell all of the result's rows apart.
    pub(super) fn names(&self) -> Names<'_> {
        Names::among(self, &self.rows)
    }

    /// Such as `clients = 50`, or what the variant is called.
    pub(super) fn setting(&self, row: &Row, key: &str) -> String {
        let value = self.value(key, &row.point[key]);
        if key == VARIANT {
            value
        } else {
            format!("{} = {value}", short_key(key, &row.point))
        }
    }

    /// All of the row's settings.
    pub(super) fn place(&self, row: &Row) -> String {
        let settings: Vec<_> = row.point.keys().map(|key| self.setting(row, key)).collect();
        settings.join(", ")
    }

    /// One value of a varied key.
    pub(super) fn value(&self, key: &str, value: &Value) -> String {
        match value.as_str() {
            Some(name) if key == VARIANT => self.document().variant_title(name).to_owned(),
            _ => as_setting(value),
        }
    }
}
