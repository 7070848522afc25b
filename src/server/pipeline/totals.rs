//! What a server counts about itself.

use super::Server;
use crate::server::connections::ConnectionCounts;
use crate::server::gauges::{GaugeReading, Gauges};
use crate::server::utilization::Usage;
use crate::units::{Identity, Nanos};

#[derive(Debug, Default)]
pub(crate) struct Totals {
    pub rejected_by_limit: Vec<u64>,
    pub usage: Usage,
    pub ejections: u64,
    pub restarts: u64,
    pub connections: ConnectionCounts,
    pub hit_rate: f64,
    pub worked: Nanos,
    pub was_banned: bool,
    pub banned: Nanos,
    pub deepest_queue: u64,
    pub mean_queue: f64,
    pub had_timing_noise: bool,
}

impl Server<'_> {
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
            usage: self.fleet.utilization.usage(end),
            ejections: self
                .fleet
                .outliers
                .as_ref()
                .map_or(0, |outliers| outliers.ejections)
                + self.fleet.probe_removals,
            restarts: self.fleet.probe_restarts,
            connections: self.connections,
            hit_rate: self
                .cache
                .as_ref()
                .map_or(f64::NAN, |cache| cache.hits as f64 / cache.reads as f64),
            worked: self.worked,
            banned: banned_until(horizon),
            was_banned: !banned_until(Nanos::NEVER).is_zero(),
            deepest_queue: self.depth.deepest,
            mean_queue: self.depth.area(end) / end.as_f64().max(1.0),
            had_timing_noise: self.noise.has_delayed(),
        }
    }
}

impl Gauges for Server<'_> {
    fn read(&self, now: Nanos) -> GaugeReading {
        GaugeReading {
            busy_time: self.fleet.utilization.busy_time(now),
            worker_time: self.fleet.utilization.worker_time(now),
            replicas: self.fleet.taking_traffic(now) as u64,
            connections: self.connections.open,
            hits: self.cache.as_ref().map_or(0, |cache| cache.hits),
            reads: self.cache.as_ref().map_or(0, |cache| cache.reads),
        }
    }

    fn left(&mut self, now: Nanos, limit: usize, who: Identity) -> u64 {
        self.limiter.least_left(now, limit, who)
    }
}
