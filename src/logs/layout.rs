//! Where one log keeps what: from the settings, then a known layout, then the usual names.

use super::columns::{Columns, Role, Stamp, is_wanted, wanted_texts};
use super::known::{KNOWN, Known};
use super::sample::{Sample, plain};
use crate::settings::unknown;
use crate::units::Nanos;

/// Costs that many logs have, and that a limit may count.
pub(crate) const USUAL_UNITS: [&str; 3] = ["tokens", "input_tokens", "output_tokens"];

/// What a reader wants of a log.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub columns: &'a Columns,
    /// Each is read from a column of its name, if there is one.
    pub units: &'a [String],
    /// Whether it is the answers that matter. Hints are then read, and a cost may be missing.
    pub answers: bool,
}

pub(super) struct Layout {
    pub name: String,
    pub sample: Sample,
    /// For each role: the columns that are joined or added up for it.
    roles: [Vec<usize>; Role::ALL.len()],
    pub costs: Vec<(String, Vec<usize>)>,
    pub filter: Vec<(usize, Vec<String>)>,
    pub time_unit: Option<Nanos>,
    pub time_format: Option<String>,
    /// `None` if seconds are only a guess.
    pub elapsed_unit: Option<Nanos>,
    pub stamp: Stamp,
    /// Whether a setting or the column's name gives `elapsed_unit`, or a program always uses it.
    pub is_sure_of_elapsed_unit: bool,
    pub known: Option<&'static Known>,
    /// A record with one of these values in its column is no request.
    unless: Vec<(usize, Vec<String>)>,
    /// A column that must be the same in all records.
    pub server_name: Option<usize>,
    pub skips_other_lines: bool,
    pub skips_records_without_status: bool,
    /// Whether a setting or a known layout says what a row represents.
    pub knows_its_rows: bool,
    /// As [`Wanted::answers`].
    pub reads_answers: bool,
    /// Spreadsheets that separate with semicolons write 1,5 for one and a half.
    pub decimal_comma: bool,
}

/// Whether `names` holds the time column, and so can be a header.
pub(super) fn is_header(names: &[String], columns: &Columns) -> bool {
    let sample = Sample {
        names: names.to_vec(),
        records: Vec::new(),
    };
    let times = columns.time.as_ref().or(KNOWN.usual.time.as_ref());
    times.is_some_and(|times| times.split(['|', '+']).any(|name| sample.has(name)))
        || columns
            .pattern_in
            .as_ref()
            .is_some_and(|name| sample.has(name))
        || KNOWN.of_table(&sample).is_some()
}

/// The first of the alternatives `"a|b + c"` whose columns are all there.
fn first_present(
    sample: &Sample,
    alternatives: Option<&str>,
) -> Result<Option<Vec<usize>>, String> {
    let mut sums = alternatives.into_iter().flat_map(|names| names.split('|'));
    sums.find_map(|sum| sample.find_sum(sum).transpose())
        .transpose()
}

fn require(sample: &Sample, sum: &str) -> Result<Vec<usize>, String> {
    let missing = || {
        sum.split('+')
            .map(str::trim)
            .find(|name| !sample.has(name))
            .unwrap_or(sum)
    };
    sample
        .find_sum(sum)?
        .ok_or_else(|| unknown("column", missing(), &sample.names))
}

/// The unit that a column's name gives, as in `duration_ms`, `latencyMicros`, `ms_elapsed` or `Time (msec)`.
pub(super) fn unit_in(name: &str) -> Option<Nanos> {
    // nginx gives this in seconds.
    if name.to_lowercase().ends_with("request_time") {
        return Some(Nanos::SECOND);
    }
    let mut words = words_of(&name.replace('/', " per "));
    // `requests_per_second` is no length of time.
    if let Some(per) = words.iter().position(|word| word == "per") {
        words.drain(per..words.len().min(per + 2));
    }
    let of_a_word = words.iter().rev().find_map(|word| unit_named(word));
    // As in `DURATIONMS`. The longest ending is the unit, but `s`, `ns`, `us` and `nsec` also end other words.
    let last = words.last()?;
    let endings = last.char_indices().map(|(start, _)| &last[start..]);
    let is_clear =
        |ending: &&str| (ending.len() > 2 && !ending.starts_with("ns")) || *ending == "ms";
    of_a_word.or_else(|| endings.filter(is_clear).find_map(unit_named))
}

