//! A program's row: running all its trials, checking that their calls could be counted, and giving them to the scenario.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::Program;
use super::output::ProgramOutput;
use super::request::names_host;
use super::session::run_trial;
use crate::error::{Error, Result};
use crate::live::driven::driven_model;
use crate::live::items::ItemCounts;
use crate::run::Runner;
use crate::scenario::{PROGRAM_ROW, Plan, Point, Scenario};
use crate::trial::{Command, Model, Script};
use crate::units::{Unit, counted};

const MOST_KINDS_NAMED: usize = 4;

/// What came of running a program, beyond the scripts that its scenario now has.
#[derive(Default)]
pub(crate) struct ProgramRow {
    /// Each with a heading, such as "trial 3".
    pub outputs: Vec<(String, ProgramOutput)>,
    pub warnings: IndexSet<String>,
    /// The most calls that any trial had.
    calls: u64,
    hosts: IndexSet<String>,
}

struct FinishedTrial {
    number: u64,
    counts: ItemCounts,
    script: Script,
    output: ProgramOutput,
    hosts: IndexSet<String>,
    /// As [`ProgramTrial::kinds`](super::trial::ProgramTrial::kinds).
    kinds: IndexMap<String, (String, u64)>,
    warnings: IndexSet<String>,
    was_stopped: bool,
}

impl Program {
    /// Adds the program's row to `scenario`, beside any `policies`. A program is one client, so the workload becomes one too.
    pub fn add_to(&self, scenario: &mut Scenario, policies: &[String]) -> Result {
        scenario.add_driven(PROGRAM_ROW)?;
        scenario.compare(policies.iter().map(String::as_str).chain([PROGRAM_ROW]))?;
        let workload = scenario.document()?.workload;
        let is_a_job = !workload.is_open_loop()
            && workload.connected_until().is_none()
            && workload.recorded().is_none();
        if !is_a_job || !workload.class.is_empty() {
            let message = "a program makes its own calls, so the scenario's workload must be a herd or a batch, with no \
                 `duration` and no classes. Move it to a [background.NAME] to keep it as other traffic";
            return Err(Error::new(message).at_key("workload"));
        }
        if workload.clients.0 > 1 {
            scenario.set("workload.clients", "1")?;
        }
        Ok(())
    }

    /// Runs the program in each trial of its row, or only in `only_trial` at the sweep's first point.
    ///
    /// The workload then has as many calls as the program, at their mean cost, so that other rows do the same job.
    pub fn run(
        &self,
        scenario: &mut Scenario,
        only_trial: Option<u64>,
        runner: &Runner,
    ) -> Result<ProgramRow> {
        let plan = Plan::new(scenario)?;
        let mut points = plan.points()?;
        points.truncate(only_trial.map_or(points.len(), |_| 1));
        let mut planned = Vec::new();
        for point in &points {
            let all = 0..plan.at(point)?.trials.0;
            let numbers = only_trial.map_or(all, |number| number..number + 1);
            runner.expect(numbers.end - numbers.start);
            planned.push((point, numbers));
        }
        let (mut row, mut knows_calls) = (ProgramRow::default(), false);
        let mut mean_costs = None;
        for (point, numbers) in planned {
            let mut model = driven_model(&plan, PROGRAM_ROW, point)?;
            model.has_outside_calls = true;
            let has_calls = !plan.scenario_at(point)?.given()["workload"]["calls"].is_null();
            knows_calls |= has_calls;
            let expected = has_calls.then(|| model.workload().calls() as u64);
            let trials = runner.install(0, || {
                self.run_all(&model, numbers.clone(), expected, runner)
            });
            let trials = trials.map_err(|error| at_point(error, point))?;
            row.check_counts(&trials, expected)
                .map_err(|error| at_point(error, point))?;
            mean_costs.get_or_insert_with(|| costs_that_differ(&trials[0], &model));
            let mut scripts = vec![Script::default(); numbers.start as usize];
            for trial in trials {
                let heading = format!("{}trial {}", name_of(point), trial.number);
                row.outputs.push((heading, trial.output));
                row.hosts.extend(trial.hosts);
                row.warnings.extend(trial.warnings);
                scripts.push(trial.script);
            }
            scenario.attach_scripts(PROGRAM_ROW, point, scripts);
        }
        if !knows_calls {
            scenario.set("workload.calls", &row.calls.to_string())?;
            if !plan.document.require.is_empty() {
                row.warnings.insert(format!(
                    "the requirements cover only the {} that the program sent. To count any that it drops unsent as lost, \
                     give the number of its calls with --calls",
                    counted(row.calls, "call")
                ));
            }
        }
        for (unit, mean) in mean_costs.into_iter().flatten() {
            let key = format!("workload.cost.{unit}");
            if !plan.is_varied(&key) {
                scenario.set(&key, &mean.to_string())?;
            }
        }
        row.check_hosts(&self.hosts);
        Ok(row)
    }

