//! The driver for attempts that take time at the server, or may time out: each step is an event.
//!
//! It makes the general loop's steps in the general loop's order, so that both draw the same numbers.

use std::mem;

use super::calls::{ShortLoop, WaitingCall};
use crate::engine::{Handle, Queue, Random, Seed, Slab};
use crate::protocol::{Request, Response};
use crate::server::{Job, Step};
use crate::trial::agenda::{Agenda, Event, EventKind};
use crate::trial::guard::Overrun;
use crate::trial::model::Model;
use crate::trial::timeouts::Timeouts;
use crate::units::{Draw, Identity, Nanos};

type Steps = Result<(), Overrun>;

/// Memory that is kept from one trial to the next.
#[derive(Default)]
pub(super) struct EventStorage {
    queue: Option<Queue<Event>>,
    flights: Slab<Flight>,
}

/// What the driver has seen of the server's work.
#[derive(Default)]
pub(super) struct WorkTotals {
    /// When the last of it ended.
    pub ended: Nanos,
    /// Worker time spent on answers that no one heard.
    pub wasted: Nanos,
}

/// An attempt that its client or its server still has.
struct Flight {
    call: WaitingCall,
    who: Identity,
    expires: Nanos,
    is_awaited: bool,
    leg: Leg,
    job: Job,
}

enum Leg {
    Outbound,
    AtServer,
    Returning(Response),
    Dropped,
}

struct EventDriver<'s, 'a, 'b> {
    calls: &'s mut ShortLoop<'a, 'b>,
    now: Nanos,
    /// Every event but the retries, which wait in the short loop's own wheel.
    agenda: Agenda,
    flights: Slab<Flight>,
    timeouts: Timeouts,
    /// Its length; [`Nanos::NEVER`] if there is none.
    timeout: Nanos,
    latency: Draw<Nanos>,
    network: Random,
    work: WorkTotals,
}

pub(super) fn run(
    calls: &mut ShortLoop,
    model: &Model,
    seed: Seed,
    storage: &mut EventStorage,
) -> Result<WorkTotals, Overrun> {
    let node = &model.nodes[0];
    let mut driver = EventDriver {
        now: Nanos::ZERO,
        agenda: Agenda::new(storage.queue.take().unwrap_or_default(), model.horizon),
        flights: mem::take(&mut storage.flights),
        timeouts: Timeouts::default(),
        timeout: model.layers[0].rules.timers.timeout,
        latency: node.rules.latency,
        network: node.network(seed),
        work: WorkTotals::default(),
        calls,
    };
    driver.run()?;
    let is_at_server = |flight: &Flight| matches!(flight.leg, Leg::AtServer);
    if driver.flights.values().any(is_at_server) {
        driver.work.ended = model.horizon;
    }
    driver.flights.clear();
    storage.flights = driver.flights;
    storage.queue = Some(driver.agenda.into_queue());
    Ok(driver.work)
}

