//! Where each value came from, so that an error can point at it.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::overrides::KeyPath;
use super::schema;
use crate::error::{Error, Result};
use crate::settings::{Cause, Checked, Problem, unknown};

const LARGEST_SCENARIO: usize = 1 << 20;
const LARGEST_FILE: u64 = 1 << 31;

/// Reads a text file. One that does not begin as JSON does is a scenario, and must be small.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let failed = Error::file("read", path);
    let mut reader = DecodeReaderBytes::new(File::open(path).map_err(&failed)?)
        .take(LARGEST_SCENARIO as u64 + 1);
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map_err(&failed)?;
    if bytes.trim_ascii_start().starts_with(b"{") {
        reader.set_limit(LARGEST_FILE);
        reader.read_to_end(&mut bytes).map_err(&failed)?;
    } else if bytes.len() > LARGEST_SCENARIO {
        return Err(Error::new(format!(
            "{} is past the limit of 1 MiB for a scenario",
            path.display()
        )));
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.split(|byte| *byte == b'\n').count();
        Error::new(format!(
            "{}, line {line}: this is not UTF-8; save the file as UTF-8",
            path.display()
        ))
    })
}

#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    label: String,
    text: String,
    spans: HashMap<Vec<String>, Range<usize>>,
    /// Each overridden path, and how the user wrote the override.
    overrides: Vec<(KeyPath, String)>,
}

impl Origin {
    pub fn named(label: &str) -> Self {
        Self {
            label: label.to_owned(),
            ..Self::default()
        }
    }

    pub fn parse(label: &str, text: &str) -> Result<(Value, Self)> {
        let mut origin = Self {
            text: text.to_owned(),
            ..Self::named(label)
        };
        let table = DeTable::parse(text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let line = text[..text.floor_char_boundary(span.start)]
                .rsplit('\n')
                .next()
                .unwrap_or_default();
            let value = line.rsplit_once('=').map(|(_, value)| value.trim_start());
            let unquoted = value.is_some_and(|value| !value.starts_with(['"', '\'', '[', '{']));
            let tip = if unquoted {
                "; durations, rates and names need straight quotes, as in \"10/s\""
            } else {
                ""
            };
            origin.point_at(span, &format!("{}{tip}", error.message()))
        })?;
        let tree = origin.table(table.get_ref(), &mut Vec::new());
        match tree {
            Ok(tree) => Ok((tree, origin)),
            Err(problem) => Err(origin.locate(problem, &Value::Null)),
        }
    }

    /// One TOML value; `None` if `text` is not one.
    pub fn parse_value(text: &str) -> Option<Checked<Value>> {
        DeValue::parse(text)
            .ok()
            .map(|value| Self::default().value(&value, &mut Vec::new()))
    }

    fn table(&mut self, table: &DeTable, path: &mut Vec<String>) -> Checked<Value> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let mut map = Map::new();
        for (key, value) in entries {
            path.push(key.get_ref().to_string());
            let on_one_line = !value.get_ref().is_table()
                && !self
                    .text
                    .get(value.span())
                    .is_some_and(|text| text.contains('\n'));
            self.spans.insert(
                path.clone(),
                if on_one_line {
                    key.span().start..value.span().end
                } else {
                    key.span()
                },
            );
            map.insert(key.get_ref().to_string(), self.value(value, path)?);
            path.pop();
        }
        Ok(map.into())
    }

    fn value(&mut self, value: &Spanned<DeValue>, path: &mut Vec<String>) -> Checked<Value> {
        let fail = |message: &str| Problem::new(path.clone(), message);
        Ok(match value.get_ref() {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(_) => {
                return Err(fail(
                    "expected a duration from the start of the trial, not a date",
                ));
            }
            DeValue::Integer(number) => {
                let whole = i128::from_str_radix(number.as_str(), number.radix()).ok();
                whole
                    .and_then(serde_json::Number::from_i128)
                    .ok_or_else(|| fail("this number is too large"))?
                    .into()
            }
            DeValue::Float(number) => {
                let real = number
                    .as_str()
                    .parse()
                    .ok()
                    .and_then(serde_json::Number::from_f64);
                real.ok_or_else(|| {
                    fail(&format!(
                        "must be a finite number, but this is {}",
                        number.as_str()
                    ))
                })?
                .into()
            }
            DeValue::Table(table) => self.table(table, path)?,
            DeValue::Array(items) => {
                let mut list = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    path.push(index.to_string());
                    self.spans.insert(path.clone(), item.span());
                    list.push(self.value(item, path)?);
                    path.pop();
                }
                list.into()
            }
        })
    }

    pub fn note_override(&mut self, path: &KeyPath, source: &str) {
        self.overrides.push((path.clone(), source.to_owned()));
    }

    /// The error for a problem in `tree`, pointing at the override or line that is to blame.
    pub fn locate(&self, problem: Problem, tree: &Value) -> Error {
        let problem = with_advice(problem, tree);
        let text = problem.to_string();
        if let Some((_, source)) = self
            .overrides
            .iter()
            .rev()
            .find(|(path, _)| path.touches(&problem.path))
        {
            return Error::new(format!("{text}\n --> {source}"));
        }
        match (1..=problem.path.len())
            .rev()
            .find_map(|length| self.spans.get(&problem.path[..length]))
        {
            Some(span) => self.point_at(span.clone(), &text),
            None => Error::new(format!("{text}\n --> {}", self.label)),
        }
    }

    fn point_at(&self, span: Range<usize>, message: &str) -> Error {
        let span =
            self.text.floor_char_boundary(span.start)..self.text.ceil_char_boundary(span.end);
        let snippet = Snippet::source(&self.text)
            .path(&self.label)
            .annotation(AnnotationKind::Primary.span(span));
        Error::new(
            Renderer::plain().render(&[Level::ERROR
                .no_name()
                .primary_title(message)
                .element(snippet)]),
        )
    }
}

