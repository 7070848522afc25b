//! Hints as HTTP headers and body fields.

use std::fmt;
use std::time::UNIX_EPOCH;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Allowance, Moment, Notation, Response};
use crate::units::Nanos;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Dialect {
    #[default]
    Headers,
    Ietf,
    Body,
    Custom,
}

/// What one server calls its hints.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wire {
    pub dialect: Dialect,
    /// A header name with `{field}`, and perhaps `{name}`, to fill in.
    pub template: String,
    limits: Vec<WireLimit>,
    /// The `RateLimit-Policy` field, which never changes.
    policies: Vec<String>,
}

#[derive(Clone, Debug)]
struct WireLimit {
    name: String,
    size: u64,
}

impl Wire {
    pub fn new(dialect: Dialect, template: &str) -> Self {
        Self {
            dialect,
            template: template.to_owned(),
            ..Self::default()
        }
    }

    /// Adds the next limit: `size` of `unit` per `window`. A hidden one only keeps its place.
    pub fn add_limit(
        &mut self,
        name: &str,
        size: u64,
        window: Option<Nanos>,
        unit: &str,
        hidden: bool,
    ) {
        // Only these characters are safe both in a header's name and in a structured string.
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
        let name: String = name.chars().map(safe).collect();
        if !hidden {
            let window = window.map_or(String::new(), |window| {
                format!(";w={}", window.0.div_ceil(Nanos::SECOND.0))
            });
            // The draft allows only three units, and leaves `requests` unsaid.
            let unit = match unit {
                "bytes" => ";qu=\"content-bytes\"".to_owned(),
                "content-bytes" | "concurrent-requests" => format!(";qu=\"{unit}\""),
                "requests" => String::new(),
                other => format!(
                    ";retrystorm-unit=\"{}\"",
                    other.chars().map(safe).collect::<String>()
                ),
            };
            self.policies
                .push(format!("\"{name}\";q={size}{window}{unit}"));
        }
        self.limits.push(WireLimit { name, size });
    }

    pub fn headers(&self, response: &Response) -> Vec<(String, String)> {
        let Some(hints) = &response.hints else {
            return Vec::new();
        };
        let millis = |wait: Nanos| (wait.0 / Nanos::MILLISECOND.0).to_string();
        let waits = [
            (
                "retry-after",
                hints.retry_after.map(|moment| moment.to_string()),
            ),
            ("retry-after-ms", hints.retry_after_ms.map(millis)),
            ("x-amz-retry-after", hints.amz_retry_after.map(millis)),
        ];
        let mut headers: Vec<_> = waits
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        match self.dialect {
            Dialect::Headers => {
                headers.extend(hints.allowances.iter().flat_map(|left| self.triple(left)))
            }
            Dialect::Ietf if !hints.allowances.is_empty() => {
                let states: Vec<_> = hints
                    .allowances
                    .iter()
                    .map(|left| self.state(left))
                    .collect();
                headers.push(("ratelimit-policy".to_owned(), self.policies.join(",")));
                headers.push(("ratelimit".to_owned(), states.join(",")));
            }
            _ => {}
        }
        headers
    }

    pub fn body_fields(&self, response: &Response) -> Map<String, Value> {
        let mut fields = Map::new();
        if let Some(wait) = response.hints.as_ref().and_then(|hints| hints.body_wait) {
            fields.insert("retry_after".into(), wait.as_secs().into());
        }
        if let (Dialect::Body, Some(left)) = (self.dialect, response.allowances().first()) {
            fields.insert(
                "quota_max".into(),
                self.limits[usize::from(left.limit)].size.into(),
            );
            fields.insert("quota_remaining".into(), left.remaining.into());
        }
        fields
    }

    fn triple(&self, left: &Allowance) -> impl Iterator<Item = (String, String)> {
        let limit = &self.limits[usize::from(left.limit)];
        let name = self
            .template
            .replace("{name}", &limit.name)
            .to_ascii_lowercase();
        [
            ("limit", Some(limit.size.to_string())),
            ("remaining", Some(left.remaining.to_string())),
            ("reset", left.reset.map(|reset| reset.to_string())),
        ]
        .into_iter()
        .filter_map(move |(field, value)| Some((name.replace("{field}", field), value?)))
    }

    fn state(&self, left: &Allowance) -> String {
        let reset = left
            .reset
            .map_or(String::new(), |reset| format!(";t={reset}"));
        format!(
            "\"{}\";r={}{reset}",
            self.limits[usize::from(left.limit)].name,
            left.remaining
        )
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.value.0 / Nanos::SECOND.0;
        let time = UNIX_EPOCH + self.value.into();
        match self.notation {
            Notation::Seconds | Notation::Unix => write!(f, "{seconds}"),
            Notation::Fractional => write!(f, "{:.3}", self.value.as_secs()),
            Notation::Date => write!(f, "{}", httpdate::fmt_http_date(time)),
            Notation::Rfc3339 => write!(f, "{}", humantime::format_rfc3339_seconds(time)),
            Notation::Duration => {
                let rest = Nanos(self.value.0 % Nanos::secs(60).0).as_secs();
                match (seconds / 3_600, seconds / 60 % 60) {
                    _ if seconds == 0 => write!(f, "{}", self.value),
                    (0, 0) => write!(f, "{rest}s"),
                    (0, minutes) => write!(f, "{minutes}m{rest}s"),
                    (hours, minutes) => write!(f, "{hours}h{minutes}m{rest}s"),
                }
            }
        }
    }
}