impl EventDriver<'_, '_, '_> {
    fn run(&mut self) -> Steps {
        loop {
            let start = self.calls.source.next_start();
            self.run_until(start.min(self.calls.horizon))?;
            if start > self.calls.horizon {
                return Ok(());
            }
            if self.agenda.is_due_a_purge() {
                self.purge_agenda();
            }
            self.now = start;
            for _ in 0..self.calls.source.due(start) {
                let call = self.calls.start_call(start);
                self.send(call)?;
            }
        }
    }

    /// Within an instant, the server's timers come first, then the events, then the retries.
    #[inline(always)]
    fn run_until(&mut self, limit: Nanos) -> Steps {
        loop {
            let timer = self.calls.server.next_timer();
            let end = timer.min(Nanos(limit.0 + 1));
            let no_retry_before = Nanos(self.calls.wheel.lower_bound());
            let events_end = end.min(no_retry_before + Nanos(1));
            if let Some((now, event)) = self.agenda.pop_before(events_end) {
                self.now = now;
                self.handle_event(event)?;
            } else if no_retry_before < end {
                if let Some(retry) = self.calls.wheel.pop_before(events_end.0) {
                    self.now = Nanos(retry.key);
                    self.send(retry.event)?;
                }
            } else if timer <= limit {
                self.calls.server.on_timer(timer);
            } else {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn handle_event(&mut self, event: Event) -> Steps {
        if event.kind() == EventKind::Timeout {
            return self.on_timeout();
        }
        let handle = event.handle();
        if !self.flights.contains(handle) {
            return Ok(());
        }
        match event.kind() {
            EventKind::Served => self.on_served(handle),
            EventKind::Answer => self.on_answer(handle),
            EventKind::Arrive => self.on_arrival(handle),
            EventKind::Resume => self.on_resume(handle),
            EventKind::Shed => self.on_shed_timer(handle),
            other => unreachable!("this driver schedules no {other:?}"),
        }
    }

    fn send(&mut self, mut call: WaitingCall) -> Steps {
        self.calls.send(self.now, &mut call, self.flights.len())?;
        self.calls.identify(call);
        let expires = self.now + self.timeout;
        let handle = self.flights.insert(|| Flight {
            call,
            who: self.calls.request.who,
            expires,
            is_awaited: true,
            leg: Leg::Outbound,
            job: Job::new(0, self.calls.wants_hints),
        });
        let hop = self.draw_hop();
        if hop.is_zero() {
            self.on_arrival(handle)?;
        } else {
            self.agenda
                .schedule(self.now + hop, EventKind::Arrive, handle);
        }
        let is_awaited = |handle| is_awaited(&self.flights, handle);
        if expires != Nanos::NEVER && is_awaited(handle) {
            let due = self.timeouts.add(expires, handle, is_awaited);
            self.schedule_timeout(due);
        }
        Ok(())
    }

    #[inline(always)]
    fn on_arrival(&mut self, handle: Handle) -> Steps {
        let flight = &mut self.flights[handle];
        flight.leg = Leg::AtServer;
        let is_retry = flight.call.attempts() > 1;
        self.calls.tally.arrived(self.now, is_retry);
        let request = flight.request(self.calls.request);
        let server = &mut self.calls.server;
        let step = server.arrive(self.now, handle, &mut flight.job, &request);
        self.on_server_step(handle, step)
    }

    fn on_resume(&mut self, handle: Handle) -> Steps {
        let flight = &mut self.flights[handle];
        let request = flight.request(self.calls.request);
        let server = &mut self.calls.server;
        let step = server.resume(self.now, handle, &mut flight.job, &request);
        self.on_server_step(handle, step)
    }

    #[inline(always)]
    fn on_server_step(&mut self, handle: Handle, step: Step) -> Steps {
        match step {
            Step::Answer(response) => return self.reply(handle, response),
            Step::ServeUntil(time) if time == self.now => return self.on_served(handle),
            Step::ServeUntil(time) => self.agenda.schedule(time, EventKind::Served, handle),
            Step::HoldUntil(time) => self.agenda.schedule(time, EventKind::Resume, handle),
            Step::QueueUntil(time) => self.agenda.schedule(time, EventKind::Shed, handle),
            Step::Drop if self.flights[handle].is_awaited => {
                self.flights[handle].leg = Leg::Dropped;
            }
            Step::Displace(_) => unreachable!("a ranked queue needs the general loop"),
            Step::Drop => self.flights.remove(handle),
        }
        Ok(())
    }

    fn on_shed_timer(&mut self, handle: Handle) -> Steps {
        let flight = &mut self.flights[handle];
        let request = flight.request(self.calls.request);
        match self.calls.server.shed(self.now, &mut flight.job, &request) {
            Some(response) => self.reply(handle, response),
            None => Ok(()),
        }
    }

    fn on_served(&mut self, handle: Handle) -> Steps {
        let flight = &mut self.flights[handle];
        let request = flight.request(self.calls.request);
        let server = &mut self.calls.server;
        let response = server.finish(self.now, &mut flight.job, &request, true);
        let replica = flight.job.replica();
        while let Some(next) = self.calls.server.next_in_line(self.now, replica) {
            self.start_service(next);
        }
        self.reply(handle, response)
    }

    #[inline(always)]
    fn start_service(&mut self, handle: Handle) {
        let flight = &mut self.flights[handle];
        let request = flight.request(self.calls.request);
        match self.calls.server.start(self.now, &mut flight.job, &request) {
            Step::ServeUntil(time) => self.agenda.schedule(time, EventKind::Served, handle),
            Step::Answer(response) => {
                let hop = self.draw_hop();
                self.post(handle, response, hop);
            }
            other => unreachable!("a worker serves or answers, but got {other:?}"),
        }
    }

    #[inline(always)]
    fn reply(&mut self, handle: Handle, response: Response) -> Steps {
        self.work.ended = self.now;
        let hop = self.draw_hop();
        if hop.is_zero() && self.flights[handle].is_awaited {
            return self.deliver(handle, &response);
        }
        self.post(handle, response, hop);
        Ok(())
    }

    /// Sends an answer on its way, to arrive in an event of its own.
    fn post(&mut self, handle: Handle, response: Response, hop: Nanos) {
        let flight = &mut self.flights[handle];
        if flight.is_awaited {
            flight.leg = Leg::Returning(response);
            self.agenda
                .schedule(self.now + hop, EventKind::Answer, handle);
        } else {
            self.discard_unheard(handle);
        }
    }

    fn on_answer(&mut self, handle: Handle) -> Steps {
        match mem::replace(&mut self.flights[handle].leg, Leg::Dropped) {
            Leg::Returning(response) => self.deliver(handle, &response),
            _ => unreachable!("only a returning attempt has an answer on its way"),
        }
    }

    #[inline(always)]
    fn deliver(&mut self, handle: Handle, response: &Response) -> Steps {
        let Flight { call, who, .. } = self.flights[handle];
        self.flights.remove(handle);
        self.tell_client(call, who, response)
    }

    fn on_timeout(&mut self) -> Steps {
        let due = self.timeouts.take_due(self.now);
        if let Some(handle) = due.filter(|handle| is_awaited(&self.flights, *handle)) {
            let flight = &mut self.flights[handle];
            flight.is_awaited = false;
            let Flight { call, who, .. } = *flight;
            if matches!(flight.leg, Leg::Returning(_) | Leg::Dropped) {
                self.discard_unheard(handle);
            }
            self.tell_client(call, who, &Response::TIMEOUT)?;
        }
        let next = self
            .timeouts
            .rearm(|handle| is_awaited(&self.flights, handle));
        self.schedule_timeout(next);
        Ok(())
    }

    #[inline(never)]
    fn tell_client(&mut self, call: WaitingCall, who: Identity, response: &Response) -> Steps {
        self.calls.request.who = who;
        self.calls.on_response(self.now, call, response)
    }

    fn discard_unheard(&mut self, handle: Handle) {
        self.work.wasted += self.flights[handle].job.worked();
        self.flights.remove(handle);
    }

    #[inline(always)]
    fn schedule_timeout(&mut self, due: Option<Nanos>) {
        if let Some(due) = due {
            self.agenda.schedule_numbered(due, EventKind::Timeout, 0, 0);
        }
    }

    #[inline(always)]
    fn draw_hop(&mut self) -> Nanos {
        self.latency.sample(&mut self.network)
    }

    #[cold]
    fn purge_agenda(&mut self) {
        self.agenda.purge(|event| {
            event.kind() == EventKind::Timeout || self.flights.contains(event.handle())
        });
    }
}

impl Flight {
    /// `usual` has what all the group's requests share.
    #[inline(always)]
    fn request<'a>(&self, usual: Request<'a>) -> Request<'a> {
        Request {
            who: self.who,
            expires: self.expires,
            ..usual
        }
    }
}

#[inline(always)]
fn is_awaited(flights: &Slab<Flight>, handle: Handle) -> bool {
    flights.get(handle).is_some_and(|flight| flight.is_awaited)
}
