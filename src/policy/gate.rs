//! The lines in which attempts wait for a policy's admission controls, such as a pacer or a semaphore.
//!
//! There is a level of lines for each scope in use, narrowest first. An attempt at the head of its
//! client's line keeps that place while it waits in the next wider one. It is charged to every control
//! at the instant it is sent, so no bucket is spent early and no client holds up the others.

use std::sync::Arc;

use super::admission::{AdmissionControl, Audience, ControlMaker, Feedback};
use crate::engine::{Fifo, Handle, Random, Seed};
use crate::units::{Cost, Identity, Keyed, Nanos, Scope};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiter {
    pub call: Handle,
    pub who: Identity,
    pub cost: Cost,
    pub is_retry: bool,
    /// When it was ready to be sent.
    pub since: Nanos,
    /// It is in line no later than this.
    pub until: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passage {
    Sent { in_line: Nanos },
    Refused,
}

/// The level in the low 2 bits, the audience in the next, and the line's index within that level in the other 29.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LineId(pub u32);

impl LineId {
    fn new(level: usize, audience: Audience, index: usize) -> Self {
        Self((index << 3 | usize::from(audience == Audience::Retries) << 2 | level) as u32)
    }

    fn level(self) -> usize {
        self.0 as usize & 0b11
    }

    pub(super) fn audience(self) -> Audience {
        if self.0 & 0b100 == 0 {
            Audience::Everyone
        } else {
            Audience::Retries
        }
    }

    fn index(self) -> usize {
        self.0 as usize >> 3
    }
}

struct WaitingLine<'a> {
    controls: Vec<Box<dyn AdmissionControl + 'a>>,
    waiting: Fifo<Waiter>,
    /// The head of this line is also waiting in a wider one.
    promoted: bool,
    alarm: Nanos,
}

impl WaitingLine<'_> {
    #[inline]
    fn ready_at(&mut self, now: Nanos, cost: &Cost) -> Nanos {
        self.controls.iter_mut().fold(now, |latest, control| {
            latest.max(control.ready_at(now, cost))
        })
    }
}

struct ScopeLevel<'a> {
    scope: Scope,
    makers: Vec<&'a dyn ControlMaker>,
    lines: Keyed<WaitingLine<'a>>,
}

pub(super) struct Gate<'a> {
    audience: Audience,
    seed: Seed,
    levels: Vec<ScopeLevel<'a>>,
    /// Attempts in line. Those whose calls have ended count until they reach its head.
    pub waiting: usize,
    /// Lines on which the caller is to call [`Self::on_alarm`] and then [`Self::next`], and when.
    pub alarms: Fifo<(Nanos, LineId)>,
}

impl<'a> Gate<'a> {
    /// `None` if there are no controls for this `audience`.
    pub fn new(
        controls: &'a [(Scope, Arc<dyn ControlMaker>)],
        audience: Audience,
        seed: Seed,
    ) -> Option<Self> {
        let level = |scope| {
            let makers: Vec<_> = controls
                .iter()
                .filter(|control| control.0 == scope && control.1.audience() == audience)
                .map(|control| &*control.1)
                .collect();
            (!makers.is_empty()).then(|| ScopeLevel {
                scope,
                makers,
                lines: Keyed::default(),
            })
        };
        let levels: Vec<_> = [Scope::Client, Scope::Key, Scope::Shared]
            .into_iter()
            .filter_map(level)
            .collect();
        (!levels.is_empty()).then(|| Self {
            audience,
            seed,
            levels,
            waiting: 0,
            alarms: Fifo::default(),
        })
    }

    /// Lets an attempt through at once if nothing is in its way. Otherwise it joins the line.
    pub fn enter(&mut self, now: Nanos, waiter: Waiter, random: &mut Random) -> Option<Passage> {
        let clear = (0..self.levels.len()).all(|level| {
            let line = self.line(self.id(level, waiter.who));
            line.waiting.is_empty() && line.ready_at(now, &waiter.cost) == now
        });
        if clear {
            return Some(self.pass(now, &waiter, random));
        }
        self.waiting += 1;
        self.join(now, 0, waiter);
        None
    }

    /// Whether this alarm still stands; an earlier one may have replaced it.
    #[inline]
    pub fn on_alarm(&mut self, now: Nanos, id: LineId) -> bool {
        let line = self.line(id);
        let stands = line.alarm == now;
        if stands {
            line.alarm = Nanos::NEVER;
        }
        stands
    }

