//! A server's own counters, charged with what a log says was admitted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::attempts::{FittedAttempt, FittedAttempts, LoggedAnswer};
use crate::server::{Charge, Limit};
use crate::units::{Counter, Identity, Keyed, Nanos};

/// What a limit would have answered.
pub(super) struct Prediction {
    pub rejects: bool,
    pub wait: Option<Nanos>,
    pub remaining: u64,
}

/// An admitted attempt that is still in progress.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Open {
    ends: Nanos,
    admitted: Nanos,
    counter: usize,
    cost: u64,
}

pub(super) struct CandidateReplay<'a> {
    limit: &'a Limit,
    /// A place among the log's units; `None` is requests.
    unit: Option<usize>,
    keys: u32,
    /// What the limit's clock says at the log's first attempt.
    offset: Nanos,
    counters: Keyed<Box<dyn Counter>>,
    open: BinaryHeap<Reverse<Open>>,
}

impl<'a> CandidateReplay<'a> {
    pub fn new(limit: &'a Limit, unit: Option<usize>, keys: u32, offset: Nanos) -> Self {
        Self {
            limit,
            unit,
            keys,
            offset,
            counters: Keyed::default(),
            open: BinaryHeap::new(),
        }
    }

    /// Predicts the answer, and then charges by the logged one. Attempts come in order.
    pub fn on_attempt(&mut self, attempts: &FittedAttempts, attempt: &FittedAttempt) -> Prediction {
        let now = attempt.at + self.offset;
        self.settle_until(now);
        let limit = self.limit;
        let client = attempt.entry.client;
        let index = limit.scope.index(Identity {
            client,
            key: client % self.keys,
        });
        let cost = u64::from(attempts.cost(attempt, self.unit));
        let is_charged_after = limit.charge == Charge::After;
        let needed = if is_charged_after { cost.min(1) } else { cost };
        let counter = self.counter(index);
        let rejects = !counter.admits(now, needed);
        let wait = if rejects && needed <= limit.rule.size() {
            counter.wait(now, needed)
        } else {
            None
        };

        let is_admitted = attempt.answer != LoggedAnswer::Rejected;
        let holds_a_place = is_admitted && !rejects && limit.rule.counts_in_progress();
        if is_admitted && !rejects && !is_charged_after {
            counter.charge(now, cost);
        } else if (is_admitted || limit.count_rejected)
            && !is_charged_after
            && !limit.rule.counts_in_progress()
        {
            // This stops at empty, so that one surprise leaves no debt to spoil the predictions after it.
            counter.charge_rejected(now, cost);
        }
        let remaining = counter.remaining(now);
        if holds_a_place || (is_admitted && is_charged_after) {
            self.open.push(Reverse(Open {
                ends: now + attempt.entry.elapsed,
                admitted: now,
                counter: index,
                cost,
            }));
        }
        Prediction {
            rejects,
            wait,
            remaining,
        }
    }

    fn settle_until(&mut self, now: Nanos) {
        let is_charged_after = self.limit.charge == Charge::After;
        while self
            .open
            .peek()
            .is_some_and(|Reverse(open)| open.ends <= now)
        {
            let Some(Reverse(open)) = self.open.pop() else {
                return;
            };
            let counter = self.counter(open.counter);
            counter.on_served(open.ends, open.admitted);
            if is_charged_after {
                counter.charge(open.ends, open.cost);
            } else {
                counter.release(open.cost);
            }
        }
    }

    fn counter(&mut self, index: usize) -> &mut dyn Counter {
        &mut **self.counters.get(index, || self.limit.rule.counter(0))
    }
}
