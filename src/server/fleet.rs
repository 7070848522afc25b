//! A server's replicas: which of them serve, and which gets an attempt.
//!
//! A replica is *ordered*, then *starting*, then counted in `size`. From then on it is *serving* unless a restart
//! holds it down, and in the balancer's *rotation* unless it is ejected, failing its probes or known to be down.

use std::collections::VecDeque;

use super::autoscale::{Autoscaler, Observation};
use super::balancer::{Balance, Balancer, Candidates};
use super::fault::Fault;
use super::outlier::Detector;
use super::replica::Replica;
use super::restart::{Restart, RestartStep, Schedule};
use super::rules::ServerRules;
use super::utilization::Utilization;
use crate::engine::Random;
use crate::protocol::Request;
use crate::units::Nanos;

/// What keeps a replica from getting attempts.
#[derive(Clone, Copy, Default)]
struct Condition {
    /// How many restarts hold it down, and how many of those the balancer knows of.
    outages: u16,
    known_outages: u16,
    is_ejected: bool,
    fails_probes: bool,
    is_in_rotation: bool,
}

pub(super) struct Fleet<'a> {
    rules: &'a ServerRules,
    /// As many as there can ever be.
    pub replicas: Vec<Replica>,
    conditions: Vec<Condition>,
    /// The number of replicas, counted from the first, that have been started and not scaled away.
    size: usize,
    /// Those of them that are not down.
    serving: usize,
    /// When each replica that is still starting will serve.
    starting: VecDeque<Nanos>,
    /// The replicas that the balancer sends attempts to, in order.
    rotation: Vec<u16>,
    /// `None` for a single replica.
    balancer: Option<Box<dyn Balancer>>,
    /// Whether the balancer keeps the replicas in order of load, and so must hear of each change.
    ranks_by_load: bool,
    pub outliers: Option<Detector>,
    restarts: Schedule,
    /// The replicas that have gone down or been scaled away since [`Self::take_departed`].
    departed: Vec<u16>,
    /// Whether any replica has come or gone since [`Self::take_has_changed`].
    has_changed: bool,
    /// How often probes have restarted a replica, and taken one out.
    pub probe_restarts: u64,
    pub probe_removals: u64,
    autoscaler: Option<Autoscaler<'a>>,
    /// The workers' busy time and whole time at the autoscaler's last tick.
    at_last_tick: (f64, f64),
    pub utilization: Utilization,
}

impl<'a> Fleet<'a> {
    /// Utilisation is measured up to `until`.
    pub fn new(rules: &'a ServerRules, until: Nanos) -> Self {
        let most = rules.most_replicas() as usize;
        let is_ranked = rules
            .in_each_stage()
            .any(|stage| stage.work.queue.is_ranked());
        let ejects = rules
            .in_each_stage()
            .any(|stage| stage.fleet.outlier.is_some());
        let mut fleet = Self {
            rules,
            replicas: (0..most)
                .map(|_| Replica::new(rules.work.workers, is_ranked))
                .collect(),
            conditions: vec![Condition::default(); most],
            size: 0,
            serving: 0,
            starting: VecDeque::new(),
            rotation: Vec::new(),
            balancer: None,
            ranks_by_load: false,
            outliers: ejects.then(|| Detector::new(most)),
            restarts: Schedule::default(),
            departed: Vec::new(),
            has_changed: false,
            probe_restarts: 0,
            probe_removals: 0,
            autoscaler: None,
            at_last_tick: (0.0, 0.0),
            utilization: Utilization::new(until),
        };
        fleet.resize(rules.fleet.replicas as usize);
        fleet.note_capacity(Nanos::ZERO);
        fleet.start_balancer();
        fleet.start_autoscaler(Nanos::ZERO);
        fleet
    }

    #[inline(always)]
    pub fn route(&mut self, now: Nanos, request: &Request, random: &mut Random) -> u16 {
        if self.balancer.is_none() {
            0
        } else {
            self.choose(now, request, random)
        }
    }

    /// Call this after a replica's load has changed.
    #[inline(always)]
    pub fn on_load(&mut self, replica: u16) {
        if self.ranks_by_load {
            self.tell_balancer(replica);
        }
    }

    pub fn is_down(&self, replica: u16) -> bool {
        self.conditions[usize::from(replica)].outages > 0
    }

    pub fn is_running(&self, replica: u16) -> bool {
        usize::from(replica) < self.size && !self.is_down(replica)
    }

    /// Whether a new connection to it fails. The balancer chooses one that fails its probes only if all do.
    pub fn turns_away(&self, replica: u16) -> bool {
        self.is_down(replica) || self.conditions[usize::from(replica)].fails_probes
    }

