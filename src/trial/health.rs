//! Collapse and recovery in an open loop. Health is successes in a window over calls started in it.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cohorts::Cohorts;
use super::recovery::{Baseline, RecoveryWatch};
use crate::units::{Nanos, Period, Share};
use crate::workload::Workload;

/// A window should hold about this many calls, or chance alone moves its health past a threshold.
const CALLS_PER_WINDOW: f64 = 100.0;

/// Health is successes in a window over calls started in it. Both thresholds are shares of the health before the first fault or phase, or of full health if that was already under `collapsed_below`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Recovery {
    /// A trial has collapsed if health in the last tenth of `duration` is under this.
    pub collapsed_below: Share,
    /// It has recovered at the start of the first window after the trigger with at least this health, unless health later falls under this by more than chance.
    pub recovered_at: Share,
    /// The length of a window. If left out: the whole seconds that hold 100 calls, at most a tenth of `duration`, rounded up to whole ticks of a timer.
    pub window: Option<Period>,
}

impl Recovery {
    /// Whether this health would be a collapse from full health.
    pub fn is_down(&self, health: f64) -> bool {
        health == 0.0 || health < self.collapsed_below.0
    }

    pub(super) fn window_length(&self, duration: Nanos, workload: &Workload) -> Nanos {
        let tick = workload.pattern.period().unwrap_or(Nanos(1));
        let tenth = duration - last_tenth_from(duration, workload);
        let enough = Nanos::from_f64(duration.as_f64() * CALLS_PER_WINDOW / workload.calls());
        let usual = enough
            .ceil_to(Nanos::SECOND)
            .max(Nanos::SECOND)
            .min(tenth)
            .ceil_to(tick);
        self.window.map_or(usual, |window| window.0)
    }
}

/// The start of the last tenth of `duration`. It holds whole ticks of a timer, as each window does, or calls and
/// their successes would fall apart.
fn last_tenth_from(duration: Nanos, workload: &Workload) -> Nanos {
    let tick = workload.pattern.period().unwrap_or(Nanos(1));
    (duration - Nanos(duration.0.div_ceil(10))).floor_to(tick)
}

