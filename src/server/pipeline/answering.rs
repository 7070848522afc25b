//! A job leaves, with its answer.

use super::Server;
use crate::protocol::{Head, Hints, Reason, Request, Response, Status};
use crate::server::job::Job;
use crate::units::Nanos;

impl Server<'_> {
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
            None if !job.is_a_request() => return self.leave(now, job, request, Head::SERVED),
            None if dependencies_succeeded => self.outcome(),
            None => Head::new(Status::UNAVAILABLE, Reason::Dependency),
        };
        if self.rules.work.conflict && answer == Head::SERVED {
            if job.version == self.version {
                self.version = self.version.wrapping_add(1);
            } else {
                answer = Head::new(Status::CONFLICT, Reason::Conflict);
            }
        }
        self.leave(now, job, request, answer)
    }

    /// As [`Self::finish`], for a gateway whose last dependency has answered with `last`.
    pub fn pass_on(
        &mut self,
        now: Nanos,
        job: &mut Job,
        request: &Request,
        last: Response,
    ) -> Response {
        if last.succeeded() {
            let own = self.finish(now, job, request, true);
            return if own.succeeded() && last.hints.is_some() {
                last
            } else {
                own
            };
        }
        let status = match last.status() {
            Status::TIMEOUT => Status::GATEWAY_TIMEOUT,
            Status::REFUSED | Status::CONNECT | Status::RESET => Status::UNAVAILABLE,
            _ => {
                self.release(now, job, request);
                self.tell_balancer(now, job, last.head);
                return last;
            }
        };
        self.leave(now, job, request, Head::new(status, Reason::Dependency))
    }

    /// For a job that a worker has begun: its answer as that would be now. `None` if it may yet fail by chance or in a dependency.
    pub fn foreseen_success(
        &mut self,
        now: Nanos,
        job: &Job,
        request: &Request,
    ) -> Option<Response> {
        let may_fail = self.rules.answers.error_rate.0 > 0.0 || self.rules.dependencies.is_some();
        (job.is_a_request() && job.rejection.is_none() && !may_fail)
            .then(|| self.respond(now, request, job.replica, Head::SERVED, job.wants_hints))
    }

    /// Answers a job whose replica has gone down.
    pub fn abort(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Response {
        self.release(now, job, request);
        self.fail_connection(now, job, Status::RESET)
    }

    /// A replica that is down sends no HTTP answer, and so no hints.
    pub(super) fn fail_connection(&mut self, now: Nanos, job: &Job, status: Status) -> Response {
        let head = Head::new(status, Reason::Down);
        self.tell_balancer(now, job, head);
        head.given_by(self.node).into()
    }

    /// Answers a job that may not queue any longer; nothing if a worker has taken it since.
    pub fn shed(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Option<Response> {
        job.is_queued().then(|| self.overloaded(now, job, request))
    }

    #[inline(always)]
    pub(super) fn overloaded(&mut self, now: Nanos, job: &mut Job, request: &Request) -> Response {
        // Every worker is busy, so the next one to come free pays for this answer.
        self.fleet.replicas[usize::from(job.replica)].owed += self.rules.work.rejection_cost;
        let answer = job
            .rejection
            .unwrap_or(Head::new(Status::UNAVAILABLE, Reason::Overload));
        self.leave(now, job, request, answer)
    }

    /// The answer to an attempt that has been served.
    #[inline]
    pub(super) fn outcome(&mut self) -> Head {
        if self.luck.chance(self.rules.answers.error_rate.0) {
            Head::new(self.rules.answers.error_status, Reason::Fault)
        } else {
            Head::SERVED
        }
    }

    #[inline(always)]
    pub(super) fn leave(
        &mut self,
        now: Nanos,
        job: &mut Job,
        request: &Request,
        answer: Head,
    ) -> Response {
        self.release(now, job, request);
        self.answer(now, job, request, answer)
    }

    #[inline(always)]
    pub(super) fn answer(
        &mut self,
        now: Nanos,
        job: &Job,
        request: &Request,
        answer: Head,
    ) -> Response {
        self.tell_balancer(now, job, answer);
        self.respond(now, request, job.replica, answer, job.wants_hints)
    }

    #[inline(always)]
    fn tell_balancer(&mut self, now: Nanos, job: &Job, answer: Head) {
        if !job.is_abandoned {
            self.fleet
                .on_outcome(now, job.replica, answer.status().0 >= 500);
        }
    }

    /// Every answer of its own goes out through here.
    #[inline(always)]
    pub(super) fn respond(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
        answer: Head,
        wants_hints: bool,
    ) -> Response {
        let mut response = Response::from(answer.given_by(self.node));
        if self.hinter.is_needed(wants_hints, answer) {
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
