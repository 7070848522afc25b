//! The headers and the body that a server's settings give one kind of answer.

use http::header::HeaderName;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::template::Template;
use crate::protocol::{Head, Placeholder, Reason, Response};
use crate::report::describe_limit;
use crate::server::Reply;
use crate::server::limit::Limit;
use crate::trial::Node;
use crate::units::{Cost, Nanos};

pub(super) struct Wording<'m> {
    server: &'m Node,
    status: u16,
    reason: String,
    message: String,
    /// The limit that refused the attempt.
    limit: Option<(&'m String, &'m Limit)>,
    headers: Vec<(HeaderName, Template)>,
    /// Without its closing brace, so that fields can follow.
    opening: Template,
    keys: Vec<String>,
}

/// The one answer that is being worded.
#[derive(Clone, Copy)]
pub(super) struct Occasion<'a> {
    pub response: &'a Response,
    pub cost: &'a Cost,
    /// Since 1970.
    pub clock: Nanos,
}

impl<'m> Wording<'m> {
    pub fn of_answer(server: &'m Node, head: Head) -> Self {
        let limit = head
            .limit()
            .and_then(|index| server.rules.limit.get_index(index));
        let kind = head.reason().name();
        let reason = limit
            .and_then(|(_, limit)| limit.reason.as_deref())
            .unwrap_or(kind);
        let message = limit.map_or(kind.replace('_', " "), |(name, limit)| {
            format!("over limit {name}: {}", describe_limit(name, limit))
        });
        let mut fields = vec![("reason", reason.into())];
        if head.reason() != Reason::Served {
            let is_permanent = matches!(head.reason(), Reason::Permanent | Reason::TooLarge);
            fields.push(("message", message.as_str().into()));
            fields.push(("permanent", is_permanent.into()));
        }
        if let Some((name, limit)) = limit {
            fields.push(("limit", name.as_str().into()));
            fields.push(("size", limit.rule.size().into()));
            fields.push(("unit", limit.unit.as_str().into()));
        }
        Self::new(server, head.status().0, kind, limit, fields, message)
    }

    /// For a request that never reaches the model.
    pub fn of_refusal(server: &'m Node, status: u16, message: String) -> Self {
        let fields = vec![
            ("reason", "bad_request".into()),
            ("message", "{message}".into()),
        ];
        Self::new(server, status, "bad_request", None, fields, message)
    }

    /// The `plain_fields` go into the body unless the settings give fields of the same names.
    fn new(
        server: &'m Node,
        status: u16,
        kind: &str,
        limit: Option<(&'m String, &'m Limit)>,
        plain_fields: Vec<(&str, Value)>,
        message: String,
    ) -> Self {
        let (base, outcome) = match status {
            200 => (server.settings.success_json(), None),
            _ => (server.settings.failure_body.as_deref(), Some("failure")),
        };
        let status_name = status.to_string();
        let names = [Some("any"), outcome, Some(&status_name), Some(kind)];
        let of_server = names
            .into_iter()
            .filter_map(|name| server.settings.reply.get(name?));
        let of_limit = limit.and_then(|(_, limit)| limit.reply.as_ref());

        let mut body = parse(base);
        let mut headers = IndexMap::new();
        for reply in of_server.chain(of_limit) {
            merge(&mut body, parse(reply.body.as_deref()));
            for (name, value) in &reply.headers {
                let name = HeaderName::try_from(name).expect("header names were checked");
                headers.insert(name, Template::of_text(value, &Reply::PLACEHOLDERS));
            }
        }
        for (name, value) in plain_fields {
            body.entry(name).or_insert(value);
        }
        let keys = body.keys().cloned().collect();
        let mut opening = Value::from(body).to_string();
        opening.pop();
        let own_reason = limit.and_then(|(_, limit)| limit.reason.as_deref());
        Self {
            server,
            status,
            reason: own_reason.unwrap_or(kind).to_owned(),
            message,
            limit,
            headers: headers.into_iter().collect(),
            opening: Template::of_json(&opening, &Reply::PLACEHOLDERS),
            keys,
        }
    }

