//! Requirements as gates for CI, and rows that run away.

use retrystorm::{ErrorKind, Runner, Scenario};
use serde_json::Value;

use crate::support::Sandbox;

const ZONE_DOWN: &str = "
    trials = 10
    require = ['success_rate >= 99%']
    workload = { kind = 'poisson', rate = '20/s', duration = '10s' }
    policy.p.attempts = 1
    [variant.calm]
    [variant.zone-down]
    server.fault.f = { from = '1s', to = '8s' }";

const RUNS_AWAY: &str = "
    trials = 3
    max_trial_attempts = 1000
    compare = ['no-jitter', 'paced']
    server.limit.r = { burst = 20, rate = '10/s' }
    vary.'workload.clients' = [30, 500]
    policy.paced = { pace = { rate = '100%', scope = 'shared' } }";

/// Standard output, on one line.
fn said(sandbox: &Sandbox, line: &str) -> String {
    sandbox
        .call(line)
        .out
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_point_is_required_unless_one_is_said_to_be_enough() {
    let sandbox = Sandbox::with(ZONE_DOWN);
    sandbox.says(
        "run s.toml --require-at any",
        &["one point has to meet", "that holds at 1 of 2"],
    );
    sandbox.ok("run s.toml --set require_at=any");
    for flag in ["", "--require-at every"] {
        let ran = sandbox.call(&format!("run s.toml {flag} --out out"));
        assert_eq!(ran.code, 1);
        assert!(ran.err.contains("p at zone-down fails"), "{}", ran.err);
        assert_eq!(sandbox.call("report out").code, 1);
    }
    sandbox.ok("run s.toml --require-at every --set variant=calm");
    sandbox.refuses("run s.toml --set require_at=all", &["require_at", "every"]);
}

#[test]
fn what_cannot_occur_counts_as_zero() {
    let sandbox = Sandbox::with(ZONE_DOWN);
    sandbox.ok("run s.toml --require 'status_503 == 0' --require-at any");
    sandbox.ok("run herd --trials 2 --require 'status_503 == 0' --require 'status_500.max < 1'");
    assert_eq!(
        sandbox
            .call("run herd --trials 2 --require 'status_503 > 0'")
            .code,
        1
    );
    sandbox.refuses("run herd --require 'status_5030 == 0'", &["status_5030"]);
    sandbox.refuses(
        "run herd --require 'services.db.status_503 == 0'",
        &["services.db"],
    );
}

#[test]
fn a_bound_on_latency_says_that_it_leaves_out_lost_calls() {
    let sandbox = Sandbox::with(ZONE_DOWN);
    let says_so = |variant: &str| {
        let line = format!("run s.toml --set variant={variant} --require 'latency_p99_s < 1s'");
        said(&sandbox, &line).contains("`latency_p99_s < 1s` counts only the calls that succeed")
    };
    assert!(says_so("zone-down"));
    assert!(!says_so("calm"));
}

#[test]
fn a_list_out_of_order_gives_a_true_safe_range() {
    let safe = |bound: &str| {
        let flags = "--policy paced --trials 10 --vary workload.clients=40,120,20,200";
        said(
            &Sandbox::new(),
            &format!("run herd {flags} --require '{bound}'"),
        )
    };
    assert!(
        safe("completion_s <= 10s").contains("hold up to clients = 120, but they fail at 200.")
    );
    assert!(safe("calls != 40").contains("fail only where clients is 40."));
}

#[test]
fn the_trials_that_a_p95_needs_are_named_only_for_a_p95() {
    let note = |flags: &str| {
        said(
            &Sandbox::new(),
            &format!("run herd --policy full-jitter {flags}"),
        )
    };
    assert!(
        note("--trials 20 --require 'rejected.p95 < 1000'").contains("a p95 needs at least 75")
    );
    let of_a_mean = note("--trials 5 --require 'rejected < 1000'");
    assert!(of_a_mean.contains("too few") && !of_a_mean.contains("p95 needs"));
}

#[test]
fn a_runaway_ends_only_its_own_row() {
    let sandbox = Sandbox::with(RUNS_AWAY);
    let ran = sandbox.call("run s.toml --out out");
    assert_eq!(ran.code, 2);
    assert!(
        ran.err
            .contains("policy `no-jitter` at workload.clients = 500"),
        "{}",
        ran.err
    );
    assert!(
        ran.out.contains("ran away") && ran.out.contains("48.0 s"),
        "{}",
        ran.out
    );
    let saved: Value = serde_json::from_str(&sandbox.read("out/result.json")).unwrap();
    assert!(
        saved["rows"][2]["runaway"]
            .as_str()
            .unwrap()
            .contains("1000 attempts")
    );
    assert_eq!(saved["verdicts"][1]["best"], "paced");
    assert_eq!(sandbox.call("report out").out, ran.out);
}

#[test]
fn a_study_gives_the_partial_result_and_run_an_error() {
    let scenario = Scenario::from_toml(RUNS_AWAY).unwrap();
    assert_eq!(scenario.run().unwrap_err().kind(), ErrorKind::Runaway);
    let results = scenario.study().unwrap().run(&Runner::new()).unwrap();
    let ran_away: Vec<bool> = results
        .rows()
        .iter()
        .map(|row| row.runaway().is_some())
        .collect();
    assert_eq!(ran_away, [false, false, true, false]);
}

#[test]
fn a_ban_says_whose_rejections_it_counts() {
    let sandbox = Sandbox::with(
        "trials = 1\nserver.ban = { rejections = 5, window = '1s', duration = '2s' }",
    );
    sandbox.says("run s.toml", &["5 rejections in 1s per client"]);
    assert!(
        !sandbox
            .ok("run s.toml --set server.ban.scope=shared")
            .contains("per client")
    );
}

#[test]
fn budgets_whose_least_rates_swamp_their_ratio_are_warned_of() {
    let sandbox = Sandbox::with(
        "trials = 1
        workload = { kind = 'poisson', rate = '70/s', duration = '20s', clients = 10 }
        policy.p = { attempts = 3, budget = { kind = 'ratio', ratio = 0.1 } }",
    );
    assert_eq!(
        sandbox.json("run s.toml")["diagnostics"][0]["code"],
        "min-rate-too-high"
    );
    assert!(
        sandbox.json("run s.toml --set policy.p.budget.scope=shared")["diagnostics"][0].is_null()
    );
}

#[test]
fn a_key_that_is_varied_is_not_listed_as_assumed() {
    let sandbox = Sandbox::new();
    let run = "run --calls 9 --limit 60/min --policy paced --trials 1";
    let claim = "a whole period's worth";
    assert!(sandbox.ok(run).contains(claim));
    assert!(
        !sandbox
            .ok(&format!("{run} --vary server.limit.requests.burst=1,6"))
            .contains(claim)
    );
}
