//! When a layer's attempts time out.
//!
//! They all have one length, so they fall due in the order in which they were sent. They wait in a line,
//! and only its head needs an event. An attempt that is answered in time never reaches the event queue.

use crate::engine::{Fifo, Handle};
use crate::units::Nanos;

/// Stale entries are not worth clearing out of a line with fewer than this.
const SHORT_LINE: usize = 8_192;

#[derive(Default)]
pub(crate) struct Timeouts {
    line: Fifo<(Nanos, Handle)>,
    has_event: bool,
    kept_by_last_purge: usize,
}

impl Timeouts {
    /// Returns the time of a new event to schedule, if one is needed.
    #[inline(always)]
    pub fn add(
        &mut self,
        due: Nanos,
        attempt: Handle,
        is_awaited: impl Fn(Handle) -> bool + Copy,
    ) -> Option<Nanos> {
        self.line.push((due, attempt));
        let event = self.watch_head(is_awaited);
        if self.line.len() > SHORT_LINE + 2 * self.kept_by_last_purge {
            self.purge(is_awaited);
        }
        event
    }

    /// The event has fired. Returns the head of the line, if it is due.
    #[inline]
    pub fn take_due(&mut self, now: Nanos) -> Option<Handle> {
        self.line.front().filter(|(due, _)| *due <= now)?;
        self.line.pop().map(|(_, attempt)| attempt)
    }

    /// The event has been dealt with. Returns the time of the next, if any attempt is still awaited.
    #[inline]
    pub fn rearm(&mut self, is_awaited: impl Fn(Handle) -> bool) -> Option<Nanos> {
        self.has_event = false;
        self.watch_head(is_awaited)
    }

    #[inline(always)]
    fn watch_head(&mut self, is_awaited: impl Fn(Handle) -> bool) -> Option<Nanos> {
        while let Some(&(due, attempt)) = self.line.front() {
            if is_awaited(attempt) {
                let needs_event = !self.has_event;
                self.has_event = true;
                return needs_event.then_some(due);
            }
            self.line.pop();
        }
        None
    }

    /// One attempt that is never answered would otherwise keep all later ones in the line.
    #[cold]
    fn purge(&mut self, is_awaited: impl Fn(Handle) -> bool) {
        self.line.retain(|(_, attempt)| is_awaited(*attempt));
        self.kept_by_last_purge = self.line.len();
    }
}
