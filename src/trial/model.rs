//! Everything that a trial needs, checked and with every name looked up.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use indexmap::IndexMap;

use super::health::Recovery;
use super::observer::Observer;
use super::period::MeasuredPeriod;
use super::script::Script;
use crate::connection::PoolRules;
use crate::engine::{Random, Seed};
use crate::metrics::{Column, Section};
use crate::policy::{ClientRules, Hint, HintSource, Pacer, Policy, RetryNoise};
use crate::protocol::Class;
use crate::server::{Form, Server, ServerRules, ServerSettings};
use crate::units::{Amount, Cost, Draw, Estimate, Identity, Nanos, Scope, TimingNoise, Unit};
use crate::workload::{CallSource, Workload};

/// One policy at one sweep point.
#[derive(Clone, Debug, Default)]
pub(crate) struct Model {
    pub seed: u64,
    pub horizon: Nanos,
    pub has_timing_noise: bool,
    pub recovery: Recovery,
    pub periods: IndexMap<String, MeasuredPeriod>,
    pub max_in_flight: u64,
    pub max_trial_attempts: u64,
    pub units: Vec<String>,
    /// The name of every class, those of the workload first.
    pub class_names: Vec<String>,
    /// Every policy that the `mix` of any row names.
    pub member_names: Vec<String>,
    /// Whether any row has connections.
    pub has_connections: bool,
    /// The workload, then the background groups.
    pub groups: Vec<Group>,
    /// The server, then its services.
    pub nodes: Vec<Node>,
    /// The nodes that the policy of any row falls back to.
    pub fallback_nodes: Vec<usize>,
    pub layers: Vec<Layer>,
    /// For a row that a program drives: the number of first layers that carry the workload's calls, and each trial has a script.
    pub driven_layers: usize,
    pub scripts: Arc<[Script]>,
    /// For `serve` and `exec`: real clients start the calls, and the workload starts none.
    pub has_outside_calls: bool,
    /// What a trial yields: the metrics that are reported, and then some times again with each lost call
    /// counted as never finishing, for requirements.
    pub columns: Vec<Column>,
    pub reported_count: usize,
}

/// One run of a model.
pub(crate) struct Trial<'a> {
    pub model: &'a Model,
    /// With the model's seed, it fixes every random draw.
    pub number: u64,
    pub observer: Option<Box<dyn Observer + 'a>>,
    /// The trial stops soon after this is set.
    pub cancelled: Option<&'a AtomicBool>,
}

impl<'a> Trial<'a> {
    pub fn new(model: &'a Model, number: u64) -> Self {
        Self {
            model,
            number,
            observer: None,
            cancelled: None,
        }
    }

    pub fn observed_by<'o>(self, observer: impl Observer + 'o) -> Trial<'o>
    where
        'a: 'o,
    {
        Trial {
            model: self.model,
            number: self.number,
            observer: Some(Box::new(observer)),
            cancelled: self.cancelled,
        }
    }

    pub(super) fn seed(&self) -> Seed {
        Seed::new(self.model.seed, self.number)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// Empty for the workload.
    pub name: String,
    pub workload: Workload,
    pub layer: usize,
    /// Its calls that are in no class, and then those of each class.
    pub kinds: Vec<CallKind>,
    pub logged_costs: Vec<Unit>,
}

/// Calls of one group that are alike.
#[derive(Clone, Debug)]
pub(crate) struct CallKind {
    pub class: Class,
    pub share: f64,
    pub is_write: bool,
    /// What each costs, before `random_costs` and the costs in a log.
    pub cost: Cost,
    pub random_costs: Vec<(Unit, Draw<Amount>)>,
}

