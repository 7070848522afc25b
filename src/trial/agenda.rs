//! The events of a trial, and their order.
//!
//! Within one instant they go by [`Turn`], and otherwise as they were scheduled:
//! 1. service ends and answers arrive, so that capacity comes free;
//! 2. attempts arrive, or are shed;
//! 3. timeouts and deadlines fire;
//! 4. retries and waiting attempts are sent.
//!
//! A server's own timers come before all of these, and new calls after.

use crate::engine::{Handle, Queue, Turn};
use crate::units::Nanos;

/// Stale events are not worth clearing out of a queue with fewer than this.
const SMALL_QUEUE: usize = 8_192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EventKind {
    /// An attempt's service time is over.
    Served,
    /// An attempt's answer reaches its client.
    Answer,
    /// An attempt reaches a `conflict` server for the first of its two round trips.
    Read,
    /// An attempt reaches its server, or the policy that it wraps.
    Arrive,
    /// A server stops holding an attempt.
    Resume,
    /// An attempt may have queued for too long.
    Shed,
    /// A layer's oldest attempt may have timed out.
    Timeout,
    /// A call's time is up.
    Deadline,
    /// A call may have been in line for too long.
    LineTimer,
    /// A call has waited out its backoff.
    Retry,
    /// An attempt may be slow enough to be sent again.
    Hedge,
    /// One line of a layer's gate may move.
    Alarm,
    /// A group's batch worker starts the call with this number, or the client with this number reconnects.
    FollowUp,
    /// A program that drives the calls has something to act on.
    TrialEvent,
    /// An attempt is ready for a connection.
    AskForConnection,
    /// An attempt may have been in its pool's line for too long.
    PoolWait,
    /// A connect, or a retransmit of it, reaches its server.
    ConnectArrives,
    /// A client learns how its connect has ended.
    ConnectEnds,
    /// A connect may have timed out, or a connection may be too old or idle for too long.
    ConnectionTimer,
    /// A layer's client has waited after a failed refill of its pool.
    Refill,
    /// A node's replica is due a probe.
    Probe,
    /// Its probe may have timed out.
    ProbeTimeout,
}

impl EventKind {
    /// In the order of their declaration.
    const ALL: [Self; 22] = [
        Self::Served,
        Self::Answer,
        Self::Read,
        Self::Arrive,
        Self::Resume,
        Self::Shed,
        Self::Timeout,
        Self::Deadline,
        Self::LineTimer,
        Self::Retry,
        Self::Hedge,
        Self::Alarm,
        Self::FollowUp,
        Self::TrialEvent,
        Self::AskForConnection,
        Self::PoolWait,
        Self::ConnectArrives,
        Self::ConnectEnds,
        Self::ConnectionTimer,
        Self::Refill,
        Self::Probe,
        Self::ProbeTimeout,
    ];

    #[inline(always)]
    fn turn(self) -> Turn {
        match self {
            Self::Served | Self::Answer | Self::ConnectEnds => Turn::Finish,
            Self::Read | Self::Arrive | Self::Resume | Self::Shed | Self::ConnectArrives => {
                Turn::Arrive
            }
            Self::Timeout
            | Self::Deadline
            | Self::LineTimer
            | Self::PoolWait
            | Self::ConnectionTimer
            | Self::ProbeTimeout => Turn::Expire,
            Self::Retry
            | Self::Hedge
            | Self::Alarm
            | Self::FollowUp
            | Self::TrialEvent
            | Self::AskForConnection
            | Self::Refill
            | Self::Probe => Turn::Send,
        }
    }
}

/// One word: the kind in the high bits, and what it is about in the low [`Handle::BITS`].
#[derive(Clone, Copy)]
pub(super) struct Event(u64);

impl Event {
    #[inline(always)]
    pub fn kind(self) -> EventKind {
        EventKind::ALL[(self.0 >> Handle::BITS) as usize]
    }

    /// The call or attempt that it is about.
    #[inline(always)]
    pub fn handle(self) -> Handle {
        Handle::from_bits(self.payload())
    }

    /// The layer or group that it is about.
    #[inline]
    pub fn index(self) -> usize {
        (self.payload() >> 32) as usize
    }

    /// The line or call within that layer or group.
    #[inline]
    pub fn number(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn payload(self) -> u64 {
        self.0 & ((1 << Handle::BITS) - 1)
    }
}

/// The events to come, up to the horizon.
pub(super) struct Agenda {
    queue: Queue<Event>,
    horizon: Nanos,
    purge_at_len: usize,
}

impl Agenda {
    /// `queue` is memory to reuse.
    pub fn new(mut queue: Queue<Event>, horizon: Nanos) -> Self {
        queue.reset();
        Self {
            queue,
            horizon,
            purge_at_len: SMALL_QUEUE,
        }
    }

    pub fn into_queue(self) -> Queue<Event> {
        self.queue
    }

    /// Schedules an event about a call or an attempt. It is ignored if that has ended by then.
    #[inline(always)]
    pub fn schedule(&mut self, at: Nanos, kind: EventKind, payload: Handle) {
        self.push(at, kind, payload.to_bits());
    }

    /// Schedules an event about the layer or group with this `index`.
    #[inline(always)]
    pub fn schedule_numbered(&mut self, at: Nanos, kind: EventKind, index: usize, number: u32) {
        self.push(at, kind, (index as u64) << 32 | u64::from(number));
    }

    #[inline(always)]
    pub fn pop_before(&mut self, end: Nanos) -> Option<(Nanos, Event)> {
        let (time, event) = self.queue.pop_before(end.0)?;
        Some((Nanos(time), event))
    }

    pub fn upcoming(&self) -> impl Iterator<Item = Event> {
        self.queue.upcoming()
    }

    /// No event is due before this.
    #[cfg(feature = "serve")]
    pub fn quiet_until(&self) -> Nanos {
        self.queue.quiet_until().map_or(Nanos::NEVER, Nanos)
    }

    /// Whether it has doubled since the last purge, so that another costs little for each event.
    #[inline]
    pub fn is_due_a_purge(&self) -> bool {
        self.queue.len() > self.purge_at_len
    }

    /// Drops stale events. Long timers would otherwise pile up for calls that ended long ago.
    pub fn purge(&mut self, is_live: impl Fn(Event) -> bool) {
        self.queue.retain(is_live);
        self.purge_at_len = SMALL_QUEUE + 2 * self.queue.len();
    }

    #[inline(always)]
    fn push(&mut self, at: Nanos, kind: EventKind, payload: u64) {
        if at <= self.horizon {
            let event = Event((kind as u64) << Handle::BITS | payload);
            self.queue.push(at.0, kind.turn(), event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_reads_back_from_its_word() {
        let mut agenda = Agenda::new(Queue::default(), Nanos::SECOND);
        for kind in EventKind::ALL {
            agenda.schedule_numbered(Nanos::ZERO, kind, 65_535, u32::MAX);
            let (_, event) = agenda.pop_before(Nanos::SECOND).unwrap();
            assert_eq!(
                (event.kind(), event.index(), event.number()),
                (kind, 65_535, u32::MAX)
            );
        }
    }
}
