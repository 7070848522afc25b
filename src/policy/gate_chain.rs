//! All that stands between a call and its next request.
//!
//! Admission controls that hold only retries have a gate of their own, before the one for every attempt. In one line,
//! a retry that waits for them would hold up the first tries behind it.

use std::sync::Arc;

use super::admission::{Audience, ControlMaker, Feedback};
use super::gate::{Gate, LineId, Passage, Waiter};
use crate::engine::{Handle, Random, Seed};
use crate::units::{Identity, Nanos, Scope};

pub(crate) struct Gates<'a> {
    for_retries: Option<Gate<'a>>,
    for_everyone: Option<Gate<'a>>,
    /// How long each may be in line; [`Nanos::NEVER`] if there is no bound.
    first_try_wait: Nanos,
    retry_wait: Nanos,
}

impl<'a> Gates<'a> {
    /// `None` if there are no controls to wait for.
    pub fn new(controls: &'a [(Scope, Arc<dyn ControlMaker>)], seed: Seed) -> Option<Self> {
        let max_wait = |audience| {
            let own = controls
                .iter()
                .filter(|(_, maker)| maker.audience() == audience);
            own.filter_map(|(_, maker)| maker.max_wait())
                .fold(Nanos::NEVER, Nanos::min)
        };
        (!controls.is_empty()).then(|| Self {
            for_retries: Gate::new(controls, Audience::Retries, seed),
            for_everyone: Gate::new(controls, Audience::Everyone, seed),
            first_try_wait: max_wait(Audience::Everyone),
            retry_wait: max_wait(Audience::Everyone).min(max_wait(Audience::Retries)),
        })
    }

    /// How long an attempt may be in line; [`Nanos::NEVER`] if there is no bound.
    #[inline]
    pub fn max_wait(&self, is_retry: bool) -> Nanos {
        if is_retry {
            self.retry_wait
        } else {
            self.first_try_wait
        }
    }

    /// Lets an attempt through at once if nothing is in its way. Otherwise it joins a line.
    #[inline]
    pub fn enter(&mut self, now: Nanos, waiter: Waiter, random: &mut Random) -> Option<Passage> {
        if waiter.is_retry
            && let Some(gate) = &mut self.for_retries
        {
            // Only pacers are in this gate, and they refuse no one.
            gate.enter(now, waiter, random)?;
        }
        self.enter_last(now, waiter, random)
    }

    /// Whether this alarm still stands; an earlier one may have replaced it.
    #[inline]
    pub fn on_alarm(&mut self, now: Nanos, line: LineId) -> bool {
        self.gate_of(line).on_alarm(now, line)
    }

    /// The next attempt from this line to be through both gates.
    pub fn next(
        &mut self,
        now: Nanos,
        line: LineId,
        is_open: impl Fn(Handle) -> bool,
        random: &mut Random,
    ) -> Option<(Handle, Passage)> {
        loop {
            let (waiter, passage) = self.gate_of(line).next(now, line, &is_open, random)?;
            if line.audience() == Audience::Everyone {
                return Some((waiter.call, passage));
            }
            if let Some(passage) = self.enter_last(now, waiter, random) {
                return Some((waiter.call, passage));
            }
        }
    }

    #[inline]
    pub fn on_response(&mut self, now: Nanos, who: Identity, was_retry: bool, feedback: &Feedback) {
        if was_retry && let Some(gate) = &mut self.for_retries {
            gate.on_response(now, who, feedback);
        }
        if let Some(gate) = &mut self.for_everyone {
            gate.on_response(now, who, feedback);
        }
    }

    /// A line on which the caller is to call [`Self::on_alarm`] and then [`Self::next`], and when.
    #[inline]
    pub fn take_alarm(&mut self) -> Option<(Nanos, LineId)> {
        let alarm = self
            .for_everyone
            .as_mut()
            .and_then(|gate| gate.alarms.pop());
        alarm.or_else(|| self.for_retries.as_mut()?.alarms.pop())
    }

    /// Attempts in line. Those whose calls have ended count until they reach its head.
    #[inline]
    pub fn waiting(&self) -> usize {
        let gates = [&self.for_everyone, &self.for_retries];
        gates.into_iter().flatten().map(|gate| gate.waiting).sum()
    }

    #[inline]
    fn enter_last(&mut self, now: Nanos, waiter: Waiter, random: &mut Random) -> Option<Passage> {
        match &mut self.for_everyone {
            Some(gate) => gate.enter(now, waiter, random),
            None => Some(Passage::Sent {
                in_line: now - waiter.since,
            }),
        }
    }

    #[inline]
    fn gate_of(&mut self, line: LineId) -> &mut Gate<'a> {
        let gate = match line.audience() {
            Audience::Everyone => &mut self.for_everyone,
            Audience::Retries => &mut self.for_retries,
        };
        gate.as_mut().expect("only a gate makes a line")
    }
}
