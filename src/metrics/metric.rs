//! The numbers that a trial yields. Each is declared here, once.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::unit::MetricUnit;
use crate::protocol::Status;
use crate::units::Unit;

/// Which way a metric is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    /// Less is better.
    Lower,
    /// More is better.
    Higher,
    /// It only describes what happened.
    Neither,
}

struct Declaration {
    name: &'static str,
    heading: &'static str,
    unit: MetricUnit,
    better: Better,
    meaning: &'static str,
}

const STATUS: Declaration = Declaration {
    name: "status_",
    heading: "answers",
    unit: MetricUnit::Count,
    better: Better::Neither,
    meaning: "answers with this status, for each that the server can send; also `status_connect`, `status_reset` and a pool's `status_refused`",
};

macro_rules! metrics {
    ($($variant:ident: $name:literal, $heading:literal, $unit:ident, $better:ident, $meaning:literal;)+) => {
        /// One number that each trial yields. It is displayed by its name in results and requirements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Metric {
            $(#[doc = $meaning] $variant,)+
            /// Answers with this HTTP status.
            Status(u16),
        }

        impl Metric {
            /// Every metric but the counts by status.
            pub const NAMED: &[Self] = &[$(Self::$variant),+];

            fn declaration(self) -> Declaration {
                match self {
                    $(Self::$variant => Declaration {
                        name: $name,
                        heading: $heading,
                        unit: MetricUnit::$unit,
                        better: Better::$better,
                        meaning: $meaning,
                    },)+
                    Self::Status(_) => STATUS,
                }
            }
        }
    };
}

