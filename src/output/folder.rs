//! The `--out` folder. Files are written aside and moved in together, so none is ever half-written.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::report::Chart;

/// Staging folders in use. Holding the lock also keeps an interrupt from landing between two moves.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Files that are written aside, and moved into a folder together. Dropping it leaves that folder as it was.
#[derive(Debug)]
pub struct Folder {
    target: PathBuf,
    staging: TempDir,
    names: Vec<String>,
    /// The file that records a run, and all the others that may have come with it.
    stale: Vec<(&'static str, Vec<String>)>,
}

impl Folder {
    /// For a process that is about to end: removes what every `Folder` has written aside, and then does
    /// `exit` before anything more can be.
    pub fn abandon_all(exit: impl FnOnce()) {
        let staged = unfinished();
        for folder in staged.iter() {
            // There is no one left to tell of a failure.
            let _ = fs::remove_dir_all(folder);
        }
        exit();
    }

    /// Makes the folder if there is none, so that a bad path is refused before any work.
    pub fn open(target: impl AsRef<Path>) -> Result<Self> {
        let target = target.as_ref();
        let failed = Error::file("write to the folder", target);
        let mut staged = unfinished();
        fs::create_dir_all(target).map_err(&failed)?;
        let staging = TempDir::with_prefix_in(".retrystorm-", target).map_err(&failed)?;
        staged.push(staging.path().to_owned());
        Ok(Self {
            target: target.to_owned(),
            staging,
            names: Vec::new(),
            stale: Vec::new(),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.target
    }

    /// A new file, which the caller flushes.
    pub fn create(&mut self, name: &str) -> Result<BufWriter<File>> {
        let _staged = unfinished();
        self.names.push(name.to_owned());
        File::create(self.staging.path().join(name))
            .map(BufWriter::new)
            .map_err(Error::file("write", &self.target.join(name)))
    }

    /// A new file with these bytes.
    pub fn write(&mut self, name: &str, bytes: &[u8]) -> Result {
        let _staged = unfinished();
        self.names.push(name.to_owned());
        fs::write(self.staging.path().join(name), bytes)
            .map_err(Error::file("write", &self.target.join(name)))
    }

    /// When this folder's `record` replaces a different one, the `companions` of that one go too.
    pub(super) fn supersede(&mut self, record: &'static str, companions: Vec<String>) {
        self.stale.push((record, companions));
    }

    pub(super) fn write_charts(&mut self, charts: &[Chart]) -> Result {
        let images: Vec<_> = charts.par_iter().map(Chart::png).collect::<Result<_>>()?;
        for (chart, png) in charts.iter().zip(images) {
            self.write(&format!("{}.svg", chart.name), chart.svg.as_bytes())?;
            self.write(&format!("{}.png", chart.name), &png)?;
        }
        Ok(())
    }

    /// Moves the files in. They replace those of the same names, and whatever else an earlier run of the
    /// same command wrote.
    pub fn commit(self) -> Result {
        // Other processes wait their turn. Not every system can lock a folder, and there they do not.
        let turn = File::open(&self.target);
        let _ = turn.as_ref().map(File::lock);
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
        self.remove_stale()?;
        self.names.iter().try_for_each(|name| {
            let path = self.target.join(name);
            fs::rename(self.staging.path().join(name), &path).map_err(Error::file("write", &path))
        })
    }

    fn remove_stale(&self) -> Result {
        for (record, companions) in &self.stale {
            let earlier = self.target.join(record);
            if !earlier.is_file() || have_same_bytes(&earlier, &self.staging.path().join(record)) {
                continue;
            }
            for name in companions.iter().filter(|name| !self.names.contains(name)) {
                let path = self.target.join(name);
                if path.is_file() {
                    fs::remove_file(&path).map_err(Error::file("remove", &path))?;
                }
            }
        }
        Ok(())
    }
}

/// A result can be too large to hold, so the two are compared as they are read.
fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let (Ok(one), Ok(other)) = (File::open(one), File::open(other)) else {
        return false;
    };
    let bytes = |file| BufReader::new(file).bytes().map_while(io::Result::ok);
    bytes(one).eq(bytes(other))
}

impl Drop for Folder {
    fn drop(&mut self) {
        unfinished().retain(|folder| folder != self.staging.path());
    }
}
