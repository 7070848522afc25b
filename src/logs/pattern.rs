//! Text logs in which a regular expression finds the requests, among other messages.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;

use super::builder::LogBuilder;
use super::fields::{Fields, groups_in};
use super::known::Known;
use super::layout::{Layout, Wanted};
use super::lines::{Lines, ReadError};
use super::records::Records;

/// This many matching lines tell the columns.
const SAMPLED_LINES: usize = 60;

/// One `key=value` or `key="some words"` of logfmt.
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([^ ="]+)=(?:"((?:[^"\\]|\\.)*)"|([^ ]*))"#).expect("it is a valid pattern")
});

/// `head` has the first of the `lines`.
pub(super) fn read(
    pattern: &Regex,
    known: Option<&'static Known>,
    head: &str,
    lines: Lines<impl BufRead>,
    wanted: Wanted,
    log: &mut LogBuilder,
) -> Result<Layout, ReadError> {
    let has_pairs = known.is_some_and(|known| known.has_pairs);
    let matching = head
        .lines()
        .filter_map(|line| record_of(pattern, has_pairs, line.trim()));
    let mut first: Vec<Fields> = matching.take(SAMPLED_LINES).collect();
    let groups = pattern.capture_names().flatten();
    first.push(groups.map(|name| (name.to_owned(), "".into())).collect());
    // In another log, columns of these two names are read only on request.
    let mut columns = wanted.columns.clone();
    for (role, name) in [(&mut columns.elapsed, "elapsed"), (&mut columns.end, "end")] {
        if role.is_none() && pattern.capture_names().flatten().any(|own| own == name) {
            *role = Some(name.to_owned());
        }
    }
    let columns = &columns;
    let mut records = Records::of_text(known, first, Wanted { columns, ..wanted })?;
    let mut has_matched = false;
    lines.for_each(|line| {
        let Some(fields) = record_of(pattern, has_pairs, line) else {
            log.skipped += 1;
            return Ok(());
        };
        has_matched = true;
        records.add(fields, log)
    })?;
    if !has_matched {
        return Err(format!("`pattern` matches none of its {} lines", log.skipped).into());
    }
    Ok(records.layout)
}

fn record_of<'t>(pattern: &Regex, has_pairs: bool, line: &'t str) -> Option<Fields<'t>> {
    let mut fields = groups_in(pattern, line)?;
    if has_pairs {
        for pair in PAIR.captures_iter(line) {
            let value = pair.get(2).or(pair.get(3)).map_or("", |own| own.as_str());
            // A later `time=` is often a duration, and must not replace the stamp.
            fields.entry(pair[1].to_owned()).or_insert(value.into());
        }
    }
    Some(fields)
}