fn unit_named(word: &str) -> Option<Nanos> {
    if ["mins", "minutes"].contains(&word) {
        return Some(Nanos::secs(60));
    }
    let mut endings = ["seconds", "second", "secs", "sec", "s"].into_iter();
    let prefix = endings.find_map(|ending| word.strip_suffix(ending));
    match prefix.or((word.len() > 1).then_some(word))? {
        "" => Some(Nanos::SECOND),
        "m" | "milli" => Some(Nanos::MILLISECOND),
        "u" | "µ" | "μ" | "micro" => Some(Nanos(1_000)),
        "n" | "nano" => Some(Nanos(1)),
        _ => None,
    }
}

/// The same for a column of times. nginx's `msec` is in seconds, with milliseconds after the point.
pub(super) fn unit_of_times_in(name: &str) -> Option<Nanos> {
    if name.eq_ignore_ascii_case("msec") {
        Some(Nanos::SECOND)
    } else {
        unit_in(name)
    }
}

/// In lower case. A word ends at punctuation, and before a capital that follows a small letter.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

impl Layout {
    /// `kind` is what to call it if it is no `known` layout.
    pub fn new(
        kind: &str,
        known: Option<&'static Known>,
        sample: Sample,
        wanted: Wanted,
    ) -> Result<Self, String> {
        let given = wanted.columns;
        let none = Columns::default();
        let of_layout = known.map_or(&none, |known| &known.columns);
        let mut roles: [Vec<usize>; Role::ALL.len()] = Default::default();
        let gives_amount = Role::AMOUNTS
            .iter()
            .filter(|role| given.name_for(**role).is_some())
            .count();
        if gives_amount > 1 {
            return Err("give only one of `count`, `rate` and `total`".into());
        }
        for role in Role::ALL {
            let is_replaced = (gives_amount > 0 && Role::AMOUNTS.contains(&role))
                || (role == Role::End && given.elapsed.is_some());
            roles[role as usize] = match given.name_for(role) {
                Some(name) => require(&sample, name)?,
                None if is_replaced || (Role::HINTS.contains(&role) && !wanted.answers) => {
                    Vec::new()
                }
                None => match first_present(&sample, of_layout.name_for(role))? {
                    Some(columns) => columns,
                    None => first_present(&sample, KNOWN.usual.name_for(role))?.unwrap_or_default(),
                },
            };
        }
        if given.rejected.is_some() && roles[Role::Count as usize].is_empty() {
            return Err("`rejected` needs a `count`".into());
        }
        let &[first_of_time, ..] = &roles[Role::Time as usize][..] else {
            return Err(format!(
                "no column of times among {}; name it with `time`",
                sample.list()
            ));
        };
        if given.time.is_none()
            && is_time_of_day(sample.example(first_of_time))
            && let Some(date) = sample.find("date")?
        {
            roles[Role::Time as usize] = vec![date, first_of_time];
        }
        // A layout's units hold only for its own columns.
        let own_if = |role: Role| {
            let is_own = given.name_for(role).is_none()
                || first_present(&sample, of_layout.name_for(role))
                    .ok()
                    .flatten()
                    .as_ref()
                    == Some(&roles[role as usize]);
            if is_own { of_layout } else { &none }
        };
        let name_of = |role: Role| {
            roles[role as usize]
                .first()
                .map_or("", |column| sample.names[*column].as_str())
        };
        let is_nginxs = plain(name_of(Role::Elapsed)) == "requesttime"
            && !["start", "arrival"]
                .iter()
                .any(|word| plain(name_of(Role::Time)).contains(word));
        let filter = filter(&sample, of_layout, given)?;
        let elapsed_unit = given.elapsed_unit.or(own_if(Role::Elapsed).elapsed_unit);
        let elapsed_unit = elapsed_unit
            .map(|unit| unit.0)
            .or(unit_in(name_of(Role::Elapsed)));
        Ok(Self {
            name: known.map_or(kind, |known| &known.name).to_owned(),
            costs: costs(&sample, wanted)?,
            time_unit: given
                .time_unit
                .or(own_if(Role::Time).time_unit)
                .map(|unit| unit.0)
                .or(unit_of_times_in(name_of(Role::Time)).filter(|unit| *unit != Nanos::SECOND)),
            time_format: (given.time_format.clone()).or(own_if(Role::Time).time_format.clone()),
            elapsed_unit,
            stamp: given
                .stamp
                .or(own_if(Role::Time).stamp)
                .unwrap_or(if is_nginxs { Stamp::End } else { Stamp::Start }),
            is_sure_of_elapsed_unit: elapsed_unit.is_some()
                && (given.elapsed_unit.is_some()
                    || !known.is_some_and(|known| known.may_have_another_unit)),
            known,
            unless: known
                .iter()
                .flat_map(|known| &known.unless)
                .filter_map(|(name, values)| Some((sample.find(name).ok()??, wanted_texts(values))))
                .collect(),
            server_name: known
                .and_then(|known| sample.find(known.server_name.as_ref()?).ok()?)
                .filter(|column| filter.iter().all(|(other, _)| other != column)),
            filter,
            skips_other_lines: known.is_some_and(|known| known.skips_other_lines),
            skips_records_without_status: known.is_none_or(|known| known.skips_other_lines),
            knows_its_rows: known.is_some()
                || given.one_call_a_row
                || given.log_format.is_some()
                || given.pattern.is_some()
                || gives_amount > 0,
            reads_answers: wanted.answers,
            decimal_comma: false,
            roles,
            sample,
        })
    }

