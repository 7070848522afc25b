//! The server: faults, then limits, then the queue, then service.
//!
//! It reads no clock and sends nothing. Time comes in as an argument and the next [`Step`] goes out
//! as data, so the same code runs in a trial and behind real HTTP.

mod ban;
mod fault;
mod hinting;
pub(crate) mod limit;
mod limiter;
mod pool;
mod settings;

pub(crate) use fault::Effect;
pub(crate) use hinting::Form;
pub(crate) use settings::{FanOut, Settings};

use crate::engine::{Handle, Random, Seed};
use crate::protocol::{Hints, Reason, Request, Response, Status};
use crate::units::Nanos;
use ban::Bans;
use hinting::Hinter;
use limiter::Limiter;
use pool::{Depth, Pool};
use settings::Balance;

/// One attempt, as the server sees it.
#[derive(Debug)]
pub(crate) struct Job {
    pub request: Request,
    /// Hints cost time to work out, so they are left off when no one would read them.
    pub wants_hints: bool,
    /// How long it has held a worker.
    pub worked: Nanos,
    stage: Stage,
    replica: u16,
    admitted: bool,
    /// The data's version when this attempt read it.
    version: u32,
    /// A rejection that still has to be worked through.
    rejection: Option<Response>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Outside,
    Paused,
    Held,
    Queued { place: u64 },
    Serving { since: Nanos },
}

impl Job {
    #[inline(always)]
    pub fn new(request: Request, wants_hints: bool) -> Self {
        let stage = Stage::Outside;
        let worked = Nanos::ZERO;
        Self {
            request,
            wants_hints,
            worked,
            stage,
            replica: 0,
            admitted: false,
            version: 0,
            rejection: None,
        }
    }

    pub fn replica(&self) -> u16 {
        self.replica
    }

    pub fn is_inside(&self) -> bool {
        self.stage != Stage::Outside
    }
}

/// What happens to a job next.
#[derive(Debug)]
pub(crate) enum Step {
    Answer(Response),
    /// It is never answered.
    Drop,
    /// Call [`Server::resume`] at this time.
    HoldUntil(Nanos),
    /// It waits for a worker. Call [`Server::shed`] at this time, if any.
    Queue(Option<Nanos>),
    /// A worker has it. Call [`Server::finish`] at this time or later.
    ServeUntil(Nanos),
}

/// What a server counts about itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub worked: Nanos,
    pub was_banned: bool,
    pub banned: Nanos,
    pub deepest_queue: u64,
    pub mean_queue: f64,
}

pub(crate) struct Server<'a> {
    settings: &'a Settings,
    limiter: Limiter<'a>,
    bans: Option<Bans<'a>>,
    hinter: Hinter<'a>,
    pools: Vec<Pool>,
    depth: Depth,
    worked: Nanos,
    version: u32,
    arrivals: u64,
    service_times: Random,
    luck: Random,
}

impl<'a> Server<'a> {
    /// `epoch` is the wall-clock time at time zero, for hints that name a date.
    pub fn new(settings: &'a Settings, seed: Seed, epoch: Nanos) -> Self {
        Self {
            settings,
            limiter: Limiter::new(settings, seed.salt()),
            bans: settings.ban.as_ref().map(Bans::new),
            hinter: Hinter::new(settings, epoch, seed.stream(0)),
            pools: (0..settings.replicas.0).map(|_| Pool::default()).collect(),
            depth: Depth::default(),
            worked: Nanos::ZERO,
            version: 0,
            arrivals: 0,
            service_times: seed.stream(1),
            luck: seed.stream(2),
        }
    }

    /// The whole life of an attempt, for a server whose [`Settings::is_instant`].
    #[inline(always)]
    pub fn answer_at_once(&mut self, now: Nanos, request: &Request, wants_hints: bool) -> Response {
        let replica = self.route(request);
        let mut response = match self.screen(now, request, replica) {
            Ok(_) => {
                self.limiter.settle(now, request, replica, true);
                self.outcome()
            }
            Err(rejection) => rejection,
        };
        if self.hinter.is_needed(wants_hints) {
            response.hints = self.hints(now, request, replica, response.stripped());
        }
        response
    }

