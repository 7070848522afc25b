//! An attempt, from when it is sent until neither its client nor its server has it.

use std::rc::Rc;

use super::call::CallContext;
use super::observer::CallId;
use crate::engine::{Handle, Slot};
use crate::protocol::{Request, Response};
use crate::server::Job;
use crate::units::{Identity, Nanos};

/// Where an attempt is. Whether its client still waits for it is a separate matter: see [`Attempt::call`].
pub(super) enum State {
    /// It waits in its pool's line, or for a connect.
    NeedsConnection,
    /// On its way out. `version` is what it has read from a `conflict` server.
    Outbound { version: u32 },
    /// Held, queued or in service, which includes waiting for dependencies.
    AtServer(Job),
    /// Its answer is on the way back. It has cost the server `worked`.
    Returning { response: Response, worked: Nanos },
    /// It is being carried out as this call of an inner policy.
    Wrapping(Handle),
    /// This replica has dropped it.
    Dropped { replica: u16 },
    /// Its answer has been taken.
    Over,
}

pub(super) struct Attempt {
    pub state: State,
    /// `None` once the client has stopped waiting.
    pub call: Option<Handle>,
    /// The attempt that the same call sent before this one, if it still waits for that too.
    pub earlier: Option<Slot>,
    /// Counted from 1 within its call.
    pub ordinal: u32,
    pub sent: Nanos,
    /// How long it waited at its policy's gate.
    pub in_line: Nanos,
    pub envelope: Envelope,
}

/// What an attempt carries. It is fixed when the attempt is sent.
pub(super) struct Envelope {
    pub context: Rc<CallContext>,
    pub number: u32,
    pub layer: u16,
    /// The node that it goes to.
    pub target: u8,
    /// The sender as servers know it, numbered across all layers.
    pub who: Identity,
    /// When the client stops waiting.
    pub expires: Nanos,
}

impl Envelope {
    #[inline(always)]
    pub fn request(&self, is_retry: bool) -> Request<'_> {
        Request {
            who: self.context.on_behalf_of.unwrap_or(self.who),
            is_retry,
            tried: self.context.tried.as_deref(),
            class: self.context.class,
            cost: &self.context.cost,
            expires: self.expires,
        }
    }
}

impl Attempt {
    #[inline]
    pub fn layer(&self) -> usize {
        self.envelope.layer.into()
    }

    #[inline]
    pub fn target(&self) -> usize {
        self.envelope.target.into()
    }

    pub fn call_id(&self) -> CallId {
        CallId {
            group: self.envelope.context.class.group,
            layer: self.envelope.layer,
            number: self.envelope.number,
        }
    }

    #[inline]
    pub fn is_retry(&self) -> bool {
        self.ordinal > 1 || self.envelope.context.is_retry
    }

    #[inline]
    pub fn is_awaited(&self) -> bool {
        self.call.is_some()
    }

    #[inline]
    pub fn is_at_server(&self) -> bool {
        matches!(self.state, State::AtServer(_))
    }

    /// Whether it is a handshake or a probe.
    #[inline]
    pub fn is_handshake_or_probe(&self) -> bool {
        matches!(&self.state, State::AtServer(job) if !job.is_a_request())
    }

    /// Its job, and the request that goes with it. The attempt must be at a server.
    #[inline(always)]
    pub fn job(&mut self) -> (&mut Job, Request<'_>) {
        let is_retry = self.is_retry();
        match &mut self.state {
            State::AtServer(job) => (job, self.envelope.request(is_retry)),
            _ => unreachable!("only an attempt at a server has a job"),
        }
    }

    /// The worker time that has gone into it, once it has left its worker.
    #[inline]
    pub fn worked(&self) -> Nanos {
        match &self.state {
            State::AtServer(job) => job.worked(),
            State::Returning { worked, .. } => *worked,
            State::NeedsConnection
            | State::Outbound { .. }
            | State::Wrapping(_)
            | State::Dropped { .. }
            | State::Over => Nanos::ZERO,
        }
    }
}