    pub fn headers(
        &self,
        occasion: Option<Occasion>,
    ) -> impl Iterator<Item = (&HeaderName, String)> {
        self.headers.iter().filter_map(move |(name, template)| {
            let value = template.fill_text(|placeholder| self.value(placeholder, occasion))?;
            Some((name, value))
        })
    }

    /// The body, with those of the `more` fields that it lacks.
    pub fn body(&self, occasion: Option<Occasion>, more: Map<String, Value>) -> String {
        let mut body = self
            .opening
            .fill_json(|placeholder| self.value(placeholder, occasion));
        let cost = self
            .cost(occasion)
            .map(|cost| ("cost".to_owned(), cost.into()));
        for (name, value) in cost.into_iter().chain(more) {
            if !self.keys.contains(&name) {
                body += &format!(",\"{name}\":{value}");
            }
        }
        body + "}\n"
    }

    fn cost(&self, occasion: Option<Occasion>) -> Option<u64> {
        Some(occasion?.cost.of(self.limit?.1.unit_index))
    }

    fn value(&self, placeholder: &Placeholder, occasion: Option<Occasion>) -> Value {
        let wait = || occasion.and_then(Occasion::wait);
        match placeholder.name.as_str() {
            "reason" => self.reason.as_str().into(),
            "message" => self.message.as_str().into(),
            "status" => self.status.into(),
            "limit" => self.limit.map(|(name, _)| name.as_str()).into(),
            "unit" => self.limit.map(|(_, limit)| limit.unit.as_str()).into(),
            "cost" => self.cost(occasion).into(),
            "wait" => wait()
                .map(|wait| wait.ceil_to(Nanos::MILLISECOND).as_secs())
                .into(),
            "whole_wait" => wait().map(|wait| wait.0.div_ceil(Nanos::SECOND.0)).into(),
            _ => self
                .value_of_limits(placeholder, occasion)
                .unwrap_or_default(),
        }
    }

    /// Of the limits that it names, added up, or else of the one that refused the attempt.
    fn value_of_limits(
        &self,
        placeholder: &Placeholder,
        occasion: Option<Occasion>,
    ) -> Option<Value> {
        let names = match &placeholder.limits[..] {
            [] => std::slice::from_ref(self.limit?.0),
            named => named,
        };
        let indices = names
            .iter()
            .map(|name| self.server.rules.limit.get_index_of(name));
        let indices: Vec<usize> = indices.collect::<Option<_>>()?;
        let sizes = indices
            .iter()
            .map(|index| self.server.rules.limit[*index].rule.size());
        let size: u64 = sizes.sum();
        if placeholder.name == "size" {
            return Some(size.into());
        }
        let told = occasion?.response.allowances();
        let allowance = |index: &usize| told.iter().find(|left| usize::from(left.limit) == *index);
        let allowances: Vec<_> = indices.iter().map(allowance).collect::<Option<_>>()?;
        let remaining: u64 = allowances.iter().map(|left| left.remaining).sum();
        match placeholder.name.as_str() {
            "remaining" => Some(remaining.into()),
            "used" => Some(size.saturating_sub(remaining).into()),
            _ => {
                let resets = allowances.iter().filter_map(|left| left.reset);
                Some(resets.max_by_key(|reset| reset.value)?.to_string().into())
            }
        }
    }
}

impl Occasion<'_> {
    /// The wait that the answer names, from its finest form.
    fn wait(self) -> Option<Nanos> {
        let hints = self.response.hints.as_ref()?;
        let in_header = hints.retry_after.map(|moment| moment.wait(self.clock));
        hints
            .body_wait
            .or(hints.retry_after_ms)
            .or(hints.amz_retry_after)
            .or(in_header)
    }
}

fn parse(body: Option<&str>) -> Map<String, Value> {
    serde_json::from_str(body.unwrap_or("{}")).expect("bodies were checked")
}

fn merge(base: &mut Map<String, Value>, over: Map<String, Value>) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}
