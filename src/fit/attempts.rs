//! A log as a limit saw it: what arrived, and whether it was let in.

use std::ops::Range;

use crate::logs::{Log, LoggedAttempt};
use crate::protocol::Status;
use crate::units::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LoggedAnswer {
    Admitted,
    Rejected,
    /// It timed out. It is charged as if admitted, and no prediction of it is scored.
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct FittedAttempt<'a> {
    pub at: Nanos,
    pub answer: LoggedAnswer,
    pub entry: &'a LoggedAttempt,
}

pub(crate) struct FittedAttempts<'a> {
    pub(super) log: &'a Log,
    rejections: &'a [Status],
    /// The part of the log that is used.
    pub(super) stretch: Range<usize>,
    /// For each of the log's units: what stands in where a record has no cost, as a rejection often has none.
    mean_costs: Vec<u32>,
}

impl<'a> FittedAttempts<'a> {
    pub fn of(log: &'a Log, rejections: &'a [Status]) -> Self {
        let mean_cost = |unit: usize| {
            let costs = log.entries.iter().map(|entry| log.costs(entry)[unit]);
            let known = costs.filter(|cost| *cost != Log::UNKNOWN_COST);
            let (total, count) = known.fold((0, 0), |(total, count), cost| {
                (total + u64::from(cost), count + 1)
            });
            (total / u64::max(count, 1)) as u32
        };
        Self {
            log,
            rejections,
            stretch: 0..log.entries.len(),
            mean_costs: (0..log.units.len()).map(mean_cost).collect(),
        }
    }

    /// Keeps no more than the given number of attempts, with the first rejection in the middle or earlier.
    pub(super) fn cut_to(mut self, most: usize) -> Self {
        let first_rejection = self
            .iter()
            .position(|attempt| attempt.answer == LoggedAnswer::Rejected);
        let latest_start = self.stretch.end.saturating_sub(most);
        let start = first_rejection
            .unwrap_or(0)
            .saturating_sub(most / 2)
            .min(latest_start);
        self.stretch = start..self.stretch.end.min(start + most);
        self
    }

    /// In order of arrival.
    pub(super) fn iter(&self) -> impl Iterator<Item = FittedAttempt<'a>> + '_ {
        let used = self
            .log
            .spread_evenly()
            .take(self.stretch.end)
            .skip(self.stretch.start);
        used.map(|(at, entry)| FittedAttempt {
            at,
            answer: self.answer_of(entry.status),
            entry,
        })
    }

    pub(super) fn count(&self, answer: LoggedAnswer) -> usize {
        self.iter()
            .filter(|attempt| attempt.answer == answer)
            .count()
    }

    /// `unit` is a place among the log's units; `None` is requests.
    pub(super) fn cost(&self, attempt: &FittedAttempt, unit: Option<usize>) -> u32 {
        let Some(unit) = unit else { return 1 };
        match self.log.costs(attempt.entry)[unit] {
            Log::UNKNOWN_COST => self.mean_costs[unit],
            cost => cost,
        }
    }

    fn answer_of(&self, status: Status) -> LoggedAnswer {
        if self.rejections.contains(&status) {
            LoggedAnswer::Rejected
        } else if status == Status::TIMEOUT {
            LoggedAnswer::Unknown
        } else {
            LoggedAnswer::Admitted
        }
    }
}
