//! The counting that every trial does, for one section's calls.

use super::amplification::{Amplification, Window};
use super::health::{Count, Health};
use super::latencies::Latencies;
use super::model::Model;
use super::observer::Ending;
use crate::metrics::{Metric, Section};
use crate::protocol::{Reason, Response, Status};
use crate::server::Totals;
use crate::units::{Keyed, Nanos, Unit};

/// The most attempts, and the most retries, that arrive in one whole second.
#[derive(Default)]
struct Peaks {
    second_end: Nanos,
    attempts: u64,
    retries: u64,
    most_attempts: u64,
    most_retries: u64,
}

impl Peaks {
    #[inline]
    fn count(&mut self, now: Nanos, is_retry: bool) {
        if now >= self.second_end {
            self.start_second(now);
        }
        self.attempts += 1;
        self.retries += u64::from(is_retry);
    }

    fn start_second(&mut self, now: Nanos) {
        *self = Self {
            second_end: now.floor_to(Nanos::SECOND) + Nanos::SECOND,
            attempts: 0,
            retries: 0,
            most_attempts: self.most_attempts(),
            most_retries: self.most_retries(),
        };
    }

    fn most_attempts(&self) -> u64 {
        self.most_attempts.max(self.attempts)
    }

    fn most_retries(&self) -> u64 {
        self.most_retries.max(self.retries)
    }
}

/// Jain's fairness index, (Σx)² / (n Σx²).
#[derive(Default)]
struct Jain {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Jain {
    #[inline]
    fn add(&mut self, value: f64) {
        self.count += 1.0;
        self.sum += value;
        self.squares += value * value;
    }

    fn index(&self) -> f64 {
        if self.squares == 0.0 {
            1.0
        } else {
            self.sum * self.sum / (self.count * self.squares)
        }
    }
}

#[derive(Clone, Copy, Default)]
struct ClientRecord {
    calls: u32,
    succeeded: u32,
    time: f64,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) calls: u64,
    succeeded: u64,
    gave_up: u64,
    late: u64,
    late_after: Option<Nanos>,
    attempts: u64,
    rejected: u64,
    too_large: u64,
    cancelled: u64,
    pub(crate) duplicates: u64,
    pub(super) degraded: u64,
    /// By unit, for a provider.
    pub(crate) spent: [u64; Unit::MOST],
    /// A server has few statuses, so a short list is quicker than a table to set up and to search.
    statuses: Vec<(Status, u64)>,
    last_end: Nanos,
    success_time: u128,
    give_up_time: u128,
    latencies: Latencies,
    pub(super) connection_waits: Latencies,
    peaks: Peaks,
    health: Option<Box<Health>>,
    /// For a service in an open loop.
    amplification: Option<Box<Amplification>>,
    /// `None` where there is one client, or where each makes one call, so that the call represents its client.
    clients: Option<Keyed<ClientRecord>>,
    fairness: Jain,
    wait_fairness: Jain,
    horizon: Nanos,
    pub(crate) server: Totals,
    pub(crate) wasted: Nanos,
    /// For a service's amplification.
    calls_of_all_groups: u64,
}

impl Tally {
    pub(super) fn new(model: &Model, section: Section) -> Self {
        let mut tally = Self {
            horizon: model.horizon,
            late_after: model.late_after(section),
            ..Self::default()
        };
        if let Section::Group(group) = section {
            let workload = &model.groups[group].workload;
            let health = |duration| {
                Box::new(Health::new(
                    &model.recovery,
                    duration,
                    workload,
                    model.trigger_for(workload),
                ))
            };
            tally.latencies = Latencies::with_room_for(workload.calls());
            tally.health = workload.pattern.duration().map(health);
            if workload.client_count() > 1 && !workload.is_one_call_each() {
                tally.clients = Some(Keyed::default());
            }
        }
        if let (Section::Service(_), Some(duration)) =
            (section, model.workload().pattern.duration())
        {
            let length = model.recovery.window_length(duration, model.workload());
            tally.amplification = Some(Box::new(Amplification::new(length, duration)));
        }
        tally
    }

    /// A call to a service that `began` then has started, or has moved there from another provider.
    #[inline(always)]
    pub(super) fn record_call(&mut self, now: Nanos, began: Nanos) {
        self.call_started(now);
        if let Some(window) = self.window_of(began) {
            window.calls += 1;
        }
    }

    /// An attempt is sent for a call that `began` then.
    #[inline(always)]
    pub(super) fn record_attempt(&mut self, now: Nanos, began: Nanos) {
        self.sent(now);
        if let Some(window) = self.window_of(began) {
            window.attempts += 1;
        }
    }

    #[inline]
    fn window_of(&mut self, began: Nanos) -> Option<&mut Window> {
        self.amplification.as_mut()?.window_of(began)
    }

