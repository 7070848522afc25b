//! One connection, from its first packet until neither side has a use for it.

use crate::engine::Handle;
use crate::protocol::Head;
use crate::units::Nanos;

/// Whom a connect is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opener {
    Attempt(Handle),
    /// Whichever attempt is first in the pool's line when it ends.
    Waiters,
    Refill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Connecting {
        opener: Opener,
        /// How often the server has dropped it.
        drops: u8,
        /// Why it has failed, while that news is on its way to the client.
        failure: Option<Head>,
    },
    /// It carries attempts, or waits in its pool for one.
    Open,
    /// A client of a `connected` workload holds it.
    LongLived,
    /// The client has closed it, but the server is still at work on it.
    Closed,
}

#[derive(Debug)]
pub(crate) struct Connection {
    pub layer: u16,
    /// Numbered within the layer's group.
    pub client: u32,
    /// `None` until the balancer has seen it.
    pub replica: Option<u16>,
    pub phase: Phase,
    /// The attempts that the client waits for on it.
    pub attempts: u32,
    /// It has carried no attempt yet, and was not there at the start.
    pub is_new: bool,
    /// It counts against its replica's `connections.max`.
    pub holds_server_slot: bool,
    /// The server is at work on its handshake, or on an attempt that was given up. It keeps its place until that ends.
    pub has_server_job: bool,
    /// It is closed as soon as it has no attempt.
    pub is_retired: bool,
    /// It is retired, and no longer counts against its pool's `size`.
    pub is_replaced: bool,
    /// Its replica has been killed, so an attempt that arrives on it is reset.
    pub is_broken: bool,
    /// When the connect began, or when it last became idle.
    pub since: Nanos,
    /// When the connect times out, or when it reaches its maximum age.
    pub expires: Nanos,
    /// When its one timer is due.
    pub timer: Nanos,
}

impl Connection {
    pub fn new(now: Nanos, layer: usize, client: u32, phase: Phase) -> Self {
        Self {
            layer: layer as u16,
            client,
            replica: None,
            phase,
            attempts: 0,
            is_new: true,
            holds_server_slot: false,
            has_server_job: false,
            is_retired: false,
            is_replaced: false,
            is_broken: false,
            since: now,
            expires: Nanos::NEVER,
            timer: Nanos::NEVER,
        }
    }

    pub fn layer(&self) -> usize {
        self.layer.into()
    }

    pub fn is_idle(&self) -> bool {
        self.phase == Phase::Open && self.attempts == 0
    }

    pub fn takes_attempts(&self) -> bool {
        self.phase == Phase::Open && !self.is_retired
    }
}
