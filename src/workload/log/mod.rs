//! Reading attempts from CSV, JSON Lines and access logs.

mod access;
mod columns;
mod delimited;
mod json_lines;
mod stamp;

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) use columns::Columns;
use columns::{Layout, Role};
use stamp::Stamps;

use crate::protocol::Status;
use crate::units::Nanos;

const MOST_LINES: usize = 50_000_000;
const LONGEST_LINE: u64 = 1 << 20;
/// How far down a header, or the first record, may be.
const HEAD_LINES: usize = 30;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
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
    pub entries: Vec<Entry>,
    /// The units whose costs the log gives.
    pub units: Vec<String>,
    costs: Vec<u32>,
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
    /// Reads `path`. Each of `units` is read from a column of its name, if there is one.
    pub fn read(path: &Path, columns: &Columns, units: &[String]) -> Result<Self, String> {
        let read = || -> Result<Self, Trouble> {
            let text = DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .strip_bom(true)
                .build(File::open(path)?);
            let mut lines = Lines {
                input: BufReader::with_capacity(1 << 16, text),
                number: 0,
            };
            let mut head = Vec::new();
            while head.len() < HEAD_LINES
                && let Some(line) = lines.next(&mut Vec::new())?
            {
                head.push(line.into_owned());
            }
            if head.iter().any(|line| line.trim_end().contains('\r')) {
                return Err("its lines end in CR alone; save it with LF or CRLF".into());
            } else if head.first().is_some_and(|line| line.starts_with('\u{1f}')) {
                return Err("it is compressed; unpack it first".into());
            }
            let input = Cursor::new(
                head.iter()
                    .flat_map(|line| [line, "\n"])
                    .collect::<String>(),
            )
            .chain(lines.input);
            let mut builder = Builder::default();
            let first = head
                .iter()
                .map(|line| line.trim())
                .find(|line| !line.is_empty() && !line.starts_with('#'));
            match access::Format::of(columns, first.ok_or("it is empty")?)? {
                Some(format) => {
                    format.read(Lines { input, number: 0 }, columns, units, &mut builder)?
                }
                None if first.is_some_and(|line| line.starts_with('{')) => {
                    json_lines::read(Lines { input, number: 0 }, columns, units, &mut builder)?;
                }
                None => delimited::read(&head, input, columns, units, &mut builder)?,
            }
            builder.finish()
        };
        read().map_err(|Trouble { line, message }| match line {
            Some(line) => format!("{}, line {line}: {message}", path.display()),
            None => format!("{}: {message}", path.display()),
        })
    }

    /// A log of attempts that were seen at first hand.
    #[cfg(feature = "serve")]
    pub fn witnessed(entries: Vec<Entry>, has_calls: bool) -> Option<Self> {
        let log = Self {
            entries,
            has_calls,
            has_statuses: true,
            ..Self::default()
        };
        Builder {
            log,
            stamps: Stamps::fine(),
            ..Builder::default()
        }
        .finish()
        .ok()
    }

    pub fn call_count(&self) -> u32 {
        self.entries
            .iter()
            .map(|entry| entry.call + 1)
            .max()
            .unwrap_or(0)
    }

    /// The entry's cost in each of [`Self::units`].
    pub fn costs(&self, entry: &Entry) -> &[u32] {
        &self.costs[entry.row as usize * self.units.len()..][..self.units.len()]
    }
}

struct Trouble {
    line: Option<u64>,
    message: String,
}

impl Trouble {
    fn at(line: u64) -> impl Fn(String) -> Self {
        move |message| Self {
            line: Some(line),
            message,
        }
    }
}

impl From<String> for Trouble {
    fn from(message: String) -> Self {
        Self {
            line: None,
            message,
        }
    }
}

impl From<&str> for Trouble {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        error.to_string().into()
    }
}

struct Lines<R> {
    input: R,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    fn next<'b>(
        &mut self,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<std::borrow::Cow<'b, str>>, Trouble> {
        buffer.clear();
        self.number += 1;
        match self
            .input
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', buffer)? as u64
        {
            0 => Ok(None),
            LONGEST_LINE => Err(Trouble::at(self.number)(
                "it is past the limit of 1 MiB for a line".into(),
            )),
            _ => Ok(Some(String::from_utf8_lossy(
                buffer.strip_suffix(b"\n").unwrap_or(buffer),
            ))),
        }
    }

    /// Calls `each` with every line that is neither blank nor a comment.
    fn for_each(mut self, mut each: impl FnMut(&str) -> Result<(), String>) -> Result<(), Trouble> {
        let mut buffer = Vec::new();
        while let Some(line) = self.next(&mut buffer)? {
            let line = line.trim();
            if !line.is_empty() && !line.starts_with('#') {
                each(line).map_err(Trouble::at(self.number))?;
            }
        }
        Ok(())
    }
}

/// Numbers distinct texts in order of appearance. It keeps hashes, since ids can be long and many.
#[derive(Default)]
pub(crate) struct Numbering {
    known: HashMap<u64, u32>,
    count: u32,
}

impl Numbering {
    pub fn of(&mut self, text: impl Hash) -> u32 {
        self.bounded(text, u32::MAX)
    }

    /// Once `most` numbers are out, every new text gets the number `most`.
    pub fn bounded(&mut self, text: impl Hash, most: u32) -> u32 {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        if self.count >= most {
            return self.known.get(&hasher.finish()).copied().unwrap_or(most);
        }
        let number = *self.known.entry(hasher.finish()).or_insert(self.count);
        self.count += u32::from(number == self.count);
        number
    }

    pub fn fresh(&mut self) -> u32 {
        self.count += 1;
        self.count - 1
    }
}

#[derive(Default)]
struct Builder {
    log: Log,
    stamps: Stamps,
    clients: Numbering,
    calls: Numbering,
}

impl Builder {
    /// Adds one record, given the text of each of its columns by index.
    fn add<'t>(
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
        self.log.entries.push(Entry {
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

    fn finish(self) -> Result<Log, Trouble> {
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
        log.clients = Some(self.clients.count).filter(|count| *count > 0);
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
