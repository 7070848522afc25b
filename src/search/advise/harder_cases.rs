//! The scenario when things are worse than its file says, and when they are calm.

use serde_json::{Value, json};

use crate::run::PlannedRow;
use crate::scenario::{Document, Point, key_of};
use crate::search::changes::Change;
use crate::search::subject::{Case, Subject};
use crate::server::Effect;
use crate::settings::write;
use crate::trial::Model;
use crate::units::{Nanos, Rate};

pub(super) const HARSHER: &str = "a harsher incident";
const MORE_TRAFFIC: f64 = 1.15;
/// A short trial of an open loop has about this many calls, within these seconds.
const CALLS_IN_A_SHORT_TRIAL: f64 = 2000.0;
const SHORT_TRIAL: [f64; 2] = [5.0, 60.0];

/// The traffic goes on twice as long, and then the incident is harsher too. A job has twice the calls.
pub(super) fn harder_cases(subject: &Subject, case: &Case) -> Vec<Case> {
    let document = &case.document;
    let longer = longer(document);
    let harsher = harsher(document);
    let mut cases = Vec::new();
    if !longer.is_empty() {
        let is_a_job = write(&document.workload)["duration"].is_null();
        let label = if is_a_job {
            "twice the calls"
        } else {
            "traffic twice as long"
        };
        cases.extend(subject.case_with(case, label, longer.clone()));
    }
    if !harsher.is_empty() {
        // A job's size and its incident are separate risks, but an open loop needs the time to recover.
        let keys = longer
            .into_iter()
            .filter(|(key, _)| !key.ends_with("calls") && !key.ends_with("clients"));
        cases.extend(subject.case_with(case, HARSHER, keys.chain(harsher).collect()));
    }
    cases.retain(|case| subject.model_of(case, &[]).is_ok());
    cases
}

fn longer(document: &Document) -> Point {
    let mut keys = Point::new();
    let workload = &document.workload;
    if workload.connected_until().is_some() || workload.recorded().is_some() {
        return keys;
    }
    if !workload.is_open_loop() {
        let key = if workload.is_one_call_each() && workload.client_count() > 1 {
            "clients"
        } else {
            "calls"
        };
        keys.insert(
            key_of(["workload", key]),
            (2 * workload.calls() as u64).into(),
        );
    }
    keys.extend(with_durations(document, |duration| duration.times(2)));
    keys.extend(
        document
            .horizon
            .map(|horizon| ("horizon".into(), json!(horizon.0.times(2)))),
    );
    keys
}

/// A new `duration` for each group of traffic that has one. A replay lasts as long as its log.
fn with_durations(document: &Document, changed: impl Fn(Nanos) -> Nanos) -> Point {
    let groups = document
        .groups()
        .filter(|(_, group)| group.recorded().is_none());
    groups
        .filter_map(|(path, group)| {
            let key = key_of([&path[..], &["duration"]].concat());
            Some((key, json!(changed(group.pattern.duration()?))))
        })
        .collect()
}

/// A slowdown is twice as slow, a deploy has batches twice the size, and any other fault lasts twice as long.
/// A spike and an error rate are half as high again. It meets a little more traffic, too.
fn harsher(document: &Document) -> Point {
    let mut keys = Point::new();
    for (path, server) in document.servers() {
        let key = |below: &[&str]| key_of([&path[..], below].concat());
        for (name, fault) in &server.fault {
            let table = write(fault);
            let (own, value) = match (
                &fault.effect,
                table["factor"].as_f64(),
                table["batch"].as_u64(),
            ) {
                (Effect::Flush(_), ..) => continue,
                (_, Some(factor), _) => ("factor", json!(2.0 * factor)),
                (_, _, Some(batch)) => ("batch", json!(2 * batch)),
                _ => ("to", json!(fault.end() + (fault.end() - fault.from))),
            };
            keys.insert(key(&["fault", name, own]), value);
        }
        if (1e-9..0.6).contains(&server.error_rate.0) {
            keys.insert(key(&["error_rate"]), json!(1.5 * server.error_rate.0));
        }
    }
    for (path, group) in document.groups() {
        let table = write(group);
        for phase in group
            .pattern
            .phases()
            .iter()
            .filter(|phase| phase.trigger != Some(false))
        {
            let higher = |rate: &Value| Some(json!(Rate::parse(rate.as_str()?).ok()?.scaled(1.5)));
            let rates = &table["phase"][phase.name]["rate"];
            let rates: Option<Value> = rates
                .as_array()
                .map_or_else(|| higher(rates), |rates| rates.iter().map(higher).collect());
            keys.extend(rates.map(|rates| {
                (
                    key_of([&path[..], &["phase", phase.name, "rate"]].concat()),
                    rates,
                )
            }));
        }
    }
    // A design that is close to tipping over does so in few trials as it is, but in most with a little more load.
    let rate = write(&document.workload)["rate"]
        .as_str()
        .and_then(|rate| Rate::parse(rate).ok());
    if let Some(rate) = rate.filter(|_| !keys.is_empty()) {
        keys.insert(
            key_of(["workload", "rate"]),
            json!(rate.scaled(MORE_TRAFFIC)),
        );
    }
    keys
}

