//! One trial over time, in memory that does not grow with its size.

use crate::protocol::{Response, Status};
use crate::trial::{Ending, Latencies, Note, Observer, Overrun, Section, Trial, Workspace};
use crate::units::Nanos;

/// The completion curve has this many steps.
const FINE_BINS: u64 = 600;
const MOST_LINES: f64 = 100.0;
/// Past this many dots, a line keeps one for every few fine bins, which still looks unbroken.
const EXACT_DOTS: usize = 60;
const FINE_BINS_PER_DOT: u64 = 4;

/// How an attempt ended, as its client saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// One sampled call.
#[derive(Clone, Default)]
pub(crate) struct CallTrack {
    /// When each attempt was sent. The last is always there.
    pub dots: Vec<(Nanos, Outcome)>,
    pub is_thinned: bool,
}

/// The workload's side of one trial over time, in bins of one length.
pub struct Timeline {
    pub(crate) bin: Nanos,
    /// The workload's attempts by when they were sent, and by [`Outcome`].
    pub(crate) attempts: Vec<[u64; 4]>,
    pub(crate) started: Vec<u64>,
    pub(crate) succeeded: Vec<u64>,
    /// The deepest that any queue was in each bin.
    pub(crate) queue: Vec<u64>,
    pub(crate) fine_bin: Nanos,
    /// Successes by the end of each fine bin; the first is time zero alone.
    pub(crate) completed: Vec<u64>,
    /// When the last call ended, in whatever way.
    pub(crate) last_end: Nanos,
    pub(crate) lines: Vec<CallTrack>,
    /// Every so many calls have a line.
    pub(crate) stride: u32,
    /// Pairs of a time in seconds and the share of all calls that succeed within it.
    pub(crate) latency_curve: Vec<(f64, f64)>,
    latencies: Latencies,
    calls_ended: u64,
    calls_succeeded: u64,
    /// For each layer: whether it sends the workload's requests.
    on_the_wire: Vec<bool>,
    depths: Vec<u64>,
    depths_known_to: usize,
}

impl Timeline {
    /// The length of a bin, in seconds. The first begins at zero.
    pub fn bin_seconds(&self) -> f64 {
        self.bin.as_secs()
    }

    /// The attempts that were sent in each bin, and had this outcome.
    pub fn attempts(&self, outcome: Outcome) -> impl Iterator<Item = u64> {
        self.attempts
            .iter()
            .map(move |counts| counts[outcome as usize])
    }

    /// The calls that started in each bin.
    pub fn calls_started(&self) -> &[u64] {
        &self.started
    }

    /// The calls that succeeded in each bin.
    pub fn calls_succeeded(&self) -> &[u64] {
        &self.succeeded
    }

    /// The deepest that any server's queue was in each bin.
    pub fn queue_depths(&self) -> &[u64] {
        &self.queue
    }

    /// Pairs of a time in seconds and the share of all calls that succeed within it.
    pub fn latency_curve(&self) -> &[(f64, f64)] {
        &self.latency_curve
    }

    pub(super) fn new(span: Nanos, bin: Nanos, calls: f64) -> Self {
        let bins = (span.0 / bin.0 + 1) as usize;
        Self {
            bin,
            attempts: vec![[0; 4]; bins],
            started: vec![0; bins],
            succeeded: vec![0; bins],
            queue: vec![0; bins],
            fine_bin: Nanos(span.0.div_ceil(FINE_BINS).max(1)),
            completed: vec![0; FINE_BINS as usize + 1],
            last_end: Nanos::ZERO,
            lines: Vec::new(),
            stride: (calls / MOST_LINES).ceil().max(1.0) as u32,
            latency_curve: Vec::new(),
            latencies: Latencies::default(),
            calls_ended: 0,
            calls_succeeded: 0,
            on_the_wire: vec![true],
            depths: Vec::new(),
            depths_known_to: 0,
        }
    }

