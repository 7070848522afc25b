//! Small steps on calls and attempts that several stages share.

use crate::engine::{Handle, Slab};
use crate::policy::{Next, Stop};
use crate::protocol::Response;
use crate::trial::agenda::{Agenda, EventKind};
use crate::trial::attempt::Attempt;
use crate::trial::call::Call;
use crate::trial::client::ClientSide;
use crate::trial::ledger::{EndedCall, Ledger};
use crate::trial::model::Layer;
use crate::trial::observer::{AttemptDetail, Ending, Note};
use crate::trial::server::ServerSide;
use crate::units::Nanos;

/// Does the client's bookkeeping for an attempt. With no `response`, it was called off.
#[inline(always)]
pub(super) fn stop_waiting(
    now: Nanos,
    handle: Handle,
    attempt: &mut Attempt,
    response: Option<&Response>,
    next: Option<Next>,
    clients: &mut ClientSide,
    ledger: &mut Ledger,
) {
    attempt.call = None;
    if !clients.layer.wraps_next {
        let context = &attempt.envelope.context;
        ledger.count(
            clients.layer,
            context.class,
            context.began,
            #[inline(always)]
            |tally| {
                tally.answered(response);
                tally.degraded += u64::from(response.is_some_and(|own| own.head.is_degraded()));
            },
        );
    }
    ledger.note(now, || {
        attempt_note(clients.layer, handle, attempt, response, next)
    });
    clients.on_attempt_over(now, attempt, response, next);
}

#[inline(always)]
pub(super) fn schedule_alarms(clients: &mut ClientSide, layer: usize, agenda: &mut Agenda) {
    while let Some((at, line)) = clients.take_alarm() {
        agenda.schedule_numbered(at, EventKind::Alarm, layer, line.0);
    }
}

/// When a server next changes by itself, or the observer next reads the servers.
pub(super) fn next_timer(servers: &[ServerSide], ledger: &Ledger) -> Nanos {
    servers
        .iter()
        .map(ServerSide::next_timer)
        .fold(ledger.next_sample(), Nanos::min)
}

#[inline(always)]
pub(super) fn is_awaited(attempts: &Slab<Attempt>, handle: Handle) -> bool {
    attempts.get(handle).is_some_and(Attempt::is_awaited)
}

/// The attempt, unless it has left its server since an event or a task was made for it.
#[inline(always)]
pub(super) fn at_server(attempts: &mut Slab<Attempt>, handle: Handle) -> Option<&mut Attempt> {
    attempts
        .get_mut(handle)
        .filter(|attempt| attempt.is_at_server())
}

/// The attempts that `call` waits for, newest first.
pub(super) fn attempts_of(call: &Call, attempts: &Slab<Attempt>) -> impl Iterator<Item = Handle> {
    let newest = call.newest_attempt.map(|slot| attempts.handle_at(slot));
    std::iter::successors(newest, |handle| {
        attempts[*handle]
            .earlier
            .map(|slot| attempts.handle_at(slot))
    })
}

#[inline(always)]
pub(super) fn ended(call: &Call, ending: Ending, stop: Option<Stop>) -> EndedCall {
    EndedCall {
        id: call.id(),
        class: call.context.class,
        client: call.who.client,
        started: call.start,
        ending,
        stop,
    }
}

pub(super) fn attempt_note<'r>(
    layer: &Layer,
    handle: Handle,
    attempt: &'r Attempt,
    response: Option<&'r Response>,
    next: Option<Next>,
) -> Note<'r> {
    let who = layer.known_to_clients(attempt.envelope.who);
    Note::Attempt {
        call: attempt.call_id(),
        client: who.client,
        ordinal: attempt.ordinal,
        sent: attempt.sent,
        response,
        next,
        detail: Some(AttemptDetail {
            handle: Some(handle),
            key: who.key,
            cost: &attempt.envelope.context.cost,
            in_line: attempt.in_line,
        }),
    }
}
