//! The one error type.

use std::io;
use std::ops::Range;
use std::path::Path;

/// Bad input, a run that could not be finished, or a file that could not be read or written.
///
/// Its text names the cause and, where there is one, the file, line and key.
///
/// ```
/// use retrystorm::{ErrorKind, Scenario};
///
/// let error = Scenario::from_toml("[server]\nlatency = 20").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidInput);
/// assert_eq!(error.key(), Some("server.latency"));
/// assert_eq!(error.position().map(|position| position.line), Some(2));
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
#[non_exhaustive]
pub struct Error {
    kind: ErrorKind,
    text: String,
    key: Option<String>,
    position: Option<Position>,
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A scenario, an override, a log or a saved result is wrong.
    InvalidInput,
    /// Each setting is valid, but the run as a whole would be too large.
    TooLarge,
    /// A trial passed `max_in_flight` or `max_trial_attempts`, or let no simulated time pass.
    Runaway,
    /// A program that was run on the simulated clock exited with an error.
    ProgramFailed,
    /// The run was cancelled.
    Cancelled,
    /// The system refused something, such as to read a file.
    Io(io::ErrorKind),
}

/// A place in the text of a scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The line, counted from 1.
    pub line: usize,
    /// The character in that line, counted from 1.
    pub column: usize,
    /// The bytes that are to blame, counted after any byte-order mark.
    pub bytes: Range<usize>,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The dotted path of the setting that is to blame, if one is.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Where the mistake is, if it is in a scenario's text rather than in an override.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    pub(crate) fn of_kind(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            key: None,
            position: None,
        }
    }

    /// An error of kind [`ErrorKind::InvalidInput`].
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::InvalidInput, text)
    }

    /// Says that `action`, such as "read x.toml", could not be done.
    pub(crate) fn io(action: impl std::fmt::Display, error: &io::Error) -> Self {
        Self::of_kind(
            ErrorKind::Io(error.kind()),
            format!("cannot {action}: {error}"),
        )
    }

    /// For `map_err`: says what could not be done to which file.
    pub(crate) fn file(action: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::io(format_args!("{action} {}", path.display()), &error)
    }

    pub(crate) fn output(error: io::Error) -> Self {
        Self::io("write the output", &error)
    }

    pub(crate) fn at_key(self, key: impl Into<String>) -> Self {
        let key = Some(key.into()).filter(|key| !key.is_empty());
        Self { key, ..self }
    }

    /// Points at these `bytes` of `text`.
    pub(crate) fn at_bytes(self, text: &str, bytes: Range<usize>) -> Self {
        let before = &text[..bytes.start];
        let line = before.split('\n').count();
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Self {
            position: Some(Position {
                line,
                column,
                bytes,
            }),
            ..self
        }
    }

    /// Whether the reader of the output has simply stopped reading.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.kind == ErrorKind::Io(io::ErrorKind::BrokenPipe)
    }
}
