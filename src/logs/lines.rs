//! A log line by line, and errors that name the line.

use std::io::{self, BufRead, Read};

pub(super) const LONGEST_LINE: u64 = 1 << 20;

pub(super) fn too_long() -> String {
    "it is past the limit of 1 MiB for a line".into()
}

pub(super) struct ReadError {
    pub line: Option<u64>,
    pub message: String,
}

impl ReadError {
    pub fn at(line: u64) -> impl Fn(String) -> Self {
        move |message| Self {
            line: Some(line),
            message,
        }
    }
}

impl From<String> for ReadError {
    fn from(message: String) -> Self {
        Self {
            line: None,
            message,
        }
    }
}

impl From<&str> for ReadError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        error.to_string().into()
    }
}

pub(super) struct Lines<R> {
    pub input: R,
    pub number: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn next<'b>(
        &mut self,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<std::borrow::Cow<'b, str>>, ReadError> {
        buffer.clear();
        self.number += 1;
        match self
            .input
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', buffer)? as u64
        {
            0 => Ok(None),
            LONGEST_LINE => Err(ReadError::at(self.number)(too_long())),
            _ => Ok(Some(String::from_utf8_lossy(
                buffer.strip_suffix(b"\n").unwrap_or(buffer),
            ))),
        }
    }

    /// Calls `each` with every line that is neither blank nor a comment.
    pub fn for_each(
        mut self,
        mut each: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), ReadError> {
        let mut buffer = Vec::new();
        while let Some(line) = self.next(&mut buffer)? {
            let line = line.trim();
            if !line.is_empty() && !line.starts_with('#') {
                each(line).map_err(ReadError::at(self.number))?;
            }
        }
        Ok(())
    }
}
