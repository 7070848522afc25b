//! What a span's attributes say, in OpenTelemetry's semantic conventions, old and new. Jaeger calls them tags.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::span::{Process, Span, SpanWithNames, hash};

const HEALTH_CHECKS: &str =
    "health healthz healthcheck ready readyz readiness live livez liveness metrics ping";

#[derive(Default, Deserialize)]
pub(super) struct Attributes(Option<Vec<Attribute>>);

#[derive(Deserialize)]
struct Attribute {
    key: String,
    #[serde(default)]
    value: Text,
}

impl Attributes {
    /// The value of the first of these `keys` that has one.
    pub fn get(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| {
            let found = self.0.iter().flatten().find(|own| own.key == *key)?;
            Some(found.value.0.as_str()).filter(|text| !text.is_empty())
        })
    }

    /// These are a resource's attributes.
    pub fn process(&self) -> Process {
        Process {
            service: self.get(&["service.name"]).map(String::from),
            instance: self
                .get(&[
                    "k8s.pod.name",
                    "service.instance.id",
                    "host.name",
                    "hostname",
                ])
                .map(hash),
        }
    }

    /// Completes the `span` that has these attributes and this `name`.
    pub fn complete(&self, span: Span, name: &str) -> SpanWithNames {
        let number = |keys: &[&str]| self.get(keys)?.parse::<u16>().ok();
        let http_status = number(&["http.response.status_code", "http.status_code"]);
        let grpc_code = number(&["rpc.grpc.status_code", "grpc.status_code"]);
        let http_status = match grpc_code {
            Some(code) => as_http_status(code),
            None => http_status.filter(|code| *code >= 100),
        };
        // A client's span is marked as an error for a 404 too, which is an answer like any other.
        let is_cut_short = grpc_code.is_some() && http_status.is_none();
        let failed = match http_status {
            Some(code @ 400..) => code >= 500 || code == 429,
            _ => span.failed || is_cut_short,
        };
        let url = self.get(&["url.full", "http.url"]);
        let path = self
            .get(&["http.route", "url.path", "http.target"])
            .or(url)
            .unwrap_or(name);
        let last_word = path
            .split('?')
            .next()
            .and_then(|path| path.trim_end_matches('/').rsplit(['/', ' ']).next());
        let resends = self.get(&["http.request.resend_count", "http.resend_count"]);
        SpanWithNames {
            span: Span {
                end: span.end.max(span.start),
                target: hash((name, url, self.get(&["db.query.text", "db.statement"]))),
                http_status,
                failed,
                is_resend: resends.is_some_and(|count| count != "0"),
                from_proxy: self.get(&["component"]) == Some("proxy"),
                is_health_check: name.contains("grpc.health.")
                    || HEALTH_CHECKS.split(' ').any(|word| last_word == Some(word)),
                ..span
            },
            peer: self.peer(url).map(String::into_boxed_str),
            own_service: self.get(&["istio.canonical_service"]).map(Box::from),
        }
    }

    /// A name for what is called, such as `postgresql-orders` or `api.stripe.com`.
    fn peer(&self, url: Option<&str>) -> Option<String> {
        let host = self.get(&["server.address", "net.peer.name", "peer.hostname"]);
        if let Some(system) = self.get(&["db.system.name", "db.system", "db.type"]) {
            let own = self
                .get(&["db.namespace", "db.name", "db.instance"])
                .or(host);
            return Some(own.map_or(system.to_owned(), |own| format!("{system}-{own}")));
        }
        if let Some(service) = self.get(&["peer.service"]) {
            return Some(service.to_owned());
        }
        let url = url.and_then(|url| url.parse::<http::Uri>().ok());
        let host = host
            .or(url.as_ref().and_then(http::Uri::host))
            .or(self.get(&["rpc.service"]))?;
        let port = self
            .get(&["server.port", "net.peer.port"])
            .and_then(|port| port.parse().ok());
        // On one machine, only the port tells services apart.
        let is_an_address = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok();
        Some(match port.or(url.as_ref().and_then(http::Uri::port_u16)) {
            Some(port) if is_an_address => format!("{host}:{port}"),
            _ if host.contains(".svc") => host.split('.').next()?.to_owned(),
            _ => host.to_owned(),
        })
    }
}

/// By gRPC's own mapping. `None` for `CANCELLED` and `DEADLINE_EXCEEDED`, where the client got no answer.
fn as_http_status(grpc_code: u16) -> Option<u16> {
    match grpc_code {
        0 => Some(200),
        1 | 4 => None,
        2 | 13 | 15 => Some(500),
        8 => Some(429),
        14 => Some(503),
        _ => Some(400),
    }
}

/// Any plain value as text, since exporters write a number with quotes or without. It may be wrapped, as in
/// `{"intValue": "200"}`. A list is empty.
#[derive(Default)]
pub(super) struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(TextVisitor).map(Self)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_str<E>(self, value: &str) -> Result<String, E> {
        Ok(value.to_owned())
    }

    fn visit_u64<E>(self, value: u64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_i64<E>(self, value: i64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<String, E> {
        Ok(format!("{value:.0}"))
    }

    fn visit_bool<E>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_unit<E>(self) -> Result<String, E> {
        Ok(String::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<String, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| String::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<String, A::Error> {
        let mut last = String::new();
        while let Some((IgnoredAny, Text(value))) = entries.next_entry()? {
            last = value;
        }
        Ok(last)
    }
}
