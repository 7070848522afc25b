//! The logs that a scenario replays. Each is read once, however many rows replay it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::attachments::Attachments;
use super::document::Document;
use crate::logs::{Columns, Extract, Log, Source, USUAL_UNITS, Wanted};
use crate::settings::{Checked, Under};
use crate::units::Unit;
use crate::workload::{LoggedCalls, Workload, WorkloadKind};

/// All that decides what is read from a log.
#[derive(Debug, PartialEq)]
struct LogRequest {
    file: String,
    columns: Columns,
    units: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct LogCache {
    /// Where the files are.
    folder: PathBuf,
    attachments: Attachments,
    read: Mutex<Vec<(LogRequest, Arc<LoggedCalls>)>>,
    /// Whether a log that cannot be read gives way to an empty one, rather than an error.
    pub may_lack_logs: bool,
}

impl LogCache {
    pub fn new(folder: PathBuf, attachments: Attachments) -> Self {
        Self {
            folder,
            attachments,
            read: Mutex::default(),
            may_lack_logs: false,
        }
    }

    /// Gives each `replay` of `document` its calls.
    pub fn load(&self, document: &mut Document) -> Checked {
        let mut units: Vec<String> = document
            .servers()
            .flat_map(|(_, server)| server.units_read())
            .collect();
        units.retain(|unit| unit != Unit::DEFAULT_NAME);
        units.sort();
        units.dedup();
        self.load_one(&mut document.workload, &units)
            .under(&["workload", "file"])?;
        for (name, group) in &mut document.background {
            self.load_one(group, &units)
                .under(&["background", name, "file"])?;
        }
        Ok(())
    }

    fn load_one(&self, workload: &mut Workload, units: &[String]) -> Checked {
        let WorkloadKind::Replay(replay) = &mut workload.pattern else {
            return Ok(());
        };
        let has_no_cost = |unit: &&String| !workload.cost.contains_key(*unit);
        let request = LogRequest {
            file: replay.file.clone(),
            columns: *replay.columns.clone(),
            units: units.iter().filter(has_no_cost).cloned().collect(),
        };
        let mut read = self.read.lock().expect("reading a log does not panic");
        if let Some((_, calls)) = read.iter().find(|(known, _)| *known == request) {
            replay.calls = Some(calls.clone());
            return Ok(());
        }
        let log = match self.source(&request.file).read(Wanted {
            columns: &request.columns,
            units: &request.units,
            answers: false,
        }) {
            Ok(log) => log,
            Err(_) if self.may_lack_logs => {
                Log::stand_in(request.units.clone(), workload.keys.0 as u32)
            }
            Err(message) => return Err(message.into()),
        };
        let calls = Arc::new(LoggedCalls::from_attempts(log));
        replay.calls = Some(calls.clone());
        read.push((request, calls));
        Ok(())
    }

    /// An extract of the log `file` for each way in which it has been read. Each also has the usual costs if
    /// the log does, in case a reader adds a limit that counts them.
    pub fn extracts_of(&self, file: &str) -> Vec<Extract> {
        let read = self.read.lock().expect("reading a log does not panic");
        let requests = read.iter().map(|(request, _)| request);
        let extract = |request: &LogRequest| {
            let read_with = |units: &[String]| {
                self.source(file).read(Wanted {
                    columns: &request.columns,
                    units,
                    answers: false,
                })
            };
            let mut more = request.units.clone();
            more.extend(USUAL_UNITS.map(String::from));
            more.sort();
            more.dedup();
            let log = read_with(&more).or_else(|_| read_with(&request.units));
            Some(Extract::of(log.ok()?, request.columns.clone(), false))
        };
        requests
            .filter(|request| request.file == file)
            .filter_map(extract)
            .collect()
    }

    fn source(&self, file: &str) -> Source {
        self.attachments.source(&self.folder, file)
    }
}
