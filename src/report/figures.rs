//! Numbers and names as people read them.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::judge::{Row, Summary, as_setting};
use crate::metrics::MetricUnit;
use crate::scenario::{Point, VARIANT};
use crate::search::Tuned;

impl MetricUnit {
    /// The 5th to 95th percentile of trials; for a probability, its 95% interval.
    pub(super) fn spread(self, summary: &Summary) -> [f64; 2] {
        match summary.ci95 {
            Some(interval) if self == Self::Probability => interval,
            _ => [summary.p5, summary.p95],
        }
    }

    /// The mean; for a yes or no, in how many trials it was yes.
    pub(super) fn show_mean(self, summary: &Summary) -> String {
        match self {
            Self::Probability => format!("{} of {}", summary.times_true(), summary.n),
            _ => self.show(summary.mean),
        }
    }

    /// The mean, and in brackets its spread if that shows.
    pub(super) fn with_spread(self, summary: &Summary) -> String {
        let [low, high] = self.spread(summary);
        if self.show(low) == self.show(high) && self.show(low) == self.show(summary.mean) {
            self.show(summary.mean)
        } else {
            format!(
                "{} ({})",
                self.show(summary.mean),
                self.range(summary.mean, [low, high])
            )
        }
    }
}

/// `text` with commas in each whole number of five digits or more, but for those in backticks.
pub(super) fn with_separators(text: &str) -> String {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(`[^`]*`)|[0-9]+(\.[0-9]+)?").expect("a valid pattern"));
    let separated = NUMBER.replace_all(text, |number: &Captures| {
        let mut digits = number[0].to_owned();
        if digits.len() >= 5 && number.get(1).or(number.get(2)).is_none() {
            for place in (1..digits.len() - 2).rev().step_by(3) {
                digits.insert(place, ',');
            }
        }
        digits
    });
    separated.into_owned()
}

/// User text on one line, with nothing that a terminal or an XML parser would act on.
pub(super) fn plain(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
                ' '
            } else {
                c
            }
        })
        .collect()
}

/// As few of a varied key's last parts as say what it is, and tell it from the others.
pub(super) fn short_key(key: &str, point: &Point) -> String {
    let tail = |key: &str, length: usize| {
        let parts: Vec<_> = key.split('+').next().unwrap_or(key).split('.').collect();
        parts[parts.len().saturating_sub(length)..].join(".")
    };
    let is_clear = |length: &usize| {
        let own = tail(key, *length);
        !own.starts_with(|c: char| c.is_ascii_digit())
            && point
                .keys()
                .all(|other| other == key || tail(other, *length) != own)
    };
    let is_vague = [
        "rate", "kind", "use", "limit", "min", "max", "wait", "size", "scope", "from", "to",
    ]
    .contains(&tail(key, 1).as_str());
    (1 + usize::from(is_vague)..8)
        .find(is_clear)
        .map_or(key.to_owned(), |length| tail(key, length))
}

/// Such as `paced`, or in a sweep `paced at clients = 50`.
pub(crate) fn name_of(row: &Row) -> String {
    if row.point.is_empty() {
        row.policy.clone()
    } else {
        format!("{} at {}", row.policy, settings_of(&row.point))
    }
}

/// Such as `clients = 50, burst = 20`.
pub(crate) fn settings_of(point: &Point) -> String {
    let setting = |(key, value): (&String, &Value)| {
        if key == VARIANT {
            as_setting(value)
        } else {
            format!("{} = {}", short_key(key, point), as_setting(value))
        }
    };
    point.iter().map(setting).collect::<Vec<_>>().join(", ")
}

/// The goal of a search, where it has this `value` at `point`.
pub(super) fn goal_in_words(tuned: &Tuned, point: &Point, value: Option<f64>) -> String {
    let text = match tuned.objective.statistic() {
        Some(statistic) => value.map(|value| statistic.metric.unit().show(value)),
        None => point.get(&tuned.goal).map(as_setting),
    };
    text.unwrap_or("–".into())
}

/// The same text, with a capital letter first.
pub(crate) fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// Clauses that may have an "and" of their own: `a`, `a, and b`, or `a, b, and c`.
pub(super) fn joined(clauses: &[String]) -> String {
    match clauses {
        [most @ .., last] if !most.is_empty() => format!("{}, and {last}", most.join(", ")),
        _ => clauses.concat(),
    }
}

/// `a`, `a and b`, or `a, b and c`; a long list is cut short.
pub(super) fn listed(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [only] => only.clone(),
        _ if names.len() > 6 => format!("{} and {} more", names[..5].join(", "), names.len() - 5),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

/// Rows or points by name. Names with commas of their own are parted by semicolons, and fewer are given.
pub(super) fn listed_places(names: &[String]) -> String {
    const MOST: usize = 3;
    if names.iter().all(|name| !name.contains(',')) {
        listed(names)
    } else if names.len() > MOST {
        format!(
            "{}; and {} more",
            names[..MOST].join("; "),
            names.len() - MOST
        )
    } else {
        names.join("; ")
    }
}
