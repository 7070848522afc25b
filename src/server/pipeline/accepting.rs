//! A server's side of its connections: accepting them, and the jobs that are tied to one replica.

use super::Server;
use crate::engine::Handle;
use crate::protocol::{Head, Reason, Request, Status};
use crate::server::connections::ConnectionSettings;
use crate::server::fault::{Effect, Fault};
use crate::server::job::{Job, JobKind, Step};
use crate::units::Nanos;

/// What a replica does with a connect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Acceptance {
    /// It holds a place until [`Server::close_connection`].
    Accepted,
    /// The client hears nothing, and sends it again.
    Dropped,
    Refused(Head),
}

impl<'a> Server<'a> {
    pub fn connection_settings(&self) -> &'a ConnectionSettings {
        (self.rules.connections.as_ref()).unwrap_or_else(|| ConnectionSettings::usual())
    }

    /// The replica that the balancer gives a new connection.
    pub fn route_connection(&mut self, now: Nanos, request: &Request) -> u16 {
        self.fleet.route(now, request, &mut self.luck)
    }

    pub fn accept(&mut self, now: Nanos, replica: u16) -> Acceptance {
        // A retransmit may come after its replica has been scaled away.
        if self.fleet.turns_away(replica) || !self.fleet.is_running(replica) {
            return self.refuse(now, replica, Reason::Down);
        }
        let drops = |fault: &Fault| {
            matches!(fault.effect, Effect::Drop(_)) && fault.strikes(replica, &mut self.luck)
        };
        if self.faults.iter().any(drops) {
            return Acceptance::Dropped;
        }
        let waiting = self.fleet.replicas[usize::from(replica)].waiting_handshakes;
        if self
            .connection_settings()
            .backlog
            .is_some_and(|backlog| waiting >= backlog.0)
        {
            self.connections.dropped += 1;
            return Acceptance::Dropped;
        }
        if !self.take_connection_slot(replica) {
            return self.refuse(now, replica, Reason::TooManyConnections);
        }
        self.connections.opened += 1;
        Acceptance::Accepted
    }

    /// Whether a connection that was made before the trial began has a place.
    pub fn accept_at_start(&mut self, replica: u16) -> bool {
        !self.fleet.turns_away(replica) && self.take_connection_slot(replica)
    }

    pub fn close_connection(&mut self, replica: u16) {
        self.fleet.replicas[usize::from(replica)].connections -= 1;
        self.connections.open -= 1;
        self.let_go(replica);
    }

    /// As [`Self::arrive`], for a job that the balancer does not see: a handshake, a probe, or a request on a connection.
    pub fn arrive_at_replica(
        &mut self,
        now: Nanos,
        ticket: Handle,
        job: &mut Job,
        request: &Request,
    ) -> Step {
        if job.kind == JobKind::WaitingHandshake {
            self.fleet.replicas[usize::from(job.replica)].waiting_handshakes += 1;
        }
        self.reach_own_replica(now, ticket, job, request)
    }

    pub(super) fn reach_own_replica(
        &mut self,
        now: Nanos,
        ticket: Handle,
        job: &mut Job,
        request: &Request,
    ) -> Step {
        if job.is_a_request() {
            return self.reach_replica(now, ticket, job, request);
        }
        // Limits and bans are for requests alone.
        let by_a_fault = self.meet_faults(now, job, request);
        by_a_fault.unwrap_or_else(|| self.enqueue(now, ticket, job, request))
    }

    /// A handshake has a worker, or has ended without one.
    pub fn leave_backlog(&mut self, job: &mut Job) {
        if job.kind == JobKind::WaitingHandshake {
            job.kind = JobKind::Handshake;
            self.fleet.replicas[usize::from(job.replica)].waiting_handshakes -= 1;
        }
    }

    /// The worker time of a handshake or a probe that now starts.
    #[cold]
    pub(super) fn handshake_or_probe_time(&mut self, job: &mut Job) -> Nanos {
        if job.kind == JobKind::Probe {
            return Nanos::ZERO;
        }
        self.leave_backlog(job);
        let draw = &self.connection_settings().handshake;
        let random = self.handshake_times.as_mut().expect("it has connections");
        let time = draw.sample(random);
        let time = self.slowed_by_faults(job.replica, time);
        if draw.is_constant() {
            time + self.noise.delay(time)
        } else {
            time
        }
    }

    /// An open connection adds to a replica's load, as it does for a balancer that counts connections.
    fn take_connection_slot(&mut self, replica: u16) -> bool {
        let most = self.connection_settings().max.map_or(u64::MAX, |max| max.0);
        let open = &mut self.fleet.replicas[usize::from(replica)].connections;
        if *open >= most {
            self.connections.refused += 1;
            return false;
        }
        *open += 1;
        self.connections.open += 1;
        self.connections.most = self.connections.most.max(self.connections.open);
        self.hold(replica);
        true
    }

    fn refuse(&mut self, now: Nanos, replica: u16, reason: Reason) -> Acceptance {
        self.fleet.on_outcome(now, replica, true);
        Acceptance::Refused(Head::new(Status::CONNECT, reason).given_by(self.node))
    }
}
