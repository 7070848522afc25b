//! All of a server's limits, applied together.

use std::mem;

use indexmap::IndexMap;

use super::limit::{Charge, Limit};
use crate::engine::mix;
use crate::protocol::{Head, Reason, Request};
use crate::settings::write;
use crate::units::{Bucket, Counter, Identity, Keyed, Nanos, Scope, Unit};

/// One limit's counters: one for each replica and each client or key in its scope.
pub(super) struct LimitCounters<'a> {
    pub limit: &'a Limit,
    size: u64,
    replicas: usize,
    salt: u64,
    counters: Keyed<Box<dyn Counter>>,
    /// Replaces `counters` in the commonest case: the server's only counter is one token bucket.
    sole_bucket: Option<Bucket>,
    /// The attempts that it has answered with a rejection.
    rejected: u64,
    /// What was admitted before this was charged to counters that a change has replaced.
    since: Nanos,
}

impl LimitCounters<'_> {
    #[inline]
    fn counter(&mut self, who: Identity, replica: u16) -> &mut dyn Counter {
        if let Some(bucket) = &mut self.sole_bucket {
            return bucket;
        }
        let index = self.limit.scope.index(who) * self.replicas + usize::from(replica);
        &mut **self.counters.get(index, || {
            self.limit.rule.counter(mix(self.salt ^ index as u64))
        })
    }

    /// What must be available for the attempt to pass.
    #[inline]
    fn needed(&self, request: &Request) -> u64 {
        self.limit.needed_for(request.cost)
    }
}

pub(super) struct Limiter<'a> {
    limits: Vec<LimitCounters<'a>>,
    counts_rejected: bool,
    settles: bool,
}

impl<'a> Limiter<'a> {
    pub fn new(limits: &'a IndexMap<String, Limit>, replicas: u64, salt: u64) -> Self {
        let is_sole_counter = |limit: &Limit| {
            limits.len() == 1 && replicas == 1 && !limit.is_off && limit.scope == Scope::Shared
        };
        let counts_admitted_requests = |limit: &Limit| {
            limit.unit_index == Unit::REQUESTS
                && limit.charge == Charge::Before
                && !limit.count_rejected
        };
        let counters = |(index, limit): (usize, &'a Limit)| LimitCounters {
            limit,
            size: limit.rule.size(),
            replicas: replicas as usize,
            salt: mix(salt ^ index as u64),
            counters: Keyed::default(),
            rejected: 0,
            since: Nanos::ZERO,
            sole_bucket: limit
                .rule
                .as_plain_bucket()
                .filter(|_| is_sole_counter(limit) && counts_admitted_requests(limit)),
        };
        Self {
            limits: limits.values().enumerate().map(counters).collect(),
            counts_rejected: limits.values().any(|limit| limit.count_rejected),
            settles: limits
                .values()
                .any(|limit| limit.charge != Charge::Before || limit.rule.counts_in_progress()),
        }
    }

    /// Goes on with the same names under new settings. A limit that differs starts afresh.
    pub fn change(&mut self, now: Nanos, mut next: Self) {
        for (old, new) in self.limits.iter_mut().zip(&mut next.limits) {
            if old.limit.is_off == new.limit.is_off && write(old.limit) == write(new.limit) {
                mem::swap(old, new);
            } else {
                new.since = now;
                new.rejected = old.rejected;
            }
        }
        *self = next;
    }

    /// Charges every limit and returns how long to hold the attempt, or else rejects it.
    #[inline(always)]
    pub fn admit(&mut self, now: Nanos, request: &Request, replica: u16) -> Result<Nanos, Head> {
        match &mut self.limits[..] {
            [] => Ok(Nanos::ZERO),
            [
                LimitCounters {
                    sole_bucket: Some(bucket),
                    limit,
                    rejected,
                    ..
                },
            ] => {
                if !bucket.holds(now, 1) {
                    *rejected += 1;
                    return Err(Head::new(limit.status(), Reason::Limit));
                }
                bucket.take(now, 1);
                Ok(Nanos::ZERO)
            }
            _ => self.admit_and_count(now, request, replica),
        }
    }

    /// What each limit has rejected, in order. An attempt counts for the one limit that answered it.
    pub fn rejections(&self) -> Vec<u64> {
        self.limits
            .iter()
            .map(|counters| counters.rejected)
            .collect()
    }

    /// What the limit with this `index` has left for `who`, at the replica that has least.
    pub fn least_left(&mut self, now: Nanos, index: usize, who: Identity) -> u64 {
        let counters = &mut self.limits[index];
        let replicas = 0..counters.replicas as u16;
        replicas
            .map(|replica| counters.counter(who, replica).remaining(now))
            .min()
            .unwrap_or(0)
    }

    fn admit_and_count(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
    ) -> Result<Nanos, Head> {
        let outcome = self.admit_uncounted(now, request, replica);
        if let Some(index) = outcome.err().and_then(Head::limit) {
            self.limits[index].rejected += 1;
        }
        outcome
    }

