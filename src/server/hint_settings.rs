//! What a server says about waiting: `Retry-After`, and what is left of each limit.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limit::Limit;

use crate::protocol::{Dialect, Notation, Statuses};
use crate::settings::{Checked, Several, ensure, read, setting, write};
use crate::units::{Jitter, Nanos};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RetryAfter {
    /// Where and how the wait is written; a list sends several. `seconds`, `fractional` and `date` use `Retry-After`, `milliseconds` uses `retry-after-ms`, `x-amz-retry-after` is milliseconds under that name, and `body` uses the body's `retry_after`.
    pub form: Several<Form>,
    /// `"exact"` is the time until this attempt would pass every limit. A duration is sent as it is.
    pub wait: Wait,
    /// How the wait is rounded to the form's resolution.
    pub round: Round,
    /// Spreads the wait before it is rounded.
    pub jitter: Jitter,
    /// Only these answers carry it. If left out: rejections, and for a fixed wait also every 429, 503 and 529.
    pub on: Option<Statuses>,
}

impl Default for RetryAfter {
    fn default() -> Self {
        Self {
            form: Several(vec![Form::Seconds]),
            wait: Wait::Exact,
            round: Round::Up,
            jitter: Jitter::NONE,
            on: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Form {
    Seconds,
    Fractional,
    Date,
    Milliseconds,
    #[serde(rename = "x-amz-retry-after")]
    Amz,
    Body,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Round {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Exact,
    Fixed(Nanos),
}

impl Wait {
    fn read(value: &Value) -> Checked<Self> {
        if value == "exact" {
            Ok(Self::Exact)
        } else {
            read(value).map(Self::Fixed)
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::Exact => "exact".into(),
            Self::Fixed(wait) => write(wait),
        }
    }
}
setting!(Wait, |generator| { "anyOf": [{ "const": "exact" }, generator.subschema_for::<Nanos>()] });

impl RetryAfter {
    /// Whether it names a set time, which errors carry too, rather than the wait for a limit.
    pub fn is_fixed(&self) -> bool {
        !matches!(self.wait, Wait::Exact)
    }

    pub fn is_sent(&self) -> bool {
        self.form.iter().any(|form| *form != Form::None)
    }

    pub(super) fn check(&self) -> Checked {
        let in_header =
            |form: &&Form| matches!(form, Form::Seconds | Form::Fractional | Form::Date);
        ensure(
            self.form.iter().filter(in_header).count() <= 1,
            "form",
            "`seconds`, `fractional` and `date` all use the `Retry-After` header: choose one",
        )?;
        ensure(
            self.form.len() <= 1 || !self.form.contains(&Form::None),
            "form",
            "`none` stands alone",
        )
    }

    pub fn describe(&self) -> String {
        if !self.is_sent() {
            return "no Retry-After".into();
        }
        let forms: Vec<_> = self
            .form
            .iter()
            .filter_map(|form| write(form).as_str().map(String::from))
            .collect();
        let rounded = if self.round == Round::Down {
            ", rounded down"
        } else {
            ""
        };
        match self.wait {
            Wait::Exact => format!(
                "Retry-After exact{} ({}{rounded})",
                self.jitter,
                forms.join(", ")
            ),
            Wait::Fixed(wait) => format!(
                "Retry-After {wait}{} ({}{rounded})",
                self.jitter,
                forms.join(", ")
            ),
        }
    }

    /// Whether it is asked for on answers that can never have an exact wait.
    pub fn misses_its_answers(&self, limits: &IndexMap<String, Limit>) -> bool {
        let is_missed = |on: &Statuses| limits.values().all(|limit| !on.contains(limit.status()));
        self.wait == Wait::Exact && self.on.as_ref().is_some_and(is_missed)
    }

    /// A warning, if an obedient client can come back before a window has ended.
    pub fn points_early(
        &self,
        limits: &IndexMap<String, Limit>,
        advertise: Option<&Advertise>,
    ) -> Option<String> {
        let mut told = limits
            .iter()
            .filter(|(_, limit)| self.is_sent() && !limit.no_retry_after);
        if advertise.is_some_and(|says| says.dialect == Dialect::Ietf && says.until == Until::Full)
            && let Some((name, _)) = told
                .clone()
                .find(|(_, limit)| !limit.unadvertised && limit.rule.window().is_some())
        {
            return Some(format!(
                "can point before the `t` that `advertise.until = \"full\"` gives for limit `{name}`"
            ));
        }
        let (name, window) = told.find_map(|(name, limit)| {
            let window = limit
                .rule
                .window()
                .filter(|_| limit.rule.bucket().is_none())?;
            let longest = match self.wait {
                Wait::Exact => window,
                Wait::Fixed(wait) => wait,
            };
            let short = self.jitter.bounds(longest.as_f64()).0 < window.as_f64();
            (short || (self.round == Round::Down && longest <= window)).then_some((name, window))
        })?;
        Some(format!(
            "can point before the end of the {window} window of limit `{name}`, so obedient clients are rejected again"
        ))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Advertise {
    /// Three headers, the IETF `RateLimit` and `RateLimit-Policy` fields, or `quota_remaining` in the body. `custom` tells what is left, with no reset, only where `reply` puts it.
    pub dialect: Dialect,
    /// The three headers' name. `{field}` is limit, remaining or reset. With `{name}` every limit is sent, otherwise only the one with least left.
    pub names: String,
    /// How the reset time is written.
    pub reset: Notation,
    /// Whether reset is when there is next more to spend, or when the limit is whole again.
    pub until: Until,
    /// Say nothing on other answers.
    pub rejections_only: bool,
}

impl Default for Advertise {
    fn default() -> Self {
        Self {
            dialect: Dialect::Headers,
            names: "x-ratelimit-{field}".into(),
            reset: Notation::Seconds,
            until: Until::Next,
            rejections_only: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Until {
    Next,
    Full,
}

impl Advertise {
    pub(super) fn check(&self) -> Checked {
        let plain = self.names.replace("{field}", "").replace("{name}", "");
        ensure(
            self.names.contains("{field}")
                && plain.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'),
            "names",
            "must hold `{field}`, and otherwise only `{name}`, letters, digits and hyphens",
        )?;
        let default = Self::default();
        let headers = self.dialect == Dialect::Headers;
        ensure(
            headers || self.names == default.names,
            "names",
            "`names` needs `dialect = \"headers\"`",
        )?;
        ensure(
            headers || self.reset == default.reset,
            "reset",
            "`reset` can be chosen only with `dialect = \"headers\"`",
        )
    }
}
