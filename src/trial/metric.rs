//! The numbers that a trial yields.

use std::fmt;

use crate::protocol::Status;

macro_rules! metrics {
    ($($variant:ident $name:literal $meaning:literal)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Metric {
            $($variant,)+
            /// Answers with one status.
            Status(Status),
        }

        impl Metric {
            pub const NAMED: &[Self] = &[$(Self::$variant),+];

            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)+
                    Self::Status(_) => "answers with this status, for each that the server can send",
                }
            }
        }

        impl fmt::Display for Metric {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.write_str($name),)+
                    Self::Status(status) => write!(f, "status_{status}"),
                }
            }
        }
    };
}

metrics! {
    Calls "calls" "succeeded + gave_up + unfinished"
    Succeeded "succeeded" "calls that succeeded"
    GaveUp "gave_up" "calls that gave up"
    Unfinished "unfinished" "calls still open, or a batch's calls not yet begun, at the horizon"
    Lost "lost" "gave_up + unfinished"
    SuccessRate "success_rate" "succeeded / calls"
    Attempts "attempts" "requests sent, first tries included"
    AttemptsPerCall "attempts_per_call" "attempts / calls"
    Rejected "rejected" "attempts answered by a limit or a ban: the 429 count"
    Errors "errors" "other failed answers"
    Timeouts "timeouts" "attempts that a timeout or a deadline cut short"
    Completion "completion_s" "when the last call ended, however it ended; the horizon if any is unfinished"
    LatencyMean "latency_mean_s" "mean time from a call's start to its success, all waiting included"
    LatencyP50 "latency_p50_s" "the median of that time; within 0.1% past 16,384 successes"
    LatencyP99 "latency_p99_s" "its 99th percentile, likewise"
    GiveUpTime "give_up_s" "mean time from a call's start to giving up"
    PeakRate "peak_rate" "most attempts reaching the server in one whole second of the clock"
    PeakRetryRate "peak_retry_rate" "most retries reaching it in one such second"
    Collapsed "collapsed" "open loop with a fault or phase: 1 if health in the last tenth is under half of what it was"
    Recovery "recovery_s" "in the other trials, time from the trigger's end until health is back at 90%"
    Goodput "goodput" "open loop: successes per second within the duration"
    PeakAmplification "peak_amplification" "open loop: most attempts sent per call started in one health window"
    Amplification "amplification" "for a service: its attempts per call of the workload and background"
    Cancelled "cancelled" "attempts called off because a hedge won or a caller left"
    TooLarge "too_large" "attempts that cost more than a limit can ever hold; their calls give up at once"
    Fairness "fairness" "Jain's index of the clients' success rates: 1 is even, 1/clients is one taking all"
    WaitFairness "wait_fairness" "Jain's index of the clients' mean time per call"
    Wasted "wasted_share" "share of worker time spent on attempts whose answer no one was waiting for"
    QueueMax "queue_max" "most attempts queued at once"
    QueueMean "queue_mean" "attempts queued, averaged over time"
    Duplicates "duplicates" "writes that the server applied more than once"
    Banned "banned" "1 if anyone was banned"
    BannedTime "banned_s" "time for which some ban is in force, even past the last call"
}

impl Metric {
    pub fn is_yes_or_no(self) -> bool {
        matches!(self, Self::Collapsed | Self::Banned)
    }
}

/// Whose calls are counted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Section {
    Group(usize),
    /// All calls to the node with this index.
    Service(usize),
}

impl Section {
    pub const MAIN: Self = Self::Group(0);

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
