//! What `tune` found.

use super::charts;
use super::figures::listed;
use super::folder::Folder;
use super::page::{Block, Fact, Grid, Page};
use super::write_json;
use crate::error::Result;
use crate::scenario::{FORMAT, Plan};
use crate::study::{Tipping, Tuned};
use crate::trial::{Metric, MetricUnit};

/// One search for each compared policy. This is also `tune.json`.
#[derive(serde::Serialize)]
pub(crate) struct Searches {
    format: u64,
    version: &'static str,
    scenario: serde_json::Value,
    pub tuned: Vec<Tuned>,
    pub tipping_points: Vec<Tipping>,
    #[serde(skip)]
    footer: String,
}

impl Searches {
    pub fn new(plan: &Plan) -> Self {
        let document = &plan.document;
        let version = env!("CARGO_PKG_VERSION");
        let footer = format!(
            "{} · seed {} · {} trials · retrystorm {version}",
            document.name, document.seed.0, document.trials.0
        );
        Self {
            format: FORMAT,
            version,
            scenario: plan.tree.clone(),
            tuned: Vec::new(),
            tipping_points: Vec::new(),
            footer,
        }
    }

    pub fn page(&self) -> Page {
        let mut page = Page {
            footer: self.footer.clone(),
            ..Page::default()
        };
        self.tuned
            .iter()
            .for_each(|tuned| add_tuned(&mut page, tuned));
        page.push(Block::Verdict(
            self.tipping_points.iter().map(tipping_sentence).collect(),
        ));
        page
    }

    pub fn stage(&self, folder: &mut Folder) -> Result {
        let chart = [if self.tuned.is_empty() {
            charts::tipping(&self.tipping_points, &self.footer)
        } else {
            charts::pareto(&self.tuned, &self.footer)
        }];
        write_json(self, &mut folder.create("tune.json")?)?;
        folder.write("tune.md", self.page().markdown(&chart).as_bytes())?;
        folder.write_charts(&chart)
    }
}

fn add_tuned(page: &mut Page, tuned: &Tuned) {
    let row = &tuned.confirmed;
    let aim = if tuned.maximize { "greatest" } else { "least" };
    let conditions: Vec<_> = row
        .requirements
        .iter()
        .map(|check| format!("`{}`", check.condition))
        .collect();
    let under = if conditions.is_empty() {
        String::new()
    } else {
        format!(" with {}", listed(&conditions))
    };
    page.push(Block::Heading(format!(
        "{}: {aim} {}{under}",
        tuned.policy, tuned.goal
    )));
    page.push(Block::Facts(
        row.point()
            .map(|(key, value)| Fact::new("Winner", format!("{key} = {value}")))
            .collect(),
    ));
    let inline = |(key, value): (&String, &serde_json::Value)| {
        Some(format!("{key} = {}\n", toml::Value::try_from(value).ok()?))
    };
    let keys: String = tuned
        .settings
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(inline)
        .collect();
    let is_bare = tuned
        .policy
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    let name = if is_bare {
        tuned.policy.clone()
    } else {
        toml::Value::from(tuned.policy.as_str()).to_string()
    };
    page.push(Block::Code(format!("[policy.{name}]\n{keys}")));
    page.push(Block::Facts(
        tuned
            .warnings
            .iter()
            .map(|warning| Fact::new("Note", warning))
            .collect(),
    ));
    let metrics = [
        tuned.load_metric,
        Metric::AttemptsPerCall,
        Metric::Lost,
        tuned.time_metric,
    ];
    let figures = metrics.map(|metric| {
        row.get(metric)
            .map_or("–".into(), |summary| metric.unit().with_spread(summary))
    });
    let goal = tuned
        .value
        .map_or("–".into(), |value| tuned.goal_unit.show(value));
    let headers: Vec<&str> = [tuned.goal.as_str()]
        .into_iter()
        .chain(metrics.map(Metric::heading))
        .collect();
    let caption = format!(
        "Measured on fresh seeds (--seed {}), after {} candidates ran in full.",
        tuned.fresh_seed,
        tuned.candidates.len()
    );
    page.push(Block::Grid(Grid {
        caption,
        ..Grid::new(&headers, 0, [[goal].into_iter().chain(figures).collect()])
    }));
    let failed: Vec<_> = row
        .requirements
        .iter()
        .filter(|check| !check.met)
        .map(|check| {
            format!(
                "`{}` (the value is {})",
                check.condition,
                check
                    .value
                    .map_or("missing".into(), |value| MetricUnit::Count.show(value))
            )
        })
        .collect();
    page.push(Block::Verdict(Vec::from_iter(match (failed.is_empty(), tuned.candidates[0].meets_requirements) {
        (true, _) if conditions.is_empty() => None,
        (true, _) if row.requirements.iter().any(|check| check.too_few_trials) => {
            Some("It meets every requirement on fresh seeds, but the trials are too few to be sure; raise --trials.".into())
        }
        (true, _) => Some("It meets every requirement on fresh seeds.".into()),
        (false, true) => Some(format!("It met the requirements in the search, but on fresh seeds it fails {}; raise --trials.", listed(&failed))),
        (false, false) => Some(format!("Nothing that was tried meets the requirements. This came closest, and fails {}.", listed(&failed))),
    })));
}

fn tipping_sentence(tipping: &Tipping) -> String {
    let Tipping { policy, key, .. } = tipping;
    let show = |value: &serde_json::Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), String::from)
    };
    let risk = MetricUnit::Share.show(tipping.risk);
    let is_top = |value: &serde_json::Value| {
        tipping
            .probes
            .last()
            .is_some_and(|probe| probe.value == *value)
    };
    match &tipping.highest_recovering {
        None => {
            format!("{policy} collapses in at least {risk} of trials even at the lowest {key}.")
        }
        Some(highest) if is_top(highest) => {
            format!(
                "{policy} still recovers at {key} = {}, the top of the range.",
                show(highest)
            )
        }
        Some(highest) => {
            let [low, high] = tipping
                .interval
                .each_ref()
                .map(|end| end.as_ref().map_or("beyond the range".into(), show));
            format!(
                "{policy} recovers up to {key} = {} (95%: {low} to {high}). Above that, at least {risk} of trials are still down when the run ends.",
                show(highest)
            )
        }
    }
}
