//! The keys of `[server]` and `[service.NAME]`. A trial runs on the [`ServerRules`](super::ServerRules) that they compile to.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::autoscale::{Autoscale, ReplicaCount};
use super::balancer::Balance;
use super::ban::Ban;
use super::cache::CacheSettings;
use super::change::Change;
use super::connections::ConnectionSettings;
use super::dependency::DependsOn;
use super::fault::{Effect, Fault};
use super::hint_settings::{Advertise, RetryAfter};
use super::limit::Limit;
use super::outlier::Outlier;
use super::probe::Probe;
use super::queue::QueueSettings;
use super::reply::{Api, Reply, check_json};
use crate::protocol::Status;
use crate::settings::{Checked, FromConfig, Several, Under, ensure};
use crate::units::{Amount, Draw, Nanos, Share, Unit, Whole};

const MOST_FAULTS: usize = 1_000;
const MOST_CHANGES: usize = 100;

/// An attempt travels, meets faults, then limits, then the queue, is served, and travels back.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Server")]
pub(crate) struct ServerSettings {
    /// A provider preset to start from.
    #[serde(rename = "use", skip_serializing)]
    #[schemars(with = "Option<String>")]
    pub preset: Option<String>,
    /// A config, or a list of them, that gives its replicas, autoscaler, probe, balancing and outlier detection, as in `"k8s.yaml#cart"`. The server's own keys win.
    #[serde(skip_serializing)]
    pub deployment: Several<String>,
    /// It takes the place of `deployment` once the configs are read.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub from_config: Option<FromConfig>,
    /// Only for `[server]`: what reports and diagrams call it. Its keys and metrics keep their names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What this server represents, and where its figures come from.
    pub description: Option<String>,
    /// For `serve`: the request header that holds the key of a limit with `scope = "key"`. `authorization` if left out. With `"none"`, each client is its own key.
    pub key_header: Option<String>,
    /// Time for each one-way hop.
    pub latency: Draw<Nanos>,
    /// Time to serve an admitted attempt.
    pub service: Draw<Nanos>,
    /// Added to service time for each unit of an attempt's cost, as in `{ output_tokens = "20ms" }`.
    pub service_per: IndexMap<String, Nanos>,
    /// Attempts that a replica serves at once. Unlimited if left out.
    pub workers: Option<Whole<1, 1_000_000_000>>,
    /// Where attempts wait for a worker.
    pub queue: QueueSettings,
    /// What a new connection costs, and how many a replica takes.
    pub connections: Option<ConnectionSettings>,
    /// Stop work on an attempt as soon as its client stops waiting.
    pub cancel: bool,
    /// Answer 504 rather than start an attempt whose client has timed out, and pass the time left on to dependencies.
    pub respect_deadline: bool,
    /// Added to service time, when service starts, for each attempt in service, this one included.
    pub slowdown: Nanos,
    /// Worker time spent on each rejected or shed attempt.
    pub rejection_cost: Nanos,
    /// Share of served attempts that fail anyway.
    pub error_rate: Share,
    /// The status of those failures.
    pub error_status: Status,
    /// An attempt is a read round trip and then a write round trip, and gets 409 if another write succeeded in between.
    pub conflict: bool,
    /// Copies of the server, each with its own counters, workers and queue.
    pub replicas: ReplicaCount,
    /// Replica i, counted from 0, is in zone i mod this. A fault can strike one zone.
    pub zones: ReplicaCount,
    /// How attempts are balanced over replicas. `sticky` keeps each client on one. `least-loaded` takes the one with the fewest attempts, and `two-choices` the less loaded of two at random.
    pub balance: Balance,
    /// Set aside a replica that keeps failing.
    pub outlier: Option<Outlier>,
    /// A health check that takes a busy replica out, or restarts it.
    pub probe: Option<Probe>,
    /// Add and remove replicas, by their utilisation.
    pub autoscale: Option<Autoscale>,
    /// Server keys that apply from some time on, such as an operator's fix.
    pub change: IndexMap<String, Change<ServerSettings>>,
    /// The wait that a failed answer names: `"seconds"`, `"milliseconds"`, `"date"`, `"none"`, a fixed duration, or a table.
    pub retry_after: RetryAfter,
    /// Tell clients each limit's size, what is left and when it resets.
    pub advertise: Option<Advertise>,
    /// Rules that admit or reject an attempt. It must pass all of them, and is charged only if it does.
    pub limit: IndexMap<String, Limit>,
    /// Block those who draw too many rejections.
    pub ban: Option<Ban>,
    /// Trouble on a schedule.
    pub fault: IndexMap<String, Fault>,
    /// What an attempt costs in each unit that its workload leaves out.
    pub default_cost: IndexMap<String, Amount>,
    /// The same for a write, where that differs.
    pub write_cost: IndexMap<String, Amount>,
    /// Services to call after the service time. If such a call gives up, the attempt fails with 503, unless the dependency is `optional`.
    pub depends_on: Several<DependsOn>,
    /// Whether an attempt holds its worker while it waits for dependencies, as a thread does. `false` is an event loop.
    pub blocking: bool,
    /// A proxy: dependencies see its caller's client and key, and the caller gets their last answer with its hints.
    pub pass_through: Option<bool>,
    /// A read that hits it skips the dependencies. An attempt that they serve fills it.
    pub cache: Option<CacheSettings>,
    /// Whether dependencies are called in turn or all at once.
    pub fan_out: FanOut,
    /// The policy for calls to dependencies: a name or a table. The row's policy if left out.
    #[schemars(schema_with = "crate::settings::policy_reference")]
    pub policy: Option<Value>,
    /// For `serve`: a JSON object to send with each success, or `""` for no body.
    pub success_body: Option<String>,
    /// For `serve`: a JSON object to send with each failure, beside the reason and the numbers. `{reason}` and `{message}` are filled in.
    pub failure_body: Option<String>,
    /// For `serve`: headers and body fields, for `any` answer, for each `failure`, for a status, or for a reason such as `overloaded`.
    pub reply: IndexMap<String, Reply>,
    /// For `serve`: an LLM API to imitate, with costs read from each request.
    pub api: Option<Api>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum FanOut {
    #[default]
    Sequence,
    Parallel,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            preset: None,
            deployment: Several::default(),
            from_config: None,
            name: None,
            description: None,
            key_header: None,
            latency: Draw::default(),
            service: Draw::default(),
            service_per: IndexMap::new(),
            workers: None,
            queue: QueueSettings::default(),
            cancel: false,
            respect_deadline: false,
            slowdown: Nanos::ZERO,
            rejection_cost: Nanos::ZERO,
            error_rate: Share::default(),
            error_status: Status::UNAVAILABLE,
            conflict: false,
            replicas: Whole(1),
            balance: Balance::default(),
            retry_after: RetryAfter::default(),
            advertise: None,
            limit: IndexMap::new(),
            ban: None,
            fault: IndexMap::new(),
            default_cost: IndexMap::new(),
            write_cost: IndexMap::new(),
            depends_on: Several::default(),
            blocking: true,
            fan_out: FanOut::default(),
            policy: None,
            success_body: None,
            failure_body: None,
            reply: IndexMap::new(),
            api: None,
            zones: Whole(1),
            outlier: None,
            probe: None,
            connections: None,
            autoscale: None,
            change: IndexMap::new(),
            pass_through: None,
            cache: None,
        }
    }
}