impl Default for Recovery {
    fn default() -> Self {
        Self {
            collapsed_below: Share(0.5),
            recovered_at: Share(0.9),
            window: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Count {
    Starts,
    Successes,
    Attempts,
}

#[derive(Clone, Copy, Default)]
struct HealthCounts([u64; 3]);

impl HealthCounts {
    fn of(self, count: Count) -> f64 {
        self.0[count as usize] as f64
    }

    fn per_start(self, count: Count) -> Option<f64> {
        let starts = self.0[Count::Starts as usize];
        (starts > 0).then(|| self.0[count as usize] as f64 / starts as f64)
    }
}

/// The current one of a series of equal windows.
struct HealthWindow {
    start: Nanos,
    counts: HealthCounts,
}

impl HealthWindow {
    /// Moves on to the window that holds `now`, and returns the one that this closes.
    #[inline]
    fn advance(&mut self, now: Nanos, length: Nanos) -> Option<Self> {
        if now < self.start + length {
            return None;
        }
        let start = self.start + (now - self.start).floor_to(length);
        let next = Self {
            start,
            counts: HealthCounts::default(),
        };
        Some(std::mem::replace(self, next))
    }
}

pub(super) struct Health {
    pub cohorts: Cohorts,
    rule: Recovery,
    duration: Nanos,
    length: Nanos,
    trigger: Range<Nanos>,
    last_tenth_from: Nanos,
    before: HealthCounts,
    last_tenth: HealthCounts,
    successes: u64,
    ends_in_last_tenth: u64,
    since_zero: HealthWindow,
    since_trigger: HealthWindow,
    peak_amplification: Option<f64>,
    recovery: RecoveryWatch,
    /// In nanoseconds, over the calls that succeed before the trigger.
    time_of_successes: f64,
    polling: Option<Polling>,
}

/// A worker that is stuck starts no call, so a fleet that polls is held to the calls that it would start if well.
struct Polling {
    workers: f64,
    /// In nanoseconds.
    mean_think: f64,
}

impl Health {
    pub fn new(
        rule: &Recovery,
        duration: Nanos,
        workload: &Workload,
        trigger: Option<Range<Nanos>>,
    ) -> Self {
        let trigger = trigger.unwrap_or(Nanos::NEVER..Nanos::NEVER);
        let length = rule.window_length(duration, workload);
        Self {
            cohorts: Cohorts::new(length, duration),
            rule: rule.clone(),
            duration,
            length,
            last_tenth_from: last_tenth_from(duration, workload),
            before: HealthCounts::default(),
            last_tenth: HealthCounts::default(),
            successes: 0,
            ends_in_last_tenth: 0,
            since_zero: HealthWindow {
                start: Nanos::ZERO,
                counts: HealthCounts::default(),
            },
            since_trigger: HealthWindow {
                start: trigger.end,
                counts: HealthCounts::default(),
            },
            trigger,
            peak_amplification: None,
            recovery: RecoveryWatch::default(),
            time_of_successes: 0.0,
            polling: workload.pattern.think().map(|think| Polling {
                workers: workload.pattern.at_once(workload.client_count()) as f64,
                mean_think: think.mean(),
            }),
        }
    }

    /// How many of `count` there are for each call that starts, or should, in a stretch of this `length`.
    fn per_call(&self, counts: HealthCounts, count: Count, length: Nanos) -> Option<f64> {
        let Some(polling) = &self.polling else {
            return counts.per_start(count);
        };
        let successes = self.before.of(Count::Successes).max(1.0);
        let round = polling.mean_think + self.time_of_successes / successes;
        if round == 0.0 {
            return counts.per_start(count);
        }
        Some(counts.of(count) * round / (polling.workers * length.as_f64()))
    }

    #[inline(always)]
    pub fn count(&mut self, now: Nanos, count: Count) {
        if now >= self.duration {
            return;
        }
        if now >= self.since_zero.start.min(self.since_trigger.start) + self.length {
            self.advance(now);
        }
        let place = count as usize;
        self.successes += u64::from(matches!(count, Count::Successes));
        self.since_zero.counts.0[place] += 1;
        self.before.0[place] += u64::from(now < self.trigger.start);
        self.since_trigger.counts.0[place] += u64::from(now >= self.trigger.end);
        self.last_tenth.0[place] += u64::from(now >= self.last_tenth_from);
    }

    #[inline(always)]
    pub fn on_call_ended(&mut self, now: Nanos, started: Nanos, succeeded: bool, is_late: bool) {
        self.cohorts.on_end(started, succeeded);
        self.ends_in_last_tenth += u64::from((self.last_tenth_from..self.duration).contains(&now));
        // A service whose answers all come too late has not recovered.
        if !succeeded || is_late {
            return;
        }
        self.count(now, Count::Successes);
        if now < self.trigger.start {
            self.time_of_successes += (now - started).as_f64();
        }
    }

    /// Closes the windows that end by `now`. One that `duration` cuts short is never judged.
    #[cold]
    fn advance(&mut self, now: Nanos) {
        if let Some(ratio) = self
            .since_zero
            .advance(now, self.length)
            .and_then(|closed| self.per_call(closed.counts, Count::Attempts, self.length))
        {
            self.peak_amplification = Some(
                self.peak_amplification
                    .map_or(ratio, |peak| peak.max(ratio)),
            );
        }
        if let Some(closed) = self.since_trigger.advance(now, self.length) {
            self.watch_recovery(closed.start, closed.counts);
        }
    }

    fn watch_recovery(&mut self, start: Nanos, counts: HealthCounts) {
        let threshold = self.rule.recovered_at.0 * self.usual();
        if self.recovery.healthy_since.is_none() {
            let health = self.per_call(counts, Count::Successes, self.length);
            self.recovery.healthy_since = health
                .is_some_and(|health| health >= threshold)
                .then_some(start);
            return;
        }
        // Only the calls that do start count here. A fleet that polls comes back in waves, and between two of
        // them its workers are resting rather than stuck.
        let calls = counts.of(Count::Starts);
        let has_a_past = self.before.of(Count::Successes) > 0.0;
        let baseline = Baseline {
            health: self.usual(),
            calls: self.before.of(Count::Starts),
            // By Little's law.
            open_calls: if has_a_past {
                self.time_of_successes / self.trigger.start.as_f64()
            } else {
                calls
            },
        };
        let shortfall = threshold * calls - counts.of(Count::Successes);
        self.recovery.watch_for_relapse(calls, shortfall, baseline);
    }

    pub fn close(&mut self) {
        self.advance(self.duration);
    }

    /// `None` if no call came before the trigger.
    pub fn before(&self) -> Option<f64> {
        self.before.per_start(Count::Successes)
    }

    /// Health before the trigger. A service that was down even then is held to full health, or it could
    /// never fall short.
    fn usual(&self) -> f64 {
        let was_up = |health: &f64| !self.rule.is_down(*health);
        self.before().filter(was_up).unwrap_or(1.0)
    }

    pub fn collapsed(&self) -> Option<bool> {
        Some(
            self.per_call(
                self.last_tenth,
                Count::Successes,
                self.duration - self.last_tenth_from,
            )? < self.rule.collapsed_below.0 * self.usual(),
        )
    }

    pub fn recovery(&self) -> Option<Nanos> {
        let healthy_since = self.recovery.healthy_since?;
        (self.collapsed() != Some(true)).then(|| healthy_since - self.trigger.end)
    }

    pub fn backlog_growth(&self) -> f64 {
        let starts = self.last_tenth.of(Count::Starts);
        let growth = starts - self.ends_in_last_tenth as f64;
        // Starts and ends each vary by about the root of their number. This allows three standard deviations.
        if growth > 3.0 * (2.0 * starts).sqrt() {
            growth / starts
        } else {
            0.0
        }
    }

    pub fn goodput(&self) -> f64 {
        self.successes as f64 / self.duration.as_secs()
    }

    pub fn peak_amplification(&self) -> Option<f64> {
        self.peak_amplification
    }
}
