//! One chart, saved under a name that the user chose.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::report::Chart;

/// Every chart says within this many bytes that retrystorm drew it.
const MARK_WITHIN: u64 = 400;

/// The place of one PNG or SVG file. It replaces only a chart that retrystorm drew.
#[derive(Debug)]
pub struct Picture {
    path: PathBuf,
    is_png: bool,
}

impl Picture {
    /// `None` if `path` is a folder, or does not end in `.png` or `.svg`. It refuses a file that is no chart of ours.
    pub fn at(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        let ending = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let is_png = match ending.as_str() {
            _ if path.is_dir() => return Ok(None),
            "png" => true,
            "svg" => false,
            "jpg" | "jpeg" | "gif" | "webp" | "pdf" => {
                return Err(Error::new(format!(
                    "cannot write {}: a picture is a .png or an .svg",
                    path.display()
                )));
            }
            _ => return Ok(None),
        };
        let picture = Self {
            path: path.to_owned(),
            is_png,
        };
        picture.check()?;
        Ok(Some(picture))
    }

    /// Writes the chart aside and then moves it in, so that the file is never half-written.
    pub fn save(&self, chart: &Chart) -> Result {
        let bytes = if self.is_png {
            chart.png()?
        } else {
            chart.svg.clone().into_bytes()
        };
        self.check()?;
        let folder = self
            .path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let write = || {
            fs::create_dir_all(folder)?;
            let staging = TempDir::with_prefix_in(".retrystorm-", folder)?;
            let staged = staging.path().join("picture");
            fs::write(&staged, &bytes)?;
            fs::rename(&staged, &self.path)
        };
        write().map_err(Error::file("write", &self.path))
    }

    fn check(&self) -> Result {
        if self.path.symlink_metadata().is_err() {
            return Ok(());
        }
        let mut start = Vec::new();
        let read =
            File::open(&self.path).and_then(|file| file.take(MARK_WITHIN).read_to_end(&mut start));
        read.map_err(Error::file("read", &self.path))?;
        if Chart::begins(&start) {
            return Ok(());
        }
        Err(Error::new(format!(
            "{} is not a chart that retrystorm drew, so it was not replaced. Choose another name, or move that file",
            self.path.display()
        )))
    }
}