    /// Whether [`Self::call_ended`] looks at the client.
    pub(super) fn tells_clients_apart(&self) -> bool {
        self.clients.is_some()
    }

    #[inline(always)]
    pub fn call_started(&mut self, now: Nanos) {
        self.calls += 1;
        if let Some(health) = &mut self.health {
            health.count(now, Count::Starts);
            health.cohorts.on_start(now);
        }
    }

    #[inline(always)]
    pub fn sent(&mut self, now: Nanos) {
        self.attempts += 1;
        if let Some(health) = &mut self.health {
            health.count(now, Count::Attempts);
        }
    }

    #[inline]
    pub fn arrived(&mut self, now: Nanos, is_retry: bool) {
        self.peaks.count(now, is_retry);
    }

    /// `None` if the attempt was called off.
    #[inline(always)]
    pub fn answered(&mut self, response: Option<&Response>) {
        let Some(response) = response else {
            self.cancelled += 1;
            return;
        };
        self.rejected += u64::from(response.reason().is_rejection());
        self.too_large += u64::from(matches!(response.reason(), Reason::TooLarge));
        match self
            .statuses
            .iter_mut()
            .find(|(status, _)| *status == response.status())
        {
            Some((_, count)) => *count += 1,
            None => self.statuses.push((response.status(), 1)),
        }
    }

    #[inline(always)]
    pub fn call_ended(&mut self, now: Nanos, started: Nanos, client: u32, ending: Ending) {
        let time = now - started;
        let is_late = self.late_after.is_some_and(|limit| time > limit);
        self.last_end = self.last_end.max(now);
        match ending {
            Ending::Succeeded => {
                self.succeeded += 1;
                self.success_time += u128::from(time.0);
                self.latencies.record(time);
                self.late += u64::from(is_late);
            }
            Ending::GaveUp => {
                self.gave_up += 1;
                self.give_up_time += u128::from(time.0);
            }
            Ending::Unfinished => {}
        }
        if let Some(health) = &mut self.health {
            health.on_call_ended(now, started, ending == Ending::Succeeded, is_late);
        }
        let succeeded = u32::from(ending == Ending::Succeeded);
        // Through `i64`, which converts in one instruction.
        let time = time.0 as i64 as f64;
        if let Some(clients) = &mut self.clients {
            let record = clients.get(client as usize, ClientRecord::default);
            record.calls += 1;
            record.succeeded += succeeded;
            record.time += time;
        } else {
            self.fairness.add(succeeded.into());
            self.wait_fairness.add(time);
        }
    }

    /// Call once, after the last event.
    pub(super) fn close(&mut self, calls_of_all_groups: u64) {
        self.calls_of_all_groups = calls_of_all_groups;
        if let Some(health) = &mut self.health {
            health.close();
        }
        for record in self.clients.iter().flat_map(Keyed::values) {
            self.fairness
                .add(f64::from(record.succeeded) / f64::from(record.calls));
            self.wait_fairness
                .add(record.time / f64::from(record.calls));
        }
    }

    fn status(&self, wanted: Status) -> u64 {
        self.statuses
            .iter()
            .find(|(status, _)| *status == wanted)
            .map_or(0, |(_, count)| *count)
    }

    pub(super) fn has_unfinished(&self) -> bool {
        self.succeeded + self.gave_up < self.calls
    }

    pub(crate) fn completion(&self) -> Nanos {
        if self.has_unfinished() {
            self.horizon
        } else {
            self.last_end
        }
    }

    /// The rejections of its server's limit with this index.
    pub(super) fn rejected_by(&self, limit: usize) -> f64 {
        self.server
            .rejected_by_limit
            .get(limit)
            .map_or(0.0, |count| *count as f64)
    }

    /// A time for which each lost call, and a recovery that never comes, takes for ever.
    pub(super) fn time_counting_lost_calls(&mut self, metric: Metric) -> f64 {
        let share = match metric {
            Metric::Recovery => {
                // A trial that collapses is judged as a collapse.
                let is_missing =
                    self.value(metric).is_nan() && self.value(Metric::Collapsed) == 0.0;
                return if is_missing {
                    f64::INFINITY
                } else {
                    self.value(metric)
                };
            }
            Metric::Late => return self.value(Metric::LostOrLate),
            Metric::ReconnectedP99 if self.calls == 0 => return 0.0,
            _ if self.succeeded == self.calls && metric != Metric::ReconnectedP99 => {
                return self.value(metric);
            }
            Metric::LatencyP50 => 0.5,
            Metric::LatencyP99 | Metric::ReconnectedP99 => 0.99,
            Metric::LatencyP999 => 0.999,
            _ => return f64::INFINITY,
        };
        // The lost calls rank last, so the same rank is a higher share of the successes.
        let rank = (share * self.calls as f64 - 1e-9).ceil();
        if rank > self.succeeded as f64 {
            return f64::INFINITY;
        }
        let latency = self.latencies.quantile(rank / self.succeeded as f64);
        latency.map_or(f64::INFINITY, Nanos::as_secs)
    }

