use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use super::output::Output;
use super::progress::with_bar;
use super::selection::{Selection, StudyFlags, key_and_value};
use super::{Met, warn};
use crate::error::{Error, Result};
use crate::logs::LogSource;
use crate::report::TrialsFile;
use crate::scenario::{Plan, with_advice_on_columns};
use crate::settings::read;
use crate::study::{Observed, Shard, Study, TrialSink};

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    study: StudyFlags,
    /// Run only share K of N of a sweep; `merge` joins the shares
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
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
        self.study.apply(&mut scenario)?;
        let study = Study::new(&scenario, self.shard)?;
        let observed = self.observed(&study.plan)?;
        let mut folder = self.output.open()?;
        warn(&study.warnings);
        let mut trials = folder
            .as_mut()
            .map(|folder| TrialsFile::new(folder.create("trials.csv")?, &study))
            .transpose()?;
        let mut results = with_bar(|runner| {
            study.run(
                runner,
                trials.as_mut().map(|file| file as &mut dyn TrialSink),
            )
        })?;
        drop(trials);
        results.observed = observed;
        self.output.deliver(&results, folder)
    }

    fn observed(&self, plan: &Plan) -> Result<Option<Observed>> {
        let Some(path) = &self.observed else {
            return Ok(None);
        };
        let table: Value = self
            .column
            .iter()
            .map(|(role, name)| (role.clone(), json!(name)))
            .collect();
        let columns = read(&table).map_err(|problem| {
            Error::new(format!("--column {}", with_advice_on_columns(problem)))
        })?;
        let log = LogSource::File(path.clone())
            .read(&columns, &[])
            .map_err(Error::new)?;
        if !log.has_statuses {
            return Err(Error::new(format!(
                "{} has no column of statuses; name it with --column status=NAME",
                path.display()
            )));
        }
        Ok(Some(Observed::new(
            &path.file_name().unwrap_or_default().to_string_lossy(),
            log,
            plan,
        )))
    }
}
