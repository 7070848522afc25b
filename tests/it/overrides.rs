//! Presets, `--set`, and the spellings of values.

use serde_json::json;

use crate::support::*;

#[test]
fn tables_merge_by_their_rules() {
    let sandbox = Sandbox::with(
        "trials = 1\nserver.limit.r = { burst = 5, rate = '1/s' }\n[policy]\na.use = 'paced'\nb = { use = 'a', attempts = 2 }",
    );
    for (flags, pointer, expected) in [
        (
            "--set policy.a.backoff.cap=3s",
            "/policy/b/backoff/cap",
            json!("3s"),
        ),
        (
            "--set \"policy.a.backoff={cap='3s'}\"",
            "/policy/b/backoff/cap",
            json!("3s"),
        ),
        (
            "--set policy.b.backoff.cap=2s --set policy.a.backoff.cap=3s",
            "/policy/b/backoff/cap",
            json!("2s"),
        ),
        ("--set policy.a.attempts=9", "/policy/b/attempts", json!(2)),
        (
            "--set 'policy.*.attempts=9'",
            "/policy/b/attempts",
            json!(9),
        ),
        (
            "--set policy.a.pace.0.rate=50%",
            "/policy/a/pace/rate",
            json!("50%"),
        ),
        (
            "--set policy.a.pace.1.rate=3/s",
            "/policy/a/pace/1/rate",
            json!("3/s"),
        ),
        ("--set policy.a.pace=false", "/policy/a/pace", json!([])),
        (
            "--set \"policy.a.backoff.jitter={add='1s'}\"",
            "/policy/a/backoff/jitter",
            json!({ "add": "1s" }),
        ),
        (
            "--set policy.a.backoff.kind=decorrelated",
            "/policy/a/backoff/jitter",
            json!("none"),
        ),
        (
            "--set \"server.limit.r={kind='quota',limit=9}\"",
            "/server/limit/r/limit",
            json!(9),
        ),
        (
            "--set server.latency.exponential=1s --set \"server.latency={uniform=[0,'1s']}\"",
            "/server/latency",
            json!({ "uniform": ["0s", "1s"] }),
        ),
        (
            "--policy openai@1.109 --set policy.openai@1.109.attempts=7",
            "/policy/openai@1.109/attempts",
            json!(7),
        ),
        ("--burst 7", "/server/limit/r/burst", json!(7)),
    ] {
        assert_eq!(
            sandbox.json(&format!("run s.toml {flags}"))["scenario"].pointer(pointer),
            Some(&expected),
            "{flags}"
        );
    }
}

#[test]
fn spellings_mean_the_same() {
    let completion = |settings: &[&str]| {
        mean(
            &shipped("herd", &[&["trials=1"], settings].concat()).rows()[3],
            "completion_s",
        )
    };
    for rate in [
        "10 / sec",
        "100/10s",
        "0.6k/min",
        "36k/h",
        "0.864M/d",
        "10r/s",
        "600 RPM",
        "10 requests per second",
    ] {
        assert_eq!(
            completion(&[&format!("server.limit.requests.rate={rate}")]),
            8.0,
            "{rate}"
        );
    }
    for time in ["90s", "1m30s", "1.5 m", "90000ms", "1 min 30 sec"] {
        assert_eq!(
            completion(&[&format!("server.service={time}")]),
            98.0,
            "{time}"
        );
    }
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let sandbox = Sandbox::new();
    let text = include_str!("../../scenarios/herd.toml");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        sandbox.write("herd.toml", bytes);
        assert_eq!(
            sandbox.json("run herd.toml --trials 3"),
            sandbox.json("run herd --trials 3")
        );
    }
}

#[test]
fn draws_have_their_means() {
    let folded = (2.0 / std::f64::consts::PI).sqrt();
    let log_normal = 0.125f64.exp();
    let log_normal_sd = log_normal * 0.25f64.exp_m1().sqrt();
    for (draw, mean, sd) in [
        ("uniform = ['1s', '4s']", 2.5, 3.0 / 12f64.sqrt()),
        ("exponential = '2s'", 2.0, 2.0),
        (
            "normal = { mean = 0, sd = '1s' }",
            folded,
            (1.0 - folded * folded).sqrt(),
        ),
        (
            "lognormal = { median = '1s', sigma = 0.5 }",
            log_normal,
            log_normal_sd,
        ),
        (
            "lognormal = { median = '1s', p99 = '3.2s' }",
            log_normal,
            log_normal_sd,
        ),
    ] {
        let results = run(
            &format!("workload.calls = 100\npolicy.p.attempts = 1\nserver.service = {{ {draw} }}"),
            &[],
        );
        assert_agrees(
            &results.rows()[0],
            "latency_mean_s",
            Reference::exact(mean, sd / 100f64.sqrt()),
        );
    }
}

const HEIRS: &str = "trials = 2\nserver.error_rate = 1
    policy = { a.attempts = 5, b.use = 'a', own = { use = 'a', attempts = 3 } }
    background.bg.policy.use = 'a'\n";

