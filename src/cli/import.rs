use std::path::{Path, PathBuf};

use clap::Args;

use super::messages::warn;
use super::new_file::NewScenarioFile;
use super::output::{PageFormat, despite_closed_pipe, print_text};
use super::progress::with_bar;
use crate::error::Result;
use crate::{ImportOptions, ImportedSystem};

#[derive(Args)]
#[command(
    after_help = "Example:\n  retrystorm import traces.json mesh.yaml --out system.toml\n  retrystorm run system.toml"
)]
pub(super) struct Import {
    /// Traces in OpenTelemetry's JSON or Jaeger's, and configs of Istio, Envoy, the Gateway API, gRPC, Spring or Kubernetes
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write the scenario to this new file, and print how it compares with the traces [default: print the scenario]
    #[arg(long, value_name = "FILE.toml")]
    out: Option<PathBuf>,
    /// Model only this service and those that it depends on
    #[arg(long, value_name = "SERVICE")]
    entry: Option<String>,
    /// The share of requests that were traced, such as 1% [default: all, listed as a guess]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    sampled: Option<f64>,
}

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    let (number, whole) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |number| (number, 100.0));
    let number: f64 = number
        .trim()
        .parse()
        .map_err(|_| "expected a share, such as 1% or 0.01")?;
    Ok(number / whole)
}

impl Import {
    pub fn execute(self) -> Result {
        let file = self.out.as_deref().map(NewScenarioFile::new).transpose()?;
        let options = ImportOptions {
            folder: self
                .out
                .as_deref()
                .and_then(Path::parent)
                .unwrap_or(Path::new(""))
                .to_owned(),
            entry: self.entry,
            sampled: self.sampled,
        };
        let imported = with_bar(|runner| ImportedSystem::new(&self.files, &options, runner))?;
        warn(&imported.warnings);
        let Some(file) = file else {
            return print_text(imported.text);
        };
        despite_closed_pipe(PageFormat::Table.print(&imported.page()))?;
        file.write(&imported.text)
    }
}
