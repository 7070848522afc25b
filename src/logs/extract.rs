//! All that the engine uses of a log, for a page or a link that goes to someone else: times, statuses, costs and
//! numbered ids. No address, header, body or name in the log is in it.
//!
//! Links are stored, so this format must open in every later release.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::columns::Columns;
use super::layout::Wanted;
use super::log::{Log, LoggedAttempt, LoggedHints};
use super::reading::Reading;
use super::sample::checksum_of_name;
use crate::protocol::Status;
use crate::units::Nanos;

/// How a file of extracts begins, once it is unzipped.
pub(super) const MARK: &[u8] = br#"{"retrystorm_extracts":"#;
const LARGEST: u64 = 1 << 30;

/// One log, as read with each of the `columns` that a scenario has for it.
#[derive(Serialize, Deserialize)]
struct ExtractFile {
    retrystorm_extracts: Vec<Extract>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Extract {
    columns: Columns,
    has_answers: bool,
    reading: Reading,
    unread_columns: Vec<u32>,
    clients: Option<u32>,
    has_calls: bool,
    has_statuses: bool,
    #[serde(default)]
    is_of_totals: bool,
    resolution_ns: u64,
    origin_ns: u64,
    /// Each has its arrival and its length in nanoseconds, its client, its call, its status and its row.
    attempts: Vec<(u64, u64, u32, u32, u16, u32)>,
    units: Vec<String>,
    /// These two are by row.
    costs: Vec<u32>,
    hints: Vec<[Option<f32>; 3]>,
}

impl Extract {
    /// `log` was read with these `columns`, and `has_answers` is as [`Wanted::answers`] was.
    pub fn of(log: Log, columns: Columns, has_answers: bool) -> Self {
        let attempt = |entry: &LoggedAttempt| {
            (
                entry.at.0,
                entry.elapsed.0,
                entry.client,
                entry.call,
                entry.status.0,
                entry.row,
            )
        };
        let hints = |hints: &LoggedHints| [hints.retry_after, hints.limit, hints.remaining];
        Self {
            columns,
            has_answers,
            unread_columns: log.reading.unread_columns.clone(),
            clients: log.clients,
            has_calls: log.has_calls,
            has_statuses: log.has_statuses,
            is_of_totals: log.is_of_totals,
            resolution_ns: log.resolution.0,
            origin_ns: log.origin.0,
            attempts: log.entries.iter().map(attempt).collect(),
            hints: log.hints.iter().map(hints).collect(),
            reading: log.reading,
            units: log.units,
            costs: log.costs,
        }
    }

    /// A file that reads as the log did.
    pub fn file_of(extracts: Vec<Self>) -> Vec<u8> {
        let file = ExtractFile {
            retrystorm_extracts: extracts,
        };
        let json = serde_json::to_vec(&file).expect("it holds only text and numbers");
        let mut zipped = GzEncoder::new(Vec::new(), Compression::default());
        zipped
            .write_all(&json)
            .and_then(|()| zipped.finish())
            .expect("a vector takes any bytes")
    }

    /// A link is anyone's input, and these numbers are used as indexes.
    fn is_sound(&self) -> bool {
        let count = self.attempts.len();
        let clients = self.clients.unwrap_or(1);
        let is_sound =
            |&(_, elapsed, client, call, status, row): &(u64, u64, u32, u32, u16, u32)| {
                let is_a_status = [Status::OK.0, Status::TIMEOUT.0].contains(&status)
                    || (400..600).contains(&status);
                Nanos(elapsed) <= Nanos::LONGEST
                    && client < clients
                    && (call as usize) < count
                    && (row as usize + 1) * self.units.len() <= self.costs.len()
                    && is_a_status
            };
        count <= Log::MOST_RECORDS
            && clients as usize <= Log::MOST_RECORDS
            && Nanos(self.resolution_ns) <= Nanos::LONGEST
            && self.reading.costs.len() == self.units.len()
            && self.attempts.iter().all(is_sound)
    }

    fn into_log(mut self, wanted: Wanted) -> Result<Log, String> {
        let is_wanted =
            |unit: &String| wanted.units.contains(unit) || wanted.columns.cost.contains_key(unit);
        let kept: Vec<bool> = self.units.iter().map(is_wanted).collect();
        for per_unit in [&mut self.units, &mut self.reading.costs] {
            keep_in_turn(per_unit, &kept);
        }
        keep_in_turn(&mut self.costs, &kept);
        if !wanted.answers && self.costs.contains(&Log::UNKNOWN_COST) {
            return Err("some of its records have no cost, so it cannot be replayed".into());
        }
        let attempt = |(at, elapsed, client, call, status, row)| LoggedAttempt {
            at: Nanos(at),
            elapsed: Nanos(elapsed),
            client,
            call,
            status: Status(status),
            row,
        };
        let hints = |[retry_after, limit, remaining]: [Option<f32>; 3]| LoggedHints {
            retry_after,
            limit,
            remaining,
        };
        let mut log = Log {
            entries: self.attempts.into_iter().map(attempt).collect(),
            units: self.units,
            costs: self.costs,
            clients: self.clients,
            has_calls: self.has_calls,
            has_statuses: self.has_statuses,
            is_of_totals: self.is_of_totals,
            resolution: Nanos(self.resolution_ns),
            hints: self.hints.into_iter().map(hints).collect(),
            reading: Reading {
                unread_columns: self.unread_columns,
                ..self.reading
            },
            ..Log::default()
        };
        log.put_in_order()?;
        log.origin = Nanos(self.origin_ns);
        Ok(log)
    }
}

/// Keeps the `items` for which `pattern`, repeated as often as it takes, is true.
fn keep_in_turn<T>(items: &mut Vec<T>, pattern: &[bool]) {
    let mut is_kept = pattern.iter().cycle();
    items.retain(|_| is_kept.next() == Some(&true));
}

pub(super) fn read(json: impl Read, wanted: Wanted) -> Result<Log, String> {
    let file: ExtractFile = serde_json::from_reader(json.take(LARGEST))
        .map_err(|error| format!("it is damaged: {error}"))?;
    let mut suitable = file.retrystorm_extracts;
    suitable.retain(|extract| {
        extract.columns == *wanted.columns && (extract.has_answers || !wanted.answers)
    });
    let lacks = |extract: &Extract| {
        wanted
            .units
            .iter()
            .filter(|unit| !extract.units.contains(unit))
            .count()
    };
    let extract = suitable.into_iter().min_by_key(lacks).ok_or(
        "this page holds an extract that was made with different `columns`; drop the log itself on the page to read it again",
    )?;
    let is_unread = |unit: &&String| {
        !extract.units.contains(unit) && extract.unread_columns.contains(&checksum_of_name(unit))
    };
    if let Some(unit) = wanted.units.iter().find(is_unread) {
        return Err(format!(
            "this page holds an extract without the column `{unit}`; drop the log itself on the page to read it again"
        ));
    }
    if !extract.is_sound() {
        return Err("it is damaged".into());
    }
    extract.into_log(wanted)
}
