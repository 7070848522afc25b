//! The list of the files that we wrote into a folder. Only those may be replaced or deleted.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use flate2::CrcReader;
use serde::{Deserialize, Serialize};

use crate::migration::files_of_earlier_release;

/// Enough to notice that a file was edited or replaced. It is no defence against forgery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    bytes: u64,
    crc32: u32,
}

impl Fingerprint {
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut reader = CrcReader::new(File::open(path)?);
        let bytes = io::copy(&mut reader, &mut io::sink())?;
        Ok(Self {
            bytes,
            crc32: reader.crc().sum(),
        })
    }
}

/// What is in a folder under one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occupant {
    Nothing,
    /// A file that is still as we wrote it.
    Ours,
    /// A file that we wrote, and that has changed since.
    Edited,
    SomeoneElses,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub files: BTreeMap<String, Fingerprint>,
}

impl Manifest {
    pub const NAME: &str = ".retrystorm.json";

    /// A damaged manifest lists nothing, so that nothing is replaced.
    pub fn of(folder: &Path) -> Self {
        if let Ok(json) = fs::read(folder.join(Self::NAME)) {
            return serde_json::from_slice(&json).unwrap_or_default();
        }
        let entry = |name: String| Some((name.clone(), Fingerprint::of(&folder.join(name)).ok()?));
        let names = files_of_earlier_release(folder).into_iter();
        Self {
            files: names.filter_map(entry).collect(),
        }
    }

    pub fn occupant(&self, folder: &Path, name: &str) -> Occupant {
        let path = folder.join(name);
        match (path.symlink_metadata(), self.files.get(name)) {
            (Err(_), _) => Occupant::Nothing,
            (Ok(found), Some(written)) if found.is_file() => {
                if Fingerprint::of(&path).is_ok_and(|now| now == *written) {
                    Occupant::Ours
                } else {
                    Occupant::Edited
                }
            }
            _ => Occupant::SomeoneElses,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it holds only names and numbers") + "\n"
    }
}
