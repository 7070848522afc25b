//! The rules for real code in a trial, whatever its language: where it may send, which key a request uses, and when a
//! call counts as a success.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexMap;

use super::driven::{DrivenTrial, Happening, HttpAnswer, HttpRequest};
use super::items::{Fingerprint, Items};
use crate::error::{Error, Result};
use crate::trial::Script;

/// Each provider has a loopback address of its own, on a port where nothing listens.
const NETWORK: &str = "127.84.0.";
const PORT: u16 = 9;
const KEY_PREFIX: &str = "retrystorm-key-";
/// What a request gets if its call ends first. It is nginx's status for a client that has left.
const CUT_OFF: u16 = 499;
/// One call may have this many different requests, as hedges and fallbacks do. With more, it is taken for a whole job.
const MOST_ALTERNATIVES: u64 = 4;
const USE_EXEC: &str = "To count each item of a whole script, run it with `retrystorm exec`";

/// An exception that ended a call.
#[derive(Debug)]
pub struct RaisedError {
    /// Such as `TypeError`.
    pub name: String,
    /// The file and line at which it was raised.
    pub location: String,
    /// Whether its type suggests a bug, rather than a client that has given up.
    pub is_likely_a_bug: bool,
}

#[derive(Default)]
struct CodeCall {
    key: u32,
    has_sent: bool,
    has_success: bool,
    items: Items,
}

/// A [`DrivenTrial`] for code that knows only URLs and API keys, and whose calls return or raise.
///
/// A binding for a language supplies the clock and the HTTP clients. This decides what their requests and outcomes mean.
pub struct CodeTrial {
    trial: DrivenTrial,
    calls: HashMap<u32, CodeCall>,
    /// The call of each request that has no answer yet, and its item within that call.
    call_of_ticket: HashMap<u64, (u32, u32)>,
    started: u64,
    has_sent: bool,
    warnings: IndexMap<String, u64>,
}

impl CodeTrial {
    /// For a `trial` that has not begun.
    pub fn new(trial: DrivenTrial) -> Self {
        Self {
            trial,
            calls: HashMap::new(),
            call_of_ticket: HashMap::new(),
            started: 0,
            has_sent: false,
            warnings: IndexMap::new(),
        }
    }

    /// The name and base URL of each of [`DrivenTrial::providers`].
    pub fn urls(&self) -> Vec<(String, String)> {
        let providers = self.trial.providers().into_iter().zip(1..);
        providers
            .map(|(name, number)| (name, format!("http://{NETWORK}{number}:{PORT}")))
            .collect()
    }

    /// The place among [`Self::urls`] of a host, or of a host and port. Code may reach no other address.
    pub fn provider_at(&self, address: &str) -> Option<usize> {
        let host = address.strip_suffix(&format!(":{PORT}")).unwrap_or(address);
        let numbers = 1..=self.trial.providers().len();
        numbers
            .map(|number| format!("{NETWORK}{number}"))
            .position(|own| own == host)
    }

    /// As [`DrivenTrial::keys`].
    pub fn keys(&self) -> u32 {
        self.trial.keys()
    }

    /// The text of the workload's API key with this `number`.
    pub fn api_key(number: u32) -> String {
        format!("{KEY_PREFIX}{number}")
    }

    /// As [`DrivenTrial::now`].
    pub fn now(&self) -> Duration {
        self.trial.now()
    }

    /// As [`DrivenTrial::is_over`].
    pub fn is_over(&self) -> bool {
        self.trial.is_over()
    }

    /// As [`DrivenTrial::advance`].
    pub fn advance(&mut self, until: Option<Duration>) -> Result<Vec<Happening>> {
        let happenings = self.trial.advance(until)?;
        for happening in &happenings {
            match happening {
                Happening::Start(call) => {
                    self.started += 1;
                    self.calls.insert(
                        call.number,
                        CodeCall {
                            key: call.key,
                            ..CodeCall::default()
                        },
                    );
                }
                Happening::Answer(ticket, answer) => self.settle(*ticket, answer.status < 400),
            }
        }
        Ok(happenings)
    }

