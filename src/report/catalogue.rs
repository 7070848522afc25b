//! What `list` shows: the shipped scenarios, presets, metrics and keys.

use indexmap::IndexSet;
use serde_json::Value;

use super::page::{Block, Grid, Page};
use crate::metrics::Metric;
use crate::protocol::Status;
use crate::scenario::{Preset, schema};
use crate::search::Library;

/// Something that can be listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    /// The shipped scenarios.
    Scenarios,
    /// The preset policies.
    Policies,
    /// Each library's options, in a policy's terms.
    Options,
    /// The preset providers.
    Providers,
    /// What each metric means.
    Metrics,
    /// Every key of a scenario file.
    Keys,
}

/// It also takes the server's keys.
const CHANGE: &str = "server.change.NAME";
/// Each table of a scenario, as its heading in a file.
const TABLES: &[&str] = &[
    "",
    "workload",
    "workload.phase.NAME",
    "workload.class.NAME",
    "workload.columns",
    "server",
    "server.limit.NAME",
    "server.retry_after",
    "server.advertise",
    "server.ban",
    "server.queue",
    "server.queue.codel",
    "server.connections",
    "server.outlier",
    "server.probe",
    "server.autoscale",
    "server.cache",
    "server.depends_on",
    "server.fault.NAME",
    CHANGE,
    "server.reply.NAME",
    "server.api",
    "policy.NAME",
    "policy.NAME.backoff",
    "policy.NAME.hint",
    "policy.NAME.pace",
    "policy.NAME.concurrency",
    "policy.NAME.pool",
    "policy.NAME.pool.refill_wait",
    "policy.NAME.pause",
    "policy.NAME.overhead",
    "policy.NAME.budget",
    "policy.NAME.breaker",
    "policy.NAME.hedge",
    "policy.NAME.adaptive",
    "policy.NAME.rotate_keys",
    "policy.NAME.fallback",
    "recovery",
    "period.NAME",
];

impl Page {
    /// Lists these topics. With `in_full`, presets show their whole description rather than its first line.
    pub fn listing(topics: &[Topic], in_full: bool) -> Self {
        let mut page = Self::default();
        for topic in topics {
            match topic {
                Topic::Scenarios => add_presets(
                    &mut page,
                    "Scenarios: retrystorm run NAME",
                    Preset::scenarios(),
                    in_full,
                ),
                Topic::Policies => add_presets(
                    &mut page,
                    "Policies: --policy NAME, or use = \"NAME\"",
                    Preset::policies(),
                    in_full,
                ),
                Topic::Providers => add_presets(
                    &mut page,
                    "Providers: use = \"NAME\" under [server]",
                    Preset::providers(),
                    in_full,
                ),
                Topic::Options => add_options(&mut page),
                Topic::Metrics => add_metrics(&mut page),
                Topic::Keys => {
                    for table in TABLES {
                        add_table(&mut page, table);
                    }
                }
            }
        }
        page
    }
}

fn add_list(page: &mut Page, heading: &str, lines: impl Iterator<Item = Vec<String>>) {
    page.push(Block::Heading(heading.into()));
    page.push(Block::Grid(Grid::new(&["name", "what it is"], 2, lines)));
}

fn add_presets(page: &mut Page, heading: &str, presets: Vec<Preset>, in_full: bool) {
    let most_lines = if in_full { usize::MAX } else { 1 };
    let line = |preset: Preset| {
        let description = preset.description();
        let lines: Vec<&str> = description.lines().take(most_lines).collect();
        vec![preset.name.to_owned(), lines.join(" ")]
    };
    add_list(page, heading, presets.into_iter().map(line));
}

fn add_options(page: &mut Page) {
    let lines = Library::all().iter().flat_map(|library| {
        let rows = library.in_our_terms().into_iter().enumerate();
        rows.map(|(place, (theirs, ours))| {
            vec![
                if place == 0 { library.preset } else { "" }.to_owned(),
                theirs,
                ours,
            ]
        })
    });
    page.push(Block::Heading("Options".into()));
    page.push(Block::Text("Start from the library's preset, and carry over the options that you have changed. Most libraries count retries, while attempts includes the first try.".into()));

    page.push(Block::Grid(Grid::new(
        &["preset", "in the library", "here"],
        3,
        lines,
    )));
}

fn add_metrics(page: &mut Page) {
    let metrics = Metric::NAMED
        .iter()
        .copied()
        .chain([Metric::Status(Status::TOO_MANY.0)]);
    add_list(
        page,
        "Metrics",
        metrics.map(|metric| vec![metric.to_string(), metric.meaning().to_owned()]),
    );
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
    let parts: IndexSet<_> = schema::at(&path, None)
        .into_iter()
        .filter(|part| part["properties"].is_object())
        .collect();
    let server_keys = schema::keys(&["server".to_owned()], None);
    let is_listed_elsewhere =
        |key: &str| key == "kind" || (table == CHANGE && server_keys.contains_key(key));
    for part in parts {
        let about = schema::prose(part);
        page.push(Block::Text(match schema::kind_of(part) {
            Some(kind) => {
                format!(
                    "kind = \"{kind}\"{}: {about}",
                    if kinds == 0 { ", the default" } else { "" }
                )
            }
            None => about,
        }));
        if schema::kind_of(part).is_some() {
            kinds += 1;
        }
        let keys = part["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !is_listed_elsewhere(key));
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
            vec![
                key.clone(),
                schema::form(schema),
                default,
                schema::prose(schema),
            ]
        };
        page.push(Block::Grid(Grid::new(
            &["key", "value", "default", "meaning"],
            4,
            keys.map(line),
        )));
    }
}
