//! Following every trace from where its request entered the system.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;

use super::calls::{Attempt, Call, DEEPEST, Trace};
use super::measurements::{Dependency, Service};
use crate::logs::{Name, SpanKind, Spans};
use crate::units::Nanos;

#[derive(Default)]
pub(super) struct Measured {
    pub names: Vec<String>,
    pub services: IndexMap<Name, Service>,
    /// The calls from outside, by the service that they enter at.
    pub entries: IndexMap<Name, Dependency>,
    /// When each of those calls started.
    pub arrivals: Vec<Nanos>,
    pub spans: usize,
    pub traces: usize,
    pub health_checks: u64,
    /// Spans of messages, and of other work that no one waits for.
    pub detached: u64,
    /// Requests whose caller's span is missing, at a service that usually has a traced caller.
    pub fragments: u64,
}

struct Measurer<'a> {
    measured: Measured,
    names: &'a [String],
    /// The services that sent spans.
    traced: HashSet<Name>,
    /// The service that answers at each peer's name. A failed connect has only that name.
    behind_peers: HashMap<Name, Name>,
    usually_has_traced_caller: HashSet<Name>,
    /// A second name for each service that is called again while it waits, since a scenario can have no cycle.
    repeats: IndexMap<(Name, usize), Name>,
}

/// With an `entry`, every request to that service counts as a call from outside, and nothing above it is measured.
pub(super) fn measure(mut spans: Spans, entry: Option<Name>) -> Measured {
    let mut all = std::mem::take(&mut spans.all);
    // Exports that overlap have the same spans twice.
    all.sort_unstable_by_key(|span| (span.trace, span.start, span.id));
    all.dedup_by_key(|span| (span.trace, span.id));
    let traces = || all.chunk_by(|a, b| a.trace == b.trace).map(Trace::new);
    let names: Vec<String> = spans.names.iter().cloned().collect();
    let mut measurer = Measurer {
        measured: Measured {
            spans: all.len(),
            ..Measured::default()
        },
        names: &names,
        traced: all.iter().map(|span| span.service).collect(),
        behind_peers: HashMap::new(),
        usually_has_traced_caller: HashSet::new(),
        repeats: IndexMap::new(),
    };
    measurer.find_who_is_called(traces());
    for trace in traces() {
        measurer.add_trace(&trace, entry);
    }
    let mut measured = measurer.measured;
    measured.names = names.clone();
    let repeats = measurer.repeats.keys();
    measured.names.extend(
        repeats.map(|(name, earlier)| format!("{}-{}", names[*name as usize], earlier + 1)),
    );
    for (name, service) in &mut measured.services {
        service.replicas = spans.instances_of(*name);
    }
    measured
}

