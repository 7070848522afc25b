//! Logs whose rows are counts, rates or running totals rather than requests.

use super::columns::Role;
use super::describe::WORDS_OF_COSTS;
use super::layout::{Layout, unit_in};
use super::log::{Log, LoggedAttempt};
use super::sample::plain;
use crate::protocol::Status;
use crate::units::Nanos;

const WORDS_OF_TOTALS: [&str; 13] = [
    "count",
    "total",
    "sum",
    "rate",
    "rps",
    "qps",
    "rpm",
    "requests",
    "reqs",
    "hits",
    "throughput",
    "value",
    "metric",
];

/// What one row gives.
pub(super) struct Amount {
    /// A count, a rate or a total.
    pub calls: f64,
    pub rejected: f64,
}

/// One row's count, rate or total. A gap in a dashboard's export is nothing.
pub(super) fn amount<'t>(
    layout: &Layout,
    role: Role,
    column: impl Fn(usize) -> &'t str,
) -> Result<f64, String> {
    let mut sum = 0.0;
    for text in layout
        .columns(role)
        .iter()
        .map(|index| column(*index).trim())
    {
        if role == Role::Total || !matches!(text, "" | "-" | "N/A" | "NaN") {
            sum += layout
                .number(text)
                .ok_or_else(|| format!("{text:?} is not a {} in plain digits", role.key()))?;
        }
    }
    Ok(sum)
}

/// Turns each row into its calls. `amounts` are by row. Returns any warning.
pub(super) fn spread(
    log: &mut Log,
    role: Role,
    counts_rejections: bool,
    amounts: &[Amount],
) -> Result<Option<String>, String> {
    let gaps = gaps(log);
    let step = *gaps
        .get(gaps.len() / 2)
        .ok_or("it has only one time, so the time that a row covers is unknown")?;
    if role == Role::Total && log.most_at_once > 1 {
        return Err(
            "it has several running totals at one time; keep one series with `where`".into(),
        );
    }
    let amount_of = |row: &LoggedAttempt| amounts[row.row as usize].calls;
    let counts: Vec<f64> = match role {
        Role::Rate => log
            .entries
            .iter()
            .map(|row| amount_of(row) * step.as_secs())
            .collect(),
        // A total that falls has started again from nothing.
        Role::Total => {
            let pairs = log
                .entries
                .windows(2)
                .map(|pair| [amount_of(&pair[0]), amount_of(&pair[1])]);
            pairs
                .map(|[before, after]| {
                    if after < before {
                        after
                    } else {
                        after - before
                    }
                })
                .collect()
        }
        _ => log.entries.iter().map(amount_of).collect(),
    };
    let total: f64 = counts.iter().sum();
    if total > Log::MOST_RECORDS as f64 {
        return Err(format!(
            "its rows add up to {total:.0} calls, which is past the limit of {}",
            Log::MOST_RECORDS
        ));
    }
    let mut calls = Vec::with_capacity(total as usize + 1);
    // Fractions carry over, so that the whole is right.
    let mut owed = 0.0;
    for (row, count) in log.entries.iter().zip(counts) {
        owed += count;
        let share = amounts[row.row as usize].rejected / count.max(1.0);
        let rejected_of = |calls: usize| (calls as f64 * share).round();
        for (place, call) in (calls.len()..owed.round() as usize).enumerate() {
            let status = match counts_rejections {
                // A row's rejections are spread evenly over its calls.
                true if rejected_of(place + 1) > rejected_of(place) => Status(429),
                true => Status::OK,
                false => row.status,
            };
            calls.push(LoggedAttempt {
                call: call as u32,
                status,
                ..*row
            });
        }
    }
    log.entries = calls;
    log.has_calls = false;
    log.is_of_totals = true;
    log.resolution = step;
    log.put_in_order()
        .map_err(|_| "its rows add up to no calls")?;
    Ok((!is_even(&gaps)).then(|| {
        format!(
            "its rows are not evenly spaced, and each is taken to cover {step}, \
             which is their usual gap"
        )
    }))
}

/// Refuses a file that looks like totals. Returns a warning if it only might be.
pub(super) fn check_rows_are_calls(log: &Log, layout: &Layout) -> Result<Option<String>, String> {
    if layout.knows_its_rows || layout.has(Role::Call) {
        return Ok(None);
    }
    let sample = &layout.sample;
    let is_unread_number = |column: &usize| {
        let name = &sample.names[*column];
        let plain = plain(name);
        let is_of_one_request = WORDS_OF_COSTS
            .iter()
            .chain(&["duration", "latency", "elapsed", "retr"])
            .any(|word| plain.contains(word))
            || unit_in(name).is_some();
        let is_an_id = plain.ends_with("id")
            || ["", "n", "no", "row", "line", "index", "seq"].contains(&plain.as_str());
        let has_number = sample
            .example(*column)
            .starts_with(|c: char| c.is_ascii_digit())
            && layout
                .number(sample.example(*column).split(' ').next().unwrap_or(""))
                .is_some();
        has_number && !is_of_one_request && !is_an_id && layout.used().all(|used| used != *column)
    };
    let numbers: Vec<usize> = (0..sample.names.len()).filter(is_unread_number).collect();
    let is_named_so = |column: &&usize| {
        words(&sample.names[**column]).any(|word| WORDS_OF_TOTALS.contains(&word.as_str()))
    };
    let named = numbers.iter().find(is_named_so);
    let has_metric_rows = named.is_some()
        && sample
            .names
            .iter()
            .any(|name| ["metric", "metricname", "series"].contains(&plain(name).as_str()));
    let says_nothing_of_requests =
        !layout.has(Role::Status) && !layout.has(Role::Client) && !layout.has(Role::Elapsed);
    let suspect = named.or(numbers
        .first()
        .filter(|_| says_nothing_of_requests && log.most_at_once == 1));
    let Some(suspect) = suspect.map(|column| &sample.names[*column]) else {
        return Ok(None);
    };
    let remedy = format!(
        "say what a row is with `count = {suspect:?}`, `rate = {suspect:?}` or `total = {suspect:?}`, \
         keep only requests with `where`, or set `one_call_a_row = true`"
    );
    let gaps = gaps(log);
    if has_metric_rows || (gaps.len() >= 2 && is_even(&gaps)) {
        return Err(format!(
            "its rows look like totals or metrics, not requests; {remedy}. Its columns are {}",
            sample.list()
        ));
    }
    Ok(named.map(|_| {
        format!("each row is taken for one call, although there is a column {suspect:?}; {remedy}")
    }))
}

/// Between its different times, shortest first.
fn gaps(log: &Log) -> Vec<Nanos> {
    let gaps = log.entries.windows(2).map(|pair| pair[1].at - pair[0].at);
    let mut gaps: Vec<Nanos> = gaps.filter(|gap| !gap.is_zero()).collect();
    gaps.sort_unstable();
    gaps
}

/// Whether four in five of these sorted `gaps` are within 5% of the usual one.
fn is_even(gaps: &[Nanos]) -> bool {
    let usual = gaps[gaps.len() / 2].as_f64();
    let alike = gaps
        .iter()
        .filter(|gap| (gap.as_f64() / usual - 1.0).abs() < 0.05);
    5 * alike.count() >= 4 * gaps.len()
}

/// Of a name such as `sum(rate(http_requests))` or `RequestCount`.
fn words(name: &str) -> impl Iterator<Item = String> {
    let mut spaced = String::new();
    for (letter, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    let words: Vec<String> = spaced
        .split(|c: char| !c.is_alphanumeric())
        .map(String::from)
        .collect();
    words.into_iter()
}
