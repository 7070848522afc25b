//! One policy at one point of a sweep, over all its trials.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::requirement::{Check, Requirement};
use super::statistic::{Statistic, split_name};
use super::summary::Summary;
use super::values::TrialValues;
use crate::analysis::Floor;
use crate::metrics::{Metric, Section};
use crate::scenario::{Point, Scale};
use crate::trial::{Model, Overrun};

/// A metric that no trial has is null.
pub(crate) type Metrics = IndexMap<Metric, Option<Summary>>;

/// One policy at one sweep point, over all its trials.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub(crate) policy: String,
    pub(crate) point: Point,
    pub(crate) metrics: Metrics,
    /// Only with a fallback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) server: Option<Part>,
    pub(crate) services: IndexMap<String, Part>,
    pub(crate) background: IndexMap<String, Part>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) periods: IndexMap<String, Part>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) classes: IndexMap<String, Part>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) mix: IndexMap<String, Part>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) limits: IndexMap<String, Part>,
    pub(crate) floor_s: Option<f64>,
    pub(crate) examples: IndexMap<Fate, Example>,
    pub(crate) requirements: Vec<Check>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) runaway: Option<String>,
}

/// The figures of one service, background group, period or limit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    pub metrics: Metrics,
    /// Only a service has any.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub limits: IndexMap<String, Part>,
    /// By unit. Only a provider has any.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub cost: IndexMap<String, Part>,
}

/// How a trial that stands as an example went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fate {
    /// Like most, in a scenario where collapse is not judged.
    Typical,
    /// It collapsed.
    Collapsed,
    /// It did not.
    Recovered,
}

/// A trial that is worth drawing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Example {
    pub trial: u64,
    pub completion_s: f64,
}

impl Row {
    pub(crate) fn new(
        policy: &str,
        point: &Point,
        model: &Model,
        values: &TrialValues,
        requirements: &[Requirement],
    ) -> Self {
        let places = (0..model.reported_count).into_par_iter();
        let summaries: Vec<_> = places.map(|place| values.summary(model, place)).collect();
        let mut row = Self {
            policy: policy.into(),
            point: point.clone(),
            floor_s: Floor::of(model)
                .map(|floor| floor.seconds)
                .filter(|seconds| seconds.is_finite()),
            examples: examples(model, values),
            requirements: requirements
                .iter()
                .map(|requirement| requirement.check(model, values))
                .collect(),
            ..Self::default()
        };
        for (column, summary) in model.columns.iter().zip(summaries) {
            let metrics = row.section_mut(model, column.section);
            metrics.insert(column.metric, summary);
            if column.metric == Metric::PeakRetryRate
                && !matches!(
                    column.section,
                    Section::Period(_) | Section::Class(_) | Section::Member(_) | Section::Server
                )
            {
                // These two are in every result, so that a reader need not ask whether they apply.
                metrics.extend([(Metric::Collapsed, None), (Metric::Recovery, None)]);
            }
        }
        // Every row has columns for the members of all mixes, but shows only its own.
        let own = &model.layers[model.groups[0].layer].policy.mix;
        row.mix.retain(|name, _| own.contains_key(name));
        row
    }

    /// A row with no figures, since one of its trials could not be finished.
    pub(crate) fn of_runaway(
        policy: &str,
        point: &Point,
        overrun: Overrun,
        requirements: &[Requirement],
    ) -> Self {
        Self {
            policy: policy.into(),
            point: point.clone(),
            requirements: requirements.iter().map(Requirement::unmet).collect(),
            runaway: Some(overrun.to_string()),
            ..Self::default()
        }
    }

    /// If one of its trials ran away: how. The row then has no figures, and meets no requirement.
    pub fn runaway(&self) -> Option<&str> {
        self.runaway.as_deref()
    }

    /// The policy's name.
    pub fn policy(&self) -> &str {
        &self.policy
    }

    /// Each varied key, and its value here as `--set` would take it.
    pub fn point(&self) -> impl Iterator<Item = (&str, String)> {
        self.point
            .iter()
            .map(|(key, value)| (key.as_str(), as_setting(value)))
    }

