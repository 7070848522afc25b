//! How long callers wait. In an open loop, a success is of no use once its caller has left.

use crate::analysis::{most_attempts, waits_of};
use crate::judge::Row;
use crate::metrics::Metric;
use crate::trial::Model;
use crate::units::{Nanos, rounded_up};

const TIMES_THE_P99: f64 = 10.0;
/// Where no call succeeds today, or successes take no time, there is no p99 to go by.
const WITHOUT_A_P99: f64 = 1.0;

/// The `latency_slo` that advice assumes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AssumedPatience {
    pub time: Nanos,
    /// It is the longest that today's policy can take. Otherwise it is ten times today's p99.
    pub is_the_policys_bound: bool,
}

impl AssumedPatience {
    /// `None` if the scenario says how long callers wait, or has no open loop. `today` has each variant's model and row.
    pub(super) fn of(today: &[(Model, Row)]) -> Option<Self> {
        let workload = today[0].0.workload();
        if !workload.has_independent_arrivals() || workload.latency_slo.is_some() {
            return None;
        }
        let bound = today
            .iter()
            .map(|(model, _)| longest_call(model))
            .fold(0.0, f64::max);
        let p99 = today
            .iter()
            .map(|(_, row)| row.mean(Metric::LatencyP99))
            .fold(0.0, f64::max);
        let p99 = if p99 > 0.0 { p99 } else { WITHOUT_A_P99 };
        let is_the_policys_bound = bound < Nanos::LONGEST.as_secs() / 2.0;
        let seconds = if is_the_policys_bound {
            bound
        } else {
            TIMES_THE_P99 * p99
        };
        Some(Self {
            time: Nanos::from_secs_f64(rounded_up(seconds, 2)),
            is_the_policys_bound,
        })
    }
}

/// In seconds. It is infinite if a call can wait with no bound: for an answer, for a hint or in the client's own queue.
fn longest_call(model: &Model) -> f64 {
    let of_member = |first: usize| {
        let layers: Vec<_> = model.stack(first).collect();
        layers.iter().rev().fold(f64::INFINITY, |inner, layer| {
            let policy = &layer.policy;
            let attempts = most_attempts(policy);
            let attempt = policy
                .timeout
                .map_or(inner, |timeout| timeout.0.as_secs().min(inner));
            let waits = waits_of(policy, 100).unwrap_or_default();
            let mut total =
                attempts * attempt + waits.iter().map(|wait| wait.greatest).sum::<f64>();
            if let Some(hint) = policy.hint.as_ref().filter(|hint| {
                attempts > 1.0 && model.can_reject() && model.nodes[layer.node].can_send(hint)
            }) {
                total += (attempts - 1.0) * hint.max.map_or(f64::INFINITY, |max| max.as_secs());
            }
            let for_a_slot = policy
                .concurrency
                .as_ref()
                .map(|own| own.0.max_wait.map_or(f64::INFINITY, Nanos::as_secs));
            total += for_a_slot
                .filter(|wait| *wait > 0.0)
                .map_or(0.0, |wait| attempts * wait);
            let has_a_queue =
                !policy.pace.is_empty() || policy.pause.is_some() || policy.adaptive.is_some();
            if has_a_queue || policy.start_delay.is_some() || !policy.fallback.is_empty() {
                total = f64::INFINITY;
            }
            policy
                .hard_deadline()
                .map_or(total, |deadline| deadline.as_secs().min(total))
        })
    };
    model
        .members_of(model.groups[0].layer)
        .into_iter()
        .map(of_member)
        .fold(0.0, f64::max)
}
