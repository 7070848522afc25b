//! Which policy did best at a point, as far as paired differences can tell.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::criteria::Criteria;
use super::row::Row;
use super::summary::{Difference, mean};
use super::values::{TrialValues, ValueColumn};
use crate::metrics::Metric;
use crate::scenario::Point;
use crate::trial::Model;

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
    /// The one policy that leads every finding, if there is one. No other clearly loses fewer calls.
    pub best: Option<String>,
    /// Calls lost, first in each class that has a higher priority than another; then time and load,
    /// among the leaders of that. Rows that ran away are left out, and so are
    /// those that fail a requirement if another meets them all.
    pub findings: Vec<Finding>,
}

/// How the policies rank in one metric.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What they are ranked by.
    pub metric: Metric,
    /// The class whose figure that is; `None` for all the calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The policy with the best mean, then any that no other clearly beats.
    pub leaders: Vec<String>,
    /// The best of the rest, and how far behind it is.
    pub next: Option<(String, Difference)>,
}

/// One row, with the trials of the metrics that it is compared in.
pub(crate) struct ComparedRow {
    policy: String,
    trials: IndexMap<Metric, ValueColumn>,
    /// For each class that outranks another, highest first.
    lost_by_class: IndexMap<String, ValueColumn>,
    fails_outright: bool,
    meets_requirements: bool,
    ran_away: bool,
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
        let lost_in = |class: usize| {
            let place = model
                .place_for_class(class, Metric::Lost)
                .expect("every class has it");
            (
                model.class_names[class].clone(),
                values.column(place).clone(),
            )
        };
        Self {
            policy: row.policy.clone(),
            trials,
            lost_by_class: Criteria::favoured_classes(model)
                .into_iter()
                .map(lost_in)
                .collect(),
            fails_outright: row.fails_outright(),
            meets_requirements: row.meets_requirements(),
            ran_away: row.runaway.is_some(),
        }
    }

    /// Infinite if no trial has the metric.
    fn mean(&self, metric: Metric) -> f64 {
        mean(self.trials[&metric].iter()).unwrap_or(f64::INFINITY)
    }

    fn column(&self, metric: Metric, class: Option<&String>) -> &ValueColumn {
        class.map_or(&self.trials[&metric], |class| &self.lost_by_class[class])
    }

    fn minus(&self, baseline: &Self, metric: Metric) -> Option<Difference> {
        Difference::of(self.trials[&metric].iter(), baseline.trials[&metric].iter())
    }

    fn always_loses_more_than(&self, other: &Self) -> bool {
        let mut pairs = self.trials[&Metric::Lost]
            .iter()
            .zip(other.trials[&Metric::Lost].iter());
        pairs.all(|(own, theirs)| own > theirs)
    }
}

pub(crate) fn judge(
    point: &Point,
    criteria: Criteria,
    rows: &[ComparedRow],
) -> (Vec<Comparison>, Verdict) {
    let finished: Vec<&ComparedRow> = rows.iter().filter(|row| !row.ran_away).collect();
    let mut contenders = finished.clone();
    if contenders.iter().any(|row| row.meets_requirements) {
        contenders.retain(|row| row.meets_requirements);
    }
    let findings = findings(criteria, &contenders);
    // If every row fails outright, none deserves to be called best.
    let is_a_contest = rows.len() > 1 && contenders.iter().any(|row| !row.fails_outright);
    let comparisons = comparisons(point, &finished, &findings);
    let verdict = Verdict {
        point: point.clone(),
        best: best(&contenders, &findings).filter(|_| is_a_contest),
        findings,
    };
    (comparisons, verdict)
}

fn best(rows: &[&ComparedRow], findings: &[Finding]) -> Option<String> {
    let leads_all = |row: &&&ComparedRow| {
        findings
            .iter()
            .all(|finding| finding.leaders.contains(&row.policy))
    };
    let [only] = rows.iter().filter(leads_all).collect::<Vec<_>>()[..] else {
        return None;
    };
    // With very few trials, even this is no clear difference. But it is no way to win.
    let keeps_priorities = |other: &ComparedRow| {
        findings
            .iter()
            .all(|finding| finding.class.is_none() || finding.leaders.contains(&other.policy))
    };
    let wins_by_giving_up = rows
        .iter()
        .any(|other| keeps_priorities(other) && only.always_loses_more_than(other));
    (!wins_by_giving_up).then(|| only.policy.clone())
}

fn findings(criteria: Criteria, rows: &[&ComparedRow]) -> Vec<Finding> {
    if rows.is_empty() {
        return Vec::new();
    }
    let mut eligible = rows.to_vec();
    let mut findings = Vec::new();
    for class in rows[0].lost_by_class.keys().map(Some).chain([None]) {
        let lost = finding(Metric::Lost, class, &eligible);
        eligible.retain(|row| lost.leaders.contains(&row.policy));
        findings.push(lost);
    }
    for metric in [criteria.time, criteria.load] {
        let mut measured = eligible.clone();
        measured.retain(|row| row.mean(metric).is_finite());
        if measured.len() > 1 {
            findings.push(finding(metric, None, &measured));
        }
    }
    findings
}

/// Less is better in every metric that is judged.
fn finding(metric: Metric, class: Option<&String>, among: &[&ComparedRow]) -> Finding {
    let mean_of =
        |row: &ComparedRow| mean(row.column(metric, class).iter()).unwrap_or(f64::INFINITY);
    let mut ranked: Vec<_> = among.iter().map(|row| (mean_of(row), *row)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut finding = Finding {
        metric,
        class: class.cloned(),
        leaders: Vec::new(),
        next: None,
    };
    for (rank, (_, row)) in ranked.iter().enumerate() {
        // A steady gap to any row ahead counts, even if the very first is too noisy to tell it from.
        let mut gaps = ranked[..rank].iter().filter_map(|(_, ahead)| {
            Difference::of(
                row.column(metric, class).iter(),
                ahead.column(metric, class).iter(),
            )
        });
        match gaps.find(|gap| gap.clear && gap.mean > 0.0) {
            None => finding.leaders.push(row.policy.clone()),
            Some(gap) if finding.next.is_none() => finding.next = Some((row.policy.clone(), gap)),
            Some(_) => {}
        }
    }
    finding
}

fn comparisons(point: &Point, rows: &[&ComparedRow], findings: &[Finding]) -> Vec<Comparison> {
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
pub(crate) fn most_comparisons(policies: usize) -> usize {
    // The first policy, and the leader of each of the three findings.
    const ANCHORS: usize = 4;
    if policies <= ALL_PAIRS_UP_TO {
        policies * (policies - 1) / 2
    } else {
        ANCHORS * policies
    }
}
