//! Telling what kind of log a file is, and reading it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::access::AccessFormat;
use super::builder::LogBuilder;
use super::known::KNOWN;
use super::layout::Wanted;
use super::lines::{Lines, ReadError};
use super::log::Log;
use super::{delimited, extract, fields, json, pattern};

/// How far down a header, or the first record, may be.
const HEAD_LINES: usize = 60;
const HEAD_BYTES: u64 = 2 << 20;
const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];

/// Where the bytes of a log, or of another file that a scenario names, are.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    File(PathBuf),
    Memory {
        name: String,
        bytes: Arc<[u8]>,
    },
    /// It is not in memory, and no file may be read.
    Withheld(String),
}

impl Source {
    /// What messages call it.
    pub fn label(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Memory { name, .. } | Self::Withheld(name) => name.clone(),
        }
    }

    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        match self {
            Self::File(path) => Ok(Box::new(File::open(path)?)),
            Self::Memory { bytes, .. } => Ok(Box::new(Cursor::new(bytes.clone()))),
            Self::Withheld(_) => Err(io::Error::new(
                io::ErrorKind::NotFound,
                "the playground reads only the files that are dropped on it",
            )),
        }
    }

    /// An error names the log and the line.
    pub fn read(&self, wanted: Wanted) -> Result<Log, String> {
        let log = self
            .open()
            .map_err(ReadError::from)
            .and_then(|bytes| read(bytes, wanted));
        let name = self.label();
        log.map_err(|ReadError { line, message }| match line {
            Some(line) => format!("{name}, line {line}: {message}"),
            None => format!("{name}: {message}"),
        })
    }
}

/// The text in `bytes`, as UTF-8. They may be packed with gzip, or be UTF-16 with a byte-order mark.
pub(super) fn text_of(bytes: Box<dyn Read + '_>) -> io::Result<impl Read> {
    let mut bytes = BufReader::new(bytes);
    let is_packed = bytes.fill_buf()?.starts_with(&GZIP_MARK);
    let bytes: Box<dyn Read> = if is_packed {
        Box::new(MultiGzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    Ok(DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes))
}

fn read(bytes: Box<dyn Read + '_>, wanted: Wanted) -> Result<Log, ReadError> {
    let mut text = text_of(bytes)?;
    let mut start = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut start)?;
    if start.starts_with(extract::MARK) {
        let json = BufReader::new(Cursor::new(start).chain(text));
        return Ok(extract::read(json, wanted)?);
    }
    let start_text = String::from_utf8_lossy(&start).into_owned();
    let head: Vec<String> = start_text
        .split_terminator('\n')
        .take(HEAD_LINES)
        .map(String::from)
        .collect();
    // A log that was cut short may have either of these, but not both.
    if start_text.contains('\0') && start_text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(
            "it is not a log: it holds binary data, as a picture or a spreadsheet does".into(),
        );
    }
    if head.iter().any(|line| line.trim_end().contains('\r')) {
        return Err("its lines end in CR alone; save it with LF or CRLF".into());
    }
    let input = BufReader::with_capacity(1 << 16, Cursor::new(start).chain(text));
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let content: Vec<&str> = head
        .iter()
        .map(|line| line.trim())
        .filter(is_content)
        .collect();
    let first = *content.first().ok_or("it is empty")?;
    let given = wanted.columns;
    given.check_pattern()?;
    let is_described = given.log_format.is_some() || given.pattern.is_some();
    let known = (!is_described)
        .then(|| KNOWN.of_text(&content, &start_text))
        .flatten();
    // One cell of a table may quote an application's line.
    let known = known
        .filter(|known| known.columns.pattern.is_none() || !delimited::is_a_header(first, given));
    let columns = known.map_or(given, |known| &known.columns);
    let format = columns.log_format.as_deref();
    let of_lines = columns
        .pattern
        .as_ref()
        .filter(|_| columns.pattern_in.is_none());
    let opens_records = first
        .strip_prefix('[')
        .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('{'));

    let mut log = LogBuilder::default();
    let layout = if let Some(format) = format {
        AccessFormat::parse(format)?.read(Lines { input, number: 0 }, known, wanted, &mut log)?
    } else if let Some(pattern) = of_lines {
        let lines = Lines { input, number: 0 };
        pattern::read(
            &fields::compile(pattern)?,
            known,
            &start_text,
            lines,
            wanted,
            &mut log,
        )?
    } else if json::is_lines(first, wanted) {
        json::read_lines(&content, Lines { input, number: 0 }, wanted, &mut log)?
    } else if first.starts_with('{') || opens_records {
        json::read_documents(input, wanted, &mut log)?
    } else {
        delimited::read(&head, input, wanted, &mut log)?
    };
    log.finish(&layout)
}