impl ServerSettings {
    pub const MOST_LIMITS: usize = 64;

    /// `success_body`, unless that is empty.
    pub fn success_json(&self) -> Option<&str> {
        self.success_body.as_deref().filter(|body| !body.is_empty())
    }

    /// Every policy that it names or holds for its calls to dependencies, each after the keys that lead to it.
    pub fn policies(&self) -> impl Iterator<Item = (Vec<String>, &Value)> {
        let own = self
            .policy
            .iter()
            .map(|policy| (vec!["policy".into()], policy));
        let of_dependencies =
            self.depends_on
                .iter()
                .enumerate()
                .filter_map(|(index, dependency)| {
                    let keys = vec!["depends_on".into(), index.to_string(), "policy".into()];
                    Some((keys, dependency.policy.as_ref()?))
                });
        let of_changes = self.change.iter().filter_map(|(name, change)| {
            let keys = vec!["change".into(), name.clone(), "policy".into()];
            Some((keys, change.keys.get("policy")?))
        });
        own.chain(of_dependencies).chain(of_changes)
    }

    pub fn passes_through(&self) -> bool {
        self.pass_through == Some(true)
    }

    /// The names of the units that its limits or its service time go by.
    pub fn units_read(&self) -> impl Iterator<Item = String> {
        let of_limits = self.limit.values().map(|limit| &limit.unit);
        of_limits.chain(self.service_per.keys()).cloned()
    }

