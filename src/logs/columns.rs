//! `[workload.columns]`: how to read a log, where its layout is not a known one.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::settings::Several;
use crate::units::Period;

/// Letter case, spaces and punctuation in a name do not matter. `"a + b"` adds two columns, or joins a date and a time. A dotted name reaches into a cell that holds JSON. In an access log, a name is an nginx variable or a query parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Columns {
    /// When the attempt arrived, or with `stamp = "end"` when it was answered.
    pub time: Option<String>,
    /// Who sent it. A port is left out.
    pub client: Option<String>,
    /// An id that all attempts of one call share.
    pub call: Option<String>,
    /// Its HTTP status.
    pub status: Option<String>,
    /// How long its answer took.
    pub elapsed: Option<String>,
    /// The column for each unit of cost. A column with a unit's own name is found without this.
    pub cost: IndexMap<String, String>,
    /// What 1 means in a numeric time, such as `"1ms"`. If left out, the column's name or the number's size decides.
    pub time_unit: Option<Period>,
    /// An nginx `log_format` string, for an access log that is not in a known layout.
    pub log_format: Option<String>,
    /// A regular expression whose named groups are columns, such as `(?<time>\S+) .* status (?<status>\d+)`. Lines that do not match are skipped and counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// In CSV or JSON: the column that `pattern` reads, in place of the whole line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern_in: Option<String>,
    /// How a time is written, in `strftime`'s terms, such as `"%d/%m/%Y %H:%M:%S"`.
    pub time_format: Option<String>,
    /// Whether `time` is a request's start or its end.
    pub stamp: Option<Stamp>,
    /// When it was answered, in place of `elapsed`.
    pub end: Option<String>,
    /// What 1 means in `elapsed`. If left out, the column's name decides.
    pub elapsed_unit: Option<Period>,
    /// Keep only the records that have, in each of these columns, this value or one of these. A `*` at its end matches any text.
    #[serde(rename = "where")]
    #[schemars(with = "IndexMap<String, Value>")]
    pub filter: Filter,
    /// In a JSON document: the dotted path to the array of records.
    pub records: Option<String>,
    /// Each row represents this many calls, spread over the time to the next.
    pub count: Option<String>,
    /// Each row gives the calls per second until the next.
    pub rate: Option<String>,
    /// Each row gives the calls so far.
    pub total: Option<String>,
    /// For `fit`, with `count`: how many of a row's calls were answered 429.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<String>,
    /// Each row is one call, although the file looks like totals.
    pub one_call_a_row: bool,
    /// For `fit`: the answer's `Retry-After`.
    pub retry_after: Option<String>,
    /// For `fit`: the size of the limit, as the answer gives it.
    pub limit: Option<String>,
    /// For `fit`: what the answer says is left of it.
    pub remaining: Option<String>,
}

pub(super) type Filter = IndexMap<String, Several<Value>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Stamp {
    Start,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Time,
    Client,
    Call,
    Status,
    Elapsed,
    End,
    Count,
    Rate,
    Total,
    Rejected,
    RetryAfter,
    Limit,
    Remaining,
}

impl Role {
    pub const ALL: [Self; 13] = [
        Self::Time,
        Self::Client,
        Self::Call,
        Self::Status,
        Self::Elapsed,
        Self::End,
        Self::Count,
        Self::Rate,
        Self::Total,
        Self::Rejected,
        Self::RetryAfter,
        Self::Limit,
        Self::Remaining,
    ];
    pub const AMOUNTS: [Self; 3] = [Self::Count, Self::Rate, Self::Total];
    pub const HINTS: [Self; 3] = [Self::RetryAfter, Self::Limit, Self::Remaining];

    pub fn key(self) -> &'static str {
        [
            "time",
            "client",
            "call",
            "status",
            "elapsed",
            "end",
            "count",
            "rate",
            "total",
            "rejected",
            "retry_after",
            "limit",
            "remaining",
        ][self as usize]
    }
}

impl Columns {
    pub(super) fn name_for(&self, role: Role) -> Option<&str> {
        let name = match role {
            Role::Time => &self.time,
            Role::Client => &self.client,
            Role::Call => &self.call,
            Role::Status => &self.status,
            Role::Elapsed => &self.elapsed,
            Role::End => &self.end,
            Role::Count => &self.count,
            Role::Rate => &self.rate,
            Role::Total => &self.total,
            Role::Rejected => &self.rejected,
            Role::RetryAfter => &self.retry_after,
            Role::Limit => &self.limit,
            Role::Remaining => &self.remaining,
        };
        name.as_deref()
    }

    pub(super) fn check_pattern(&self) -> Result<(), &'static str> {
        match (&self.pattern, &self.pattern_in, &self.log_format) {
            (None, Some(_), _) => Err("`pattern_in` needs a `pattern`"),
            (Some(_), _, Some(_)) => Err("give `pattern` or `log_format`, but not both"),
            _ => Ok(()),
        }
    }

    /// Every column that it names.
    pub(super) fn given(&self) -> impl Iterator<Item = &str> {
        let of_roles = Role::ALL.into_iter().filter_map(|role| self.name_for(role));
        let sums = of_roles.chain(self.cost.values().map(String::as_str));
        sums.flat_map(|sum| sum.split('+').map(str::trim))
            .chain(self.filter.keys().map(String::as_str))
    }
}

/// The values that a filter lets through, as text.
pub(super) fn wanted_texts(values: &[Value]) -> Vec<String> {
    values
        .iter()
        .map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        })
        .collect()
}

pub(super) fn is_wanted(text: &str, wanted: &[String]) -> bool {
    wanted.iter().any(|value| {
        value.strip_suffix('*').map_or(text == value, |start| {
            !text.is_empty() && text.starts_with(start)
        })
    })
}
