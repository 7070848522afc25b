//! A rule in round numbers, with their ranges, and as a scenario writes it.

use serde::Serialize;
use serde_json::{Value, json};

use super::attempts::FittedAttempts;
use super::late_stamps::{Estimate, best_with};
use super::rule::{Kind, Rule};
use super::series::{AttemptSeries, ScoringOptions};
use crate::server::Limit;
use crate::settings::read;
use crate::units::{Nanos, Unit, with_digits};

const PERIODS_OF_RATES: [(&str, f64); 4] =
    [("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)];
const MOST_DIGITS: usize = 6;
/// How far an estimated rate may be moved to make it a round number.
const ROUNDING: f64 = 0.05;
/// A number that fits as well at this many times its value has no bound in the log.
const UNBOUNDED: f64 = 1000.0;

/// One limit that was fitted to a log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FittedLimit {
    /// In words, such as "token bucket of burst 20 at 10/s".
    pub description: String,
    /// Its table under `[server.limit]`.
    pub settings: Value,
    /// Its size, and its rate or window if it has one.
    pub numbers: Vec<FittedNumber>,
    #[serde(skip)]
    pub(super) rule: Rule,
}

/// A number of a limit, and the range in which it fits about as well while the others stay as they are.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FittedNumber {
    /// `burst`, `limit`, `rate` per second, or `window` in seconds.
    pub key: &'static str,
    /// The roundest of those that fit best.
    pub value: f64,
    /// The low end of the range.
    pub low: f64,
    /// The high end, if the log shows one.
    pub high: Option<f64>,
}

impl FittedLimit {
    /// `of_other_limit` is as in [`ScoringOptions`].
    pub(super) fn new(rule: Rule, attempts: &FittedAttempts, of_other_limit: &[bool]) -> Self {
        let scoring = ScoringOptions {
            of_other_limit,
            ..ScoringOptions::TRAINING
        };
        let (rule, period) = rounded(rule, &AttemptSeries::new(attempts, rule.counting, scoring));
        let whole = AttemptSeries::new(
            attempts,
            rule.counting,
            ScoringOptions {
                includes_held_out: true,
                ..scoring
            },
        );
        let unit = rule
            .counting
            .unit
            .map(|unit| attempts.log.units[unit].as_str());
        let mut limit = Self {
            description: String::new(),
            settings: settings(&rule, &period, unit),
            numbers: numbers(&rule, &whole),
            rule,
        };
        limit.description = limit.describe();
        limit
    }

    /// From the `estimates` that fit a log with late stamps, the best first. Also returns the delay of its successes.
    pub(super) fn estimated(estimates: &[Estimate], series: &AttemptSeries) -> (Self, f64) {
        let best = estimates[0];
        let is_bucket = best.rule.kind == Kind::Bucket;
        let forms =
            (1..=MOST_DIGITS).flat_map(|digits| round_periods(&best.rule, digits, series.span()));
        let mut forms = forms.filter(|(rule, _)| {
            is_bucket && (rule.period / best.rule.period - 1.0).abs() < ROUNDING
        });
        let rounded = forms.find_map(|(rule, text)| {
            let own = best_with(rule, series);
            own.is_about_as_good_as(&best).then_some((own, text))
        });
        let (chosen, period) = rounded.unwrap_or_else(|| {
            let text = if is_bucket {
                rate_text(best.rate())
            } else {
                Nanos::from_secs_f64(best.rule.period).to_string()
            };
            (best, text)
        });
        let rule = Rule {
            size: chosen.rule.size.round(),
            ..chosen.rule
        };
        let spread = 2.0 * best.variance.sqrt();
        let number = |key, of: fn(&Estimate) -> f64, margin: f64| {
            let values = estimates.iter().chain([&chosen]).map(of);
            FittedNumber {
                key,
                value: of(&Estimate { rule, ..chosen }),
                low: values.clone().fold(f64::INFINITY, f64::min) - margin,
                high: Some(values.fold(0.0, f64::max) + margin),
            }
        };
        let mut size = number(
            if is_bucket { "burst" } else { "limit" },
            |own| own.rule.size,
            spread,
        );
        (size.low, size.high) = (size.low.round().max(1.0), size.high.map(f64::round));
        let over = if is_bucket {
            series.span()
        } else {
            rule.period
        };
        let mut limit = Self {
            description: String::new(),
            settings: settings(&rule, &period, None),
            numbers: vec![size, number("rate", Estimate::rate, spread / over)],
            rule,
        };
        limit.description = limit.describe();
        (limit, chosen.delay)
    }

