//! What `tune` finds, and what it hands over.

use serde_json::Value;

use crate::support::Sandbox;

const HERD: &str = "herd --policy full-jitter --trials 20";

#[test]
fn invalid_candidates_are_skipped() {
    // The bucket cannot start with more than its burst of 20, and the middle of this range is 50.
    let flags = "--vary server.limit.requests.initial=0..100 --minimize rejected";
    let tuned = &Sandbox::new().json(&format!("tune {HERD} {flags}"))["tuned"][0];
    assert_eq!(
        tuned["confirmed"]["point"]["server.limit.requests.initial"],
        20
    );
    assert_eq!(tuned["skipped"], 80);
    assert!(
        tuned["warnings"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .as_str()
            .unwrap()
            .contains("more than `burst`")
    );
    Sandbox::new().refuses(
        &format!("tune {HERD} --vary policy.*.atempts=1..9"),
        &["atempts"],
    );
}

#[test]
fn it_does_as_well_as_a_sweep_of_one_key() {
    let sandbox = Sandbox::new();
    for (policy, require) in [
        ("full-jitter", "rejected <= 250"),
        ("no-jitter", "rejected <= 300"),
    ] {
        let common = format!("herd --policy {policy} --trials 20 --require '{require}'");
        let base = "--vary policy.*.backoff.base=100ms..8s";
        let swept = sandbox.json(&format!("run {common} {base}:100ms --require-at any"));
        let passing = swept["rows"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["requirements"][0]["met"] == true);
        let times = passing.map(|row| row["metrics"]["completion_s"]["p95"].as_f64().unwrap());
        let soonest = times.fold(f64::INFINITY, f64::min);
        for more in ["", "--vary policy.*.backoff.cap=1s..30s"] {
            let tuned = sandbox.json(&format!("tune {common} {base} {more}"));
            let found = tuned["tuned"][0]["candidates"][0]["goal"].as_f64().unwrap();
            assert!(
                found <= soonest,
                "{policy} {more}: {found} against {soonest}"
            );
        }
    }
}

#[test]
fn a_runner_up_stands_in_for_a_winner_that_fails_on_fresh_seeds() {
    let sandbox = Sandbox::new();
    let flags = "--vary policy.*.backoff.base=100ms..8s --minimize policy.*.backoff.base --require 'rejected <= 200'";
    let mut stand_ins = 0;
    for seed in 1..7 {
        let line = format!("tune {HERD} {flags} --seed {seed}");
        let tuned = &sandbox.json(&line)["tuned"][0];
        assert_eq!(tuned["confirmed"]["requirements"][0]["met"], true);
        if let Some(first) = tuned["passed_over"].get(0) {
            stand_ins += 1;
            assert_eq!(first["point"], tuned["candidates"][0]["point"]);
            assert_eq!(first["requirements"][0]["met"], false);
            assert!(sandbox.ok(&line).contains("runner-up"));
        }
    }
    assert!(stand_ins > 0);
}

#[test]
fn the_table_to_paste_is_that_of_the_policy_that_was_searched() {
    let text = "
        trials = 2
        compare = ['mobile']
        server = { depends_on = 'db', policy = 'gw' }
        service.db = { service = '1ms', error_rate = 1.0 }
        policy.mobile.attempts = 3
        policy.gw.attempts = 4";
    let sandbox = Sandbox::with(text);
    let line = "tune s.toml --vary policy.gw.attempts=1..6";
    let out = sandbox.ok(line);
    assert!(
        out.contains("[policy.gw]\nattempts = 1") && !out.contains("[policy.mobile]"),
        "{out}"
    );
    assert_eq!(
        sandbox.json(line)["tuned"][0]["settings"]["attempts"],
        Value::from(1)
    );
}

#[test]
fn in_markdown_the_table_is_a_code_block_that_no_name_can_leave() {
    let sandbox = Sandbox::with("trials = 2\n[policy.'<img src=x>```']\nuse = 'full-jitter'");
    let out = sandbox.ok("tune s.toml --vary policy.*.attempts=1..2 --format markdown");
    let parts: Vec<&str> = out.split("\n````").collect();
    assert!(
        parts[1].starts_with("toml\n[policy.\"<img src=x>```\"]"),
        "{out}"
    );
    assert!(!parts[0].contains("<img") && !parts[2].contains("<img"));
}
