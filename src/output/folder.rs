//! The `--out` folder. Files are written aside and moved in together, so none is ever half-written.
//!
//! A file is replaced or deleted only if the folder's [`Manifest`] says that we wrote it, it has not changed
//! since, and it is not an input.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use tempfile::TempDir;

use super::manifest::{Fingerprint, Manifest, Occupant};
use crate::error::{Error, Result};
use crate::report::Chart;
use crate::scenario::resolved;

/// Staging folders in use. Holding the lock also keeps an interrupt from landing between two moves.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Files that are written aside, and moved into a folder together. Dropping it leaves that folder as it was.
///
/// It replaces only files that retrystorm wrote there and that no one has changed since.
#[derive(Debug)]
pub struct Folder {
    target: PathBuf,
    staging: TempDir,
    names: Vec<String>,
    /// Files of an earlier run to delete, if this run does not write them again.
    outdated: Vec<String>,
    inputs: Vec<PathBuf>,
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
            outdated: Vec::new(),
            inputs: Vec::new(),
        })
    }

    /// These files are inputs, so they are never replaced or deleted.
    pub fn protect(&mut self, inputs: &[PathBuf]) {
        self.inputs.extend(inputs.iter().map(|file| resolved(file)));
    }

    /// Refuses now what [`Self::commit`] would refuse later, if it had files of these names.
    pub fn check(&self, names: &[String]) -> Result {
        self.check_against(&Manifest::of(&self.target), names)
    }

    /// Whether the file of this `name` in the folder is the one at `path`.
    pub fn is_same_file(&self, name: &str, path: &Path) -> bool {
        resolved(&self.target.join(name)) == resolved(path)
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

    /// Whatever an earlier run wrote under these names goes, so that the folder does not mix two runs.
    pub(super) fn replace_earlier(&mut self, names: Vec<String>) {
        self.outdated.extend(names);
    }

    /// Whether the new file of this `name` has the same bytes as the one that it replaces.
    pub(super) fn is_unchanged(&self, name: &str) -> bool {
        let [old, new] = [&self.target, self.staging.path()]
            .map(|folder| Fingerprint::of(&folder.join(name)).ok());
        old.is_some() && old == new
    }

    pub(super) fn write_charts(&mut self, charts: &[Chart]) -> Result {
        let images: Vec<_> = charts.par_iter().map(Chart::png).collect::<Result<_>>()?;
        for (chart, png) in charts.iter().zip(images) {
            self.write(&format!("{}.svg", chart.name), chart.svg.as_bytes())?;
            self.write(&format!("{}.png", chart.name), &png)?;
        }
        Ok(())
    }

    /// Moves the files in, and deletes what else an earlier run of the same command wrote.
    ///
    /// It changes nothing if one of them would replace an input, or a file that retrystorm did not write.
    pub fn commit(self) -> Result {
        let _turn = take_turn(&self.target);
        let _staged = unfinished();
        let mut manifest = Manifest::of(&self.target);
        self.check_against(&manifest, &self.names)?;
        for name in &self.outdated {
            let is_ours = || manifest.occupant(&self.target, name) == Occupant::Ours;
            if !self.names.contains(name) && !self.is_an_input(name) && is_ours() {
                let path = self.target.join(name);
                fs::remove_file(&path).map_err(Error::file("remove", &path))?;
                manifest.files.remove(name);
            }
        }
        for name in &self.names {
            let (staged, path) = (self.staging.path().join(name), self.target.join(name));
            let moved = Fingerprint::of(&staged).and_then(|fingerprint| {
                manifest.files.insert(name.clone(), fingerprint);
                fs::rename(staged, &path)
            });
            moved.map_err(Error::file("write", &path))?;
        }
        self.save(&manifest)
    }

    /// Lists as ours a file that was written straight into the folder, such as a log that people follow as it grows.
    pub fn adopt(&self, name: &str) -> Result {
        let _turn = take_turn(&self.target);
        let path = self.target.join(name);
        let fingerprint = Fingerprint::of(&path).map_err(Error::file("read", &path))?;
        let mut manifest = Manifest::of(&self.target);
        manifest.files.insert(name.to_owned(), fingerprint);
        self.save(&manifest)
    }

    fn save(&self, manifest: &Manifest) -> Result {
        let [path, staged] =
            [&self.target, self.staging.path()].map(|folder| folder.join(Manifest::NAME));
        fs::write(&staged, manifest.to_json())
            .and_then(|()| fs::rename(&staged, &path))
            .map_err(Error::file("write", &path))
    }

    fn check_against(&self, manifest: &Manifest, names: &[String]) -> Result {
        for name in names {
            let why = match manifest.occupant(&self.target, name) {
                Occupant::Nothing => continue,
                _ if self.is_an_input(name) => "is one of this command's inputs",
                Occupant::Ours => continue,
                Occupant::Edited => "has changed since retrystorm wrote it",
                Occupant::SomeoneElses => {
                    "is not listed in .retrystorm.json as a file that retrystorm wrote"
                }
            };
            return Err(Error::new(format!(
                "{} {why}, and the output could replace it; nothing was written. \
                 Choose another folder, or move that file",
                self.target.join(name).display()
            )));
        }
        Ok(())
    }

    fn is_an_input(&self, name: &str) -> bool {
        self.inputs.contains(&resolved(&self.target.join(name)))
    }
}

/// Other processes wait until the returned file is dropped. Not every system can lock a folder, and there they do not.
fn take_turn(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|file| file.lock().is_ok())
}

impl Drop for Folder {
    fn drop(&mut self) {
        unfinished().retain(|folder| folder != self.staging.path());
    }
}