/// The attempts of each row's one call, and then those of the background's.
fn attempts(result: &serde_json::Value) -> Vec<f64> {
    let rows = result["rows"].as_array().unwrap();
    let parts = rows.iter().chain([&rows[0]["background"]["bg"]]);
    parts
        .map(|part| part["metrics"]["attempts"]["mean"].as_f64().unwrap())
        .collect()
}

#[test]
fn every_route_follows_use_and_the_result_runs_again() {
    for (in_the_file, flags) in [
        ("", "--set policy.a.attempts=2"),
        ("", "--vary policy.a.attempts=2"),
        ("set = ['policy.a.attempts = 2']", ""),
        ("vary.policy.a.attempts = [2]", ""),
        ("variant.two.policy.a.attempts = 2", ""),
        (
            "variant.two.'policy.a.attempts' = 2",
            "--set 'policy.*.timeout=1s' --set background.bg.policy.timeout=2s",
        ),
    ] {
        let sandbox = Sandbox::with(&format!("{HEIRS}{in_the_file}"));
        let result = sandbox.json(&format!("run s.toml {flags}"));
        assert_eq!(
            attempts(&result),
            [2.0, 2.0, 3.0, 2.0],
            "{in_the_file} {flags}"
        );
        sandbox.write("r.json", result.to_string());
        assert_eq!(sandbox.json("run r.json"), result, "{in_the_file} {flags}");
    }
}

#[test]
fn an_heir_keeps_its_own_overrides_through_a_sweep_and_a_rerun() {
    let sandbox = Sandbox::with(HEIRS);
    let result = sandbox.json("run s.toml --set policy.b.attempts=4 --vary policy.a.attempts=2");
    assert_eq!(attempts(&result), [2.0, 4.0, 3.0, 2.0]);
    sandbox.write("r.json", result.to_string());
    assert_eq!(sandbox.json("run r.json"), result);
}

#[test]
fn tuning_a_parent_tunes_its_heir() {
    let sandbox = Sandbox::with(HEIRS);
    let line = "tune s.toml --policy b --vary policy.a.attempts=2..9 --minimize attempts";
    assert_eq!(sandbox.json(line)["tuned"][0]["value"], 2.0);
}

#[test]
fn an_override_of_every_policy_is_made_once_in_an_heir() {
    // Made in the parent first, the new kind would meet the heir's `factor`, which it does not take.
    let sandbox = Sandbox::with(
        "trials = 1\nserver.error_rate = 1\n[policy]\na = { attempts = 3, backoff.base = '1s' }\nb = { use = 'a', backoff.factor = 3 }",
    );
    for route in ["--set", "--vary"] {
        let result = sandbox.json(&format!(
            "run s.toml {route} 'policy.*.backoff.kind=constant'"
        ));
        assert_eq!(
            result["rows"][1]["metrics"]["completion_s"]["mean"], 2.0,
            "{route}"
        );
    }
}

#[test]
fn a_variant_may_include_another_but_not_itself() {
    let sandbox = Sandbox::with(&format!(
        "{HEIRS}[variant]\none.workload.calls = 7\ntwo = {{ variant = 'one', seed = 2 }}"
    ));
    assert_eq!(
        sandbox.json("run s.toml --policy a")["rows"][1]["metrics"]["calls"]["mean"],
        7.0
    );
    Sandbox::with("variant.one.variant = 'one'").refuses("run s.toml", &["cycle"]);
}

#[test]
fn a_mistake_under_set_is_blamed_on_that_entry() {
    let text = "set = ['server.latency=20']\nserver.latency = '20ms'";
    let error = retrystorm::Scenario::from_toml(text).unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("`set` has \"server.latency=20\""),
        "{error}"
    );
}

#[test]
fn a_result_that_runs_again_records_the_same_scenario() {
    let sandbox = Sandbox::with(
        "trials = 1\npolicy.a.attempts = 5
        background.r = { kind = 'replay', file = 'log.csv', policy.use = 'a' }",
    );
    sandbox.write("log.csv", "time\n0\n1\n");
    let first = sandbox.json("run s.toml --vary policy.a.attempts=2,3");
    sandbox.write("first.json", first.to_string());
    assert_eq!(
        sandbox.json("run first.json")["scenario"],
        first["scenario"]
    );
}

#[test]
fn a_report_states_the_trials_that_a_sweep_ran() {
    let report = Sandbox::new().ok("run herd --vary trials=2,3");
    assert!(report.contains("2 trials per row"), "{report}");
    assert!(!report.contains("200 trials"), "{report}");
}

#[test]
fn a_key_that_a_swept_kind_lacks_is_blamed_on_that_kind() {
    let text = "policy.a.backoff.base = '1s'
        background.b.policy = { use = 'a', backoff.factor = 3 }
        vary.policy.a.backoff.kind = ['constant']";
    let error = retrystorm::Scenario::from_toml(text).unwrap().run();
    let message = error.unwrap_err().to_string();
    assert!(
        message.contains("`kind` is \"constant\" here (at"),
        "{message}"
    );
}
