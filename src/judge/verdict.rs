//! Which policy did best at a point, as far as paired differences can tell.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::criteria::Criteria;
use super::measure::{Measure, Owner};
use super::row::Row;
use super::score::{Lead, Score, leads, rank};
use super::summary::Difference;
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
    /// The policy whose values are subtracted.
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
    /// The one policy that leads every finding, if there is one. No other that is judged clearly loses fewer calls.
    pub best: Option<String>,
    /// In the order in which they count: collapse, calls lost, work done and harm, each among the leaders of the one
    /// before; then time and load. Rows that ran away are left out, and so are those that fail a requirement if
    /// another meets them all.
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
    /// The background group whose figure that is; `None` for the workload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background: Option<String>,
    /// The policy with the best mean, then any that no other clearly beats.
    pub leaders: Vec<String>,
    /// The best of the rest, and how far behind it is.
    pub next: Option<(String, Difference)>,
}

/// One row, with the trials of the metrics that it is compared in.
pub(crate) struct ComparedRow {
    policy: String,
    trials: IndexMap<Metric, ValueColumn>,
    score: Score,
    /// Its measures in which late calls count as lost.
    counts_late: Vec<Measure>,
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
        Self {
            policy: row.policy.clone(),
            trials,
            score: Score::of_trials(row, model, values),
            counts_late: Measure::all_of(row, model)
                .into_iter()
                .filter(|measure| measure.metric_in(row) == Some(Metric::LostOrLate))
                .collect(),
            fails_outright: row.fails_outright(),
            meets_requirements: row.meets_requirements(),
            ran_away: row.runaway.is_some(),
        }
    }

    fn minus(&self, baseline: &Self, metric: Metric) -> Option<Difference> {
        Difference::of(self.trials[&metric].iter(), baseline.trials[&metric].iter())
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
    let scores: Vec<&Score> = contenders.iter().map(|row| &row.score).collect();
    let leads = leads(&scores, criteria.load).into_iter();
    let findings: Vec<_> = leads.map(|lead| Finding::new(lead, &contenders)).collect();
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
    let first = rank(rows.iter().map(|row| &row.score))[0];
    (rows[first].policy == only.policy).then(|| only.policy.clone())
}

impl Verdict {
    /// Whether the policy leads in every failure: collapse, calls lost, work done and harm.
    pub(crate) fn fails_least(&self, policy: &str) -> bool {
        let mut of_failures = self
            .findings
            .iter()
            .filter(|finding| finding.is_about_failure());
        of_failures.all(|finding| finding.leaders.iter().any(|leader| leader == policy))
    }
}

impl Finding {
    /// False if it is about the workload's time or load.
    pub(crate) fn is_about_failure(&self) -> bool {
        self.background.is_some()
            || !matches!(
                self.metric,
                Metric::Completion | Metric::LatencyP99 | Metric::Rejected | Metric::Attempts
            )
    }

    fn new(lead: Lead, rows: &[&ComparedRow]) -> Self {
        let name = |index: usize| rows[index].policy.clone();
        let metric = if rows
            .iter()
            .any(|row| row.counts_late.contains(&lead.measure))
        {
            Metric::LostOrLate
        } else {
            lead.measure.metric.expect("only metrics have leads")
        };
        let (class, background) = match lead.measure.owner {
            Owner::Class(name) => (Some(name), None),
            Owner::Background(name) => (None, Some(name)),
            Owner::Workload | Owner::Service(_) => (None, None),
        };
        Self {
            metric,
            class,
            background,
            leaders: lead.leaders.into_iter().map(name).collect(),
            next: lead.next.and_then(|(index, gap)| Some((name(index), gap?))),
        }
    }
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

/// An estimate of the most comparisons that a point has, given its number of `policies`.
pub(crate) fn most_comparisons(policies: usize) -> usize {
    // The first policy, plus one leader for each finding. Few points have more than five findings.
    const ANCHORS: usize = 6;
    if policies <= ALL_PAIRS_UP_TO {
        policies * (policies - 1) / 2
    } else {
        ANCHORS * policies
    }
}