/// Advice for a key that is real, but belongs elsewhere or goes by another name here.
fn misplaced(table: &[String], key: &str) -> Option<String> {
    let takes = |path: &[&str]| {
        schema::keys(
            &Vec::from_iter(path.iter().map(|key| (*key).to_owned())),
            None,
        )
        .contains_key(key)
    };
    match Vec::from_iter(table.iter().map(String::as_str))[..] {
        ["policy", _] if matches!(key, "retries" | "max_retries" | "max_attempts") => {
            Some("did you mean `attempts`? It includes the first try".into())
        }
        [] if takes(&["workload"]) => Some(format!("did you mean `workload.{key}`?")),
        [] if takes(&["policy", "*"]) => Some(format!("did you mean `policy.*.{key}`?")),
        [] if takes(&["server"]) => Some(format!("did you mean `server.{key}`?")),
        [] | ["server"] if takes(&["server", "limit", "*"]) => {
            Some("it belongs under [server.limit.NAME]".into())
        }
        ["policy", _] if takes(&["policy", "*", "backoff"]) => {
            Some(format!("did you mean `backoff.{key}`?"))
        }
        _ if !table.is_empty()
            && matches!(key, "trials" | "seed" | "horizon" | "compare" | "require") =>
        {
            Some("it is a top-level key, so it goes above the first [table]".into())
        }
        _ => None,
    }
}

fn unknown_key(table: &[String], key: &str, expected: &[String], tree: &Value) -> String {
    if let Some(tip) = misplaced(table, key) {
        return format!("unknown key `{key}`; {tip}");
    }
    let written = table
        .iter()
        .try_fold(tree, |node, key| node.get(key))
        .and_then(|table| table["kind"].as_str());
    let kinds = schema::kinds(table);
    let kind = written.or(kinds.first().copied());
    let takers: Vec<_> = kinds
        .iter()
        .filter(|other| schema::keys(table, Some(other)).contains_key(key))
        .collect();
    match (kind, takers.first()) {
        (Some(kind), Some(taker)) => {
            format!("`{key}` is a key of `kind = \"{taker}\"`, but `kind` is \"{kind}\" here")
        }
        _ => match schema::keys(table, kind) {
            known if known.is_empty() => unknown("key", key, expected),
            known => unknown("key", key, known.keys()),
        },
    }
}

/// Adds the advice that takes a problem's whole path, and the `tree` that it is in.
pub(super) fn with_advice(problem: Problem, tree: &Value) -> Problem {
    let mut path = problem.path;
    let message = match problem.cause {
        Cause::UnknownKey { key, known } => {
            if path.last() != Some(&key) {
                path.push(key.clone());
            }
            unknown_key(&path[..path.len() - 1], &key, &known, tree)
        }
        Cause::NotATable { found } if schema::wants_a_name(&path) => format!(
            "expected a table with a name of your choice, as in [server.limit.NAME] or [policy.NAME], but this is {found}"
        ),
        Cause::NotATable { .. } | Cause::Other => problem.message,
    };
    Problem::new(path, message)
}
