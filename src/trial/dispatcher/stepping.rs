//! The one way to step through the general loop, for a plain run, for `serve`, for real code and for whole programs.
//!
//! [`Dispatcher::advance`] moves the clock until there are [`TrialEvent`]s, and [`Dispatcher::obey`] carries out the
//! [`Command`]s that answer them. In a plain run the policies decide everything, so there are neither.

use std::mem;

use super::Dispatcher;
use super::answering::unlink_earlier;
use super::records::{attempts_of, ended, stop_waiting};
use crate::engine::Handle;
use crate::policy::Stop;
use crate::protocol::Response;
use crate::trial::agenda::EventKind;
use crate::trial::attempt::State;
#[cfg(feature = "serve")]
use crate::trial::call::NewCall;
use crate::trial::guard::Overrun;
use crate::trial::observer::Ending;
use crate::trial::script::{Command, Script, TrialEvent};
use crate::units::Nanos;

/// A call for which a program decides.
pub(super) struct DrivenCall {
    handle: Handle,
    stays: Vec<Stay>,
    /// When its last attempt ended, if the program has not sent another since.
    waiting_since: Option<Nanos>,
}

/// A call's attempts at one provider.
struct Stay {
    layer: usize,
    since: Nanos,
    has_succeeded: bool,
}

