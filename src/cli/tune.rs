use super::export;
use std::path::PathBuf;

use clap::Args;

use super::output::{self, DataFormat, Destination, Met, despite_closed_pipe};
use super::progress::with_bar;
use super::selection::{Selection, StudyFlags};
use crate::error::Result;
use crate::settings::read;
use crate::units::Share;
use crate::{Goal, Runner, Scenario, Searches, Target, Tuned, Tuner};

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
    /// Find the value of the one varied key at which each policy stops recovering
    #[arg(long, group = "goal", conflicts_with_all = ["require", "candidates"])]
    tipping_point: bool,
    /// The chance of collapse that counts as tipped [default: 50%]
    #[arg(long, value_name = "SHARE", requires = "tipping_point", conflicts_with_all = ["minimize", "maximize"], value_parser = risk)]
    risk: Option<f64>,
    /// Settings to try at random, before each key is swept around the best [default: 120 for each varied key]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(10..=20_000))]
    candidates: Option<u32>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: DataFormat,
    /// Also print each winner as code: python, typescript, go, resilience4j, grpc, envoy or istio
    #[arg(long, value_name = "TARGET", help_heading = "Output", conflicts_with_all = ["tipping_point", "format"])]
    to: Option<Target>,
    /// Also write it, with a chart, into this folder; or only the chart, to a .png or .svg
    #[arg(long, value_name = "DIR|PICTURE", help_heading = "Output")]
    out: Option<PathBuf>,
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
        self.study.apply(&mut scenario, true)?;
        let tuner = scenario.tuner()?;
        let destination = Destination::open(
            self.out.as_deref(),
            &Searches::file_names(),
            &scenario.input_files(),
        )?;
        let searches = with_bar(|runner| self.search(&tuner, runner))?;
        despite_closed_pipe(
            self.format
                .print(&searches.page(), |out| searches.write_json(out)),
        )?;
        if let Some(target) = self.to {
            for tuned in &searches.tuned {
                despite_closed_pipe(print_winner(&scenario, tuned, target))?;
            }
        }
        destination.save(|folder| searches.add_to(folder), || Some(searches.chart()))?;
        Ok(searches.meets_requirements())
    }

    fn search(&self, tuner: &Tuner, runner: &Runner) -> Result<Searches> {
        if self.tipping_point {
            return tuner.tipping_points(self.risk.unwrap_or(0.5), runner);
        }
        let goal = match (&self.minimize, &self.maximize) {
            (_, Some(what)) => Goal::Maximize(what.clone()),
            (Some(what), None) => Goal::Minimize(what.clone()),
            (None, None) => Goal::Usual,
        };
        tuner.tune(&goal, self.candidates.map(|count| count as usize), runner)
    }
}

fn print_winner(scenario: &Scenario, tuned: &Tuned, target: Target) -> Result {
    let mut winner = scenario.clone();
    for (key, value) in tuned.confirmed.point() {
        winner.set(key, &value)?;
    }
    for name in tuned.tables.keys() {
        output::print_text("\n")?;
        export::print(&winner, Some(name), target)?;
    }
    Ok(())
}
