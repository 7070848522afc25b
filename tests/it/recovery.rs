//! What counts as the trigger, as collapsed and as recovered.

use retrystorm::Code;

use crate::support::{Sandbox, codes, mean, run};

const DEAD_FROM_THE_START: &str = "
    trials = 5
    require = ['collapsed == 0']
    workload = { kind = 'poisson', rate = '50/s', duration = '30s' }
    server = { service = '100ms', fault.f = { kind = 'slow', factor = 2, from = '10s', to = '15s' } }
    policy.p = { attempts = 2, timeout = '50ms' }";

/// The pause leaves 4,000 calls. Three workers clear 300 a second while about 205 arrive.
const DAILY_SHAPE: &str = "
    trials = 4
    policy.p = { attempts = 1, timeout = '1s' }
    server = { workers = 3, service = '10ms', fault.pause = { kind = 'pause', from = '20s', to = '40s' } }
    [workload]
    kind = 'poisson'
    rate = '200/s'
    duration = '200s'
    phase.morning = { from = '0s', to = '150s', rate = ['200/s', '210/s'] }";

#[test]
fn a_service_that_never_worked_has_collapsed_and_does_not_recover() {
    let results = run(DEAD_FROM_THE_START, &[]);
    let row = &results.rows()[0];
    assert_eq!(mean(row, "collapsed"), 1.0);
    assert!(row.metric("recovery_s").is_none());
    let ran = Sandbox::with(DEAD_FROM_THE_START).call("run s.toml");
    assert_eq!(ran.code, 1);
    assert!(ran.err.contains("unhealthy before"), "{}", ran.err);
}

#[test]
fn a_service_that_barely_worked_has_collapsed_too() {
    let results = run(
        DEAD_FROM_THE_START,
        &["policy.p.timeout=1s", "server.error_rate=0.9"],
    );
    assert_eq!(mean(&results.rows()[0], "collapsed"), 1.0);
}

#[test]
fn a_phase_that_only_shapes_traffic_does_not_hide_the_recovery() {
    let hidden = run(DAILY_SHAPE, &[]);
    assert!(codes(&hidden).contains(&Code::HiddenRecovery));
    let shown = run(DAILY_SHAPE, &["workload.phase.morning.trigger=false"]);
    assert_eq!(shown.warnings(), [""; 0]);
    // The queue is under one second's work after (4,000 − 300) / 95 = 39 s.
    let recovery = mean(&shown.rows()[0], "recovery_s");
    assert!((36.0..44.0).contains(&recovery), "{recovery}");
}

#[test]
fn a_fault_outside_the_run_changes_nothing() {
    let workloads = [
        "kind = 'poisson', rate = '30/s', duration = '20s'",
        "kind = 'periodic', clients = 9, every = '1s', duration = '20s'",
        "clients = 40",
        "kind = 'batch', calls = 60, workers = 4",
    ];
    let outside = [
        "server.fault.late={ from = '1h', to = '2h' }",
        "server.fault.late={ kind = 'pause', from = '2d', to = '3d' }",
        "server.fault.late={ kind = 'drop', from = '10m', to = '11m', share = 0.5 }",
        "service.idle.fault.f={ from = '1s', to = '19s' }",
    ];
    for (seed, workload) in workloads.into_iter().enumerate() {
        for outage in ["", ", fault.outage = { from = '4s', to = '8s' }"] {
            let text = format!(
                "seed = {seed}\ntrials = 3\ncompare = ['full-jitter']\nworkload = {{ {workload} }}
                server = {{ service.exponential = '20ms', workers = 2{outage} }}"
            );
            let without = run(&text, &[]);
            for fault in outside {
                let with = run(&text, &[fault]);
                for (name, summary) in without.rows()[0].metrics() {
                    assert_eq!(
                        with.rows()[0].metric(&name),
                        summary,
                        "{name} {fault}\n{text}"
                    );
                }
            }
        }
    }
}
