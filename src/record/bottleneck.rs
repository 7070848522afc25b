//! Watching one trial to find what made its calls fail: which server or limit, when, and under how many retries.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::thinned::{ByCall, Times};
use crate::engine::Handle;
use crate::metrics::Section;
use crate::policy::Stop;
use crate::protocol::{Reason, Response, Status};
use crate::server::{Acceptance, Effect, ServerRules};
use crate::trial::{
    CallId, ConnectionProgress, ConnectionUse, Disturbance, Ending, Model, Note, Observer,
};
use crate::units::Nanos;

/// A server's workers are to blame if it had at least this many long waits for each failure.
const WAITS_PER_FAILURE: f64 = 0.25;
/// They are also to blame if this share of its attempts found all of them busy.
const SATURATED: f64 = 0.85;

/// But not if its work comes to less than this share of its workers' time.
const BUSY: f64 = 0.5;

/// What went wrong at a server, or in the client that calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Problem {
    /// The limit with this index rejected attempts.
    Limit(usize),
    Ban,
    /// Its queue was full, or too long for its callers.
    Workers,
    /// A fault or `error_rate`.
    Errors,
    Conflicts,
    /// It took too long, or never answered, with no queue to explain that.
    Slow,
    /// A replica was down, or its probe had taken it out.
    Down,
    /// It had `connections.max`.
    TooManyConnections,
    /// Attempts waited too long in their pool's line.
    Pool,
    /// Connects took too long.
    Connecting,
    /// The client's own breaker or throttle refused to send.
    Breaker,
    /// The calls waited too long in the client's own pacer or semaphore.
    ClientQueue,
    /// Real code gave up on the calls without sending them.
    NeverSent,
    /// The calls were still open at the horizon, and nothing had failed.
    Horizon,
}

/// One cause of failed calls in one trial.
#[derive(Clone, Debug)]
pub(crate) struct Bottleneck {
    /// The server's name in the scenario; empty for `[server]`.
    pub server: String,
    pub problem: Problem,
    /// The name of the limit, if that is the problem.
    pub limit: String,
    /// Of the calls that were lost or late.
    pub share_of_failures: f64,
    pub time: RangeInclusive<Nanos>,
    pub lasts_until_traffic_stops: bool,
    /// If it follows an outage of the whole server: when that ended.
    pub down_until: Option<Nanos>,
    /// The fault or phase that it began in or soon after.
    pub trigger: Option<Disturbance>,
    /// The attempts that were sent to the server in that time, from all groups, and those that were retries at any layer.
    pub attempts: f64,
    pub retries: f64,
    /// In that time: the connections that it accepted, and the connects that it dropped.
    pub handshakes: f64,
    pub dropped_connects: f64,
    /// The share of its workers that those handshakes need; 0 if it has no bound on workers.
    pub handshake_share: f64,
    /// How often a probe restarted one of its replicas or took one out, in that time or just before.
    pub probe_actions: u64,
    /// The commonest reason for which those calls gave up.
    pub stop: Option<Stop>,
}

/// A problem, and the index of the node that had it.
type NodeProblem = (usize, Problem);

#[derive(Default)]
struct Failures {
    /// When the workload's attempts that failed in this way were sent.
    attempts: Times,
    /// The calls whose last failure had this cause, counted by why they gave up.
    calls: Vec<(Option<Stop>, u64)>,
}

#[derive(Default)]
struct NodeLoad {
    first_tries: Times,
    retries: Times,
    /// By group: the attempts that each of its calls has caused here.
    attempts_by_call: HashMap<u16, ByCall<u8>>,
    /// When each attempt in its queue joined.
    queued: HashMap<Handle, Nanos>,
    /// When attempts joined the queue: those that waited at least `long_wait`, and all of them.
    long_waits: Times,
    waits: Times,
    /// When the attempts that took at least `long_wait` were sent.
    slow_attempts: Times,
    /// When the slow or failed attempts were sent that spent most of their time in their pool's line, and in a connect.
    stuck_in_pool: Times,
    stuck_connecting: Times,
    handshakes: Times,
    dropped_connects: Times,
    probe_actions: Times,
}