    /// Each varied key whose value here is a quantity, as a number: in seconds, per second, or as a share of 1.
    pub fn point_as_numbers(&self) -> impl Iterator<Item = (&str, f64)> {
        let entries = self.point.iter();
        entries.filter_map(|(key, value)| Some((key.as_str(), Scale::number(value)?)))
    }

    /// One of the workload's metrics; `None` if no trial has it.
    pub fn get(&self, metric: Metric) -> Option<&Summary> {
        self.metrics.get(&metric)?.as_ref()
    }

    /// A metric such as `rejected`, `services.db.attempts` or `periods.peak.lost`; `None` if no trial has it.
    pub fn metric(&self, name: &str) -> Option<&Summary> {
        let (prefix, metric) = split_name(name);
        self.section(prefix)?.get(&Metric::named(metric)?)?.as_ref()
    }

    /// Every metric by its full name: the workload's, then those of background groups, services, periods and
    /// limits.
    pub fn metrics(&self) -> impl Iterator<Item = (String, Option<&Summary>)> {
        self.sections().into_iter().flat_map(|(prefix, metrics)| {
            metrics
                .iter()
                .map(move |(metric, summary)| (format!("{prefix}{metric}"), summary.as_ref()))
        })
    }

    /// The metrics whose full names begin with `prefix`, such as `services.db.`.
    pub(crate) fn section(&self, prefix: &str) -> Option<&Metrics> {
        if prefix.is_empty() {
            return Some(&self.metrics);
        }
        let mut sections = self.sections().into_iter();
        sections
            .find(|(own, _)| own == prefix)
            .map(|(_, metrics)| metrics)
    }

    /// Each set of metrics, with the prefix of their full names.
    pub(crate) fn sections(&self) -> Vec<(String, &Metrics)> {
        let mut sections = vec![(String::new(), &self.metrics)];
        let kinds = [
            ("background", &self.background),
            ("services", &self.services),
            ("periods", &self.periods),
            ("classes", &self.classes),
            ("mix", &self.mix),
            ("limits", &self.limits),
        ];
        for (kind, parts) in kinds {
            for (name, part) in parts {
                part.add_sections(&format!("{kind}.{name}."), &mut sections);
            }
        }
        if let Some(server) = &self.server {
            server.add_sections("server.", &mut sections);
        }
        sections
    }

    /// The soonest that every call could succeed, in seconds, where that is finite.
    pub fn floor_seconds(&self) -> Option<f64> {
        self.floor_s
    }

    /// How it stands against each requirement.
    pub fn checks(&self) -> &[Check] {
        &self.requirements
    }

    /// Whether it meets every requirement.
    pub fn meets_requirements(&self) -> bool {
        self.runaway.is_none() && self.requirements.iter().all(|check| check.met)
    }

    /// Whether more trials could change whether it meets the requirements.
    pub(crate) fn is_near_a_bound(&self) -> bool {
        let mut checks = self.requirements.iter();
        checks.clone().any(|check| check.too_few_trials)
            && checks.all(|check| check.met || check.too_few_trials)
    }

    /// Whether its trials lose any call, make one late, or collapse.
    pub(crate) fn loses_calls(&self) -> bool {
        !self.is_observed() && (self.failed_calls() > 0.0 || self.collapses() > 0)
    }

    /// The number of its trials that collapse.
    pub(crate) fn collapses(&self) -> u64 {
        self.get(Metric::Collapsed).map_or(0, Summary::times_true)
    }

    /// The mean attempts at the server and every service, from all groups.
    pub(crate) fn all_attempts(&self) -> f64 {
        let parts = self.services.values().chain(self.background.values());
        let counts = parts
            .filter_map(|part| part.get(Metric::Attempts))
            .chain(self.get(Metric::Attempts));
        counts.map(|summary| summary.mean).sum()
    }

