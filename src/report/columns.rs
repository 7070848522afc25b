//! Choosing the columns that matter for a scenario, and filling them in.

use super::digest::Context;
use super::figures::{Measure, short_key};
use super::page::{Cell, Grid, Line};
use crate::study::{Metrics, Row};
use crate::trial::Metric;

/// Longer tables are for `summary.csv`.
const MOST_LINES: usize = 400;

pub(super) fn heading(metric: &str) -> &str {
    match metric {
        "rejected" => "429s",
        "attempts_per_call" => "attempts/call",
        "completion_s" => "completion",
        "latency_p99_s" => "p99 latency",
        "recovery_s" => "recovery",
        "goodput" => "goodput/s",
        "peak_rate" => "peak/s",
        "peak_retry_rate" => "peak retries/s",
        "peak_amplification" => "peak amplif.",
        "wasted_share" => "wasted",
        "queue_max" => "max queue",
        "give_up_s" => "gave up after",
        "banned_s" => "banned for",
        "success_rate" => "success",
        "too_large" => "too large",
        other => other,
    }
}

fn cell(metrics: &Metrics, metric: &str, with_spread: bool) -> Cell {
    let Some(Some(summary)) = metrics.get(metric) else {
        return "–".into();
    };
    let measure = Measure::of(metric);
    let is_cut_off = metric == "completion_s"
        && metrics
            .get("unfinished")
            .copied()
            .flatten()
            .is_some_and(|unfinished| unfinished.max > 0.0);
    let text = if with_spread {
        measure.with_spread(metric, summary)
    } else {
        measure.show(summary.mean)
    };
    let show = |value| measure.show(value);
    let interval = summary.ci95.map_or(String::new(), |[low, high]| {
        format!(" (95%: {} to {})", show(low), show(high))
    });
    let detail = format!(
        "mean {}{interval}; least {}, median {}, greatest {}; {} trials",
        show(summary.mean),
        show(summary.min),
        show(summary.p50),
        show(summary.max),
        summary.n
    );
    Cell {
        text: if is_cut_off {
            format!("at least {text}")
        } else {
            text
        },
        value: Some(summary.mean),
        detail: Some(detail),
    }
}

