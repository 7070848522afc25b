//! Which of the two trial loops runs a model.

use super::model::{Group, Layer, Model, Trial};
use crate::policy::ClientRules;
use crate::server::ServerRules;
use crate::units::{Draw, Nanos};

/// Roughly the bytes for a call that waits in each loop, and for one client's budget, gate or connection.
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
        // With one layer, nothing calls the services, and no program drives the calls.
        match (&model.groups[..], &model.layers[..]) {
            ([group], [layer]) if is_plain_group(group) && is_plain_layer(layer) => {
                driver_for(&layer.rules, model.server()).map_or(Self::General, Self::Short)
            }
            _ => Self::General,
        }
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
        let keeps_state = |layer: &&Layer| {
            let rules = &layer.rules.stateful;
            !rules.controls.is_empty() || rules.budget.is_some()
        };
        let layers_with_state = self.layers.iter().filter(keeps_state).count() as u64;
        let busy_clients = self
            .workload()
            .client_count()
            .min(self.workload().calls() as u64);
        let connections: u64 = self
            .layers
            .iter()
            .map(|layer| self.connections_at_start(layer))
            .sum();
        connections * BYTES_PER_CLIENT
            + self.at_once() * per_call
            + busy_clients * layers_with_state * BYTES_PER_CLIENT
    }
}

/// Whether its calls are all alike, and start whatever happens to the others.
fn is_plain_group(group: &Group) -> bool {
    let workload = &group.workload;
    let has_one_cost = group.kinds[0].random_costs.is_empty() && group.logged_costs.is_empty();
    !workload.is_closed_loop() && !workload.write && workload.class.is_empty() && has_one_cost
}

/// The short loop keeps nothing of a call but its start and its count of attempts, and counts in one tally.
fn is_plain_layer(layer: &Layer) -> bool {
    // The timers choose the driver, and a plain group has no writes.
    let ClientRules {
        retry,
        stateful,
        timers: _,
        writes: _,
    } = &layer.rules;
    let has_one_tally = !layer.has_periods && layer.provider_index.is_none();
    retry.is_memoryless()
        && !retry.can_be_interrupted()
        && stateful.is_empty()
        && has_one_tally
        && !layer.connects
}

fn driver_for(client: &ClientRules, server: &ServerRules) -> Option<Driver> {
    if server.is_instant() {
        return Some(Driver::Instant);
    }
    let timers = &client.timers;
    if timers.hedge.is_some() || timers.hard_deadline != Nanos::NEVER {
        return None;
    }
    if let Draw::Constant(hop) = server.latency
        && server.answers_on_arrival()
        && timers.timeout >= hop + hop
    {
        return Some(Driver::ConstantHops(hop));
    }
    server.works_alone().then_some(Driver::Events)
}
