//! What goes wrong today, measured in one trial.

use super::harder_cases::ShortTrial;
use super::patience::AssumedPatience;
use crate::error::Result;
use crate::judge::{Criteria, Row};
use crate::lint::against_server;
use crate::metrics::Metric;
use crate::policy::Stop;
use crate::record::{Bottleneck, BottleneckWatch, Problem};
use crate::run::Runner;
use crate::search::subject::{Case, Subject};
use crate::trial::{Model, Workspace};

/// Where only some trials lose calls, up to this many are tried to find one that does.
const MOST_TRIALS: u64 = 10;

/// What the remedies start from, and what the report needs to say what goes wrong.
#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    /// The place of the variant that goes worst.
    pub worst: usize,
    /// The causes of failed calls, the commonest first.
    pub bottlenecks: Vec<Bottleneck>,
    /// The index of the node that is to blame, or else of the one that is deepest in the chain.
    pub node: usize,
    /// The calls that this node gets in calm, for each call of the workload.
    pub calls_at_node: f64,
    /// What reports call `[server]`.
    pub server_title: String,
    /// If that node is out of workers: the share of their time that goes to attempts whose callers have left.
    pub wasted_share: Option<f64>,
    /// In an open loop that asks for more than the server can ever do: the calls a second that arrive, and that it can serve.
    pub overload: Option<[f64; 2]>,
    /// What `explain` would say.
    pub pitfall: Option<String>,
    /// For each node, in calm: the p99 of its callers' latency, in seconds.
    pub usual_p99: Vec<Option<f64>>,
    pub patience: Option<AssumedPatience>,
    pub time_metric: Metric,
    pub has_requirements: bool,
    pub has_one_client: bool,
    /// There is a `latency_slo`, given or assumed.
    pub counts_late_calls: bool,
}

impl Diagnosis {
    /// `model` and `row` are those of `subject.cases[worst]`, as it is.
    pub(super) fn new(
        subject: &Subject,
        worst: usize,
        model: &Model,
        row: &Row,
        runner: &Runner,
    ) -> Result<Self> {
        let case = &subject.cases[worst];
        let bottlenecks = if row.loses_calls() {
            bottlenecks_of(model, row, runner)
        } else {
            Vec::new()
        };
        let main = bottlenecks.first();
        let blamed =
            main.and_then(|main| model.nodes.iter().position(|node| node.name == main.server));
        let node = blamed.unwrap_or_else(|| model.nodes_from(0).pop().unwrap_or(0));
        let is_not_retried = main.is_some_and(|main| main.stop == Some(Stop::NotRetried));
        let pitfalls = against_server(model, 500);
        let calm = calm_row(subject, case, model, runner)?;
        let in_calm = |node: usize, metric| {
            metric_at(model, calm.as_ref()?, node, metric).filter(|value| *value > 0.0)
        };
        Ok(Self {
            worst,
            node,
            server_title: case.document.title_of("").to_owned(),
            wasted_share: metric_at(model, row, node, Metric::Wasted)
                .filter(|_| main.is_some_and(|main| main.problem == Problem::Workers)),
            overload: overload_of(model),
            pitfall: pitfalls
                .first()
                .filter(|_| !is_not_retried && !model.workload().is_open_loop())
                .map(ToString::to_string),
            usual_p99: (0..model.nodes.len())
                .map(|node| in_calm(node, Metric::LatencyP99))
                .collect(),
            calls_at_node: in_calm(node, Metric::Calls)
                .zip(in_calm(0, Metric::Calls))
                .map_or_else(
                    || model.worst_case(&|_| 1.0)[node].max(1.0),
                    |(own, all)| own / all,
                ),
            patience: None,
            time_metric: Criteria::of(model).time,
            has_requirements: !subject.requirements.is_empty(),
            counts_late_calls: model.workload().latency_slo.is_some(),
            has_one_client: model.workload().client_count() == 1,
            bottlenecks,
        })
    }

    pub(super) fn has(&self, is_it: impl Fn(Problem) -> bool) -> bool {
        self.bottlenecks
            .iter()
            .any(|found| found.share_of_failures >= 0.1 && is_it(found.problem))
    }
}

fn bottlenecks_of(model: &Model, row: &Row, runner: &Runner) -> Vec<Bottleneck> {
    let in_trial = |number: u64| {
        let mut watch = BottleneckWatch::new(model);
        // A trial that runs away has shown its cause by then.
        let _ = Workspace::default().run(
            runner.trial(model, number).observed_by(&mut watch),
            &mut Vec::new(),
        );
        watch.finish()
    };
    let mut found = (0..row.trial_count().clamp(1, MOST_TRIALS)).map(in_trial);
    found.find(|causes| !causes.is_empty()).unwrap_or_default()
}

pub(super) fn metric_at(model: &Model, row: &Row, node: usize, metric: Metric) -> Option<f64> {
    let summary = match node {
        0 => row.get(metric),
        _ => row.services.get(&model.nodes[node].name)?.get(metric),
    };
    summary.map(|summary| summary.mean)
}

fn overload_of(model: &Model) -> Option<[f64; 2]> {
    let workload = model.workload();
    let is_steady = !workload.is_polling()
        && workload.pattern.phases().is_empty()
        && !model.server().changes_size();
    let arriving = workload.calls() / workload.pattern.duration().filter(|_| is_steady)?.as_secs();
    model
        .sustained_rate()
        .filter(|most| *most < arriving)
        .map(|most| [arriving, most])
}

/// `None` for a job, whose latency is mostly its wait for the limit.
fn calm_row(subject: &Subject, case: &Case, model: &Model, runner: &Runner) -> Result<Option<Row>> {
    let calm = model
        .workload()
        .is_open_loop()
        .then(|| ShortTrial::of_calm(subject, case, model))
        .flatten();
    let row = calm.and_then(|calm| calm.planned(subject, &[]));
    row.map(|row| Ok(subject.evaluator(runner).one(row)?.row))
        .transpose()
}
