//! The log of a live server. It holds numbers only: no path, header or body ever reaches it.

use std::fmt;
use std::io::{self, BufWriter, Write};

use crate::error::{Error, Result};
use crate::logs::{Log, LoggedAttempt, Numbering};
use crate::protocol::{Response, Status};
use crate::record::Outcome;
use crate::report::csv::as_text;
use crate::units::{Cost, Nanos, Unit};

/// A column for each unit of cost follows these.
pub(crate) const LOG_COLUMNS: [&str; 6] =
    ["time", "client", "call", "status", "reason", "elapsed_s"];
/// The report covers this many attempts. The log has them all.
const MOST_REPORTED: u32 = 10_000_000;

/// Attempts so far, by [`Outcome`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct OutcomeCounts([u64; 4]);

impl fmt::Display for OutcomeCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [succeeded, rejected, errors, unanswered] = self.0;
        write!(
            f,
            "{} attempts: {succeeded} succeeded, {rejected} rejected, {errors} errors, {unanswered} unanswered",
            self.0.iter().sum::<u64>()
        )
    }
}

pub(super) struct RequestArrival {
    pub arrived: Nanos,
    pub client: u32,
    pub call: Option<u32>,
    pub cost: Cost,
}

pub(super) struct Journal {
    out: BufWriter<Box<dyn Write>>,
    /// It is written with the first attempt, so that a server that no one calls writes nothing.
    header: Vec<u8>,
    failure: Option<io::Error>,
    units: u8,
    epoch: Nanos,
    counts: OutcomeCounts,
    calls: Numbering,
    has_calls: bool,
    entries: Vec<LoggedAttempt>,
}

impl Journal {
    pub fn new(out: Box<dyn Write>, units: &[String], epoch: Nanos) -> Self {
        let mut header = csv::Writer::from_writer(Vec::new());
        let names = LOG_COLUMNS
            .into_iter()
            .chain(units[1..].iter().map(String::as_str));
        header
            .write_record(names.map(as_text))
            .expect("a vector takes any bytes");
        let counts = OutcomeCounts::default();
        let calls = Numbering::default();
        Self {
            out: BufWriter::with_capacity(1 << 16, out),
            header: header.into_inner().expect("a vector takes any bytes"),
            failure: None,
            units: units.len() as u8,
            epoch,
            counts,
            calls,
            has_calls: false,
            entries: Vec::new(),
        }
    }

    /// The number that replaces a call's id.
    pub fn call(&mut self, id: &[u8]) -> u32 {
        self.has_calls = true;
        self.calls.bounded(id, MOST_REPORTED)
    }

    pub fn record(&mut self, arrival: &RequestArrival, now: Nanos, response: &Response) {
        self.counts.0[Outcome::of(Some(response)) as usize] += 1;
        let at = arrival.arrived;
        let elapsed = now - arrival.arrived;
        let row = self.entries.len() as u32;
        if row < MOST_REPORTED {
            let call = arrival.call.unwrap_or_else(|| self.calls.fresh());
            self.entries.push(LoggedAttempt {
                at,
                elapsed,
                client: arrival.client,
                call,
                status: logged_status(response),
                row,
            });
        }
        if self.failure.is_none() {
            self.failure = self.write_line(arrival, elapsed, response).err();
        }
    }

    fn write_line(
        &mut self,
        arrival: &RequestArrival,
        elapsed: Nanos,
        response: &Response,
    ) -> io::Result<()> {
        self.out.write_all(&std::mem::take(&mut self.header))?;
        // Both are in microseconds.
        let time = (self.epoch + arrival.arrived).0 / 1_000;
        let elapsed = elapsed.0 / 1_000;
        write!(
            self.out,
            "{}.{:06},{},",
            time / 1_000_000,
            time % 1_000_000,
            arrival.client
        )?;
        if let Some(call) = arrival.call {
            write!(self.out, "{call}")?;
        }
        let reason = if response.status() == Status::TIMEOUT {
            "hung_up"
        } else {
            response.reason().name()
        };
        write!(
            self.out,
            ",{},{reason},{}.{:06}",
            logged_status(response).0,
            elapsed / 1_000_000,
            elapsed % 1_000_000
        )?;
        for unit in 1..self.units {
            write!(self.out, ",{}", arrival.cost.of(Unit(unit)))?;
        }
        self.out.write_all(b"\n")
    }

    pub fn flush(&mut self) -> Result<OutcomeCounts> {
        let outcome = match self.failure.take() {
            Some(error) => Err(error),
            None => self.out.flush(),
        };
        outcome
            .map(|()| self.counts)
            .map_err(|error| Error::new(format!("cannot write the log: {error}")))
    }

    /// The attempts for the report, and a warning if they are not all.
    pub fn take_log(&mut self) -> (Option<Log>, Vec<String>) {
        let cut_short = self.counts.0.iter().sum::<u64>() > MOST_REPORTED.into();
        let warning = cut_short.then(|| {
            format!("the report covers the first {MOST_REPORTED} attempts; the log has them all")
        });
        (
            Log::witnessed(std::mem::take(&mut self.entries), self.has_calls),
            Vec::from_iter(warning),
        )
    }
}

/// A failed connection has no HTTP status, so it is logged as unanswered.
fn logged_status(response: &Response) -> Status {
    if response.status().is_a_connection_failure() {
        Status::TIMEOUT
    } else {
        response.status()
    }
}
