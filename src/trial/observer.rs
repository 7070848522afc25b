//! Watching a trial in detail, for charts, traces and the live server.

use crate::policy::{Next, Stop};
use crate::protocol::Response;
use crate::units::Nanos;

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
    },
    /// A call is over. Only the outermost layer of a stack reports.
    Call {
        call: CallId,
        client: u32,
        started: Nanos,
        ending: Ending,
        stop: Option<Stop>,
    },
    Queue {
        node: usize,
        depth: u64,
    },
}

pub(crate) trait Observer {
    fn note(&mut self, now: Nanos, note: Note);
}

impl<T: Observer> Observer for &mut T {
    fn note(&mut self, now: Nanos, note: Note) {
        T::note(self, now, note);
    }
}
