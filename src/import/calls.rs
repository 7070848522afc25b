//! The calls that a service made while it handled one request, found in the spans of one trace.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::logs::{Name, Span, SpanKind};
use crate::units::Nanos;

/// Spans that are nested deeper than this are not followed, so that no file can overflow the stack.
pub(super) const DEEPEST: usize = 200;

/// A hedge that has lost is cancelled within this time.
const CANCEL_TIME: Nanos = Nanos(5_000_000);
/// An attempt is compared with this many of the latest calls to the same address.
const MOST_CALLS_AT_ONCE: usize = 64;

pub(super) struct Trace<'a> {
    /// In order of their starts.
    pub spans: &'a [Span],
    /// For each span, the index of its parent, if the file has that.
    pub parents: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub callee: Name,
    /// The times and the outcome as the caller saw them.
    pub seen: Span,
    /// The span in which the callee handled it, if there is one.
    pub handled_in: Option<usize>,
    /// For an attempt that a proxy made: the outermost client span above it, which is the application's one request.
    pub through_proxy: Option<usize>,
}

/// One or more attempts, in order.
pub(super) struct Call(pub Vec<Attempt>);

impl Call {
    pub fn callee(&self) -> Name {
        self.0[0].callee
    }

    pub fn start(&self) -> Nanos {
        self.0[0].seen.start
    }

    pub fn last(&self) -> &Span {
        &self.0[self.0.len() - 1].seen
    }

    pub fn duration(&self) -> Nanos {
        self.last().end - self.start()
    }
}

impl Attempt {
    /// For a request that has no client span of its own.
    pub fn seen_by_its_server(spans: &[Span], index: usize) -> Self {
        Self {
            callee: spans[index].service,
            seen: spans[index],
            handled_in: Some(index),
            through_proxy: None,
        }
    }

    pub fn is_proxy_retry_of(&self, earlier: &Self) -> bool {
        self.through_proxy.is_some() && self.through_proxy == earlier.through_proxy
    }

    /// A caller that repeats a request after successes too is in a loop. Then only a pause shows a retry.
    fn is_a_retry_of(&self, earlier: &Self, is_in_a_loop: bool) -> bool {
        let pause = if is_in_a_loop {
            Nanos::MILLISECOND
        } else {
            Nanos::ZERO
        };
        let follows_a_failure = earlier.seen.failed && earlier.seen.end + pause <= self.seen.start;
        self.is_proxy_retry_of(earlier)
            || follows_a_failure
            || (self.seen.is_resend && earlier.seen.failed)
    }

    /// Whether it was called off because `other`, a copy of it, had succeeded.
    fn lost_a_hedge_to(&self, other: &Self) -> bool {
        let (own, other) = (&self.seen, &other.seen);
        own.failed
            && own.http_status.is_none()
            && !other.failed
            && own.start < other.end
            && own.end.0.abs_diff(other.end.0) < CANCEL_TIME.0
    }
}

impl<'a> Trace<'a> {
    pub fn new(spans: &'a [Span]) -> Self {
        let by_id: HashMap<u64, usize> = spans
            .iter()
            .zip(0..)
            .map(|(span, index)| (span.id, index))
            .collect();
        let parents: Vec<_> = spans
            .iter()
            .map(|span| by_id.get(&span.parent?).copied())
            .collect();
        let mut children = vec![Vec::new(); spans.len()];
        for (child, parent) in parents.iter().enumerate() {
            if let Some(parent) = parent {
                children[*parent].push(child);
            }
        }
        Self {
            spans,
            parents,
            children,
        }
    }

    /// The calls under the span at `index`, in order. `services` gives the traced service behind a peer's name.
    pub fn calls_under(&self, index: usize, services: &HashMap<Name, Name>) -> Vec<Call> {
        let mut attempts = Vec::new();
        self.add_attempts(index, 0, &mut attempts);
        attempts.sort_by_key(|attempt| attempt.seen.start);
        let mut by_address: IndexMap<(Name, u64), Vec<Attempt>> = IndexMap::new();
        for mut attempt in attempts {
            if attempt.handled_in.is_none() {
                attempt.callee = *services.get(&attempt.callee).unwrap_or(&attempt.callee);
            }
            by_address
                .entry((attempt.callee, attempt.seen.target))
                .or_default()
                .push(attempt);
        }
        let mut calls: Vec<Call> = by_address
            .values()
            .flat_map(|attempts| calls_of(attempts))
            .collect();
        calls.sort_by_key(Call::start);
        calls
    }

