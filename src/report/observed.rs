//! A log of what really happened, set beside the prediction.

use super::context::Context;
use super::figures::listed;
use super::page::{Block, Fact, Grid, Page};
use crate::fit::Agreement;
use crate::judge::Summary;
use crate::metrics::{Metric, MetricUnit};
use crate::results::Observed;

const MOST_ROWS: usize = 40;
const METRICS: [Metric; 5] = [
    Metric::Calls,
    Metric::Attempts,
    Metric::Rejected,
    Metric::Lost,
    Metric::Completion,
];

/// Where an observed value lies among the trials.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Usual,
    WithinRange,
    Outside,
}

impl Standing {
    fn of(value: f64, metric: Metric, trials: &Summary, observed: &Observed) -> Self {
        let is_time = metric.unit() == MetricUnit::Seconds;
        let slack = if is_time {
            observed.resolution_s + (0.01 * trials.mean).max(0.1)
        } else {
            0.0
        };
        let is_within = |low: f64, high: f64| (low - slack..=high + slack).contains(&value);
        if is_within(trials.p5, trials.p95) {
            Self::Usual
        } else if is_within(trials.min, trials.max) {
            Self::WithinRange
        } else {
            Self::Outside
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::Usual => "within p5 to p95",
            Self::WithinRange => "within the range",
            Self::Outside => "outside",
        }
    }
}

pub(super) fn add_comparison(page: &mut Page, context: &Context, observed: &Observed) {
    let mut lines = Vec::new();
    let mut verdict = Vec::new();
    for row in context
        .results
        .rows
        .iter()
        .take(MOST_ROWS)
        .filter(|row| row.runaway.is_none())
    {
        let name = if context.is_sweep() {
            format!("{}, {}", row.policy, context.place(row))
        } else {
            row.policy.clone()
        };
        let mut outside = Vec::new();
        for metric in METRICS {
            let (Some(&value), Some(trials)) = (observed.metrics.get(&metric), row.get(metric))
            else {
                continue;
            };
            let standing = Standing::of(value, metric, trials, observed);
            if standing == Standing::Outside {
                outside.push(metric.heading().to_owned());
            }
            let unit = metric.unit();
            let range = format!("{} to {}", unit.show(trials.min), unit.show(trials.max));
            lines.push(vec![
                name.clone(),
                metric.heading().into(),
                standing.text().into(),
                unit.show(value),
                unit.show(trials.mean),
                range,
            ]);
        }
        verdict.push(if outside.is_empty() {
            format!("The log lies within the spread of the trials of {name}.")
        } else {
            format!(
                "The log lies outside the spread of the trials of {name}, in {}.",
                listed(&outside)
            )
        });
    }
    if context.results.rows.len() > MOST_ROWS {
        verdict.push(format!(
            "Only the first {MOST_ROWS} rows are set beside the log."
        ));
    }
    let headers = [
        "policy",
        "metric",
        "the log is",
        "observed",
        "predicted",
        "all trials",
    ];
    page.push(Block::Heading(format!("Observed: {}", observed.source)));
    page.push(Block::Facts(Fact::each("Log", &observed.reading.lines())));
    page.push(Block::Grid(Grid {
        caption: caption(observed),
        ..Grid::new(&headers, 3, lines)
    }));
    page.push(Block::Verdict(verdict));
    add_agreement(page, context, observed);
}

/// Totals can agree under a wrong limit, so each answer is predicted too.
fn add_agreement(page: &mut Page, context: &Context, observed: &Observed) {
    let share = |share: f64| MetricUnit::Share.show(share);
    let mut ranked: Vec<_> = observed.agreement.iter().collect();
    ranked.sort_by(|a, b| b.share.total_cmp(&a.share));
    let Some(best) = ranked.first() else { return };
    let place_of = |agreement: &Agreement| {
        context
            .results
            .rows
            .iter()
            .find(|row| row.point == agreement.point)
            .map_or(String::new(), |row| context.place(row))
    };
    let limits = if context.is_sweep() {
        format!("The limits at {} predict best:", place_of(best))
    } else {
        "The limits predict".into()
    };
    if context.is_sweep() {
        let lines = ranked
            .iter()
            .take(MOST_ROWS)
            .map(|agreement| vec![place_of(agreement), share(agreement.share)]);
        page.push(Block::Grid(Grid::new(
            &["point", "answers predicted"],
            1,
            lines,
        )));
    }
    let mut sentence = format!(
        "{limits} {} of the log's answers, attempt by attempt. Always guessing the commoner answer gets {}.",
        share(best.share),
        share(best.baseline)
    );
    if !best.left_out.is_empty() {
        sentence += &format!(
            " That leaves out {}, whose costs or clients the log does not give.",
            listed(&best.left_out)
        );
    }
    if !best.explains_the_log() {
        sentence += " So they do not explain this log, whatever its totals; `retrystorm fit` looks for limits that do.";
    }
    page.push(Block::Verdict(vec![sentence]));
}

fn caption(observed: &Observed) -> String {
    let mut caption = "A time may be off by 1% or 0.1 s, which real round trips take.".to_owned();
    if observed.resolution_s > 0.0 {
        caption += " The log's stamps are whole seconds, so its times may be off by one.";
    }
    if !observed.has_calls() {
        caption += " It has no call ids, so calls and losses are unknown; name one with --column call=NAME.";
    }
    caption
}
