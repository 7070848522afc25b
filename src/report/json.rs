//! JSON that is safe to print on a terminal.

use std::io::{self, Write};

/// Passes on UTF-8 JSON, and escapes the control characters that JSON itself allows: U+007F to U+009F.
///
/// Each write must hold whole characters, as those of `serde_json` do.
pub(crate) struct Escaping<W>(pub W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| *byte < 0x7f) {
            self.0.write_all(bytes)?;
            return Ok(bytes.len());
        }
        for character in String::from_utf8_lossy(bytes).chars() {
            if ('\u{7f}'..='\u{9f}').contains(&character) {
                write!(self.0, "\\u{:04x}", u32::from(character))?;
            } else {
                write!(self.0, "{character}")?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
