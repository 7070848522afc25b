use clap::{Args, ValueEnum};

use super::messages::{note_first_point, tell, warn};
use super::output::print;
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::{Runner, Scenario, TraceFormat, TraceWriter};

#[derive(Args)]
pub(super) struct Trace {
    #[command(flatten)]
    selection: Selection,
    #[cfg(all(unix, feature = "serve"))]
    #[command(flatten)]
    program: super::exec::ProgramFlags,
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
    fn scenario(&self) -> Result<Scenario> {
        #[cfg(all(unix, feature = "serve"))]
        if let Some(program) = self.program.program() {
            if !self.selection.policy.is_empty() {
                return Err(Error::new(
                    "a trace follows a policy or a program, not both",
                ));
            }
            let mut scenario = self.selection.load_with_program(&program)?;
            super::exec::run_program(&program, &mut scenario, 1, Some(self.trial))?;
            return Ok(scenario);
        }
        self.selection.load()
    }

    pub fn execute(self) -> Result {
        let scenario = self.scenario()?;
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
