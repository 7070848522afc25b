//! A log, once it has been read.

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
    /// Without call ids, each attempt stands for a call.
    pub has_calls: bool,
    pub has_statuses: bool,
    /// One second if every stamp is in whole seconds, otherwise zero.
    pub resolution: Nanos,
    pub most_at_once: u64,
}

impl Log {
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
