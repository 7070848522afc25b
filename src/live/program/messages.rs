//! What an adapter and the model say to each other, as lines of JSON.
//!
//! Times are nanoseconds since the trial began. An adapter with no open request may move its clock without asking, so
//! each message says when it happens.

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub(super) struct Message {
    pub at: u64,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Action {
    Send(SentRequest),
    HangUp {
        id: u64,
    },
    /// The program has nothing to do until an answer comes, or until its next timer. Only this gets a [`Wakeup`].
    Wait {
        until: Option<u64>,
    },
    /// A child process has ended, after this much real time.
    ChildEnded {
        command: String,
        seconds: f64,
    },
}

#[derive(Deserialize)]
pub(super) struct SentRequest {
    /// Chosen by the adapter.
    pub id: u64,
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    /// In Base64.
    pub body: String,
}

#[derive(Default, Serialize)]
pub(super) struct Wakeup {
    pub now: u64,
    pub answers: Vec<AnswerPart>,
}

/// A whole answer, or one of the two parts of a stream. The second has no headers.
#[derive(Serialize)]
pub(super) struct AnswerPart {
    pub id: u64,
    /// As in [`HttpAnswer`](crate::HttpAnswer).
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// How many bytes of the body a second part will bring.
    pub more: usize,
}
