//! The layouts of well-known logs, and telling which one a log is in.

use std::sync::{LazyLock, OnceLock};

use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;

use super::columns::{Columns, Filter};
use super::sample::Sample;

/// An application may log much else before its first request.
const LINES_OF_AN_APPLICATION: usize = 5_000;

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
    /// For a text log in a `log_format`: a pattern that its lines match. A layout with a `pattern` is detected by it.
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
    /// The HTTP status that each of these represents.
    #[serde(default)]
    pub statuses: IndexMap<String, u16>,
    /// A record with any of these values is no request.
    #[serde(default)]
    pub unless: Filter,
    /// Records that differ in this column are those of different servers, and so are not read together.
    pub server_name: Option<String>,
    /// Each `key=value` on a line is a column too.
    #[serde(default)]
    pub has_pairs: bool,
    /// Its `elapsed_unit` is only the program's default.
    #[serde(default)]
    pub may_have_another_unit: bool,
    pub columns: Columns,
}

impl Catalogue {
    /// `lines` are a log's first that are neither blank nor comments, and `start` is much more of it.
    pub fn of_text(&self, lines: &[&str], start: &str) -> Option<&Known> {
        self.layout.iter().find(|known| {
            let Some(pattern) = known.line.as_ref().or(known.columns.pattern.as_ref()) else {
                return false;
            };
            let compile = || Regex::new(pattern).expect("the shipped patterns are valid");
            let pattern = known.compiled_line.get_or_init(compile);
            let is_a_match = |line: &str| pattern.is_match(line.trim());
            match (&known.line, known.skips_other_lines) {
                (None, _) => start.lines().take(LINES_OF_AN_APPLICATION).any(is_a_match),
                (Some(_), true) => lines.iter().copied().any(is_a_match),
                (Some(_), false) => lines.first().copied().is_some_and(is_a_match),
            }
        })
    }

    pub fn of_table(&self, sample: &Sample) -> Option<&Known> {
        self.layout.iter().find(|known| {
            let has_columns =
                !known.has.is_empty() && known.has.iter().all(|name| sample.has(name));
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
