//! Watching a trial or a log, to make its timeline.

use super::timeline::{
    CallTrack, Counts, GRAINS_PER_STEP, GRAINS_PER_WINDOW, LimitTimeline, NodeTimeline, Outcome,
    STEPS_PER_WINDOW, Timeline, WindowOutcome,
};
use super::traffic::Traffic;
use crate::metrics::Section;
use crate::server::{Acceptance, GaugeReading, Gauges};
use crate::trial::{CallId, Ending, Latencies, Model, Node, Note, Observer};
use crate::units::{Identity, Nanos};

const MOST_WINDOWS: u64 = 80;
const MOST_LINES: f64 = 100.0;
/// Past this many dots, a line keeps one for each of this many places, which still looks unbroken.
const EXACT_DOTS: usize = 60;
const PLACES_FOR_DOTS: f64 = 150.0;
/// The points of the latency curve.
const RANKS: u32 = 200;

/// The calls that started in one window, or in all.
#[derive(Default)]
struct Calls {
    count: u64,
    succeeded: u64,
    latencies: Latencies,
}

impl Calls {
    fn add(&mut self, latency: Option<Nanos>) {
        self.count += 1;
        if let Some(latency) = latency {
            self.succeeded += 1;
            self.latencies.record(latency);
        }
    }

    fn success_rate(&self) -> Option<f64> {
        (self.count > 0).then(|| self.succeeded as f64 / self.count as f64)
    }

    fn latency(&mut self, share: f64) -> Option<f64> {
        self.latencies.quantile(share).map(Nanos::as_secs)
    }
}

/// What is kept about a node while the trial runs.
#[derive(Default)]
struct NodeState {
    last_caller: Identity,
    queue_depth: u64,
    has_workers: bool,
    has_cache: bool,
    rotation_changes: bool,
    /// At the start of each step.
    readings: Vec<GaugeReading>,
}

pub(crate) struct Recorder {
    timeline: Timeline,
    step: Nanos,
    late_after: Option<Nanos>,
    /// For each layer: the section whose requests it sends, if it sends any.
    senders: Vec<Option<Section>>,
    traffic: Traffic,
    nodes: Vec<NodeState>,
    all_calls: Calls,
    calls_by_window: Vec<Calls>,
    /// The whole second of the last arrival at the server, and the arrivals in it.
    second: Nanos,
    in_this_second: u32,
}

impl Recorder {
    /// For a log, whose number of calls is `calls`.
    pub fn new(span: Nanos, calls: f64) -> Self {
        let window = window_for(span);
        let windows = (span.0 / window.0 + 1) as usize;
        let counts = || Counts(vec![0; windows * GRAINS_PER_WINDOW]);
        let timeline = Timeline {
            span_s: span.as_secs(),
            window_s: window.as_secs(),
            attempts: Outcome::ALL.map(|_| counts()),
            background: counts(),
            started: counts(),
            succeeded: counts(),
            in_time: None,
            peaks: vec![0; windows * STEPS_PER_WINDOW],
            queue: vec![0; windows * STEPS_PER_WINDOW],
            outcomes: Vec::new(),
            nodes: Vec::new(),
            edges: Vec::new(),
            last_end_s: 0.0,
            lines: Vec::new(),
            stride: (calls / MOST_LINES).ceil().max(1.0) as u32,
            latency_curve: Vec::new(),
        };
        Self {
            timeline,
            step: Nanos(window.0 / STEPS_PER_WINDOW as u64),
            late_after: None,
            senders: vec![Some(Section::MAIN)],
            traffic: Traffic::default(),
            nodes: Vec::new(),
            all_calls: Calls::default(),
            calls_by_window: (0..windows).map(|_| Calls::default()).collect(),
            second: Nanos::ZERO,
            in_this_second: 0,
        }
    }

    pub fn of_model(span: Nanos, model: &Model) -> Self {
        let mut recorder = Self::new(span, model.workload().calls());
        let layers = model.layers.iter();
        recorder.senders = layers
            .map(|layer| (!layer.wraps_next).then_some(layer.section))
            .collect();
        recorder.traffic = Traffic::new(model);
        recorder.late_after = model.late_after(Section::MAIN);
        if recorder.late_after.is_some() {
            recorder.timeline.in_time = Some(recorder.timeline.succeeded.clone());
        }
        for node in &model.nodes {
            recorder.add_node(node);
        }
        recorder
    }

