//! Everything that a trial needs, checked and with every name looked up.

use std::ops::Range;
use std::sync::Arc;

use super::{Column, Metric, Recovery, Section};
use crate::engine::Seed;
use crate::policy::{DeadlineCheck, Factory, Pacer, Policy, ValveMaker};
use crate::protocol::Status;
use crate::server;
use crate::units::{Amount, Cost, Draw, Identity, Nanos, Scope, Unit};
use crate::workload::Workload;

/// One policy at one sweep point.
#[derive(Clone, Debug, Default)]
pub(crate) struct Model {
    pub seed: u64,
    pub horizon: Nanos,
    pub recovery: Recovery,
    pub max_in_flight: u64,
    pub max_trial_attempts: u64,
    pub units: Vec<String>,
    /// The workload, then the background groups.
    pub groups: Vec<Group>,
    /// The server, then its services.
    pub nodes: Vec<Node>,
    pub layers: Vec<Layer>,
    pub columns: Vec<Column>,
    pub is_direct: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// Empty for the workload.
    pub name: String,
    pub workload: Workload,
    pub layer: usize,
    /// What every call costs, before `random_costs` and `logged_costs`.
    pub cost: Cost,
    pub random_costs: Vec<(Unit, Draw<Amount>)>,
    pub logged_costs: Vec<Unit>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// Empty for the server.
    pub name: String,
    pub settings: server::Settings,
    /// The layer through which it calls each dependency.
    pub hops: Vec<usize>,
}

/// One policy in one place: a group's, a hop's, or one that these wrap.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// Whose calls it carries. It also names the layer's random streams.
    pub caller: String,
    /// How many policies wrap it.
    pub depth: u8,
    pub policy: Policy,
    pub factory: Option<Factory>,
    pub pacers: Vec<Pacer>,
    pub valves: Vec<(Scope, Arc<dyn ValveMaker>)>,
    pub target: Target,
    /// Where its calls are counted.
    pub section: Section,
    /// Added to a client's identity, so that the server tells groups apart.
    pub first: Identity,
    pub wants_hints: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Layer(usize),
    Node(usize),
}

impl Layer {
    pub(super) fn seed(&self, trial: Seed) -> Seed {
        trial.part("p").part(&self.caller)
    }
}

impl Group {
    pub(super) fn seed(&self, trial: Seed) -> Seed {
        trial.part("w").part(&self.name)
    }

    /// The mean cost of a call.
    pub fn mean_cost(&self, unit: Unit) -> f64 {
        if let (Some(calls), Some(place)) = (
            self.workload.recorded(),
            self.logged_costs.iter().position(|logged| *logged == unit),
        ) {
            let log = &calls.0;
            return log
                .entries
                .iter()
                .map(|entry| f64::from(log.costs(entry)[place]))
                .sum::<f64>()
                / log.entries.len() as f64;
        }
        let random = self.random_costs.iter().find(|(drawn, _)| *drawn == unit);
        random.map_or(self.cost.of(unit) as f64, |(_, draw)| draw.mean())
    }
}

impl Node {
    pub(super) fn seed(&self, trial: Seed) -> Seed {
        trial.part("s").part(&self.name)
    }
}

impl Model {
    /// Works out the fields that follow from the others.
    pub fn complete(mut self) -> Self {
        let groups = (0..self.groups.len()).map(Section::Group);
        let sections: Vec<_> = groups
            .chain((1..self.nodes.len()).map(Section::Service))
            .collect();
        self.columns = (sections.into_iter())
            .flat_map(|section| {
                self.metrics(section)
                    .into_iter()
                    .map(move |metric| Column { section, metric })
            })
            .collect();
        self.is_direct = self.can_run_directly();
        self
    }

    /// The same model for calls that come from outside, for as long as they come.
    #[cfg(feature = "serve")]
    pub fn open_ended(mut self) -> Self {
        self.groups[0].workload = Workload::default();
        Self {
            horizon: Nanos::LONGEST,
            max_trial_attempts: u64::MAX,
            ..self
        }
    }

    /// The attempts per second that the server's limits and workers can keep admitting from the workload.
    pub fn sustained_rate(&self) -> Option<f64> {
        let group = &self.groups[0];
        let server = self.server();
        let limits = server.limit.values().filter_map(|limit| {
            let counters = limit
                .scope
                .count(group.workload.client_count(), group.workload.keys.0);
            Some(
                limit.rule.rate()?.per_second() * counters as f64
                    / group.mean_cost(limit.unit_index),
            )
        });
        let workers = server
            .workers
            .map(|workers| workers.0 as f64 * 1e9 / server.service.mean());
        limits
            .chain(workers)
            .filter(|rate| rate.is_finite())
            .reduce(f64::min)
            .map(|rate| rate * server.replicas.0 as f64)
    }

