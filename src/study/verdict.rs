//! Which policy did best at a point, as far as paired differences can tell.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::criteria::Criteria;
use super::row::Row;
use super::statistics::{Difference, mean};
use super::values::{TrialValues, ValueColumn};
use crate::scenario::Point;
use crate::trial::{Better, Metric, Model};

/// Past this many policies, each is compared only with the first and with the leaders.
const ALL_PAIRS_UP_TO: usize = 16;

/// One policy's values minus another's, trial by trial, at one point.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The value of each varied key; empty without a sweep.
    pub point: Point,
    /// The policy whose values come first.
    pub policy: String,
    /// The policy whose values are taken from those.
    pub baseline: String,
    /// `None` where no trial has the metric under both.
    pub metrics: IndexMap<Metric, Option<Difference>>,
}

/// How the policies rank at one point.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The value of each varied key; empty without a sweep.
    pub point: Point,
    /// The one policy that leads every finding, if there is one. It never loses more calls than another.
    pub best: Option<String>,
    /// Calls lost, among all policies; then time and load, among those that lose the fewest.
    pub findings: Vec<Finding>,
}

/// How the policies rank in one metric.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What they are ranked by.
    pub metric: Metric,
    /// The policy with the best mean, then any with no clear difference from it.
    pub leaders: Vec<String>,
    /// The best of the rest, and how far behind it is.
    pub next: Option<(String, Difference)>,
}

/// One row, with the trials of the metrics that it is compared in.
pub(super) struct ComparedRow {
    policy: String,
    trials: IndexMap<Metric, ValueColumn>,
    fails_outright: bool,
}

impl ComparedRow {
    pub fn new(row: &Row, model: &Model, values: &TrialValues) -> Self {
        let column = |metric: Metric| {
            let place = model.place(metric).expect("every model has it");
            (metric, values.column(place).clone())
        };
        let trials = Criteria::of(model)
            .compared()
            .into_iter()
            .map(column)
            .collect();
        Self {
            policy: row.policy.clone(),
            trials,
            fails_outright: row.fails_outright(),
        }
    }

    /// Infinite if no trial has the metric.
    fn mean(&self, metric: Metric) -> f64 {
        mean(self.trials[&metric].iter()).unwrap_or(f64::INFINITY)
    }

    fn minus(&self, baseline: &Self, metric: Metric) -> Option<Difference> {
        Difference::of(self.trials[&metric].iter(), baseline.trials[&metric].iter())
    }
}

pub(super) fn judge(
    point: &Point,
    criteria: Criteria,
    rows: &[ComparedRow],
) -> (Vec<Comparison>, Verdict) {
    let findings = findings(criteria, rows);
    let leads_all = |row: &&ComparedRow| {
        findings
            .iter()
            .all(|finding| finding.leaders.contains(&row.policy))
    };
    // If every row fails outright, none deserves to be called best.
    let is_a_contest = rows.len() > 1 && rows.iter().any(|row| !row.fails_outright);
    let best = match rows.iter().filter(leads_all).collect::<Vec<_>>()[..] {
        [only] if is_a_contest => Some(only.policy.clone()),
        _ => None,
    };
    let comparisons = comparisons(point, rows, &findings);
    (
        comparisons,
        Verdict {
            point: point.clone(),
            best,
            findings,
        },
    )
}

fn findings(criteria: Criteria, rows: &[ComparedRow]) -> Vec<Finding> {
    let everyone: Vec<&ComparedRow> = rows.iter().collect();
    let losses = rows.iter().map(|row| row.mean(Metric::Lost));
    let fewest_lost = losses.fold(f64::INFINITY, f64::min);
    let eligible: Vec<&ComparedRow> = rows
        .iter()
        .filter(|row| row.mean(Metric::Lost) == fewest_lost)
        .collect();
    let mut findings = vec![finding(Metric::Lost, &everyone)];
    for metric in [criteria.time, criteria.load] {
        if eligible.len() > 1 && eligible.iter().all(|row| row.mean(metric).is_finite()) {
            findings.push(finding(metric, &eligible));
        }
    }
    findings
}

fn finding(metric: Metric, among: &[&ComparedRow]) -> Finding {
    let worse = if metric.better() == Better::Higher {
        -1.0
    } else {
        1.0
    };
    let mut ranked: Vec<_> = among
        .iter()
        .map(|row| (worse * row.mean(metric), *row))
        .collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (_, leader) = ranked[0];
    let mut finding = Finding {
        metric,
        leaders: vec![leader.policy.clone()],
        next: None,
    };
    for (_, row) in &ranked[1..] {
        let clear_gap = row
            .minus(leader, metric)
            .filter(|gap| gap.clear && worse * gap.mean > 0.0);
        match clear_gap {
            None => finding.leaders.push(row.policy.clone()),
            Some(gap) if finding.next.is_none() => finding.next = Some((row.policy.clone(), gap)),
            Some(_) => {}
        }
    }
    finding
}

fn comparisons(point: &Point, rows: &[ComparedRow], findings: &[Finding]) -> Vec<Comparison> {
    let leads = |row: &ComparedRow| {
        findings
            .iter()
            .any(|finding| finding.leaders[0] == row.policy)
    };
    let mut comparisons = Vec::new();
    for (index, baseline) in rows.iter().enumerate() {
        for row in &rows[index + 1..] {
            if rows.len() <= ALL_PAIRS_UP_TO || index == 0 || leads(baseline) || leads(row) {
                let difference = |metric: &Metric| (*metric, row.minus(baseline, *metric));
                comparisons.push(Comparison {
                    point: point.clone(),
                    policy: row.policy.clone(),
                    baseline: baseline.policy.clone(),
                    metrics: row.trials.keys().map(difference).collect(),
                });
            }
        }
    }
    comparisons
}

/// How many comparisons a point of so many policies has at most.
pub(super) fn most_comparisons(policies: usize) -> usize {
    // The first policy, and the leader of each of the three findings.
    const ANCHORS: usize = 4;
    if policies <= ALL_PAIRS_UP_TO {
        policies * (policies - 1) / 2
    } else {
        ANCHORS * policies
    }
}
