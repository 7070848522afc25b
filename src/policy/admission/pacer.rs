//! A pace at work.

use super::interface::{AdmissionControl, Audience, ControlMaker, Feedback};
use super::pace::Meter;
use crate::engine::{Random, Seed};
use crate::units::{Bucket, ChargeLog, Cost, Counter, CurrentWindow, Jitter, Nanos, Scope, Unit};

/// One counter of a `pace`, with its rate worked out and its unit looked up.
#[derive(Clone, Debug)]
pub(crate) struct Pacer {
    pub meter: Meter,
    pub unit: Unit,
    pub scope: Scope,
    /// What it charges on sending, in place of the cost that the client expects.
    pub estimate: Option<u64>,
    pub audience: Audience,
    pub max_wait: Option<Nanos>,
    pub jitter: Jitter,
}

impl Pacer {
    #[inline]
    fn charge(&self, expected: &Cost) -> u64 {
        self.estimate.unwrap_or(expected.of(self.unit))
    }

    fn counting_with(
        &self,
        counter: impl Counter + 'static,
        seed: Seed,
    ) -> Box<dyn AdmissionControl + '_> {
        let spread = (self.jitter != Jitter::NONE).then(|| {
            Box::new(Spread {
                random: seed.stream(0),
                drawn: None,
            })
        });
        Box::new(Pacing {
            pacer: self,
            counter,
            spread,
        })
    }
}

impl ControlMaker for Pacer {
    fn control(&self, seed: Seed) -> Box<dyn AdmissionControl + '_> {
        match self.meter {
            Meter::Bucket {
                rate,
                burst,
                initial,
            } => self.counting_with(Bucket::new(burst, rate, initial), seed),
            Meter::FixedWindow {
                limit,
                window,
                start,
            } => self.counting_with(CurrentWindow::new(limit, window, start, seed.salt()), seed),
            Meter::SlidingLog { limit, window } => {
                self.counting_with(ChargeLog::new(limit, window), seed)
            }
        }
    }

    fn audience(&self) -> Audience {
        self.audience
    }

    fn max_wait(&self) -> Option<Nanos> {
        self.max_wait
    }
}

struct Pacing<'a, C> {
    pacer: &'a Pacer,
    counter: C,
    /// `None` without jitter.
    spread: Option<Box<Spread>>,
}

struct Spread {
    random: Random,
    /// The gate asks about one attempt many times, and must get the same answer.
    drawn: Option<Release>,
}

#[derive(Clone, Copy)]
struct Release {
    /// When the counter has room.
    due: Nanos,
    /// The same, with jitter.
    at: Nanos,
}

impl Spread {
    fn release(&mut self, now: Nanos, due: Nanos, jitter: &Jitter) -> Nanos {
        match self.drawn {
            Some(drawn) if due == drawn.due.max(now) => drawn.at.max(now),
            _ if due == now => now,
            _ => {
                let wait = jitter.apply((due - now).as_f64(), &mut self.random);
                let at = now + Nanos::from_f64(wait);
                self.drawn = Some(Release { due, at });
                at
            }
        }
    }
}

impl<C: Counter> AdmissionControl for Pacing<'_, C> {
    fn ready_at(&mut self, now: Nanos, cost: &Cost) -> Nanos {
        let needed = self.pacer.charge(cost).min(self.pacer.meter.size());
        let due = if needed == 0 || self.counter.admits(now, needed) {
            now
        } else {
            now + self.counter.wait(now, needed).unwrap_or_default()
        };
        match &mut self.spread {
            Some(spread) => spread.release(now, due, &self.pacer.jitter),
            None => due,
        }
    }

    fn on_send(&mut self, now: Nanos, cost: &Cost) {
        self.counter.charge(now, self.pacer.charge(cost));
        if let Some(spread) = &mut self.spread {
            spread.drawn = None;
        }
    }

    /// Only a success tells the true cost, so any other attempt keeps its charge.
    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        if let Some(true_cost) = feedback.true_cost {
            let charged = self.pacer.charge(feedback.cost);
            self.counter
                .settle(now, feedback.sent, charged, true_cost.of(self.pacer.unit));
        }
    }
}
