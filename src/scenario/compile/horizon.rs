//! How long a trial may run if the scenario does not say.

use super::nodes::MOST_TICKS;
use crate::analysis::{Floor, Patience};
use crate::policy::Attempts;
use crate::trial::Model;
use crate::units::Nanos;

/// A policy that retries for ever has to be cut off somewhere.
const SHORTEST: Nanos = Nanos::secs(86_400);
/// Only the longest wait matters here, and for most backoffs that is known without sampling.
const SAMPLES: u32 = 20;

/// Long enough for every call to start, for every fault to end, for the limits to admit all the calls, and for a call that fails every
/// time to use up its retries, as Sidekiq's do over 20 days.
pub(super) fn default_horizon(model: &Model) -> Nanos {
    // A fleet that cannot get back would otherwise go on trying for a day.
    if let Some(end) = model.workload().connected_until() {
        return model
            .groups
            .iter()
            .map(|group| group.workload.pattern.last_start())
            .fold(end, Nanos::max);
    }
    let starts = model
        .groups
        .iter()
        .map(|group| group.workload.pattern.last_start());
    let fault_ends = model.disturbances().into_iter().map(|fault| fault.time.end);
    let last_event = starts
        .chain(fault_ends.filter(|end| *end < Nanos::LONGEST))
        .max();
    let last_event = last_event.unwrap_or_default().as_secs();
    let floor = Floor::of(model).map(|floor| floor.seconds);
    let floor = floor.filter(|seconds| seconds.is_finite()).unwrap_or(0.0);
    let outermost = (0..model.layers.len()).filter(|layer| model.layers[*layer].is_outermost());
    let policies = outermost.flat_map(|layer| model.members_of(layer));
    let gives_up = policies.filter(|layer| {
        model.stack(*layer).any(|own| own.policy.deadline.is_some())
            || model
                .stack(*layer)
                .all(|own| own.policy.most_attempts() != Attempts::UNLIMITED)
    });
    let longest_retries = gives_up
        .filter_map(|layer| Patience::of_stack(model, layer, SAMPLES).ok())
        .map(|patience| patience.seconds.greatest)
        .filter(|seconds| seconds.is_finite())
        .fold(0.0, f64::max);
    // No real policy reaches the floor, so it gets twice that.
    let needed = Nanos::from_secs_f64(last_event + 2.0 * floor + longest_retries);
    if needed < SHORTEST {
        return SHORTEST;
    }
    let stages = model
        .nodes
        .iter()
        .flat_map(|node| node.rules.in_each_stage());
    let autoscalers = stages.filter_map(|stage| stage.fleet.autoscale.as_ref());
    let longest = autoscalers
        .map(|rule| rule.every.0.times(MOST_TICKS))
        .fold(Nanos::LONGEST, Nanos::min);
    needed.with_room_to_spare().min(longest).max(SHORTEST)
}