    /// The first round trip against a `conflict` server.
    pub fn read(&self, job: &mut Job) {
        job.version = self.version;
    }

    /// `ticket` comes back from [`Self::next_in_line`] if the job has to queue.
    pub fn arrive(&mut self, now: Nanos, ticket: Handle, job: &mut Job) -> Step {
        job.stage = Stage::Outside;
        job.replica = self.route(&job.request);
        for fault in self.settings.fault.values() {
            match fault.effect {
                Effect::Slow { .. } => {}
                _ if !fault.strikes(now, &mut self.luck) => {}
                Effect::Errors(ref errors) => {
                    return Step::Answer(self.leave(
                        now,
                        job,
                        Response::bare(errors.status, Reason::Fault),
                    ));
                }
                Effect::Drop(_) => return Step::Drop,
                Effect::Pause(_) => {
                    job.stage = Stage::Paused;
                    return Step::HoldUntil(fault.to);
                }
            }
        }
        match self.screen(now, &job.request, job.replica) {
            Ok(hold) => {
                job.admitted = true;
                if !hold.is_zero() {
                    job.stage = Stage::Held;
                    return Step::HoldUntil(now + hold);
                }
            }
            Err(rejection) if self.settings.rejection_cost.is_zero() => {
                return Step::Answer(self.leave(now, job, rejection));
            }
            Err(rejection) => job.rejection = Some(rejection),
        }
        self.enqueue(now, ticket, job)
    }

    pub fn resume(&mut self, now: Nanos, ticket: Handle, job: &mut Job) -> Step {
        match job.stage {
            Stage::Paused => self.arrive(now, ticket, job),
            _ => self.enqueue(now, ticket, job),
        }
    }

    /// The job that a free worker takes next. Pass it to [`Self::start`].
    pub fn next_in_line(&mut self, now: Nanos, replica: u16) -> Option<Handle> {
        let pool = &mut self.pools[usize::from(replica)];
        if !pool.has_free_worker(self.settings) {
            return None;
        }
        pool.pop(self.settings.queue.order)
            .inspect(|_| self.depth.change(now, -1))
    }

    pub fn start(&mut self, now: Nanos, job: &mut Job) -> Step {
        job.stage = Stage::Outside;
        if self.settings.respect_deadline && now >= job.request.expires {
            return Step::Answer(self.leave(
                now,
                job,
                Response::bare(Status::GATEWAY_TIMEOUT, Reason::Expired),
            ));
        }
        let pool = &mut self.pools[usize::from(job.replica)];
        pool.busy += 1;
        job.stage = Stage::Serving { since: now };
        let busy = pool.busy;
        let owed = std::mem::take(&mut pool.owed);
        if job.rejection.is_some() {
            return Step::ServeUntil(now + owed + self.settings.rejection_cost);
        }
        let mut time = self.settings.service.sample(&mut self.service_times)
            + self.settings.slowdown.times(busy);
        for fault in self.settings.fault.values() {
            if let Effect::Slow(slow) = &fault.effect
                && fault.strikes(now, &mut self.luck)
            {
                time = Nanos::from_f64(time.as_f64() * slow.factor.0);
            }
        }
        Step::ServeUntil(now + owed + time)
    }

    /// Whether a job whose service time is over goes on to the server's dependencies.
    pub fn needs_dependencies(&self, job: &Job) -> bool {
        job.admitted && !self.settings.depends_on.is_empty()
    }

    /// Frees the worker and decides the answer.
    pub fn finish(&mut self, now: Nanos, job: &mut Job, dependencies_succeeded: bool) -> Response {
        let mut response = match job.rejection.take() {
            Some(rejection) => rejection,
            None if dependencies_succeeded => self.outcome(),
            None => Response::bare(Status::UNAVAILABLE, Reason::Dependency),
        };
        if self.settings.conflict && response.succeeded() {
            if job.version == self.version {
                self.version = self.version.wrapping_add(1);
            } else {
                response = Response::bare(Status::CONFLICT, Reason::Conflict);
            }
        }
        self.leave(now, job, response)
    }

    /// Answers a job that has queued for too long; nothing if a worker has taken it since.
    pub fn shed(&mut self, now: Nanos, job: &mut Job) -> Option<Response> {
        matches!(job.stage, Stage::Queued { .. }).then(|| self.overloaded(now, job))
    }

