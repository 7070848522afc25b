//! Columns inside a cell: those that `pattern` finds in it, and those of the JSON that it holds.

use regex::Regex;

use super::columns::Columns;
use super::fields::{Fields, compile, fields_of, groups_in};
use super::known::Known;
use super::sample::{Sample, plain};
use crate::settings::unknown;

pub(super) struct Cells {
    /// With the name of the column that it reads.
    pattern: Option<(String, Regex)>,
    /// The plain names of the cells that a dotted name reaches into. No other is opened, since it may be a large body.
    with_json: Vec<String>,
}

impl Cells {
    /// In a text log, `pattern` has read the whole line already.
    pub fn new(
        given: &Columns,
        known: Option<&Known>,
        sample: &Sample,
        is_a_table: bool,
    ) -> Result<Self, String> {
        let pattern = match (&given.pattern, &given.pattern_in) {
            (Some(pattern), Some(name)) if is_a_table => {
                let column = sample
                    .find(name)?
                    .ok_or_else(|| unknown("column", name, &sample.names))?;
                Some((sample.names[column].clone(), compile(pattern)?))
            }
            _ => None,
        };
        let of_layout = known.into_iter().flat_map(|known| known.columns.given());
        let names = given
            .given()
            .chain(of_layout)
            .flat_map(|names| names.split('|'));
        let mut with_json = Vec::new();
        for name in names.filter(|name| !sample.has(name)) {
            with_json.extend(name.match_indices('.').map(|(end, _)| plain(&name[..end])));
        }
        Ok(Self { pattern, with_json })
    }

    /// Whether any of these columns is to be opened.
    pub fn opens_any_of(&self, names: &[String]) -> bool {
        self.pattern.is_some()
            || names
                .iter()
                .any(|name| self.with_json.contains(&plain(name)))
    }

    pub fn groups(&self) -> impl Iterator<Item = String> {
        let names = self
            .pattern
            .iter()
            .flat_map(|(_, pattern)| pattern.capture_names());
        names.flatten().map(String::from)
    }

    /// Adds the columns inside its cells to a record. Returns false if the pattern does not match it.
    pub fn open(&self, fields: &mut Fields) -> bool {
        if let Some((column, pattern)) = &self.pattern {
            let cell = fields
                .get(column)
                .map(ToString::to_string)
                .unwrap_or_default();
            let Some(groups) = groups_in(pattern, &cell) else {
                return false;
            };
            fields.extend(
                groups
                    .into_iter()
                    .map(|(name, text)| (name, text.into_owned().into())),
            );
        }
        if self.with_json.is_empty() {
            return true;
        }
        let mut inner = Fields::new();
        for (cell, text) in fields.iter() {
            // A logger often puts its level, or a time, before the record.
            if text.trim_end().ends_with('}')
                && self.with_json.contains(&plain(cell))
                && let Some(Ok(record)) = text.find('{').map(|start| fields_of(&text[start..]))
            {
                let record = record.into_iter();
                inner.extend(
                    record.map(|(key, text)| (format!("{cell}.{key}"), text.into_owned().into())),
                );
            }
        }
        fields.extend(inner);
        true
    }
}