    /// Like [`Self::admit`], for an attempt that something else answers.
    pub fn admit_uncounted(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
    ) -> Result<Nanos, Head> {
        let mut rejection: Option<Head> = None;
        for (index, counters) in self.limits.iter_mut().enumerate() {
            let needed = counters.needed(request);
            if needed == 0 || counters.counter(request.who, replica).admits(now, needed) {
                continue;
            }
            let reason = match counters.limit {
                limit if limit.is_permanent => Reason::Permanent,
                limit if needed > counters.size && limit.rule.refills() => Reason::TooLarge,
                _ => Reason::Limit,
            };
            // The first limit answers, unless a later one will never lift.
            let lasting = |reason| !matches!(reason, Reason::Limit);
            if rejection
                .as_ref()
                .is_none_or(|first| lasting(reason) && !lasting(first.reason()))
            {
                rejection = Some(Head::of_limit(counters.limit.status(), reason, index));
            }
        }
        match rejection {
            None => Ok(self.charge(now, request, replica)),
            Some(rejection) => {
                if self.counts_rejected {
                    self.charge_rejected(now, request, replica);
                }
                Err(rejection)
            }
        }
    }

    #[inline]
    fn charge(&mut self, now: Nanos, request: &Request, replica: u16) -> Nanos {
        let mut hold = Nanos::ZERO;
        for counters in self
            .limits
            .iter_mut()
            .filter(|counters| counters.limit.charge != Charge::After)
        {
            let cost = counters.needed(request);
            if cost > 0 {
                hold = hold.max(counters.counter(request.who, replica).charge(now, cost));
            }
        }
        hold
    }

    fn charge_rejected(&mut self, now: Nanos, request: &Request, replica: u16) {
        for counters in self
            .limits
            .iter_mut()
            .filter(|counters| counters.limit.count_rejected)
        {
            let cost = counters.needed(request);
            counters
                .counter(request.who, replica)
                .charge_rejected(now, cost);
        }
    }

    /// An attempt that was admitted at `admitted_at` is leaving. It owes its true cost only if it was `served`.
    #[inline(always)]
    pub fn settle(
        &mut self,
        now: Nanos,
        admitted_at: Nanos,
        request: &Request,
        replica: u16,
        served: bool,
    ) {
        if self.settles {
            self.settle_all(now, admitted_at, request, replica, served);
        }
    }

    fn settle_all(
        &mut self,
        now: Nanos,
        admitted_at: Nanos,
        request: &Request,
        replica: u16,
        served: bool,
    ) {
        for counters in &mut self.limits {
            let limit = counters.limit;
            if limit.is_off || admitted_at < counters.since {
                continue;
            }
            let cost = request.cost.of(limit.unit_index);
            let counter = counters.counter(request.who, replica);
            if served {
                counter.on_served(now, admitted_at);
            }
            match limit.charge {
                Charge::Before => counter.release(cost),
                Charge::After if served => {
                    counter.charge(now, cost);
                }
                Charge::After => {}
                Charge::Reserve => {
                    let owed = if served { cost } else { 0 };
                    counter.settle(now, admitted_at, limit.needed_for(request.cost), owed);
                }
            }
        }
    }

    pub fn view<'v>(
        &'v mut self,
        now: Nanos,
        request: &'v Request,
        replica: u16,
    ) -> LimitsView<'v, 'a> {
        LimitsView {
            limits: &mut self.limits,
            now,
            request,
            replica,
        }
    }
}

/// The counters that one attempt meets, for working out its hints.
pub(super) struct LimitsView<'v, 'a> {
    limits: &'v mut [LimitCounters<'a>],
    pub now: Nanos,
    request: &'v Request<'v>,
    replica: u16,
}

impl<'a> LimitsView<'_, 'a> {
    pub fn count(&self) -> usize {
        self.limits.len()
    }

    pub fn limit(&self, index: usize) -> &'a Limit {
        self.limits[index].limit
    }

    pub fn needed(&self, index: usize) -> u64 {
        self.limits[index].needed(self.request)
    }

    pub fn remaining(&mut self, index: usize) -> u64 {
        self.limits[index]
            .counter(self.request.who, self.replica)
            .remaining(self.now)
    }

    /// Time until a limit has `amount` left, if that can be known.
    pub fn wait_for(&mut self, index: usize, amount: u64) -> Option<Nanos> {
        let counters = &mut self.limits[index];
        let size = counters.size;
        let counter = counters.counter(self.request.who, self.replica);
        if amount == 0 || counter.admits(self.now, amount) {
            return Some(Nanos::ZERO);
        }
        if amount > size {
            None
        } else {
            counter.wait(self.now, amount)
        }
    }

    /// Time until the attempt would pass every limit, if that can be known.
    pub fn wait(&mut self) -> Option<Nanos> {
        (0..self.count()).try_fold(Nanos::ZERO, |longest, index| {
            Some(longest.max(self.wait_for(index, self.needed(index))?))
        })
    }
}
