use std::path::{Path, PathBuf};

use clap::Args;

use super::messages::warn;
use super::output::{DataFormat, Met, despite_closed_pipe};
use super::progress::{Threads, with_bar};
use super::report::result_in;
use super::selection::key_and_value;
use crate::error::Result;
use crate::{Overrides, Scenario};

#[derive(Args)]
#[command(
    after_help = "It runs both on the same seed, and prints PASS or FAIL, the settings that changed and what each row now costs.\n\
    Exit status: 1 if NEW fails its requirements or, if it has none, does clearly worse than OLD in some row."
)]
pub(super) struct DiffCommand {
    /// The scenario before the change: a file, a saved result.json, or the folder that holds one
    old: PathBuf,
    /// The scenario after it
    new: PathBuf,
    /// Compare only these policies, in both
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    policy: Vec<String>,
    /// Override any value by its dotted path, in both
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// Add a requirement to both, such as 'collapsed == 0'
    #[arg(long, value_name = "CONDITION")]
    require: Vec<String>,
    /// The trials for each row of both [default: those of NEW]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    trials: Option<String>,
    /// The seed for both [default: that of NEW]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<String>,
    /// How to print it. Markdown suits a comment on a pull request
    #[arg(long, value_enum, default_value = "table")]
    format: DataFormat,
    #[command(flatten)]
    threads: Threads,
}

impl DiffCommand {
    pub fn execute(self) -> Result<Met> {
        self.threads.apply()?;
        let (old, new) = (self.open(&self.old)?, self.open(&self.new)?);
        let diff = with_bar(|runner| old.diff(&new, runner))?;
        warn(diff.new.warnings());
        despite_closed_pipe(self.format.print(&diff.page()?, |out| diff.write_json(out)))?;
        Ok(diff.passes())
    }

    fn open(&self, path: &Path) -> Result<Scenario> {
        let mut scenario = Scenario::open(result_in(path))?;
        let overrides = Overrides {
            policies: (!self.policy.is_empty()).then(|| self.policy.clone()),
            set: self.set.clone(),
            require: self.require.clone(),
            trials: self.trials.clone(),
            seed: self.seed.clone(),
            ..Overrides::default()
        };
        overrides.apply(&mut scenario)?;
        Ok(scenario)
    }
}
