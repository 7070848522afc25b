//! A running server, and a job's way through it.

use super::balancer::Balancer;
use super::ban::Bans;
use super::fault::{ActiveFaults, Effect};
use super::gauges::Gauges;
use super::hinter::Hinter;
use super::job::{Job, Stage, Step};
use super::limiter::Limiter;
use super::queue::Depth;
use super::replica::Replica;
use super::settings::Settings;
use super::utilization::Utilization;
use crate::engine::{Handle, Random, Seed};
use crate::protocol::{Head, Hints, Reason, Request, Response, Status};
use crate::units::{Cost, Identity, Nanos};

/// What a server counts about itself.
#[derive(Debug, Default)]
pub(crate) struct Totals {
    pub rejected_by_limit: Vec<u64>,
    pub utilization: f64,
    pub worked: Nanos,
    pub was_banned: bool,
    pub banned: Nanos,
    pub deepest_queue: u64,
    pub mean_queue: f64,
}

pub(crate) struct Server<'a> {
    settings: &'a Settings,
    /// `None` for a single replica.
    balancer: Option<Box<dyn Balancer>>,
    replicas: Vec<Replica>,
    faults: ActiveFaults<'a>,
    bans: Option<Bans<'a>>,
    limiter: Limiter<'a>,
    hinter: Hinter<'a>,
    depth: Depth,
    utilization: Utilization,
    worked: Nanos,
    /// On a `conflict` server, the number of writes so far.
    version: u32,
    service_times: Random,
    luck: Random,
}

impl<'a> Server<'a> {
    /// `epoch` is the wall-clock time at time zero, for hints that name a date. Utilisation is measured up
    /// to `measured_until`, or else until the last work ends.
    pub fn new(
        settings: &'a Settings,
        seed: Seed,
        epoch: Nanos,
        measured_until: Option<Nanos>,
    ) -> Self {
        let workers = settings.workers.map(|workers| workers.0);
        Self {
            settings,
            balancer: (settings.replicas.0 > 1).then(|| settings.balance.balancer()),
            replicas: (0..settings.replicas.0)
                .map(|_| Replica::new(workers))
                .collect(),
            faults: ActiveFaults::new(&settings.fault),
            bans: settings.ban.as_ref().map(Bans::new),
            limiter: Limiter::new(&settings.limit, settings.replicas.0, seed.salt()),
            hinter: Hinter::new(settings, epoch, seed.stream(0)),
            depth: Depth::default(),
            utilization: Utilization::new(
                workers.map_or(f64::INFINITY, |workers| {
                    workers as f64 * settings.replicas.0 as f64
                }),
                workers.and(measured_until).unwrap_or(Nanos::NEVER),
            ),
            worked: Nanos::ZERO,
            version: 0,
            service_times: seed.stream(1),
            luck: seed.stream(2),
        }
    }

    /// When the server next changes by itself; [`Nanos::NEVER`] if it does not.
    ///
    /// Call [`Self::on_timer`] then, before anything else at that instant.
    #[inline]
    pub fn next_timer(&self) -> Nanos {
        self.faults.next_change().min(self.utilization.until)
    }

    pub fn on_timer(&mut self, now: Nanos) {
        self.faults.advance(now);
        self.utilization.on_timer(now, self.busy());
    }

    /// The whole life of an attempt, for a server that [`Settings::answers_on_arrival`].
    #[inline(always)]
    pub fn answer_at_once(&mut self, now: Nanos, request: &Request, wants_hints: bool) -> Response {
        let replica = self.route(request);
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
        job.replica = self.route(request);
        if !self.faults.is_empty()
            && let Some(step) = self.meet_faults(now, job, request)
        {
            return step;
        }
        match self.screen(now, request, job.replica) {
            Ok(hold) => {
                job.admitted_at = now;
                if !hold.is_zero() {
                    job.stage = Stage::Held;
                    return Step::HoldUntil(now + hold);
                }
            }
            Err(rejection) if self.settings.rejection_cost.is_zero() => {
                return Step::Answer(self.respond(
                    now,
                    request,
                    job.replica,
                    rejection,
                    job.wants_hints,
                ));
            }
            Err(rejection) => job.rejection = Some(rejection),
        }
        self.enqueue(now, ticket, job, request)
    }

