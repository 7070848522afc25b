//! A server as a trial runs it: its settings compiled, with every name looked up.

use indexmap::IndexMap;

use super::autoscale::Autoscale;
use super::balancer::Balance;
use super::ban::Ban;
use super::cache::CacheSettings;
use super::connections::ConnectionSettings;
use super::fault::{Effect, Fault};
use super::hint_settings::{Advertise, RetryAfter};
use super::limit::Limit;
use super::outlier::Outlier;
use super::probe::Probe;
use super::queue::QueueSettings;
use super::settings::FanOut;
use crate::protocol::{Status, Wire};
use crate::units::{Cost, Draw, Nanos, Scope, Share, Unit};

#[derive(Clone, Debug)]
pub(crate) struct ServerRules {
    pub latency: Draw<Nanos>,
    pub fault: IndexMap<String, Fault>,
    /// The same limits in every stage, in the same order. Those that a stage lacks are switched off.
    pub limit: IndexMap<String, Limit>,
    pub ban: Option<Ban>,
    pub connections: Option<ConnectionSettings>,
    pub work: Work,
    pub answers: Answers,
    pub fleet: FleetRules,
    /// `None` if it calls no other service.
    pub dependencies: Option<Dependencies>,
    /// Its rules after each `change`, in order of time.
    pub stages: Vec<Stage>,
}

/// How one replica serves the attempts that it admits.
#[derive(Clone, Debug)]
pub(crate) struct Work {
    pub service: Draw<Nanos>,
    pub time_per_unit: Vec<(Unit, Nanos)>,
    pub slowdown: Nanos,
    pub rejection_cost: Nanos,
    pub workers: Option<u64>,
    pub queue: QueueSettings,
    pub cancel: bool,
    pub respect_deadline: bool,
    pub conflict: bool,
}

/// What its answers say.
#[derive(Clone, Debug)]
pub(crate) struct Answers {
    pub error_rate: Share,
    pub error_status: Status,
    pub retry_after: RetryAfter,
    pub advertise: Option<Advertise>,
}

#[derive(Clone, Debug)]
pub(crate) struct FleetRules {
    pub replicas: u64,
    pub balance: Balance,
    pub outlier: Option<Outlier>,
    pub probe: Option<Probe>,
    pub autoscale: Option<Autoscale>,
}

/// How it calls other services. Which ones it calls, and with what policy, is in the model's hops.
#[derive(Clone, Debug)]
pub(crate) struct Dependencies {
    pub fan_out: FanOut,
    pub is_blocking: bool,
    pub passes_through: bool,
    pub cache: Option<CacheSettings>,
}

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub from: Nanos,
    pub empties_queues: bool,
    pub rules: ServerRules,
}

impl Work {
    /// The service time that `service_per` adds for this cost.
    #[inline(always)]
    pub fn time_for(&self, cost: &Cost) -> Nanos {
        let mut total = Nanos::ZERO;
        for (unit, time) in &self.time_per_unit {
            total += time.times(cost.of(*unit));
        }
        total
    }
}

impl ServerRules {
    /// These rules, and then those after each change.
    pub fn in_each_stage(&self) -> impl Iterator<Item = &Self> {
        [self]
            .into_iter()
            .chain(self.stages.iter().map(|stage| &stage.rules))
    }

    /// The limits that are in force from the start.
    pub fn first_limits(&self) -> impl Iterator<Item = (&String, &Limit)> {
        self.limit.iter().filter(|(_, limit)| !limit.is_off)
    }

    #[inline(always)]
    pub fn passes_through(&self) -> bool {
        self.dependencies
            .as_ref()
            .is_some_and(|calls| calls.passes_through)
    }

    /// Whether a worker is held while its attempt waits for dependencies.
    #[inline(always)]
    pub fn is_blocking(&self) -> bool {
        self.dependencies
            .as_ref()
            .is_none_or(|calls| calls.is_blocking)
    }

    #[inline(always)]
    pub fn cache(&self) -> Option<&CacheSettings> {
        self.dependencies.as_ref()?.cache.as_ref()
    }

    pub fn most_replicas(&self) -> u64 {
        let most = |fleet: &FleetRules| {
            let scaled = fleet.autoscale.as_ref().map_or(0, |rule| rule.max.0);
            scaled.max(fleet.replicas)
        };
        self.in_each_stage()
            .map(|stage| most(&stage.fleet))
            .fold(1, u64::max)
    }

    /// Whether the number of replicas that serve can change.
    pub fn changes_size(&self) -> bool {
        let mut fleets = self.in_each_stage().map(|stage| &stage.fleet);
        self.restarts()
            || fleets
                .any(|fleet| fleet.autoscale.is_some() || fleet.replicas != self.fleet.replicas)
    }

