//! How well a scenario's limits predict a log, attempt by attempt.

use serde::{Deserialize, Serialize};

use super::attempts::{FittedAttempts, LoggedAnswer};
use super::replay::CandidateReplay;
use crate::scenario::Point;
use crate::server::Limit;
use crate::trial::Model;
use crate::units::{Nanos, Scope, Unit};

const DAY: Nanos = Nanos::secs(86_400);
/// For a window that starts at random.
const PHASES_TRIED: u64 = 40;

/// Limits explain a log if they make at most a quarter of the mistakes that always guessing the commoner answer makes.
pub(super) fn explains(share: f64, baseline: f64) -> bool {
    let allowed = if baseline < 1.0 {
        (1.0 - baseline) / 4.0
    } else {
        0.01
    };
    1.0 - share <= allowed
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Agreement {
    pub point: Point,
    /// Of the log's answers, those that were predicted.
    pub share: f64,
    /// The share of the commoner answer.
    pub baseline: f64,
    /// The limits whose units or clients the log does not give.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

impl Agreement {
    /// `None` if no limit can be judged. A log does not say which replica answered.
    pub fn of(point: &Point, model: &Model, attempts: &FittedAttempts) -> Option<Self> {
        let log = attempts.log;
        let workload = model.workload();
        let mut judged = Vec::new();
        let mut left_out = Vec::new();
        for (name, limit) in model.server().first_limits() {
            let unit = log.units.iter().position(|unit| *unit == limit.unit);
            let has_costs = unit.is_some() || limit.unit_index == Unit::REQUESTS;
            let is_one_counter = limit.scope == Scope::Shared
                || limit.scope.count(workload.client_count(), workload.keys.0) == 1;
            if has_costs && (is_one_counter || log.clients.is_some()) {
                judged.push((limit, unit));
            } else {
                left_out.push(name.to_string());
            }
        }
        let rejected = attempts.count(LoggedAnswer::Rejected);
        let answers = rejected + attempts.count(LoggedAnswer::Admitted);
        if judged.is_empty() || answers == 0 || model.server().most_replicas() > 1 {
            return None;
        }
        let predicted = |offset: Nanos| {
            let mut replays: Vec<_> = judged
                .iter()
                .map(|(limit, unit)| {
                    CandidateReplay::new(limit, *unit, workload.keys.0 as u32, offset)
                })
                .collect();
            let is_predicted = attempts.iter().filter(|attempt| {
                let rejecting = replays
                    .iter_mut()
                    .map(|replay| replay.on_attempt(attempts, attempt))
                    .filter(|prediction| prediction.rejects);
                attempt.answer
                    == if rejecting.count() > 0 {
                        LoggedAnswer::Rejected
                    } else {
                        LoggedAnswer::Admitted
                    }
            });
            is_predicted.count()
        };
        let offsets = judged
            .iter()
            .flat_map(|(limit, _)| offsets_for(limit, log.origin));
        let most = offsets.chain([Nanos::ZERO]).map(predicted).max()?;
        let of_answers = |count: usize| count as f64 / answers as f64;
        Some(Self {
            point: point.clone(),
            share: of_answers(most),
            baseline: of_answers(rejected.max(answers - rejected)),
            left_out,
        })
    }

    pub fn explains_the_log(&self) -> bool {
        explains(self.share, self.baseline)
    }
}

/// A real window seldom starts with the log's first attempt. It may keep to the clock, or start anywhere.
fn offsets_for(limit: &Limit, origin: Nanos) -> Vec<Nanos> {
    let Some(window) = limit
        .rule
        .window()
        .filter(|_| limit.rule.bucket().is_none())
    else {
        return Vec::new();
    };
    let phases = (1..PHASES_TRIED)
        .filter(|_| limit.rule.is_random())
        .map(|step| Nanos(window.0 / PHASES_TRIED * step));
    phases.chain([origin - origin.floor_to(DAY)]).collect()
}
