//! How long a trial may run if the scenario does not say.

use crate::policy::Attempts;
use crate::scenario::floor::Floor;
use crate::scenario::waits::Patience;
use crate::trial::Model;
use crate::units::Nanos;

/// A policy that retries for ever has to be cut off somewhere.
const SHORTEST: Nanos = Nanos::secs(86_400);
/// Only the longest wait matters here, and for most backoffs that is known without sampling.
const SAMPLES: u32 = 20;

/// Long enough for every call to start, for the limits to admit them all, and for a call that fails every
/// time to use up its retries, as Sidekiq's do over 20 days.
pub(super) fn default_horizon(model: &Model) -> Nanos {
    let starts = model
        .groups
        .iter()
        .map(|group| group.workload.pattern.last_start());
    let last_start = starts.max().unwrap_or_default().as_secs();
    let floor = Floor::of(model).map(|floor| floor.seconds);
    let floor = floor.filter(|seconds| seconds.is_finite()).unwrap_or(0.0);
    let outermost = (0..model.layers.len()).filter(|layer| model.layers[*layer].is_outermost());
    let gives_up = outermost.filter(|layer| {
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
    let needed = Nanos::from_secs_f64(last_start + 2.0 * floor + longest_retries);
    if needed < SHORTEST {
        SHORTEST
    } else {
        needed.with_room_to_spare().min(Nanos::LONGEST)
    }
}