/// How long a short trial is.
fn short_time(model: &Model) -> Nanos {
    let workload = model.workload();
    let [shortest, longest] = SHORT_TRIAL;
    let Some(duration) = workload.pattern.duration() else {
        return Nanos::from_secs_f64(longest);
    };
    let enough = CALLS_IN_A_SHORT_TRIAL / workload.calls() * duration.as_secs();
    Nanos::from_secs_f64(enough.clamp(shortest, longest).ceil()).min(duration)
}

/// The start of a trial of some case.
pub(super) struct ShortTrial {
    case: Case,
    pub time: Nanos,
}

impl ShortTrial {
    /// The node at this index fails every attempt.
    pub fn of_total_outage(
        subject: &Subject,
        case: &Case,
        model: &Model,
        node: usize,
    ) -> Option<Self> {
        let (path, _) = case.document.servers().nth(node)?;
        let time = short_time(model);
        let mut keys = Point::new();
        // Clients that stay connected make calls only because of a fault.
        if model.workload().connected_until().is_none() {
            keys = without_disturbances(&case.document);
        }
        // Other traffic's retries are not this policy's to answer for.
        keys.retain(|key, _| !key.starts_with("background"));
        keys.extend(
            case.document
                .background
                .keys()
                .map(|name| (key_of(["background", name]), false.into())),
        );
        let fault = json!({ "kind": "errors", "status": 503, "from": 0, "to": time });
        keys.insert(
            key_of([&path[..], &["fault", "total-outage"]].concat()),
            fault,
        );
        let case = subject.case_with(case, "a total outage", keys).ok()?;
        Some(Self { case, time })
    }

    /// With no fault and no spike, so that usual latencies can be measured.
    pub fn of_calm(subject: &Subject, case: &Case, model: &Model) -> Option<Self> {
        let case = subject
            .case_with(case, "calm", without_disturbances(&case.document))
            .ok()?;
        Some(Self {
            case,
            time: short_time(model),
        })
    }

    /// `None` if the `changes` are not valid in it.
    pub fn planned(&self, subject: &Subject, changes: &[Change]) -> Option<PlannedRow> {
        let mut row = subject.planned(&self.case, changes, 1).ok()?;
        row.model.horizon = self.time;
        Some(row)
    }
}

/// A short stretch of an ordinary day, with no fault and no spike. `None` unless the scenario has an incident and an open loop.
pub(super) fn ordinary_day(subject: &Subject, case: &Case, model: &Model) -> Option<Case> {
    let document = &case.document;
    let has_an_incident = document
        .servers()
        .any(|(_, server)| !server.fault.is_empty())
        || document
            .groups()
            .any(|(_, group)| !group.pattern.phases().is_empty());
    if !has_an_incident || !model.workload().has_independent_arrivals() {
        return None;
    }
    let mut keys = without_disturbances(document);
    let longest = short_time(model).times(2);
    keys.extend(with_durations(document, |duration| duration.min(longest)));
    subject.case_with(case, "no incident", keys).ok()
}

fn without_disturbances(document: &Document) -> Point {
    let faults = document
        .servers()
        .map(|(path, _)| key_of([&path[..], &["fault"]].concat()));
    let with_phases = document
        .groups()
        .filter(|(_, group)| !group.pattern.phases().is_empty());
    let phases = with_phases.map(|(path, _)| key_of([&path[..], &["phase"]].concat()));
    faults
        .chain(phases)
        .map(|key| (key, false.into()))
        .collect()
}
