//! How `serve` words its answers, and which API it imitates. None of it plays a part in a trial.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::protocol::{Placeholder, Reason, placeholders};
use crate::settings::{Checked, Problem, Under, ensure, unknown};
use crate::units::Unit;

/// Headers and body fields for some of the answers. Placeholders such as `{message}` are filled in.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reply {
    /// Values by name. One is left out of an answer that has no value for a placeholder in it.
    pub headers: IndexMap<String, String>,
    /// A JSON object, which is merged into the body.
    pub body: Option<String>,
}

/// An LLM API for `serve` to imitate.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Api {
    /// Whose endpoints it has.
    pub like: ApiName,
    /// For each unit, which of a request's tokens it counts.
    #[serde(default)]
    pub cost: IndexMap<String, TokenCount>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum ApiName {
    Openai,
    Anthropic,
    Gemini,
    Bedrock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum TokenCount {
    Input,
    Output,
    MaxOutput,
    #[serde(rename = "input + output")]
    InputAndOutput,
    #[serde(rename = "input + max_output")]
    InputAndMaxOutput,
    #[serde(rename = "max(input, max_output)")]
    LargerOfInputAndMaxOutput,
}

/// The HTTP layer sets these, and another value would break the answer's framing.
const FRAMING_HEADERS: [&str; 3] = ["content-length", "transfer-encoding", "connection"];

impl Reply {
    pub const PLACEHOLDERS: [&str; 12] = [
        "reason",
        "message",
        "status",
        "limit",
        "unit",
        "cost",
        "wait",
        "whole_wait",
        "size",
        "remaining",
        "used",
        "reset",
    ];
    /// These may name the limits that they speak of.
    const OF_LIMITS: [&str; 4] = ["size", "remaining", "used", "reset"];

    /// Checks the `NAME` of `[server.reply.NAME]`.
    pub(super) fn check_name(name: &str) -> Checked {
        let reasons = Reason::OF_SERVERS.map(Reason::name);
        let words = || ["any", "failure", "bad_request"].into_iter().chain(reasons);
        let is_status = name.len() == 3
            && name
                .parse()
                .is_ok_and(|status: u16| (200..600).contains(&status));
        if is_status || words().any(|word| word == name) {
            return Ok(());
        }
        Err(unknown("kind of answer", name, words()).into())
    }

    pub(super) fn check(&self) -> Checked {
        for (name, value) in &self.headers {
            check_header(name, value).under(&["headers"])?;
        }
        if let Some(body) = &self.body {
            check_json(body).under(&["body"])?;
            check_placeholders(body).under(&["body"])?;
        }
        Ok(())
    }

    #[cfg_attr(not(feature = "serve"), expect(dead_code))]
    pub(crate) fn placeholders(&self) -> impl Iterator<Item = Placeholder> {
        let texts = self.headers.values().chain(&self.body);
        let found = texts.flat_map(|text| placeholders(text));
        found.map(|(_, placeholder)| placeholder)
    }
}

impl Api {
    pub(super) fn check(&self) -> Checked {
        ensure(
            !self.cost.contains_key(Unit::DEFAULT_NAME),
            "cost",
            "`requests` is always 1",
        )
    }
}

pub(super) fn check_json(body: &str) -> Checked {
    match serde_json::from_str::<Map<String, Value>>(body) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("is not a JSON object: {error}").into()),
    }
}

fn check_header(name: &str, value: &str) -> Checked {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    ensure(
        !name.is_empty() && name.chars().all(is_plain),
        name,
        "a header's name has only letters, digits, `-`, `_` and `.`",
    )?;
    ensure(
        !FRAMING_HEADERS.contains(&name.to_ascii_lowercase().as_str()),
        name,
        "`serve` sets this header itself",
    )?;
    ensure(
        !value.contains(char::is_control),
        name,
        "a header's value is one line",
    )?;
    check_placeholders(value).under(&[name])
}

fn check_placeholders(text: &str) -> Checked {
    for (place, placeholder) in placeholders(text) {
        let name = placeholder.name.as_str();
        if !Reply::PLACEHOLDERS.contains(&name) {
            return Err(Problem::in_text(
                text,
                place,
                &unknown("placeholder", name, Reply::PLACEHOLDERS),
            ));
        }
        if !placeholder.limits.is_empty() && !Reply::OF_LIMITS.contains(&name) {
            return Err(Problem::in_text(
                text,
                place,
                &format!("`{name}` takes no limit's name"),
            ));
        }
    }
    Ok(())
}
