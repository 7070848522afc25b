//! What the page asks of the engine.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::description::PageChange;
use crate::error::{Error, ErrorKind, Result};
use crate::scenario::{LARGEST_FILES, Packed};

const LARGEST_TEXT: usize = 1 << 20;
/// Room for the files in base64, and for the scenario and a pinned one.
pub(super) const LARGEST_REQUEST: usize = LARGEST_FILES / 3 * 4 + 4 * LARGEST_TEXT;

#[derive(Deserialize)]
pub(super) struct Request {
    pub scenario: PackedAsJson,
    pub question: Question,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PackedAsJson {
    name: String,
    text: String,
    /// In base64.
    #[serde(default)]
    files: IndexMap<String, String>,
}

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "kebab-case")]
pub(super) enum Question {
    /// The text after these rewrites, and the controls for it.
    Describe {
        rewrites: Vec<PageChange>,
    },
    Run(RunOptions),
    /// The charts of a finished run, drawn again. `saved` is what that run answered with.
    Charts {
        saved: String,
        options: DrawingOptions,
    },
    Storm {
        policies: Vec<String>,
        point: usize,
        trial: u64,
    },
    /// With no `policy`, for every layer's; with `server`, for the server's side.
    Advise {
        policy: Option<String>,
        #[serde(default)]
        server: bool,
    },
    Export {
        policy: String,
        target: String,
    },
    /// `columns` are pairs of a role and a name.
    Fit {
        file: String,
        columns: Vec<(String, String)>,
    },
    /// A scenario from the traces and configs among the files.
    Import,
    /// The scenario as a link may carry it.
    Share,
    /// The same for a log that is being fitted.
    ShareLog {
        file: String,
        columns: Vec<(String, String)>,
    },
    /// A file that `run --out` writes, by its name. Without `saved`, the scenario runs first.
    Save {
        file: SavedFile,
        saved: Option<String>,
    },
}

#[derive(Deserialize)]
pub(super) struct RunOptions {
    /// Of the charts, in pixels.
    pub width: u32,
    /// For an early look at a long run: the share of its trials to run.
    pub share_of_trials: Option<f64>,
    /// The text of another scenario, to list the settings in which this one differs.
    pub pinned: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct DrawingOptions {
    /// The name of the only chart to draw.
    pub chart: Option<String>,
    pub title: Option<String>,
    pub width: u32,
    pub height: Option<u32>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum SavedFile {
    #[serde(rename = "report.html")]
    Report,
    #[serde(rename = "result.json")]
    Result,
    #[serde(rename = "summary.csv")]
    Summary,
}

impl Request {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > LARGEST_REQUEST {
            return Err(too_large(&format!("{} MiB for files", LARGEST_FILES >> 20)));
        }
        serde_json::from_slice(bytes)
            .map_err(|error| Error::new(format!("the page's request cannot be read: {error}")))
    }
}

impl PackedAsJson {
    pub fn of(packed: &Packed) -> Self {
        let encoded =
            |(name, bytes): (&String, &Arc<[u8]>)| (name.clone(), BASE64_STANDARD.encode(bytes));
        Self {
            name: packed.name.clone(),
            text: packed.text.clone(),
            files: packed.files.iter().map(encoded).collect(),
        }
    }

    pub fn decode(self) -> Result<Packed> {
        if self.text.len() > LARGEST_TEXT {
            return Err(too_large("1 MiB for a scenario"));
        }
        let mut files = IndexMap::new();
        for (name, encoded) in self.files {
            let bytes = BASE64_STANDARD
                .decode(encoded)
                .map_err(|error| Error::new(format!("{name} is damaged: {error}")))?;
            files.insert(name, bytes.into());
        }
        Ok(Packed {
            name: self.name,
            text: self.text,
            files,
        })
    }
}

fn too_large(limit: &str) -> Error {
    Error::of_kind(
        ErrorKind::TooLarge,
        format!("this is past the playground's limit of {limit}"),
    )
}
