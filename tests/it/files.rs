//! What is printed and written.

use std::io::Read;
use std::process::{Command, Stdio};

use crate::support::*;

fn names_in(folder: &std::path::Path) -> Vec<String> {
    let mut names: Vec<_> = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn the_herd_fits_a_terminal_and_writes_every_file() {
    let sandbox = Sandbox::new();
    let table = sandbox.ok("run herd --out o");
    assert!(table.lines().all(|line| line.chars().count() <= 100));
    assert!(table.contains("Floor   8.0 s") && table.contains("best is paced"));
    let charts = [
        "attempts",
        "calls",
        "comparison",
        "completed",
        "limits",
        "tradeoff",
    ]
    .map(|chart| [format!("{chart}.png"), format!("{chart}.svg")]);
    let mut expected = [
        charts.concat(),
        [
            ".retrystorm.json",
            "report.html",
            "report.md",
            "result.json",
            "summary.csv",
            "timeline.csv",
            "trials.csv",
        ]
        .map(String::from)
        .into(),
    ]
    .concat();
    expected.sort();
    assert_eq!(names_in(&sandbox.path().join("o")), expected);
    assert_eq!(sandbox.read("o/trials.csv").lines().count(), 1 + 5 * 200);
}

#[test]
fn the_library_saves_what_the_command_writes() {
    let sandbox = Sandbox::new();
    sandbox.ok("run herd --trials 5 --out command");
    let saved = sandbox.path().join("library/nested");
    shipped("herd", &["trials=5"]).save(&saved).unwrap();
    let written = sandbox.path().join("command");
    let mut names = names_in(&written);
    // A result does not keep its trials.
    names.retain(|name| name != "trials.csv");
    assert_eq!(names_in(&saved), names);
    for name in names.iter().filter(|name| !name.starts_with('.')) {
        let read = |folder: &std::path::Path| std::fs::read(folder.join(name)).unwrap();
        assert!(read(&saved) == read(&written), "{name}");
    }
}

#[test]
fn a_failed_save_leaves_the_folder_as_it_was() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path().join("report.html")).unwrap();
    let error = shipped("herd", &["trials=2"])
        .save(sandbox.path())
        .unwrap_err();
    assert!(error.to_string().contains("report.html"), "{error}");
    assert_eq!(names_in(sandbox.path()), ["report.html"]);
}

#[test]
fn names_stay_text() {
    let name = "=<b>&\"|../x*";
    let sandbox = Sandbox::with(&format!(
        "name = '{name}'\ntrials = 2\nworkload.calls = 3\n[policy.'{name}']\nattempts = 1"
    ));
    sandbox.ok("run s.toml --out o");
    assert_eq!(names_in(sandbox.path()), ["o", "s.toml"]);
    for chart in names_in(&sandbox.path().join("o"))
        .iter()
        .filter(|file| file.ends_with(".svg"))
    {
        let svg = sandbox.read(&format!("o/{chart}"));
        assert!(
            roxmltree::Document::parse(&svg)
                .unwrap()
                .descendants()
                .any(|node| node.text() == Some(name)),
            "{chart}"
        );
    }
    assert!(!sandbox.read("o/report.html").contains("<b>"));
    assert!(
        sandbox
            .read("o/report.md")
            .contains(r#"| \=&lt;b>&amp;"\|../x\* |"#)
    );
    assert!(
        ["summary", "trials"]
            .iter()
            .all(|file| sandbox.read(&format!("o/{file}.csv")).contains("\n\"'=<b>"))
    );
}

#[test]
fn a_failed_run_leaves_earlier_files_whole() {
    let sandbox = Sandbox::new();
    sandbox.ok("run --trials 2 --policy paced --out o");
    let state = || {
        (
            names_in(&sandbox.path().join("o")),
            sandbox.read("o/trials.csv"),
            sandbox.read("o/result.json"),
        )
    };
    let before = state();
    sandbox.refuses(
        "run --policy no-jitter --set max_trial_attempts=200 --out o",
        &["limit of 200 attempts"],
    );
    assert_eq!(state(), before);
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_nothing_half_written() {
    let sandbox = Sandbox::new();
    let mut command = Command::new(env!("CARGO_BIN_EXE_retrystorm"));
    let mut child = command
        .current_dir(sandbox.path())
        .args(["run", "--trials", "5000000", "--threads", "1", "--out", "o"])
        .spawn()
        .unwrap();
    while std::fs::read_dir(sandbox.path().join("o"))
        .map_or(true, |mut entries| entries.next().is_none())
    {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(names_in(&sandbox.path().join("o")).is_empty());
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_retrystorm"));
    let mut child = command
        .args(["trace", "consul", "--policy", "windowed"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &b""[..])
    );
}

#[test]
fn init_writes_a_scenario_that_runs_and_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.ok("init s.toml");
    assert_eq!(
        sandbox.json("run s.toml --trials 2")["warnings"],
        serde_json::json!([])
    );
    sandbox.refuses("init s.toml", &["already exists"]);
    assert!(sandbox.ok("completions bash").contains("--tipping-point"));
}

#[test]
fn a_trace_agrees_with_its_line_of_trials_csv() {
    for flags in [
        "herd --policy retry-after",
        "nested-retries --policy every-layer",
        "spike --policy immediate",
    ] {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("run {flags} --trials 4 --out o"));
        let records = |text: String| {
            csv::Reader::from_reader(text.as_bytes())
                .deserialize()
                .map(Result::unwrap)
                .collect::<Vec<std::collections::HashMap<String, String>>>()
        };
        let (trial, trace) = (
            &records(sandbox.read("o/trials.csv"))[3],
            records(sandbox.ok(&format!("trace {flags} --trial 3 --format csv"))),
        );
        let count = |event: &str, answer: &str| {
            trace
                .iter()
                .filter(|line| line["event"] == event && line["answer"].starts_with(answer))
                .count()
                .to_string()
        };
        let counts = [
            count("attempt", ""),
            count("attempt", "429"),
            count("attempt", "timeout"),
            count("call", "gave up"),
        ];
        assert_eq!(
            counts,
            ["attempts", "rejected", "timeouts", "gave_up"].map(|metric| trial[metric].clone())
        );
        // A trace has the exact time, and a result rounds timing noise away.
        let exact: f64 = trace.last().unwrap()["time_s"].parse().unwrap();
        let reported: f64 = trial["completion_s"].parse().unwrap();
        assert!([exact, (exact * 1e3).round() / 1e3].contains(&reported));
    }
}
