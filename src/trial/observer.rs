//! Watching a trial in detail, for charts, traces and the live server.

use crate::engine::Handle;
use crate::policy::{Next, Stop};
use crate::protocol::Response;
use crate::server::{Acceptance, Gauges};
use crate::units::{Cost, Identity, Nanos};

/// A call at one layer, and the group's call that it serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallId {
    pub group: u16,
    pub layer: u16,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    GaveUp,
    Unfinished,
}

#[derive(Clone, Copy)]
pub(crate) struct AttemptDetail<'a> {
    /// As in [`Note::Queue`]; `None` in the short loop.
    pub handle: Option<Handle>,
    pub key: u32,
    pub cost: &'a Cost,
    /// How long it waited for its policy's pacers, semaphore and the like.
    pub in_line: Nanos,
}

/// How far an attempt got with its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionProgress {
    InLine,
    Connecting,
    Sent { replica: u16, is_new: bool },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ConnectionUse {
    pub progress: ConnectionProgress,
    /// In the pool's line and for a connect together.
    pub waited: Nanos,
}

pub(crate) enum Note<'a> {
    /// An attempt is over, as far as its client can tell.
    Attempt {
        call: CallId,
        client: u32,
        /// Counted from 1 within its call.
        ordinal: u32,
        sent: Nanos,
        /// `None` if it was called off, or still open at the horizon.
        response: Option<&'a Response>,
        /// What its call does next, after a failure.
        next: Option<Next>,
        /// `None` for an attempt from a log.
        detail: Option<AttemptDetail<'a>>,
    },
    /// It comes just before the [`Note::Attempt`] of an attempt that has asked for a connection.
    Connection(ConnectionUse),
    /// A connect has reached a node.
    Connect { node: usize, acceptance: Acceptance },
    /// A probe has restarted one of a node's replicas, or taken it out.
    ProbeRemovedReplica { node: usize },
    /// An attempt has reached a node, whose limits have just judged it.
    Arrival {
        node: usize,
        who: Identity,
        /// `None` for an attempt from a log.
        server: Option<&'a mut dyn Gauges>,
    },
    /// The time of [`Observer::next_sample`] has come. There is one of these for each node that runs.
    Sample {
        node: usize,
        server: &'a mut dyn Gauges,
    },
    /// A call is over. Only the outermost layer of a stack reports.
    Call {
        call: CallId,
        client: u32,
        started: Nanos,
        ending: Ending,
        stop: Option<Stop>,
    },
    /// An attempt has joined a node's queue, or is not in it any more.
    Queue {
        node: usize,
        depth: u64,
        attempt: Handle,
        has_joined: bool,
    },
}

impl<'a> Note<'a> {
    /// A copy for a second observer, unless it lends a server's gauges, which only one can have.
    pub fn without_gauges(&self) -> Option<Note<'a>> {
        match *self {
            Self::Attempt {
                call,
                client,
                ordinal,
                sent,
                response,
                next,
                detail,
            } => Some(Self::Attempt {
                call,
                client,
                ordinal,
                sent,
                response,
                next,
                detail,
            }),
            Self::Call {
                call,
                client,
                started,
                ending,
                stop,
            } => Some(Self::Call {
                call,
                client,
                started,
                ending,
                stop,
            }),
            Self::Queue {
                node,
                depth,
                attempt,
                has_joined,
            } => Some(Self::Queue {
                node,
                depth,
                attempt,
                has_joined,
            }),
            Self::Connection(usage) => Some(Self::Connection(usage)),
            Self::Connect { node, acceptance } => Some(Self::Connect { node, acceptance }),
            Self::ProbeRemovedReplica { node } => Some(Self::ProbeRemovedReplica { node }),
            Self::Arrival { .. } | Self::Sample { .. } => None,
        }
    }
}

pub(crate) trait Observer {
    fn note(&mut self, now: Nanos, note: Note);

    /// When it next wants to read the servers' gauges, before anything else at that instant.
    fn next_sample(&self) -> Nanos {
        Nanos::NEVER
    }
}

impl<T: Observer> Observer for &mut T {
    fn note(&mut self, now: Nanos, note: Note) {
        T::note(self, now, note);
    }

    fn next_sample(&self) -> Nanos {
        T::next_sample(self)
    }
}