    /// Runs a trial again, and watches it up to `span`.
    pub(super) fn record(trial: Trial, span: Nanos, bin: Nanos) -> Result<Self, Overrun> {
        let model = trial.model;
        let mut timeline = Self::new(span, bin, model.workload().calls());
        timeline.on_the_wire = model
            .layers
            .iter()
            .map(|layer| layer.section == Section::MAIN && !layer.wraps_next)
            .collect();
        timeline.depths = vec![0; model.nodes.len()];
        Workspace::default().run(trial.observed_by(&mut timeline), &mut Vec::new())?;
        Ok(timeline.closed())
    }

    pub(super) fn closed(mut self) -> Self {
        self.carry_depth(self.queue.len());
        for index in 1..self.completed.len() {
            self.completed[index] += self.completed[index - 1];
        }
        let succeeded = self.calls_succeeded as f64 / self.calls_ended as f64;
        let ranks = (0..=200).map(|step| f64::from(step) / 200.0);
        self.latency_curve = ranks
            .filter_map(|rank| Some((self.latencies.quantile(rank)?.as_secs(), rank * succeeded)))
            .collect();
        self.lines.retain(|line| !line.dots.is_empty());
        self.lines
            .iter_mut()
            .for_each(|line| line.dots.sort_by_key(|(sent, _)| *sent));
        self
    }

    /// A queue keeps its depth through the bins in which nothing changes it.
    fn carry_depth(&mut self, end: usize) {
        let end = end.min(self.queue.len());
        let depth = self.depths.iter().copied().max().unwrap_or(0);
        for bin in self.depths_known_to..end {
            self.queue[bin] = self.queue[bin].max(depth);
        }
        self.depths_known_to = end.saturating_sub(1);
    }

    fn add_dot(&mut self, number: u32, dot: (Nanos, Outcome)) {
        let line = (number / self.stride) as usize;
        if number.is_multiple_of(self.stride) && line < 2 * MOST_LINES as usize {
            self.lines
                .resize_with(self.lines.len().max(line + 1), CallTrack::default);
            let CallTrack { dots, is_thinned } = &mut self.lines[line];
            let place = |sent: Nanos| (sent.0 / self.fine_bin.0).min(FINE_BINS) / FINE_BINS_PER_DOT;
            if let Some([.., (kept, _), (latest, _)]) = dots.get(EXACT_DOTS..)
                && place(*latest) <= place(*kept)
            {
                dots.pop();
                *is_thinned = true;
            }
            dots.push(dot);
        }
    }
}

fn count(bins: &mut [u64], index: u64) {
    if let Some(count) = bins.get_mut(index as usize) {
        *count += 1;
    }
}

impl Observer for Timeline {
    fn note(&mut self, now: Nanos, note: Note) {
        match note {
            Note::Attempt {
                call,
                sent,
                response,
                ..
            } if self.on_the_wire[usize::from(call.layer)] => {
                let outcome = Outcome::of(response);
                if let Some(counts) = self.attempts.get_mut((sent.0 / self.bin.0) as usize) {
                    counts[outcome as usize] += 1;
                }
                self.add_dot(call.number, (sent, outcome));
            }
            Note::Call {
                call,
                started,
                ending,
                ..
            } if call.layer == 0 => {
                count(&mut self.started, started.0 / self.bin.0);
                self.calls_ended += 1;
                self.last_end = self.last_end.max(now);
                if ending == Ending::Succeeded {
                    self.calls_succeeded += 1;
                    count(&mut self.succeeded, now.0 / self.bin.0);
                    count(&mut self.completed, now.0.div_ceil(self.fine_bin.0));
                    self.latencies.record(now - started);
                }
            }
            Note::Queue { node, depth, .. } => {
                let end = (now.0 / self.bin.0) as usize + 1;
                self.carry_depth(end);
                self.depths[node] = depth;
                self.carry_depth(end);
            }
            _ => {}
        }
    }
}
