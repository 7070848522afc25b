//! Checks CSV on its way to the `csv` crate, which accepts any quoting and holds a record of any length in memory.

use std::io::{self, BufRead, Read};

use super::lines::{LONGEST_LINE, ReadError, too_long};

/// Passes on one whole record at a time. At a bad one it ends the input, and keeps the error.
pub(super) struct CsvGuard<R> {
    input: R,
    delimiter: u8,
    /// How many cells the header has.
    width: usize,
    /// The number of the last line that was read.
    line: u64,
    record: Vec<u8>,
    passed_on: usize,
    pub error: Option<ReadError>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CsvPosition {
    StartOfCell,
    InPlainCell,
    InQuotes,
    /// After a quote within quotes. It closes the cell, unless another follows.
    AfterQuote,
}

impl<R: BufRead> CsvGuard<R> {
    /// `input` begins after the line of this number.
    pub fn new(input: R, delimiter: u8, width: usize, line: u64) -> Self {
        Self {
            input,
            delimiter,
            width,
            line,
            record: Vec::new(),
            passed_on: 0,
            error: None,
        }
    }

    /// A record is several lines if a quoted cell has line breaks.
    fn read_record(&mut self) -> Result<(), ReadError> {
        let failed = ReadError::at(self.line + 1);
        let mut place = CsvPosition::StartOfCell;
        loop {
            let start = self.record.len();
            let mut room = self.input.by_ref().take(LONGEST_LINE - start as u64);
            let length = room.read_until(b'\n', &mut self.record)?;
            self.line += 1;
            if self.record.len() as u64 == LONGEST_LINE {
                let cause = if start > 0 {
                    "; is a quote here never closed?"
                } else {
                    ""
                };
                return Err(failed(too_long() + cause));
            }
            let line = &self.record[start..];
            if start == 0 && line.starts_with(b"# ") {
                // A quote in a comment opens nothing.
                self.record.retain(|byte| *byte != b'"');
                return Ok(());
            }
            if start == 0 && !line.contains(&b'"') {
                return Ok(());
            }
            if length == 0 {
                return Err(failed("a quote here is never closed".into()));
            }
            let is_followed_by_text = self.follow(line, &mut place, start > 0).is_err();
            if is_followed_by_text || (start > 0 && self.looks_like_a_record(line)) {
                return Err(failed(format!(
                    "a quote here is not closed where its cell ends, so the cell would run on into line {}",
                    self.line
                )));
            }
            if place != CsvPosition::InQuotes {
                return Ok(());
            }
        }
    }

    /// Moves `place` over a `line`. Fails if a cell that `has_run_on` from an earlier line has text after its
    /// closing quote: that quote then opens a cell of its own, and the first was never closed.
    fn follow(&self, line: &[u8], place: &mut CsvPosition, mut has_run_on: bool) -> Result<(), ()> {
        for byte in line {
            *place = match (*place, *byte) {
                (CsvPosition::StartOfCell | CsvPosition::AfterQuote, b'"') => CsvPosition::InQuotes,
                (CsvPosition::InQuotes, b'"') => CsvPosition::AfterQuote,
                (CsvPosition::InQuotes, _) => CsvPosition::InQuotes,
                (_, byte) if byte == self.delimiter => {
                    has_run_on = false;
                    CsvPosition::StartOfCell
                }
                (CsvPosition::AfterQuote, byte) if has_run_on && !byte.is_ascii_whitespace() => {
                    return Err(());
                }
                _ => CsvPosition::InPlainCell,
            };
        }
        Ok(())
    }

    /// Whether a line within quotes starts with a time and has all the header's cells before its first quote.
    fn looks_like_a_record(&self, line: &[u8]) -> bool {
        let quoted = line.split(|byte| *byte == b'"').next().unwrap_or_default();
        let mut cells = quoted.split(|byte| *byte == self.delimiter);
        let is_in_a_time = |byte: &u8| byte.is_ascii_digit() || b".:-+/TZ ".contains(byte);
        let starts_with_a_time = line[0].is_ascii_digit()
            && cells
                .next()
                .is_some_and(|cell| cell.iter().all(is_in_a_time));
        self.width > 2 && starts_with_a_time && 1 + cells.count() == self.width
    }
}

impl<R: BufRead> Read for CsvGuard<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.passed_on == self.record.len() && self.error.is_none() {
            self.record.clear();
            self.passed_on = 0;
            if let Err(error) = self.read_record() {
                self.record.clear();
                self.error = Some(error);
            }
        }
        let length = (&self.record[self.passed_on..]).read(buffer)?;
        self.passed_on += length;
        Ok(length)
    }
}
