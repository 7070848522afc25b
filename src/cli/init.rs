use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::messages::tell;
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
        if self.file.exists() {
            return Err(Error::new(format!(
                "{} already exists, and is left as it is; give another name",
                self.file.display()
            )));
        }
        let written = File::create_new(&self.file)
            .and_then(|mut file| file.write_all([SCHEMA_LINE, text].concat().as_bytes()));
        written.map_err(Error::file("write", &self.file))?;
        let file = self.file.display().to_string();
        let argument = shlex::try_quote(&file).unwrap_or_default();
        tell(&format!("wrote {file}; now try: retrystorm run {argument}"));
        Ok(())
    }
}
