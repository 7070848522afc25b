//! `diff`: the verdict on a change, and what it shows a reviewer.

use proptest::prelude::*;
use retrystorm::{Runner, Scenario};

use crate::support::{Ran, Sandbox, seeded};

/// With one attempt both incidents pass. With three, the stall ends in collapse.
const MAIN: &str = "
    trials = 10
    workload = { kind = 'poisson', rate = '10/s', duration = '2m' }
    server = { workers = 2, service = '100ms' }
    policy.app = { attempts = 1, timeout = '1s' }
    variant.calm = {}
    variant.stall.server.fault.stall = { kind = 'pause', from = '20s', to = '30s' }
";

fn with_retries(text: &str) -> String {
    text.replace("attempts = 1", "attempts = 3")
}

fn gated(text: &str) -> String {
    format!("require = 'success_rate > 70%'{text}")
}

fn diff(old: &str, new: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("old.toml", old);
    sandbox.write("new.toml", new);
    sandbox.call("diff old.toml new.toml --format markdown")
}

#[track_caller]
fn assert_ends(ran: &Ran, code: i32, parts: &[&str]) {
    assert_eq!(ran.code, code, "{}{}", ran.out, ran.err);
    assert!(
        ran.out.starts_with(["**PASS**", "**FAIL**"][code as usize]),
        "{}",
        ran.out
    );
    for part in parts {
        assert!(ran.out.contains(part), "{}\nshould say {part:?}", ran.out);
    }
}

#[test]
fn a_change_that_breaks_a_requirement_fails_and_shows_why() {
    let parts = [
        "stall fails `success_rate > 70%`",
        "| policy.app.attempts | 1 | 3 |",
        "0 of 10 → 10 of 10",
        "yes → no",
        "out of workers",
    ];
    assert_ends(&diff(&gated(MAIN), &gated(&with_retries(MAIN))), 1, &parts);
}

#[test]
fn a_repair_of_a_failing_main_passes() {
    assert_ends(
        &diff(&gated(&with_retries(MAIN)), &gated(MAIN)),
        0,
        &["no → yes", "makes things better"],
    );
}

#[test]
fn without_requirements_only_a_change_for_the_worse_fails() {
    assert_ends(
        &diff(MAIN, &with_retries(MAIN)),
        1,
        &["collapses in 10 of 10 trials, against 0 of 10 before"],
    );
    assert_ends(
        &diff(&with_retries(MAIN), MAIN),
        0,
        &["makes things better"],
    );
    assert_ends(
        &diff(MAIN, &format!("# A comment\nseed = 7{MAIN}")),
        0,
        &["makes no clear difference"],
    );
}

#[test]
fn dropping_a_requirement_or_an_incident_is_pointed_out() {
    let weakened = format!("require = 'calls > 0'{}", with_retries(MAIN));
    assert_ends(
        &diff(&gated(MAIN), &weakened),
        0,
        &[
            "no longer requires `success_rate > 70%`",
            "makes things worse",
        ],
    );
    let without_stall = gated(&with_retries(MAIN.split("variant.stall").next().unwrap()));
    assert_ends(
        &diff(&gated(MAIN), &without_stall),
        0,
        &["no longer has a row for stall"],
    );
}

#[test]
fn a_change_to_an_imported_config_is_listed() {
    let sandbox = Sandbox::new();
    for (folder, retries) in [("main", 0), ("pr", 2)] {
        std::fs::create_dir(sandbox.path().join(folder)).unwrap();
        let scenario = MAIN.replace("{ attempts = 1, timeout = '1s' }", "{ use = 'envoy.yaml' }");
        sandbox.write(&format!("{folder}/s.toml"), scenario);
        let config = format!(
            "retry_policy:\n  retry_on: 5xx\n  num_retries: {retries}\n  per_try_timeout: 1s\n"
        );
        sandbox.write(&format!("{folder}/envoy.yaml"), config);
    }
    let ran = sandbox.call("diff main/s.toml pr/s.toml --format markdown");
    assert_ends(&ran, 1, &["| policy.app.attempts | 1 | 3 |"]);
}

#[test]
fn a_renamed_policy_is_still_compared() {
    let renamed = with_retries(MAIN).replace("policy.app", "policy.mobile");
    assert_ends(
        &diff(MAIN, &renamed),
        1,
        &["| policy.mobile.attempts | 1 | 3 |"],
    );
}

