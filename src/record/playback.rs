//! One trial under several policies, recorded in enough detail to be played as a film.

use rayon::prelude::*;

use super::recorder::Recorder;
use super::timeline::{Outcome, Timeline};
use super::trace::{TraceEvent, TracedCalls, Tracer};
use super::traffic::{Traffic, edges_of};
use crate::error::{Error, Result};
use crate::judge::full_name;
use crate::metrics::Metric;
use crate::run::Runner;
use crate::scenario::{Plan, Point, Scenario};
use crate::trial::{Model, Note, Observer, Workspace, stopped};
use crate::units::Nanos;

/// Calls are sampled, so that about this many of them and of their attempts are followed.
const MOST_CALLS: f64 = 400.0;
const MOST_ATTEMPTS: f64 = 10_000.0;
/// One call may make any number of attempts, so sampling alone does not bound them.
const MOST_EVENTS: usize = 40_000;
/// The film runs this much past the last call.
const MARGIN: f64 = 1.04;

const EDGE_STEPS: usize = 200;

type EdgeOutcomes = [Vec<u32>; Outcome::ALL.len()];

pub(crate) struct Playback {
    /// The calls whose numbers are multiples of this are followed.
    pub stride: u32,
    pub plays: Vec<Play>,
}

/// The trial under one policy.
pub(crate) struct Play {
    pub policy: String,
    /// Of every call. All plays cover the same time in the same steps.
    pub timeline: Timeline,
    /// Of the calls that are followed, in the order in which they ended.
    pub events: Vec<TraceEvent>,
    /// Whether later events were left out.
    pub is_cut_short: bool,
    /// For each of the timeline's edges and each [`Outcome`]: the attempts that ended so in each of [`EDGE_STEPS`] equal steps.
    pub edge_outcomes: Vec<EdgeOutcomes>,
}

/// `point` is a place among the points of the sweep.
pub(crate) fn playback(
    scenario: &Scenario,
    policies: &[String],
    point: usize,
    trial: u64,
    runner: &Runner,
) -> Result<Playback> {
    let plan = Plan::new(scenario)?;
    let points = plan.points()?;
    let point = points
        .get(point)
        .ok_or_else(|| Error::new("the sweep has no such point"))?;
    let document = plan.at(point)?;
    let prepare = |policy: &String| {
        Ok(ReplayedTrial {
            policy: policy.clone(),
            point,
            model: plan.model(&document, point, policy)?,
            trial,
            runner,
        })
    };
    let replays: Vec<ReplayedTrial> = policies.iter().map(prepare).collect::<Result<_>>()?;
    let footprint = replays
        .iter()
        .map(|replay| replay.model.recording_footprint())
        .max();

    runner.install(footprint.unwrap_or(0), || {
        let sizes: Vec<RecordingSize> = replays
            .par_iter()
            .map(ReplayedTrial::measure)
            .collect::<Result<_>>()?;
        let most = |part: fn(&RecordingSize) -> f64| sizes.iter().map(part).fold(0.0, f64::max);
        let span = match Nanos::from_secs_f64(most(|size| size.seconds) * MARGIN) {
            Nanos::ZERO => Nanos::SECOND,
            span => span.min(Nanos::LONGEST),
        };
        let stride = most(|size| (size.calls / MOST_CALLS).max(size.attempts / MOST_ATTEMPTS))
            .ceil()
            .max(1.0) as u32;
        let plays = replays
            .par_iter()
            .map(|replay| replay.record(span, stride))
            .collect::<Result<_>>()?;
        Ok(Playback { stride, plays })
    })
}

struct ReplayedTrial<'a> {
    policy: String,
    point: &'a Point,
    model: Model,
    trial: u64,
    runner: &'a Runner,
}

struct RecordingSize {
    seconds: f64,
    calls: f64,
    attempts: f64,
}

impl ReplayedTrial<'_> {
    fn measure(&self) -> Result<RecordingSize> {
        let mut values = Vec::new();
        let outcome =
            Workspace::default().run(self.runner.trial(&self.model, self.trial), &mut values);
        outcome.map_err(|overrun| stopped(&full_name(&self.policy, self.point), overrun))?;
        let value = |metric| self.model.place(metric).map_or(0.0, |place| values[place]);
        Ok(RecordingSize {
            seconds: value(Metric::Completion),
            calls: value(Metric::Calls),
            attempts: value(Metric::Attempts),
        })
    }

    fn record(&self, span: Nanos, stride: u32) -> Result<Play> {
        let mut events = Vec::new();
        let mut is_cut_short = false;
        let mut keep = |event: &TraceEvent| {
            if !event.is_from_a_server {
                is_cut_short |= events.len() == MOST_EVENTS;
                if !is_cut_short {
                    events.push(event.clone());
                }
            }
            Ok(())
        };
        let mut camera = Camera {
            recorder: Recorder::of_model(span, &self.model),
            tracer: Tracer::new(&self.model, TracedCalls::Every(stride), &mut keep),
            traffic: Traffic::new(&self.model),
            span,
            edge_outcomes: vec![
                Outcome::ALL.map(|_| vec![0; EDGE_STEPS]);
                edges_of(&self.model).len()
            ],
        };
        let trial = self
            .runner
            .trial(&self.model, self.trial)
            .observed_by(&mut camera);
        let outcome = Workspace::default().run(trial, &mut Vec::new());
        outcome.map_err(|overrun| stopped(&full_name(&self.policy, self.point), overrun))?;
        let timeline = camera.recorder.finish();
        Ok(Play {
            policy: self.policy.clone(),
            timeline,
            edge_outcomes: camera.edge_outcomes,
            events,
            is_cut_short,
        })
    }
}

/// Records the whole trial, and traces some of its calls.
struct Camera<'a> {
    recorder: Recorder,
    tracer: Tracer<'a>,
    traffic: Traffic,
    span: Nanos,
    edge_outcomes: Vec<EdgeOutcomes>,
}

impl Observer for Camera<'_> {
    fn note(&mut self, now: Nanos, note: Note) {
        if let Note::Attempt { call, response, .. } = &note
            && let Some(edge) = self.traffic.edge_of_layer(call.layer)
        {
            let step = (now.as_f64() / self.span.as_f64() * EDGE_STEPS as f64) as usize;
            self.edge_outcomes[edge][Outcome::of(*response) as usize][step.min(EDGE_STEPS - 1)] +=
                1;
        }
        if let Some(copy) = note.without_gauges() {
            self.tracer.note(now, copy);
        }
        self.recorder.note(now, note);
    }

    fn next_sample(&self) -> Nanos {
        self.recorder.next_sample()
    }
}
