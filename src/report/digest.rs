//! What a report says about a result: assumptions, tables and verdict.

use super::columns::heading;
use super::figures::{Measure, place, short_key};
use super::findings;
use super::page::{Block, Grid, Page};
use crate::error::Result;
use crate::scenario::{Floor, Plan};
use crate::server;
use crate::study::{Observed, Results, Row};
use crate::trial::Model;
use crate::units::counted;

/// A result, with its scenario read back.
pub(super) struct Context<'a> {
    pub results: &'a Results,
    pub plan: Plan,
    /// The first row's model. It stands for what the rows have in common.
    pub model: Model,
}

impl<'a> Context<'a> {
    pub fn new(results: &'a Results) -> Result<Self> {
        let plan = results.plan()?;
        let point = &results.rows[0].point;
        let model = plan.outline(&plan.at(point)?, point)?;
        Ok(Self {
            results,
            plan,
            model,
        })
    }

    /// `None` for a row that cannot be run again: an observation, or a Rust policy read back from a file.
    pub fn model_of(&self, row: &Row) -> Option<Model> {
        self.plan
            .model(&self.plan.at(&row.point).ok()?, &row.point, &row.policy)
            .ok()
            .filter(|_| !row.examples.is_empty())
    }

    pub fn is_sweep(&self) -> bool {
        !self.results.rows[0].point.is_empty()
    }

    pub fn is_open_loop(&self) -> bool {
        self.model.workload().pattern.duration().is_some() && !self.is_live()
    }

    pub fn is_live(&self) -> bool {
        self.results
            .observed
            .as_ref()
            .is_some_and(|observed| observed.alone)
    }

    pub fn colour_of(&self, row: &Row) -> Option<usize> {
        self.plan
            .document
            .compare
            .iter()
            .position(|name| *name == row.policy)
            .filter(|_| !self.is_live())
    }

    pub fn footer(&self) -> String {
        let document = &self.plan.document;
        let how = if self.is_live() {
            "observed live".into()
        } else {
            format!(
                "seed {} · {}",
                document.seed.0,
                counted(document.trials.0, "trial")
            )
        };
        format!(
            "{} · {how} · retrystorm {}",
            document.name, self.results.version
        )
    }

    pub fn page(&self) -> Page {
        let document = &self.plan.document;
        let title = document
            .description
            .as_ref()
            .map_or(document.name.clone(), |question| {
                format!("{}: {question}", document.name)
            });
        let mut page = Page {
            footer: self.footer(),
            ..Page::titled(title)
        };
        page.push(Block::Facts(self.assumptions()));
        self.grids()
            .into_iter()
            .for_each(|grid| page.push(Block::Grid(grid)));
        page.push(Block::Verdict(findings::verdict(self)));
        page.push(Block::Verdict(findings::requirements(self.results)));
        page.push(Block::Facts(self.cautions()));
        if let Some(observed) = self
            .results
            .observed
            .as_ref()
            .filter(|observed| !observed.alone)
        {
            self.against_reality(observed, &mut page);
        }
        page
    }

    fn assumptions(&self) -> Vec<(String, String)> {
        let model = &self.model;
        let document = &self.plan.document;
        let first = &self.results.rows[0];
        let mut facts = Vec::new();
        if !self.is_live() {
            let trials = format!(
                "{} per row, seed {}",
                counted(document.trials.0, "trial"),
                document.seed.0
            );
            facts.push((
                "Workload".to_owned(),
                format!("{}; {trials}", model.workload().describe()),
            ));
        }
        facts.extend(model.groups[1..].iter().map(|group| {
            (
                "Background".into(),
                format!("{}: {}", group.name, group.workload.describe()),
            )
        }));
        facts.push(("Server".into(), describe(model.server())));
        facts.extend(model.nodes[1..].iter().map(|node| {
            (
                "Service".into(),
                format!("{}: {}", node.name, describe(&node.settings)),
            )
        }));
        if let Some(floor) = Floor::of(model).filter(|floor| floor.seconds > 0.0 && !self.is_live())
        {
            let time = Measure::Seconds.show(floor.seconds);
            let cause = floor.cause;
            let text = if floor.seconds.is_finite() && !floor.is_exact {
                format!("about {time} to get every call through {cause}, at the mean cost and time")
            } else if floor.seconds.is_finite() {
                format!("{time}: no policy gets every call through {cause} sooner")
            } else {
                format!("none: {cause} cannot admit every call")
            };
            facts.push(("Floor".into(), text));
        }
        if self.is_sweep() {
            let keys: Vec<_> = first
                .point
                .keys()
                .map(|key| short_key(key, &first.point))
                .collect();
            let shard = self
                .results
                .shard
                .map_or(String::new(), |shard| format!(" in shard {shard}"));
            let points = self.results.by_point().count();
            facts.push((
                "Sweep".into(),
                format!(
                    "{}{shard} over {}; the above is at {}",
                    counted(points as u64, "point"),
                    keys.join(" × "),
                    place(first)
                ),
            ));
        }
        facts
    }

