//! nginx and Apache access logs.

use std::io::BufRead;

use super::builder::LogBuilder;
use super::columns::Columns;
use super::lines::{Lines, ReadError};

/// The start of both the common and the combined format, and nginx's usual format with milliseconds.
const KNOWN: [&str; 3] = [
    r#"$remote_addr $remote_ident $remote_user [$time_local] "$request" $status $body_bytes_sent $rest"#,
    "$msec $request_time $status $rest",
    "$msec $status $rest",
];

/// Variables, each with the text that follows it.
pub(super) struct AccessFormat {
    prefix: String,
    fields: Vec<(String, String)>,
}

impl AccessFormat {
    /// The format that the user gave, or the known one that the `first` line is in.
    pub fn of(columns: &Columns, first: &str) -> Result<Option<Self>, String> {
        if let Some(text) = &columns.log_format {
            let format = Self::parse(text);
            return if format.fields.is_empty() {
                Err("`log_format` has no `$variable`".into())
            } else {
                Ok(Some(format))
            };
        }
        let fits =
            |format: &Self| {
                let mut values = Vec::new();
                format.split(first, &mut values).is_some()
                    && format.fields.iter().zip(values).all(|((name, _), value)| {
                        match name.as_str() {
                            "status" => value.len() == 3 && value.parse::<u16>().is_ok(),
                            "msec" | "request_time" => {
                                value.contains('.') && value.parse::<f64>().is_ok()
                            }
                            _ => true,
                        }
                    })
            };
        Ok(KNOWN.into_iter().map(Self::parse).find(fits))
    }

    fn parse(text: &str) -> Self {
        let mut pieces = text.trim().split('$');
        let prefix = pieces.next().unwrap_or_default().to_owned();
        let field = |piece: &str| {
            let end = piece
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(piece.len());
            (piece[..end].to_owned(), piece[end..].to_owned())
        };
        Self {
            prefix,
            fields: pieces.map(field).collect(),
        }
    }

    fn split<'t>(&self, line: &'t str, values: &mut Vec<&'t str>) -> Option<()> {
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
                split_unescaped(rest, follower).or_else(ends_early)?
            };
            values.push(value);
            rest = after;
        }
        Some(())
    }

    pub fn read(
        &self,
        lines: Lines<impl BufRead>,
        columns: &Columns,
        units: &[String],
        log: &mut LogBuilder,
    ) -> Result<(), ReadError> {
        let mut names: Vec<String> = self.fields.iter().map(|(name, _)| name.clone()).collect();
        let is_variable = |name: &String| {
            names
                .iter()
                .any(|variable| variable == name.trim_start_matches('$'))
        };
        let parameters: Vec<String> = columns
            .given()
            .filter(|name| !is_variable(name))
            .cloned()
            .collect();
        names.extend(parameters.iter().cloned());
        let layout = columns.layout(&names, units)?;
        let mut seen = vec![false; parameters.len()];
        lines.for_each(|line| {
            let mut values = Vec::with_capacity(names.len());
            self.split(line, &mut values)
                .ok_or("it is not in the format of the first line, or of `log_format`")?;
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
            None => Ok(()),
        }
    }
}

/// Apache writes a quote inside a field as `\"`.
fn split_unescaped<'t>(text: &'t str, separator: &str) -> Option<(&'t str, &'t str)> {
    let first = separator.chars().next()?;
    let ends = |(index, _): &(usize, &str)| {
        text[*index..].starts_with(separator) && !(first == '"' && text[..*index].ends_with('\\'))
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