impl NodeLoad {
    /// Where most of its slow attempts spent their time.
    fn why_slow(&self, time: &RangeInclusive<Nanos>) -> Problem {
        let is_most =
            |stuck: &Times| 2.0 * stuck.count_within(time) > self.slow_attempts.count_within(time);
        if is_most(&self.stuck_connecting) {
            Problem::Connecting
        } else if is_most(&self.stuck_in_pool) {
            Problem::Pool
        } else {
            Problem::Slow
        }
    }
}

pub(crate) struct BottleneckWatch<'a> {
    model: &'a Model,
    /// For each node: the attempts that one call causes there if nothing is retried.
    attempts_without_retries: Vec<f64>,
    late_after: Option<Nanos>,
    /// A wait in a queue that uses up a good part of some caller's time.
    long_wait: Nanos,
    nodes: Vec<NodeLoad>,
    failures: IndexMap<NodeProblem, Failures>,
    last_failures: ByCall<Option<NodeProblem>>,
    /// Whether each call has spent most of its time in the client's own queue.
    held_back: ByCall<bool>,
    /// Of the attempt whose note comes next.
    connection: Option<ConnectionUse>,
}

impl<'a> BottleneckWatch<'a> {
    pub fn new(model: &'a Model) -> Self {
        let late_after = model.late_after(Section::MAIN);
        let of_policies =
            (model.layers.iter()).flat_map(|layer| [layer.policy.timeout, layer.policy.deadline]);
        let time_limits = of_policies.flatten().map(|limit| limit.0).chain(late_after);
        Self {
            model,
            attempts_without_retries: model.worst_case(&|_| 1.0),
            late_after,
            long_wait: Nanos(time_limits.min().unwrap_or(Nanos::SECOND).0 / 2),
            nodes: model.nodes.iter().map(|_| NodeLoad::default()).collect(),
            failures: IndexMap::new(),
            last_failures: ByCall::default(),
            held_back: ByCall::default(),
            connection: None,
        }
    }

    /// The causes of failed calls, the commonest first.
    pub fn finish(mut self) -> Vec<Bottleneck> {
        for node in &mut self.nodes {
            let mut never_served: Vec<Nanos> = node.queued.values().copied().collect();
            never_served.sort_unstable();
            never_served
                .into_iter()
                .for_each(|joined| node.long_waits.add(joined));
        }
        let mut by_root_cause: IndexMap<NodeProblem, Vec<&Failures>> = IndexMap::new();
        for (cause, failures) in self
            .failures
            .iter()
            .filter(|(_, failures)| !failures.calls.is_empty())
        {
            by_root_cause
                .entry(self.root_cause(*cause, failures))
                .or_default()
                .push(failures);
        }
        let calls = self.failures.values().flat_map(|failures| &failures.calls);
        let total: u64 = calls.map(|(_, count)| count).sum();
        let describe = |(cause, failures): (NodeProblem, Vec<&Failures>)| {
            self.bottleneck(cause, &failures, total)
        };
        let mut found: Vec<_> = by_root_cause.into_iter().filter_map(describe).collect();
        found.sort_by(|a, b| b.share_of_failures.total_cmp(&a.share_of_failures));
        found
    }

