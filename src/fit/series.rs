//! The attempts that each counter of a limit would see, laid out to be scored thousands of times.

use super::attempts::{FittedAttempts, LoggedAnswer};
use crate::engine::mix;
use crate::units::Nanos;

/// What a limit counts, and for whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Counting {
    /// A place among the log's units; `None` is requests.
    pub unit: Option<usize>,
    pub is_per_client: bool,
}

impl Counting {
    pub const ALL_REQUESTS: Self = Self {
        unit: None,
        is_per_client: false,
    };
}

/// Times are in seconds.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub at: f64,
    pub answered: f64,
    pub cost: f64,
    pub is_rejected: bool,
    /// Whether it was rejected, and no other limit accounts for that.
    pub is_unexplained: bool,
    /// What a wrong prediction of it counts for.
    pub weight: u32,
    /// Its place in order of arrival.
    pub index: u32,
    client: u32,
}

/// Which predictions count.
#[derive(Clone, Copy)]
pub(super) struct ScoringOptions<'a> {
    pub includes_held_out: bool,
    /// For each attempt, whether another limit rejects it. Empty if there is no other.
    pub of_other_limit: &'a [bool],
    /// What rejecting an admitted attempt counts for, where missing a rejection counts for 1.
    pub false_rejection: u32,
}

impl ScoringOptions<'_> {
    pub const TRAINING: Self = Self {
        includes_held_out: false,
        of_other_limit: &[],
        false_rejection: 1,
    };
}

/// A third of the answers is kept from the search, to judge what it finds. A hash keeps clear of any rhythm in the log.
pub(super) fn is_held_out(index: usize) -> bool {
    mix(index as u64).is_multiple_of(3)
}

#[derive(Clone)]
pub(super) struct AttemptSeries {
    pub counting: Counting,
    /// By counter, and then by time.
    pub arrivals: Vec<Arrival>,
    /// When the first attempt arrived, on the log's own clock.
    pub origin: Nanos,
    /// Where each counter's arrivals end.
    ends: Vec<usize>,
}

impl AttemptSeries {
    pub fn new(attempts: &FittedAttempts, counting: Counting, scoring: ScoringOptions) -> Self {
        let mut arrivals = Vec::with_capacity(attempts.stretch.len());
        for (index, attempt) in attempts.iter().enumerate() {
            let is_open = scoring.of_other_limit.get(index) != Some(&true);
            let counts = is_open && (scoring.includes_held_out || !is_held_out(index));
            let weight = match attempt.answer {
                LoggedAnswer::Admitted if counts => scoring.false_rejection,
                LoggedAnswer::Rejected if counts => 1,
                _ => 0,
            };
            let is_rejected = attempt.answer == LoggedAnswer::Rejected;
            arrivals.push(Arrival {
                at: attempt.at.as_secs(),
                answered: (attempt.at + attempt.entry.elapsed).as_secs(),
                cost: attempts.cost(&attempt, counting.unit).into(),
                is_rejected,
                is_unexplained: is_rejected && is_open,
                weight,
                index: index as u32,
                client: if counting.is_per_client {
                    attempt.entry.client
                } else {
                    0
                },
            });
        }
        arrivals.sort_by_key(|arrival| arrival.client);
        Self::of_sorted(arrivals, counting, attempts.log.origin)
    }

    fn of_sorted(arrivals: Vec<Arrival>, counting: Counting, origin: Nanos) -> Self {
        let ends = (1..=arrivals.len())
            .filter(|end| {
                arrivals
                    .get(*end)
                    .is_none_or(|next| next.client != arrivals[end - 1].client)
            })
            .collect();
        Self {
            counting,
            arrivals,
            origin,
            ends,
        }
    }

    /// Up to `count` attempts on each side of its first rejection. That is enough to find a limit with a short period.
    pub fn around_first_rejection(&self, count: usize) -> Self {
        let rejections = self.arrivals.iter().filter(|own| own.is_unexplained);
        let end = rejections.map(|own| own.index).min().unwrap_or(0) + count as u32;
        let kept = self
            .arrivals
            .iter()
            .filter(|own| (end.saturating_sub(2 * count as u32)..end).contains(&own.index));
        Self::of_sorted(kept.copied().collect(), self.counting, self.origin)
    }

    /// About `count` attempts, each with the cost of those that it replaces. It is enough to find a limit with a long period.
    pub fn thinned(&self, count: usize) -> Self {
        let step = self.arrivals.len().div_ceil(count);
        let mut kept = Vec::new();
        for arrivals in self.counters() {
            // For successes and for rejections: how many have been skipped, and their cost.
            let mut skipped = [(0, 0.0); 2];
            for (place, arrival) in arrivals.iter().enumerate() {
                let (count, cost) = &mut skipped[usize::from(arrival.is_rejected)];
                (*count, *cost) = (*count + 1, *cost + arrival.cost);
                if *count == step || place + 1 == arrivals.len() {
                    kept.push(Arrival {
                        cost: *cost,
                        ..*arrival
                    });
                    (*count, *cost) = (0, 0.0);
                }
            }
        }
        Self::of_sorted(kept, self.counting, self.origin)
    }

    pub fn counters(&self) -> impl Iterator<Item = &[Arrival]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts
            .zip(&self.ends)
            .map(|(start, end)| &self.arrivals[start..*end])
    }

    /// For a series with one counter. It is the same as logging each success `delay` earlier.
    pub fn with_rejections_later(&self, delay: f64) -> Self {
        let mut series = self.clone();
        for arrival in series.arrivals.iter_mut().filter(|own| own.is_rejected) {
            arrival.at += delay;
        }
        series.arrivals.sort_by(|a, b| a.at.total_cmp(&b.at));
        series
    }

    /// The same attempts, as if those from the first rejection to the last had been rejected at random.
    pub fn with_answers_shuffled(&self, seed: u64) -> Self {
        let mut series = self.clone();
        let is_rejected = |own: &Arrival| own.is_rejected;
        let first = self.arrivals.iter().position(is_rejected).unwrap_or(0);
        let last = self.arrivals.iter().rposition(is_rejected).unwrap_or(0);
        let mut donors = self.arrivals[first..=last].to_vec();
        donors.sort_by_key(|own| mix(seed << 32 | u64::from(own.index)));
        for (arrival, donor) in series.arrivals[first..].iter_mut().zip(donors) {
            arrival.is_rejected = donor.is_rejected;
        }
        series
    }

    /// From the first arrival to the last.
    pub fn span(&self) -> f64 {
        let times = || self.arrivals.iter().map(|arrival| arrival.at);
        (times().fold(0.0, f64::max) - times().fold(f64::INFINITY, f64::min)).max(1e-3)
    }
}
