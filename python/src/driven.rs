//! A trial that Python code drives. Times are in nanoseconds.

use std::time::Duration;

use pyo3::prelude::*;
use retrystorm::{Happening, RaisedError};

use crate::work::OrRaise;

/// Its number, client, key, cost, class, and whether it is a write.
type Start = (u32, u32, u32, Vec<(String, u64)>, Option<String>, bool);
/// Its ticket, status, headers and body.
type Answer = (u64, u16, Vec<(String, String)>, Vec<u8>);

#[pyclass(unsendable, module = "retrystorm._native")]
pub struct CodeTrial(pub retrystorm::CodeTrial);

#[pymethods]
impl CodeTrial {
    fn urls(&self) -> Vec<(String, String)> {
        self.0.urls()
    }

    fn provider_at(&self, address: &str) -> Option<usize> {
        self.0.provider_at(address)
    }

    fn keys(&self) -> u32 {
        self.0.keys()
    }

    #[staticmethod]
    fn api_key(number: u32) -> String {
        retrystorm::CodeTrial::api_key(number)
    }

    fn is_over(&self) -> bool {
        self.0.is_over()
    }

    /// The time that it has reached, and what happens then.
    fn advance(&mut self, until: Option<u64>) -> PyResult<(u64, Vec<Answer>, Vec<Start>)> {
        let mut answers = Vec::new();
        let mut starts = Vec::new();
        for happening in self.0.advance(until.map(Duration::from_nanos)).or_raise()? {
            match happening {
                Happening::Answer(ticket, answer) => {
                    answers.push((ticket, answer.status, answer.headers, answer.body.into()))
                }
                Happening::Start(call) => starts.push((
                    call.number,
                    call.client,
                    call.key,
                    call.cost.into_iter().collect(),
                    call.class,
                    call.is_write,
                )),
            }
        }
        Ok((self.0.now().as_nanos() as u64, answers, starts))
    }

    fn send(
        &mut self,
        call: u32,
        provider: usize,
        method: &str,
        path: &str,
        credentials: &[u8],
        body: &[u8],
    ) -> PyResult<u64> {
        let credentials = String::from_utf8_lossy(credentials);
        self.0
            .send(call, provider, method, path, &credentials, body)
            .or_raise()
    }

    fn hang_up(&mut self, ticket: u64) -> PyResult<()> {
        self.0.hang_up(ticket).or_raise()
    }

    /// `error` is the exception's name, where it was raised, and whether it is likely a bug.
    fn end_call(&mut self, call: u32, error: Option<(String, String, bool)>) -> PyResult<()> {
        let error = error.map(|(name, location, is_likely_a_bug)| RaisedError {
            name,
            location,
            is_likely_a_bug,
        });
        self.0.end_call(call, error.as_ref()).or_raise()
    }

    /// The status of its answer.
    fn cut_off(&mut self, ticket: u64) -> u16 {
        self.0.cut_off(ticket).status
    }

    fn warn(&mut self, what: String) {
        self.0.warn(what);
    }

    fn calls_started(&self) -> u64 {
        self.0.calls_started()
    }

    fn has_sent(&self) -> bool {
        self.0.has_sent()
    }

    fn warnings(&self) -> Vec<(String, u64)> {
        self.0.warnings()
    }

    /// As JSON.
    fn script(&self) -> PyResult<String> {
        serde_json::to_string(&self.0.script()).or_raise()
    }
}
