//! Zones, balancers, restarts, autoscaling and changes, against closed forms and worked examples.

use crate::support::*;

/// One try for each call.
fn once(workload: &str, server: &str) -> String {
    format!("policy.p.attempts = 1\n[workload]\n{workload}\n[server]\n{server}")
}

fn poisson(rate: u32, duration: &str) -> String {
    format!("kind = 'poisson'\nrate = '{rate}/s'\nduration = '{duration}'")
}

/// A call at each whole second.
fn ticks(seconds: u32) -> String {
    format!("kind = 'periodic'\nevery = '1s'\nduration = '{seconds}s'")
}

#[track_caller]
fn assert_near(ours: f64, expected: f64, tolerance: f64) {
    assert!(
        (ours - expected).abs() <= tolerance,
        "{ours}, not {expected}"
    );
}

#[test]
fn two_choices_follow_the_supermarket_model() {
    // Mitzenmacher: among many queues at load r, the mean stay is the sum of r^(2^i - 2) service times.
    let expected: f64 = (1..10).map(|i| 0.8_f64.powi((1 << i) - 2)).sum();
    let server = "replicas = 500\nworkers = 1\nservice.exponential = '1s'\nbalance = 'two-choices'";
    let scenario = once(&poisson(400, "600s"), server);
    let [stay] = means(&scenario, &[], ["latency_mean_s"]);
    assert_near(stay, expected, 0.03);
    // Dealt at random, each replica is an M/M/1 queue.
    let [stay] = means(
        &scenario,
        &["server.balance=random", "workload.duration=2000s"],
        ["latency_mean_s"],
    );
    assert_near(stay, 1.0 / (1.0 - 0.8), 0.15);
}

#[test]
fn a_broken_replica_draws_traffic_as_it_did_behind_haproxy() {
    let server = "replicas = 3\nworkers = 4\nservice.exponential = '50ms'\nfault.f = { replicas = [0], from = 0, to = '1h' }";
    let scenario = once(&poisson(100, "200s"), server);
    let success = |balance: &str| means(&scenario, &[balance], ["success_rate"])[0];
    assert_near(success("server.balance=round-robin"), 2.0 / 3.0, 0.001);
    // HAProxy 2.6.12 with `leastconn`.
    assert_near(success("server.balance=least-loaded"), 0.301, 0.02);
}

#[test]
fn a_slow_zone_loses_its_third_and_no_more() {
    let server = "replicas = 6\nzones = 3\nworkers = 2\nservice = '10ms'\nfault.f = { kind = 'slow', factor = 10, zone = 1, from = 0, to = '1h' }";
    let scenario = once(&poisson(600, "60s"), server);
    let [success] = means(&scenario, &["policy.p.timeout=300ms"], ["success_rate"]);
    assert_near(success, 2.0 / 3.0, 0.01);
}

#[test]
fn retries_that_go_elsewhere_never_meet_a_replica_twice() {
    let scenario = once(
        "calls = 6000\nspread = '60s'",
        "replicas = 3\nfault.f = { replicas = [0, 2], from = 0, to = '1h' }",
    );
    let lost = |settings: &[&str]| means(&scenario, settings, ["lost"])[0] / 6000.0;
    assert_near(
        lost(&["policy.p.attempts=3"]),
        (2.0_f64 / 3.0).powi(3),
        0.02,
    );
    assert_near(
        lost(&["policy.p.attempts=2", "policy.p.retry_elsewhere=true"]),
        2.0 / 3.0 * 0.5,
        0.02,
    );
    for balance in [
        "random",
        "round-robin",
        "sticky",
        "least-loaded",
        "two-choices",
    ] {
        let balance = format!("server.balance={balance}");
        assert_eq!(
            lost(&[
                "policy.p.attempts=3",
                "policy.p.retry_elsewhere=true",
                &balance
            ]),
            0.0,
            "{balance}"
        );
    }
}

