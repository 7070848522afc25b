use std::path::PathBuf;

use clap::Args;

use super::messages::warn;
use super::output::{Met, Output};
use super::report::load;
use crate::Results;
use crate::error::Result;

#[derive(Args)]
pub(super) struct Merge {
    /// Each shard's result.json, or the folder that holds it
    #[arg(required = true)]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Merge {
    pub fn execute(self) -> Result<Met> {
        let mut shards = Vec::new();
        for path in &self.shards {
            shards.push((path.display().to_string(), load(path)?));
        }
        let whole = Results::merge(shards)?;
        warn(whole.warnings());
        self.output.deliver(&whole, self.output.open()?)
    }
}
