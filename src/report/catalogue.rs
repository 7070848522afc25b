//! What `list` shows: the shipped scenarios, presets, metrics and keys.

use indexmap::IndexSet;
use serde_json::Value;

use super::page::{Block, Grid, Page};
use crate::protocol::Status;
use crate::scenario::{presets, schema};
use crate::trial::Metric;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Scenarios,
    Policies,
    Providers,
    Metrics,
    Keys,
}

/// Each table of a scenario, as its heading in a file.
const TABLES: [&str; 21] = [
    "",
    "workload",
    "workload.phase.NAME",
    "workload.columns",
    "server",
    "server.limit.NAME",
    "server.retry_after",
    "server.advertise",
    "server.ban",
    "server.queue",
    "server.fault.NAME",
    "policy.NAME",
    "policy.NAME.backoff",
    "policy.NAME.hint",
    "policy.NAME.pace",
    "policy.NAME.pause",
    "policy.NAME.overhead",
    "policy.NAME.budget",
    "policy.NAME.breaker",
    "policy.NAME.hedge",
    "policy.NAME.adaptive",
];

/// With `in_full`, presets show their whole description rather than its first line.
pub(crate) fn page(topics: &[Topic], in_full: bool) -> Page {
    let mut page = Page::default();
    for topic in topics {
        let described = |(name, text): (&str, &str)| {
            let table = presets::table(text);
            let lines = table["description"]
                .as_str()
                .unwrap_or_default()
                .trim()
                .lines();
            vec![
                name.to_owned(),
                lines
                    .take(if in_full { usize::MAX } else { 1 })
                    .collect::<Vec<_>>()
                    .join(" "),
            ]
        };
        let metric = |metric: Metric| vec![metric.to_string(), metric.meaning().to_owned()];
        let (heading, lines): (_, Vec<_>) = match topic {
            Topic::Scenarios => (
                "Scenarios: retrystorm run NAME",
                presets::scenarios().map(described).collect(),
            ),
            Topic::Policies => (
                "Policies: --policy NAME, or use = \"NAME\"",
                presets::policies().map(described).collect(),
            ),
            Topic::Providers => (
                "Providers: use = \"NAME\" under [server]",
                presets::providers().map(described).collect(),
            ),
            Topic::Metrics => (
                "Metrics",
                Metric::NAMED
                    .iter()
                    .copied()
                    .chain([Metric::Status(Status::TOO_MANY.0)])
                    .map(metric)
                    .collect(),
            ),
            Topic::Keys => {
                TABLES
                    .iter()
                    .chain(&["recovery"])
                    .for_each(|table| add_table(&mut page, table));
                continue;
            }
        };
        page.push(Block::Heading(heading.into()));
        page.push(Block::Grid(Grid::new(&["name", "what it is"], 2, lines)));
    }
    page
}

fn add_table(page: &mut Page, table: &str) {
    let path: Vec<String> = table
        .split('.')
        .filter(|key| !key.is_empty())
        .map(String::from)
        .collect();
    page.push(Block::Heading(if table.is_empty() {
        "Top level".into()
    } else {
        format!("[{table}]")
    }));
    let mut kinds = 0;
    // A table that may also be a list of tables turns up twice.
    let mut parts: Vec<_> = schema::at(&path, None)
        .into_iter()
        .filter(|part| part["properties"].is_object())
        .collect();
    parts.dedup();
    for part in parts {
        let about = prose(part);
        page.push(Block::Text(match schema::kind_of(part) {
            Some(kind) => {
                format!(
                    "kind = \"{kind}\"{}: {about}",
                    if kinds == 0 { ", the default" } else { "" }
                )
            }
            None => about,
        }));
        kinds += usize::from(schema::kind_of(part).is_some());
        let keys = part["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != "kind");
        let line = |(key, schema): (&String, &'static Value)| {
            let is_required = part["required"]
                .as_array()
                .is_some_and(|required| required.contains(&key.as_str().into()));
            let default = toml::Value::try_from(&schema["default"])
                .ok()
                .filter(|value| !value.is_table())
                .map(|value| value.to_string());
            let default = default
                .filter(|text| !matches!(text.as_str(), "[]" | "\"\""))
                .unwrap_or(if is_required { "required" } else { "" }.into());
            vec![key.clone(), form(schema), default, prose(schema)]
        };
        page.push(Block::Grid(Grid::new(
            &["key", "value", "default", "meaning"],
            4,
            keys.map(line),
        )));
    }
}

fn prose(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

/// The kinds of value that a key takes, in a few words.
fn form(schema: &'static Value) -> String {
    let mut forms = IndexSet::new();
    for choice in schema::choices(schema, None) {
        let is = |kind: &str| choice["type"] == kind || choice["type"][0] == kind;
        match choice["title"].as_str() {
            Some(title @ ("draw" | "jitter" | "answers")) => return title.into(),
            Some(title) => drop(forms.insert(title.to_owned())),
            None if choice["enum"].is_array() => forms.extend(
                choice["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(String::from),
            ),
            None if choice["const"].is_string() => {
                forms.extend(choice["const"].as_str().map(String::from))
            }
            None if is("object") => drop(forms.insert("table".into())),
            None if is("boolean") => drop(forms.insert("true, false".into())),
            None if is("array") => drop(forms.insert("list".into())),
            None if forms.is_empty() && is("string") => drop(forms.insert("text".into())),
            None if forms.is_empty() && is("integer") => drop(forms.insert("count".into())),
            None => {}
        }
    }
    Vec::from_iter(forms).join(", ")
}
