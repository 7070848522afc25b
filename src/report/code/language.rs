//! How each language writes a literal, a set of answers and the formula for a wait.

use std::fmt::Display;

use crate::interop::{Answers, Portable, PortableJitter};
use crate::search::Target;

/// A higher power could overflow, and no wait is ever that long.
const HIGHEST_POWER: u32 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Python,
    Typescript,
    Go,
}

impl Language {
    pub fn of(target: Target) -> Self {
        match target {
            Target::Typescript => Self::Typescript,
            Target::Go => Self::Go,
            _ => Self::Python,
        }
    }

    pub fn template(self) -> &'static str {
        match self {
            Self::Python => include_str!("python.jinja"),
            Self::Typescript => include_str!("typescript.jinja"),
            Self::Go => include_str!("go.jinja"),
        }
    }

    /// In ASCII and with few signs, so that it also stays within a comment.
    pub fn text(self, text: &str) -> String {
        let escaped = |sign: char| match self {
            _ if sign.is_ascii_alphanumeric() || " _-".contains(sign) => sign.to_string(),
            Self::Typescript => format!("\\u{{{:x}}}", u32::from(sign)),
            _ => format!("\\U{:08x}", u32::from(sign)),
        };
        format!("\"{}\"", text.chars().map(escaped).collect::<String>())
    }

    /// In Python a set, in TypeScript the items of a list, and in Go a test of `answer`.
    pub fn answers(self, answers: &Answers) -> String {
        let statuses =
            answers
                .ranges()
                .into_iter()
                .map(|range| match (self, *range.start(), *range.end()) {
                    (Self::Go, first, last) if first == last => format!("answer == {first}"),
                    (Self::Go, first, last) => format!("answer >= {first} && answer <= {last}"),
                    (_, first, last) if first == last => first.to_string(),
                    (Self::Python, first, last) => format!("*range({first}, {})", last + 1),
                    (Self::Typescript, first, last) => format!("...range({first}, {})", last + 1),
                });
        let failures = answers.failures.iter().map(|own| match self {
            Self::Go => format!("answer == {own}"),
            _ => format!("\"{own}\""),
        });
        let items: Vec<String> = statuses.chain(failures).collect();
        match self {
            Self::Python if items.is_empty() => "set()".into(),
            Self::Python => format!("{{{}}}", items.join(", ")),
            Self::Typescript => format!("[{}]", items.join(", ")),
            Self::Go if items.is_empty() => "false".into(),
            Self::Go => items.join(" || "),
        }
    }

    /// `name` is `min`, `max` or `uniform`.
    fn call(self, name: &str, first: &str, second: impl Display) -> String {
        let function = match (self, name) {
            (Self::Python, "uniform") => "random.uniform",
            (Self::Typescript, "min") => "Math.min",
            (Self::Typescript, "max") => "Math.max",
            (Self::Go, "min") => "math.Min",
            (Self::Go, "max") => "math.Max",
            _ => name,
        };
        // This is how gofmt spaces an argument.
        let first = if self == Self::Go {
            first.replace(" * ", "*").replace(" + ", "+")
        } else {
            first.to_owned()
        };
        format!("{function}({first}, {second})")
    }

    /// The seconds before retry `n`, which counts from 1.
    pub fn backoff(self, policy: &Portable) -> String {
        let Some(backoff) = &policy.backoff else {
            return "0".into();
        };
        let steps = if self == Self::Go {
            "float64(n-1)"
        } else {
            "n - 1"
        };
        let is_bounded = policy
            .attempts
            .is_some_and(|attempts| attempts <= HIGHEST_POWER);
        let power = match self {
            _ if !is_bounded => self.call("min", steps, HIGHEST_POWER),
            Self::Go => steps.to_owned(),
            _ => format!("({steps})"),
        };
        let mut wait = backoff.base.to_string();
        if backoff.factor != 1.0 {
            let factor = backoff.factor;
            wait += &if self == Self::Go {
                format!(" * math.Pow({factor}, {power})")
            } else {
                format!(" * {factor} ** {power}")
            };
        }
        let capped = |wait: String| {
            backoff
                .cap
                .map_or(wait.clone(), |cap| self.call("min", &wait, cap))
        };
        wait = if backoff.caps_after_jitter {
            capped(self.spread(wait, &backoff.jitter))
        } else {
            self.spread(capped(wait), &backoff.jitter)
        };
        self.at_least(wait, backoff.min)
    }

    /// From `hint` and `backoff`.
    pub fn hinted_wait(self, policy: &Portable) -> Option<String> {
        let hint = policy.hint.as_ref()?;
        let clamped = hint
            .max
            .filter(|_| hint.over_max == "clamp")
            .map_or("hint".into(), |max| self.call("min", "hint", max));
        let wait = self.at_least(self.spread(clamped, &hint.jitter), hint.min);
        Some(match hint.combine.as_str() {
            Some("add") => self.plus(&wait, "backoff"),
            Some("max") => self.call("max", &wait, "backoff"),
            _ => wait,
        })
    }

    fn plus(self, one: &str, other: &str) -> String {
        format!(
            "{} + {other}",
            if self == Self::Go {
                one.replace(" * ", "*")
            } else {
                one.to_owned()
            }
        )
    }

    fn at_least(self, wait: String, least: f64) -> String {
        if least > 0.0 {
            self.call("max", &wait, least)
        } else {
            wait
        }
    }

    fn spread(
        self,
        mut wait: String,
        PortableJitter { low, high, add }: &PortableJitter,
    ) -> String {
        if low != high {
            wait += &format!(" * {}", self.call("uniform", &low.to_string(), high));
        } else if *low != 1.0 {
            wait += &format!(" * {low}");
        }
        if *add > 0.0 {
            wait = self.plus(&wait, &self.call("uniform", "0", *add));
        }
        wait
    }
}