    /// A server that is slow or full may only be waiting for one behind it. The deepest with a long queue or slow answers is to blame.
    fn root_cause(&self, (node, problem): NodeProblem, failures: &Failures) -> NodeProblem {
        let (
            Problem::Slow
            | Problem::Workers
            | Problem::Horizon
            | Problem::Pool
            | Problem::Connecting,
            Some(time),
        ) = (problem, failures.attempts.span())
        else {
            return (node, problem);
        };
        let is_backed_up = |node: usize| {
            let load = &self.nodes[node];
            let attempts = load.first_tries.count_within(&time) + load.retries.count_within(&time);
            load.long_waits.count_within(&time) >= WAITS_PER_FAILURE * failures.attempts.count()
                || (load.waits.count_within(&time) > SATURATED * attempts
                    && self.may_be_busy(node, attempts, &time))
        };
        let is_slow = |node: usize| {
            self.nodes[node].slow_attempts.count_within(&time)
                >= WAITS_PER_FAILURE * failures.attempts.count()
        };
        let behind = self.model.nodes_from(node);
        match behind
            .into_iter()
            .rfind(|other| is_backed_up(*other) || is_slow(*other))
        {
            Some(deepest) if self.is_slower_than_its_timeout(deepest) => (deepest, Problem::Slow),
            Some(deepest) if is_backed_up(deepest) => (deepest, Problem::Workers),
            Some(deepest) if deepest != node || problem == Problem::Slow => {
                (deepest, self.nodes[deepest].why_slow(&time))
            }
            _ => (node, problem),
        }
    }

    /// False if its workers must be idle for much of `time`, so that it queues only because attempts come in bursts.
    fn may_be_busy(&self, node: usize, attempts: f64, time: &RangeInclusive<Nanos>) -> bool {
        let rules = &self.model.nodes[node].rules;
        let work = attempts * self.model.groups[0].mean_service(rules)
            + self.nodes[node].handshakes.count_within(time) * mean_handshake(rules);
        // What holds a worker for longer than its service time is not in that sum.
        let is_held_longer = (rules.dependencies.is_some() && rules.is_blocking())
            || !rules.work.slowdown.is_zero()
            || rules
                .fault
                .values()
                .any(|fault| matches!(fault.effect, Effect::Slow(_)));
        is_held_longer || work >= BUSY * all_workers(rules) * (*time.end() - *time.start()).as_f64()
    }

    /// The end of a restart of all of `node`'s replicas at once, if `time` begins in it.
    fn outage_at_start(
        &self,
        node: usize,
        time: &RangeInclusive<Nanos>,
        slack: Nanos,
    ) -> Option<Nanos> {
        let mut faults = self.model.nodes[node].rules.fault.values();
        let outage = faults.find(|fault| {
            fault.is_a_total_outage()
                && fault.from <= *time.start() + slack
                && *time.start() < fault.end()
        })?;
        Some(outage.end())
    }

    /// Whether a typical attempt would time out even with no queue, so that more workers would not help.
    fn is_slower_than_its_timeout(&self, node: usize) -> bool {
        let rules = &self.model.nodes[node].rules;
        let unqueued = 2.0 * rules.latency.mean() + self.model.groups[0].mean_service(rules);
        let callers = self.model.layers.iter().filter(|layer| layer.node == node);
        callers
            .flat_map(|layer| [layer.policy.timeout, layer.policy.deadline])
            .flatten()
            .any(|limit| limit.0.as_f64() <= unqueued)
    }

