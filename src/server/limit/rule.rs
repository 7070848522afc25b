//! What every kind of limit does.

use crate::settings::{Checked, ensure};
use crate::units::{Bucket, Counter, Nanos, Rate};

/// What one counter must admit, for working out a floor.
pub(crate) struct Demand {
    /// In the limit's unit.
    pub total: f64,
    /// The seconds for which each attempt is in progress.
    pub stay: f64,
    /// No attempt arrives before this.
    pub first_arrival: Nanos,
}

/// A kind of limit, as configured.
pub(crate) trait LimitRule {
    /// A fresh counter. `chance` is a random number fixed for this counter and trial.
    fn counter(&self, chance: u64) -> Box<dyn Counter>;

    /// The most that it can ever admit at once.
    fn size(&self) -> u64;

    fn describe(&self) -> String;

    /// No counter admits `demand` in fewer seconds than this, from its first arrival.
    fn least_seconds(&self, demand: &Demand) -> f64;

    /// The time in which it earns back its whole size.
    fn window(&self) -> Option<Nanos> {
        None
    }

    /// Its burst and rate, if it is a bucket.
    fn bucket(&self) -> Option<(u64, Rate)> {
        None
    }

    /// Its fresh counter, if that is a bare bucket, which the limiter can then use without indirection.
    fn as_plain_bucket(&self) -> Option<Bucket> {
        None
    }

    /// The rate that it sustains.
    fn rate(&self) -> Option<Rate> {
        let even = || self.window().map(|window| Rate::new(self.size(), window));
        self.bucket().map(|(_, rate)| rate).or_else(even)
    }

    /// The rate, burst and first tokens of the fastest pacer that it never rejects.
    fn mirror(&self) -> Option<(Rate, u64, u64)> {
        let burst = self.bucket().map_or(1, |(burst, _)| burst);
        Some((self.rate()?, burst, burst))
    }

    /// Whether its counters differ by their `chance`.
    fn is_random(&self) -> bool {
        false
    }

    fn holds_attempts(&self) -> bool {
        false
    }

    fn counts_in_progress(&self) -> bool {
        false
    }

    /// Whether what was spent ever comes back.
    fn refills(&self) -> bool {
        true
    }

    /// Whether its rejections say that it will never lift.
    fn is_permanent(&self) -> bool {
        false
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}

/// How many windows must pass before the one that admits the last of `total` units.
pub(super) fn earlier_windows(total: f64, limit: u64) -> f64 {
    ((total / limit as f64).ceil() - 1.0).max(0.0)
}

/// The same in seconds, for windows that follow each other from time zero.
pub(super) fn wait_on_grid(demand: &Demand, limit: u64, window: Nanos) -> f64 {
    let first_window_gone = demand.first_arrival - demand.first_arrival.floor_to(window);
    (earlier_windows(demand.total, limit) * window.as_secs() - first_window_gone.as_secs()).max(0.0)
}

pub(super) fn refill_time(burst: u64, rate: Rate) -> Option<Nanos> {
    Some(Nanos::from_secs_f64(burst as f64 / rate.per_second()))
}

pub(super) fn check_rate(rate: Rate) -> Checked {
    ensure(
        !rate.is_zero(),
        "rate",
        "must be above zero; a limit that never refills is `kind = \"quota\"`",
    )
}