    /// Whether a span above the one at `index` belongs to the same service.
    pub fn is_inside_its_own_service(&self, index: usize) -> bool {
        let mut above = std::iter::successors(self.parents[index], |parent| self.parents[*parent])
            .take(DEEPEST);
        above.any(|other| self.spans[other].service == self.spans[index].service)
    }

    /// Whether the span at `index` is where a service begins to handle a request.
    pub fn begins_a_request(&self, index: usize) -> bool {
        let span = &self.spans[index];
        self.parents[index].is_none_or(|parent| {
            let parent = &self.spans[parent];
            // A sidecar's hop to its own application is not a call.
            let calls_itself = span.kind == SpanKind::Server
                && parent.kind == SpanKind::Client
                && !parent.from_proxy;
            span.service != parent.service || calls_itself
        })
    }

    fn add_attempts(&self, index: usize, depth: usize, attempts: &mut Vec<Attempt>) {
        let span = self.spans[index];
        let first_inner = attempts.len();
        let mut handlers = Vec::new();
        let mut holds_a_server = false;
        for &child in &self.children[index] {
            if self.spans[child].kind == SpanKind::Detached || depth == DEEPEST {
                continue;
            }
            if self.begins_a_request(child) {
                handlers.push(Attempt::seen_by_its_server(self.spans, child));
            } else {
                holds_a_server |= self.spans[child].kind == SpanKind::Server;
                self.add_attempts(child, depth + 1, attempts);
            }
        }
        if span.kind != SpanKind::Client || holds_a_server {
            attempts.extend(handlers);
        } else if !handlers.is_empty() {
            // Any client spans inside it were steps such as a connect.
            attempts.truncate(first_inner);
            if handlers
                .iter()
                .all(|handler| handler.callee == handlers[0].callee)
            {
                attempts.extend(attempts_in_client_span(index, span, handlers));
            } else {
                // A gateway that sent no spans has called several services.
                attempts.extend(handlers);
            }
        } else if attempts.len() > first_inner {
            // An SDK's span around those of its HTTP library, or an application's around those of its sidecar.
            for inner in &mut attempts[first_inner..] {
                inner.through_proxy = inner.through_proxy.map(|_| index);
            }
        } else if let Some(callee) = span.peer {
            attempts.push(Attempt {
                callee,
                seen: span,
                handled_in: None,
                through_proxy: span.from_proxy.then_some(index),
            });
        }
    }
}

/// `attempts` are those to one address, in order.
fn calls_of(attempts: &[Attempt]) -> Vec<Call> {
    let is_in_a_loop = attempts
        .iter()
        .filter(|attempt| !attempt.seen.failed)
        .count()
        > 1;
    let mut calls: Vec<Call> = Vec::new();
    for (place, attempt) in attempts.iter().enumerate() {
        let mut near = attempts[place.saturating_sub(2)..].iter().take(5);
        if near.any(|other| attempt.lost_a_hedge_to(other)) {
            continue;
        }
        let mut latest = calls.iter_mut().rev().take(MOST_CALLS_AT_ONCE);
        match latest.find(|call| attempt.is_a_retry_of(&call.0[call.0.len() - 1], is_in_a_loop)) {
            Some(call) => call.0.push(*attempt),
            None => calls.push(Call(vec![*attempt])),
        }
    }
    calls
}

/// Several `handlers` under one client span are retries by a proxy in between, which the client did not see.
fn attempts_in_client_span(index: usize, client: Span, mut handlers: Vec<Attempt>) -> Vec<Attempt> {
    let is_through_proxy = client.from_proxy || handlers.len() > 1;
    // The callee's clock may be off, so only the times between its own spans count.
    let (first, last) = (handlers[0].seen.start, handlers.len() - 1);
    for (place, attempt) in handlers.iter_mut().enumerate() {
        let own = attempt.seen;
        let start = (client.start + (own.start - first)).min(client.end);
        attempt.seen = Span { start, ..client };
        attempt.through_proxy = is_through_proxy.then_some(index);
        if place < last {
            attempt.seen.end = (start + own.duration()).min(client.end);
            attempt.seen.failed = true;
            attempt.seen.http_status = own.http_status;
        }
    }
    handlers
}
