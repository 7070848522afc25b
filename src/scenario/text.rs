//! The text of a scenario file or a saved result.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

use crate::error::{Error, Result};

const LARGEST_SCENARIO: usize = 1 << 20;

/// The most bytes that are read of a saved result.
pub(crate) const LARGEST_RESULT: u64 = 1 << 31;

/// Reads a text file. One that does not begin as JSON does is a scenario, and must be small.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let failed = Error::file("read", path);
    let mut reader = DecodeReaderBytes::new(File::open(path).map_err(&failed)?)
        .take(LARGEST_SCENARIO as u64 + 1);
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map_err(&failed)?;
    if bytes.trim_ascii_start().starts_with(b"{") {
        reader.set_limit(LARGEST_RESULT);
        reader.read_to_end(&mut bytes).map_err(&failed)?;
    } else if bytes.len() > LARGEST_SCENARIO {
        return Err(Error::new(format!(
            "{} is past the limit of 1 MiB for a scenario",
            path.display()
        )));
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.split(|byte| *byte == b'\n').count();
        Error::new(format!(
            "{}, line {line}: this is not UTF-8; save the file as UTF-8",
            path.display()
        ))
    })
}
