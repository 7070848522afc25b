use std::path::PathBuf;

use clap::Args;

use super::messages::{tell, warn};
use super::output::{Destination, Met, Output};
use super::progress::with_bar;
use super::selection::{Selection, StudyFlags, as_pairs, key_and_value};
use crate::error::{Error, Result};

use crate::{Folder, ObservedLog, Results, Row, Scenario, Shard, Study, TrialsWriter};

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    study: StudyFlags,
    /// Run only share K of N of a sweep; `merge` joins the shares
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Do not run again across the ranges of the scenario's guesses
    #[arg(long)]
    skip_ranges: bool,
    /// Set a log of real attempts beside the prediction: CSV, JSON Lines or an access log
    #[arg(long, value_name = "LOG", conflicts_with = "shard")]
    observed: Option<PathBuf>,
    /// Name a column of that log, such as call=request_id. Roles are the keys of [workload.columns]
    #[arg(long, value_name = "ROLE=NAME", value_parser = key_and_value, requires = "observed")]
    column: Vec<(String, String)>,
    #[command(flatten)]
    output: Output,
}

impl Run {
    pub fn execute(self) -> Result<Met> {
        let mut scenario = self.selection.load()?;
        self.study.apply(&mut scenario, false)?;
        let study = self.study(&scenario)?;
        study.check_choice(&self.output.charts.options().rows)?;
        let mut inputs = scenario.input_files();
        inputs.extend(self.observed.clone());
        let mut destination = self.output.open(&inputs)?;
        let results = run_study(&study, &mut destination)?;
        let met = self.output.deliver(&results, destination);
        let in_trouble = results.row_in_most_trouble();
        if let Some(command) = in_trouble.and_then(|row| self.advise_command(row))
            && self.output.is_for_a_terminal()
        {
            tell(&format!("try: {command}"));
        }
        met
    }

    /// `None` if no command can name this scenario and this policy.
    fn advise_command(&self, row: &Row) -> Option<String> {
        // Standard input has been used up, and `--policy` splits its value at each comma.
        if self.selection.reads_standard_input() || row.policy().contains(',') {
            return None;
        }
        let mut words = [
            vec!["retrystorm".into(), "advise".into()],
            self.selection.arguments(),
        ]
        .concat();
        words.extend(
            row.point()
                .flat_map(|(key, value)| ["--set".into(), format!("{key}={value}")]),
        );
        words.extend(
            self.study
                .require
                .iter()
                .flat_map(|condition| ["--require".into(), condition.clone()]),
        );
        if row.policy().starts_with('-') {
            words.push(format!("--policy={}", row.policy()));
        } else {
            words.extend(["--policy".into(), row.policy().into()]);
        }
        shlex::try_join(words.iter().map(String::as_str)).ok()
    }

    fn study(&self, scenario: &Scenario) -> Result<Study> {
        let mut study = scenario.study()?;
        if let Some(shard) = self.shard {
            study = study.shard(shard)?;
        }
        if self.skip_ranges {
            study = study.without_ranges();
        }
        if let Some(path) = &self.observed {
            study = study.observe(ObservedLog::load(path, &as_pairs(&self.column))?);
        }
        Ok(study)
    }
}

/// Shows its progress and its warnings.
pub(super) fn run_study(study: &Study, destination: &mut Destination) -> Result<Results> {
    warn(study.warnings());
    let results = match destination {
        Destination::Folder(folder) => run_saving_trials(study, folder)?,
        _ => with_bar(|runner| study.run(runner))?,
    };
    warn(&results.warnings()[study.warnings().len()..]);
    Ok(results)
}

fn run_saving_trials(study: &Study, folder: &mut Folder) -> Result<Results> {
    let mut writer =
        TrialsWriter::new(folder.create("trials.csv")?, study).map_err(Error::output)?;
    with_bar(|runner| study.run_with_trials(runner, |row, trials| writer.write(row, trials)))
}
