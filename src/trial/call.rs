//! A call, from its start to its end.

use std::cell::RefCell;
use std::rc::Rc;

use super::observer::CallId;
use super::write::Write;
use crate::engine::{Handle, Slot};
use crate::policy::RetryState;
use crate::protocol::{Class, Status, TriedReplicas};
use crate::units::{Cost, Identity, Nanos};

const MOST_SPARE: usize = 1_024;

/// What stays the same through a call. Its attempts share it, and so do all the plain calls of a group.
#[derive(Clone)]
pub(super) struct CallContext {
    pub class: Class,
    pub cost: Cost,
    pub write: Option<Write>,
    /// The attempt that this call carries out: one of a wrapping policy, or one that needs a dependency.
    pub parent: Option<Handle>,
    /// The parent can succeed without it.
    pub is_optional: bool,
    /// A deadline that a server has passed down. It cuts the call short.
    pub deadline: Nanos,
    /// When a wrapping attempt is cut short. It only tells the server how long anyone will wait.
    pub caller_expires: Nanos,
    /// A wrapping policy is already retrying.
    pub is_retry: bool,
    /// When the group's call began. It is kept only where calls are counted by period.
    pub began: Nanos,
    /// Behind a gateway with `pass_through`: the client and key that servers see.
    pub on_behalf_of: Option<Identity>,
    /// With `retry_elsewhere`, in this policy or one around it.
    pub tried: Option<Rc<RefCell<TriedReplicas>>>,
}

impl CallContext {
    #[inline]
    pub fn new(class: Class, cost: Cost) -> Self {
        Self {
            class,
            cost,
            write: None,
            parent: None,
            is_optional: false,
            deadline: Nanos::NEVER,
            caller_expires: Nanos::NEVER,
            is_retry: false,
            began: Nanos::ZERO,
            on_behalf_of: None,
            tried: None,
        }
    }
}

/// The contexts of calls that have ended, whose memory the next calls use.
#[derive(Default)]
pub(super) struct SpareContexts(Vec<Rc<CallContext>>);

impl SpareContexts {
    #[inline(always)]
    pub fn reuse_for(&mut self, context: CallContext) -> Rc<CallContext> {
        let Some(mut spare) = self.0.pop() else {
            return Rc::new(context);
        };
        *Rc::get_mut(&mut spare).expect("nothing shares a spare context") = context;
        spare
    }

    /// Keeps `context`, unless an attempt or another call still has it.
    #[inline(always)]
    pub fn recycle(&mut self, context: Rc<CallContext>) {
        if Rc::strong_count(&context) == 1 && self.0.len() < MOST_SPARE {
            self.0.push(context);
        }
    }
}

/// A call that is about to start.
pub(super) struct NewCall {
    pub layer: u16,
    pub number: u32,
    pub who: Identity,
    pub context: Rc<CallContext>,
}

#[cfg(feature = "serve")]
impl NewCall {
    /// A call of the workload that the scenario did not plan.
    pub fn from_outside(number: u32, who: Identity, cost: Cost) -> Self {
        Self {
            layer: 0,
            number,
            who,
            context: Rc::new(CallContext::new(Class::default(), cost)),
        }
    }
}

/// An open call. A large herd holds millions, so every byte counts.
pub(super) struct Call {
    pub context: Rc<CallContext>,
    /// The number of the group's call that it is, or serves.
    pub number: u32,
    pub layer: u16,
    /// The node that its next attempt goes to. Each attempt keeps its own copy, so this may change.
    pub target: u8,
    /// The client, and the key that its next attempt uses. This too may change between attempts.
    pub who: Identity,
    pub start: Nanos,
    pub retries: RetryState,
    /// The newest of the attempts that it waits for. Each links to the one before.
    pub newest_attempt: Option<Slot>,
    /// An attempt is waiting to be sent, for a backoff or in a gate's line.
    pub is_waiting_to_send: bool,
    /// Retries that a budget has paid for, and that have not ended.
    pub paid_retries: u8,
    /// The answer after which it last paid; [`Status::OK`] if it never has.
    pub last_paid_after: Status,
}

impl Call {
    #[inline(always)]
    pub fn new(new: NewCall, target: u8, start: Nanos) -> Self {
        Self {
            context: new.context,
            number: new.number,
            layer: new.layer,
            target,
            who: new.who,
            start,
            retries: RetryState::default(),
            newest_attempt: None,
            is_waiting_to_send: false,
            paid_retries: 0,
            last_paid_after: Status::OK,
        }
    }

    #[inline]
    pub fn layer(&self) -> usize {
        self.layer.into()
    }

    #[inline]
    pub fn id(&self) -> CallId {
        CallId {
            group: self.context.class.group,
            layer: self.layer,
            number: self.number,
        }
    }
}
