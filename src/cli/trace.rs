use clap::{Args, ValueEnum};

use super::output::print;
use super::selection::Selection;
use super::tell;
use crate::error::{Error, Result};
use crate::report::trace::{self, Style};
use crate::scenario::{Plan, Point};

#[derive(Args)]
pub(super) struct Trace {
    #[command(flatten)]
    selection: Selection,
    /// The trial, numbered from 0 as in trials.csv
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Output")]
    trial: u64,
    /// Show only this call of the workload, numbered from 0
    #[arg(long, value_name = "N", help_heading = "Output")]
    call: Option<u32>,
    /// How to print it
    #[arg(long, value_enum, default_value = "text", help_heading = "Output")]
    format: Lines,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lines {
    Text,
    Csv,
    Jsonl,
}

/// For commands that look at one point of what may be a sweep.
pub(super) fn first_point(plan: &Plan) -> Result<Point> {
    let mut points = plan.points()?;
    if points.len() > 1 {
        let settings: Vec<_> = points[0]
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        tell(&format!(
            "note: this is the sweep's first point, {}; choose another with --set",
            settings.join(" ")
        ));
    }
    Ok(points.swap_remove(0))
}

impl Trace {
    pub fn execute(self) -> Result {
        let plan = Plan::new(&self.selection.load()?)?;
        let point = first_point(&plan)?;
        let document = plan.at(&point)?;
        let policy = &document.compare[0];
        if self.selection.policy.len() > 1 {
            return Err(Error::new(
                "a trace follows one policy; give one name to --policy",
            ));
        } else if document.compare.len() > 1 {
            tell(&format!(
                "note: this is the first policy, {policy}; choose another with --policy"
            ));
        }
        let style = match self.format {
            Lines::Text => Style::Text,
            Lines::Csv => Style::Csv,
            Lines::Jsonl => Style::JsonLines,
        };
        let model = plan.model(&document, &point, policy)?;
        print(|out| trace::write(&model, self.trial, self.call, style, out))
    }
}
