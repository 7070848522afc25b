//! What all the traces together show of each service, and of its calls to each other.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::calls::Call;
use super::figures::Times;
use super::retries::Retries;
use crate::logs::{Name, Span};
use crate::units::Nanos;

#[derive(Default)]
pub(super) struct Service {
    /// It sent spans of its own. Otherwise, only its callers' spans show it.
    pub is_traced: bool,
    pub replicas: usize,
    /// The time of each successful request, without the time in which it waited for a call.
    pub own_times: Times,
    /// The same for each that failed.
    pub own_times_of_failures: Times,
    /// For each attempt, half of the time that its caller saw and that the service did not.
    pub hops: Times,
    /// The start and the end of each request.
    busy: Vec<(Nanos, Nanos)>,
    /// Requests in which no call failed.
    requests_with_no_failed_call: u64,
    /// Those of them that failed all the same, by their status.
    own_errors: BTreeMap<u16, u64>,
    /// Over all requests: how far the time that it waited is from the sum of its calls' times, and from the longest of them.
    error_if_sequential: f64,
    error_if_parallel: f64,
    /// The durations of the calls to it that succeeded, retries included.
    pub call_times: Times,
    pub calls: u64,
    pub attempts: u64,
    pub dependencies: IndexMap<Name, Dependency>,
}

/// The calls from one service to another.
#[derive(Default)]
pub(super) struct Dependency {
    pub calls: u64,
    /// A request that fails may not get as far as this call, so only those that succeed show how often it is made.
    calls_in_successes: u64,
    /// The sum of each call's place among those of its request.
    places: u64,
    pub failed: u64,
    /// The failed calls whose request succeeded all the same.
    survived: u64,
    /// The calls that were made after a call to another service had failed.
    after_a_failure: u64,
    pub by_application: Retries,
    pub by_proxy: Retries,
}

impl Dependency {
    pub fn add(&mut self, call: &Call, place: usize, request_failed: bool) {
        self.calls += 1;
        self.calls_in_successes += u64::from(!request_failed);
        self.places += place as u64;
        self.failed += u64::from(call.last().failed);
        self.survived += u64::from(call.last().failed && !request_failed);
        let mut of_application = Vec::new();
        for beneath in call
            .0
            .chunk_by(|earlier, later| later.is_proxy_retry_of(earlier))
        {
            let spans: Vec<Span> = beneath.iter().map(|attempt| attempt.seen).collect();
            of_application.push(Span {
                start: spans[0].start,
                ..spans[spans.len() - 1]
            });
            self.by_proxy.add(&spans);
        }
        self.by_application.add(&of_application);
    }

    pub fn is_optional(&self) -> bool {
        2 * self.survived > self.failed
    }

    pub fn is_a_fallback(&self) -> bool {
        self.calls >= 3 && self.after_a_failure == self.calls
    }

    pub fn mean_place(&self) -> f64 {
        self.places as f64 / self.calls.max(1) as f64
    }
}

impl Service {
    /// Takes one request that it handled, and the `calls` that it made for it.
    pub fn add_request(&mut self, request: &Span, calls: &[Call]) {
        let (mut waited, mut until) = (Nanos::ZERO, request.start);
        for call in calls {
            let end = call.last().end.min(request.end);
            waited += end - call.start().max(until);
            until = until.max(end);
        }
        let times = if request.failed {
            &mut self.own_times_of_failures
        } else {
            &mut self.own_times
        };
        times.add(request.duration() - waited);
        self.busy.push((request.start, request.end));
        if calls.iter().all(|call| !call.last().failed) {
            self.add_outcome(request);
        }
        let durations = calls.iter().map(|call| call.duration().as_secs());
        self.error_if_sequential += (durations.clone().sum::<f64>() - waited.as_secs()).abs();
        self.error_if_parallel += (durations.fold(0.0, f64::max) - waited.as_secs()).abs();
        let first_failure = calls.iter().find(|call| call.last().failed);
        for (place, call) in calls.iter().enumerate() {
            let dependency = self.dependencies.entry(call.callee()).or_default();
            dependency.add(call, place, request.failed);
            let follows = |failed: &Call| {
                failed.callee() != call.callee() && failed.last().end <= call.start()
            };
            dependency.after_a_failure += u64::from(first_failure.is_some_and(follows));
        }
    }

    /// Takes an outcome that no dependency of its own can be blamed for.
    pub fn add_outcome(&mut self, attempt: &Span) {
        self.requests_with_no_failed_call += 1;
        if attempt.failed {
            let status = attempt
                .http_status
                .filter(|status| (400..600).contains(status));
            *self.own_errors.entry(status.unwrap_or(503)).or_default() += 1;
        }
    }

    pub fn add_call(&mut self, call: &Call) {
        self.calls += 1;
        self.attempts += call.0.len() as u64;
        if !call.last().failed {
            self.call_times.add(call.duration());
        }
    }

    pub fn requests(&self) -> usize {
        self.busy.len()
    }

    /// The share of requests that fail by themselves, and the commonest status of those.
    pub fn errors(&self) -> Option<(f64, u16)> {
        let (status, _) = self.own_errors.iter().max_by_key(|(_, count)| **count)?;
        Some((
            self.own_errors.values().sum::<u64>() as f64 / self.requests_with_no_failed_call as f64,
            *status,
        ))
    }

    pub fn calls_in_parallel(&self) -> bool {
        self.error_if_parallel < self.error_if_sequential
    }

    pub fn calls_per_request(&self, dependency: &Dependency) -> f64 {
        match dependency.calls_in_successes {
            0 => dependency.calls as f64 / self.requests().max(1) as f64,
            calls => calls as f64 / self.own_times.count().max(1) as f64,
        }
    }

    /// The most requests that it handled at once.
    pub fn peak(&self) -> usize {
        let (mut starts, mut ends): (Vec<Nanos>, Vec<Nanos>) = self.busy.iter().copied().unzip();
        starts.sort_unstable();
        ends.sort_unstable();
        let open = |(earlier, start): (usize, &Nanos)| {
            (earlier + 1).saturating_sub(ends.partition_point(|end| end <= start))
        };
        starts.iter().enumerate().map(open).max().unwrap_or(0)
    }
}
