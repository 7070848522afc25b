//! The contents of a scenario file or a saved result.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

const LARGEST_SCENARIO: u64 = 1 << 20;
/// The most bytes that are read of a saved result.
pub(crate) const LARGEST_RESULT: u64 = 16 << 30;

pub(crate) enum Contents {
    Text(String),
    /// JSON that is too long for a scenario. A result can be far larger than what it holds, so it is read as a stream.
    LongJson(Box<dyn Read>),
}

pub(crate) fn read_file(path: &Path) -> Result<Contents> {
    let file = File::open(path).map_err(Error::file("read", path))?;
    read(&path.display().to_string(), file)
}

/// `label` names the `source` in an error.
pub(crate) fn read(label: &str, source: impl Read + 'static) -> Result<Contents> {
    let mut reader = DecodeReaderBytes::new(source).take(LARGEST_SCENARIO + 1);
    let mut head = Vec::new();
    reader
        .read_to_end(&mut head)
        .map_err(Error::file("read", Path::new(label)))?;
    if head.len() as u64 > LARGEST_SCENARIO {
        if !is_json(&head) {
            return Err(Error::new(format!(
                "{label} is past the limit of 1 MiB for a scenario"
            )));
        }
        reader.set_limit(LARGEST_RESULT);
        return Ok(Contents::LongJson(Box::new(
            Cursor::new(head).chain(reader),
        )));
    }
    let text = String::from_utf8(head).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.split(|byte| *byte == b'\n').count();
        Error::new(format!(
            "{label}, line {line}: this is not UTF-8; save the file as UTF-8"
        ))
    })?;
    Ok(Contents::Text(text))
}

/// No TOML begins with a brace.
pub(super) fn is_json(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"{")
}

impl Contents {
    /// Reads it as a saved result, or as a part of one. `label` names it in an error.
    pub fn parse_json<T: DeserializeOwned>(self, label: &str) -> Result<T> {
        match self {
            Self::Text(text) => serde_json::from_str(&text)
                .map_err(|error| Error::new(format!("{label} is not a saved result: {error}"))),
            Self::LongJson(stream) => serde_json::from_reader(BufReader::new(stream)).map_err(|error| {
                Error::new(format!(
                    "{label} is past the limit of 1 MiB for a scenario, and is not a saved result: {error}"
                ))
            }),
        }
    }
}
