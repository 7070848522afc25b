//! A log of attempts and their answers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::logs::{Columns, Extract, Log, Source, USUAL_UNITS, Wanted};
use crate::scenario::with_advice_on_columns;
use crate::settings::read;

/// The table that `ROLE=NAME` pairs describe.
pub(super) fn table_of<'a>(columns: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    let mut table = json!({});
    for (role, name) in columns {
        match role.split_once('.') {
            Some((block @ ("cost" | "where"), key)) if !table[block].is_string() => {
                table[block][key] = name.into()
            }
            _ if role == "one_call_a_row" => {
                table[role] = name.parse::<bool>().map_or(name.into(), Value::from)
            }
            _ => table[role] = name.into(),
        }
    }
    table
}

/// A log of real attempts, to set beside a prediction or to fit a limit to: CSV, JSON or an access log.
#[derive(Debug)]
pub struct ObservedLog {
    pub(crate) name: String,
    pub(crate) columns: IndexMap<String, String>,
    pub(crate) log: Log,
    /// `None` if it is in memory.
    pub(crate) path: Option<PathBuf>,
}

impl ObservedLog {
    /// Reads a file. Each of `columns` is a role, such as `call`, and the name of its column.
    pub fn load(path: impl AsRef<Path>, columns: &[(&str, &str)]) -> Result<Self> {
        let path = path.as_ref();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::read(&name, &Source::File(path.to_owned()), columns)
    }

    /// The same for a log in memory.
    pub fn from_bytes(
        name: &str,
        bytes: impl Into<Arc<[u8]>>,
        columns: &[(&str, &str)],
    ) -> Result<Self> {
        let source = Source::Memory {
            name: name.to_owned(),
            bytes: bytes.into(),
        };
        Self::read(name, &source, columns)
    }

    fn read(name: &str, source: &Source, columns: &[(&str, &str)]) -> Result<Self> {
        let given = columns
            .iter()
            .map(|(role, name)| ((*role).into(), (*name).into()))
            .collect();
        let (log, _) = read_answers(source, columns)?;
        if !log.has_statuses {
            return Err(Error::new(format!(
                "{} has no column of statuses among {}; name it with --column status=NAME",
                source.label(),
                log.reading.all_columns
            )));
        }
        Ok(Self {
            name: name.to_owned(),
            columns: given,
            log,
            path: match source {
                Source::File(path) => Some(path.clone()),
                Source::Memory { .. } | Source::Withheld(_) => None,
            },
        })
    }
}

impl ObservedLog {
    /// A file that [`Self::from_bytes`] reads as it does these `bytes`, and that holds nothing else of them.
    pub(crate) fn extract(
        name: &str,
        bytes: Arc<[u8]>,
        columns: &[(&str, &str)],
    ) -> Result<Vec<u8>> {
        let name = name.to_owned();
        let (log, columns) = read_answers(&Source::Memory { name, bytes }, columns)?;
        Ok(Extract::file_of(vec![Extract::of(log, columns, true)]))
    }
}

fn read_answers(source: &Source, columns: &[(&str, &str)]) -> Result<(Log, Columns)> {
    let columns = read(&table_of(columns.iter().copied()))
        .map_err(|problem| Error::new(format!("--column {}", with_advice_on_columns(problem))))?;
    let wanted = Wanted {
        columns: &columns,
        units: &USUAL_UNITS.map(String::from),
        answers: true,
    };
    Ok((source.read(wanted).map_err(Error::new)?, columns))
}
