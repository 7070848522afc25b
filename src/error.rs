//! The one error type.

use std::io;
use std::path::Path;

/// Bad input, or a file that could not be read or written.
///
/// Its text names the cause and, where there is one, the file, line and key.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    message: String,
    closed_pipe: bool,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            closed_pipe: false,
        }
    }

    /// For `map_err`: says what could not be done to which file.
    pub(crate) fn file(action: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::new(format!("cannot {action} {}: {error}", path.display()))
    }

    pub(crate) fn output(error: io::Error) -> Self {
        Self {
            message: format!("cannot write the output: {error}"),
            closed_pipe: error.kind() == io::ErrorKind::BrokenPipe,
        }
    }

    /// Whether the reader of the output has simply stopped reading.
    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.closed_pipe
    }
}
