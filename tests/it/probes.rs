//! Health probes, in cases where their effect can be worked out by hand.

use crate::support::{Sandbox, means};

/// One replica of two stalls from 10 s to 40 s.
const STALL: &str = "
    workload = { kind = 'poisson', rate = '100/s', duration = '60s' }
    policy.p = { attempts = 1, timeout = '100ms' }
    [server]
    replicas = 2
    service = '1ms'
    fault.stall = { kind = 'pause', replicas = [0], from = '10s', to = '40s' }
    probe = { every = '2s', timeout = '1s', failures = 3 }";

#[test]
fn a_probe_takes_a_stalled_replica_out_until_it_passes() {
    // The first failed probe is sent 1 s into the stall on average, and the third times out 5 s after that.
    let [lost, ejections, restarts] =
        means(STALL, &["trials=40"], ["lost", "ejections", "restarts"]);
    assert!((lost - 6.0 * 50.0).abs() < 25.0, "{lost}");
    assert_eq!([ejections, restarts], [1.0, 0.0]);
    let mut late = Sandbox::with(STALL).trace("--set policy.p.pool.max_idle=0");
    late.retain(|event| event["start_s"].as_f64() > Some(43.0));
    assert!(late.iter().any(|event| event["replica"] == 0));
}

#[test]
fn with_every_replica_taken_out_no_one_can_connect() {
    let [refused] = means(
        STALL,
        &["server.fault.stall.replicas=[0, 1]"],
        ["status_connect"],
    );
    // From 16 s until the first probe after 40 s, or the one that was waiting then.
    assert!((2350.0..2520.0).contains(&refused), "{refused}");
}

#[test]
fn a_liveness_probe_kills_replicas_that_are_only_busy() {
    let text = include_str!("../../scenarios/probes-that-kill.toml");
    let text = &text[..text.find("[variant").unwrap()];
    // A separate simulation lost about 13,400 calls: 30 s of traffic, and what was in the queues.
    let [lost, restarts] = means(text, &[], ["lost", "restarts"]);
    assert!(
        (lost - 13_400.0).abs() < 1_400.0 && restarts >= 4.0,
        "{lost} {restarts}"
    );
    assert_eq!(
        means(text, &["server.probe.failures=40"], ["lost", "restarts"]),
        [0.0, 0.0]
    );
    Sandbox::with(text).says(
        "run s.toml --trials 2",
        &["health probes take replicas of the server out of service"],
    );
}

#[test]
fn a_replica_that_comes_back_starts_with_no_failed_probes() {
    // Two probes fail before the restart, and one or two after it.
    let text = "
        workload = { kind = 'poisson', rate = '5/s', duration = '60s' }
        policy.p.attempts = 1
        [server]
        probe = { every = '2s', failures = 3, restart = '5s' }
        fault.ill = { from = '10s', to = '34s' }
        fault.crash = { kind = 'restart', from = '14s', to = '30s' }";
    assert_eq!(means(text, &["trials=10"], ["restarts"]), [0.0]);
}
