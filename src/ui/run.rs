//! Running a scenario for the page.

use serde_json::{Value, json};

use super::request::{DrawingOptions, RunOptions, SavedFile};
use super::wording::without_flags;
use crate::error::{Error, ErrorKind, Result};
use crate::judge::{Criteria, Row};
use crate::metrics::{Better, Metric};
use crate::output::Format;
use crate::report::{Chart, ChartOptions, name_of};
use crate::results::{Results, Study};
use crate::run::Runner;
use crate::scenario::{Packed, Plan, Scenario, SettingChange, setting_changes};

/// A longer table makes the page slow to respond.
const MOST_ROWS: usize = 1_000;
/// WebAssembly has 4 GiB at most, and a phone ends a tab well before that.
const MOST_BYTES_IN_A_BROWSER: u64 = 1 << 30;

/// Opens a scenario, unless it is too large for the page.
pub(super) fn open(packed: &Packed) -> Result<Scenario> {
    let scenario = packed.open()?;
    study(&scenario)?;
    Ok(scenario)
}

fn study(scenario: &Scenario) -> Result<Study> {
    let refuse = |reason: String| {
        Err(Error::of_kind(
            ErrorKind::TooLarge,
            format!("{reason}; download the scenario, and run it on the command line"),
        ))
    };
    let rows = scenario.points()?.len() * scenario.compared().len();
    if rows > MOST_ROWS {
        return refuse(format!(
            "{rows} rows are too many for the page, which shows up to {MOST_ROWS}"
        ));
    }
    let study = scenario.study()?;
    if cfg!(target_family = "wasm") && study.footprint() > MOST_BYTES_IN_A_BROWSER {
        let gib = study.footprint() as f64 / MOST_BYTES_IN_A_BROWSER as f64;
        return refuse(format!(
            "this is too large for a browser: one trial could need {gib:.1} GiB of memory, past the limit of 1 GiB"
        ));
    }
    Ok(study)
}

/// The figures go first, since the charts need some trials to be run again.
pub(super) fn run(
    packed: &Packed,
    options: &RunOptions,
    runner: &Runner,
    send_figures: &dyn Fn(Value),
) -> Result<Value> {
    let mut scenario = packed.open()?;
    let in_full = scenario.in_full()?;
    let all_trials = in_full["trials"].as_u64().unwrap_or(1);
    let mut trials = all_trials;
    if let Some(share) = options.share_of_trials {
        trials = ((all_trials as f64 * share) as u64).max(1);
        if trials >= all_trials {
            return Ok(json!({ "charts": [] }));
        }
        scenario.set("trials", &trials.to_string())?;
    }
    let mut study = study(&scenario)?;
    if trials < all_trials {
        study = study.without_ranges();
    }
    let results = study.run(runner)?;
    let [findings, grounds] = results
        .page_on(runner)?
        .findings_and_grounds()
        .map(|html| without_flags(&html));
    let criteria = Criteria::of(&results.setup()?.model);
    send_figures(json!({
        "findings": findings,
        "grounds": grounds,
        "trials": trials,
        "allTrials": all_trials,
        "rows": results.rows().iter().map(|row| figures(row, criteria)).collect::<Vec<_>>(),
        "changes": options.pinned.as_ref().map(|pinned| changes(packed, pinned, &in_full)),
    }));
    let drawing = DrawingOptions {
        width: options.width,
        ..DrawingOptions::default()
    };
    // The engine keeps nothing, so the page keeps the result, to have it drawn or saved with no second run.
    let saved = (trials == all_trials)
        .then(|| serde_json::to_string(&results))
        .transpose()
        .map_err(|error| Error::new(error.to_string()))?;
    Ok(json!({ "charts": charts(&results, drawing, runner)?, "saved": saved }))
}

pub(super) fn draw_again(
    packed: &Packed,
    saved: &str,
    options: DrawingOptions,
    runner: &Runner,
) -> Result<Value> {
    Ok(json!({ "charts": charts(&reopen(packed, saved)?, options, runner)? }))
}

fn reopen(packed: &Packed, saved: &str) -> Result<Results> {
    Results::of_plan(saved, Plan::new(&packed.open()?)?)
}

fn charts(results: &Results, options: DrawingOptions, runner: &Runner) -> Result<Vec<Value>> {
    let options = ChartOptions {
        charts: Vec::from_iter(options.chart),
        title: options.title,
        width: Some(options.width),
        height: options.height,
        ..ChartOptions::default()
    };
    options.check()?;
    Ok(results
        .report(&options, runner)?
        .charts()
        .iter()
        .map(chart)
        .collect())
}

pub(super) fn chart(chart: &Chart) -> Value {
    json!({ "name": chart.name, "title": chart.title, "svg": chart.svg })
}

/// What a pinned result is compared by.
fn figures(row: &Row, criteria: Criteria) -> Value {
    let metrics = [
        criteria.load,
        Metric::AttemptsPerCall,
        Metric::Lost,
        criteria.time,
        Metric::Collapsed,
    ];
    let figure = |metric: Metric| {
        let summary = row.get(metric)?;
        Some(json!({
            "heading": metric.heading(),
            "interval": summary.ci95,
            "text": metric.unit().show(summary.mean),
            "isLessBetter": metric.better() == Better::Lower,
        }))
    };
    json!({ "name": name_of(row), "figures": metrics.into_iter().filter_map(figure).collect::<Vec<_>>() })
}

/// Each setting that differs from the pinned scenario's. There are none if that one no longer opens.
fn changes(packed: &Packed, pinned: &str, in_full: &Value) -> Vec<SettingChange> {
    let pinned = Packed {
        text: pinned.to_owned(),
        ..packed.clone()
    };
    let Ok(pinned) = pinned.open().and_then(|pinned| pinned.in_full()) else {
        return Vec::new();
    };
    setting_changes([&pinned, in_full])
}

pub(super) fn save(
    packed: &Packed,
    file: SavedFile,
    saved: Option<String>,
    runner: &Runner,
) -> Result<Value> {
    let results = match saved {
        Some(saved) => reopen(packed, &saved)?,
        None => study(&packed.open()?)?.run(runner)?,
    };
    let text = match file {
        SavedFile::Report => results.report(&ChartOptions::default(), runner)?.html(),
        SavedFile::Result => results.render(Format::Json)?,
        SavedFile::Summary => results.render(Format::Csv)?,
    };
    Ok(json!({ "text": text }))
}
