//! Which figures a model's trials yield, and what they are called.

use std::collections::BTreeSet;

use super::model::{Group, Model};
use crate::metrics::{Column, Metric, Section};
use crate::protocol::Status;
use crate::units::{Nanos, Unit};
use crate::workload::Workload;

/// For a period, a class, a member of a mix, or the server as one provider, besides the counts by status.
const OF_SOME_CALLS: [Metric; 20] = [
    Metric::Calls,
    Metric::Succeeded,
    Metric::GaveUp,
    Metric::Unfinished,
    Metric::Lost,
    Metric::SuccessRate,
    Metric::Attempts,
    Metric::AttemptsPerCall,
    Metric::Rejected,
    Metric::Errors,
    Metric::Timeouts,
    Metric::Completion,
    Metric::LatencyMean,
    Metric::LatencyP50,
    Metric::LatencyP99,
    Metric::LatencyP999,
    Metric::GiveUpTime,
    Metric::PeakRate,
    Metric::PeakRetryRate,
    Metric::Cancelled,
];

impl Model {
    /// Works out the fields that follow from the others. `requirements` are the scenario's, as written.
    pub fn complete(mut self, requirements: &[String]) -> Self {
        let mut columns = Vec::new();
        for section in self
            .tallied_sections()
            .chain(self.limit_sections())
            .chain(self.cost_sections())
        {
            let metrics = self.metrics(section).into_iter();
            columns.extend(metrics.map(|metric| Column { section, metric }));
        }
        let is_a_required_time = |column: &Column| {
            column.metric.is_a_time_to_finish()
                && (requirements.iter()).any(|text| text.contains(&self.column_name(*column)))
        };
        let again: Vec<Column> = columns.iter().copied().filter(is_a_required_time).collect();
        self.reported_count = columns.len();
        self.columns = [columns, again].concat();
        for index in 0..self.layers.len() {
            let layer = &self.layers[index];
            let is_counted_twice =
                self.has_fallbacks() && matches!(layer.section, Section::Group(_));
            let provider_index =
                is_counted_twice.then(|| self.section_index(Section::of_provider(layer.node)));
            let needs_a_connection = layer.pool.is_some()
                || self.nodes[layer.node].rules.connections.is_some()
                || self.connected_group(layer).is_some();
            let connects = needs_a_connection && !layer.wraps_next;
            self.layers[index].section_index = self.section_index(layer.section);
            self.layers[index].provider_index = provider_index;
            self.layers[index].connects = connects;
        }
        self
    }

    pub fn reported_columns(&self) -> &[Column] {
        &self.columns[..self.reported_count]
    }

    /// The index of the copy of the column at `place` that counts whatever never finishes as infinite.
    pub fn place_counting_lost_calls(&self, place: usize) -> Option<usize> {
        (self.reported_count..self.columns.len())
            .find(|other| self.columns[*other] == self.columns[place])
    }

    /// The name that a column has in CSV and in requirements.
    pub fn column_name(&self, Column { section, metric }: Column) -> String {
        format!("{}{metric}", self.prefix(section))
    }

    /// Where the workload's `metric` is among a trial's values.
    pub fn place(&self, metric: Metric) -> Option<usize> {
        let wanted = Column {
            section: Section::MAIN,
            metric,
        };
        self.columns.iter().position(|column| *column == wanted)
    }

    /// The name of a node's limit.
    pub fn limit_name(&self, node: usize, limit: usize) -> &str {
        let limits = &self.nodes[node].rules.limit;
        limits.get_index(limit).map_or("", |(name, _)| name)
    }

    /// How slow a success of this section's calls may be, if its workload says.
    pub fn latency_slo(&self, section: Section) -> Option<Nanos> {
        let group = match section {
            Section::Group(group) => group,
            Section::Period(_) | Section::Class(_) | Section::Member(_) => 0,
            _ => return None,
        };
        Some(self.groups[group].workload.latency_slo?.0)
    }

    /// The groups, then the services, then the periods, then the classes, then the members of mixes, then the server.
    pub(super) fn tallied_sections(&self) -> impl Iterator<Item = Section> {
        let groups = (0..self.groups.len()).map(Section::Group);
        let services = (1..self.nodes.len()).map(Section::Service);
        let periods = (0..self.periods.len()).map(Section::Period);
        groups
            .chain(services)
            .chain(periods)
            .chain((0..self.workload().class.len()).map(Section::Class))
            .chain((0..self.member_names.len()).map(Section::Member))
            .chain(self.has_fallbacks().then_some(Section::Server))
    }

    /// Its place among the tallied sections. A limit's figures are with those of its node.
    pub(super) fn section_index(&self, section: Section) -> usize {
        match section {
            Section::Group(group) => group,
            Section::Service(node) => self.groups.len() + node - 1,
            Section::Period(period) => self.groups.len() + self.nodes.len() - 1 + period,
            Section::Class(class) => {
                self.section_index(Section::Period(self.periods.len() + class))
            }
            Section::Member(member) => {
                self.section_index(Section::Class(self.workload().class.len() + member))
            }
            Section::Server => self.section_index(Section::Member(self.member_names.len())),
            Section::Cost { node, .. } => self.section_index(Section::of_provider(node)),
            Section::Limit { node, .. } => self.section_index(Section::of_node(node)),
        }
    }

    fn limit_sections(&self) -> impl Iterator<Item = Section> {
        self.nodes.iter().enumerate().flat_map(|(node, owner)| {
            (0..owner.rules.limit.len()).map(move |limit| Section::Limit { node, limit })
        })
    }

