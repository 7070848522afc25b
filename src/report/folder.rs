//! The `--out` folder. Files are written aside and moved in together, so none is ever half-written.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use tempfile::TempDir;

use super::charts::Chart;
use crate::error::{Error, Result};

/// Staging folders in use. Holding the lock also keeps an interrupt from landing between two moves.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes what has been staged, and then does `exit` before anything more can be.
pub(crate) fn abandon_unfinished(exit: impl FnOnce()) {
    let staged = unfinished();
    staged
        .iter()
        .for_each(|folder| drop(fs::remove_dir_all(folder)));
    exit();
}

pub(crate) struct Folder {
    target: PathBuf,
    staging: TempDir,
    names: Vec<String>,
}

impl Folder {
    pub fn open(target: &Path) -> Result<Self> {
        let failed = Error::file("write to the folder", target);
        let mut staged = unfinished();
        fs::create_dir_all(target).map_err(&failed)?;
        let staging = TempDir::with_prefix_in(".retrystorm-", target).map_err(&failed)?;
        staged.push(staging.path().to_owned());
        Ok(Self {
            target: target.to_owned(),
            staging,
            names: Vec::new(),
        })
    }

    /// The caller flushes it.
    pub fn create(&mut self, name: &str) -> Result<BufWriter<File>> {
        let _staged = unfinished();
        self.names.push(name.to_owned());
        File::create(self.staging.path().join(name))
            .map(BufWriter::new)
            .map_err(Error::file("write", &self.target.join(name)))
    }

    pub fn write(&mut self, name: &str, bytes: &[u8]) -> Result {
        let _staged = unfinished();
        self.names.push(name.to_owned());
        fs::write(self.staging.path().join(name), bytes)
            .map_err(Error::file("write", &self.target.join(name)))
    }

    pub(super) fn write_charts(&mut self, charts: &[Chart]) -> Result {
        let images: Vec<_> = charts.par_iter().map(Chart::png).collect::<Result<_>>()?;
        for (chart, png) in charts.iter().zip(images) {
            self.write(&format!("{}.svg", chart.name), chart.svg.as_bytes())?;
            self.write(&format!("{}.png", chart.name), &png)?;
        }
        Ok(())
    }

    pub fn commit(self) -> Result {
        let _staged = unfinished();
        if let Some(blocked) = self
            .names
            .iter()
            .map(|name| self.target.join(name))
            .find(|path| path.is_dir())
        {
            return Err(Error::new(format!(
                "cannot write {}: it is a folder",
                blocked.display()
            )));
        }
        self.names.iter().try_for_each(|name| {
            let path = self.target.join(name);
            fs::rename(self.staging.path().join(name), &path).map_err(Error::file("write", &path))
        })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        unfinished().retain(|folder| folder != self.staging.path());
    }
}