#[test]
fn ejections_grow_longer_and_keep_to_their_cap() {
    let server = "replicas = 2\nbalance = 'round-robin'\noutlier = { failures = 2, eject_for = '10s', max = '50%' }
        fault.f = { replicas = [1], from = 0, to = '1h' }";
    let scenario = once(&ticks(60), server);
    // Two failures, then 10 s out; two more, then 20 s; two more, then 30 s, which outlasts the calls.
    assert_eq!(means(&scenario, &[], ["ejections", "lost"]), [3.0, 6.0]);
    assert_eq!(
        means(
            &scenario,
            &["server.outlier.max=49%"],
            ["ejections", "lost"]
        ),
        [0.0, 30.0]
    );
}

#[test]
fn timeouts_eject_a_replica_that_is_slow_or_silent() {
    for fault in [
        "kind = 'slow', factor = 6",
        "kind = 'drop'",
        "kind = 'pause'",
    ] {
        let server = format!(
            "replicas = 2\nservice = '100ms'\nbalance = 'round-robin'\noutlier = {{ failures = 3, eject_for = '1h', max = '50%' }}
            fault.f = {{ {fault}, replicas = [1], from = 0, to = '10m' }}"
        );
        assert_eq!(
            means(
                &once(&ticks(60), &server),
                &["policy.p.timeout=500ms"],
                ["lost"]
            ),
            [3.0],
            "{fault}"
        );
    }
}

#[test]
fn a_restart_loses_what_a_replica_holds_unless_it_drains() {
    let server = "replicas = 2\nworkers = 1\nservice = '10s'\nbalance = 'round-robin'
        fault.f = { kind = 'restart', replicas = [0], from = '15s', to = '20s' }";
    let scenario = once("calls = 8", server);
    assert_eq!(means(&scenario, &[], ["lost", "status_reset"]), [3.0, 3.0]);
    assert_eq!(
        means(
            &scenario,
            &["server.fault.f.drain=true"],
            ["lost", "completion_s"]
        ),
        [0.0, 40.0]
    );
}

#[test]
fn a_rolling_deploy_fails_only_what_comes_before_the_balancer_notices() {
    let server = "replicas = 4\nbalance = 'round-robin'\nfault.f = { kind = 'restart', batch = 1, from = '20s', to = '100s' }";
    let scenario = once(&ticks(200), server);
    assert_eq!(
        means(&scenario, &[], ["lost", "replicas_mean"]),
        [0.0, 4.0 - 80.0 / 200.0]
    );
    // Each replica is down unnoticed for two turns of the four.
    assert_eq!(
        means(&scenario, &["server.fault.f.noticed_after=8s"], ["lost"]),
        [8.0]
    );
    assert_eq!(
        means(&scenario, &["server.fault.f.batch=4"], ["lost"]),
        [80.0]
    );
}

/// The replicas that serve as each of these seconds ends.
fn replicas_at(scenario: &str, seconds: &[f64]) -> Vec<f64> {
    let sandbox = Sandbox::with(&format!("trials = 1\n{scenario}"));
    sandbox.ok("run s.toml --out o --chart services");
    let mut table = csv::Reader::from_path(sandbox.path().join("o/timeline.csv")).unwrap();
    let lines: Vec<std::collections::HashMap<String, String>> =
        table.deserialize().map(Result::unwrap).collect();
    let at = |second: &f64| {
        let line = lines
            .iter()
            .find(|line| line["to_s"].parse::<f64>().unwrap() >= *second);
        line.unwrap()["replicas"].parse().unwrap()
    };
    seconds.iter().map(at).collect()
}

