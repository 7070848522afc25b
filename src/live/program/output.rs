//! What a program wrote to stdout and stderr.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use tempfile::SpooledTempFile;

/// A longer output is kept in a file that has no name, so that nothing is left behind by Ctrl-C.
const MOST_IN_MEMORY: usize = 256 * 1024;
/// How much is read in search of the last lines.
const TAIL_BYTES: u64 = 16 * 1024;
const TAIL_LINES: usize = 40;

/// The output of one trial.
pub(crate) struct ProgramOutput(SpooledTempFile);

impl ProgramOutput {
    pub(super) fn read(mut file: File) -> io::Result<Self> {
        let mut kept = SpooledTempFile::new(MOST_IN_MEMORY);
        file.rewind()?;
        io::copy(&mut file, &mut kept)?;
        Ok(Self(kept))
    }

    /// The last lines, indented, and whether they are all of it.
    pub fn tail(&mut self) -> io::Result<(String, bool)> {
        let skipped = self.0.seek(SeekFrom::End(0))?.saturating_sub(TAIL_BYTES);
        self.0.seek(SeekFrom::Start(skipped))?;
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        // A progress bar draws its line again after each carriage return.
        let lines = text
            .trim_end()
            .lines()
            .filter_map(|line| line.rsplit('\r').next());
        let lines = Vec::from_iter(lines);
        let shown = &lines[lines.len().saturating_sub(TAIL_LINES)..];
        let is_whole = skipped == 0 && shown.len() == lines.len();
        Ok((textwrap::indent(&shown.join("\n"), "    "), is_whole))
    }

    pub fn copy_to(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.0.rewind()?;
        io::copy(&mut self.0, out).map(drop)
    }

    /// The same lines under a heading, to end an error with. If they are not all of it, the rest is kept in a file.
    pub(super) fn for_an_error(mut self) -> io::Result<String> {
        let (tail, is_whole) = self.tail()?;
        Ok(match (tail.is_empty(), is_whole) {
            (true, _) => String::new(),
            (false, true) => format!("\n\nIts output:\n{tail}"),
            (false, false) => {
                let path = keep_in_a_log(|log| self.copy_to(log))?;
                let path = path.display();
                format!("\n\nThe end of its output (all of it is in {path}):\n{tail}")
            }
        })
    }
}

/// Returns the path of a new file in the system's temporary folder.
pub(crate) fn keep_in_a_log(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new()
        .prefix("retrystorm-program-")
        .suffix(".log")
        .tempfile()?;
    write(&mut file)?;
    Ok(file.keep()?.1)
}