// Its name, its heading in a table, its unit, which way is better, and what it means.
metrics! {
    Calls: "calls", "calls", Count, Neither,
        "succeeded + gave_up + unfinished";
    Succeeded: "succeeded", "succeeded", Count, Higher,
        "calls that succeeded";
    GaveUp: "gave_up", "gave up", Count, Lower,
        "calls that gave up";
    Unfinished: "unfinished", "unfinished", Count, Lower,
        "calls still open, or a batch's calls not yet begun, at the horizon";
    Lost: "lost", "lost", Count, Lower,
        "gave_up + unfinished";
    SuccessRate: "success_rate", "success", Share, Higher,
        "succeeded / calls";
    Attempts: "attempts", "attempts", Count, Lower,
        "requests sent, first tries included";
    AttemptsPerCall: "attempts_per_call", "attempts/call", Ratio, Lower,
        "attempts / calls";
    Rejected: "rejected", "429s", Count, Lower,
        "attempts answered by a limit or a ban: the 429 count";
    Errors: "errors", "errors", Count, Lower,
        "other failed answers";
    Timeouts: "timeouts", "timeouts", Count, Lower,
        "attempts that a timeout or a deadline cut short";
    Completion: "completion_s", "completion", Seconds, Lower,
        "when the last call ended, however it ended; the horizon if any is unfinished";
    LatencyMean: "latency_mean_s", "mean latency", Seconds, Lower,
        "mean time from a call's start to its success, all waiting included";
    LatencyP50: "latency_p50_s", "median latency", Seconds, Lower,
        "the median of that time; within 0.1% past 16,384 successes";
    LatencyP99: "latency_p99_s", "p99 latency", Seconds, Lower,
        "its 99th percentile, likewise";
    GiveUpTime: "give_up_s", "gave up after", Seconds, Neither,
        "mean time from a call's start to giving up";
    PeakRate: "peak_rate", "peak/s", Count, Lower,
        "most attempts reaching the server in one whole second of the clock";
    PeakRetryRate: "peak_retry_rate", "peak retries/s", Count, Lower,
        "most retries reaching it in one such second";
    Collapsed: "collapsed", "collapsed", Probability, Lower,
        "open loop with a fault or phase: 1 if health in the last tenth is under half of what it was";
    Recovery: "recovery_s", "recovery", Seconds, Lower,
        "in the other trials, time from the trigger's end until health is back at 90% and stays there";
    Goodput: "goodput", "goodput/s", Count, Higher,
        "open loop: successes per second within the duration, without the late ones";
    PeakAmplification: "peak_amplification", "peak amplif.", Ratio, Lower,
        "open loop: most attempts sent per call started in one health window; for a service, per call made to it, over windows that hold at least 100";
    Amplification: "amplification", "amplification", Ratio, Lower,
        "for a service: its attempts over the whole run, per call of the workload and background";
    Cancelled: "cancelled", "cancelled", Count, Neither,
        "attempts called off because a hedge won or a caller left";
    TooLarge: "too_large", "too large", Count, Lower,
        "attempts that cost more than a limit can ever hold, so that no retry can get them through";
    Fairness: "fairness", "fairness", Ratio, Higher,
        "Jain's index of the clients' success rates: 1 is even, 1/clients is one taking all";
    WaitFairness: "wait_fairness", "wait fairness", Ratio, Higher,
        "Jain's index of the clients' mean time per call";
    Wasted: "wasted_share", "wasted", Share, Lower,
        "share of worker time spent on attempts whose answer no one was waiting for";
    QueueMax: "queue_max", "max queue", Count, Lower,
        "most attempts queued at once";
    QueueMean: "queue_mean", "mean queue", Count, Lower,
        "attempts queued, averaged over time";
    Duplicates: "duplicates", "duplicates", Count, Lower,
        "writes that the server, or a service behind it, applied more than once";
    Banned: "banned", "banned", Probability, Lower,
        "1 if anyone was banned";
    BannedTime: "banned_s", "banned for", Seconds, Lower,
        "time for which some ban is in force, even past the last call";
    HealthBefore: "health_before", "health before", Share, Higher,
        "open loop with a fault or phase: successes per call started before it";
    LatencyP999: "latency_p999_s", "p99.9 latency", Seconds, Lower,
        "the 99.9th percentile of the time to success";
    WorstSuccessRate: "worst_success_rate", "worst success", Share, Higher,
        "open loop: the success rate of the calls that start in the worst health window";
    BacklogGrowth: "backlog_growth", "backlog growth", Share, Lower,
        "poisson or periodic: the share of the calls of the last tenth of the duration by which open calls increase; 0 if chance explains it";
    Utilization: "utilization", "utilisation", Share, Neither,
        "share of worker time in use: within an open loop's duration, or else until the last work ends";
    Spent: "spent", "spent", Count, Lower, "with a fallback, under `cost.UNIT.` of a provider: the cost of the attempts that it served with success";
    ReplicasMean: "replicas_mean", "mean replicas", Ratio, Neither,
        "where their number changes: the replicas that serve, averaged over the same time as utilization";
    ReplicasMax: "replicas_max", "max replicas", Count, Neither,
        "the most that serve at once in that time";
    Ejections: "ejections", "ejections", Count, Neither,
        "times that outlier detection or a probe set a replica aside";
    HitRate: "hit_rate", "hit rate", Share, Higher,
        "share of the cache's reads that hit; one that waits for another's fetch is a miss";
    Late: "late", "late", Count, Lower,
        "with a latency_slo: calls that succeeded, but took longer than that";
    LostOrLate: "lost_or_late", "lost or late", Count, Lower,
        "with a latency_slo: lost + late";
    Degraded: "degraded", "degraded", Count, Lower,
        "successes for which an optional dependency had failed, at this server or behind it";
    Restarts: "restarts", "restarts", Count, Lower,
        "times that a probe restarted a replica";
    ConnectionsOpened: "connections_opened", "connections opened", Count, Lower,
        "new connections that the server accepted, even if the client left before the handshake ended; not those that are open at the start";
    ConnectionsMax: "connections_max", "max connections", Count, Neither,
        "most connections at once over all replicas, open or being set up";
    ConnectionsRefused: "connections_refused", "connects refused", Count, Lower,
        "connects that a replica refused because it had `connections.max`";
    ConnectionsDropped: "connections_dropped", "connects dropped", Count, Lower,
        "connects that a full backlog dropped, retransmits included";
    PoolWaitP99: "pool_wait_p99_s", "p99 pool wait", Seconds, Lower,
        "the 99th percentile of an attempt's wait for a connection, until it has one or gives up";
    ReconnectedP99: "reconnected_p99_s", "p99 reconnect", Seconds, Lower,
        "for connected clients: the time from losing a connection until 99% are back, in the trials in which that many get back";
}

