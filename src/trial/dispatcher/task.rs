//! Steps that wait on a stack, so that nothing recurses.

use crate::engine::Handle;
use crate::policy::{LineId, Stop};
use crate::protocol::Response;
use crate::trial::ledger::EndedCall;

/// A step that is put off until those that were pushed after it are done.
pub(super) enum Task {
    /// A call has tried to send its first attempt. If it is still open, its deadline now runs.
    StartDeadline(Handle),
    /// An attempt has gone as far as it can. If it is still awaited, its timeout and hedge now run.
    StartTimers(Handle),
    /// Let the next call out of one line of a layer's gate.
    DrainLine(usize, LineId),
    /// A layer's client may have a connection to lend, or room for another.
    ServePool(usize, u32),
    /// Schedule the event for a layer's next timeout.
    RearmTimeouts(usize),
    /// Carry out an attempt as a call of the policy that it wraps.
    StartInnerCall(Handle),
    /// An attempt calls the next of its dependencies.
    CallDependency(Handle),
    /// The fetch that an attempt waits for has succeeded or not, with this answer for a gateway to pass on.
    EndWait(Handle, bool, Option<Response>),
    /// An attempt's replica has gone down: cancel its calls to dependencies, and then `Abort` it.
    Kill(Handle),
    Abort(Handle),
    /// The same has happened to an attempt that its replica had dropped.
    ResetDropped(Handle),
    /// A queue is being emptied.
    Shed(Handle),
    /// A node's replica may have gained free workers.
    StartQueued(usize, u16),
    /// An attempt is done with its dependencies, which succeeded or not.
    FinishService(Handle, bool),
    /// An attempt has reached its server after its client stopped waiting.
    Release(Handle),
    /// A server stops work on an attempt, now that its calls to dependencies are cancelled.
    CancelJob(Handle),
    /// Free an attempt, now that its inner call is cancelled.
    Discard(Handle),
    /// A call has ended while it waited for this attempt, which then counts as timed out or as cancelled.
    Abandon {
        attempt: Handle,
        timed_out: bool,
    },
    /// End a call if it is still open, with its last answer and the reason if it gives up.
    EndCall(Handle, Option<Response>, Option<Stop>),
    /// Record a call's end, now that its attempts are abandoned.
    RecordEnd(EndedCall),
    /// Tell an attempt how the call that it was waiting for has ended.
    ReportToParent {
        parent: Handle,
        response: Response,
        is_optional: bool,
        stop: Option<Stop>,
    },
}
