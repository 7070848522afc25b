//! Output folders from releases that kept no list of the files that they wrote.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Every mark below is within this many bytes of the start of its file.
const HEAD_BYTES: u64 = 64 << 10;
/// A command wrote its other files within this time of its main one.
const SAME_COMMAND: Duration = Duration::from_secs(10);
/// A small file is written in one go, so one that was modified later than this after it was created has been edited.
const ONE_WRITE: Duration = Duration::from_millis(20);

const RESULT: &str = "{\n  \"format\": 1,\n  \"version\": \"";
const CHART: &str = "role=\"img\" aria-label=";

/// Each command's main file, with a text that only ours holds.
const MAIN_FILES: [(&str, &str); 6] = [
    ("result.json", RESULT),
    ("tune.json", RESULT),
    ("advice.json", "\",\n  \"current\": {\n    \"actions\": ["),
    ("fit.json", "\",\n  \"rejection_statuses\": ["),
    ("attempts.csv", "time,client,call,status,reason,elapsed_s"),
    ("explain.md", "](waits.svg)"),
];

/// The other files: each one's name, its main file, and a text that it holds.
const COMPANIONS: [(&str, &str, &str); 10] = [
    ("summary.csv", "result.json", ",metric,n,mean,sd,ci95_low,"),
    (
        "trials.csv",
        "result.json",
        ",trial,calls,succeeded,gave_up,",
    ),
    ("timeline.csv", "result.json", ",trial,from_s,to_s,calls,"),
    (
        "report.html",
        "result.json",
        "<!DOCTYPE html><html class=\"",
    ),
    ("report.md", "result.json", "\n- **"),
    ("tune.md", "tune.json", "]("),
    ("fit.md", "fit.json", "# The limit behind "),
    ("fitted.toml", "fit.json", "name = \"fitted to "),
    ("advice.md", "advice.json", "# Advice for "),
    ("advised.toml", "advice.json", "[policy.advised]"),
];

/// Each of these is ours if `advice.md` quotes the whole of it.
const CODE: [&str; 5] = [
    "policy.py",
    "policy.ts",
    "service-config.json",
    "envoy.yaml",
    "virtual-service.yaml",
];

/// The names of the files in `folder` that such a release wrote and no one has edited, judged by their contents
/// and their times.
pub(crate) fn files_of_earlier_release(folder: &Path) -> Vec<String> {
    let head = |name: &str| head_of(&folder.join(name));
    // This release gives every JSON file a `format`, and keeps a list.
    let is_old =
        |name: &str| head(name).starts_with(RESULT) || !head(name).starts_with("{\n  \"format\"");
    let mains = MAIN_FILES
        .iter()
        .filter(|(name, mark)| head(name).contains(mark) && is_old(name));
    let mains: Vec<&str> = mains.map(|(name, _)| *name).collect();
    let came_with = |name: &str, main: &str| {
        mains.contains(&main) && is_unedited(&folder.join(name), &folder.join(main))
    };
    let mut ours: Vec<String> = mains.iter().map(|name| (*name).to_owned()).collect();
    for (name, main, mark) in COMPANIONS {
        if came_with(name, main) && head(name).contains(mark) {
            ours.push(name.to_owned());
        }
    }
    for name in CODE {
        let code = head(name);
        if mains.contains(&"advice.json")
            && !code.is_empty()
            && head("advice.md").contains(&format!("\n{code}```"))
        {
            ours.push(name.to_owned());
        }
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(chart) = name.strip_suffix(".svg")
            && mains.iter().any(|main| came_with(&name, main))
            && head(&name).contains(CHART)
        {
            ours.extend([format!("{chart}.svg"), format!("{chart}.png")]);
        }
    }
    ours
}

fn is_unedited(file: &Path, main: &Path) -> bool {
    let (Some(own), Some(of_main)) = (modified(file), modified(main)) else {
        return false;
    };
    // A CSV file is written a line at a time, and not every system knows when a file was created.
    let is_written_in_one_go = file.extension().is_some_and(|ending| ending != "csv");
    let created = file.metadata().and_then(|file| file.created());
    let was_reopened =
        is_written_in_one_go && created.is_ok_and(|created| own > created + ONE_WRITE);
    own <= of_main + SAME_COMMAND && !was_reopened
}

/// Empty if there is no such file.
fn head_of(path: &Path) -> String {
    let mut head = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    }
    String::from_utf8_lossy(&head).into_owned()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