    /// The next attempt to leave the gate from this line. It drops those whose calls are no longer `open`, or
    /// that have waited too long.
    pub fn next(
        &mut self,
        now: Nanos,
        id: LineId,
        open: impl Fn(Handle) -> bool,
        random: &mut Random,
    ) -> Option<(Waiter, Passage)> {
        let level = id.level();
        loop {
            let line = self.line(id);
            let head = *line.waiting.front().filter(|_| !line.promoted)?;
            let ready = line.ready_at(now, &head.cost);
            if !open(head.call) || now > head.until {
                self.step_out(now, level, &head, false);
            } else if ready > now {
                self.set_alarm(id, ready);
                return None;
            } else if level + 1 < self.levels.len() {
                self.line(id).promoted = true;
                self.join(now, level + 1, head);
            } else {
                // A narrower control may have closed again while the attempt waited here.
                let clear = (0..level).all(|lower| {
                    self.line(self.id(lower, head.who))
                        .ready_at(now, &head.cost)
                        == now
                });
                self.step_out(now, level, &head, clear);
                if clear {
                    return Some((head, self.pass(now, &head, random)));
                }
            }
        }
    }

    pub fn on_response(&mut self, now: Nanos, who: Identity, feedback: &Feedback) {
        for level in 0..self.levels.len() {
            let id = self.id(level, who);
            self.line(id)
                .controls
                .iter_mut()
                .for_each(|control| control.on_response(now, feedback));
            self.watch_head(now, id);
        }
    }

    #[inline(always)]
    fn id(&self, level: usize, who: Identity) -> LineId {
        LineId::new(level, self.audience, self.levels[level].scope.index(who))
    }

    #[inline(always)]
    fn line(&mut self, id: LineId) -> &mut WaitingLine<'a> {
        let ScopeLevel { makers, lines, .. } = &mut self.levels[id.level()];
        let seed = &self.seed;
        lines.get(id.index(), || {
            let seed = seed.numbered(id.0.into());
            let controls = makers.iter().zip(0..);
            WaitingLine {
                controls: controls
                    .map(|(maker, place)| maker.control(seed.numbered(place)))
                    .collect(),
                waiting: Fifo::default(),
                promoted: false,
                alarm: Nanos::NEVER,
            }
        })
    }

    #[inline]
    fn join(&mut self, now: Nanos, level: usize, waiter: Waiter) {
        let id = self.id(level, waiter.who);
        let waiting = &mut self.line(id).waiting;
        waiting.push(waiter);
        if waiting.len() == 1 {
            self.watch_head(now, id);
        }
    }

    /// Takes `head` out of its line at `level`. It leaves the narrower lines too if it is `done`,
    /// and otherwise goes back to the head of the narrowest.
    #[inline]
    fn step_out(&mut self, now: Nanos, level: usize, head: &Waiter, done: bool) {
        self.line(self.id(level, head.who)).waiting.pop();
        if done || level == 0 {
            self.waiting -= 1;
        }
        for lower in 0..level {
            let id = self.id(lower, head.who);
            let line = self.line(id);
            line.promoted = false;
            if done || lower > 0 {
                line.waiting.pop();
            }
            if !line.waiting.is_empty() {
                self.set_alarm(id, now);
            }
        }
    }

    #[inline]
    fn watch_head(&mut self, now: Nanos, id: LineId) {
        let line = self.line(id);
        if let Some(head) = line.waiting.front().copied().filter(|_| !line.promoted) {
            let ready = line.ready_at(now, &head.cost);
            self.set_alarm(id, ready);
        }
    }

    #[inline(always)]
    fn set_alarm(&mut self, id: LineId, at: Nanos) {
        let line = self.line(id);
        if at < line.alarm {
            line.alarm = at;
            self.alarms.push((at, id));
        }
    }

    #[inline]
    fn pass(&mut self, now: Nanos, waiter: &Waiter, random: &mut Random) -> Passage {
        let levels = 0..self.levels.len();
        for level in levels.clone() {
            let line = self.line(self.id(level, waiter.who));
            if line
                .controls
                .iter_mut()
                .any(|control| control.refuses(now, waiter.is_retry, random))
            {
                return Passage::Refused;
            }
        }
        for level in levels {
            let line = self.line(self.id(level, waiter.who));
            line.controls
                .iter_mut()
                .for_each(|control| control.on_send(now, &waiter.cost));
        }
        Passage::Sent {
            in_line: now - waiter.since,
        }
    }
}
