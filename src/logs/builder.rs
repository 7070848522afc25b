//! From records in any layout to a log.

use super::columns::{Layout, Role};
use super::lines::ReadError;
use super::log::{Log, LoggedAttempt};
use super::numbering::Numbering;
use super::stamp::{self, Stamps};
use crate::protocol::Status;
use crate::units::Nanos;

const MOST_LINES: usize = 50_000_000;

#[derive(Default)]
pub(super) struct LogBuilder {
    log: Log,
    stamps: Stamps,
    clients: Numbering,
    calls: Numbering,
}

impl LogBuilder {
    /// Adds one record, given the text of each of its columns by index.
    pub fn add<'t>(
        &mut self,
        layout: &Layout,
        column: impl Fn(usize) -> &'t str,
    ) -> Result<(), String> {
        if self.log.entries.is_empty() {
            self.log.units = layout.costs.iter().map(|(unit, _)| unit.clone()).collect();
        } else if self.log.units.len() != layout.costs.len() {
            return Err("it has a cost that the first record lacks".into());
        } else if self.log.entries.len() == MOST_LINES {
            return Err(format!("the log is past the limit of {MOST_LINES} records"));
        }
        let field = |role| layout.index(role).map(|index| column(index).trim());
        let given = |role| field(role).filter(|text| !matches!(*text, "" | "-"));
        let elapsed =
            given(Role::Elapsed).map_or(Ok(Nanos::ZERO), |text| stamp::elapsed(text, layout))?;
        let at = self
            .stamps
            .read(field(Role::Time).unwrap_or_default(), layout)?;
        let status = match given(Role::Status).map(|text| (text, layout.whole(text))) {
            None => Status::TIMEOUT,
            // nginx writes 499 when the client left before the answer.
            Some((_, Some(0 | 499))) => Status::TIMEOUT,
            Some((_, Some(100..400))) => Status::OK,
            Some((_, Some(code @ 400..600))) => Status(code as u16),
            Some((text, _)) => return Err(format!("{text:?} is not an HTTP status")),
        };
        for (unit, index) in &layout.costs {
            let text = column(*index).trim();
            let amount = if text == "-" {
                Some(0)
            } else {
                layout.whole(text)
            };
            self.log.costs.push(amount.ok_or_else(|| {
                format!(
                    "{text:?} is not a whole number of {unit}; write it in plain digits, below 2^32"
                )
            })?);
        }
        self.log.has_statuses |= layout.index(Role::Status).is_some();
        self.log.has_calls |= given(Role::Call).is_some();
        self.log.entries.push(LoggedAttempt {
            at: if layout.stamps_the_end && self.stamps.has_fractions {
                at - elapsed
            } else {
                at
            },
            elapsed,
            client: field(Role::Client).map_or(0, |text| self.clients.of(text)),
            call: match given(Role::Call) {
                Some(text) => self.calls.of(text),
                None => self.calls.fresh(),
            },
            status,
            row: self.log.entries.len() as u32,
        });
        Ok(())
    }

    pub fn finish(self) -> Result<Log, ReadError> {
        let mut log = self.log;
        log.entries
            .sort_unstable_by_key(|entry| (entry.at, entry.row));
        let first = log.entries.first().ok_or("it has no records")?.at;
        log.entries
            .iter_mut()
            .for_each(|entry| entry.at = entry.at - first);
        if log
            .entries
            .last()
            .is_some_and(|last| last.at > Nanos::secs(3_650 * 86_400))
        {
            return Err("its times span more than ten years; are they all in one form?".into());
        }
        log.clients = Some(self.clients.count()).filter(|count| *count > 0);
        log.resolution = if self.stamps.has_fractions {
            Nanos::ZERO
        } else {
            Nanos::SECOND
        };
        log.most_at_once = log
            .entries
            .chunk_by(|a, b| a.at == b.at)
            .map(<[_]>::len)
            .max()
            .unwrap_or(0) as u64;
        Ok(log)
    }
}

/// A log of attempts that were seen at first hand; `None` if there were none.
#[cfg(feature = "serve")]
pub(crate) fn witnessed(entries: Vec<LoggedAttempt>, has_calls: bool) -> Option<Log> {
    let log = Log {
        entries,
        has_calls,
        has_statuses: true,
        ..Log::default()
    };
    let builder = LogBuilder {
        log,
        stamps: Stamps::fine(),
        ..LogBuilder::default()
    };
    builder.finish().ok()
}