impl Metric {
    /// Whether it counts something, so that it is zero in a scenario where that cannot happen.
    pub(crate) fn is_zero_if_absent(self) -> bool {
        matches!(
            self,
            Self::Status(_)
                | Self::Rejected
                | Self::TooLarge
                | Self::Duplicates
                | Self::Banned
                | Self::BannedTime
                | Self::QueueMax
                | Self::QueueMean
                | Self::Ejections
                | Self::Degraded
                | Self::Restarts
                | Self::ConnectionsRefused
                | Self::ConnectionsDropped
        )
    }

    /// Whether it is a time of the calls that succeed, and so says nothing of the others.
    pub(crate) fn counts_only_successes(self) -> bool {
        matches!(
            self,
            Self::LatencyMean | Self::LatencyP50 | Self::LatencyP99 | Self::LatencyP999
        )
    }

    /// Whether it is about how long something takes, and leaves out or cuts short whatever never finishes.
    pub(crate) fn is_a_time_to_finish(self) -> bool {
        self.counts_only_successes()
            || matches!(
                self,
                Self::Completion | Self::Recovery | Self::Late | Self::ReconnectedP99
            )
    }

    /// Whether it counts the calls that are lost, or those that are not.
    pub(crate) fn measures_loss(self) -> bool {
        matches!(
            self,
            Self::Lost
                | Self::LostOrLate
                | Self::Succeeded
                | Self::SuccessRate
                | Self::WorstSuccessRate
        )
    }

    /// The metric of this name, such as `"lost"` or `"status_429"`.
    pub fn named(name: &str) -> Option<Self> {
        match name.strip_prefix(STATUS.name) {
            Some(status) => Status::named(status).map(|status| Self::Status(status.0)),
            None => Self::NAMED
                .iter()
                .copied()
                .find(|metric| metric.declaration().name == name),
        }
    }

    /// A short heading for its column in a table.
    pub fn heading(self) -> &'static str {
        self.declaration().heading
    }

    /// Its name on an axis or in a sentence.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Collapsed => "trials that collapse",
            Self::Banned => "trials with a ban",
            Self::Lost => "calls lost",
            Self::LostOrLate => "calls lost or late",
            Self::Completion => "completion time",
            Self::SuccessRate => "success rate",
            Self::ReconnectedP99 => "time until 99% are back",
            other => other.heading(),
        }
    }

    /// What its values measure.
    pub fn unit(self) -> MetricUnit {
        self.declaration().unit
    }

    /// Which way is better.
    pub fn better(self) -> Better {
        self.declaration().better
    }

    /// What it counts, in a line.
    pub fn meaning(self) -> &'static str {
        self.declaration().meaning
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "{}{}", STATUS.name, Status(*status)),
            named => f.write_str(named.declaration().name),
        }
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let name = String::deserialize(from)?;
        Self::named(&name).ok_or_else(|| de::Error::custom(format_args!("unknown metric `{name}`")))
    }
}

/// Whose calls are counted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Section {
    Group(usize),
    /// All calls to the node with this index.
    Service(usize),
    /// All calls to the server, where fallbacks make them differ from those of the groups.
    Server,
    /// What a node has served, in one unit.
    Cost {
        node: usize,
        unit: Unit,
    },
    /// The workload's calls that start in the period with this index.
    Period(usize),
    /// The workload's calls of the class with this index.
    Class(usize),
    /// The workload's calls under the policy with this index among those that mixes name.
    Member(usize),
    /// What one limit of a node has counted.
    Limit {
        node: usize,
        limit: usize,
    },
}

impl Section {
    pub const MAIN: Self = Self::Group(0);

    /// Where all calls to a node are counted.
    pub fn of_provider(node: usize) -> Self {
        if node == 0 {
            Self::Server
        } else {
            Self::Service(node)
        }
    }

    /// Where a node's own figures go. The server's are reported with the workload's.
    pub fn of_node(node: usize) -> Self {
        if node == 0 {
            Self::MAIN
        } else {
            Self::Service(node)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Column {
    pub section: Section,
    pub metric: Metric,
}