    /// An error is that of the lowest trial that has one, whichever thread meets one first.
    fn run_all(
        &self,
        model: &Model,
        numbers: Range<u64>,
        expected: Option<u64>,
        runner: &Runner,
    ) -> Result<Vec<FinishedTrial>> {
        let first_failure = AtomicU64::new(u64::MAX);
        let is_needed = |number: &u64| *number < first_failure.load(Ordering::Relaxed);
        let results = numbers.into_par_iter().filter(is_needed).map(|number| {
            let result = self.run_one(model, number, expected, runner);
            result.inspect_err(|_| _ = first_failure.fetch_min(number, Ordering::Relaxed))
        });
        results.collect::<Vec<_>>().into_iter().collect()
    }

    fn run_one(
        &self,
        model: &Model,
        number: u64,
        expected: Option<u64>,
        runner: &Runner,
    ) -> Result<FinishedTrial> {
        let (mut trial, output) = run_trial(self, model, number, expected)?;
        runner.advance(1);
        Ok(FinishedTrial {
            number,
            counts: trial.counts(),
            hosts: std::mem::take(&mut trial.hosts),
            kinds: std::mem::take(&mut trial.kinds),
            warnings: std::mem::take(&mut trial.warnings),
            was_stopped: trial.was_stopped,
            script: trial.into_script(expected.unwrap_or(0)),
            output,
        })
    }
}

impl ProgramRow {
    /// Refuses trials whose lost calls cannot be known, and warns where the count may surprise.
    fn check_counts(&mut self, trials: &[FinishedTrial], expected: Option<u64>) -> Result {
        let counts = Vec::from_iter(trials.iter().map(|trial| trial.counts));
        let most = counts.iter().map(|count| count.all).max().unwrap_or(0);
        self.calls = self.calls.max(most);
        let kinds = trials[0].kinds.iter().take(MOST_KINDS_NAMED);
        let kinds = kinds.map(|(kind, (path, calls))| format!("{calls} such as {kind}{path}"));
        let kinds = Vec::from_iter(kinds).join(", ");
        self.warnings.extend(match expected {
            Some(expected) => with_known_calls(trials, expected, &kinds)?,
            None => with_unknown_calls(&counts)?,
        });
        // One more request of another kind would make up for an item that was dropped.
        if expected.is_some() && trials[0].kinds.len() > 1 {
            self.warnings.insert(format!(
                "the program's calls are of several kinds, and all count towards --calls: {kinds}. \
                 Skip any that are not items of the job with --ignore"
            ));
        }
        Ok(())
    }

    fn check_hosts(&mut self, mapped: &[(String, String)]) {
        let hosts = Vec::from_iter(self.hosts.iter().map(String::as_str));
        for (name, _) in mapped {
            if !hosts.iter().any(|host| names_host(name, host)) {
                let warning = format!("--host {name}: the program sent nothing to this host");
                self.warnings.insert(warning);
            }
        }
        let mut unmapped = hosts;
        unmapped.retain(|host| !mapped.iter().any(|(name, _)| names_host(name, host)));
        if let [first, second, ..] = unmapped[..] {
            self.warnings.insert(format!(
                "requests to {} different hosts, such as {first} and {second}, all went to the one server and shared its \
                 limits. To separate them, add a [service.NAME] to the scenario and use --host HOST=NAME",
                unmapped.len()
            ));
        }
    }
}

