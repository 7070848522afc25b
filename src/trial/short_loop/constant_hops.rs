//! The driver for a server that answers on arrival, behind a network whose hops all take as long.

use std::mem;

use super::calls::{ShortLoop, WaitingCall};
use crate::engine::Fifo;
use crate::protocol::Response;
use crate::trial::guard::Overrun;
use crate::units::Nanos;

/// Attempts in flight, with the time at which each arrives. All hops take as long, so these are in order.
#[derive(Default)]
pub(super) struct Network {
    outbound: Fifo<(Nanos, WaitingCall)>,
    returning: Fifo<(Nanos, WaitingCall, Response)>,
}

impl ShortLoop<'_, '_> {
    /// Within an instant, answers come first, then arrivals, then retries, then new calls.
    pub fn run_with_constant_hops(
        &mut self,
        hop: Nanos,
        network: &mut Network,
    ) -> Result<(), Overrun> {
        let Network {
            outbound,
            returning,
        } = network;
        outbound.clear();
        returning.clear();
        let end = Nanos(self.horizon.0 + 1);
        loop {
            let next_answer = returning.front().map_or(end, |(time, ..)| *time);
            let next_arrival = outbound.front().map_or(end, |(time, _)| *time);
            let next_hop = next_answer.min(next_arrival).min(end);
            let start = self.source.next_start();
            let (now, mut call) =
                if let Some(retry) = self.wheel.pop_before(next_hop.min(start + Nanos(1)).0) {
                    (Nanos(retry.key), retry.event)
                } else if start < next_hop {
                    (start, self.start_call(start))
                } else if next_hop == end {
                    return Ok(());
                } else if next_answer <= next_arrival
                    && let Some((now, call, response)) = returning.pop_in_place()
                {
                    let response = mem::replace(response, Response::TIMEOUT);
                    self.identify(*call);
                    self.on_response(*now, *call, &response)?;
                    continue;
                } else {
                    let (now, call) = outbound.pop().expect("it holds the next hop");
                    returning.push((now + hop, call, self.answer_at_once(now, call)));
                    continue;
                };
            self.send(now, &mut call, outbound.len() + returning.len())?;
            outbound.push((now + hop, call));
        }
    }
}
