//! Holding calls back before they are sent: a pace, a bound on concurrency, or a delayed start.

use serde_json::{Value, json};

use super::remedy::{GREAT_EFFORT, Setting};
use super::site_remedies::{SiteRemedies, round_duration};
use crate::analysis::Floor;
use crate::server::Limit;
use crate::units::{Nanos, Rate, Scope, Unit, counted, rounded_up};

/// Shares of a limit's rate and of its burst. A small margin comes first.
const PACES: [(f64, f64); 9] = [
    (0.95, 0.0),
    (0.95, 0.5),
    (0.8, 0.0),
    (1.0, 0.0),
    (0.95, 0.9),
    (0.8, 0.5),
    (1.0, 0.5),
    (1.0, 1.0),
    (0.5, 0.0),
];

/// A pace at exactly the limit draws 429s as soon as real timing is uneven. It is advised only where the time counts.
const EFFORT_OF_NO_MARGIN: f64 = 2.0;
/// For a number that holds only while the crowd and the server keep their sizes.
const EFFORT_IF_FRAGILE: f64 = 2.0 * GREAT_EFFORT;

impl SiteRemedies<'_> {
    fn calls_per_process(&self) -> f64 {
        self.model.workload().calls() / self.processes() as f64
    }

    /// How many counters of `limit` these callers have among them.
    fn counters_of(&self, limit: &Limit) -> f64 {
        let replicas = self.model.nodes[self.layer.node].rules.fleet.replicas;
        (self.processes() / self.model.sharers(self.layer, limit.scope) * replicas) as f64
    }

    pub fn add_paces(&mut self) {
        // Against any other cause, a pace in an open loop only keeps callers waiting.
        if self.is_open_loop() && !self.diagnosis.has(|problem| Setting::Pace.suits(problem)) {
            return;
        }
        for (share, burst_share) in PACES {
            if self.calls_per_process() > 1.0 {
                self.add_pace(share, burst_share, false);
            }
        }
        for (share, burst_share) in PACES
            .into_iter()
            .take(if self.processes() > 1 { 2 } else { 0 })
        {
            self.add_pace(share, burst_share, true);
        }
        if !self.layer.pacers.is_empty() {
            self.add(Setting::Pace, "drop the pacer", "pace", json!([]));
        }
    }

    /// At this `share` of the rate that other traffic leaves, and of the burst, of each limit that the calls can reach.
    fn add_pace(&mut self, share: f64, burst_share: f64, is_shared: bool) {
        let pacers = if is_shared {
            1.0
        } else {
            self.processes() as f64
        };
        let (mut paces, mut words) = (Vec::new(), Vec::new());
        for (_, limit) in self.model.nodes[self.layer.node].rules.first_limits() {
            let Some((rate, burst, _)) = limit.rule.mirror() else {
                continue;
            };
            let counters = self.counters_of(limit);
            let mean_cost = self.model.groups[0].mean_cost(limit.unit_index);
            if self.model.workload().calls() * mean_cost <= limit.rule.size() as f64 * counters {
                continue;
            }
            let left = (1.0 - self.rate_of_others(limit) / (rate.per_second() * counters)).max(0.1);
            let rate = round_down(rate, share * left * counters / pacers);
            let burst = ((burst as f64 * burst_share * left * counters / pacers) as u64).max(1);
            let scope = if is_shared { "shared" } else { "client" };
            paces.push(json!({ "unit": limit.unit, "rate": rate, "burst": burst, "scope": scope }));
            let unit = if limit.unit_index == Unit::REQUESTS {
                "requests"
            } else {
                &limit.unit
            };
            words.push(match burst {
                1 => format!("{unit} at an even {rate}"),
                _ => format!("{unit} at {rate} after a burst of {burst}"),
            });
        }
        if paces.is_empty() {
            return;
        }
        let place = if is_shared {
            " with one limiter that all processes share".into()
        } else {
            self.in_each_process()
        };
        let action = format!("pace {}{place}", words.join(", and "));
        if let Some(remedy) = self.add(Setting::Pace, action, "pace", paces.into()) {
            remedy.needs_sharing = is_shared;
            remedy.effort += if is_shared { GREAT_EFFORT } else { 0.0 }
                + if share == 1.0 {
                    EFFORT_OF_NO_MARGIN
                } else {
                    0.0
                };
        }
    }

    /// What the steady background traffic takes of `limit` each second.
    fn rate_of_others(&self, limit: &Limit) -> f64 {
        let others = self.model.groups[1..]
            .iter()
            .filter(|_| self.layer.node == 0);
        let sharing = others.filter(|group| {
            limit.scope == Scope::Shared
                || (limit.scope == Scope::Key && group.workload.has_same_keys())
        });
        let rates = sharing.filter_map(|group| {
            Some(
                group.workload.calls() * group.mean_cost(limit.unit_index)
                    / group.workload.pattern.duration()?.as_secs(),
            )
        });
        rates.sum()
    }

    /// The server's own bound on concurrency, or else the calls that keep it just busy.
    pub fn add_concurrency(&mut self) {
        let server = &self.model.nodes[self.layer.node].rules;
        let in_progress = server
            .first_limits()
            .filter(|(_, limit)| limit.rule.counts_in_progress());
        let stated =
            in_progress.map(|(_, limit)| limit.rule.size() as f64 * self.counters_of(limit));
        let workers = server
            .work
            .workers
            .map(|workers| (workers * server.fleet.replicas) as f64);
        let stay = (self.model.groups[0].mean_service(server) + 2.0 * server.latency.mean()) / 1e9;
        let by_rate = self
            .model
            .sustained_rate()
            .filter(|_| self.layer.node == 0)
            .map(|rate| rate * stay);
        let bounds: Vec<f64> = stated.chain(workers).chain(by_rate).collect();
        // A bound that just fits the server has no room for traffic to grow, so an open loop gets more.
        let factors: &[f64] = if self.is_open_loop() {
            &[4.0, 2.0]
        } else {
            &[1.0, 0.8, 0.5, 2.0]
        };
        let fewest = if self.is_open_loop() { 4 } else { 1 };
        for factor in factors {
            for bound in &bounds {
                let slots = (bound * factor / self.processes() as f64) as u64;
                if slots >= fewest && (slots as f64) < self.calls_per_process() {
                    self.add_semaphore(slots);
                }
            }
        }
        self.add(
            Setting::Concurrency,
            "drop the bound on concurrency",
            "concurrency",
            Value::Null,
        );
    }

    /// In an open loop a semaphore with no bound on its wait only moves the queue into the client.
    fn add_semaphore(&mut self, slots: u64) {
        let mut action = format!(
            "keep at most {} open{}",
            counted(slots, "call"),
            self.in_each_process()
        );
        let mut table = json!({ "limit": slots, "hold": "call" });
        if self.is_open_loop() {
            let wait = round_duration(self.usual_p99());
            action += &format!(", and fail a call that waits {wait} for its turn");
            table["max_wait"] = json!(wait);
        } else if self
            .library
            .is_some_and(|library| library.options.contains_key("concurrency"))
        {
            // Such as a job queue's workers, each of which is free while its job waits to retry.
            table = json!(slots);
        }
        let is_fragile = self.model.workload().is_open_loop() && !self.model.can_reject();
        if let Some(remedy) = self
            .add(Setting::Concurrency, action, "concurrency", table)
            .filter(|_| is_fragile)
        {
            remedy.effort = EFFORT_IF_FRAGILE;
        }
    }

    /// For many clients that all start at once: spread them over the time that the server needs for them.
    pub fn add_start_delays(&mut self) {
        let workload = self.model.workload();
        if workload.is_open_loop()
            || self.layer.calling_node.is_some()
            || self.calls_per_process() > 2.0
            || self.processes() < 10
        {
            return;
        }
        let server = &self.model.nodes[0];
        let handshake = server
            .settings
            .connections
            .as_ref()
            .map_or(0.0, |connections| connections.handshake.mean() / 1e9);
        let workers = server.rules.work.workers.map_or(f64::INFINITY, |workers| {
            (workers * server.rules.fleet.replicas) as f64
        });
        let floors = Floor::bounds(self.model, workload.calls());
        let needed = floors
            .first()
            .map_or(0.0, |floor| floor.seconds)
            .max(workload.calls() * handshake / workers);
        // Nothing gets in during an outage, and the next may last twice as long as this one.
        let outage = self
            .model
            .trigger()
            .map_or(0.0, |time| (time.end - time.start).as_secs());
        for seconds in [1.1 * needed + 2.0 * outage, 2.0 * needed]
            .into_iter()
            .filter(|_| needed > 0.0)
        {
            let time = Nanos::from_secs_f64(rounded_up(seconds, 2));
            let action = format!("wait a random time of up to {time} before the first attempt");
            if let Some(remedy) = self.add(
                Setting::StartDelay,
                action,
                "start_delay",
                json!({ "uniform": [0, time] }),
            ) {
                // It is the usual remedy for a fleet that reconnects.
                remedy.effort = if workload.connected_until().is_some() {
                    GREAT_EFFORT
                } else {
                    EFFORT_IF_FRAGILE
                };
            }
        }
    }
}

/// `rate` times `factor`, in at most three digits, and never more.
fn round_down(rate: Rate, factor: f64) -> Rate {
    // 28.5/min is easier to read than 0.95/2s.
    let minute = Nanos::secs(60);
    let is_awkward = rate.per_period() * factor < 1.0 && rate.period() < minute;
    let rate = if is_awkward {
        Rate::new(1, minute).scaled(rate.per_second() * 60.0)
    } else {
        rate
    };
    let amount = rate.per_period() * factor;
    let step = libm::pow(10.0, libm::log10(amount).floor() - 2.0);
    let round = ((amount / step + 1e-9).floor() * step).max(1e-6);
    rate.scaled(round / rate.per_period())
}
