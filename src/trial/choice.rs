//! Which of the two trial loops runs a model.
//!
//! The checks here name every field of what they look at. So a new field does not compile until someone
//! has decided whether the short loop can honour it.

use super::model::{Group, Layer, Model, Node, Trial};
use crate::policy::{DeadlineCheck, Policy};
use crate::server;
use crate::units::{Draw, Nanos};
use crate::workload::Workload;

/// Roughly the bytes for a call that waits in each loop, and for one client's budget or gate.
const BYTES_PER_SHORT_CALL: u64 = 100;
const BYTES_PER_GENERAL_CALL: u64 = 250;
const BYTES_PER_CLIENT: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loop {
    /// For one group of calls that meet only at one server.
    Short(Driver),
    General,
}

/// How the short loop moves attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    /// Each is answered at the instant it is sent.
    Instant,
    /// Each is answered on arrival, every hop takes this long, and none times out.
    ConstantHops(Nanos),
    /// They may queue, meet faults, overtake each other and time out.
    Events,
}

impl Loop {
    pub fn for_trial(trial: &Trial) -> Self {
        if trial.observer.is_some() {
            Self::for_observer(trial.model)
        } else {
            Self::for_model(trial.model)
        }
    }

    /// Only the general loop tells an observer of attempts in flight.
    fn for_observer(model: &Model) -> Self {
        match Self::for_model(model) {
            instant @ Self::Short(Driver::Instant) => instant,
            _ => Self::General,
        }
    }

    pub fn for_model(model: &Model) -> Self {
        let Model {
            groups,
            nodes,
            layers,
            // The layer says whether there are any.
            periods: _,
            fallback_nodes: _,
            // Both loops honour these, through the guard and the ledger.
            seed: _,
            horizon: _,
            has_timing_noise: _,
            recovery: _,
            max_in_flight: _,
            max_trial_attempts: _,
            units: _,
            // A driven model has several layers.
            driven_layers: _,
            scripts: _,
            class_names: _,
            columns: _,
            reported_count: _,
        } = model;
        // With one layer, nothing calls the services.
        let ([group], [layer], [server, ..]) = (&groups[..], &layers[..], &nodes[..]) else {
            return Self::General;
        };
        let Node {
            rules,
            settings: _,
            name: _,
            index: _,
            hops: _,
        } = server;
        if !is_plain_group(group) || !is_plain_layer(layer) {
            return Self::General;
        }
        driver_for(&layer.policy, rules).map_or(Self::General, Self::Short)
    }
}

impl Model {
    /// Roughly the bytes that one trial needs, unless it turns into a storm.
    pub fn footprint(&self) -> u64 {
        self.footprint_in(Loop::for_model(self))
    }

    /// The same for a trial that is observed.
    pub fn recording_footprint(&self) -> u64 {
        self.footprint_in(Loop::for_observer(self))
    }

    fn footprint_in(&self, chosen: Loop) -> u64 {
        let per_call = match chosen {
            Loop::Short(Driver::Instant | Driver::ConstantHops(_)) => BYTES_PER_SHORT_CALL,
            Loop::Short(Driver::Events) | Loop::General => {
                BYTES_PER_GENERAL_CALL * self.layers.len() as u64
            }
        };
        let keeps_state =
            |layer: &&Layer| !layer.controls.is_empty() || layer.policy.budget.is_some();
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
        kinds,
        logged_costs,
        name: _,
        layer: _,
    } = group;
    let Workload {
        write,
        class,
        // Both loops take these from the same source of calls.
        pattern: _,
        clients: _,
        keys: _,
        // These have been compiled into the group and its layer.
        cost: _,
        policy: _,
        same_keys: _,
    } = workload;
    !workload.is_closed_loop()
        && !write
        && class.is_empty()
        && kinds[0].random_costs.is_empty()
        && logged_costs.is_empty()
}

fn driver_for(policy: &Policy, server: &server::ServerRules) -> Option<Driver> {
    if server.is_instant() {
        return Some(Driver::Instant);
    }
    if policy.hedge.is_some() || policy.hard_deadline().is_some() {
        return None;
    }
    if let Draw::Constant(hop) = server.latency
        && server.answers_on_arrival()
        && policy.timeout.is_none_or(|timeout| timeout.0 >= hop + hop)
    {
        return Some(Driver::ConstantHops(hop));
    }
    server.works_alone().then_some(Driver::Events)
}

fn is_plain_layer(layer: &Layer) -> bool {
    let Layer {
        policy,
        factory,
        controls,
        wraps_next,
        has_periods,
        provider_index,
        // The group says whether it has any.
        has_classes: _,
        // Only a layer that wraps another has one.
        route: _,
        // These hold for a model's only layer.
        is_one_stay: _,
        counts_calls: _,
        // Each pacer is also a control.
        pacers: _,
        // Only controls use these.
        estimates: _,
        // Only `rotate_keys` uses this.
        keys: _,
        // The short loop honours these.
        caller: _,
        wants_hints: _,
        // A model's only layer has zero for these.
        calling_node: _,
        depth: _,
        is_implied: _,
        node: _,
        section: _,
        section_index: _,
        first_identity: _,
    } = layer;
    factory.is_none()
        && controls.is_empty()
        && !wraps_next
        && !has_periods
        && provider_index.is_none()
        && is_plain_policy(policy)
}

fn is_plain_policy(policy: &Policy) -> bool {
    let Policy {
        backoff,
        hint,
        budget,
        overhead,
        rotate_keys,
        retry_elsewhere,
        deadline_check,
        // These choose the driver.
        timeout: _,
        hedge: _,
        // Both loops leave these to `Policy::decide`.
        attempts: _,
        deadline: _,
        retry_on: _,
        never_retry: _,
        retry_with_hint: _,
        stop_on_permanent: _,
        retry_too_large: _,
        // These act only on writes.
        never_retry_writes: _,
        idempotency_key: _,
        // These have been compiled into the layer's controls, its factory or further layers.
        pace: _,
        concurrency: _,
        pause: _,
        breaker: _,
        adaptive: _,
        custom: _,
        wraps: _,
        fallback: _,
        // These play no part in a trial.
        preset: _,
        description: _,
    } = policy;

    // The short loop keeps nothing of a call but its start and its count of attempts.
    backoff
        .as_ref()
        .is_none_or(|backoff| backoff.is_memoryless())
        && hint.as_ref().is_none_or(|hint| hint.is_memoryless())
        && budget.is_none()
        && overhead.is_none()
        && rotate_keys.is_none()
        && !retry_elsewhere
        && *deadline_check != DeadlineCheck::Interrupt
}
