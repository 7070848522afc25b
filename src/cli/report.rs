use std::path::{Path, PathBuf};

use clap::Args;

use super::messages::warn;
use super::output::{Destination, Met, Output};
use super::progress::Threads;
use crate::Results;
use crate::error::Result;

#[derive(Args)]
pub(super) struct ReportCommand {
    /// A result.json, or the folder that holds it
    result: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    threads: Threads,
}

/// `path` is a saved result, or the folder that holds one.
pub(super) fn result_in(path: &Path) -> PathBuf {
    if path.is_dir() {
        path.join(Results::FILE_NAME)
    } else {
        path.to_owned()
    }
}

impl ReportCommand {
    pub fn execute(self) -> Result<Met> {
        self.threads.apply()?;
        let file = result_in(&self.result);
        let results = Results::load(&file)?;
        let mut names = self.output.file_names()?;
        let destination = self.output.open_for(&[], std::slice::from_ref(&file))?;
        if let Destination::Folder(folder) = &destination {
            // Drawn again in its own folder, the result itself is not written.
            names.retain(|name| name != Results::FILE_NAME || !folder.is_same_file(name, &file));
            folder.check(&names)?;
        }
        warn(results.warnings());
        self.output.deliver(&results, destination)
    }
}
