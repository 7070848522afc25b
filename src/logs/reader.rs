//! Telling what kind of log a file is, and reading it.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::access::AccessFormat;
use super::builder::LogBuilder;
use super::columns::Columns;
use super::lines::{Lines, ReadError};
use super::log::Log;
use super::{delimited, json_lines};

/// How far down a header, or the first record, may be.
const HEAD_LINES: usize = 30;
const GZIP_FIRST_BYTE: char = '\u{1f}';

/// Where a log's bytes are.
#[derive(Clone, Debug)]
pub(crate) enum LogSource {
    File(PathBuf),
    Memory { name: String, bytes: Arc<[u8]> },
}

impl LogSource {
    /// What messages call it.
    pub fn label(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Memory { name, .. } => name.clone(),
        }
    }

    /// Each of `units` is read from a column of its name, if there is one. An error names the log and the line.
    pub fn read(&self, columns: &Columns, units: &[String]) -> Result<Log, String> {
        let log = match self {
            Self::File(path) => File::open(path)
                .map_err(ReadError::from)
                .and_then(|file| read(Box::new(file), columns, units)),
            Self::Memory { bytes, .. } => read(Box::new(&bytes[..]), columns, units),
        };
        let name = self.label();
        log.map_err(|ReadError { line, message }| match line {
            Some(line) => format!("{name}, line {line}: {message}"),
            None => format!("{name}: {message}"),
        })
    }
}

fn read(bytes: Box<dyn Read + '_>, columns: &Columns, units: &[String]) -> Result<Log, ReadError> {
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    let mut rest = BufReader::with_capacity(1 << 16, text);
    let head = read_head(&mut rest)?;
    let head_again: String = head.iter().flat_map(|line| [line, "\n"]).collect();
    let input = Cursor::new(head_again).chain(rest);

    let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let first = head
        .iter()
        .map(|line| line.trim())
        .find(is_content)
        .ok_or("it is empty")?;
    let mut builder = LogBuilder::default();
    if let Some(format) = AccessFormat::of(columns, first)? {
        format.read(Lines { input, number: 0 }, columns, units, &mut builder)?;
    } else if first.starts_with('{') {
        json_lines::read(Lines { input, number: 0 }, columns, units, &mut builder)?;
    } else {
        delimited::read(&head, input, columns, units, &mut builder)?;
    }
    builder.finish()
}

fn read_head(input: impl BufRead) -> Result<Vec<String>, ReadError> {
    let mut lines = Lines { input, number: 0 };
    let mut head = Vec::new();
    while head.len() < HEAD_LINES
        && let Some(line) = lines.next(&mut Vec::new())?
    {
        head.push(line.into_owned());
    }
    if head.iter().any(|line| line.trim_end().contains('\r')) {
        return Err("its lines end in CR alone; save it with LF or CRLF".into());
    }
    if head
        .first()
        .is_some_and(|line| line.starts_with(GZIP_FIRST_BYTE))
    {
        return Err("it is compressed; unpack it first".into());
    }
    Ok(head)
}
