//! A running server, and a job's way through it.

mod accepting;
mod answering;
mod probing;
mod timer;
mod totals;

pub(crate) use accepting::Acceptance;
pub(crate) use timer::FleetChange;
pub(crate) use totals::Totals;

use super::ban::Bans;
use super::cache::Cache;
use super::connections::ConnectionCounts;
use super::fault::{ActiveFaults, Effect};
use super::fleet::Fleet;

use super::hint_values::Hinter;
use super::job::{Job, JobKind, JobStage, Step};
use super::limiter::Limiter;
use super::probe::ProbeRecord;
use super::queue::Depth;
use super::ranked_line::Worth;
use super::rules::ServerRules;

use crate::engine::{Handle, Random, Seed};
use crate::protocol::{Head, Reason, Request, Response, Status};
use crate::units::{Cost, Nanos, TimingNoise};

pub(crate) struct Server<'a> {
    /// The rules as written, and those in force.
    first_rules: &'a ServerRules,
    rules: &'a ServerRules,
    changes_made: usize,
    /// Its place among the model's nodes, with which it marks its answers.
    node: u8,
    fleet: Fleet<'a>,
    cache: Option<Cache<'a>>,
    salt: u64,
    next_timer: Nanos,
    faults: ActiveFaults<'a>,
    /// Whether a fault is active, or a probe may have taken a replica out.
    may_be_troubled: bool,
    /// By replica; empty without a probe.
    probes: Vec<ProbeRecord>,
    connections: ConnectionCounts,
    bans: Option<Bans<'a>>,
    limiter: Limiter<'a>,
    hinter: Hinter<'a>,
    depth: Depth,
    worked: Nanos,
    /// On a `conflict` server, the number of writes so far.
    version: u32,
    service_times: Random,
    /// `None` unless it has `connections`, since a stream takes time to make.
    handshake_times: Option<Box<Random>>,
    noise: TimingNoise,
    luck: Random,
}

impl<'a> Server<'a> {
    /// `epoch` is the wall-clock time at time zero, for hints that name a date. Utilisation is measured up
    /// to `measured_until`, or else until the last work ends.
    pub fn new(
        rules: &'a ServerRules,
        node: u8,
        seed: Seed,
        epoch: Nanos,
        measured_until: Option<Nanos>,
        noise: TimingNoise,
    ) -> Self {
        let is_measured = rules.work.workers.is_some() || rules.changes_size();
        let until = measured_until
            .filter(|_| is_measured)
            .unwrap_or(Nanos::NEVER);
        let mut server = Self {
            first_rules: rules,
            rules,
            changes_made: 0,
            node,
            fleet: Fleet::new(rules, until),
            cache: rules
                .cache()
                .map(|cache| Cache::warm(cache, seed.part("cache"))),
            salt: seed.salt(),
            next_timer: Nanos::ZERO,
            faults: ActiveFaults::new(&rules.fault),
            may_be_troubled: false,
            probes: rules.fleet.probe.as_ref().map_or(Vec::new(), |_| {
                vec![ProbeRecord::default(); rules.most_replicas() as usize]
            }),
            connections: ConnectionCounts::default(),
            bans: rules.ban.as_ref().map(Bans::new),
            limiter: Limiter::new(&rules.limit, rules.most_replicas(), seed.salt()),
            hinter: Hinter::new(rules, epoch, seed.stream(0)),
            depth: Depth::default(),
            worked: Nanos::ZERO,
            version: 0,
            service_times: seed.stream(1),
            handshake_times: rules.connections.as_ref().map(|_| Box::new(seed.stream(3))),
            noise,
            luck: seed.stream(2),
        };
        server.on_timer(Nanos::ZERO);
        server
    }