    fn bottleneck(
        &self,
        (node, problem): NodeProblem,
        failures: &[&Failures],
        total: u64,
    ) -> Option<Bottleneck> {
        let spans = failures
            .iter()
            .filter_map(|failures| failures.attempts.span());
        let time = spans.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))?;
        let calls = failures.iter().flat_map(|failures| &failures.calls);
        let duration = self.model.workload().pattern.duration();
        let slack = Nanos(duration.unwrap_or(*time.end()).0 / 20);
        let lasts_until_traffic_stops =
            duration.is_some_and(|duration| *time.end() + slack >= duration);
        // Rates are not averaged over the time in which only a backlog drains.
        let end = duration
            .filter(|duration| duration > time.start())
            .map_or(*time.end(), |duration| duration.min(*time.end()));
        let is_about_waiting = matches!(
            problem,
            Problem::Workers | Problem::Slow | Problem::Pool | Problem::Connecting
        );
        let (problem, time, down_until) = match self
            .outage_at_start(node, &time, slack)
            .filter(|_| is_about_waiting)
        {
            Some(back) if end > back + slack => (problem, back..=end, Some(back)),
            Some(_) => (Problem::Down, *time.start()..=end, None),
            None => (problem, *time.start()..=end, None),
        };
        let load = &self.nodes[node];
        let retries = load.retries.count_within(&time);
        let handshakes = load.handshakes.count_within(&time);
        let rules = &self.model.nodes[node].rules;
        // A queue fills some time after a fault begins, and a timeout is counted from before it.
        let is_near = |trigger: &Disturbance| {
            trigger.time.start <= *time.start() + slack && *time.start() <= trigger.time.end + slack
        };
        let distance = |trigger: &Disturbance| trigger.time.start.0.abs_diff(time.start().0);
        Some(Bottleneck {
            server: self.model.nodes[node].name.clone(),
            problem,
            limit: match problem {
                Problem::Limit(limit) => self.model.limit_name(node, limit).into(),
                _ => String::new(),
            },
            share_of_failures: calls.clone().map(|(_, count)| count).sum::<u64>() as f64
                / total as f64,
            lasts_until_traffic_stops,
            down_until,
            trigger: self
                .model
                .disturbances()
                .into_iter()
                .filter(is_near)
                .min_by_key(distance),
            attempts: load.first_tries.count_within(&time) + retries,
            retries,
            handshakes,
            dropped_connects: load.dropped_connects.count_within(&time),
            handshake_share: handshakes * mean_handshake(rules)
                / all_workers(rules)
                / (*time.end() - *time.start()).max(Nanos::SECOND).as_f64(),
            probe_actions: load
                .probe_actions
                .count_within(&(*time.start() - slack..=end)) as u64,
            stop: calls
                .max_by_key(|(_, count)| *count)
                .and_then(|(stop, _)| *stop),
            time,
        })
    }

    fn on_attempt(&mut self, now: Nanos, call: CallId, sent: Nanos, response: Option<&Response>) {
        let layer = &self.model.layers[usize::from(call.layer)];
        let connection = self.connection.take();
        if layer.wraps_next {
            return;
        }
        let load = &mut self.nodes[layer.node];
        let earlier = load
            .attempts_by_call
            .entry(call.group)
            .or_default()
            .get(call.number);
        if f64::from(*earlier) < self.attempts_without_retries[layer.node].max(1.0) {
            load.first_tries.add(sent);
        } else {
            load.retries.add(sent);
        }
        *earlier = earlier.saturating_add(1);
        if now - sent >= self.long_wait {
            load.slow_attempts.add(sent);
        }
        let has_no_answer = response.is_none_or(|response| response.reason() == Reason::Local);
        let waited_most = |usage: &ConnectionUse| 2 * usage.waited.0 > (now - sent).0;
        let was_held_up = |usage: &ConnectionUse| {
            (has_no_answer || now - sent >= self.long_wait) && waited_most(usage)
        };
        let waited_for = connection
            .filter(was_held_up)
            .map(|usage| match usage.progress {
                ConnectionProgress::InLine | ConnectionProgress::Sent { is_new: false, .. } => {
                    load.stuck_in_pool.add(sent);
                    Problem::Pool
                }
                ConnectionProgress::Connecting | ConnectionProgress::Sent { is_new: true, .. } => {
                    load.stuck_connecting.add(sent);
                    Problem::Connecting
                }
            });
        let problem = match response.filter(|response| {
            response.reason() == Reason::Local && response.status() == Status::REFUSED
        }) {
            Some(_) if connection.is_some() => Some(Problem::Pool),
            _ => waited_for
                .filter(|_| has_no_answer)
                .or_else(|| problem_in(response?, layer.node)),
        };
        if let Some(problem) = problem
            && call.group == 0
        {
            let cause = (layer.node, problem);
            self.failures.entry(cause).or_default().attempts.add(sent);
            *self.last_failures.get(call.number) = Some(cause);
        }
    }

    fn on_failed_call(&mut self, number: u32, started: Nanos, ending: Ending, stop: Option<Stop>) {
        let last_failure = *self.last_failures.get(number);
        let cause = match (stop, last_failure) {
            (Some(Stop::Refused), _) => (0, Problem::Breaker),
            (Some(Stop::MaxWait), _) => (0, Problem::ClientQueue),
            (_, Some(cause)) => cause,
            (Some(Stop::Custom), None) if !self.has_sent(number) => (0, Problem::NeverSent),
            _ if *self.held_back.get(number) || !self.has_sent(number) => (0, Problem::ClientQueue),
            _ if ending == Ending::Unfinished => (0, Problem::Horizon),
            _ => (0, Problem::Slow),
        };
        let failures = self.failures.entry(cause).or_default();
        if Some(cause) != last_failure {
            failures.attempts.add(started);
        }
        match failures.calls.iter_mut().find(|(own, _)| *own == stop) {
            Some((_, count)) => *count += 1,
            None => failures.calls.push((stop, 1)),
        }
    }

    fn has_sent(&mut self, number: u32) -> bool {
        *self.nodes[0]
            .attempts_by_call
            .entry(0)
            .or_default()
            .get(number)
            > 0
    }
}