    #[inline]
    pub fn columns(&self, role: Role) -> &[usize] {
        &self.roles[role as usize]
    }

    pub fn has(&self, role: Role) -> bool {
        !self.columns(role).is_empty()
    }

    /// Every column that it reads.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        let of_costs = self.costs.iter().flat_map(|(_, columns)| columns);
        self.roles
            .iter()
            .flatten()
            .chain(of_costs)
            .chain(self.filter.iter().map(|(column, _)| column))
            .copied()
    }

    pub fn names_of(&self, columns: &[usize]) -> String {
        let names: Vec<_> = columns
            .iter()
            .map(|column| format!("`{}`", self.sample.names[*column]))
            .collect();
        names.join(" + ")
    }

    #[inline]
    pub fn keeps<'t>(&self, column: impl Fn(usize) -> &'t str) -> bool {
        let has = |(index, values): &(usize, Vec<String>)| is_wanted(column(*index).trim(), values);
        self.filter.iter().all(has) && !self.unless.iter().any(has)
    }

    /// The digits before and after the decimal mark, if `text` is a plain number.
    pub fn digits<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        let (whole, fraction) = text
            .split_once(|c| c == '.' || (c == ',' && self.decimal_comma))
            .unwrap_or((text, ""));
        let plain = whole
            .bytes()
            .chain(fraction.bytes())
            .all(|byte| byte.is_ascii_digit());
        (plain && whole.len() + fraction.len() > 0).then_some((whole, fraction))
    }

    /// Reads "12" or "12.0", but not "12.000", which may mean twelve thousand.
    pub fn whole(&self, text: &str) -> Option<u32> {
        let (whole, fraction) = self.digits(text)?;
        whole
            .parse()
            .ok()
            .filter(|_| fraction.len() != 3 && fraction.bytes().all(|digit| digit == b'0'))
    }

    /// A number that is not negative, perhaps with an exponent.
    pub fn number(&self, text: &str) -> Option<f64> {
        let number: f64 = if self.decimal_comma {
            text.replace(',', ".").parse()
        } else {
            text.parse()
        }
        .ok()?;
        (number.is_finite() && number >= 0.0).then_some(number)
    }
}

/// Such as `9:00:02.5`, with no date.
fn is_time_of_day(text: &str) -> bool {
    matches!(text.find(':'), Some(1 | 2)) && text.starts_with(|c: char| c.is_ascii_digit())
}

fn costs(sample: &Sample, wanted: Wanted) -> Result<Vec<(String, Vec<usize>)>, String> {
    let mut costs = Vec::new();
    for (unit, sum) in &wanted.columns.cost {
        costs.push((unit.clone(), require(sample, sum)?));
    }
    for unit in wanted
        .units
        .iter()
        .filter(|unit| !wanted.columns.cost.contains_key(*unit))
    {
        let columns = match sample.find(unit)? {
            Some(own) => Some(vec![own]),
            None => first_present(sample, KNOWN.usual.cost.get(unit).map(String::as_str))?,
        };
        costs.extend(columns.map(|columns| (unit.clone(), columns)));
    }
    Ok(costs)
}

fn filter(
    sample: &Sample,
    of_layout: &Columns,
    given: &Columns,
) -> Result<Vec<(usize, Vec<String>)>, String> {
    let mut filter: Vec<(usize, Vec<String>)> = Vec::new();
    let present = of_layout.filter.iter().filter(|(name, _)| sample.has(name));
    for (name, values) in present.chain(&given.filter) {
        let column = require(sample, name)?[0];
        filter.retain(|(other, _)| *other != column);
        filter.push((column, wanted_texts(values)));
    }
    Ok(filter)
}