    /// A smaller copy, with only the metrics that rows are compared by and those that are `required`.
    pub(crate) fn reduced(&self, required: &[Requirement]) -> Self {
        use Metric::*;
        const COMPARED: [Metric; 17] = [
            Calls,
            Succeeded,
            Unfinished,
            Lost,
            LostOrLate,
            SuccessRate,
            Attempts,
            AttemptsPerCall,
            Rejected,
            Completion,
            LatencyP99,
            ReconnectedP99,
            Collapsed,
            Goodput,
            Amplification,
            Duplicates,
            Banned,
        ];
        let mut row = self.clone();
        let parts = [
            &mut row.services,
            &mut row.background,
            &mut row.periods,
            &mut row.classes,
            &mut row.mix,
        ];
        let of_parts = parts
            .into_iter()
            .flat_map(|parts| parts.values_mut())
            .chain(&mut row.server);
        for metrics in of_parts
            .map(|part| &mut part.metrics)
            .chain([&mut row.metrics])
        {
            metrics.retain(|metric, _| {
                COMPARED.contains(metric)
                    || required.iter().any(|own| own.statistic.metric == *metric)
            });
        }
        row
    }

    /// Zero if it ran away.
    pub(crate) fn trial_count(&self) -> u64 {
        self.get(Metric::Attempts).map_or(0, |summary| summary.n)
    }

    /// Whether it comes from a log, rather than from trials.
    pub(crate) fn is_observed(&self) -> bool {
        self.examples.is_empty() && self.runaway.is_none()
    }

    /// The metric that counts the failed calls of the section with this `prefix`: those lost, and under a `latency_slo` those late too.
    pub(crate) fn loss_metric(&self, prefix: &str) -> Metric {
        let section = self.section(prefix);
        if section.is_some_and(|metrics| metrics.contains_key(&Metric::LostOrLate)) {
            Metric::LostOrLate
        } else {
            Metric::Lost
        }
    }

    /// The mean number of the workload's calls that are lost or late.
    pub(crate) fn failed_calls(&self) -> f64 {
        self.mean(self.loss_metric(""))
    }

    /// The same as a share of all its calls.
    pub(crate) fn failed_share(&self) -> f64 {
        self.failed_calls() / self.mean(Metric::Calls).max(1.0)
    }

    /// Whether open calls were still piling up at the end of the traffic, by over 2% of those that arrived.
    pub(crate) fn backlog_grows(&self) -> bool {
        self.mean(Metric::BacklogGrowth) > 0.02
    }

    /// The same row with the calls of all other traffic counted as the workload's.
    pub(crate) fn over_all_clients(&self) -> Self {
        let mut row = self.clone();
        for (name, group) in std::mem::take(&mut row.background) {
            let loss = self.loss_metric(&format!("background.{name}."));
            let pairs = [
                (Metric::Calls, Metric::Calls),
                (Metric::Attempts, Metric::Attempts),
                (Metric::Rejected, Metric::Rejected),
                (self.loss_metric(""), loss),
            ];
            for (own, theirs) in pairs {
                if let (Some(Some(total)), Some(part)) =
                    (row.metrics.get_mut(&own), group.get(theirs))
                {
                    total.mean += part.mean;
                }
            }
        }
        row
    }

    /// Zero if no trial has the metric.
    pub(crate) fn mean(&self, metric: Metric) -> f64 {
        self.get(metric).map_or(0.0, |summary| summary.mean)
    }

    pub(crate) fn statistic(&self, statistic: &Statistic) -> Option<f64> {
        match self.metric(&statistic.column) {
            Some(summary) => Some(statistic.aggregate.of(summary)),
            None => statistic
                .value_if_absent()
                .filter(|_| self.runaway.is_none()),
        }
    }

    /// Infinite if no trial has the metric, so that such a row comes last.
    pub(crate) fn mean_or_worst(&self, metric: Metric) -> f64 {
        self.get(metric)
            .map_or(f64::INFINITY, |summary| summary.mean)
    }

    /// Whether no call ever succeeds, or every trial collapses.
    pub(crate) fn fails_outright(&self) -> bool {
        self.get(Metric::Succeeded)
            .is_some_and(|succeeded| succeeded.max == 0.0)
            || self
                .get(Metric::Collapsed)
                .is_some_and(|collapsed| collapsed.min == 1.0)
    }

