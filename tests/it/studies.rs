//! Pairing, verdicts, sweeps, requirements, tuning and shards.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn output_is_the_same_at_any_thread_count_and_rows_do_not_move_each_other() {
    let sandbox = Sandbox::new();
    let run = |flags: &str| {
        sandbox.ok(&format!(
            "run --trials 150 --vary workload.clients=30,60 --format json {flags}"
        ))
    };
    assert_eq!(run("--threads 1"), run("--threads 7"));
    let metrics = |policies: &str, row: usize| {
        sandbox.json(&format!("run --policy {policies}"))["rows"][row]["metrics"].take()
    };
    assert_eq!(
        metrics("full-jitter", 0),
        metrics("openai,paced,full-jitter", 2)
    );
}

#[test]
fn a_call_has_the_same_cost_in_every_row() {
    // With room for all, what is left of the quota after each call gives away its cost.
    let sandbox = Sandbox::with(
        "workload = { kind = 'batch', clients = 3, calls = 30, cost.t.uniform = [1, 999] }\npolicy = { a = {}, b.pace.rate = '1/s' }
        server = { latency.exponential = '1s', advertise = {}, limit.t = { unit = 't', burst = 500, rate = '1M/s', scope = 'client' } }",
    );
    let too_large = |policy: &str| {
        let mut calls: Vec<_> = sandbox
            .trace(&format!("--policy {policy}"))
            .iter()
            .filter(|event| event["reason"] == "too_large")
            .map(|event| event["call"].as_u64())
            .collect();
        calls.sort();
        calls
    };
    assert!(too_large("a").len() > 5 && too_large("a") == too_large("b"));
}

#[test]
fn the_verdict_is_honest() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.json("run --policy openai,no-jitter")["verdicts"][0]["best"],
        "no-jitter"
    );
    assert!(
        sandbox
            .ok("run --policy tenacity,google-api-core")
            .contains("There is no clear difference")
    );
    assert_eq!(
        sandbox.json("run spend-cap --trials 5")["verdicts"][0]["best"],
        Value::Null
    );
    assert_eq!(
        sandbox.json("run --policy paced,no-jitter")["comparisons"][0]["metrics"]["rejected"]["ci95"],
        json!([295.0, 295.0])
    );
}