impl CallKind {
    fn draw_for(&self, unit: Unit) -> Option<&Draw<Amount>> {
        self.random_costs
            .iter()
            .find(|(drawn, _)| *drawn == unit)
            .map(|(_, draw)| draw)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// Empty for the server.
    pub name: String,
    pub index: u8,
    pub rules: ServerRules,
    /// Its keys as the scenario gives them, for warnings, reports and `serve`. A trial reads only `rules`.
    pub settings: ServerSettings,
    /// One for each entry of `depends_on`.
    pub hops: Vec<Hop>,
}

/// A server's calls to one dependency.
#[derive(Clone, Debug)]
pub(crate) struct Hop {
    /// The layer that makes them: at first, and after each of the server's changes.
    pub layers: Vec<usize>,
    pub share: f64,
    pub is_optional: bool,
    /// By class number: whether its attempts make them.
    pub is_for_class: Vec<bool>,
}

/// One policy in one place: a group's, a hop's, or one that these wrap.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// Whose calls it carries. It also names the layer's random streams.
    pub caller: String,
    /// The node whose calls those are; `None` for a group's.
    pub calling_node: Option<usize>,
    /// How many policies wrap it.
    pub depth: u8,
    pub rules: ClientRules,
    /// Its keys as the scenario gives them, for warnings, reports and exports. A trial reads only `rules`.
    pub policy: Policy,
    /// No one wrote its policy: it carries out a block of the next, such as a semaphore around the whole call.
    pub is_implied: bool,
    pub pacers: Vec<Pacer>,
    pub pool: Option<PoolRules>,
    /// Whether its attempts need a connection.
    pub connects: bool,
    /// Only a server's `change` brings it into use.
    pub starts_later: bool,
    /// Whether each of its attempts is a whole call of the next layer, rather than a request.
    pub wraps_next: bool,
    /// Where its calls go when the next layer gives up.
    pub route: Option<Route>,
    /// For a `mix`: the policies that carry out its calls, in order of their clients.
    pub members: Vec<Member>,
    /// Within the workload's `mix`: its policy's place in [`Model::member_names`].
    pub member: Option<usize>,
    /// The clients whose calls it carries, numbered within its group, or else the replicas that there are at first.
    pub clients: Range<u32>,
    /// Whether each of its calls is one stay at one provider: no fallback leads out of it, and one or none into it.
    pub is_one_stay: bool,
    /// The node that its stack sends requests to, unless it falls back.
    pub node: usize,
    /// Where its calls are counted, and that section's place in [`Model::tallied_sections`].
    pub section: Section,
    pub section_index: usize,
    /// Whether that section counts its calls, as well as any requests that it sends.
    pub counts_calls: bool,
    /// For a group's layer, where providers are told apart: the place of its node's section, which counts it too.
    pub provider_index: Option<usize>,
    /// Whether its calls are counted by period too, and by class.
    pub has_periods: bool,
    pub has_classes: bool,
    /// Added to a client's identity, so that the server tells groups apart.
    pub first_identity: Identity,
    /// How many keys its callers have.
    pub keys: u32,
    /// Whether any policy of its stack reads hints.
    pub wants_hints: bool,
    /// The units whose cost no client knows before the answer, each with its estimate.
    pub estimates: Vec<(Unit, Estimate)>,
}

/// One policy of a `mix`.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub clients: Range<u32>,
    /// Its first layer.
    pub layer: u16,
}

/// One step of a fallback.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// The next provider, and the first layer that calls it.
    pub node: u8,
    pub layer: u16,
    pub cool_for: Nanos,
    pub scope: Scope,
}

impl Layer {
    #[inline]
    pub fn is_outermost(&self) -> bool {
        self.depth == 0
    }

    /// Whether its attempts are counted by when their call began: in a period, or in a service's amplification.
    #[inline]
    pub(super) fn counts_by_start(&self) -> bool {
        self.has_periods || self.calling_node.is_some() || self.provider_index.is_some()
    }

    /// What a client can know of `cost` before it has an answer.
    #[inline]
    pub(super) fn expected_cost(&self, cost: &Cost) -> Cost {
        let mut expected = *cost;
        for (unit, estimate) in &self.estimates {
            expected.set(*unit, estimate.for_cost(cost));
        }
        expected
    }

    /// A client's identity among those of all layers.
    #[inline]
    pub(super) fn known_to_servers(&self, who: Identity) -> Identity {
        Identity {
            client: who.client + self.first_identity.client,
            key: who.key + self.first_identity.key,
        }
    }

    /// The reverse of [`Self::known_to_servers`].
    #[inline]
    pub(super) fn known_to_clients(&self, who: Identity) -> Identity {
        Identity {
            client: who.client - self.first_identity.client,
            key: who.key - self.first_identity.key,
        }
    }

