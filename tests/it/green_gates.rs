//! A gate that passes means that the design is safe.

use retrystorm::{Results, RowChoice, Runner, Scenario};

use crate::support::*;

fn passes(scenario: &str, conditions: &[&str]) -> bool {
    results(scenario, conditions).meets_requirements()
}

fn results(scenario: &str, conditions: &[&str]) -> Results {
    let mut scenario = Scenario::from_toml(scenario).unwrap();
    for condition in conditions {
        scenario.require(condition);
    }
    scenario.run().unwrap()
}

#[test]
fn every_variant_must_pass() {
    let scenario = "
        trials = 10
        workload.clients = 100
        policy.mine.attempts = 1
        variant.calm = {}
        variant.outage.server.fault.down = { from = '0s', to = '60s' }";
    assert!(!passes(scenario, &["lost == 0"]));
    assert!(passes(
        &format!("require_at = 'any'{scenario}"),
        &["lost == 0"]
    ));
}

#[test]
fn giving_up_is_no_way_to_be_quick() {
    let scenario = "
        trials = 10
        workload.clients = 100
        server.limit.requests = { burst = 20, rate = '10/s' }
        policy.once.attempts = 1";
    for time in [
        "completion_s",
        "completion_s.min",
        "latency_mean_s",
        "latency_p50_s",
        "latency_p99_s.p95",
    ] {
        let quick = format!("{time} < 1s");
        assert!(!passes(scenario, &[&quick]), "{quick}");
        assert!(!passes(scenario, &[&quick, "lost >= 0"]), "{quick}");
        assert!(
            passes(scenario, &[&quick, "success_rate >= 20%"]),
            "{quick}"
        );
    }
    let failures = results(scenario, &["completion_s < 1s"]).failures();
    assert!(
        failures[0].contains("loses 80 of 100 calls"),
        "{failures:?}"
    );
}

#[test]
fn lost_calls_take_the_last_ranks_of_a_percentile() {
    // The calls take 1 s, 2 s and so on. Those that find the queue full are lost.
    let losing = |lost: u32| {
        format!(
            "trials = 1
            workload.calls = 200
            policy.once.attempts = 1
            server = {{ workers = 1, service = '1s', queue.size = {} }}",
            199 - lost
        )
    };
    assert!(passes(&losing(2), &["latency_p99_s <= 198s"]));
    assert!(!passes(&losing(2), &["latency_p99_s < 198s"]));
    assert!(!passes(&losing(3), &["latency_p99_s < 1h"]));
    assert!(passes(&losing(100), &["latency_p50_s <= 100s"]));
    assert!(!passes(&losing(100), &["latency_p50_s < 100s"]));
}

#[test]
fn a_bound_on_other_calls_excuses_no_loss() {
    let scenario = "
        trials = 2
        workload.calls = 5
        server.limit.requests = { burst = 10, rate = '1/min' }
        policy.paced = {}
        background.cron = { kind = 'periodic', every = '1s', duration = '20s', policy.attempts = 1 }";
    assert!(!passes(
        scenario,
        &["background.cron.completion_s < 1h", "lost == 0"]
    ));
    assert!(passes(
        scenario,
        &[
            "background.cron.completion_s < 1h",
            "background.cron.lost < 20"
        ]
    ));
}

#[test]
fn a_backlog_that_drains_after_the_traffic_stops_is_no_success() {
    // From 10 s on, the server does a fifth of what arrives. With no timeout, every call succeeds in the end.
    let scenario = "
        trials = 10
        workload = { kind = 'poisson', rate = '50/s', duration = '60s' }
        server = { workers = 1, service = '10ms', fault.slow = { kind = 'slow', factor = 10, from = '10s', to = '60s' } }
        policy.patient.attempts = 1";
    for condition in [
        "lost == 0",
        "success_rate >= 99%",
        "latency_p99_s < 1h",
        "goodput > 1",
    ] {
        assert!(!passes(scenario, &[condition]), "{condition}");
        assert!(
            passes(
                scenario,
                &[condition, "collapsed <= 100%", "backlog_growth <= 100%"]
            ),
            "{condition}"
        );
    }
    assert!(passes(scenario, &["attempts_per_call <= 1"]));
}

#[test]
fn recovery_is_when_health_comes_back_to_stay() {
    // The backlog's burst looks healthy, and trips the payment breaker: a fifth of calls fail for a minute more.
    let scenario = "
        trials = 10
        workload = { kind = 'poisson', rate = '100/s', duration = '150s' }
        server.depends_on = [{ service = 'db', policy.attempts = 1 }, { service = 'pay', share = '20%', policy = 'pay' }]
        service.db = { service = '6ms', fault.failover = { kind = 'pause', from = '20s', to = '30s' } }
        service.pay = { service = '300ms', limit.requests = { burst = 25, rate = '25/s' } }
        policy.browser.attempts = 1
        policy.pay = { attempts = 1, retry_on = [429], breaker.open_for = '60s' }
        compare = 'browser'";
    let results = run(scenario, &[]);
    let recovery = results.rows()[0].metric("recovery_s").unwrap();
    assert!(recovery.min >= 55.0 && recovery.max <= 63.0, "{recovery:?}");
    // If the breaker stays open, a trial neither collapses nor recovers, and meets no bound on recovery.
    let stuck = scenario.replace("'60s'", "'1h'");
    assert!(!passes(&stuck, &["recovery_s < 1h"]));
}