    /// Its size.
    pub(crate) fn size(&self) -> f64 {
        self.rule.size
    }

    pub(crate) fn unit(&self) -> &str {
        self.settings["unit"].as_str().unwrap_or(Unit::DEFAULT_NAME)
    }

    pub(super) fn as_servers(&self) -> Limit {
        read(&self.settings).expect("fitted numbers are within a limit's bounds")
    }

    fn describe(&self) -> String {
        let traits = [
            (
                self.rule.kind == Kind::WindowFromFirst,
                "from its first attempt".to_owned(),
            ),
            (
                self.rule.counting.unit.is_some(),
                format!("in {}", self.unit()),
            ),
            (self.rule.counting.is_per_client, "per client".into()),
            (self.rule.counts_rejected, "counting rejections".into()),
        ];
        let traits = traits
            .into_iter()
            .filter_map(|(applies, words)| applies.then_some(words));
        [self.as_servers().rule.describe()]
            .into_iter()
            .chain(traits)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// To three digits, in the unit that a provider would use: the shortest in which it is whole, or at least 10.
pub(crate) fn rate_text(per_second: f64) -> String {
    let in_each =
        PERIODS_OF_RATES.map(|(name, seconds)| (with_digits(per_second * seconds, 3), name));
    let (count, name) = in_each
        .into_iter()
        .find(|(count, _)| count.fract() == 0.0 || *count >= 10.0)
        .unwrap_or(in_each[3]);
    format!("{count}/{name}")
}

/// The errors by which a fit may be worse through chance alone.
fn chance(errors: u32) -> u32 {
    f64::from(errors).sqrt() as u32
}

/// In the roundest numbers that fit as well, with its rate or window as text.
fn rounded(rule: Rule, series: &AttemptSeries) -> (Rule, String) {
    let rule = Rule {
        size: rule.size.clamp(1.0, 1e12),
        ..rule
    };
    let errors = rule.errors(series);
    // Exact numbers also follow the noise in a log's stamps, so round ones may miss one answer in a thousand more.
    let allowed = errors + chance(errors) + series.arrivals.len() as u32 / 1000;
    let mut forms = Vec::new();
    for digits in 1..=MOST_DIGITS {
        let periods = if rule.kind.has_period() {
            round_periods(&rule, digits, series.span())
        } else {
            vec![(rule, String::new())]
        };
        forms.extend(periods.iter().flat_map(|(own, text)| {
            round_sizes(rule.size).map(|size| (Rule { size, ..*own }, text.clone()))
        }));
    }
    // In a long log, the rounding of the stamps can favour a rate such as 49.9999/s.
    let is_the_same_rate = |other: &Rule| {
        rule.kind == Kind::Bucket
            && other.size == rule.size
            && (other.period / rule.period - 1.0).abs() < 1e-4
    };
    let place = forms
        .iter()
        .position(|(other, _)| is_the_same_rate(other) || other.errors(series) <= allowed);
    forms.swap_remove(place.unwrap_or(forms.len() - 1))
}

/// A small size is exact as it is: nginx's `burst=20` admits 21.
fn round_sizes(size: f64) -> impl Iterator<Item = f64> {
    let rounder = (1..=3).map(move |digits| with_digits(size, digits));
    rounder
        .filter(move |other| size >= 2000.0 && (other / size - 1.0).abs() < 0.01)
        .chain([size])
}

fn round_periods(rule: &Rule, digits: usize, span: f64) -> Vec<(Rule, String)> {
    let in_unit = |(name, seconds): (&str, f64)| {
        if rule.kind == Kind::Bucket {
            let count = with_digits((seconds / rule.period).min(1e9), digits);
            // Nobody gives a rate by the day that is one a second or more.
            let is_plain = (1.0..if name == "d" { seconds } else { 1e9 }).contains(&count)
                || (name == "s" && count >= 1.0);
            return is_plain.then(|| {
                vec![(
                    Rule {
                        period: seconds / count,
                        ..*rule
                    },
                    in_shortest_unit(count, seconds).unwrap_or(format!("{count}/{name}")),
                )]
            });
        }
        let window = Nanos::from_secs_f64(with_digits(rule.period / seconds, digits) * seconds)
            .max(Nanos(1000));
        let period = window.as_secs();
        // A grid that is stretched about the middle of the log stays nearest to where it was.
        let phases = [
            rule.phase,
            rule.phase + (rule.period - period) * (span / 2.0 / period).round(),
        ];
        (name == "s" || period >= seconds).then(|| {
            phases
                .map(|phase| {
                    (
                        Rule {
                            period,
                            phase,
                            ..*rule
                        },
                        window.to_string(),
                    )
                })
                .to_vec()
        })
    };
    let mut forms: Vec<_> = PERIODS_OF_RATES
        .into_iter()
        .filter_map(in_unit)
        .flatten()
        .collect();
    // Nobody gives a rate by the hour that is one a second or more, unless it is very round.
    if digits > 1 && rule.kind == Kind::Bucket && rule.period <= 1.0 {
        forms.truncate(2);
    }
    if forms.is_empty() {
        forms.push((
            Rule {
                period: 86_400.0,
                ..*rule
            },
            "1/d".into(),
        ));
    }
    forms
}

/// A rate of `count` in `seconds`, as a provider would write it: 150/min, rather than 2.5/s or 9000/h.
fn in_shortest_unit(count: f64, seconds: f64) -> Option<String> {
    PERIODS_OF_RATES[..3].iter().find_map(|(name, own)| {
        let count = with_digits(count * own / seconds, 12);
        (count.fract() == 0.0 && *own <= seconds.max(60.0)).then(|| format!("{count}/{name}"))
    })
}

fn settings(rule: &Rule, period: &str, unit: Option<&str>) -> Value {
    let size = rule.size as u64;
    let window = |kind: &str| json!({ "kind": kind, "limit": size, "window": period });
    let mut table = match rule.kind {
        Kind::Quota => json!({ "kind": "quota", "limit": size }),
        Kind::Concurrency => json!({ "kind": "concurrency", "limit": size }),
        Kind::Bucket => json!({ "kind": "token-bucket", "burst": size, "rate": period }),
        Kind::WindowFromFirst | Kind::WindowOnGrid => window("fixed-window"),
        Kind::SlidingLog => window("sliding-log"),
        Kind::SlidingCounter => window("sliding-counter"),
    };
    let off_grid = (rule.phase / rule.period - (rule.phase / rule.period).round()).abs();
    let extras = [
        (rule.kind == Kind::WindowFromFirst, "start", json!("first")),
        (
            rule.kind == Kind::WindowOnGrid && off_grid > 0.05,
            "start",
            json!("random"),
        ),
        (unit.is_some(), "unit", json!(unit)),
        (rule.counting.is_per_client, "scope", json!("client")),
        (rule.counts_rejected, "count_rejected", json!(true)),
    ];
    for (_, key, value) in extras.into_iter().filter(|(applies, ..)| *applies) {
        table[key] = value;
    }
    table
}

fn numbers(rule: &Rule, series: &AttemptSeries) -> Vec<FittedNumber> {
    let errors = rule.errors(series);
    let fits = |other: Rule| other.errors(series) <= errors + 2 * chance(errors);
    let number = |key, value: f64, with: &dyn Fn(f64) -> Rule| FittedNumber {
        key,
        value,
        low: reach(|factor| fits(with(value / factor))).map_or(0.0, |factor| value / factor),
        high: reach(|factor| fits(with(value * factor))).map(|factor| value * factor),
    };
    let is_bucket = rule.kind == Kind::Bucket;
    let mut size = number(
        if is_bucket { "burst" } else { "limit" },
        rule.size,
        &|size| Rule {
            size: size.round(),
            ..*rule
        },
    );
    size.low = size.low.round().max(1.0);
    size.high = size.high.map(f64::round);
    let mut numbers = vec![size];
    if is_bucket {
        numbers.push(number("rate", 1.0 / rule.period, &|rate| Rule {
            period: 1.0 / rate,
            ..*rule
        }));
    } else if rule.kind.has_period() {
        numbers.push(number("window", rule.period, &|period| Rule {
            period,
            ..*rule
        }));
    }
    numbers
}

/// The greatest factor above 1 up to which it `fits`; `None` if there is no end to that.
fn reach(fits: impl Fn(f64) -> bool) -> Option<f64> {
    let mut inside = 0.0;
    let mut outside = 1e-5;
    while fits(1.0 + outside) {
        inside = outside;
        outside *= 3.0;
        if inside > UNBOUNDED {
            return None;
        }
    }
    for _ in 0..6 {
        let middle = f64::midpoint(inside, outside);
        if fits(1.0 + middle) {
            inside = middle
        } else {
            outside = middle
        }
    }
    Some(1.0 + inside)
}