#[test]
fn ranges_include_both_ends() {
    let sandbox = Sandbox::new();
    for (vary, expected) in [
        ("workload.clients=3..5", json!([3, 4, 5])),
        ("workload.clients=10..50:15", json!([10, 25, 40, 50])),
        ("workload.clients=1..100:x10", json!([1, 10, 100])),
        ("server.latency=0..1s:500ms", json!(["0s", "500ms", "1s"])),
        (
            "server.limit.requests.rate=1/s..3/s:1/s",
            json!(["1/s", "2/s", "3/s"]),
        ),
        ("server.error_rate=0.1..0.3:0.1", json!([0.1, 0.2, 0.3])),
        (
            "policy.paced.pace.rate=90%..100%:5%",
            json!(["90%", "95%", "100%"]),
        ),
    ] {
        let result = sandbox.json(&format!("run --policy paced --trials 1 --vary {vary}"));
        let values: Value = result["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["point"][vary.split_once('=').unwrap().0].clone())
            .collect();
        assert_eq!(values, expected);
    }
}

#[test]
fn requirements_set_the_exit_status() {
    let sandbox = Sandbox::new();
    let failed = sandbox.call("run --policy paced,no-jitter --require 'rejected < 100'");
    assert!(
        failed.code == 1
            && failed
                .err
                .contains("no-jitter fails `rejected < 100`: the value is 295")
    );
    // Pacing takes (calls − 20) / 10 seconds.
    let sweep = "run --policy paced --vary workload.clients=50..90:10 --require-at any --require";
    assert!(
        sandbox
            .ok(&format!("{sweep} 'completion_s.p95 <= 5s' --out o"))
            .contains("hold up to clients = 70")
    );
    assert!(sandbox.read("o/sweep.svg").contains("safe"));
    assert_eq!(sandbox.call(&format!("{sweep} 'completion_s < 1'")).code, 1);
    assert!(
        sandbox
            .call("run --policy full-jitter --trials 20 --require 'rejected < 313'")
            .out
            .contains("too few to tell")
    );
    assert_eq!(
        sandbox
            .call("run --policy paced --set horizon=2s --require 'completion_s < 5'")
            .code,
        1
    );
}

#[test]
fn tuning_finds_a_closed_form_optimum() {
    // A pacer with no burst draws no 429 while 99 × (1 − 10/rate) ≤ 19, so up to 12.375/s.
    let sandbox = Sandbox::new();
    let line = "tune --policy paced --trials 10 --vary policy.paced.pace.rate=1/s..100/s --require 'rejected == 0'";
    let tuned = sandbox.json(line);
    assert_eq!(
        tuned["tuned"][0]["confirmed"]["point"]["policy.paced.pace.rate"],
        "12.3/s"
    );
    assert_ne!(tuned["tuned"][0]["fresh_seed"], 1);
    assert_eq!(sandbox.json(&format!("{line} --threads 3")), tuned);
    let printed = sandbox.ok(&format!("{line} --out o"));
    let table = printed
        .split("\n\n")
        .find(|part| part.starts_with("[policy.paced]"))
        .unwrap();
    let pasted = format!(
        "workload.clients = 100\nserver.limit.r = {{ burst = 20, rate = '10/s' }}\n{table}"
    );
    assert!((means(&pasted, &[], ["completion_s"])[0] - 99.0 / 12.3).abs() < 1e-6);
    assert_eq!(
        sandbox
            .call(&format!("{line} --require 'completion_s < 7'"))
            .code,
        1
    );
}

#[test]
fn tuning_can_maximize_a_key_or_a_metric() {
    // Pacing takes (calls − 20) / 10 seconds, so 70 calls are the most that end within 5 s.
    let line = "tune --policy paced --trials 10 --vary workload.clients=21..200 --require 'completion_s <= 5s'";
    for goal in ["workload.clients", "succeeded"] {
        let tuned = Sandbox::new().json(&format!("{line} --maximize {goal}"))["tuned"][0].take();
        assert_eq!(
            tuned["confirmed"]["point"]["workload.clients"], 70,
            "{goal}"
        );
        assert_eq!(tuned["value"], 70.0, "{goal}");
    }
}

#[test]
fn the_tipping_point_of_one_retry_is_just_under_half_the_capacity() {
    let line = "tune metastable --policy one-retry --trials 8 --set server.workers=1 --tipping-point --vary workload.rate=20/s..90/s --out o";
    let found = Sandbox::new().json(line)["tipping_points"][0]["highest_recovering"].take();
    // The backlog must also drain within the run, which takes a few percent of slack.
    assert!(
        (45.0..50.0).contains(
            &found
                .as_str()
                .unwrap()
                .trim_end_matches("/s")
                .parse()
                .unwrap()
        ),
        "{found}"
    );
}

#[test]
fn shards_merge_into_the_very_same_bytes() {
    let sandbox = Sandbox::new();
    let sweep = "run --trials 9 --vary workload.clients=20..60:10 --vary server.latency=0,5ms --require 'lost == 0' --format json";
    for (file, flags) in [
        ("1", "1/3"),
        ("2", "2/3"),
        ("3", "3/3"),
        ("other", "3/3 --seed 2"),
    ] {
        sandbox.write(file, sandbox.ok(&format!("{sweep} --shard {flags}")));
    }
    assert_eq!(
        sandbox.ok("merge 3 1 2 --format json --out o"),
        sandbox.ok(sweep)
    );
    assert!(sandbox.read("o/heat-map.svg").contains("latency"));
    sandbox.refuses("merge 1 3", &["missing shard 2/3"]);
    sandbox.refuses("merge 1 2 2 3", &["2/3 is given twice"]);
    sandbox.refuses("merge 1 2 other", &["other", "`seed`"]);
}

#[test]
fn every_shipped_scenario_runs_again_from_its_result() {
    let sandbox = Sandbox::new();
    for file in std::fs::read_dir("scenarios")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        let first = sandbox.ok(&format!(
            "run {} --trials 1 --format json",
            file.file_stem().unwrap().display()
        ));
        sandbox.write("r.json", &first);
        assert!(
            sandbox.ok("run r.json --format json") == first
                && sandbox.ok("report r.json --format json") == first,
            "{file:?}"
        );
        // Some show a policy's mistake on purpose, but none has a setting that does nothing.
        assert!(
            !first.contains("no effect") || file.ends_with("counts-rejections.toml"),
            "{file:?}"
        );
    }
}

#[test]
fn every_command_that_runs_trials_takes_a_number_of_threads() {
    let sandbox = Sandbox::new();
    sandbox.ok("run herd --trials 3 --out o --chart load");
    for line in [
        "advise herd --trials 5",
        "export herd --policy paced --to envoy",
        "report o",
    ] {
        assert_eq!(
            sandbox.ok(&format!("{line} --threads 1")),
            sandbox.ok(&format!("{line} --threads 3"))
        );
    }
}
