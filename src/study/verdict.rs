//! Which policy did best at a point, as far as paired differences can tell.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::statistics::{Difference, mean};
use super::{Row, Table};
use crate::scenario::Point;
use crate::trial::{Metric, Model};

/// Past this many policies, each is compared only with the first and with the leaders.
const ALL_PAIRS_UP_TO: usize = 16;

/// `policy` minus `baseline`, trial by trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub point: Point,
    pub policy: String,
    pub baseline: String,
    pub metrics: IndexMap<String, Option<Difference>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub point: Point,
    /// The one policy that leads every finding, if there is one. It never loses more calls than another.
    pub best: Option<String>,
    /// Calls lost, among all policies; then time and load, among those that lose the fewest.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub metric: String,
    /// The policy with the lowest mean, then any with no clear difference from it.
    pub leaders: Vec<String>,
    /// The best of the rest, and how far behind it is.
    pub next: Option<(String, Difference)>,
}

/// The rows of one point, with the trials of the metrics that they are judged on.
#[derive(Default)]
pub(super) struct Contest {
    metrics: Vec<Metric>,
    entrants: Vec<(String, Vec<Vec<f64>>)>,
    /// If every row fails outright, none deserves to be called best.
    has_a_survivor: bool,
}

const LOST: usize = 0;

impl Contest {
    /// Returns how many rows it now has.
    pub fn enter(&mut self, row: &Row, model: &Model, table: &Table) -> usize {
        self.has_a_survivor |= !row.fails_outright();
        let is_open_loop = model.workload().pattern.duration().is_some();
        let times = [Metric::Completion, Metric::LatencyP99];
        let loads = [Metric::Rejected, Metric::Attempts];
        let time = usize::from(is_open_loop);
        let load = usize::from(model.server().limit.is_empty());
        // The first three decide the verdict.
        self.metrics = vec![
            Metric::Lost,
            times[time],
            loads[load],
            times[1 - time],
            loads[1 - load],
        ];
        let column = |metric: &Metric| {
            table
                .column(model.place(*metric).expect("every model has it"))
                .collect()
        };
        self.entrants.push((
            row.policy.clone(),
            self.metrics.iter().map(column).collect(),
        ));
        self.entrants.len()
    }

    pub fn judge(self, point: &Point) -> (Vec<Comparison>, Verdict) {
        let everyone: Vec<usize> = (0..self.entrants.len()).collect();
        let lost: Vec<_> = everyone
            .iter()
            .map(|entrant| self.mean(*entrant, LOST))
            .collect();
        let fewest = lost.iter().copied().fold(f64::INFINITY, f64::min);
        let eligible: Vec<usize> = everyone
            .iter()
            .copied()
            .filter(|entrant| lost[*entrant] == fewest)
            .collect();
        let mut findings = vec![self.finding(LOST, &everyone)];
        if eligible.len() > 1 {
            let exists = |metric: &usize| {
                eligible
                    .iter()
                    .all(|entrant| self.mean(*entrant, *metric).is_finite())
            };
            findings.extend(
                (1..3)
                    .filter(exists)
                    .map(|metric| self.finding(metric, &eligible)),
            );
        }
        let leads_all = |name: &&String| {
            findings
                .iter()
                .all(|finding| finding.leaders.contains(name))
        };
        let best = match self
            .entrants
            .iter()
            .map(|(name, _)| name)
            .filter(leads_all)
            .collect::<Vec<_>>()[..]
        {
            [only] if self.entrants.len() > 1 && self.has_a_survivor => Some(only.clone()),
            _ => None,
        };
        let is_anchor = |entrant: usize| {
            entrant == 0
                || findings
                    .iter()
                    .any(|finding| finding.leaders[0] == self.entrants[entrant].0)
        };
        let pairs = everyone.iter().flat_map(|&baseline| {
            (baseline + 1..everyone.len()).map(move |policy| (policy, baseline))
        });
        let pairs = pairs
            .filter(|&(a, b)| everyone.len() <= ALL_PAIRS_UP_TO || is_anchor(a) || is_anchor(b));
        let comparisons = pairs
            .map(|(policy, baseline)| self.comparison(point, policy, baseline))
            .collect();
        (
            comparisons,
            Verdict {
                point: point.clone(),
                best,
                findings,
            },
        )
    }

    fn mean(&self, entrant: usize, metric: usize) -> f64 {
        mean(&self.entrants[entrant].1[metric]).unwrap_or(f64::INFINITY)
    }

    fn difference(&self, policy: usize, baseline: usize, metric: usize) -> Option<Difference> {
        Difference::of(
            &self.entrants[policy].1[metric],
            &self.entrants[baseline].1[metric],
        )
    }

    fn comparison(&self, point: &Point, policy: usize, baseline: usize) -> Comparison {
        let metrics =
            self.metrics.iter().enumerate().map(|(place, metric)| {
                (metric.to_string(), self.difference(policy, baseline, place))
            });
        Comparison {
            point: point.clone(),
            policy: self.entrants[policy].0.clone(),
            baseline: self.entrants[baseline].0.clone(),
            metrics: metrics.collect(),
        }
    }

    fn finding(&self, metric: usize, among: &[usize]) -> Finding {
        let mut ranked: Vec<_> = among
            .iter()
            .map(|entrant| (self.mean(*entrant, metric), *entrant))
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let name = |entrant: usize| self.entrants[entrant].0.clone();
        let mut finding = Finding {
            metric: self.metrics[metric].to_string(),
            leaders: vec![name(ranked[0].1)],
            next: None,
        };
        for (_, entrant) in &ranked[1..] {
            match self
                .difference(*entrant, ranked[0].1, metric)
                .filter(|gap| gap.clear && gap.mean > 0.0)
            {
                Some(gap) => drop(finding.next.get_or_insert((name(*entrant), gap))),
                None => finding.leaders.push(name(*entrant)),
            }
        }
        finding
    }
}
