//! One trial over time, in memory that does not grow with its size.
//!
//! Fixed bins would draw a wave wherever a retry cycle beats against them. So a rate is the mean over the
//! *window* that ends at each time, as in a dashboard, and is given at ten *steps* to a window. Counts are
//! kept in *grains*, five to a step, so that the steps cannot beat either.

use super::traffic::Edge;
use serde::{Deserialize, Serialize};

use crate::protocol::{Response, Status};
use crate::units::Nanos;

pub(super) const STEPS_PER_WINDOW: usize = 10;
pub(super) const GRAINS_PER_STEP: usize = 5;
pub(super) const GRAINS_PER_WINDOW: usize = STEPS_PER_WINDOW * GRAINS_PER_STEP;

/// How an attempt ended, as its client saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It was served.
    Succeeded,
    /// A limit or a ban answered it.
    Rejected,
    /// It drew some other failure.
    Failed,
    /// It timed out, was called off, or was still open at the horizon.
    Unanswered,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: [Self; 4] = [
        Self::Succeeded,
        Self::Rejected,
        Self::Failed,
        Self::Unanswered,
    ];

    pub(crate) fn of(response: Option<&Response>) -> Self {
        match response.filter(|response| response.status() != Status::TIMEOUT) {
            None => Self::Unanswered,
            Some(response) if response.succeeded() => Self::Succeeded,
            Some(response) if response.reason().is_rejection() => Self::Rejected,
            Some(_) => Self::Failed,
        }
    }

    /// What a legend calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Rejected => "rejected",
            Self::Failed => "error",
            Self::Unanswered => "no answer",
        }
    }
}

/// How often something happened, in each grain of time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Counts(pub(crate) Vec<u32>);

impl Counts {
    /// How often it happened in each step.
    pub fn by_step(&self) -> impl Iterator<Item = u64> {
        self.0
            .chunks(GRAINS_PER_STEP)
            .map(|grains| grains.iter().copied().map(u64::from).sum())
    }

    /// How often it happened in all.
    pub fn total(&self) -> u64 {
        self.by_step().sum()
    }

    /// For each step: how often it happened in the window that ends then, averaged over the step.
    fn in_windows(&self) -> Vec<f64> {
        let mut in_window = 0;
        let mut by_grain = Vec::new();
        for (grain, count) in self.0.iter().enumerate() {
            in_window += u64::from(*count);
            if let Some(gone) = grain.checked_sub(GRAINS_PER_WINDOW) {
                in_window -= u64::from(self.0[gone]);
            }
            by_grain.push(in_window);
        }
        let steps = by_grain.chunks(GRAINS_PER_STEP);
        steps
            .map(|grains| grains.iter().sum::<u64>() as f64 / GRAINS_PER_STEP as f64)
            .collect()
    }
}

/// What became of the workload's calls that started in one window.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WindowOutcome {
    /// The share that succeeded in the end; `None` if none started.
    pub success_rate: Option<f64>,
    /// The median latency of those, in seconds.
    pub latency_p50_s: Option<f64>,
    /// Its 99th percentile.
    pub latency_p99_s: Option<f64>,
}

/// The server, or one service, over time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeTimeline {
    /// Empty for the server.
    pub name: String,
    /// The attempts that reached it, from every group.
    pub arrivals: Counts,
    /// For each step: the share of worker time in use in the window that ends then. Empty without `workers`.
    pub utilization: Vec<f64>,
    /// For each step: the replicas that take traffic as it ends. Empty where that cannot change.
    pub replicas: Vec<f64>,
    /// For each step: the share of the cache's reads that hit in the window that ends then; NaN if there were none. Empty without a cache.
    pub hit_rate: Vec<f64>,
    /// For each step: its connections as the step ends, open or being set up. Empty if it never has any.
    pub connections: Vec<f64>,
    /// The new connections that it accepted.
    pub connections_opened: Counts,
    /// Its limits, in order.
    pub limits: Vec<LimitTimeline>,
}

/// What one limit had left over time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LimitTimeline {
    /// The limit's name.
    pub name: String,
    /// What it counts.
    pub unit: String,
    /// The most that it can have left.
    pub size: u64,
    /// The least and the most in each step, for whoever called last, at the replica that had least.
    pub left: Vec<[u64; 2]>,
}

/// One sampled call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallTrack {
    /// When each attempt was sent, in seconds. The last is always there.
    pub dots: Vec<(f64, Outcome)>,
    pub is_thinned: bool,
}