    /// Every unit but `requests`, for each provider.
    fn cost_sections(&self) -> impl Iterator<Item = Section> {
        let providers = (0..self.nodes.len()).filter(|_| self.has_fallbacks());
        providers.flat_map(|node| {
            (1..self.units.len() as u8).map(move |unit| Section::Cost {
                node,
                unit: Unit(unit),
            })
        })
    }

    fn prefix(&self, section: Section) -> String {
        match section {
            Section::MAIN => String::new(),
            Section::Group(group) => format!("background.{}.", self.groups[group].name),
            Section::Service(node) => format!("services.{}.", self.nodes[node].name),
            Section::Period(period) => format!("periods.{}.", self.periods.keys()[period]),
            Section::Class(class) => format!("classes.{}.", self.class_names[class]),
            Section::Member(member) => format!("mix.{}.", self.member_names[member]),
            Section::Server => "server.".into(),
            Section::Cost { node, unit } => {
                let owner = self.prefix(Section::of_provider(node));
                format!("{owner}cost.{}.", self.units[usize::from(unit.0)])
            }
            Section::Limit { node, limit } => {
                let owner = self.prefix(Section::of_node(node));
                format!("{owner}limits.{}.", self.limit_name(node, limit))
            }
        }
    }

    /// The metrics that mean something here. They do not depend on the row's policy.
    fn metrics(&self, section: Section) -> Vec<Metric> {
        let (mut metrics, node) = match section {
            Section::Limit { .. } => return vec![Metric::Rejected],
            Section::Cost { .. } => return vec![Metric::Spent],
            Section::Period(_) | Section::Class(_) | Section::Member(_) | Section::Server => {
                (OF_SOME_CALLS.to_vec(), 0)
            }
            Section::Group(group) => (self.named_metrics(Some(&self.groups[group]), 0), 0),
            Section::Service(node) => (self.named_metrics(None, node), node),
        };
        if self.latency_slo(section).is_some() {
            metrics.extend([Metric::Late, Metric::LostOrLate]);
        }
        let mut providers = vec![node];
        if matches!(
            section,
            Section::Group(_) | Section::Period(_) | Section::Class(_) | Section::Member(_)
        ) {
            providers.extend(&self.fallback_nodes);
        }
        let answering = providers
            .into_iter()
            .flat_map(|provider| self.answering_nodes(provider));
        let mut failures: BTreeSet<_> = answering
            .flat_map(|node| self.nodes[node].rules.failure_statuses())
            .collect();
        if self.has_connections {
            failures.extend([Status::REFUSED, Status::CONNECT, Status::RESET]);
        }
        let statuses = [Status::OK].into_iter().chain(failures);
        metrics.extend(statuses.map(|status| Metric::Status(status.0)));
        metrics
    }

    /// For a `group` that calls `node`, or with none, for all the calls to that service.
    fn named_metrics(&self, group: Option<&Group>, node: usize) -> Vec<Metric> {
        let workload = group.map(|group| &group.workload);
        let server = &self.nodes[node].rules;
        let owns_server = group.is_none_or(Group::is_workload);
        let open_loop = workload.is_some_and(Workload::is_open_loop);
        let has_trigger = workload.is_some_and(|workload| self.trigger_for(workload).is_some());
        let applies = |metric: &Metric| match metric {
            Metric::Collapsed | Metric::Recovery | Metric::HealthBefore => open_loop && has_trigger,
            Metric::Goodput | Metric::WorstSuccessRate => open_loop,
            // A closed loop cannot pile calls up, and a log may well end in a burst.
            Metric::BacklogGrowth => workload.is_some_and(|workload| {
                open_loop && !workload.is_closed_loop() && workload.recorded().is_none()
            }),
            Metric::PeakAmplification => workload.unwrap_or(self.workload()).is_open_loop(),
            Metric::TooLarge => {
                self.has_fallbacks()
                    || (!server.limit.is_empty()
                        && self.groups.iter().any(Group::has_varying_costs))
            }
            // Those sections that have these add them.
            Metric::Spent | Metric::Late | Metric::LostOrLate => false,
            Metric::ReplicasMean | Metric::ReplicasMax => owns_server && server.changes_size(),
            Metric::Ejections => {
                owns_server
                    && server
                        .in_each_stage()
                        .any(|stage| stage.fleet.outlier.is_some() || stage.fleet.probe.is_some())
            }
            Metric::Restarts => owns_server && server.fleet.probe.is_some(),
            Metric::ConnectionsOpened | Metric::ConnectionsMax => {
                owns_server && self.has_connections
            }
            Metric::ConnectionsRefused | Metric::ConnectionsDropped => {
                owns_server && server.connections.is_some()
            }
            Metric::PoolWaitP99 => self.has_connections,
            Metric::ReconnectedP99 => workload.is_some_and(|own| own.connected_until().is_some()),
            Metric::Degraded => {
                !self.nodes[node].hops.is_empty() && self.has_optional_dependencies()
            }
            Metric::HitRate => owns_server && server.cache().is_some(),
            Metric::Fairness | Metric::WaitFairness => {
                workload.is_some_and(|workload| workload.client_count() > 1)
            }
            Metric::Amplification => workload.is_none(),
            Metric::Wasted => owns_server && server.takes_time(),
            Metric::QueueMax | Metric::QueueMean | Metric::Utilization => {
                owns_server && server.work.workers.is_some()
            }
            Metric::Duplicates => match workload {
                Some(workload) => workload.has_calls_that_write(true),
                None => self
                    .groups
                    .iter()
                    .any(|group| group.workload.has_calls_that_write(true)),
            },
            Metric::Banned | Metric::BannedTime => owns_server && server.ban.is_some(),
            _ => true,
        };
        Metric::NAMED.iter().copied().filter(applies).collect()
    }
}