    pub fn check(&self) -> Checked {
        // The scenario has replaced each one that it could read.
        ensure(
            self.deployment.is_empty(),
            "deployment",
            "expected a config, such as \"k8s.yaml#cart\"; to compare two configs, give each a variant",
        )?;
        ensure(
            self.limit.len() <= Self::MOST_LIMITS,
            "limit",
            "a server has at most 64 limits",
        )?;
        ensure(
            self.fault.len() <= MOST_FAULTS,
            "fault",
            "a server has at most 1000 faults",
        )?;
        for (name, limit) in &self.limit {
            limit.check().under(&["limit", name])?;
        }
        for (name, fault) in &self.fault {
            fault.check().under(&["fault", name])?;
            let lacks_a_cache = matches!(fault.effect, Effect::Flush(_)) && self.cache.is_none();
            ensure(!lacks_a_cache, name, "there is no `cache` to flush").under(&["fault"])?;
        }
        self.check_fleet()?;
        self.connections
            .as_ref()
            .map_or(Ok(()), ConnectionSettings::check)
            .under(&["connections"])?;
        for (key, cost) in [
            ("default_cost", &self.default_cost),
            ("write_cost", &self.write_cost),
        ] {
            ensure(
                !cost.contains_key(Unit::DEFAULT_NAME),
                key,
                "`requests` is always 1",
            )?;
        }
        self.retry_after.check().under(&["retry_after"])?;
        if let Some(advertise) = &self.advertise {
            advertise.check().under(&["advertise"])?;
        }
        for (key, body) in [
            ("success_body", self.success_json()),
            ("failure_body", self.failure_body.as_deref()),
        ] {
            body.map_or(Ok(()), check_json).under(&[key])?;
        }
        for (name, reply) in &self.reply {
            Reply::check_name(name).under(&["reply", name])?;
            reply.check().under(&["reply", name])?;
        }
        self.api.as_ref().map_or(Ok(()), Api::check).under(&["api"])
    }

    fn check_fleet(&self) -> Checked {
        ensure(
            self.change.len() <= MOST_CHANGES,
            "change",
            "a server has at most 100 changes",
        )?;
        for (name, change) in &self.change {
            change.check().under(&["change", name])?;
        }
        if let Some(autoscale) = &self.autoscale {
            ensure(
                self.workers.is_some(),
                "autoscale",
                "needs `workers`, since it goes by their utilisation",
            )?;
            autoscale.check(self.replicas.0).under(&["autoscale"])?;
        }
        if let Some(cache) = &self.cache {
            ensure(
                !self.depends_on.is_empty(),
                "cache",
                "has nothing behind it; name what a miss calls in `depends_on`",
            )?;
            cache.check().under(&["cache"])?;
        }
        ensure(
            !self.passes_through() || !self.depends_on.is_empty(),
            "pass_through",
            "has nothing to pass calls to; name a service in `depends_on`",
        )
    }
}
