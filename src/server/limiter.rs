//! All of a server's limits, applied together.

use super::Settings;
use super::limit::{Charge, Counter, Limit};
use crate::engine::mix;
use crate::protocol::{Reason, Request, Response};
use crate::units::{Bucket, Keyed, Nanos, Scope, Unit};

/// One limit's counters: one for each replica and each client or key in its scope.
pub(super) struct Meter<'a> {
    pub limit: &'a Limit,
    size: u64,
    replicas: usize,
    salt: u64,
    counters: Keyed<Box<dyn Counter>>,
    /// Stands in for `counters` in the commonest case: the server's only counter is one token bucket.
    sole_bucket: Option<Bucket>,
}

impl Meter<'_> {
    #[inline]
    fn counter(&mut self, request: &Request, replica: u16) -> &mut dyn Counter {
        if let Some(bucket) = &mut self.sole_bucket {
            return bucket;
        }
        let index = self.limit.scope.index(request.who) * self.replicas + usize::from(replica);
        &mut **self.counters.get(index, || {
            self.limit.rule.counter(mix(self.salt ^ index as u64))
        })
    }

    /// What must be available for the attempt to pass.
    #[inline]
    fn needed(&self, request: &Request) -> u64 {
        let cost = request.cost.of(self.limit.unit_index);
        if self.limit.charge == Charge::After {
            cost.min(1)
        } else {
            cost
        }
    }
}

pub(super) struct Limiter<'a> {
    meters: Vec<Meter<'a>>,
    counts_rejected: bool,
    settles: bool,
}

impl<'a> Limiter<'a> {
    pub fn new(settings: &'a Settings, salt: u64) -> Self {
        let limits = || settings.limit.values();
        let meter = |(index, limit): (usize, &'a Limit)| Meter {
            limit,
            size: limit.rule.size(),
            replicas: settings.replicas.0 as usize,
            salt: mix(salt ^ index as u64),
            counters: Keyed::default(),
            sole_bucket: limit.rule.as_plain_bucket().filter(|_| {
                let is_alone = settings.limit.len() == 1
                    && settings.replicas.0 == 1
                    && limit.scope == Scope::Shared;
                is_alone
                    && limit.unit_index == Unit::REQUESTS
                    && limit.charge == Charge::Before
                    && !limit.count_rejected
            }),
        };
        Self {
            meters: limits().enumerate().map(meter).collect(),
            counts_rejected: limits().any(|limit| limit.count_rejected),
            settles: limits()
                .any(|limit| limit.charge == Charge::After || limit.rule.counts_in_progress()),
        }
    }

    /// Charges every limit and returns how long to hold the attempt, or else rejects it.
    #[inline(always)]
    pub fn admit(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
    ) -> Result<Nanos, Response> {
        match &mut self.meters[..] {
            [] => Ok(Nanos::ZERO),
            [
                Meter {
                    sole_bucket: Some(bucket),
                    limit,
                    ..
                },
            ] => {
                if !bucket.holds(now, 1) {
                    return Err(Response::bare(limit.status, Reason::Limit));
                }
                bucket.take(now, 1);
                Ok(Nanos::ZERO)
            }
            _ => self.admit_by_all(now, request, replica),
        }
    }

    fn admit_by_all(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
    ) -> Result<Nanos, Response> {
        let mut rejection: Option<Response> = None;
        for (index, meter) in self.meters.iter_mut().enumerate() {
            let needed = meter.needed(request);
            if needed == 0 || meter.counter(request, replica).admits(now, needed) {
                continue;
            }
            let reason = match meter.limit {
                limit if limit.is_permanent => Reason::Permanent,
                limit if needed > meter.size && limit.rule.refills() => Reason::TooLarge,
                _ => Reason::Limit,
            };
            // The first limit answers, unless a later one will never lift.
            let lasting = |reason| !matches!(reason, Reason::Limit);
            if rejection
                .as_ref()
                .is_none_or(|first| lasting(reason) && !lasting(first.reason()))
            {
                rejection = Some(Response::of_limit(meter.limit.status, reason, index));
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
        for meter in self
            .meters
            .iter_mut()
            .filter(|meter| meter.limit.charge == Charge::Before)
        {
            let cost = meter.needed(request);
            if cost > 0 {
                hold = hold.max(meter.counter(request, replica).charge(now, cost));
            }
        }
        hold
    }

    fn charge_rejected(&mut self, now: Nanos, request: &Request, replica: u16) {
        for meter in self
            .meters
            .iter_mut()
            .filter(|meter| meter.limit.count_rejected)
        {
            let cost = meter.needed(request);
            meter.counter(request, replica).charge_rejected(now, cost);
        }
    }

    /// An admitted attempt is leaving; it is charged for its output only if it was `served`.
    #[inline(always)]
    pub fn settle(&mut self, now: Nanos, request: &Request, replica: u16, served: bool) {
        if self.settles {
            self.settle_all(now, request, replica, served);
        }
    }

    fn settle_all(&mut self, now: Nanos, request: &Request, replica: u16, served: bool) {
        for meter in &mut self.meters {
            let cost = request.cost.of(meter.limit.unit_index);
            let charge = meter.limit.charge;
            let counter = meter.counter(request, replica);
            if charge == Charge::After && served {
                counter.charge(now, cost);
            }
            counter.release(cost);
        }
    }

    pub fn view<'v>(&'v mut self, now: Nanos, request: &'v Request, replica: u16) -> View<'v, 'a> {
        View {
            meters: &mut self.meters,
            now,
            request,
            replica,
        }
    }
}

/// The counters that one attempt meets, for working out its hints.
pub(super) struct View<'v, 'a> {
    meters: &'v mut [Meter<'a>],
    pub now: Nanos,
    request: &'v Request,
    replica: u16,
}

impl<'a> View<'_, 'a> {
    pub fn count(&self) -> usize {
        self.meters.len()
    }

    pub fn limit(&self, index: usize) -> &'a Limit {
        self.meters[index].limit
    }

    pub fn needed(&self, index: usize) -> u64 {
        self.meters[index].needed(self.request)
    }

    pub fn remaining(&mut self, index: usize) -> u64 {
        self.meters[index]
            .counter(self.request, self.replica)
            .remaining(self.now)
    }

    /// Time until a limit has `amount` left, if that can be known.
    pub fn wait_for(&mut self, index: usize, amount: u64) -> Option<Nanos> {
        let meter = &mut self.meters[index];
        let size = meter.size;
        let counter = meter.counter(self.request, self.replica);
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