    pub fn finish(mut self) -> Timeline {
        let mut timeline = self.timeline;
        timeline.edges = self.traffic.into_edges();
        let succeeded = self.all_calls.success_rate().unwrap_or(0.0);
        for rank in (0..=RANKS).map(|rank| f64::from(rank) / f64::from(RANKS)) {
            let point = self
                .all_calls
                .latency(rank)
                .map(|latency| (latency, rank * succeeded));
            timeline.latency_curve.extend(point);
        }
        for calls in &mut self.calls_by_window {
            timeline.outcomes.push(WindowOutcome {
                success_rate: calls.success_rate(),
                latency_p50_s: calls.latency(0.5),
                latency_p99_s: calls.latency(0.99),
            });
        }
        for (node, state) in timeline.nodes.iter_mut().zip(&self.nodes) {
            if state.has_workers {
                node.utilization = shares(
                    &state.readings,
                    |reading| [reading.busy_time, reading.worker_time],
                    0.0,
                );
            }
            if state.has_cache {
                node.hit_rate = shares(
                    &state.readings,
                    |reading| [reading.hits as f64, reading.reads as f64],
                    f64::NAN,
                );
            }
            if state.readings.iter().any(|reading| reading.connections > 0)
                || node.connections_opened.total() > 0
            {
                let after_first = state.readings.iter().skip(1);
                node.connections = after_first
                    .map(|reading| reading.connections as f64)
                    .collect();
            }
            if state.rotation_changes {
                let after_first = state.readings.iter().skip(1);
                node.replicas = after_first.map(|reading| reading.replicas as f64).collect();
            }
        }
        timeline.lines.retain(|line| !line.dots.is_empty());
        for line in &mut timeline.lines {
            line.dots.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        timeline
    }

    fn add_node(&mut self, node: &Node) {
        let limits = node.rules.limit.iter().map(|(name, limit)| LimitTimeline {
            name: name.clone(),
            unit: limit.unit.clone(),
            size: limit.rule.size(),
            left: Vec::new(),
        });
        self.timeline.nodes.push(NodeTimeline {
            name: node.name.clone(),
            arrivals: Counts(vec![0; self.timeline.started.0.len()]),
            utilization: Vec::new(),
            replicas: Vec::new(),
            hit_rate: Vec::new(),
            connections: Vec::new(),
            connections_opened: Counts(vec![0; self.timeline.started.0.len()]),
            limits: limits.collect(),
        });
        self.nodes.push(NodeState {
            has_workers: node.rules.work.workers.is_some(),
            has_cache: node.rules.cache().is_some(),
            rotation_changes: node.rules.changes_size()
                || node
                    .rules
                    .in_each_stage()
                    .any(|stage| stage.fleet.outlier.is_some()),
            ..NodeState::default()
        });
    }

    fn step_of(&self, time: Nanos) -> usize {
        (time.0 / self.step.0) as usize
    }

    fn grain_of(&self, time: Nanos) -> usize {
        (time.0 / (self.step.0 / GRAINS_PER_STEP as u64)) as usize
    }

    fn on_attempt(&mut self, call: CallId, sent: Nanos, outcome: Outcome) {
        let grain = self.grain_of(sent);
        match self.senders[usize::from(call.layer)] {
            Some(Section::MAIN) => {
                count(&mut self.timeline.attempts[outcome as usize], grain);
                self.add_dot(call.number, (sent.as_secs(), outcome));
            }
            Some(Section::Group(_)) => count(&mut self.timeline.background, grain),
            _ => {}
        }
    }

    fn add_dot(&mut self, number: u32, dot: (f64, Outcome)) {
        let Timeline {
            lines,
            stride,
            span_s,
            ..
        } = &mut self.timeline;
        let line = (number / *stride) as usize;
        if !number.is_multiple_of(*stride) || line >= 2 * MOST_LINES as usize {
            return;
        }
        lines.resize_with(lines.len().max(line + 1), CallTrack::default);
        let CallTrack { dots, is_thinned } = &mut lines[line];
        let place = |sent: f64| ((sent / *span_s).min(1.0) * PLACES_FOR_DOTS) as u32;
        if let Some([.., (kept, _), (latest, _)]) = dots.get(EXACT_DOTS..)
            && place(*latest) <= place(*kept)
        {
            dots.pop();
            *is_thinned = true;
        }
        dots.push(dot);
    }

    fn on_call(&mut self, now: Nanos, started: Nanos, ending: Ending) {
        let latency = (ending == Ending::Succeeded).then(|| now - started);
        let first_grain = self.grain_of(started);
        let last_grain = self.grain_of(now);
        count(&mut self.timeline.started, first_grain);
        if latency.is_some() {
            count(&mut self.timeline.succeeded, last_grain);
            if let Some(in_time) = &mut self.timeline.in_time
                && latency <= self.late_after
            {
                count(in_time, last_grain);
            }
        }
        self.timeline.last_end_s = self.timeline.last_end_s.max(now.as_secs());
        self.all_calls.add(latency);
        if let Some(calls) = self
            .calls_by_window
            .get_mut(first_grain / GRAINS_PER_WINDOW)
        {
            calls.add(latency);
        }
    }

    fn count_peak(&mut self, now: Nanos) {
        let second = now.floor_to(Nanos::SECOND);
        if second != self.second {
            self.second = second;
            self.in_this_second = 0;
        }
        self.in_this_second += 1;
        let step = self.step_of(second);
        if let Some(peak) = self.timeline.peaks.get_mut(step) {
            *peak = self.in_this_second.max(*peak);
        }
    }

    fn on_arrival(&mut self, now: Nanos, node: usize, who: Identity, server: &mut dyn Gauges) {
        let grain = self.grain_of(now);
        count(&mut self.timeline.nodes[node].arrivals, grain);
        self.nodes[node].last_caller = who;
        self.read_limits(now, node, server);
    }

    fn on_sample(&mut self, now: Nanos, node: usize, server: &mut dyn Gauges) {
        self.nodes[node].readings.push(server.read(now));
        self.read_limits(now, node, server);
        self.on_queue(now, node, self.nodes[node].queue_depth);
    }

    fn read_limits(&mut self, now: Nanos, node: usize, server: &mut dyn Gauges) {
        let step = self.step_of(now);
        if step >= self.timeline.peaks.len() {
            return;
        }
        for (index, limit) in self.timeline.nodes[node].limits.iter_mut().enumerate() {
            let left = server.left(now, index, self.nodes[node].last_caller);
            limit.left.resize(step + 1, [left; 2]);
            let [least, most] = limit.left[step];
            limit.left[step] = [least.min(left), most.max(left)];
        }
    }

    fn on_queue(&mut self, now: Nanos, node: usize, depth: u64) {
        self.nodes[node].queue_depth = depth;
        let step = self.step_of(now);
        if let Some(deepest) = self.timeline.queue.get_mut(step) {
            *deepest = depth.max(*deepest);
        }
    }
}

impl Observer for Recorder {
    fn note(&mut self, now: Nanos, note: Note) {
        self.traffic.note(&note);
        match note {
            Note::Attempt {
                call,
                sent,
                response,
                ..
            } => self.on_attempt(call, sent, Outcome::of(response)),
            Note::Call {
                call,
                started,
                ending,
                ..
            } if call.layer == 0 => self.on_call(now, started, ending),
            Note::Call { .. } | Note::Connection(_) | Note::ProbeRemovedReplica { .. } => {}
            Note::Connect { node, acceptance } => {
                let grain = self.grain_of(now);
                if acceptance == Acceptance::Accepted {
                    count(&mut self.timeline.nodes[node].connections_opened, grain);
                }
            }
            Note::Arrival { node, who, server } => {
                if node == 0 {
                    self.count_peak(now);
                }
                if let Some(server) = server {
                    self.on_arrival(now, node, who, server);
                }
            }
            Note::Sample { node, server } => self.on_sample(now, node, server),
            Note::Queue { node, depth, .. } => self.on_queue(now, node, depth),
        }
    }