    /// Returns whether that takes it out.
    pub fn set_ready(&mut self, replica: u16, is_ready: bool) -> bool {
        let condition = &mut self.conditions[usize::from(replica)];
        let takes_it_out = !is_ready && !condition.fails_probes;
        self.probe_removals += u64::from(takes_it_out);
        condition.fails_probes = !is_ready;
        self.review(replica);
        takes_it_out
    }

    /// A probe kills this replica `at` that time.
    pub fn restart(&mut self, replica: u16, at: Nanos, down_for: Nanos) {
        self.probe_restarts += 1;
        self.restarts
            .add(&Restart::default(), at, at + down_for, &[replica]);
    }

    pub fn take_has_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub fn take_departed(&mut self) -> Vec<u16> {
        std::mem::take(&mut self.departed)
    }

    pub fn taking_traffic(&self, now: Nanos) -> usize {
        let is_ejected = |replica| {
            self.outliers
                .as_ref()
                .is_some_and(|outliers| outliers.is_ejected(now, replica))
        };
        (0..self.size as u16)
            .filter(|replica| !self.turns_away(*replica) && !is_ejected(*replica))
            .count()
    }

    /// An attempt at this replica has been answered, or has timed out.
    #[inline(always)]
    pub fn on_outcome(&mut self, now: Nanos, replica: u16, has_failed: bool) {
        if self.outliers.is_some() {
            self.watch_for_outlier(now, replica, has_failed);
        }
    }

    pub fn next_timer(&self) -> Nanos {
        let tick = self
            .autoscaler
            .as_ref()
            .map(|autoscaler| autoscaler.next_tick);
        let times = [tick, self.starting.front().copied()].into_iter().flatten();
        times.fold(
            self.restarts.next_time().min(self.utilization.until),
            Nanos::min,
        )
    }

    /// Returns the replicas that have just lost their attempts.
    pub fn on_timer(&mut self, now: Nanos) -> Vec<u16> {
        self.utilization.on_timer(now);
        self.autoscale(now);
        while self.starting.pop_front_if(|ready| *ready <= now).is_some() {
            self.resize(self.size + 1);
        }
        let mut killed = Vec::new();
        while let Some((turn, replica)) = self.restarts.take_due(now) {
            self.take_turn(turn, replica);
            self.has_changed = true;
            if let RestartStep::Down { drains } = turn {
                self.departed.push(replica);
                killed.extend((!drains).then_some(replica));
            }
        }
        self.note_capacity(now);
        killed
    }

    /// `fault` begins. It strikes the replicas that there are now.
    pub fn plan_restart(&mut self, fault: &Fault, restart: &Restart) {
        let mut struck: Vec<u16> = (0..self.size as u16)
            .filter(|replica| fault.is_on(*replica))
            .collect();
        let count = (fault.share.0 * struck.len() as f64).round() as usize;
        struck.truncate(count.max(usize::from(fault.share.0 > 0.0)));
        self.restarts.add(restart, fault.from, fault.end(), &struck);
    }

    /// Goes on under new rules. What they leave as it was keeps its state.
    pub fn change(&mut self, now: Nanos, rules: &'a ServerRules) {
        let old = std::mem::replace(&mut self.rules, rules);
        for replica in &mut self.replicas {
            replica.workers = rules.work.workers.unwrap_or(u64::MAX);
        }
        let replicas = rules.fleet.replicas as usize;
        // What an autoscaler has added is for it to take away.
        let is_scaled_past = rules.fleet.autoscale.is_some() && self.size > replicas;
        if rules.fleet.replicas != old.fleet.replicas && !is_scaled_past {
            self.starting.clear();
            self.resize(replicas);
        }
        if rules.fleet.balance != old.fleet.balance {
            self.start_balancer();
        }
        if rules.fleet.autoscale != old.fleet.autoscale
            || rules.fleet.replicas != old.fleet.replicas
        {
            self.start_autoscaler(now);
        }
    }

    fn start_balancer(&mut self) {
        self.balancer = (self.replicas.len() > 1).then(|| self.rules.fleet.balance.balancer());
        self.ranks_by_load =
            self.balancer.is_some() && self.rules.fleet.balance == Balance::LeastLoaded;
        for replica in 0..self.size as u16 {
            self.on_load(replica);
        }
    }

    fn start_autoscaler(&mut self, now: Nanos) {
        let ordered = (self.size + self.starting.len()) as u64;
        let rule = self.rules.fleet.autoscale.as_ref();
        self.autoscaler =
            rule.map(|rule| Autoscaler::new(now, rule, self.rules.fleet.replicas, ordered));
        self.at_last_tick = self.times(now);
    }

