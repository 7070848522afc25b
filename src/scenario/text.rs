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
    /// It begins as JSON does. A result can be far larger than what it holds, so it is read as a stream.
    Json(Box<dyn Read>),
}

pub(crate) fn read_file(path: &Path) -> Result<Contents> {
    let failed = Error::file("read", path);
    let file = File::open(path).map_err(&failed)?;
    let mut reader = DecodeReaderBytes::new(file).take(LARGEST_SCENARIO + 1);
    let mut head = Vec::new();
    reader.read_to_end(&mut head).map_err(&failed)?;
    if head.trim_ascii_start().starts_with(b"{") {
        reader.set_limit(LARGEST_RESULT);
        return Ok(Contents::Json(Box::new(Cursor::new(head).chain(reader))));
    }
    if head.len() as u64 > LARGEST_SCENARIO {
        return Err(Error::new(format!(
            "{} is past the limit of 1 MiB for a scenario",
            path.display()
        )));
    }
    String::from_utf8(head)
        .map(Contents::Text)
        .map_err(|error| {
            let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = before.split(|byte| *byte == b'\n').count();
            Error::new(format!(
                "{}, line {line}: this is not UTF-8; save the file as UTF-8",
                path.display()
            ))
        })
}

impl Contents {
    /// Reads it as a saved result, or as a part of one. `label` names it in an error.
    pub fn parse_json<T: DeserializeOwned>(self, label: &str) -> Result<T> {
        let parsed = match self {
            Self::Text(text) => serde_json::from_str(&text),
            Self::Json(stream) => serde_json::from_reader(BufReader::new(stream)),
        };
        parsed.map_err(|error| Error::new(format!("{label} is not a saved result: {error}")))
    }
}
