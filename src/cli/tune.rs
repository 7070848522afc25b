use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Met;
use super::output::{self, Prose, despite_closed_pipe, print};
use super::progress::with_bar;
use super::selection::{Selection, StudyFlags};
use crate::error::{Error, Result};
use crate::report::tuning::Searches;
use crate::report::write_json;
use crate::scenario::{Plan, Point, Scenario, VARIANT};
use crate::settings::read;
use crate::study::{Goal, Runner, Study, tipping_point, tune};
use crate::units::Share;

#[derive(Args)]
#[command(
    after_help = "--vary gives the ranges to search, in place of the scenario's own sweep. Examples:\n  \
    retrystorm tune herd --policy full-jitter --require 'lost == 0' --require 'rejected <= 200' \\\n      \
    --vary 'policy.*.backoff.base=100ms..20s' --vary 'policy.*.backoff.cap=1s..60s'\n  \
    retrystorm tune metastable --tipping-point --vary workload.rate=100/s..290/s"
)]
pub(super) struct Tune {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    study: StudyFlags,
    /// The metric or varied key to make least [default: completion_s.p95, or lost in an open loop]
    #[arg(long, value_name = "WHAT", group = "goal")]
    minimize: Option<String>,
    /// The metric or varied key to make greatest
    #[arg(long, value_name = "WHAT", group = "goal")]
    maximize: Option<String>,
    /// Find the highest value of the one varied key at which each policy still recovers
    #[arg(long, group = "goal", conflicts_with_all = ["require", "candidates"])]
    tipping_point: bool,
    /// The chance of collapse that counts as tipped [default: 50%]
    #[arg(long, value_name = "SHARE", requires = "tipping_point", conflicts_with_all = ["minimize", "maximize"], value_parser = risk)]
    risk: Option<f64>,
    /// Settings to try [default: 120 for each varied key]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(10..=20_000))]
    candidates: Option<u32>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: Printed,
    /// Also write it, with a chart, into this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Printed {
    Table,
    Json,
    Markdown,
}

fn risk(text: &str) -> std::result::Result<f64, &'static str> {
    let share = read::<Share>(&text.parse::<f64>().map_or(text.into(), Into::into))
        .ok()
        .map(|share| share.0);
    share
        .filter(|risk| *risk > 0.0 && *risk < 1.0)
        .ok_or("expected a share between 0 and 1, such as 5%")
}

impl Tune {
    pub fn execute(self) -> Result<Met> {
        let mut scenario = self.selection.load()?;
        if !self.study.vary.is_empty() {
            scenario.clear_sweep();
        }
        self.study.apply(&mut scenario)?;
        let plan = Plan::new(&scenario)?;
        match Vec::from_iter(plan.document.variant.keys().map(String::as_str))[..] {
            [] => {}
            [only] => {
                scenario = plan.scenario_at(&Point::from([(VARIANT.to_owned(), only.into())]))?
            }
            ref several => {
                return Err(Error::new(format!(
                    "choose one of {} with --set variant=NAME",
                    several.join(", ")
                )));
            }
        }
        let plan = Plan::new(&scenario)?;
        if plan.document.vary.is_empty() {
            return Err(Error::new(
                "there is nothing to tune; give a range such as --vary 'policy.*.backoff.base=100ms..10s'",
            ));
        }
        let folder = output::open(self.out.as_deref())?;
        let searches = with_bar(|runner| self.search(scenario, &plan, runner))?;
        despite_closed_pipe(match self.format {
            Printed::Table => Prose::Table.print(&searches.page()),
            Printed::Markdown => Prose::Markdown.print(&searches.page()),
            Printed::Json => print(|out| write_json(&searches, out)),
        })?;
        if let Some(mut folder) = folder {
            searches.stage(&mut folder)?;
            folder.commit()?;
        }
        Ok(searches
            .tuned
            .iter()
            .all(|tuned| tuned.confirmed.meets_requirements()))
    }

    fn search(&self, mut scenario: Scenario, plan: &Plan, runner: &Runner) -> Result<Searches> {
        let mut searches = Searches::new(plan);
        // Where every key belongs to a policy, the other policies have nothing to tune.
        let named: Option<Vec<_>> = plan
            .document
            .vary
            .keys()
            .map(|key| plan.policies_of(key))
            .collect();
        let is_named = |policy: &&String| {
            named
                .as_ref()
                .is_some_and(|named| named.iter().flatten().any(|name| name == *policy))
        };
        let compared = &plan.document.compare;
        let policies = compared
            .iter()
            .filter(|policy| is_named(policy) || !compared.iter().any(|other| is_named(&other)));
        if self.tipping_point {
            searches.tipping_points = policies
                .map(|policy| tipping_point(plan, policy, self.risk.unwrap_or(0.5), runner))
                .collect::<Result<_>>()?;
            return Ok(searches);
        }
        scenario.clear_sweep();
        let study = Study::new(&scenario, None)?;
        let usual = if plan.document.workload.is_open_loop() {
            "lost"
        } else {
            "completion_s.p95"
        };
        let goal = self
            .maximize
            .as_deref()
            .or(self.minimize.as_deref())
            .unwrap_or(usual);
        let goal = Goal::parse(goal, self.maximize.is_some(), &study, plan)
            .map_err(|problem| Error::new(problem.message))?;
        let candidates = self
            .candidates
            .map_or(120 * plan.document.vary.len(), |count| count as usize);
        searches.tuned = policies
            .map(|policy| tune(plan, &study, policy, &goal, candidates, runner))
            .collect::<Result<_>>()?;
        Ok(searches)
    }
}