/// One trial, or one log, over time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timeline {
    pub(super) span_s: f64,
    pub(super) window_s: f64,
    /// By [`Outcome`].
    pub(crate) attempts: [Counts; 4],
    pub(crate) background: Counts,
    pub(crate) started: Counts,
    pub(crate) succeeded: Counts,
    /// Those of them that were within the `latency_slo`, if there is one.
    #[serde(skip)]
    pub(super) in_time: Option<Counts>,
    pub(crate) peaks: Vec<u32>,
    pub(super) queue: Vec<u64>,
    pub(crate) outcomes: Vec<WindowOutcome>,
    /// A log tells nothing of these, and only a log's timeline is saved.
    #[serde(skip)]
    pub(crate) nodes: Vec<NodeTimeline>,
    #[serde(skip)]
    pub(crate) edges: Vec<Edge>,
    /// When the last call ended, in whatever way.
    pub(crate) last_end_s: f64,
    pub(crate) lines: Vec<CallTrack>,
    /// One call in this many has a line.
    pub(crate) stride: u32,
    pub(super) latency_curve: Vec<(f64, f64)>,
}

impl Timeline {
    /// The seconds that it covers, from zero.
    pub fn span_seconds(&self) -> f64 {
        self.span_s
    }

    /// The seconds over which a rate is averaged.
    pub fn window_seconds(&self) -> f64 {
        self.window_s
    }

    /// The length of a step, in seconds. The first begins at zero, and the last ends with a whole window.
    pub fn step_seconds(&self) -> f64 {
        self.window_s / STEPS_PER_WINDOW as f64
    }

    /// The workload's attempts that had this outcome, by when they were sent.
    pub fn attempts(&self, outcome: Outcome) -> &Counts {
        &self.attempts[outcome as usize]
    }

    /// The attempts of all background groups, by when they were sent.
    pub fn background_attempts(&self) -> &Counts {
        &self.background
    }

    /// The workload's calls, by when they started.
    pub fn calls_started(&self) -> &Counts {
        &self.started
    }

    /// The workload's calls, by when they succeeded.
    pub fn calls_succeeded(&self) -> &Counts {
        &self.succeeded
    }

    /// The same without those that were late.
    pub fn goodput(&self) -> &Counts {
        self.in_time.as_ref().unwrap_or(&self.succeeded)
    }

    /// For each step: `counts` per second, over the window that ends then.
    pub fn rates(&self, counts: &Counts) -> Vec<f64> {
        counts
            .in_windows()
            .into_iter()
            .map(|count| count / self.window_s)
            .collect()
    }

    /// For each step: the most attempts, from every group, that reached the server in a whole second that
    /// begins in it.
    pub fn peaks(&self) -> &[u32] {
        &self.peaks
    }

    /// For each step: the deepest that any server's queue was.
    pub fn queue_depths(&self) -> &[u64] {
        &self.queue
    }

    /// For each window in turn from zero: what became of the calls that started in it.
    pub fn outcomes(&self) -> &[WindowOutcome] {
        &self.outcomes
    }

    /// What each group, server and service has sent to each other. There are none for a log.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The server, and then each service. There are none for a log.
    pub fn nodes(&self) -> &[NodeTimeline] {
        &self.nodes
    }

    /// Pairs of a time in seconds and the share of all calls that succeed within it.
    pub fn latency_curve(&self) -> &[(f64, f64)] {
        &self.latency_curve
    }

    /// For each step: the greatest of `values` in the window that ends then.
    pub(crate) fn greatest_in_windows(values: impl Iterator<Item = f64>) -> Vec<f64> {
        let values: Vec<f64> = values.collect();
        let window = |last: usize| &values[last.saturating_sub(STEPS_PER_WINDOW - 1)..=last];
        (0..values.len())
            .map(|last| window(last).iter().copied().fold(0.0, f64::max))
            .collect()
    }

    /// The index of the window that holds this step.
    pub(crate) fn window_of(step: usize) -> usize {
        step / STEPS_PER_WINDOW
    }

    /// Whether one that was read back has the shape of one that was recorded.
    pub(crate) fn is_sound(&self) -> bool {
        let is_time = |seconds: f64| (0.0..=2.0 * Nanos::LONGEST.as_secs()).contains(&seconds);
        let steps = self.outcomes.len() * STEPS_PER_WINDOW;
        let mut counts =
            self.attempts
                .iter()
                .chain([&self.background, &self.started, &self.succeeded]);
        let dots = self
            .lines
            .iter()
            .flat_map(|line| &line.dots)
            .map(|(sent, _)| *sent);
        let curve = self
            .latency_curve
            .iter()
            .flat_map(|(time, share)| [*time, *share]);
        let outcomes = self.outcomes.iter().flat_map(|window| {
            [
                window.success_rate,
                window.latency_p50_s,
                window.latency_p99_s,
            ]
        });
        let lengths = [self.span_s, self.window_s, self.last_end_s];
        self.span_s > 0.0
            && self.window_s >= Nanos::MILLISECOND.as_secs()
            && steps > 0
            && counts.all(|counts| counts.0.len() == steps * GRAINS_PER_STEP)
            && self.peaks.len() == steps
            && self.queue.len() == steps
            && self.lines.iter().all(|line| !line.dots.is_empty())
            && dots
                .chain(curve)
                .chain(outcomes.flatten())
                .chain(lengths)
                .all(is_time)
    }
}
