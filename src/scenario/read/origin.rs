//! Where each value came from, so that an error can point at it.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::json::{self, Spans};
use super::mistakes::with_advice;
use super::text::is_json;
use crate::error::{Error, Result};
use crate::scenario::edit::key_path::KeyPath;
use crate::settings::{Cause, Checked, Problem};

#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    label: String,
    text: String,
    spans: Spans,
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

    pub fn parse_json(label: &str, text: &str) -> Result<(Value, Self)> {
        let origin = Self::of_text(label, text);
        let (tree, spans) =
            json::parse(text).map_err(|flaw| origin.point_at(flaw.bytes, &flaw.message))?;
        Ok((tree, Self { spans, ..origin }))
    }

    pub fn parse_toml(label: &str, text: &str) -> Result<(Value, Self)> {
        let mut origin = Self::of_text(label, text);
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

    fn of_text(label: &str, text: &str) -> Self {
        Self {
            text: text.to_owned(),
            ..Self::named(label)
        }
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

    /// The scenario as it was typed, if that was in TOML.
    pub fn toml(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.is_empty() && !is_json(text.as_bytes()))
    }

    pub fn note_override(&mut self, path: &KeyPath, source: &str) {
        self.overrides.push((path.clone(), source.to_owned()));
    }

    /// The error for a problem in `tree`, pointing at the override or line that is to blame.
    pub fn locate(&self, problem: Problem, tree: &Value) -> Error {
        let problem = with_advice(problem, tree);
        let text = problem.to_string();
        let path = &problem.path;
        let last_override = self
            .overrides
            .iter()
            .rev()
            .find(|(changed, _)| changed.touches(path));
        let nearest_span = (1..=path.len())
            .rev()
            .find_map(|length| self.spans.get(&path[..length]));
        let error = match (last_override, nearest_span) {
            (Some((_, source)), _) => point_without_a_file(&text, source, &problem.cause),
            (None, Some(span)) => self.point_at(self.narrowed(span, &problem.cause), &text),
            (None, None) => point_without_a_file(&text, &self.label, &problem.cause),
        };
        error.at_key(path.join("."))
    }

    /// Where a setting's `cause` lies within its text: those bytes of the file, if the text stands there
    /// with no escapes. Otherwise the setting's whole `span`.
    fn narrowed(&self, span: &Range<usize>, cause: &Cause) -> Range<usize> {
        const QUOTES: [char; 2] = ['"', '\''];
        let Cause::InText { text, bytes } = cause else {
            return span.clone();
        };
        // The key comes first, and may have quotes of its own.
        let setting = self.text[span.start..].trim_start_matches(|c| c != '=' && c != ':');
        let rest = setting.trim_start_matches(|c| !QUOTES.contains(&c));
        let rest = rest
            .trim_start_matches(QUOTES)
            .trim_start_matches(['\r', '\n']);
        let start = self.text.len() - rest.len();
        if rest.starts_with(text) {
            start + bytes.start..start + bytes.end
        } else {
            span.clone()
        }
    }

    fn point_at(&self, span: Range<usize>, message: &str) -> Error {
        let span =
            self.text.floor_char_boundary(span.start)..self.text.ceil_char_boundary(span.end);
        Error::new(underlined(message, &self.label, &self.text, span.clone()))
            .at_bytes(&self.text, span)
    }
}

/// For a value that comes from `source`, such as an override.
fn point_without_a_file(message: &str, source: &str, cause: &Cause) -> Error {
    match cause {
        Cause::InText { text, bytes } => {
            Error::new(underlined(message, source, text, bytes.clone()))
        }
        _ => Error::new(format!("{message}\n --> {source}")),
    }
}

fn underlined(message: &str, label: &str, text: &str, bytes: Range<usize>) -> String {
    let snippet = Snippet::source(text)
        .path(label)
        .annotation(AnnotationKind::Primary.span(bytes));
    let report = [Level::ERROR
        .no_name()
        .primary_title(message)
        .element(snippet)];
    Renderer::plain().render(&report)
}

/// TOML if it is that, and otherwise the text itself, so that `500ms` needs no quotes.
pub(crate) fn parse_value(text: &str) -> Checked<Value> {
    let text = text.trim();
    match DeValue::parse(text) {
        Ok(value) => Origin::default().value(&value, &mut Vec::new()),
        Err(_) if text.is_empty() => Err("the value is missing".into()),
        Err(_) if text.starts_with(['{', '[']) => {
            Err("this is not TOML; text inside a table or list needs quotes".into())
        }
        Err(_) => Ok(text.into()),
    }
}
