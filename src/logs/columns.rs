//! Finding a log's columns by name.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::unknown;
use crate::units::{Nanos, Period};

/// Letter case, spaces and punctuation in a name do not matter. In an access log, a name is an nginx variable or a query parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Columns {
    /// When the attempt arrived.
    pub time: Option<String>,
    /// Who sent it.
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
    /// An nginx `log_format` string, for an access log that is not in the common or combined format.
    pub log_format: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Time,
    Client,
    Call,
    Status,
    Elapsed,
}

/// Each role's key, and the names that it is found by, best first.
const USUAL_NAMES: [(&str, &[&str]); 5] = [
    (
        "time",
        &[
            "time",
            "timestamp",
            "ts",
            "times",
            "timems",
            "timestampms",
            "msec",
            "arrival",
            "arrivaltime",
            "start",
            "starttime",
            "datetime",
            "timeiso8601",
            "timelocal",
            "createdat",
            "date",
            "at",
            "t",
        ],
    ),
    (
        "client",
        &[
            "client",
            "clientid",
            "remoteaddr",
            "clientip",
            "ip",
            "user",
            "userid",
        ],
    ),
    ("call", &["call", "callid", "idempotencykey"]),
    (
        "status",
        &["status", "statuscode", "httpstatus", "responsecode"],
    ),
    (
        "elapsed",
        &[
            "elapseds",
            "elapsedms",
            "requesttime",
            "durations",
            "durationms",
            "latencys",
            "latencyms",
        ],
    ),
];

fn plain(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Where one log keeps what.
pub(super) struct Layout {
    roles: [Option<usize>; 5],
    pub costs: Vec<(String, usize)>,
    pub time_unit: Option<Nanos>,
    pub elapsed_unit: Nanos,
    /// nginx stamps a line when the request ends.
    pub stamps_the_end: bool,
    /// Spreadsheets that separate with semicolons write 1,5 for one and a half.
    pub decimal_comma: bool,
}

impl Columns {
    /// Every name that the user gave.
    pub(super) fn given(&self) -> impl Iterator<Item = &String> {
        self.by_role()
            .into_iter()
            .flatten()
            .chain(self.cost.values())
    }

    fn by_role(&self) -> [Option<&String>; 5] {
        [
            &self.time,
            &self.client,
            &self.call,
            &self.status,
            &self.elapsed,
        ]
        .map(Option::as_ref)
    }

    /// Whether `names` holds the time column, and so can be the header.
    pub(super) fn is_header(&self, names: &[String]) -> bool {
        names
            .iter()
            .map(|name| plain(name))
            .any(|name| match &self.time {
                Some(time) => name == plain(time),
                None => USUAL_NAMES[0].1.contains(&name.as_str()),
            })
    }

    pub(super) fn layout(&self, names: &[String], units: &[String]) -> Result<Layout, String> {
        let plain_names: Vec<String> = names.iter().map(|name| plain(name)).collect();
        let find = |wanted: &str| {
            let mut found = (0..names.len()).filter(|index| plain_names[*index] == plain(wanted));
            match (found.next(), found.next()) {
                (Some(first), Some(_)) => Err(format!(
                    "two columns are named {:?}; rename one",
                    names[first]
                )),
                (first, _) => Ok(first),
            }
        };
        let require = |wanted: &str| find(wanted)?.ok_or_else(|| unknown("column", wanted, names));
        let mut roles = [None; 5];
        for ((role, given), (_, usual)) in roles.iter_mut().zip(self.by_role()).zip(USUAL_NAMES) {
            *role = match given {
                Some(name) => Some(require(name)?),
                None => usual
                    .iter()
                    .find_map(|name| find(name).transpose())
                    .transpose()?,
            };
        }
        let time = roles[0].ok_or_else(|| {
            format!(
                "no column of times among {}; name it with `time`",
                names.join(", ")
            )
        })?;
        let mut costs = Vec::new();
        for (unit, name) in &self.cost {
            costs.push((unit.clone(), require(name)?));
        }
        for unit in units.iter().filter(|unit| !self.cost.contains_key(*unit)) {
            costs.extend(find(unit)?.map(|index| (unit.clone(), index)));
        }
        let named_unit = |index: usize| {
            let name = names[index].to_lowercase();
            let ends = |endings: &[&str]| {
                endings
                    .iter()
                    .any(|ending| name.trim_end_matches([')', ']']).ends_with(ending))
            };
            let units = [
                (&["ms", "millis", "milliseconds"], 1_000_000),
                (&["_us", "micros", "microseconds"], 1_000),
                (&["_ns", "nanos", "nanoseconds"], 1),
            ];
            units
                .into_iter()
                .find(|(endings, _)| ends(*endings))
                .map(|(_, nanos)| Nanos(nanos))
        };
        let elapsed = roles[Role::Elapsed as usize];
        Ok(Layout {
            roles,
            costs,
            time_unit: self.time_unit.map(|unit| unit.0).or(named_unit(time)),
            elapsed_unit: elapsed.and_then(named_unit).unwrap_or(Nanos::SECOND),
            stamps_the_end: elapsed.is_some_and(|index| plain_names[index] == "requesttime")
                && !["start", "arrival"]
                    .iter()
                    .any(|word| plain_names[time].contains(word)),
            decimal_comma: false,
        })
    }
}

impl Layout {
    pub fn index(&self, role: Role) -> Option<usize> {
        self.roles[role as usize]
    }

    pub fn last_index(&self) -> usize {
        self.roles
            .iter()
            .flatten()
            .chain(self.costs.iter().map(|(_, index)| index))
            .copied()
            .max()
            .unwrap_or(0)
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
}
