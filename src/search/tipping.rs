//! The load at which a policy stops recovering, found by bisection.

use serde::Serialize;
use serde_json::Value;

use super::dimension::DIGITS;
use crate::error::{Error, Result};
use crate::judge::Summary;
use crate::metrics::Metric;
use crate::run::{Runner, TrialBatch};
use crate::scenario::{Plan, Point, Scale, Span};
use crate::trial::{Model, stopped};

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
    /// The highest value at which collapse was rarer than `risk`; null if it never was.
    pub highest_recovering: Option<Value>,
    /// The highest value at which it is clearly rarer, and the lowest at which it is clearly commoner, at 95%.
    /// An end is null if the range holds no such value.
    pub interval: [Option<Value>; 2],
    /// Each value tried, in order, with its `collapsed`.
    pub probes: Vec<Probe>,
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
    runner: &'a Runner,
    policy: &'a str,
    key: &'a str,
    span: Span,
    probes: Vec<Probe>,
}

/// Searches the one varied key of `plan`, on the assumption that more of it makes collapse likelier.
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
        runner,
        policy,
        key,
        span,
        probes: Vec::new(),
    };
    let (heaviest, _) = search.model(&search.value(1.0))?;
    runner.install(heaviest.footprint(), || {
        let bounds = |summary: &Summary| summary.ci95.unwrap_or([0.0, 1.0]);
        let [highest_recovering, _] = search.boundary(|summary| summary.mean < risk)?;
        let [clearly_recovering, _] = search.boundary(|summary| bounds(summary)[1] < risk)?;
        let [_, clearly_collapsing] = search.boundary(|summary| bounds(summary)[0] <= risk)?;
        let size = |probe: &Probe| Scale::of(&probe.value).map_or(0.0, |(_, size)| size);
        search.probes.sort_by(|a, b| size(a).total_cmp(&size(b)));
        let interval = [clearly_recovering, clearly_collapsing];
        Ok(Tipping {
            policy: policy.into(),
            key: key.clone(),
            risk,
            highest_recovering,
            interval,
            probes: search.probes,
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

    fn model(&self, value: &Value) -> Result<(Model, u64)> {
        let point = Point::from([(self.key.to_owned(), value.clone())]);
        let document = self.plan.at(&point)?;
        Ok((
            self.plan.model(&document, &point, self.policy)?,
            document.trials.0,
        ))
    }

    fn probe(&mut self, t: f64) -> Result<Summary> {
        let value = self.value(t);
        if let Some(known) = self.probes.iter().find(|probe| probe.value == value) {
            return Ok(known.collapsed);
        }
        let (model, trials) = self.model(&value)?;
        let unjudged = || {
            Error::new(
                "a tipping point needs an open-loop workload, with a fault or a phase to recover from",
            )
        };
        let place = model.place(Metric::Collapsed).ok_or_else(unjudged)?;
        self.runner.expect(trials);
        let values = self.runner.run_one(TrialBatch {
            model: &model,
            trials,
        });
        let row_name = format!("policy `{}` at {} = {value}", self.policy, self.key);
        let values = values.map_err(|overrun| stopped(&row_name, overrun))?;
        let collapsed = values.summary(&model, place).ok_or_else(unjudged)?;
        let health = model
            .place(Metric::HealthBefore)
            .and_then(|place| values.summary(&model, place));
        let starts_unhealthy = health.is_some_and(|health| model.recovery.is_down(health.min));
        self.probes.push(Probe {
            value,
            collapsed,
            starts_unhealthy,
        });
        Ok(collapsed)
    }

    /// The last value at which `holds` is true, and the first at which it is not.
    fn boundary(&mut self, holds: impl Fn(&Summary) -> bool) -> Result<[Option<Value>; 2]> {
        let mut low = 0.0;
        let mut high = 1.0;
        if !holds(&self.probe(low)?) {
            return Ok([None, Some(self.value(low))]);
        }
        if holds(&self.probe(high)?) {
            return Ok([Some(self.value(high)), None]);
        }
        for _ in 0..MOST_HALVINGS {
            let middle = f64::midpoint(low, high);
            if holds(&self.probe(middle)?) {
                low = middle;
            } else {
                high = middle;
            }
        }
        Ok([Some(self.value(low)), Some(self.value(high))])
    }
}
