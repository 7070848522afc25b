//! The model's responses as real HTTP answers.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use http::StatusCode;

use http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue};
use serde_json::Map;

use super::reader::{PricedRequest, Refusal};
use super::wording::{Occasion, Wording};
use crate::protocol::{Head, Response, Wire};
use crate::trial::{Model, Node};
use crate::units::Nanos;

pub(super) type Answer = http::Response<String>;

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

pub(super) struct Replies<'m> {
    /// By node, since a gateway may pass on another's answer.
    servers: Vec<(&'m Node, Wire)>,
    wordings: RefCell<HashMap<Head, Wording<'m>>>,
    /// How many prompts have been answered, which gives each its id.
    completions: Cell<u32>,
}

impl<'m> Replies<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self {
            servers: model
                .nodes
                .iter()
                .map(|node| (node, node.rules.wire()))
                .collect(),
            wordings: RefCell::default(),
            completions: Cell::new(0),
        }
    }

    /// `clock` is the time since 1970.
    pub fn to(&self, response: &Response, call: &PricedRequest, clock: Nanos) -> Answer {
        let (server, wire) = &self.servers[response.head.origin()];
        let mut wordings = self.wordings.borrow_mut();
        let wording = wordings
            .entry(response.head)
            .or_insert_with(|| Wording::of_answer(server, response.head));
        let occasion = Some(Occasion {
            response,
            cost: &call.cost,
            clock,
        });
        let status =
            StatusCode::from_u16(response.status().0).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let prompt = call.prompt.as_ref().filter(|_| response.succeeded());
        let mut answer = match prompt {
            Some(prompt) if prompt.streams() || server.settings.success_body.is_none() => {
                let id = self.completions.get();
                self.completions.set(id.wrapping_add(1));
                let body = prompt.answer(id, clock.0 / Nanos::SECOND.0);
                answer(status, if prompt.streams() { EVENTS } else { JSON }, body)
            }
            _ if response.succeeded() && server.settings.success_body.as_deref() == Some("") => {
                answer(status, JSON, String::new())
            }
            _ => answer(
                status,
                JSON,
                wording.body(occasion, wire.body_fields(response)),
            ),
        };
        for (name, value) in wire.headers(response) {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                answer.headers_mut().append(name, value);
            }
        }
        set_headers(&mut answer, wording, occasion);
        answer
    }

    /// In the server's own shape, so that its client shows the message.
    pub fn refuse(&self, node: usize, refusal: Refusal) -> Answer {
        let wording = Wording::of_refusal(
            self.servers[node].0,
            refusal.status.as_u16(),
            refusal.message,
        );
        let mut answer = answer(refusal.status, JSON, wording.body(None, Map::new()));
        set_headers(&mut answer, &wording, None);
        answer
    }
}

fn answer(status: StatusCode, content_type: &'static str, body: String) -> Answer {
    let mut answer = Answer::new(body);
    *answer.status_mut() = status;
    let headers = answer.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if !status.is_success() {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    answer
}

fn set_headers(answer: &mut Answer, wording: &Wording, occasion: Option<Occasion>) {
    for (name, value) in wording.headers(occasion) {
        // A limit's name or reason may hold a line break, which no header can.
        if let Ok(value) = HeaderValue::try_from(value) {
            answer.headers_mut().insert(name, value);
        }
    }
}
