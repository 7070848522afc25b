//! A scenario file that a command writes for the user to edit. It never replaces one.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::messages::tell;
use crate::error::{Error, Result};

pub(super) struct NewScenarioFile<'a>(&'a Path);

impl<'a> NewScenarioFile<'a> {
    /// Makes its folder, if that is missing.
    pub fn new(path: &'a Path) -> Result<Self> {
        if path.exists() {
            return Err(Error::new(format!(
                "{} already exists, and is left as it is; give another name",
                path.display()
            )));
        }
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(Error::file("write", path))?;
        }
        Ok(Self(path))
    }

    pub fn write(self, text: &str) -> Result {
        let written = File::create_new(self.0).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(Error::file("write", self.0))?;
        let file = self.0.display().to_string();
        let argument = shlex::try_quote(&file).unwrap_or_default();
        tell(&format!("wrote {file}; now try: retrystorm run {argument}"));
        Ok(())
    }
}