    pub fn server(&self) -> &server::Settings {
        &self.nodes[0].settings
    }

    pub fn workload(&self) -> &Workload {
        &self.groups[0].workload
    }

    /// The layer `first`, and those that it wraps.
    pub fn stack(&self, first: usize) -> impl Iterator<Item = &Layer> {
        std::iter::successors(Some(&self.layers[first]), |layer| match layer.target {
            Target::Layer(inner) => Some(&self.layers[inner]),
            Target::Node(_) => None,
        })
    }

    /// The name that a column has in CSV and in requirements.
    pub fn column_name(&self, Column { section, metric }: Column) -> String {
        match section {
            Section::MAIN => metric.to_string(),
            Section::Group(group) => format!("background.{}.{metric}", self.groups[group].name),
            Section::Service(node) => format!("services.{}.{metric}", self.nodes[node].name),
        }
    }

    /// Where the workload's `metric` is among a trial's values.
    pub fn place(&self, metric: Metric) -> Option<usize> {
        self.columns.iter().position(|column| {
            *column
                == Column {
                    section: Section::MAIN,
                    metric,
                }
        })
    }

    /// Every fault and phase.
    pub fn disturbances(&self) -> Vec<Range<Nanos>> {
        let faults = self.nodes.iter().flat_map(|node| {
            node.settings
                .fault
                .values()
                .map(|fault| fault.from..fault.to)
        });
        faults
            .chain(
                self.groups
                    .iter()
                    .flat_map(|group| group.workload.pattern.phases()),
            )
            .collect()
    }

    /// From the start of the first fault or phase to the end of the last.
    pub fn trigger(&self) -> Option<Range<Nanos>> {
        self.disturbances()
            .into_iter()
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Calls that can start together, over all groups.
    pub fn at_once(&self) -> u64 {
        self.groups
            .iter()
            .map(|group| {
                group
                    .workload
                    .pattern
                    .at_once(group.workload.client_count())
            })
            .sum()
    }

    /// Roughly the bytes that one trial needs, unless it turns into a storm.
    pub fn footprint(&self) -> u64 {
        let with_state = self
            .layers
            .iter()
            .filter(|layer| !layer.valves.is_empty() || layer.policy.budget.is_some());
        let per_call = if self.is_direct {
            70
        } else {
            450 * self.layers.len() as u64
        };
        self.at_once() * per_call + self.workload().client_count() * 200 * with_state.count() as u64
    }

    /// The metrics that mean something here. They do not depend on the row's policy.
    fn metrics(&self, section: Section) -> Vec<Metric> {
        let (workload, node) = match section {
            Section::Group(group) => (Some(&self.groups[group].workload), 0),
            Section::Service(node) => (None, node),
        };
        let server = &self.nodes[node].settings;
        let owns_server = section == Section::MAIN || workload.is_none();
        let open_loop = workload.is_some_and(|workload| workload.pattern.duration().is_some());
        let varies =
            |group: &Group| !group.random_costs.is_empty() || !group.logged_costs.is_empty();
        let applies = |metric: &Metric| match metric {
            Metric::Collapsed | Metric::Recovery => open_loop && self.trigger().is_some(),
            Metric::Goodput | Metric::PeakAmplification => open_loop,

            Metric::TooLarge => !server.limit.is_empty() && self.groups.iter().any(varies),
            Metric::Fairness | Metric::WaitFairness => {
                workload.is_some_and(|workload| workload.client_count() > 1)
            }
            Metric::Amplification => workload.is_none(),
            Metric::Wasted => owns_server && server.takes_time(),
            Metric::QueueMax | Metric::QueueMean => owns_server && server.workers.is_some(),
            Metric::Duplicates => workload.is_some_and(|workload| workload.write),
            Metric::Banned | Metric::BannedTime => owns_server && server.ban.is_some(),
            _ => true,
        };
        let statuses = [Status::OK].into_iter().chain(server.failure_statuses());
        Metric::NAMED
            .iter()
            .copied()
            .filter(applies)
            .chain(statuses.map(Metric::Status))
            .collect()
    }

    /// Whether calls never interact but through the server's counters, and no attempt is ever in flight.
    fn can_run_directly(&self) -> bool {
        let ([group], [layer]) = (&self.groups[..], &self.layers[..]) else {
            return false;
        };
        let policy = &layer.policy;
        self.server().is_instant()
            && group.workload.pattern.think().is_none()
            && group.random_costs.is_empty()
            && group.logged_costs.is_empty()
            && !group.workload.write
            && layer.valves.is_empty()
            && layer.factory.is_none()
            && policy.is_memoryless()
            && policy.budget.is_none()
            && policy.overhead.is_none()
            && policy.deadline_check != DeadlineCheck::Interrupt
    }
}
