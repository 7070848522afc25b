//! The layouts of well-known logs, and telling which one a log is in.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;

use super::columns::Columns;
use super::sample::Sample;

pub(super) static KNOWN: LazyLock<Catalogue> = LazyLock::new(|| {
    toml::from_str(include_str!("known.toml")).expect("the shipped layouts are valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Catalogue {
    pub usual: Columns,
    layout: Vec<Known>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Known {
    pub name: String,
    /// For a text log: a pattern that its lines match.
    line: Option<String>,
    #[serde(skip)]
    compiled_line: OnceLock<Regex>,
    /// For CSV and JSON: columns that it has.
    #[serde(default)]
    has: Vec<String>,
    /// It is taken even if none of the first records passes its `where`.
    #[serde(default)]
    needs_no_match: bool,
    /// Its program writes other messages to the same file.
    #[serde(default)]
    pub skips_other_lines: bool,
    /// A status that begins with one of these means that there was no answer.
    #[serde(default)]
    pub no_answer: Vec<String>,
    pub columns: Columns,
}

impl Catalogue {
    /// `lines` are a log's first that are neither blank nor comments.
    pub fn of_text(&self, lines: &[&str]) -> Option<&Known> {
        self.layout.iter().find(|known| {
            let Some(pattern) = &known.line else {
                return false;
            };
            let compile = || Regex::new(pattern).expect("the shipped patterns are valid");
            let pattern = known.compiled_line.get_or_init(compile);
            let tried = if known.skips_other_lines {
                lines.len()
            } else {
                1
            };
            lines.iter().take(tried).any(|line| pattern.is_match(line))
        })
    }

    pub fn of_table(&self, sample: &Sample) -> Option<&Known> {
        self.layout.iter().find(|known| {
            let has_columns = known.line.is_none() && known.has.iter().all(|name| sample.has(name));
            has_columns && (known.needs_no_match || sample.has_record_with(&known.columns.filter))
        })
    }

    /// The paths at which known layouts keep their records, within a JSON document.
    pub fn paths_to_records(&self) -> impl Iterator<Item = &str> {
        self.layout
            .iter()
            .filter_map(|known| known.columns.records.as_deref())
    }
}
