//! The short loop, for one group of calls that share nothing but one server.
//!
//! A call is then just an entry in the wheel or in a line, with no record elsewhere to look up. The loop
//! uses the same server, policy and ledger as the general one, and a test holds the two to equal results.

mod calls;
mod constant_hops;
mod events;
mod instant;

use std::mem;

use calls::{ShortLoop, WaitingCall};
use constant_hops::Network;
use events::WorkTotals;

use super::choice::Driver;
use super::guard::{Guard, Overrun};
use super::ledger::Ledger;
use super::model::Trial;
use crate::engine::Wheel;
use crate::protocol::{Class, EPOCH, Request};
use crate::units::{Identity, Nanos};

/// Memory that is kept from one trial to the next.
#[derive(Default)]
pub(super) struct Buffers {
    wheel: Wheel<WaitingCall>,
    starts: Vec<Nanos>,
    network: Network,
    events: events::EventStorage,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ShortRun {
    Finished,
    /// The horizon came while calls of several clients were open. Fairness needs the general loop's
    /// record of each.
    CutOff,
}

pub(crate) fn run(
    trial: Trial,
    driver: Driver,
    buffers: &mut Buffers,
    values: &mut Vec<f64>,
) -> Result<ShortRun, Overrun> {
    let model = trial.model;
    let seed = trial.seed();
    let group = &model.groups[0];
    let node = &model.nodes[0];
    let layer = &model.layers[0];
    let guard = Guard::new(&trial);
    let mut ledger = Ledger::new(model, trial.observer);
    let (tally, observer) = ledger.main_parts();
    buffers.wheel.reset();
    let mut state = ShortLoop {
        rule: &layer.rules.retry,
        horizon: model.horizon,
        wheel: &mut buffers.wheel,
        source: model.call_source(group, seed, mem::take(&mut buffers.starts)),
        server: node.start(model, seed, EPOCH),
        request: Request {
            who: Identity::default(),
            class: Class::default(),
            is_retry: false,
            tried: None,
            cost: &group.kinds[0].cost,
            expires: Nanos::NEVER,
        },
        random: layer.random(seed),
        retry_noise: model.retry_noise(layer, seed),
        guard,
        open_calls: 0,
        needs_owner: observer.is_some()
            || tally.tells_clients_apart()
            || node.rules.tells_clients_apart(),
        wants_hints: observer.is_some() || layer.wants_hints,
        tally,
        observer,
    };
    let mut work = WorkTotals::default();
    match driver {
        Driver::Instant => state.run_instant()?,
        Driver::ConstantHops(hop) => state.run_with_constant_hops(hop, &mut buffers.network)?,
        Driver::Events => work = events::run(&mut state, model, seed, &mut buffers.events)?,
    }
    let has_open_calls = state.tally.has_unfinished() && driver != Driver::Instant;
    if has_open_calls && group.workload.client_count() > 1 {
        return Ok(ShortRun::CutOff);
    }
    let end = work.ended.max(state.tally.completion());
    let totals = state.server.totals(end, model.horizon);
    let had_timing_noise = state.retry_noise.noise.has_delayed() || state.source.had_timing_noise();
    buffers.starts = state.source.into_buffer();
    ledger.finish([(totals, work.wasted)], had_timing_noise, values);
    Ok(ShortRun::Finished)
}
