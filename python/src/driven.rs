//! A trial that Python code drives. Times are in nanoseconds.

use std::time::Duration;

use pyo3::prelude::*;
use retrystorm::{Happening, HttpRequest};

use crate::work::OrRaise;

/// Its number, client, key, cost, class, and whether it is a write.
type Start = (u32, u32, u32, Vec<(String, u64)>, Option<String>, bool);
/// Its ticket, status, headers and body.
type Answer = (u64, u16, Vec<(String, String)>, Vec<u8>);

#[pyclass(unsendable, module = "retrystorm._native")]
pub struct DrivenTrial(pub retrystorm::DrivenTrial);

#[pymethods]
impl DrivenTrial {
    fn providers(&self) -> Vec<String> {
        self.0.providers()
    }

    fn keys(&self) -> u32 {
        self.0.keys()
    }

    fn is_over(&mut self) -> bool {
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
        key: u32,
        method: &str,
        path: &str,
        body: &[u8],
    ) -> PyResult<u64> {
        self.0
            .send(&HttpRequest {
                call,
                provider,
                key,
                method,
                path,
                body,
            })
            .or_raise()
    }

    fn hang_up(&mut self, ticket: u64) -> PyResult<()> {
        self.0.hang_up(ticket).or_raise()
    }

    fn end_call(&mut self, call: u32, has_succeeded: bool) -> PyResult<()> {
        self.0.end_call(call, has_succeeded).or_raise()
    }

    /// As JSON.
    fn script(&self) -> PyResult<String> {
        serde_json::to_string(&self.0.script()).or_raise()
    }
}