    /// Whether a replica can go down, or a probe can take it out.
    pub fn restarts(&self) -> bool {
        let mut effects = self.fault.values().map(|fault| &fault.effect);
        self.fleet.probe.is_some() || effects.any(|effect| matches!(effect, Effect::Restart(_)))
    }

    /// Whether an attempt's cost in `unit` makes any difference here.
    pub fn reads(&self, unit: Unit) -> bool {
        self.limit.values().any(|limit| limit.reads(unit))
            || self.work.time_per_unit.iter().any(|(own, _)| *own == unit)
    }

    /// Whether an admitted attempt keeps a worker for any time.
    pub fn takes_time(&self) -> bool {
        let work = &self.work;
        !work.service.is_zero()
            || !work.time_per_unit.is_empty()
            || !work.slowdown.is_zero()
            || self.dependencies.is_some()
            || (self.connections.as_ref()).is_some_and(|own| !own.handshake.is_zero())
    }

    /// Whether every attempt is answered at the instant it is sent.
    pub fn is_instant(&self) -> bool {
        self.latency.is_zero() && self.answers_on_arrival()
    }

    /// Whether every attempt is answered as it arrives, by the limits and `error_rate` alone.
    pub fn answers_on_arrival(&self) -> bool {
        let holds_attempts = self.limit.values().any(|limit| limit.rule.holds_attempts());
        let takes_time = self.takes_time()
            || holds_attempts
            || !self.work.rejection_cost.is_zero()
            || self.work.conflict;
        let changes = !self.fault.is_empty()
            || !self.stages.is_empty()
            || self.fleet.outlier.is_some()
            || self.fleet.probe.is_some()
            || self.fleet.autoscale.is_some();
        !takes_time && !changes
    }

    /// Whether it needs nothing of its callers but their attempts, and calls no other service.
    pub fn works_alone(&self) -> bool {
        let hears_of_timeouts =
            self.work.cancel || self.fleet.outlier.is_some() || self.fleet.balance.reads_load();
        let answers_out_of_turn =
            self.restarts() || self.work.queue.is_ranked() || !self.stages.is_empty();
        !self.work.conflict
            && self.dependencies.is_none()
            && !hears_of_timeouts
            && !answers_out_of_turn
    }

    /// Whether two clients that act alike can be treated differently because of their numbers.
    pub fn depends_on_client_numbers(&self) -> bool {
        let is_random_per_client =
            |limit: &Limit| limit.scope == Scope::Client && limit.rule.is_random();
        (self.is_sticky() && self.most_replicas() > 1)
            || self.limit.values().any(is_random_per_client)
    }

    pub fn is_sticky(&self) -> bool {
        self.fleet.balance == Balance::Sticky
    }

    /// Whether the answer can depend on who asks.
    pub fn tells_clients_apart(&self) -> bool {
        self.ban.is_some()
            || self.is_sticky()
            || self
                .limit
                .values()
                .any(|limit| limit.scope != Scope::Shared)
    }

    /// Every failure status that this server can send, in order.
    pub fn failure_statuses(&self) -> Vec<Status> {
        let mut statuses: Vec<_> = self
            .in_each_stage()
            .flat_map(Self::failure_statuses_of_stage)
            .collect();
        statuses.sort();
        statuses.dedup();
        statuses
    }

    fn failure_statuses_of_stage(&self) -> Vec<Status> {
        let Self { work, answers, .. } = self;
        let is_emptied = self.stages.iter().any(|stage| stage.empties_queues);
        let sheds = work.workers.is_some() && (work.queue.can_shed() || is_emptied);
        let faults = self.fault.values().map(|fault| match &fault.effect {
            Effect::Errors(errors) => Some(errors.status),
            _ => None,
        });
        let others = [
            self.ban.as_ref().map(|ban| ban.status),
            (answers.error_rate.0 > 0.0).then_some(answers.error_status),
            (sheds || self.dependencies.is_some()).then_some(Status::UNAVAILABLE),
            work.conflict.then_some(Status::CONFLICT),
            self.restarts().then_some(Status::CONNECT),
            self.restarts().then_some(Status::RESET),
            (work.respect_deadline || self.passes_through()).then_some(Status::GATEWAY_TIMEOUT),
        ];
        let limits = self.limit.values().map(|limit| limit.status());
        limits.chain(faults.chain(others).flatten()).collect()
    }

    /// How its hints are written as headers.
    pub fn wire(&self) -> Wire {
        let advertise = self.answers.advertise.clone().unwrap_or_default();
        let mut wire = Wire::new(advertise.dialect, &advertise.names);
        for (name, limit) in &self.limit {
            let unit = if limit.rule.counts_in_progress() {
                "concurrent-requests"
            } else {
                &limit.unit
            };
            wire.add_limit(
                name,
                limit.rule.size(),
                limit.rule.window(),
                unit,
                !limit.is_advertised(),
            );
        }
        wire
    }
}