    fn section_mut(&mut self, model: &Model, section: Section) -> &mut Metrics {
        let part = match section {
            Section::MAIN => return &mut self.metrics,
            Section::Server => return &mut self.provider_mut(model, 0).metrics,
            Section::Service(node) => return &mut self.provider_mut(model, node).metrics,
            Section::Group(group) => self.background.entry(model.groups[group].name.clone()),
            Section::Period(period) => self.periods.entry(model.periods.keys()[period].clone()),
            Section::Class(class) => self.classes.entry(model.class_names[class].clone()),
            Section::Member(member) => self.mix.entry(model.member_names[member].clone()),
            Section::Limit { node: 0, limit } => {
                self.limits.entry(model.limit_name(0, limit).into())
            }
            Section::Limit { node, limit } => self
                .provider_mut(model, node)
                .limits
                .entry(model.limit_name(node, limit).into()),
            Section::Cost { node, unit } => self
                .provider_mut(model, node)
                .cost
                .entry(model.units[usize::from(unit.0)].clone()),
        };
        &mut part.or_default().metrics
    }

    fn provider_mut(&mut self, model: &Model, node: usize) -> &mut Part {
        match node {
            0 => self.server.get_or_insert_default(),
            _ => self
                .services
                .entry(model.nodes[node].name.clone())
                .or_default(),
        }
    }
}

impl Part {
    fn add_sections<'p>(&'p self, prefix: &str, sections: &mut Vec<(String, &'p Metrics)>) {
        sections.push((prefix.to_owned(), &self.metrics));
        for (kind, parts) in [("limits", &self.limits), ("cost", &self.cost)] {
            for (name, part) in parts {
                sections.push((format!("{prefix}{kind}.{name}."), &part.metrics));
            }
        }
    }

    pub fn get(&self, metric: Metric) -> Option<&Summary> {
        self.metrics.get(&metric)?.as_ref()
    }
}

/// Such as "policy `paced` at workload.clients = 50", for errors and warnings.
pub(crate) fn full_name(policy: &str, point: &Point) -> String {
    let mut name = format!("policy `{policy}`");
    for (key, value) in point {
        name += &format!(" at {key} = {value}");
    }
    name
}

/// As `--set` would take it.
pub(crate) fn as_setting(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => toml::Value::try_from(other)
            .map_or_else(|_| other.to_string(), |value| value.to_string()),
    }
}

/// One trial of each fate. Averaging them would erase the waves.
fn examples(model: &Model, values: &TrialValues) -> IndexMap<Fate, Example> {
    let mut examples = IndexMap::new();
    if let Some(place) = model.place(Metric::Collapsed) {
        for (fate, collapsed) in [(Fate::Collapsed, 1.0), (Fate::Recovered, 0.0)] {
            let has_fate = |trial: &usize| values.column(place).get(*trial) == collapsed;
            examples.extend(
                nearest_the_medians(model, values, has_fate).map(|example| (fate, example)),
            );
        }
    }
    if examples.is_empty() {
        examples.extend(
            nearest_the_medians(model, values, |_| true).map(|example| (Fate::Typical, example)),
        );
    }
    examples
}

/// Among the chosen trials, the one nearest the medians of completion time and attempts.
fn nearest_the_medians(
    model: &Model,
    values: &TrialValues,
    is_chosen: impl Fn(&usize) -> bool,
) -> Option<Example> {
    let column = |metric| values.column(model.place(metric).expect("every model has it"));
    let completion = column(Metric::Completion);
    let attempts = column(Metric::Attempts);
    let trials = || (0..completion.len()).filter(&is_chosen);
    let usual_completion = Summary::of(trials().map(|trial| completion.get(trial)), false)?;
    let usual_attempts = Summary::of(trials().map(|trial| attempts.get(trial)), false)?;
    let gap = |value: f64, usual: &Summary| (value - usual.p50).abs() / usual.sd.max(1e-9);
    let distance = |trial: usize| {
        gap(completion.get(trial), &usual_completion) + gap(attempts.get(trial), &usual_attempts)
    };
    let trial = trials().min_by(|a, b| distance(*a).total_cmp(&distance(*b)))?;
    Some(Example {
        trial: trial as u64,
        completion_s: completion.get(trial),
    })
}