    /// Those in force.
    #[inline(always)]
    pub fn rules(&self) -> &'a ServerRules {
        self.rules
    }

    pub fn changes_made(&self) -> usize {
        self.changes_made
    }

    #[inline(always)]
    pub fn cache(&mut self) -> Option<&mut Cache<'a>> {
        self.cache.as_mut()
    }

    /// The whole life of an attempt, for a server that [`ServerRules::answers_on_arrival`].
    #[inline(always)]
    pub fn answer_at_once(&mut self, now: Nanos, request: &Request, wants_hints: bool) -> Response {
        let replica = self.fleet.route(now, request, &mut self.luck);
        let answer = match self.screen(now, request, replica) {
            Ok(_) => {
                self.limiter.settle(now, now, request, replica, true);
                self.outcome()
            }
            Err(rejection) => rejection,
        };
        self.respond(now, request, replica, answer, wants_hints)
    }

    /// The first round trip against a `conflict` server: the version for [`Job::new`].
    pub fn read_version(&self) -> u32 {
        self.version
    }

    /// `ticket` comes back from [`Self::next_in_line`] if the job has to queue.
    #[inline(always)]
    pub fn arrive(&mut self, now: Nanos, ticket: Handle, job: &mut Job, request: &Request) -> Step {
        job.replica = self.fleet.route(now, request, &mut self.luck);
        self.reach_replica(now, ticket, job, request)
    }

    #[inline(always)]
    fn reach_replica(
        &mut self,
        now: Nanos,
        ticket: Handle,
        job: &mut Job,
        request: &Request,
    ) -> Step {
        if self.may_be_troubled
            && let Some(step) = self.meet_faults(now, job, request)
        {
            return step;
        }
        match self.screen(now, request, job.replica) {
            Ok(hold) => {
                job.admitted_at = now;
                if !hold.is_zero() {
                    job.stage = JobStage::Held;
                    self.hold(job.replica);
                    return Step::HoldUntil(now + hold);
                }
            }
            Err(rejection) if self.rules.work.rejection_cost.is_zero() => {
                return Step::Answer(self.answer(now, job, request, rejection));
            }
            Err(rejection) => job.rejection = Some(rejection),
        }
        self.enqueue(now, ticket, job, request)
    }

    /// Goes on after a [`Step::HoldUntil`] or a [`Step::Displace`].
    pub fn resume(&mut self, now: Nanos, ticket: Handle, job: &mut Job, request: &Request) -> Step {
        let stage = std::mem::replace(&mut job.stage, JobStage::UNSERVED);
        if stage != JobStage::UNSERVED {
            self.let_go(job.replica);
        }
        match stage {
            JobStage::Paused {
                keeps_replica: false,
            } => self.arrive(now, ticket, job, request),
            JobStage::Paused {
                keeps_replica: true,
            } => self.reach_own_replica(now, ticket, job, request),
            _ => self.enqueue(now, ticket, job, request),
        }
    }

    /// The client of a job has stopped waiting for it.
    #[inline]
    pub fn on_abandoned(&mut self, now: Nanos, job: &mut Job, timed_out: bool) {
        job.is_abandoned = true;
        if timed_out {
            self.fleet.on_outcome(now, job.replica, true);
        }
    }

    /// The same for a job that this replica has dropped.
    pub fn on_dropped_abandoned(&mut self, now: Nanos, replica: u16, timed_out: bool) {
        self.let_go(replica);
        if timed_out {
            self.fleet.on_outcome(now, replica, true);
        }
    }

    /// The job that a free worker takes next. Pass it to [`Self::start`].
    #[inline(always)]
    pub fn next_in_line(&mut self, now: Nanos, replica: u16) -> Option<Handle> {
        let replica = &mut self.fleet.replicas[usize::from(replica)];
        if !replica.has_free_worker() {
            return None;
        }
        let ticket = replica.pop(self.rules.work.queue.order)?;
        self.depth.change(now, -1);
        Some(ticket)
    }

    /// Gives the job a worker, unless it has waited too long.
    #[inline(always)]
    pub fn start(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Step {
        if self.rules.work.respect_deadline && now >= request.expires {
            job.stage = JobStage::UNSERVED;
            let expired = Head::new(Status::GATEWAY_TIMEOUT, Reason::Expired);
            return Step::Answer(self.leave(now, job, request, expired));
        }
        if self.rules.work.queue.codel.is_some() && self.is_shed_by_codel(now, job) {
            job.stage = JobStage::UNSERVED;
            return Step::Answer(self.overloaded(now, job, request));
        }
        job.stage = JobStage::Serving { since: now };
        let replica = &mut self.fleet.replicas[usize::from(job.replica)];
        replica.busy += 1;
        let busy = replica.busy;
        let owed = std::mem::take(&mut replica.owed);
        self.fleet.utilization.on_worker_taken(now);
        self.fleet.on_load(job.replica);
        let time = match job.rejection {
            Some(_) => self.rules.work.rejection_cost,
            None if job.is_a_request() => self.service_time(job.replica, busy, request.cost),
            None => self.handshake_or_probe_time(job),
        };
        Step::ServeUntil(now + owed + time)
    }

    /// Whether a job whose service time is over goes on to the server's dependencies.
    #[inline]
    pub fn needs_dependencies(&self, job: &Job) -> bool {
        job.is_admitted() && self.rules.dependencies.is_some()
    }

    /// Frees the worker of a job that goes on to wait for dependencies.
    pub fn suspend(&mut self, now: Nanos, job: &mut Job) {
        let JobStage::Serving { since } = job.stage else {
            unreachable!("only a job in service calls dependencies");
        };
        job.stage = JobStage::Suspended {
            worked: now - since,
        };
        self.worked += now - since;
        self.fleet.replicas[usize::from(job.replica)].busy -= 1;
        self.fleet.utilization.on_worker_freed(now);
        self.hold(job.replica);
    }

    /// Gives back whatever the job holds.
    #[inline(always)]
    pub fn release(&mut self, now: Nanos, job: &mut Job, request: &Request) {
        let replica = &mut self.fleet.replicas[usize::from(job.replica)];
        let was_served = matches!(
            job.stage,
            JobStage::Serving { .. } | JobStage::Suspended { .. }
        );
        let mut worked = Nanos::ZERO;
        match job.stage {
            JobStage::Queued { place } => {
                replica.remove(place);
                self.depth.change(now, -1);
            }
            JobStage::Serving { since } => {
                replica.busy -= 1;
                self.fleet.utilization.on_worker_freed(now);
                worked = now - since;
                self.worked += worked;
            }
            JobStage::Suspended { worked: earlier } => {
                replica.held -= 1;
                worked = earlier;
            }
            JobStage::Paused { .. } | JobStage::Held => replica.held -= 1,
            JobStage::Outside { .. } => {}
        }
        self.fleet.on_load(job.replica);
        job.stage = JobStage::Outside { worked };
        if job.is_admitted() {
            self.limiter
                .settle(now, job.admitted_at, request, job.replica, was_served);
            job.admitted_at = Nanos::NEVER;
        }
    }

    /// One more job is neither queued nor in service at this replica, but adds to its load.
    fn hold(&mut self, replica: u16) {
        self.fleet.replicas[usize::from(replica)].held += 1;
        self.fleet.on_load(replica);
    }

    fn let_go(&mut self, replica: u16) {
        self.fleet.replicas[usize::from(replica)].held -= 1;
        self.fleet.on_load(replica);
    }

    #[inline(never)]
    fn is_shed_by_codel(&mut self, now: Nanos, job: &Job) -> bool {
        let replica = &mut self.fleet.replicas[usize::from(job.replica)];
        let rule = self
            .rules
            .work
            .queue
            .codel
            .as_ref()
            .filter(|_| job.is_admitted());
        rule.is_some_and(|rule| {
            replica
                .codel
                .sheds(rule, now, now - job.admitted_at, replica.waiting == 0)
        })
    }

    /// What the first fault to strike an arriving job does with it.
    #[inline(never)]
    fn meet_faults(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Option<Step> {
        if job.kind == JobKind::Request && self.fleet.turns_away(job.replica) {
            return Some(Step::Answer(self.fail_connection(
                now,
                job,
                Status::CONNECT,
            )));
        }
        // A handshake comes before any HTTP, and its connect has already met the faults that drop.
        let stops_arrivals = |effect: &Effect| match effect {
            Effect::Errors(_) | Effect::Drop(_) => job.kind != JobKind::WaitingHandshake,
            Effect::Pause(_) => true,
            _ => false,
        };
        let fault = self.faults.iter().find(|fault| {
            stops_arrivals(&fault.effect) && fault.strikes(job.replica, &mut self.luck)
        })?;
        if let Effect::Errors(errors) = &fault.effect {
            let answer = Head::new(errors.status, Reason::Fault);
            return Some(Step::Answer(self.answer(now, job, request, answer)));
        }
        self.hold(job.replica);
        if let Effect::Drop(_) = fault.effect {
            return Some(Step::Drop);
        }
        job.stage = JobStage::Paused {
            keeps_replica: !fault.is_on_every_replica() || job.kind != JobKind::Request,
        };
        Some(Step::HoldUntil(fault.end()))
    }

    /// Applies bans and limits. An admitted attempt is held for the time returned.
    #[inline(always)]
    fn screen(&mut self, now: Nanos, request: &Request, replica: u16) -> Result<Nanos, Head> {
        match &mut self.bans {
            None => self.limiter.admit(now, request, replica),
            Some(bans) => bans.screen(now, request, replica, &mut self.limiter),
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, now: Nanos, ticket: Handle, job: &mut Job, request: &Request) -> Step {
        let queue = &self.rules.work.queue;
        let replica = &mut self.fleet.replicas[usize::from(job.replica)];
        if replica.waiting == 0 && replica.has_free_worker() {
            return self.start(now, job, request);
        }
        if let Some(size) = queue.size
            && replica.waiting >= size.0
        {
            // In a queue that a change has left too long, one more place would not be enough.
            let line = replica
                .ranked
                .as_ref()
                .filter(|_| replica.waiting == size.0);
            return match line.and_then(|line| line.worth_less_than(Worth::of(request, queue))) {
                Some(lesser) => Step::Displace(lesser),
                None => Step::Answer(self.overloaded(now, job, request)),
            };
        }
        job.stage = JobStage::Queued {
            place: replica.push(ticket, || Worth::of(request, queue)),
        };
        self.fleet.on_load(job.replica);
        self.depth.change(now, 1);
        Step::QueueUntil(queue.max_wait.map_or(Nanos::NEVER, |wait| now + wait.0))
    }

    /// `busy` attempts are in service at the replica, this one included.
    #[inline(always)]
    fn service_time(&mut self, replica: u16, busy: u64, cost: &Cost) -> Nanos {
        let mut time = self.rules.work.service.sample(&mut self.service_times);
        time += self.rules.work.slowdown.times(busy);
        time += self.rules.work.time_for(cost);
        time = self.slowed_by_faults(replica, time);
        if self.rules.work.service.is_constant() {
            time += self.noise.delay(time);
        }
        time
    }

    #[inline(always)]
    fn slowed_by_faults(&mut self, replica: u16, mut time: Nanos) -> Nanos {
        for fault in self.faults.iter() {
            if let Effect::Slow(slow) = &fault.effect
                && fault.strikes(replica, &mut self.luck)
            {
                time = Nanos::from_f64(time.as_f64() * slow.factor.0);
            }
        }
        time
    }
}