#[test]
fn chance_dips_in_a_healthy_service_are_no_relapse() {
    let scenario = "
        trials = 30
        workload = { kind = 'poisson', rate = '100/s', duration = '10m' }
        server.fault.blip = { from = '30s', to = '31s' }
        policy.once.attempts = 1";
    for noisy in [
        &["server.error_rate=30%"][..],
        &["server.service={ exponential = '2s' }"],
        &[
            "server.service={ exponential = '80ms' }",
            "server.workers=10",
        ],
        &[
            "workload.rate=1/s",
            "server.error_rate=10%",
            "workload.duration=1h",
            "server.fault.blip={ from = '10m', to = '601s' }",
        ],
        &["workload={ kind = 'batch', workers = 100, duration = '10m', think.exponential = '1s' }"],
    ] {
        let results = run(scenario, noisy);
        let recovery = results.rows()[0].metric("recovery_s").unwrap();
        // At 1/s, a window is 100 s long.
        let few_windows = if noisy[0] == "workload.rate=1/s" {
            300.0
        } else {
            10.0
        };
        assert!(
            recovery.n == 30 && recovery.max <= few_windows,
            "{noisy:?}: {recovery:?}"
        );
    }
}

#[test]
fn an_edges_rate_is_one_that_its_service_can_receive() {
    // Ten workers each wait for a database that serves 50 a second, and the backlog drains long after 60 s.
    let results = run(
        "trials = 1
        workload = { kind = 'poisson', rate = '40/s', duration = '60s' }
        server = { workers = 10, depends_on = 'db', policy.attempts = 1 }
        service.db = { workers = 1, service = '20ms', fault.slow = { kind = 'slow', factor = 5, from = '10s', to = '15s' } }
        policy.app = { attempts = 10, timeout = '500ms' }",
        &[],
    );
    let recordings = results
        .recordings(&RowChoice::default(), &Runner::new())
        .unwrap();
    let edges = recordings.rows[0].recordings[0].timeline.edges();
    let into_db = edges.iter().find(|edge| edge.to == "db").unwrap();
    // 10 s at 40/s, 5 s at 10/s, and 45 s at 50/s.
    assert!(
        (into_db.attempts as f64 / 60.0 - 45.0).abs() < 1.0,
        "{into_db:?}"
    );
}

#[test]
fn a_services_peak_amplification_is_per_call_made_to_it() {
    let scenario = "
        trials = 2
        workload = { kind = 'poisson', rate = '40/s', duration = '180s' }
        server = { depends_on = ['db', { service = 'pay', share = '20%' }], policy = 'resilience4j' }
        service.db = { service = '6ms', fault.failover = { from = '30s', to = '55s' } }
        service.pay.service = '300ms'
        policy.once.attempts = 1";
    let peaks = [
        "services.db.peak_amplification",
        "services.pay.peak_amplification",
    ];
    for duration in ["workload.duration=180s", "workload.duration=900s"] {
        assert_eq!(means(scenario, &[duration], peaks), [3.0, 1.0]);
    }
    let spilling = [
        "server={ depends_on = false, policy = false, error_rate = 1 }",
        "policy.once.fallback={ to = 'db', policy = 'resilience4j' }",
    ];
    assert_eq!(means(scenario, &spilling, [peaks[0]]), [3.0]);
}

#[test]
fn a_risk_gets_enough_trials_or_is_refused() {
    let sandbox = Sandbox::with(
        "workload = { kind = 'poisson', rate = '10/s', duration = '20s' }
        server = { workers = 2, service = '10ms', fault.stall = { kind = 'pause', from = '2s', to = '3s' } }
        policy.once.attempts = 1",
    );
    let search = "tune s.toml --tipping-point --vary workload.rate=10/s..11/s --risk 0.1%";
    // 1.96² × 999, by Wilson's interval.
    sandbox.refuses(
        &format!("{search} --trials 20"),
        &["20 trials", "--trials 3838"],
    );
    let found = &sandbox.json(search)["tipping_points"][0];
    assert_eq!(found["probes"][0]["collapsed"]["n"], 3838);
    assert_eq!(found["interval"][0], "11/s");
}

#[test]
fn the_waves_of_a_fleet_that_polls_are_no_relapse() {
    // Every worker is stuck until the outage ends, and from then on they all call and rest together.
    let results = run(
        "trials = 5
        workload = { kind = 'batch', clients = 2000, think.uniform = ['28s', '32s'], spread = '30s', duration = '12m' }
        server = { service = '100ms', fault.down = { from = '2m', to = '3m' } }
        policy.p.backoff = { kind = 'constant', base = '1s' }",
        &[],
    );
    assert_eq!(results.rows()[0].metric("recovery_s").unwrap().max, 0.0);
}

#[test]
fn more_calls_than_the_server_can_take_pass_no_gate_on_loss() {
    // It serves 80 a second.
    let at = |rate: u32| {
        format!(
            "trials = 10
            workload = {{ kind = 'poisson', rate = '{rate}/s', duration = '3m' }}
            server = {{ workers = 4, service.exponential = '50ms' }}
            policy.patient.attempts = 1"
        )
    };
    assert!(passes(&at(76), &["lost == 0"]));
    assert!(!passes(&at(100), &["lost == 0"]));
    assert!(passes(&at(100), &["lost == 0", "latency_p99_s < 1m"]));
    let [growth] = means(&at(160), &[], ["backlog_growth"]);
    assert!((growth - 0.5).abs() < 0.05, "{growth}");
}

#[test]
fn a_call_that_is_cut_off_is_lost_though_it_never_gave_up() {
    let scenario = "trials = 2\nhorizon = '1s'\ncompare = 'paced'\nworkload.calls = 100\nserver.limit.r = { burst = 20, rate = '10/s' }";
    assert!(!passes(scenario, &["latency_p99_s < 10s", "gave_up == 0"]));
    assert!(passes(scenario, &["give_up_s < 10s"]));
}
