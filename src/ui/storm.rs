//! One trial, in the form in which the page plays it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::diagram::System;
use crate::error::{Error, Result};
use crate::record::{
    Counts, Edge, NodeTimeline, Outcome, Play, Playback, TraceEvent, Traced, playback,
};
use crate::run::Runner;
use crate::scenario::{Plan, Scenario};

pub(super) fn storm(
    scenario: &Scenario,
    policies: &[String],
    point: usize,
    trial: u64,
    runner: &Runner,
) -> Result<Value> {
    if !(1..=2).contains(&policies.len())
        || policies
            .iter()
            .any(|policy| !scenario.compared().contains(policy))
    {
        return Err(Error::new("choose one or two of the compared policies"));
    }
    let Playback { stride, plays } = playback(scenario, policies, point, trial, runner)?;
    let timeline = &plays[0].timeline;
    // Queues that stand side by side need one scale.
    let depths = plays.iter().flat_map(|play| play.timeline.queue_depths());
    let deepest = depths.max().copied().unwrap_or(0);
    let plan = Plan::new(scenario)?;
    let point = &plan.points()?[point];
    let system = System::at(&plan.scenario_at(point)?, &plan, point)?;
    Ok(json!({
        "diagram": system.diagram(),
        "span": timeline.span_seconds(),
        "step": timeline.step_seconds(),
        "stride": stride,
        "plays": plays.iter().map(|one| play(one, deepest)).collect::<Vec<_>>(),
    }))
}

fn play(play: &Play, deepest_queue: u64) -> Value {
    let timeline = &play.timeline;
    let by_step = |counts: &Counts| counts.by_step().collect::<Vec<_>>();
    let mut gauges: Vec<Value> = timeline.nodes().iter().flat_map(gauges).collect();
    if deepest_queue > 0 {
        gauges.insert(0, json!({ "kind": "queue", "name": "queue", "size": deepest_queue, "levels": timeline.queue_depths() }));
    }
    json!({
        "policy": play.policy,
        "attempts": {
            "succeeded": by_step(timeline.attempts(Outcome::Succeeded)),
            "rejected": by_step(timeline.attempts(Outcome::Rejected)),
            "failed": by_step(timeline.attempts(Outcome::Failed)),
            "unanswered": by_step(timeline.attempts(Outcome::Unanswered)),
        },
        "callsSucceeded": by_step(timeline.calls_succeeded()),
        "gauges": gauges,
        "edges": Vec::from_iter(timeline.edges().iter().zip(&play.edge_outcomes).map(edge)),
        "calls": calls(&play.events),
        "isCutShort": play.is_cut_short,
    })
}

fn edge((edge, [succeeded, rejected, failed, unanswered]): (&Edge, &[Vec<u32>; 4])) -> Value {
    let attempts = json!({ "succeeded": succeeded, "rejected": rejected, "failed": failed, "unanswered": unanswered });
    json!({ "from": edge.from, "to": edge.to, "attempts": attempts })
}

/// What each limit has left, and the percentage of workers that are busy.
fn gauges(node: &NodeTimeline) -> Vec<Value> {
    let name = |part: &str| format!("{} {part}", node.name).trim().to_owned();
    let box_id = if node.name.is_empty() {
        "server"
    } else {
        &node.name
    };
    let mut gauges = Vec::new();
    for limit in &node.limits {
        let levels: Vec<u64> = limit.left.iter().map(|[least, _]| *least).collect();
        gauges.push(json!({ "kind": "limit", "box": box_id, "name": name(&limit.name), "size": limit.size, "levels": levels }));
    }
    if !node.utilization.is_empty() {
        let levels: Vec<f64> = node
            .utilization
            .iter()
            .map(|share| (share * 100.0).round())
            .collect();
        gauges.push(
            json!({ "kind": "workers", "box": box_id, "name": name("workers"), "size": 100, "levels": levels }),
        );
    }
    gauges
}

/// The events of each call, by its number.
fn calls(events: &[TraceEvent]) -> Vec<Value> {
    let mut by_call: BTreeMap<u32, Vec<&TraceEvent>> = BTreeMap::new();
    for event in events {
        by_call.entry(event.call).or_default().push(event);
    }
    by_call.values().map(|events| call(events)).collect()
}

fn call(events: &[&TraceEvent]) -> Value {
    let ending = events.iter().rfind(|event| event.event == Traced::Call);
    let attempts = events.iter().filter(|event| event.event != Traced::Call);
    json!({
        "number": events[0].call,
        "start": ending.unwrap_or(&events[0]).start_s,
        "ending": ending.map(|ending| json!({ "time": ending.time_s, "answer": ending.answer, "why": ending.why })),
        "attempts": attempts.map(|event| attempt(event)).collect::<Vec<_>>(),
    })
}

fn attempt(event: &TraceEvent) -> Value {
    json!({
        "isRequest": event.event == Traced::Attempt,
        "sent": event.start_s,
        "ended": event.time_s,
        "outcome": event.outcome,
        "answer": event.answer,
        "limit": event.limit,
        "hints": event.hints,
        "inLine": event.in_line_s,
        "queued": event.queued_s,
        "wait": event.wait_s,
        "why": event.why,
    })
}
