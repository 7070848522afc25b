//! Files of formats 1 and 2, which every later release must open whole. Never regenerate them.

use retrystorm::{Format, Results, Scenario};
use serde_json::Value;

use crate::support::run;

const RESULT: &str = "tests/it/format-1/result.json";
/// The same scenario, once each Poisson call's client is drawn independently.
const CORRECTED: &str = "tests/it/format-1/corrected.json";
/// These have the keys for fleets, classes, fallbacks and formulas.
const FLEET_SCENARIO: &str = "tests/it/format-1-fleet/scenario.toml";
const FLEET_RESULT: &str = "tests/it/format-1-fleet/result.json";
/// These have the keys for connections, mixes and guesses.
const FORMAT_2_SCENARIO: &str = "tests/it/format-2/scenario.toml";
const FORMAT_2_RESULT: &str = "tests/it/format-2/result.json";

/// Everything in `old` must be in `new`, which may have gained more. The headline is worded anew from the rest.
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (_, Value::Object(fields)) => {
            for (key, old) in fields
                .iter()
                .filter(|(key, _)| !["version", "format", "headline"].contains(&key.as_str()))
            {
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
    for file in [RESULT, FLEET_RESULT, FORMAT_2_RESULT] {
        let results = Results::load(file).unwrap();
        assert_same_as(file, &results);
        assert!(results.render(Format::Html).unwrap().contains("<svg"));
    }
}

fn saved(file: &str) -> Value {
    serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap()
}

fn as_json(results: &Results) -> Value {
    serde_json::from_str(&results.render(Format::Json).unwrap()).unwrap()
}

/// This also pins the random streams.
#[test]
fn without_timing_noise_the_scenario_and_the_result_both_run_to_the_corrected_figures() {
    for file in ["tests/it/format-1/scenario.toml", RESULT] {
        let mut scenario = Scenario::load(file).unwrap();
        scenario.set("timing_noise", "false").unwrap();
        let results = as_json(&scenario.run().unwrap());
        for part in ["rows", "comparisons", "verdicts"] {
            assert_holds(&results[part], &saved(CORRECTED)[part], part);
        }
    }
}

#[test]
fn a_scenario_and_a_result_of_format_2_both_run_to_the_saved_figures() {
    assert_eq!(saved(FORMAT_2_RESULT)["format"], 2);
    for file in [FORMAT_2_SCENARIO, FORMAT_2_RESULT] {
        let again = as_json(&Scenario::load(file).unwrap().run().unwrap());
        assert_holds(&again["rows"], &saved(FORMAT_2_RESULT)["rows"], file);
    }
}

#[test]
fn a_saved_result_runs_the_scenario_that_it_saved() {
    for file in [RESULT, FLEET_RESULT, FORMAT_2_RESULT] {
        let again = as_json(&Scenario::load(file).unwrap().run().unwrap());
        assert_holds(&again["scenario"], &saved(file)["scenario"], file);
    }
}

/// Its cache starts from other draws than it did, so its figures can agree only within sampling error.
#[test]
fn the_fleet_and_its_result_both_run_to_the_saved_figures() {
    let before = Results::load(FLEET_RESULT).unwrap();
    for file in [FLEET_SCENARIO, FLEET_RESULT] {
        let mut scenario = Scenario::load(file).unwrap();
        let after = scenario.set("trials", "60").unwrap().run().unwrap();
        assert_eq!(after.warnings().len(), before.warnings().len());
        for (old, new) in before.rows().iter().zip(after.rows()) {
            for metric in [
                "lost",
                "attempts",
                "latency_mean_s",
                "hit_rate",
                "services.db.attempts",
            ] {
                let (old, new) = (old.metric(metric).unwrap(), new.metric(metric).unwrap());
                // The saved result has too few trials to give a spread of its own.
                let standard_error = new.sd * (1.0 / old.n as f64 + 1.0 / new.n as f64).sqrt();
                assert!(
                    (old.mean - new.mean).abs() <= 4.0 * standard_error,
                    "{metric}: {old:?}, {new:?}"
                );
            }
        }
    }
}

/// A key that moved no figure would not be held to anything by the saved result.
#[test]
fn each_setting_of_the_fleets_algorithms_moves_its_figures() {
    let figures = |scenario: &Scenario| scenario.run().unwrap().render(Format::Csv).unwrap();
    let fleet = Scenario::load(FLEET_SCENARIO).unwrap();
    let saved = figures(&fleet);
    for (key, value) in [
        ("server.queue.codel.target", "2ms"),
        ("server.queue.codel.interval", "10ms"),
        ("server.queue.shed_retries_first", "false"),
        ("server.outlier.longest", "9s"),
        ("server.outlier.max", "25%"),
        ("server.autoscale.min", "1"),
        ("server.autoscale.tolerance", "0.5"),
        ("server.autoscale.scale_down_after", "20s"),
        ("server.cache.coalesce", "false"),
        ("server.cache.ttl", "1s"),
        ("server.fault.deploy.down_for", "500ms"),
        ("server.fault.deploy.drain", "true"),
        ("server.change.fix.empty_queue", "false"),
        ("service.db.limit.load.buffer", "1"),
        ("service.db.limit.load.measure_every", "3s"),
        ("service.db.limit.load.least_latency", "5ms"),
        ("policy.mine.retry_elsewhere", "false"),
        ("policy.mine.fallback.cool_for", "2s"),
        ("policy.gentle.adaptive.increase", "3"),
        ("policy.gentle.adaptive.keep", "0.9"),
        ("policy.gentle.pace.0.max_wait", "100ms"),
        ("policy.gentle.pace.1.retries_only", "false"),
    ] {
        let mut changed = fleet.clone();
        changed.set(key, value).unwrap();
        assert!(figures(&changed) != saved, "{key} moves no figure");
    }
}

#[test]
fn a_file_that_names_a_dated_preset_or_superseded_by_runs_as_with_the_plain_name() {
    let file = |date: &str, old_key: &str| {
        format!(
            "trials = 3
            compare = ['mine', 'polly{date}']
            workload = {{ calls = 200, write = true }}
            [server]
            use = 'github{date}'
            {old_key}
            [policy.mine]
            use = 'octokit{date}'
            {old_key}"
        )
    };
    let figures = |text: &str| {
        let csv = run(text, &[]).render(Format::Csv).unwrap();
        csv.replace("@2026-12", "")
    };
    let plain = figures(&file("", ""));
    assert_eq!(figures(&file("@2026-12", "")), plain);
    assert_eq!(figures(&file("", "superseded_by = false")), plain);
    let in_an_override = format!("set = ['server.superseded_by=false']\n{}", file("", ""));
    assert_eq!(figures(&in_an_override), plain);
}
