//! What a server does about the outcomes of its health probes.

use super::Server;
use crate::engine::Handle;
use crate::units::Nanos;

impl Server<'_> {
    pub fn is_running(&self, replica: u16) -> bool {
        self.fleet.is_running(replica)
    }

    /// Whether to send this replica a probe at its tick.
    pub fn wants_probe(&self, replica: u16) -> bool {
        self.fleet.is_running(replica) && self.probes[usize::from(replica)].awaited.is_none()
    }

    pub fn on_probe_sent(&mut self, replica: u16, ticket: Handle, times_out: Nanos) {
        self.probes[usize::from(replica)].awaited = Some((ticket, times_out));
    }

    /// Returns whether the replica is now taken out or restarted. An answer that comes after the timeout is ignored.
    pub fn on_probe_answer(
        &mut self,
        now: Nanos,
        replica: u16,
        ticket: Handle,
        has_passed: bool,
    ) -> bool {
        let awaited = self.probes[usize::from(replica)].awaited;
        awaited.is_some_and(|(own, _)| own == ticket) && self.judge_probe(now, replica, has_passed)
    }

    /// Fails the awaited probe if it times out now. Returns whether the replica is taken out or restarted.
    pub fn on_probe_timer(&mut self, now: Nanos, replica: u16) -> bool {
        let awaited = self.probes[usize::from(replica)].awaited;
        awaited.is_some_and(|(_, times_out)| times_out == now)
            && self.judge_probe(now, replica, false)
    }

    fn judge_probe(&mut self, now: Nanos, replica: u16, has_passed: bool) -> bool {
        let rule = self.rules.fleet.probe.as_ref().expect("a probe was sent");
        let record = &mut self.probes[usize::from(replica)];
        record.awaited = None;
        record.failures = if has_passed { 0 } else { record.failures + 1 };
        if has_passed {
            self.fleet.set_ready(replica, true);
        }
        if record.failures < rule.failures.0 {
            return false;
        }
        record.failures = 0;
        let Some(down_for) = rule.restart else {
            return self.fleet.set_ready(replica, false);
        };
        // The server's timer may already have fired at this instant.
        self.fleet.restart(replica, now + Nanos(1), down_for.0);
        self.next_timer = self.next_timer.min(self.fleet.next_timer());
        true
    }
}
