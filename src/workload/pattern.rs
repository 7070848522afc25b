//! What every kind of workload does.

use crate::engine::Random;
use crate::settings::Checked;
use crate::units::{Draw, Nanos, Whole};
use std::ops::Range;

/// How many calls or clients can be there from the start.
pub(super) type Crowd = Whole<1, 20_000_000>;

/// One phase, as far as recovery is concerned.
pub(crate) struct PhaseSpan<'a> {
    pub name: &'a str,
    pub time: Range<Nanos>,
    /// Its highest rate, per second.
    pub peak: f64,
    /// As the scenario gives it.
    pub trigger: Option<bool>,
}

pub(crate) trait Pattern {
    fn starts(&self, clients: u64) -> Box<dyn Starts + '_>;

    fn calls(&self, clients: u64) -> f64;

    fn describe(&self, clients: u64) -> String;

    /// No scheduled call starts after this.
    fn last_start(&self) -> Nanos;

    /// How many calls can start together.
    fn at_once(&self, clients: u64) -> u64;

    /// In a closed loop: the number of calls after which no other starts.
    fn most_calls(&self, clients: u64) -> u64 {
        self.calls(clients) as u64
    }

    /// How long calls keep arriving, in an open loop.
    fn duration(&self) -> Option<Nanos> {
        None
    }

    /// The time between ticks, if calls come on a timer.
    fn period(&self) -> Option<Nanos> {
        None
    }

    /// The time between a worker's calls, in a closed loop.
    fn think(&self) -> Option<&Draw<Nanos>> {
        None
    }

    /// Whether each call draws its client by itself, rather than going to the next client in turn.
    fn draws_clients(&self) -> bool {
        false
    }

    /// When the load differs from its usual rate.
    fn phases(&self) -> Vec<PhaseSpan<'_>> {
        Vec::new()
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}

/// One trial's start times, a stretch at a time so that a long run needs no more memory.
pub(crate) trait Starts {
    /// Fills the empty `wave` with the next times, in order; leaves it empty at the end.
    fn next_wave(&mut self, wave: &mut Vec<Nanos>, random: &mut Random);
}

/// Waves of `calls` starts within `spread`, beginning at `next` and repeating at intervals of `every` until `end`.
pub(super) struct Waves {
    pub calls: u64,
    pub spread: Nanos,
    pub next: Nanos,
    pub every: Nanos,
    pub end: Nanos,
}

impl Waves {
    pub fn once(calls: u64, spread: Nanos) -> Self {
        Self {
            calls,
            spread,
            next: Nanos::ZERO,
            every: Nanos::NEVER,
            end: Nanos::NEVER,
        }
    }
}

impl Starts for Waves {
    fn next_wave(&mut self, wave: &mut Vec<Nanos>, random: &mut Random) {
        if self.next < self.end {
            scatter(wave, self.calls as usize, self.next, self.spread, random);
            self.next += self.every;
        }
    }
}

pub(super) fn scatter(
    wave: &mut Vec<Nanos>,
    calls: usize,
    from: Nanos,
    spread: Nanos,
    random: &mut Random,
) {
    wave.resize(calls, from);
    if !spread.is_zero() {
        wave.fill_with(|| from + Nanos(random.below(spread.0)));
        wave.sort_unstable();
    }
}