    /// At the start of each step, and at the end of the last.
    fn next_sample(&self) -> Nanos {
        match self.nodes.first().map(|server| server.readings.len()) {
            Some(taken) if taken <= self.timeline.peaks.len() => self.step.times(taken as u64),
            _ => Nanos::NEVER,
        }
    }
}

fn count(counts: &mut Counts, grain: usize) {
    if let Some(count) = counts.0.get_mut(grain) {
        *count = count.saturating_add(1);
    }
}

/// For each step: how much a part has grown against its whole in the window that ends then, or else `if_none`.
fn shares(
    readings: &[GaugeReading],
    part_and_whole: impl Fn(&GaugeReading) -> [f64; 2],
    if_none: f64,
) -> Vec<f64> {
    let share_before = |end: usize| {
        let [part_then, whole_then] =
            part_and_whole(&readings[end.saturating_sub(STEPS_PER_WINDOW)]);
        let [part, whole] = part_and_whole(&readings[end]);
        if whole > whole_then {
            (part - part_then) / (whole - whole_then)
        } else {
            if_none
        }
    };
    (1..readings.len()).map(share_before).collect()
}

/// The shortest round length that fits `span` into few enough windows.
fn window_for(span: Nanos) -> Nanos {
    const DAY: u64 = 86_400;
    let milliseconds =
        [1, 2, 5, 10, 20, 50, 100, 200, 500].map(|count| Nanos::MILLISECOND.times(count));
    let seconds = [
        1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200,
    ];
    let days = [1, 2, 7, 30, 100, 500].map(|count| count * DAY);
    let mut lengths = milliseconds
        .into_iter()
        .chain(seconds.into_iter().chain(days).map(Nanos::secs));
    lengths
        .find(|window| span <= window.times(MOST_WINDOWS))
        .unwrap_or(Nanos::LONGEST)
}
