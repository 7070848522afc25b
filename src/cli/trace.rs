use clap::{Args, ValueEnum};

use super::messages::{note_first_point, tell, warn};
use super::output::print;
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::{Runner, TraceFormat, TraceWriter};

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
    format: LineFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LineFormat {
    Text,
    Csv,
    Jsonl,
}

impl Trace {
    pub fn execute(self) -> Result {
        let scenario = self.selection.load()?;
        note_first_point(&scenario)?;
        if self.selection.policy.len() > 1 {
            return Err(Error::new(
                "a trace follows one policy; give one name to --policy",
            ));
        }
        if let [first, _, ..] = scenario.compared() {
            tell(&format!(
                "note: this is the first policy, {first}; choose another with --policy"
            ));
        }
        // If the policy cannot be explained, its trial gives the error.
        if let Ok(explanation) = scenario.explain() {
            warn(
                &explanation
                    .diagnostics
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>(),
            );
        }
        let format = match self.format {
            LineFormat::Text => TraceFormat::Text,
            LineFormat::Csv => TraceFormat::Csv,
            LineFormat::Jsonl => TraceFormat::JsonLines,
        };
        print(|out| {
            let mut writer = TraceWriter::new(out, format);
            let trial = scenario.trace(self.trial, self.call, &Runner::new(), |event| {
                writer.write(event)
            })?;
            writer.finish(&trial).map_err(Error::output)
        })
    }
}