    /// The stream that its policy draws from.
    pub(super) fn random(&self, trial: Seed) -> Random {
        self.seed(trial).stream(self.depth.into())
    }

    /// The layers of one caller share it.
    pub(super) fn seed(&self, trial: Seed) -> Seed {
        trial.part("p").part(&self.caller)
    }
}

impl Group {
    /// Whether it is the workload, rather than a background.
    pub fn is_workload(&self) -> bool {
        self.name.is_empty()
    }

    pub fn has_varying_costs(&self) -> bool {
        (0..Unit::MOST as u8).any(|unit| self.cost_varies(Unit(unit)))
    }

    /// The least that a call costs in each unit.
    pub fn least_cost(&self) -> Cost {
        let mut least = Cost::ONE_REQUEST;
        for unit in (0..Unit::MOST as u8).map(Unit) {
            least.set(
                unit,
                self.kinds_in_use()
                    .map(|kind| kind.cost.of(unit))
                    .min()
                    .unwrap_or(0),
            );
        }
        least
    }

    pub fn kinds_in_use(&self) -> impl Iterator<Item = &CallKind> {
        self.kinds.iter().filter(|kind| kind.share > 0.0)
    }

    /// Whether its calls differ in what they cost in `unit`.
    pub fn cost_varies(&self, unit: Unit) -> bool {
        self.logged_costs.contains(&unit) || self.has_random_cost(unit)
    }

    pub fn has_random_cost(&self, unit: Unit) -> bool {
        let least = self.least_cost().of(unit);
        self.kinds_in_use()
            .any(|kind| kind.draw_for(unit).is_some() || kind.cost.of(unit) != least)
    }

    /// The mean nanoseconds that `server` takes over one of its attempts, when it has no other.
    pub fn mean_service(&self, server: &ServerRules) -> f64 {
        let by_unit = server.work.time_per_unit.iter();
        let for_cost: f64 = by_unit
            .map(|(unit, time)| self.mean_cost(*unit) * time.as_f64())
            .sum();
        server.work.service.mean() + for_cost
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
        let mean = |kind: &CallKind| {
            kind.draw_for(unit)
                .map_or(kind.cost.of(unit) as f64, Draw::mean)
        };
        self.kinds.iter().map(|kind| kind.share * mean(kind)).sum()
    }
}

impl Node {
    pub fn label(&self) -> &str {
        if self.name.is_empty() {
            "server"
        } else {
            &self.name
        }
    }

    pub(super) fn seed(&self, trial: Seed) -> Seed {
        trial.part("s").part(&self.name)
    }

    /// Its server, as a trial begins. `epoch` is the wall-clock time then.
    pub(crate) fn start(&self, model: &Model, trial: Seed, epoch: Nanos) -> Server<'_> {
        let duration = model.workload().pattern.duration();
        Server::new(
            &self.rules,
            self.index,
            self.seed(trial),
            epoch,
            duration,
            model.timing_noise(self.index.into(), self.seed(trial)),
        )
    }

    /// Whether none of its attempts can succeed without a call over `hop`.
    pub fn always_needs(&self, hop: &Hop) -> bool {
        hop.share == 1.0
            && !hop.is_optional
            && !hop.is_for_class.contains(&false)
            && self.rules.cache().is_none()
    }

    /// Whether any of its answers can hold what `hint` reads.
    pub fn can_send(&self, hint: &Hint) -> bool {
        self.rules.in_each_stage().any(|stage| {
            let sends = |form| stage.answers.retry_after.form.contains(&form);
            hint.sources().iter().any(|source| match source {
                HintSource::RetryAfter => [Form::Seconds, Form::Fractional, Form::Date]
                    .into_iter()
                    .any(sends),
                HintSource::RetryAfterMs => sends(Form::Milliseconds),
                HintSource::XAmzRetryAfter => sends(Form::Amz),
                HintSource::Body => sends(Form::Body),
                HintSource::Reset | HintSource::AnyReset => stage.answers.advertise.is_some(),
            })
        })
    }

    /// The stream that its hops draw from.
    pub(super) fn network(&self, trial: Seed) -> Random {
        self.seed(trial).part("network").stream(0)
    }
}

