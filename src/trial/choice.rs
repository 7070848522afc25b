//! Which of the two trial loops runs a model.
//!
//! The checks here name every field of what they look at. So a new field does not compile until someone
//! has decided whether the short loop can honour it.

use super::model::{Group, Layer, Model, Node, Trial};
use crate::policy::{DeadlineCheck, Policy};
use crate::units::{Draw, Nanos};
use crate::workload::Workload;

/// Roughly the bytes for a call that waits in each loop, and for one client's budget or gate.
const BYTES_PER_SHORT_CALL: u64 = 100;
const BYTES_PER_GENERAL_CALL: u64 = 250;
const BYTES_PER_CLIENT: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loop {
    /// For calls that meet only at the server's counters, and attempts that nothing cuts short.
    Short,
    General,
}

impl Loop {
    pub fn for_trial(trial: &Trial) -> Self {
        let is_observed_in_flight =
            trial.observer.is_some() && !trial.model.server().latency.is_zero();
        if is_observed_in_flight {
            Self::General
        } else {
            Self::for_model(trial.model)
        }
    }

    pub fn for_model(model: &Model) -> Self {
        let Model {
            groups,
            nodes,
            layers,
            // Both loops honour these, through the guard and the ledger.
            seed: _,
            horizon: _,
            recovery: _,
            max_in_flight: _,
            max_trial_attempts: _,
            units: _,
            columns: _,
        } = model;
        // With one layer, nothing calls the services.
        let ([group], [layer], [server, ..]) = (&groups[..], &layers[..], &nodes[..]) else {
            return Self::General;
        };
        let Node {
            settings,
            name: _,
            dependency_layers: _,
        } = server;
        let hop = match settings.latency {
            Draw::Constant(hop) => hop,
            draw if draw.is_zero() => Nanos::ZERO,
            Draw::Random(_) => return Self::General,
        };
        if is_plain_group(group)
            && is_plain_layer(layer, hop + hop)
            && settings.answers_on_arrival()
        {
            Self::Short
        } else {
            Self::General
        }
    }
}

impl Model {
    /// Roughly the bytes that one trial needs, unless it turns into a storm.
    pub fn footprint(&self) -> u64 {
        let per_call = match Loop::for_model(self) {
            Loop::Short => BYTES_PER_SHORT_CALL,
            Loop::General => BYTES_PER_GENERAL_CALL * self.layers.len() as u64,
        };
        let keeps_state =
            |layer: &&Layer| !layer.valves.is_empty() || layer.policy.budget.is_some();
        let layers_with_state = self.layers.iter().filter(keeps_state).count() as u64;
        let busy_clients = self
            .workload()
            .client_count()
            .min(self.workload().calls() as u64);
        self.at_once() * per_call + busy_clients * layers_with_state * BYTES_PER_CLIENT
    }
}

fn is_plain_group(group: &Group) -> bool {
    let Group {
        workload,
        random_costs,
        logged_costs,
        name: _,
        layer: _,
        cost: _,
    } = group;
    let Workload {
        write,
        // Both loops take these from the same source of calls.
        pattern: _,
        clients: _,
        keys: _,
        // These have been compiled into the group and its layer.
        cost: _,
        policy: _,
    } = workload;
    !workload.is_closed_loop() && !write && random_costs.is_empty() && logged_costs.is_empty()
}

fn is_plain_layer(layer: &Layer, round_trip: Nanos) -> bool {
    let Layer {
        policy,
        factory,
        valves,
        wraps_next,
        // Each pacer is also a valve.
        pacers: _,
        // The short loop honours these.
        caller: _,
        wants_hints: _,
        // A model's only layer has zero for these.
        depth: _,
        node: _,
        section: _,
        section_index: _,
        first_identity: _,
    } = layer;
    factory.is_none() && valves.is_empty() && !wraps_next && is_plain_policy(policy, round_trip)
}

fn is_plain_policy(policy: &Policy, round_trip: Nanos) -> bool {
    let Policy {
        backoff,
        hint,
        budget,
        overhead,
        deadline_check,
        timeout,
        hedge,
        // Both loops leave these to `Policy::decide`.
        attempts: _,
        deadline: _,
        retry_on: _,
        never_retry: _,
        retry_with_hint: _,
        stop_on_permanent: _,
        // These act only on writes.
        never_retry_writes: _,
        idempotency_key: _,
        // These have been compiled into the layer's valves, its factory or further layers.
        pace: _,
        concurrency: _,
        pause: _,
        breaker: _,
        adaptive: _,
        custom: _,
        wraps: _,
        // These play no part in a trial.
        preset: _,
        description: _,
    } = policy;
    let acts_in_flight = hedge.is_some()
        || policy.hard_deadline().is_some()
        || timeout.is_some_and(|timeout| timeout.0 < round_trip);
    // The short loop keeps nothing of a call but its start and its count of attempts.
    (round_trip.is_zero() || !acts_in_flight)
        && backoff
            .as_ref()
            .is_none_or(|backoff| backoff.is_memoryless())
        && hint.as_ref().is_none_or(|hint| hint.is_memoryless())
        && budget.is_none()
        && overhead.is_none()
        && *deadline_check != DeadlineCheck::Interrupt
}
