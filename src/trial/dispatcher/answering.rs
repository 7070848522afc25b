//! Answers come back, and clients act on them.

use super::Dispatcher;
use super::records::{attempts_of, is_awaited, schedule_alarms, stop_waiting};
use super::task::Task;
use crate::engine::{Handle, Slab};
use crate::policy::Stop;
use crate::protocol::Response;
use crate::trial::agenda::EventKind;
use crate::trial::attempt::{Attempt, State};
use crate::trial::call::Call;
use crate::trial::client::Reaction;
use crate::trial::guard::Overrun;
use crate::units::Nanos;
use std::mem;

impl Dispatcher<'_> {
    #[inline(always)]
    pub(super) fn reply(&mut self, node: usize, handle: Handle, response: Response) {
        self.last_activity = self.now;
        let delay = self.servers[node].draw_hop();
        if delay.is_zero() {
            self.deliver(handle, response);
        } else {
            self.post(handle, response, delay);
        }
    }

    /// Sends an answer on its way, to arrive in an event of its own.
    #[inline(always)]
    pub(super) fn post(&mut self, handle: Handle, response: Response, delay: Nanos) {
        let attempt = &mut self.attempts[handle];
        if attempt.is_awaited() {
            attempt.state = State::Returning {
                response,
                worked: attempt.worked(),
            };
            self.agenda
                .schedule(self.now + delay, EventKind::Answer, handle);
        } else {
            self.on_unheard_answer(handle, &response);
        }
    }

    #[inline(always)]
    fn on_unheard_answer(&mut self, handle: Handle, response: &Response) {
        if self.attempts[handle].is_handshake_or_probe() {
            self.end_internal_job(handle, response);
        } else {
            self.discard_unheard(handle);
        }
    }

    #[inline(always)]
    pub(super) fn on_answer(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        let State::Returning { response, .. } = mem::replace(&mut attempt.state, State::Over)
        else {
            unreachable!("only a returning attempt has an answer on its way");
        };
        self.settle(handle, response);
    }

    /// An answer reaches the client's side with no delay.
    #[inline(always)]
    pub(super) fn deliver(&mut self, handle: Handle, response: Response) {
        let attempt = &mut self.attempts[handle];
        match attempt.call {
            Some(call) if self.calls.contains(call) => {
                attempt.state = State::Over;
                self.settle(handle, response);
            }
            // Its call has just ended, and cancelling an earlier attempt has set off this answer.
            // The attempt is abandoned in its turn, before the event comes.
            Some(_) => self.post(handle, response, Nanos::ZERO),
            None => self.on_unheard_answer(handle, &response),
        }
    }

    /// One attempt at a time, since its end can free capacity that answers the next at this same instant.
    pub(super) fn on_timeout(&mut self, layer: usize) {
        let due = self.clients[layer].timeouts.take_due(self.now);
        match due.filter(|attempt| is_awaited(&self.attempts, *attempt)) {
            Some(attempt) => {
                self.tasks.push(Task::RearmTimeouts(layer));
                self.settle(attempt, Response::TIMEOUT);
            }
            None => self.rearm_timeouts(layer),
        }
    }

    /// The client hears how an attempt that it waits for has ended, and acts on that.
    #[inline(never)]
    fn settle(&mut self, handle: Handle, response: Response) {
        if self.is_driven(self.attempts[handle].layer()) {
            return self.settle_driven(handle, response);
        }
        if self.network.is_used {
            self.return_connection(handle, response.succeeded());
        }
        let now = self.now;
        let owner = self.attempts[handle].call.expect("the attempt is awaited");
        let call = &mut self.calls[owner];
        if call.newest_attempt != Some(handle.slot()) {
            unlink_earlier(call, handle, &mut self.attempts);
        }
        let attempt = &mut self.attempts[handle];
        if call.newest_attempt == Some(handle.slot()) {
            call.newest_attempt = attempt.earlier;
        }
        let is_over = matches!(attempt.state, State::Over);

        let clients = &mut self.clients[call.layer()];
        let (reaction, next) = clients.on_response(now, call, attempt.ordinal, &response);
        if let Reaction::RetryAfter(wait) = reaction {
            if wait.is_zero()
                && let Err(overrun) = self.guard.immediate_retry(now)
            {
                self.overrun.get_or_insert(overrun);
            }
            self.agenda.schedule(now + wait, EventKind::Retry, owner);
        }
        if let Reaction::GiveUp(Stop::BadWait(bad)) = reaction {
            self.overrun
                .get_or_insert(Overrun::BadWait(bad, call.retries.attempts));
        }
        stop_waiting(
            now,
            handle,
            attempt,
            Some(&response),
            next,
            clients,
            &mut self.ledger,
        );
        schedule_alarms(clients, call.layer(), &mut self.agenda);

        let stop = match reaction {
            Reaction::GiveUp(stop) => Some(stop),
            _ => None,
        };
        let ends_the_call = stop.is_some() || reaction == Reaction::Succeed;
        if is_over {
            self.attempts.remove(handle);
            if ends_the_call {
                self.end_call(owner, Some(response), stop);
            }
        } else {
            // It has timed out on its way, and letting go of it may cancel other work first.
            if ends_the_call {
                self.tasks.push(Task::EndCall(owner, Some(response), stop));
            }
            self.release(handle, true);
        }
    }
}

/// Takes an attempt that is not the newest out of its call's chain.
#[cold]
pub(super) fn unlink_earlier(call: &Call, handle: Handle, attempts: &mut Slab<Attempt>) {
    let is_next = |other: &Handle| attempts[*other].earlier == Some(handle.slot());
    let next = attempts_of(call, attempts)
        .find(is_next)
        .expect("a call links to every awaited attempt");
    attempts[next].earlier = attempts[handle].earlier;
}