impl Dispatcher<'_> {
    /// Runs to the horizon, and gives each command of `script` at its time.
    pub(in crate::trial) fn play(&mut self, script: &Script) -> Result<(), Overrun> {
        for (time, command) in &script.0 {
            while self.advance(Nanos(*time))? < Nanos(*time).min(self.model.horizon) {
                self.take_events();
            }
            self.obey(*command)?;
        }
        while self.advance(self.model.horizon)? < self.model.horizon {
            self.take_events();
        }
        Ok(())
    }

    /// Runs to the end of the first instant that has an event, or else to `until`. Returns the time.
    pub fn advance(&mut self, until: Nanos) -> Result<Nanos, Overrun> {
        let until = until.min(self.model.horizon);
        loop {
            let limit = if self.for_program.is_empty() {
                until.min(self.arrivals.next_start())
            } else {
                self.now
            };
            let now = self.run_until(limit)?;
            if self.arrivals.gather(now) {
                while let Some(call) = self.arrivals.take() {
                    self.start_call(call);
                }
            } else if now >= until || !self.for_program.is_empty() {
                return Ok(now);
            }
        }
    }

    pub fn take_events(&mut self) -> Vec<TrialEvent> {
        mem::take(&mut self.for_program)
    }

    /// Whether the workload has a call that is open, or still to start.
    pub fn has_calls_left(&self) -> bool {
        !self.driven_calls.is_empty() || self.arrivals.workload_has_more()
    }

    /// Nothing happens before this.
    #[cfg(feature = "serve")]
    pub fn quiet_until(&self) -> Nanos {
        self.agenda.quiet_until().min(self.next_server_timer)
    }

    /// Whether every replica of the server is down, or out of the balancer.
    #[cfg(feature = "serve")]
    pub fn refuses_connections(&mut self) -> bool {
        self.model.server().restarts() && self.servers[0].gauges().read(self.now).replicas == 0
    }

    /// Carries out `command`, and all that follows at this instant, so that it does not matter when the program looks.
    pub fn obey(&mut self, command: Command) -> Result<(), Overrun> {
        match command {
            #[cfg(feature = "serve")]
            Command::Start { call, who, cost } => {
                self.start_call(NewCall::from_outside(call, who, cost))
            }
            Command::Send { call, node, key } => self.send_driven(call, node, key),
            Command::HangUp { call, ordinal } => self.time_out_driven(call, ordinal),
            Command::End {
                call,
                has_succeeded,
            } => self.end_driven(call, has_succeeded),
        }
        self.complete_tasks();
        self.advance(self.now).map(drop)
    }

    /// Whether `layer` is one of those that carry the program's calls. They come first.
    #[inline(always)]
    pub(super) fn is_driven(&self, layer: usize) -> bool {
        layer < self.driven_layers
    }

    #[cold]
    pub(super) fn begin_driven(&mut self, handle: Handle) {
        let call = &self.calls[handle];
        let number = call.number;
        let context = &call.context;
        let event = TrialEvent::Started {
            call: number,
            who: call.who,
            class: context.class,
            cost: context.cost,
            is_write: context.write.is_some(),
        };
        self.driven_calls.insert(
            number,
            DrivenCall {
                handle,
                stays: Vec::new(),
                waiting_since: None,
            },
        );
        self.event(event);
    }

    /// An attempt has its answer, or its client has hung up. What follows is for the program to say.
    #[cold]
    pub(super) fn settle_driven(&mut self, handle: Handle, response: Response) {
        let owner = self.attempts[handle].call.expect("the attempt is awaited");
        let call = &mut self.calls[owner];
        if call.newest_attempt == Some(handle.slot()) {
            call.newest_attempt = self.attempts[handle].earlier;
        } else {
            unlink_earlier(call, handle, &mut self.attempts);
        }
        let number = call.number;
        let attempt = &mut self.attempts[handle];
        let (layer, ordinal) = (attempt.layer(), attempt.ordinal);
        stop_waiting(
            self.now,
            handle,
            attempt,
            Some(&response),
            None,
            &mut self.clients[layer],
            &mut self.ledger,
        );
        let is_over = matches!(attempt.state, State::Over);
        let now = self.now;
        if let Some(call) = self.driven_calls.get_mut(&number) {
            call.waiting_since = Some(now);
        }
        if !is_over {
            self.release(handle, true);
            return;
        }
        self.attempts.remove(handle);
        let stays = self
            .driven_calls
            .get_mut(&number)
            .into_iter()
            .flat_map(|call| &mut call.stays);
        for stay in stays.filter(|stay| stay.layer == layer) {
            stay.has_succeeded |= response.succeeded();
        }
        self.event(TrialEvent::Answered {
            call: number,
            ordinal,
            response,
        });
    }

    #[cold]
    pub(super) fn tell_of_service(&mut self, handle: Handle, until: Nanos) {
        let attempt = &mut self.attempts[handle];
        if let Some(owner) = attempt.call
            && let Some(success) = self.servers[0].foreseen_success(self.now, attempt)
        {
            let (call, ordinal) = (self.calls[owner].number, attempt.ordinal);
            self.event(TrialEvent::Serving {
                call,
                ordinal,
                until,
                success,
            });
        }
    }

    fn event(&mut self, event: TrialEvent) {
        self.agenda
            .schedule_numbered(self.now, EventKind::TrialEvent, 0, 0);
        self.for_program.push(event);
    }

    fn send_driven(&mut self, number: u32, node: u8, key: u32) {
        let now = self.now;
        let mut senders = 1..self.driven_layers;
        let layer = senders.find(|layer| self.model.layers[*layer].node == usize::from(node));
        let (Some(layer), Some(driven)) = (layer, self.driven_calls.get_mut(&number)) else {
            return;
        };
        let handle = driven.handle;
        let waited = now - driven.waiting_since.take().unwrap_or(now);
        if driven.stays.iter().all(|stay| stay.layer != layer) {
            driven.stays.push(Stay {
                layer,
                since: now,
                has_succeeded: false,
            });
            let context = &self.calls[handle].context;
            self.ledger
                .count_call(&self.model.layers[layer], context.class, now, |tally| {
                    tally.record_call(now, context.began)
                });
        }
        // For this one attempt, the call is of the layer that sends to that provider.
        let call = &mut self.calls[handle];
        call.layer = layer as u16;
        call.target = node;
        call.who.key = key;
        // The program's own timers are exact, so the lateness of its wait is added here.
        let delay = self.clients[0].retry_noise.noise.delay(waited);
        self.send(handle, Nanos::ZERO, delay);
        self.calls[handle].layer = 0;
    }

    fn time_out_driven(&mut self, number: u32, ordinal: u32) {
        let Some(handle) = self.driven_calls.get(&number).map(|call| call.handle) else {
            return;
        };
        let attempt = attempts_of(&self.calls[handle], &self.attempts)
            .find(|attempt| self.attempts[*attempt].ordinal == ordinal);
        if let Some(attempt) = attempt {
            self.settle_driven(attempt, Response::TIMEOUT);
        }
    }

    fn end_driven(&mut self, number: u32, has_succeeded: bool) {
        let Some(driven) = self.driven_calls.remove(&number) else {
            return;
        };
        for stay in driven.stays {
            let ending = if stay.has_succeeded {
                Ending::Succeeded
            } else {
                Ending::GaveUp
            };
            let mut call = ended(&self.calls[driven.handle], ending, None);
            call.started = stay.since;
            self.ledger
                .call_ended(self.now, &self.model.layers[stay.layer], call);
        }
        self.end_call(
            driven.handle,
            None,
            (!has_succeeded).then_some(Stop::Custom),
        );
    }
}
