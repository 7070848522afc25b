//! Scenarios as JSON, and from standard input.

use retrystorm::{Preset, Scenario};
use serde_json::Value;

use crate::support::*;

const THIRTY: &str = r#"{
  "$schema": "./retrystorm.schema.json",
  "trials": 2,
  "description": null,
  "compare": ["no-jitter"],
  "workload": { "clients": 30 },
  "server": { "limit": { "requests": { "burst": 20, "rate": "10/s" } } }
}"#;

/// Ten calls are rejected at once, and five of those again after 0.5 s.
fn assert_is_the_herd_of_thirty(result: &str) {
    let result: Value = serde_json::from_str(result).unwrap();
    assert_eq!(result["rows"][0]["metrics"]["rejected"]["mean"], 15.0);
}

#[test]
fn every_shipped_scenario_means_the_same_as_json() {
    let sandbox = Sandbox::new();
    for scenario in Preset::scenarios() {
        let tree: Value = toml::from_str(scenario.text).unwrap();
        sandbox.write(&format!("{}.json", scenario.name), format!("{tree:#}"));
        let explained = |ending| sandbox.ok(&format!("explain {}{ending}", scenario.name));
        assert_eq!(explained(".json"), explained(""));
    }
}

#[test]
fn standard_input_takes_json_toml_and_a_saved_result() {
    let sandbox = Sandbox::new();
    let run = |input: &str| sandbox.call_with_input("run - --format json", input).out;
    let result = run(THIRTY);
    assert_is_the_herd_of_thirty(&result);
    assert_is_the_herd_of_thirty(&run(&result));
    assert_is_the_herd_of_thirty(&run(&format!("\u{feff}\r\n{THIRTY}")));
    assert_is_the_herd_of_thirty(&run(
        "compare = 'no-jitter'\nworkload.clients = 30\nserver.limit.l = { burst = 20, rate = '10/s' }",
    ));
    assert!(
        sandbox
            .call_with_input("explain -", THIRTY)
            .out
            .contains("no-jitter")
    );
    sandbox.refuses("run -", &["standard input is empty"]);
}

#[test]
fn a_mistake_in_json_is_shown_at_its_line() {
    let cases = [
        (
            "\"clients\": 30",
            "\"clinets\": 30",
            "did you mean `clients`",
            "s.json:6:17",
        ),
        ("\"10/s\"", "10", "needs a unit", "s.json:7:53"),
        ("\"trials\": 2,", "\"trials\": 2", "not JSON", "s.json:4:3"),
        (
            "\"description\": null",
            "\"trials\": 3",
            "`trials` is given twice",
            "s.json:4:3",
        ),
        (
            "[\"no-jitter\"]",
            "[null]",
            "cannot hold `null`",
            "s.json:5:15",
        ),
    ];
    let sandbox = Sandbox::new();
    for (right, wrong, cause, place) in cases {
        sandbox.write("s.json", THIRTY.replace(right, wrong));
        sandbox.refuses("run s.json", &[cause, place]);
    }
    sandbox.write(
        "s.json",
        r#"{"policy": {"p": {"backoff": {"kind": "formula", "wait": "1 + m"}}}}"#,
    );
    sandbox.refuses("run s.json", &["s.json:1:63"]);
    sandbox.write("s.json", "{\"a\":".repeat(100_000));
    sandbox.refuses("run s.json", &["recursion limit"]);
}

#[test]
fn the_library_reads_json() {
    assert_eq!(
        Scenario::from_json(THIRTY).unwrap().compared(),
        ["no-jitter"]
    );
    let error = Scenario::from_json("[1]").unwrap_err();
    assert!(error.to_string().contains("a scenario is a table"));
}
