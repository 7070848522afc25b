//! One attempt, as the server sees it.

use crate::engine::Handle;
use crate::protocol::{Head, Response};
use crate::units::Nanos;

#[derive(Debug)]
pub(crate) struct Job {
    pub(super) stage: JobStage,
    pub(super) replica: u16,
    pub(super) kind: JobKind,
    /// When it passed the limits, with which it must settle as it leaves; [`Nanos::NEVER`] if it has not.
    pub(super) admitted_at: Nanos,
    /// Hints cost time to work out, so they are left off when no one would read them.
    pub(super) wants_hints: bool,
    /// Its client has stopped waiting, so no balancer hears its answer.
    pub(super) is_abandoned: bool,
    /// On a `conflict` server, the data's version when this attempt read it.
    pub(super) version: u32,
    /// A rejection that a worker still has to work through.
    pub(super) rejection: Option<Head>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobKind {
    Request,
    /// A request that comes over a connection, and so goes to that connection's replica.
    RequestOnConnection,
    /// A handshake that is in the backlog, and one that has left it.
    WaitingHandshake,
    Handshake,
    Probe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JobStage {
    /// It holds no worker and no place in a queue.
    Outside {
        worked: Nanos,
    },
    /// A `pause` fault holds it. After a pause of the whole server the balancer chooses its replica again.
    Paused {
        keeps_replica: bool,
    },
    /// A leaky bucket holds it.
    Held,
    Queued {
        place: u64,
    },
    Serving {
        since: Nanos,
    },
    /// It waits for dependencies, and has given up its worker.
    Suspended {
        worked: Nanos,
    },
}

impl JobStage {
    pub const UNSERVED: Self = Self::Outside {
        worked: Nanos::ZERO,
    };
}

impl Job {
    #[inline(always)]
    pub fn new(version: u32, wants_hints: bool) -> Self {
        Self {
            stage: JobStage::UNSERVED,
            replica: 0,
            kind: JobKind::Request,
            admitted_at: Nanos::NEVER,
            wants_hints,
            is_abandoned: false,
            version,
            rejection: None,
        }
    }

    /// For [`Server::arrive_at_replica`](super::Server::arrive_at_replica).
    pub fn for_replica(mut self, replica: u16, kind: JobKind) -> Self {
        (self.replica, self.kind) = (replica, kind);
        // Outlier detection hears only of requests.
        self.is_abandoned = !self.is_a_request();
        self
    }

    #[inline(always)]
    pub fn is_a_request(&self) -> bool {
        matches!(self.kind, JobKind::Request | JobKind::RequestOnConnection)
    }

    pub fn is_a_probe(&self) -> bool {
        self.kind == JobKind::Probe
    }

    #[inline(always)]
    pub(super) fn is_admitted(&self) -> bool {
        self.admitted_at != Nanos::NEVER
    }

    #[inline]
    pub fn replica(&self) -> u16 {
        self.replica
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.stage, JobStage::Queued { .. })
    }

    /// How long it held a worker, once it has left.
    #[inline]
    pub fn worked(&self) -> Nanos {
        match self.stage {
            JobStage::Outside { worked } => worked,
            _ => Nanos::ZERO,
        }
    }
}

/// What happens to a job next.
#[derive(Debug)]
pub(crate) enum Step {
    Answer(Response),
    /// It is never answered.
    Drop,
    /// Resume it at this time.
    HoldUntil(Nanos),
    /// It waits for a worker. Shed it at this time, which may be [`Nanos::NEVER`].
    QueueUntil(Nanos),
    /// It is worth more than the job with this ticket, in a full queue. Shed that one, and then resume this one.
    Displace(Handle),
    /// A worker has it. Finish it at this time or later.
    ServeUntil(Nanos),
}