#[test]
fn the_autoscaler_follows_kubernetes_worked_example() {
    // Thirty workers are always busy. On 4 replicas of 10 that is 75%, so 50% needs 4 × 75 / 50 = 6.
    let workload = "kind = 'batch'\nworkers = 30\nduration = '10m'";
    let server = "replicas = 4\nworkers = 10\nservice = '1s'\nbalance = 'least-loaded'\nautoscale = { target = '50%', delay = '90s', max = 20, min = 1 }";
    let scenario = once(workload, server);
    assert_eq!(
        replicas_at(&scenario, &[100.0, 110.0, 590.0]),
        [4.0, 6.0, 6.0]
    );
    let most = |setting: &str| means(&scenario, &[setting], ["replicas_max"])[0];
    assert_eq!(
        most("server.autoscale.target=70%"),
        4.0,
        "within the tolerance"
    );
    assert_eq!(most("server.autoscale.max=5"), 5.0);
    // From 20 replicas it comes down to 6, but only after five minutes.
    let too_many = scenario.replace("replicas = 4", "replicas = 20");
    assert_eq!(replicas_at(&too_many, &[290.0, 310.0]), [20.0, 6.0]);
    // For 10% it wants 30, but one step at most doubles.
    let hungry = scenario.replace("'50%', delay = '90s'", "'10%'");
    assert_eq!(replicas_at(&hungry, &[20.0, 35.0, 50.0]), [8.0, 16.0, 20.0]);
    // Kubernetes' limit for one step is max(2 × replicas, 4).
    for (replicas, next) in [(1, 4.0), (3, 6.0)] {
        let few = hungry.replace("replicas = 4", &format!("replicas = {replicas}"));
        assert_eq!(replicas_at(&few, &[20.0]), [next]);
    }
}

#[test]
fn a_change_applies_from_its_time_on() {
    let scenario = once("calls = 10", "workers = 1\nservice = '1s'");
    let after = |change: &str| {
        means(
            &scenario,
            &[&format!("server.change.fix={{ at = '2500ms', {change} }}")],
            ["completion_s", "lost"],
        )
    };
    assert_eq!(after("workers = 10"), [3.5, 0.0]);
    assert_eq!(after("service = '2s'"), [3.0 + 7.0 * 2.0, 0.0]);
    assert_eq!(after("empty_queue = true"), [3.0, 7.0]);
}

#[test]
fn a_change_adds_and_removes_a_limit_and_leaves_the_others_their_counts() {
    let server = "limit.total = { kind = 'quota', limit = 25 }
        change.on = { at = '10s', limit.pause = { kind = 'quota', limit = 2 } }
        change.off = { at = '20s', limit.pause = false }";
    let metrics = [
        "succeeded",
        "limits.pause.rejected",
        "limits.total.rejected",
    ];
    assert_eq!(
        means(&once(&ticks(40), server), &[], metrics),
        [25.0, 8.0, 7.0]
    );
}

#[test]
fn a_change_can_stop_a_server_retrying() {
    let server = "depends_on = 'db'\npolicy.attempts = 3\nchange.fix = { at = '4s', policy.attempts = 1 }\n[service.db]\nerror_rate = 1";
    assert_eq!(
        means(&once(&ticks(10), server), &[], ["services.db.attempts"]),
        [4.0 * 3.0 + 6.0]
    );
}

#[test]
fn a_fleet_that_polls_is_judged_by_the_calls_that_it_should_make() {
    let scenario = "policy.p = { timeout = '1s', backoff = { kind = 'constant', base = '1s' } }
        workload = { kind = 'batch', clients = 2000, think.exponential = '30s', spread = '30s', duration = '6m' }
        [server]
        workers = 40\nqueue.size = 500\nservice.lognormal = { median = '450ms', p99 = '900ms' }
        fault.network = { kind = 'drop', from = '100s', to = '120s', share = '55%' }";
    assert_eq!(means(scenario, &["horizon=6m"], ["collapsed"]), [1.0]);
    let [collapsed, goodput] = means(scenario, &["server.workers=400"], ["collapsed", "goodput"]);
    assert_eq!(collapsed, 0.0);
    // Each worker's first call comes after 15 s on average, and then one every 30.5 s or so.
    assert_near(goodput, 2000.0 * (1.0 + 345.0 / 30.6) / 360.0, 1.0);
}