    fn cautions(&self) -> Vec<(String, String)> {
        let mean = |row: &Row, metric: &str| row.metric(metric).map_or(0.0, |summary| summary.mean);
        let cautions = [
            (
                self.results.rows.iter().any(|row| mean(row, "rejected") > mean(row, "status_429")),
                "the 429s include rejections with other statuses".to_owned(),
            ),
            (
                self.happens("too_large"),
                "some calls cost more than a limit can ever hold. They gave up at once, and count as lost"
                    .to_owned(),
            ),
            (
                self.happens("unfinished"),
                format!(
                    "some calls were still open at the horizon of {}. They count as lost",
                    self.model.horizon
                ),
            ),
        ];
        cautions
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, text)| ("Note".into(), text))
            .collect()
    }

    fn against_reality(&self, observed: &Observed, page: &mut Page) {
        let metrics = ["calls", "attempts", "rejected", "lost", "completion_s"];
        let mut lines = Vec::new();
        let mut verdict = Vec::new();
        for row in self.results.rows.iter().take(40) {
            let name = if self.is_sweep() {
                format!("{}, {}", row.policy, place(row))
            } else {
                row.policy.clone()
            };
            let mut outside = Vec::new();
            for metric in metrics {
                let (Some(value), Some(summary)) =
                    (observed.metrics.get(metric), row.metric(metric))
                else {
                    continue;
                };
                let measure = Measure::of(metric);
                let slack = if measure == Measure::Seconds {
                    observed.resolution_s + (0.01 * summary.mean).max(0.1)
                } else {
                    0.0
                };
                let within = |low: f64, high: f64| (low - slack..=high + slack).contains(value);
                let standing = match (
                    within(summary.p5, summary.p95),
                    within(summary.min, summary.max),
                ) {
                    (true, _) => "within p5 to p95",
                    (false, true) => "within the range",
                    (false, false) => "outside",
                };
                outside.extend((standing == "outside").then(|| heading(metric).to_owned()));
                let range = format!(
                    "{} to {}",
                    measure.show(summary.min),
                    measure.show(summary.max)
                );
                lines.push(vec![
                    name.clone(),
                    heading(metric).into(),
                    standing.into(),
                    measure.show(*value),
                    measure.show(summary.mean),
                    range,
                ]);
            }
            verdict.push(match &outside[..] {
                [] => format!("The log lies within the spread of the trials of {name}."),
                names => format!(
                    "The log lies outside the spread of the trials of {name}, in {}.",
                    super::figures::listed(names)
                ),
            });
        }
        page.push(Block::Heading(format!("Observed: {}", observed.source)));
        let notes = [
            (
                true,
                "A time may be off by 1% or 0.1 s, which real round trips take.",
            ),
            (
                observed.resolution_s > 0.0,
                "The log's stamps are whole seconds, so its times may be off by one.",
            ),
            (
                !observed.has_calls(),
                "It has no call ids, so calls and losses are unknown; name one with --column call=NAME.",
            ),
        ];
        let caption = notes
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, note)| note)
            .collect::<Vec<_>>()
            .join(" ");
        page.push(Block::Grid(Grid {
            caption,
            ..Grid::new(
                &[
                    "policy",
                    "metric",
                    "the log is",
                    "observed",
                    "predicted",
                    "all trials",
                ],
                3,
                lines,
            )
        }));
        page.push(Block::Verdict(verdict));
    }
}

pub(super) fn describe(server: &server::Settings) -> String {
    let when = |applies: bool, text: String| applies.then_some(text);
    let queue = server
        .queue
        .size
        .map_or(String::new(), |size| format!(" and a queue of {}", size.0));
    let rest = [
        when(
            server.replicas.0 > 1,
            format!("{} replicas, each with its own counters", server.replicas.0),
        ),
        server.ban.as_ref().map(|ban| {
            format!(
                "{} rejections in {} ban for {}",
                ban.rejections.0, ban.window.0, ban.duration.0
            )
        }),
        server
            .workers
            .map(|workers| format!("{} workers{queue}", workers.0)),
        when(
            !server.service.is_zero(),
            format!("service {}", server.service),
        ),
        when(
            !server.slowdown.is_zero(),
            format!("{} slower per attempt in service", server.slowdown),
        ),
        when(
            server.error_rate.0 > 0.0,
            format!("{} errors", server.error_rate),
        ),
        when(server.conflict, "conflicting writes".into()),
        when(
            !server.depends_on.is_empty(),
            format!("calls {}", server.depends_on.join(", ")),
        ),
        when(
            server
                .limit
                .values()
                .any(|limit| limit.rule.rate().is_some()),
            server.retry_after.describe(),
        ),
        when(
            !server.latency.is_zero(),
            format!("latency {}", server.latency),
        ),
    ];
    let limits = server
        .limit
        .iter()
        .map(|(name, limit)| match server.limit.len() {
            1 => limit.describe(),
            _ => format!("{name}: {}", limit.describe()),
        });
    let parts: Vec<_> = limits
        .chain(rest.into_iter().flatten())
        .chain(server.fault.values().map(|fault| fault.describe()))
        .collect();
    if parts.is_empty() {
        "no limit; answers at once".into()
    } else {
        parts.join("; ")
    }
}
