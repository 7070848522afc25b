//! Text logs, in a format that is written as nginx writes its own.

use super::columns::Role;
use std::io::BufRead;

use indexmap::IndexSet;

use super::builder::LogBuilder;
use super::known::Known;
use super::layout::{Layout, Wanted};
use super::lines::{Lines, ReadError};
use super::sample::Sample;

/// Variables, each with the text that follows it.
pub(super) struct AccessFormat {
    prefix: String,
    fields: Vec<(String, String)>,
}

impl AccessFormat {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if !text.contains('$') {
            return Err("`log_format` has no `$variable`");
        }
        let mut pieces = text.trim().split('$');
        let prefix = pieces.next().unwrap_or_default().to_owned();
        let field = |piece: &str| {
            let end = piece
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(piece.len());
            (piece[..end].to_owned(), piece[end..].to_owned())
        };
        Ok(Self {
            prefix,
            fields: pieces.map(field).collect(),
        })
    }

    /// Some servers escape a quote inside a field, and others let a field end in a backslash. The reading that leaves
    /// no quote outside the quoted fields is the right one.
    fn split<'t>(&self, line: &'t str, values: &mut Vec<&'t str>) -> Option<()> {
        let is_sound = |values: &[&str]| {
            self.fields
                .iter()
                .zip(values)
                .all(|((name, follower), value)| {
                    name == "rest"
                        || follower.is_empty()
                        || follower.starts_with('"')
                        || !value.contains('"')
                })
        };
        if self.split_with(line, true, values).is_some()
            && (!line.contains('\\') || is_sound(values))
        {
            return Some(());
        }
        values.clear();
        self.split_with(line, false, values)
    }

    fn split_with<'t>(
        &self,
        line: &'t str,
        has_escapes: bool,
        values: &mut Vec<&'t str>,
    ) -> Option<()> {
        let mut rest = line.strip_prefix(&self.prefix)?;
        for (index, (_, follower)) in self.fields.iter().enumerate() {
            let ends_early = || {
                self.fields
                    .get(index + 1)
                    .is_some_and(|(next, _)| next == "rest")
                    .then_some((rest, ""))
            };
            let (value, after) = if follower.is_empty() {
                (rest, "")
            } else {
                split_field(rest, follower, has_escapes).or_else(ends_early)?
            };
            values.push(value);
            rest = after;
        }
        Some(())
    }

    pub fn read(
        &self,
        lines: Lines<impl BufRead>,
        known: Option<&'static Known>,
        wanted: Wanted,
        log: &mut LogBuilder,
    ) -> Result<Layout, ReadError> {
        let mut names: Vec<String> = self.fields.iter().map(|(name, _)| name.clone()).collect();
        let is_variable = |name: &str| {
            names
                .iter()
                .any(|variable| variable == name.trim_start_matches('$'))
        };
        let parameters: Vec<String> = wanted
            .columns
            .given()
            .filter(|name| !is_variable(name))
            .map(String::from)
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect();
        names.extend(parameters.iter().cloned());
        let sample = Sample {
            names: names.clone(),
            records: Vec::new(),
        };
        let layout = Layout::new("an access log in `log_format`", known, sample, wanted)?;
        let mut seen = vec![false; parameters.len()];
        lines.for_each(|line| {
            let mut values = Vec::with_capacity(names.len());
            let is_request = self.split(line, &mut values).is_some();
            if layout.skips_other_lines && !(is_request && has_status(&layout, &values)) {
                log.skipped += 1;
                return Ok(());
            }
            if !is_request {
                return Err("it is not in the format of the first line, or of `log_format`".into());
            }
            for (name, seen) in parameters.iter().zip(&mut seen) {
                let value = parameter(
                    line,
                    name.trim_start_matches('$').trim_start_matches("arg_"),
                );
                *seen |= value.is_some();
                values.push(value.unwrap_or("-"));
            }
            log.add(&layout, |index| values[index])
        })?;
        match parameters.iter().zip(seen).find(|(_, seen)| !seen) {
            Some((name, _)) => {
                let variables = names[..self.fields.len()].join(", ");
                Err(format!(
                    "{name:?} is neither a query parameter on any line nor one of {variables}"
                )
                .into())
            }
            None => Ok(layout),
        }
    }
}

/// Another message may have the same punctuation by chance.
fn has_status(layout: &Layout, values: &[&str]) -> bool {
    let mut statuses = layout
        .columns(Role::Status)
        .iter()
        .filter_map(|column| values.get(*column));
    statuses.all(|status| status.parse::<i16>().is_ok())
}

/// Apache writes a quote inside a field as `\"`.
fn split_field<'t>(
    text: &'t str,
    separator: &str,
    has_escapes: bool,
) -> Option<(&'t str, &'t str)> {
    let first = separator.chars().next()?;
    let ends = |(index, _): &(usize, &str)| {
        let backslashes = || {
            text[..*index]
                .bytes()
                .rev()
                .take_while(|byte| *byte == b'\\')
                .count()
        };
        text[*index..].starts_with(separator)
            && !(first == '"' && has_escapes && backslashes() % 2 == 1)
    };
    let (index, _) = text.match_indices(first).find(ends)?;
    Some((&text[..index], &text[index + separator.len()..]))
}

/// The value of `name` in the first query string on the line.
fn parameter<'t>(line: &'t str, name: &str) -> Option<&'t str> {
    // The request is the first quoted field; a later one may be the referrer, with a query of its own.
    let request = line
        .match_indices('"')
        .nth(1)
        .map_or(line, |(end, _)| &line[..end]);
    let query = request.split_once('?')?.1.split([' ', '"']).next()?;
    query
        .split('&')
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