impl Measurer<'_> {
    fn find_who_is_called<'t>(&mut self, traces: impl Iterator<Item = Trace<'t>>) {
        let mut answers: BTreeMap<(Name, Name), u64> = BTreeMap::new();
        // For each service, its requests with a parent in the file, less those whose parent is missing.
        let mut with_callers: HashMap<Name, i64> = HashMap::new();
        for trace in traces {
            for (index, span) in trace
                .spans
                .iter()
                .enumerate()
                .filter(|(index, _)| trace.begins_a_request(*index))
            {
                let parent = trace.parents[index].map(|parent| &trace.spans[parent]);
                if span.parent.is_some() {
                    *with_callers.entry(span.service).or_default() +=
                        if parent.is_some() { 1 } else { -1 };
                }
                if let Some(peer) = parent
                    .filter(|own| own.kind == SpanKind::Client)
                    .and_then(|own| own.peer)
                {
                    *answers.entry((peer, span.service)).or_default() += 1;
                }
            }
        }
        let mut answers = Vec::from_iter(answers);
        answers.sort_by_key(|(_, count)| *count);
        self.behind_peers = answers.into_iter().map(|(pair, _)| pair).collect();
        self.usually_has_traced_caller = with_callers
            .into_iter()
            .filter(|(_, lead)| *lead > 0)
            .map(|(name, _)| name)
            .collect();
    }

    fn add_trace(&mut self, trace: &Trace, entry: Option<Name>) {
        self.measured.traces += 1;
        for (index, span) in trace.spans.iter().enumerate() {
            if span.kind == SpanKind::Detached {
                self.measured.detached += 1;
                continue;
            }
            let enters = match entry {
                Some(entry) => {
                    span.service == entry
                        && span.kind != SpanKind::Client
                        && trace.begins_a_request(index)
                        && !trace.is_inside_its_own_service(index)
                }
                None => trace.parents[index].is_none(),
            };
            if !enters {
                continue;
            }
            // A client span with no parent is a gateway's or a load generator's. One with a lost parent is a fragment.
            let is_a_client = span.kind == SpanKind::Client;
            // A real route may have such a name too, but that calls something.
            if span.is_health_check && trace.calls_under(index, &self.behind_peers).is_empty() {
                self.measured.health_checks += 1;
            } else if entry.is_none()
                && span.parent.is_some()
                && (self.usually_has_traced_caller.contains(&span.service)
                    || (is_a_client && !span.from_proxy))
            {
                self.measured.fragments += 1;
            } else if is_a_client {
                for call in trace.calls_under(index, &self.behind_peers) {
                    if self.traced.contains(&call.callee()) {
                        self.add_arrival(trace, &call);
                    } else {
                        // Such as a pool's test query.
                        self.measured.detached += 1;
                    }
                }
            } else {
                self.add_arrival(
                    trace,
                    &Call(vec![Attempt::seen_by_its_server(trace.spans, index)]),
                );
            }
        }
    }

    fn add_arrival(&mut self, trace: &Trace, call: &Call) {
        self.measured.arrivals.push(call.start());
        self.measured
            .entries
            .entry(call.callee())
            .or_default()
            .add(call, 0, call.last().failed);
        self.add_call(trace, call, &mut Vec::new());
    }

    /// `waiting` are the services above this call, which wait for it.
    fn add_call(&mut self, trace: &Trace, call: &Call, waiting: &mut Vec<Name>) {
        let callee = call.callee();
        self.service(callee).add_call(call);
        for attempt in &call.0 {
            let Some(index) = attempt.handled_in.filter(|_| waiting.len() < DEEPEST) else {
                if self.traced.contains(&callee) {
                    // Its span is lost, or the connect failed. Either way its own time is unknown.
                    self.service(callee).add_outcome(&attempt.seen);
                } else {
                    self.service(callee).add_request(&attempt.seen, &[]);
                }
                continue;
            };
            let request = &trace.spans[index];
            waiting.push(request.service);
            let mut calls = trace.calls_under(index, &self.behind_peers);
            // A request that succeeded and ended long before one of its calls did not wait for that call.
            let count = calls.len();
            calls.retain(|call| {
                request.failed || call.last().end - request.end <= Nanos(call.duration().0 / 2)
            });
            self.measured.detached += (count - calls.len()) as u64;
            for inner in calls.iter_mut().flat_map(|call| &mut call.0) {
                inner.callee = self.name_beneath(waiting, inner.callee);
            }
            let service = self.service(callee);
            service.is_traced = true;
            service.add_request(request, &calls);
            if !attempt.seen.failed {
                service
                    .hops
                    .add(Nanos((attempt.seen.duration() - request.duration()).0 / 2));
            }
            for inner in &calls {
                self.add_call(trace, inner, waiting);
            }
            waiting.pop();
        }
    }

    fn name_beneath(&mut self, waiting: &[Name], service: Name) -> Name {
        let next = (self.names.len() + self.repeats.len()) as Name;
        match waiting.iter().filter(|own| **own == service).count() {
            0 => service,
            earlier => *self.repeats.entry((service, earlier)).or_insert(next),
        }
    }

    fn service(&mut self, name: Name) -> &mut Service {
        self.measured.services.entry(name).or_default()
    }
}