impl Context<'_> {
    fn any(&self, metric: &str, holds: impl Fn(&crate::study::Summary) -> bool) -> bool {
        self.results
            .rows
            .iter()
            .any(|row| row.metric(metric).is_some_and(&holds))
    }

    pub fn happens(&self, metric: &str) -> bool {
        self.any(metric, |summary| summary.max > 0.0)
    }

    pub fn load_metric(&self) -> &'static str {
        if self.model.server().limit.is_empty() && !self.happens("rejected") {
            "attempts"
        } else {
            "rejected"
        }
    }

    pub fn time_metric(&self) -> &'static str {
        if self.is_open_loop() {
            "latency_p99_s"
        } else {
            "completion_s"
        }
    }

    pub fn judges_collapse(&self) -> bool {
        self.any("collapsed", |_| true)
    }

    fn main_metrics(&self) -> Vec<&'static str> {
        match (self.judges_collapse(), self.is_open_loop()) {
            (true, _) => vec!["collapsed", "recovery_s", "lost", "attempts_per_call"],
            (false, true) => {
                vec![
                    self.load_metric(),
                    "attempts_per_call",
                    "lost",
                    "success_rate",
                    "latency_p99_s",
                ]
            }
            (false, false) => {
                vec![
                    self.load_metric(),
                    "attempts_per_call",
                    "lost",
                    "completion_s",
                    "latency_p99_s",
                ]
            }
        }
    }

    fn further_metrics(&self) -> Vec<&'static str> {
        let storm = self.judges_collapse();
        let limited = self.load_metric() == "rejected";
        let is_spread_out = !self.model.workload().pattern.last_start().is_zero();
        let times_out = self.happens("timeouts");
        let candidates = [
            ("banned", true),
            ("banned_s", true),
            ("too_large", true),
            ("duplicates", true),
            ("goodput", storm),
            ("rejected", storm),
            ("errors", limited || times_out),
            ("timeouts", true),
            ("peak_amplification", storm),
            ("peak_rate", is_spread_out && !self.happens("queue_max")),
            ("peak_retry_rate", self.model.trigger().is_some() && !storm),
            ("wasted_share", true),
            ("queue_max", true),
            ("latency_p99_s", storm),
            (
                "give_up_s",
                !self.is_open_loop() && self.results.rows.len() <= 12,
            ),
            (
                "fairness",
                !self.model.workload().is_one_call_each()
                    && self.any("fairness", |summary| summary.mean < 0.95),
            ),
        ];
        candidates
            .into_iter()
            .filter(|(metric, fits)| *fits && self.happens(metric))
            .map(|(metric, _)| metric)
            .take(8)
            .collect()
    }

    fn grid<'m>(
        &self,
        metrics: &[&str],
        with_spread: &[&str],
        part: Option<&str>,
        parts: impl Fn(&'m Row) -> Vec<(&'m String, &'m Metrics)>,
    ) -> Grid
    where
        Self: 'm,
    {
        let rows: &'m [Row] = &self.results.rows;
        let keys = rows[0]
            .point
            .keys()
            .map(|key| short_key(key, &rows[0].point));
        let labels: Vec<String> = ["policy".to_owned()]
            .into_iter()
            .chain(keys)
            .chain(part.map(String::from))
            .collect();
        let line = |row: &Row, name: &String, figures: &Metrics| {
            let point = row
                .point()
                .zip(row.point.values())
                .map(|((_, text), value)| Cell {
                    value: crate::scenario::Scale::of(value).map(|(_, size)| size),
                    ..text.into()
                });
            let names = [row.policy.clone().into()]
                .into_iter()
                .chain(point)
                .chain(part.map(|_| name.clone().into()));
            Line {
                policy: self.colour_of(row),
                cells: names
                    .chain(
                        metrics
                            .iter()
                            .map(|metric| cell(figures, metric, with_spread.contains(metric))),
                    )
                    .collect(),
            }
        };
        let lines = rows.iter().flat_map(|row| {
            parts(row)
                .into_iter()
                .map(move |(name, figures)| line(row, name, figures))
        });
        Grid {
            caption: String::new(),
            labels: labels.len(),
            headers: labels
                .into_iter()
                .chain(metrics.iter().map(|metric| heading(metric).to_owned()))
                .collect(),
            lines: if metrics.is_empty() {
                Vec::new()
            } else {
                lines.take(MOST_LINES).collect()
            },
        }
    }

    /// The main table, one for further figures, and one each for background groups and services.
    pub fn grids(&self) -> [Grid; 4] {
        fn own(row: &Row) -> Vec<(&String, &Metrics)> {
            vec![(&row.policy, &row.metrics)]
        }
        let rows = self.results.rows.len();
        let metrics = self.main_metrics();
        let width = |grid: &Grid| {
            let widest = |column: usize| {
                grid.lines
                    .iter()
                    .map(|line| &line.cells[column].text)
                    .chain([&grid.headers[column]])
                    .map(|text| text.chars().count())
                    .max()
            };
            (0..grid.headers.len())
                .filter_map(widest)
                .map(|width| width + 2)
                .sum::<usize>()
        };
        // Where the spreads do not all fit a terminal, the least telling go first.
        let mut spread = metrics.clone();
        let mut main = self.grid(&metrics, &spread, None, own);
        for metric in [
            "attempts_per_call",
            "latency_p99_s",
            "recovery_s",
            "success_rate",
            "lost",
        ] {
            if width(&main) > 102 && metric != self.time_metric() {
                spread.retain(|other| *other != metric);
                main = self.grid(&metrics, &spread, None, own);
            }
        }
        main.caption = "Means, with the 5th to 95th percentile of trials in brackets.".into();
        if width(&main) > 102 {
            main = self.grid(&metrics, &[], None, own);
            main.caption = "Means; summary.csv has the spread between trials.".into();
        } else if self.judges_collapse() {
            main.caption += " For collapse they hold the 95% Wilson interval. Recovery is over the trials that recovered.";
        }
        if self.results.rows[0]
            .metric("attempts")
            .is_some_and(|summary| summary.n == 1)
        {
            main.caption.clear();
        }
        if rows > MOST_LINES {
            main.caption += &format!(
                " These are the first {MOST_LINES} of {rows} rows; CSV and JSON have them all."
            );
        }
        let shared = [
            self.load_metric(),
            "attempts_per_call",
            "lost",
            self.time_metric(),
        ];
        let mut of_services = vec!["calls", "attempts", "amplification", "lost"];
        let in_services = |metric: Metric| {
            self.results
                .rows
                .iter()
                .flat_map(|row| row.services.values())
                .any(|part| {
                    part.metrics
                        .get(&metric.to_string())
                        .copied()
                        .flatten()
                        .is_some_and(|summary| summary.max > 0.0)
                })
        };
        of_services.extend(
            [
                (Metric::Timeouts, "timeouts"),
                (Metric::QueueMax, "queue_max"),
                (Metric::Wasted, "wasted_share"),
            ]
            .into_iter()
            .filter(|(metric, _)| in_services(*metric))
            .map(|(_, name)| name),
        );
        [
            main,
            self.grid(&self.further_metrics(), &[], None, own),
            self.grid(&shared, &[], Some("background"), |row| {
                row.background
                    .iter()
                    .map(|(name, part)| (name, &part.metrics))
                    .collect()
            }),
            self.grid(&of_services, &[], Some("service"), |row| {
                row.services
                    .iter()
                    .map(|(name, part)| (name, &part.metrics))
                    .collect()
            }),
        ]
    }
}
