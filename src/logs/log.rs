//! A log, once it has been read.

use super::reading::Reading;
use crate::protocol::Status;
use crate::units::Nanos;

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggedAttempt {
    /// When the attempt arrived, from the first in the log.
    pub at: Nanos,
    /// How long its answer took.
    pub elapsed: Nanos,
    pub client: u32,
    pub call: u32,
    /// [`Status::TIMEOUT`] if it was never answered.
    pub status: Status,
    /// Its place among the records as they were written.
    pub row: u32,
}

/// A log's attempts, in order of arrival.
#[derive(Debug, Default)]
pub(crate) struct Log {
    pub entries: Vec<LoggedAttempt>,
    /// The units whose costs the log gives.
    pub units: Vec<String>,
    /// For each record in turn, its cost in each of `units`.
    pub(super) costs: Vec<u32>,
    /// How many clients it names, if any.
    pub clients: Option<u32>,
    /// Without call ids, each attempt counts as a call.
    pub has_calls: bool,
    pub has_statuses: bool,
    /// Its rows were counts, rates or totals, from which its entries are made up.
    pub is_of_totals: bool,
    /// The time over which attempts with one stamp are spread: a second if all stamps are whole, or the step of a
    /// log of counts.
    pub resolution: Nanos,
    pub most_at_once: u64,
    /// When the first attempt arrived, on the log's own clock.
    pub origin: Nanos,
    /// For each record in turn, if the log has any and they were asked for.
    pub(super) hints: Vec<LoggedHints>,
    pub reading: Reading,
}

/// What an answer said. The wait is in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LoggedHints {
    pub retry_after: Option<f32>,
    pub limit: Option<f32>,
    pub remaining: Option<f32>,
}

impl Log {
    pub(super) const MOST_RECORDS: usize = 50_000_000;
    pub const UNKNOWN_COST: u32 = u32::MAX;

    /// Of attempts that were seen at first hand; `None` if there were none.
    #[cfg(feature = "serve")]
    pub fn witnessed(entries: Vec<LoggedAttempt>, has_calls: bool) -> Option<Self> {
        let mut log = Self {
            entries,
            has_calls,
            has_statuses: true,
            ..Self::default()
        };
        log.put_in_order().ok().map(|()| log)
    }

    /// Sorts the entries, and counts their times from the first.
    pub(super) fn put_in_order(&mut self) -> Result<(), &'static str> {
        self.entries
            .sort_unstable_by_key(|entry| (entry.at, entry.row));
        let first = self.entries.first().ok_or("it has no records")?.at;
        self.origin = first;
        for entry in &mut self.entries {
            entry.at = entry.at - first;
        }
        if self.last_arrival() > Nanos::secs(3_650 * 86_400) {
            return Err("its times span more than ten years; are they all in one form?");
        }
        let together = self.entries.chunk_by(|a, b| a.at == b.at);
        self.most_at_once = together.map(<[_]>::len).max().unwrap_or(0) as u64;
        Ok(())
    }

    pub fn last_arrival(&self) -> Nanos {
        self.entries.last().map_or(Nanos::ZERO, |last| last.at)
    }

    /// Each entry with its time. Those that share a coarse stamp are spread evenly over it.
    pub fn spread_evenly(&self) -> impl Iterator<Item = (Nanos, &LoggedAttempt)> {
        self.entries
            .chunk_by(|a, b| a.at == b.at)
            .flat_map(move |together| {
                let offset = move |place: u64| {
                    (u128::from(self.resolution.0) * u128::from(place) / together.len() as u128)
                        as u64
                };
                (0..)
                    .zip(together)
                    .map(move |(place, entry)| (entry.at + Nanos(offset(place)), entry))
            })
    }

    pub fn hints(&self, entry: &LoggedAttempt) -> LoggedHints {
        self.hints
            .get(entry.row as usize)
            .copied()
            .unwrap_or_default()
    }

    pub fn has_hint_columns(&self) -> bool {
        !self.hints.is_empty()
    }
    /// Takes the place of a log that is gone. It has no entries, which no real log does.
    pub fn stand_in(units: Vec<String>, clients: u32) -> Self {
        Self {
            units,
            clients: Some(clients),
            has_calls: true,
            ..Self::default()
        }
    }

    pub fn call_count(&self) -> u32 {
        self.entries
            .iter()
            .map(|entry| entry.call + 1)
            .max()
            .unwrap_or(0)
    }

    /// The entry's cost in each of [`Self::units`].
    pub fn costs(&self, entry: &LoggedAttempt) -> &[u32] {
        let first = entry.row as usize * self.units.len();
        &self.costs[first..first + self.units.len()]
    }
}
