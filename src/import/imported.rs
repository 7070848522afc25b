//! The imported scenario, run once to see how well it matches the traces.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use super::configs::Configs;
use super::measuring::measure;
use super::scenario_text::{self, CLIENTS};
use super::system::System;
use crate::error::{Error, Result};
use crate::judge::Row;
use crate::lint::{lint, sentences};
use crate::logs::{Name, Source, Spans};
use crate::run::{Evaluator, PlannedRow, Runner};
use crate::scenario::{Packed, Plan, Point, Scenario, file_name};
use crate::settings::toml_text::comment;
use crate::settings::unknown;
use crate::units::counted;

/// What traces cannot say, and where the scenario goes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// The folder in which the scenario will be saved. It names its configs relative to that.
    pub folder: PathBuf,
    /// Model only this service and those that it depends on.
    pub entry: Option<String>,
    /// The share of requests that were traced, above 0 and up to 1.
    pub sampled: Option<f64>,
}

/// A scenario made from traces and configs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ImportedSystem {
    /// The text of the scenario file.
    pub text: String,
    /// A sentence that says which files were read.
    pub source: String,
    /// For each service, the traces beside a run of the scenario. Empty without traces.
    pub checks: Vec<ServiceCheck>,
    /// What was left out or had to be chosen.
    pub notes: Vec<String>,
    /// Those that a run of the scenario gives.
    pub warnings: Vec<String>,
    /// The files that the scenario reads.
    #[serde(skip)]
    pub(crate) configs: Vec<String>,
}

/// The calls to one service. Each pair has the traces' figure, and then the scenario's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ServiceCheck {
    /// Its name in the scenario.
    pub service: String,
    /// Its attempts for each call from outside the system.
    pub amplification: [f64; 2],
    /// The share of the calls to it that succeed.
    pub success_rate: [f64; 2],
    /// The median time of a successful call, retries included, in seconds.
    pub latency_p50_s: [f64; 2],
    /// The 99th percentile of that time.
    pub latency_p99_s: [f64; 2],
}

impl ServiceCheck {
    /// Whether the medians are within 25% of each other and the p99s within 50%. A gap under a millisecond never counts.
    pub fn latencies_agree(&self) -> bool {
        let is_within = |[traced, model]: [f64; 2], share: f64| {
            (model - traced).abs() <= (share * traced).max(1e-3)
        };
        is_within(self.latency_p50_s, 0.25) && is_within(self.latency_p99_s, 0.5)
    }
}

impl ImportedSystem {
    /// Reads `files`, each of which holds traces in OpenTelemetry's JSON or Jaeger's, or is a config.
    pub fn new(
        files: &[impl AsRef<Path>],
        options: &ImportOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let files = files
            .iter()
            .map(|path| Source::File(path.as_ref().to_owned()));
        let open = |text: &str| {
            Scenario::parse(
                "the imported scenario",
                "system",
                text,
                options.folder.clone(),
            )
        };
        Self::read(&Vec::from_iter(files), options, open, runner)
    }

    /// The same for files that were dropped on the playground.
    pub(crate) fn from_memory(
        files: &IndexMap<String, Arc<[u8]>>,
        runner: &Runner,
    ) -> Result<Self> {
        let sources = files
            .clone()
            .into_iter()
            .map(|(name, bytes)| Source::Memory { name, bytes });
        let open = |text: &str| {
            Packed {
                name: "system".into(),
                text: text.into(),
                files: files.clone(),
            }
            .open()
        };
        Self::read(
            &Vec::from_iter(sources),
            &ImportOptions::default(),
            open,
            runner,
        )
    }

    /// `open` makes a scenario of a text that names the configs.
    fn read(
        files: &[Source],
        options: &ImportOptions,
        open: impl Fn(&str) -> Result<Scenario>,
        runner: &Runner,
    ) -> Result<Self> {
        if options
            .sampled
            .is_some_and(|share| !(1e-9..=1.0).contains(&share))
        {
            return Err(Error::new(
                "the sampled share must be above 0% and at most 100%",
            ));
        }
        if files.is_empty() {
            return Err(Error::new("there is no file to import"));
        }
        let (mut spans, mut configs) = (Spans::default(), Configs::default());
        let mut trace_files = Vec::new();
        for file in files {
            if read_file(file, &mut spans, &mut configs, &options.folder)? == Contents::Traces {
                trace_files.push(file_name(&file.label()).to_owned());
            }
        }
        configs.join_routes_to_their_destinations()?;
        let system = if spans.all.is_empty() {
            if options.entry.is_some() || options.sampled.is_some() {
                return Err(Error::new("--entry and --sampled need a file of traces"));
            }
            System::of_configs(&configs)
        } else {
            let entry = options
                .entry
                .as_deref()
                .map(|name| traced_service(&spans, name))
                .transpose()?;
            System::of_traces(measure(spans, entry), &configs)?
        };
        let (body, notes) = scenario_text::write(&system, &configs, options.sampled);
        let plan = Plan::new(&open(&body)?)?;
        let evaluator = Evaluator {
            runner,
            requirements: &[],
        };
        let row = evaluator
            .one(PlannedRow::new(&plan, &Point::new(), CLIENTS)?)?
            .unless_it_ran_away()?
            .row;
        let checked = system.keys.keys().filter(|_| system.rate.is_some());
        let mut imported = Self {
            text: String::new(),
            configs: configs.files().cloned().collect(),
            source: source(&system, &trace_files, &configs),
            checks: checked.map(|name| check(&system, *name, &row)).collect(),
            notes: [system.notes.clone(), notes].concat(),
            warnings: sentences(&lint(&plan)?),
        };
        let header = [
            vec![imported.source.clone(), imported.finding()],
            imported.notes.clone(),
        ]
        .concat();
        imported.text = comment(&textwrap::fill(&header.join("\n"), 118)) + &body;
        Ok(imported)
    }

