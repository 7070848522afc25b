use std::path::{Path, PathBuf};

use clap::Args;

use super::messages::warn;
use super::output::{Met, Output};
use crate::Results;
use crate::error::Result;

#[derive(Args)]
pub(super) struct Report {
    /// A result.json, or the folder that holds it
    result: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub(super) fn load(path: &Path) -> Result<Results> {
    Results::load(if path.is_dir() {
        path.join("result.json")
    } else {
        path.to_owned()
    })
}

impl Report {
    pub fn execute(self) -> Result<Met> {
        let results = load(&self.result)?;
        warn(results.warnings());
        self.output.deliver(&results, self.output.open()?)
    }
}
