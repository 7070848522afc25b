//! `timeline.csv`: the data behind the charts over time.

use std::io::{self, Write};

use csv::Writer;
use indexmap::{IndexMap, IndexSet};

use super::csv::{as_text, io_error};
use crate::record::{Counts, Outcome, Timeline, WindowOutcome};
use crate::results::Recordings;

/// By name, a value for each step. NaN means none.
type TimelineColumns = IndexMap<String, Vec<f64>>;

pub(crate) fn write(recordings: &Recordings, out: &mut impl Write) -> io::Result<()> {
    let mut tables = Vec::new();
    for recorded in &recordings.rows {
        tables.extend(
            recorded
                .recordings
                .iter()
                .map(|recording| (&recorded.row, recording, columns(&recording.timeline))),
        );
    }
    let keys: IndexSet<&String> = tables
        .iter()
        .flat_map(|(row, ..)| row.point.keys())
        .collect();
    let names: IndexSet<&String> = tables
        .iter()
        .flat_map(|(.., columns)| columns.keys())
        .collect();
    let mut writer = Writer::from_writer(out);
    let header = ["policy"]
        .into_iter()
        .chain(keys.iter().map(|key| key.as_str()))
        .chain(["trial"])
        .chain(names.iter().map(|name| name.as_str()));
    writer.write_record(header.map(as_text)).map_err(io_error)?;
    for (row, recording, columns) in &tables {
        let point: IndexMap<&str, String> = row.point().collect();
        let mut labels = vec![as_text(&row.policy)];
        labels.extend(keys.iter().map(|key| {
            point
                .get(key.as_str())
                .map_or(String::new(), |value| as_text(value))
        }));
        labels.push(
            recording
                .example
                .map_or(String::new(), |(_, trial)| trial.to_string()),
        );
        let own: Vec<_> = names.iter().map(|name| columns.get(*name)).collect();
        for step in 0..recording.timeline.peaks().len() {
            let values = own.iter().map(|column| {
                column
                    .and_then(|values| values.get(step))
                    .filter(|value| !value.is_nan())
            });
            let fields = values.map(|value| value.map_or(String::new(), f64::to_string));
            writer
                .write_record(labels.iter().cloned().chain(fields))
                .map_err(io_error)?;
        }
    }
    writer.flush()
}

fn columns(timeline: &Timeline) -> TimelineColumns {
    let steps = 0..timeline.peaks().len();
    let time = |step: usize| (step as f64 * timeline.step_seconds() * 1e9).round() / 1e9;
    let counted =
        |counts: &Counts| -> Vec<f64> { counts.by_step().map(|count| count as f64).collect() };
    let of_window = |value: fn(&WindowOutcome) -> Option<f64>| -> Vec<f64> {
        let windows = steps
            .clone()
            .map(|step| &timeline.outcomes()[Timeline::window_of(step)]);
        windows
            .map(|window| value(window).unwrap_or(f64::NAN))
            .collect()
    };
    let by_outcome = Outcome::ALL.map(|outcome| counted(timeline.attempts(outcome)));
    let attempts = steps
        .clone()
        .map(|step| by_outcome.iter().map(|counts| counts[step]).sum())
        .collect();
    let [served, rejected, errors, unanswered] = by_outcome;
    let of_workload = [
        ("from_s", steps.clone().map(time).collect()),
        ("to_s", steps.clone().map(|step| time(step + 1)).collect()),
        ("calls", counted(timeline.calls_started())),
        ("succeeded", counted(timeline.calls_succeeded())),
        ("attempts", attempts),
        ("served", served),
        ("rejected", rejected),
        ("errors", errors),
        ("unanswered", unanswered),
        (
            "background_attempts",
            counted(timeline.background_attempts()),
        ),
        (
            "peak_rate",
            timeline.peaks().iter().copied().map(f64::from).collect(),
        ),
        (
            "queue_max",
            timeline
                .queue_depths()
                .iter()
                .map(|depth| *depth as f64)
                .collect(),
        ),
        ("success_rate", of_window(|window| window.success_rate)),
        ("latency_p50_s", of_window(|window| window.latency_p50_s)),
        ("latency_p99_s", of_window(|window| window.latency_p99_s)),
    ];
    let mut columns: TimelineColumns = of_workload
        .into_iter()
        .map(|(name, values)| (name.to_owned(), values))
        .collect();
    for node in timeline.nodes() {
        let owner = if node.name.is_empty() {
            String::new()
        } else {
            format!("services.{}.", node.name)
        };
        columns.insert(format!("{owner}arrivals"), counted(&node.arrivals));
        for (name, values) in [
            ("utilization", &node.utilization),
            ("replicas", &node.replicas),
            ("hit_rate", &node.hit_rate),
        ] {
            if !values.is_empty() {
                columns.insert(format!("{owner}{name}"), values.clone());
            }
        }
        for limit in &node.limits {
            for (which, name) in ["least_left", "most_left"].into_iter().enumerate() {
                let left = limit.left.iter().map(|left| left[which] as f64);
                columns.insert(
                    format!("{owner}limits.{}.{name}", limit.name),
                    left.collect(),
                );
            }
        }
    }
    columns
}
