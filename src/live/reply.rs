//! The model's responses as real headers and bodies.

use std::cell::RefCell;
use std::collections::HashMap;

use http_body_util::Full;
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

use crate::protocol::{Head, Reason, Response, Wire};
use crate::report::describe_limit;
use crate::server::Settings;
use crate::units::Cost;

pub(super) type Reply = hyper::Response<Full<Bytes>>;

pub(super) struct Replies {
    server: &'static Settings,
    wire: Wire,
    /// The part of each kind of body that never changes, without its closing brace.
    openings: RefCell<HashMap<Head, String>>,
}

fn reply(status: StatusCode, body: String) -> Reply {
    let mut reply = Reply::new(Full::from(body));
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if !status.is_success() {
        reply
            .headers_mut()
            .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    reply
}

/// For a request that never reaches the model.
pub(super) fn refusal(status: StatusCode, message: &str) -> Reply {
    reply(
        status,
        json!({ "reason": "bad_request", "message": message }).to_string(),
    )
}

impl Replies {
    pub fn new(server: &'static Settings) -> Self {
        Self {
            server,
            wire: server.wire(),
            openings: RefCell::default(),
        }
    }

    pub fn to(&self, response: &Response, cost: &Cost) -> Reply {
        let mut body = self
            .openings
            .borrow_mut()
            .entry(response.head)
            .or_insert_with(|| self.opening(response))
            .clone();
        let limit = response.head.limit().map(|index| &self.server.limit[index]);
        let cost = limit.map(|limit| ("cost".to_owned(), cost.of(limit.unit_index).into()));
        for (name, value) in cost.into_iter().chain(self.wire.body_fields(response)) {
            body += &format!(",\"{name}\":{value}");
        }
        let status =
            StatusCode::from_u16(response.status().0).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut reply = reply(status, body + "}\n");
        for (name, value) in self.wire.headers(response) {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                reply.headers_mut().append(name, value);
            }
        }
        reply
    }

    fn opening(&self, response: &Response) -> String {
        let limit = response
            .head
            .limit()
            .and_then(|index| self.server.limit.get_index(index));
        let reason = limit
            .and_then(|(_, limit)| limit.reason.as_deref())
            .unwrap_or(response.reason().name());
        let message = limit.map_or(
            response.reason().name().replace('_', " "),
            |(name, limit)| format!("over limit {name}: {}", describe_limit(name, limit)),
        );
        let template = if response.succeeded() {
            &self.server.success_body
        } else {
            &self.server.failure_body
        };
        let quoted = |text: &str| {
            let json = Value::from(text).to_string();
            json[1..json.len() - 1].to_owned()
        };
        let filled = template
            .as_deref()
            .unwrap_or("{}")
            .replace("{reason}", &quoted(reason))
            .replace("{message}", &quoted(&message));
        let mut body: Map<String, Value> = serde_json::from_str(&filled).unwrap_or_default();
        let mut fields = vec![("reason", reason.into())];
        if !response.succeeded() {
            fields.extend([
                ("message", message.into()),
                (
                    "permanent",
                    matches!(response.reason(), Reason::Permanent | Reason::TooLarge).into(),
                ),
            ]);
        }
        if let Some((name, limit)) = limit {
            fields.extend([
                ("limit", name.as_str().into()),
                ("size", limit.rule.size().into()),
                ("unit", limit.unit.as_str().into()),
            ]);
        }
        for (name, value) in fields {
            body.entry(name).or_insert(value);
        }
        let mut text = Value::from(body).to_string();
        text.pop();
        text
    }
}