fn mean_handshake(rules: &ServerRules) -> f64 {
    rules
        .connections
        .as_ref()
        .map_or(0.0, |own| own.handshake.mean())
}

/// Over all replicas; infinite if there is no bound.
fn all_workers(rules: &ServerRules) -> f64 {
    rules
        .work
        .workers
        .map_or(f64::INFINITY, |each| (each * rules.fleet.replicas) as f64)
}

/// `None` for a success, and for a failure that only passes on one from further down.
fn problem_in(response: &Response, node: usize) -> Option<Problem> {
    if response.head.origin() != node && response.head.origin() != 0 {
        return None;
    }
    Some(match response.reason() {
        Reason::Served | Reason::Dependency => return None,
        Reason::Limit | Reason::Permanent | Reason::TooLarge => {
            Problem::Limit(response.head.limit()?)
        }
        Reason::Ban => Problem::Ban,
        Reason::Overload => Problem::Workers,
        Reason::Fault => Problem::Errors,
        Reason::Down => Problem::Down,
        Reason::TooManyConnections => Problem::TooManyConnections,
        Reason::Conflict => Problem::Conflicts,
        Reason::Local if response.status() == Status::REFUSED => Problem::Breaker,
        Reason::Local | Reason::Expired => Problem::Slow,
    })
}

impl Observer for BottleneckWatch<'_> {
    fn note(&mut self, now: Nanos, note: Note) {
        match note {
            Note::Attempt {
                call,
                sent,
                response,
                detail,
                ..
            } => {
                let in_line = detail.map_or(Nanos::ZERO, |detail| detail.in_line);
                let is_the_clients = self.model.layers[usize::from(call.layer)]
                    .calling_node
                    .is_none();
                if call.group == 0 && is_the_clients && in_line > now - sent {
                    *self.held_back.get(call.number) = true;
                }
                self.on_attempt(now, call, sent, response);
            }
            Note::Call {
                call,
                started,
                ending,
                stop,
                ..
            } if call.layer == 0 => {
                if ending != Ending::Succeeded
                    || self.late_after.is_some_and(|limit| now - started > limit)
                {
                    self.on_failed_call(call.number, started, ending, stop);
                }
            }
            Note::Queue {
                node,
                attempt,
                has_joined,
                ..
            } => {
                let load = &mut self.nodes[node];
                if has_joined {
                    load.queued.insert(attempt, now);
                    load.waits.add(now);
                } else if let Some(joined) = load.queued.remove(&attempt)
                    && now - joined >= self.long_wait
                {
                    load.long_waits.add(joined);
                }
            }
            Note::Connection(usage) => self.connection = Some(usage),
            Note::Connect { node, acceptance } => match acceptance {
                Acceptance::Accepted => self.nodes[node].handshakes.add(now),
                Acceptance::Dropped => self.nodes[node].dropped_connects.add(now),
                Acceptance::Refused(_) => {}
            },
            Note::ProbeRemovedReplica { node } => self.nodes[node].probe_actions.add(now),
            Note::Call { .. } | Note::Arrival { .. } | Note::Sample { .. } => {}
        }
    }
}