    /// Gives back whatever the job holds.
    pub fn release(&mut self, now: Nanos, job: &mut Job) {
        let pool = &mut self.pools[usize::from(job.replica)];
        let stage = std::mem::replace(&mut job.stage, Stage::Outside);
        match stage {
            Stage::Queued { place } => {
                pool.remove(place);
                self.depth.change(now, -1);
            }
            Stage::Serving { since } => {
                pool.busy -= 1;
                job.worked = now - since;
                self.worked += job.worked;
            }
            Stage::Outside | Stage::Paused | Stage::Held => {}
        }
        if std::mem::take(&mut job.admitted) {
            self.limiter.settle(
                now,
                &job.request,
                job.replica,
                matches!(stage, Stage::Serving { .. }),
            );
        }
    }

    pub fn queue_depth(&self) -> u64 {
        self.depth.current
    }

    pub fn totals(&self, now: Nanos, horizon: Nanos) -> Totals {
        Totals {
            worked: self.worked,
            banned: self
                .bans
                .as_ref()
                .map_or(Nanos::ZERO, |bans| bans.time_in_force(horizon)),
            deepest_queue: self.depth.deepest,
            was_banned: self
                .bans
                .as_ref()
                .is_some_and(|bans| !bans.time_in_force(Nanos::NEVER).is_zero()),
            mean_queue: self.depth.area(now) / now.as_f64().max(1.0),
        }
    }

    #[inline]
    fn route(&mut self, request: &Request) -> u16 {
        let replicas = self.settings.replicas.0;
        if replicas == 1 {
            return 0;
        }
        self.arrivals += 1;
        let choice = match self.settings.balance {
            Balance::Random => self.luck.below(replicas),
            Balance::RoundRobin => self.arrivals,
            Balance::Sticky => request.who.client.into(),
        };
        (choice % replicas) as u16
    }

    /// Applies bans and limits. An admitted attempt is held for the time returned.
    #[inline(always)]
    fn screen(&mut self, now: Nanos, request: &Request, replica: u16) -> Result<Nanos, Response> {
        match &mut self.bans {
            None => self.limiter.admit(now, request, replica),
            Some(bans) => bans.screen(now, request, replica, &mut self.limiter),
        }
    }

    fn enqueue(&mut self, now: Nanos, ticket: Handle, job: &mut Job) -> Step {
        let pool = &mut self.pools[usize::from(job.replica)];
        let queue = &self.settings.queue;
        if pool.waiting == 0 && pool.has_free_worker(self.settings) {
            return self.start(now, job);
        }
        if queue.size.is_some_and(|size| pool.waiting >= size.0) {
            return Step::Answer(self.overloaded(now, job));
        }
        job.stage = Stage::Queued {
            place: pool.push(ticket),
        };
        self.depth.change(now, 1);
        Step::Queue(queue.max_wait.map(|wait| now + wait.0))
    }

    fn overloaded(&mut self, now: Nanos, job: &mut Job) -> Response {
        // Every worker is busy, so the next one to come free pays for this answer.
        self.pools[usize::from(job.replica)].owed += self.settings.rejection_cost;
        let response = job
            .rejection
            .take()
            .unwrap_or(Response::bare(Status::UNAVAILABLE, Reason::Overload));
        self.leave(now, job, response)
    }

    #[inline]
    fn outcome(&mut self) -> Response {
        if self.luck.chance(self.settings.error_rate.0) {
            Response::bare(self.settings.error_status, Reason::Fault)
        } else {
            Response::SERVED
        }
    }

    #[inline(always)]
    fn leave(&mut self, now: Nanos, job: &mut Job, mut response: Response) -> Response {
        self.release(now, job);
        if self.hinter.is_needed(job.wants_hints) {
            response.hints = self.hints(now, &job.request, job.replica, response.stripped());
        }
        response
    }

    fn hints(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
        bare: Response,
    ) -> Option<Box<Hints>> {
        let ban_left = self
            .bans
            .as_mut()
            .map_or(Nanos::ZERO, |bans| bans.left(now, request.who));
        self.hinter.hints(
            &bare,
            ban_left,
            &mut self.limiter.view(now, request, replica),
        )
    }
}
