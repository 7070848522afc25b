//! What a server does by the clock: changes, faults that begin, and all that happens to its fleet.

use super::Server;
use crate::server::fault::Effect;
use crate::server::limiter::Limiter;
use crate::server::rules::ServerRules;
use crate::units::Nanos;

/// What a server's own timer has done to the jobs that it has.
#[derive(Debug, Default)]
pub(crate) struct FleetChange {
    /// The replicas whose jobs are all lost. Pass each such job to [`Server::abort`].
    pub killed: Vec<u16>,
    /// Those, and the replicas that drain or are scaled away. They take no more attempts on their connections.
    pub departed: Vec<u16>,
    /// Whether a replica has come or gone, or a `change` has been made. The server's own pools may then start or stop.
    pub may_move_pools: bool,
    /// Whether every queued job is to be shed.
    pub empties_queues: bool,
    /// The number of replicas, counted from the first, that may have gained free workers.
    pub resized: u16,
}

impl<'a> Server<'a> {
    /// When the server next changes by itself; [`Nanos::NEVER`] if it does not.
    ///
    /// Call [`Self::on_timer`] then, before anything else at that instant.
    #[inline]
    pub fn next_timer(&self) -> Nanos {
        self.next_timer
    }

    pub fn on_timer(&mut self, now: Nanos) -> FleetChange {
        let mut fleet_change = FleetChange::default();
        let stages = &self.first_rules.stages;
        while let Some(stage) = stages
            .get(self.changes_made)
            .filter(|stage| stage.from <= now)
        {
            self.change(now, &stage.rules);
            fleet_change.may_move_pools = true;
            fleet_change.empties_queues |= stage.empties_queues;
            fleet_change.resized = self.fleet.replicas.len() as u16;
        }
        self.faults.advance(now);
        self.may_be_troubled = !self.faults.is_empty() || !self.probes.is_empty();
        for fault in self
            .first_rules
            .fault
            .values()
            .filter(|fault| fault.from == now)
        {
            match (&fault.effect, &mut self.cache) {
                (Effect::Restart(restart), _) => self.fleet.plan_restart(fault, restart),
                (Effect::Flush(_), Some(cache)) => cache.flush(fault.share, fault.end()),
                _ => {}
            }
        }
        fleet_change.killed = self.fleet.on_timer(now);
        fleet_change.departed = self.fleet.take_departed();
        fleet_change.may_move_pools |= self.fleet.take_has_changed();
        for replica in &fleet_change.departed {
            if let Some(record) = self.probes.get_mut(usize::from(*replica)) {
                *record = Default::default();
            }
        }
        let next_change = stages
            .get(self.changes_made)
            .map_or(Nanos::NEVER, |stage| stage.from);
        self.next_timer = next_change
            .min(self.faults.next_change())
            .min(self.fleet.next_timer());
        fleet_change
    }

    fn change(&mut self, now: Nanos, rules: &'a ServerRules) {
        self.changes_made += 1;
        self.rules = rules;
        self.fleet.change(now, rules);
        self.hinter.change(rules);
        let replicas = self.fleet.replicas.len() as u64;
        self.limiter
            .change(now, Limiter::new(&rules.limit, replicas, self.salt));
    }
}
