//! Saved results: moved, edited, and written over.

use retrystorm::{Format, Results};
use serde_json::{Value, json};

use crate::support::Sandbox;

const REPLAY: &str = "
    trials = 2
    compare = ['retry-after', 'paced']
    workload = { kind = 'replay', file = 'calls.csv', keys = 2 }
    server.limit.t = { unit = 'tokens', burst = 10, rate = '10/s' }
    vary.'server.limit.t.burst' = [10, 20]";
const CALLS: &str =
    "time,client,call,status,tokens\n0.1,a,1,200,6\n0.2,b,2,429,6\n1.3,b,2,200,6\n2.5,c,3,200,6\n";

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(sandbox.path().join(folder)).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_replay_is_reported_and_merged_after_its_log_has_moved() {
    let sandbox = Sandbox::with(REPLAY);
    sandbox.write("calls.csv", CALLS);
    let whole = sandbox.json("run s.toml");
    sandbox.ok("run s.toml --shard 1/2 --out one");
    sandbox.ok("run s.toml --shard 2/2 --out two");
    std::fs::remove_file(sandbox.path().join("calls.csv")).unwrap();
    assert_eq!(sandbox.json("merge one two --out both"), whole);
    assert!(sandbox.ok("report both").contains("retry-after"));
    assert!(
        sandbox
            .read("both/report.md")
            .contains("`calls.csv` is no longer where it was")
    );
    assert!(names(&sandbox, "both").contains(&"sweep.svg".into()));
    sandbox.refuses("run both/result.json", &["calls.csv"]);
}

#[test]
fn a_report_says_when_its_trials_no_longer_run_as_saved() {
    let sandbox = Sandbox::with(REPLAY);
    sandbox.write("calls.csv", CALLS);
    sandbox.ok("run s.toml --out out");
    assert!(!sandbox.read("out/report.md").contains("no longer"));
    sandbox.write("calls.csv", CALLS.replace("2.5,", "7.5,"));
    sandbox.ok("report out --out again");
    assert!(
        sandbox
            .read("again/report.md")
            .contains("no longer run as they were saved")
    );
}

#[test]
fn a_report_keeps_the_observed_curves() {
    let sandbox = Sandbox::new();
    sandbox.write("calls.csv", CALLS);
    sandbox.ok("run herd --trials 2 --observed calls.csv --out out");
    std::fs::remove_file(sandbox.path().join("calls.csv")).unwrap();
    sandbox.ok("report out --out again");
    for name in ["attempts.svg", "completed.svg", "calls.svg", "timeline.csv"] {
        let again = sandbox.read(&format!("again/{name}"));
        assert!(again.contains("observed"), "{name}");
        assert!(again == sandbox.read(&format!("out/{name}")), "{name}");
    }
}

/// The pointer to each value in `value`, but to only the first item of an array.
fn pointers(value: &Value, at: &str, all: &mut Vec<String>) {
    all.push(at.to_owned());
    match value {
        Value::Object(fields) => {
            for (key, inner) in fields.iter().filter(|(key, _)| *key != "scenario") {
                let is_like_the_rest =
                    at.ends_with("/metrics") && !["lost", "completion_s"].contains(&key.as_str());
                if !is_like_the_rest {
                    pointers(inner, &format!("{at}/{key}"), all);
                }
            }
        }
        Value::Array(items) => {
            for (index, inner) in items.iter().enumerate().take(1) {
                pointers(inner, &format!("{at}/{index}"), all);
            }
        }
        _ => {}
    }
}

#[test]
fn an_edited_result_is_an_error_or_a_report_and_never_a_panic() {
    let sandbox = Sandbox::new();
    sandbox.write("calls.csv", CALLS);
    let flags = "--policy paced,no-jitter --vary workload.clients=2,3 --require 'lost == 0' --observed calls.csv";
    let saved = sandbox.json(&format!("run herd --trials 2 {flags}"));
    let mut all = Vec::new();
    pointers(&saved, "", &mut all);
    let mut refused = 0;
    for pointer in &all {
        for junk in [
            json!({}),
            json!([]),
            json!(null),
            json!(0),
            json!(-1),
            json!(1e300),
            json!(u64::MAX),
            json!("x"),
        ] {
            let mut edited = saved.clone();
            *edited.pointer_mut(pointer).unwrap() = junk;
            let rendered = Results::from_json(&edited.to_string())
                .and_then(|results| results.render(Format::Html));
            refused += usize::from(rendered.is_err());
        }
    }
    assert!(refused > 5 * all.len());

    let mut edited = saved;
    edited["rows"][1]["point"] = json!({});
    sandbox.write("edited.json", edited.to_string());
    sandbox.refuses(
        "report edited.json --out out",
        &["edited.json", "row 1", "`point`"],
    );
}

#[test]
fn a_second_run_leaves_nothing_of_the_first() {
    let sandbox = Sandbox::new();
    sandbox.ok("run herd --trials 2 --vary workload.clients=30,40 --out out");
    sandbox.write("out/notes.txt", "mine");
    sandbox.ok("run herd --trials 2 --out out");
    sandbox.ok("run herd --trials 2 --out fresh");
    sandbox.write("fresh/notes.txt", "mine");
    assert_eq!(names(&sandbox, "out"), names(&sandbox, "fresh"));

    // The trials stay with their own result, and go with another.
    sandbox.ok("report out --out out");
    assert_eq!(names(&sandbox, "out"), names(&sandbox, "fresh"));
    sandbox.ok("run herd --trials 3 --out other");
    sandbox.ok("report other --out out");
    assert!(!names(&sandbox, "out").contains(&"trials.csv".into()));
}

#[test]
fn runs_at_the_same_time_leave_the_files_of_one() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        for seed in 1..5 {
            let sandbox = &sandbox;
            scope.spawn(move || {
                sandbox.ok(&format!(
                    "run herd --trials 2 --chart comparison --seed {seed} --out out"
                ))
            });
        }
    });
    let saved: Value = serde_json::from_str(&sandbox.read("out/result.json")).unwrap();
    let seed = &saved["scenario"]["seed"];
    sandbox.ok(&format!(
        "run herd --trials 2 --chart comparison --seed {seed} --out alone"
    ));
    for name in names(&sandbox, "out")
        .iter()
        .filter(|name| !name.ends_with(".png"))
    {
        assert!(
            sandbox.read(&format!("out/{name}")) == sandbox.read(&format!("alone/{name}")),
            "{name}"
        );
    }
}
