use std::path::PathBuf;

use clap::Args;

use super::Met;
use super::output::Output;
use super::report::load;
use crate::error::Result;
use crate::study::merge;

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
        let parts = self
            .shards
            .iter()
            .map(|path| Ok((path.display().to_string(), load(path)?)))
            .collect::<Result<_>>()?;
        self.output.deliver(&merge(parts)?, self.output.open()?)
    }
}