#[test]
fn differences_are_those_of_the_two_runs_trial_by_trial() {
    let sandbox = Sandbox::with(MAIN);
    sandbox.write("new.toml", with_retries(MAIN));
    sandbox.ok("run s.toml --out old");
    sandbox.ok("run new.toml --out new");
    let lost = |folder: &str| -> Vec<f64> {
        let text = sandbox.read(&format!("{folder}/trials.csv"));
        let column = text
            .lines()
            .next()
            .unwrap()
            .split(',')
            .position(|name| name == "lost")
            .unwrap();
        let of_stall = text.lines().filter(|line| line.contains(",stall,"));
        of_stall
            .map(|line| line.split(',').nth(column).unwrap().parse().unwrap())
            .collect()
    };
    let gaps: Vec<f64> = lost("new")
        .iter()
        .zip(lost("old"))
        .map(|(new, old)| new - old)
        .collect();
    let mean = gaps.iter().sum::<f64>() / 10.0;
    let sd = (gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / 9.0).sqrt();
    // A saved result, its folder and its scenario all give the same.
    for old in ["s.toml", "old", "old/result.json"] {
        let ran = sandbox.call(&format!("diff {old} new.toml --format json"));
        let found: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
        let difference = &found["rows"][1]["differences"]["lost"];
        assert!((difference["mean"].as_f64().unwrap() - mean).abs() < 1e-9);
        assert!(
            (difference["ci95"][1].as_f64().unwrap() - mean - 2.2622 * sd / 10f64.sqrt()).abs()
                < 1e-6
        );
        assert_eq!(
            found["settings"].as_array().unwrap().len(),
            1,
            "{}",
            found["settings"]
        );
    }
}

#[test]
fn a_result_whose_log_is_gone_is_compared_by_its_saved_figures() {
    let text = "trials = 10\nworkload = { kind = 'replay', file = 'calls.csv' }\nserver.error_rate = 0.5\npolicy.app.attempts = 1";
    let sandbox = Sandbox::with(text);
    sandbox.write(
        "calls.csv",
        format!(
            "time,call\n{}",
            String::from_iter((0..200).map(|call| format!("{call},{call}\n")))
        ),
    );
    sandbox.ok("run s.toml --out worse");
    sandbox.ok("run s.toml --set policy.app.attempts=4 --out better");
    std::fs::remove_file(sandbox.path().join("calls.csv")).unwrap();
    assert_ends(
        &sandbox.call("diff better worse --format markdown"),
        1,
        &["saved means are compared"],
    );
    // Saved figures cannot be held to a new requirement.
    sandbox.refuses("diff worse better --require 'lost == 0'", &["calls.csv"]);
}

#[test]
fn scenarios_with_nothing_in_common_are_refused() {
    let ran = diff(MAIN, "policy.a.attempts = 1\npolicy.b.attempts = 2");
    assert!(
        ran.code == 2 && ran.err.contains("no row in common"),
        "{}",
        ran.err
    );
}

proptest! {
    #![proptest_config(seeded(40))]

    /// A backoff that is a hair longer moves every later draw, and changes nothing that matters.
    #[test]
    fn a_change_that_only_moves_the_draws_passes(seed in 0..1000u32, trials in 2..30u32, burst in 5..30u32) {
        let text = |base: &str| format!(
            "seed = {seed}\ntrials = {trials}\nworkload.clients = 60
            server = {{ error_rate = 0.1, latency.exponential = '20ms', limit.requests = {{ burst = {burst}, rate = '10/s' }} }}
            policy.app = {{ attempts = 5, backoff = {{ base = '{base}', jitter = 'full' }} }}"
        );
        let [old, new] = ["500ms", "501ms"].map(|base| Scenario::from_toml(&text(base)).unwrap());
        let diff = old.diff(&new, &Runner::new()).unwrap();
        prop_assert!(diff.passes(), "{}", diff.page().unwrap().terminal());
    }
}

#[test]
fn an_easier_test_is_pointed_out_and_a_stricter_requirement_is_not() {
    let scenario = |rate: &str, most: u32| {
        format!(
            "trials = 10
            require = 'lost <= {most}'
            workload = {{ kind = 'poisson', rate = '{rate}', duration = '20s' }}
            server.error_rate = '10%'
            policy.once.attempts = 1"
        )
    };
    let sandbox = Sandbox::with(&scenario("20/s", 90));
    sandbox.write("easier.toml", scenario("5/s", 90));
    sandbox.write("stricter.toml", scenario("20/s", 80));
    sandbox.says(
        "diff s.toml easier.toml",
        &["the faults or the traffic changed (`workload.rate`)"],
    );
    assert!(
        !sandbox
            .ok("diff s.toml stricter.toml")
            .contains("Take care")
    );
}