fn with_unknown_calls(counts: &[ItemCounts]) -> Result<Vec<String>> {
    if counts.iter().any(|count| count.is_ambiguous) {
        return Err(Error::new(
            "cannot count the program's calls: some of its requests are identical, so a retry or a hedge looks the same as the next \
             item. Say how many calls it makes with --calls N, or give each item an Idempotency-Key header",
        ));
    }
    let most = counts.iter().map(|count| count.distinct).max().unwrap_or(0);
    let is_short = |count: &&ItemCounts| count.distinct < most && count.succeeded == count.all;
    if let Some(short) = counts.iter().find(is_short) {
        return Err(Error::new(format!(
            "cannot count the program's calls: it made {most} in one trial, but only {} in another, where none failed. \
             If it skips work that an earlier trial saved in a file, delete that file and use --trials 1. \
             If it drops items without sending them, say how many there are with --calls N. \
             If a retry changes the request, give all attempts at an item the same Idempotency-Key header",
            short.distinct
        )));
    }
    let repeats = counts.iter().map(|count| count.all - count.distinct).max();
    let repeats = repeats.filter(|count| *count > 0).map(|count| {
        format!(
            "the program sent {} identical to one that had succeeded or was still open. Each counts as a new call, not as a retry",
            counted(count, "request")
        )
    });
    let never_retries = counts.iter().any(|count| count.failed > 0)
        && counts.iter().all(|count| !count.has_retries);
    let changed = never_retries.then(|| {
        "no request that failed was sent again, so each counts as a lost call. If the program changes a request to retry it, \
         as with a new timestamp, give all attempts at an item the same Idempotency-Key header".to_owned()
    });
    Ok(repeats.into_iter().chain(changed).collect())
}

/// `kinds` describes the calls of the first trial.
fn with_known_calls(trials: &[FinishedTrial], expected: u64, kinds: &str) -> Result<Vec<String>> {
    let most = trials
        .iter()
        .map(|trial| trial.counts.all)
        .max()
        .unwrap_or(0);
    // One that was stopped has a warning of its own.
    let finished = trials.iter().filter(|trial| !trial.was_stopped);
    let fewest = finished
        .map(|trial| trial.counts.all)
        .min()
        .unwrap_or(expected);
    if most > expected {
        return Err(Error::new(format!(
            "cannot count the program's calls: --calls (`workload.calls`) is {expected}, but it made {most} ({kinds}). \
             Skip requests that are not items, such as a webhook, with --ignore. If it hedges, or changes a request to \
             retry it, give all attempts at an item the same Idempotency-Key header. If it sends several requests for each item, count them all in --calls"
        )));
    }
    let warning = if trials.iter().any(|trial| trial.counts.is_ambiguous) && expected > 1 {
        Some(format!(
            "some of the program's requests are identical, so lost calls are counted as {expected} minus the successes. \
             The time and the attempts of a single call are estimates"
        ))
    } else if fewest < expected {
        Some(format!(
            "--calls (`workload.calls`) is {expected}, but in one trial the program made only {fewest} different calls. \
             The rest count as lost: a full pool or an open breaker may have refused them. \
             If it skips work that an earlier trial saved in a file, delete that file and use --trials 1"
        ))
    } else {
        None
    };
    Ok(Vec::from_iter(warning))
}

/// Each unit in which the program's calls cost, on average, something other than the workload's.
fn costs_that_differ(trial: &FinishedTrial, model: &Model) -> Vec<(String, u64)> {
    let mut costs = Vec::from_iter(trial.script.0.iter().filter_map(
        |(_, command)| match command {
            Command::Start { cost, .. } => Some(cost),
            _ => None,
        },
    ));
    // The rest were never sent.
    costs.truncate(trial.counts.all.max(1) as usize);
    let units = (0..).map(Unit).zip(&model.units).skip(1);
    let means = units.filter_map(|(unit, name)| {
        let sum: u64 = costs.iter().map(|cost| cost.of(unit)).sum();
        let mean = (sum as f64 / costs.len() as f64).round();
        (mean != model.groups[0].mean_cost(unit).round()).then(|| (name.clone(), mean as u64))
    });
    means.collect()
}

/// Such as "server.latency=1s, ", or nothing outside a sweep.
fn name_of(point: &Point) -> String {
    let settings = point.iter().map(|(key, value)| match value.as_str() {
        Some(text) => format!("{key}={text}, "),
        None => format!("{key}={value}, "),
    });
    settings.collect()
}

fn at_point(error: Error, point: &Point) -> Error {
    Error::of_kind(error.kind(), format!("{}{error}", name_of(point)))
}