#[test]
fn a_workload_that_becomes_a_batch_drops_its_spread_and_duration() {
    for workload in [
        "calls = 3\nspread = '1m'",
        "kind = 'poisson'\nrate = '1/s'\nduration = '1m'",
    ] {
        assert_eq!(
            means(
                &once(workload, ""),
                &["workload.kind=batch"],
                ["completion_s"]
            ),
            [0.0]
        );
    }
}

#[test]
fn mistakes_in_a_fleet_are_named() {
    let fault = |keys: &str| {
        format!("[server]\nreplicas = 6\nzones = 3\nfault.f = {{ from = 0, to = '1s', {keys} }}")
    };
    for (scenario, words) in [
        (
            fault("zone = 3"),
            "there is no zone 3: the server has 3 zones",
        ),
        (fault("replicas = [0, 6]"), "there is no replica 6"),
        (fault("kind = 'flush'"), "no `cache` to flush"),
        ("server.fault.f.from = 0".into(), "needs `to`"),
        ("server.cache.keys = 10".into(), "has nothing behind it"),
        (
            "server.pass_through = true".into(),
            "has nothing to pass calls to",
        ),
        (
            "server.autoscale = { target = '60%', max = 9 }".into(),
            "needs `workers`",
        ),
        (
            "server.change.c = { at = '1s', zones = 2 }".into(),
            "cannot change during a trial",
        ),
        (
            "server.change.c = { at = '1s', replica = 2 }".into(),
            "did you mean `replicas`",
        ),
        (
            "workload.class = { a.share = '60%', b.share = '50%' }".into(),
            "add up to 110%",
        ),
        (
            "server.depends_on = { service = 'db', share = '120%' }\n[service.db]".into(),
            "share",
        ),
        (
            "server.depends_on = { service = 'db', class = 'x' }\n[service.db]".into(),
            "class `x`",
        ),
    ] {
        let ran = Sandbox::with(&scenario).call("run s.toml");
        assert!(
            ran.code == 2 && ran.err.contains(words),
            "{scenario}: {}",
            ran.err
        );
    }
}

#[test]
fn when_only_ejected_replicas_are_up_they_share_the_load() {
    let text = r#"
workload = { kind = "poisson", rate = "100/s", duration = "60s" }
policy.once = { attempts = 1, timeout = "1s" }
[server]
replicas = 4
zones = 2
workers = 3
service = "40ms"
outlier = { max = "50%", eject_for = "60s" }
fault.first = { kind = "errors", zone = 0, from = "5s", to = "7s" }
fault.second = { kind = "restart", zone = 1, from = "10s", to = "50s" }
"#;
    // Two replicas serve 150 a second, and one only 75. At most the 200 calls of the first fault are lost.
    assert!(means(text, &[], ["lost"])[0] < 200.0);
}

#[test]
fn a_change_takes_no_replica_from_an_autoscaler() {
    let text = r#"
workload = { kind = "poisson", rate = "200/s", duration = "400s" }
policy.once = { attempts = 1, timeout = "1s" }
period.after = { from = "300s", to = "400s" }
[server]
replicas = 2
workers = 2
service = "40ms"
autoscale = { target = "50%", max = 20, delay = "10s" }
change.more = { at = "300s", replicas = 3 }
"#;
    assert_eq!(means(text, &[], ["periods.after.lost"]), [0.0]);
}

#[test]
fn a_call_can_end_while_its_hedge_waits_for_its_own_first_attempts_fetch() {
    let scenario = "
        workload.clients = 1
        policy.p = { attempts = 2, hedge.after = '100ms', deadline = '500ms' }
        server.service = '5ms'
        server.cancel = true
        server.depends_on = 'db'
        server.cache = { keys = 1, ttl = '1ms', coalesce = true }
        service.db.service = '1s'";
    let figures = means(
        scenario,
        &[],
        ["lost", "attempts", "timeouts", "services.db.calls"],
    );
    assert_eq!(figures, [1.0, 2.0, 2.0, 1.0]);
}