    /// Sends a request of the call with this `number`, and returns the ticket that its answer will have.
    ///
    /// `credentials` is all the text that may hold an API key. A request that names none uses its client's own.
    pub fn send(
        &mut self,
        number: u32,
        provider: usize,
        method: &str,
        path: &str,
        credentials: &str,
        body: &[u8],
    ) -> Result<u64> {
        let call = self.calls.get_mut(&number);
        let call = call.ok_or_else(|| Error::new("a request was sent outside any open call"))?;
        let key = key_in(credentials).unwrap_or(call.key);
        let ticket = self.trial.send(&HttpRequest {
            call: number,
            provider,
            key,
            method,
            path,
            body,
        })?;
        call.has_sent = true;
        self.has_sent = true;
        // The provider is left out, so that falling back to another counts as a retry.
        let item = call
            .items
            .on_request(Fingerprint::of_content((method, path, body)));
        self.call_of_ticket.insert(ticket, (number, item));
        Ok(ticket)
    }

    /// As [`DrivenTrial::hang_up`].
    pub fn hang_up(&mut self, ticket: u64) -> Result {
        self.settle(ticket, false);
        self.trial.hang_up(ticket)
    }

    fn settle(&mut self, ticket: u64, is_success: bool) {
        if let Some((number, item)) = self.call_of_ticket.remove(&ticket)
            && let Some(call) = self.calls.get_mut(&number)
        {
            call.has_success |= is_success;
            call.items.on_answer(item, is_success);
        }
    }

    /// The code of a call has returned, or has raised `error`. It succeeds only if it returned after a successful answer.
    ///
    /// A call that is a whole job of many items is lost if any of them is.
    pub fn end_call(&mut self, number: u32, error: Option<&RaisedError>) -> Result {
        let call = self.calls.remove(&number).unwrap_or_default();
        if let Some(ending) = call.surprising_ending(error) {
            self.warn(format!("{ending}, and count as lost"));
        }
        let mut has_succeeded = error.is_none() && call.has_success;
        let items = call.items.count();
        let is_a_job = items.all > MOST_ALTERNATIVES;
        if has_succeeded && is_a_job && items.failed > 0 {
            has_succeeded = false;
            self.warn(format!("sent requests for many items, of which some failed for good, and count as lost. {USE_EXEC}"));
        } else if has_succeeded
            && items.succeeded > 1
            && (items.failed > 0 || is_a_job && items.is_ambiguous)
        {
            self.warn(format!("had several successes and some failures. They count as succeeded since they returned, but may have lost items. {USE_EXEC}"));
        }
        self.trial.end_call(number, has_succeeded)
    }

    /// The answer for a request that the code still waits for after its call has ended.
    pub fn cut_off(&mut self, ticket: u64) -> HttpAnswer {
        self.call_of_ticket.remove(&ticket);
        self.warn(format!(
            "ended with a request still open, which was cut off there with status {CUT_OFF}"
        ));
        HttpAnswer {
            status: CUT_OFF,
            headers: Vec::new(),
            body: String::new(),
        }
    }

    /// Counts something that the user should know of. It follows "N calls", as in "returned without sending".
    pub fn warn(&mut self, what: String) {
        *self.warnings.entry(what).or_default() += 1;
    }

    /// How many calls have started.
    pub fn calls_started(&self) -> u64 {
        self.started
    }

    /// Whether any call has sent a request.
    pub fn has_sent(&self) -> bool {
        self.has_sent
    }

    /// Each warning so far, with the number of calls that it is about.
    pub fn warnings(&self) -> Vec<(String, u64)> {
        let mut warnings = Vec::from_iter(self.warnings.clone());
        if self.started > 0 && !self.has_sent {
            warnings.push(("were in a trial that sent no request".into(), self.started));
        }
        warnings
    }

    /// As [`DrivenTrial::script`].
    pub fn script(&self) -> Script {
        self.trial.script()
    }
}

impl CodeCall {
    /// How it ended, unless it succeeded or plainly gave up.
    fn surprising_ending(&self, error: Option<&RaisedError>) -> Option<String> {
        let Some(error) = error else {
            return match (self.has_success, self.has_sent) {
                (true, _) => None,
                (false, true) => Some("returned although no request of theirs succeeded".into()),
                (false, false) => Some("returned without sending".into()),
            };
        };
        let when = match (self.has_success, self.has_sent) {
            (true, _) => "after a success",
            (false, true) if error.is_likely_a_bug => "on a failure",
            (false, true) => return None,
            (false, false) => "before sending anything",
        };
        Some(format!(
            "raised {} {when} (at {})",
            error.name, error.location
        ))
    }
}

/// The number of the first [`CodeTrial::api_key`] in `text`.
fn key_in(text: &str) -> Option<u32> {
    let mut after_prefixes = text.split(KEY_PREFIX).skip(1);
    after_prefixes.find_map(|rest| {
        rest.split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    })
}