impl Model {
    /// The calls of `group` in one trial. `buffer` is memory to reuse.
    pub(super) fn call_source<'a>(
        &self,
        group: &'a Group,
        trial: Seed,
        buffer: Vec<Nanos>,
    ) -> CallSource<'a> {
        let numbers_matter = self.server().depends_on_client_numbers()
            || !self.layers[group.layer].members.is_empty();
        let seed = trial.part("w").part(&group.name);
        let noise = self.timing_noise(0, seed);
        CallSource::new(&group.workload, numbers_matter, seed, noise, buffer)
    }

    /// The noise for one kind of time on the way to `node`. A random latency breaks ties by itself.
    fn timing_noise(&self, node: usize, seed: Seed) -> TimingNoise {
        let is_needed = self.has_timing_noise && self.nodes[node].rules.latency.is_constant();
        TimingNoise::new(is_needed.then_some(seed))
    }

    pub(super) fn retry_noise(&self, layer: &Layer, trial: Seed) -> RetryNoise {
        let seed = layer.seed(trial).numbered(layer.depth.into());
        RetryNoise::new(&layer.rules.retry, self.timing_noise(layer.node, seed))
    }

    /// The same model for calls that come from outside, for as long as they come.
    #[cfg(feature = "serve")]
    pub fn open_ended(mut self) -> Self {
        let class = self.groups[0].workload.class.clone();
        self.groups[0].workload = Workload {
            class,
            ..Workload::default()
        };
        Self {
            has_outside_calls: true,
            horizon: Nanos::LONGEST,
            // The real clock has its own.
            has_timing_noise: false,
            max_trial_attempts: u64::MAX,
            ..self
        }
    }

    /// The attempts per second that the server's limits and workers can keep admitting from the workload.
    pub fn sustained_rate(&self) -> Option<f64> {
        let group = &self.groups[0];
        let server = self.server();
        let limits = server.first_limits().filter_map(|(_, limit)| {
            let counters = limit
                .scope
                .count(group.workload.client_count(), group.workload.keys.0);
            Some(
                limit.rule.rate()?.per_second() * counters as f64
                    / group.mean_cost(limit.unit_index),
            )
        });
        let workers = server
            .work
            .workers
            .map(|workers| workers as f64 * 1e9 / group.mean_service(server));
        limits
            .chain(workers)
            .filter(|rate| rate.is_finite())
            .reduce(f64::min)
            .map(|rate| rate * server.fleet.replicas as f64)
    }

    /// The time past which a success of this section's calls is late. Timing noise alone makes no call late.
    pub fn late_after(&self, section: Section) -> Option<Nanos> {
        self.latency_slo(section).map(|slo| {
            if self.has_timing_noise {
                TimingNoise::at_its_latest(slo)
            } else {
                slo
            }
        })
    }

    pub fn server(&self) -> &ServerRules {
        &self.nodes[0].rules
    }

    /// The units in which the workload's calls take a server's default cost, where that cost matters.
    pub fn default_costs_in_use(&self) -> impl Iterator<Item = (&str, u64)> {
        let group = &self.groups[0];
        let units = (0..).map(Unit).zip(&self.units).skip(1);
        units.filter_map(move |(unit, name)| {
            let is_given = group.workload.cost.contains_key(name)
                || group.has_random_cost(unit)
                || group.logged_costs.contains(&unit);
            let is_read = self.nodes.iter().any(|node| node.rules.reads(unit));
            let amount = group.kinds[0].cost.of(unit);
            (!is_given && is_read && amount > 0).then_some((name.as_str(), amount))
        })
    }

    /// Whether a limit's rejection can reach the workload.
    pub fn can_reject(&self) -> bool {
        self.answering_nodes(0)
            .into_iter()
            .any(|node| !self.nodes[node].rules.limit.is_empty())
    }

    pub fn workload(&self) -> &Workload {
        &self.groups[0].workload
    }

    /// If `layer` carries the calls of clients that stay connected: their group, and until when they do.
    pub fn connected_group(&self, layer: &Layer) -> Option<(usize, Nanos)> {
        match layer.section {
            Section::Group(group) => Some((group, self.groups[group].workload.connected_until()?)),
            _ => None,
        }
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
}