    /// Goes on after a [`Step::HoldUntil`].
    pub fn resume(&mut self, now: Nanos, ticket: Handle, job: &mut Job, request: &Request) -> Step {
        let was_paused = job.stage == Stage::Paused;
        job.stage = Stage::UNSERVED;
        if was_paused {
            self.arrive(now, ticket, job, request)
        } else {
            self.enqueue(now, ticket, job, request)
        }
    }

    /// The job that a free worker takes next. Pass it to [`Self::start`].
    #[inline(always)]
    pub fn next_in_line(&mut self, now: Nanos, replica: u16) -> Option<Handle> {
        let replica = &mut self.replicas[usize::from(replica)];
        if !replica.has_free_worker() {
            return None;
        }
        let ticket = replica.pop(self.settings.queue.order)?;
        self.depth.change(now, -1);
        Some(ticket)
    }

    /// Gives the job a worker, unless its client's deadline has passed.
    #[inline(always)]
    pub fn start(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Step {
        if self.settings.respect_deadline && now >= request.expires {
            job.stage = Stage::UNSERVED;
            let expired = Head::new(Status::GATEWAY_TIMEOUT, Reason::Expired);
            return Step::Answer(self.leave(now, job, request, expired));
        }
        job.stage = Stage::Serving { since: now };
        let replica = &mut self.replicas[usize::from(job.replica)];
        replica.busy += 1;
        self.utilization.on_worker_taken(now);
        let busy = replica.busy;
        let owed = std::mem::take(&mut replica.owed);
        let time = match job.rejection {
            Some(_) => self.settings.rejection_cost,
            None => self.service_time(busy, request.cost),
        };
        Step::ServeUntil(now + owed + time)
    }

    /// Whether a job whose service time is over goes on to the server's dependencies.
    #[inline]
    pub fn needs_dependencies(&self, job: &Job) -> bool {
        job.is_admitted() && !self.settings.depends_on.is_empty()
    }

    /// Frees the worker and decides the answer.
    #[inline(always)]
    pub fn finish(
        &mut self,
        now: Nanos,
        job: &mut Job,
        request: &Request,
        dependencies_succeeded: bool,
    ) -> Response {
        let mut answer = match job.rejection {
            Some(rejection) => rejection,
            None if dependencies_succeeded => self.outcome(),
            None => Head::new(Status::UNAVAILABLE, Reason::Dependency),
        };
        if self.settings.conflict && answer == Head::SERVED {
            if job.version == self.version {
                self.version = self.version.wrapping_add(1);
            } else {
                answer = Head::new(Status::CONFLICT, Reason::Conflict);
            }
        }
        self.leave(now, job, request, answer)
    }

    /// Answers a job that has queued for too long; nothing if a worker has taken it since.
    pub fn shed(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Option<Response> {
        let is_queued = matches!(job.stage, Stage::Queued { .. });
        is_queued.then(|| self.overloaded(now, job, request))
    }

    /// Gives back whatever the job holds.
    #[inline(always)]
    pub fn release(&mut self, now: Nanos, job: &mut Job, request: &Request) {
        let replica = &mut self.replicas[usize::from(job.replica)];
        let was_served = matches!(job.stage, Stage::Serving { .. });
        let mut worked = Nanos::ZERO;
        match job.stage {
            Stage::Queued { place } => {
                replica.remove(place);
                self.depth.change(now, -1);
            }
            Stage::Serving { since } => {
                replica.busy -= 1;
                self.utilization.on_worker_freed(now);
                worked = now - since;
                self.worked += worked;
            }
            Stage::Outside { .. } | Stage::Paused | Stage::Held => {}
        }
        job.stage = Stage::Outside { worked };
        if job.is_admitted() {
            self.limiter
                .settle(now, job.admitted_at, request, job.replica, was_served);
            job.admitted_at = Nanos::NEVER;
        }
    }

    #[inline]
    pub fn queue_depth(&self) -> u64 {
        self.depth.current
    }

    /// `end` is when the last work ended.
    pub fn totals(&self, end: Nanos, horizon: Nanos) -> Totals {
        let banned_until = |limit| {
            self.bans
                .as_ref()
                .map_or(Nanos::ZERO, |bans| bans.time_in_force(limit))
        };
        Totals {
            rejected_by_limit: self.limiter.rejections(),
            utilization: self.utilization.share(end, self.busy()),
            worked: self.worked,
            banned: banned_until(horizon),
            was_banned: !banned_until(Nanos::NEVER).is_zero(),
            deepest_queue: self.depth.deepest,
            mean_queue: self.depth.area(end) / end.as_f64().max(1.0),
        }
    }

    fn busy(&self) -> u64 {
        self.replicas.iter().map(|replica| replica.busy).sum()
    }

    #[inline(always)]
    fn route(&mut self, request: &Request) -> u16 {
        match &mut self.balancer {
            Some(balancer) => balancer.choose(request, &self.replicas, &mut self.luck) as u16,
            None => 0,
        }
    }

    /// What the first fault to strike an arriving job does with it.
    #[inline(never)]
    fn meet_faults(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Option<Step> {
        let stops_arrivals = |effect: &Effect| !matches!(effect, Effect::Slow(_));
        let fault = self
            .faults
            .iter()
            .find(|fault| stops_arrivals(&fault.effect) && fault.strikes(&mut self.luck))?;
        match &fault.effect {
            Effect::Errors(errors) => {
                let answer = Head::new(errors.status, Reason::Fault);
                Some(Step::Answer(self.respond(
                    now,
                    request,
                    job.replica,
                    answer,
                    job.wants_hints,
                )))
            }
            Effect::Drop(_) => Some(Step::Drop),
            Effect::Pause(_) => {
                job.stage = Stage::Paused;
                Some(Step::HoldUntil(fault.to))
            }
            Effect::Slow(_) => None,
        }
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
        let queue = &self.settings.queue;
        let replica = &mut self.replicas[usize::from(job.replica)];
        if replica.waiting == 0 && replica.has_free_worker() {
            return self.start(now, job, request);
        }
        if queue.size.is_some_and(|size| replica.waiting >= size.0) {
            return Step::Answer(self.overloaded(now, job, request));
        }
        job.stage = Stage::Queued {
            place: replica.push(ticket),
        };
        self.depth.change(now, 1);
        Step::QueueUntil(queue.max_wait.map_or(Nanos::NEVER, |wait| now + wait.0))
    }

    /// `busy` attempts are in service at the replica, this one included.
    #[inline(always)]
    fn service_time(&mut self, busy: u64, cost: &Cost) -> Nanos {
        let mut time = self.settings.service.sample(&mut self.service_times);
        time += self.settings.slowdown.times(busy);
        time += self.settings.time_for(cost);
        for fault in self.faults.iter() {
            if let Effect::Slow(slow) = &fault.effect
                && fault.strikes(&mut self.luck)
            {
                time = Nanos::from_f64(time.as_f64() * slow.factor.0);
            }
        }
        time
    }

    #[inline(always)]
    fn overloaded(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Response {
        // Every worker is busy, so the next one to come free pays for this answer.
        self.replicas[usize::from(job.replica)].owed += self.settings.rejection_cost;
        let answer = job
            .rejection
            .unwrap_or(Head::new(Status::UNAVAILABLE, Reason::Overload));
        self.leave(now, job, request, answer)
    }

    /// The answer to an attempt that has been served.
    #[inline]
    fn outcome(&mut self) -> Head {
        if self.luck.chance(self.settings.error_rate.0) {
            Head::new(self.settings.error_status, Reason::Fault)
        } else {
            Head::SERVED
        }
    }

    #[inline(always)]
    fn leave(&mut self, now: Nanos, job: &mut Job, request: &Request, answer: Head) -> Response {
        self.release(now, job, request);
        self.respond(now, request, job.replica, answer, job.wants_hints)
    }

    /// Every answer goes out through here.
    #[inline(always)]
    fn respond(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
        answer: Head,
        wants_hints: bool,
    ) -> Response {
        if let Some(balancer) = &mut self.balancer {
            balancer.on_outcome(now, replica.into(), answer);
        }
        let mut response = Response::from(answer);
        if self.hinter.is_needed(wants_hints) {
            response.hints = self.hints(now, request, replica, answer);
        }
        response
    }

    #[inline(never)]
    fn hints(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
        answer: Head,
    ) -> Option<Box<Hints>> {
        let ban_left = self
            .bans
            .as_mut()
            .map_or(Nanos::ZERO, |bans| bans.left(now, request.who));
        self.hinter.hints(
            answer,
            ban_left,
            &mut self.limiter.view(now, request, replica),
        )
    }
}

impl Gauges for Server<'_> {
    fn time_per_worker(&self, now: Nanos) -> f64 {
        self.utilization.time_per_worker(now, self.busy())
    }

    fn left(&mut self, now: Nanos, limit: usize, who: Identity) -> u64 {
        self.limiter.least_left(now, limit, who)
    }
}
