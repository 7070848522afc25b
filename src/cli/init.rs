use std::path::PathBuf;

use clap::Args;

use super::new_file::NewScenarioFile;
use crate::Preset;
use crate::error::{Error, Result};

/// Editors with TOML support follow this line to the schema.
const SCHEMA_LINE: &str = "#:schema ./retrystorm.schema.json\n\
    # For completion in your editor: retrystorm schema > retrystorm.schema.json\n\n";

#[derive(Args)]
pub(super) struct Init {
    /// The file to write. One that exists is left alone
    #[arg(default_value = "scenario.toml")]
    file: PathBuf,
    /// Copy this shipped scenario instead
    #[arg(long, value_name = "SCENARIO")]
    from: Option<String>,
}

impl Init {
    pub fn execute(self) -> Result {
        let text = match &self.from {
            None => include_str!("starter.toml"),
            Some(name) => {
                Preset::find(&Preset::scenarios(), "scenario", name)
                    .map_err(Error::new)?
                    .text
            }
        };
        NewScenarioFile::new(&self.file)?.write(&[SCHEMA_LINE, text].concat())
    }
}