    fn choose(&mut self, now: Nanos, request: &Request, random: &mut Random) -> u16 {
        while let Some(replica) = self
            .outliers
            .as_mut()
            .and_then(|outliers| outliers.take_returned(now))
        {
            self.conditions[usize::from(replica)].is_ejected = false;
            self.review(replica);
        }
        if self.rotation.is_empty() {
            return self.any_that_is_up(random);
        }
        let balancer = self.balancer.as_mut().expect("there are several replicas");
        let mut among = Candidates {
            replicas: &self.replicas,
            rotation: &self.rotation,
            avoided: &[],
        };
        let Some(tried) = request.tried else {
            return balancer.choose(request, among, random);
        };
        let mut tried = tried.borrow_mut();
        // Once it has tried them all, it goes back to the one that it tried longest ago.
        among.avoided = tried.latest(self.rotation.len() - 1);
        let chosen = balancer.choose(request, among, random);
        tried.push(chosen);
        chosen
    }

    /// An ejected replica is better than none. With none, the first turns the attempt away.
    fn any_that_is_up(&self, random: &mut Random) -> u16 {
        let mut up = (0..self.size as u16).filter(|replica| !self.turns_away(*replica));
        let count = if self.serving == 0 {
            0
        } else {
            up.clone().count()
        };
        let place = (random.unit() * count as f64) as usize;
        if count == 0 {
            0
        } else {
            up.nth(place).unwrap_or(0)
        }
    }

    fn tell_balancer(&mut self, replica: u16) {
        let index = usize::from(replica);
        let load = self.conditions[index]
            .is_in_rotation
            .then(|| self.replicas[index].load());
        if let Some(balancer) = &mut self.balancer {
            balancer.on_load(replica, load);
        }
    }

    fn watch_for_outlier(&mut self, now: Nanos, replica: u16, has_failed: bool) {
        let (Some(rule), Some(outliers)) = (&self.rules.fleet.outlier, &mut self.outliers) else {
            return;
        };
        let condition = &mut self.conditions[usize::from(replica)];
        if condition.is_in_rotation
            && outliers.is_outlier_after(rule, replica, has_failed)
            && outliers.ejected(now) < rule.most_ejected(self.size)
            && self.rotation.len() > 1
        {
            outliers.eject(now, rule, replica);
            condition.is_ejected = true;
            self.review(replica);
        }
    }

    fn autoscale(&mut self, now: Nanos) {
        let (busy_time, worker_time) = self.times(now);
        let Some(autoscaler) = self
            .autoscaler
            .as_mut()
            .filter(|autoscaler| autoscaler.next_tick <= now)
        else {
            return;
        };
        let seen = Observation {
            utilization: (busy_time - self.at_last_tick.0)
                / (worker_time - self.at_last_tick.1).max(1.0),
            serving: self.serving as u64,
            ordered: (self.size + self.starting.len()) as u64,
        };
        self.at_last_tick = (busy_time, worker_time);
        let wanted = autoscaler.on_tick(now, seen) as usize;
        self.starting.resize(
            wanted.saturating_sub(self.size),
            now + autoscaler.rule.delay,
        );
        self.resize(wanted.min(self.size));
    }

    fn times(&self, now: Nanos) -> (f64, f64) {
        (
            self.utilization.busy_time(now),
            self.utilization.worker_time(now),
        )
    }

    /// A replica that is scaled away finishes what it has.
    fn resize(&mut self, size: usize) {
        let old = std::mem::replace(&mut self.size, size);
        let changed = old.min(size) as u16..old.max(size) as u16;
        let up = changed
            .clone()
            .filter(|replica| !self.is_down(*replica))
            .count();
        self.serving = if size > old {
            self.serving + up
        } else {
            self.serving - up
        };
        self.has_changed |= size != old;
        self.departed.extend(size as u16..old as u16);
        for replica in changed {
            self.review(replica);
        }
    }

    fn take_turn(&mut self, turn: RestartStep, replica: u16) {
        self.serving -= usize::from(self.is_running(replica));
        let condition = &mut self.conditions[usize::from(replica)];
        match turn {
            RestartStep::Down { .. } => condition.outages += 1,
            RestartStep::Noticed => condition.known_outages += 1,
            RestartStep::Up { was_noticed } => {
                condition.outages -= 1;
                condition.known_outages -= u16::from(was_noticed);
            }
        }
        self.serving += usize::from(self.is_running(replica));
        self.review(replica);
    }

    /// Puts a replica into the rotation or takes it out, as its condition now asks.
    fn review(&mut self, replica: u16) {
        let index = usize::from(replica);
        let condition = &mut self.conditions[index];
        condition.is_in_rotation = index < self.size
            && condition.known_outages == 0
            && !condition.is_ejected
            && !condition.fails_probes;
        match self.rotation.binary_search(&replica) {
            Err(place) if condition.is_in_rotation => self.rotation.insert(place, replica),
            Ok(place) if !condition.is_in_rotation => {
                self.rotation.remove(place);
            }
            _ => {}
        }
        self.on_load(replica);
    }

    fn note_capacity(&mut self, now: Nanos) {
        self.utilization
            .on_capacity(now, self.serving as u64, self.replicas[0].workers);
    }
}
