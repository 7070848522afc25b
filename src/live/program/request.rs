//! Reading one of a program's requests.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Request;
use http::header::CONTENT_TYPE;
use http::request::Parts;

use super::messages::SentRequest;
use crate::live::items::Fingerprint;

const IDEMPOTENCY_HEADERS: [&str; 2] = ["idempotency-key", "x-idempotency-key"];

/// Its head and its body.
pub(super) fn parse(request: SentRequest) -> Result<(Parts, Vec<u8>), Box<dyn std::error::Error>> {
    let mut builder = Request::builder()
        .method(request.method.as_str())
        .uri(request.path);
    for (name, value) in request.headers {
        builder = builder.header(name, value.into_bytes());
    }
    let body = BASE64_STANDARD.decode(request.body)?;
    Ok(builder.body(body)?.into_parts())
}

/// Empty if the request has no such header.
pub(super) fn header<'h>(head: &'h Parts, name: &str) -> &'h str {
    let value = head.headers.get(name);
    value.and_then(|value| value.to_str().ok()).unwrap_or("")
}

/// Whether `name`, which may leave out the port, means the `host` of a request.
pub(super) fn names_host(name: &str, host: &str) -> bool {
    let without_port = host.rsplit_once(':').map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case(host) || name.eq_ignore_ascii_case(without_port)
}

pub(super) fn fingerprint(head: &Parts, host: &str, body: &[u8]) -> Fingerprint {
    let mut keys = IDEMPOTENCY_HEADERS.iter();
    if let Some(key) = keys.find_map(|name| head.headers.get(*name)) {
        return Fingerprint::of_idempotency_key(key.as_bytes());
    }
    let address = (&head.method, host, &head.uri);
    // Libraries draw a new boundary for each attempt at a file upload.
    match header(head, CONTENT_TYPE.as_str()).split_once("boundary=") {
        Some((_, boundary)) => {
            let boundary = boundary.split(';').next().unwrap_or(boundary);
            let parts = String::from_utf8_lossy(body).replace(boundary.trim_matches('"'), "");
            Fingerprint::of_content((address, parts))
        }
        None => Fingerprint::of_content((address, body)),
    }
}
