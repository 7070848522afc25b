//! Handshakes and health probes. Each passes through a replica's queue as an attempt that has no call.

use super::Dispatcher;
use super::records::next_timer;
use crate::engine::{Handle, Seed};
use crate::protocol::{Head, Response, Status};
use crate::server::{Job, JobKind};
use crate::trial::agenda::EventKind;
use crate::trial::attempt::{Attempt, Envelope, State};
use crate::trial::observer::Note;
use crate::units::{Identity, Nanos};

impl Dispatcher<'_> {
    /// Whether a call or a request is open, or still to come. After that, probes and refills stop, so that the trial can end.
    pub(super) fn has_traffic(&self) -> bool {
        let has_requests =
            self.calls.len() > 0 || self.attempts.len() > self.network.handshakes_and_probes;
        self.model.has_outside_calls || has_requests || self.arrivals.has_more(self.now)
    }

    /// Refills and probes can run away as attempts can.
    pub(super) fn count_against_guard(&mut self) {
        let open = self.calls.len() + self.attempts.len();
        if let Err(overrun) = self.guard.attempt(self.now, open as u64) {
            self.overrun.get_or_insert(overrun);
        }
    }

    /// Pass it to [`Self::start_internal_job`].
    pub(super) fn new_internal_job(&mut self, node: usize, replica: u16, kind: JobKind) -> Handle {
        self.network.handshakes_and_probes += 1;
        self.attempts.insert(|| Attempt {
            state: State::AtServer(Job::new(0, false).for_replica(replica, kind)),
            call: None,
            earlier: None,
            ordinal: 1,
            sent: self.now,
            in_line: Nanos::ZERO,
            envelope: Envelope {
                context: self.network.internal_context.clone(),
                number: 0,
                layer: 0,
                target: node as u8,
                who: Identity::default(),
                expires: Nanos::NEVER,
            },
        })
    }

    pub(super) fn start_internal_job(&mut self, handle: Handle) {
        let attempt = &mut self.attempts[handle];
        let node = attempt.target();
        let (job, request) = attempt.job();
        let step = self.servers[node]
            .inner()
            .arrive_at_replica(self.now, handle, job, &request);
        self.on_server_step(node, handle, step);
    }

    /// The server has given this `response` to a handshake or a probe.
    #[cold]
    pub(super) fn end_internal_job(&mut self, handle: Handle, response: &Response) {
        let attempt = &mut self.attempts[handle];
        let node = attempt.target();
        let (job, _) = attempt.job();
        let server = self.servers[node].inner();
        if job.is_a_probe() {
            let has_removed_replica =
                server.on_probe_answer(self.now, job.replica(), handle, response.succeeded());
            self.after_probe(node, has_removed_replica);
        } else {
            server.leave_backlog(job);
            let failure = (!response.succeeded())
                .then(|| Head::new(Status::CONNECT, response.reason()).given_by(node as u8));
            match self.end_work_on_connection(handle) {
                Some(connection) => self.answer_connect(connection, failure),
                None => self.servers[node].on_unheard(&self.attempts[handle]),
            }
        }
        self.network.handshakes_and_probes -= 1;
        self.attempts.remove(handle);
    }

    /// Each replica is probed at its own point in the period, as pods that started at different times are.
    pub(super) fn start_probes(&mut self, seed: Seed) {
        for (index, node) in self.model.nodes.iter().enumerate() {
            let Some(probe) = &node.rules.fleet.probe else {
                continue;
            };
            let mut random = node.seed(seed).part("probes").stream(0);
            for replica in 0..node.rules.most_replicas() as u32 {
                let first = Nanos(random.below(probe.every.0.0));
                self.agenda
                    .schedule_numbered(first, EventKind::Probe, index, replica);
            }
        }
    }

    pub(super) fn on_probe_tick(&mut self, node: usize, replica: u16) {
        let Some(probe) = self.model.nodes[node]
            .rules
            .fleet
            .probe
            .as_ref()
            .filter(|_| self.has_traffic())
        else {
            return;
        };
        self.count_against_guard();
        self.agenda.schedule_numbered(
            self.now + probe.every.0,
            EventKind::Probe,
            node,
            replica.into(),
        );
        if self.servers[node].inner().wants_probe(replica) {
            let handle = self.new_internal_job(node, replica, JobKind::Probe);
            let times_out = self.now + probe.timeout.0;
            self.servers[node]
                .inner()
                .on_probe_sent(replica, handle, times_out);
            self.agenda
                .schedule_numbered(times_out, EventKind::ProbeTimeout, node, replica.into());
            self.start_internal_job(handle);
        }
    }

    pub(super) fn on_probe_timeout(&mut self, node: usize, replica: u16) {
        let has_removed_replica = self.servers[node].inner().on_probe_timer(self.now, replica);
        self.after_probe(node, has_removed_replica);
    }

    fn after_probe(&mut self, node: usize, has_removed_replica: bool) {
        if has_removed_replica {
            self.ledger
                .note(self.now, || Note::ProbeRemovedReplica { node });
            self.next_server_timer = next_timer(&self.servers, &self.ledger);
        }
    }
}
