use std::path::PathBuf;

use clap::Args;

use super::messages::{tell, warn};
use super::output::{DataFormat, Destination, despite_closed_pipe};
use super::progress::{Threads, with_bar_of};
use super::selection::{as_pairs, key_and_value};
use crate::ObservedLog;
use crate::error::Result;

#[derive(Args)]
pub(super) struct FitCommand {
    /// Attempts with times and statuses: CSV, JSON or an access log
    log: PathBuf,
    /// Name a column, such as call=request_id. Roles are the keys of [workload.columns]
    #[arg(long, value_name = "ROLE=NAME", value_parser = key_and_value)]
    column: Vec<(String, String)>,
    /// The statuses that are rejections [default: the first of 429, 503 and 403 that the log has]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    status: Vec<u16>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: DataFormat,
    /// Also write it, with a chart and fitted.toml, into this folder; or only the chart, to a .png or .svg
    #[arg(long, value_name = "DIR|PICTURE", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

impl FitCommand {
    pub fn execute(self) -> Result {
        self.threads.apply()?;
        let destination = Destination::open(
            self.out.as_deref(),
            &crate::Fit::file_names(),
            std::slice::from_ref(&self.log),
        )?;
        let log = ObservedLog::load(&self.log, &as_pairs(&self.column))?;
        let fit = with_bar_of("steps", |runner| log.fit(&self.status, runner))?;
        warn(fit.warnings());
        despite_closed_pipe(self.format.print(&fit.page(), |out| fit.write_json(out)))?;
        let is_a_folder = matches!(destination, Destination::Folder(_));
        destination.save(|folder| fit.add_to(folder), || fit.chart())?;
        if let Some(path) = &self.out
            && is_a_folder
            && fit.best().is_some()
        {
            tell(&format!(
                "wrote {}, which `run` and `advise` take",
                path.join("fitted.toml").display()
            ));
        }
        Ok(())
    }
}