    /// A sentence on how well the scenario matches the traces.
    pub fn finding(&self) -> String {
        let differing = self.checks.iter().filter(|check| !check.latencies_agree());
        let differing: Vec<&str> = differing.map(|check| check.service.as_str()).collect();
        if self.checks.is_empty() {
            "Configs do not show traffic, service times or who calls whom, so those are guesses. Add a file of traces to measure them.".into()
        } else if differing.is_empty() {
            "The scenario's latencies match the traces for every service: medians within 25%, and p99s within 50%.".into()
        } else {
            format!(
                "The scenario's latencies differ from the traces for {}: by more than 25% at the median, or 50% at p99. \
                 Usual causes are too few traces, an incident in them, a config that was not in force, and routes or cache hits that take very different times.",
                differing.join(", ")
            )
        }
    }
}

#[derive(PartialEq)]
enum Contents {
    Traces,
    Config,
}

fn read_file(
    file: &Source,
    spans: &mut Spans,
    configs: &mut Configs,
    folder: &Path,
) -> Result<Contents> {
    let path = PathBuf::from(file.label());
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    if ending == "yaml" || ending == "yml" {
        return configs.add(file, folder).map(|()| Contents::Config);
    }
    let before = spans.all.len();
    spans.read(file).map_err(Error::new)?;
    if spans.all.len() > before {
        return Ok(Contents::Traces);
    }
    // A config may be JSON too.
    configs
        .add(file, folder)
        .map(|()| Contents::Config)
        .map_err(|error| {
            Error::new(format!(
                "{} has no spans in OpenTelemetry's JSON or Jaeger's. As a config: {error}",
                path.display()
            ))
        })
}

fn traced_service(spans: &Spans, name: &str) -> Result<Name> {
    let mut services: Vec<Name> = spans.all.iter().map(|span| span.service).collect();
    services.sort_unstable();
    services.dedup();
    let name_of = |service: &Name| spans.names[*service as usize].as_str();
    let found = services
        .iter()
        .copied()
        .find(|service| name_of(service) == name);
    found.ok_or_else(|| {
        Error::new(format!(
            "--entry: {}",
            unknown("service", name, services.iter().map(name_of))
        ))
    })
}

fn source(system: &System, trace_files: &[String], configs: &Configs) -> String {
    let measured = &system.measured;
    let mut parts = Vec::new();
    if !trace_files.is_empty() {
        parts.push(format!(
            "Measured from {} in {} of {}.",
            counted(measured.spans as u64, "span"),
            counted(measured.traces as u64, "trace"),
            trace_files.join(", ")
        ));
    }
    let files: Vec<&str> = configs.files().map(String::as_str).collect();
    if !files.is_empty() {
        parts.push(format!("Each run reads {} again.", files.join(", ")));
    }
    parts.join(" ")
}

fn check(system: &System, name: Name, row: &Row) -> ServiceCheck {
    let (service, key) = (&system.measured.services[&name], &system.keys[&name]);
    let is_the_server = system.only_entry() == Some(name);
    let prefix = if is_the_server {
        String::new()
    } else {
        format!("services.{key}.")
    };
    let model = |metric: &str| {
        row.metric(&format!("{prefix}{metric}"))
            .map_or(0.0, |summary| summary.mean)
    };
    ServiceCheck {
        service: key.clone(),
        amplification: [
            service.attempts as f64 / system.measured.arrivals.len() as f64,
            model(if is_the_server {
                "attempts_per_call"
            } else {
                "amplification"
            }),
        ],
        success_rate: [
            service.call_times.count() as f64 / service.calls as f64,
            model("success_rate"),
        ],
        latency_p50_s: [service.call_times.quantile(0.5), model("latency_p50_s")],
        latency_p99_s: [service.call_times.quantile(0.99), model("latency_p99_s")],
    }
}