    /// NaN where the metric does not exist in this trial.
    pub fn value(&mut self, metric: Metric) -> f64 {
        let count = |count: u64| count as f64;
        let seconds = |time: Option<Nanos>| time.map_or(f64::NAN, Nanos::as_secs);
        let health = self.health.as_deref();
        match metric {
            Metric::Calls => count(self.calls),
            Metric::Succeeded => count(self.succeeded),
            Metric::GaveUp => count(self.gave_up),
            Metric::Unfinished => count(self.calls - self.succeeded - self.gave_up),
            Metric::Lost => count(self.calls - self.succeeded),
            Metric::Late => count(self.late),
            Metric::LostOrLate => count(self.calls - self.succeeded + self.late),
            Metric::SuccessRate => count(self.succeeded) / count(self.calls),
            Metric::Attempts => count(self.attempts),
            Metric::AttemptsPerCall => count(self.attempts) / count(self.calls),
            Metric::Rejected => count(self.rejected),
            Metric::Errors => {
                let answers: u64 = self.statuses.iter().map(|(_, count)| count).sum();
                count(
                    answers
                        - self.status(Status::OK)
                        - self.status(Status::TIMEOUT)
                        - self.rejected,
                )
            }
            Metric::Timeouts => count(self.status(Status::TIMEOUT)),
            Metric::Completion => self.completion().as_secs(),
            Metric::LatencyMean => self.success_time as f64 / count(self.succeeded) / 1e9,
            Metric::LatencyP50 => seconds(self.latencies.quantile(0.5)),
            Metric::LatencyP99 => seconds(self.latencies.quantile(0.99)),
            Metric::LatencyP999 => seconds(self.latencies.quantile(0.999)),
            Metric::WorstSuccessRate => {
                health.map_or(f64::NAN, |health| health.cohorts.worst_success_rate())
            }
            Metric::Utilization => self.server.usage.utilization,
            Metric::ReplicasMean => self.server.usage.mean_replicas,
            Metric::ReplicasMax => count(self.server.usage.most_replicas),
            Metric::Ejections => count(self.server.ejections),
            Metric::HitRate => self.server.hit_rate,
            Metric::GiveUpTime => self.give_up_time as f64 / count(self.gave_up) / 1e9,
            Metric::PeakRate => count(self.peaks.most_attempts()),
            Metric::PeakRetryRate => count(self.peaks.most_retries()),
            Metric::Collapsed => health
                .and_then(Health::collapsed)
                .map_or(f64::NAN, f64::from),
            Metric::Recovery => seconds(health.and_then(Health::recovery)),
            Metric::HealthBefore => health.and_then(Health::before).unwrap_or(f64::NAN),
            Metric::BacklogGrowth => health.map_or(f64::NAN, Health::backlog_growth),
            Metric::Goodput => health.map_or(f64::NAN, Health::goodput),
            Metric::PeakAmplification => match &self.amplification {
                Some(of_service) => of_service.peak(),
                None => health
                    .and_then(Health::peak_amplification)
                    .unwrap_or(f64::NAN),
            },
            Metric::Amplification => count(self.attempts) / count(self.calls_of_all_groups),
            Metric::Cancelled => count(self.cancelled),
            Metric::TooLarge => count(self.too_large),
            Metric::Fairness => self.fairness.index(),
            Metric::WaitFairness => self.wait_fairness.index(),
            Metric::Wasted => self.wasted.as_f64() / self.server.worked.as_f64(),
            Metric::QueueMax => count(self.server.deepest_queue),
            Metric::QueueMean => self.server.mean_queue,
            Metric::Duplicates => count(self.duplicates),
            Metric::Degraded => count(self.degraded),
            Metric::Restarts => count(self.server.restarts),
            Metric::ConnectionsOpened => count(self.server.connections.opened),
            Metric::ConnectionsMax => count(self.server.connections.most),
            Metric::ConnectionsRefused => count(self.server.connections.refused),
            Metric::ConnectionsDropped => count(self.server.connections.dropped),
            Metric::PoolWaitP99 => seconds(self.connection_waits.quantile(0.99)),
            Metric::ReconnectedP99 => match self.time_counting_lost_calls(metric) {
                f64::INFINITY => f64::NAN,
                seconds => seconds,
            },
            Metric::Banned => f64::from(self.server.was_banned),
            Metric::BannedTime => self.server.banned.as_secs(),
            // It needs a unit, and so has a section of its own.
            Metric::Spent => f64::NAN,
            Metric::Status(code) => count(self.status(Status(code))),
        }
    }
}
