use std::path::PathBuf;

use clap::Args;

use super::messages::warn;
use super::output::{Met, Output};
use super::progress::Threads;
use super::report::result_in;
use crate::Results;
use crate::error::Result;

#[derive(Args)]
pub(super) struct Merge {
    /// Each shard's result.json, or the folder that holds it
    #[arg(required = true)]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    threads: Threads,
}

impl Merge {
    pub fn execute(self) -> Result<Met> {
        self.threads.apply()?;
        let files: Vec<PathBuf> = self.shards.iter().map(|path| result_in(path)).collect();
        let destination = self.output.open(&files)?;
        let mut shards = Vec::new();
        for (path, file) in self.shards.iter().zip(&files) {
            shards.push((path.display().to_string(), Results::load(file)?));
        }
        let whole = Results::merge(shards)?;
        warn(whole.warnings());
        self.output.deliver(&whole, destination)
    }
}
