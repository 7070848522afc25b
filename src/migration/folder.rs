//! Output folders from releases that kept no list of the files that they wrote.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Every mark below is within this many bytes of the start of its file.
const HEAD_BYTES: u64 = 64 << 10;
/// A command wrote its text files within moments of its main file. One that is newer has been edited.
const SAME_COMMAND: Duration = Duration::from_secs(2);

const RESULT: &str = "\"format\": 1,\n  \"version\": \"";
const CHART: &str = "role=\"img\" aria-label=";

/// Data files, each with a text that only ours holds.
const MARKED: [(&str, &str); 11] = [
    ("result.json", RESULT),
    ("tune.json", RESULT),
    ("advice.json", "\"current\": {\n    \"actions\": ["),
    ("fit.json", "\"rejection_statuses\": ["),
    ("summary.csv", ",metric,n,mean,sd,ci95_low,"),
    ("trials.csv", ",trial,calls,succeeded,gave_up,"),
    ("timeline.csv", ",trial,from_s,to_s,calls,"),
    ("attempts.csv", "time,client,call,status,reason,elapsed_s"),
    ("report.html", "<!DOCTYPE html><html class=\""),
    ("explain.md", "](waits.svg)"),
    ("fit.md", "# The limit behind "),
];

/// Files that people edit. Each is ours if its main file is ours, was written with it, and holds this text.
const COMPANIONS: [(&str, &str, &str); 10] = [
    ("report.md", "result.json", RESULT),
    ("tune.md", "tune.json", RESULT),
    ("fitted.toml", "fit.json", "\"outcome\": \"explained\""),
    ("advice.md", "advice.json", "\"outcome\": "),
    ("advised.toml", "advice.json", "\"advised\": {"),
    ("policy.py", "advice.json", "\"target\": \"python\""),
    ("policy.ts", "advice.json", "\"target\": \"typescript\""),
    ("service-config.json", "advice.json", "\"target\": \"grpc\""),
    ("envoy.yaml", "advice.json", "\"target\": \"envoy\""),
    (
        "virtual-service.yaml",
        "advice.json",
        "\"target\": \"istio\"",
    ),
];

/// The names of the files in `folder` that such a release wrote, judged by their contents.
pub(crate) fn files_of_earlier_release(folder: &Path) -> Vec<String> {
    let holds = |name: &str, mark: &str| head_of(&folder.join(name)).contains(mark);
    let marked = MARKED.iter().filter(|(name, mark)| holds(name, mark));
    let mut ours: Vec<String> = marked.map(|(name, _)| (*name).to_owned()).collect();
    if ours.is_empty() {
        return ours;
    }
    for (name, main, mark) in COMPANIONS {
        let is_unedited = match (modified(&folder.join(name)), modified(&folder.join(main))) {
            (Some(own), Some(of_main)) => own <= of_main + SAME_COMMAND,
            _ => false,
        };
        if is_unedited && ours.iter().any(|known| known == main) && holds(main, mark) {
            ours.push(name.to_owned());
        }
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(chart) = name.strip_suffix(".svg").filter(|_| holds(&name, CHART)) {
            ours.extend([format!("{chart}.svg"), format!("{chart}.png")]);
        }
    }
    ours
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
