//! The value of one key, such as the load or the number of workers, at which a policy stops recovering.

use serde::Serialize;
use serde_json::Value;

use super::dimension::DIGITS;
use crate::error::{Error, Result};
use crate::judge::Summary;
use crate::lint::{Diagnostic, lint_rows};
use crate::metrics::Metric;
use crate::run::{Evaluation, Evaluator, PlannedRow, Runner};
use crate::scenario::{Plan, Point, Scale, Span};

const MOST_HALVINGS: usize = 14;

/// Where one policy stops recovering.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tipping {
    /// The policy's name.
    pub policy: String,
    /// The key that was searched.
    pub key: String,
    /// The chance of collapse that counts as tipped.
    pub risk: f64,
    /// The highest value at which collapse was rarer than `risk`; null if it never was, or if more is safer.
    pub highest_recovering: Option<Value>,
    /// The lowest such value, if more of the key is safer, as it is of workers; otherwise null.
    pub lowest_recovering: Option<Value>,
    /// The nearest values on either side at which collapse is clearly rarer or clearly commoner, at 95%, the lower first.
    /// An end is null if the range holds no such value.
    pub interval: [Option<Value>; 2],
    /// Each value tried, lowest first, with its `collapsed`.
    pub probes: Vec<Probe>,
    /// The warnings about the scenario at the last value that recovers, or else at the lowest.
    pub diagnostics: Vec<Diagnostic>,
}

/// One value that the search for a tipping point tried.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// The value of the searched key.
    pub value: Value,
    /// How often trials collapsed there.
    pub collapsed: Summary,
    /// Whether any trial was down already before the fault or phase.
    pub starts_unhealthy: bool,
}

struct Bisection<'a> {
    plan: &'a Plan,
    evaluator: Evaluator<'a>,
    policy: &'a str,
    key: &'a str,
    span: Span,
    /// Whether collapse is likelier at the low end of the range.
    more_is_safer: bool,
    probes: Vec<Probe>,
}

/// Searches the one varied key of `plan`, on the assumption that the chance of collapse only rises, or only falls.
pub(super) fn tipping_point(
    plan: &Plan,
    policy: &str,
    risk: f64,
    runner: &Runner,
) -> Result<Tipping> {
    let wanted =
        || Error::new("--tipping-point needs one range, such as --vary workload.rate=100/s..300/s");
    let (key, written) = plan
        .document
        .vary
        .first()
        .filter(|_| plan.document.vary.len() == 1)
        .ok_or_else(wanted)?;
    let span = Span::read(written)
        .map_err(|problem| Error::new(format!("{key}: {problem}")))?
        .ok_or_else(wanted)?;
    let mut search = Bisection {
        plan,
        evaluator: Evaluator {
            runner,
            requirements: &[],
        },
        policy,
        key,
        span,
        more_is_safer: false,
        probes: Vec::new(),
    };
    let heaviest = search.row_at(&search.value(1.0))?;
    runner.install(heaviest.model.footprint(), || {
        let bounds = |summary: &Summary| summary.ci95.unwrap_or([0.0, 1.0]);
        search.more_is_safer = search.probe(0.0)?.mean > search.probe(1.0)?.mean;
        let [last_recovering, _] = search.boundary(|summary| summary.mean < risk)?;
        let [clearly_recovering, _] = search.boundary(|summary| bounds(summary)[1] < risk)?;
        let [_, clearly_collapsing] = search.boundary(|summary| bounds(summary)[0] <= risk)?;
        let size = |probe: &Probe| Scale::of(&probe.value).map_or(0.0, |(_, size)| size);
        search.probes.sort_by(|a, b| size(a).total_cmp(&size(b)));
        let value = last_recovering.clone().unwrap_or_else(|| search.value(0.0));
        let diagnostics = lint_rows(
            plan,
            &[Point::from([(key.clone(), value)])],
            &[policy.to_owned()],
        )?;
        let (highest_recovering, lowest_recovering, interval) = if search.more_is_safer {
            (
                None,
                last_recovering,
                [clearly_collapsing, clearly_recovering],
            )
        } else {
            (
                last_recovering,
                None,
                [clearly_recovering, clearly_collapsing],
            )
        };
        Ok(Tipping {
            policy: policy.into(),
            key: key.clone(),
            risk,
            highest_recovering,
            lowest_recovering,
            interval,
            probes: search.probes,
            diagnostics,
        })
    })
}

impl Bisection<'_> {
    fn value(&self, t: f64) -> Value {
        self.span.scale.value(
            self.span.along(t),
            if t == 0.0 || t == 1.0 { 12 } else { DIGITS },
        )
    }

    fn row_at(&self, value: &Value) -> Result<PlannedRow> {
        let point = Point::from([(self.key.to_owned(), value.clone())]);
        PlannedRow::new(self.plan, &point, self.policy)
    }

    fn probe(&mut self, t: f64) -> Result<Summary> {
        let value = self.value(t);
        if let Some(known) = self.probes.iter().find(|probe| probe.value == value) {
            return Ok(known.collapsed);
        }
        let planned = self.row_at(&value)?;
        let unjudged = || {
            Error::new(
                "a tipping point needs an open-loop workload, with a fault or a phase to recover from",
            )
        };
        planned
            .model
            .place(Metric::Collapsed)
            .ok_or_else(unjudged)?;
        let Evaluation { model, row, .. } = self.evaluator.one(planned)?.unless_it_ran_away()?;
        let collapsed = *row.get(Metric::Collapsed).ok_or_else(unjudged)?;
        let health = row.get(Metric::HealthBefore);
        let starts_unhealthy = health.is_some_and(|health| model.recovery.is_down(health.min));
        self.probes.push(Probe {
            value,
            collapsed,
            starts_unhealthy,
        });
        Ok(collapsed)
    }

    /// Going from the safe end of the range: the last value at which `holds` is true, and the first at which it is not.
    fn boundary(&mut self, holds: impl Fn(&Summary) -> bool) -> Result<[Option<Value>; 2]> {
        let (mut safe, mut risky) = if self.more_is_safer {
            (1.0, 0.0)
        } else {
            (0.0, 1.0)
        };
        if !holds(&self.probe(safe)?) {
            return Ok([None, Some(self.value(safe))]);
        }
        if holds(&self.probe(risky)?) {
            return Ok([Some(self.value(risky)), None]);
        }
        for _ in 0..MOST_HALVINGS {
            let middle = f64::midpoint(safe, risky);
            if holds(&self.probe(middle)?) {
                safe = middle;
            } else {
                risky = middle;
            }
        }
        Ok([Some(self.value(safe)), Some(self.value(risky))])
    }
}
