//! Files of format 1, which every later release must open whole. Never regenerate them.

use retrystorm::{Format, Results, Scenario};
use serde_json::Value;

const RESULT: &str = "tests/it/format-1/result.json";
/// The same scenario, once each Poisson call's client is drawn independently.
const CORRECTED: &str = "tests/it/format-1/corrected.json";

/// Everything in `old` must be in `new`, which may have gained more.
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (_, Value::Object(fields)) => {
            for (key, old) in fields.iter().filter(|(key, _)| *key != "version") {
                assert_holds(&new[key], old, &format!("{path}/{key}"));
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_holds(new, old, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(new, old, "at {path}"),
    }
}

fn assert_same_as(file: &str, results: &Results) {
    let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    assert_holds(
        &parse(results.render(Format::Json).unwrap()),
        &parse(std::fs::read_to_string(file).unwrap()),
        file,
    );
}

#[test]
fn a_saved_result_opens_whole_and_renders() {
    let results = Results::load(RESULT).unwrap();
    assert_same_as(RESULT, &results);
    assert!(results.render(Format::Html).unwrap().contains("<svg"));
}

/// This also pins the random streams.
#[test]
fn the_scenario_and_the_result_both_run_to_the_corrected_figures() {
    for file in ["tests/it/format-1/scenario.toml", RESULT] {
        assert_same_as(CORRECTED, &Scenario::load(file).unwrap().run().unwrap());
    }
}
